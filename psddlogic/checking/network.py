"""Rules as one monotone network of threshold gates over literals, evaluated 64 rows to a word.

Each rule has two outputs: it holds, and it fails. A missing cell sets both of its literals, so the outputs
then say what is possible, by Kleene's three-valued logic.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Offsets, Words
from psddlogic.circuits.literals import literal_of
from psddlogic.logic.connectives import Sides, sides
from psddlogic.logic.formula import Formula, Gate

_CACHE_WORDS = 1 << 18  # 2 MB of intermediate values, which stay in the processor's cache.
_FEWEST_WORDS = 32  # With fewer words at a time, NumPy's cost for each call outweighs the work.


class Threshold(NamedTuple):
    """A node that is true when at least `least` of its arguments are."""

    least: int
    args: tuple[int, ...]


class Network:
    """Nodes below `n_literals` are inputs, and node `n_literals + i` is `thresholds[i]`."""

    def __init__(self, n_literals: int) -> None:
        self.n_literals = n_literals
        self.thresholds: list[Threshold] = []
        self._nodes: dict[Threshold, int] = {}

    def __len__(self) -> int:
        return self.n_literals + len(self.thresholds)

    def dependencies(self, roots: Iterable[int], known: Container[int] = ()) -> list[int]:
        """The roots and what they depend on, short of `known` nodes, arguments first."""
        seen = set(roots)
        pending = list(seen)
        while pending:
            if (index := pending.pop() - self.n_literals) >= 0:
                new = {arg for arg in self.thresholds[index].args if arg not in seen and arg not in known}
                seen |= new
                pending += new
        return sorted(seen)

    def literals(self, root: int) -> list[int]:
        """The literals that a node depends on."""
        return [node for node in self.dependencies([root]) if node < self.n_literals]

    def clauses(self, node: int) -> list[Sequence[int]]:
        """Clauses of nodes that together mean a node. Only a conjunction has other than one."""
        parts = self._arguments(node, lambda gate: gate.least == len(gate.args))
        return [self._arguments(part, lambda gate: gate.least == 1) for part in parts]

    def _arguments(self, node: int, is_wanted: Callable[[Threshold], bool]) -> Sequence[int]:
        if node >= self.n_literals and is_wanted(gate := self.thresholds[node - self.n_literals]):
            return gate.args
        return (node,)

    def include(self, formula: Formula, unsure: Mapping[int, int] | None = None) -> tuple[int, int]:
        """The nodes that say a formula over bits fails and holds. The inputs are the literals.

        `unsure` gives some bits a node, and where that is true the bit counts as missing.
        """

        def at_least(least: int, args: Sequence[int]) -> int:
            return self.add(least, *args)

        def nodes(position: int, gate: Gate, args: list[Sides[int]]) -> Sides[int]:
            if gate.op != "bit":
                return sides(gate, args, at_least)
            false, true = literal_of(gate.data, 0), literal_of(gate.data, 1)
            if unsure and gate.data in unsure:
                return self.add(1, false, unsure[gate.data]), self.add(1, true, unsure[gate.data])
            return false, true

        return formula.fold(nodes)[-1]

    def add(self, least: int, *args: int) -> int:
        """The node that is true when at least `least` of some nodes are."""
        if not 0 < least <= len(args):
            least, args = int(least > 0), ()
        elif len(args) == 1:
            return args[0]
        threshold = Threshold(least, args)
        if threshold not in self._nodes:
            self._nodes[threshold] = self.n_literals + len(self.thresholds)
            self.thresholds.append(threshold)
        return self._nodes[threshold]


class Program:
    """Evaluates some of a network's nodes. Gates of one depth, threshold and size take one NumPy call together."""

    def __init__(self, network: Network, outputs: Sequence[int]) -> None:
        nodes = network.dependencies(outputs)
        literals = [node for node in nodes if node < network.n_literals]
        gates = {node: network.thresholds[node - network.n_literals] for node in nodes[len(literals) :]}
        shapes = dict.fromkeys(literals, (0, 0, 0))
        for node, (least, args) in gates.items():
            shapes[node] = (1 + max((shapes[arg][0] for arg in args), default=0), least, len(args))
        order = sorted(gates, key=shapes.__getitem__)
        slots = {node: slot for slot, node in enumerate(literals + order)}
        self._literals = np.array(literals, np.int64)
        self._outputs = np.array([slots[node] for node in outputs], np.int64)
        self._n_slots = len(slots)
        self._steps: list[tuple[int, Offsets]] = [
            (least, np.array([[slots[arg] for arg in gates[node].args] for node in group], np.int64).T.copy())
            for (_, least, _), group in groupby(order, shapes.__getitem__)
        ]

    def run(self, literals: Words) -> Words:
        """The outputs' words, given the literals' words. Bits in the padding mean nothing."""
        result = np.empty((len(self._outputs), literals.shape[1]), np.uint64)
        stride = max(_CACHE_WORDS // (self._n_slots + 1), _FEWEST_WORDS)
        for start in range(0, literals.shape[1], stride):
            chunk = literals[:, start : start + stride]
            values = np.empty((self._n_slots, chunk.shape[1]), np.uint64)
            slot = len(self._literals)
            values[:slot] = chunk[self._literals]
            for least, args in self._steps:
                _at_least(least, values.take(args, axis=0), values[slot : slot + args.shape[1]])
                slot += args.shape[1]
            result[:, start : start + stride] = values[self._outputs]
        return result


def _at_least(least: int, args: Words, out: Words) -> None:
    """Mark where at least `least` of the arrays along the first axis have a one."""
    if least == len(args):
        np.bitwise_and.reduce(args, axis=0, out=out)
    elif least == 1:
        np.bitwise_or.reduce(args, axis=0, out=out)
    else:
        # Compare the binary sum with `least`, from the lowest digit up.
        out[...] = ~np.uint64(0)
        for place, digit in enumerate(_binary_sum(args)):
            (np.bitwise_and if least >> place & 1 else np.bitwise_or)(out, digit, out=out)


def _binary_sum(args: Words) -> list[Words]:
    """The binary digits, lowest first, of the number of ones along the first axis, by carry-save adders."""
    digits = []
    while len(args):
        carries = []
        while len(args) > 2:
            third = len(args) // 3
            a, b, c = args[:third], args[third : 2 * third], args[2 * third : 3 * third]
            odd = a ^ b
            carries.append(a & b | odd & c)
            args = np.concatenate([odd ^ c, args[3 * third :]])
        digits.append(np.bitwise_xor.reduce(args, axis=0))
        args = np.concatenate([*carries, args[:-1] & args[1:]])
    return digits
