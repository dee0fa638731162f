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

from psddlogic.columns.column import Column
from psddlogic.logic.boolean_sums import at_least
from psddlogic.logic.formula import DECLARATIONS, Formula, FormulaBuilder, Gate
from psddlogic.logic.terms import (
    FLOAT_ARITHMETIC,
    ONE,
    PATTERNS,
    RELATIONS,
    Sum,
    combined,
    constant_of,
    sums_of,
    term_gates,
)

MOST_SPLITS = 64  # Each abs, min and max in a sum of truth values splits it into cases, whose numbers multiply.
# The thresholds that a column can be cut at: what a float holds, and the seconds of the years 1 to 9999.
_NUMBERS, _DATES = (-(10**300), 10**300), (-62_135_596_800, 253_402_300_799)


class Rewritten(NamedTuple):
    """A formula with no relations but theory atoms, and where the outermost of those were in the original."""

    formula: Formula
    theory: tuple[int, ...]


def rewrite_all(formulas: Sequence[Formula], columns: Mapping[str, Column]) -> list[Rewritten]:
    """Rules rewritten together. A column in a theory atom is cut only at exact decimals, to keep reasoning exact."""
    first = [rewrite(formula, columns) for formula in formulas]
    pairs = list(zip(formulas, first, strict=True))
    tied = {name for formula, own in pairs for position in own.theory for name in formula.part(position).columns()}
    return [rewrite(formula, columns, tied) if tied.intersection(formula.columns()) else own for formula, own in pairs]


def rewrite(formula: Formula, columns: Mapping[str, Column], tied: Container[str] = ()) -> Rewritten:
    """One formula rewritten. Declarations of kinds become true, and thresholds on dates are seconds."""
    rewriter, theory = _Rewriter(formula, columns, tied), set()
    builder, moved = rewriter.builder, rewriter.moved
    for position, gate in enumerate(formula.gates):
        new = builder.constant(True) if gate.op in DECLARATIONS else None
        if gate.op == "required":
            blanks = (builder.add("blank", data=formula.gates[arg].column) for arg in gate.args)
            new = builder.add("not", [builder.add("or", blanks)])
        if gate.op in PATTERNS or (gate.op == "relation" and (new := rewriter.relation(position)) is None):
            theory.add(position)
        moved.append(builder.add(gate.op, [moved[arg] for arg in gate.args], gate.data) if new is None else new)
    outside = {len(moved) - 1}
    for position in reversed(range(len(moved))):
        if position in outside and position not in theory:
            outside.update(formula.gates[position].args)
    return Rewritten(builder.build(moved[-1]), tuple(sorted(theory & outside)))


class _Rewriter:
    """Makes the gates that stand for relations. `moved` has the new position of each earlier gate."""

    def __init__(self, formula: Formula, columns: Mapping[str, Column], tied: Container[str]) -> None:
        self._formula, self._gates, self._columns, self._tied = formula, formula.gates, columns, tied
        # An indicator is 0 or 1 whatever is inside it.
        self._sums = sums_of(Formula(tuple(Gate(g.op) if g.op == "indicator" else g for g in formula.gates)))
        self.builder = FormulaBuilder()
        self.moved: list[int] = []

    def relation(self, position: int) -> int | None:
        """The gate for a relation, or None if it is a theory atom."""
        relation, inside = self._gates[position].data, term_gates(self._formula, position)
        if (holds := self._if_filled(position, inside)) is None:
            return None
        builder, names = self.builder, (gate.data for place in inside if (gate := self._gates[place]).op == "column")
        if not (blanks := [builder.add("blank", data=name) for name in names if self._columns[name].blank]):
            return holds
        if relation == "!=":
            return builder.add("or", [*blanks, holds])
        return builder.add("and", [*(builder.add("not", [blank]) for blank in blanks), holds])

    def _if_filled(self, position: int, inside: list[int]) -> int | None:
        """The gate for a relation in rows where none of its cells is blank."""
        _, args, relation = self._gates[position]
        left, right = (self._sums[arg] for arg in args)
        if any(self._divides_by_zero(self._gates[place]) for place in inside):
            return self.builder.constant(False)
        if left is None or right is None:
            if any(self._gates[place].op in ("column", "indicator") for place in inside):
                return None
            holds = _holds_roughly(self._gates, inside, position)
            return None if holds is None else self.builder.constant(holds)
        total = combined([(1, left), (-1, right)])
        keys = set(total)
        for place in reversed(inside):
            if place in keys and self._gates[place].op != "indicator":
                keys.update(*self._options(place))
        names = [key for key in keys if isinstance(key, str) and key != ONE]
        places = sorted(key for key in keys if isinstance(key, int))
        if all(self._columns[name].kind == "boolean" for name in names):
            return self._boolean_sum(total, relation)
        if len(names) > 1 or any(self._gates[place].op == "indicator" for place in places):
            return None
        return self._ranges(self._columns[names[0]], total, places, relation)

    def _divides_by_zero(self, gate: Gate) -> bool:
        if gate.op not in ("divide", "power"):
            return False
        first, second = (_constant(self._sums[arg]) for arg in gate.args)
        return second == 0 if gate.op == "divide" else first == 0 and second is not None and second < 0

    def _options(self, place: int) -> list[Sum]:
        """The sums of which a min is the least, or a max or an abs the greatest."""
        options = [self._sums[arg] or {} for arg in self._gates[place].args]
        return [*options, combined([(-1, options[0])])] if self._gates[place].op == "abs" else options

    def _joined(self, op: str, parts: Iterable[int | None]) -> int | None:
        gates = []
        for part in parts:
            if part is None:
                return None
            gates.append(part)
        return gates[0] if len(gates) == 1 else self.builder.add(op, gates)

    def _boolean_sum(self, total: Sum, relation: str) -> int | None:
        """The gate which compares a sum of truth values with zero."""
        builder, splits = self.builder, iter(range(MOST_SPLITS))

        def piecewise(own: Sum) -> int | None:
            return next((key for key in own if isinstance(key, int) and self._gates[key].op != "indicator"), None)

        def weights(own: Sum) -> dict[int, Fraction]:
            found: dict[int, Fraction] = {}
            for key, weight in own.items():
                if key != ONE:
                    gate = (
                        builder.add("var", data=key) if isinstance(key, str) else self.moved[self._gates[key].args[0]]
                    )
                    found[gate] = found.get(gate, 0) + weight
            return found

        def above(own: Sum, strict: bool) -> int | None:
            """That a sum is at least zero. A minimum is so if each of its arguments is, and a maximum if any is."""
            if (place := piecewise(own)) is None:
                return at_least(builder, weights(own), -own.get(ONE, Fraction()), strict)
            if next(splits, None) is None:
                return None
            rest, factor = {key: weight for key, weight in own.items() if key != place}, own[place]
            parts = (above(combined([(1, rest), (factor, option)]), strict) for option in self._options(place))
            return self._joined("and" if (self._gates[place].op == "min") == (factor > 0) else "or", parts)

        negated = combined([(-1, total)])
        if relation not in ("==", "!="):
            return above(total if relation[0] == ">" else negated, "=" not in relation)
        equal: int | None
        if piecewise(total) is None and len(units := set(weights(total).values()) - {0}) == 1:
            k, args = -total.get(ONE, Fraction()) / units.pop(), [gate for gate, w in weights(total).items() if w]
            equal = (
                builder.add("count", args, (int(k), int(k))) if k in range(len(args) + 1) else builder.constant(False)
            )
        else:
            equal = self._joined("and", (above(side, strict=False) for side in (total, negated)))
        return equal if equal is None or relation == "==" else builder.add("not", [equal])

    def _ranges(self, column: Column, total: Sum, places: list[int], relation: str) -> int | None:
        """The gate for the ranges of a column in which a piecewise linear sum compares with zero as it should."""
        options = {place: self._options(place) for place in places}

        def value(own: Sum, x: Fraction) -> Fraction:
            known: Sum = {ONE: Fraction(1), column.name: x}
            for place in places:
                choose = min if self._gates[place].op == "min" else max
                known[place] = choose(_dot(option, known) for option in options[place])
            return _dot(own, known)

        points = [Fraction()]  # Every sum so far is linear between these, and keeps its sign.
        differences = (combined([(1, a), (-1, b)]) for place in places for a, b in combinations(options[place], 2))
        for own in (*differences, total):
            points = sorted({*points, *_roots([(x, value(own, x)) for x in _padded(points)])})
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


def _constant(total: Sum | None) -> Fraction | None:
    return total.get(ONE, Fraction()) if total is not None and total.keys() <= {ONE} else None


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


def _holds_roughly(gates: Sequence[Gate], inside: list[int], position: int) -> bool | None:
    """The truth of a relation between constants such as roots: false if one is undefined, and None if too large."""
    values: dict[int, float] = {}
    try:
        for place in inside:
            op, args, _ = gate = gates[place]
            values[place] = FLOAT_ARITHMETIC[op](*map(values.get, args)) if args else float(constant_of(gate))
    except OverflowError:
        return None
    except (ZeroDivisionError, ValueError):
        return False
    left, right = (values[arg] for arg in gates[position].args)
    return bool(RELATIONS[gates[position].data](left, left if math.isclose(left, right, rel_tol=2**-48) else right))
