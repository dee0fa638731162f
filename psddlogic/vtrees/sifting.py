"""Local search over elimination trees, guided by an estimate of the circuit's size that needs no compiling.

As in the sifting of BDDs, one variable at a time is moved up or down and left where the size is least.

A subtree needs a circuit node for each distinct way in which the variables above can constrain it. That number is
estimated as exponential in the subtree's width: the rank, modulo 2, of the matrix that says which variables above are
neighbours of which inside (Oum and Seymour). So a long clause, or a large "at most one", counts once. Each variable
has a random word, and a row of the matrix is held as the XOR of the words of those inside, which keeps ranks up to 60.
"""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Floats, Offsets
from psddlogic.jit import kernel, subroutine
from psddlogic.vtrees.elimination import GROWTH

# These two are in units of the cost of the subtree at which a move starts.
MOST_RISE = 10.0  # A variable slides until the cost has risen by this much.
SLACK = 1.0  # At first, a later place that is worse by up to this counts as better, which gets the search off plateaus.
MOST_ROWS = 256  # Further rows are left out of the estimate.
MOVES = 64  # Moves between looks at which subtrees cost most.
NONE = -1
# The columns of a forest's table. A variable's children are a linked list, and SLOT says where its rows are.
PARENT, CHILD, NEXT, SIZE, SLOT, ROWS = range(6)

# Where each variable's edges start, and for each edge twice the neighbour, plus 1 if the two share a narrow scope. That
# gives the edge another word, so that it shows even within a wide scope.
Graph = tuple[Offsets, Offsets]
# The graph; the table; by slot, the variable and word of each row; each subtree's cost; room to work in; and each
# variable's own two words.
Forest = tuple[Offsets, Offsets, Offsets, Offsets, Offsets, Floats, Offsets, Offsets]


class EliminationTree:
    """A forest in which any two neighbours lie on one path from a root. `work` counts the steps spent on it."""

    def __init__(self, graph: Graph, order: Offsets, seed: int = 0) -> None:
        n = len(order)
        self._table, self._costs = np.full((n, 6), NONE), np.zeros(n)
        self._table[:, SIZE], self._table[:, SLOT] = n + 1, np.arange(n)
        rows = np.empty((2, n, min(n, MOST_ROWS)), np.int64)
        self._rng = np.random.default_rng(seed)
        scratch, own_words = np.zeros(n + 64, np.int64), self._rng.integers(1, 2**63, (n, 2))
        self._forest: Forest = *graph, self._table, rows[0], rows[1], self._costs, scratch, own_words
        self.work = _plant(self._forest, order, np.argsort(order))

    @property
    def cost(self) -> float:
        """The estimated number of circuit nodes."""
        return float(self._costs.sum())

    @property
    def order(self) -> Offsets:
        """An elimination order that gives this tree."""
        return np.argsort(self._table[:, SIZE], kind="stable")

    def sift(self, heat: float) -> None:
        """Move some variables around the costliest subtrees, where most can be gained. `heat` falls from 1 to 0."""
        totals = self._costs.cumsum()
        subtrees = np.searchsorted(totals, self._rng.random(MOVES) * totals[-1])
        self.work += len(totals) + _sift(self._forest, subtrees, self._rng.random((MOVES, 3)), SLACK * heat)


@kernel
def _plant(forest: Forest, order: Offsets, position: Offsets) -> int:
    table, above, work = forest[2], forest[3], 0
    for v in order:
        work += _measure(forest, v)
        parent = NONE
        for row in range(table[v, ROWS]):
            if parent == NONE or position[above[v, row]] < position[parent]:
                parent = above[v, row]
        _adopt(table, parent, v)
    return work


@kernel
def _sift(forest: Forest, subtrees: Offsets, draws: Floats, slack: float) -> int:
    """Slide a variable at the border of each subtree one way, and leave it at the best place passed."""
    table, above, costs = forest[2], forest[3], forest[5]
    undo, work = np.empty(len(table), np.int64), 0
    for move, v in enumerate(subtrees):
        up, tolerance, limit = draws[move, 0] < 0.5, slack * draws[move, 1] * costs[v], MOST_RISE * costs[v]
        row = int(draws[move, 2] * (table[v, ROWS] + 2))
        if row < table[v, ROWS]:
            v = above[table[v, SLOT], row]
        total, best, kept, made = 0.0, 0.0, 0, 0
        while total < limit and table[v, PARENT if up else CHILD] != NONE:
            u = child = v if up else table[v, CHILD]
            while not up and child != NONE:
                u, child = child if costs[child] > costs[u] else u, table[child, NEXT]
            undo[made] = table[u, PARENT]
            made += 1
            change, steps = _rotate(forest, u)
            total, work = total + change, work + steps
            if total <= best + tolerance:
                best, kept = total, made
        while made > kept:
            made -= 1
            work += _rotate(forest, undo[made])[1]
    return work


@subroutine
def _adopt(table: Offsets, parent: int, v: int) -> None:
    table[v, PARENT] = parent
    if parent != NONE:
        table[v, NEXT], table[parent, CHILD] = table[parent, CHILD], v


@subroutine
def _unlink(table: Offsets, v: int) -> None:
    if table[v, PARENT] != NONE:
        before, column = table[v, PARENT], CHILD
        while table[before, column] != v:
            before, column = table[before, column], NEXT
        table[before, column] = table[v, NEXT]


@subroutine
def _rotate(forest: Forest, u: int) -> tuple[float, int]:
    """Put a variable above its parent, whose subtree alone then changes. Returns the change in cost, and the steps."""
    table, above, costs = forest[2], forest[3], forest[5]
    v, work = table[u, PARENT], 0
    _unlink(table, u)
    _unlink(table, v)
    _adopt(table, table[v, PARENT], u)
    child, table[u, CHILD] = table[u, CHILD], NONE
    while child != NONE:
        following, parent = table[child, NEXT], u
        for row in range(table[child, ROWS]):
            parent = v if above[table[child, SLOT], row] == v else parent
        work += 2 + table[child, ROWS]
        _adopt(table, parent, child)
        child = following
    _adopt(table, u, v)
    before, costs[u] = costs[u], costs[v]
    table[u, SLOT], table[v, SLOT] = table[v, SLOT], table[u, SLOT]
    table[u, SIZE], table[u, ROWS] = table[v, SIZE], table[v, ROWS]
    work += _measure(forest, v)
    return costs[v] - before, work


@subroutine
def _measure(forest: Forest, v: int) -> int:
    """Find a subtree's size, rows and cost from its children's. Returns the steps taken."""
    start, neighbours, table, above, words, costs, scratch, own_words = forest
    slot, size, n_rows, child, work = table[v, SLOT], 1, 0, table[v, CHILD], 30 + start[v + 1] - start[v]
    # For each variable, `scratch` gathers its row. No row cancels to zero, since the subtrees are disjoint.
    while child != NONE:
        size, work = size + table[child, SIZE], work + 2 + table[child, ROWS]
        for row in range(table[child, ROWS]):
            u = above[table[child, SLOT], row]
            if u != v and (scratch[u] or n_rows < above.shape[1]):
                if not scratch[u]:
                    above[slot, n_rows] = u
                    n_rows += 1
                scratch[u] ^= words[table[child, SLOT], row]
        child = table[child, NEXT]
    for k in range(start[v], start[v + 1]):
        u = neighbours[k] >> 1
        if table[u, SIZE] > size and (scratch[u] or n_rows < above.shape[1]):
            if not scratch[u]:
                above[slot, n_rows] = u
                n_rows += 1
            scratch[u] ^= own_words[v, neighbours[k] & 1]
    basis, rank = len(table), 0
    for row in range(n_rows):
        word = words[slot, row] = scratch[above[slot, row]]
        scratch[above[slot, row]] = 0
        for k in range(rank):
            word = min(word, word ^ scratch[basis + k])
        if word:
            scratch[basis + rank] = word
            rank += 1
    table[v, SIZE], table[v, ROWS], costs[v] = size, n_rows, GROWTH**rank
    return int(work + n_rows * (2 + rank // 2))
