"""Formulas rewritten as clauses, where that keeps them short, and unit propagation over clauses.

A literal is `2 * variable + value`, and sets of literals or of clauses are the bits of an integer.
A long clause has three literals or more.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, TypeAlias

from psddlogic.vtrees.bitsets import members

Gates: TypeAlias = Sequence[tuple[str, tuple[int, ...], Any]]  # A formula's gates, as plain tuples.
Residual: TypeAlias = tuple[int, int]  # The long clauses not yet satisfied, and the literals still possible.

# "At most one of n" takes about n * n / 2 clauses, so it is rewritten only up to this n.
MOST_PAIRWISE = 40


def clauses_of(formulas: Iterable[Gates], variables: Mapping[int, int]) -> list[list[int]] | None:
    """The formulas as sorted clauses over each bit's variable, or None if that would make them much longer."""
    clauses: list[list[int]] = []
    for gates in formulas:
        if not _expand(gates, variables, clauses):
            return None
    distinct = map(set, clauses)
    return [sorted(clause) for clause in distinct if len({literal >> 1 for literal in clause}) == len(clause)]


def _expand(gates: Gates, variables: Mapping[int, int], clauses: list[list[int]]) -> bool:
    """Add one formula's clauses, if each of its disjunctions has at most one part that is not a literal."""
    allowance = 100 + 10 * len(gates)  # Distributing may lengthen the formula about tenfold.
    pending: list[tuple[list[int], list[tuple[int, bool]]]] = [([], [(len(gates) - 1, True)])]
    while pending:
        clause, parts = pending.pop()
        conjunction: tuple[tuple[int, ...], bool] | None = None
        while parts:
            index, positive = parts.pop()
            op, args, data = gates[index]
            allowance -= 1
            if op == "bit":
                clause.append(2 * variables[data] + positive)
            elif op == "not":
                parts.append((args[0], not positive))
            elif op == ("or" if positive else "and"):
                parts += [(arg, positive) for arg in args]
            elif op in ("and", "or") and conjunction is None:
                conjunction = args, positive
            elif op == "count" and index == len(gates) - 1 and data in ((0, 1), (1, 1)) and len(args) <= MOST_PAIRWISE:
                pending += [([], [(a, False), (b, False)]) for a, b in combinations(args, 2)]
                pending += [([], [(arg, True) for arg in args])] * data[0]
                allowance += 2 * len(args) ** 2
                conjunction = (), True
            else:
                return False
            if allowance < 0:
                return False
        if conjunction is None:
            clauses.append(clause)
        else:
            allowance -= len(clause) * len(conjunction[0])
            if allowance < 0:
                return False
            pending += [([*clause], [(arg, conjunction[1])]) for arg in conjunction[0]]
    return True


class Propagator:
    """Unit propagation. `steps` counts its work."""

    def __init__(self, clauses: Iterable[Sequence[int]], n_variables: int) -> None:
        self.steps = 0
        self._excludes = [1 << (literal ^ 1) for literal in range(2 * n_variables)]  # What a true literal rules out.
        self._occurs = [0] * (2 * n_variables)  # For each literal, the long clauses that have it.
        self._long: list[int] = []
        self._false = 0  # The literals that unit clauses rule out.
        for clause in clauses:
            if len(clause) == 1:
                self._false |= 1 << (clause[0] ^ 1)
            elif len(clause) == 2:
                self._excludes[clause[0] ^ 1] |= 1 << (clause[1] ^ 1)
                self._excludes[clause[1] ^ 1] |= 1 << (clause[0] ^ 1)
            else:
                for literal in clause:
                    self._occurs[literal] |= 1 << len(self._long)
                self._long.append(sum(1 << literal for literal in clause))

    def start(self) -> Residual | None:
        """The residual before any decision, or None if that is a conflict already."""
        return self.exclude(((1 << len(self._long)) - 1, (1 << len(self._occurs)) - 1), self._false)

    def touching(self, variable: int) -> int:
        """The long clauses that mention a variable."""
        return self._occurs[2 * variable] | self._occurs[2 * variable + 1]

    def exclude(self, residual: Residual, false: int) -> Residual | None:
        """The residual once some literals are false, with all that follows, or None on a conflict."""
        active, possible = residual
        occurs, excludes, long = self._occurs, self._excludes, self._long
        while false := false & possible:
            shortened = 0
            while false:
                literal = false.bit_length() - 1
                if not possible >> (literal ^ 1) & 1:
                    return None
                possible ^= 1 << literal
                false = (false | excludes[literal ^ 1]) & possible
                active &= ~occurs[literal ^ 1]
                shortened |= occurs[literal]
                self.steps += 1
            for clause in members(shortened & active):
                if not (left := long[clause] & possible):
                    return None
                if not left & (left - 1):
                    false |= 1 << ((left.bit_length() - 1) ^ 1)
                self.steps += 1
        return active, possible
