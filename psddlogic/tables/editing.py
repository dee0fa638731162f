"""Changing some cells of the user's table, and leaving all else exactly as it was."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from heapq import nsmallest
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN
from psddlogic.circuits.rows import Rows, unpack
from psddlogic.columns.column import OTHER, Column
from psddlogic.columns.parsing import as_number, as_text, as_truth, is_empty, says_missing, usual_truths
from psddlogic.columns.values import CellReader, other_text, value_of
from psddlogic.errors import DataError
from psddlogic.logic.schema import Schema
from psddlogic.tables.cells import Coded, occurring_states
from psddlogic.tables.memory import ArrowBatch, FrameBatch, TextBatch, TextEdit
from psddlogic.tables.table import Batch

if TYPE_CHECKING:
    import pandas as pd

_MOST_EXAMPLES = 2000  # The commonest values of a column that are tried as spellings. It bounds the time on free text.
# By the kind of a NumPy type, the Python type in which to write true and false.
_TRUTH_TYPES = {"b": bool, "i": int, "u": int, "f": float}

# For each column, the ascending positions of some rows and their new states. UNKNOWN empties a cell.
Edits: TypeAlias = dict[Column, tuple[NDArray[Any], NDArray[Any]]]


def differences(schema: Schema, before: Rows, after: Rows) -> Edits:
    """The edits that turn some rows into others."""
    edits: Edits = {}
    for index, column in enumerate(schema.columns):
        literals = schema.literals(index)
        changed = np.bitwise_or.reduce(before.literals[literals] ^ after.literals[literals], axis=0)
        if changed.any():
            rows = np.flatnonzero(unpack(changed, before.n))
            edits[column] = rows, schema.unpack(after, index)[rows]
    return edits


def edit(batch: Batch, edits: Edits) -> Batch:
    """A copy of the batch with some cells changed, each spelt as its column spells such values."""
    positions = batch.find([column.name for column in edits])
    changes = {place: (column, *edits[column]) for place, column in zip(positions, edits, strict=True)}
    if isinstance(batch, TextBatch):
        return batch.edited({place: _edited_text(batch, place, *change) for place, change in changes.items()})
    return with_series(
        batch, {place: partial(_edited_series, batch, place, *change) for place, change in changes.items()}
    )


def with_series(batch: Batch, changes: Mapping[int, Callable[[pd.Series[Any]], Any]]) -> Batch:
    """A copy of the batch with the columns at some positions changed in pandas. Arrow keeps its other columns."""
    import pandas as pd

    from psddlogic.tables.series import with_columns

    if isinstance(batch, ArrowBatch):
        changed = {place: pd.Series(change(batch.series(place))) for place, change in changes.items()}
        return ArrowBatch(batch.data, {**batch.replaced, **changed})
    frame = batch.frame()
    columns = [
        changes[place](series) if place in changes else series.copy() for place, (_, series) in enumerate(frame.items())
    ]
    return FrameBatch(with_columns(frame, columns))


def _edited_text(batch: Batch, place: int, column: Column, rows: NDArray[Any], new: NDArray[Any]) -> TextEdit:
    values, which = _CellWriter(column, batch, place).values(new)
    return rows, Coded(which, values)


def _edited_series(
    batch: Batch, place: int, column: Column, rows: NDArray[Any], new: NDArray[Any], series: pd.Series[Any]
) -> Any:
    from psddlogic.tables.series import assigned

    dtype = series.dtype
    if (
        column.is_plain_boolean
        and isinstance(dtype, np.dtype)
        and dtype.kind in "biuf"
        and new.min(initial=0) != UNKNOWN
    ):
        array = np.array(series.values)
        array[rows] = new
        return array
    writer = _CellWriter(column, batch, place, getattr(dtype, "categories", series).dtype)
    return assigned(series, rows, *writer.values(new, truth_type=_TRUTH_TYPES.get(dtype.kind)))


class _CellWriter:
    """Chooses how to write states in one column. `dtype` is that of its values, unless they are a file's text."""

    def __init__(self, column: Column, batch: Batch, place: int, dtype: Any = None) -> None:
        self.column, self.is_text, self.dtype = column, batch.is_text, dtype
        cells, is_declared = batch.cells(place).coded(), batch.is_declared_categorical(place)
        counted = [pair for pair in zip(cells.values, cells.counts(), strict=True) if pair[1] or is_declared]
        ranked = nsmallest(_MOST_EXAMPLES, counted, key=lambda pair: (-pair[1], str(pair[0])))
        self.usual = [cell.strip() if isinstance(cell, str) else cell for cell, _ in ranked if not is_empty(cell)]
        self.reader = CellReader(column, self.usual, batch.marks(place))
        self.kind: type = str  # The type of the column's cells.
        if dtype is not None:
            from psddlogic.tables.series import cell_type

            is_object = isinstance(dtype, np.dtype) and dtype.kind == "O"
            declared = batch.data.field(place).type if is_object and isinstance(batch, ArrowBatch) else dtype
            example = next(filter(self._is_example, self.usual), None)
            self.kind = cell_type(declared) if example is None else type(example)

    def _is_example(self, cell: object) -> bool:
        """Whether a cell shows the type of its column. The word "unknown" among numbers does not."""
        return self.column.kind == "categorical" or (not says_missing(cell) and self._state(cell) >= 0)

    def _state(self, cell: object) -> int:
        with suppress(DataError):
            return self.reader.state(cell)
        return UNKNOWN

    def values(self, new: NDArray[Any], truth_type: type | None = None) -> tuple[list[object], NDArray[Any]]:
        """The values to write for some states, and the position among them of each state's."""
        states, which = occurring_states(new)
        return [self._value(state, truth_type) for state in states], which

    def _value(self, state: int, truth_type: type | None) -> object:
        column, value = self.column, value_of(self.column, state)
        if value is None:
            return None
        if value is OTHER or hasattr(value, "closed"):  # OTHER or an interval, which no existing cell spells.
            return (other_text(column) if value is OTHER else str(value)) if self.is_text else value
        if column.kind == "boolean" and truth_type:
            return truth_type(state)
        for spelling in self._spellings(value):
            if spelling is not None and self._state(spelling) == state:
                return spelling
        return str(value) if self.is_text else value

    def _spellings(self, value: object) -> Iterator[object]:
        """Ways in which the column might write a value, the likeliest first."""
        yield from self.usual
        truth = as_truth(value) if self.column.kind != "numeric" else None
        if issubclass(self.kind, str):
            if truth is not None and (words := usual_truths(list(map(as_text, self.usual)))):
                yield words[truth]
            text = str(int(value)) if isinstance(value, bool) else str(value)
            yield text.replace(".", ",") if self.reader.marks.decimal == "," else text
        elif issubclass(self.kind, bool | np.bool_):
            yield truth
        else:
            from psddlogic.tables.series import parsed

            yield parsed(str(value), self.dtype, self.kind)
            with suppress(DataError):
                if issubclass(self.kind, int | float | np.number) and (number := as_number(value)) is not None:
                    yield int(number) if number % 1 == 0 else number
