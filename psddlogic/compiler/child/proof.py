"""Proofs about circuits, made by building the SDD of each node."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from psddlogic.compiler.child.manager import Manager, Node
from psddlogic.compiler.child.normalisation import CircuitArrays, circuit_arrays

PlainFault = tuple[str, int, dict[int, int]]  # A fault's kind, its node, and values of some bits.
NodeElements = list[list[tuple[int, int]]]  # The elements of every node.
CircuitLists = tuple[list[int], list[int], list[int]]  # A circuit's start, prime and sub.


class _OverlapFound(Exception):
    """Two elements of a node hold for the same rows, which the SDD `both` describes."""

    def __init__(self, node: int, both: Node) -> None:
        self.node, self.both = node, both


def elements_of(circuit: CircuitLists) -> NodeElements:
    """The elements of each node."""
    start, prime, sub = circuit
    elements = list(zip(prime, sub, strict=True))
    return [elements[low:high] for low, high in pairwise(start)]


def node_sdds(manager: Manager, nodes: NodeElements, hidden: Sequence[int] = ()) -> list[Node]:
    """The SDD of each node, with any `hidden` bits quantified. Without those, overlaps raise `_OverlapFound`."""
    bits = range(len(manager.tree.leaves))
    sdds = [manager.literal(bit, value) for bit in bits for value in (0, 1)] + [manager.true]
    for bit in hidden:
        sdds[2 * bit] = sdds[2 * bit + 1] = manager.true
    for node in range(len(sdds), len(nodes)):
        support = manager.false
        for p, s in nodes[node]:
            element = sdds[p] & sdds[s]
            if not hidden and not (support & element).is_false():
                raise _OverlapFound(node, support & element)
            support |= element
        sdds.append(support)
        manager.end_step()
    return sdds


def find_fault(manager: Manager, wanted: Node | None, circuit: CircuitLists) -> PlainFault | None:
    """The first fault of a well-formed circuit, whose support should be the `wanted` SDD, if one is given."""
    nodes = elements_of(circuit)
    try:
        support = node_sdds(manager, nodes)[-1]
    except _OverlapFound as overlap:
        return "overlap", overlap.node, _values_reaching(manager, nodes, overlap.node) | manager.model(overlap.both)
    if wanted is None or support == wanted:
        return None
    kind, rows = "added", support & ~wanted
    if rows.is_false():
        kind, rows = "lost", wanted & ~support
    return kind, len(nodes) - 1, manager.model(rows)


def overlapping_primes(manager: Manager, circuit: CircuitLists) -> list[int]:
    """The nodes of a deterministic circuit in which two primes share a model."""
    nodes = elements_of(circuit)
    sdds, overlapping = node_sdds(manager, nodes), []
    for node, elements in enumerate(nodes):
        covered = manager.false
        for p, _ in elements:
            if not (covered & sdds[p]).is_false():
                overlapping.append(node)
                break
            covered |= sdds[p]
    return overlapping


def normalise(manager: Manager, circuit: CircuitLists) -> CircuitArrays | int:
    """The canonical form of a circuit that may skip levels, or else its first node whose elements overlap."""
    try:
        return circuit_arrays(manager, node_sdds(manager, elements_of(circuit))[-1])
    except _OverlapFound as overlap:
        return overlap.node


def quantify(manager: Manager, circuit: CircuitLists, hidden: Sequence[int]) -> CircuitArrays:
    """The canonical circuit of a circuit with some bits quantified."""
    return circuit_arrays(manager, node_sdds(manager, elements_of(circuit), hidden)[-1])


def _values_reaching(manager: Manager, nodes: NodeElements, node: int) -> dict[int, int]:
    """Values for the bits outside a node, under which the root reaches it."""
    above: dict[int, tuple[int, int] | None] = {len(nodes) - 1: None}  # A parent, and the sibling there.
    for parent in range(len(nodes) - 1, node, -1):
        if parent in above:
            for p, s in nodes[parent]:
                above[p], above[s] = (parent, s), (parent, p)
    siblings = []
    while step := above.get(node):
        node, sibling = step
        siblings.append(sibling)
    values, unit = {}, 2 * len(manager.tree.leaves)
    while siblings:
        if (node := siblings.pop()) < unit:
            values[node // 2] = node % 2
        elif node > unit:
            siblings += nodes[node][0]
    return values
