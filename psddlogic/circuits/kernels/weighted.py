"""A circuit's value, derivatives and best model when each row gives each literal a weight, `LANES` rows at a time.

`weights` has a line for each literal and a column for each row. They are from 0 to 1, and no node's value may pass 1.
The pass up visits every element in order, which is quicker than finding out which are needed. The pass down skips the
nodes that have no derivative. A row's result never depends on the rows beside it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from psddlogic.arrays import Floats, Octets, Offsets
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.boolean_passes import OWNER, PRIME, SUB, SlottedCircuit, slotted_of
from psddlogic.circuits.kernels.chunks import CHUNK_NANOSECONDS, Unsigned, aligned, per_thread
from psddlogic.circuits.kernels.incomplete import SMALLEST_TRUSTED
from psddlogic.circuits.kernels.semirings import choose_best, log_add, max_product
from psddlogic.circuits.rows import Rows, n_words
from psddlogic.circuits.simd import ALL_LANES, LANES, broadcast, greater, load, store
from psddlogic.jit import kernel, subroutine
from psddlogic.threads import run_chunks

# Gives the logarithms of some rows' weights, for a caller whose weights may be too small for a float.
LogWeights: TypeAlias = Callable[[Offsets], Floats] | None


class Derivatives(NamedTuple):
    """Each row's log value, and the value's derivative by each weight, which is `scaled * exp(log_scales)`."""

    log_values: Floats
    scaled: Floats
    log_scales: Floats


class _NodeLines(NamedTuple):
    """One thread's memory: a line of `values` for each node, and one of `derivatives` for each slot."""

    values: Floats
    derivatives: Floats
    reached: Octets  # Marks the nodes that may have a derivative.


def weighted_count(circuit: Circuit, log_theta: Floats, weights: Floats, logs: LogWeights = None) -> Floats:
    """For each row, the logarithm of the weighted sum over a circuit's models."""
    return _sums(circuit, log_theta, weights, logs, down=False)[0]


def derivatives(circuit: Circuit, log_theta: Floats, weights: Floats) -> Derivatives:
    """That sum and its derivatives, which are exact at weights of zero too, and in rows whose value is zero."""
    log_values, scaled, rows, _, by_logs = _sums(circuit, log_theta, weights, None, down=True)
    log_scales = np.zeros(len(log_values))
    log_scales[rows] = by_logs.max(axis=0, initial=-1e300)  # Finite, so that a row of zeros stays one.
    scaled[:, rows] = np.exp(by_logs - log_scales[rows])
    return Derivatives(log_values, scaled, log_scales)


def marginals(circuit: Circuit, log_theta: Floats, weights: Floats, logs: LogWeights = None) -> tuple[Floats, Floats]:
    """`weighted_count`, and for each bit the share of it in which that bit is set. That of nothing is NaN."""
    log_values, flows, rows, log_weights, log_flows = _sums(circuit, log_theta, weights, logs, down=True)
    flows *= weights
    # Dividing by a bit's own total, and not the root's, keeps a share within 0 and 1 whatever the rounding.
    with np.errstate(invalid="ignore", over="ignore"):
        shares = flows[0::2] + flows[1::2]
        np.divide(flows[1::2], shares, out=shares)
        if len(rows):
            log_flows += log_weights
            shares[:, rows] = 1 / (1 + np.exp(log_flows[0::2] - log_flows[1::2]))
    return log_values, shares


def best_rows(circuit: Circuit, log_theta: Floats, log_weights: Floats) -> Rows:
    """Each row's model of the greatest weight, which must not be zero."""
    slotted, n = slotted_of(circuit), log_weights.shape[1]
    lines, steps = _in_groups(log_weights, 0.0), np.arange(circuit.n_elements, dtype=np.uint32)[::-1].copy()
    best = Rows(np.zeros((circuit.unit, n_words(n)), np.uint64), n)
    masks = best.literals.view(f"u{LANES // 8}")
    values = per_thread(lambda: aligned((slotted.n_slots, LANES), np.float64))

    def task(first: int, last: int) -> None:
        _maximise(slotted.slots, steps, log_theta, values(), first, last, lines.reshape(-1, LANES), masks)

    run_chunks(task, lines.shape[1] // LANES, _chunk_groups(circuit))
    np.bitwise_and(best.literals, best.present_words(), out=best.literals)
    return best


def _sums(
    circuit: Circuit, log_theta: Floats, weights: Floats, logs: LogWeights, down: bool
) -> tuple[Floats, Floats, Offsets, Floats, Floats]:
    """The log values and the derivatives. Then the rows too improbable for those, with log weights and derivatives."""
    values, lines = _run(circuit, True, down, np.exp(log_theta), weights)
    rows = np.flatnonzero(values <= SMALLEST_TRUSTED)
    with np.errstate(divide="ignore"):
        log_values = np.log(values)
        log_weights = by_logs = logs(rows) if logs and len(rows) else np.log(weights[:, rows])
    if len(rows):
        log_values[rows], by_logs = _run(circuit, False, down, log_theta, log_weights)
    return log_values, lines, rows, log_weights, by_logs


def _in_groups(weights: Floats, padding: float) -> Floats:
    """A copy with further rows, up to a whole number of groups."""
    n = weights.shape[1]
    lines = aligned((len(weights), n + -n % LANES), np.float64)
    lines[:, :n], lines[:, n:] = weights, padding
    return lines


def _chunk_groups(circuit: Circuit) -> int:
    return math.ceil(CHUNK_NANOSECONDS / (circuit.n_elements + circuit.unit + 1))


def _run(circuit: Circuit, linear: bool, down: bool, theta: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The values and, if `down`, the derivatives. Unless `linear`, these and the arguments are logarithms."""
    n, n_groups, slotted = weights.shape[1], -(-weights.shape[1] // LANES), slotted_of(circuit)
    zero, children = 0.0 if linear else -np.inf, (circuit.prime.view(np.uint32), circuit.sub.view(np.uint32))
    lines, root_values = _in_groups(weights, zero), np.empty((n_groups, LANES))

    @per_thread
    def space() -> _NodeLines:
        values, below = (aligned((size, LANES), np.float64) for size in (circuit.n_nodes, slotted.n_slots))
        values[circuit.unit], below[:] = float(linear), zero
        return _NodeLines(values, below, np.zeros(circuit.n_nodes, np.uint8))

    def task(first: int, last: int) -> None:
        _differentiate(
            linear, down, slotted, *children, theta, space(), first, last, lines.reshape(-1, LANES), root_values
        )

    run_chunks(task, n_groups, _chunk_groups(circuit))
    return root_values.ravel()[:n], lines[:, :n]


@kernel
def _maximise(
    slots: Unsigned, steps: Unsigned, theta: Floats, values: Floats, first: int, last: int, lines: Floats, masks: Any
) -> None:
    """For some groups of rows, put in `masks` the rows whose best model has each literal."""
    unit, wins, marks = len(masks), np.empty_like(steps), np.zeros(len(values), np.int64)
    store(values, unit + 1, broadcast(-math.inf))
    for group in range(first, last):
        for literal in range(unit):
            store(values, literal, load(lines, literal * (len(lines) // unit) + group))
        max_product(theta, slots, steps, unit + 1, values, values[:0], wins)
        marks[slots[steps[0], OWNER]] = ALL_LANES
        choose_best(slots, steps, wins, marks)
        for literal in range(unit):
            masks[literal, group], marks[literal] = marks[literal], 0


@kernel
def _differentiate(
    linear: bool,
    down: bool,
    slotted: SlottedCircuit,
    prime: Unsigned,
    sub: Unsigned,
    theta: Floats,
    space: _NodeLines,
    first: int,
    last: int,
    lines: Floats,
    root_values: Floats,
) -> None:
    """For some groups of rows, fill in `root_values`. If `down`, derivatives replace the weights in `lines`."""
    values, below, reached = space
    n_groups, root = len(root_values), len(values) - 1
    unit = len(lines) // n_groups
    for group in range(first, last):
        for literal in range(unit):
            store(values, literal, load(lines, literal * n_groups + group))
        if linear:
            _upward(slotted.start, prime, sub, theta, unit, values)
        else:
            _log_upward(slotted.start, prime, sub, theta, unit, values)
        store(root_values, group, load(values, root))
        if not down:
            continue
        store(below, slotted.slot_of[root], load(values, unit))
        reached[root] = 1
        if linear:
            _downward(slotted, prime, sub, theta, unit, space)
        else:
            _log_downward(slotted, prime, sub, theta, unit, space)
        for literal in range(unit):
            store(lines, literal * n_groups + group, load(below, literal))
            store(below, literal, broadcast(0.0 if linear else -math.inf))


# Each pass is written twice, because a test of `linear` inside its loop doubles its time.
@subroutine
def _upward(start: Unsigned, prime: Unsigned, sub: Unsigned, theta: Floats, unit: int, values: Floats) -> None:
    for node in range(np.uint32(unit + 1), np.uint32(len(values))):
        total = broadcast(0.0)
        for e in range(start[node], start[np.uint32(node + 1)]):
            total = total + broadcast(theta[e]) * load(values, prime[e]) * load(values, sub[e])
        store(values, node, total)


@subroutine
def _log_upward(start: Unsigned, prime: Unsigned, sub: Unsigned, theta: Floats, unit: int, values: Floats) -> None:
    for node in range(unit + 1, len(values)):
        total = broadcast(-math.inf)
        for e in range(start[node], start[node + 1]):
            total = log_add(total, broadcast(theta[e]) + load(values, prime[e]) + load(values, sub[e]))
        store(values, node, total)


@subroutine
def _downward(
    slotted: SlottedCircuit, prime: Unsigned, sub: Unsigned, theta: Floats, unit: int, space: _NodeLines
) -> None:
    """Pass derivatives down to the literals. Those of sums are zero afterwards."""
    (values, below, reached), start, slot_of, slots = space, slotted.start, slotted.slot_of, slotted.slots
    for position in range(len(values) - 1, unit, -1):
        node = np.uint32(position)
        if reached[node]:
            derivative, reached[node] = load(below, slot_of[node]), 0
            if greater(derivative, broadcast(0.0)):
                store(below, slot_of[node], broadcast(0.0))
                for e in range(start[node], start[np.uint32(node + 1)]):
                    factor, p, s = broadcast(theta[e]) * derivative, prime[e], sub[e]
                    store(below, slots[e, PRIME], load(below, slots[e, PRIME]) + factor * load(values, s))
                    store(below, slots[e, SUB], load(below, slots[e, SUB]) + factor * load(values, p))
                    reached[p] = reached[s] = 1


@subroutine
def _log_downward(
    slotted: SlottedCircuit, prime: Unsigned, sub: Unsigned, theta: Floats, unit: int, space: _NodeLines
) -> None:
    (values, below, _), start, slot_of, slots = space, slotted.start, slotted.slot_of, slotted.slots
    for node in range(len(values) - 1, unit, -1):
        derivative = load(below, slot_of[node])
        if greater(derivative, broadcast(-math.inf)):
            store(below, slot_of[node], broadcast(-math.inf))
            for e in range(start[node], start[node + 1]):
                for slot, other in (slots[e, PRIME], sub[e]), (slots[e, SUB], prime[e]):
                    store(
                        below, slot, log_add(load(below, slot), broadcast(theta[e]) + derivative + load(values, other))
                    )
