"""The .vtree format. Variable `i` of a file is bit `i - 1`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from psddlogic.arguments import Variable, names_of, natural_key
from psddlogic.errors import ArgumentError, FileError, listing
from psddlogic.files import PathLike, as_path
from psddlogic.formats.lines import NodeFile, write_nodes
from psddlogic.logic.schema import Schema
from psddlogic.vtrees.tree import ColumnTree, Tree

_FORMS = {"L": "id variable", "I": "id left right"}

TreeEntry = int | tuple[int, int]  # A leaf's bit, or the numbers of two earlier entries.


def read_vtree(path: PathLike) -> Tree[int]:
    """The tree in a file, however its nodes are numbered."""
    file = NodeFile(path, "vtree")
    entries: list[TreeEntry] = []
    bits: set[int] = set()
    roots: set[int] = set()
    for fields in file:
        if fields[0] == "L" and len(fields) == 3:
            if (bit := file.bit(fields[2])) in bits:
                raise file.error(f"Variable {bit + 1} is at more than one leaf.")
            bits.add(bit)
            entries.append(bit)
        elif fields[0] == "I" and len(fields) == 4:
            left, right = file.nodes(fields[2:])
            if left == right or not {left, right} <= roots:
                raise file.error("A child of this node already has a parent.")
            roots -= {left, right}
            entries.append((left, right))
        else:
            raise file.unreadable(fields, _FORMS)
        roots.add(len(entries) - 1)
    file.check_count()
    tree = tree_of(entries, len(entries) - 1)
    file.check_covers(tree.leaves, max(bits) + 1)
    return tree


def write_vtree(path: PathLike, tree: Tree[int], labels: Sequence[str] = ()) -> None:
    """Write a tree with its nodes numbered in order, which every other program accepts."""
    write_nodes(path, "vtree", _lines(tree), labels)


def _lines(tree: Tree[int]) -> list[str]:
    ids = tree.in_order()
    return [
        f"I {ids[v]} {ids[tree.left[v]]} {ids[tree.right[v]]}" if bit is None else f"L {ids[v]} {bit + 1}"
        for v, bit in enumerate(tree.nodes)
    ]


@contextmanager
def with_vtree(path: PathLike, tree: Tree[int], labels: Sequence[str]) -> Iterator[None]:
    """Write the .vtree file beside the circuit's file that the block writes.

    Raises before the block if that would replace a different vtree, which another circuit's file may need.
    """
    file, beside = as_path(path), vtree_beside(path)
    try:
        users = _circuit_files(beside) if beside.exists() else None
        is_own = users is None or (len(users) == 1 and file.exists() and file.samefile(users[0]))
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror}.") from None
    if not is_own and not _holds(beside, tree):
        used = f", used by {listing(user.name for user in users)}" if users else ""
        raise FileError(
            f"Cannot write {path}: {beside} holds a different vtree{used}. Choose another name, or delete that file."
        )
    yield
    if is_own:
        write_vtree(beside, tree, labels)


def _holds(path: Path, tree: Tree[int]) -> bool:
    """Whether a file has this tree under the same ids, by which circuits' files refer to its nodes."""
    with suppress(FileError, IndexError):
        return set(map(" ".join, NodeFile(path, "vtree"))) == set(_lines(tree))
    return False


def _circuit_files(vtree: Path) -> list[Path]:
    """The files that go with a .vtree file. An export may have any suffix."""
    siblings = (file for file in sorted(vtree.parent.iterdir()) if file.stem.casefold() == vtree.stem.casefold())
    alike = (file for file in siblings if (beside := file.with_suffix(".vtree")).exists() and beside.samefile(vtree))
    return [file for file in alike if file.is_file() and _is_circuit(file)]


def _is_circuit(path: Path) -> bool:
    with path.open("rb") as file:
        header = next((line for line in file if not line.startswith(b"c")), b"")
    return path.suffix.lower() in (".sdd", ".psdd") or header.startswith((b"sdd ", b"psdd "))


def read_named_vtree(path: PathLike, variables: Iterable[Variable] | None) -> ColumnTree:
    """The vtree in a file, with names for its numbers."""
    tree = read_vtree(path)
    return numbered_schema(len(tree.leaves), variables).column_vtree(tree)


def write_named_vtree(path: PathLike, vtree: ColumnTree, variables: Iterable[Variable] | None) -> None:
    """Write a vtree, with its names numbered in a given order or else in natural order."""
    names = sorted(vtree.leaves, key=natural_key) if variables is None else names_of(variables)
    write_vtree(path, Schema.boolean(names).bit_vtree(vtree), names)


def numbered_schema(n: int, variables: Iterable[Variable] | None) -> Schema:
    """Boolean columns for the variables numbered from 1 to `n`."""
    names = [f"x{number}" for number in range(1, n + 1)] if variables is None else names_of(variables)
    if len(names) != n:
        raise ArgumentError(f"There are {n:,} numbered variables, but `variables` names {len(names):,}.")
    return Schema.boolean(names)


def vtree_beside(path: PathLike) -> Path:
    """The .vtree file that goes with a circuit's file."""
    file = as_path(path)
    if not file.name or file.suffix.lower() == ".vtree":
        raise ArgumentError(f"{str(path)!r} cannot name a circuit's file, which has its .vtree file beside it.")
    return file.with_suffix(".vtree")


def tree_of(entries: Sequence[TreeEntry], root: int) -> Tree[int]:
    """The tree whose root is one of the entries."""
    backwards: list[int | None] = []
    pending = [root]
    while pending:
        entry = entries[pending.pop()]
        backwards.append(entry if isinstance(entry, int) else None)
        if not isinstance(entry, int):
            pending += entry
    return Tree(backwards[::-1])
