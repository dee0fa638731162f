"""Vtrees over named variables: their usual shapes, and uniform sampling through Dyck words."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import permutations
from typing import TYPE_CHECKING, Any

import numpy as np

from psddlogic.arguments import Seed, Variable, generator, name_of, names_of, whole_number
from psddlogic.errors import VtreeError, listing, plural
from psddlogic.files import PathLike
from psddlogic.vtrees.tree import Tree

if TYPE_CHECKING:
    from psddlogic.pictures.picture import Picture

_JOIN = object()


class Vtree(Tree[str]):
    """A full binary tree with one variable at each leaf. Equal vtrees compare and hash equal."""

    @classmethod
    def from_nested(cls, nested: Any) -> Vtree:
        """The vtree written as nested pairs, such as `(("L", "K"), ("P", "A"))`."""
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
        return cls(nodes)

    def to_nested(self) -> Any:
        """The vtree as nested pairs of names."""
        parts: list[Any] = []
        for name in self.nodes:
            parts.append((parts.pop(-2), parts.pop()) if name is None else name)
        return parts[0] if parts else ()

    @property
    def variables(self) -> tuple[str, ...]:
        """The names, from left to right."""
        return self.leaves

    @classmethod
    def left_linear(cls, variables: Iterable[Variable]) -> Vtree:
        """The vtree in which every right child is a leaf."""
        first, *rest = _leaves(variables)
        return cls([first, *(node for name in rest for node in (name, None))])

    @classmethod
    def right_linear(cls, variables: Iterable[Variable]) -> Vtree:
        """The vtree in which every left child is a leaf."""
        names = _leaves(variables)
        return cls([*names, *[None] * (len(names) - 1)])

    @classmethod
    def balanced(cls, variables: Iterable[Variable]) -> Vtree:
        """The vtree that halves the variables at every node, the smaller half to the left."""

        def halve(names: tuple[str, ...]) -> list[str | None]:
            middle = len(names) // 2
            return [*halve(names[:middle]), *halve(names[middle:]), None] if middle else [names[0]]

        return cls(halve(_leaves(variables)))

    @classmethod
    def from_dyck(cls, word: str, variables: Iterable[Variable]) -> Vtree:
        """The vtree of a balanced string of brackets: `[u]v` has `u` to the left and `v` to the right."""
        names = _leaves(variables)
        if not isinstance(word, str) or set(word) - set("[]() "):
            raise VtreeError(f"A Dyck word is a string of brackets, not {word!r}.")
        brackets = word.replace(" ", "")
        if len(brackets) != 2 * len(names) - 2:
            raise VtreeError(f"{len(names)} variables need {2 * len(names) - 2} brackets, not {len(brackets)}.")
        nodes: list[str | None] = []
        unused = iter(names)
        spines = [0]  # For each open bracket, the nodes whose right subtree ends where that bracket closes.
        for bracket in brackets:
            if bracket in "[(":
                spines[-1] += 1
                spines.append(0)
            elif len(spines) > 1:
                nodes += [next(unused), *[None] * spines.pop()]
            else:
                raise VtreeError("The Dyck word closes a bracket that is not open.")
        if len(spines) > 1:
            raise VtreeError("The Dyck word leaves a bracket open.")
        return cls([*nodes, next(unused), *[None] * spines[0]])

    @classmethod
    def random(cls, variables: Iterable[Variable], seed: Seed = None) -> Vtree:
        """A vtree drawn uniformly from all `Vtree.count(n)` of them."""
        names, rng = _leaves(variables), generator(seed)
        word = _random_dyck_word(len(names) - 1, rng)
        return cls.from_dyck(word, [names[index] for index in rng.permutation(len(names))])

    @classmethod
    def all(cls, variables: Iterable[Variable]) -> Iterator[Vtree]:
        """Every vtree over the variables, lazily."""
        names = _leaves(variables)
        return (cls.from_dyck(word, order) for word in _dyck_words(len(names) - 1) for order in permutations(names))

    @staticmethod
    def read(path: PathLike, variables: Iterable[Variable] | None = None) -> Vtree:
        """The vtree in a .vtree file, whose variable `i` is the `i`th of `variables`, by default `xi`."""
        from psddlogic.formats.vtree import read_named_vtree

        return read_named_vtree(path, variables)

    def write(self, path: PathLike, variables: Iterable[Variable] | None = None) -> None:
        """Write a .vtree file, whose variable `i` is the `i`th of `variables`, by default in natural order."""
        from psddlogic.formats.vtree import write_named_vtree

        write_named_vtree(path, self, variables)

    @staticmethod
    def count(n: int) -> int:
        """The number of vtrees over `n` variables: `n! * Catalan(n - 1)`."""
        n = whole_number("n", n, least=1)
        return math.perm(2 * n - 2, n - 1)

    def draw(self, path: PathLike | None = None) -> Picture:
        """A picture of the vtree, saved if there is a path."""
        from psddlogic.pictures.graphs import draw_vtree

        return draw_vtree(self).saved(path)

    def __repr__(self) -> str:
        if len(self.leaves) > 16:
            return f"<Vtree over {listing(self.leaves)}>"
        return f"Vtree.from_nested({self.to_nested()!r})"


def _leaves(variables: Iterable[Variable]) -> tuple[str, ...]:
    names = names_of(variables)
    if not names:
        raise VtreeError("A vtree needs at least one variable.")
    return names


def _random_dyck_word(pairs: int, rng: np.random.Generator) -> str:
    """A uniform Dyck word, by the closing probability of Arnold and Sleep (equation 6 of Mattei et al.)."""
    word, r = [], 0
    for k, draw in zip(range(2 * pairs, 0, -1), rng.random(2 * pairs), strict=True):
        closes = draw < r * (k + r + 2) / (2 * k * (r + 1))
        word.append("]" if closes else "[")
        r += -1 if closes else 1
    return "".join(word)


def _dyck_words(pairs: int) -> Iterator[str]:
    pending = [("", 0)]
    while pending:
        word, opened = pending.pop()
        if opened == pairs:
            yield word.ljust(2 * pairs, "]")
            continue
        if len(word) < 2 * opened:
            pending.append((word + "]", opened))
        pending.append((word + "[", opened + 1))
