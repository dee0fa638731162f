"""The circuit as Python lists: the form for making one node by node, and for reading one in plain Python.

A `Circuit` is frozen arrays, which suit kernels but cannot grow, and are slow to index one item at a time. A builder
numbers its nodes in the same way, and converts with `CircuitBuilder.of` and `circuit()`.

An assignment of the bits below a vtree node is an integer, with the leftmost leaf as its highest binary digit.
"""

from __future__ import annotations

from collections.abc import Generator, Iterable
from itertools import accumulate, chain, pairwise
from typing import Any, TypeAlias, TypeVar

import numpy as np

from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.queries.logical import model_counts
from psddlogic.vtrees.tree import Tree

T = TypeVar("T")
Element: TypeAlias = tuple[int, int]  # A prime and a sub.
Recursion: TypeAlias = Generator[Any, Any, T]


def unwind(call: Recursion[T]) -> T:
    """The result of a recursive function written as a generator, which yields each call and is sent its result.

    The calls wait on a list, so that a deep vtree cannot overflow Python's stack.
    """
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
        self._assignments: dict[int, list[int]] = {}
        self._disjunctions: dict[tuple[int, tuple[int, ...]], int] = {}

    @classmethod
    def of(cls, circuit: Circuit) -> CircuitBuilder:
        """The nodes of a circuit."""
        builder = cls(circuit.tree)
        pairs = list(zip(circuit.prime.tolist(), circuit.sub.tolist(), strict=True))
        builder.elements = [pairs[start:end] for start, end in pairwise(circuit.start.tolist())]
        return builder

    def add(self, elements: list[Element]) -> int:
        """Add a sum of these elements, and return its number."""
        self.elements.append(elements)
        return len(self.elements) - 1

    def true_terminal(self, bit: int) -> int:
        """A new node that accepts both values of a bit."""
        return self.add([(2 * bit, self.unit), (2 * bit + 1, self.unit)])

    def circuit(self) -> Circuit:
        """The circuit whose root is the last node."""
        start = np.fromiter(accumulate(map(len, self.elements), initial=0), np.int64)
        pairs = np.fromiter(chain.from_iterable(chain.from_iterable(self.elements)), np.int32)
        return Circuit(self.tree, start, pairs[0::2], pairs[1::2])

    def is_decision(self, node: int) -> bool:
        """Whether a node is neither a literal nor a terminal."""
        return node > self.unit and self.elements[node][0][1] != self.unit

    def counts(self) -> list[int]:
        """Each node's number of models."""
        return model_counts(self.circuit())

    def places(self) -> list[int]:
        """Each node's vtree node."""
        places = [self.tree.leaf_of[literal // 2] for literal in range(self.unit)] + [-1]
        for (prime, sub), *_ in self.elements[self.unit + 1 :]:
            places.append(places[prime] if sub == self.unit else self.tree.parent[places[prime]])
        return places

    def assignments(self, node: int, v: int) -> Recursion[list[int]]:
        """The models of a node at vtree node `v`, as assignments in increasing order. Run it with `unwind`."""
        if node < self.unit:
            return [node % 2]
        if node not in self._assignments:
            models: list[int] = []
            for prime, sub in self.elements[node]:
                if sub == self.unit:
                    models.append(prime % 2)
                    continue
                lefts = yield self.assignments(prime, self.tree.left[v])
                rights = yield self.assignments(sub, self.tree.right[v])
                shift = self.tree.width(self.tree.right[v])
                models += [left << shift | right for left in lefts for right in rights]
            self._assignments[node] = sorted(models)
        return self._assignments[node]

    def disjunction(self, assignments: Iterable[int], v: int) -> Recursion[int]:
        """The compressed node at `v` whose models are the assignments, which must increase. Run it with `unwind`."""
        key = v, tuple(assignments)
        if key not in self._disjunctions:
            if (bit := self.tree.nodes[v]) is not None:
                literals = [2 * bit + value for value in key[1]]
                node = literals[0] if len(literals) == 1 else self.add([(x, self.unit) for x in literals])
            else:
                elements = []
                for rights, lefts in self._partition(key[1], self.tree.width(self.tree.right[v])).items():
                    prime = yield self.disjunction(lefts, self.tree.left[v])
                    elements.append((prime, (yield self.disjunction(rights, self.tree.right[v]))))
                node = self.add(elements)
            self._disjunctions[key] = node
        return self._disjunctions[key]

    @staticmethod
    def _partition(assignments: Iterable[int], shift: int) -> dict[tuple[int, ...], list[int]]:
        """Left halves of the assignments, grouped by the right halves that they occur with. Those have `shift` bits."""
        allowed: dict[int, list[int]] = {}
        for assignment in assignments:
            allowed.setdefault(assignment >> shift, []).append(assignment & ((1 << shift) - 1))
        groups: dict[tuple[int, ...], list[int]] = {}
        for left, rights in allowed.items():
            groups.setdefault(tuple(rights), []).append(left)
        return groups
