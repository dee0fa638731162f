"""Scopes: the sets of columns that formulas link. Here a set of columns is the bits of an integer."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from psddlogic.logic.formula import Formula
from psddlogic.vtrees.bitsets import members

# The most columns in a narrow scope. A wide one, such as a long count, says little about which belong together.
MOST_NARROW = 16


def scopes_of(formulas: Iterable[Formula], columns: Mapping[int, int]) -> list[list[int]]:
    """The columns of each conjunct, and of the narrow subformulas of wide ones. `columns` gives each bit's."""
    scopes: dict[int, None] = {}
    for formula in formulas:
        gates, mentioned = formula.gates, list[int]()
        for op, args, data in gates:
            below = 1 << columns[data] if op == "bit" else 0
            for arg in args:
                below |= mentioned[arg]
            mentioned.append(below)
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
            elif op in ("and", "or") and len(args) == 2 and not premise and _has_one_column(mentioned, args):
                # "a -> b and c" is the two conjuncts "a -> b" and "a -> c".
                literal, rest = args if mentioned[args[0]].bit_count() == 1 else args[::-1]
                pending.append((rest, positive, mentioned[literal]))
            else:
                scopes[mentioned[index] | premise] = None
                wide.append(index)
        inside = set(wide)
        for index in range(max(wide, default=0), 0, -1):
            if index in inside and mentioned[index].bit_count() > MOST_NARROW:
                inside.update(gates[index].args)
                narrow = [mentioned[arg] for arg in gates[index].args if mentioned[arg].bit_count() <= MOST_NARROW]
                scopes.update(dict.fromkeys(narrow))
    return [list(members(scope)) for scope in scopes if scope.bit_count() > 1]


def _has_one_column(mentioned: list[int], args: tuple[int, ...]) -> bool:
    return any(mentioned[arg].bit_count() == 1 for arg in args)
