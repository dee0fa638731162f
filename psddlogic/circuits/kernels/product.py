"""The conjunction of two circuits on one vtree."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Indices, Offsets
from psddlogic.circuits.circuit import Circuit, cached_on_circuit, padded
from psddlogic.circuits.kernels.chunks import Masks
from psddlogic.circuits.simd import splitmix64
from psddlogic.errors import TooLargeError, VtreeError
from psddlogic.jit import kernel, subroutine

Item = TypeVar("Item", bound=np.generic)

# A product can be as large as its factors' sizes multiplied. These limits stop it at a few gigabytes of memory.
MOST_ELEMENTS = 20_000_000
MOST_PAIRS = 30_000_000
_STEPS_A_CALL = 5_000_000  # Python answers Ctrl-C between calls.
_FALSE, _UNSEEN = -1, -2  # In place of a node: the pair has no common model, or has not been tried.
# The search's `state`: its frames, the pairs tried, the nodes and elements made, and the elements of unfinished nodes.
_DEPTH, _PAIRS, _NODES, _ELEMENTS, _UNFINISHED = range(5)


class _Factor(NamedTuple):
    """A `padded` circuit. `forced[e, value]` marks which of an element's first 64 bits must have that value.

    Two elements that force a bit to opposite values have no common model, so the search skips that pair at once.
    """

    start: Offsets
    prime: Indices
    sub: Indices
    forced: Masks


def conjoin(a: Circuit, b: Circuit) -> tuple[Circuit, Indices, Indices]:
    """The circuit of the models of both, and for each of its elements the one of `a` and of `b` that it comes from.

    That is -1 where the factor has a literal, and so no element. The result may hold nodes that nothing refers to.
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
    # An element is its prime, its sub, and the elements of `a` and `b` that it comes from. The arrays grow as needed.
    elements, unfinished = np.empty((2, 1 << 10, 4), np.int32)
    start = np.zeros(n_leaves + len(elements) + 2, np.int64)
    table = np.zeros((1 << 10, 3), np.int32)
    while state[_DEPTH]:
        if state[_ELEMENTS] + state[_UNFINISHED] > MOST_ELEMENTS or state[_PAIRS] > MOST_PAIRS:
            raise TooLargeError(
                f"Combining circuits of {a.n_elements:,} and {b.n_elements:,} elements would pass the limit of "
                f"{MOST_ELEMENTS:,} elements or {MOST_PAIRS:,} pairs of nodes. Use a smaller model or event."
            )
        if state[_ELEMENTS] + state[_UNFINISHED] >= len(elements):
            room = min(4 * len(elements), MOST_ELEMENTS + 1)
            elements = _grown(elements, state[_ELEMENTS], room)
            unfinished = _grown(unfinished, state[_UNFINISHED], room)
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


@cached_on_circuit
def _factor(circuit: Circuit) -> _Factor:
    full = padded(circuit)
    factor = _Factor(full.start, full.prime, full.sub, np.zeros((full.n_elements, 2), np.int64))
    _find_forced(factor, circuit.unit, np.zeros((full.n_nodes, 3), np.int64))
    return factor


@kernel
def _find_forced(factor: _Factor, unit: int, nodes: Masks) -> None:
    """Fill `factor.forced`, and `nodes` with each node's bits forced false, bits forced true and number of bits."""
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
def _wide(number: int) -> int:
    """A stored 32-bit number as a 64-bit one. Numba would compile a subroutine again for each mix of the two."""
    return number + 0


@subroutine
def _position(table: Indices, x: int, y: int) -> int:
    """Where a pair of nodes is or belongs in the hash table, whose lines hold `x + 1`, `y` and the conjunction."""
    position: int = splitmix64(x << 32, y) & (len(table) - 1)
    while table[position, 0] and (table[position, 0] != x + 1 or table[position, 1] != y):
        position = (position + 1) & (len(table) - 1)
    return position


@kernel
def _rehash(old: Indices, table: Indices) -> None:
    for row in range(len(old)):
        if old[row, 0]:
            position = _position(table, old[row, 0] - 1, _wide(old[row, 1]))
            for column in range(3):
                table[position, column] = old[row, column]


@subroutine
def _looked_up(table: Indices, unit: int, x: int, y: int) -> int:
    """The conjunction of two nodes, or `_FALSE` or `_UNSEEN`."""
    if x <= unit and y <= unit:
        return x if x == y else _FALSE
    position = _position(table, x, y)
    return _wide(table[position, 2]) if table[position, 0] else _UNSEEN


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
    """Go on with a depth-first search of pairs of nodes, until it ends, an array is full, or its steps run out."""
    steps = 0
    while steps < _STEPS_A_CALL:
        steps += 1
        full = state[_ELEMENTS] + state[_UNFINISHED] >= len(elements) or 2 * state[_PAIRS] >= len(table)
        if full or not state[_DEPTH]:
            return
        top = state[_DEPTH] - 1
        x, y, e, f, first_unfinished = frames[top, 0], frames[top, 1], frames[top, 2], frames[top, 3], frames[top, 4]
        if e < a.start[x + 1]:
            end = b.start[y + 1]
            while f < end and a.forced[e, 0] & b.forced[f, 1] | a.forced[e, 1] & b.forced[f, 0]:
                f += 1
                steps += 1
            if f == end:
                frames[top, 2], frames[top, 3] = e + 1, b.start[y]
                continue
            x, y = _wide(a.prime[e]), _wide(b.prime[f])
            prime = sub = _looked_up(table, unit, x, y)
            if prime >= 0:
                x, y = _wide(a.sub[e]), _wide(b.sub[f])
                sub = _looked_up(table, unit, x, y)
            frames[top, 3] = f + (sub != _UNSEEN)
            if sub == _UNSEEN:
                top += 1
                frames[top, 0], frames[top, 1], frames[top, 4] = x, y, state[_UNFINISHED]
                frames[top, 2], frames[top, 3] = a.start[x], b.start[y]
                state[_DEPTH] += 1
            elif sub != _FALSE:
                row = state[_UNFINISHED]
                unfinished[row, 0], unfinished[row, 1] = prime, sub
                unfinished[row, 2], unfinished[row, 3] = e, f
                state[_UNFINISHED] += 1
            continue
        node = _FALSE
        if state[_UNFINISHED] > first_unfinished or top == 0:
            for row in range(first_unfinished, state[_UNFINISHED]):
                for column in range(4):
                    elements[state[_ELEMENTS], column] = unfinished[row, column]
                state[_ELEMENTS] += 1
            node = state[_NODES]
            start[node + 1] = state[_ELEMENTS]
            state[_NODES] += 1
        position = _position(table, x, y)
        table[position, 0], table[position, 1], table[position, 2] = x + 1, y, node
        state[_UNFINISHED], state[_DEPTH] = first_unfinished, top
        state[_PAIRS] += 1
