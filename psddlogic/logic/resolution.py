"""Bits eliminated from clauses by resolution (Davis and Putnam), as far as that keeps the clauses few."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable

from psddlogic.circuits.literals import literal_of, negation
from psddlogic.logic.clauses import Clauses

MOST_PAIRS = 5_000  # A bit stays if more pairs of clauses would resolve on it,
MOST_GROWTH = 500  # or once there are this many more clauses than at first.


def eliminated(clauses: Clauses, bits: Iterable[int], check: Callable[[], object]) -> Clauses:
    """Clauses that hold exactly where the given ones can be met by changing some of the bits. `check` may stop it.

    Those of the bits that they still mention were too costly to eliminate.
    """
    having: defaultdict[int, set[frozenset[int]]] = defaultdict(set)
    for clause in map(frozenset, clauses.lists()):
        check()
        if not clause:
            return Clauses.of([[]])
        for literal in clause:
            having[literal].add(clause)

    def pairs(bit: int) -> int:
        return len(having[literal_of(bit, 0)]) * len(having[literal_of(bit, 1)])

    def remove(clause: frozenset[int]) -> int:
        for literal in clause:
            having[literal].discard(clause)
        return 1

    heap, growth = sorted((pairs(bit), bit) for bit in bits), 0
    while heap and growth < MOST_GROWTH:
        cost, bit = heapq.heappop(heap)
        if pairs(bit) > cost:
            heapq.heappush(heap, (pairs(bit), bit))
            continue
        if cost > MOST_PAIRS:
            break
        pivots = literal_of(bit, 0), literal_of(bit, 1)
        negative, positive = ([clause - {pivot} for clause in having[pivot]] for pivot in pivots)
        growth -= sum(map(remove, [*having[pivots[0]], *having[pivots[1]]]))
        opposites = [frozenset(map(negation, clause)) for clause in negative]
        resolvents = {
            a | b for a, clash in zip(negative, opposites, strict=True) for b in positive if clash.isdisjoint(b)
        }
        for clause in sorted(resolvents, key=lambda clause: (len(clause), sorted(clause))):
            check()
            if not clause:
                return Clauses.of([[]])
            # A clause that has all the literals of another says nothing more.
            users = sorted((having[literal] for literal in clause), key=len)
            if not any(any(map(clause.issuperset, holding)) for holding in users[: max(len(users) - 1, 1)]):
                growth += 1 - sum(map(remove, list(filter(clause.issubset, users[0]))))
                for holding in users:
                    holding.add(clause)
    return Clauses.of(sorted(map(sorted, set().union(*having.values()))))
