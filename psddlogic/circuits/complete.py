"""Complete rows. Each passes through one element for each node of the vtree, so they need no products."""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Floats, Words
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.lanes import count_bits, lowest_bit
from psddlogic.circuits.reach import (
    Masks,
    Support,
    Trace,
    Wiring,
    chunk_words,
    climb,
    descend,
    new_holds,
    new_trace,
    per_thread,
    signed,
    support_of,
    wiring_of,
)
from psddlogic.circuits.rows import BLOCK_WORDS, Rows
from psddlogic.jit import lean_kernel
from psddlogic.threads import map_chunks

NOTHING = np.empty(0)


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

    The log probabilities of those go in `scores`, and their weights are added to `counts`, where given.
    """
    support, wiring, literals = support_of(circuit), wiring_of(circuit), signed(rows.literals)
    possible = signed(wanted).copy()
    space = per_thread(lambda: (new_holds(circuit), new_trace(circuit)))

    def task(first: int, last: int) -> Floats:
        part = np.zeros(len(counts))
        _follow(support, wiring, *space(), literals, possible, first, last, log_theta, scores, weights, part)
        return part

    size = chunk_words(10 * circuit.n_bits + len(support.prime) / 200)
    size *= 1 + len(counts) // 200_000  # Adding up a chunk's counts must not outweigh finding them.
    for part in map_chunks(task, len(possible), size):
        counts += part
    return possible.view(np.uint64)


@lean_kernel
def _follow(
    support: Support,
    wiring: Wiring,
    holds: Masks,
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
    block = -1
    for word in range(first, last):
        if not wanted[word]:
            continue
        if word // BLOCK_WORDS != block:
            block = word // BLOCK_WORDS
            climb(support, literals, block, holds)
        wanted[word] &= holds[support.root, word % BLOCK_WORDS]
        length = descend(wiring, holds, word % BLOCK_WORDS, wanted[word], trace)
        if len(scores):
            rest = wanted[word]
            while rest:
                scores[64 * word + lowest_bit(rest)] = 0.0
                rest &= rest - 1
            for step in range(length):
                term = log_theta[trace.elements[step]]
                rest = trace.masks[step] if term else 0
                while rest:
                    scores[np.uint64(64 * word + lowest_bit(rest))] += term
                    rest &= rest - 1
        for step in range(length if len(counts) else 0):
            rest = trace.masks[step]
            weight = 0.0 if len(weights) else float(count_bits(rest))
            while len(weights) and rest:
                weight += weights[np.uint64(64 * word + lowest_bit(rest))]
                rest &= rest - 1
            counts[trace.elements[step]] += weight
