"""Queries on a `Distribution`, with events and rows in their packed form."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from psddlogic.arrays import UNKNOWN, Bits, Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.evidence import no_evidence
from psddlogic.circuits.literals import literal_of
from psddlogic.circuits.queries import likelihood, pairs, transform
from psddlogic.circuits.queries.logical import count
from psddlogic.circuits.queries.maximisation import k_best
from psddlogic.circuits.rows import Rows
from psddlogic.compiler.client import compile_formulas
from psddlogic.errors import TooLargeError, UnsatisfiableError, VtreeError, listing
from psddlogic.logic.events import Event
from psddlogic.models import components as mixing
from psddlogic.models.components import Component, log_shares, log_sum, normalised
from psddlogic.models.distribution import Distribution
from psddlogic.tables.encoding import decode

if TYPE_CHECKING:
    import pandas as pd

MAX_PRODUCT = 50_000_000  # Elements, over all components.
MAX_RANKED_CELLS = 20_000_000  # Each cell becomes an entry of a dict.
MAX_CELLS = 4_000_000_000  # A sample takes at least a byte for each.
ESTIMATE_ROWS = 100_000  # The sample behind an approximate entropy or divergence.


def probability(model: Distribution, event: Event, given: Event | None) -> float:
    """Pr(event | given)."""
    if given is None:
        return min(1.0, math.exp(_log_probability(model, [event])))
    if (log_given := _log_probability(model, [given])) == -math.inf:
        raise given.impossible()
    return min(1.0, math.exp(_log_probability(model, [event, given]) - log_given))


def _log_probability(model: Distribution, events: Sequence[Event]) -> float:
    """The log probability that one or two events all hold."""
    first, last = events[0].evidence, events[-1].evidence
    if first is None or last is None:
        circuit = _compiled(model, events)
        return log_sum([pairs.log_probability(own, theta, circuit) + share for own, theta, share in model.components])
    if len(events) > 1 and (first + last == 1).any():  # One has 0 where the other has 1.
        return -math.inf
    return log_sum(log_shares(model.components, np.maximum(first, last)))


def _compiled(model: Distribution, events: Sequence[Event]) -> Circuit:
    tree = model.components[0].circuit.tree
    return compile_formulas([event.lowered for event in events], tree, model.compiled.budget)


def conditioned(model: Distribution, event: Event) -> list[Component]:
    """The components of the model given an event."""
    if event.evidence is None:
        circuit = _compiled(model, [event])
        results = [
            pairs.multiply(component.circuit, component.log_theta, circuit, None) for component in model.components
        ]
    else:
        results = [
            transform.condition(component.circuit, component.log_theta, event.evidence)
            for component in model.components
        ]
    components = [
        Component(c, theta, log + component.log_weight)
        for (c, theta, log), component in zip(results, model.components, strict=True)
    ]
    if not (components := normalised(components)):
        raise event.impossible()
    return components


def narrowed(model: Distribution, event: Event) -> tuple[Sequence[Component], Bits]:
    """Components and evidence of positive probability that together are the model given an event."""
    if event.evidence is None:
        return conditioned(model, event), no_evidence(model.components[0].circuit)
    if event.evidence.max(initial=UNKNOWN) != UNKNOWN and _log_probability(model, [event]) == -math.inf:
        raise event.impossible()
    return model.components, event.evidence


def marginals(model: Distribution, given: Event) -> Floats:
    """Each bit's probability."""
    components, evidence = (model.components, given.evidence) if given.evidence is not None else narrowed(model, given)
    results = [likelihood.marginals(component.circuit, component.log_theta, evidence) for component in components]
    shares = [log + component.log_weight for (_, log), component in zip(results, components, strict=True)]
    if (total := log_sum(shares)) == -math.inf:
        raise given.impossible()
    mixed: Floats = np.exp(np.array(shares) - total) @ np.array([chances for chances, _ in results])
    return np.minimum(mixed, 1)


def most_probable(model: Distribution, given: Event, k: int) -> tuple[Bits, Floats]:
    """The best `k` among each component's best `k` rows, and their probabilities. This is exact for one component."""
    components, evidence = narrowed(model, given)
    if k * len(evidence) > MAX_RANKED_CELLS and count(components[0].circuit) * len(evidence) > MAX_RANKED_CELLS:
        raise TooLargeError(f"The {k:,} most probable rows would pass the limit of {MAX_RANKED_CELLS:,} cells.")
    found = [k_best(component.circuit, component.log_theta, evidence, k) for component in components]
    rows, scores = found[0]
    if len(found) > 1:
        rows = np.unique(np.concatenate([rows for rows, _ in found]), axis=0)
        scores = mixing.log_prob(components, Rows.from_bits(rows))
        best = np.argsort(-scores, kind="stable")[:k]
        rows, scores = rows[best], scores[best]
    return rows, np.minimum(1, np.exp(scores - log_sum(log_shares(components, evidence))))


def aligned(model: Distribution, other: Distribution) -> Sequence[Component]:
    """Another model's components, with their bits numbered as in this one."""
    ours, theirs = model.schema, other.schema
    if model.vtree != other.vtree:
        raise VtreeError("The two models must share one vtree. Learn or build the second with vtree=first.vtree.")
    for column in theirs.columns:
        if column != (own := ours.columns[ours.index(column.name)]):
            raise VtreeError(
                f"The two models must have the same values of {column.name!r} in the same order, but one has "
                f"{listing(own.texts, 8)} and the other {listing(column.texts, 8)}. Learn or build the second "
                "from constraints that name every value in that order, such as first.constraints."
            )
    if ours == theirs:
        return other.components
    tree = model.components[0].circuit.tree
    literals = [literal_of(bit, value) for bit in ours.bits_of(map(ours.index, theirs.names)) for value in (0, 1)]

    def renumbered(circuit: Circuit) -> Circuit:
        moved = np.concatenate([literals, np.arange(circuit.unit, circuit.n_nodes)]).astype(np.int32)
        return Circuit(tree, circuit.start, moved[circuit.prime], moved[circuit.sub])

    return [component._replace(circuit=renumbered(component.circuit)) for component in other.components]


def product(model: Distribution, other: Distribution) -> list[Component]:
    """The components of the renormalised product."""
    components, size = [], 0
    for theirs in aligned(model, other):
        for ours in model.components:
            circuit, log_theta, log = pairs.multiply(ours.circuit, ours.log_theta, theirs.circuit, theirs.log_theta)
            components.append(Component(circuit, log_theta, log + ours.log_weight + theirs.log_weight))
            if (size := size + circuit.n_elements) > MAX_PRODUCT:
                raise TooLargeError(f"The product would pass the limit of {MAX_PRODUCT:,} elements.")
    if not (components := normalised(components)):
        raise UnsatisfiableError("The two models' supports are disjoint, so their product is empty.")
    return components


def entropy(model: Distribution, rng: np.random.Generator) -> float:
    """The entropy: exact for one component, and otherwise a sample mean."""
    if len(model.components) == 1:
        return pairs.entropy(model.components[0].circuit, model.components[0].log_theta)
    rows = mixing.sample(model.components, ESTIMATE_ROWS, no_evidence(model.components[0].circuit), rng)
    return -float(mixing.log_prob(model.components, rows).mean())


def kl_divergence(model: Distribution, theirs: Sequence[Component], rng: np.random.Generator) -> float:
    """The divergence: exact between single components, and otherwise a sample mean unless it is infinite."""
    p, q = model.components[0], theirs[0]
    between_first = pairs.kl_divergence(p.circuit, p.log_theta, q.circuit, q.log_theta)
    # All components of a model have its support, so the first ones decide whether the divergence is finite.
    if len(model.components) == len(theirs) == 1 or between_first == math.inf:
        return between_first
    rows = mixing.sample(model.components, ESTIMATE_ROWS, no_evidence(model.components[0].circuit), rng)
    return max(0.0, float((mixing.log_prob(model.components, rows) - mixing.log_prob(theirs, rows)).mean()))


def sample(model: Distribution, n: int, given: Event, rng: np.random.Generator) -> pd.DataFrame:
    """`n` independent rows given an event."""
    if n * max(model.schema.n_bits, 1) > MAX_CELLS:
        raise TooLargeError(f"{n:,} rows would pass the limit of {MAX_CELLS:,} cells. Ask for fewer at a time.")
    components, evidence = narrowed(model, given)
    return decode(mixing.sample(components, n, evidence, rng), model.schema)
