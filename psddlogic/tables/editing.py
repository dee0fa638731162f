"""Changing some cells of the user's table, and leaving all else exactly as it was."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from heapq import nsmallest
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN
from psddlogic.circuits.rows import Rows, unpack
from psddlogic.errors import DataError
from psddlogic.logic.column import OTHER, Column
from psddlogic.logic.schema import Schema
from psddlogic.tables.cells import Coded
from psddlogic.tables.encoding import states
from psddlogic.tables.memory import FrameBatch, TextBatch, TextEdit
from psddlogic.tables.spelling import as_number, as_text, as_truth, is_empty, usual_truths
from psddlogic.tables.table import Batch
from psddlogic.tables.values import Reader, other_text, value_of

if TYPE_CHECKING:
    import pandas as pd

_MOST_SPELLINGS = 2000
_TRUTH_TYPES = {"b": bool, "i": int, "u": int, "f": float}

# For each column, the ascending positions of some rows and their new states. UNKNOWN empties a cell.
Edits: TypeAlias = dict[Column, tuple[NDArray[Any], NDArray[Any]]]


def differences(schema: Schema, before: Rows, after: Rows) -> Edits:
    """The edits that turn some rows into others."""
    edits: Edits = {}
    for index, column in enumerate(schema.columns):
        literals = slice(2 * schema.offsets[index], 2 * schema.offsets[index + 1])
        changed = np.bitwise_or.reduce(before.literals[literals] ^ after.literals[literals], axis=0)
        if changed.any():
            rows = np.flatnonzero(unpack(changed, before.n))
            edits[column] = rows, states(after, schema, index)[rows]
    return edits


def edit(batch: Batch, edits: Edits) -> Batch:
    """A copy of the batch with some cells changed, each spelt as its column spells such values."""
    positions = batch.find([column.name for column in edits])
    changes = {place: (column, *edits[column]) for place, column in zip(positions, edits, strict=True)}
    if isinstance(batch, TextBatch):
        return batch.edited({place: _edited_text(batch, place, *change) for place, change in changes.items()})
    from psddlogic.tables.frames import with_columns

    frame = batch.frame()
    columns = [
        _edited_series(batch, place, series, *changes[place]) if place in changes else series.copy()
        for place, (_, series) in enumerate(frame.items())
    ]
    return FrameBatch(with_columns(frame, columns))


def _edited_text(batch: Batch, place: int, column: Column, rows: NDArray[Any], new: NDArray[Any]) -> TextEdit:
    values, which = _Speller(column, batch, place, is_string=True).values(new)
    return rows, Coded(which, values)


def _edited_series(
    batch: Batch, place: int, series: pd.Series[Any], column: Column, rows: NDArray[Any], new: NDArray[Any]
) -> Any:
    from psddlogic.tables.frames import assigned

    dtype = series.dtype
    if column.is_bit and isinstance(dtype, np.dtype) and dtype.kind in "biuf" and new.min(initial=0) != UNKNOWN:
        array = np.array(series.values)
        array[rows] = new
        return array
    speller = _Speller(column, batch, place, is_string=dtype.name.startswith(("str", "large_str")))
    return assigned(series, rows, *speller.values(new, truth_type=_TRUTH_TYPES.get(dtype.kind)))


class _Speller:
    """Chooses how to write states in one column. `is_string` says that it can hold nothing but text."""

    def __init__(self, column: Column, batch: Batch, place: int, is_string: bool) -> None:
        self.column, self.is_text = column, batch.is_text
        cells, is_declared = batch.cells(place).coded(), batch.is_declared_categorical(place)
        counted = [pair for pair in zip(cells.values, cells.counts(), strict=True) if pair[1] or is_declared]
        ranked = nsmallest(_MOST_SPELLINGS, counted, key=lambda pair: (-pair[1], str(pair[0])))
        self.usual = [cell.strip() if isinstance(cell, str) else cell for cell, _ in ranked if not is_empty(cell)]
        self.holds_text = is_string or any(isinstance(value, str) for value in self.usual[:1])
        self.reader = Reader(column, self.usual, batch.marks(place))

    def values(self, new: NDArray[Any], truth_type: type | None = None) -> tuple[list[object], NDArray[Any]]:
        """The values to write for some states, and the position among them of each state's."""
        shifted = new + 1
        occurs = np.bincount(shifted) > 0
        values = [self._value(state, truth_type) for state in (np.flatnonzero(occurs) - 1).tolist()]
        return values, (np.cumsum(occurs) - 1).take(shifted)

    def _value(self, state: int, truth_type: type | None) -> object:
        column, value = self.column, value_of(self.column, state)
        if value is None:
            return None
        if value is OTHER or hasattr(value, "closed"):  # No single value, so no cell of the column will do.
            return (other_text(column) if value is OTHER else str(value)) if self.is_text else value
        if column.kind == "boolean" and truth_type:
            return truth_type(state)
        for spelling in self._spellings(value):
            with suppress(DataError):
                if self.reader.state(spelling) == state:
                    return spelling
        return str(value) if self.is_text else value

    def _spellings(self, value: object) -> Iterator[object]:
        """Ways in which the column might write a value, the likeliest first."""
        yield from self.usual
        truth = as_truth(value) if self.column.kind != "numeric" else None
        if self.holds_text:
            if truth is not None and (words := usual_truths(list(map(as_text, self.usual)))):
                yield words[truth]
            text = str(int(value)) if isinstance(value, bool) else str(value)
            yield text.replace(".", ",") if self.reader.marks.decimal == "," else text
        elif self.usual and isinstance(self.usual[0], bool):
            yield truth
        elif self.usual and (number := as_number(value)) is not None:
            yield int(number) if number % 1 == 0 else number
