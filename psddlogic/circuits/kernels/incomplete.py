"""Rows with missing cells: sums, expectations and completions over the elements that they can reach."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from psddlogic.arrays import BLOCK_ROWS, BLOCK_WORDS, Floats, Words
from psddlogic.circuits.circuit import Circuit, planned
from psddlogic.circuits.kernels.boolean_passes import (
    OWNER,
    Masks,
    Support,
    Trace,
    Unsigned,
    Wiring,
    aligned,
    blocked,
    chunk_blocks,
    climb,
    descend,
    new_trace,
    per_thread,
    slot_table,
    support_of,
    wiring_of,
)
from psddlogic.circuits.kernels.semirings import add_up, choose_at_random, choose_best, differentiate, maximise
from psddlogic.circuits.rows import Rows
from psddlogic.circuits.simd import ALL_LANES, LANES, above, blend, gather_bit, load, lowest_bit, spread, store
from psddlogic.jit import kernel, subroutine
from psddlogic.threads import map_chunks

Result = TypeVar("Result")

# No value or derivative passes one, so underflow loses less than 1e-307 an element: nothing beside this.
SMALLEST_TRUSTED = 1e-270
_SLOW_ROW = 200_000  # Nanoseconds. A block of such rows would keep Ctrl-C waiting.


class Space(NamedTuple):
    """One thread's working space.

    `pending` marks the rows to do, and kernels clear those that they settle. `spare` holds flows or gains, and
    `marks` a mask of rows for each slot.
    """

    pending: Masks
    trace: Trace
    length: Masks  # Of the trace, as the only item.
    steps: Unsigned
    wins: Unsigned
    values: Floats
    spare: Floats
    marks: Masks


class Job(NamedTuple):
    """What each kernel here needs. `theta` holds logarithms unless `linear`."""

    support: Support
    wiring: Wiring
    literals: Masks
    slots: Unsigned
    linear: bool
    theta: Floats


def marginalise(
    circuit: Circuit, log_theta: Floats, rows: Rows, wanted: Words, scores: Floats, weights: Floats, counts: Floats
) -> None:
    """Put the log probabilities of the possible `wanted` rows in `scores`, and add to `counts` if given."""
    # Derivatives reach a weight over SMALLEST_TRUSTED, so weights are scaled down to one.
    scale = max(1.0, float(weights.max(initial=0.0)))
    weights = weights / scale

    def run(job: Job, space: Space, first: int, last: int) -> Floats:
        part = np.zeros(len(counts))
        _marginalise(job, space, first, last, scores, weights, part)
        return part

    for part in _sweep(circuit, log_theta, rows, wanted, run, sums=True, reuse=not len(counts)):
        counts += scale * part


def fill_at_random(circuit: Circuit, log_theta: Floats, rows: Rows, key: int) -> Rows:
    """The rows with their missing cells drawn, from the random stream that `key` names."""
    filled = rows.literals.copy()
    run = partial(_fill_at_random, key=key, filled=blocked(filled))
    list(_sweep(circuit, log_theta, rows, rows.incomplete_words(), run, sums=True, reuse=False))
    return Rows(filled, rows.n)


def fill_with_best(circuit: Circuit, log_theta: Floats, rows: Rows, costs: Floats) -> tuple[Rows, Floats]:
    """Each row's cheapest model and its cost or, if `costs` is empty, its most probable completion."""
    filled, paid = rows.literals.copy(), np.full(rows.n, np.inf)
    run = partial(_fill_with_best, costs=costs, filled=blocked(filled), paid=paid)
    wanted = rows.incomplete_words() if rows.n_bits and not len(costs) else rows.present_words()
    if len(costs):
        rows = Rows(np.where(np.isfinite(costs)[:, None], wanted, rows.literals), rows.n)
    list(_sweep(circuit, log_theta, rows, wanted, run, sums=False, reuse=True))
    return Rows(filled, rows.n), paid


def _sweep(
    circuit: Circuit,
    log_theta: Floats,
    rows: Rows,
    wanted: Words,
    run: Callable[[Job, Space, int, int], Result],
    *,
    sums: bool,
    reuse: bool,
) -> Iterator[Result]:
    """Run a job on each chunk. `sums` are tried on probabilities, then on logarithms for the rows left."""
    pending, wiring = wanted.copy(), wiring_of(circuit)
    slots, n_slots = (wiring.slots, wiring.n_slots) if reuse else (_own_slots(circuit), circuit.n_nodes + 1)

    @per_thread
    def space() -> Space:
        steps, wins = np.empty((2, circuit.n_elements), np.uint32)
        values, spare = (aligned((size, LANES), np.float64) for size in (n_slots, wiring.n_slots))
        trace, marks = new_trace(circuit, with_rows=False), np.zeros(n_slots, np.int64)
        return Space(blocked(np.zeros_like(pending)), trace, np.zeros(1, np.int64), steps, wins, values, spare, marks)

    def task(job: Job, first: int, last: int) -> Result:
        # Slow chunks are less than a block, so each thread keeps its rows in words of its own.
        mine = space().pending.view(np.uint64).ravel()
        mine[first:last] = pending[first:last]
        result = run(job, space(), first // BLOCK_WORDS, -(-last // BLOCK_WORDS))
        pending[first:last], mine[first:last] = mine[first:last], 0
        return result

    for linear in (True, False) if sums else (False,):
        if pending.any():
            theta = np.exp(log_theta) if linear else log_theta
            job = Job(support_of(circuit), wiring, blocked(rows.literals), slots, linear, theta)
            cost = circuit.n_elements * (1 if sums and not linear else 0.1)
            size = 1 if cost > _SLOW_ROW else BLOCK_WORDS * chunk_blocks(cost)
            yield from map_chunks(partial(task, job), -(-rows.n // 64), size)


@planned
def _own_slots(circuit: Circuit) -> Unsigned:
    """A slot for every node, for jobs that come back to its value."""
    nodes = np.arange(circuit.n_nodes, dtype=np.uint32)
    return slot_table(circuit, nodes + (nodes > circuit.unit))


@subroutine
def _lanes(words: Masks, line: int, row: int) -> int:
    """The mask of the group from `row`, whose block is at that line of `words`."""
    return int(words[line, row // 64 % BLOCK_WORDS] >> row % 64 & ALL_LANES)


@subroutine
def _begin(job: Job, space: Space, row: int) -> int:
    """List the steps of the group from `row`, set the values of its leaves, and count the steps."""
    trace, block, n_blocks = space.trace, row // BLOCK_ROWS, len(space.pending)
    if row % BLOCK_ROWS == 0 and climb(job.support, job.literals, space.pending, block, trace.holds):
        space.length[0] = descend(job.wiring, space.pending, block, trace)
    if not _lanes(space.pending, block, row):
        return 0
    n_steps, length = 0, space.length[0]
    for first in range(0, length, 64):
        found = gather_bit(trace.groups, first, row % BLOCK_ROWS // LANES)
        if length - first < 64:
            found &= (1 << length - first) - 1
        while found:
            space.steps[np.uint32(n_steps)] = trace.elements[np.uint32(first + lowest_bit(found))]
            found &= found - 1
            n_steps += 1
    zero, one = spread(0.0 if job.linear else -math.inf), spread(1.0 if job.linear else 0.0)
    unit = len(job.literals) // n_blocks
    for literal in range(unit):
        store(space.values, literal, blend(_lanes(job.literals, literal * n_blocks + block, row), one, zero))
    store(space.values, unit, one)
    store(space.values, unit + 1, zero)
    return n_steps


@subroutine
def _settle(pending: Masks, row: int, linear: bool, values: Floats, root: int) -> int:
    """The pending lanes whose value at the root can be trusted, which are then no longer pending."""
    trusted = above(load(values, root), spread(SMALLEST_TRUSTED if linear else -math.inf))
    lanes: int = _lanes(pending, row // BLOCK_ROWS, row) & trusted
    pending[row // BLOCK_ROWS, row // 64 % BLOCK_WORDS] &= ~(lanes << row % 64)
    return lanes


@subroutine
def _write(marks: Masks, row: int, lanes: int, n_blocks: int, filled: Masks) -> None:
    """Replace some lanes of a group by the literals that they were moved down to."""
    word, shift = row // 64 % BLOCK_WORDS, row % 64
    for literal in range(len(filled) // n_blocks):
        line = literal * n_blocks + row // BLOCK_ROWS
        filled[line, word] = filled[line, word] & ~(lanes << shift) | marks[literal] << shift
        marks[literal] = 0


@kernel
def _marginalise(
    job: Job, space: Space, first: int, last: int, scores: Floats, weights: Floats, counts: Floats
) -> None:
    zero, values = len(job.literals) // len(space.pending) + 1, space.values
    for row in range(BLOCK_ROWS * first, BLOCK_ROWS * last, LANES):
        n_steps = _begin(job, space, row)
        if not n_steps:
            continue
        steps = space.steps[:n_steps]
        root, source = job.slots[steps[0], OWNER], job.wiring.slots[steps[0], OWNER]
        add_up(job.linear, job.theta, job.slots, steps, zero, values)
        lanes = _settle(space.pending, row, job.linear, values, root)
        for lane in range(values.shape[1]):
            if lanes >> lane & 1:
                value, weight = values[root, lane], weights[row + lane] if len(weights) else 1.0
                scores[row + lane] = math.log(value) if job.linear else value
                space.spare[source, lane] = weight / value if job.linear else weight
        if lanes and len(counts):
            differentiate(job.linear, job.theta, job.slots, steps, values, job.wiring.slots, space.spare, counts)


@kernel
def _fill_at_random(job: Job, space: Space, first: int, last: int, key: int, filled: Masks) -> None:
    zero = len(job.literals) // len(space.pending) + 1
    for row in range(BLOCK_ROWS * first, BLOCK_ROWS * last, LANES):
        n_steps = _begin(job, space, row)
        if not n_steps:
            continue
        steps = space.steps[:n_steps]
        root = job.slots[steps[0], OWNER]
        add_up(job.linear, job.theta, job.slots, steps, zero, space.values)
        space.marks[root] = lanes = _settle(space.pending, row, job.linear, space.values, root)
        choose_at_random(job.linear, job.theta, job.slots, steps, space.values, key, row, space.marks)
        _write(space.marks, row, lanes, len(space.pending), filled)


@kernel
def _fill_with_best(job: Job, space: Space, first: int, last: int, costs: Floats, filled: Masks, paid: Floats) -> None:
    n_blocks, unit = len(space.pending), len(job.literals) // len(space.pending)
    gains = space.spare[: len(space.spare) if len(costs) else 0]
    store(space.spare, unit + 1, spread(-math.inf))
    for row in range(BLOCK_ROWS * first, BLOCK_ROWS * last, LANES):
        n_steps = _begin(job, space, row)
        if not n_steps:
            continue
        steps = space.steps[:n_steps]
        root = job.slots[steps[0], OWNER]
        for literal in range(len(costs)):
            free = _lanes(filled, literal * n_blocks + row // BLOCK_ROWS, row)
            store(gains, literal, blend(free, spread(0.0), spread(-costs[literal])))
        maximise(job.theta, job.slots, steps, unit + 1, space.values, gains, space.wins)
        space.marks[root] = lanes = _settle(space.pending, row, job.linear, space.values, root)
        choose_best(job.slots, steps, space.wins, space.marks)
        _write(space.marks, row, lanes, n_blocks, filled)
        for lane in range(space.values.shape[1]):
            if lanes >> lane & 1:
                paid[row + lane] = 0.0 - space.spare[root, lane]
