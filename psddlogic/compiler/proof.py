"""Proofs that a circuit is a PSDD for some formulas. Only the child process imports this."""

from __future__ import annotations

from collections.abc import Sequence

from psddlogic.compiler.manager import Gates, Manager

Finding = tuple[str, int, dict[int, int] | None]  # A fault's kind, its node, and values of some bits.
Sums = list[list[tuple[int, int]]]  # The elements of every node.


def find_fault(
    manager: Manager, start: list[int], prime: list[int], sub: list[int], formulas: Sequence[Gates] | None
) -> Finding | None:
    """The first fault of a circuit whose children come before their parents."""
    elements = list(zip(prime, sub, strict=True))
    sums = [elements[low:high] for low, high in zip(start, start[1:], strict=False)]
    if (node := _first_unnormalised(manager, sums)) is not None:
        return "malformed", node, None
    bits = range(len(manager.tree.leaves))
    supports = [manager.literal(bit, value) for bit in bits for value in (0, 1)] + [manager.true]
    for node in range(len(supports), len(sums)):
        support = manager.false
        for p, s in sums[node]:
            element = supports[p] & supports[s]
            if not (both := support & element).is_false():
                return "overlap", node, _context(manager, sums, node) | manager.model(both)
            support |= element
        supports.append(support)
        manager.tidy()
    if formulas is None:
        return None
    support = supports.pop()
    supports.clear()
    wanted = manager.compile(formulas)
    if support == wanted:
        return None
    kind, rows = "added", support & ~wanted
    if rows.is_false():
        kind, rows = "lost", wanted & ~support
    return kind, len(sums) - 1, manager.model(rows)


def _first_unnormalised(manager: Manager, sums: Sums) -> int | None:
    """The first sum that is empty, or whose elements do not all split one node of the tree."""
    tree, root = manager.tree, len(sums) - 1
    # Sums sit at nodes of the tree. So do literals, but only they may be paired with the unit.
    unit = 2 * len(tree.leaves)
    places = [tree.leaf_of[literal // 2] for literal in range(unit)] + [-1]
    splits = {pair: v for v, pair in enumerate(zip(tree.left, tree.right, strict=True)) if pair[0] >= 0}
    for node in range(unit + 1, len(sums)):
        found = {
            places[p] if s == unit and (p < unit or p == unit == 0) else splits.get((places[p], places[s]))
            for p, s in sums[node]
        }
        if node == root:
            return None if found <= {tree.root} else root
        if len(found) != 1 or (place := found.pop()) is None:
            return node
        places.append(place)
    return None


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
