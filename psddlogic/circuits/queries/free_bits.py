"""Extending a circuit to bits that it does not constrain."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.builder import CircuitBuilder
from psddlogic.circuits.circuit import Circuit
from psddlogic.vtrees.tree import Tree


def with_free_bits(circuit: Circuit, log_weights: Floats, added: Mapping[int, list[int]]) -> tuple[Circuit, Floats]:
    """The circuit over more bits, which may take either value with weight one, and its weights.

    `added` maps an old bit to the new bits that go to the right of its leaf. They are numbered after the old ones.
    """
    labels: list[int | None] = []
    for label in circuit.tree.nodes:
        bits = [] if label is None else added.get(label, [])
        labels += [label, *bits, *[None] * len(bits)]
    builder = CircuitBuilder(Tree(labels))
    # For each old node, the node that replaces it. For each old literal, the node over the new bits beside it.
    renumbered, beside = np.arange(circuit.n_nodes), np.full(circuit.n_nodes, builder.unit)
    for old, bits in added.items():
        *others, free = map(builder.true_terminal, bits)
        for terminal in reversed(others):
            free = builder.add([(terminal, free)])
        for literal in (2 * old, 2 * old + 1):
            renumbered[literal], beside[literal] = builder.add([(literal, free)]), free
    new = builder.circuit()  # The old sums may be many, so they are appended as arrays.
    renumbered[circuit.unit + 1 :] += new.root - circuit.unit
    in_terminal = circuit.sub == circuit.unit
    prime = np.concatenate([new.prime, np.where(in_terminal, circuit.prime, renumbered[circuit.prime])])
    sub = np.concatenate([new.sub, np.where(in_terminal, beside[circuit.prime], renumbered[circuit.sub])])
    start = np.concatenate([new.start, new.n_elements + circuit.start[circuit.unit + 2 :]])
    return Circuit(new.tree, start, prime, sub), np.concatenate([np.zeros(new.n_elements), log_weights])
