"""The commands that count, learn and use models. Each returns its exit status."""

from __future__ import annotations

import math
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import psddlogic
from psddlogic.arguments import generator, whole_number
from psddlogic.cli.common import emit_json, read_data, read_file, read_rules
from psddlogic.errors import ArgumentError, DataError, listing, plural

SAMPLE_CELLS = 20_000_000  # In one batch.


def count(args: Namespace) -> int:
    """Print the number of valid rows."""
    rules = read_rules(args)
    sys.set_int_max_str_digits(0)
    total = rules.count()
    _show(
        args,
        {"count": total, "variables": len(rules.variables), "rules": len(rules._compiled.rules.formulas)},
        str(total),
    )
    return 0


def learn(args: Namespace) -> int:
    """Learn and save a model."""
    rules = read_rules(args) if args.rules else psddlogic.Constraints()
    table, columns = _named(args, args.data, rules), args.columns
    if args.exclude:
        excluded = set(table.find(args.exclude))
        if rules.variables and excluded & set(table.find(rules.variables)):
            raise ArgumentError("A column that the rules mention cannot be excluded.")
        kept = range(len(table.names)) if columns is None else table.find(columns)
        columns = [table.names[i] for i in kept if i not in excluded and table.names[i].strip()]
    model = psddlogic.learn(
        table,
        rules,
        validation=args.validation and _named(args, args.validation, rules),
        columns=columns,
        objective=args.objective,
        components=args.components,
        on_invalid=args.on_invalid,
        time_limit=args.time_limit,
        n_jobs=args.jobs,
        seed=args.seed,
    )
    model.save(args.output)
    facts = _facts(model)
    summary = f"{facts['kind']} of {len(model.variables):,} variables and {model.n_parameters:,} parameters"
    _show(args, facts, f"Learned a {summary}, verified it against the rules, and saved it as {args.output}.")
    return 0


def _named(args: Namespace, path: str, rules: psddlogic.Constraints) -> Any:
    from psddlogic.tables.io.source import open_table

    return open_table(
        read_file(args, path), rules._compiled.schema, order=rules._compiled.rules.order, numbered=not rules.variables
    )


def score(args: Namespace) -> int:
    """Print a table's log-likelihood."""
    model = psddlogic.load(args.model)
    scores = model.log_prob(read_data(args, model.constraints))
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
    """Print a probability, the marginals or the most probable rows."""
    model = psddlogic.load(args.model)
    if args.marginals:
        marginals = model.marginals(args.given).to_dict()
        _show(args, {"marginals": marginals}, _aligned(marginals))
    elif args.most_probable is not None:
        best = model.most_probable(args.given, k=args.most_probable, approximate=args.approximate)
        lines = (f"{p:.6g}  " + ", ".join(f"{name}={value}" for name, value in row.items()) for row, p in best)
        _show(args, {"most_probable": [{"row": row, "probability": p} for row, p in best]}, "\n".join(lines))
    else:
        probability = model.probability(args.event, args.given)
        _show(
            args,
            {"event": args.event, "given": args.given, "probability": probability},
            f"{probability:.12g}",
        )
    return 0


def sample(args: Namespace) -> int:
    """Write rows drawn from a model, a batch at a time."""
    from psddlogic.tables.io.writing import write_table

    model, n, rng = psddlogic.load(args.model), whole_number("-n", args.n), generator(args.seed)
    schema = model._distribution.schema
    size = max(1, SAMPLE_CELLS // schema.n_bits)
    frames = (model.sample(min(size, n - done), given=args.given, seed=rng) for done in range(0, n or 1, size))
    if args.json and not args.output:
        plain = (frame.astype(object).where(frame.notna(), None) for frame in frames)
        emit_json([row for frame in plain for row in frame.to_dict("records")])
        return 0
    write_table(frames, args.output, schema=schema)
    if args.json:
        emit_json({"rows": n, "output": args.output})
    return 0


def impute(args: Namespace) -> int:
    """Write a table with its missing cells filled, a batch at a time."""
    from psddlogic.models.imputation import impute
    from psddlogic.tables.io.writing import write_table

    model = psddlogic.load(args.model)
    table = read_data(args, model.constraints)
    counts = []

    def batches() -> Iterator[Any]:
        for batch, n_cells in impute(model._distribution, table, args.sample, args.seed, args.approximate):
            counts.append(n_cells)
            yield batch

    write_table(batches(), args.output, source=table, schema=model._distribution.schema)
    summary = f"Filled {plural(sum(counts), 'missing cell')}, and saved the table as {args.output}."
    _show(args, {"output": args.output, "filled": sum(counts)}, summary)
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
    facts = _facts(model) | {"valid_rows": count(model._distribution.components[0].circuit)}
    _show(args, facts, None)
    return 0


def _facts(model: psddlogic.Model) -> dict[str, Any]:
    return {
        "kind": type(model).__name__,
        "components": len(model._distribution.components),
        "variables": list(model.variables),
        "rules": list(model._distribution.compiled.rules.formulas),
        "parameters": model.n_parameters,
        "elements": model.n_elements,
    }


def _show(args: Namespace, result: Mapping[str, Any], text: str | None) -> None:
    """Print a result as JSON, or else as the text, by default a line for each entry."""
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
