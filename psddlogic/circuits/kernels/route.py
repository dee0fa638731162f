"""The order in which rows walk down a circuit, one vtree node at a time.

A row is at exactly one circuit node for each vtree node. Many rows take each stage together, so the processor
overlaps their steps, and the stage's part of the circuit stays in cache.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from psddlogic.arrays import BLOCK_ROWS, Indices, Offsets
from psddlogic.circuits.circuit import Circuit, planned
from psddlogic.circuits.kernels.boolean_passes import Unsigned
from psddlogic.jit import kernel

BATCH_ROWS = 4 * BLOCK_ROWS
LEVEL, BIT, LITERAL, CHOICE = range(4)


class Route(NamedTuple):
    """The stages of a walk: the vtree's nodes from the top, left before right.

    The rows' nodes are at `LEVEL` of a stack. Their subs replace them, and their primes go one higher. `BIT` is
    that of the leaf itself or of the left leaf, or else -1. `LITERAL` says that every prime is a literal, so
    that no stage follows for them, and `CHOICE` that some node has several elements.
    """

    stages: Offsets
    depth: int

    def new_stack(self) -> Unsigned:
        """Space for a batch of rows."""
        return np.empty((self.depth, BATCH_ROWS), np.uint32)


@planned
def route_of(circuit: Circuit) -> Route:
    """The plan of a walk."""
    tree = circuit.tree
    if not circuit.n_bits:
        return Route(np.empty((0, 4), np.int64), 1)
    place = np.full(circuit.n_nodes, -1)
    place[-1] = tree.root
    facts = np.zeros((len(tree.nodes), 2), np.int64)
    _survey(circuit.start, circuit.prime, circuit.sub, circuit.unit, np.array([tree.left, tree.right]), place, facts)
    stages, waiting, found = [], [(tree.root, 0)], facts.tolist()
    while waiting:
        v, level = waiting.pop()
        left, (deep, choice) = tree.left[v], found[v]
        bit = tree.nodes[v if left < 0 else left]
        stages.append((level, -1 if bit is None else bit, not deep, choice))
        if left >= 0:
            waiting.append((tree.right[v], level))
            waiting.extend([(left, level + 1)] * deep)
    return Route(np.array(stages, np.int64), max(stage[LEVEL] for stage in stages) + 2)


@kernel
def _survey(
    start: Offsets, prime: Indices, sub: Indices, unit: int, children: Offsets, place: Offsets, facts: Offsets
) -> None:
    """For each vtree node, whether some prime there is a sum, and whether some sum has a choice."""
    for node in range(len(place) - 1, unit, -1):
        v = place[node]
        if v >= 0:
            for e in range(start[node], start[node + 1]):
                place[prime[e]], place[sub[e]] = children[0, v], children[1, v]
                facts[v, 0] |= prime[e] > unit
                facts[v, 1] |= e > start[node]
