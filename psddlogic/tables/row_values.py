"""Rows as the state of each cell and, in columns that have a density, its number."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Flags, Floats, Offsets
from psddlogic.circuits.rows import Rows
from psddlogic.columns.column import Column
from psddlogic.columns.kinds import quantity_of
from psddlogic.columns.piecewise import Density
from psddlogic.logic.schema import Schema
from psddlogic.tables.editing import edit, false_in_empty_cells
from psddlogic.tables.encoding import decode_column
from psddlogic.tables.table import Batch
from psddlogic.tables.typed import UNREADABLE, read_column
from psddlogic.tables.values import Values

if TYPE_CHECKING:
    import pandas as pd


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
        typed = read_column(batch, position, column, is_valued=column.density is not None)
        states = typed.states.astype(np.int32)
        if states.min(initial=0) == UNREADABLE:
            unreadable |= states == UNREADABLE
            np.maximum(states, UNKNOWN, out=states)
        values.states.append(states)
        if typed.values:
            values.numbers[index] = typed.values.numbers
    return values, unreadable


def to_frame(values: RowValues, schema: Schema) -> pd.DataFrame:
    """The rows as a table of the user's own columns and types."""
    from psddlogic.tables.series import assemble

    columns = [
        number_array(column, values.numbers[index]) if column.density else decode_column(column, states)
        for index, (column, states) in enumerate(zip(schema.columns, values.states, strict=True))
    ]
    return assemble(schema.names, columns, values.n)


def number_array(column: Column, numbers: Floats) -> Any:
    """Numbers of a column that has a density, as a column of pandas."""
    assert column.density is not None
    return quantity_of(column).array(column.density, numbers)


def python_value(column: Column, number: float) -> Any:
    """One number of a column that has a density, as an int, a float, a date or a time. NaN is None."""
    if math.isnan(number):
        return None
    value = number_array(column, np.array([number], np.float64))[0]
    if isinstance(value, np.timedelta64):
        return value.item()
    return (
        float(str(value)) if isinstance(value, np.floating) else int(value) if isinstance(value, np.integer) else value
    )


def row_offsets(batch: Batch, schema: Schema) -> dict[str, Floats]:
    """For each time zone of some columns, by how much each row's given times in them are ahead of UTC, or NaN."""
    by_zone: dict[str, Floats] = {}
    for column in (column for column in schema.columns if column.density and column.density.zone):
        (position,) = batch.for_columns(schema, quiet=True).find([column.name])
        values = read_column(batch, position, column, is_valued=True).values
        assert column.density and column.density.zone and values
        offsets = by_zone.setdefault(column.density.zone, np.full(batch.n, np.nan))
        if values.offsets is not None:
            np.fmin(offsets, values.offsets, out=offsets, where=~np.isnan(values.numbers))
    return by_zone


def fill(batch: Batch, schema: Schema, before: RowValues, after: RowValues) -> tuple[Batch, int]:
    """A copy of the batch with the cells that `before` lacks as they are `after`, and how many those are."""
    edits, numbers, offsets = false_in_empty_cells(batch, schema), {}, row_offsets(batch, schema)
    n_cells = sum(len(rows) for rows, _ in edits.values())
    for index, column in enumerate(schema.columns):
        rows = np.flatnonzero((before.states[index] < 0) & (after.states[index] >= 0))
        n_cells += len(rows)
        if len(rows) and column.density:
            values = _written(column, column.density, after.numbers[index][rows])
            # Where the clocks go back, or text states an offset, a time is read like the others in its row.
            zone = column.density.zone
            numbers[column] = rows, replace(values, offsets=offsets[zone][rows]) if zone else values
        elif len(rows):
            edits[column] = rows, after.states[index][rows]
    return edit(batch, edits, numbers), n_cells


def _written(column: Column, density: Density, numbers: Floats) -> Values:
    """Numbers for writing into a table: short floats by their digits, and no time that the zone's clocks skip."""
    if density.dtype == "float32" and not density.step:
        numbers = numbers.astype(np.float32).astype(str).astype(np.float64)
    elif density.zone:
        shown = number_array(column, numbers).tz_localize(None)
        numbers = np.where(shown.isna(), np.nan, shown.as_unit("us").asi8 / 1e6)
    return Values.of(numbers)
