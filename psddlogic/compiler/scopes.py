"""Which columns a set of formulas ties together. Sets of columns are the bits of an integer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from psddlogic.logic.formula import Formula

NARROW = 16  # A wider part, such as a long count, says little about which of its columns belong together.


def scopes_of(formulas: Iterable[Formula], columns: Mapping[int, int]) -> list[int]:
    """The columns of each conjunct, and of the narrow parts of wide conjuncts. `columns` is by bit."""
    scopes: dict[int, None] = {}
    for formula in formulas:
        gates, supports = formula.gates, list[int]()
        for op, args, data in gates:
            support = 1 << columns[data] if op == "bit" else 0
            for arg in args:
                support |= supports[arg]
            supports.append(support)
        pending, seen, wide = [(len(gates) - 1, True, 0)], set(), []
        while pending:
            index, positive, premise = item = pending.pop()
            if item in seen:
                continue
            seen.add(item)
            op, args, _ = gates[index]
            if op == "not":
                pending.append((args[0], not positive, premise))
            elif op == ("and" if positive else "or"):
                pending += [(arg, positive, premise) for arg in args]
            elif op in ("and", "or") and len(args) == 2 and not premise and _has_literal(supports, args):
                # "a -> b and c" is the two conjuncts "a -> b" and "a -> c".
                literal, rest = args if supports[args[0]].bit_count() == 1 else args[::-1]
                pending.append((rest, positive, supports[literal]))
            else:
                scopes[supports[index] | premise] = None
                wide.append(index)
        inside = set(wide)
        for index in range(max(wide, default=0), 0, -1):
            if index in inside and supports[index].bit_count() > NARROW:
                inside.update(gates[index].args)
                scopes.update((supports[a], None) for a in gates[index].args if supports[a].bit_count() <= NARROW)
    return [scope for scope in scopes if scope.bit_count() > 1]


def _has_literal(supports: list[int], args: tuple[int, ...]) -> bool:
    return any(supports[arg].bit_count() == 1 for arg in args)
