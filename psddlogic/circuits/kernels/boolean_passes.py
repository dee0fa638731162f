"""Which elements rows can reach: two Boolean passes, over 512 rows at a time, that begin most jobs.

The pass up finds the rows that each node can satisfy. It runs on the circuit's support: its structure with
equal nodes merged and tautologies gone, which is far smaller. The pass down skips the nodes that no row
reaches, and leaves a trace of the elements that rows pass through.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import BLOCK_ROWS, BLOCK_WORDS, Indices, Offsets, Words
from psddlogic.circuits.circuit import Circuit, planned
from psddlogic.circuits.kernels.sharing import merge_equal
from psddlogic.circuits.rows import Rows
from psddlogic.circuits.simd import load, occupied, spread, store
from psddlogic.jit import kernel, subroutine
from psddlogic.threads import run_chunks

Space = TypeVar("Space")
Unsigned = NDArray[np.uint32]  # Numba indexes faster with numbers that cannot be negative.
Masks = NDArray[np.int64]  # Words, signed because Numba turns a mix of signed and unsigned into floats.

CHUNK_NANOSECONDS = 1e6
OWNER, PRIME, SUB = range(3)
_NO_SLOT = 2**32 - 1


class Support(NamedTuple):
    """A small circuit with the same models."""

    start: Unsigned
    prime: Unsigned
    sub: Unsigned
    root: int


class Wiring(NamedTuple):
    """A circuit for the pass down.

    What a pass holds for a node is kept in a slot, which another node takes over when it is no longer needed,
    so that the slots stay in cache. Literals and `unit` keep their numbers, and the slot after them is
    reserved. Each element has the `slots` of its owner, prime and sub, and as `guards` the support's nodes for
    its prime and sub.
    """

    start: Unsigned
    slot_of: Unsigned
    slots: Unsigned
    guards: Unsigned
    n_slots: int


class Trace(NamedTuple):
    """One thread's space for the two passes.

    `elements` lists those reached, from the top. Beside each is a bit in `groups` for each group of `LANES`
    rows that reaches it, and the `rows` themselves unless that matrix is empty.
    """

    holds: Masks
    arrived: Masks
    elements: Unsigned
    rows: Masks
    groups: Unsigned


@planned
def _merged(circuit: Circuit) -> tuple[Support, Unsigned]:
    small, moved = merge_equal(circuit, trim=True)
    arrays = small.start.astype(np.uint32), small.prime.view(np.uint32), small.sub.view(np.uint32)
    return Support(*arrays, int(moved[-1])), moved.view(np.uint32)


def support_of(circuit: Circuit) -> Support:
    """The plan for the pass up."""
    return _merged(circuit)[0]


@planned
def wiring_of(circuit: Circuit) -> Wiring:
    """The plan for the pass down."""
    slot_of = np.arange(circuit.n_nodes, dtype=np.uint32)
    slot_of[circuit.unit + 1 :] = _NO_SLOT
    n_slots = _allot(circuit.start, circuit.prime, circuit.sub, circuit.unit, slot_of, np.empty_like(slot_of))
    guards = _merged(circuit)[1].take(np.column_stack([circuit.prime, circuit.sub]))
    return Wiring(circuit.start.astype(np.uint32), slot_of, slot_table(circuit, slot_of), guards, n_slots)


def slot_table(circuit: Circuit, slot_of: Unsigned) -> Unsigned:
    """The slots of each element's owner, prime and sub."""
    owners = np.repeat(slot_of, np.diff(circuit.start))
    return np.column_stack([owners, slot_of.take(circuit.prime), slot_of.take(circuit.sub)])


@kernel
def _allot(start: Offsets, prime: Indices, sub: Indices, unit: int, slot_of: Unsigned, free: Unsigned) -> int:
    """Give each sum a slot from its last parent down to itself, and return the number of slots."""
    n_slots, n_free = unit + 2, 0
    for node in range(len(slot_of) - 1, unit, -1):
        if slot_of[node] == _NO_SLOT:  # The root, or a node that nothing refers to.
            slot_of[node] = n_slots
            n_slots += 1
        for side in range(2 * start[node], 2 * start[node + 1]):
            child = sub[side >> 1] if side & 1 else prime[side >> 1]
            if slot_of[child] == _NO_SLOT and n_free:
                n_free -= 1
                slot_of[child] = free[n_free]
            elif slot_of[child] == _NO_SLOT:
                slot_of[child] = n_slots
                n_slots += 1
        free[n_free] = slot_of[node]
        n_free += 1
    return n_slots


def aligned(shape: tuple[int, int], dtype: type[np.generic]) -> NDArray[Any]:
    """A zero matrix of 8-byte items whose rows start on cache lines."""
    raw = np.zeros(math.prod(shape) + 8, dtype)
    skip = -raw.ctypes.data % 64 // 8
    return raw[skip : skip + math.prod(shape)].reshape(shape)


def new_holds(circuit: Circuit) -> Masks:
    """Space for the pass up."""
    return aligned((len(support_of(circuit).start) - 1, BLOCK_WORDS), np.int64)


def new_trace(circuit: Circuit, *, with_rows: bool) -> Trace:
    """Space for both passes. Pages that no row reaches are never touched, and cost nothing."""
    size = circuit.n_elements + 64
    return Trace(
        new_holds(circuit),
        aligned((wiring_of(circuit).n_slots, BLOCK_WORDS), np.int64),
        np.empty(size, np.uint32),
        aligned((size * with_rows, BLOCK_WORDS), np.int64),
        np.empty(size, np.uint32),
    )


def per_thread(make: Callable[[], Space]) -> Callable[[], Space]:
    """`make`, called once in each thread, so that a thread's chunks share their working space."""
    made: dict[int, Space] = {}

    def get() -> Space:
        thread = threading.get_ident()
        if thread not in made:
            made[thread] = make()
        return made[thread]

    return get


def chunk_blocks(nanoseconds_a_row: float, n_counts: int = 0) -> int:
    """The blocks in a chunk, given a rough cost. Adding up a chunk's counts must take a small part of its time."""
    return math.ceil((CHUNK_NANOSECONDS + 100 * n_counts) / (BLOCK_ROWS * (nanoseconds_a_row + 10)))


def blocked(words: Words) -> Masks:
    """Words as kernels take them: a block to a row, and so for literals each one's blocks in turn."""
    return np.ascontiguousarray(words).view(np.int64).reshape(-1, BLOCK_WORDS)


def possible_words(circuit: Circuit, rows: Rows) -> Words:
    """Marks the rows that have a valid completion."""
    support, literals, found = support_of(circuit), blocked(rows.literals), rows.present_words()
    wanted, space = blocked(found), per_thread(lambda: new_holds(circuit))

    def task(first: int, last: int) -> None:
        _possible(support, literals, wanted, first, last, space())

    run_chunks(task, len(wanted), chunk_blocks((len(support.prime) + circuit.unit) / 200))
    return found


@kernel
def _possible(support: Support, literals: Masks, wanted: Masks, first: int, last: int, holds: Masks) -> None:
    for block in range(first, last):
        climb(support, literals, wanted, block, holds)


@subroutine
def climb(support: Support, literals: Masks, wanted: Masks, block: int, holds: Masks) -> bool:
    """Find the rows of a block that each node can satisfy, and drop the impossible ones from `wanted`.

    Returns whether any are left.
    """
    if not occupied(load(wanted, block)):
        return False
    start, prime, sub, root = support
    unit = len(literals) // len(wanted)
    for literal in range(unit):
        store(holds, literal, load(literals, literal * len(wanted) + block))
    store(holds, unit, spread(-1))
    for node in range(unit + 1, len(holds)):
        found = spread(0)
        for e in range(start[node], start[node + 1]):
            found = found | load(holds, prime[e]) & load(holds, sub[e])
        store(holds, node, found)
    store(wanted, block, load(wanted, block) & load(holds, root))
    return bool(occupied(load(wanted, block)))


@subroutine
def descend(wiring: Wiring, wanted: Masks, block: int, trace: Trace) -> int:
    """Trace the wanted rows of a block down the circuit, after `climb`. Returns the trace's length."""
    start, slot_of, slots, guards, _ = wiring
    holds, arrived, elements, rows, groups = trace
    store(arrived, slot_of[len(slot_of) - 1], load(wanted, block))
    length = 0
    for node in range(len(slot_of) - 1, -1, -1):
        slot = slot_of[np.uint32(node)]
        here = load(arrived, slot)
        if not occupied(here):
            continue
        store(arrived, slot, spread(0))
        first, e = start[np.uint32(node)], start[np.uint32(node + 1)]
        while e > first:
            e = np.uint32(e - 1)
            through = here & load(holds, guards[e, 0]) & load(holds, guards[e, 1])
            store(arrived, slots[e, PRIME], load(arrived, slots[e, PRIME]) | through)
            store(arrived, slots[e, SUB], load(arrived, slots[e, SUB]) | through)
            if len(rows):
                store(rows, length, through)
            # Writing first and counting after saves a branch that could not be predicted.
            elements[np.uint32(length)], groups[np.uint32(length)] = e, occupied(through)
            length += occupied(through) != 0
    return length
