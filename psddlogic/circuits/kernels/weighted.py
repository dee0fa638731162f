"""A circuit's value and derivatives when each row gives each literal a weight, `LANES` rows at a time.

The pass up visits every element in order, which is quicker than finding out which are needed. The pass down skips the
nodes that have no derivative. A row's result never depends on the rows beside it.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from psddlogic.arrays import Floats, Octets
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.boolean_passes import PRIME, SUB, SlottedCircuit, slotted_of
from psddlogic.circuits.kernels.chunks import CHUNK_NANOSECONDS, Unsigned, aligned, per_thread
from psddlogic.circuits.kernels.incomplete import SMALLEST_TRUSTED
from psddlogic.circuits.simd import LANES, broadcast, exp, greater, load, log1p, maximum, store
from psddlogic.jit import kernel, subroutine
from psddlogic.threads import run_chunks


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


def derivatives(circuit: Circuit, log_theta: Floats, weights: Floats) -> Derivatives:
    """The weighted sum over a circuit's models. `weights`, from 0 to 1, has a line for each literal, as `scaled` has.

    The derivatives are exact at weights of zero too, and in rows whose value is zero.
    """
    values, scaled = _run(circuit, True, np.exp(log_theta), weights)
    log_scales = np.zeros(len(values))
    with np.errstate(divide="ignore"):
        log_values = np.log(values)
        if len(rows := np.flatnonzero(values <= SMALLEST_TRUSTED)):
            log_values[rows], logs = _run(circuit, False, log_theta, np.log(weights[:, rows]))
            log_scales[rows] = logs.max(axis=0, initial=-1e300)  # Finite, so that a row of zeros stays one.
            scaled[:, rows] = np.exp(logs - log_scales[rows])
    return Derivatives(log_values, scaled, log_scales)


def _run(circuit: Circuit, linear: bool, theta: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The values and derivatives. Unless `linear`, these and the arguments are logarithms."""
    n, n_groups, slotted = weights.shape[1], -(-weights.shape[1] // LANES), slotted_of(circuit)
    zero, children = 0.0 if linear else -np.inf, (circuit.prime.view(np.uint32), circuit.sub.view(np.uint32))
    lines, found = np.full((len(weights), n_groups * LANES), zero), np.empty((n_groups, LANES))
    lines[:, :n] = weights

    @per_thread
    def space() -> _NodeLines:
        values, below = (aligned((size, LANES), np.float64) for size in (circuit.n_nodes, slotted.n_slots))
        values[circuit.unit], below[:] = float(linear), zero
        return _NodeLines(values, below, np.zeros(circuit.n_nodes, np.uint8))

    def task(first: int, last: int) -> None:
        _differentiate(linear, slotted, *children, theta, space(), first, last, lines.reshape(-1, LANES), found)

    run_chunks(task, n_groups, math.ceil(CHUNK_NANOSECONDS / (circuit.n_elements + circuit.unit + 1)))
    return found.ravel()[:n], lines[:, :n]


@kernel
def _differentiate(
    linear: bool,
    slotted: SlottedCircuit,
    prime: Unsigned,
    sub: Unsigned,
    theta: Floats,
    space: _NodeLines,
    first: int,
    last: int,
    lines: Floats,
    found: Floats,
) -> None:
    """For some groups of rows, put the values in `found`, and replace the weights in `lines` by the derivatives."""
    values, below, reached = space
    n_groups, root = len(found), len(values) - 1
    unit = len(lines) // n_groups
    for group in range(first, last):
        for literal in range(unit):
            store(values, literal, load(lines, literal * n_groups + group))
        if linear:
            _upward(slotted.start, prime, sub, theta, unit, values)
        else:
            _log_upward(slotted.start, prime, sub, theta, unit, values)
        store(found, group, load(values, root))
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
            total = _log_add(total, broadcast(theta[e]) + load(values, prime[e]) + load(values, sub[e]))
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
            own, reached[node] = load(below, slot_of[node]), 0
            if greater(own, broadcast(0.0)):
                store(below, slot_of[node], broadcast(0.0))
                for e in range(start[node], start[np.uint32(node + 1)]):
                    factor, p, s = broadcast(theta[e]) * own, prime[e], sub[e]
                    store(below, slots[e, PRIME], load(below, slots[e, PRIME]) + factor * load(values, s))
                    store(below, slots[e, SUB], load(below, slots[e, SUB]) + factor * load(values, p))
                    reached[p] = reached[s] = 1


@subroutine
def _log_downward(
    slotted: SlottedCircuit, prime: Unsigned, sub: Unsigned, theta: Floats, unit: int, space: _NodeLines
) -> None:
    (values, below, _), start, slot_of, slots = space, slotted.start, slotted.slot_of, slotted.slots
    for node in range(len(values) - 1, unit, -1):
        own = load(below, slot_of[node])
        if greater(own, broadcast(-math.inf)):
            store(below, slot_of[node], broadcast(-math.inf))
            for e in range(start[node], start[node + 1]):
                for slot, other in (slots[e, PRIME], sub[e]), (slots[e, SUB], prime[e]):
                    store(below, slot, _log_add(load(below, slot), broadcast(theta[e]) + own + load(values, other)))


@subroutine
def _log_add(a: Any, b: Any) -> Any:
    gap = maximum(a - b, b - a)
    if not greater(broadcast(math.inf), gap):  # Skip the costly part if no row has two finite terms.
        return maximum(a, b)
    return maximum(a, b) + log1p(exp(broadcast(0.0) - gap))
