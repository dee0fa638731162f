"""Proofs about circuits, by the SDD of each node. Only the child process imports this."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from psddlogic.compiler.child.clauses import Gates
from psddlogic.compiler.child.manager import Manager, Node
from psddlogic.compiler.child.normalisation import Arrays, export

Finding = tuple[str, int, dict[int, int]]  # A fault's kind, its node, and values of some bits.
Sums = list[list[tuple[int, int]]]  # The elements of every node.
Lists = tuple[list[int], list[int], list[int]]  # A circuit's start, prime and sub.


class Overlap(Exception):
    """Two elements of a node share the models of a diagram."""

    def __init__(self, node: int, both: Node) -> None:
        self.node, self.both = node, both


def sums_of(circuit: Lists) -> Sums:
    """The elements of each node."""
    start, prime, sub = circuit
    elements = list(zip(prime, sub, strict=True))
    return [elements[low:high] for low, high in pairwise(start)]


def supports(manager: Manager, sums: Sums) -> list[Node]:
    """The diagram of each node. Raises `Overlap` unless the circuit is deterministic."""
    bits = range(len(manager.tree.leaves))
    diagrams = [manager.literal(bit, value) for bit in bits for value in (0, 1)] + [manager.true]
    for node in range(len(diagrams), len(sums)):
        support = manager.false
        for p, s in sums[node]:
            element = diagrams[p] & diagrams[s]
            if not (both := support & element).is_false():
                raise Overlap(node, both)
            support |= element
        diagrams.append(support)
        manager.tidy()
    return diagrams


def find_fault(manager: Manager, circuit: Lists, formulas: Sequence[Gates] | None) -> Finding | None:
    """The first fault of a well-formed circuit."""
    sums = sums_of(circuit)
    try:
        support = supports(manager, sums)[-1]
    except Overlap as overlap:
        return "overlap", overlap.node, _context(manager, sums, overlap.node) | manager.model(overlap.both)
    wanted = support if formulas is None else manager.compile(formulas)
    if support == wanted:
        return None
    kind, rows = "added", support & ~wanted
    if rows.is_false():
        kind, rows = "lost", wanted & ~support
    return kind, len(sums) - 1, manager.model(rows)


def overlapping_primes(manager: Manager, circuit: Lists) -> list[int]:
    """The nodes of a deterministic circuit in which two primes share a model."""
    sums = sums_of(circuit)
    diagrams, found = supports(manager, sums), []
    for node, elements in enumerate(sums):
        covered = manager.false
        for p, _ in elements:
            if not (covered & diagrams[p]).is_false():
                found.append(node)
                break
            covered |= diagrams[p]
    return found


def normalise(manager: Manager, circuit: Lists) -> Arrays | int:
    """The canonical form of a circuit that may skip levels, or else its first node whose elements overlap."""
    try:
        return export(manager, supports(manager, sums_of(circuit))[-1])
    except Overlap as overlap:
        return overlap.node


def _context(manager: Manager, sums: Sums, node: int) -> dict[int, int]:
    """Values for the bits outside a node, under which the root reaches it."""
    above: dict[int, tuple[int, int] | None] = {len(sums) - 1: None}  # A parent, and the sibling there.
    for parent in range(len(sums) - 1, node, -1):
        if parent in above:
            for p, s in sums[parent]:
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
            siblings += sums[node][0]
    return values
