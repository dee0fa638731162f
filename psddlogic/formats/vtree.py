"""The .vtree format. Variable `i` of a file is bit `i - 1`."""

from __future__ import annotations

from collections.abc import Sequence

from psddlogic.files import PathLike
from psddlogic.formats.lines import NodeFile, write_nodes
from psddlogic.vtrees.positions import in_order
from psddlogic.vtrees.tree import Tree

_FORMS = {"L": "id variable", "I": "id left right"}

Shape = int | tuple[int, int]  # A leaf's bit, or the numbers of two earlier shapes.


def read_vtree(path: PathLike) -> Tree[int]:
    """The tree in a file, however its nodes are numbered."""
    file = NodeFile(path, "vtree")
    shapes: list[Shape] = []
    bits: set[int] = set()
    roots: set[int] = set()
    for fields in file:
        if fields[0] == "L" and len(fields) == 3:
            if (bit := file.bit(fields[2])) in bits:
                raise file.error(f"Variable {bit + 1} is at more than one leaf.")
            bits.add(bit)
            shapes.append(bit)
        elif fields[0] == "I" and len(fields) == 4:
            left, right = file.nodes(fields[2:])
            if left == right or not {left, right} <= roots:
                raise file.error("A child of this node already has a parent.")
            roots -= {left, right}
            shapes.append((left, right))
        else:
            raise file.unreadable(fields, _FORMS)
        roots.add(len(shapes) - 1)
    file.check_count()
    tree = tree_of(shapes, len(shapes) - 1)
    file.check_covers(tree.leaves, max(bits) + 1)
    return tree


def write_vtree(path: PathLike, tree: Tree[int]) -> None:
    """Write a tree with its nodes numbered in order, which every other program accepts."""
    ids = in_order(tree)
    lines = [
        f"I {ids[v]} {ids[tree.left[v]]} {ids[tree.right[v]]}" if bit is None else f"L {ids[v]} {bit + 1}"
        for v, bit in enumerate(tree.nodes)
    ]
    write_nodes(path, "vtree", lines)


def tree_of(shapes: Sequence[Shape], root: int) -> Tree[int]:
    """The tree below one of the shapes."""
    backwards: list[int | None] = []
    pending = [root]
    while pending:
        shape = shapes[pending.pop()]
        backwards.append(shape if isinstance(shape, int) else None)
        if not isinstance(shape, int):
            pending += shape
    return Tree(backwards[::-1])
