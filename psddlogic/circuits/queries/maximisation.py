"""Most probable rows, and cheapest repairs."""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Bits, Floats, Offsets
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.evidence import node_values
from psddlogic.circuits.kernels.incomplete import fill_with_best
from psddlogic.circuits.rows import Rows


def best_completions(circuit: Circuit, log_theta: Floats, rows: Rows) -> Rows:
    """Each row's most probable completion. Impossible rows are unchanged."""
    return fill_with_best(circuit, log_theta, rows, np.empty(0))[0]


def cheapest(circuit: Circuit, log_theta: Floats | None, rows: Rows, literal_costs: Floats) -> tuple[Rows, Floats]:
    """Each row's model of least cost, and that cost.

    A literal costs nothing in a row that allows it, and its entry of `literal_costs` in others. Ties go to the
    most probable model, then to the earliest elements. A row whose cost is infinite is unchanged. Sums of
    costs are compared exactly, so they should be whole numbers.
    """
    log_theta = np.zeros(circuit.n_elements) if log_theta is None else log_theta
    return fill_with_best(circuit, log_theta, rows, np.array(literal_costs, np.float64))


class _RankedModel(NamedTuple):
    """A model that `k_best` has found.

    `deviations` maps a node to the element that the model takes there in place of the best one. The arrays list the
    further deviations that it allows, best first, with the log probability of the model that each gives.
    """

    deviations: dict[int, int]
    nodes: Offsets
    elements: Offsets
    scores: Floats


def k_best(circuit: Circuit, log_theta: Floats, evidence: Bits, k: int) -> tuple[Bits, Floats]:
    """Up to `k` most probable models that agree with the evidence, best first, and their log probabilities.

    This is Lawler's method: every other model deviates from an earlier one at a single node, which comes after
    that model's own deviations, and takes the best elements from there on.
    """
    values = node_values(circuit, log_theta, evidence, best=True)
    terms = log_theta + values[circuit.prime] + values[circuit.sub]
    rows: list[Bits] = []
    scores: list[float] = []
    ranked: list[_RankedModel] = []
    heap = [(-float(values[-1]), -1, 0)] if values[-1] > -np.inf else []
    while heap and len(rows) < k:
        loss, parent, rank = heapq.heappop(heap)
        deviations = {}
        if parent >= 0:
            before = ranked[parent]
            deviations = {**before.deviations, int(before.nodes[rank]): int(before.elements[rank])}
            if rank + 1 < len(before.scores):
                heapq.heappush(heap, (-float(before.scores[rank + 1]), parent, rank + 1))
        bits, nodes, elements = _model_with(circuit, terms, deviations)
        rows.append(bits)
        scores.append(-loss)
        further = terms[elements] - values[nodes] - loss
        order = np.argsort(-further, kind="stable")[: min(k - len(rows), int((further > -np.inf).sum()))]
        ranked.append(_RankedModel(deviations, nodes[order], elements[order], further[order]))
        if len(order):
            heapq.heappush(heap, (-float(further[order[0]]), len(ranked) - 1, 0))
    return np.array(rows, np.int8).reshape(len(rows), circuit.n_bits), np.array(scores)


def _model_with(circuit: Circuit, terms: Floats, deviations: dict[int, int]) -> tuple[Bits, Offsets, Offsets]:
    """The model with these deviations, and the nodes and elements of the deviations that may follow them."""
    start, prime, sub, unit = circuit.start.data, circuit.prime.data, circuit.sub.data, circuit.unit
    bits, term_of = np.zeros(circuit.n_bits, np.int8), terms.data.__getitem__
    others: list[tuple[int, int]] = []
    waiting = [circuit.root]
    while waiting:
        node = waiting.pop()
        if node < unit:
            bits[node >> 1] = node & 1
        elif node > unit:
            if node in deviations:
                chosen = deviations[node]
                others.clear()
            else:
                choices = range(start[node], start[node + 1])
                chosen = max(choices, key=term_of)
                others += [(node, e) for e in choices if e != chosen]
            waiting += sub[chosen], prime[chosen]
    nodes, elements = np.array(others, np.int64).reshape(-1, 2).T
    return bits, nodes, elements
