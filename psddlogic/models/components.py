"""A distribution as a weighted sum of parameterised circuits. A PSDD has one part, and a mixture several."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Bits, Floats, Offsets
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.queries import sampling
from psddlogic.circuits.queries.likelihood import log_evidence, log_likelihood
from psddlogic.circuits.queries.maximisation import best_completions
from psddlogic.circuits.rows import Rows


class Component(NamedTuple):
    """A circuit, its parameters and the logarithm of its share."""

    circuit: Circuit
    log_theta: Floats
    log_weight: float = 0.0


def log_sum(terms: Sequence[float]) -> float:
    """The logarithm of the sum of the terms' exponentials."""
    return terms[0] if len(terms) == 1 else float(np.logaddexp.reduce(terms))


def normalised(parts: Sequence[Component]) -> list[Component]:
    """The parts of positive weight, with weights that sum to one."""
    total = log_sum([part.log_weight for part in parts])
    return [part._replace(log_weight=part.log_weight - total) for part in parts if part.log_weight > -np.inf]


def log_joint(parts: Sequence[Component], rows: Rows) -> Floats:
    """The log probability of each part together with each row."""
    return np.stack([log_likelihood(circuit, log_theta, rows) + share for circuit, log_theta, share in parts])


def log_prob(parts: Sequence[Component], rows: Rows) -> Floats:
    """Each row's log probability."""
    if len(parts) == 1:
        return log_likelihood(parts[0].circuit, parts[0].log_theta, rows)
    return np.asarray(np.logaddexp.reduce(log_joint(parts, rows)))


def log_shares(parts: Sequence[Component], evidence: Bits) -> list[float]:
    """The log probability of each part together with the evidence."""
    return [log_evidence(circuit, log_theta, evidence) + share for circuit, log_theta, share in parts]


def sample(parts: Sequence[Component], n: int, evidence: Bits, rng: np.random.Generator) -> Rows:
    """`n` rows, given evidence that is possible."""

    def draw(part: Component, positions: Offsets) -> Rows:
        return sampling.sample(part.circuit, part.log_theta, len(positions), evidence, rng)

    if len(parts) == 1:
        return sampling.sample(parts[0].circuit, parts[0].log_theta, n, evidence, rng)
    shares = log_shares(parts, evidence)
    return _by_part(parts, rng.choice(len(parts), n, p=np.exp(np.array(shares) - log_sum(shares))), draw)


def sample_completions(parts: Sequence[Component], rows: Rows, rng: np.random.Generator) -> Rows:
    """The rows with their missing cells drawn given the others."""

    def draw(part: Component, positions: Offsets) -> Rows:
        return sampling.sample_completions(part.circuit, part.log_theta, rows.take(positions), rng)

    if len(parts) == 1:
        return sampling.sample_completions(parts[0].circuit, parts[0].log_theta, rows, rng)
    noisy = log_joint(parts, rows) + rng.gumbel(size=(len(parts), rows.n))  # The Gumbel-max trick.
    return _by_part(parts, noisy.argmax(axis=0), draw)


def best_of_completions(parts: Sequence[Component], rows: Rows) -> Rows:
    """Of the parts' most probable completions of each row, the most probable. This is exact for one part."""
    candidates = [best_completions(part.circuit, part.log_theta, rows) for part in parts]
    if len(parts) == 1:
        return candidates[0]
    best = np.argmax([log_prob(parts, candidate) for candidate in candidates], axis=0)
    pending = iter(candidates)
    return _by_part(parts, best, lambda part, positions: next(pending).take(positions))


def _by_part(parts: Sequence[Component], chosen: Offsets, rows_of: Callable[[Component, Offsets], Rows]) -> Rows:
    """Rows put together from what each part, in turn, gives for the positions that chose it."""
    bits = np.empty((len(chosen), parts[0].circuit.n_bits), np.int8)
    for index, part in enumerate(parts):
        positions = np.flatnonzero(chosen == index)
        bits[positions] = rows_of(part, positions).to_bits()
    return Rows.from_bits(bits)
