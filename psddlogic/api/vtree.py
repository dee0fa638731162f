"""Vtrees, as users make and see them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from psddlogic.arguments import Seed, Variable, generator, names_of, whole_number
from psddlogic.errors import VtreeError, listing
from psddlogic.files import PathLike
from psddlogic.immutable import Immutable
from psddlogic.paper import dyck
from psddlogic.vtrees import shapes
from psddlogic.vtrees.tree import ColumnTree

if TYPE_CHECKING:
    from psddlogic.pictures.picture import Picture


class Vtree(Immutable):
    """A full binary tree with one variable at each leaf. Equal vtrees compare and hash equal."""

    _tree: ColumnTree

    def __init__(self, *_: object) -> None:
        raise VtreeError("Make a vtree with Vtree.from_nested, Vtree.balanced or the like.")

    @staticmethod
    def from_nested(pairs: Any) -> Vtree:
        """The vtree written as nested pairs, such as `(("L", "K"), ("P", "A"))`."""
        return public_vtree(shapes.from_nested(pairs))

    def to_nested(self) -> Any:
        """The vtree as nested pairs of names."""
        return shapes.to_nested(self._tree)

    @property
    def variables(self) -> tuple[str, ...]:
        """The names, from left to right."""
        return self._tree.leaves

    @staticmethod
    def left_linear(variables: Iterable[Variable]) -> Vtree:
        """The vtree in which every right child is a leaf."""
        return public_vtree(shapes.left_linear(_leaves(variables)))

    @staticmethod
    def right_linear(variables: Iterable[Variable]) -> Vtree:
        """The vtree in which every left child is a leaf."""
        return public_vtree(shapes.right_linear(_leaves(variables)))

    @staticmethod
    def balanced(variables: Iterable[Variable]) -> Vtree:
        """The vtree that halves the variables at every node, the smaller half to the left."""
        return public_vtree(shapes.balanced(_leaves(variables)))

    @staticmethod
    def from_dyck(word: str, variables: Iterable[Variable]) -> Vtree:
        """The vtree of a balanced string of brackets: `[u]v` has `u` to the left and `v` to the right."""
        return public_vtree(dyck.from_dyck(word, _leaves(variables)))

    @staticmethod
    def random(variables: Iterable[Variable], seed: Seed = None) -> Vtree:
        """A vtree drawn uniformly from all `Vtree.count(n)` of them."""
        return public_vtree(dyck.random_vtree(_leaves(variables), generator(seed)))

    @staticmethod
    def all(variables: Iterable[Variable]) -> Iterator[Vtree]:
        """Every vtree over the variables, lazily."""
        return map(public_vtree, dyck.all_vtrees(_leaves(variables)))

    @staticmethod
    def count(n: int) -> int:
        """The number of vtrees over `n` variables: `n! * Catalan(n - 1)`."""
        return dyck.count_vtrees(whole_number("n", n, least=1))

    @staticmethod
    def read(path: PathLike, variables: Iterable[Variable] | None = None) -> Vtree:
        """The vtree in a .vtree file, whose variable `i` is the `i`th of `variables`, by default `xi`."""
        from psddlogic.formats.vtree import read_named_vtree

        return public_vtree(read_named_vtree(path, variables))

    def write(self, path: PathLike, variables: Iterable[Variable] | None = None) -> None:
        """Write a .vtree file, whose variable `i` is the `i`th of `variables`, by default in natural order."""
        from psddlogic.formats.vtree import write_named_vtree

        write_named_vtree(path, self._tree, variables)

    def draw(self, path: PathLike | None = None) -> Picture:
        """A picture of the vtree, saved if there is a path."""
        from psddlogic.pictures.graphs import draw_vtree

        return draw_vtree(self._tree).saved(path)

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
