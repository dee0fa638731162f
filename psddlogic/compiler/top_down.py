"""Clauses searched from the top of the vtree down.

From the bottom up, a subtree is compiled without knowing what the rules above forbid. Where they forbid nearly
everything, as in product configurations, it is far cheaper to visit only the cases that can occur.

A first pass goes down the vtree and lists at each node the distinct residuals: what unit propagation leaves of the
clauses there, after some decisions above. A second pass goes up and merges those that turn out equal. The result is a
trace, from which PySDD makes the SDD in a few operations a node.
"""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise

import numpy as np

from psddlogic.arrays import Flags, Offsets, grouped
from psddlogic.circuits.literals import bit_of, literal_of, negation
from psddlogic.compiler.budget import Clock
from psddlogic.compiler.kernels.tracing import FINISHED, LEFT, OUT_OF_MEMORY, Database, trace_clauses
from psddlogic.compiler.simplification import Simplified
from psddlogic.logic.clauses import Clauses
from psddlogic.vtrees.tree import Tree

MOST_WORDS = 150_000_000  # Of memory. A trace that needs more would be too large for PySDD.
MOST_MISFITS = 0.05  # The share of clauses that may be left to PySDD, each at the cost of a pass over the SDD.
_WAKE_EVERY = 0.05  # Seconds.


class TopDownSearch:
    """A search down a tree, which keeps one bit of each group of equal ones.

    It leaves out the `misfits`: the clauses whose bits do not lie on one path of the tree.
    """

    @classmethod
    def of(cls, simplified: Simplified, written: Clauses, tree: Tree[int]) -> TopDownSearch | None:
        """A search of some clauses, which are given in two forms, if either suits a tree."""
        placed = simplified.for_tree(tree)
        dropped = set(np.flatnonzero(bit_of(placed.equal) != np.arange(len(placed.equal))).tolist())
        reduced = tree.project({bit: bit for bit in tree.leaves if bit not in dropped}) if dropped else tree
        fits = _fit(placed.core, reduced)
        if not fits.all():  # The tree may have been made for the clauses as written.
            remaining = written.assuming(placed.fixed)
            if (remaining.sizes > 1).all() and _fit(remaining, tree).all():
                return cls(remaining, placed.fixed, {}, Clauses.of([]), tree)
            if np.mean(~fits) > MOST_MISFITS:
                return None
        return cls(placed.core.where(fits), placed.fixed, placed.equal_literals(), placed.core.where(~fits), reduced)

    def __init__(
        self, clauses: Clauses, fixed: Offsets, equal_literals: dict[int, list[int]], misfits: Clauses, tree: Tree[int]
    ) -> None:
        self.equal_literals, self.misfits = equal_literals, misfits
        bits, n_literals, renamed = np.array(tree.leaves), 2 * len(tree.leaves), literal_of(_ranks(tree), 1)
        self._leaves = np.column_stack([bits, np.isin(bits, list(equal_literals))])
        self._false = negation(Clauses.units(fixed).substituted(renamed).literals)
        clauses = clauses.substituted(renamed).normalised()
        pairs, long = clauses.where(clauses.sizes == 2).literals, clauses.where(clauses.sizes > 2)
        lasts = long.literals[long.start[1:] - 1]
        place = np.argsort(np.argsort(lasts, kind="stable"))
        long = Clauses(*grouped(place[long.owners][::-1], long.literals[::-1], len(long)))  # Last literals first.
        self._database: Database = (
            *grouped(pairs, negation(pairs.reshape(-1, 2)[:, ::-1].ravel()), n_literals),
            *grouped(long.literals, long.owners, n_literals),
            long.start,
            long.literals,
            *_twins(long, len(bits)),
        )
        left, right, low, high = map(np.array, (tree.left, tree.right, tree.low, tree.high))
        offset = -(-n_literals // 64) * 64  # The clauses' flags start on a word of their own.
        runs = (offset + np.searchsorted(np.sort(lasts), 2 * ranks) for ranks in (low, high))
        self._nodes = np.column_stack([np.where(left[left] < 0, -1, left), right, 2 * low, 2 * high, *runs])
        self._nodes[left < 0, LEFT] = -1

    def run(self, steps: float, clock: Clock) -> tuple[Offsets | None, int]:
        """The trace, unless it takes more steps or memory than are allowed, and the steps taken.

        Row `i` is node `i + 2`: a bit, with the nodes for when it is false and true, or JOIN and two nodes. The last
        row is the root.
        """
        limit, words = np.array([int(min(steps, 2**62))]), int(clock.budget.memory) // 8
        allowed = min(words, MOST_WORDS)
        with ThreadPoolExecutor(1) as pool:  # This thread stays free to see Ctrl-C and the clock.
            descent = pool.submit(trace_clauses, self._database, self._nodes, self._leaves, self._false, limit, allowed)
            try:
                while not wait([descent], min(clock.check(), _WAKE_EVERY)).done:
                    pass
            finally:
                limit[0] = 0
        trace, taken, status = descent.result()
        if status == OUT_OF_MEMORY and words < MOST_WORDS and steps < math.inf:
            raise clock.budget._exceeded("memory")  # Going on would make the choice of a vtree depend on the budget.
        return trace if status == FINISHED else None, taken


def _fit(clauses: Clauses, tree: Tree[int]) -> Flags:
    """For each clause, whether its bits lie on one path: each but the last is a left child above the rest."""
    if not clauses:
        return np.ones(0, np.bool_)
    low, high, leaves = np.array(tree.low), np.array(tree.high), np.array(list(tree.leaf_of.values()))
    parents = np.array(tree.parent)[leaves]
    reach = np.where(np.array(tree.left)[parents] == leaves, high[parents], low[leaves] + 1)
    ranks = _ranks(tree)[bit_of(clauses.literals)]
    return np.minimum.reduceat(reach[ranks], clauses.start[:-1]) > np.maximum.reduceat(ranks, clauses.start[:-1])


def _twins(clauses: Clauses, n: int) -> tuple[Offsets, Offsets]:
    """By variable, the pairs of a clause that has it and of another that says the same of the variables below.

    Once the variable is decided, the other stands for both, so that more residuals are equal.
    """
    tails: dict[tuple[int, int], int] = {}  # A number for each sequence of literals that begins a clause.
    entries = []
    for clause, literals in enumerate(clauses.lists()):
        tail = -1
        for literal, above in pairwise(literals):
            tail = tails.setdefault((tail, literal), len(tails))
            entries.append((bit_of(above), tail, clause))
    entries.sort()
    first = {tail: clause for _, tail, clause in reversed(entries)}
    rows = [(v, clause, first[tail]) for v, tail, clause in entries if first[tail] != clause]
    table = np.array(rows, np.int64).reshape(-1, 3)
    return np.searchsorted(table[:, 0], np.arange(n + 1)), table[:, 1:].copy()


def _ranks(tree: Tree[int]) -> Offsets:
    ranks = np.zeros(max(tree.leaves) + 1, np.int64)
    ranks[list(tree.leaves)] = np.arange(len(tree.leaves))
    return ranks
