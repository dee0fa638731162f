"""A column of a batch, read by its kind. Other layers get this, and never the cells as they were given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Flags
from psddlogic.columns.cells import Cells, Coded, Numbers, Selection, Stored, filled_flags
from psddlogic.columns.column import Column
from psddlogic.columns.kinds.base import Quantity, Reading
from psddlogic.columns.kinds.text import TextKind, emptied
from psddlogic.columns.parsing import UnreadableError
from psddlogic.columns.patterns import pattern_states
from psddlogic.columns.thresholds import spans_of, state_type
from psddlogic.columns.values import CellReader, empty_state
from psddlogic.errors import DataError
from psddlogic.tables.column_formats import (
    count_unusual,
    fitted_quantity,
    missing_among,
    quantity_in,
    refuse_other_scale,
    text_kind,
)
from psddlogic.tables.table import Batch
from psddlogic.tables.values import Values, coded_values, number_values

UNREADABLE = -2  # The state of a cell that is no value of its column's kind, such as "tall" among numbers.
_FIRST_CELLS = 1000
LARGEST = 1e150  # No model takes a larger number, since the square of a distance would be no float.


@dataclass(frozen=True, eq=False)
class TypedColumn:
    """Some cells of one column.

    Attributes:
        reader: The column, with the format that its table settled.
        states: The state of each cell, or UNKNOWN, or UNREADABLE.
        values: The cells as numbers, where those were asked for.
        missing_words: The words such as NA that were read as missing among text.
    """

    reader: CellReader
    states: NDArray[Any]
    _cells: Cells
    values: Values | None = None
    missing_words: tuple[str, ...] = ()
    _value_states: Any = None  # In a column with categories, the state of each distinct value.

    @classmethod
    def of(cls, column: Column, values: Sequence[Any], states: NDArray[Any] | None = None) -> TypedColumn:
        """Values that come from no table. Their states are unknown unless they are given."""
        return cls(CellReader(column), np.full(len(values), UNKNOWN) if states is None else states, Coded.each(values))

    @property
    def column(self) -> Column:
        """The column."""
        return self.reader.column

    def unreadable(self) -> Flags | None:
        """Which cells are unreadable, or None if none is."""
        has_any = self.states.dtype != np.bool_ and self.states.min(initial=0) == UNREADABLE
        return self.states == UNREADABLE if has_any else None

    def take(self, which: Selection) -> TypedColumn:
        """The cells in some rows."""
        values = self.values and self.values.take(which)
        return replace(self, states=self.states[which], _cells=self._cells.take(which), values=values)

    def shown(self, rows: NDArray[Any]) -> list[Any]:
        """The cells in some rows as the user gave them, for reports. An empty one is None."""
        return self._cells.pick(rows)

    def distinct(self) -> Coded:
        """The cells as the user gave them, by their distinct values. Some of those may be unused."""
        return self._cells.coded()

    def tally(self, most_unnamed: int) -> list[tuple[Any, int, int]]:
        """Each value with its state and its number of cells. Of those that no category names, only the commonest."""
        cells = self._cells.coded()
        counts = np.array(cells.counts(), np.int64)
        states = self._value_states
        is_unnamed = states == len(self.column.categories)
        unnamed = np.flatnonzero(is_unnamed & (counts > 0))
        unnamed = unnamed[np.argsort(-counts[unnamed], kind="stable")[:most_unnamed]]
        codes = [*np.flatnonzero(~is_unnamed & (counts > 0)).tolist(), *unnamed.tolist()]
        return [(cells.values[code], int(states[code]), int(counts[code])) for code in codes]

    @property
    def size(self) -> int:
        """Roughly the bytes of the batch's other values, which these cells keep alive."""
        return 100 * len(self._cells.values) if isinstance(self._cells, Coded) else 0

    def pattern_states(self, op: str, text: str) -> NDArray[np.int8]:
        """For each cell, 1 if it `matches` a pattern or `has` an item, 0 if not, and UNKNOWN if it is empty."""
        return pattern_states(self._cells, op, text, self.reader.text)


def read_column(batch: Batch, position: int, column: Column, is_valued: bool = False) -> TypedColumn:
    """A column of a batch. If it `is_valued`, a numeric one has values, with NaN for an interval."""
    if column.kind == "numeric":
        return _read_quantities(batch, position, column, is_valued)
    if column.kind == "categorical":
        return _read_text(batch, position, column, is_valued)
    cells, reader = batch.cells(position), CellReader(column)
    states = boolean_states(cells, empty_state(column)) if isinstance(cells, Numbers) else None
    if states is None:
        cells = cells.coded()
        states = _spread(cells, _states_of_values(cells, reader, batch), column)
    values = Values.of(np.where((states == 0) | (states == 1), states, np.nan)) if is_valued else None
    return TypedColumn(reader, states, cells, values)


def unread_column(batch: Batch, name: str, rows: NDArray[Any]) -> TypedColumn:
    """The cells in some rows of a batch, only to be shown. They keep none of its other values alive."""
    cells = batch.cells(batch.find([name])[0]).take(rows)
    cells = cells.compact() if isinstance(cells, Coded) else cells
    return TypedColumn(CellReader(Column(name, "categorical")), np.full(len(rows), UNKNOWN, np.int8), cells)


def with_shared_codes(columns: Sequence[TypedColumn], named: Mapping[str, int]) -> list[TypedColumn]:
    """Columns of text with values: a code that is the same for equal cells in all. `named` has those of categories."""
    coded = coded_values([(typed.reader, typed._cells, typed.states) for typed in columns], named)
    return [replace(typed, values=values) for typed, values in zip(columns, coded, strict=True)]


def _read_text(batch: Batch, position: int, column: Column, is_valued: bool) -> TypedColumn:
    cells = batch.cells(position)
    if column.categories or (isinstance(cells, Stored) and cells.is_text and cells.repeats()):
        cells = cells.coded()
    words = missing_among(batch, position, column, cells)
    if words:
        cells = emptied(cells, np.logical_or.reduce(list(words.values())))
    reader = CellReader(column, text=text_kind(batch, position, column, cells) if is_valued else TextKind.of(column))
    if not column.categories:  # Only whether a cell is empty matters.
        states = _with_empty(np.zeros(batch.n, np.int8), cells.empty(), empty_state(column))
        return TypedColumn(reader, states, cells, None, tuple(words))
    by_value = _states_of_values(cells.coded(), reader, batch)
    return TypedColumn(reader, _spread(cells.coded(), by_value, column), cells, None, tuple(words), by_value)


def _read_quantities(batch: Batch, position: int, column: Column, is_valued: bool) -> TypedColumn:
    cells, kind = batch.cells(position), quantity_in(batch, position, column)
    if isinstance(cells, Numbers) and kind.scale == "number":  # In their own type, so that no integer is rounded.
        states = _number_states(cells, column)
        reading = Reading(cells.floats()) if is_valued else None
    else:
        kind, reading, states = _parse(batch, position, column, kind)
    values = None
    if is_valued and reading:
        reading.numbers[states == UNREADABLE] = np.nan
        values = number_values(reading, cells, kind)
    return TypedColumn(CellReader(column, kind), states, cells, values)


def _parse(batch: Batch, position: int, column: Column, kind: Quantity) -> tuple[Quantity, Reading, NDArray[Any]]:
    """The kind with the column's format, and the numbers and states of its cells. Unusual ones are read singly."""
    cells = batch.cells(position)
    reading = kind.read_all(cells)
    for most in _FIRST_CELLS, None:  # If a few cells show that the format is another, the rest need no look.
        rows, unusual = _unread(cells, reading, most)
        if len(rows) and kind.needs_format(unusual):
            fitted = fitted_quantity(batch, position, column, kind, unusual)
            if fitted != kind:
                kind, reading = fitted, fitted.read_all(cells)
                rows, unusual = _unread(cells, reading, most)
    states = _number_states(Numbers(reading.numbers), column)
    if len(rows):
        numbers = np.full(len(unusual.values), np.nan)
        states[rows] = _spread(
            unusual, _states_of_values(unusual, CellReader(column, kind), batch, rows, numbers), column
        )
        reading.numbers[rows] = unusual.spread(numbers, np.nan)
        if column.density:
            states[np.abs(reading.numbers) > LARGEST] = UNREADABLE
        n_unreadable = np.count_nonzero(states == UNREADABLE)
        if 2 * n_unreadable > np.count_nonzero(states != empty_state(column)):
            refuse_other_scale(batch, position, column)
        count_unusual(batch, position, column, int(np.count_nonzero(states[rows] != empty_state(column))))
    return kind, reading, states


def _unread(cells: Cells, reading: Reading, most: int | None) -> tuple[NDArray[Any], Coded]:
    """Of the first rows, those whose cells are filled but have no number yet, and those cells."""
    rows = np.flatnonzero(np.isnan(reading.numbers[:most]))
    if not len(rows):
        return rows, Coded(rows, ())
    unread = cells.take(rows).coded().compact()
    is_filled = filled_flags(unread)
    return rows[is_filled], unread.take(is_filled)


def boolean_states(cells: Numbers, if_empty: int) -> NDArray[Any] | None:
    """The states of numbers in a Boolean column, or None if any is neither 0 nor 1."""
    data, empty = cells.data, cells.empty()
    if data.dtype == np.bool_:
        ones = data
    elif data.dtype.kind != "f" and 0 <= np.bitwise_or.reduce(data, axis=None) <= 1:
        ones = data.view(np.bool_) if data.itemsize == 1 else data.astype(np.bool_)
    else:
        ones = data == 1
        proper = ones | (data == 0)
        if not (proper if empty is None else proper | empty).all():
            return None
    return ones if empty is None else _with_empty(ones.view(np.int8), empty, if_empty)


def _with_empty(states: NDArray[Any], empty: Flags | None, if_empty: int) -> NDArray[Any]:
    """The states with those of empty cells replaced. Arithmetic is far quicker here than selection."""
    return states if empty is None else states + (if_empty - states) * empty


def _number_states(cells: Numbers, column: Column) -> NDArray[Any]:
    data = cells.data.view(np.uint8) if cells.data.dtype == np.bool_ else cells.data
    states = spans_of(column, data)
    if column.integer and data.dtype.kind == "f":
        states[(data != np.floor(data)) | np.isinf(data)] = UNREADABLE
    if column.density and data.dtype.kind == "f":
        states[np.abs(data) > min(LARGEST, float(np.finfo(str(data.dtype)).max))] = UNREADABLE
    return _with_empty(states, cells.empty(), empty_state(column))


def _states_of_values(
    cells: Coded, reader: CellReader, batch: Batch, rows: NDArray[Any] | None = None, numbers: Any = None
) -> NDArray[Any]:
    """The states of the distinct values in some `rows` of a batch. Their `numbers` are filled in."""
    column, doubts = reader.column, {}
    states = np.full(len(cells.values), UNKNOWN, state_type(column))
    for code, value in enumerate(cells.values):
        try:
            if numbers is not None and (number := reader.number(value)) is not None:
                states[code], numbers[code] = reader.span_of(number), float(str(number))  # It may be infinite.
            else:
                states[code] = reader.state(value)
        except UnreadableError:
            states[code] = UNREADABLE
        except DataError as doubt:
            doubts[code] = doubt
    if doubts and len(places := np.flatnonzero(np.isin(cells.codes, list(doubts)))):
        code, row = int(cells.codes[places[0]]), int(places[0] if rows is None else rows[places[0]])
        cell = cell_in_message(cells.values[code])
        raise DataError(f"Column {column.name!r} has {cell} in {batch.locate(row)}, which {doubts[code]}")
    return states


def _spread(cells: Coded, by_value: NDArray[Any], column: Column) -> NDArray[Any]:
    """The state of each cell, given that of each value."""
    if empty_state(column) == UNKNOWN and np.array_equal(by_value, np.arange(len(by_value))):
        return cells.codes
    return cells.spread(by_value, empty_state(column))


def cell_in_message(value: object) -> str:
    """A cell as a message shows it."""
    return repr(value[:80]) if isinstance(value, str) else str(value)[:80]
