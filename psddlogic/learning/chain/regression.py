"""Additive regressions on coded columns. Each column adds a row of a table of effects, chosen by its code.

Coefficients have normal priors, with a variance for each block of features that the data chooses (empirical Bayes, by
MacKay's updates). So a column that says nothing gets no effect, and there is no penalty to tune.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Floats, Indices, Offsets, Singles, sum_by
from psddlogic.jit import kernel
from psddlogic.learning.chain.effects import best_effects, first_lines, outputs, places_of, scatter
from psddlogic.learning.chain.features import Coding
from psddlogic.learning.chain.interactions import USUAL, Effort, Interaction, Pairs

_PRIOR_UPDATES = 3
_MOST_VARIANCE = 30.0  # Of a coefficient of log-odds. More would only say "never" with more zeros.
_MOST_STATE_STEPS = 10
_MEMORY, _MOST_STEPS = 8, 30  # The steps that L-BFGS remembers, and takes.
_CONVERGED = 2e-4  # Nats a row. The fit stops at a step that gains less.


class Prior(NamedTuple):
    """Coefficients are `basis @ z`, where `z` is standard normal. The features of `z` are uncorrelated, and
    `spread` has their sums of squares."""

    basis: Floats
    spread: Floats


@dataclass(frozen=True, eq=False)
class Design:
    """The earlier columns of some rows: a line of `codes` for each, and the `covariance` of their features."""

    codings: list[Coding]
    codes: Offsets
    weights: Floats
    products: Floats
    effort: Effort = USUAL

    @cached_property
    def n_lines(self) -> int:
        """The number of lines in a table of effects."""
        return int(first_lines(self.codings)[-1]) + 1

    @cached_property
    def places(self) -> Indices:
        """For each row and column, its line in that table."""
        return places_of(self.codings, self.codes)

    @cached_property
    def _features(self) -> list[tuple[slice, slice, Floats]]:
        starts = first_lines(self.codings)
        ends = np.cumsum([0, *(coding.features.shape[1] for coding in self.codings)])
        return [
            (slice(*starts[i : i + 2]), slice(*ends[i : i + 2]), coding.features)
            for i, coding in enumerate(self.codings)
        ]

    def effects(self, coefficients: Floats, intercept: Floats) -> Singles:
        """The table of effects that coefficients give."""
        parts = [features @ coefficients[span] for _, span, features in self._features]
        return np.vstack([*parts, intercept]).astype(np.float32)

    def scores(self, totals: Floats) -> Floats:
        """The products of the features with residuals, given the totals of those for each line."""
        return np.vstack([totals[:0], *(features.T @ totals[lines] for lines, _, features in self._features)])

    def totals(self, values: Floats) -> Floats:
        """For each line, the weighted sums of some columns of values over its rows."""
        totals = np.zeros((self.n_lines, values.shape[1]), np.float32)
        scatter(self.places, (values * self.weights[:, None]).astype(np.float32), totals)
        return totals.astype(np.float64)

    def prior(self, scores: Floats, curvatures: Floats, most: float) -> Prior:
        """The prior that best explains the scores of some targets, each with its mean curvature."""
        sizes = [block.shape[1] for coding in self.codings for block in coding.blocks]
        blocks, variances = np.arange(len(sizes)).repeat(sizes), np.full(len(sizes), most / 30)
        for update in range(_PRIOR_UPDATES + 1):
            scale = np.sqrt(variances)[blocks]
            spread, vectors = np.linalg.eigh(self.products * scale * scale[:, None])
            prior = Prior(vectors * scale[:, None], spread.clip(0))
            if update < _PRIOR_UPDATES:
                shrinkage = 1 / (1 + np.outer(prior.spread, curvatures))
                squares = ((prior.basis @ (prior.basis.T @ scores * shrinkage)) ** 2).sum(axis=1)
                determined = vectors**2 @ (1 - shrinkage).sum(axis=1)
                variances = (sum_by(blocks, squares) / (sum_by(blocks, determined) + 1e-9)).clip(1e-12, most)
        return prior

    def state_effects(self, residuals: NDArray[Any], curvatures: NDArray[Any]) -> Singles | None:
        """Effects of the single states of the one column that most needs them beyond its features, if any does."""
        gradient, precision = self.totals(residuals), self.totals(curvatures)
        lacking = [lines for lines, _, features in self._features if len(features) > features.shape[1]]
        best = best_effects([(gradient[lines], precision[lines]) for lines in lacking])
        if best is None:
            return None
        effects = np.zeros(gradient.shape, np.float32)
        effects[lacking[best.table]] = best.effects
        return effects

    def sizes(self, effects: Singles) -> Floats:
        """For each column, the sum of the squares of its effects over the rows."""
        squares = [
            coding.counts @ (effects[lines] - np.average(effects[lines], axis=0, weights=coding.counts)) ** 2
            for (lines, _, _), coding in zip(self._features, self.codings, strict=True)
        ]
        return np.array([square.sum() for square in squares])

    @cached_property
    def pairs(self) -> Pairs:
        """The search for interactions among the columns."""
        return Pairs(self.codings, self.codes, self.weights, self.effort)


def fit_linear(design: Design, target: Floats, robust: bool) -> tuple[Singles, list[Interaction], Floats]:
    """The effects on a number, the interactions, and the residuals. If `robust`, far residuals are clipped (Huber)."""
    weights = design.weights
    mean = np.average(target, weights=weights)
    variance = np.average((target - mean) ** 2, weights=weights) + 1e-12
    scores = design.scores(design.totals((target - mean)[:, None]))
    explained = scores[:, 0] @ np.linalg.solve(design.products + np.eye(len(scores)), scores[:, 0])
    n = weights.sum()
    noise = max(
        (n * variance - explained) / max(n - len(scores), n / 4), 1e-6 * variance, variance * (n < 2 * len(scores))
    )
    prior, working = design.prior(scores / noise, np.array([1 / noise]), 10 * variance), target
    for _ in range(4 if robust else 1):
        mean = np.average(working, weights=weights)
        scores = prior.basis.T @ design.scores(design.totals((working - mean)[:, None]))
        effects = design.effects(prior.basis @ (scores / (noise + prior.spread[:, None])), np.array([mean]))
        residuals = target - outputs(design.places, effects)[:, 0]
        limit = 3 * np.average(np.abs(residuals), weights=weights) if robust else np.inf
        working = target - residuals + residuals.clip(-limit, limit)

    def working_residuals() -> tuple[Floats, Floats]:
        near = residuals.clip(-limit, limit)[:, None]
        precision = 1 / (np.average(near[:, 0] ** 2, weights=weights) + 1e-6 * variance)
        return near * precision, np.full(near.shape, precision)

    for _ in range(3):
        if (more := design.state_effects(*working_residuals())) is None:
            break
        effects += more
        residuals = target - outputs(design.places, effects)[:, 0]
    interactions = []
    for interaction in design.pairs.interactions(design.sizes(effects), working_residuals):
        interactions.append(interaction)
        residuals -= design.pairs.of_rows(interaction)[:, 0]
    return effects, interactions, residuals


def fit_softmax(design: Design, groups: Offsets, offsets: Singles) -> tuple[Singles, list[Interaction], Singles]:
    """The effects on the log-odds of some groups, the interactions, and the rows' probabilities.

    Each row's log-odds start from its `offsets`, which are overwritten.
    """
    weights, chances, n = design.weights, np.empty_like(offsets), design.weights.sum()
    totals, singles = np.empty((design.n_lines, offsets.shape[1]), np.float32), weights.astype(np.float32)

    def evaluate(effects: Singles) -> float:
        totals[:] = 0
        return _softmax(design.places, effects, offsets, groups, singles, chances, totals)

    evaluate(np.zeros_like(totals))
    curvatures = singles @ (chances * (1 - chances)) / n + 1e-9
    prior = design.prior(design.scores(totals.astype(np.float64)), curvatures, _MOST_VARIANCE)
    # In these coordinates the curvature at the start is about one in every direction. The last is the intercept.
    spread = np.append(prior.spread, n)
    scale = (1 + np.outer(spread, curvatures)) ** -0.5

    def effects_at(point: Floats) -> Singles:
        z = point * scale
        return design.effects(prior.basis @ z[:-1], z[-1])

    def loss(point: Floats) -> tuple[float, Floats]:
        value, z = evaluate(effects_at(point)), point * scale
        z[-1] /= _MOST_VARIANCE
        scores = np.vstack([prior.basis.T @ design.scores(totals.astype(np.float64)), totals[-1]])
        return value + float((z * point * scale).sum()) / 2, (z - scores) * scale

    effects = effects_at(_minimise(loss, np.zeros_like(scale), _CONVERGED * n))
    value = evaluate(effects)

    def working_residuals() -> tuple[Singles, Singles]:
        residuals = -chances
        residuals[np.arange(len(groups)), groups] += 1
        # Newton's step overshoots on a surprising row, so such a row is given more curvature than it has.
        return residuals, np.maximum(chances * (1 - chances), np.abs(residuals) / 4)

    for _ in range(_MOST_STATE_STEPS):
        if (more := design.state_effects(*working_residuals())) is None:
            break
        if (after := evaluate(effects + more)) > value:
            evaluate(effects)
            break
        effects, gain, value = effects + more, value - after, after
        if gain < _CONVERGED * n:
            break
    interactions = []
    for interaction in design.pairs.interactions(design.sizes(effects * np.sqrt(curvatures)), working_residuals):
        offsets += design.pairs.of_rows(interaction)
        if (after := evaluate(effects)) > value:
            break
        interactions.append(interaction)
        value = after
    return effects, interactions, chances


def _minimise(loss: Callable[[Floats], tuple[float, Floats]], point: Floats, enough: float) -> Floats:
    """L-BFGS. Importing SciPy's would take longer than learning from a small table."""
    value, gradient = loss(point)
    steps: list[tuple[Floats, Floats, float]] = []
    for _ in range(_MOST_STEPS):
        direction, shares = -gradient, []
        for step, change, product in reversed(steps):
            shares.append(np.vdot(step, direction) / product)
            direction -= shares[-1] * change
        if steps:
            direction *= steps[-1][2] / np.vdot(steps[-1][1], steps[-1][1])
        for (step, change, product), share in zip(steps, reversed(shares), strict=True):
            direction += (share - np.vdot(change, direction) / product) * step
        for _ in range(8):
            after, following = loss(point + direction)
            if after <= value:
                break
            direction /= 3
        else:
            break
        if (product := float(np.vdot(direction, following - gradient))) > 0:
            steps = [*steps[1 - _MEMORY :], (direction, following - gradient, product)]
        point, gain, value, gradient = point + direction, value - after, after, following
        if gain < enough and len(steps) != 1:
            break
    return point


@kernel
def _softmax(
    places: Indices,
    effects: Singles,
    offsets: Singles,
    groups: Offsets,
    weights: Singles,
    chances: Singles,
    totals: Singles,
) -> float:
    """Fill in each row's probabilities and each line's total residuals, and return minus the log-likelihood."""
    loss, last, width = 0.0, len(effects) - 1, chances.shape[1]
    terms = np.empty(width, np.float32)
    for row in range(len(places)):
        for k in range(width):
            terms[k] = offsets[row, k] + effects[last, k]
        for column in range(places.shape[1]):
            line = np.uint32(places[row, column])
            for k in range(width):
                terms[k] += effects[line, k]
        high, total, seen = terms[0], np.float32(0), terms[groups[row]]
        for k in range(width):
            high = max(high, terms[k])
        for k in range(width):
            terms[k] = math.exp(max(terms[k] - high, np.float32(-30)))
            total += terms[k]
        loss += weights[row] * (math.log(total) + high - seen)
        inverse = np.float32(1) / total
        for k in range(width):
            chances[row, k] = terms[k] * inverse
            terms[k] = -weights[row] * chances[row, k]
        terms[groups[row]] += weights[row]
        for k in range(width):
            totals[last, k] += terms[k]
        for column in range(places.shape[1]):
            line = np.uint32(places[row, column])
            for k in range(width):
                totals[line, k] += terms[k]
    return loss
