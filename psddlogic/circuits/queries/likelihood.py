"""Probabilities of rows and of evidence, and the counts that parameters are fitted to."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from psddlogic.arrays import Bits, Flags, Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.complete import NOT_WANTED, score_and_count
from psddlogic.circuits.kernels.evidence import node_posteriors, node_values
from psddlogic.circuits.kernels.incomplete import Posteriors, marginalise
from psddlogic.circuits.rows import Rows, pack, unpack


def log_likelihood(circuit: Circuit, log_theta: Floats, rows: Rows) -> Floats:
    """Each row's log probability, with its missing cells summed out."""
    return _score(circuit, log_theta, rows, NOT_WANTED, NOT_WANTED)


def expected_counts(
    circuit: Circuit, log_theta: Floats, rows: Rows, weights: Floats | None = None
) -> tuple[Floats, Floats]:
    """The weight of rows expected to pass through each element, and each row's log probability.

    Impossible rows add nothing.
    """
    counts = np.zeros(circuit.n_elements)
    return counts, _score(circuit, log_theta, rows, _weights(weights), counts)


def flows(circuit: Circuit, rows: Rows, weights: Floats | None = None) -> tuple[Floats, Flags]:
    """The weight of complete rows through each element, and which rows were complete and possible.

    It needs no parameters, and is quicker than `expected_counts`.
    """
    counts, complete = np.zeros(circuit.n_elements), rows.present_words() & ~rows.incomplete_words()
    return counts, unpack(score_and_count(circuit, rows, complete, weights=_weights(weights), counts=counts), rows.n)


def posteriors(
    circuit: Circuit, log_theta: Floats, rows: Rows, literals: Sequence[Sequence[int]], asked: Flags
) -> tuple[list[Floats], Floats]:
    """The probabilities of some lists of literals given each row's known cells, and each row's log probability.

    `asked` has a line for each list, which flags the rows to answer for. Each list gets a matrix with a line for each
    of those rows, which is zero if the row is impossible. A row that is never asked scores `-inf`.
    """
    widths = np.array([len(group) for group in literals], np.int64)
    sizes = widths * asked.sum(axis=1)
    firsts = np.cumsum(sizes) - sizes
    places = np.where(asked, firsts[:, None] + widths[:, None] * (asked.cumsum(axis=1) - 1), -1)
    flat = np.array([literal for group in literals for literal in group], np.int64)
    wanted = Posteriors(flat, np.append(0, np.cumsum(widths)), np.ascontiguousarray(places.T), np.zeros(sizes.sum()))
    scores = np.full(rows.n, -np.inf)
    marginalise(circuit, log_theta, rows, pack(np.logical_or.reduce(asked)), scores, NOT_WANTED, NOT_WANTED, wanted)
    spans = zip(firsts, sizes, widths, strict=True)
    return [wanted.out[first : first + size].reshape(-1, width) for first, size, width in spans], scores


def log_evidence(circuit: Circuit, log_theta: Floats, evidence: Bits) -> float:
    """The log probability of a partial row."""
    return float(node_values(circuit, log_theta, evidence)[-1])


def marginals(circuit: Circuit, log_theta: Floats, evidence: Bits) -> tuple[Floats, float]:
    """Each bit's probability given the evidence (NaN if that is impossible), and its log probability."""
    values = node_values(circuit, log_theta, evidence)
    if values[-1] == -np.inf:
        return np.full(circuit.n_bits, np.nan), -np.inf
    reach = node_posteriors(circuit, log_theta, values)
    false, true = reach[0 : circuit.unit : 2], reach[1 : circuit.unit : 2]
    return true / (false + true), float(values[-1])  # Dividing makes a certain bit exactly 0 or 1.


def node_probabilities(circuit: Circuit, log_theta: Floats) -> Floats:
    """The probability that a row passes through each node. For `unit`, the expected number of visits."""
    return node_posteriors(circuit, log_theta, np.zeros(circuit.n_nodes))


def _weights(weights: Floats | None) -> Floats:
    if weights is None or (weights == 1).all():  # Counting bits is quicker than adding weights.
        return NOT_WANTED
    return np.require(weights, np.float64, ("C", "W"))


def _score(circuit: Circuit, log_theta: Floats, rows: Rows, weights: Floats, counts: Floats) -> Floats:
    scores, incomplete = np.zeros(rows.n), rows.incomplete_words()
    scored = rows.present_words() & ~incomplete
    if scored.any():
        scored = score_and_count(
            circuit, rows, scored, log_theta=log_theta, scores=scores, weights=weights, counts=counts
        )
    scores[unpack(~scored, rows.n)] = -np.inf
    if incomplete.any():
        marginalise(circuit, log_theta, rows, incomplete, scores, weights, counts)
    return scores
