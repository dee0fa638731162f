"""The commands that learn and use models. Each returns its exit status."""

from __future__ import annotations

import math
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

import psddlogic
from psddlogic.arguments import generator, whole_number
from psddlogic.cli.common import (
    budget_of,
    compiled_of,
    distribution_of,
    emit_json,
    is_model_file,
    open_data,
    read_data,
    read_rules,
)
from psddlogic.columns.parsing import as_text
from psddlogic.errors import ArgumentError, DataError, listing, plural
from psddlogic.logic.schema import Schema

if TYPE_CHECKING:
    import pandas as pd

    from psddlogic.tables.table import Batch, Table

SAMPLE_CELLS = 20_000_000  # Bytes drawn in one batch, which bounds memory. Changing it changes what a seed draws.


def learn(args: Namespace) -> int:
    """Learn and save a model."""
    rules: psddlogic.Constraints
    read: Callable[[str], Table]
    if args.catalogue:
        from psddlogic.cli.enrolments import read_catalogue, term_rows

        if args.rules:
            raise ArgumentError("Give --rules or --catalogue, not both.")
        rules = read_catalogue(args)
        read = partial(term_rows, args, rules)
    else:
        rules = read_rules(args) if args.rules else psddlogic.Constraints()
        read = partial(read_data, args, rules=rules, numbered=not rules.variables)
    table = read(args.data)
    model = psddlogic.learn(
        table,
        rules,
        validation=args.validation and read(args.validation),
        columns=args.columns,
        exclude=set(args.exclude or ()),
        objective=args.objective,
        components=args.components,
        on_invalid=args.on_invalid,
        time_limit=args.time_limit,
        n_jobs=args.n_jobs,
        seed=args.seed,
    )
    model.save(args.output)
    facts = _facts(model)
    summary = f"{facts['kind']} of {len(model.variables):,} variables and {model.n_parameters:,} parameters"
    _show(args, facts, f"Learned a {summary}, verified it against the rules, and saved it as {args.output}.")
    return 0


def score(args: Namespace) -> int:
    """Print a table's log-likelihood."""
    model = psddlogic.load(args.model)
    scores = model.log_prob(read_data(args, args.data, model.constraints))
    if not len(scores):
        raise DataError(f"{args.data} is empty: it has no rows to score.")
    n_invalid, total = int(np.isneginf(scores).sum()), float(scores.sum())
    result: dict[str, Any] = {
        "rows": len(scores),
        "invalid_rows": n_invalid,
        "log_likelihood": total,
        "mean_log_likelihood": total / len(scores),
    }
    if 0 < n_invalid < len(scores):
        result["mean_over_valid_rows"] = float(scores.mean(where=np.isfinite(scores)))
    if args.rows and args.json:
        result["log_prob"] = [_finite(value) for value in scores.tolist()]
    _show(args, result, "\n".join(map(repr, scores.tolist())) if args.rows else None)
    return 0


def query(args: Namespace) -> int:
    """Print a probability, a mean, the marginals or the most probable rows."""
    model = psddlogic.load(args.model)
    if args.marginals:
        marginals = model.marginals(args.given).to_dict()
        _show(args, {"marginals": marginals}, _aligned(marginals))
    elif args.mean is not None:
        mean = model.expectation(args.mean, args.given)
        text = f"{mean:.12g}" if isinstance(mean, float) else str(mean)
        _show(args, {"column": args.mean, "given": args.given, "mean": mean}, text)
    elif args.k is not None:
        best = model.most_probable(args.given, k=args.k, approximate=args.approximate)
        lines = (f"{p:.6g}  " + ", ".join(f"{name}={as_text(value)}" for name, value in row.items()) for row, p in best)
        _show(args, {"most_probable": [{"row": row, "probability": p} for row, p in best]}, "\n".join(lines))
    else:
        probability = model.probability(args.event, args.given)
        _show(args, {"event": args.event, "given": args.given, "probability": probability}, f"{probability:.12g}")
    return 0


def sample(args: Namespace) -> int:
    """Write rows drawn from a model, a batch at a time."""
    from psddlogic.models.queries import row_cells
    from psddlogic.tables.io.writing import write_table

    model, n, rng = psddlogic.load(args.model), whole_number("n", args.n), generator(args.seed)
    schema = distribution_of(model).schema
    size = max(1, SAMPLE_CELLS // row_cells(distribution_of(model)))
    frames = (model.sample(min(size, n - done), given=args.given, seed=rng) for done in range(0, n or 1, size))
    if args.json and not args.output:
        emit_json([row for frame in frames for row in _records(frame)])
        return 0
    write_table(frames, args.output, schema=schema)
    if args.json:
        emit_json({"rows": n, "output": args.output})
    return 0


def _records(frame: pd.DataFrame) -> list[Any]:
    """The rows as dicts of plain values. A short float keeps its own digits, so 0.1 is not 0.10000000149011612."""
    short = frame.select_dtypes("float32").columns
    frame = frame.astype(dict.fromkeys(short, str)).astype(dict.fromkeys(short, float))
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def impute(args: Namespace) -> int:
    """Write a table with its missing cells filled, a batch at a time."""
    from psddlogic.models.imputation import impute
    from psddlogic.tables.io.writing import write_table

    model = psddlogic.load(args.model)
    table = read_data(args, args.data, model.constraints)
    distribution, counts = distribution_of(model), []

    def batches() -> Iterator[Any]:
        for batch, n_cells in impute(distribution, table, args.sample, args.seed, args.approximate):
            counts.append(n_cells)
            yield batch

    write_table(batches(), args.output, source=table, schema=distribution.schema)
    summary = f"Filled {plural(sum(counts), 'missing cell')}, and saved the table as {args.output}."
    if blank := [repr(column.name) for column in distribution.schema.columns if column.blank]:
        summary += f" An empty cell is a value where a rule has blank(), so none was filled in {listing(blank)}."
    _show(args, {"output": args.output, "filled": sum(counts)}, summary)
    return 0


def predict(args: Namespace) -> int:
    """Write each row's prediction of a column, or the probabilities of its values, a batch at a time."""
    from psddlogic.models.prediction import Predictor
    from psddlogic.tables.memory import FrameBatch

    predictor = Predictor(distribution_of(psddlogic.load(args.model)), args.column)
    table = predictor.open(open_data(args, args.data))
    if args.proba:
        frames = (found.set_axis(predictor.headings, axis=1) for found in predictor.map(table, predictor.probabilities))
    else:
        frames = (found.to_frame() for found in predictor.map(table, predictor.predictions))
    schema = None if args.proba else Schema((predictor.column,))
    return _write_answers(args, map(FrameBatch, frames), schema, f"Predicted {args.column}")


def posterior(args: Namespace) -> int:
    """Write each row's marginals, best valid row or log probability, a batch at a time."""
    import pyarrow as pa

    from psddlogic.models.virtual_evidence import RowPrior
    from psddlogic.tables.memory import ArrowBatch, FrameBatch

    if is_model_file(args.rules):
        prior = RowPrior(distribution_of(psddlogic.load(args.rules, budget=budget_of(args))), args.approximate)
    else:
        prior = RowPrior(compiled_of(read_rules(args)))
    table = prior.open(open_data(args, args.data))
    if args.best:
        prior.require_tractable()
        best = map(FrameBatch, prior.map(table, prior.most_probable))
        return _write_answers(args, best, prior.schema, "Found the best valid values")
    frames = prior.map(table, (lambda evidence: evidence.log_prob.to_frame()) if args.log_prob else prior.marginals)
    batches = (ArrowBatch(pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)) for frame in frames)
    return _write_answers(args, batches, None, f"Found the {'log probability' if args.log_prob else 'marginals'}")


def _write_answers(args: Namespace, batches: Iterator[Batch], schema: Schema | None, done: str) -> int:
    """Write a table that has a row for each row of the data. If that is to a file, say what was `done`."""
    from psddlogic.tables.io.writing import write_table

    sizes = []

    def counted() -> Iterator[Batch]:
        for batch in batches:
            sizes.append(batch.n)
            yield batch

    if args.json and not args.output:
        frames = (batch.frame() for batch in batches)
        plain = (frame.astype(object).where(frame.notna(), None) for frame in frames)
        emit_json([row for frame in plain for row in frame.to_dict("records")])
        return 0
    write_table(counted(), args.output, schema=schema)
    if args.output:
        summary = f"{done} in {plural(sum(sizes), 'row')}, and saved the result as {args.output}."
        _show(args, {"output": args.output, "rows": sum(sizes)}, summary)
    return 0


def draw(args: Namespace) -> int:
    """Save a picture of a model."""
    psddlogic.load(args.model).draw(args.output, what=args.what, given=args.given)
    _show(args, {"output": args.output}, f"Saved the picture as {args.output}.")
    return 0


def info(args: Namespace) -> int:
    """Describe a model."""
    from psddlogic.circuits.queries.logical import count

    model = psddlogic.load(args.model)
    sys.set_int_max_str_digits(0)
    facts, distribution = _facts(model), distribution_of(model)
    if distribution.has_densities:  # Then the valid rows are endless.
        facts["numeric_variables"] = [column.name for column in distribution.schema.columns if column.density]
    elif not distribution.compiled.rules.theory_atoms:
        facts["valid_rows"] = count(distribution.components[0].circuit)
    _show(args, facts, None)
    return 0


def _facts(model: psddlogic.Model) -> dict[str, Any]:
    return {
        "kind": type(model).__name__,
        "components": len(distribution_of(model).components),
        "variables": list(model.variables),
        "rules": list(distribution_of(model).compiled.rules.formulas),
        "parameters": model.n_parameters,
        "elements": model.n_elements,
    }


def _show(args: Namespace, result: Mapping[str, Any], text: str | None) -> None:
    """Print the result if JSON was asked for, and otherwise the text. With no text, print a line for each entry."""
    if args.json:
        emit_json({key: _finite(value) for key, value in result.items()})
    else:
        print(text or _aligned({key.replace("_", " "): value for key, value in result.items()}))


def _finite(value: Any) -> Any:
    """JSON has no minus infinity, so that is null."""
    return None if value == -math.inf else value


def _aligned(entries: Mapping[Any, Any]) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, list):
            return f"{len(value):,}" + (f" ({listing(value)})" if value else "")
        return f"{value:.6f}" if isinstance(value, float) else str(value)

    width = max(map(len, entries), default=0)
    return "\n".join(f"{key:<{width}}  {shown(value)}" for key, value in entries.items())
