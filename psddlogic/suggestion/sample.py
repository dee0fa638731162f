"""The columns that rules can speak of, and a bounded sample of their rows that does not depend on the rows' order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags, Words
from psddlogic.columns.column import Column
from psddlogic.errors import DataError
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import on_one_line
from psddlogic.tables.inference import choose_columns, infer_schema
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.row_values import RowValues, read_values
from psddlogic.tables.table import Batch, Table

MOST_ROWS = 200_000
MOST_CELLS = 100_000_000

_MIXER = np.uint64(0x9E3779B97F4A7C15)


class SampledRows(NamedTuple):
    """Some of a table's `n_rows` rows, in random order.

    Of the columns that are `left_out`, each with its reason, only the `empty` cells are known.
    """

    columns: list[Column]
    values: RowValues
    empty: list[Flags]
    left_out: dict[str, str]
    n_rows: int


def take_sample(table: Table, names: Sequence[str] | None) -> SampledRows:
    """All rows, or if they are many, evenly spaced ones in the order of their hashes."""
    if not any(batch.n for batch in table.batches()):
        raise DataError(f"There is nothing to suggest rules from: {table.label} has no rows.")
    times = Counter(name for name in table.names if name.strip())
    repeated = [name for name in times if times[name] > 1 and names is None]
    if repeated and 0.75 * len(table.names) < len(times) - len(repeated):  # Otherwise the header may be none.
        names = [name for name in times if times[name] == 1]
    described = choose_columns(table, Schema(), names, ())
    inferred = infer_schema(table, described)
    usable, left_out = (
        inferred.schema.columns,
        {on_one_line(name) or "": why for name, why in inferred.left_out.items()},
    )
    nameless = described[0].column.name if 0 in described and not table.names[0].strip() else None
    columns = [replace(column, name=on_one_line(column.name) or "") for column in usable]
    columns = [
        own for own in (*columns, *(Column(name, "categorical") for name in left_out)) if own.name not in ("", nameless)
    ]
    if not columns:
        raise DataError(f"There are no columns to suggest rules for in {table.label}.")
    schema = Schema(tuple(replace(column, blank=True) for column in columns))
    table = table.for_columns(schema, quiet=True)
    hashes = np.concatenate(list(map_batches(table, partial(_hashes_of, schema), schema.names)))
    hashes.sort()
    size = min(len(hashes), MOST_ROWS, MOST_CELLS // len(columns))
    chosen = hashes[np.arange(size) * len(hashes) // size]
    found, parts = zip(*map_batches(table, partial(_rows_with, schema, np.unique(chosen)), schema.names), strict=True)
    distinct, firsts = np.unique(np.concatenate(found), return_index=True)
    if not np.isin(chosen, distinct).all():
        raise DataError(f"{table.label} changed while it was being read.")
    rows = np.random.default_rng(0).permutation(firsts[distinct.searchsorted(chosen)])
    values = RowValues(
        [np.concatenate(own)[rows] for own in zip(*(part.states for part in parts), strict=True)],
        {index: np.concatenate([part.numbers[index] for part in parts])[rows] for index in parts[0].numbers},
    )
    empty = [states == len(column.states) for column, states in zip(columns, values.states, strict=True)]
    for states, flags in zip(values.states, empty, strict=True):
        states[flags] = UNKNOWN
    left_out |= dict.fromkeys(repeated, "the name of another column")
    return SampledRows(columns, values, empty, {name: why for name, why in left_out.items() if name}, len(hashes))


def _read(schema: Schema, batch: Batch) -> tuple[Words, RowValues]:
    """A hash of each row, and the rows. Columns are read singly and narrowed, to save memory on wide tables."""
    hashes, values = np.zeros(batch.n, np.uint64), RowValues([], {})
    for index, column in enumerate(schema.columns):
        own = read_values(batch, Schema((column,)))[0]
        values.states.append(own.states[0].astype(np.min_scalar_type(-len(column.states) - 1)))
        keys = [own.states[0].astype(np.uint64)]
        if own.numbers:
            numbers = values.numbers[index] = own.numbers[0]
            keys.append(np.where(np.isnan(numbers), 0, numbers + 0.0).view(np.uint64))
        for key in keys:
            hashes = (hashes + key + _MIXER) * _MIXER
            hashes ^= hashes >> np.uint64(32)
    return hashes, values


def _hashes_of(schema: Schema, batch: Batch) -> Words:
    return _read(schema, batch)[0]


def _rows_with(schema: Schema, wanted: Words, batch: Batch) -> tuple[Words, RowValues]:
    """Those of some hashes that a batch has, and a row with each."""
    hashes, values = _read(schema, batch)
    found, rows, _ = np.intersect1d(hashes, wanted, return_indices=True)
    return found, values.take(rows)
