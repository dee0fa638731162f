"""The terms in formulas: their constants, their columns, and their values as sums."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import TypeVar

import numpy as np

from psddlogic.columns.column import SECONDS_A_DAY
from psddlogic.logic.formula import DECLARATIONS, Formula, Gate
from psddlogic.logic.operators import ONE, OPERATORS, TIME_UNITS, Extremum, Sum, Term, as_constant, combined

T = TypeVar("T")

END_OF_DAY = "T24:00"  # As ISO 8601 writes the midnight that ends a day.
CONSTANTS = ("number", "date", "clock")
PATTERNS = frozenset({"matches", "has"})
TERMS = frozenset({"column", "indicator", *CONSTANTS, *OPERATORS})
# Any formula that is more than atoms and connectives has one of these gates.
BEYOND_ATOMS = PATTERNS | {"column", "relation", *DECLARATIONS, *TIME_UNITS}


def is_binding(formula: Formula) -> bool:
    """Whether a rule says which single rows are valid, as all do but `warn` and `unique`."""
    return formula.gates[-1].op not in ("warn", "unique")


def has_terms(formula: Formula) -> bool:
    """Whether a formula has a relation, a pattern or a declaration."""
    return not BEYOND_ATOMS.isdisjoint(map(operator.itemgetter(0), formula.gates))


def constant_of(gate: Gate) -> Fraction:
    """A number or a clock's seconds as the decimal that was written, or a date as seconds since 1970."""
    if gate.op != "date":
        return Fraction(str(gate.data))
    if gate.data.endswith(END_OF_DAY):
        return constant_of(gate._replace(data=gate.data.removesuffix(END_OF_DAY))) + SECONDS_A_DAY
    elapsed = datetime.fromisoformat(gate.data).replace(tzinfo=UTC) - datetime(1970, 1, 1, tzinfo=UTC)
    return Fraction(elapsed // timedelta(microseconds=1), 10**6)


def rounded_term(gate: Gate, args: list[Term]) -> Term:
    """The value of a constant or an operator in floats."""
    if gate.op in CONSTANTS:
        number = np.float64(constant_of(gate))
        return Term(number, abs(number))
    return OPERATORS[gate.op].rounded(*args)


class Sums(list[Sum | None]):
    """For each gate of a formula, its value as a sum. That of a formula is empty, and None is not linear."""

    def __init__(self, formula: Formula) -> None:
        super().__init__(formula.fold(_sum))
        self._gates = formula.gates

    def difference(self, relation: Gate) -> Sum | None:
        """The left side of a relation less the right."""
        left, right = (self[arg] for arg in relation.args)
        return None if left is None or right is None else combined([(1, left), (-1, right)])

    def plain_difference(self, relation: Gate) -> dict[str, Fraction] | None:
        """The same, if it has only columns and a constant."""
        total = self.difference(relation)
        if total is None or not all(isinstance(key, str) for key in total):
            return None
        return {str(key): factor for key, factor in total.items()}

    def extrema(self, total: Sum) -> list[int]:
        """The positions of the extrema in a sum."""
        return [key for key in total if isinstance(key, int) and self._gates[key].op != "indicator"]

    def options(self, position: int) -> tuple[bool, list[Sum]]:
        """Whether an extremum is the greatest of some sums or the least, and those sums."""
        op, args, _ = self._gates[position]
        extremum = OPERATORS[op]
        assert isinstance(extremum, Extremum)
        return extremum.is_greatest, [combined([(sign, self[arg] or {})]) for sign in extremum.signs for arg in args]

    def by_cases(
        self,
        total: Sum,
        plain: Callable[[Sum], T | None],
        joined: Callable[[str, Iterable[T | None]], T | None],
        allowance: Iterator[int],
    ) -> T | None:
        """That a sum is at most zero, or below it. A maximum is so if each of its options is, and a minimum if any is.

        `plain` says so of a sum without extrema, and `joined` gives "and" or "or" of some cases. Each split takes one
        item of the `allowance`, and the result is None once that is used up.
        """
        extrema = self.extrema(total)
        if not extrema:
            return plain(total)
        if next(allowance, None) is None:
            return None
        rest = dict(total)
        factor, (is_greatest, options) = rest.pop(extrema[0]), self.options(extrema[0])
        cases = (self.by_cases(combined([(1, rest), (factor, option)]), plain, joined, allowance) for option in options)
        return joined("and" if is_greatest == (factor > 0) else "or", cases)


def _sum(position: int, gate: Gate, args: list[Sum | None]) -> Sum | None:
    linear = [arg for arg in args if arg is not None]
    if len(linear) < len(args) or gate.op in PATTERNS:
        return None
    if gate.op in ("column", "indicator"):
        return {gate.data if gate.op == "column" else position: Fraction(1)}
    if gate.op in CONSTANTS:
        return {ONE: constant_of(gate)}
    if gate.op not in OPERATORS:
        return {}
    constants = [constant for constant in map(as_constant, linear) if constant is not None]
    if len(constants) < len(args):
        return OPERATORS[gate.op].linear(position, linear)
    value = OPERATORS[gate.op].exact(*constants)
    return None if value is None else {ONE: value}


def term_gates(formula: Formula, position: int) -> list[int]:
    """The positions of the terms in a relation, in order, short of the formula in any indicator."""
    seen: set[int] = set()
    pending = [position]
    while pending:
        if (gate := formula.gates[pending.pop()]).op != "indicator":
            pending += set(gate.args) - seen
            seen.update(gate.args)
    return sorted(seen)


def term_columns(formula: Formula, position: int) -> list[str]:
    """The columns whose blank makes a comparison false: those in it, short of any bracketed formula."""
    gates = (formula.gates[place] for place in term_gates(formula, position))
    return [gate.data for gate in gates if gate.op == "column"]
