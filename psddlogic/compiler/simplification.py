"""Clauses made simpler without changing their models, by rounds of probing and vivification."""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.circuits.literals import bit_of, literal_of, negation, truth_of
from psddlogic.compiler.kernels.propagation import database_of, probe, vivify
from psddlogic.logic.clauses import Clauses
from psddlogic.vtrees.tree import Tree

ROUNDS = 6  # They end sooner once the clauses shrink by less than a fiftieth.
DENSE = 24  # A pair whose literals are each in more clauses is part of a large "at most one", which needs it.


class Simplified(NamedTuple):
    """The `fixed` literals hold, each bit equals its literal in `equal`, and the `core` clauses speak of the rest.

    Each core clause has two literals or more.
    """

    core: Clauses
    fixed: Offsets
    equal: Offsets

    def for_tree(self, tree: Tree[int]) -> Simplified:
        """The same for a tree. Equal bits that are not side by side in it are tied by clauses instead."""
        bits, first, ranks = np.arange(len(self.equal)), bit_of(self.equal), np.argsort(tree.leaves)[: len(self.equal)]
        low, high = ranks.copy(), ranks.copy()
        np.minimum.at(low, first, ranks)
        np.maximum.at(high, first, ranks)
        apart = (high - low >= np.bincount(first, minlength=len(bits)))[first] & (first != bits)
        return Simplified(self.core + self._ties(apart), self.fixed, np.where(apart, literal_of(bits, 1), self.equal))

    def as_clauses(self) -> Clauses:
        """The core, the fixed literals and the equalities, all as clauses."""
        return self.core + Clauses.units(self.fixed) + self._ties(bit_of(self.equal) != np.arange(len(self.equal)))

    def _ties(self, chosen: Flags) -> Clauses:
        true, equal = literal_of(np.flatnonzero(chosen), 1), self.equal[chosen]
        pairs = np.column_stack([true, negation(equal), negation(true), equal]).ravel()
        return Clauses(np.arange(0, len(pairs) + 1, 2), pairs)

    def equal_literals(self) -> dict[int, list[int]]:
        """For each bit that others equal, the literals of theirs that hold when it is true."""
        literals: dict[int, list[int]] = {}
        bits = np.flatnonzero(bit_of(self.equal) != np.arange(len(self.equal)))
        for bit, literal in zip(bits.tolist(), self.equal[bits].tolist(), strict=True):
            literals.setdefault(bit_of(literal), []).append(literal_of(bit, truth_of(literal)))
        return literals


def simplify(clauses: Clauses, frozen: Flags, check: Callable[[], object]) -> Simplified:
    """An equivalent of normalised clauses, in which no `frozen` bit is said to equal another. `check` may stop it."""
    identity = literal_of(np.arange(len(frozen)), 1)
    equal, true = identity, np.zeros(2 * len(frozen), np.bool_)
    for n_rounds in count(1):
        check()
        size, probed = len(clauses.literals), identity.copy()
        if not clauses.sizes.all() or not probe(database_of(clauses, len(true)), frozen, true, probed):
            return Simplified(Clauses.of([]), np.arange(2), identity)  # Both literals of the first bit.
        while (_substituted(probed, probed) != probed).any():  # Follow chains of equal bits to their ends.
            probed = _substituted(probed, probed)
        equal = _substituted(equal, probed)
        clauses = clauses.assuming(np.flatnonzero(true))
        # A bit that was fixed after it was found equal to another fixes that one, by a clause of one literal.
        late = np.flatnonzero(true & (probed != identity).repeat(2))
        true[late] = False
        clauses = (clauses + Clauses.units(late)).substituted(probed).normalised()
        check()
        clauses = _vivified(clauses, len(true)) if n_rounds <= ROUNDS else clauses
        if (n_rounds >= ROUNDS or len(clauses.literals) > 0.98 * size) and (clauses.sizes > 1).all():
            break
    is_true, is_false = true[equal], true[negation(equal)]
    return Simplified(clauses, (identity ^ is_false)[is_true | is_false], np.where(is_true | is_false, identity, equal))


def _vivified(clauses: Clauses, n_literals: int) -> Clauses:
    """The clauses less those that follow from the others, and less the literals that a clause does not need."""
    uses = np.bincount(clauses.literals, minlength=n_literals)[clauses.literals]
    order = np.flatnonzero((clauses.sizes > 2) | ((clauses.sizes == 2) & clauses.any(uses <= DENSE)))
    # Rare literals are assumed first: they imply less, and often suffice.
    literals = clauses.literals[np.argsort((clauses.owners << 32) + uses, kind="stable")]
    clauses, kept = Clauses(clauses.start, literals), np.ones(len(literals), np.bool_)
    database = database_of(clauses, n_literals)
    vivify(database, order[np.argsort(-clauses.sizes[order], kind="stable")], np.zeros(n_literals, np.bool_), kept)
    return clauses.shortened(kept).where(database[-1])


def _substituted(literals: Offsets, true_literals: Offsets) -> Offsets:
    return Clauses.units(literals).substituted(true_literals).literals
