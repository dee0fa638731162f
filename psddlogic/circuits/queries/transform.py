"""New circuits and parameters from old ones."""

from __future__ import annotations

import math

import numpy as np

from psddlogic.arrays import Bits, Flags, Floats, Indices, Offsets
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.evidence import no_evidence, node_values, posterior
from psddlogic.circuits.kernels.sharing import merge_equal
from psddlogic.jit import kernel


def normalise(circuit: Circuit, log_weights: Floats) -> Floats:
    """The weights scaled to sum to one within each node. A node of no weight stays at -inf."""
    log_theta = np.array(log_weights, np.float64)
    _normalise(circuit.start, log_theta)
    return log_theta


def prune(circuit: Circuit, log_weights: Floats | None = None) -> tuple[Circuit, Floats]:
    """The circuit without elements of weight -inf, nodes left empty and nodes out of reach, and its weights.

    The weights are not renormalised: `condition` does that.
    """
    log_weights = np.zeros(circuit.n_elements) if log_weights is None else log_weights
    alive = node_values(circuit, log_weights, no_evidence(circuit), best=True) > -np.inf
    kept = (log_weights > -np.inf) & alive[circuit.prime] & alive[circuit.sub]
    reached = np.arange(circuit.n_nodes) <= circuit.unit
    reached[-1] = True
    _keep_reached(circuit.start, circuit.prime, circuit.sub, kept, reached)
    renumbered = np.cumsum(reached, dtype=np.int32) - 1
    kept_before = np.concatenate([[0], np.cumsum(kept)])
    start = kept_before[circuit.start[np.append(reached, True)]]
    pruned = Circuit(circuit.tree, start, renumbered[circuit.prime[kept]], renumbered[circuit.sub[kept]])
    return pruned, log_weights[kept]


def condition(circuit: Circuit, log_weights: Floats, evidence: Bits) -> tuple[Circuit, Floats, float]:
    """The distribution given the evidence, over all bits, and the evidence's log weight.

    The weights need not be normalised, and may be -inf. Impossible evidence gives an empty root and -inf.
    """
    log_theta, log_weight = posterior(circuit, log_weights, evidence)
    return *prune(circuit, log_theta), log_weight


def share(circuit: Circuit) -> Circuit:
    """The circuit with one node for each set of elements."""
    merged, renumbered = merge_equal(circuit, trim=False)
    start = merged.start[: renumbered[-1] + 2]  # An unused copy of the root may have come before it.
    return Circuit(circuit.tree, start, merged.prime[: start[-1]], merged.sub[: start[-1]])


@kernel
def _normalise(start: Offsets, log_weights: Floats) -> None:
    for node in range(len(start) - 1):
        first, last = np.uint32(start[node]), np.uint32(start[node + 1])
        highest, total = -math.inf, 0.0
        for e in range(first, last):
            highest = log_weights[e] if log_weights[e] > highest else highest
        if highest > -math.inf:
            for e in range(first, last):
                log_weights[e] -= highest
                total += math.exp(log_weights[e]) if log_weights[e] else 1.0
            shift = math.log(total) if total > 1 else 0.0
            for e in range(first, last):
                log_weights[e] -= shift


@kernel
def _keep_reached(start: Offsets, prime: Indices, sub: Indices, kept: Flags, reached: Flags) -> None:
    for node in range(len(reached) - 1, -1, -1):
        for e in range(start[node], start[node + 1]):
            kept[e] &= reached[node]
            if kept[e]:
                reached[prime[e]] = reached[sub[e]] = True
