"""Unit propagation with two watched literals, and the two ways of simplifying that rest on it.

Probing assumes each literal in turn, and so finds bits that are fixed and bits that equal others. Vivification (Piette,
Hamadi and Saïs) assumes that a clause is false, and so finds literals and whole clauses that the others make needless.
"""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.jit import kernel, subroutine
from psddlogic.logic.clauses import Clauses

MOST_STEPS = 100_000_000  # Literals looked at in one round of either method: a few tenths of a second.
NONE = -1
# What `_propagate` works on: the clauses; the two literals that each clause watches; for each literal, a linked list of
# its watches, as the heads and the links; and which clauses are switched on.
Database = tuple[Offsets, Offsets, Offsets, Offsets, Offsets, Flags]


def database_of(clauses: Clauses, n_literals: int) -> Database:
    """Clauses, none of them empty, made ready for propagation."""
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
def probe(database: Database, frozen: Flags, true: Flags, equal: Offsets) -> bool:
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
def vivify(database: Database, order: Offsets, true: Flags, kept: Flags) -> None:
    """Go through some clauses. Switch off those that are needless, and clear `kept` at needless literals."""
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
