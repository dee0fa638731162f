"""The check that arrays from outside form a circuit. Kernels check no index, so they rely on it."""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Offsets
from psddlogic.circuits.circuit import Circuit


def is_well_formed(circuit: Circuit) -> bool:
    """Whether the arrays fit together, children come before parents, and every node is normalised."""
    start, prime, sub, unit = circuit.start, circuit.prime, circuit.sub, circuit.unit
    if (
        set(circuit.tree.leaves) != set(range(circuit.n_bits))
        or not start.ndim == prime.ndim == sub.ndim == 1
        or circuit.root <= unit
        or not start[-1] == len(prime) == len(sub)
        or start[: unit + 2].any()
    ):
        return False
    if not circuit.n_elements:
        return not start.any() and circuit.root == unit + 1
    if (start[unit + 2 :] <= start[unit + 1 : -1]).any():
        return False
    owners = circuit.owners()
    if min(prime.min(), sub.min()) < 0 or (np.maximum(prime, sub) >= owners).any():
        return False
    if not unit:
        return circuit.root == 1
    terminal = sub == unit
    return not np.where(terminal, prime >= unit, prime == unit).any() and _is_normalised(circuit, owners)


def _is_normalised(circuit: Circuit, owners: Offsets) -> bool:
    """Whether each element splits its node's run of leaves where the tree does."""
    tree, prime, unit = circuit.tree, circuit.prime, circuit.unit
    terminal = circuit.sub == unit
    sub = np.where(terminal, prime, circuit.sub)
    leaf_of_literal = np.argsort(tree.leaves).repeat(2)
    firsts = circuit.start[unit + 1 : -1]

    def outermost(children: Offsets) -> Offsets:
        """The leaf that each node reaches by always taking the given child."""
        reached = np.concatenate([np.arange(unit), [0], children])
        while reached.max() >= unit:
            reached = reached[reached]
        leaves: Offsets = leaf_of_literal[reached]
        return leaves

    # The positions of the first and the last vtree leaf below each node of the circuit.
    low, high = outermost(prime[firsts].astype(np.int64)), outermost(sub[firsts].astype(np.int64))
    # An inner vtree node is known by the first leaf of its right child. There, `spans` has its own first and last leaf.
    spans, tree_low, rights = np.full((circuit.n_bits, 2), -1), np.array(tree.low), np.array(tree.right)
    spans[tree_low[rights[rights >= 0]]] = np.column_stack([tree_low, np.array(tree.high) - 1])[rights >= 0]
    begin, end, middle = low[prime], high[sub], low[sub]
    fits = (spans[middle, 0] == begin) & (high[prime] == middle - 1) & (spans[middle, 1] == end)
    agrees = (low[owners] == begin) & (high[owners] == end)
    return bool(((fits | terminal) & agrees).all() and (low[-1], high[-1]) == (0, circuit.n_bits - 1))
