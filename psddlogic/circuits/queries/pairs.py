"""Queries on two circuits that share a vtree, and entropy, which needs the same expectations."""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Floats, Indices
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.evidence import no_evidence, posterior
from psddlogic.circuits.kernels.product import conjoin
from psddlogic.circuits.queries.likelihood import log_evidence, node_probabilities
from psddlogic.circuits.queries.logical import count
from psddlogic.circuits.queries.transform import condition


def log_probability(circuit: Circuit, log_theta: Floats, event_circuit: Circuit) -> float:
    """The log probability of the event's models."""
    product, origins, _ = conjoin(circuit, event_circuit)
    return min(0.0, log_evidence(product, _inherit(log_theta, origins), no_evidence(product)))


def multiply(a: Circuit, log_a: Floats, b: Circuit, log_b: Floats | None) -> tuple[Circuit, Floats, float]:
    """The normalised product, and the logarithm of what it was divided by: -inf if it is empty.

    Without `log_b`, `b` is an event, and this conditions on it.
    """
    product, from_a, from_b = conjoin(a, b)
    log_weights = _inherit(log_a, from_a)
    if log_b is not None:
        log_weights += _inherit(log_b, from_b)
    return condition(product, log_weights, no_evidence(product))


def kl_divergence(a: Circuit, log_a: Floats, b: Circuit, log_b: Floats) -> float:
    """KL(a, b), which is infinite where `b` misses part of `a`'s support."""
    product, from_a, from_b = conjoin(a, b)
    if product is not a and count(product) < count(a):  # Exact, however little probability is missed.
        return np.inf
    log_weights = _inherit(log_a, from_a)
    log_theta, _ = posterior(product, log_weights, no_evidence(product))
    return max(0.0, _expectation(product, log_theta, log_weights - _inherit(log_b, from_b)))


def entropy(circuit: Circuit, log_theta: Floats) -> float:
    """The entropy in nats."""
    return max(0.0, -_expectation(circuit, log_theta, log_theta))


def _inherit(log_theta: Floats, origins: Indices) -> Floats:
    """For each element of a product, the parameter of the factor's element that it comes from. -1 gives log 1."""
    return np.append(log_theta, 0.0)[origins]


def _expectation(circuit: Circuit, log_theta: Floats, terms: Floats) -> float:
    """The expected sum of the terms of the elements that a row passes through."""
    through = np.repeat(node_probabilities(circuit, log_theta), np.diff(circuit.start)) * np.exp(log_theta)
    return float(np.sum(through * terms))
