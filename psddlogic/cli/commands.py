"""The commands. Each makes public calls, prints the result, and returns True if its exit status is to be 1."""

from __future__ import annotations

import io
import math
import sys
from argparse import Namespace
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Any

import psddlogic
from psddlogic.cli.inputs import (
    budget_of,
    given,
    read_catalogue,
    read_data,
    read_rules,
    read_rules_or_catalogue,
    record_options,
)
from psddlogic.errors import ArgumentError, DataError, RuleError, plural

if TYPE_CHECKING:
    import pandas as pd

_MOST_NAMED = 10  # Of the rules in which two files differ. Each takes several calls of a solver.


def check(args: Namespace) -> bool:
    """Report on the rows. The status is 1 if more are invalid than the tolerance."""
    report = read_rules(args, args.rules).check(read_data(args, args.data), tolerance=args.tolerance)
    _show(args, report)
    return not report.ok


def audit(args: Namespace) -> bool:
    """Report on the records. The status is 1 if more students' terms are invalid than the tolerance."""
    report = read_catalogue(args).audit(read_data(args, args.data), **record_options(args), tolerance=args.tolerance)
    _show(args, report)
    return not report.ok


def lint(args: Namespace) -> bool:
    """List the findings about the rules. The status is 1 if there are any."""
    findings = read_rules_or_catalogue(args, args.rules, "enrolments").lint()
    _show(args, findings)
    return not findings.ok


def repair(args: Namespace) -> bool:
    """Write the repaired table. The status is 1 if an invalid row is left."""
    result = read_rules(args, args.rules).repair(
        read_data(args, args.data),
        model=psddlogic.load(args.model) if args.model else None,
        costs=dict(map(_cost, args.cost)),
        locked=args.lock,
        **given(args, "blank", "approximate", "output", "changes"),
    )
    _show(args, result)
    return not result.ok


def _cost(text: str) -> tuple[str, float]:
    column, _, cost = text.rpartition("=")
    with suppress(ValueError):
        if column:
            return column, float(cost)
    raise ArgumentError(f"--cost takes a column and a number, such as age=2.5, not {text!r}.")


def suggest(args: Namespace) -> None:
    """Write or print the rules that a table suggests."""
    rules = psddlogic.suggest(read_data(args, args.data), **given(args, "tolerance", "columns", "max_rules", "output"))
    if args.json or args.output:
        assert rules.support is not None
        advice = f"Wrote {args.output}. Read it, and delete the rules that need not hold."
        _answer(args, rules.support.facts, f"{rules.support}\n{advice}")
    else:
        _print_rules(rules)


def count(args: Namespace) -> None:
    """Print the number of valid rows, or their weight if the file gives weights."""
    rules = read_rules_or_catalogue(args, args.rules, "prerequisites")
    sizes = {"variables": len(rules.variables), "rules": len(rules.rule_names)}
    if rules.weights:
        weight = rules.weighted_count()
        fits_float = not weight or sys.float_info.min < abs(float(weight)) < math.inf
        total = float(weight) if fits_float else f"{weight:.15e}"
        _answer(args, {"count": total, "weighted": True} | sizes, str(total))
    else:
        total = rules.count()
        _answer(args, {"count": total} | sizes, f"{Decimal(total):f}")  # `str` refuses over 4,300 digits.


def project(args: Namespace) -> None:
    """Write or print the rules that hold among some variables."""
    rules = read_rules_or_catalogue(args, args.rules, "prerequisites").project(args.variables)
    n_rules, n_variables = len(rules.rule_names), len(rules.variables)
    if args.output:
        rules.write(args.output)
    if args.json:
        _answer(args, {"variables": rules.variables, "rules": n_rules, "text": rules.to_text()})
    elif args.output:
        print(f"Wrote {plural(n_rules, 'rule')} over {plural(n_variables, 'variable')} to {args.output}.")
    else:
        _print_rules(rules)


def equivalent(args: Namespace) -> bool:
    """Compare two files of rules, or two models. The status is 1 if they differ."""
    paths = args.rules, args.other
    n_models = [psddlogic.file_kind(path) for path in paths].count("model")
    if n_models == 1:
        raise ArgumentError(f"Give two files of rules or two models: only one of {' and '.join(paths)} is a model.")
    differing = {}
    if n_models:
        model, other_model = (psddlogic.load(path, budget=budget_of(args)) for path in paths)
        is_same, what = model.equivalent(other_model, tolerance=args.tolerance), "distribution"
    else:
        first, second = (read_rules_or_catalogue(args, path, "enrolments") for path in paths)
        is_same, what = first.equivalent(second), "valid rows"
        if not is_same:
            differing = {"only_first": _not_entailed(second, first), "only_second": _not_entailed(first, second)}
    lines = [f"{' and '.join(paths)} {'have' if is_same else 'do not have'} the same {what}."]
    for path, names in zip(paths, differing.values(), strict=False):
        if names:
            more = " and more" if len(names) > _MOST_NAMED else ""
            lines.append(f"Only {path} demands {', '.join(map(repr, names[:_MOST_NAMED]))}{more}.")
    named = {side: names[:_MOST_NAMED] for side, names in differing.items()}
    _answer(args, {"equivalent": is_same, **named}, "\n".join(lines))
    return not is_same


def _not_entailed(rules: psddlogic.Constraints, other: psddlogic.Constraints) -> list[str]:
    names: list[str] = []
    with suppress(RuleError):  # A pattern may leave open which other rules differ.
        names.extend(islice(rules.not_entailed(other), _MOST_NAMED + 1))
    return names


def learn(args: Namespace) -> None:
    """Learn and save a model."""
    if args.rules and args.catalogue:
        raise ArgumentError("Give --rules or --catalogue, not both.")
    rules: Any = read_catalogue(args) if args.catalogue else args.rules and read_rules(args, args.rules)

    def read(path: str) -> Any:
        table = read_data(args, path)
        return rules.rows(table, **record_options(args)) if args.catalogue else table

    model = psddlogic.learn(
        read(args.data),
        rules,
        validation=args.validation and read(args.validation),
        exclude=set(args.exclude),
        **given(args, "columns", "objective", "components", "on_invalid", "time_limit", "n_jobs", "seed"),
    )
    model.save(args.output)
    if args.json:
        _show(args, model.info())
    else:
        sizes = f"{len(model.variables):,} variables and {model.n_parameters:,} parameters"
        print(
            f"Learned a {type(model).__name__} of {sizes}, verified it against the rules, "
            f"and saved it as {args.output}."
        )


def score(args: Namespace) -> None:
    """Print a table's log-likelihood."""
    scores = psddlogic.load(args.model).log_prob(read_data(args, args.data))
    if not len(scores):
        raise DataError(f"{args.data} is empty: it has no rows to score.")
    is_valid, total = scores > -math.inf, float(scores.sum())
    facts = {
        "rows": len(scores),
        "invalid_rows": len(scores) - int(is_valid.sum()),
        "log_likelihood": total,
        "mean_log_likelihood": total / len(scores),
    }
    if is_valid.any() and not is_valid.all():
        facts["mean_over_valid_rows"] = float(scores.mean(where=is_valid))
    if not args.rows:
        _answer(args, facts)
    elif args.json:
        _answer(args, facts | {"log_prob": scores.tolist()})
    else:
        print("\n".join(map(repr, scores.tolist())))


def query(args: Namespace) -> None:
    """Print a probability, a mean, the marginals or the most probable rows."""
    model = psddlogic.load(args.model)
    if args.marginals:
        marginals = model.marginals(args.given).to_dict()
        _answer(args, {"marginals": marginals}, marginals)
    elif args.mean is not None:
        mean = model.expectation(args.mean, args.given)
        text = f"{mean:.12g}" if isinstance(mean, float) else str(mean)
        _answer(args, {"column": args.mean, "given": args.given, "mean": mean}, text)
    elif args.k is not None:
        best = model.most_probable(args.given, k=args.k, approximate=args.approximate)
        lines = (f"{probability:.6g}  {', '.join(map(_assignment, row.items()))}" for row, probability in best)
        rows = [{"row": row, "probability": probability} for row, probability in best]
        _answer(args, {"most_probable": rows}, "\n".join(lines))
    else:
        probability = model.probability(args.event, args.given)
        _answer(args, {"event": args.event, "given": args.given, "probability": probability}, f"{probability:.12g}")


def _assignment(cell: tuple[str, object]) -> str:
    """A cell as `name=value`, with no fraction on a whole number and no time on a whole day."""
    name, value = cell
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return f"{name}={str(value).removesuffix(' 00:00:00') if hasattr(value, 'hour') else value}"


def sample(args: Namespace) -> None:
    """Write rows drawn from a model."""
    result = psddlogic.load(args.model).sample(args.n, given=args.given, seed=args.seed, output=_table_output(args))
    if args.json:
        _show_table(args, result)


def impute(args: Namespace) -> None:
    """Write a table with its missing cells filled."""
    options = given(args, "sample", "seed", "approximate")
    _show(args, psddlogic.load(args.model).impute(read_data(args, args.data), **options, output=str(args.output)))


def predict(args: Namespace) -> None:
    """Write each row's prediction of a column, or the probabilities of its values."""
    model = psddlogic.load(args.model)
    call = model.predict_proba if args.proba else model.predict
    _show_table(args, call(read_data(args, args.data), args.column, output=_table_output(args)))


def posterior(args: Namespace) -> None:
    """Write each row's marginals, best valid row or log probability."""
    options = {"output": _table_output(args), "what": args.what}
    if psddlogic.file_kind(args.rules) == "model":
        model = psddlogic.load(args.rules, budget=budget_of(args))
        result = model.posterior(read_data(args, args.data), approximate=args.approximate, **options)
    else:
        result = read_rules(args, args.rules).posterior(read_data(args, args.data), **options)
    _show_table(args, result if options["output"] else getattr(result, args.what))


def compare(args: Namespace) -> None:
    """Print how closely a synthetic table follows the real one."""
    # The synthetic file was written by a program, so the real one's sheet, header line or decimal mark is not its own.
    synthetic = psddlogic.read_table(args.synthetic, **given(args, "missing", "day_first"))
    _show(args, psddlogic.compare(read_data(args, args.data), synthetic, columns=args.columns))


def outliers(args: Namespace) -> None:
    """List the most suspicious cells. Every table has some, so the status is 0."""
    rules = read_rules(args, args.rules) if args.rules else None
    model = psddlogic.load(args.model) if args.model else None
    options = given(args, "k", "columns", "seed")
    _show(
        args, psddlogic.outliers(read_data(args, args.data), rules, model=model, exclude=set(args.exclude), **options)
    )


def recommend(args: Namespace) -> None:
    """Print the courses that a student is likeliest to take next."""
    passed = {course: grade or None for course, _, grade in (text.partition("=") for text in args.passed)}
    chances = read_catalogue(args).recommend(psddlogic.load(args.model), passed=passed, **given(args, "k", "passing"))
    courses = [{"course": course, "probability": chance} for course, chance in chances.items()]
    shown = {course: f"{chance:.4f}" for course, chance in chances.items()}
    _answer(args, {"recommended": courses}, shown or "No further course is allowed.")


def draw(args: Namespace) -> None:
    """Save a picture of a model."""
    psddlogic.load(args.model).draw(args.output, what=args.what, given=args.given)
    _answer(args, {"output": args.output}, f"Saved the picture as {args.output}.")


def info(args: Namespace) -> None:
    """Describe a model."""
    _show(args, psddlogic.load(args.model).info())


def _show(args: Namespace, result: psddlogic.Result) -> None:
    """Write and print a result in the forms that the flags ask for."""
    if args.csv:
        result.to_csv(args.csv)
    if args.html:
        result.to_html(args.html)
    if args.json:
        result.to_json("-")
    else:
        result.to_text("-", complete=args.complete)


def _answer(args: Namespace, facts: Any, shown: Any = None) -> None:
    _show(args, psddlogic.Overview(facts, shown))


def _table_output(args: Namespace) -> Any:
    """Where a new table goes: to its file, or else to standard output, unless that is to have JSON."""
    return args.output or (None if args.json else "-")


def _show_table(args: Namespace, result: Any) -> None:
    """Print the overview of a table that went to a file, or the rows of one that is to be JSON."""
    if args.output:
        _show(args, result)
    elif args.json:
        _answer(args, _records(result.to_frame() if result.ndim == 1 else result))


def _records(frame: pd.DataFrame) -> list[Any]:
    """The rows as dicts of plain values. A short float keeps its own digits, so 0.1 is not 0.10000000149011612."""
    labels = list(frame.columns)  # OTHER gets angle brackets beside a category that is spelt like it.
    frame.columns = [
        f"<{label}>" if not isinstance(label, str) and str(label) in labels else str(label) for label in labels
    ]
    short = frame.select_dtypes("float32").columns
    frame = frame.astype(dict.fromkeys(short, str)).astype(dict.fromkeys(short, float))
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _print_rules(rules: psddlogic.Constraints) -> None:
    """Print the text of a file of rules, which is UTF-8 wherever it is redirected to."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")
    print(rules.to_text(), end="")
