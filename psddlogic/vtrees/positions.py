"""The numbering of vtree nodes that PySDD and the field's files use."""

from typing import Any

from psddlogic.vtrees.tree import Tree


def in_order(tree: Tree[Any]) -> list[int]:
    """Each node's position from left to right, so that leaves are even and inner nodes odd."""
    positions = [0] * len(tree.nodes)
    for rank, leaf in enumerate(tree.leaf_of.values()):
        positions[leaf] = 2 * rank
    for v, right in enumerate(tree.right):
        if right >= 0:
            positions[v] = positions[tree.first[right]] - 1
    return positions
