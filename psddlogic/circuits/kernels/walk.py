"""Complete rows in a circuit where one bit decides every choice: each row follows a single path."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from psddlogic.arrays import BLOCK_ROWS, Floats, Indices, Offsets, Words
from psddlogic.circuits.circuit import Circuit, cached_on_circuit
from psddlogic.circuits.kernels.chunks import Masks, Unsigned, chunk_blocks, per_thread
from psddlogic.circuits.kernels.schedule import BATCH_ROWS, BIT, HEIGHT, schedule_of
from psddlogic.circuits.rows import Rows, unpack
from psddlogic.jit import kernel
from psddlogic.threads import map_chunks


@cached_on_circuit
def elements_by_value(circuit: Circuit) -> Unsigned | None:
    """Each sum's element for either value of its deciding bit, or None if some sum has no such bit."""
    sizes, firsts = np.diff(circuit.start), circuit.start[:-1]
    if sizes.max() > 2:
        return None
    forks = np.flatnonzero(sizes == 2)
    a, b = circuit.prime[firsts[forks]], circuit.prime[firsts[forks] + 1]
    if ((a >= circuit.unit) | (a ^ b != 1)).any():
        return None
    choices = np.repeat(firsts.astype(np.uint32), 2)
    choices[2 * forks + (b & 1)] += 1
    return choices


def walk(
    circuit: Circuit,
    choices: Unsigned,
    rows: Rows,
    possible: Words,
    log_theta: Floats,
    scores: Floats,
    weights: Floats,
    n_counts: int,
) -> Iterator[Floats]:
    """Add the rows' log probabilities to `scores`, unless it is empty, and yield each chunk's counts.

    `choices` comes from `elements_by_value`. Rows that are not `possible` count for nothing, and their scores are
    meaningless.
    """
    schedule, literals = schedule_of(circuit), np.ascontiguousarray(rows.literals).view(np.int64)
    stack = per_thread(schedule.new_stack)
    arrays = choices, circuit.prime, circuit.sub, schedule.stages, literals, log_theta, scores

    def task(first: int, last: int) -> Floats:
        counted = unpack(possible[first // 64 : -(-last // 64)], last - first).astype(np.float64)
        if len(weights):
            counted *= weights[first:last]
        part = np.zeros(n_counts)
        _walk(*arrays, counted, part, first, last, stack())
        return part

    batches = chunk_blocks(3 * circuit.n_bits * BATCH_ROWS / BLOCK_ROWS, n_counts)
    return map_chunks(task, rows.n, batches * BATCH_ROWS)


@kernel
def _walk(
    choices: Unsigned,
    prime: Indices,
    sub: Indices,
    stages: Offsets,
    literals: Masks,
    log_theta: Floats,
    scores: Floats,
    weights: Floats,
    counts: Floats,
    first: int,
    last: int,
    stack: Unsigned,
) -> None:
    unit = len(literals)
    for batch in range(first, last, BATCH_ROWS):
        size = last - batch if last - batch < BATCH_ROWS else BATCH_ROWS
        for row in range(size):
            stack[0, row] = len(choices) // 2 - 1
        for stage in range(len(stages)):
            height = np.uint32(stages[stage, HEIGHT])
            true = np.uint32(2 * stages[stage, BIT] + 1 if stages[stage, BIT] >= 0 else 0)
            for row in range(size):
                node = stack[height, row]
                if node > unit:
                    value = literals[true, np.uint64((batch + row) >> 6)] >> (row & 63) & 1
                    e = choices[2 * node + value]
                    stack[height, row], stack[height + 1, row] = sub[e], prime[e]
                    if len(scores):
                        scores[np.uint64(batch + row)] += log_theta[e]
                    if len(counts):
                        counts[e] += weights[np.uint64(batch + row - first)]
