"""Levels of contexts as a circuit over bits.

Each column's bits form a subtree of their own, on the left of the vtree's spine. So a context is one node, and the
primes for ranges of codes are shared by all contexts.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from psddlogic.arrays import Floats, Offsets, sum_by
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.literals import negation
from psddlogic.circuits.queries.likelihood import expected_counts
from psddlogic.learning.chain.growth import ColumnLevel
from psddlogic.learning.chain.halving import halving
from psddlogic.learning.sample import Sample
from psddlogic.logic.schema import Schema
from psddlogic.vtrees.shapes import balanced
from psddlogic.vtrees.tree import Tree

_FIXED = 1e15  # Multiplies the pseudocounts inside a prime, which no rows should change.


@dataclass(frozen=True, eq=False)
class CountedCircuit:
    """A circuit whose parameters are counts of rows plus pseudocounts."""

    circuit: Circuit
    pseudocounts: Floats
    counts: Floats

    @property
    def log_theta(self) -> Floats:
        """The parameters."""
        owners, padded = self.circuit.owners(), self.counts + self.pseudocounts
        return np.log(padded / sum_by(owners, padded)[owners])

    def recounted(self, sample: Sample) -> CountedCircuit:
        """With the counts of other rows, which are expected counts if cells are missing."""
        return replace(self, counts=expected_counts(self.circuit, self.log_theta, sample.rows, sample.weights)[0])


def chain_tree(schema: Schema, order: Sequence[int]) -> Tree[int]:
    """The tree over bits for an order of the columns."""
    nodes = [node for column in order for node in balanced(schema.bits(column)).nodes]
    return Tree([*nodes, *[None] * (len(order) - 1)])


class _Nodes:
    """The sums made so far, as parts of the circuit's arrays."""

    def __init__(self, unit: int) -> None:
        self.unit, self.n = unit, unit + 1
        self._parts: list[tuple[Any, ...]] = []
        self._single: list[tuple[int, int, float]] = []  # Elements of sums added one at a time, since the last part.
        self._widths: list[int] = []

    def add(self, *elements: tuple[int, int, float]) -> int:
        """A sum with fixed parameters, in proportion to the last entry of each element."""
        self._single += elements
        self._widths.append(len(elements))
        self.n += 1
        return self.n - 1

    def add_many(self, owners: Offsets, primes: Offsets, subs: Offsets, amounts: Floats) -> Offsets:
        """A sum for each run of equal `owners`. `amounts` has the pseudocounts and counts of the elements."""
        self._flush()
        widths = np.unique(owners, return_counts=True)[1]
        self._parts.append((widths, primes, subs, *amounts))
        self.n += len(widths)
        return np.arange(self.n - len(widths), self.n)

    def _flush(self) -> None:
        if self._single:
            primes, subs, shares = map(np.array, zip(*self._single, strict=True))
            self._parts.append((self._widths, primes, subs, _FIXED * shares, np.zeros(len(subs))))
            self._single, self._widths = [], []

    def finish(self, tree: Tree[int]) -> CountedCircuit:
        """The circuit whose root is the last sum."""
        self._flush()
        widths, primes, subs, pseudocounts, counts = map(np.concatenate, zip(*self._parts, strict=True))
        start = np.concatenate([np.zeros(self.unit + 2, np.int64), widths.cumsum()])
        return CountedCircuit(Circuit(tree, start, primes, subs), pseudocounts, counts)


class _Ranges:
    """The shared nodes of one column, each made on first need."""

    def __init__(self, nodes: _Nodes, literals: range, frequencies: Floats) -> None:
        self.nodes, self._literals, self.is_one_bit = nodes, literals, literals.step == 1
        self.low, high, self.left, self.right, self._parent = (field.tolist() for field in halving(len(frequencies)))
        self._masses = [float(frequencies[a:b].sum()) for a, b in zip(self.low, high, strict=True)]
        self._made: dict[tuple[int, bool], int] = {}

    def node(self, at: int, is_inside: bool) -> int:
        """The node over a range's bits which says that the code is in that range, or that it is not."""
        if (left := self.left[at]) < 0:
            literal = self._literals[self.low[at]]
            return literal if is_inside else int(negation(literal))
        if (at, is_inside) not in self._made:
            right = self.right[at]
            if self.is_one_bit:
                elements = [(self.node(half, True), self.nodes.unit, self._masses[half]) for half in (left, right)]
            elif is_inside:
                elements = [(*self.pair(half, self.node(half, True)), self._masses[half]) for half in (left, right)]
            else:
                elements = [(self.node(left, False), self.node(right, False), 1.0)]
            self._made[at, is_inside] = self.nodes.add(*elements)
        return self._made[at, is_inside]

    def pair(self, half: int, inside: Any) -> tuple[Any, Any]:
        """The prime and sub of an element in which the code is in one half, as the node `inside` describes."""
        parent = self._parent[half]
        if self.is_one_bit:
            return inside, self.nodes.unit
        if self.left[parent] == half:
            return inside, self.node(self.right[parent], False)
        return self.node(self.left[parent], False), inside

    def prime(self, at: int) -> int:
        """The node over all of the column's bits which says that the code is in a range."""
        node = self.node(at, True)
        while self._parent[at] >= 0 and not self.is_one_bit:
            node, at = self.nodes.add((*self.pair(at, node), 1.0)), self._parent[at]
        return node


def assemble(
    schema: Schema, order: Sequence[int], levels: list[ColumnLevel], frequencies: list[Floats]
) -> CountedCircuit:
    """The circuit of some levels. Within a range, codes follow their column's `frequencies`."""
    nodes, below = _Nodes(schema.n_literals), None
    for column, level, column_frequencies in zip(order[::-1], levels[::-1], frequencies[::-1], strict=True):
        ranges = _Ranges(nodes, schema.state_literals(column), column_frequencies)
        amounts = np.array([level.pseudocounts, level.counts])
        if below is None:
            below = _last_contexts(ranges, level, amounts)
        else:
            used, which = np.unique(level.ranges, return_inverse=True)
            primes = np.array([ranges.prime(at) for at in used.tolist()])[which]
            below = nodes.add_many(level.owners, primes, below[level.targets], amounts)
    if nodes.n == nodes.unit + 1 and below is not None:  # The root must be a sum.
        nodes.add((int(below[0]), nodes.unit, 1.0))
    return nodes.finish(chain_tree(schema, order))


class _RangeNodes(NamedTuple):
    """Some contexts, with the node and the total pseudocount and count that each has over one range."""

    contexts: Offsets
    nodes: Offsets
    amounts: Floats


def _last_contexts(ranges: _Ranges, level: ColumnLevel, amounts: Floats) -> Offsets:
    """The last column has no sub beside it, so each of its contexts is a tree of nodes over its own bits."""
    by_range = np.argsort(level.ranges, kind="stable")
    bounds = level.ranges[by_range].searchsorted(np.arange(len(ranges.low) + 1))
    done: list[_RangeNodes] = []
    for at, halves in enumerate(zip(ranges.left, ranges.right, strict=True)):
        whole = by_range[bounds[at] : bounds[at + 1]]  # The elements that keep this range whole share one node.
        shared = ranges.node(at, True) if len(whole) else 0
        parts = [_RangeNodes(level.owners[whole], np.full(len(whole), shared), amounts[:, whole])]
        used = [half for half in halves if half >= 0 and len(done[half].contexts)]
        if used:  # Each context that splits the range gets a sum over its halves.
            sides = [np.broadcast_arrays(*ranges.pair(half, done[half].nodes)) for half in used]
            owners, _, in_halves = _joined([done[half] for half in used])
            order, (distinct, which) = np.argsort(owners, kind="stable"), np.unique(owners, return_inverse=True)
            primes, subs = np.concatenate(sides, axis=1)[:, order]
            sums = ranges.nodes.add_many(owners[order], primes, subs, in_halves[:, order])
            parts.append(_RangeNodes(distinct, sums, np.array([sum_by(which, line) for line in in_halves])))
        done.append(_joined(parts))
    return done[-1].nodes[done[-1].contexts.argsort()]


def _joined(parts: list[_RangeNodes]) -> _RangeNodes:
    return _RangeNodes(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))
