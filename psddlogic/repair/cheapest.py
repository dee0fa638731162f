"""The cheapest changes that make packed rows valid."""

from __future__ import annotations

import copy
import math
from collections import Counter
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags, Floats, Indices
from psddlogic.checking.verdicts import invalid_rows
from psddlogic.circuits.literals import bit_of, negation
from psddlogic.circuits.rows import Rows, pack, unpack
from psddlogic.columns.column import BLANK, Column, Span
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import ArgumentError
from psddlogic.logic.schema import Schema

_EXACT_FLOATS = 2**53
_FEWEST_STEPS = 10**6  # Costs that must be rounded keep six digits of the smallest.


class Prices:
    """What it costs to move a cell to each state of its column, in whole numbers whose sums are exact.

    No value is invented, so a cell that moves to a range of numbers or an unnamed value is emptied. Where
    emptiness is a state of its own that would say something else, so such a move is barred.
    """

    def __init__(self, schema: Schema, costs: Floats, blank: bool) -> None:
        self.schema, self.only_empties = schema, blank
        self.locked = np.isinf(costs)
        self.written = [_written(column, blank) for column in schema.columns]
        # Ties are settled in units that together stay below one unit of cost.
        prices = _whole(costs, room=2 * len(costs) + 1)
        self.of_states = [
            np.where(written | (not column.blank), price, np.inf)
            for column, written, price in zip(schema.columns, self.written, prices, strict=True)
        ]

    def without_numbers(self) -> Prices:
        """These prices, except that no cell of a blank() column may move to a number."""
        prices = copy.copy(self)
        prices.of_states = [
            np.where([column.blank and isinstance(state, Span) for state in column.states], np.inf, own)
            for column, own in zip(self.schema.columns, self.of_states, strict=True)
        ]
        return prices

    def of_literals(self) -> Floats:
        """The cost of each literal. Ties go to filling a blank, then to another value, and last to emptying."""
        costs = np.zeros(self.schema.n_literals)
        for index, column in enumerate(self.schema.columns):
            ties = np.array([state is BLANK for state in column.states]) if column.blank else 1 + ~self.written[index]
            costs[self.schema.state_literals(index)] = self.of_states[index] + ties
        return costs

    def paid(self, rows: Rows, targets: Rows) -> Floats:
        """The cost of moving each row to its target."""
        moved, total = targets.literals & ~rows.literals, np.zeros(rows.n)
        any_moved = set(np.flatnonzero(moved.any(axis=1)).tolist())
        for index, prices in enumerate(self.of_states):
            for literal, price in zip(self.schema.state_literals(index), prices, strict=True):
                if literal in any_moved:
                    total[unpack(moved[literal], rows.n)] += price
        return total

    def answers(self, rows: Rows) -> Rows:
        """The rows with each blank cell missing instead, unless its column is locked."""
        literals = rows.literals.copy()
        for index, column in enumerate(self.schema.columns):
            if column.blank and not self.locked[index]:
                literals[self.schema.literals(index)] |= rows.literals[self.schema.state_literals(index)[-1]]
        return Rows(literals, rows.n)


class Repaired(NamedTuple):
    """Rows after repair, those left as they were, and by column the states allowed in each row where it is emptied."""

    rows: Rows
    unrepaired: Flags
    allowed: dict[int, Flags]


def cheapest_rows(compiled: CompiledRules, prices: Prices, rows: Rows) -> tuple[Rows, Flags]:
    """Each row's cheapest valid completion, or the row itself and a flag if it has none."""
    from psddlogic.circuits.queries.maximisation import cheapest

    targets, costs = cheapest(compiled.support(), None, rows, prices.of_literals())
    return targets, np.isinf(costs)


def excuses_blanks(compiled: CompiledRules, prices: Prices, rows: Rows, targets: Rows) -> Flags:
    """Which targets change an answer that could stay if the row's blank cells were filled in."""
    answers = prices.answers(rows)
    if np.array_equal(answers.literals, rows.literals):
        return np.zeros(rows.n, np.bool_)
    return prices.paid(answers, targets) > prices.paid(answers, cheapest_rows(compiled, prices, answers)[0])


def write_targets(
    compiled: CompiledRules,
    prices: Prices,
    rows: Rows,
    targets: Rows,
    unrepaired: Flags,
    unreadable: Mapping[int, Flags],
    fill_blanks: bool = False,
) -> Repaired:
    """The rows with each cell that its target contradicts, or that is unreadable, rewritten or emptied.

    A number, the value of an unreadable cell and, unless `fill_blanks`, the answer to a blank would be guesses.
    Each is written only where the rest of the row allows nothing else.
    """
    found = _write_targets(compiled, prices, rows, targets, unrepaired, unreadable, fill_blanks)
    if (guessed := found.unrepaired & ~unrepaired).any():  # Another column may mend these without a guess.
        others, failed = cheapest_rows(compiled, prices.without_numbers(), rows)
        failed |= excuses_blanks(compiled, prices.without_numbers(), rows, others)
        targets, unrepaired = others.where(guessed, targets), unrepaired | guessed & failed
        return _write_targets(compiled, prices, rows, targets, unrepaired, unreadable, fill_blanks)
    return found


def _write_targets(
    compiled: CompiledRules,
    prices: Prices,
    rows: Rows,
    targets: Rows,
    unrepaired: Flags,
    unreadable: Mapping[int, Flags],
    fill_blanks: bool,
) -> Repaired:
    schema, unrepaired = compiled.schema, unrepaired.copy()
    moved = np.flatnonzero((targets.literals & ~rows.literals).any(axis=1))
    new: dict[int, Indices] = {}
    literals = rows.literals.copy()
    open_cells: dict[int, Flags] = {}
    for index in sorted({schema.owners[bit_of(literal)] for literal in moved} | set(unreadable)):
        column = schema.columns[index]
        if column.is_plain_boolean and not prices.only_empties and index not in unreadable:  # It can only flip.
            cell = schema.literals(index)
            literals[cell] ^= np.bitwise_or.reduce(targets.literals[cell] & ~rows.literals[cell])
            continue
        old, target = schema.unpack(rows, index), schema.unpack(targets, index)
        changed = (old != UNKNOWN) & (target != old)
        guessed = (~prices.written[index] | [isinstance(state, Span) for state in column.states])[target]
        if column.blank and not fill_blanks:
            guessed |= old == len(column.states) - 1
        if (is_open := changed & guessed | unreadable.get(index, False)).any():
            open_cells[index] = is_open
        new[index] = np.where(is_open, UNKNOWN, np.where(changed, target, old))
    after, allowed = schema.with_states(Rows(literals, rows.n), new), {}
    # Choosing a blank narrows what the other cells may hold, so those columns go first.
    for index in sorted(open_cells, key=lambda index: not schema.columns[index].blank):
        column, is_open = schema.columns[index], open_cells[index]
        options = allowed_states(compiled, after.take(is_open), index)
        single = np.array([_is_value(state) and not prices.only_empties for state in column.states])
        only = options.argmax(axis=1)
        chosen = np.where((options.sum(axis=1) == 1) & single[only], only, UNKNOWN)
        if column.blank:
            chosen[(chosen == UNKNOWN) & options[:, -1]] = len(column.states) - 1
            unrepaired[is_open] |= chosen == UNKNOWN
        else:
            allowed[index] = np.zeros((rows.n, len(column.states)), np.bool_)
            allowed[index][is_open] = options
        new[index][is_open] = chosen
        after = schema.with_states(after, {index: new[index]})
    return Repaired(rows.where(unrepaired, after), unrepaired, allowed)


def repair_rows(compiled: CompiledRules, rows: Rows) -> Rows:
    """The rows with the fewest cells changed in each invalid one. A row with no repair stays invalid."""
    invalid = invalid_rows(compiled, rows)
    if not invalid.any():
        return rows
    prices = Prices(compiled.schema, np.ones(len(compiled.schema.names)), blank=False)
    broken = rows.take(invalid)
    targets, unrepaired = cheapest_rows(compiled, prices, broken)
    unrepaired |= excuses_blanks(compiled, prices, broken, targets)
    repaired = write_targets(compiled, prices, broken, targets, unrepaired, {}).rows
    literals = rows.literals.copy()
    for literal in np.flatnonzero((repaired.literals != broken.literals).any(axis=1)):
        flags = unpack(literals[literal], rows.n)
        flags[invalid] = unpack(repaired.literals[literal], repaired.n)
        literals[literal] = pack(flags)
    return Rows(literals, rows.n)


def allowed_states(compiled: CompiledRules, rows: Rows, index: int) -> Flags:
    """For each row and each state of one column, whether the row can be completed with it."""
    from psddlogic.circuits.queries.logical import satisfiable

    schema = compiled.schema
    present, allowed = rows.present_words(), []
    for literal in schema.state_literals(index):
        literals = rows.literals.copy()
        literals[schema.literals(index)] = present
        literals[negation(literal)] = 0
        allowed.append(satisfiable(compiled.circuit(), Rows(literals, rows.n)))
    return np.array(allowed).T


def _is_value(state: object) -> bool:
    """Whether a state is one value that a cell can hold."""
    return isinstance(state, bool | str) or (isinstance(state, Span) and state.is_point)


def _written(column: Column, only_empties: bool) -> Flags:
    """The states that a cell can move to without being emptied. Elsewhere, emptying may still leave one number."""
    values = [_is_value(state) and (column.blank or not isinstance(state, Span)) for state in column.states]
    return np.array(
        [state is BLANK or (value and not only_empties) for state, value in zip(column.states, values, strict=True)]
    )


def _whole(costs: Floats, room: int) -> list[float]:
    """Costs as multiples of `room` with exact sums. All free columns together cost less than any other one."""
    paid = {cost: _fraction(cost) for cost in set(costs.tolist()) if 0 < cost < math.inf}
    step = room * (np.count_nonzero(costs == 0) + 1)
    most = _EXACT_FLOATS // int(step) - len(costs) - 1
    total = sum((paid[cost] * n for cost, n in Counter(costs.tolist()).items() if cost in paid), Fraction())
    unit = Fraction(math.gcd(*(f.numerator for f in paid.values())), math.lcm(*(f.denominator for f in paid.values())))
    if total > unit * most:
        unit = Fraction(10) ** math.ceil(math.log10(total.numerator) - math.log10(total.denominator * most))
        if min(paid.values()) < _FEWEST_STEPS * unit:
            raise ArgumentError(
                f"Costs from {min(paid):g} to {max(paid):g} are too far apart to add exactly. Lock a column instead."
            )
    whole = {cost: float(round(fraction / unit) * int(step)) for cost, fraction in paid.items()}
    return [whole.get(cost, cost or room) for cost in costs.tolist()]


def _fraction(cost: float) -> Fraction:
    """The fraction that a float was probably written as, such as 1/3 or 0.1."""
    simple = Fraction(cost).limit_denominator(1000)
    return simple if float(simple) == cost else Fraction(repr(cost))
