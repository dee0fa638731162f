"""What each change of a cell costs.

A row's *target* is the complete valid row that its repair aims at. The repair pays for each known cell whose state
differs from the target's.
"""

from __future__ import annotations

import copy
import math
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from psddlogic.arrays import EXACT_FLOATS, Flags, Floats, Offsets
from psddlogic.circuits.rows import Rows, unpack
from psddlogic.columns.column import BLANK, Column, Span
from psddlogic.errors import ArgumentError
from psddlogic.logic.rule_set import RuleSet
from psddlogic.repair.skips import skipping_levels

# A model's numbers for a column in some rows, given each row's allowed ranges and, by column, the cells that change.
# The result has a line for each row, best first, with NaN for no number.
Guesser: TypeAlias = Callable[[Offsets, Column, Sequence[Sequence[Span]], Mapping[str, Flags]], Floats]

_FEWEST_STEPS = 10**6  # Costs that must be rounded keep six digits of the smallest.
_SKIPPING = 3  # In a tie, each level of skipping outweighs the other preferences, which add up to 2.


class Prices:
    """What it costs to move a cell to each state of its column, in whole numbers whose sums are exact.

    No value is invented, so a cell that moves to a range of numbers or an unnamed value is emptied instead. In a
    blank() column an empty cell means "no answer", so there such a move costs infinity, unless a model has
    numbers for it.

    Attributes:
        only_empties: Whether the user asked for cells to be emptied and never rewritten.
        locked: For each column, whether it may not change.
        skipping: For each column, its level among the answers that skip other questions.
        of_columns: For each column, the cost of changing its cell.
        of_states: For each column and state, the cost of moving there.
    """

    def __init__(self, rules: RuleSet, costs: Floats, only_empties: bool) -> None:
        self.schema, self.only_empties = rules.schema, only_empties
        self.locked, self.skipping = np.isinf(costs), skipping_levels(rules)
        self._written = [_written(column, only_empties) for column in self.schema.columns]
        # What is added for each changed cell to settle ties must stay below any real difference.
        self.of_columns = _whole(costs, room=sum(_SKIPPING * level + 2 for level in self.skipping) + 1)
        self.of_states = [
            np.where(written | (not column.blank), price, np.inf)
            for column, written, price in zip(self.schema.columns, self._written, self.of_columns, strict=True)
        ]

    @classmethod
    def equal(cls, rules: RuleSet) -> Prices:
        """The same price for every column that the rules do not lock."""
        return cls(rules, np.array([np.inf if name in rules.locked else 1.0 for name in rules.schema.names]), False)

    def with_numbers(self, names: Container[str]) -> Prices:
        """These prices, except that the cells of some blank() columns may move to any number."""
        prices = copy.copy(self)
        prices.of_states = [
            np.full(len(own), price) if name in names else own
            for name, own, price in zip(self.schema.names, self.of_states, self.of_columns, strict=True)
        ]
        return prices

    def without_values(self, columns: Flags) -> Prices:
        """These prices, except that the cells of some blank() columns may only become blank."""
        prices = copy.copy(self)
        prices.of_states = [
            np.append(np.full(len(own) - 1, np.inf), own[-1]) if flag else own
            for flag, own in zip(columns, self.of_states, strict=True)
        ]
        return prices

    def without_skips(self) -> Prices:
        """These prices, except that ties take no account of which answers skip others."""
        prices = copy.copy(self)
        prices.skipping = [0] * len(self.skipping)
        return prices

    def for_skipping(self, index: int) -> int:
        """What is added to a column's cost, so that in a tie an answer changes only after those that it skips."""
        return _SKIPPING * self.skipping[index]

    def of_literals(self) -> Floats:
        """The cost of each literal. Ties go to filling a blank, then to another value, and last to emptying."""
        costs = np.zeros(self.schema.n_literals)
        for index, column in enumerate(self.schema.columns):
            ties = np.array([state is BLANK for state in column.states]) if column.blank else 1 + ~self._written[index]
            costs[self.schema.state_literals(index)] = self.of_states[index] + self.for_skipping(index) + ties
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
        """The rows with only their answers known: each blank cell is missing instead, unless its column is locked."""
        literals = rows.literals.copy()
        for index, column in enumerate(self.schema.columns):
            if column.blank and not self.locked[index]:
                literals[self.schema.literals(index)] |= rows.literals[self.schema.state_literals(index)[-1]]
        return Rows(literals, rows.n)


def _written(column: Column, only_empties: bool) -> Flags:
    """The states that are written. Only a blank() column gets a number written: any other is emptied first."""
    values = [column.is_value(state) and (column.blank or not isinstance(state, Span)) for state in column.states]
    return np.array(
        [state is BLANK or (value and not only_empties) for state, value in zip(column.states, values, strict=True)]
    )


def _whole(costs: Floats, room: int) -> list[float]:
    """The costs as multiples of `room`, in the same ratios, and small enough for floats to add them exactly.

    A column of cost 0 gets `room` itself, so that it changes only if needed. All such columns together still cost
    less than the least difference between other repairs.
    """
    paid = {cost: _fraction(cost) for cost in set(costs.tolist()) if 0 < cost < math.inf}
    step = room * (np.count_nonzero(costs == 0) + 1)
    most = EXACT_FLOATS // int(step) - len(costs) - 1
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
