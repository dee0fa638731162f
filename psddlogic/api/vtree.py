"""Vtrees, as users make and see them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from psddlogic.arguments import Seed, Variable, generator, names_of, whole_number
from psddlogic.errors import VtreeError, listing
from psddlogic.files import PathLike
from psddlogic.immutable import Immutable
from psddlogic.paper import dyck
from psddlogic.pictures.picture import Picture, saved
from psddlogic.vtrees import shapes
from psddlogic.vtrees.tree import ColumnTree


class Vtree(Immutable):
    """A full binary tree with one variable at each leaf. Equal vtrees compare and hash equal.

    Make one with `from_nested`, `balanced` or another of the static methods.

    Example:
        >>> from psddlogic import Vtree
        >>> Vtree.right_linear(["a", "b", "c"]) == Vtree.from_nested(("a", ("b", "c")))
        True
    """

    _tree: ColumnTree

    def __init__(self, *_: object, **__: object) -> None:
        raise VtreeError("Make a vtree with Vtree.from_nested, Vtree.balanced or the like.")

    @staticmethod
    def from_nested(pairs: Any) -> Vtree:
        """The vtree written as nested pairs.

        Args:
            pairs: A variable, or a tuple or list of a left and a right vtree in this form.

        Returns:
            The vtree.

        Raises:
            VtreeError: A node is not a pair, or a variable is repeated.
            ArgumentError: A leaf is not a name.

        Example:
            >>> from psddlogic import Vtree
            >>> Vtree.from_nested((("L", "K"), ("P", "A"))).variables
            ('L', 'K', 'P', 'A')
        """
        return public_vtree(shapes.from_nested(pairs))

    def to_nested(self) -> Any:
        """The vtree as nested pairs of names.

        Returns:
            Nested tuples, or a name if the vtree is one leaf.

        Example:
            >>> from psddlogic import Vtree
            >>> Vtree.balanced(["a", "b", "c"]).to_nested()
            ('a', ('b', 'c'))
        """
        return shapes.to_nested(self._tree)

    @property
    def variables(self) -> tuple[str, ...]:
        """The names, from left to right.

        Example:
            >>> from psddlogic import Vtree
            >>> Vtree.from_nested(("b", ("a", "c"))).variables
            ('b', 'a', 'c')
        """
        return self._tree.leaves

    @staticmethod
    def left_linear(variables: Iterable[Variable]) -> Vtree:
        """The vtree in which every right child is a leaf.

        Args:
            variables: The leaves, from left to right.

        Returns:
            The vtree.

        Raises:
            VtreeError: There are no variables.
            ArgumentError: A variable is repeated, or is not a name.

        Example:
            >>> from psddlogic import Vtree
            >>> Vtree.left_linear(["a", "b", "c"]).to_nested()
            (('a', 'b'), 'c')
        """
        return public_vtree(shapes.left_linear(_leaves(variables)))

    @staticmethod
    def right_linear(variables: Iterable[Variable]) -> Vtree:
        """The vtree in which every left child is a leaf.

        Args:
            variables: The leaves, from left to right.

        Returns:
            The vtree.

        Raises:
            VtreeError: There are no variables.
            ArgumentError: A variable is repeated, or is not a name.

        Example:
            >>> from psddlogic import Vtree
            >>> Vtree.right_linear(["a", "b", "c"]).to_nested()
            ('a', ('b', 'c'))
        """
        return public_vtree(shapes.right_linear(_leaves(variables)))

    @staticmethod
    def balanced(variables: Iterable[Variable]) -> Vtree:
        """The vtree that halves the variables at every node, the smaller half to the left.

        Args:
            variables: The leaves, from left to right.

        Returns:
            The vtree.

        Raises:
            VtreeError: There are no variables.
            ArgumentError: A variable is repeated, or is not a name.

        Example:
            >>> from psddlogic import Vtree
            >>> Vtree.balanced(["a", "b", "c", "d"]).to_nested()
            (('a', 'b'), ('c', 'd'))
        """
        return public_vtree(shapes.balanced(_leaves(variables)))

    @staticmethod
    def from_dyck(word: str, variables: Iterable[Variable]) -> Vtree:
        """The vtree of a balanced string of brackets: `[u]v` has `u` to the left and `v` to the right.

        Args:
            word: The brackets, with one pair fewer than there are variables.
            variables: The leaves, from left to right.

        Returns:
            The vtree.

        Raises:
            VtreeError: The word is not balanced, or does not fit the number of variables.
            ArgumentError: A variable is repeated, or is not a name.

        Example:
            >>> from psddlogic import Vtree
            >>> Vtree.from_dyck("[[]]", ["a", "b", "c"]).to_nested()
            (('a', 'b'), 'c')
        """
        return public_vtree(dyck.from_dyck(word, _leaves(variables)))

    @staticmethod
    def random(variables: Iterable[Variable], seed: Seed = None) -> Vtree:
        """A vtree drawn uniformly from all `Vtree.count(n)` of them.

        Args:
            variables: The leaves, in any order.
            seed: An integer or a NumPy generator. None gives another result each time.

        Returns:
            The vtree.

        Raises:
            VtreeError: There are no variables.
            ArgumentError: A variable is repeated, or is not a name.

        Example:
            >>> from psddlogic import Vtree
            >>> sorted(Vtree.random(["a", "b", "c"], seed=0).variables)
            ['a', 'b', 'c']
        """
        return public_vtree(dyck.random_vtree(_leaves(variables), generator(seed)))

    @staticmethod
    def all(variables: Iterable[Variable]) -> Iterator[Vtree]:
        """Every vtree over some variables.

        Args:
            variables: The leaves, in any order.

        Returns:
            A lazy iterator of vtrees.

        Raises:
            VtreeError: There are no variables.
            ArgumentError: A variable is repeated, or is not a name.

        Example:
            >>> from psddlogic import Vtree
            >>> sorted(vtree.to_nested() for vtree in Vtree.all(["a", "b"]))
            [('a', 'b'), ('b', 'a')]
        """
        return map(public_vtree, dyck.all_vtrees(_leaves(variables)))

    @staticmethod
    def count(n: int) -> int:
        """The number of vtrees over `n` variables.

        Args:
            n: The number of variables.

        Returns:
            `n! * Catalan(n - 1)`.

        Raises:
            ArgumentError: `n` is not a whole number of 1 or more.

        Example:
            >>> from psddlogic import Vtree
            >>> Vtree.count(4)
            120
        """
        return dyck.count_vtrees(whole_number("n", n, least=1))

    @staticmethod
    def read(path: PathLike, variables: Iterable[Variable] | None = None) -> Vtree:
        """The vtree in a .vtree file.

        Args:
            path: The file.
            variables: Names for the file's variables 1, 2, and so on. They default to x1, x2, and so on.

        Returns:
            The vtree.

        Raises:
            FileError: The file cannot be read, or is not a vtree.
            ArgumentError: `variables` does not fit the file.

        Example:
            >>> from psddlogic import Vtree
            >>> Vtree.balanced(["a", "b"]).write("small.vtree")
            >>> Vtree.read("small.vtree", ["p", "q"]).to_nested()
            ('p', 'q')
        """
        from psddlogic.formats.vtree import read_named_vtree

        return public_vtree(read_named_vtree(path, variables))

    def write(self, path: PathLike, variables: Iterable[Variable] | None = None) -> None:
        """Write a .vtree file, in which variables are numbered from 1.

        Args:
            path: The file to write.
            variables: The leaves in the order of their numbers. By default they sort naturally.

        Raises:
            FileError: The file cannot be written.
            ArgumentError, VtreeError: `variables` is not a list of the leaves.

        Example:
            >>> from psddlogic import Vtree
            >>> Vtree.from_nested(("b", "a")).write("small.vtree")
            >>> Vtree.read("small.vtree").to_nested()
            ('x2', 'x1')
        """
        from psddlogic.formats.vtree import write_named_vtree

        write_named_vtree(path, self._tree, variables)

    def draw(self, path: PathLike | None = None) -> Picture:
        """A picture of the vtree.

        Args:
            path: A file to save it in, if any: .svg, .png, .pdf or .dot.

        Returns:
            The `Picture`, which shows in a notebook.

        Raises:
            ArgumentError: The suffix names no format of this picture.
            MissingDependencyError: The format needs the Graphviz program `dot`, which is absent.
            FileError: The file cannot be written.

        Example:
            >>> from pathlib import Path
            >>> from psddlogic import Vtree
            >>> picture = Vtree.balanced(["a", "b"]).draw("small.dot")
            >>> Path("small.dot").exists()
            True
        """
        from psddlogic.pictures.graphs import draw_vtree

        return saved(draw_vtree(self._tree), path)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vtree) and self._tree == other._tree

    def __hash__(self) -> int:
        return hash(self._tree)

    def __repr__(self) -> str:
        if len(self.variables) > 16:
            return f"<Vtree over {listing(self.variables)}>"
        return f"Vtree.from_nested({self.to_nested()!r})"


def public_vtree(tree: ColumnTree) -> Vtree:
    """The `Vtree` of a tree."""
    return Vtree._of(_tree=tree)


def tree_of(vtree: Vtree | None) -> ColumnTree | None:
    """The tree in a `vtree` argument."""
    if not isinstance(vtree, Vtree | None):
        raise VtreeError(f"Expected a Vtree, not {type(vtree).__name__}. Vtree.from_nested makes one from pairs.")
    return None if vtree is None else vtree._tree


def _leaves(variables: Iterable[Variable]) -> tuple[str, ...]:
    names = names_of(variables)
    if not names:
        raise VtreeError("A vtree needs at least one variable.")
    return names
