"""The order in which rows walk down a circuit, one vtree node at a time. Sampling and `walk` both follow it.

A row is at exactly one circuit node for each vtree node. A batch of rows takes each stage together, so the processor
overlaps their steps, and the stage's part of the circuit stays in its cache.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from psddlogic.arrays import BLOCK_ROWS, Indices, Offsets
from psddlogic.circuits.circuit import Circuit, cached_on_circuit
from psddlogic.circuits.kernels.chunks import Unsigned
from psddlogic.jit import kernel

BATCH_ROWS = 4 * BLOCK_ROWS  # More rows reuse more of a stage's nodes, but their stacks must stay in the cache too.
HEIGHT, BIT, LITERAL, CHOICE = range(4)


class Schedule(NamedTuple):
    """The stages of a walk, one for each vtree node from the top, left before right.

    Each row has a stack of nodes, at most `depth` high, and `stages` has four columns. `HEIGHT` is where on the stack
    the stage's node is: its sub replaces it, and its prime goes one higher. `BIT` is the bit of the vtree node, or of
    its left child, if that is a leaf, and else -1. `LITERAL` says that every prime is a literal, so that the left
    child needs no stage. `CHOICE` says that some node has several elements.
    """

    stages: Offsets
    depth: int

    def new_stack(self) -> Unsigned:
        """The stacks of a batch of rows."""
        return np.empty((self.depth, BATCH_ROWS), np.uint32)


@cached_on_circuit
def schedule_of(circuit: Circuit) -> Schedule:
    """The schedule of a walk down the circuit."""
    tree = circuit.tree
    if not circuit.n_bits:
        return Schedule(np.empty((0, 4), np.int64), 1)
    vtree_node = np.full(circuit.n_nodes, -1)
    vtree_node[-1] = tree.root
    kinds = np.zeros((len(tree.nodes), 2), np.int64)
    children = np.array([tree.left, tree.right])
    _classify(circuit.start, circuit.prime, circuit.sub, circuit.unit, children, vtree_node, kinds)
    stages, waiting, kind_of = [], [(tree.root, 0)], kinds.tolist()
    while waiting:
        v, height = waiting.pop()
        left, (has_sum, choice) = tree.left[v], kind_of[v]
        bit = tree.nodes[v if left < 0 else left]
        stages.append((height, -1 if bit is None else bit, not has_sum, choice))
        if left >= 0:
            waiting.append((tree.right[v], height))
            waiting.extend([(left, height + 1)] * has_sum)
    return Schedule(np.array(stages, np.int64), max(stage[HEIGHT] for stage in stages) + 2)


@kernel
def _classify(
    start: Offsets, prime: Indices, sub: Indices, unit: int, children: Offsets, vtree_node: Offsets, kinds: Offsets
) -> None:
    """Fill `kinds` with, for each vtree node, whether some prime there is a sum and whether some sum has a choice."""
    for node in range(len(vtree_node) - 1, unit, -1):
        v = vtree_node[node]
        if v >= 0:
            for e in range(start[node], start[node + 1]):
                vtree_node[prime[e]], vtree_node[sub[e]] = children[0, v], children[1, v]
                kinds[v, 0] |= prime[e] > unit
                kinds[v, 1] |= e > start[node]
