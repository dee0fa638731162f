"""Which elements each row can reach: two Boolean passes, over a block of rows at a time, that begin most queries.

The upward pass finds the rows that each node can satisfy. It runs on a `SupportCircuit`, which is far smaller than
a learnt circuit. The downward pass skips the nodes that no row reaches, and lists the elements that rows pass through.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from psddlogic.arrays import BLOCK_WORDS, Indices, Offsets, Words
from psddlogic.circuits.circuit import Circuit, cached_on_circuit
from psddlogic.circuits.kernels.chunks import Masks, Unsigned, aligned, blocked, chunk_blocks, per_thread
from psddlogic.circuits.kernels.sharing import merge_equal
from psddlogic.circuits.rows import Rows
from psddlogic.circuits.simd import broadcast, load, occupied_groups, store
from psddlogic.jit import kernel, subroutine
from psddlogic.threads import run_chunks

OWNER, PRIME, SUB = range(3)  # The columns of a table of slots. An element's owner is the sum that it belongs to.
_NO_SLOT = 2**32 - 1


class SupportCircuit(NamedTuple):
    """A circuit with the same models as another, in which equal nodes are merged and tautologies are left out."""

    start: Unsigned
    prime: Unsigned
    sub: Unsigned
    root: int


class SlottedCircuit(NamedTuple):
    """A circuit as the downward pass reads it.

    A slot is the line of a working matrix that holds a node's value. Another node takes it over once that value is no
    longer needed, so that the matrix stays in the processor's cache. Literals and `unit` keep their numbers as slots,
    and the slot after them is reserved for the value zero. For each element, `slots` has those of its owner, prime
    and sub, and `in_support` has the nodes of the `SupportCircuit` that stand for its prime and sub.
    """

    start: Unsigned
    slot_of: Unsigned
    slots: Unsigned
    in_support: Unsigned
    n_slots: int


class Trace(NamedTuple):
    """One thread's working memory for both passes over a block, and their result.

    `holds` has the rows that each node of the `SupportCircuit` can satisfy, and `arrived` the rows that have reached
    each slot. `elements` lists the elements reached, from the root down. For each of those, `groups` has a bit for
    each group of `LANES` rows that reaches it, and `rows`, unless it is empty, has a bit for each such row.
    """

    holds: Masks
    arrived: Masks
    elements: Unsigned
    rows: Masks
    groups: Unsigned


@cached_on_circuit
def _merged(circuit: Circuit) -> tuple[SupportCircuit, Unsigned]:
    """The `SupportCircuit`, and the node in it that stands for each of the circuit's nodes."""
    small, moved = merge_equal(circuit, trim=True)
    arrays = small.start.astype(np.uint32), small.prime.view(np.uint32), small.sub.view(np.uint32)
    return SupportCircuit(*arrays, int(moved[-1])), moved.view(np.uint32)


def support_of(circuit: Circuit) -> SupportCircuit:
    """The circuit as the upward pass reads it."""
    return _merged(circuit)[0]


@cached_on_circuit
def slotted_of(circuit: Circuit) -> SlottedCircuit:
    """The circuit as the downward pass reads it."""
    slot_of = np.arange(circuit.n_nodes, dtype=np.uint32)
    slot_of[circuit.unit + 1 :] = _NO_SLOT
    n_slots = _assign_slots(circuit.start, circuit.prime, circuit.sub, circuit.unit, slot_of, np.empty_like(slot_of))
    in_support = _merged(circuit)[1].take(np.column_stack([circuit.prime, circuit.sub]))
    return SlottedCircuit(circuit.start.astype(np.uint32), slot_of, slot_table(circuit, slot_of), in_support, n_slots)


def slot_table(circuit: Circuit, slot_of: Unsigned) -> Unsigned:
    """The slots of each element's owner, prime and sub."""
    owners = np.repeat(slot_of, np.diff(circuit.start))
    return np.column_stack([owners, slot_of.take(circuit.prime), slot_of.take(circuit.sub)])


@kernel
def _assign_slots(start: Offsets, prime: Indices, sub: Indices, unit: int, slot_of: Unsigned, free: Unsigned) -> int:
    """Give each sum a slot, held from its highest parent down to itself, and return the number of slots."""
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


def _new_holds(circuit: Circuit) -> Masks:
    """Working memory for the upward pass."""
    return aligned((len(support_of(circuit).start) - 1, BLOCK_WORDS), np.int64)


def new_trace(circuit: Circuit, *, with_rows: bool) -> Trace:
    """Working memory for both passes. Pages that no row reaches are never touched, and cost nothing."""
    size = circuit.n_elements + 64  # `gather_bit` reads 64 entries at a time, and so past the end.
    return Trace(
        _new_holds(circuit),
        aligned((slotted_of(circuit).n_slots, BLOCK_WORDS), np.int64),
        np.empty(size, np.uint32),
        aligned((size * with_rows, BLOCK_WORDS), np.int64),
        np.empty(size, np.uint32),
    )


def possible_words(circuit: Circuit, rows: Rows) -> Words:
    """The rows that have a completion which is a model, packed."""
    support, literals, possible = support_of(circuit), blocked(rows.literals), rows.present_words()
    wanted, holds = blocked(possible), per_thread(lambda: _new_holds(circuit))

    def task(first: int, last: int) -> None:
        _possible(support, literals, wanted, first, last, holds())

    run_chunks(task, len(wanted), chunk_blocks((len(support.prime) + circuit.unit) / 200))
    return possible


@kernel
def _possible(support: SupportCircuit, literals: Masks, wanted: Masks, first: int, last: int, holds: Masks) -> None:
    for block in range(first, last):
        upward(support, literals, wanted, block, holds)


@subroutine
def upward(support: SupportCircuit, literals: Masks, wanted: Masks, block: int, holds: Masks) -> bool:
    """Find the rows of a block that each node can satisfy, and drop the impossible ones from `wanted`.

    Returns whether any are left.
    """
    if not occupied_groups(load(wanted, block)):
        return False
    start, prime, sub, root = support
    unit = len(literals) // len(wanted)
    for literal in range(unit):
        store(holds, literal, load(literals, literal * len(wanted) + block))
    store(holds, unit, broadcast(-1))
    for node in range(unit + 1, len(holds)):
        satisfied = broadcast(0)
        for e in range(start[node], start[node + 1]):
            satisfied = satisfied | load(holds, prime[e]) & load(holds, sub[e])
        store(holds, node, satisfied)
    store(wanted, block, load(wanted, block) & load(holds, root))
    return bool(occupied_groups(load(wanted, block)))


@subroutine
def downward(slotted: SlottedCircuit, wanted: Masks, block: int, trace: Trace) -> int:
    """Fill the trace with the elements that the wanted rows of a block reach, after `upward`. Returns their number."""
    start, slot_of, slots, in_support, _ = slotted
    holds, arrived, elements, rows, groups = trace
    store(arrived, slot_of[len(slot_of) - 1], load(wanted, block))
    length = 0
    for node in range(len(slot_of) - 1, -1, -1):
        slot = slot_of[np.uint32(node)]
        here = load(arrived, slot)
        if not occupied_groups(here):
            continue
        store(arrived, slot, broadcast(0))
        first, e = start[np.uint32(node)], start[np.uint32(node + 1)]
        while e > first:
            e = np.uint32(e - 1)
            through = here & load(holds, in_support[e, 0]) & load(holds, in_support[e, 1])
            store(arrived, slots[e, PRIME], load(arrived, slots[e, PRIME]) | through)
            store(arrived, slots[e, SUB], load(arrived, slots[e, SUB]) | through)
            if len(rows):
                store(rows, length, through)
            # Writing first and counting after saves a branch that could not be predicted.
            elements[np.uint32(length)], groups[np.uint32(length)] = e, occupied_groups(through)
            length += occupied_groups(through) != 0
    return length
