"""The cheapest changes that make packed rows valid."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from psddlogic.arrays import Flags, Floats
from psddlogic.checking.states import state_literals
from psddlogic.checking.verdicts import invalid_rows
from psddlogic.circuits.rows import Rows, pack, unpack
from psddlogic.logic.column import BLANK, Column
from psddlogic.logic.schema import Schema

if TYPE_CHECKING:
    from psddlogic.constraints import Constraints

_DIGITS = 8


class Prices:
    """What it costs to move a cell to each state of its column, and whether that state can be written.

    A number or an unnamed value is never invented, so a cell that moves to one is emptied. Where emptiness is
    a state of its own that would say something else, so such a move is barred.
    """

    def __init__(self, schema: Schema, costs: Floats, blank: bool) -> None:
        self.schema = schema
        self.written = [_written(column, blank) for column in schema.columns]
        self.of_states = [
            np.where(written | (not column.blank), cost, np.inf)
            for column, written, cost in zip(schema.columns, self.written, _whole(costs), strict=True)
        ]

    def of_literals(self) -> Floats:
        """The cost of each literal. One more unit for an emptied cell settles ties in favour of a value."""
        costs = np.zeros(2 * self.schema.n_bits)
        for index, (prices, written) in enumerate(zip(self.of_states, self.written, strict=True)):
            costs[state_literals(self.schema, index)] = prices + ~written
        return costs

    def paid(self, rows: Rows, targets: Rows) -> Floats:
        """The cost of moving each row to its target."""
        moved, total = targets.literals & ~rows.literals, np.zeros(rows.n)
        for index, prices in enumerate(self.of_states):
            for literal, price in zip(state_literals(self.schema, index), prices, strict=True):
                total[unpack(moved[literal], rows.n)] += price
        return total

    def applied(self, rows: Rows, targets: Rows) -> Rows:
        """The rows with each known cell that its target contradicts rewritten, or emptied."""
        schema, literals = self.schema, rows.literals.copy()
        moved = targets.literals & ~rows.literals
        for index in sorted({schema.owners[literal // 2] for literal in np.flatnonzero(moved.any(axis=1))}):
            cell = slice(2 * schema.offsets[index], 2 * schema.offsets[index + 1])
            unwritten = np.array(state_literals(schema, index))[~self.written[index]]
            changed = np.bitwise_or.reduce(moved[cell], axis=0)
            emptied = np.bitwise_or.reduce(moved[unwritten], axis=0)
            literals[cell] = literals[cell] & ~changed | targets.literals[cell] & changed | emptied
        return Rows(literals, rows.n)


def cheapest_rows(constraints: Constraints, prices: Prices, rows: Rows) -> tuple[Rows, Floats]:
    """Each row's cheapest valid completion and its cost, or the row itself at infinite cost."""
    from psddlogic.circuits.maximisation import cheapest

    return cheapest(constraints.support(), None, rows, prices.of_literals())


def repair_rows(constraints: Constraints, rows: Rows) -> Rows:
    """The rows with the fewest cells changed in each invalid one. A row with no repair stays invalid."""
    invalid = invalid_rows(constraints, rows)
    if not invalid.any():
        return rows
    prices = Prices(constraints.schema, np.ones(len(constraints.variables)), blank=False)
    broken = rows.take(invalid)
    mended = prices.applied(broken, cheapest_rows(constraints, prices, broken)[0])
    literals = rows.literals.copy()
    for literal in np.flatnonzero((mended.literals != broken.literals).any(axis=1)):
        flags = unpack(literals[literal], rows.n)
        flags[invalid] = unpack(mended.literals[literal], mended.n)
        literals[literal] = pack(flags)
    return Rows(literals, rows.n)


def allowed_states(constraints: Constraints, rows: Rows, index: int) -> Flags:
    """For each row and each state of one column, whether the row can be completed with it."""
    from psddlogic.circuits.logical import satisfiable

    schema = constraints.schema
    column, first = schema.columns[index], schema.offsets[index]
    present, allowed = rows.present_words(), []
    for literal in state_literals(schema, index):
        literals = rows.literals.copy()
        literals[2 * first : 2 * (first + column.width)] = present
        literals[literal ^ 1] = 0
        allowed.append(satisfiable(constraints.circuit(), Rows(literals, rows.n)))
    return np.array(allowed).T


def _written(column: Column, blank: bool) -> Flags:
    return np.array([state is BLANK or (isinstance(state, bool | str) and not blank) for state in column.states])


def _whole(costs: Floats) -> Floats:
    """Costs as large whole numbers, whose sums tie exactly. Free columns cost one, so none changes idly."""
    positive = costs[(costs > 0) & (costs < np.inf)]
    unit = 10.0 ** math.floor(math.log10(positive.min())) if len(positive) else 1.0
    whole: Floats = np.maximum(np.round(costs / unit * 10**_DIGITS), 1)
    return whole
