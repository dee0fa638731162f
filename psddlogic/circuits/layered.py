"""A circuit laid out one vtree level at a time, which is the form that the learner expands and compresses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from psddlogic.arrays import Bits, Flags, Floats, Offsets, Words, sum_by
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.rows import Rows, pack, unpack
from psddlogic.vtrees.tree import Tree

_ROUTING_CELLS = 1 << 30  # The most pairs of an option and a row whose truth is held at once.


@dataclass(frozen=True, eq=False)
class Level:
    """The decision nodes (states) of one vtree node, and their elements (options).

    The level covers the bits from position `low` up to `high`, counted along the vtree's leaves. State `s` has
    the options from `start[s]` up to `start[s + 1]`. Each leads to state `prime` of level `left` and state
    `sub` of level `right`. A level with no `left` decides the bit at `low`, and `prime` is that bit's value,
    false first. A level with no `right` either is a terminal.
    """

    low: int
    high: int
    left: int | None
    right: int | None
    start: Offsets
    prime: Offsets
    sub: Offsets

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self.start) - 1

    @cached_property
    def widths(self) -> Offsets:
        """For each state, its number of options."""
        return self.start[1:] - self.start[:-1]

    @cached_property
    def owners(self) -> Offsets:
        """For each option, its state."""
        return np.arange(self.n_states).repeat(self.widths)

    @property
    def chooses_prime(self) -> bool:
        """Whether some state has several primes over more than one bit."""
        return self.left is not None and len(self.prime) > self.n_states

    def select(self, states: Offsets) -> tuple[Level, Offsets]:
        """The level with a copy of each of these states, and the option that each of its options copies."""
        _, options = _ranges(self.start[states], self.start[states + 1])
        start = np.concatenate([[0], self.widths[states].cumsum()])
        return replace(self, start=start, prime=self.prime[options], sub=self.sub[options]), options

    def children(self) -> list[tuple[int, Offsets]]:
        """Each level below, with the state there that each option leads to."""
        return [(i, states) for i, states in ((self.left, self.prime), (self.right, self.sub)) if i is not None]


@dataclass(frozen=True, eq=False)
class LayeredCircuit:
    """Levels in preorder, so that parents come first and bits are decided from left to right."""

    tree: Tree[int]
    levels: Sequence[Level]

    @classmethod
    def of(cls, circuit: Circuit) -> LayeredCircuit:
        """The levels of a satisfiable circuit with exclusive primes."""
        tree, levels = circuit.tree, list[Level]()
        sizes = [(node - first) // 2 + 1 for node, first in enumerate(tree.first)]
        n_levels = [1] * len(sizes)
        for node, (left, right) in enumerate(zip(tree.left, tree.right, strict=True)):
            if left >= 0:
                n_levels[node] += n_levels[right] + (n_levels[left] if sizes[left] > 1 else 0)
        values = _leaf_values(circuit)
        pending = [(tree.root, 0, np.array([circuit.root]))]
        while pending:
            node, low, states = pending.pop()
            left, right, here = tree.left[node], tree.right[node], len(levels)
            owners, primes, subs = np.arange(len(states)), states, states
            if left >= 0:
                owners, elements = _ranges(circuit.start[states], circuit.start[states + 1])
                primes, subs = circuit.prime[elements].astype(np.int64), circuit.sub[elements]
                below, subs = np.unique(subs, return_inverse=True)
                pending.append((right, low + sizes[left], below))
            if left >= 0 and sizes[left] > 1:
                below, primes = np.unique(primes, return_inverse=True)
                pending.append((left, low, below))
                sides: tuple[int | None, int | None] = here + 1, here + 1 + n_levels[left]
            else:
                chosen, primes = np.nonzero(values[primes])
                order = np.argsort(2 * owners[chosen] + primes)
                owners, primes, subs = owners[chosen[order]], primes[order], subs[chosen[order]]
                sides = None, (here + 1 if left >= 0 else None)
            start = np.searchsorted(owners, np.arange(len(states) + 1))
            levels.append(Level(low, low + sizes[node], *sides, start, primes, subs))
        return cls(tree, levels)

    @cached_property
    def order(self) -> Offsets:
        """The bit at each position."""
        return np.array(self.tree.leaves)

    @cached_property
    def tangled(self) -> bool:
        """Whether some level chooses among primes over several bits, so rows cannot be drawn bit by bit."""
        return any(level.chooses_prime for level in self.levels)

    @cached_property
    def reach(self) -> Offsets:
        """For each position, the end of the run of later positions that the structure lets it influence."""
        reach = np.zeros(len(self.order), np.int64)
        for level in self.levels:
            if level.left is None or level.chooses_prime:
                decided = reach[level.low : level.low + 1 if level.left is None else self.levels[level.left].high]
                np.maximum(decided, level.high, out=decided)
        return reach

    @property
    def n_options(self) -> int:
        """The number of options at all levels."""
        return sum(len(level.prime) for level in self.levels)

    def arrange(self, rows: Rows) -> Bits:
        """Complete rows as an array of positions by rows."""
        return unpack(rows.literals[2 * self.order + 1], rows.n).view(np.int8)

    def counts(self, routes: Sequence[Offsets], weights: Floats) -> list[Floats]:
        """For each level, the weight of the rows that take each option."""
        return [sum_by(taken, weights, len(x.prime)) for x, taken in zip(self.levels, routes, strict=True)]

    def route(self, bits: Bits) -> list[Offsets]:
        """For each level, the option that each row takes. `bits` is positions by rows, complete and valid."""
        step = max(64, _ROUTING_CELLS // self.n_options) if self.tangled else bits.shape[1]
        parts = [self._route(bits[:, first : first + step]) for first in range(0, bits.shape[1], step)]
        return [np.concatenate(options) for options in zip(*parts, strict=True)]

    def _route(self, bits: Bits) -> list[Offsets]:
        holds = self._truth(bits) if self.tangled else {}
        rows = np.arange(bits.shape[1])
        reached, routes = {0: np.zeros_like(rows)}, []
        for index, level in enumerate(self.levels):
            states = reached.pop(index)
            options = level.start[states]
            if level.left is None:
                options += level.prime[options] != bits[level.low]
            elif level.chooses_prime:
                searching = rows
                while len(searching):
                    octets = holds[index].view(np.uint8)[options[searching], searching >> 3]
                    searching = searching[(octets >> (searching & 7)) & 1 == 0]
                    options[searching] += 1
            reached.update((child, targets[options]) for child, targets in level.children())
            routes.append(options.astype(np.min_scalar_type(len(level.prime))))
        return routes

    def _truth(self, bits: Bits) -> dict[int, Words]:
        """For each level that chooses a prime, the rows that satisfy each option, packed."""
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
        """A number for each option, put in the order of the elements of `to_circuit`."""
        return np.concatenate([numbers[i][self._sums(i)[x.owners]] for i, x in enumerate(self.levels)][::-1])

    def _sums(self, index: int) -> Flags:
        """Which states of a level are sums. A terminal that allows one value is a literal, unless it is the root."""
        level = self.levels[index]
        return (level.widths > 1) | (level.right is not None or index == 0)

    def to_circuit(self) -> Circuit:
        """The flat circuit."""
        unit = 2 * len(self.order)
        nodes: dict[int, Offsets] = {}
        parts, n_nodes = [], unit + 1
        for index, level in reversed(list(enumerate(self.levels))):
            primes = 2 * self.order[level.low] + level.prime if level.left is None else nodes[level.left][level.prime]
            subs = np.full_like(primes, unit) if level.right is None else nodes[level.right][level.sub]
            is_sum = self._sums(index)
            nodes[index] = np.where(is_sum, n_nodes + np.cumsum(is_sum) - 1, primes[level.start[:-1]])
            n_nodes += int(is_sum.sum())
            kept = is_sum[level.owners]
            parts.append((level.widths[is_sum], primes[kept], subs[kept]))
        widths, primes, subs = map(np.concatenate, zip(*parts, strict=True))
        start = np.concatenate([np.zeros(unit + 2, np.int64), np.cumsum(widths)])
        return Circuit(self.tree, start, primes.astype(np.int32), subs.astype(np.int32))


def _ranges(starts: Offsets, stops: Offsets) -> tuple[Offsets, Offsets]:
    """The members of many ranges, as the range that each is from and the member itself."""
    lengths = stops - starts
    owners = np.arange(len(starts)).repeat(lengths)
    return owners, np.arange(len(owners)) + (stops - lengths.cumsum())[owners]


def _leaf_values(circuit: Circuit) -> Flags:
    """For each node at a leaf of the vtree, whether it allows false and whether it allows true."""
    values = np.zeros((circuit.n_nodes, 2), np.bool_)
    literals = np.arange(circuit.unit)
    values[literals, literals & 1] = True
    terminal = circuit.sub == circuit.unit
    values[circuit.owners()[terminal], circuit.prime[terminal] & 1] = True
    return values
