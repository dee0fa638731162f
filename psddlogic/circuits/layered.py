"""A circuit stored as one set of arrays for each vtree node, called a level.

The learner copies and merges all the nodes of a level at once, which the flat `Circuit` cannot do cheaply. A *position*
is a bit's place among the vtree's leaves, from left to right.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from psddlogic.arrays import Bits, Flags, Floats, Offsets, Words, ranges, sum_by
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.literals import literal_of, truth_of
from psddlogic.circuits.rows import Rows, pack, unpack
from psddlogic.vtrees.tree import Tree

_ROUTING_CELLS = 1 << 30  # Routing holds a bit for each element and row. This many take 128 MB.


@dataclass(frozen=True, eq=False)
class Level:
    """The circuit's nodes at one vtree node, and their elements.

    The level covers the positions from `low` up to `high`. Node `n` has the elements from `start[n]` up to
    `start[n + 1]`. Each element leads to node `prime` of level `left` and node `sub` of level `right`.

    A left child that is a leaf has no level of its own. Then `left` is None, the level *decides* the bit at `low`, and
    `prime` is that bit's value, false first. If `right` is None too, the nodes are terminals.
    """

    low: int
    high: int
    left: int | None
    right: int | None
    start: Offsets
    prime: Offsets
    sub: Offsets

    @property
    def n_nodes(self) -> int:
        """The number of nodes."""
        return len(self.start) - 1

    @cached_property
    def widths(self) -> Offsets:
        """For each node, its number of elements."""
        return self.start[1:] - self.start[:-1]

    @cached_property
    def owners(self) -> Offsets:
        """For each element, its node."""
        return np.arange(self.n_nodes).repeat(self.widths)

    @property
    def chooses_prime(self) -> bool:
        """Whether some node has several primes over more than one bit."""
        return self.left is not None and len(self.prime) > self.n_nodes

    def select(self, nodes: Offsets) -> tuple[Level, Offsets]:
        """The level with a copy of each of these nodes, and the element that each of its elements copies."""
        _, elements = ranges(self.start[nodes], self.start[nodes + 1])
        start = np.concatenate([[0], self.widths[nodes].cumsum()])
        return replace(self, start=start, prime=self.prime[elements], sub=self.sub[elements]), elements

    def children(self) -> list[tuple[int, Offsets]]:
        """Each level below, with the node there that each element leads to."""
        return [(i, nodes) for i, nodes in ((self.left, self.prime), (self.right, self.sub)) if i is not None]


@dataclass(frozen=True, eq=False)
class LayeredCircuit:
    """Levels in preorder, so that parents come first and bits are decided from left to right."""

    tree: Tree[int]
    levels: Sequence[Level]

    @classmethod
    def of(cls, circuit: Circuit) -> LayeredCircuit:
        """The levels of a satisfiable circuit with exclusive primes."""
        tree, levels = circuit.tree, list[Level]()
        n_levels = [1] * len(tree.nodes)
        for v, (left, right) in enumerate(zip(tree.left, tree.right, strict=True)):
            if left >= 0:
                n_levels[v] += n_levels[right] + (n_levels[left] if tree.width(left) > 1 else 0)
        values = _leaf_values(circuit)
        pending = [(tree.root, np.array([circuit.root]))]
        while pending:
            v, nodes = pending.pop()
            left, right, here = tree.left[v], tree.right[v], len(levels)
            owners, primes, subs = np.arange(len(nodes)), nodes, nodes
            if left >= 0:
                owners, elements = ranges(circuit.start[nodes], circuit.start[nodes + 1])
                primes, subs = circuit.prime[elements].astype(np.int64), circuit.sub[elements]
                below, subs = np.unique(subs, return_inverse=True)
                pending.append((right, below))
            if left >= 0 and tree.width(left) > 1:
                below, primes = np.unique(primes, return_inverse=True)
                pending.append((left, below))
                sides: tuple[int | None, int | None] = here + 1, here + 1 + n_levels[left]
            else:
                chosen, primes = np.nonzero(values[primes])
                order = np.argsort(2 * owners[chosen] + primes)
                owners, primes, subs = owners[chosen[order]], primes[order], subs[chosen[order]]
                sides = None, (here + 1 if left >= 0 else None)
            start = np.searchsorted(owners, np.arange(len(nodes) + 1))
            levels.append(Level(tree.low[v], tree.high[v], *sides, start, primes, subs))
        return cls(tree, levels)

    @cached_property
    def order(self) -> Offsets:
        """The bit at each position."""
        return np.array(self.tree.leaves)

    @cached_property
    def has_compound_primes(self) -> bool:
        """Whether some level chooses among primes over several bits. Rows then cannot be drawn bit by bit."""
        return any(level.chooses_prime for level in self.levels)

    @cached_property
    def influence_end(self) -> Offsets:
        """For each position `i`, the end of the run of later positions that this structure can make depend on `i`."""
        ends = np.zeros(len(self.order), np.int64)
        for level in self.levels:
            if level.left is None or level.chooses_prime:
                decided = ends[level.low : level.low + 1 if level.left is None else self.levels[level.left].high]
                np.maximum(decided, level.high, out=decided)
        return ends

    @property
    def n_elements(self) -> int:
        """The number of elements at all levels."""
        return sum(len(level.prime) for level in self.levels)

    def arrange(self, rows: Rows) -> Bits:
        """Complete rows as an array of positions by rows."""
        return unpack(rows.literals[literal_of(self.order, 1)], rows.n).view(np.int8)

    def counts(self, routes: Sequence[Offsets], weights: Floats) -> list[Floats]:
        """For each level, the weight of the rows that take each element."""
        return [sum_by(taken, weights, len(x.prime)) for x, taken in zip(self.levels, routes, strict=True)]

    def route(self, bits: Bits) -> list[Offsets]:
        """For each level, the element that each row takes. `bits` comes from `arrange`, and its rows are valid."""
        step = max(64, _ROUTING_CELLS // self.n_elements) if self.has_compound_primes else bits.shape[1]
        parts = [self._route(bits[:, first : first + step]) for first in range(0, bits.shape[1], step)]
        return [np.concatenate(elements) for elements in zip(*parts, strict=True)]

    def _route(self, bits: Bits) -> list[Offsets]:
        holds = self._truth(bits) if self.has_compound_primes else {}
        rows = np.arange(bits.shape[1])
        reached, routes = {0: np.zeros_like(rows)}, []
        for index, level in enumerate(self.levels):
            nodes = reached.pop(index)
            elements = level.start[nodes]
            if level.left is None:
                elements += level.prime[elements] != bits[level.low]
            elif level.chooses_prime:
                searching = rows
                while len(searching):
                    octets = holds[index].view(np.uint8)[elements[searching], searching >> 3]
                    searching = searching[(octets >> (searching & 7)) & 1 == 0]
                    elements[searching] += 1
            reached.update((child, targets[elements]) for child, targets in level.children())
            routes.append(elements.astype(np.min_scalar_type(len(level.prime))))
        return routes

    def _truth(self, bits: Bits) -> dict[int, Words]:
        """For each level that chooses a prime, a packed set for each element of the rows that satisfy it."""
        satisfied: dict[int, Words] = {}
        kept = {}
        for index, level in reversed(list(enumerate(self.levels))):
            factors = [satisfied.pop(child)[targets] for child, targets in level.children()]
            if level.left is None:
                factors.append(pack(bits[level.low] == np.arange(2)[:, None])[level.prime])
            holds = factors[0] & factors[-1]
            satisfied[index] = np.bitwise_or.reduceat(holds, level.start[:-1])
            if level.chooses_prime:
                kept[index] = holds
        return kept

    def flatten(self, numbers: Sequence[Floats]) -> Floats:
        """A number for each element, put in the order of the elements of `to_circuit`."""
        return np.concatenate([numbers[i][self._sums(i)[x.owners]] for i, x in enumerate(self.levels)][::-1])

    def _sums(self, index: int) -> Flags:
        """Which nodes of a level are sums. A terminal that allows one value is a literal, unless it is the root."""
        level = self.levels[index]
        return (level.widths > 1) | (level.right is not None or index == 0)

    def to_circuit(self) -> Circuit:
        """The flat circuit."""
        unit = 2 * len(self.order)
        nodes: dict[int, Offsets] = {}
        parts, n_nodes = [], unit + 1
        for index, level in reversed(list(enumerate(self.levels))):
            bit = self.order[level.low]
            primes = literal_of(bit, level.prime) if level.left is None else nodes[level.left][level.prime]
            subs = np.full_like(primes, unit) if level.right is None else nodes[level.right][level.sub]
            is_sum = self._sums(index)
            nodes[index] = np.where(is_sum, n_nodes + np.cumsum(is_sum) - 1, primes[level.start[:-1]])
            n_nodes += int(is_sum.sum())
            kept = is_sum[level.owners]
            parts.append((level.widths[is_sum], primes[kept], subs[kept]))
        widths, primes, subs = map(np.concatenate, zip(*parts, strict=True))
        start = np.concatenate([np.zeros(unit + 2, np.int64), np.cumsum(widths)])
        return Circuit(self.tree, start, primes.astype(np.int32), subs.astype(np.int32))


def _leaf_values(circuit: Circuit) -> Flags:
    """For each node at a leaf of the vtree, whether it allows false and whether it allows true."""
    values = np.zeros((circuit.n_nodes, 2), np.bool_)
    literals = np.arange(circuit.unit)
    values[literals, truth_of(literals)] = True
    terminal = circuit.sub == circuit.unit
    values[circuit.owners()[terminal], truth_of(circuit.prime[terminal])] = True
    return values
