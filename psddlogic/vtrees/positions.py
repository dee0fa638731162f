"""The numbering of vtree nodes that PySDD and the field's files use."""

from typing import Any

from psddlogic.vtrees.tree import Tree


def in_order(tree: Tree[Any]) -> list[int]:
    """Each node's position from left to right, so that leaves are even and inner nodes odd."""
    return [2 * tree.low[v] if right < 0 else 2 * tree.low[right] - 1 for v, right in enumerate(tree.right)]
