"""The commands. Each returns the result for `main` to print, or None if it has printed rules or a table itself."""

from __future__ import annotations

import io
import json
import math
import sys
from argparse import Namespace
from contextlib import suppress
from decimal import Decimal
from typing import Any

import psddlogic
from psddlogic import Constraints, Overview, Result
from psddlogic.cli import inputs
from psddlogic.cli.inputs import given, read_catalogue, read_data, read_rules, read_rules_or_catalogue
from psddlogic.errors import ArgumentError, DataError, plural


def describe(args: Namespace) -> Result | None:
    """Print the declarations of a table's columns."""
    rules = read_rules(args, args.rules) if args.rules else None
    columns = psddlogic.describe(read_data(args, args.data), rules, output=None if args.json else "-")
    return Overview(columns.reset_index().to_dict("records")) if args.json else None


def check(args: Namespace) -> Result:
    """Which rows break the rules."""
    return read_rules(args, args.rules).check(read_data(args, args.data), tolerance=args.tolerance)


def audit(args: Namespace) -> Any:
    """Which students' terms break the catalogue, or what each student still needs for a degree."""
    space, records, options = read_catalogue(args), read_data(args, args.data), given(args, *inputs.RECORD_SETTINGS)
    if args.degree:
        return inputs.read_degree(args, space).report(records, only=args.only, **inputs.plan_of(args), **options)
    if args.only or args.start or args.model:
        raise ArgumentError("--only, --start and --model need --degree.")
    return space.audit(records, tolerance=args.tolerance, **options)


def plan(args: Namespace) -> Any:
    """The soonest way to finish a degree."""
    return inputs.read_degree(args, read_catalogue(args)).progress(**inputs.student_of(args), **inputs.plan_of(args))


def forecast(args: Namespace) -> Any:
    """Write next term's enrolments."""
    model, records = psddlogic.load(args.model), read_data(args, args.data)
    options = given(args, *inputs.RECORD_SETTINGS) | {"output": _table_output(args)}
    result = read_catalogue(args).forecast(model, records, **options)
    return _table_result(args, result if options["output"] else result.reset_index())


def lint(args: Namespace) -> Result:
    """The findings about the rules."""
    if not args.degree and args.max_credits is None:
        return read_rules_or_catalogue(args, args.rules, "enrolments").lint()
    space = read_catalogue(args, args.rules)
    return psddlogic.Findings([*space.lint(), *(inputs.read_degree(args, space).lint() if args.degree else ())])


def repair(args: Namespace) -> Result:
    """Write the repaired table."""
    return read_rules(args, args.rules).repair(
        read_data(args, args.data),
        model=psddlogic.load(args.model) if args.model else None,
        costs=dict(map(_cost, args.cost)),
        locked=args.lock,
        **given(args, "blank", "approximate", "output", "changes"),
    )


def _cost(text: str) -> tuple[str, float]:
    column, _, cost = text.rpartition("=")
    with suppress(ValueError):
        if column:
            return column, float(cost)
    raise ArgumentError(f"--cost takes a column and a number, such as age=2.5, not {text!r}.")


def suggest(args: Namespace) -> Result | None:
    """Write or print the rules that a table suggests."""
    rules = psddlogic.suggest(read_data(args, args.data), **given(args, "tolerance", "columns", "max_rules", "output"))
    assert rules.support is not None
    advice = f"Wrote {args.output}. Read it, and delete the rules that need not hold."
    return _print_rules_or(Overview(rules.support.facts, f"{rules.support}\n{advice}"), rules, args)


def solve(args: Namespace) -> Result:
    """One valid row, or a best one."""
    objective = {
        name: psddlogic.read_table(text) if psddlogic.file_kind(text) == "table" else text
        for name, text in given(args, "minimize", "maximize").items()
        if text is not None
    }
    row: Any = read_rules_or_catalogue(args, args.rules, "prerequisites").solve(args.given, **objective)
    lines = list(map(_assignment, row.items()))
    if not objective:
        return Overview({"row": row}, "\n".join(lines))
    sentence = f"The {'least' if args.maximize is None else 'greatest'} value is {row.value}."
    return Overview({"row": dict(row), "value": row.value}, "\n".join([*lines, sentence]))


def options(args: Namespace) -> Result:
    """The values that each variable can still take."""
    values = read_rules_or_catalogue(args, args.rules, "prerequisites").options(args.given)
    return Overview(values, {name: ", ".join(map(str, own)) for name, own in values.items()})


def explain(args: Namespace) -> Result:
    """Why some choices are impossible."""
    return read_rules_or_catalogue(args, args.rules, "prerequisites").explain(args.given)


def count(args: Namespace) -> Result:
    """The number of valid rows, or their weight if the file gives weights."""
    rules = read_rules_or_catalogue(args, args.rules, "prerequisites")
    facts = rules.info().facts
    sizes = {"variables": facts["variables"], "rules": facts["rules"]}
    if args.each:
        counts = rules.counts(args.given).to_dict()
        return Overview({"counts": counts} | sizes, counts)
    if not facts["weighted"]:
        n_rows = rules.count(args.given)
        return Overview({"count": n_rows} | sizes, f"{Decimal(n_rows):f}")  # `str` refuses over 4,300 digits.
    weight = (rules if args.given is None else rules & args.given).weighted_count()
    fits_float = not weight or sys.float_info.min < abs(float(weight)) < math.inf
    total = float(weight) if fits_float else f"{weight:.15e}"
    return Overview({"count": total, "weighted": True} | sizes, str(total))


def project(args: Namespace) -> Result | None:
    """Write or print the rules that hold among some variables."""
    rules = read_rules_or_catalogue(args, args.rules, "prerequisites").project(args.variables)
    if args.output:
        rules.write(args.output)
    n_rules = rules.info().facts["rules"]
    facts = {"variables": rules.variables, "rules": n_rules, "text": rules.to_text() if args.json else None}
    sentence = f"Wrote {plural(n_rules, 'rule')} over {plural(len(rules.variables), 'variable')} to {args.output}."
    return _print_rules_or(Overview(facts, sentence), rules, args)


def equivalent(args: Namespace) -> Result:
    """Whether two files of rules, or two models, mean the same."""
    paths = args.rules, args.other
    n_models = [psddlogic.file_kind(path) for path in paths].count("model")
    if n_models == 1:
        raise ArgumentError(f"Give two files of rules or two models: only one of {' and '.join(paths)} is a model.")
    if n_models:
        model, other_model = (psddlogic.load(path, budget=inputs.budget_of(args)) for path in paths)
        facts, details = {"equivalent": model.equivalent(other_model, tolerance=args.tolerance)}, []
    else:
        first, second = (read_rules_or_catalogue(args, path, "enrolments") for path in paths)
        difference = first.diff(second)
        facts, details = json.loads(difference.to_json()), difference.to_text().split("\n")[1:]
    verb, what = "have" if facts["equivalent"] else "do not have", "distribution" if n_models else "valid rows"
    return Overview(facts, "\n".join([f"{' and '.join(paths)} {verb} the same {what}.", *details]))


def learn(args: Namespace) -> Result:
    """Learn and save a model."""
    if args.rules and args.catalogue:
        raise ArgumentError("Give --rules or --catalogue, not both.")
    rules: Any = read_catalogue(args) if args.catalogue else args.rules and read_rules(args, args.rules)

    def read(path: str) -> Any:
        table = read_data(args, path)
        return rules.rows(table, **given(args, *inputs.RECORD_SETTINGS)) if args.catalogue else table

    model = psddlogic.learn(
        read(args.data),
        rules,
        validation=args.validation and read(args.validation),
        exclude=set(args.exclude),
        **given(args, "columns", "target", "rare"),
        **given(args, "objective", "components", "on_invalid", "time_limit", "n_jobs", "seed"),
    )
    model.save(args.output)
    sizes = f"{type(model).__name__} of {len(model.variables):,} variables and {model.n_parameters:,} parameters"
    sentence = f"Learned a {sizes}, verified it against the rules, and saved it as {args.output}."
    return model.info() if args.json else Overview({}, sentence)


def score(args: Namespace) -> Result | None:
    """A table's log-likelihood."""
    scores = psddlogic.load(args.model).log_prob(read_data(args, args.data))
    if not len(scores):
        raise DataError(f"{args.data} is empty: it has no rows to score.")
    if args.rows and not args.json:
        print("\n".join(map(repr, scores.tolist())))
        return None
    is_valid, total = scores > -math.inf, float(scores.sum())
    facts = {
        "rows": len(scores),
        "invalid_rows": len(scores) - int(is_valid.sum()),
        "log_likelihood": total,
        "mean_log_likelihood": total / len(scores),
    }
    if is_valid.any() and not is_valid.all():
        facts["mean_over_valid_rows"] = float(scores.mean(where=is_valid))
    return Overview(facts | {"log_prob": scores.tolist()} if args.rows else facts)


def query(args: Namespace) -> Result:
    """A probability, a mean, the marginals or the most probable rows."""
    model = psddlogic.load(args.model)
    if args.marginals:
        marginals = model.marginals(args.given).to_dict()
        return Overview({"marginals": marginals}, marginals)
    if args.mean is not None:
        mean = model.expectation(args.mean, args.given)
        text = f"{mean:.12g}" if isinstance(mean, float) else str(mean)
        return Overview({"column": args.mean, "given": args.given, "mean": mean}, text)
    if args.k is not None:
        best = model.most_probable(args.given, k=args.k, approximate=args.approximate)
        lines = (f"{probability:.6g}  {', '.join(map(_assignment, row.items()))}" for row, probability in best)
        rows = [{"row": row, "probability": probability} for row, probability in best]
        return Overview({"most_probable": rows}, "\n".join(lines))
    probability = model.probability(args.event, args.given)
    return Overview({"event": args.event, "given": args.given, "probability": probability}, f"{probability:.12g}")


def _assignment(cell: tuple[str, object]) -> str:
    """A cell as `name=value`, with no fraction on a whole number and no time on a whole day."""
    name, value = cell
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return f"{name}={str(value).removesuffix(' 00:00:00') if hasattr(value, 'hour') else value}"


def sample(args: Namespace) -> Any:
    """Write rows that are drawn from a model, or made from rules."""
    options = given(args, "given", "seed") | {"output": _table_output(args)}
    if psddlogic.file_kind(args.rules) == "model":
        result = psddlogic.load(args.rules, budget=inputs.budget_of(args)).sample(
            args.n, complete=args.complete, **options
        )
    else:
        result = read_rules_or_catalogue(args, args.rules, "prerequisites").examples(args.n, **options)
    return _table_result(args, result) if args.json else None


def impute(args: Namespace) -> Result:
    """Write a table with its missing cells filled."""
    options = given(args, "sample", "seed", "approximate")
    return psddlogic.load(args.model).impute(read_data(args, args.data), **options, output=str(args.output))


def predict(args: Namespace) -> Any:
    """Write each row's prediction of a column, or the probabilities of its values."""
    model = psddlogic.load(args.model)
    call = model.predict_proba if args.proba else model.predict
    return _table_result(args, call(read_data(args, args.data), args.column, output=_table_output(args)))


def posterior(args: Namespace) -> Any:
    """Write each row's marginals, best valid row or log probability."""
    options = {"output": _table_output(args), "what": args.what}
    if psddlogic.file_kind(args.rules) == "model":
        model = psddlogic.load(args.rules, budget=inputs.budget_of(args))
        result = model.posterior(read_data(args, args.data), approximate=args.approximate, **options)
    else:
        result = read_rules(args, args.rules).posterior(read_data(args, args.data), **options)
    return _table_result(args, result if options["output"] else getattr(result, args.what))


def compare(args: Namespace) -> Result:
    """How closely a synthetic table follows the real one."""
    # The synthetic file was written by a program, so the real one's sheet, header line or decimal mark is not its own.
    synthetic = psddlogic.read_table(args.synthetic, **given(args, "missing", "day_first"))
    holdout = read_data(args, args.holdout) if args.holdout else None
    return psddlogic.compare(read_data(args, args.data), synthetic, holdout=holdout, columns=args.columns)


def outliers(args: Namespace) -> Result:
    """The most suspicious cells. Every table has some, so the status is 0."""
    rules = read_rules(args, args.rules) if args.rules else None
    model = psddlogic.load(args.model) if args.model else None
    options = given(args, "k", "columns", "seed")
    return psddlogic.outliers(read_data(args, args.data), rules, model=model, exclude=set(args.exclude), **options)


def recommend(args: Namespace) -> Result:
    """The courses that a student is likeliest to take next."""
    chances = read_catalogue(args).recommend(psddlogic.load(args.model), k=args.k, **inputs.student_of(args))
    courses = [{"course": course, "probability": chance} for course, chance in chances.items()]
    shown = {course: f"{chance:.4f}" for course, chance in chances.items()}
    return Overview({"recommended": courses}, shown or "No further course is allowed.")


def draw(args: Namespace) -> Result:
    """Save a picture of a model, a catalogue or a degree."""
    if args.degree:
        degree = inputs.read_degree(args, read_catalogue(args))
        degree.draw(args.output, **inputs.student_of(args), **inputs.plan_of(args))
    elif args.passed or args.start or args.model:
        raise ArgumentError("--passed, --start and --model need --degree.")
    elif psddlogic.file_kind(args.catalogue) == "model":
        psddlogic.load(args.catalogue).draw(args.output, what=args.what, given=args.given)
    else:
        read_catalogue(args).draw(args.output)
    return Overview({"output": args.output}, f"Saved the picture as {args.output}.")


def info(args: Namespace) -> Result:
    """Describe a model."""
    return psddlogic.load(args.model).info()


def _table_output(args: Namespace) -> Any:
    """Where a new table goes: to its file, or else to standard output, unless that is to have JSON."""
    return args.output or (None if args.json else "-")


def _table_result(args: Namespace, result: Any) -> Any:
    """The overview of a table that went to a file, nothing for one that was printed, or else its rows for JSON."""
    if _table_output(args):
        return result if args.output else None
    frame = result.to_frame() if result.ndim == 1 else result
    labels = list(frame.columns)  # OTHER gets angle brackets beside a category that is spelt like it.
    frame.columns = [f"<{one}>" if not isinstance(one, str) and str(one) in labels else str(one) for one in labels]
    short = frame.select_dtypes("float32").columns  # They keep their digits, so 0.1 is not 0.10000000149011612.
    frame = frame.astype(dict.fromkeys(short, str)).astype(dict.fromkeys(short, float))
    return Overview(frame.astype(object).where(frame.notna(), None).to_dict("records"))


def _print_rules_or(overview: Overview, rules: Constraints, args: Namespace) -> Result | None:
    """Print rules that went to no file, in UTF-8 wherever that is redirected to. Otherwise give the overview."""
    if args.output or args.json:
        return overview
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")
    print(rules.to_text(), end="")
    return None
