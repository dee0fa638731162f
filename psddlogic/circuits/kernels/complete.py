"""Complete rows. Each passes through one element for each node of the vtree, so they need no products."""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import BLOCK_ROWS, Floats, Words
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.boolean_passes import (
    Masks,
    Support,
    Trace,
    Wiring,
    blocked,
    chunk_blocks,
    climb,
    descend,
    new_trace,
    per_thread,
    possible_words,
    support_of,
    wiring_of,
)
from psddlogic.circuits.kernels.walk import choices_of, walk
from psddlogic.circuits.rows import Rows
from psddlogic.circuits.simd import LANES, count_bits, load, lowest_bit
from psddlogic.jit import kernel
from psddlogic.threads import map_chunks

NOTHING = np.empty(0)
_GROUPS_A_WORD = 64 // LANES
_WIDE = 64  # Elements a bit.


def follow(
    circuit: Circuit,
    rows: Rows,
    wanted: Words,
    *,
    log_theta: Floats = NOTHING,
    scores: Floats = NOTHING,
    weights: Floats = NOTHING,
    counts: Floats = NOTHING,
) -> Words:
    """Follow the `wanted` rows, which are complete, and mark those that are possible.

    The log probabilities of those are added to `scores`, and their weights to `counts`, where given.
    The scores of other rows are spoilt.
    """
    # In a wide circuit few rows share an element, and following them one by one is quicker.
    if circuit.n_elements > _WIDE * circuit.n_bits > 0 and (choices := choices_of(circuit)) is not None:
        found = possible_words(circuit, rows) & wanted
        if found.any():
            for part in walk(circuit, choices, rows, found, log_theta, scores, weights, len(counts)):
                counts += part
        return found
    support, wiring, literals = support_of(circuit), wiring_of(circuit), blocked(rows.literals)
    possible = blocked(wanted).copy()
    space = per_thread(lambda: new_trace(circuit, with_rows=True))

    def task(first: int, last: int) -> Floats:
        part = np.zeros(len(counts))
        _follow(support, wiring, space(), literals, possible, first, last, log_theta, scores, weights, part)
        return part

    size = chunk_blocks(5 * circuit.n_bits + circuit.n_elements / 200, len(counts))
    for part in map_chunks(task, len(possible), size):
        counts += part
    return possible.view(np.uint64).ravel()


@kernel
def _follow(
    support: Support,
    wiring: Wiring,
    trace: Trace,
    literals: Masks,
    wanted: Masks,
    first: int,
    last: int,
    log_theta: Floats,
    scores: Floats,
    weights: Floats,
    counts: Floats,
) -> None:
    for block in range(first, last):
        if not climb(support, literals, wanted, block, trace.holds):
            continue
        for step in range(descend(wiring, wanted, block, trace)):
            e, weight = trace.elements[step], 0.0
            term = log_theta[e] if len(scores) else 0.0
            groups = trace.groups[step] + 0 if term or len(weights) else 0
            while groups:
                word = lowest_bit(groups) // _GROUPS_A_WORD
                groups &= -1 << (word + 1) * _GROUPS_A_WORD
                rest = trace.rows[step, np.uint32(word)]
                while rest:
                    row = np.uint64(BLOCK_ROWS * block + 64 * word + lowest_bit(rest))
                    rest &= rest - 1
                    if len(scores):
                        scores[row] += term
                    if len(weights):
                        weight += weights[row]
            if len(counts):
                counts[e] += weight if len(weights) else count_bits(load(trace.rows, step))
