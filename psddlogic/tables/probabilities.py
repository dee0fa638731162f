"""Tables whose cells are probabilities, such as a classifier gives."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Flags, Floats
from psddlogic.columns.cells import Numbers
from psddlogic.columns.column import Column
from psddlogic.columns.values import expectation, state_of
from psddlogic.errors import DataError, listing
from psddlogic.logic.schema import Schema
from psddlogic.tables.conversion import as_table
from psddlogic.tables.io.source import DataFile, open_table
from psddlogic.tables.table import Batch, Table
from psddlogic.tables.typed import UNREADABLE, cell_in_message, read_column

_SUM_TOLERANCE = 0.02  # How far from one the probabilities of a column's values may sum, since files round them.
_PROBABILITY = "a probability from 0 to 1"


def open_probabilities(data: Any, schema: Schema, order: tuple[str, ...] | None) -> Table:
    """The data as a table. An array has the columns in `order`, or one for each of the schema's labels."""
    data = data if isinstance(data, str | os.PathLike | Table | DataFile) else as_table(data)
    if order and isinstance(data, Table) and len(data.names) == schema.n_bits:
        order = schema.labels
    numeric = [*schema.labels, *(column.name for column in schema.columns if column.kind == "boolean")]
    expected = {**schema.by_name, **{name: Column(name, "numeric") for name in numeric}}
    return open_table(data, Schema(tuple(expected.values())), order=order)


class ProbabilityReader:
    """Reads a probability for each bit of a schema, from the columns of a table that are in `names`."""

    def __init__(self, schema: Schema, table: Table) -> None:
        self._schema = schema
        self._headings = [{} if c.is_plain_boolean else _headings(c, schema, table) for c in schema.columns]
        self.names = [name for c, own in zip(schema.columns, self._headings, strict=True) for name in own or [c.name]]

    def read(self, batch: Batch) -> Floats:
        """A new matrix with a line for each bit. It has NaN in all the bits of an unknown cell."""
        schema, positions = self._schema, batch.find(self.names)
        matrix = batch.matrix(positions) if schema.is_boolean and positions else None
        if matrix is not None and not _outside(chances := np.ma.filled(matrix.astype(np.float64), np.nan)).any():
            return np.asarray(chances.T)
        chances, places = np.zeros((schema.n_bits, batch.n)), dict(zip(self.names, positions, strict=True))
        for index, (column, headings) in enumerate(zip(schema.columns, self._headings, strict=True)):
            bits = schema.bits(index)
            lines = chances[bits.start : bits.stop]
            if headings:
                given = np.array([_probabilities(batch, name, places[name]) for name in headings])
                _share_out(batch, headings, given, lines)
            elif column.is_plain_boolean:
                lines[0] = _probabilities(batch, column.name, places[column.name])
            elif column.kind == "boolean":  # Here an empty cell is a state of its own.
                true = _probabilities(batch, column.name, places[column.name])
                lines[:] = np.nan_to_num([1 - true, true, np.isnan(true)])
            else:
                states = read_column(batch, places[column.name], column).states
                _require(batch, places[column.name], states == UNREADABLE, expectation(column))
                lines[:] = np.where(states == UNKNOWN, np.nan, states == np.arange(len(bits))[:, None])
        return chances


def _headings(column: Column, schema: Schema, table: Table) -> dict[str, int]:
    """The table's columns `name=value` for a variable, each with the state of its value."""
    prefix, exact, found = f"{column.name}=", {text: state for state, text in enumerate(column.texts)}, {}
    for name in table.names:
        if name.strip().startswith(prefix) and name not in schema:
            value = name.strip().removeprefix(prefix)
            found[name] = exact[value] if value in exact else state_of(column, value)
            if found[name] == UNKNOWN:
                raise DataError(f"Column {name!r} of {table.label} names no value of {column.name!r}.")
    if not found and table.names and not table.matches([column.name]):
        raise DataError(
            f"There is no column {column.name!r} in {table.label}. Give its known values, with empty cells for unknown "
            f"ones, or the probability of each value in columns such as {prefix + column.texts[0]!r}."
        )
    return found


def _share_out(batch: Batch, headings: dict[str, int], given: Floats, lines: Floats) -> None:
    """Fill the lines of a variable's states from the probabilities that are `given` under its headings."""
    for state, chances in zip(headings.values(), np.nan_to_num(given), strict=True):
        lines[state] += chances
    totals = np.where(np.isnan(given).all(axis=0), np.nan, lines.sum(axis=0))
    if (wrong := np.abs(totals - 1) > _SUM_TOLERANCE).any():
        row = int(wrong.argmax())
        raise DataError(
            f"In {batch.locate(row)}, the probabilities in {listing(map(repr, headings))} sum to {totals[row]:.6g}, "
            "and not to 1."
        )
    lines /= totals


def _probabilities(batch: Batch, name: str, position: int) -> Floats:
    """A column's numbers, with NaN for an empty cell."""
    if isinstance(cells := batch.cells(position), Numbers) and cells.masked is None:
        numbers = cells.data
    else:
        typed = read_column(batch, position, Column(name, "numeric"), is_valued=True)
        assert typed.values is not None
        numbers = typed.values.numbers
        _require(batch, position, np.isnan(numbers) & (typed.states != UNKNOWN), _PROBABILITY)
    _require(batch, position, _outside(numbers), _PROBABILITY)
    return numbers.astype(np.float64, copy=False)


def _outside(numbers: NDArray[Any]) -> Flags:
    return (numbers < 0) | (numbers > 1)


def _require(batch: Batch, position: int, wrong: Flags, expected: str) -> None:
    """Raise at the first cell of a column that is flagged as `wrong`."""
    if wrong.any():
        row = int(wrong.argmax())
        cell = cell_in_message(batch.cells(position).pick(np.array([row]))[0])
        raise DataError(f"Column {batch.names[position]!r} has {cell} in {batch.locate(row)}, which is not {expected}.")
