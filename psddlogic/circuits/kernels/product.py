"""The conjunction of two circuits on one vtree."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Indices, Offsets
from psddlogic.circuits.circuit import Circuit, padded, planned
from psddlogic.circuits.kernels.boolean_passes import Masks
from psddlogic.circuits.simd import scramble
from psddlogic.errors import TooLargeError, VtreeError
from psddlogic.jit import kernel, subroutine

Item = TypeVar("Item", bound=np.generic)

MOST_ELEMENTS = 20_000_000
MOST_PAIRS = 30_000_000
_STEPS_A_CALL = 5_000_000  # Python answers Ctrl-C between calls.
_FALSE, _UNSEEN = -1, -2
_DEPTH, _PAIRS, _NODES, _ELEMENTS, _OPEN = range(5)


class _Factor(NamedTuple):
    """A padded circuit. `forced[e, value]` marks which of an element's first 64 bits must have that value."""

    start: Offsets
    prime: Indices
    sub: Indices
    forced: Masks


def conjoin(a: Circuit, b: Circuit) -> tuple[Circuit, Indices, Indices]:
    """The circuit of the rows in both, and the element of `a` and of `b` behind each of its elements.

    That is -1 where the factor has a bare literal. The result may hold nodes that nothing refers to.
    """
    if a.tree != b.tree:
        raise VtreeError("The two circuits have different vtrees.")
    if all(np.array_equal(x, y) for x, y in ((a.start, b.start), (a.prime, b.prime), (a.sub, b.sub))):
        same = np.arange(a.n_elements, dtype=np.int32)  # Elements are disjoint, so each meets only itself.
        return a, same, same
    left, right, n_leaves = _factor(a), _factor(b), a.unit + 1
    # A frame holds two nodes, the pair of their elements to try next, and where its finished elements begin.
    frames = np.zeros((a.n_bits + 2, 5), np.int64)
    frames[0] = a.root, b.root, left.start[a.root], right.start[b.root], 0
    state = np.array([1, 0, n_leaves, 0, 0])
    elements, unfinished = np.empty((2, 1 << 10, 4), np.int32)
    start = np.zeros(n_leaves + len(elements) + 2, np.int64)
    table = np.zeros((1 << 10, 3), np.int32)
    while state[_DEPTH]:
        if state[_ELEMENTS] + state[_OPEN] > MOST_ELEMENTS or state[_PAIRS] > MOST_PAIRS:
            raise TooLargeError(
                f"Combining circuits of {a.n_elements:,} and {b.n_elements:,} elements would pass the limit of "
                f"{MOST_ELEMENTS:,} elements or {MOST_PAIRS:,} pairs of nodes. Use a smaller model or event."
            )
        if state[_ELEMENTS] + state[_OPEN] >= len(elements):
            room = min(4 * len(elements), MOST_ELEMENTS + 1)
            elements, unfinished = _grown(elements, state[_ELEMENTS], room), _grown(unfinished, state[_OPEN], room)
            start = _grown(start, state[_NODES] + 1, n_leaves + room + 2)
        if 2 * state[_PAIRS] >= len(table):
            table, old = np.zeros((4 * len(table), 3), np.int32), table
            _rehash(old, table)
        _conjoin(left, right, a.unit, frames, state, table, unfinished, elements, start)
    prime, sub, from_a, from_b = elements[: state[_ELEMENTS]].T
    product = Circuit(a.tree, start[: state[_NODES] + 1].copy(), prime.copy(), sub.copy())
    return product, np.maximum(from_a - n_leaves, -1), np.maximum(from_b - n_leaves, -1)


def _grown(array: NDArray[Item], used: int, size: int) -> NDArray[Item]:
    larger = np.empty((size, *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


@planned
def _factor(circuit: Circuit) -> _Factor:
    walk = padded(circuit)
    factor = _Factor(walk.start, walk.prime, walk.sub, np.zeros((walk.n_elements, 2), np.int64))
    _find_forced(factor, circuit.unit, np.zeros((walk.n_nodes, 3), np.int64))
    return factor


@kernel
def _find_forced(factor: _Factor, unit: int, nodes: Masks) -> None:
    """`nodes` gets each node's two masks, and its number of bits."""
    start, prime, sub, forced = factor
    for literal in range(unit):
        forced[literal, literal & 1] = nodes[literal, literal & 1] = nodes[literal, 2] = 1
    for node in range(unit + 1, len(nodes)):
        nodes[node, 0] = nodes[node, 1] = -1
        for e in range(start[node], start[node + 1]):
            width = nodes[prime[e], 2]
            nodes[node, 2] = width + nodes[sub[e], 2]
            for value in range(2):
                forced[e, value] = nodes[prime[e], value] | (nodes[sub[e], value] << width if width < 64 else 0)
                nodes[node, value] &= forced[e, value]


@subroutine
def _place(table: Indices, x: int, y: int) -> int:
    """Where a pair of nodes is or belongs in a hash table. Rows hold `x + 1`, `y` and the conjunction."""
    place: int = scramble(x << 32, y) & (len(table) - 1)
    while table[place, 0] and (table[place, 0] != x + 1 or table[place, 1] != y):
        place = (place + 1) & (len(table) - 1)
    return place


@kernel
def _rehash(old: Indices, table: Indices) -> None:
    for row in range(len(old)):
        if old[row, 0]:
            place = _place(table, old[row, 0] - 1, old[row, 1] + 0)
            for column in range(3):
                table[place, column] = old[row, column]


@subroutine
def _known(table: Indices, unit: int, x: int, y: int) -> int:
    if x <= unit and y <= unit:
        return x if x == y else _FALSE
    place = _place(table, x, y)
    return table[place, 2] + 0 if table[place, 0] else _UNSEEN


@kernel
def _conjoin(
    a: _Factor,
    b: _Factor,
    unit: int,
    frames: Offsets,
    state: Offsets,
    table: Indices,
    unfinished: Indices,
    elements: Indices,
    start: Offsets,
) -> None:
    """Go on with a depth-first search of pairs of nodes, until it ends or needs Python's attention."""
    steps = 0
    while steps < _STEPS_A_CALL:
        steps += 1
        full = state[_ELEMENTS] + state[_OPEN] >= len(elements) or 2 * state[_PAIRS] >= len(table)
        if full or not state[_DEPTH]:
            return
        top = state[_DEPTH] - 1
        x, y, e, f, opened = frames[top, 0], frames[top, 1], frames[top, 2], frames[top, 3], frames[top, 4]
        if e < a.start[x + 1]:
            end = b.start[y + 1]
            while f < end and a.forced[e, 0] & b.forced[f, 1] | a.forced[e, 1] & b.forced[f, 0]:
                f += 1
                steps += 1
            if f == end:
                frames[top, 2], frames[top, 3] = e + 1, b.start[y]
                continue
            x, y = a.prime[e] + 0, b.prime[f] + 0
            prime = sub = _known(table, unit, x, y)
            if prime >= 0:
                x, y = a.sub[e] + 0, b.sub[f] + 0
                sub = _known(table, unit, x, y)
            frames[top, 3] = f + (sub != _UNSEEN)
            if sub == _UNSEEN:
                top += 1
                frames[top, 0], frames[top, 1], frames[top, 4] = x, y, state[_OPEN]
                frames[top, 2], frames[top, 3] = a.start[x], b.start[y]
                state[_DEPTH] += 1
            elif sub != _FALSE:
                row = state[_OPEN]
                unfinished[row, 0], unfinished[row, 1], unfinished[row, 2], unfinished[row, 3] = (
                    prime,
                    sub,
                    e,
                    f,
                )
                state[_OPEN] += 1
            continue
        node = _FALSE
        if state[_OPEN] > opened or top == 0:
            for row in range(opened, state[_OPEN]):
                for column in range(4):
                    elements[state[_ELEMENTS], column] = unfinished[row, column]
                state[_ELEMENTS] += 1
            node = state[_NODES]
            start[node + 1] = state[_ELEMENTS]
            state[_NODES] += 1
        place = _place(table, x, y)
        table[place, 0], table[place, 1], table[place, 2] = x + 1, y, node
        state[_OPEN], state[_DEPTH] = opened, top
        state[_PAIRS] += 1
