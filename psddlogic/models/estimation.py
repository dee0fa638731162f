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
from psddlogic.models.training import Breaches, announce, breaches_of, require_rows, screen
from psddlogic.models.weighting import Weighting
from psddlogic.tables.encoding import encode_leniently
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Table

MAX_ITERATIONS = 200
TOLERANCE = 1e-6  # Nats a row.


class Tally(NamedTuple):
    """All that estimation needs of some data.

    A complete row takes one path through a single circuit, so it is only counted. Other rows are kept for EM.
    """

    total: float
    counts: Floats
    hidden: list[tuple[Rows, Floats]]


def tally(parts: Sequence[Component], rows: Rows, weights: Floats) -> Tally:
    """The tally of rows that are not invalid."""
    circuit = parts[0].circuit
    counts, counted = np.zeros(circuit.n_elements), np.zeros(rows.n, np.bool_)
    if len(parts) == 1:
        counts, counted = flows(circuit, rows, weights)
    hidden = [] if counted.all() else [(rows.take(~counted), weights[~counted])]
    return Tally(float(weights.sum()), counts, hidden)


def tally_table(
    parts: Sequence[Component],
    compiled: CompiledRules,
    table: Table,
    weights: Any,
    counts: Any,
    on_invalid: str,
    advice: str | None = None,
) -> Tally:
    """The tally of a user's table, made a batch at a time unless there are weights or counts."""
    work = partial(_tally_batch, parts, compiled, weights, counts, on_invalid)
    streams = weights is None and counts is None
    total, flow, hidden, breaches = 0.0, np.zeros(parts[0].circuit.n_elements), [], []
    for batch, breach in map_batches(table, work, compiled.schema.names) if streams else [work(table)]:
        total += batch.total
        flow += batch.counts
        hidden += batch.hidden
        breaches.append(breach)
    announce(compiled, table, breaches, on_invalid, advice)
    require_rows(total)
    return Tally(total, flow, hidden)


def _tally_batch(
    parts: Sequence[Component], compiled: CompiledRules, weights: Any, counts: Any, on_invalid: str, batch: Table
) -> tuple[Tally, Breaches]:
    rows, unreadable = encoded = encode_leniently(batch, compiled.schema)
    if len(parts) == 1 and weights is None and counts is None and not unreadable:
        flow, counted = flows(parts[0].circuit, rows)
        if counted.all():  # The usual case, in which counting has also shown every row to be valid.
            return Tally(rows.n, flow, []), breaches_of(compiled, encoded, ~counted)
    invalid = ~satisfiable(parts[0].circuit, rows)
    rows, weighting, breaches = screen(compiled, encoded, Weighting.of(weights, counts, rows.n), invalid, on_invalid)
    return tally(parts, rows, weighting.totals), breaches


def total_log_likelihood(parts: Sequence[Component], data: Tally) -> float:
    """The weighted sum of the rows' log probabilities."""
    hidden = (weights @ log_prob(parts, rows) for rows, weights in data.hidden)
    return float(data.counts @ parts[0].log_theta + sum(hidden))


def estimate(
    parts: Sequence[Component],
    data: Tally,
    smoothing: float,
    max_iterations: int = MAX_ITERATIONS,
    tolerance: float = TOLERANCE,
) -> tuple[list[Component], list[dict[str, float]]]:
    """The fitted parts, and the course of EM, which starts from the given parameters.

    The objective, log-likelihood plus the smoothing's Dirichlet log-prior, never falls.
    """
    if not data.hidden:
        return [_maximise(parts[0], data.counts, smoothing)], []
    fitted = list(parts)
    course: list[dict[str, float]] = []
    for iteration in range(max_iterations + 1):
        counts, shares, likelihood = _expect(fitted, data)
        prior = smoothing * sum(part.log_theta.sum() + part.log_weight for part in fitted)
        course.append({"iteration": iteration, "log_likelihood": likelihood, "objective": likelihood + prior})
        settled = iteration and course[-1]["objective"] - course[-2]["objective"] <= tolerance * data.total
        if settled or iteration == max_iterations:
            break
        weighted = zip(fitted, counts, np.log(shares + smoothing), strict=True)
        fitted = normalised([_maximise(part, n, smoothing)._replace(log_weight=w) for part, n, w in weighted])
    return fitted, course


def _expect(parts: Sequence[Component], data: Tally) -> tuple[list[Floats], Floats, float]:
    """The expected counts of each part's elements and of the parts, and the log-likelihood."""
    counts = [data.counts.copy(), *(np.zeros(part.circuit.n_elements) for part in parts[1:])]
    likelihood = float(data.counts @ parts[0].log_theta)
    for rows, weights in data.hidden:
        if len(parts) == 1:
            expected, scores = expected_counts(parts[0].circuit, parts[0].log_theta, rows, weights)
            counts[0] += expected
        else:
            joint = log_joint(parts, rows)
            scores = np.logaddexp.reduce(joint)
            for part, part_counts, share in zip(parts, counts, np.exp(joint - scores), strict=True):
                part_counts += expected_counts(part.circuit, part.log_theta, rows, weights * share)[0]
        likelihood += float(weights @ scores)
    at_roots = [n[part.circuit.start[-2] :].sum() for part, n in zip(parts, counts, strict=True)]
    return counts, np.array(at_roots), likelihood


def _maximise(part: Component, counts: Floats, smoothing: float) -> Component:
    smoothed = counts + smoothing
    if not smoothed.all():
        sizes = np.diff(part.circuit.start)
        smoothed[np.repeat(sizes == 1, sizes)] = 1  # A lone element is certain, whatever its count.
        if unseen := int(np.count_nonzero(smoothed == 0)):
            raise DataError(
                f"Without smoothing, {plural(unseen, 'parameter')} that the rules allow would be zero or undefined, "
                "for lack of rows. Use a smoothing above 0, or a more compressed structure."
            )
    return part._replace(log_theta=normalise(part.circuit, np.log(smoothed)))
