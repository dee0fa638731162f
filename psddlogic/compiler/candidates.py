"""Vtrees that may suit some rules, from the graph of the columns that the rules link."""

from __future__ import annotations

import math
from collections import Counter
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from psddlogic.arrays import Offsets, grouped, ranges
from psddlogic.circuits.literals import bit_of, literal_of
from psddlogic.compiler.budget import Clock
from psddlogic.compiler.scopes import MOST_NARROW, scopes_of
from psddlogic.logic.clauses import MOST_PAIRWISE, Clauses, Conjuncts
from psddlogic.logic.schema import Schema
from psddlogic.vtrees.elimination import estimated_size, min_fill_order, vtree_of_order
from psddlogic.vtrees.shapes import balanced, right_linear
from psddlogic.vtrees.tree import Tree

if TYPE_CHECKING:
    from psddlogic.compiler.simplification import Simplified
    from psddlogic.vtrees.sifting import Graph

MOST_COLUMNS = 50_000  # The analysis takes memory in the square of the linked columns, so more get a balanced vtree.
MOST_PAIRED = 256  # A scope of more columns has too many pairs to list, and sifting does without it.
MOST_SWEEPS = 100  # Sifting may slide each variable through the whole tree about so many times.
MOST_FILL_EDGES = 100_000  # A min-fill order of a graph with more edges takes longer than it saves.


class CandidateVtrees:
    """Trees over all bits. Linked columns are numbered from 0, and orders eliminate those.

    With `simplified` clauses, fixed columns stand apart, and equal ones form a subtree in the place of the first.
    """

    def __init__(self, rules: Conjuncts, schema: Schema, clock: Clock, simplified: Simplified | None = None) -> None:
        self._schema, self._clock, owners = schema, clock, np.array(schema.owners, np.int64)
        clauses = simplified.core if simplified else rules.clauses
        bits = Counter(chain.from_iterable(formula.bits() for formula in rules.others))
        mentions = np.concatenate([owners[list(bits)], owners[bit_of(clauses.literals)]])
        self._columns, self._first_mentions = np.unique(mentions, return_index=True)
        numbers = np.searchsorted(self._columns, owners)
        self._names = [schema.names[column] for column in self._columns.tolist()]
        # A scope is held as a clause, with the true literal of each column's number.
        others = Clauses.of(scopes_of(rules.others, {bit: int(numbers[bit]) for bit in bits}))
        scopes = Clauses(others.start, literal_of(others.literals, 1))
        scopes += Clauses(clauses.start, literal_of(numbers[bit_of(clauses.literals)], 1))
        scopes = scopes.normalised()
        self._scopes = scopes.where(scopes.sizes > 1)
        wide = sum(n for bit, n in bits.items() if len(schema.bits(schema.owners[bit])) > MOST_PAIRWISE)
        self.unavoidable_work = 25 * len(self._scopes) + 10 * wide
        self.has_structure = bool(self._scopes) and len(self._names) <= MOST_COLUMNS
        self._equals: dict[str, list[str]] = {}
        linked, fixed = set(self._names), list[str]()
        if simplified:
            for bit, literals in simplified.equal_literals().items():
                first, *rest = (schema.names[schema.owners[member]] for member in (bit, *map(bit_of, literals)))
                self._equals[first] = rest
            fixed = [schema.names[column] for column in np.unique(owners[bit_of(simplified.fixed)]).tolist()]
        self._apart = [name for name in (*fixed, *self._equals) if name not in linked]
        placed = linked.union(fixed, self._equals, *self._equals.values())
        self._free = [name for name in schema.names if name not in placed]

    @property
    def is_thin(self) -> bool:
        """Whether the simplest order promises a circuit of only a few nodes for each column."""
        return self._estimate(self._by_degree, bound=4 * len(self._names)) < math.inf

    @cached_property
    def orders(self) -> list[list[int]]:
        """Distinct elimination orders, the most promising first."""
        n = len(self._names)
        orders = [self._by_degree, list(range(n))[::-1], np.argsort(self._first_mentions).tolist()]
        if not self.has_structure or len(self._edges) > MOST_FILL_EDGES:
            return orders
        wide = self._scopes.where(self._scopes.sizes > MOST_NARROW).literals
        if 2 * len(np.unique(wide)) > n:
            # A wide scope puts all its columns on one path. Order that path so that narrow scopes stay together.
            vtree = vtree_of_order(self._names, self._near, min_fill_order(self._near, self._clock.check))
            numbers = {name: number for number, name in enumerate(self._names)}
            orders.insert(0, [numbers[name] for name in reversed(vtree.leaves)])
        orders.insert(0, min_fill_order(self._neighbours, self._clock.check))
        ranked, bound = list[list[int]](), math.inf
        for order in map(list, dict.fromkeys(map(tuple, orders))):
            # No order can do much better than a few nodes for each column.
            cost = self._estimate(order, bound) if bound > 2 * n else math.inf
            ranked.insert(0 if cost < bound else len(ranked), order)
            bound = min(bound, 0.9 * cost)  # The estimate is rough, so a later order must win by a tenth.
        return ranked

    def sifted(self, order: list[int], steps: int, seed: int) -> tuple[list[int], float]:
        """An order after a local search of so many steps, and its estimated size as a share of that before."""
        from psddlogic.vtrees.sifting import EliminationTree

        search = EliminationTree(self._graph, np.array(order), seed)
        before, steps = search.cost, min(steps, MOST_SWEEPS * len(order) * search.work)
        while search.work < steps:
            self._clock.check()
            search.sift(max(1 - 1.2 * search.work / steps, 0))  # The last moves only descend.
        return search.order.tolist(), search.cost / before

    def tree(self, order: list[int]) -> Tree[int]:
        """The elimination tree of an order."""
        if not self.has_structure:
            return self.balanced_tree
        return self._over_all_bits(vtree_of_order(self._names, self._neighbours, order).nodes)

    @cached_property
    def balanced_tree(self) -> Tree[int]:
        """The tree that halves the columns in their own order."""
        return self._over_all_bits(balanced(self._names).nodes)

    @cached_property
    def bisection_tree(self) -> Tree[int]:
        """The tree that halves the columns where that cuts few scopes."""
        from psddlogic.compiler.bisection import bisection_vtree

        scopes = Clauses(self._narrow.start, bit_of(self._narrow.literals)).lists()
        return self._over_all_bits(bisection_vtree(self._names, scopes, self._clock.check).nodes)

    @cached_property
    def _narrow(self) -> Clauses:
        return self._scopes.where(self._scopes.sizes <= MOST_NARROW)

    @cached_property
    def _edges(self) -> Offsets:
        return _pairs(self._scopes)

    @cached_property
    def _by_degree(self) -> list[int]:
        return list(np.argsort(np.bincount(self._edges >> 32, minlength=len(self._names)), kind="stable").tolist())

    @cached_property
    def _graph(self) -> Graph:
        is_near = np.isin(self._edges, _pairs(self._narrow), assume_unique=True)
        return grouped(self._edges >> 32, 2 * (self._edges & 0xFFFFFFFF) + is_near, len(self._names))

    @cached_property
    def _neighbours(self) -> list[int]:
        """For each column, the set of those that share a scope with it, as the bits of an integer."""
        graph = _as_sets(self._edges, len(self._names))
        for scope in self._scopes.where(self._scopes.sizes > MOST_PAIRED).lists():
            everyone = sum(1 << bit_of(literal) for literal in scope)
            for v in map(bit_of, scope):
                graph[v] |= everyone ^ 1 << v
        return graph

    @cached_property
    def _near(self) -> list[int]:
        """The same for narrow scopes."""
        return _as_sets(_pairs(self._narrow), len(self._names))

    def _estimate(self, order: list[int], bound: float) -> float:
        return estimated_size(self._neighbours, self._near, order, bound, self._clock.check)

    def _over_all_bits(self, linked: tuple[str | None, ...]) -> Tree[int]:
        """The tree over bits, with the fixed columns on the left and those that no rule mentions on the right."""
        parts = [nodes for nodes in (balanced(self._apart).nodes, linked, balanced(self._free).nodes) if nodes]
        equals = {name: right_linear([name, *others]).nodes for name, others in self._equals.items()}
        nodes = [node for name in chain(*parts) for node in equals.get(name or "", (name,))]
        return self._schema.bit_vtree(Tree([*nodes, *[None] * (len(parts) - 1)]))


def _pairs(scopes: Clauses) -> Offsets:
    """The distinct ordered pairs of columns that share a scope, each as the two halves of a number, sorted."""
    scopes = scopes.where(scopes.sizes <= MOST_PAIRED)
    columns = bit_of(scopes.literals)
    ones, others = (columns[places] for places in ranges(scopes.start[scopes.owners], scopes.start[scopes.owners + 1]))
    pairs = np.sort((ones << 32 | others)[ones != others])
    return pairs[np.diff(pairs, prepend=-1) > 0]


def _as_sets(pairs: Offsets, n: int) -> list[int]:
    matrix = np.zeros((n, n // 8 + 1), np.uint8)
    np.add.at(matrix, (pairs >> 32, (pairs & 0xFFFFFFFF) >> 3), (1 << (pairs & 7)).astype(np.uint8))
    return [int.from_bytes(row.tobytes(), "little") for row in matrix]
