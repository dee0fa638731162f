"""Some of the training rows with their numbers, chosen whatever the order of the rows."""

from __future__ import annotations

from functools import partial, reduce

import numpy as np

from psddlogic.arrays import Floats, Words, sum_by
from psddlogic.logic.schema import Schema
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.row_values import RowValues, read_values
from psddlogic.tables.table import Batch, Table

_MOST_ROWS, _MOST_CELLS, _LEAST_ROWS = 20_000, 1_000_000, 2_000


def examples(table: Table, schema: Schema, row_weights: Floats) -> tuple[RowValues, Floats]:
    """The rows in order of their hashes, or a systematic sample of them, with weights of at most one.

    A frequent row has many copies, so that its missing cells get many completions.
    """
    most = min(_MOST_ROWS, max(_MOST_CELLS // len(schema.columns), _LEAST_ROWS))
    hashes = np.concatenate(list(map_batches(table, partial(_hashes, schema), schema.names)))
    _, firsts, which = np.unique(hashes, return_index=True, return_inverse=True)
    totals = sum_by(which, row_weights)
    copies = np.ceil(totals.round(6)).astype(np.int64)
    if copies.sum() > most:
        most = min(most, int(np.ceil(totals.sum())))
        copies = np.diff(np.round(totals.cumsum() * most / totals.sum()), prepend=0).astype(np.int64)
        totals = copies.astype(np.float64)
    wanted, parts, start = np.sort(firsts[copies > 0]), [], 0
    for values, _ in map_batches(table, partial(read_values, schema=schema), schema.names):
        parts.append(values.take(wanted[slice(*wanted.searchsorted([start, start + values.n]))] - start))
        start += values.n
    rows = reduce(_joined, parts).take(wanted.searchsorted(firsts.repeat(copies)))
    return rows, totals.repeat(copies) / copies.repeat(copies)


def _hashes(schema: Schema, batch: Batch) -> Words:
    from pandas.util import hash_array

    values, hashes = read_values(batch, schema)[0], np.zeros(batch.n, np.uint64)
    for line in (*values.states, *values.numbers.values()):
        hashes = hash_array(hashes ^ np.nan_to_num(line + 0.0).view(np.uint64))
    return hashes


def _joined(first: RowValues, second: RowValues) -> RowValues:
    states = [np.append(*pair) for pair in zip(first.states, second.states, strict=True)]
    return RowValues(states, {place: np.append(line, second.numbers[place]) for place, line in first.numbers.items()})
