"""Training data: its columns, its weights, and what becomes of rows that break the rules."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from psddlogic.arguments import Variable, choice, names_of
from psddlogic.arrays import Flags, Floats, Offsets
from psddlogic.checking.verdicts import broken_rules, invalid_rows
from psddlogic.circuits.rows import Rows
from psddlogic.constraints import Constraints, as_constraints
from psddlogic.errors import DataError, InvalidRowsError, InvalidRowsWarning, listing, plural
from psddlogic.tables.encoding import encode
from psddlogic.tables.inference import infer_schema
from psddlogic.tables.source import open_table
from psddlogic.tables.table import Table

ROWS_NAMED = 5


class Training(NamedTuple):
    """Constraints over every modelled column, rows that are not invalid, and their positive weights."""

    constraints: Constraints
    rows: Rows
    weights: Floats


class Breaches(NamedTuple):
    """Which of `n` rows are invalid, and the rules that the first few break."""

    n: int
    positions: Offsets
    rules: list[list[str]]


def prepare(
    data: Any,
    constraints: Any = None,
    *,
    columns: Iterable[Variable] | None = None,
    weights: Any = None,
    on_invalid: str = "raise",
) -> Training:
    """The training set of a structure learner, which models the data's columns as well as the rules'."""
    rules = Constraints() if constraints is None else as_constraints(constraints)
    listed = None if columns is None else names_of(columns)
    table = open_table(data, rules.schema, order=rules.order, numbered=not rules.variables)
    schema = infer_schema(table, rules.schema, listed, ordered=rules.order is not None)
    return valid_rows(table, rules.with_schema(schema), weights, on_invalid)


def valid_rows(data: Any, constraints: Constraints, weights: Any = None, on_invalid: str = "raise") -> Training:
    """The training set over exactly the constraints' columns."""
    check_policy(on_invalid)
    table = open_table(data, constraints.schema, order=constraints.order)
    rows = encode(table, constraints.schema)
    frequencies = frequencies_of(weights, rows.n)
    invalid = invalid_rows(constraints, rows)
    if invalid.all():
        constraints.support()
    rows, frequencies, breaches = screen(constraints, rows, frequencies, invalid, on_invalid)
    announce(table, [breaches], on_invalid)
    require_rows(float(frequencies.sum()))
    return Training(constraints, rows, frequencies)


def check_policy(on_invalid: str) -> None:
    """Refuse an unknown way of treating invalid rows."""
    choice("on_invalid", on_invalid, "raise", "drop", "repair")


def frequencies_of(weights: Any, n: int) -> Floats:
    """A `weights` argument as one frequency for each of `n` rows."""
    if weights is None:
        return np.ones(n)
    try:
        frequencies = np.ma.filled(weights.astype(float), np.nan) if np.ma.isMA(weights) else np.array(weights, float)
    except (TypeError, ValueError, OverflowError):
        raise DataError("weights must be numbers, one for each row.") from None
    if frequencies.shape != (n,):
        raise DataError(f"There are {n:,} rows, but weights has the shape {frequencies.shape}.")
    if len(wrong := np.flatnonzero(~np.isfinite(frequencies) | (frequencies < 0))):
        raise DataError(
            f"Weights must be finite and not negative, but row {wrong[0]} has weight {frequencies[wrong[0]]}."
        )
    if frequencies.max(initial=0) > 1e100:
        raise DataError("Weights are frequencies, and cannot pass 1e100.")
    return frequencies


def require_rows(total: float) -> None:
    """Refuse data that has no weight."""
    if not total:
        raise DataError("The data is empty: it has no valid row of positive weight.")


def breaches_of(constraints: Constraints, rows: Rows, invalid: Flags) -> Breaches:
    """An account of the rows that a mask marks as invalid."""
    positions = np.flatnonzero(invalid)
    rules = broken_rules(constraints, rows.take(positions[:ROWS_NAMED])) if len(positions) else []
    return Breaches(rows.n, positions, rules)


def screen(
    constraints: Constraints, rows: Rows, weights: Floats, invalid: Flags, on_invalid: str
) -> tuple[Rows, Floats, Breaches]:
    """The rows of positive weight, with the invalid ones repaired or left out, and an account of those."""
    keep = weights > 0
    breaches = breaches_of(constraints, rows, invalid & keep)
    if len(breaches.positions) and on_invalid == "repair":
        from psddlogic.checking.cheapest import repair_rows

        rows = repair_rows(constraints, rows)
    else:
        keep &= ~invalid
    return (rows, weights, breaches) if keep.all() else (rows.take(keep), weights[keep], breaches)


def announce(table: Table, batches: Sequence[Breaches], on_invalid: str, advice: str | None = None) -> None:
    """Raise about a table's invalid rows, or say how many were dropped or repaired."""
    n_invalid, n = sum(len(batch.positions) for batch in batches), sum(batch.n for batch in batches)
    if not n_invalid:
        return
    if on_invalid != "raise":
        done = "Dropped" if on_invalid == "drop" else "Repaired"
        message = f"{done} {n_invalid:,} of {n:,} rows for breaking the rules."
        warnings.warn(message, InvalidRowsWarning, stacklevel=4)
        return
    named: list[tuple[int, list[str]]] = []
    offset = 0
    for batch in batches:
        named += zip((batch.positions[:ROWS_NAMED] + offset).tolist(), batch.rules, strict=True)
        offset += batch.n
    lines = [f"  {table.locate(row)}: {listing(map(repr, rules))}" for row, rules in named[:ROWS_NAMED]]
    if n_invalid > ROWS_NAMED:
        lines.append(f"  and {n_invalid - ROWS_NAMED:,} more, which check lists")
    advice = advice or 'To go on, set on_invalid (--on-invalid) to "drop" or "repair".'
    verb = "breaks" if n_invalid == 1 else "break"
    raise InvalidRowsError("\n".join([f"{n_invalid:,} of {plural(n, 'row')} {verb} the rules:", *lines, advice]))
