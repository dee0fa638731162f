"""What the connectives mean, once for every form of truth value.

A formula is taken as two conditions: that it is false, and that it is true. Each connective makes its own from those
of its arguments with one monotone operation, "at least k of these hold". So whatever has that operation can evaluate
any formula: arrays, threshold gates, systems of inequalities, Z3's terms. Where cells are missing both conditions may
hold, which gives Kleene's three-valued logic.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

from psddlogic.logic.formula import FormulaBuilder, Gate

T = TypeVar("T")
Sides: TypeAlias = tuple[T, T]  # That a formula is false, and that it is true.
AtLeast: TypeAlias = Callable[[int, Sequence[T]], T]

# The least and the most arguments of each connective.
CONNECTIVES: dict[str, tuple[int, float]] = {"not": (1, 1), "implies": (2, 2), "ite": (3, 3)}
CONNECTIVES |= dict.fromkeys(("and", "or", "xor", "equivalent", "count"), (0, math.inf))


def sides(gate: Gate, args: Sequence[Sides[T]], at_least: AtLeast[T]) -> Sides[T]:
    """The conditions under which a connective is false and true, from those of its arguments."""
    op, n = gate.op, len(args)
    if op == "not":
        return args[0][1], args[0][0]
    falses, trues = [false for false, _ in args], [true for _, true in args]
    if op in ("and", "or"):
        least = n if op == "and" else 1
        return at_least(n - least + 1, falses), at_least(least, trues)

    def both(*parts: T) -> T:
        return at_least(len(parts), parts)

    def either(*parts: T) -> T:
        return at_least(1, parts)

    def choice(condition: Sides[T], if_false: T, if_true: T) -> T:
        return either(both(if_false, condition[0]), both(if_true, condition[1]))

    if op == "implies":
        return both(trues[0], falses[1]), either(falses[0], trues[1])
    if op == "ite":
        return choice(args[0], falses[2], falses[1]), choice(args[0], trues[2], trues[1])
    if op == "equivalent":
        unequal = (choice(second, first[1], first[0]) for first, second in pairwise(args))
        return either(*unequal), either(both(*falses), both(*trues))
    if op == "xor":
        even, odd = args[0] if args else (both(), either())
        for arg in args[1:]:
            even, odd = choice(arg, even, odd), choice(arg, odd, even)
        return even, odd
    least, most = gate.data
    if least > most:
        return both(), either()
    outside = either(at_least(n - least + 1, falses), at_least(most + 1, trues))
    return outside, both(at_least(least, trues), at_least(n - most, falses))


def in_basic_gates(op: str, args: Sequence[int], add: Callable[[str, Sequence[int]], int]) -> int | None:
    """The gate for implies, ite or equivalent, made by `add` of not, and, or and xor. None for any other."""
    if op == "implies":
        return add("or", [add("not", args[:1]), args[1]])
    if op == "ite":
        return add("and", [add("or", [add("not", args[:1]), args[1]]), add("or", args[::2])])
    if op == "equivalent":
        return add("and", [add("not", [add("xor", pair)]) for pair in pairwise(args)])
    return None


def fold_constants(builder: FormulaBuilder, op: str, args: Sequence[int], data: Any = None) -> int:
    """The position of a gate, or of a simpler one if some of its arguments are constants."""
    true, false = builder.constant(True), builder.constant(False)
    rest = [arg for arg in args if arg not in (true, false)]
    n, trues = len(rest), args.count(true)

    def folded(op: str, parts: Sequence[int]) -> int:
        return fold_constants(builder, op, parts)

    if n == len(args):
        return builder.add(op, args, data)
    if op == "not":
        return builder.constant(not trues)
    if op == "xor":
        parity = builder.joined("xor", rest) if rest else false
        return folded("not", [parity]) if trues % 2 else parity
    if op == "equivalent":  # All are equal to the constant.
        return folded("and", args if trues else [folded("not", [arg]) for arg in args])
    if (basic := in_basic_gates(op, args, folded)) is not None:
        return basic
    least, most = {"and": (len(args), len(args)), "or": (1, len(args))}.get(op, data)
    least, most = max(least - trues, 0), min(most - trues, n)
    if least > most or (least, most) == (0, n):
        return builder.constant(least <= most)
    if least == n or most == 0:
        return builder.joined("and", rest if most else [folded("not", [arg]) for arg in rest])
    return builder.joined("or", rest) if (least, most) == (1, n) else builder.add("count", rest, (least, most))
