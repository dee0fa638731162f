"""Rows as the state of each cell and, in columns that have a density, its number."""

from __future__ import annotations

import datetime
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Flags, Floats, Offsets
from psddlogic.circuits.rows import Rows
from psddlogic.columns.column import Column
from psddlogic.columns.piecewise import DATE_TYPES, Density
from psddlogic.logic.schema import Schema
from psddlogic.tables.encoding import UNREADABLE, decode_column, read_column
from psddlogic.tables.table import Batch
from psddlogic.tables.values import Values

if TYPE_CHECKING:
    import pandas as pd

_NANOSECOND_REACH = 9.2e9  # The seconds from 1970 that a count of nanoseconds can hold.
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6}


@dataclass(frozen=True, eq=False)
class RowValues:
    """Some rows, by column.

    Attributes:
        states: The state of each cell, or UNKNOWN if it is missing.
        numbers: By position, the numbers of the columns that have a density, with dates as seconds. NaN is a cell
            without one: missing, blank, or known only to lie in its state.
    """

    states: list[NDArray[Any]]
    numbers: dict[int, Floats]

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.states[0]) if self.states else 0

    def take(self, which: Flags | Offsets | slice) -> RowValues:
        """The rows that a mask, a list of positions or a slice picks."""
        return RowValues([own[which] for own in self.states], {at: own[which] for at, own in self.numbers.items()})

    def put(self, rows: Flags | Offsets | slice, other: RowValues) -> RowValues:
        """Overwrite some rows with those of `other`, in place. Returns these rows."""
        for own, new in zip(self.states, other.states, strict=True):
            own[rows] = new
        for index, numbers in self.numbers.items():
            numbers[rows] = other.numbers[index]
        return self

    def rows(self, schema: Schema) -> Rows:
        """The states, packed."""
        pairs = zip(schema.columns, self.states, strict=True)
        return schema.pack((own.astype(np.int8) if c.is_plain_boolean else own for c, own in pairs), self.n)


def read_values(batch: Batch, schema: Schema) -> tuple[RowValues, Flags]:
    """A batch's rows, in arrays of their own, and which of them have an unreadable cell. That is read as missing."""
    positions = batch.for_columns(schema, quiet=True).find(schema.names)
    values, unreadable = RowValues([], {}), np.zeros(batch.n, np.bool_)
    for index, (column, position) in enumerate(zip(schema.columns, positions, strict=True)):
        _, found, own = read_column(batch, position, column, column.density is not None, intervals=True)
        states = found.astype(np.int32)
        if states.min(initial=0) == UNREADABLE:
            unreadable |= states == UNREADABLE
            np.maximum(states, UNKNOWN, out=states)
        values.states.append(states)
        if own is not None:
            values.numbers[index] = own.numbers
    return values, unreadable


def to_frame(values: RowValues, schema: Schema) -> pd.DataFrame:
    """The rows as a table of the user's own columns and types."""
    from psddlogic.tables.series import assemble

    columns = [
        _array(column.density, values.numbers[index]) if column.density else decode_column(column, states)
        for index, (column, states) in enumerate(zip(schema.columns, values.states, strict=True))
    ]
    return assemble(schema.names, columns, values.n)


def python_value(column: Column, number: float) -> Any:
    """One number of a column that has a density, as an int, a float, a date or a time. NaN is None."""
    assert column.density is not None
    if math.isnan(number):
        return None
    value = _array(column.density, np.array([number], np.float64))[0]
    return (
        float(str(value)) if isinstance(value, np.floating) else int(value) if isinstance(value, np.integer) else value
    )


def fill(batch: Batch, schema: Schema, before: RowValues, after: RowValues) -> tuple[Batch, int]:
    """A copy of the batch with the cells that `before` lacks as they are `after`, and how many those are."""
    from psddlogic.tables.editing import edit

    edits, numbers, n_cells = {}, {}, 0
    for index, column in enumerate(schema.columns):
        rows = np.flatnonzero((before.states[index] < 0) & (after.states[index] >= 0))
        n_cells += len(rows)
        if len(rows) and column.density:
            numbers[column] = rows, _written(column.density, after.numbers[index][rows])
        elif len(rows):
            edits[column] = rows, after.states[index][rows]
    return edit(batch, edits, numbers), n_cells


def _written(density: Density, numbers: Floats) -> Values:
    """Numbers for writing into a table: short floats by their digits, and no time that the zone's clocks skip."""
    if density.dtype == "float32" and not density.step:
        numbers = numbers.astype(np.float32).astype(str).astype(np.float64)
    elif density.zone:
        shown = _array(density, numbers).tz_localize(None)
        numbers = np.where(shown.isna(), np.nan, shown.as_unit("us").asi8 / _TICKS["us"])
    return Values.of(numbers)


def _array(density: Density, numbers: Floats) -> Any:
    """Numbers in the column's own type, or in a wider one if they need it."""
    import pandas as pd

    if density.dtype in DATE_TYPES:
        return _dates(density, numbers)
    if density.dtype != "int64":
        return numbers.astype(density.dtype, copy=False)
    with np.errstate(invalid="ignore"):
        whole = numbers.astype(np.int64)
    if not (others := whole != numbers).any():
        return whole
    return pd.arrays.IntegerArray(whole, others) if np.isnan(numbers[others]).all() else numbers


def _dates(density: Density, seconds: Floats) -> Any:
    import pandas as pd

    unit = density.dtype.removeprefix("datetime64").strip("[]")
    is_nano = unit == "ns" and not (np.abs(seconds) > _NANOSECOND_REACH).any()
    unit = unit if unit in _TICKS and density.step >= 1 / _TICKS[unit] else "us"
    with np.errstate(invalid="ignore"):
        ticks = np.rint(seconds * _TICKS[unit]).astype(np.int64)
    if is_nano:
        unit, ticks = "ns", ticks * 1000
    moments = ticks.view(f"M8[{unit}]")
    moments[np.isnan(seconds)] = np.array("NaT", moments.dtype)
    if density.dtype == "date" and not (seconds % 86_400 > 0).any():
        return moments.astype("M8[D]").astype(object)
    times = pd.DatetimeIndex(moments, copy=False)
    if density.zone:
        times = times.tz_localize(density.zone, np.ones(len(times), np.bool_), datetime.timedelta(hours=1))
    return times.array
