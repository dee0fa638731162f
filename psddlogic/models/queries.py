"""Queries on a `Distribution`, with events and rows in their packed form.

An event may cut the states of a column with a density, so each query first refines the model to the event's schema.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from psddlogic.arrays import UNKNOWN, Bits, Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.evidence import no_evidence
from psddlogic.circuits.literals import literal_of
from psddlogic.circuits.queries import likelihood, pairs, transform
from psddlogic.circuits.queries.logical import count
from psddlogic.circuits.queries.maximisation import k_best
from psddlogic.circuits.rows import Rows
from psddlogic.columns.dates import moment_at
from psddlogic.columns.density import log_within, state_entropies, state_modes
from psddlogic.columns.values import value_of
from psddlogic.compiler.client import compile_formulas
from psddlogic.errors import (
    ArgumentError,
    TooLargeError,
    UnsatisfiableError,
    VtreeError,
    listing,
)
from psddlogic.logic.events import Event, assignment_of, with_cuts
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import to_text
from psddlogic.models import components as mixing
from psddlogic.models import estimates
from psddlogic.models.components import Component, log_shares, log_sum, normalised
from psddlogic.models.distribution import Distribution, log_prob_of_values
from psddlogic.models.drawing import impossible, no_valid_row, sampler, settled, valid_draws
from psddlogic.models.means import mean_of
from psddlogic.models.refining import LOG_INFINITESIMAL, coarsened, refined
from psddlogic.tables.row_values import RowValues, python_value
from psddlogic.vtrees.tree import Tree

MAX_PRODUCT = 50_000_000  # Elements, over all components.
MAX_RANKED_CELLS = 20_000_000  # Each cell becomes an entry of a dict.
ESTIMATE_ROWS = 100_000  # The sample behind an approximate entropy or divergence.


def probability(model: Distribution, event: Any, given: Any) -> float:
    """Pr(event | given), for events as users give them."""
    by_column = not model.is_plain
    asked = Event.asked(event, model.schema, by_column)
    if given is None and not model.compiled.rules.theory_atoms and not model.corrections.links:
        return min(1.0, math.exp(_log_probability(refined(model, asked.schema), [asked])))
    evidence = Event(given, asked.schema, by_column)
    if evidence.schema is not asked.schema:
        asked = Event(event, evidence.schema, by_column)
    model = refined(model, evidence.schema)
    if (log_given := _log_probability(model, [evidence])) == -math.inf:
        raise impossible(model, evidence)
    in_circuit = min(1.0, math.exp(_log_probability(model, [asked, evidence]) - log_given))
    if not model.has_densities or not (names := asked.formula.columns()):
        return in_circuit
    values = _drawn_if_needed(model, evidence, names)
    return in_circuit if values is None else estimates.probability(model, asked, evidence, in_circuit, values)


def _drawn_if_needed(model: Distribution, given: Event, asked: Collection[str]) -> RowValues | None:
    """Rows given an event, on its schema, if the circuit alone would misjudge a question about some columns."""
    if not model.has_densities or not estimates.needs_sample(model, {*asked, *given.formula.columns()}):
        return None
    model = refined(model, given.schema)
    components, evidence = narrowed(model, given)
    if given.formula.columns() and not estimates.is_possible(model, given.formula):
        raise impossible(model, given)
    return valid_draws(model, components, evidence, given, estimates.N_DRAWS, np.random.default_rng(0))


def _log_probability(model: Distribution, events: Sequence[Event]) -> float:
    """The log probability that one or two events all hold."""
    first, last = events[0].evidence, events[-1].evidence
    if first is None or last is None:
        circuits = _compiled(model, events)
        return log_sum(
            [pairs.log_probability(own, theta, circuits[own.tree]) + share for own, theta, share in model.components]
        )
    if len(events) > 1 and (first + last == 1).any():  # One has 0 where the other has 1.
        return -math.inf
    return log_sum(log_shares(model.components, np.maximum(first, last)))


def _compiled(model: Distribution, events: Sequence[Event]) -> dict[Tree[int], Circuit]:
    """The events' circuit on each tree that some component has."""
    formulas, trees = [event.lowered for event in events], {component.circuit.tree for component in model.components}
    return {tree: compile_formulas(formulas, tree, model.compiled.budget) for tree in trees}


def conditioned(model: Distribution, event: Event) -> list[Component]:
    """The components of the model given an event, over the event's schema."""
    model = refined(model, event.schema)
    if event.evidence is None:
        circuits = _compiled(model, [event])
        results = [pairs.multiply(own, theta, circuits[own.tree], None) for own, theta, _ in model.components]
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
        raise impossible(model, event)
    return components


def narrowed(model: Distribution, event: Event) -> tuple[Sequence[Component], Bits]:
    """Components and evidence of positive probability that together are the model given an event on its schema."""
    if event.evidence is None:
        return conditioned(model, event), no_evidence(model.components[0].circuit)
    if event.evidence.max(initial=UNKNOWN) != UNKNOWN and _log_probability(model, [event]) == -math.inf:
        raise impossible(model, event)
    return model.components, event.evidence


def marginals(model: Distribution, given: Event) -> Floats:
    """The probability of each of the model's bits."""
    if (values := _drawn_if_needed(model, given, ())) is None:
        return coarsened(_marginals(model, given), given.schema, model.schema)
    by_state = enumerate(map(estimates.state_chances, state_marginals(model, given), values.states))
    by_bit = [chances if given.schema.is_one_hot(place) else chances[1:] for place, chances in by_state]
    return coarsened(np.concatenate(by_bit), given.schema, model.schema)


def _marginals(model: Distribution, given: Event) -> Floats:
    """The circuit's probability of each bit of the event's schema."""
    model = refined(model, given.schema)
    components, evidence = (model.components, given.evidence) if given.evidence is not None else narrowed(model, given)
    results = [likelihood.marginals(component.circuit, component.log_theta, evidence) for component in components]
    shares = [log + component.log_weight for (_, log), component in zip(results, components, strict=True)]
    if (total := log_sum(shares)) == -math.inf:
        raise impossible(model, given)
    mixed: Floats = np.exp(np.array(shares) - total) @ np.array([chances for chances, _ in results])
    return np.minimum(mixed, 1)


def state_marginals(model: Distribution, given: Event) -> list[Floats]:
    """For each column of the event's schema, the circuit's probability of each state."""
    schema, chances = given.schema, _marginals(model, given)
    by_column = np.split(chances, schema.first_bits[1:])[: len(schema.columns)]
    return [own if schema.is_one_hot(index) else np.append(1 - own, own) for index, own in enumerate(by_column)]


def expectation(model: Distribution, name: str, given: Event) -> Any:
    """A column's mean."""
    import pandas as pd

    column = given.schema.columns[index := given.schema.index(name)]
    chances, values = state_marginals(model, given)[index], _drawn_if_needed(model, given, [name])
    if values is None:
        mean = mean_of(column, chances)
    elif column.density:
        mean = estimates.mean(mean_of(column, chances), values.numbers[index])
    else:
        mean = mean_of(column, estimates.state_chances(chances, values.states[index]))
    if column.scale in ("time", "duration"):
        return python_value(column, mean) if column.density else pd.Timedelta(seconds=mean)
    if column.scale != "date":
        return mean
    zone = column.density.zone if column.density else None
    return pd.Timestamp(moment_at(mean)).tz_localize(zone, ambiguous=True, nonexistent="shift_forward")


def most_probable(model: Distribution, given: Event, k: int) -> list[tuple[dict[str, Any], float]]:
    """The best `k` among each component's best `k` rows, and their probabilities. This is exact for one component."""
    model = refined(model, given.schema)
    components, evidence = narrowed(model, given)
    if k * len(evidence) > MAX_RANKED_CELLS and count(components[0].circuit) * len(evidence) > MAX_RANKED_CELLS:
        raise TooLargeError(f"The {k:,} most probable rows would pass the limit of {MAX_RANKED_CELLS:,} cells.")
    if model.has_densities or model.compiled.rules.theory_atoms:
        return _most_probable_values(model, given, components, evidence, k)
    found = [k_best(component.circuit, component.log_theta, evidence, k) for component in components]
    rows, scores = found[0]
    if len(found) > 1:
        rows = np.unique(np.concatenate([rows for rows, _ in found]), axis=0)
        scores = mixing.log_prob(components, Rows.from_bits(rows))
        best = np.argsort(-scores, kind="stable")[:k]
        rows, scores = rows[best], scores[best]
    chances = np.minimum(1, np.exp(scores - log_sum(log_shares(components, evidence))))
    return [(assignment_of(bits, model.schema), chance) for bits, chance in zip(rows, chances.tolist(), strict=True)]


def _most_probable_values(
    model: Distribution, given: Event, components: Sequence[Component], evidence: Bits, k: int
) -> list[tuple[dict[str, Any], float]]:
    """`most_probable` where each state stands for its mode, and weighs as much as that."""
    schema, rng = model.schema, np.random.default_rng(0)
    modes = {index: state_modes(column) for index, column in enumerate(schema.columns) if column.density}
    weights = np.zeros(max(component.circuit.n_nodes for component in components))
    for index, own in modes.items():
        weights[schema.state_literals(index)] = log_within(schema.columns[index], np.arange(len(own)), own)
    found = [k_best(c, theta + weights[c.prime] + weights[c.sub], evidence, k)[0] for c, theta, _ in components]
    states = np.array([schema.unpack_row(bits) for bits in np.concatenate(found)], np.int32).T.copy()
    values = RowValues(list(states), {index: own[states[index]] for index, own in modes.items()})
    if model.compiled.rules.theory_atoms:
        values, failed = settled(model, given, values, sampler(components, evidence, schema, rng), rng, central=True)
        if failed.all():
            raise no_valid_row(model, given)
        values = values.take(~failed)
    scores = log_prob_of_values(components, schema, model.free_part(values))
    scores -= log_sum(log_shares(components, evidence))
    with np.errstate(over="ignore"):
        chances = np.exp(scores).tolist()
    # Parts with no mass are left out, unless the evidence allows nothing else.
    order = [row for row in np.argsort(-scores, kind="stable") if scores[row] - scores.max() > LOG_INFINITESIMAL / 2]
    best = {_row(values, schema, row): chances[row] for row in order}  # Components may find the same row.
    return [(dict(zip(schema.names, cells, strict=True)), chance) for cells, chance in best.items()][:k]


def _row(values: RowValues, schema: Schema, row: int) -> tuple[Any, ...]:
    return tuple(
        python_value(column, values.numbers[index][row])
        if column.density and not np.isnan(values.numbers[index][row])
        else value_of(column, int(values.states[index][row]))
        for index, column in enumerate(schema.columns)
    )


def _on_common_states(model: Distribution, other: Distribution) -> tuple[Distribution, Distribution]:
    """Two models, with each column that has the same density in both cut wherever either cuts it."""

    def cut_like(own: Distribution, theirs: Schema) -> Distribution:
        shared = (c for c in own.schema.columns if c.density and c.name in theirs)
        cuts = {c.name: twin.cuts for c in shared if (twin := theirs.by_name[c.name]).density == c.density}
        return refined(own, with_cuts(own.schema, cuts))

    return cut_like(model, other.schema), cut_like(other, model.schema)


def aligned(model: Distribution, other: Distribution) -> Sequence[Component]:
    """Another model's components, each on its own tree, with their bits numbered as in this one."""
    ours, theirs = model.schema, other.schema
    if unshared := sorted(set(ours.names) ^ set(theirs.names)):
        raise VtreeError(
            f"The two models must have the same variables, but only one has {listing(map(repr, unshared))}."
        )
    for column in theirs.columns:
        own = ours.columns[ours.index(column.name)]
        if column.density != own.density:
            raise VtreeError(
                f"The two models must have the same density for {column.name!r}, as a model and the results of its "
                "fit and condition do. Compare others by their log_prob of a sample."
            )
        if column != own:
            raise VtreeError(
                f"The two models must have the same values of {column.name!r} in the same order, but one has "
                f"{listing(own.texts, 8)} and the other {listing(column.texts, 8)}. Learn or build the second "
                "from constraints that name every value in that order, such as first.constraints."
            )
    if ours == theirs:
        return other.components
    bits = ours.bits_of(map(ours.index, theirs.names))
    literals = [literal_of(bit, value) for bit in bits for value in (0, 1)]

    def renumbered(circuit: Circuit) -> Circuit:
        moved = np.concatenate([literals, np.arange(circuit.unit, circuit.n_nodes)]).astype(np.int32)
        return Circuit(
            circuit.tree.project(dict(enumerate(bits))), circuit.start, moved[circuit.prime], moved[circuit.sub]
        )

    return [component._replace(circuit=renumbered(component.circuit)) for component in other.components]


def _require_one_tree(schema: Schema, *sides: Sequence[Component]) -> None:
    """Refuse aligned models whose circuits cannot be paired node by node."""
    trees = [{component.circuit.tree for component in side} for side in sides]
    vtrees = [set(map(schema.column_vtree, own)) for own in trees]
    if any(len(own) > 1 for own in vtrees):
        raise VtreeError(
            "The two models must share one vtree, but the components of a mixture have several. Learn the mixture "
            "with vtree= to give them one. To impose rules, use condition."
        )
    if len(set.union(*vtrees)) > 1:
        raise VtreeError("The two models must share one vtree. Learn or build the second with vtree=first.vtree.")
    if len(set.union(*trees)) > 1:
        raise VtreeError(
            "The two models arrange the states of their columns differently. Make the second from the first, with fit "
            "or one call of condition."
        )


def product(model: Distribution, other: Distribution) -> list[Component]:
    """The components of the renormalised product."""
    if numeric := [c.name for own in (model, other) for c in own.schema.columns if c.density]:
        raise ArgumentError(
            f"Models with a density, as for {numeric[0]!r}, cannot be multiplied. To impose rules, use condition."
        )
    others, components, size = aligned(model, other), [], 0
    _require_one_tree(model.schema, model.components, others)
    for theirs in others:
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
    _refuse_theory_atoms("entropy", model)
    within = 0.0
    if model.has_densities:
        for column, chances in zip(model.schema.columns, state_marginals(model, model.event(None)), strict=True):
            if column.density:
                possible = np.flatnonzero(chances[: len(column.cuts) + 1])
                within += float(chances[possible] @ state_entropies(column)[possible])
    if len(model.components) == 1:
        return pairs.entropy(model.components[0].circuit, model.components[0].log_theta) + within
    rows = mixing.sample(model.components, ESTIMATE_ROWS, no_evidence(model.components[0].circuit), rng)
    return within - float(mixing.log_prob(model.components, rows).mean())


def _refuse_theory_atoms(query: str, *models: Distribution) -> None:
    if atoms := [atom for model in models for atom in model.compiled.rules.theory_atoms]:
        raise ArgumentError(
            f"A model whose rules tie columns together, as in {to_text(atoms[0], 80)}, has no exact {query}, because "
            "its circuit holds only part of those rules."
        )


def kl_divergence(model: Distribution, other: Distribution, rng: np.random.Generator) -> float:
    """The divergence: exact between single components, and otherwise a sample mean unless it is infinite."""
    _refuse_theory_atoms("KL divergence", model, other)
    model, other = _on_common_states(model, other)
    theirs = aligned(model, other)
    if is_exact := len(model.components) == len(theirs) == 1:
        _require_one_tree(model.schema, model.components, theirs)
    if model.has_densities:
        ours, others = (marginals(own, model.event(None)) for own in (model, replace(model, components=tuple(theirs))))
        if ((ours > 0) & (others == 0)).any():  # One has a point mass where the other has none.
            return math.inf
    p, q = model.components[0], theirs[0]
    if is_exact:
        return pairs.kl_divergence(p.circuit, p.log_theta, q.circuit, q.log_theta)
    # All components of a model have its support, so one of each decides whether the divergence is finite.
    support = q.circuit
    if support.tree != p.circuit.tree:
        rules = map(model.schema.lower, other.compiled.rules.binding.values())
        support = compile_formulas([*model.schema.domain(), *rules], p.circuit.tree, model.compiled.budget)
    if pairs.kl_divergence(p.circuit, p.log_theta, support, np.zeros(support.n_elements)) == math.inf:
        return math.inf
    rows = mixing.sample(model.components, ESTIMATE_ROWS, no_evidence(model.components[0].circuit), rng)
    return max(0.0, float((mixing.log_prob(model.components, rows) - mixing.log_prob(theirs, rows)).mean()))
