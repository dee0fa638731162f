"""Expansion and compression in one pass from the root down (section 3 of Mattei et al., equations 3 to 5).

The paper gives each assignment of the left variables an element, whose sub is the formula restricted to that
assignment. It then merges some elements that have equal subs. The compiled circuit is completely compressed, so it has
every restriction already: it is the sub of the one prime that the assignment satisfies. The assignments that may merge
are therefore those of one compiled prime, and a `Policy` says which of them do.

An assignment is an integer with a binary digit for each leaf of a vtree node, the leftmost leaf highest.
"""

from __future__ import annotations

import math
from decimal import Decimal
from itertools import count
from typing import Protocol, TypeAlias

import numpy as np

from psddlogic.arrays import Offsets
from psddlogic.circuits.builder import CircuitBuilder, Recursion, unwind
from psddlogic.circuits.circuit import Circuit
from psddlogic.errors import TooLargeError

MAX_ELEMENTS = 2_000_000  # The default limit. Elements are Python tuples here, so this bounds time and memory.

AssignmentCounts: TypeAlias = dict[int, float]  # The weight of rows with each assignment.


class Policy(Protocol):
    """Decides which left assignments share an element. `rate` is its chance of merging, or None if unknown."""

    rate: float | None

    def groups(self, lefts: list[int], rights: dict[int, AssignmentCounts]) -> list[list[int]]:
        """A partition of `lefts`, which have the same sub. `rights` counts the right assignments seen with each."""


class AtRandom:
    """With probability `rate`, an assignment joins a uniformly chosen earlier group."""

    def __init__(self, rate: float, rng: np.random.Generator) -> None:
        self.rate: float | None = rate
        self._draws = (draw for _ in count() for draw in rng.random(256).tolist())

    def groups(self, lefts: list[int], rights: dict[int, AssignmentCounts]) -> list[list[int]]:
        """A random partition."""
        groups = [lefts[:1]]
        for left in lefts[1:]:
            if self.rate and next(self._draws) < self.rate:
                groups[int(next(self._draws) * len(groups))].append(left)
            else:
                groups.append([left])
        return groups


def expand(base: Circuit, policy: Policy, limit: int, rows: AssignmentCounts | None = None) -> Circuit:
    """The tree that a policy makes of a compiled circuit. `rows` are for policies that consult data."""
    formulas, tree = CircuitBuilder.of(base), CircuitBuilder(base.tree)
    if not formulas.is_decision(base.root):
        return base
    Expansion(formulas, tree, policy, limit).run(base.root, base.tree.root, rows or {})
    return tree.circuit()


class Expansion:
    """Grows trees in `target` from the compressed nodes of `formulas`."""

    def __init__(self, formulas: CircuitBuilder, target: CircuitBuilder, policy: Policy, limit: int) -> None:
        self._formulas, self._target, self._policy, self._limit = formulas, target, policy, limit
        self._size = 0

    def run(self, formula: int, v: int, rows: AssignmentCounts) -> int:
        """The tree for the formula at vtree node `v`, unless it would pass the limit."""
        rate = self._policy.rate
        size, widest = forecast(self._formulas, formula, 1 if rate is None else rate)
        # A random tree's size varies, so its forecast only refuses what is far out of reach.
        if size > self._limit * (1 if rate in (0, 1, None) else 10):
            raise self._too_large(("" if rate in (0, 1) else "at least about ") + _rounded(size))
        if widest > self._limit and rate != 1:
            raise TooLargeError(
                f"One node would have to sort {_rounded(widest)} left assignments, past the limit of "
                f"{self._limit:,}. Use PSDD.compressed or learn, or a vtree with smaller left subtrees."
            )
        return unwind(self._grow(formula, v, rows))

    def _grow(self, formula: int, v: int, rows: AssignmentCounts) -> Recursion[int]:
        """The node for a formula. Recursive calls are yielded to `unwind`, since a vtree can be very deep."""
        formulas, tree = self._formulas, self._formulas.tree
        if not formulas.is_decision(formula):
            return formula if formula < formulas.unit else self._add(formulas.elements[formula])
        left, right = tree.left[v], tree.right[v]
        rights = _halves(rows, tree.width(right))
        elements = []
        for prime, sub in formulas.elements[formula]:
            if self._policy.rate == 1:  # Complete compression need not list the assignments.
                elements.append(((yield self._grow(prime, left, {})), (yield self._grow(sub, right, {}))))
                continue
            # The prime's assignments are the primes of equation 3 whose restriction is `sub`.
            for group in self._policy.groups((yield formulas.assignments(prime, left)), rights):
                seen = {x: rights[x] for x in group if x in rights}
                merged = yield formulas.disjunction(group, left)  # Equation 5.
                new_prime = yield self._grow(merged, left, {x: sum(seen[x].values()) for x in seen})
                elements.append((new_prime, (yield self._grow(sub, right, pooled(*seen.values())))))
        return self._add(elements)

    def _add(self, elements: list[tuple[int, int]]) -> int:
        self._size += len(elements)
        if self._size > self._limit:
            raise self._too_large(f"more than {self._limit:,}")
        return self._target.add(elements)

    def _too_large(self, size: str) -> TooLargeError:
        return TooLargeError(
            f"The structure would have {size} elements, and the limit (max_elements) is {self._limit:,}. Use "
            "PSDD.compressed, learn, or PSDD.random with more compression."
        )


def forecast(formulas: CircuitBuilder, root: int, rate: float) -> tuple[int, int]:
    """The size of a node's tree at a rate of compression, and the most assignments that one prime has.

    The size is exact at rates 0 and 1. In between it is a lower bound on the expected size.
    """
    counts, places = formulas.counts(), formulas.places()
    sizes: list[Decimal] = [Decimal(0)] * (root + 1)
    widest, apart = 1, Decimal(1 - rate)
    for node in range(formulas.unit + 1, root + 1):
        if not formulas.is_decision(node):
            sizes[node] = Decimal(len(formulas.elements[node]))
            continue
        for prime, sub in formulas.elements[node]:
            prime_size = sizes[prime] if rate == 1 else formulas.tree.width(places[prime]) - 1
            sizes[node] += (1 + (counts[prime] - 1) * apart) * (1 + prime_size + sizes[sub])
            widest = max(widest, counts[prime])
    return math.floor(sizes[root]), widest


def pooled(*tables: AssignmentCounts) -> AssignmentCounts:
    """The sum of tables of counts."""
    if len(tables) == 1:
        return tables[0]
    total: AssignmentCounts = {}
    for table in tables:
        for assignment, weight in table.items():
            total[assignment] = total.get(assignment, 0) + weight
    return total


def with_own_terminals(circuit: Circuit) -> Circuit:
    """The circuit with a copy of a true terminal for each element that uses it, so each has its own parameter."""
    first, unit = circuit.unit + 1, circuit.unit
    terminal = np.zeros(circuit.n_nodes, np.bool_)
    terminal[first:-1] = circuit.sub[circuit.start[first:-2]] == unit
    kept = ~terminal[circuit.owners()]
    children: Offsets = np.stack([circuit.prime[kept], circuit.sub[kept]])
    copied = terminal[children]
    # The copies come first among the sums, and the decision nodes follow in their old order.
    literals = circuit.prime[circuit.start[children[copied]][:, None] + np.arange(2)].ravel()
    n_copies = len(literals) // 2
    moved = np.cumsum(~terminal) - 1 + n_copies * (np.arange(circuit.n_nodes) >= first)
    children = moved[children]
    children[copied] = first + np.arange(n_copies)
    sizes = np.diff(circuit.start)[first:][~terminal[first:]]
    start = np.cumsum(np.concatenate([np.zeros(first + 1, np.int64), np.full(n_copies, 2), sizes]))
    primes, subs = np.append(literals, children[0]), np.append(np.full_like(literals, unit), children[1])
    return Circuit(circuit.tree, start, primes, subs)


def _halves(rows: AssignmentCounts, shift: int) -> dict[int, AssignmentCounts]:
    """For each left assignment, the counts of the right assignments that come with it."""
    halves: dict[int, AssignmentCounts] = {}
    for assignment, weight in rows.items():
        halves.setdefault(assignment >> shift, {})[assignment & ((1 << shift) - 1)] = weight
    return halves


def _rounded(number: int) -> str:
    return f"{number:,}" if number < 10**15 else f"{Decimal(number):.2e}"
