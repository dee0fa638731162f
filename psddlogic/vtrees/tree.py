"""Full binary trees with labelled leaves, stored flat so that a deep tree needs no recursion."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from itertools import accumulate
from typing import Any, Generic, TypeAlias, TypeVar

from psddlogic.errors import VtreeError

Label = TypeVar("Label", bound=Hashable)
Other = TypeVar("Other", bound=Hashable)


class Tree(Generic[Label]):
    """A tree in postfix order: a label for each leaf, and None for each join of the last two subtrees.

    A node is its position in `nodes`, so children come before parents and node `v`'s subtree is the range
    from `first[v]` to `v`. `left`, `right` and `parent` hold -1 where there is no such node.
    """

    def __init__(self, nodes: Iterable[Label | None]) -> None:
        self.nodes = tuple(nodes)
        size = len(self.nodes)
        left, right, parent, first = [-1] * size, [-1] * size, [-1] * size, list(range(size))
        roots: list[int] = []
        for node, label in enumerate(self.nodes):
            if label is None:
                if len(roots) < 2:
                    raise VtreeError("A node of the vtree lacks a child.")
                right[node], left[node] = roots.pop(), roots.pop()
                parent[left[node]] = parent[right[node]] = node
                first[node] = first[left[node]]
            roots.append(node)
        if len(roots) > 1:
            raise VtreeError("The vtree has more than one root.")
        self.left, self.right, self.parent, self.first = map(tuple, (left, right, parent, first))
        self.leaf_of = {label: node for node, label in enumerate(self.nodes) if label is not None}
        if size and 2 * len(self.leaf_of) - 1 != size:
            repeated = next(x for node, x in enumerate(self.nodes) if x is not None and self.leaf_of[x] != node)
            raise VtreeError(f"{repeated!r} is at more than one leaf of the vtree.")

    @property
    def root(self) -> int:
        """The last node."""
        return len(self.nodes) - 1

    @cached_property
    def leaves(self) -> tuple[Label, ...]:
        """The labels, from left to right."""
        return tuple(self.leaf_of)

    @cached_property
    def high(self) -> tuple[int, ...]:
        """For each node, the position in `leaves` after its last leaf."""
        return tuple(accumulate(int(label is not None) for label in self.nodes))

    @cached_property
    def low(self) -> tuple[int, ...]:
        """For each node, the position in `leaves` of its first leaf."""
        return tuple(self.high[first] - 1 for first in self.first)

    def width(self, node: int) -> int:
        """The number of leaves in a node's subtree."""
        return self.high[node] - self.low[node]

    def in_order(self) -> list[int]:
        """Each node's position from left to right, as in PySDD and its files. Leaves are even and inner nodes odd."""
        return [2 * self.low[v] if right < 0 else 2 * self.low[right] - 1 for v, right in enumerate(self.right)]

    @property
    def is_chain(self) -> bool:
        """Whether the tree is right-linear."""
        return None not in self.nodes[: len(self.leaves)]

    def below(self, node: int) -> list[Label]:
        """The labels in a node's subtree, from left to right."""
        return list(self.leaves[self.low[node] : self.high[node]])

    def project(self, labels: Mapping[Label, Other]) -> Tree[Other]:
        """The tree on the leaves that `labels` renames, without the others."""
        nodes: list[Other | None] = []
        kept: list[bool] = []
        for node, label in enumerate(self.nodes):
            if label is None:
                sides = kept[self.left[node]], kept[self.right[node]]
                kept.append(any(sides))
                if all(sides):
                    nodes.append(None)
            else:
                kept.append(label in labels)
                if label in labels:
                    nodes.append(labels[label])
        return Tree(nodes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tree) and self.nodes == other.nodes

    def __hash__(self) -> int:
        return hash(self.nodes)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.nodes,)


ColumnTree: TypeAlias = Tree[str]  # A vtree as users see it, with a column's name at each leaf.
