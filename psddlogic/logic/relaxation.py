"""What rules with theory atoms say of the columns' states alone. It is weaker than the rules, and never stronger."""

from __future__ import annotations

import math
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction

from psddlogic.columns.column import Column
from psddlogic.columns.kinds.text import TextKind
from psddlogic.columns.patterns import has, matches
from psddlogic.logic.connectives import CONNECTIVES, Sides, fold_constants, sides
from psddlogic.logic.formula import Formula, FormulaBuilder, Gate
from psddlogic.logic.operators import ONE
from psddlogic.logic.terms import PATTERNS, Sums, term_columns

MOST_COMPARED = 24  # Categories. A circuit that compares two columns has a node for each at every level between them.
_ROUNDS = 8  # Of deriving bounds from bounds, which a cycle of rules could tighten for ever.


def relaxed(formula: Formula, theory: Container[int], columns: Mapping[str, Column]) -> Formula:
    """That a rule can hold, if the theory atoms at some positions are true or false as suits each mention of them."""
    builder = FormulaBuilder()
    copies: list[int] = formula.fold(lambda _, gate, args: builder.add(gate.op, args, gate.data))
    is_loose: list[bool] = formula.fold(lambda p, gate, args: p in theory or any(args))

    def at_least(k: int, parts: Sequence[int]) -> int:
        if not 0 < k <= len(parts):
            return builder.constant(k <= 0)
        if k in (1, len(parts)):
            return fold_constants(builder, "or" if k == 1 else "and", parts)
        return fold_constants(builder, "count", parts, (k, len(parts)))

    def possible(position: int, gate: Gate, args: list[Sides[int]]) -> Sides[int]:
        if position in theory:
            return _atom(builder, formula, position, columns)
        if is_loose[position]:  # A sum that counts theory atoms may come to anything.
            return sides(gate, args, at_least) if gate.op in CONNECTIVES else (builder.constant(True),) * 2
        return builder.add("not", [copies[position]]), copies[position]

    return builder.build(formula.fold(possible)[-1][1])


def _atom(builder: FormulaBuilder, formula: Formula, position: int, columns: Mapping[str, Column]) -> Sides[int]:
    gate, anything = formula.gates[position], builder.constant(True)
    names = [gate.column] if gate.op in PATTERNS else term_columns(formula, position)
    false = true = anything
    if gate.op in PATTERNS:
        false, true = _pattern(builder, columns[gate.column], gate.op, gate.data[1])
    elif len(names) == 2 and all(0 < len(columns[name].categories) <= MOST_COMPARED for name in names):
        false, true = _equality(builder, *(columns[name] for name in names))
    filled = [builder.add("not", [builder.add("blank", data=name)]) for name in names if columns[name].blank]
    true = fold_constants(builder, "and", [true, *filled])
    return (true, false) if gate.data == "!=" else (false, true)


def _pattern(builder: FormulaBuilder, column: Column, op: str, text: str) -> Sides[int]:
    """A category stands for its spellings in any letter case. OTHER can be anything."""
    always, never = [], []
    for category in column.categories:
        spellings = [category, category.lower(), category.upper(), category.title()]
        if (matches if op == "matches" else has)(spellings, text).all():
            always.append(category)
        elif not (matches(spellings, f"(?i){text}") if op == "matches" else has(spellings, text)).any():
            never.append(category)

    def outside(categories: list[str]) -> int:
        among = builder.add("in", data=(column.name, tuple(categories)))
        return builder.add("not", [among]) if categories else builder.constant(True)

    return outside(always), outside(never)


def _equality(builder: FormulaBuilder, first: Column, second: Column) -> Sides[int]:
    """Of two categorical columns. Only the values that both name can be told apart."""

    def among(column: Column, *categories: str) -> int:
        return builder.add("in", data=(column.name, categories))

    by_key: dict[Hashable, tuple[list[str], list[str]]] = {}
    for side, column in enumerate((first, second)):
        for category in column.categories:
            by_key.setdefault(TextKind.of(column).key(category), ([], []))[side].append(category)
    agree = [builder.add("equivalent", [among(first, *a), among(second, *b)]) for a, b in by_key.values() if a and b]
    same = [builder.add("and", [among(first, c), among(second, c)]) for c in first.categories if c in second.positions]
    return fold_constants(builder, "not", [builder.add("or", same)]), builder.add("and", agree)


def implied_bounds(formulas: Sequence[Formula], columns: Mapping[str, Column]) -> list[tuple[str, float, bool]]:
    """Bounds that linear rules imply and none states, each as a column, a number, and whether it is an upper one.

    `a >= 0`, `b >= 0` and `a + b == total` give `total >= 0`. Only whole numbers serve, so rounding cannot cross them.
    """
    numbers = {name for name, c in columns.items() if c.kind == "numeric" and c.scale == "number" and not c.blank}
    stated = linear_bounds(formulas, numbers, rounds=0)
    bounds = linear_bounds(formulas, numbers)
    whole = {key: (math.ceil if key[1] else math.floor)(limit) for key, limit in sorted(bounds.items())}
    return [
        (name, limit, is_upper)
        for (name, is_upper), limit in whole.items()
        if abs(limit) < 10**12 and (name, is_upper) not in stated
    ]


def linear_bounds(
    formulas: Iterable[Formula], numbers: set[str], booleans: Iterable[str] = (), rounds: int = _ROUNDS
) -> dict[tuple[str, bool], Fraction]:
    """By column, and by whether it is an upper one, each bound that follows from the plain sums of these columns."""
    bounds = {(name, is_upper): Fraction(is_upper) for name in booleans for is_upper in (False, True)}
    keys = {ONE, *numbers, *(name for name, _ in bounds)}
    sums = [total for formula in formulas for total in _at_most_zero(formula) if total.keys() <= keys]
    for total in [total for total in sums if len(total.keys() - {ONE}) == 1] + sums * rounds:
        least = {name: f * bounds[name, f < 0] for name, f in total.items() if (name, f < 0) in bounds}
        unbounded, lowest = total.keys() - least.keys() - {ONE}, total.get(ONE, Fraction()) + sum(least.values())
        for name, factor in total.items():
            if name != ONE and unbounded <= {name}:
                limit, key = (least.get(name, 0) - lowest) / factor, (name, factor > 0)
                bounds[key] = (min if factor > 0 else max)(limit, bounds.get(key, limit))
    return bounds


def _at_most_zero(formula: Formula) -> Iterator[dict[str, Fraction]]:
    """The plain sums that a rule keeps at or below zero, whatever else holds."""
    sums = Sums(formula)
    for gate in map(formula.gates.__getitem__, formula.conjuncts()):
        if gate.op == "compare":
            name, relation, number = gate.data
            total = {name: Fraction(1), ONE: -Fraction(str(number))}
        elif gate.op == "relation":
            relation, total = gate.data, sums.plain_difference(gate) or {}
        else:
            continue
        for sign in {"<": [1], ">": [-1], "=": [1, -1], "!": []}[relation[0]]:
            yield {name: sign * factor for name, factor in total.items()}
