"""Some of the training rows with their numbers, chosen in bounded memory and whatever the order of the rows."""

from __future__ import annotations

from functools import partial

import numpy as np

from psddlogic.arrays import Floats, sum_by
from psddlogic.logic.schema import Schema
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.row_values import RowValues, read_values
from psddlogic.tables.table import Table

_MOST_ROWS, _MOST_CELLS, _LEAST_ROWS = 20_000, 1_000_000, 2_000


def examples(table: Table, schema: Schema, row_weights: Floats) -> tuple[RowValues, Floats]:
    """The distinct rows of positive weight that have the lowest hashes, and the total weight of each."""
    from pandas.util import hash_array

    most = min(_MOST_ROWS, max(_MOST_CELLS // len(schema.columns), _LEAST_ROWS))
    hashes, weights, kept, start = np.empty(0, np.uint64), np.empty(0), None, 0
    for values, _ in map_batches(table, partial(read_values, schema=schema), schema.names):
        batch_hashes = np.zeros(values.n, np.uint64)
        for line in (*values.states, *values.numbers.values()):
            batch_hashes = hash_array(batch_hashes ^ np.nan_to_num(line + 0.0).view(np.uint64))
        batch_weights, start = row_weights[start : start + values.n], start + values.n
        is_new = batch_weights > 0
        if len(hashes) == most:
            is_new &= batch_hashes <= hashes[-1]
        hashes, firsts, which = np.unique(np.append(hashes, batch_hashes[is_new]), True, True)
        hashes, weights = hashes[:most], sum_by(which, np.append(weights, batch_weights[is_new]))[:most]
        kept = (values.take(is_new) if kept is None else _joined(kept, values.take(is_new))).take(firsts[:most])
    assert kept is not None
    return kept, weights


def _joined(first: RowValues, second: RowValues) -> RowValues:
    states = [np.append(*pair) for pair in zip(first.states, second.states, strict=True)]
    return RowValues(states, {place: np.append(line, second.numbers[place]) for place, line in first.numbers.items()})
