"""Clauses made simpler without changing their models.

Probing assumes each literal in turn, and so finds bits that are fixed and bits that equal others. Vivification (Piette,
Hamadi and Saïs) assumes that a clause is false, and so finds literals and whole clauses that the others make needless.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.circuits.literals import bit_of, literal_of, negation, truth_of
from psddlogic.jit import kernel, subroutine
from psddlogic.logic.clauses import Clauses
from psddlogic.vtrees.tree import Tree

ROUNDS = 6  # They end sooner once the clauses shrink by less than a fiftieth.
MOST_STEPS = 100_000_000  # Literals looked at in one round of either method: a few tenths of a second.
DENSE = 24  # A pair whose literals are each in more clauses is part of a large "at most one", which needs it.
NONE = -1
# What `_propagate` works on: the clauses; the two literals that each clause watches; for each literal, a linked list of
# its watches, as the heads and the links; and which clauses are switched on.
Database = tuple[Offsets, Offsets, Offsets, Offsets, Offsets, Flags]


class Simplified(NamedTuple):
    """The `fixed` literals hold, each bit equals its literal in `equal`, and the `core` clauses speak of the rest.

    Each core clause has two literals or more.
    """

    core: Clauses
    fixed: Offsets
    equal: Offsets

    def for_tree(self, tree: Tree[int]) -> Simplified:
        """The same, but that equal bits which do not stand side by side in a tree are tied by clauses."""
        bits, first, ranks = np.arange(len(self.equal)), bit_of(self.equal), np.argsort(tree.leaves)[: len(self.equal)]
        low, high = ranks.copy(), ranks.copy()
        np.minimum.at(low, first, ranks)
        np.maximum.at(high, first, ranks)
        apart = (high - low >= np.bincount(first, minlength=len(bits)))[first] & (first != bits)
        return Simplified(self.core + self._ties(apart), self.fixed, np.where(apart, literal_of(bits, 1), self.equal))

    def as_clauses(self) -> Clauses:
        """All that it says."""
        return self.core + Clauses.units(self.fixed) + self._ties(bit_of(self.equal) != np.arange(len(self.equal)))

    def _ties(self, chosen: Flags) -> Clauses:
        own, equal = literal_of(np.flatnonzero(chosen), 1), self.equal[chosen]
        pairs = np.column_stack([own, negation(equal), negation(own), equal]).ravel()
        return Clauses(np.arange(0, len(pairs) + 1, 2), pairs)

    def equal_literals(self) -> dict[int, list[int]]:
        """For each bit that others equal, the literals of theirs that hold when it is true."""
        found: dict[int, list[int]] = {}
        bits = np.flatnonzero(bit_of(self.equal) != np.arange(len(self.equal)))
        for bit, literal in zip(bits.tolist(), self.equal[bits].tolist(), strict=True):
            found.setdefault(bit_of(literal), []).append(literal_of(bit, truth_of(literal)))
        return found


def simplify(clauses: Clauses, frozen: Flags, check: Callable[[], object]) -> Simplified:
    """An equivalent of normalised clauses, in which no `frozen` bit is said to equal another. `check` may stop it."""
    own = literal_of(np.arange(len(frozen)), 1)
    equal, true = own, np.zeros(2 * len(frozen), np.bool_)
    for made in count(1):
        check()
        size, found = len(clauses.literals), own.copy()
        if not clauses.sizes.all() or not _probe(_database(clauses, len(true)), frozen, true, found):
            return Simplified(Clauses.of([]), np.arange(2), own)  # Both literals of the first bit.
        while ((further := _substituted(found, found)) != found).any():
            found = further
        equal = _substituted(equal, found)
        clauses = clauses.assuming(np.flatnonzero(true))
        # A bit that was fixed after it was found equal to another fixes that one, by a clause of one literal.
        late = np.flatnonzero(true & (found != own).repeat(2))
        true[late] = False
        clauses = (clauses + Clauses.units(late)).substituted(found).normalised()
        check()
        clauses = _vivified(clauses, len(true)) if made <= ROUNDS else clauses
        if (made >= ROUNDS or len(clauses.literals) > 0.98 * size) and (clauses.sizes > 1).all():
            break
    is_true, is_false = true[equal], true[negation(equal)]
    return Simplified(clauses, (own ^ is_false)[is_true | is_false], np.where(is_true | is_false, own, equal))


def _vivified(clauses: Clauses, n_literals: int) -> Clauses:
    """The clauses less those that follow from the others, and less the literals that a clause does not need."""
    uses = np.bincount(clauses.literals, minlength=n_literals)[clauses.literals]
    order = np.flatnonzero((clauses.sizes > 2) | ((clauses.sizes == 2) & clauses.any(uses <= DENSE)))
    # Rare literals are assumed first: they imply less, and often suffice.
    literals = clauses.literals[np.argsort((clauses.owners << 32) + uses, kind="stable")]
    clauses, kept = Clauses(clauses.start, literals), np.ones(len(literals), np.bool_)
    database = _database(clauses, n_literals)
    _vivify(database, order[np.argsort(-clauses.sizes[order], kind="stable")], np.zeros(n_literals, np.bool_), kept)
    return clauses.shortened(kept).where(database[-1])


def _substituted(literals: Offsets, true_literals: Offsets) -> Offsets:
    return Clauses.units(literals).substituted(true_literals).literals


def _database(clauses: Clauses, n_literals: int) -> Database:
    watched = clauses.literals[np.column_stack([clauses.start[:-1], clauses.start[1:] - 1]).ravel()]
    heads, links = np.full(n_literals, NONE), np.empty_like(watched)
    _link(watched, heads, links)
    return clauses.start, clauses.literals, watched, heads, links, np.ones(len(clauses), np.bool_)


@kernel
def _link(watched: Offsets, heads: Offsets, links: Offsets) -> None:
    for watch, literal in enumerate(watched):
        links[watch], heads[literal] = heads[literal], watch


@subroutine
def _propagate(database: Database, true: Flags, trail: Offsets, size: int, literal: int) -> tuple[int, bool, int]:
    """Make a free literal true, with all that follows by unit propagation, and add those to a trail of some size.

    Returns the trail's new size, whether there was no conflict, and the steps taken.
    """
    start, literals, watched, heads, links, enabled = database
    true[literal], trail[size] = True, literal
    done, size, steps = size, size + 1, 1
    while done < size:
        false = trail[done] ^ 1
        done, before, following = done + 1, NONE, heads[false]
        while following != NONE:
            watch, following, steps = following, links[following], steps + 1
            clause, other, instead = watch >> 1, watched[watch ^ 1], NONE
            if enabled[clause] and not true[other]:
                for place in range(start[clause], start[clause + 1]):
                    steps += 1
                    if literals[place] != other and not true[literals[place] ^ 1]:
                        instead = literals[place]
                        break
                if instead == NONE:
                    if true[other ^ 1]:
                        return size, False, steps
                    true[other], trail[size] = True, other
                    size += 1
            if instead == NONE:
                before = watch
                continue
            if before == NONE:
                heads[false] = following
            else:
                links[before] = following
            watched[watch], links[watch], heads[instead] = instead, heads[instead], watch
    return size, True, steps


@kernel
def _probe(database: Database, frozen: Flags, true: Flags, equal: Offsets) -> bool:
    """Add the fixed literals to `true`, and note equal bits. False if the clauses contradict each other."""
    start, literals = database[0], database[1]
    trail, if_false, total = np.empty(len(true), np.int64), np.full(len(true), -1), 0
    pending = [literals[start[clause]] for clause in range(len(start) - 1) if start[clause + 1] - start[clause] == 1]
    for bit in range(len(frozen) + 1):
        while pending:
            literal = pending.pop()
            if true[literal ^ 1] or not (true[literal] or _propagate(database, true, trail, 0, literal)[1]):
                return False
        if bit == len(frozen) or total > MOST_STEPS or true[2 * bit] or true[2 * bit + 1] or equal[bit] >> 1 != bit:
            continue
        for literal in range(2 * bit, 2 * bit + 2):
            size, consistent, steps = _propagate(database, true, trail, 0, literal)
            total += steps
            for k in range(size):
                implied, other = trail[k], trail[k] >> 1
                true[implied] = False
                if not literal & 1:
                    if_false[implied] = bit
                elif if_false[implied] == bit:
                    pending.append(implied)
                elif if_false[implied ^ 1] == bit and equal[other] >> 1 == other and not frozen[bit] | frozen[other]:
                    equal[other] = 2 * bit + (implied & 1)
            if not consistent:
                pending.append(literal ^ 1)
                break
    return True


@kernel
def _vivify(database: Database, order: Offsets, true: Flags, kept: Flags) -> None:
    start, literals, enabled = database[0], database[1], database[5]
    trail, total = np.empty(len(true), np.int64), 0
    for clause in order:
        if total > MOST_STEPS:
            break
        low, high = start[clause], start[clause + 1]
        enabled[clause], size, needed = False, 0, True
        for place in range(low, high):
            if true[literals[place] ^ 1]:
                kept[place] = False
            elif true[literals[place]]:
                needed = False
            else:
                size, needed, steps = _propagate(database, true, trail, size, literals[place] ^ 1)
                total += steps
            if not needed:
                break
        enabled[clause] = needed
        for k in range(size):
            true[trail[k]] = False
