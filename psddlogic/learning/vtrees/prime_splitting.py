"""Splitting primes over several bits, for vtrees whose left children are not all leaves.

In a PSDD, the bits of a right subtree depend on those of its left sibling only through which prime holds, and
compiled primes draw only the distinctions that the rules need. A prime for every assignment of the left bits would be
exponentially many, so primes are split on the few bits that are most informative about the right ones.
"""

from __future__ import annotations

from itertools import product

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.builder import CircuitBuilder
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.product import conjoin
from psddlogic.circuits.literals import literal_of
from psddlogic.vtrees.tree import Tree

# A bit earns at least this share of its information about another bit, even if a bit fixed earlier has more. The two
# seldom carry the same information. The share is small, so that it mainly ranks bits that add nothing new.
_REDUNDANT_SHARE = 0.03


def split_primes(circuit: Circuit, information: Floats, each: int, most: int) -> Circuit:
    """An equivalent circuit whose primes fix the values of the bits that are most informative about their subs.

    `information[i, j]` is how much bit `i` says about bit `j`. The primes at a vtree node fix up to `each` new bits,
    chosen greedily, and at most `most` bits together with those of its own that primes above it fix.
    """
    tree = circuit.tree
    fixed: dict[int, list[int]] = {tree.root: []}  # For each vtree node, its bits that primes above it fix.
    # For each vtree node and each bit, the most information about that bit in any one bit that primes above fix.
    known_at = {tree.root: np.zeros(len(information))}
    for node in range(tree.root, -1, -1):
        left, right, known = tree.left[node], tree.right[node], known_at.pop(node)
        if left < 0:
            continue
        on_left, chosen = set(tree.below(left)), list[int]()
        unfixed = on_left.difference(fixed[node])
        room = min(each, most - len(fixed[node]), len(unfixed))
        if len(on_left) == 1:
            known = np.maximum(known, information[min(on_left)])
        elif room:
            free, on_right = np.array(sorted(unfixed)), np.array(tree.below(right))
            shared = information[free[:, None], on_right]
            for _ in range(room):
                gain = np.maximum(shared - known[on_right], _REDUNDANT_SHARE * shared).sum(axis=1)
                chosen.append(int(free[np.where(np.isin(free, chosen), -np.inf, gain).argmax()]))
                known = np.maximum(known, information[chosen[-1]])
        fixed[left] = [bit for bit in fixed[node] if bit in on_left] + chosen
        fixed[right] = [bit for bit in fixed[node] if bit not in on_left]
        known_at[left] = known_at[right] = known
    return conjoin(circuit, _split_tautology(tree, fixed))[0]


def _split_tautology(tree: Tree[int], fixed: dict[int, list[int]]) -> Circuit:
    """The circuit that accepts every row, with a node at each vtree node for each assignment of its `fixed` bits."""
    builder = CircuitBuilder(tree)
    nodes: list[dict[tuple[int, ...], int]] = []
    for node, bit in enumerate(tree.nodes):
        if bit is not None:
            literals: dict[tuple[int, ...], int] = {(value,): literal_of(bit, value) for value in (0, 1)}
            nodes.append(literals if fixed[node] else {(): builder.true_terminal(bit)})
            continue
        sides = tree.left[node], tree.right[node]
        bits = fixed[node] + [bit for bit in fixed[sides[0]] if bit not in fixed[node]]
        elements: dict[tuple[int, ...], list[tuple[int, int]]] = {}
        for values in product((0, 1), repeat=len(bits)):
            prime, sub = (nodes[side][tuple(values[bits.index(bit)] for bit in fixed[side])] for side in sides)
            elements.setdefault(values[: len(fixed[node])], []).append((prime, sub))
        nodes.append({values: builder.add(pairs) for values, pairs in elements.items()})
    return builder.circuit()
