"""Relations rewritten as atoms on single columns, where the columns' states can decide them.

That is so for a linear relation on one numeric column, for one between constants, and for a sum of truth values.
Every other relation, and every pattern, is a theory atom.
"""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import combinations, groupby, pairwise
from typing import NamedTuple

import numpy as np

from psddlogic.columns.column import Column
from psddlogic.columns.plain_numbers import FIRST_DATE, LAST_DATE
from psddlogic.logic.boolean_sums import at_least
from psddlogic.logic.formula import Formula, FormulaBuilder, Gate
from psddlogic.logic.operators import ONE, OPERATORS, RELATIONS, Sum, as_constant, combined, compared
from psddlogic.logic.terms import PATTERNS, Sums, rounded_term, term_columns, term_gates

MOST_SPLITS = 64  # Each abs, min and max in a sum of truth values splits it into cases, whose numbers multiply.
# The thresholds that a column can be cut at: what a float holds, and the seconds of the years 1 to 9999.
_NUMBERS, _DATES = (-(10**300), 10**300), (FIRST_DATE, LAST_DATE)


class Rewritten(NamedTuple):
    """A formula with no relations but theory atoms, and where the outermost of those were in the original."""

    formula: Formula
    theory: tuple[int, ...]


def rewrite_all(formulas: Sequence[Formula], columns: Mapping[str, Column]) -> list[Rewritten]:
    """Rules rewritten together. A column in a theory atom is cut only at exact decimals, to keep reasoning exact."""
    first = [rewrite(formula, columns) for formula in formulas]
    pairs = list(zip(formulas, first, strict=True))
    tied = {name for formula, draft in pairs for position in draft.theory for name in formula.part(position).columns()}
    return [draft if tied.isdisjoint(f.columns()) else rewrite(f, columns, tied) for f, draft in pairs]


def rewrite(formula: Formula, columns: Mapping[str, Column], tied: Container[str] = ()) -> Rewritten:
    """One formula rewritten. Declarations of kinds become true, and thresholds on dates are seconds."""
    rewriter = _Rewriter(formula, columns, tied)
    rewritten = formula.rewritten(rewriter.builder, rewriter.changed)
    outside = {len(formula.gates) - 1}
    for position in reversed(range(len(formula.gates))):
        if position in outside and position not in rewriter.theory:
            outside.update(formula.gates[position].args)
    return Rewritten(rewritten, tuple(sorted(rewriter.theory & outside)))


class _Rewriter:
    """Makes the gates that stand for relations, and lists in `theory` the positions of those that have none."""

    def __init__(self, formula: Formula, columns: Mapping[str, Column], tied: Container[str]) -> None:
        self._formula, self._gates, self._columns, self._tied = formula, formula.gates, columns, tied
        # An indicator is 0 or 1 whatever is inside it.
        self._sums = Sums(Formula(tuple(Gate(g.op) if g.op == "indicator" else g for g in formula.gates)))
        self._indicated: dict[int, int] = {}  # By the position of an indicator, the new position of its formula.
        self.builder = FormulaBuilder()
        self.theory: set[int] = set()

    def changed(self, position: int, gate: Gate, args: list[int]) -> int | None:
        """What stands for a gate, unless it stays as it is."""
        builder = self.builder
        if gate.op == "declare":
            return builder.constant(True)
        if gate.op == "required":
            blanks = [builder.add("blank", data=self._gates[arg].column) for arg in gate.args]
            return builder.add("not", [builder.add("or", blanks)])
        if gate.op == "indicator":
            self._indicated[position] = args[0]
        new = self._relation(position) if gate.op == "relation" else None
        if new is None and (gate.op == "relation" or gate.op in PATTERNS):
            self.theory.add(position)
        return new

    def _relation(self, position: int) -> int | None:
        """The gate for a relation, or None if it is a theory atom."""
        relation, inside = self._gates[position].data, term_gates(self._formula, position)
        if (holds := self._if_filled(position, inside)) is None:
            return None
        builder, names = self.builder, term_columns(self._formula, position)
        if not (blanks := [builder.add("blank", data=name) for name in names if self._columns[name].blank]):
            return holds
        if relation == "!=":
            return builder.add("or", [*blanks, holds])
        return builder.add("and", [*(builder.add("not", [blank]) for blank in blanks), holds])

    def _if_filled(self, position: int, inside: list[int]) -> int | None:
        """The gate for a relation in rows where none of its cells is blank."""
        relation, total = self._gates[position].data, self._sums.difference(self._gates[position])
        operations = (gate for gate in map(self._gates.__getitem__, inside) if gate.op in OPERATORS)
        for op, args, _ in operations:
            if OPERATORS[op].divides_by_zero(*(as_constant(self._sums[arg]) for arg in args)):
                return self.builder.constant(False)
        if total is None:
            is_constant = all(self._gates[place].op not in ("column", "indicator") for place in inside)
            return self._between_constants(self._formula.part(position)) if is_constant else None
        keys = set(total)
        for place in reversed(inside):
            if place in keys and self._gates[place].op != "indicator":
                keys.update(*self._sums.options(place)[1])
        names = [key for key in keys if isinstance(key, str) and key != ONE]
        places = sorted(key for key in keys if isinstance(key, int))
        if all(self._columns[name].kind == "boolean" for name in names):
            return self._boolean_sum(total, relation)
        if len(names) > 1 or any(self._gates[place].op == "indicator" for place in places):
            return None
        return self._ranges(self._columns[names[0]], total, places, relation)

    def _between_constants(self, relation: Formula) -> int | None:
        """The truth of a relation between constants such as roots, unless one is too large for a float."""
        with np.errstate(all="ignore"):
            terms = Formula(relation.gates[:-1]).fold(lambda _, gate, args: rounded_term(gate, args))
            holds = compared(relation.gates[-1].data, *(terms[arg] for arg in relation.gates[-1].args))
        return None if any(np.isinf(term.value) for term in terms) else self.builder.constant(bool(holds))

    def _joined(self, op: str, parts: Iterable[int | None]) -> int | None:
        gates = []
        for part in parts:
            if part is None:
                return None
            gates.append(part)
        return self.builder.joined(op, gates)

    def _boolean_sum(self, total: Sum, relation: str) -> int | None:
        """The gate which compares a sum of truth values with zero."""
        builder, allowance = self.builder, iter(range(MOST_SPLITS))

        def weights(plain: Sum) -> dict[int, Fraction]:
            by_gate: dict[int, Fraction] = {}
            for key, weight in plain.items():
                if key != ONE:
                    gate = builder.add("var", data=key) if isinstance(key, str) else self._indicated[key]
                    by_gate[gate] = by_gate.get(gate, 0) + weight
            return by_gate

        def holds(order: str) -> int | None:
            def below(plain: Sum) -> int | None:
                return at_least(builder, weights(combined([(-1, plain)])), plain.get(ONE, Fraction()), "=" not in order)

            signed = combined([(1 if order[0] == "<" else -1, total)])
            return self._sums.by_cases(signed, below, self._joined, allowance)

        if relation not in ("==", "!="):
            return holds(relation)
        equal: int | None
        if not self._sums.extrema(total) and len(units := set(weights(total).values()) - {0}) == 1:
            k, args = -total.get(ONE, Fraction()) / units.pop(), [gate for gate, w in weights(total).items() if w]
            is_possible = k in range(len(args) + 1)
            equal = builder.add("count", args, (int(k), int(k))) if is_possible else builder.constant(False)
        else:
            equal = self._joined("and", map(holds, (">=", "<=")))
        return equal if equal is None or relation == "==" else builder.add("not", [equal])

    def _ranges(self, column: Column, total: Sum, places: list[int], relation: str) -> int | None:
        """The gate for the ranges of a column in which a piecewise linear sum compares with zero as it should."""
        options = {place: self._sums.options(place) for place in places}

        def value(piecewise: Sum, x: Fraction) -> Fraction:
            known: Sum = {ONE: Fraction(1), column.name: x}
            for place, (is_greatest, sums) in options.items():
                known[place] = (max if is_greatest else min)(_dot(option, known) for option in sums)
            return _dot(piecewise, known)

        points = [Fraction()]  # Every sum so far is linear between these, and keeps its sign.
        differences = (combined([(1, a), (-1, b)]) for _, sums in options.values() for a, b in combinations(sums, 2))
        for piecewise in (*differences, total):
            points = sorted({*points, *_roots([(x, value(piecewise, x)) for x in _padded(points)])})
        # The points, and the open intervals round them, each as (low, high) with None for infinity.
        ends: list[Fraction | None] = [None, *(point for point in points for _ in range(2)), None]
        inner = [x for low, high in pairwise(_padded(points)) for x in ((low + high) / 2, high)][:-1]
        truths = [RELATIONS[relation](value(total, x), 0) for x in inner]
        ranges = []
        for holds, pieces in groupby(range(len(inner)), truths.__getitem__):
            if holds:
                run = list(pieces)
                bounds = (">=" if run[0] % 2 else ">", ends[run[0]]), ("<=" if run[-1] % 2 else "<", ends[run[-1] + 1])
                ranges.append(self._joined("and", (self._bound(column, op, x) for op, x in bounds if x is not None)))
        return self._joined("or", ranges)

    def _bound(self, column: Column, relation: str, x: Fraction) -> int | None:
        lowest, highest = _DATES if column.scale == "date" else _NUMBERS
        if column.scale == "date" and x == highest + 1:  # The end of 9999-12-31, before which all dates lie.
            return self.builder.constant(relation[0] == "<")
        if not lowest <= x <= highest:
            return None
        if column.integer:
            x = Fraction(math.floor(x) if relation in ("<=", ">") else math.ceil(x))
        number = int(x) if x.denominator == 1 else float(x)
        if column.name in self._tied and Fraction(str(number)) != x:
            return None
        return self.builder.add("compare", data=(column.name, relation, number))


def _dot(total: Sum, values: Sum) -> Fraction:
    return sum((weight * values[key] for key, weight in total.items()), Fraction())


def _padded(points: list[Fraction]) -> list[Fraction]:
    return [points[0] - 1, *points, points[-1] + 1]


def _roots(graph: list[tuple[Fraction, Fraction]]) -> Iterable[Fraction]:
    """Where a line through some points crosses zero. Its first and last pieces go on for ever."""
    for piece, ((a, at_a), (b, at_b)) in enumerate(pairwise(graph)):
        if at_a != at_b:
            root = a - at_a * (b - a) / (at_b - at_a)
            if (piece == 0 or root > a) and (piece == len(graph) - 2 or root < b):
                yield root
