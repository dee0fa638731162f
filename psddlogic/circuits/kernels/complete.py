"""Scores and counts of complete rows.

A complete row passes through one element at each node of the vtree, so its log probability is the sum of those
elements' parameters, and no node's value is needed.
"""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import BLOCK_ROWS, Floats, Words
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.boolean_passes import (
    SlottedCircuit,
    SupportCircuit,
    Trace,
    downward,
    new_trace,
    possible_words,
    slotted_of,
    support_of,
    upward,
)
from psddlogic.circuits.kernels.chunks import Masks, blocked, chunk_blocks, per_thread
from psddlogic.circuits.kernels.walk import elements_by_value, walk
from psddlogic.circuits.rows import Rows
from psddlogic.circuits.simd import LANES, load, lowest_bit, popcount
from psddlogic.jit import kernel
from psddlogic.threads import map_chunks

NOT_WANTED = np.empty(0)  # Stands for an array that is not given. None would compile each kernel again.
_GROUPS_A_WORD = 64 // LANES
# Above this many elements for each bit, few rows of a block share an element, so walking row by row is quicker.
_WIDE = 64


def score_and_count(
    circuit: Circuit,
    rows: Rows,
    wanted: Words,
    *,
    log_theta: Floats = NOT_WANTED,
    scores: Floats = NOT_WANTED,
    weights: Floats = NOT_WANTED,
    counts: Floats = NOT_WANTED,
) -> Words:
    """Pass the `wanted` rows, which are complete, through the circuit, and return those that are models, packed.

    If `scores` is given, each model's log probability is added to it, and other rows' entries become meaningless.
    If `counts` is given, each model's weight is added to the elements that it passes through.
    """
    choices = elements_by_value(circuit) if circuit.n_elements > _WIDE * circuit.n_bits > 0 else None
    if choices is not None:
        models = possible_words(circuit, rows) & wanted
        if models.any():
            for part in walk(circuit, choices, rows, models, log_theta, scores, weights, len(counts)):
                counts += part
        return models
    support, slotted, literals = support_of(circuit), slotted_of(circuit), blocked(rows.literals)
    possible = blocked(wanted).copy()
    trace = per_thread(lambda: new_trace(circuit, with_rows=True))

    def task(first: int, last: int) -> Floats:
        part = np.zeros(len(counts))
        _score_and_count(support, slotted, trace(), literals, possible, first, last, log_theta, scores, weights, part)
        return part

    size = chunk_blocks(5 * circuit.n_bits + circuit.n_elements / 200, len(counts))
    for part in map_chunks(task, len(possible), size):
        counts += part
    return possible.view(np.uint64).ravel()


@kernel
def _score_and_count(
    support: SupportCircuit,
    slotted: SlottedCircuit,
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
        if not upward(support, literals, wanted, block, trace.holds):
            continue
        for step in range(downward(slotted, wanted, block, trace)):
            e, weight = trace.elements[step], 0.0
            term = log_theta[e] if len(scores) else 0.0
            groups = np.int64(trace.groups[step]) if term or len(weights) else 0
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
                counts[e] += weight if len(weights) else popcount(load(trace.rows, step))
