"""The two passes of the search that `top_down` describes.

Here a variable is a leaf's rank from the left, and a long clause has three literals or more. A residual is a set of
flags: the literals that are still possible, and the long clauses that are not yet satisfied. Those of a subtree are two
runs, since the clauses are sorted by their last variable.
"""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Offsets
from psddlogic.circuits.simd import splitmix64
from psddlogic.jit import kernel, subroutine

CONFLICT = -1  # In place of a residual's number.
FALSE, TRUE, JOIN = 0, 1, -1  # The first two nodes of a trace, and the mark of a node that decides no bit.
FINISHED, OUT_OF_STEPS, OUT_OF_MEMORY = range(3)
# The columns of the table of vtree nodes. A decision has no LEFT, and a leaf no RIGHT either.
LEFT, RIGHT, FIRST_LITERAL, END_LITERAL, FIRST_CLAUSE, END_CLAUSE = range(6)
# What each literal rules out, and its long clauses, both as offsets and values; the long clauses; and `_twins`.
Database = tuple[Offsets, Offsets, Offsets, Offsets, Offsets, Offsets, Offsets, Offsets]


@subroutine
def _has(flags: Offsets, i: int) -> bool:
    return bool(flags[i >> 6] >> (i & 63) & 1)


@subroutine
def _clear(flags: Offsets, i: int) -> None:
    flags[i >> 6] &= ~(1 << (i & 63))


@subroutine
def _exclude(database: Database, offset: int, state: Offsets, pending: Offsets, lowest: int, literal: int) -> int:
    """Make a literal impossible, with all that follows from literal `lowest` on. The steps, negative on a conflict."""
    first_excluded, excluded, first, occurrences, start, literals, _, _ = database
    _clear(state, literal)
    pending[0], size = literal, 1
    steps = 1
    while size:
        size -= 1
        false = pending[size]
        if not _has(state, false ^ 1):
            return -steps
        for k in range(first_excluded[false], first_excluded[false + 1]):
            if excluded[k] >= lowest and _has(state, excluded[k]):
                _clear(state, excluded[k])
                pending[size] = excluded[k]
                size += 1
        for k in range(first[false ^ 1], first[(false ^ 1) + 1]):
            _clear(state, offset + occurrences[k])
        steps += 4 + int(first_excluded[false + 1] - first_excluded[false])
        steps += int(first[(false | 1) + 1] - first[false & ~1])
        for k in range(first[false], first[false + 1]):
            if not _has(state, offset + occurrences[k]):
                continue
            n_possible, possible = 0, 0
            for place in range(start[occurrences[k]], start[occurrences[k] + 1]):
                if literals[place] < lowest or n_possible > 1:
                    break
                steps += 1
                if _has(state, literals[place]):
                    n_possible, possible = n_possible + 1, literals[place]
            if not n_possible:
                return -steps
            if n_possible == 1 and _has(state, possible ^ 1):
                _clear(state, possible ^ 1)
                pending[size] = possible ^ 1
                size += 1
    return steps


@subroutine
def _layout(nodes: Offsets, v: int) -> Offsets:
    """The words that hold a vtree node's flags, each with the mask of those."""
    layout, size = np.empty((2, 4 + (nodes[v, 3] - nodes[v, 2] + nodes[v, 5] - nodes[v, 4]) // 64), np.int64), 0
    for column in FIRST_LITERAL, FIRST_CLAUSE:
        low, high = nodes[v, column], nodes[v, column + 1]
        while low < high:
            end = min(high, (low | 63) + 1)
            layout[0, size], layout[1, size] = low >> 6, (-1 << (low & 63)) & ~(-2 << ((end - 1) & 63))
            low, size = end, size + 1
    return layout[:, :size].copy()


@subroutine
def _table_for(n: int) -> Offsets:
    """An empty hash table for up to `n` rows. Its last cell counts them."""
    size = 4
    while size < 2 * n:
        size *= 2
    return np.zeros(size + 1, np.int64)


@subroutine
def _number(rows: Offsets, table: Offsets) -> int:
    """The number of the row after those in a hash table, which is added unless an equal one is there."""
    new, digest, mask = table[-1], 0, len(table) - 2
    for k in range(rows.shape[1]):
        digest += splitmix64(rows[new, k], k)
    while table[digest & mask]:
        other = table[digest & mask] - 1
        for k in range(rows.shape[1]):
            if rows[other, k] != rows[new, k]:
                break
        else:
            return int(other)
        digest += 1
    table[digest & mask] = table[-1] = new + 1
    return int(new)


@kernel
def trace_clauses(
    database: Database, nodes: Offsets, leaves: Offsets, false: Offsets, limit: Offsets, words: int
) -> tuple[Offsets, int, int]:
    """The trace, the steps taken and the status, given the `false` literals. Another thread may lower `limit`."""
    levels, taken, status = _descend(database, nodes, false, limit, words)
    return _ascend(nodes, leaves, levels) if status == FINISHED else nodes, taken, status


@subroutine
def _descend(
    database: Database, nodes: Offsets, false: Offsets, limit: Offsets, words: int
) -> tuple[list[Offsets], int, int]:
    """For each vtree node reached, root first, two numbers for each of its residuals; the steps taken; and the status.

    They are those of the residuals below, once the bit is false and once it is true, or else on the left and the right.
    """
    root, offset = len(nodes) - 1, nodes[-1, FIRST_CLAUSE]
    first_twin, twins = database[6], database[7]
    state, pending = np.zeros(nodes[root, END_CLAUSE] // 64 + 1, np.int64), np.empty(offset, np.int64)
    levels, taken, stack = [nodes][:0], 0, [(root, _layout(nodes, root)[1:].copy())]
    for literal in false:
        _clear(stack[0][1][0], literal)
    while stack:
        v, residuals = stack.pop()
        layout, n, left, right = _layout(nodes, v), len(residuals), nodes[v, LEFT], nodes[v, RIGHT]
        numbers, lowest = np.empty((n, 2), np.int64), nodes[v, FIRST_LITERAL]
        levels.append(numbers)
        below, rows, table = layout, residuals, pending
        for side in range(2):
            child = right if side or left < 0 else left
            if not side or left >= 0:  # The two sides of a decision share their residuals.
                below, most = _layout(nodes, child if child >= 0 else v), n if left >= 0 else 2 * n
                words -= most * below.shape[1] + 2 * n
                if words < 8 * n:
                    return levels, taken, OUT_OF_MEMORY
                rows, table = np.empty((most, below.shape[1]), np.int64), _table_for(most)
            for i in range(n):
                for k in range(layout.shape[1]):
                    state[layout[0, k]] = residuals[i, k]
                steps = 1
                if left < 0 and not _has(state, lowest + side):
                    steps = -1
                elif left < 0 and right >= 0 and _has(state, lowest + 1 - side):
                    steps = _exclude(database, offset, state, pending, lowest, lowest + 1 - side)
                if steps < 0 or right < 0:
                    numbers[i, side] = CONFLICT if steps < 0 else 0
                else:
                    for k in range(first_twin[lowest >> 1], first_twin[(lowest >> 1) + (left < 0)]):
                        if _has(state, offset + twins[k, 0]):
                            _clear(state, offset + twins[k, 0])
                            state[(offset + twins[k, 1]) >> 6] |= 1 << (twins[k, 1] & 63)
                    for k in range(below.shape[1]):
                        rows[table[-1], k] = state[below[0, k]] & below[1, k]
                    numbers[i, side] = _number(rows, table)
                taken += 10 + layout.shape[1] + abs(steps)
                if taken > limit[0]:
                    return levels, taken, OUT_OF_STEPS
            if side or left >= 0:
                words += (len(rows) - table[-1]) * rows.shape[1]
                if child >= 0:
                    stack.append((child, rows[: table[-1]]))
        words += residuals.size
    return levels, taken, FINISHED


@subroutine
def _ascend(nodes: Offsets, leaves: Offsets, levels: list[Offsets]) -> Offsets:
    """The trace of a descent. `leaves` has each variable's bit, and whether others equal it."""
    reached, total = np.zeros(len(nodes), np.bool_), 1
    reached[-1] = True
    for v in range(len(nodes) - 1, -1, -1):
        for side in LEFT, RIGHT:
            if reached[v] and nodes[v, side] >= 0:
                reached[nodes[v, side]] = True
    for numbers in levels:
        total += len(numbers)
    # For each finished subtree, the trace's node for each residual. FALSE comes last, at the index CONFLICT.
    trace, size, finished = np.empty((total, 3), np.int64), 0, [leaves[0]]
    for v in range(len(nodes)):
        if not reached[v]:
            continue
        numbers, is_join = levels.pop(), nodes[v, LEFT] >= 0
        second = finished.pop() if nodes[v, RIGHT] >= 0 else np.array([TRUE, FALSE])
        first, leaf = finished.pop() if is_join else second, leaves[nodes[v, FIRST_LITERAL] >> 1]
        made, rows, table = np.zeros(len(numbers) + 1, np.int64), trace[size:], _table_for(len(numbers))
        for i in range(len(numbers)):
            a, b = first[numbers[i, 0]], second[numbers[i, 1]]
            if is_join and min(a, b) <= TRUE:
                made[i] = a * b
            elif a == b and not (leaf[1] and a):
                made[i] = a
            else:
                rows[table[-1], 0], rows[table[-1], 1], rows[table[-1], 2] = JOIN if is_join else leaf[0], a, b
                made[i] = 2 + size + _number(rows, table)
        size += table[-1]
        finished.append(made)
    trace[size, 0], trace[size, 1], trace[size, 2] = JOIN, finished[-1][0], TRUE
    return trace[: size + 1].copy()
