"""A growing table of circuit nodes, with the assignments that each one accepts.

An assignment of a vtree node's bits is an integer, with the leftmost leaf as its highest digit.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable
from itertools import accumulate, chain, pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np

from psddlogic.circuits.circuit import Circuit
from psddlogic.vtrees.tree import Tree

T = TypeVar("T")
Element: TypeAlias = tuple[int, int]
Recursion: TypeAlias = Generator[Any, Any, T]


def unwind(call: Recursion[T]) -> T:
    """Run a generator that yields its recursive calls, so that a vtree's depth needs no stack."""
    calls, result = [call], None
    while True:
        try:
            calls.append(calls[-1].send(result))
            result = None
        except StopIteration as returned:
            calls.pop()
            if not calls:
                return returned.value  # type: ignore[no-any-return]
            result = returned.value


class CircuitBuilder:
    """Nodes as lists of elements, numbered as in a `Circuit`."""

    def __init__(self, tree: Tree[int]) -> None:
        self.tree = tree
        self.unit = 2 * len(tree.leaves)
        self.elements: list[list[Element]] = [[] for _ in range(self.unit + 1)]
        self.widths = [(v - first) // 2 + 1 for v, first in enumerate(tree.first)]
        self._assignments = {literal: [literal % 2] for literal in range(self.unit)}
        self._formulas: dict[tuple[int, tuple[int, ...]], int] = {}

    @classmethod
    def of(cls, circuit: Circuit) -> CircuitBuilder:
        """The nodes of a circuit."""
        diagram = cls(circuit.tree)
        pairs = list(zip(circuit.prime.tolist(), circuit.sub.tolist(), strict=True))
        diagram.elements = [pairs[start:end] for start, end in pairwise(circuit.start.tolist())]
        return diagram

    def add(self, elements: list[Element]) -> int:
        """A new node."""
        self.elements.append(elements)
        return len(self.elements) - 1

    def circuit(self) -> Circuit:
        """The circuit whose root is the last node."""
        start = np.fromiter(accumulate(map(len, self.elements), initial=0), np.int64)
        pairs = np.fromiter(chain.from_iterable(chain.from_iterable(self.elements)), np.int32)
        return Circuit(self.tree, start, pairs[0::2], pairs[1::2])

    def is_decision(self, node: int) -> bool:
        """Whether a node is neither a literal nor a terminal."""
        return node > self.unit and self.elements[node][0][1] != self.unit

    def counts(self) -> list[int]:
        """Each node's number of assignments."""
        counts = [1] * (self.unit + 1)
        for elements in self.elements[self.unit + 1 :]:
            counts.append(sum(counts[prime] * counts[sub] for prime, sub in elements))
        return counts

    def places(self) -> list[int]:
        """Each node's vtree node."""
        places = [self.tree.leaf_of[literal // 2] for literal in range(self.unit)] + [-1]
        for (prime, sub), *_ in self.elements[self.unit + 1 :]:
            places.append(places[prime] if sub == self.unit else self.tree.parent[places[prime]])
        return places

    def assignments(self, node: int, v: int) -> Recursion[list[int]]:
        """The assignments that a node at vtree node `v` accepts, in order."""
        if node not in self._assignments:
            found: list[int] = []
            for prime, sub in self.elements[node]:
                if sub == self.unit:
                    found.append(prime % 2)
                    continue
                lefts = yield self.assignments(prime, self.tree.left[v])
                rights = yield self.assignments(sub, self.tree.right[v])
                shift = self.widths[self.tree.right[v]]
                found += [left << shift | right for left in lefts for right in rights]
            self._assignments[node] = sorted(found)
        return self._assignments[node]

    def disjunction(self, assignments: Iterable[int], v: int) -> Recursion[int]:
        """The compressed node at `v` that accepts exactly the assignments, which are in order."""
        key = v, tuple(assignments)
        if key not in self._formulas:
            if (bit := self.tree.nodes[v]) is not None:
                literals = [2 * bit + value for value in key[1]]
                node = literals[0] if len(literals) == 1 else self.add([(x, self.unit) for x in literals])
            else:
                elements = []
                for rights, lefts in self._partition(key[1], self.widths[self.tree.right[v]]).items():
                    prime = yield self.disjunction(lefts, self.tree.left[v])
                    elements.append((prime, (yield self.disjunction(rights, self.tree.right[v]))))
                node = self.add(elements)
            self._formulas[key] = node
        return self._formulas[key]

    @staticmethod
    def _partition(assignments: Iterable[int], shift: int) -> dict[tuple[int, ...], list[int]]:
        """Left assignments, grouped by the right assignments that they allow."""
        allowed: dict[int, list[int]] = {}
        for assignment in assignments:
            allowed.setdefault(assignment >> shift, []).append(assignment & ((1 << shift) - 1))
        groups: dict[tuple[int, ...], list[int]] = {}
        for left, rights in allowed.items():
            groups.setdefault(tuple(rights), []).append(left)
        return groups
