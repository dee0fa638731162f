"""Every public call says what it takes, returns and raises, and has an example that runs."""

import doctest
import inspect
import re

import pytest
from public import CLASSES, ERRORS, ESTIMATORS, FUNCTIONS, is_ours

CONSTRUCTORS = {"Constraints", "Budget", "Mixture", "Overview", *ESTIMATORS}
CONSTRUCTORS |= {"Exactly", "AtMost", "AtLeast", "Is", "OneOf", "Blank", "Compare", "Matches", "Has"}
CONSTRUCTORS |= {"Date", "Days", "Indicator", "IsBoolean", "IsInteger", "Required", "Unique", "Warn"}
CONSTRUCTORS |= {"Time", "Hours", "Minutes", "Seconds", "IsNumber", "IsCategory", "IsText", "IsIdentifier", "IsDate"}
CONSTRUCTORS |= {"IsTime", "IsDuration", "IsExact", "IsOptional"}
NEVER_RAISE = {"Vtree.to_nested", "Constraints.info", "Model.info", "Model.contexts", "Model.to_networkx"}


def members(cls):
    """The public methods and properties that a class defines itself."""
    for name in vars(cls):
        value = getattr(cls, name)
        is_method = callable(value) and is_ours(value)  # scikit-learn adds methods of its own.
        if (is_method or isinstance(value, property)) and (not name.startswith("_") or name == "__and__"):
            yield f"{cls.__name__}.{name}", value


DOCUMENTED = FUNCTIONS | CLASSES | {name: value for cls in CLASSES.values() for name, value in members(cls)}
CALLS = {name: value for name, value in DOCUMENTED.items() if inspect.isroutine(value) or name in CONSTRUCTORS}
NEED_EXAMPLES = {name for name, value in DOCUMENTED.items() if name in CALLS or isinstance(value, property)}


def section(value, title):
    """The text under a heading of a docstring."""
    found = re.search(rf"^{title}:\n((?: +.*\n?)+)", inspect.cleandoc(value.__doc__), re.MULTILINE)
    return found[1] if found else ""


def labels(value, title):
    """The names before the colons in a section."""
    lists = re.findall(r"^    \*?(\w[\w, ]*): \S", section(value, title), re.MULTILINE)
    return [name for names in lists for name in names.split(", ")]


def test_methods_of_every_kind_are_inspected():
    assert {"learn", "Vtree.count", "PSDD.random", "Paths.visits", "Picture.save", "PSDDEstimator.fit"} <= set(CALLS)


def test_everything_has_a_summary():
    assert [name for name, value in (DOCUMENTED | ERRORS).items() if not (value.__doc__ or "").strip()] == []


@pytest.mark.parametrize("name", CALLS)
def test_arguments_result_and_errors(name):
    call = CALLS[name]
    signature = inspect.signature(call)
    assert labels(call, "Args") == [parameter for parameter in signature.parameters if parameter != "self"]
    returns = name not in CONSTRUCTORS and signature.return_annotation != "None"
    assert bool(section(call, "Returns")) == returns
    errors = labels(call, "Raises")
    assert errors or name in NEVER_RAISE or name in ESTIMATORS  # Their constructors only store the arguments.
    assert set(errors) <= {*ERRORS, "NotFittedError"}


@pytest.mark.parametrize("name", [n for n, value in DOCUMENTED.items() if n in NEED_EXAMPLES or ">>>" in value.__doc__])
def test_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(section(DOCUMENTED[name], "Example"), {}, name, None, 0)
    if name in NEED_EXAMPLES:
        assert any(name.split(".")[-1].replace("__and__", "&") in line.source for line in example.examples)
    assert not doctest.DocTestRunner(verbose=False).run(example).failed
