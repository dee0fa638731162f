"""The usual shapes of vtrees, and their form as nested pairs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from psddlogic.arguments import name_of
from psddlogic.errors import VtreeError, plural
from psddlogic.vtrees.tree import ColumnTree, Label, Tree

_JOIN = object()


def from_nested(nested: Any) -> ColumnTree:
    """The vtree written as nested pairs."""
    nodes: list[str | None] = []
    seen: set[int] = set()
    pending = [] if isinstance(nested, tuple) and not nested else [nested]
    while pending:
        item = pending.pop()
        if item is _JOIN:
            nodes.append(None)
        elif isinstance(item, tuple | list):
            if len(item) != 2:
                raise VtreeError(f"Each node of a vtree is a pair, but one has {plural(len(item), 'part')}.")
            if id(item) in seen:
                raise VtreeError("The same pair stands twice in the vtree.")
            seen.add(id(item))
            pending += [_JOIN, item[1], item[0]]
        else:
            nodes.append(name_of(item))
    return Tree(nodes)


def to_nested(vtree: ColumnTree) -> Any:
    """The vtree as nested pairs of names."""
    parts: list[Any] = []
    for name in vtree.nodes:
        parts.append((parts.pop(-2), parts.pop()) if name is None else name)
    return parts[0] if parts else ()


def left_linear(names: Sequence[str]) -> ColumnTree:
    """The vtree in which every right child is a leaf."""
    return Tree([*names[:1], *(node for name in names[1:] for node in (name, None))])


def right_linear(names: Sequence[Label]) -> Tree[Label]:
    """The vtree in which every left child is a leaf."""
    return Tree([*names, *[None] * (len(names) - 1)])


def balanced(names: Sequence[Label]) -> Tree[Label]:
    """The vtree that halves the names at every node, the smaller half to the left."""

    def halve(part: Sequence[Label]) -> list[Label | None]:
        middle = len(part) // 2
        return [*halve(part[:middle]), *halve(part[middle:]), None] if middle else [*part]

    return Tree(halve(names))
