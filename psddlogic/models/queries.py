"""The queries of a model, in bits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from psddlogic.arrays import UNKNOWN, Bits, Floats
from psddlogic.circuits import likelihood, pairs, transform
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.evidence import no_evidence
from psddlogic.circuits.logical import count
from psddlogic.circuits.maximisation import k_best
from psddlogic.circuits.rows import Rows
from psddlogic.compiler.client import compile_formulas
from psddlogic.errors import ArgumentError, TooLargeError, UnsatisfiableError, VtreeError, listing
from psddlogic.events import Event
from psddlogic.models import parts
from psddlogic.models.parts import Part, log_shares, log_sum, normalised

if TYPE_CHECKING:
    from psddlogic.models.model import Model

MAX_PRODUCT = 50_000_000  # Elements, over all components.
MAX_RANKED_CELLS = 20_000_000
MAX_CELLS = 4_000_000_000
ESTIMATE_ROWS = 100_000  # The sample behind an approximate entropy or divergence.


def require_room(n: int, n_bits: int) -> None:
    """Refuse a table of results that is past the limit."""
    if n * max(n_bits, 1) > MAX_CELLS:
        raise TooLargeError(f"{n:,} rows would pass the limit of {MAX_CELLS:,} cells. Ask for fewer at a time.")


def probability(model: Model, event: Event, given: Event | None) -> float:
    """Pr(event | given)."""
    if given is None:
        return min(1.0, math.exp(_log_probability(model, [event])))
    if (log_given := _log_probability(model, [given])) == -math.inf:
        raise given.impossible()
    return min(1.0, math.exp(_log_probability(model, [event, given]) - log_given))


def _log_probability(model: Model, events: Sequence[Event]) -> float:
    """The log probability that one or two events all hold."""
    first, last = events[0].evidence, events[-1].evidence
    if first is None or last is None:
        circuit = _compiled(model, events)
        return log_sum([pairs.log_probability(own, theta, circuit) + share for own, theta, share in model.parts])
    if len(events) > 1 and (first + last == 1).any():  # One has 0 where the other has 1.
        return -math.inf
    return log_sum(log_shares(model.parts, np.maximum(first, last)))


def _compiled(model: Model, events: Sequence[Event]) -> Circuit:
    tree = model.parts[0].circuit.tree
    return compile_formulas([event.lowered for event in events], tree, model.constraints.budget)


def conditioned(model: Model, event: Event) -> list[Part]:
    """The parts of the model given an event."""
    if event.evidence is None:
        circuit = _compiled(model, [event])
        results = [pairs.multiply(part.circuit, part.log_theta, circuit, None) for part in model.parts]
    else:
        results = [transform.condition(part.circuit, part.log_theta, event.evidence) for part in model.parts]
    pieces = [Part(c, theta, log + part.log_weight) for (c, theta, log), part in zip(results, model.parts, strict=True)]
    if not (pieces := normalised(pieces)):
        raise event.impossible()
    return pieces


def narrowed(model: Model, event: Event) -> tuple[Sequence[Part], Bits]:
    """Parts and possible evidence that together are the model given an event."""
    if event.evidence is None:
        return conditioned(model, event), no_evidence(model.parts[0].circuit)
    if event.evidence.max(initial=UNKNOWN) != UNKNOWN and _log_probability(model, [event]) == -math.inf:
        raise event.impossible()
    return model.parts, event.evidence


def marginals(model: Model, given: Event) -> Floats:
    """Each bit's probability."""
    pieces, evidence = (model.parts, given.evidence) if given.evidence is not None else narrowed(model, given)
    results = [likelihood.marginals(part.circuit, part.log_theta, evidence) for part in pieces]
    shares = [log + part.log_weight for (_, log), part in zip(results, pieces, strict=True)]
    if (total := log_sum(shares)) == -math.inf:
        raise given.impossible()
    mixed: Floats = np.exp(np.array(shares) - total) @ np.array([chances for chances, _ in results])
    return np.minimum(mixed, 1)


def most_probable(model: Model, given: Event, k: int) -> tuple[Bits, Floats]:
    """The best `k` among each part's best `k` rows, and their probabilities. This is exact for one part."""
    pieces, evidence = narrowed(model, given)
    if k * len(evidence) > MAX_RANKED_CELLS and count(pieces[0].circuit) * len(evidence) > MAX_RANKED_CELLS:
        raise TooLargeError(f"The {k:,} most probable rows would pass the limit of {MAX_RANKED_CELLS:,} cells.")
    found = [k_best(part.circuit, part.log_theta, evidence, k) for part in pieces]
    rows, scores = found[0]
    if len(found) > 1:
        rows = np.unique(np.concatenate([rows for rows, _ in found]), axis=0)
        scores = parts.log_prob(pieces, Rows.from_bits(rows))
        best = np.argsort(-scores, kind="stable")[:k]
        rows, scores = rows[best], scores[best]
    return rows, np.minimum(1, np.exp(scores - log_sum(log_shares(pieces, evidence))))


def aligned(model: Model, other: object) -> Sequence[Part]:
    """Another model's parts, with their bits numbered as in this one."""
    from psddlogic.models.model import Model

    if not isinstance(other, Model):
        raise ArgumentError(f"Expected a PSDD or a Mixture, not {type(other).__name__}.")
    ours, theirs = model.constraints.schema, other.constraints.schema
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
        return other.parts
    tree = model.parts[0].circuit.tree
    literals = [2 * bit + value for name in theirs.names for bit in ours.bits(ours.index(name)) for value in (0, 1)]

    def renumbered(circuit: Circuit) -> Circuit:
        moved = np.concatenate([literals, np.arange(circuit.unit, circuit.n_nodes)]).astype(np.int32)
        return Circuit(tree, circuit.start, moved[circuit.prime], moved[circuit.sub])

    return [part._replace(circuit=renumbered(part.circuit)) for part in other.parts]


def product(model: Model, other: object) -> list[Part]:
    """The parts of the renormalised product."""
    pieces, size = [], 0
    for theirs in aligned(model, other):
        for ours in model.parts:
            circuit, log_theta, log = pairs.multiply(ours.circuit, ours.log_theta, theirs.circuit, theirs.log_theta)
            pieces.append(Part(circuit, log_theta, log + ours.log_weight + theirs.log_weight))
            if (size := size + circuit.n_elements) > MAX_PRODUCT:
                raise TooLargeError(f"The product would pass the limit of {MAX_PRODUCT:,} elements.")
    if not (pieces := normalised(pieces)):
        raise UnsatisfiableError("The two models' supports are disjoint, so their product is empty.")
    return pieces


def entropy(model: Model, rng: np.random.Generator) -> float:
    """The entropy: exact for one part, and otherwise a sample mean."""
    if len(model.parts) == 1:
        return pairs.entropy(model.parts[0].circuit, model.parts[0].log_theta)
    rows = parts.sample(model.parts, ESTIMATE_ROWS, no_evidence(model.parts[0].circuit), rng)
    return -float(parts.log_prob(model.parts, rows).mean())


def kl_divergence(model: Model, theirs: Sequence[Part], rng: np.random.Generator) -> float:
    """The divergence: exact between single parts, and otherwise a sample mean unless it is infinite."""
    p, q = model.parts[0], theirs[0]
    between_first = pairs.kl_divergence(p.circuit, p.log_theta, q.circuit, q.log_theta)
    # All parts of a model have its support, so the first ones decide whether the divergence is finite.
    if len(model.parts) == len(theirs) == 1 or between_first == math.inf:
        return between_first
    rows = parts.sample(model.parts, ESTIMATE_ROWS, no_evidence(model.parts[0].circuit), rng)
    return max(0.0, float((parts.log_prob(model.parts, rows) - parts.log_prob(theirs, rows)).mean()))
