"""Public objects have the members that the reference lists and no others, and nothing can change them."""

import copy
import inspect
import pickle
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from public import CLASSES, ESTIMATORS, EXPORTED, is_ours
from sympy import Basic

import psddlogic
from psddlogic import PSDD, ArgumentError, Budget, Constraints, Mixture, Vtree, spaces

REFERENCE = (Path(__file__).parents[2] / "docs" / "reference.md").read_text("utf-8")


def documented(name):
    """The `.members` in the first column of the section named after a class, or in its row of a table of classes."""
    section = re.search(rf"^## {name}\n(.*?)(?=^## )", REFERENCE, re.MULTILINE | re.DOTALL)
    cells = re.findall(r"^\| (.*?) \|", section[1], re.MULTILINE) if section else []
    cells += re.findall(rf"^\| \[?`{name}`[^|]*\|[^|]*\| (.*) \|$", REFERENCE, re.MULTILINE)
    return set(re.findall(rf"`(?:{name})?\.(\w+)", " ".join(cells)))


def exposed(value):
    """An object's public attributes, less those that it inherits from another library's class."""
    foreign = {name for base in type(value).__mro__ if not is_ours(base) for name in dir(base)}
    added_by_sklearn = {"set_fit_request", "set_score_request"}
    return {name for name in dir(value) if not name.startswith("_")} - foreign - added_by_sklearn


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    """One object of each public class, by the name of the class."""
    rules = Constraints({"p": "a -> b", "q": "a -> b or c", "r": "c -> age > 17"})
    table = pd.DataFrame({"a": [1, 1, 0], "b": [0, 1, None], "c": [0, 1, 1], "age": [30, 40, 9]}, index=[7, 8, 9])
    rows = {"a": [1, 0, None], "b": [1, 0, 1]}
    model = PSDD.compressed("a -> b").fit(rows)
    path = tmp_path_factory.mktemp("surface") / "table.csv"
    table.to_csv(path, index=False)
    made = [
        rules,
        Budget(),
        model,
        model.vtree,
        model.draw(),
        model.posterior(pd.DataFrame({"a": [0.9, 0.2], "b": [0.3, None]}, index=[7, 8])),
        Mixture([model, model], [1, 3]),
        rules.check(table),
        next(rules.check(table).entries()),
        rules.repair(table, locked=["c"]),
        psddlogic.compare(table, table[1:]),
        psddlogic.outliers(rows, model=model),
        model.info(),
        rules.lint(),
        rules.explain({"a": True, "b": False}),
        rules.diff("a -> c"),
        psddlogic.SomeOf(pd.Interval(0, 9)),
        rules.lint()[0],
        psddlogic.search(rows, candidates=2),
        psddlogic.read_table(path),
        PSDD.expanded(Constraints([], ["a", "b"]), Vtree.balanced(["a", "b"])).compressions()[0],
        spaces.subsets(["a", "b"], 1),
        spaces.enrolments({"a": "b"}),
        spaces.enrolments({"a": "b"}).degree({"core": "a"}),
        spaces.Needs("a", grade="C"),
        spaces.rankings(["a", "b"]),
        spaces.simple_paths(nx.cycle_graph(3), 0, 1),
        *(count(1, "a", "b") for count in (psddlogic.Exactly, psddlogic.AtMost, psddlogic.AtLeast)),
        psddlogic.Is("a", "x"),
        psddlogic.OneOf("a", ["x", "y"]),
        psddlogic.Blank("a"),
        psddlogic.Compare("a", "<", 1),
        *(helper("a", "x") for helper in (psddlogic.Matches, psddlogic.Has, psddlogic.Unique)),
        *(
            helper("a")
            for helper in (
                psddlogic.IsBoolean,
                psddlogic.IsInteger,
                psddlogic.IsNumber,
                psddlogic.IsCategory,
                psddlogic.IsText,
                psddlogic.IsIdentifier,
                psddlogic.IsDate,
                psddlogic.IsTime,
                psddlogic.IsDuration,
                psddlogic.IsExact,
                psddlogic.IsOptional,
                psddlogic.Required,
                psddlogic.Warn,
                psddlogic.Indicator,
            )
        ),
        psddlogic.Date("2020-01-31"),
        psddlogic.Time("08:30"),
        *(unit(psddlogic.Time("08:30")) for unit in (psddlogic.Hours, psddlogic.Minutes, psddlogic.Seconds)),
        psddlogic.Days(psddlogic.Date("2020-01-31") - psddlogic.Date("2020-01-01")),
        *(CLASSES[name]().fit(rows, [0, 1, 1]) for name in ESTIMATORS),
    ]
    found = {name: value for name, cls in CLASSES.items() for value in made if isinstance(value, cls)}
    return found | {type(value).__name__: value for value in made} | {"Chart": model.draw(what="marginals")}


NAMES = [*CLASSES, "Chart"]
IMMUTABLE = [name for name in NAMES if name not in ESTIMATORS]  # scikit-learn sets an estimator's attributes.


def test_the_reference_names_everything_public():
    assert [name for name in EXPORTED | CLASSES if not re.search(rf"[`.]{name}\b", REFERENCE)] == []


@pytest.mark.parametrize("name", NAMES)
def test_members_are_those_of_the_reference(objects, name):
    value = objects[name]
    listed = {member for cls in type(value).__mro__ for member in documented(cls.__name__)}
    if name in ESTIMATORS:  # It keeps each argument as an attribute, and overrides one inherited method.
        listed = (listed | set(inspect.signature(type(value)).parameters)) - {"score"}
    assert exposed(value) == listed


@pytest.mark.parametrize("name", IMMUTABLE)
def test_attributes_cannot_be_set_or_deleted(objects, name):
    value = objects[name]
    for member in "new", *exposed(value), *getattr(value, "__dict__", ()):
        with pytest.raises(AttributeError):
            setattr(value, member, None)
        with pytest.raises(AttributeError):
            delattr(value, member)


def spoil(value):
    """Change whatever can be changed in a value, at any depth. A type that is not known here fails the test."""
    if isinstance(value, pd.DataFrame | pd.Series):
        for cell in value.to_numpy().ravel().tolist():
            spoil(cell)
        value.iloc[:] = value.iloc[::-1].to_numpy()
        value.index.name = "spoilt"
        value.attrs["spoilt"] = True
    elif isinstance(value, np.ndarray):
        value[...] = 0
    elif isinstance(value, nx.Graph):
        value.clear()
    elif isinstance(value, list | dict | set):
        spoil(tuple(value.values() if isinstance(value, dict) else value))
        value.clear()
    elif isinstance(value, tuple | frozenset):
        for item in value:
            spoil(item)
    else:
        assert isinstance(
            value, (str, int, float, Decimal, type(None), Basic, pd.Interval, *CLASSES.values())
        ) or pd.isna(value)


def readings(value):
    """The value of each attribute, and the result of each method that needs no argument."""
    for member in sorted(exposed(value) - {"svg", "draw"}):  # Graphviz may be absent.
        result = getattr(value, member)
        if inspect.isroutine(result):
            parameters = inspect.signature(result).parameters
            if any(parameter.default is parameter.empty for parameter in parameters.values()):
                continue
            result = result(approximate=True) if "approximate" in parameters else result()
        yield member, list(result) if isinstance(result, Iterator) else result


def texts(value):
    return {member: (str(result), str(getattr(result, "attrs", ""))) for member, result in readings(value)}


@pytest.mark.parametrize("name", IMMUTABLE)
def test_changing_what_it_hands_out_changes_nothing(objects, name):
    before = texts(objects[name])
    for _, result in readings(objects[name]):
        spoil(result)
    assert texts(objects[name]) == before


@pytest.mark.parametrize("name", IMMUTABLE)
def test_copies_and_pickles_are_alike(objects, name):
    value = objects[name]
    for again in copy.copy(value), copy.deepcopy(value), pickle.loads(pickle.dumps(value)):
        assert type(again) is type(value) and repr(again) == repr(value) and texts(again) == texts(value)


def test_changing_an_argument_afterwards_changes_nothing():
    named, order, table = {"p": "a -> b"}, ["b", "a"], pd.DataFrame({"a": [1, 1], "b": [0, 1], "id": [5, 6]})
    rules = Constraints(named, order)
    results = rules, rules.check(table), rules.repair(table), rules.repair(table[1:])
    before = [texts(result) for result in results]
    for argument in table, named, order:
        spoil(argument)
    assert [texts(result) for result in results] == before


@pytest.mark.parametrize(
    "name", ["Result", "Outliers", "Report", "Repair", "SearchResult", "DataFile", "PSDD", "Sets", "Rankings", "Paths"]
)
def test_a_result_cannot_be_made_empty(name):
    with pytest.raises(ArgumentError):
        CLASSES[name]()
