"""A distribution as a weighted sum of parameterised circuits. A PSDD has one component, and a mixture several."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Bits, Floats, Offsets
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.queries import sampling
from psddlogic.circuits.queries.likelihood import log_evidence, log_likelihood
from psddlogic.circuits.queries.maximisation import best_completions
from psddlogic.circuits.rows import Rows, pack, unpack
from psddlogic.logic.schema import Schema


class Component(NamedTuple):
    """A circuit, its parameters and the logarithm of its share."""

    circuit: Circuit
    log_theta: Floats
    log_weight: float = 0.0


def log_sum(terms: Sequence[float]) -> float:
    """The logarithm of the sum of the terms' exponentials."""
    return terms[0] if len(terms) == 1 else float(np.logaddexp.reduce(terms))


def normalised(components: Sequence[Component]) -> list[Component]:
    """The components of positive weight, with weights that sum to one."""
    total = log_sum([component.log_weight for component in components])
    return [
        component._replace(log_weight=component.log_weight - total)
        for component in components
        if component.log_weight > -np.inf
    ]


def log_joint(components: Sequence[Component], rows: Rows) -> Floats:
    """The log probability of each component together with each row."""
    return np.stack([log_likelihood(circuit, log_theta, rows) + share for circuit, log_theta, share in components])


def log_prob(components: Sequence[Component], rows: Rows) -> Floats:
    """Each row's log probability."""
    if len(components) == 1:
        return log_likelihood(components[0].circuit, components[0].log_theta, rows)
    return np.asarray(np.logaddexp.reduce(log_joint(components, rows)))


def log_shares(components: Sequence[Component], evidence: Bits) -> list[float]:
    """The log probability of each component together with the evidence."""
    return [log_evidence(circuit, log_theta, evidence) + share for circuit, log_theta, share in components]


def sample(components: Sequence[Component], n: int, evidence: Bits, rng: np.random.Generator) -> Rows:
    """`n` rows, given evidence that is possible."""

    def draw(component: Component, positions: Offsets) -> Rows:
        return sampling.sample(component.circuit, component.log_theta, len(positions), evidence, rng)

    if len(components) == 1:
        return sampling.sample(components[0].circuit, components[0].log_theta, n, evidence, rng)
    shares = log_shares(components, evidence)
    return _by_component(components, rng.choice(len(components), n, p=np.exp(np.array(shares) - log_sum(shares))), draw)


def sample_completions(components: Sequence[Component], rows: Rows, rng: np.random.Generator) -> Rows:
    """The rows with their missing cells drawn given the others."""

    def draw(component: Component, positions: Offsets) -> Rows:
        return sampling.sample_completions(component.circuit, component.log_theta, rows.take(positions), rng)

    if len(components) == 1:
        return sampling.sample_completions(components[0].circuit, components[0].log_theta, rows, rng)
    noisy = log_joint(components, rows) + rng.gumbel(size=(len(components), rows.n))  # The Gumbel-max trick.
    return _by_component(components, noisy.argmax(axis=0), draw)


def best_of_completions(components: Sequence[Component], rows: Rows) -> Rows:
    """Of the components' most probable completions of each row, the most probable. This is exact for one component."""
    candidates = [best_completions(component.circuit, component.log_theta, rows) for component in components]
    return best_candidates(components, candidates, partial(log_prob, components))


def without_other(components: Sequence[Component], schema: Schema, rows: Rows) -> Rows:
    """The rows with OTHER ruled out for their missing cells, wherever that leaves a row possible."""
    pairs = ((index, len(column.categories)) for index, column in enumerate(schema.columns) if column.categories)
    bits = [schema.bits(index)[other] for index, other in pairs]
    bits = [bit for bit in bits if (rows.can_be_true[bit] & rows.can_be_false[bit]).any()]
    # Nearly every row can do without all of them. The others give up one column at a time.
    for group in [bits, *([bit] for bit in bits)]:
        narrowed = Rows(rows.literals.copy(), rows.n)
        narrowed.can_be_true[group] &= ~rows.can_be_false[group]
        changed = np.flatnonzero(unpack(np.bitwise_or.reduce(narrowed.literals ^ rows.literals), rows.n))
        if len(changed):
            is_impossible = np.zeros(rows.n, np.bool_)
            is_impossible[changed] = log_prob(components, narrowed.take(changed)) == -np.inf
            rows = Rows(narrowed.literals | (rows.literals & pack(is_impossible)), rows.n)
    return rows


def best_candidates(components: Sequence[Component], candidates: list[Rows], score: Callable[[Rows], Floats]) -> Rows:
    """Of the rows that the components propose, at each position the one with the highest score."""
    if len(components) == 1:
        return candidates[0]
    best = np.argmax([score(candidate) for candidate in candidates], axis=0)
    pending = iter(candidates)
    return _by_component(components, best, lambda component, positions: next(pending).take(positions))


def _by_component(
    components: Sequence[Component], chosen: Offsets, rows_of: Callable[[Component, Offsets], Rows]
) -> Rows:
    """Rows put together from what each component, in turn, gives for the positions that chose it."""
    bits = np.empty((len(chosen), components[0].circuit.n_bits), np.int8)
    for index, component in enumerate(components):
        positions = np.flatnonzero(chosen == index)
        bits[positions] = rows_of(component, positions).to_bits()
    return Rows.from_bits(bits)
