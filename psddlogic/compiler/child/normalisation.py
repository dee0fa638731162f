"""An SDD as the arrays of a circuit. The circuit is normalised: no path in it skips a level of the vtree."""

from __future__ import annotations

from array import array

from psddlogic.compiler.child.manager import Manager, Node

CircuitArrays = tuple["array[int]", "array[int]", "array[int]"]  # A circuit's start, prime and sub.


def circuit_arrays(manager: Manager, root: Node) -> CircuitArrays:
    """The normalised circuit of an SDD, numbered in a way that depends on its function and tree alone."""
    tree = manager.tree
    unit = 2 * len(tree.leaves)
    start, prime, sub = array("q", [0] * (unit + 2)), array("i"), array("i")

    def add(elements: list[tuple[int, int]]) -> int:
        for p, s in elements:
            prime.append(p)
            sub.append(s)
        start.append(len(prime))
        return len(start) - 2

    if root.is_false() or not unit:
        add([] if root.is_false() else [(unit, unit)])
        return start, prime, sub
    levels = _levels(manager, root)
    numbers: dict[int, dict[int, int]] = {}  # By node of the tree, then by the SDD's id.
    for v, bit in enumerate(tree.nodes):
        level = levels.pop()
        if bit is None:
            left, right = numbers.pop(tree.left[v]), numbers.pop(tree.right[v])
            sums = [(sorted([(left[p], right[s]) for p, s in pairs]), key) for key, pairs in level.items()]
            numbers[v] = {key: add(elements) for elements, key in sorted(sums)}
        else:
            numbers[v] = {manager.literal(bit, value).id: 2 * bit + value for value in (0, 1)}
            if manager.true.id in level:
                numbers[v][manager.true.id] = add([(2 * bit, unit), (2 * bit + 1, unit)])
    if root.is_literal() and unit == 2:
        add([(numbers[0][root.id], unit)])
    return start, prime, sub


def _levels(manager: Manager, root: Node) -> list[dict[int, list[tuple[int, int]]]]:
    """For each node of the tree, last first, the SDDs needed there and their elements, all by id.

    An SDD skips the levels on which it does not depend, and there it is paired with true.
    """
    tree, true, false = manager.tree, manager.true, manager.false.id
    needed = {tree.root: {root.id: root}}
    levels, size = [], 0
    for v in range(tree.root, -1, -1):
        nodes = needed.pop(v)
        level: dict[int, list[tuple[int, int]]] = {key: [] for key in nodes}
        levels.append(level)
        if tree.nodes[v] is not None:
            continue
        left, right = needed.setdefault(tree.left[v], {}), needed.setdefault(tree.right[v], {})
        for key, node in nodes.items():
            place, pairs = manager.place(node), level[key]
            if place == v:
                elements = node.elements()
            elif place <= tree.left[v]:
                elements = [(node, true)]
            else:
                elements = [(true, node)]
            for p, s in elements:
                p_id, s_id = p.id, s.id
                if s_id != false:
                    left[p_id], right[s_id] = p, s
                    pairs.append((p_id, s_id))
            size += len(pairs)
        manager.check_size(size)
    return levels
