"""Rows with missing cells: sums, expectations and completions over the elements that they can reach."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Floats, Words
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.complete import NOTHING
from psddlogic.circuits.lanes import ALL_LANES, LANES
from psddlogic.circuits.reach import (
    Masks,
    Support,
    Trace,
    Wiring,
    aligned,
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
from psddlogic.circuits.semirings import (
    LINEAR,
    LOG,
    MAX,
    OWNER,
    Slots,
    choose_at_random,
    choose_best,
    differentiate,
    economise,
    evaluate,
    lay_out,
)
from psddlogic.jit import lean_kernel, subroutine
from psddlogic.threads import map_chunks

# No value or derivative passes one, so what underflows is below 1e-307 for each element: nothing beside this.
SMALLEST_TRUSTED = 1e-270


class Pass(NamedTuple):
    """What every job here needs. `pending` marks the rows to do, and a kernel clears those that it settles."""

    support: Support
    wiring: Wiring
    literals: Masks
    pending: Masks
    holds: Masks
    trace: Trace
    slots: Slots
    cursor: Masks  # The block in `holds`, the word in `trace`, its possible rows, and the trace's length.


def marginalise(
    circuit: Circuit,
    log_theta: Floats,
    rows: Rows,
    wanted: Words,
    scores: Floats,
    weights: Floats = NOTHING,
    counts: Floats = NOTHING,
) -> None:
    """Put the log probabilities of the possible `wanted` rows in `scores`, and add to `counts` if given."""

    def run(work: Pass, first: int, last: int, semiring: int, theta: Floats) -> Floats:
        part = np.zeros(len(counts))
        _marginalise(work, first, last, semiring, theta, scores, weights, part)
        return part

    _each_chunk(circuit, log_theta, rows, wanted, (LINEAR, LOG), run, counts)


def fill_at_random(circuit: Circuit, log_theta: Floats, rows: Rows, key: int) -> Rows:
    """The rows with their missing cells drawn, from the random stream that `key` names."""
    filled = signed(rows.literals).copy()

    def run(work: Pass, first: int, last: int, semiring: int, theta: Floats) -> None:
        _fill_at_random(work, first, last, semiring, theta, key, filled)

    _each_chunk(circuit, log_theta, rows, rows.incomplete_words(), (LINEAR, LOG), run)
    return Rows(filled.view(np.uint64), rows.n)


def fill_with_best(circuit: Circuit, log_theta: Floats, rows: Rows) -> Rows:
    """The rows with their most probable completions."""
    filled = signed(rows.literals).copy()

    def run(work: Pass, first: int, last: int, _: int, theta: Floats) -> None:
        _fill_with_best(work, first, last, theta, filled)

    _each_chunk(circuit, log_theta, rows, rows.incomplete_words(), (MAX,), run)
    return Rows(filled.view(np.uint64), rows.n)


def fill_with_cheapest(circuit: Circuit, log_theta: Floats, rows: Rows, costs: Floats) -> tuple[Rows, Floats]:
    """Each row's cheapest model, and its cost."""
    literals, everyone = signed(rows.literals), rows.present_words()
    filled, paid = literals.copy(), np.full(rows.n, np.inf)
    affordable = Rows(np.where(np.isfinite(costs)[:, None], everyone, rows.literals), rows.n)

    def run(work: Pass, first: int, last: int, _: int, theta: Floats) -> None:
        _fill_with_cheapest(work, first, last, theta, costs, literals, filled, paid)

    _each_chunk(circuit, log_theta, affordable, everyone, (MAX,), run)
    return Rows(filled.view(np.uint64), rows.n), paid


def _each_chunk(
    circuit: Circuit,
    log_theta: Floats,
    rows: Rows,
    wanted: Words,
    semirings: tuple[int, ...],
    run: Callable[[Pass, int, int, int, Floats], Floats | None],
    counts: Floats = NOTHING,
) -> None:
    """Try each semiring on the rows that those before it left pending."""
    pending = signed(wanted).copy()
    shared = support_of(circuit), wiring_of(circuit), signed(rows.literals), pending
    space = per_thread(lambda: (new_holds(circuit), new_trace(circuit), _new_slots(circuit)))
    size = chunk_words(circuit.n_elements / 10)

    def sweep(semiring: int, theta: Floats) -> None:
        def task(first: int, last: int) -> Floats | None:
            return run(Pass(*shared, *space(), np.full(4, -1)), first, last, semiring, theta)

        for part in map_chunks(task, len(pending), size):
            if part is not None:
                np.add(counts, part, out=counts)

    for semiring in semirings:
        if pending.any():
            sweep(semiring, np.exp(log_theta) if semiring == LINEAR else log_theta)


def _new_slots(circuit: Circuit) -> Slots:
    shape = circuit.n_nodes + 1, LANES  # Pages that no row reaches are never touched, and cost nothing.
    return Slots(
        np.empty((circuit.n_elements + 1, 4), np.uint32),
        np.arange(circuit.n_nodes, dtype=np.uint32),
        aligned(shape, np.float64),
        aligned(shape, np.float64),
        np.zeros(circuit.n_nodes + 1, np.int64),
    )


@subroutine
def _begin(work: Pass, row: int) -> tuple[int, int, int]:
    """Lay out the steps for the group from `row`. Returns its possible lanes, the steps and the root's slot."""
    word, cursor = row // 64, work.cursor
    if not (work.pending[word] >> row % 64) & ALL_LANES:
        return 0, 0, 0
    if cursor[0] != word // BLOCK_WORDS:
        cursor[0] = word // BLOCK_WORDS
        climb(work.support, work.literals, cursor[0], work.holds)
    if cursor[1] != word:
        work.pending[word] &= work.holds[work.support.root, word % BLOCK_WORDS]
        cursor[1], cursor[2] = word, work.pending[word]
        cursor[3] = descend(work.wiring, work.holds, word % BLOCK_WORDS, cursor[2], work.trace)
    lanes = (cursor[2] >> row % 64) & ALL_LANES
    n_steps = lay_out(work.wiring, work.trace, cursor[3], row % 64, len(work.literals), work.slots)
    return lanes, n_steps, int(work.slots.steps[n_steps - 1, OWNER])


@subroutine
def _settle(work: Pass, row: int, lanes: int, root: int, semiring: int) -> int:
    """The lanes whose value at the root is positive and can be trusted, which are no longer pending."""
    least = SMALLEST_TRUSTED if semiring == LINEAR else -math.inf
    for lane in range(work.slots.values.shape[1]):
        if not least < work.slots.values[root, lane] < math.inf:
            lanes &= ~(1 << lane)
    work.pending[row // 64] &= ~(lanes << row % 64)
    return lanes


@subroutine
def _write(marks: Masks, row: int, lanes: int, filled: Masks) -> None:
    """Replace some lanes of a group by the literals that they were moved down to."""
    word, shift = row // 64, row % 64
    for literal in range(len(filled)):
        filled[literal, word] = filled[literal, word] & ~(lanes << shift) | marks[literal] << shift
        marks[literal] = 0


@lean_kernel
def _marginalise(
    work: Pass,
    first: int,
    last: int,
    semiring: int,
    theta: Floats,
    scores: Floats,
    weights: Floats,
    counts: Floats,
) -> None:
    values, spare = work.slots.values, work.slots.spare
    for row in range(64 * first, 64 * last, LANES):
        lanes, n_steps, root = _begin(work, row)
        if not lanes:
            continue
        evaluate(semiring, theta, work.literals, row // 64, row % 64, n_steps, work.slots)
        lanes = _settle(work, row, lanes, root, semiring)
        for lane in range(values.shape[1]):
            spare[root, lane] = 0.0
            if lanes >> lane & 1:
                value, weight = values[root, lane], weights[row + lane] if len(weights) else 1.0
                scores[row + lane] = math.log(value) if semiring == LINEAR else value
                spare[root, lane] = weight / value if semiring == LINEAR else weight
        if lanes and len(counts):
            differentiate(semiring, theta, n_steps, work.slots, counts)


@lean_kernel
def _fill_at_random(
    work: Pass, first: int, last: int, semiring: int, theta: Floats, key: int, filled: Masks
) -> None:
    for row in range(64 * first, 64 * last, LANES):
        lanes, n_steps, root = _begin(work, row)
        if lanes:
            evaluate(semiring, theta, work.literals, row // 64, row % 64, n_steps, work.slots)
            work.slots.marks[root] = lanes = _settle(work, row, lanes, root, semiring)
            choose_at_random(semiring, theta, work.wiring, key, row, n_steps, work.slots)
            _write(work.slots.marks, row, lanes, filled)


@lean_kernel
def _fill_with_best(work: Pass, first: int, last: int, log_theta: Floats, filled: Masks) -> None:
    for row in range(64 * first, 64 * last, LANES):
        lanes, n_steps, root = _begin(work, row)
        if lanes:
            evaluate(MAX, log_theta, work.literals, row // 64, row % 64, n_steps, work.slots)
            work.slots.marks[root] = lanes = _settle(work, row, lanes, root, MAX)
            choose_best(log_theta, False, n_steps, work.slots)
            _write(work.slots.marks, row, lanes, filled)


@lean_kernel
def _fill_with_cheapest(
    work: Pass,
    first: int,
    last: int,
    log_theta: Floats,
    costs: Floats,
    literals: Masks,
    filled: Masks,
    paid: Floats,
) -> None:
    for row in range(64 * first, 64 * last, LANES):
        lanes, n_steps, root = _begin(work, row)
        if lanes:
            economise(log_theta, costs, literals, row // 64, row % 64, n_steps, work.slots)
            work.slots.marks[root] = lanes
            choose_best(log_theta, True, n_steps, work.slots)
            _write(work.slots.marks, row, lanes, filled)
            for lane in range(LANES):
                if lanes >> lane & 1:
                    paid[row + lane] = 0.0 - work.slots.spare[root, lane]
