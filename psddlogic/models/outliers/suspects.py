"""The rows that hold a table's worst cells, found in bounded memory."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Floats, Indices, Offsets
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.logic.schema import Schema
from psddlogic.models.outliers.faults import breaks
from psddlogic.models.outliers.scores import Scorer
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.row_values import RowValues, to_frame
from psddlogic.tables.table import Batch, Table
from psddlogic.tables.typed import read_column

_PIECE_CELLS = 1 << 21  # Scored at a time, which takes about 100 MB.


class Suspects(NamedTuple):
    """Some rows' positions and highest scores. The rest has a line for each column.

    `states` may be UNREADABLE, `numbers` are NaN where there are none, and `cells` are the values to show.
    """

    rows: Offsets
    worst: Floats
    states: Indices
    numbers: Floats
    cells: NDArray[np.object_]


def worst_rows(scorer: Scorer, rules: Sequence[CompiledRules], table: Table, k: int) -> tuple[Suspects, int]:
    """The `k` rows with the highest scores, in the table's order, and its number of rows.

    `rules` are those that the model's circuit does not hold.
    """
    kept, n = list[Suspects](), 0
    for found, size in map_batches(table, partial(_of_batch, scorer, rules, k), scorer.model.schema.names):
        kept.append(found._replace(rows=found.rows + n))
        joined = Suspects(*(np.concatenate(parts, axis=-1) for parts in zip(*kept, strict=True)))
        best = _highest(joined.worst, k)
        kept, n = [Suspects._make(part[..., best] for part in joined)], n + size
    return kept[0], n


def _highest(scores: Floats, k: int) -> Offsets:
    return np.sort(np.argsort(-scores, kind="stable")[:k])


def _of_batch(scorer: Scorer, rules: Sequence[CompiledRules], k: int, batch: Batch) -> tuple[Suspects, int]:
    schema = scorer.model.schema
    positions = batch.for_columns(schema, quiet=True).find(schema.names)
    read = [
        read_column(batch, position, column, column.density is not None)
        for column, position in zip(schema.columns, positions, strict=True)
    ]
    values = RowValues(
        [own.states for own in read], {i: own.values.numbers for i, own in enumerate(read) if own.values}
    )
    worst, step = np.empty(batch.n), _PIECE_CELLS // len(read) + 1
    for start in range(0, batch.n, step):
        piece = values.take(slice(start, start + step))
        states = np.array(piece.states, np.int32)
        scores, _ = scorer.scores(np.maximum(states, UNKNOWN), piece.numbers)
        scores[states == UNKNOWN] = -np.inf
        scores[np.isnan(scores)] = np.inf  # The cell is unreadable, or the row impossible.
        worst[start : start + step] = scores.max(axis=0)
    for own in rules:
        worst[breaks(own, batch)] = np.inf
    rows = _highest(worst, k)
    values = values.take(rows)
    states, cells = np.array(values.states, np.int32), np.empty((len(read), len(rows)), object)
    numbers = np.array([values.numbers.get(index, np.full(len(rows), np.nan)) for index in range(len(read))])
    for index, typed in enumerate(read):
        cells[index] = np.fromiter(typed.shown(rows), object, len(rows))
        _retype(Schema(schema.columns[index : index + 1]), states[index], numbers[index], cells[index])
    return Suspects(rows, worst[rows], states, numbers, cells), batch.n


def _retype(schema: Schema, states: Indices, numbers: Floats, cells: NDArray[Any]) -> None:
    """Write one column's texts and truth values as the model's results do, where it knows what they stand for."""
    column = schema.columns[0]
    known = np.array([isinstance(cell, str) or column.kind == "boolean" for cell in cells], np.bool_)
    if column.kind == "numeric":
        known &= ~np.isnan(numbers)
    elif column.kind == "categorical":
        known &= column.typed & (states != len(column.categories)) & (not column.binned)
    if (known := known & (states >= 0)).any():
        cells[known] = to_frame(RowValues([states[known]], {0: numbers[known]}), schema).iloc[:, 0].astype(object)
