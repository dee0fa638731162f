"""Changing some cells of the user's table, and leaving all else exactly as it was."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from heapq import nsmallest
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN
from psddlogic.circuits.rows import Rows, unpack
from psddlogic.columns.cells import Coded
from psddlogic.columns.column import OTHER, SECONDS_A_DAY, Column, Span
from psddlogic.columns.kinds.base import Examples, Writer
from psddlogic.columns.parsing import as_number, as_text, as_truth, fold_text, is_empty, says_missing, usual_truths
from psddlogic.columns.values import other_text, value_of
from psddlogic.errors import DataError
from psddlogic.logic.schema import Schema
from psddlogic.tables.column_formats import settled_reader
from psddlogic.tables.encoding import occurring_states
from psddlogic.tables.memory import ArrowBatch, FrameBatch, TextBatch
from psddlogic.tables.table import ABSENT, Batch
from psddlogic.tables.typed import read_column
from psddlogic.tables.values import Values

if TYPE_CHECKING:
    import pandas as pd

_MOST_EXAMPLES = 2000  # The commonest values of a column that are tried as spellings. It bounds the time on free text.
# By the kind of a NumPy type, the Python type in which to write true and false.
_TRUTH_TYPES = {"b": bool, "i": int, "u": int, "f": float}

# For each column, the ascending positions of some rows and their new states. UNKNOWN empties a cell.
Edits: TypeAlias = dict[Column, tuple[NDArray[Any], NDArray[Any]]]
# For each column, the ascending positions of some rows and their new values. NaN empties a cell.
ValueEdits: TypeAlias = Mapping[Column, tuple[NDArray[Any], Values]]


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


def false_in_empty_cells(batch: Batch, schema: Schema) -> Edits:
    """The edits that write false in the empty cells which stand for it."""
    edits: Edits = {}
    for column in (column for column in schema.columns if column.empty_is_false):
        position = batch.for_columns(schema, quiet=True).find([column.name])[0]
        states = read_column(batch, position, replace(column, empty_is_false=False)).states
        if len(rows := np.flatnonzero(states == UNKNOWN)):
            edits[column] = rows, np.zeros(len(rows), np.int8)
    return edits


def edit(batch: Batch, edits: Edits, values: ValueEdits | None = None, as_named: bool = False) -> Batch:
    """A copy of the batch with new states or `values` in some cells, each spelt as its column spells such values.

    With `as_named`, a category keeps its own letter case.
    """
    values, writer = values or {}, partial(_CellWriter, batch, as_named)
    columns = list(dict.fromkeys([*edits, *values]))
    places = dict(zip(batch.find([column.name for column in columns]), columns, strict=True))
    places.pop(ABSENT, None)
    if isinstance(batch, TextBatch):
        changes = {place: writer(column, place).changes(edits, values) for place, column in places.items()}
        edited: Batch = batch.edited({at: (rows, Coded(which, cells)) for at, (rows, cells, which) in changes.items()})
    else:
        editors = {at: partial(_edited_series, partial(writer, c, at), c, edits, values) for at, c in places.items()}
        edited = with_series(batch, editors)
    return edited.within(batch.whole, batch.start)  # So that its cells are read in the same formats.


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


def _edited_series(
    writer_for: Callable[[Any], _CellWriter], column: Column, edits: Edits, values: ValueEdits, series: pd.Series[Any]
) -> Any:
    from psddlogic.tables.series import as_texts, assigned, narrowed

    dtype = series.dtype
    if column.is_plain_boolean and column not in values and isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        rows, new = edits[column]
        if new.min(initial=0) != UNKNOWN:
            array = np.array(series.values)
            array[rows] = new
            return array
    writer = writer_for(getattr(dtype, "categories", series).dtype)
    rows, cells, which = writer.changes(edits, values, _TRUTH_TYPES.get(dtype.kind))
    edited = assigned(series, rows, cells, which)
    if column.categories and not issubclass(writer.kind, str) and other_text(column) in map(str, cells):
        return as_texts(edited)  # A column of mixed types could not be sorted or stored.
    return narrowed(edited, dtype) if column in values or column.kind == "numeric" else edited


class _CellWriter:
    """Chooses how to write states in one column. `dtype` is that of its values, unless they are a file's text."""

    def __init__(self, batch: Batch, as_named: bool, column: Column, place: int, dtype: Any = None) -> None:
        self.as_named = as_named
        self.column, self.is_text, self.dtype = column, batch.is_text, dtype
        self.reader = settled_reader(batch, place, column)
        cells, is_declared = batch.cells(place).coded(), batch.is_declared_categorical(place)
        counted = [pair for pair in zip(cells.values, cells.counts(), strict=True) if pair[1] or is_declared]
        ranked = nsmallest(_MOST_EXAMPLES, counted, key=lambda pair: (-pair[1], str(pair[0])))
        self.usual = [cell for cell, _ in ranked if not is_empty(cell)]
        if column.kind != "categorical":  # A category keeps its spaces, or it would not join with the other rows.
            self.usual = [cell.strip() if isinstance(cell, str) else cell for cell in self.usual]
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

    def changes(
        self, edits: Edits, values: ValueEdits, truth_type: type | None = None
    ) -> tuple[NDArray[Any], list[object], NDArray[Any]]:
        """The rows that change, the cells to write, and the position among those of each row's. Values come first."""
        rows, new = edits.get(self.column, (np.empty(0, np.intp), np.empty(0, np.intp)))
        states, which = occurring_states(new)
        cells = [self._value(state, truth_type) for state in states]
        if self.column not in values:
            return rows, cells, which
        at, own = values[self.column]
        written, codes = self._cells(own, truth_type)
        rows, first = np.unique(np.concatenate([at, rows]), return_index=True)
        used = Coded(np.concatenate([codes + len(cells), which])[first], cells + written).compact()
        return rows, list(used.values), used.codes

    def _cells(self, values: Values, truth_type: type | None) -> tuple[list[object], NDArray[Any]]:
        """The cells that some values stand for, and the position among them of each value's."""
        if self.column.kind != "numeric":
            states, which = occurring_states(np.nan_to_num(values.numbers, nan=UNKNOWN).astype(np.intp))
            if self.column.kind == "boolean":
                return [self._value(state, truth_type) for state in states], which
            return [None if code == UNKNOWN else self._category(values.texts[code]) for code in states], which
        cells: list[object] = []
        for row, number in enumerate(values.numbers.tolist()):
            if math.isnan(number):
                cells.append(None)
            else:
                exact = int(values.fraction(row)) if number.is_integer() else number
                cells.append(self._write(exact, math.nan if values.offsets is None else values.offsets[row]))
        return cells, np.arange(len(cells))

    @cached_property
    def _write(self) -> Writer:
        return self.reader.quantity.writer(Examples(self.usual, self.kind, self.dtype))

    def _category(self, value: object) -> object:
        """A cell of another column, or a named category, as this column would have it."""
        if isinstance(value, str) and value in self.column.positions:
            return self._value(self.column.positions[value], None)
        key, is_word = self.reader.text.key(value), isinstance(value, str) and issubclass(self.kind, str)
        if key in self._usual_by_key and not (is_word and value in self.usual):
            return self._usual_by_key[key]
        if is_word:
            return value
        if isinstance(key, int | float) and not isinstance(value, bool) and not issubclass(self.kind, bool):
            return self._write(value if isinstance(value, float) and value % 1 else key, math.nan)
        spellings = (own for own in self._spellings(value) if own is not None and self.reader.text.key(own) == key)
        return next(spellings, as_text(value) if self.is_text else value)

    @cached_property
    def _usual_by_key(self) -> dict[Hashable, object]:
        return {self.reader.text.key(cell): cell for cell in reversed(self.usual)}

    def _value(self, state: int, truth_type: type | None) -> object:
        column, value = self.column, value_of(self.column, state)
        if value is None:
            return None
        if column.states[state] is OTHER:  # Without categories, nothing is known of the column's values.
            return str(value) if column.categories else None
        if isinstance(span := column.states[state], Span) and self.reader.quantity.scale != "number":
            if not column.is_value(span):
                return value
            # A whole day does not tell the time, in a column that has times.
            seconds = self.reader.quantity.read_all(Coded.each(self.usual)).numbers
            has_times = not span.is_point and np.any(seconds % SECONDS_A_DAY > 0)
            return None if has_times else self._write(span.low.number, math.nan)
        if hasattr(value, "closed"):  # An interval, which no existing cell spells.
            return str(value) if self.is_text else value
        if column.kind == "boolean" and truth_type:
            return truth_type(state)
        usual = self.usual
        if self.as_named and isinstance(value, str):  # A cell in other letter case only passes for it.
            usual = [
                cell
                for cell in usual
                if not isinstance(cell, str) or cell.strip() == value.strip() or fold_text(cell) != fold_text(value)
            ]
        for spelling in chain(usual, self._spellings(value)):
            if spelling is not None and self._state(spelling) == state:
                return spelling
        return str(value) if self.is_text else value

    def _spellings(self, value: object) -> Iterator[object]:
        """Ways in which the column might write a value that it lacks, the likeliest first."""
        truth = as_truth(value) if self.column.kind != "numeric" else None
        if issubclass(self.kind, str):
            if truth is not None and (words := usual_truths(list(map(as_text, self.usual)))):
                yield words[truth]
            if self.column.kind == "numeric" and isinstance(value, int | float):
                yield self._write(value, math.nan)
            yield str(int(value)) if isinstance(value, bool) else str(value)
        elif issubclass(self.kind, bool | np.bool_):
            yield truth
        else:
            from psddlogic.tables.series import parsed

            yield parsed(str(value), self.dtype, self.kind)
            with suppress(DataError):
                if issubclass(self.kind, int | float | np.number) and (number := as_number(value)) is not None:
                    yield int(number) if number % 1 == 0 else number
