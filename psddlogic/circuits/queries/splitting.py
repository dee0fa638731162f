"""Splitting a bit into several, one of which is set wherever it was."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.builder import CircuitBuilder
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.literals import literal_of
from psddlogic.vtrees.shapes import balanced
from psddlogic.vtrees.tree import Tree


def split_bits(circuit: Circuit, log_theta: Floats, log_shares: Mapping[int, Floats]) -> tuple[Circuit, Floats]:
    """The circuit in which some bits have become a run of bits each, and its parameters.

    Where such a bit was set, one of its run is, with the given log probabilities. Its leaf becomes a balanced subtree.
    No such bit may have a true terminal. Some nodes of the result may be out of reach.
    """
    sizes = np.ones(circuit.n_bits, np.int64)
    sizes[list(log_shares)] = [len(shares) for shares in log_shares.values()]
    firsts = np.cumsum(sizes) - sizes
    nodes: list[int | None] = []
    for bit in circuit.tree.nodes:
        if bit in log_shares:
            nodes += balanced(range(firsts[bit], firsts[bit] + sizes[bit])).nodes
        else:
            nodes.append(None if bit is None else int(firsts[bit]))
    builder, parameters = CircuitBuilder(Tree(nodes)), list[float]()

    def subtree(first: int, shares: Floats) -> tuple[int, int]:
        """The nodes in which none of a run's bits is set, and one is."""
        if len(shares) == 1:
            return literal_of(first, 0), literal_of(first, 1)
        half = len(shares) // 2
        left, right = subtree(first, shares[:half]), subtree(first + half, shares[half:])
        sides = np.logaddexp.reduceat(shares, [0, half])
        parameters.extend([0.0, *(sides - np.logaddexp(*sides))])
        return builder.add([(left[0], right[0])]), builder.add([(left[1], right[0]), (left[0], right[1])])

    literals = literal_of(firsts[:, None], np.arange(2))
    for bit, shares in log_shares.items():
        literals[bit] = subtree(int(firsts[bit]), shares)
    added, sums = builder.circuit(), circuit.unit + 1
    if circuit.n_bits == 1:  # The root was a terminal, and the subtree is all that is left.
        return added, np.array(parameters)
    moved = np.concatenate([literals.ravel(), [added.unit], added.n_nodes + np.arange(circuit.n_nodes - sums)])
    moved = moved.astype(np.int32)
    firsts_of_sums = circuit.start[sums:-1]
    for node in np.flatnonzero(circuit.sub[firsts_of_sums] == circuit.unit):
        target = moved[circuit.prime[firsts_of_sums[node]]]
        if target > added.unit:
            moved[sums + node] = target  # A terminal with one literal is that literal.
    split = Circuit(
        added.tree,
        np.concatenate([added.start, circuit.start[sums + 1 :] + added.n_elements]),
        np.concatenate([added.prime, moved[circuit.prime]]),
        np.concatenate([added.sub, moved[circuit.sub]]),
    )
    return split, np.concatenate([parameters, log_theta])
