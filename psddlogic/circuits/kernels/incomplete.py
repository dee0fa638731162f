"""Rows with missing cells: sums, expectations and completions over the elements that they can reach."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from psddlogic.arrays import BLOCK_ROWS, BLOCK_WORDS, Floats, Offsets, Words
from psddlogic.circuits.circuit import Circuit, cached_on_circuit
from psddlogic.circuits.kernels.boolean_passes import (
    OWNER,
    PRIME,
    SUB,
    SlottedCircuit,
    SupportCircuit,
    Trace,
    downward,
    new_trace,
    slot_table,
    slotted_of,
    support_of,
    upward,
)
from psddlogic.circuits.kernels.chunks import Masks, Unsigned, aligned, blocked, chunk_blocks, per_thread
from psddlogic.circuits.kernels.semirings import choose_at_random, choose_best, differentiate, max_product, sum_product
from psddlogic.circuits.rows import Rows
from psddlogic.circuits.simd import ALL_LANES, LANES, blend, broadcast, gather_bit, greater, load, lowest_bit, store
from psddlogic.jit import kernel, subroutine
from psddlogic.threads import map_chunks

Result = TypeVar("Result")

# Values and derivatives are at most one, so underflow loses under 1e-307 at each element. That is negligible in a
# probability above this one. Less probable rows are done again in logarithms.
SMALLEST_TRUSTED = 1e-270
# A whole block of rows this slow would keep Ctrl-C waiting for a tenth of a second, so chunks become single words.
_SLOW_ROW_NANOSECONDS = 200_000


class _Workspace(NamedTuple):
    """One thread's working memory.

    `pending` marks the rows still to do, and `trace_length[0]` is the number of elements in the trace of a block.
    The rest is for one group of rows. `steps` lists the elements that it reaches, and `wins` is filled by
    `max_product`. For each slot, `values` has the node's value in each row, `flows_or_gains` its flow or its negated
    cost, and `marks` a mask of the rows that have been moved down to it.
    """

    pending: Masks
    trace: Trace
    trace_length: Masks
    steps: Unsigned
    wins: Unsigned
    values: Floats
    flows_or_gains: Floats
    marks: Masks


class _PassInputs(NamedTuple):
    """What each kernel here reads. `theta` holds probabilities if `linear`, and otherwise their logarithms."""

    support: SupportCircuit
    slotted: SlottedCircuit
    literals: Masks
    slots: Unsigned
    linear: bool
    theta: Floats


class Posteriors(NamedTuple):
    """Which literals' probabilities are wanted in which rows, and where to put them.

    List `i` is the `literals` from `bounds[i]` up to `bounds[i + 1]`. For a row, their probabilities go into `out`
    from `places[row, i]` on, unless that is negative.
    """

    literals: Offsets
    bounds: Offsets
    places: Offsets
    out: Floats


_NO_POSTERIORS = Posteriors(np.empty(0, np.int64), np.zeros(1, np.int64), np.empty((0, 0), np.int64), np.empty(0))


def marginalise(
    circuit: Circuit,
    log_theta: Floats,
    rows: Rows,
    wanted: Words,
    scores: Floats,
    weights: Floats,
    counts: Floats,
    posteriors: Posteriors = _NO_POSTERIORS,
) -> None:
    """Put the possible `wanted` rows' log probabilities in `scores`. If given, add to `counts` or fill `posteriors`."""
    # A derivative can be as large as weight / SMALLEST_TRUSTED, so weights are scaled to at most one.
    scale = max(1.0, float(weights.max(initial=0.0)))
    weights = weights / scale

    def run(inputs: _PassInputs, space: _Workspace, first: int, last: int) -> Floats:
        part = np.zeros(len(counts))
        _marginalise(inputs, space, first, last, scores, weights, part, posteriors)
        return part

    only_scores = not len(counts) and not len(posteriors.out)
    for part in _run_pass(circuit, log_theta, rows, wanted, run, sums=True, reuse_slots=only_scores):
        counts += scale * part


def fill_at_random(circuit: Circuit, log_theta: Floats, rows: Rows, key: int) -> Rows:
    """The rows with their missing cells drawn, from the random stream that `key` names."""
    filled = rows.literals.copy()
    run = partial(_fill_at_random, key=key, filled=blocked(filled))
    list(_run_pass(circuit, log_theta, rows, rows.incomplete_words(), run, sums=True, reuse_slots=False))
    return Rows(filled, rows.n)


def fill_with_best(circuit: Circuit, log_theta: Floats, rows: Rows, costs: Floats) -> tuple[Rows, Floats]:
    """Each row's cheapest model and its cost or, if `costs` is empty, its most probable completion."""
    filled, paid = rows.literals.copy(), np.full(rows.n, np.inf)
    run = partial(_fill_with_best, costs=costs, filled=blocked(filled), paid=paid)
    wanted = rows.incomplete_words() if rows.n_bits and not len(costs) else rows.present_words()
    if len(costs):
        rows = Rows(np.where(np.isfinite(costs)[:, None], wanted, rows.literals), rows.n)
    list(_run_pass(circuit, log_theta, rows, wanted, run, sums=False, reuse_slots=True))
    return Rows(filled, rows.n), paid


def _run_pass(
    circuit: Circuit,
    log_theta: Floats,
    rows: Rows,
    wanted: Words,
    run: Callable[[_PassInputs, _Workspace, int, int], Result],
    *,
    sums: bool,
    reuse_slots: bool,
) -> Iterator[Result]:
    """Call `run` on each chunk of the wanted rows, and yield its results.

    A pass that `sums` is tried on probabilities, then on logarithms for the rows that were too improbable.
    `reuse_slots` suits a pass that never returns to a node's value once its parents have read it.
    """
    pending, slotted = wanted.copy(), slotted_of(circuit)
    slots, n_slots = (slotted.slots, slotted.n_slots) if reuse_slots else (_own_slots(circuit), circuit.n_nodes + 1)

    @per_thread
    def space() -> _Workspace:
        steps, wins = np.empty((2, circuit.n_elements), np.uint32)
        values, flows_or_gains = (aligned((size, LANES), np.float64) for size in (n_slots, slotted.n_slots))
        trace, marks = new_trace(circuit, with_rows=False), np.zeros(n_slots, np.int64)
        no_rows, trace_length = blocked(np.zeros_like(pending)), np.zeros(1, np.int64)
        return _Workspace(no_rows, trace, trace_length, steps, wins, values, flows_or_gains, marks)

    def task(inputs: _PassInputs, first: int, last: int) -> Result:
        # `first` and `last` count words. Two chunks may share a block, so each thread has its own copy of `pending`.
        thread_pending = space().pending.view(np.uint64).ravel()
        thread_pending[first:last] = pending[first:last]
        result = run(inputs, space(), first // BLOCK_WORDS, -(-last // BLOCK_WORDS))
        pending[first:last], thread_pending[first:last] = thread_pending[first:last], 0
        return result

    for linear in (True, False) if sums else (False,):
        if pending.any():
            theta = np.exp(log_theta) if linear else log_theta
            inputs = _PassInputs(support_of(circuit), slotted, blocked(rows.literals), slots, linear, theta)
            # Rough nanoseconds for a row. Sums of logarithms are the slow case, since they need `exp` and `log1p`.
            cost = circuit.n_elements * (1 if sums and not linear else 0.1)
            size = 1 if cost > _SLOW_ROW_NANOSECONDS else BLOCK_WORDS * chunk_blocks(cost)
            yield from map_chunks(partial(task, inputs), -(-rows.n // 64), size)


@cached_on_circuit
def _own_slots(circuit: Circuit) -> Unsigned:
    """The table of slots in which every node has its own, for passes that return to a node's value."""
    nodes = np.arange(circuit.n_nodes, dtype=np.uint32)
    return slot_table(circuit, nodes + (nodes > circuit.unit))


@subroutine
def _group_mask(words: Masks, line: int, row: int) -> int:
    """The bits of the group that starts at `row`, whose block is that line of `words`."""
    return int(words[line, row // 64 % BLOCK_WORDS] >> row % 64 & ALL_LANES)


@subroutine
def _start_group(inputs: _PassInputs, space: _Workspace, row: int) -> int:
    """List the elements that the group from `row` reaches, and return their number. Also set the literals' values."""
    trace, block, n_blocks = space.trace, row // BLOCK_ROWS, len(space.pending)
    if row % BLOCK_ROWS == 0 and upward(inputs.support, inputs.literals, space.pending, block, trace.holds):
        space.trace_length[0] = downward(inputs.slotted, space.pending, block, trace)
    if not _group_mask(space.pending, block, row):
        return 0
    n_steps, length = 0, space.trace_length[0]
    for first in range(0, length, 64):
        reached = gather_bit(trace.groups, first, row % BLOCK_ROWS // LANES)
        if length - first < 64:
            reached &= (1 << length - first) - 1
        while reached:
            space.steps[np.uint32(n_steps)] = trace.elements[np.uint32(first + lowest_bit(reached))]
            reached &= reached - 1
            n_steps += 1
    zero, one = broadcast(0.0 if inputs.linear else -math.inf), broadcast(1.0 if inputs.linear else 0.0)
    unit = len(inputs.literals) // n_blocks
    for literal in range(unit):
        store(space.values, literal, blend(_group_mask(inputs.literals, literal * n_blocks + block, row), one, zero))
    store(space.values, unit, one)
    store(space.values, unit + 1, zero)
    return n_steps


@subroutine
def _finish_rows(pending: Masks, row: int, linear: bool, values: Floats, root: int) -> int:
    """Clear from `pending` the rows of a group whose value at the root can be trusted, and return their mask."""
    trusted = greater(load(values, root), broadcast(SMALLEST_TRUSTED if linear else -math.inf))
    lanes: int = _group_mask(pending, row // BLOCK_ROWS, row) & trusted
    pending[row // BLOCK_ROWS, row // 64 % BLOCK_WORDS] &= ~(lanes << row % 64)
    return lanes


@subroutine
def _write_group(marks: Masks, row: int, lanes: int, n_blocks: int, filled: Masks) -> None:
    """Overwrite the rows of a group that are in the mask `lanes` with the literals that they were moved down to."""
    word, shift = row // 64 % BLOCK_WORDS, row % 64
    for literal in range(len(filled) // n_blocks):
        line = literal * n_blocks + row // BLOCK_ROWS
        filled[line, word] = filled[line, word] & ~(lanes << shift) | marks[literal] << shift
        marks[literal] = 0


@subroutine
def _steps_to_literals(slots: Unsigned, steps: Unsigned, row: int, lanes: int, to: Posteriors, marks: Masks) -> int:
    """The number of steps up to the last that leads to a literal which some row of the group asks for."""
    for i in range(len(to.bounds) - 1):
        for lane in range(LANES):
            if lanes >> lane & 1 and to.places[row + lane, i] >= 0:
                for k in range(to.bounds[i], to.bounds[i + 1]):
                    marks[to.literals[k]] = 1
                break
    n = len(steps)
    while n and not marks[slots[steps[n - 1], PRIME]] | marks[slots[steps[n - 1], SUB]]:
        n -= 1
    for literal in to.literals:
        marks[literal] = 0
    return n


@subroutine
def _write_posteriors(linear: bool, values: Floats, flows: Floats, row: int, lanes: int, to: Posteriors) -> None:
    """Copy out the literals' flows for the rows of a group that are in the mask `lanes`, and then clear them."""
    for i in range(len(to.bounds) - 1):
        first, last = to.bounds[i], to.bounds[i + 1]
        for lane in range(values.shape[1]):
            if lanes >> lane & 1 and to.places[row + lane, i] >= 0:
                shift = to.places[row + lane, i] - first
                for k in range(first, last):
                    literal = np.uint32(to.literals[k])
                    to.out[np.uint64(shift + k)] = flows[literal, lane] * (values[literal, lane] if linear else 1.0)
    for literal in to.literals:
        store(flows, literal, broadcast(0.0))


@kernel
def _marginalise(
    inputs: _PassInputs,
    space: _Workspace,
    first: int,
    last: int,
    scores: Floats,
    weights: Floats,
    counts: Floats,
    posteriors: Posteriors,
) -> None:
    zero, values, flows = len(inputs.literals) // len(space.pending) + 1, space.values, space.flows_or_gains
    for row in range(BLOCK_ROWS * first, BLOCK_ROWS * last, LANES):
        n_steps = _start_group(inputs, space, row)
        if not n_steps:
            continue
        steps = space.steps[:n_steps]
        root, source = inputs.slots[steps[0], OWNER], inputs.slotted.slots[steps[0], OWNER]
        sum_product(inputs.linear, inputs.theta, inputs.slots, steps, zero, values)
        lanes = _finish_rows(space.pending, row, inputs.linear, values, root)
        for lane in range(values.shape[1]):
            if lanes >> lane & 1:
                value, weight = values[root, lane], weights[row + lane] if len(weights) else 1.0
                scores[row + lane] = math.log(value) if inputs.linear else value
                flows[source, lane] = weight / value if inputs.linear else weight
        if lanes and (len(counts) or len(posteriors.out)):
            slots, flow_slots = inputs.slots, inputs.slotted.slots
            n = n_steps if len(counts) else _steps_to_literals(slots, steps, row, lanes, posteriors, space.marks)
            differentiate(inputs.linear, inputs.theta, slots, steps[:n], zero, values, flow_slots, flows, counts)
            for step in range(n, n_steps):
                store(flows, flow_slots[steps[step], OWNER], broadcast(0.0))
            _write_posteriors(inputs.linear, values, flows, row, lanes, posteriors)


@kernel
def _fill_at_random(inputs: _PassInputs, space: _Workspace, first: int, last: int, key: int, filled: Masks) -> None:
    zero = len(inputs.literals) // len(space.pending) + 1
    for row in range(BLOCK_ROWS * first, BLOCK_ROWS * last, LANES):
        n_steps = _start_group(inputs, space, row)
        if not n_steps:
            continue
        steps = space.steps[:n_steps]
        root = inputs.slots[steps[0], OWNER]
        sum_product(inputs.linear, inputs.theta, inputs.slots, steps, zero, space.values)
        space.marks[root] = lanes = _finish_rows(space.pending, row, inputs.linear, space.values, root)
        choose_at_random(inputs.linear, inputs.theta, inputs.slots, steps, space.values, key, row, space.marks)
        _write_group(space.marks, row, lanes, len(space.pending), filled)


@kernel
def _fill_with_best(
    inputs: _PassInputs, space: _Workspace, first: int, last: int, costs: Floats, filled: Masks, paid: Floats
) -> None:
    n_blocks, unit = len(space.pending), len(inputs.literals) // len(space.pending)
    gains = space.flows_or_gains[: len(space.flows_or_gains) if len(costs) else 0]
    store(space.flows_or_gains, unit + 1, broadcast(-math.inf))
    for row in range(BLOCK_ROWS * first, BLOCK_ROWS * last, LANES):
        n_steps = _start_group(inputs, space, row)
        if not n_steps:
            continue
        steps = space.steps[:n_steps]
        root = inputs.slots[steps[0], OWNER]
        for literal in range(len(costs)):
            free = _group_mask(filled, literal * n_blocks + row // BLOCK_ROWS, row)
            store(gains, literal, blend(free, broadcast(0.0), broadcast(-costs[literal])))
        max_product(inputs.theta, inputs.slots, steps, unit + 1, space.values, gains, space.wins)
        space.marks[root] = lanes = _finish_rows(space.pending, row, inputs.linear, space.values, root)
        choose_best(inputs.slots, steps, space.wins, space.marks)
        _write_group(space.marks, row, lanes, n_blocks, filled)
        for lane in range(space.values.shape[1]):
            if lanes >> lane & 1:
                paid[row + lane] = 0.0 - space.flows_or_gains[root, lane]
