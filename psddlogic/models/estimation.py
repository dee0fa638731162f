"""Parameter estimation: in closed form on complete rows, and by EM on missing cells and mixtures."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.queries.likelihood import expected_counts, flows
from psddlogic.circuits.queries.logical import satisfiable
from psddlogic.circuits.queries.transform import normalise
from psddlogic.circuits.rows import Rows
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import DataError, plural
from psddlogic.models.components import Component, log_joint, log_prob, normalised
from psddlogic.models.distribution import log_prob_of_numbers
from psddlogic.models.tied.training import screened
from psddlogic.models.training import InvalidRows, announce, invalid_rows_of, require_rows, screen
from psddlogic.models.weighting import Weighting, in_row_order
from psddlogic.tables.encoding import encode_leniently
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.row_values import read_values
from psddlogic.tables.table import Table

MAX_ITERATIONS = 200  # EM usually settles long before.
TOLERANCE = 1e-6  # Nats a row.


class SufficientStatistics(NamedTuple):
    """All that estimation needs of some data.

    A complete row takes one path through a single circuit, so it is only counted. `total` is the weight of all rows,
    `counts` has that of the complete ones at each element, and `hidden` keeps the other rows and their weights for EM.
    `numbers` is the log-likelihood of the numbers given their states, if it was asked for. No parameter changes it.
    """

    total: float
    counts: Floats
    hidden: list[tuple[Rows, Floats]]
    numbers: float = 0.0


def statistics_of(components: Sequence[Component], rows: Rows, weights: Floats) -> SufficientStatistics:
    """The statistics of rows that are not invalid."""
    circuit = components[0].circuit
    counts, counted = np.zeros(circuit.n_elements), np.zeros(rows.n, np.bool_)
    if len(components) == 1:
        counts, counted = flows(circuit, rows, weights)
    hidden = [] if counted.all() else [(rows.take(~counted), weights[~counted])]
    return SufficientStatistics(float(weights.sum()), counts, hidden)


def table_statistics(
    components: Sequence[Component],
    compiled: CompiledRules,
    table: Table,
    weights: Any,
    counts: Any,
    on_invalid: str,
    advice: str | None = None,
    score_numbers: bool = False,
) -> SufficientStatistics:
    """The statistics of a user's table, made a batch at a time unless there are weights or counts."""
    weights, counts = in_row_order("weights", weights, table), in_row_order("counts", counts, table)
    work = partial(_batch_statistics, components, compiled, weights, counts, on_invalid, score_numbers)
    streams = weights is None and counts is None
    total, flow, hidden, invalid_batches = 0.0, np.zeros(components[0].circuit.n_elements), [], []
    numbers = 0.0
    for batch, found_invalid in map_batches(table, work, compiled.schema.names) if streams else [work(table)]:
        total += batch.total
        flow += batch.counts
        hidden += batch.hidden
        numbers += batch.numbers
        invalid_batches.append(found_invalid)
    announce(compiled, table, invalid_batches, on_invalid, advice)
    require_rows(total)
    return SufficientStatistics(total, flow, hidden, numbers)


def _batch_statistics(
    components: Sequence[Component],
    compiled: CompiledRules,
    weights: Any,
    counts: Any,
    on_invalid: str,
    score_numbers: bool,
    batch: Table,
) -> tuple[SufficientStatistics, InvalidRows]:
    if (tied := screened(compiled, batch, on_invalid == "repair")) is not None:
        batch = tied.table
    rows, unreadable = encoded = encode_leniently(batch, schema := compiled.schema)
    numbers = np.zeros(rows.n)
    if score_numbers:
        parts = (read_values(part, schema)[0] for part in batch.batches(schema.names))
        numbers = np.concatenate([log_prob_of_numbers(schema, values) for values in parts])
    is_plain = weights is None and counts is None and not unreadable and tied is None and not compiled.rules.required
    if len(components) == 1 and is_plain:
        flow, counted = flows(components[0].circuit, rows)
        if counted.all():  # The usual case, in which counting has also shown every row to be valid.
            return SufficientStatistics(rows.n, flow, [], numbers.sum()), invalid_rows_of(compiled, encoded, ~counted)
    invalid = ~satisfiable(components[0].circuit, rows)
    given = Weighting.of(weights, counts, rows.n)
    rows, weighting, found_invalid = screen(compiled, encoded, given, invalid, on_invalid, tied)
    statistics = statistics_of(components, rows, weighting.totals)
    if score_numbers and not len(found_invalid.positions):
        statistics = statistics._replace(numbers=float(weighting.totals @ numbers[given.counts > 0]))
    return statistics, found_invalid


def total_log_likelihood(components: Sequence[Component], data: SufficientStatistics) -> float:
    """The weighted sum of the rows' log probabilities."""
    hidden = (weights @ log_prob(components, rows) for rows, weights in data.hidden)
    return float(data.counts @ components[0].log_theta + sum(hidden) + data.numbers)


def estimate(
    components: Sequence[Component],
    data: SufficientStatistics,
    smoothing: float,
    max_iterations: int = MAX_ITERATIONS,
    tolerance: float = TOLERANCE,
) -> tuple[list[Component], list[dict[str, float]]]:
    """The fitted components, and the course of EM, which starts from the given parameters.

    The objective, log-likelihood plus the smoothing's Dirichlet log-prior, never falls.
    """
    if not data.hidden:
        return [_maximise(components[0], data.counts, smoothing)], []
    fitted = list(components)
    course: list[dict[str, float]] = []
    for iteration in range(max_iterations + 1):
        counts, shares, likelihood = _expect(fitted, data)
        prior = smoothing * sum(component.log_theta.sum() + component.log_weight for component in fitted)
        course.append({"iteration": iteration, "log_likelihood": likelihood, "objective": likelihood + prior})
        settled = iteration and course[-1]["objective"] - course[-2]["objective"] <= tolerance * data.total
        if settled or iteration == max_iterations:
            break
        weighted = zip(fitted, counts, np.log(shares + smoothing), strict=True)
        fitted = normalised([_maximise(component, n, smoothing)._replace(log_weight=w) for component, n, w in weighted])
    return fitted, course


def _expect(components: Sequence[Component], data: SufficientStatistics) -> tuple[list[Floats], Floats, float]:
    """The expected counts of each component's elements and of the components, and the log-likelihood."""
    counts = [data.counts.copy(), *(np.zeros(component.circuit.n_elements) for component in components[1:])]
    likelihood = float(data.counts @ components[0].log_theta)
    for rows, weights in data.hidden:
        if len(components) == 1:
            expected, scores = expected_counts(components[0].circuit, components[0].log_theta, rows, weights)
            counts[0] += expected
        else:
            joint = log_joint(components, rows)
            scores = np.logaddexp.reduce(joint)
            for component, component_counts, share in zip(components, counts, np.exp(joint - scores), strict=True):
                component_counts += expected_counts(component.circuit, component.log_theta, rows, weights * share)[0]
        likelihood += float(weights @ scores)
    at_roots = [n[component.circuit.start[-2] :].sum() for component, n in zip(components, counts, strict=True)]
    return counts, np.array(at_roots), likelihood


def _maximise(component: Component, counts: Floats, smoothing: float) -> Component:
    smoothed = counts + smoothing
    if not smoothed.all():
        sizes = np.diff(component.circuit.start)
        smoothed[np.repeat(sizes == 1, sizes)] = 1  # A lone element is certain, whatever its count.
        if unseen := int(np.count_nonzero(smoothed == 0)):
            raise DataError(
                f"Without smoothing, {plural(unseen, 'parameter')} that the rules allow would be zero or undefined, "
                "for lack of rows. Use a smoothing above 0, or a more compressed structure."
            )
    return component._replace(log_theta=normalise(component.circuit, np.log(smoothed)))
