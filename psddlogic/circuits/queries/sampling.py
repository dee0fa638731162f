"""Exact sampling. Each draw depends only on the seed, the row's position and the place in the circuit."""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Bits, Floats, Indices, Offsets
from psddlogic.circuits.circuit import Circuit, padded
from psddlogic.circuits.kernels.chunks import Masks, Unsigned, chunk_blocks, per_thread
from psddlogic.circuits.kernels.evidence import posterior
from psddlogic.circuits.kernels.incomplete import fill_at_random
from psddlogic.circuits.kernels.schedule import BATCH_ROWS, BIT, CHOICE, HEIGHT, LITERAL, schedule_of
from psddlogic.circuits.rows import Rows, n_words
from psddlogic.circuits.simd import gather_bit, select, splitmix64
from psddlogic.errors import ImpossibleEvidenceError
from psddlogic.jit import kernel
from psddlogic.threads import run_chunks


def sample(circuit: Circuit, log_theta: Floats, n: int, evidence: Bits, rng: np.random.Generator) -> Rows:
    """`n` independent rows, given the evidence."""
    # The second case is a root with no elements: an unsatisfiable circuit.
    if (evidence >= 0).any() or circuit.start[-2] == circuit.n_elements:
        log_theta, log_weight = posterior(circuit, log_theta, evidence)
        if log_weight == -np.inf:
            raise ImpossibleEvidenceError("The evidence has probability zero, so there is nothing to sample.")
    full, key = padded(circuit), random_key(rng)
    keep, alias = aliases(full, np.append(np.zeros(circuit.unit + 1), log_theta))
    rows = Rows(np.zeros((circuit.unit, n_words(n)), np.uint64), n)
    schedule = schedule_of(circuit)
    arrays = full.start, full.prime, full.sub, keep, alias, schedule.stages, rows.literals.view(np.int64)
    stack = per_thread(schedule.new_stack)
    size = BATCH_ROWS * chunk_blocks(20 * circuit.n_bits)
    run_chunks(lambda first, last: _draw(*arrays, key, first, last, stack()), n + -n % 64, size)
    np.bitwise_and(rows.literals, rows.present_words(), out=rows.literals)
    return rows


def sample_completions(circuit: Circuit, log_theta: Floats, rows: Rows, rng: np.random.Generator) -> Rows:
    """The rows with their missing cells drawn given the others. Impossible rows are unchanged."""
    return fill_at_random(circuit, log_theta, rows, random_key(rng))


def random_key(rng: np.random.Generator) -> int:
    """The seed of the counter-based generator `splitmix64`, drawn from `rng`."""
    return int(rng.integers(1 << 63))


def aliases(circuit: Circuit, log_theta: Floats) -> tuple[Floats, Unsigned]:
    """Walker's alias tables: pick an element uniformly, then `keep` it by chance or else take its `alias`."""
    keep, alias = np.exp(log_theta), np.arange(circuit.n_elements, dtype=np.uint32)
    _fill_aliases(circuit.start, keep, alias)
    return keep, alias


@kernel
def _fill_aliases(start: Offsets, keep: Floats, alias: Unsigned) -> None:
    for node in range(len(start) - 1):
        first, last = start[node], start[node + 1]
        heavy = first
        for e in range(first, last):
            keep[e] *= last - first
        for e in range(first, last):
            light = e
            # Top up a light element from a heavy one. If that makes an earlier one light, top it up next.
            while light <= e and keep[light] < 1 and alias[light] == light:
                while heavy < last and keep[heavy] < 1:
                    heavy += 1
                if heavy == last:  # Only rounding is left.
                    break
                alias[light] = heavy
                keep[heavy] -= 1 - keep[light]
                light = heavy


@kernel
def _draw(
    start: Offsets,
    prime: Indices,
    sub: Indices,
    keep: Floats,
    alias: Unsigned,
    stages: Offsets,
    literals: Masks,
    key: int,
    first: int,
    last: int,
    stack: Unsigned,
) -> None:
    for batch in range(first, last, BATCH_ROWS):
        size = last - batch if last - batch < BATCH_ROWS else BATCH_ROWS
        for row in range(size):
            stack[0, row] = len(start) - 2
        for stage in range(len(stages)):
            height, bit, choice = np.uint32(stages[stage, HEIGHT]), stages[stage, BIT], stages[stage, CHOICE]
            stream = splitmix64(key, stage)
            for row in range(size):
                node = stack[height, row]
                e = np.uint32(start[node])
                if choice:
                    chance = (splitmix64(stream, batch + row) >> 10) * 2.0**-53 * (start[node + 1] - e)
                    e = np.uint32(e + int(chance))
                    e = np.uint32(select(chance - int(chance) < keep[e], e, alias[e]))
                stack[height, row], stack[height + 1, row] = sub[e], prime[e]
            for word in range(size // 64 if stages[stage, LITERAL] else 0):
                ones = gather_bit(stack, (height + 1) * BATCH_ROWS + 64 * word, 0)
                literals[2 * bit, batch // 64 + word], literals[2 * bit + 1, batch // 64 + word] = ~ones, ones
