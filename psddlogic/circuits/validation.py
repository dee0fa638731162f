"""The check that arrays from outside form a circuit. Kernels check no index, so they rely on it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from psddlogic.arrays import Offsets
from psddlogic.circuits.circuit import Circuit
from psddlogic.vtrees.tree import Tree


def assemble(tree: Tree[int], start: Sequence[int], prime: Sequence[int], sub: Sequence[int]) -> Circuit:
    """The circuit whose arrays are given as lists. It is not checked."""
    return Circuit(tree, np.array(start, np.int64), np.array(prime, np.int32), np.array(sub, np.int32))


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
    leaf_of_literal = np.array(list(tree.leaf_of.values()))[np.argsort(tree.leaves)].repeat(2)
    firsts = circuit.start[unit + 1 : -1]

    def outermost(children: Offsets) -> Offsets:
        """The leaf that each node reaches by always taking the given child."""
        reached = np.concatenate([np.arange(unit), [0], children])
        while reached.max() >= unit:
            reached = reached[reached]
        leaves: Offsets = leaf_of_literal[reached]
        return leaves

    # The first and the last vtree leaf below each node of the circuit.
    low, high = outermost(prime[firsts].astype(np.int64)), outermost(sub[firsts].astype(np.int64))
    # An inner vtree node is known by the first leaf of its right child. Under that leaf, `splits` holds the node's
    # own first leaf and the last leaves of its two children.
    splits, last = np.full((len(tree.nodes), 3), -1), list(range(len(tree.nodes)))
    inner = [v for v, right in enumerate(tree.right) if right >= 0]
    for v in inner:
        last[v] = last[tree.right[v]]
    if inner:
        splits[[tree.first[tree.right[v]] for v in inner]] = [
            (tree.first[v], last[tree.left[v]], last[v]) for v in inner
        ]
    begin, end, middle = low[prime], high[sub], low[sub]
    fits = (splits[middle, 0] == begin) & (splits[middle, 1] == high[prime]) & (splits[middle, 2] == end)
    agrees = (low[owners] == begin) & (high[owners] == end)
    return bool(((fits | terminal) & agrees).all() and (low[-1], high[-1]) == (0, last[-1]))
