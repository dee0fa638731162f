"""Expansion of primes over several bits, for vtrees whose left children are not all leaves.

A right subtree learns of its left sibling only through which prime holds, and compiled primes say no more than
the rules need. Expanding on every left assignment is exponential, so this expands on a few telling bits.
"""

from __future__ import annotations

from itertools import product

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.builder import CircuitBuilder
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.product import conjoin
from psddlogic.vtrees.tree import Tree

_REPEATED = 0.03  # What is still worth hearing of something that another bit has said.


def widen(circuit: Circuit, information: Floats, each: int, most: int) -> Circuit:
    """An equivalent circuit whose primes fix the bits that say most about their subs.

    A node fixes `each` new bits, but `most` at the most with those that the primes above it fix.
    """
    tree = circuit.tree
    fixed: dict[int, list[int]] = {tree.root: []}
    heard = {tree.root: np.zeros(len(information))}  # For each bit, the most that a bit shown to it says.
    for node in range(tree.root, -1, -1):
        left, right, told = tree.left[node], tree.right[node], heard.pop(node)
        if left < 0:
            continue
        on_left, chosen = set(tree.below(left)), list[int]()
        if len(on_left) == 1:
            told = np.maximum(told, information[min(on_left)])
        elif room := min(each, most - len(fixed[node]), len(on_left.difference(fixed[node]))):
            free, listeners = np.array(sorted(on_left.difference(fixed[node]))), np.array(tree.below(right))
            said = information[free[:, None], listeners]
            for _ in range(room):
                news = np.maximum(said - told[listeners], _REPEATED * said).sum(axis=1)
                chosen.append(int(free[np.where(np.isin(free, chosen), -np.inf, news).argmax()]))
                told = np.maximum(told, information[chosen[-1]])
        fixed[left] = [bit for bit in fixed[node] if bit in on_left] + chosen
        fixed[right] = [bit for bit in fixed[node] if bit not in on_left]
        heard[left] = heard[right] = told
    return conjoin(circuit, _tautology(tree, fixed))[0]


def _tautology(tree: Tree[int], fixed: dict[int, list[int]]) -> Circuit:
    """The circuit of every row, with a node at each vtree node for each assignment of the bits fixed above it."""
    diagram, unit = CircuitBuilder(tree), 2 * len(tree.leaves)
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
