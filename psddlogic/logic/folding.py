"""Constant folding: gates rewritten without their true and false arguments."""

from collections.abc import Sequence
from typing import Any

from psddlogic.logic.formula import FormulaBuilder


def fold_constants(builder: FormulaBuilder, op: str, args: Sequence[int], data: Any = None) -> int:
    """The position of a gate, or of a simpler one if some of its arguments are constants."""
    true, false = builder.constant(True), builder.constant(False)
    rest = [arg for arg in args if arg not in (true, false)]
    n, trues = len(rest), args.count(true)

    def negated(arg: int) -> int:
        return fold_constants(builder, "not", [arg])

    def joined(op: str, parts: list[int]) -> int:
        return parts[0] if len(parts) == 1 else builder.add(op, parts)

    if n == len(args):
        return builder.add(op, args, data)
    if op == "not":
        return builder.constant(not trues)
    if op == "implies":
        return fold_constants(builder, "or", [negated(args[0]), args[1]])
    if op == "ite":
        branches = fold_constants(builder, "implies", args[:2]), fold_constants(builder, "or", args[::2])
        return fold_constants(builder, "and", branches)
    if op == "xor":
        parity = joined("xor", rest) if rest else false
        return negated(parity) if trues % 2 else parity
    if op == "equivalent":
        return fold_constants(builder, "and", args if trues else [negated(arg) for arg in args])
    least, most = {"and": (len(args), len(args)), "or": (1, len(args))}.get(op, data)
    least, most = max(least - trues, 0), min(most - trues, n)
    if least > most or (least, most) == (0, n):
        return builder.constant(least <= most)
    if least == n or most == 0:
        return joined("and", rest if most else [negated(arg) for arg in rest])
    return joined("or", rest) if (least, most) == (1, n) else builder.add("count", rest, (least, most))
