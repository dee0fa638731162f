"""Expansion of primes over several bits, for vtrees whose left children are not all leaves.

A right subtree learns of its left sibling only through which prime holds, and compiled primes say no more than
the rules need. Expanding on every left assignment is exponential, so this expands on a few telling bits.
"""

from __future__ import annotations

from itertools import product

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.product import conjoin
from psddlogic.structure.diagram import Diagram
from psddlogic.vtrees.tree import Tree


def widen(circuit: Circuit, ties: Floats, most: int) -> Circuit:
    """An equivalent circuit whose primes fix the bits most tied to their subs, at most `most` at a node."""
    return conjoin(circuit, _tautology(circuit.tree, _shown_bits(circuit.tree, ties, most)))[0]


def _shown_bits(tree: Tree[int], ties: Floats, most: int) -> dict[int, list[int]]:
    """For each vtree node, the bits below it that the primes above it fix."""
    fixed: dict[int, list[int]] = {tree.root: []}
    for node in range(tree.root, -1, -1):
        left, right = tree.left[node], tree.right[node]
        if left < 0:
            continue
        on_left, chosen = set(tree.below(left)), []
        if len(on_left) > 1 and (room := most - len(fixed[node])):
            free = np.array(sorted(on_left.difference(fixed[node])), np.int64)
            pull = ties[free[:, None], tree.below(right)].sum(axis=1)
            chosen = [int(free[i]) for i in np.argsort(-pull, kind="stable")[:room] if pull[i] > 0]
        fixed[left] = [bit for bit in fixed[node] if bit in on_left] + chosen
        fixed[right] = [bit for bit in fixed[node] if bit not in on_left]
    return fixed


def _tautology(tree: Tree[int], fixed: dict[int, list[int]]) -> Circuit:
    """The circuit of every row, with a node at each vtree node for each assignment of its fixed bits."""
    diagram, unit = Diagram(tree), 2 * len(tree.leaves)
    nodes: list[dict[tuple[int, ...], int]] = []
    for node, bit in enumerate(tree.nodes):
        if bit is not None:
            literals: dict[tuple[int, ...], int] = {(0,): 2 * bit, (1,): 2 * bit + 1}
            nodes.append(literals if fixed[node] else {(): diagram.add([(2 * bit, unit), (2 * bit + 1, unit)])})
            continue
        sides = tree.left[node], tree.right[node]
        bits = fixed[node] + [bit for bit in fixed[sides[0]] if bit not in fixed[node]]
        elements: dict[tuple[int, ...], list[tuple[int, int]]] = {}
        for values in product((0, 1), repeat=len(bits)):
            prime, sub = (nodes[side][tuple(values[bits.index(bit)] for bit in fixed[side])] for side in sides)
            elements.setdefault(values[: len(fixed[node])], []).append((prime, sub))
        nodes.append({values: diagram.add(found) for values, found in elements.items()})
    return diagram.circuit()
