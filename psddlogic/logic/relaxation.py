"""What rules with theory atoms say of the columns' states alone. It is weaker than the rules, and never stronger."""

from __future__ import annotations

import math
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from psddlogic.columns.column import Column
from psddlogic.columns.parsing import value_key
from psddlogic.columns.patterns import has, matches
from psddlogic.logic.folding import fold_constants
from psddlogic.logic.formula import Formula, FormulaBuilder
from psddlogic.logic.terms import ONE, PATTERNS, combined, sums_of, term_columns

MOST_COMPARED = 24  # Categories. A circuit that compares two columns has a node for each at every level between them.
_ROUNDS = 8  # Of deriving bounds from bounds, which a cycle of rules could tighten for ever.


class _Possible(NamedTuple):
    """The gates which say that a formula can be false, and that it can be true."""

    false: int
    true: int


def relaxed(formula: Formula, theory: Container[int], columns: Mapping[str, Column]) -> Formula:
    """That a rule can hold, if the theory atoms at some positions are true or false as suits each mention of them."""
    builder, moved, found = FormulaBuilder(), list[int](), list[_Possible]()
    is_loose: list[bool] = []
    for position, (op, args, data) in enumerate(formula.gates):
        moved.append(builder.add(op, [moved[arg] for arg in args], data))
        is_loose.append(position in theory or (op != "indicator" and any(is_loose[arg] for arg in args)))
        if position in theory:
            found.append(_atom(builder, formula, position, columns))
        elif is_loose[-1]:
            found.append(_connective(builder, op, [found[arg] for arg in args], data))
        else:
            found.append(_Possible(builder.add("not", [moved[-1]]), moved[-1]))
    return builder.build(found[-1].true)


def _connective(builder: FormulaBuilder, op: str, args: list[_Possible], data: Any) -> _Possible:
    def both(*parts: int) -> int:
        return fold_constants(builder, "and", parts)

    def either(*parts: int) -> int:
        return fold_constants(builder, "or", parts)

    def at_least(k: int, parts: list[int]) -> int:
        is_settled = k <= 0 or k > len(parts)
        return builder.constant(k <= 0) if is_settled else fold_constants(builder, "count", parts, (k, len(parts)))

    falses, trues = [arg.false for arg in args], [arg.true for arg in args]
    if op == "not":
        return _Possible(trues[0], falses[0])
    if op == "and":
        return _Possible(either(*falses), both(*trues))
    if op == "or":
        return _Possible(both(*falses), either(*trues))
    if op == "implies":
        return _Possible(both(trues[0], falses[1]), either(falses[0], trues[1]))
    if op == "ite":
        return _Possible(*(either(both(trues[0], own[1]), both(falses[0], own[2])) for own in (falses, trues)))
    if op == "equivalent":
        return _Possible(both(either(*falses), either(*trues)), either(both(*falses), both(*trues)))
    if op == "xor":
        even, odd = builder.constant(True), builder.constant(False)
        for false, true in args:
            even, odd = either(both(even, false), both(odd, true)), either(both(even, true), both(odd, false))
        return _Possible(even, odd)
    least, most = data
    outside = either(at_least(len(args) - least + 1, falses), at_least(most + 1, trues))
    return _Possible(outside, both(at_least(least, trues), at_least(len(args) - most, falses)))


def _atom(builder: FormulaBuilder, formula: Formula, position: int, columns: Mapping[str, Column]) -> _Possible:
    gate, anything = formula.gates[position], builder.constant(True)
    names = [gate.column] if gate.op in PATTERNS else term_columns(formula, position)
    false = true = anything
    if gate.op in PATTERNS:
        false, true = _pattern(builder, columns[gate.column], gate.op, gate.data[1])
    elif len(names) == 2 and all(0 < len(columns[name].categories) <= MOST_COMPARED for name in names):
        false, true = _equality(builder, *(columns[name] for name in names))
    filled = [builder.add("not", [builder.add("blank", data=name)]) for name in names if columns[name].blank]
    true = fold_constants(builder, "and", [true, *filled])
    return _Possible(true, false) if gate.data == "!=" else _Possible(false, true)


def _pattern(builder: FormulaBuilder, column: Column, op: str, text: str) -> _Possible:
    """A category stands for its spellings in any letter case. OTHER can be anything."""
    always, never = [], []
    for category in column.categories:
        spellings = [category, category.lower(), category.upper(), category.title()]
        if (matches if op == "matches" else has)(spellings, text).all():
            always.append(category)
        elif not (matches(spellings, f"(?i){text}") if op == "matches" else has(spellings, text)).any():
            never.append(category)
    return _Possible(
        *(
            builder.add("not", [builder.add("in", data=(column.name, tuple(own)))]) if own else builder.constant(True)
            for own in (always, never)
        )
    )


def _equality(builder: FormulaBuilder, first: Column, second: Column) -> _Possible:
    """Of two categorical columns. Only the values that both name can be told apart."""

    def among(column: Column, *categories: str) -> int:
        return builder.add("in", data=(column.name, categories))

    by_key: dict[Hashable, tuple[list[str], list[str]]] = {}
    for side, column in enumerate((first, second)):
        for category in column.categories:
            by_key.setdefault(value_key(category), ([], []))[side].append(category)
    agree = [builder.add("equivalent", [among(first, *a), among(second, *b)]) for a, b in by_key.values() if a and b]
    same = [builder.add("and", [among(first, c), among(second, c)]) for c in first.categories if c in second.positions]
    return _Possible(fold_constants(builder, "not", [builder.add("or", same)]), builder.add("and", agree))


def implied_bounds(formulas: Sequence[Formula], columns: Mapping[str, Column]) -> list[tuple[str, float, bool]]:
    """Bounds that linear rules imply and none states, each as a column, a number, and whether it is an upper one.

    `a >= 0`, `b >= 0` and `a + b == total` give `total >= 0`. Only whole numbers serve, so rounding cannot cross them.
    """
    numbers = {name for name, c in columns.items() if c.kind == "numeric" and c.scale == "number" and not c.blank}
    sums = [own for formula in formulas for own in _at_most_zero(formula) if own.keys() <= numbers | {ONE}]
    bounds: dict[tuple[str, bool], Fraction] = {}

    def tighten(total: Mapping[str, Fraction]) -> None:
        least = {name: f * bounds[name, f < 0] for name, f in total.items() if (name, f < 0) in bounds}
        unbounded, lowest = total.keys() - least.keys() - {ONE}, total.get(ONE, Fraction()) + sum(least.values())
        for name, factor in total.items():
            if name != ONE and unbounded <= {name}:
                limit, key = (least.get(name, 0) - lowest) / factor, (name, factor > 0)
                bounds[key] = (min if factor > 0 else max)(limit, bounds.get(key, limit))

    for total in sums:
        if len(total.keys() - {ONE}) == 1:
            tighten(total)
    stated = dict(bounds)
    for total in sums * _ROUNDS:
        tighten(total)
    whole = {key: (math.ceil if key[1] else math.floor)(limit) for key, limit in sorted(bounds.items())}
    return [
        (name, limit, is_upper)
        for (name, is_upper), limit in whole.items()
        if abs(limit) < 10**12 and (name, is_upper) not in stated
    ]


def _at_most_zero(formula: Formula) -> Iterator[dict[str, Fraction]]:
    """The plain sums that a rule keeps at or below zero, whatever else holds."""
    pending, sums = [len(formula.gates) - 1], None
    while pending:
        op, args, data = formula.gates[pending.pop()]
        if op == "and":
            pending += args
        elif op == "compare":
            sign = Fraction(1 if data[1][0] == "<" else -1)
            yield {data[0]: sign, ONE: -sign * Fraction(str(data[2]))}
        elif op == "relation" and data != "!=":
            sums = sums or sums_of(formula)
            left, right = (sums[arg] for arg in args)
            if left is not None and right is not None:
                for own in {"<": [1], ">": [-1], "=": [1, -1]}[data[0]]:
                    total = combined([(own, left), (-own, right)])
                    if all(isinstance(key, str) for key in total):
                        yield {str(key): factor for key, factor in total.items()}
