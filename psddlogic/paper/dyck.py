"""Vtrees as Dyck words, which is how the paper counts them and draws them uniformly."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from psddlogic.errors import VtreeError
from psddlogic.vtrees.tree import ColumnTree, Tree


def from_dyck(word: str, names: Sequence[str]) -> ColumnTree:
    """The vtree of a balanced string of brackets: `[u]v` has `u` to the left and `v` to the right."""
    if not isinstance(word, str) or set(word) - set("[]() "):
        raise VtreeError(f"A Dyck word is a string of brackets, not {word!r}.")
    brackets = word.replace(" ", "")
    if len(brackets) != 2 * len(names) - 2:
        raise VtreeError(f"{len(names)} variables need {2 * len(names) - 2} brackets, not {len(brackets)}.")
    nodes: list[str | None] = []
    unused = iter(names)
    unfinished = [0]  # For each open bracket, the nodes whose right subtree ends where that bracket closes.
    for bracket in brackets:
        if bracket in "[(":
            unfinished[-1] += 1
            unfinished.append(0)
        elif len(unfinished) > 1:
            nodes += [next(unused), *[None] * unfinished.pop()]
        else:
            raise VtreeError("The Dyck word closes a bracket that is not open.")
    if len(unfinished) > 1:
        raise VtreeError("The Dyck word leaves a bracket open.")
    return Tree([*nodes, next(unused), *[None] * unfinished[0]])


def count_vtrees(n: int) -> int:
    """The number of vtrees over `n` variables: `n! * Catalan(n - 1)`."""
    return math.perm(2 * n - 2, n - 1)


def random_vtree(names: Sequence[str], rng: np.random.Generator) -> ColumnTree:
    """A uniform Dyck word for the shape, and a uniform permutation for the leaves."""
    word = random_dyck_word(len(names) - 1, rng)
    return from_dyck(word, [names[index] for index in rng.permutation(len(names))])


def all_vtrees(names: Sequence[str]) -> Iterator[ColumnTree]:
    """Every vtree over the names, lazily."""
    return (from_dyck(word, order) for word in _dyck_words(len(names) - 1) for order in permutations(names))


def random_dyck_word(pairs: int, rng: np.random.Generator) -> str:
    """A uniform Dyck word, by the closing probability of Arnold and Sleep (equation 6 of Mattei et al.)."""
    word, r = [], 0  # As in the paper, `r` brackets are open and `k` symbols are left.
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
