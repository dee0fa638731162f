"""Which elements rows can reach: the Boolean pass up and the pass down that begin every job on many rows.

The pass up finds the rows that each node can satisfy, 512 at a time, on the circuit's support: its structure with
equal nodes merged and tautologies gone, which is far smaller. The pass down takes 64 rows, visits only the nodes
that one of them reaches, and leaves a trace of the elements that they pass through.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Words
from psddlogic.circuits.circuit import Circuit, planned
from psddlogic.circuits.lanes import highest_bit, load, spread, store
from psddlogic.circuits.rows import BLOCK_WORDS, Rows
from psddlogic.circuits.sharing import merge_equal
from psddlogic.jit import lean_kernel, subroutine
from psddlogic.threads import run_chunks


Space = TypeVar("Space")
Unsigned = NDArray[np.uint32]  # Numba indexes faster with numbers that cannot be negative.
Masks = NDArray[np.int64]  # Words, signed because Numba turns a mix of signed and unsigned into floats.

CHUNK_NANOSECONDS = 4e6


class Support(NamedTuple):
    """A small circuit with the same models."""

    start: Unsigned
    prime: Unsigned
    sub: Unsigned
    root: int


class Wiring(NamedTuple):
    """A circuit for the pass down. Each element has its prime, its sub, and their nodes in the support."""

    start: Unsigned
    elements: Unsigned
    owner: Unsigned


class Trace(NamedTuple):
    """One thread's space for the pass down: the elements reached, from the top, and the rows in each."""

    elements: Unsigned
    masks: Masks
    arrived: Masks
    waiting: Masks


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
    moved = _merged(circuit)[1]
    elements = np.empty((circuit.n_elements, 4), np.uint32)
    for side, children in enumerate((circuit.prime, circuit.sub)):
        elements[:, side], elements[:, side + 2] = children, moved[children]
    return Wiring(circuit.start.astype(np.uint32), elements, circuit.owners().astype(np.uint32))


def aligned(shape: tuple[int, int], dtype: type[np.generic]) -> NDArray[Any]:
    """An empty matrix of 8-byte items whose rows start on cache lines."""
    raw = np.empty(math.prod(shape) + 8, dtype)
    skip = -raw.ctypes.data % 64 // 8
    return raw[skip : skip + math.prod(shape)].reshape(shape)


def new_holds(circuit: Circuit) -> Masks:
    """Space for the pass up."""
    return aligned((len(support_of(circuit).start) - 1, BLOCK_WORDS), np.int64)


def new_trace(circuit: Circuit) -> Trace:
    """Space for the pass down."""
    size = circuit.n_elements + 1
    blank = np.zeros(circuit.n_nodes, np.int64), np.zeros(circuit.n_nodes // 64 + 1, np.int64)
    return Trace(np.empty(size, np.uint32), np.empty(size, np.int64), *blank)


def per_thread(make: Callable[[], Space]) -> Callable[[], Space]:
    """`make`, called once in each thread, so that a thread's chunks share their working space."""
    made: dict[int, Space] = {}

    def get() -> Space:
        thread = threading.get_ident()
        if thread not in made:
            made[thread] = make()
        return made[thread]

    return get


def chunk_words(nanoseconds_a_row: float) -> int:
    """The words in a chunk of work: whole blocks, unless rows are so slow that Ctrl-C would have to wait."""
    words = CHUNK_NANOSECONDS / (64 * (nanoseconds_a_row + 10))
    return math.ceil(words / BLOCK_WORDS) * BLOCK_WORDS if words > 0.1 else 1


def signed(words: Words) -> Masks:
    """Words as kernels take them."""
    return np.ascontiguousarray(words).view(np.int64)


def possible_words(circuit: Circuit, rows: Rows) -> Words:
    """Marks the rows that have a valid completion. The padding is arbitrary."""
    support, literals = support_of(circuit), signed(rows.literals)
    found = np.empty(literals.shape[1], np.int64)
    space = per_thread(lambda: new_holds(circuit))
    size = max(BLOCK_WORDS, chunk_words((len(support.prime) + len(literals)) / 200))
    run_chunks(
        lambda first, last: _possible(support, literals, first, last, space(), found), len(found), size
    )
    return found.view(np.uint64)


@lean_kernel
def _possible(support: Support, literals: Masks, first: int, last: int, holds: Masks, found: Masks) -> None:
    for word in range(first, last):
        if word % BLOCK_WORDS == 0:
            climb(support, literals, word // BLOCK_WORDS, holds)
        found[word] = holds[support.root, word % BLOCK_WORDS]


@subroutine
def climb(support: Support, literals: Masks, block: int, holds: Masks) -> None:
    """Set `holds[node]` to the rows of a block that each node of the support can satisfy."""
    start, prime, sub, _ = support
    unit, n_words = literals.shape
    for literal in range(unit):
        store(holds, literal, load(literals, literal * (n_words // BLOCK_WORDS) + block))
    store(holds, unit, spread(-1))
    for node in range(unit + 1, len(holds)):
        found = spread(0)
        for e in range(start[node], start[node + 1]):
            found = found | load(holds, prime[e]) & load(holds, sub[e])
        store(holds, node, found)


@subroutine
def descend(wiring: Wiring, holds: Masks, column: int, rows: int, trace: Trace) -> int:
    """Trace possible `rows`, from one column of `holds`, down the circuit. Returns the trace's length."""
    start, elements, _ = wiring
    reached, masks, arrived, waiting = trace
    root = len(arrived) - 1
    arrived[root] = rows
    waiting[root >> 6] = 1 << (root & 63)
    length = 0
    for word in range(root >> 6, -1, -1):
        while waiting[word]:
            bit = highest_bit(waiting[word])
            waiting[word] ^= 1 << bit
            node = np.uint32(64 * word + bit)
            here = arrived[node]
            arrived[node] = 0
            for e in range(start[node], start[node + 1]):
                through = here & holds[elements[e, 2], column] & holds[elements[e, 3], column]
                if through:
                    reached[length], masks[length] = e, through
                    length += 1
                    for side in range(2):
                        child = elements[e, side]
                        arrived[child] |= through
                        waiting[child >> 6] |= 1 << (child & 63)
    return length
