"""Passes for one partial row, the evidence, in log space. Evidence holds 0, 1 or UNKNOWN for each bit."""

from __future__ import annotations

import math

import numpy as np

from psddlogic.arrays import UNKNOWN, Bits, Floats, Indices, Offsets
from psddlogic.circuits.circuit import Circuit
from psddlogic.jit import kernel


def no_evidence(circuit: Circuit) -> Bits:
    """The row in which nothing is known."""
    return np.full(circuit.n_bits, UNKNOWN, np.int8)


def node_values(circuit: Circuit, log_weights: Floats, evidence: Bits, *, best: bool = False) -> Floats:
    """Each node's log total weight given the evidence, or with `best` its greatest.

    Nodes that the evidence cuts off from the root may be skipped, and are then -inf.
    """
    values = np.empty(len(circuit.start) - 1)
    _upward(circuit.start, circuit.prime, circuit.sub, log_weights, evidence, best, values)
    return values


def _relative_weights(circuit: Circuit, log_weights: Floats, values: Floats) -> Floats:
    """Each element's log share of its node's value, and -inf throughout a node of no weight."""
    terms: Floats = log_weights + values[circuit.prime] + values[circuit.sub]
    terms -= np.repeat(np.where(values > -np.inf, values, 0.0), np.diff(circuit.start))
    return terms


def posterior(circuit: Circuit, log_weights: Floats, evidence: Bits) -> tuple[Floats, float]:
    """The parameters given the evidence, -inf where an element is ruled out, and the evidence's log weight."""
    values = node_values(circuit, log_weights, evidence)
    return _relative_weights(circuit, log_weights, values), float(values[-1])


def node_posteriors(circuit: Circuit, log_weights: Floats, values: Floats) -> Floats:
    """The probability of passing through each node, given the evidence for which `node_values` gave `values`."""
    reach = np.zeros(len(values))
    _downward(circuit.start, circuit.prime, circuit.sub, log_weights, values, reach)
    return reach


@kernel
def _upward(
    start: Offsets,
    prime: Indices,
    sub: Indices,
    log_weights: Floats,
    evidence: Bits,
    best: bool,
    values: Floats,
) -> None:
    unit, root = 2 * len(evidence), len(values) - 1
    for node in range(root):
        values[node] = -math.inf
    for literal in range(unit):
        if evidence[literal >> 1] != 1 - (literal & 1):
            values[literal] = 0.0
    values[unit] = values[root] = 0.0
    # First mark with zero the nodes that the root reaches without passing a prime that the evidence contradicts.
    for node in range(root, unit, -1):
        if values[node] == 0:
            for e in range(start[node], start[node + 1]):
                left, right = np.uint32(prime[e]), np.uint32(sub[e])
                if left > unit:
                    values[left] = 0.0
                if right > unit and values[left] == 0:
                    values[right] = 0.0
    for node in range(unit + 1, root + 1):
        if values[node] == 0:
            high, rest = -math.inf, 0.0  # The total is exp(high) * (1 + rest).
            for e in range(start[node], start[node + 1]):
                term = log_weights[e] + values[np.uint32(prime[e])] + values[np.uint32(sub[e])]
                if term > high:
                    if high > -math.inf and not best:
                        rest = (1 + rest) * math.exp(high - term)
                    high = term
                elif term > -math.inf and not best:
                    rest += math.exp(term - high)
            values[node] = high + math.log1p(rest) if rest else high


@kernel
def _downward(start: Offsets, prime: Indices, sub: Indices, log_weights: Floats, values: Floats, reach: Floats) -> None:
    reach[-1] = values[-1] > -math.inf
    for node in range(len(values) - 1, -1, -1):
        if reach[node]:
            for e in range(start[node], start[node + 1]):
                left, right = np.uint32(prime[e]), np.uint32(sub[e])
                share = log_weights[e] + values[left] + values[right] - values[node]
                if share > -math.inf:
                    flow = reach[node] * math.exp(share) if share else reach[node]
                    reach[left] += flow
                    reach[right] += flow
