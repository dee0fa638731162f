"""An autoregressive model: a logistic regression of each bit on the earlier bits that can influence it.

It is never returned to the user. It tells growth which branches are alike, and gives the parameters their prior.

It works on events (a bit having its rarer value), so its cost is in proportion to their number. The coefficients share
a prior, a mixture of centred normals whose shares are fitted too (empirical Bayes). So it finds a few large
coefficients or many small ones, whichever the data has, with no penalty to tune.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from psddlogic.arrays import Bits, Flags, Floats, Offsets, Singles
from psddlogic.jit import kernel
from psddlogic.learning.workers import Deadline

FORCED = 1e4  # The log-odds of a value that the rules force: beyond any fitted one, but finite, so sums stay defined.
_SWEEPS = 8  # Of coordinate ascent. The model only directs growth, so it need not converge.
_BLOCK = 64  # Targets fitted together, so that a row's residuals fill a few vector registers.
_VARIANCES = np.array([1e-4, 3e-3, 0.03, 0.3, 3.0, 30.0])  # Of the prior's normals: from no effect to near certainty.
_FIRST_SHARES = np.array([0.6, 0.2, 0.1, 0.07, 0.02, 0.01])  # At first, most coefficients are taken to be negligible.
_SLOPE_PRECISION = 4.0  # Keeps a slope within about 0.5 of the mean slope, unless the rows say otherwise.


@dataclass(frozen=True, eq=False)
class AutoregressiveModel:
    """The log-odds of the event at each position `j`, given the earlier bits.

    They are the sum of an offset from the baseline, `bias[j]`, `coefficients[i, j]` for each earlier event `i`, and
    `slope[j]` times the row's activity.

    Attributes:
        common: Each bit's more frequent value.
        activity: The training rows' mean activity at each position.
        logits: Each training row's log-odds at each position.
    """

    common: Bits
    coefficients: Singles
    bias: Singles
    slope: Singles
    activity: Singles
    logits: Singles


def sigmoid(logits: Singles) -> Singles:
    """The probabilities with these log-odds, never quite 0. Importing SciPy's `expit` would slow a small `learn`."""
    odds = np.negative(logits)
    np.exp(odds.clip(-40, 40, out=odds), out=odds)
    odds += 1
    return np.reciprocal(odds, out=odds)


def fit_autoregressive(
    bits: Bits, weights: Floats, offsets: Singles, influence_end: Offsets, deadline: Deadline
) -> AutoregressiveModel:
    """The model of some rows.

    `bits` and `offsets` are positions by rows. `offsets` are the baseline's log-odds of a one, and are overwritten.
    """
    common = np.array([2 * (weights @ column) > weights.sum() for column in bits], np.int8)
    offsets *= 1 - 2 * common[:, None]
    return _fit(bits, common, weights, offsets.T, influence_end, 1e-3, deadline)


def adapt_autoregressive(
    model: AutoregressiveModel, chosen: Offsets, bits: Bits, weights: Floats, influence_end: Offsets, deadline: Deadline
) -> AutoregressiveModel:
    """The model of the `chosen` training rows: `model`, plus a correction that is shrunk toward zero."""
    change = _fit(bits, model.common, weights, model.logits[chosen], influence_end, 1.0, deadline)
    sums = model.coefficients + change.coefficients, model.bias + change.bias, model.slope + change.slope
    return AutoregressiveModel(model.common, *sums, change.activity, change.logits)


def _fit(
    bits: Bits,
    common: Bits,
    weights: Floats,
    logits: Singles,
    influence_end: Offsets,
    ridge: float,
    deadline: Deadline,
) -> AutoregressiveModel:
    """Coordinate ascent from the given `logits`. `ridge` is the precision of the biases' prior."""
    n, events = len(bits), bits != common[:, None]
    rows = [np.flatnonzero(column) for column in events]
    bounds, members = np.cumsum([0, *map(len, rows)]), np.concatenate(rows)
    spans = [slice(low, min(low + _BLOCK, n)) for low in range(0, n, _BLOCK)]
    counts = _earlier_events(events, influence_end)
    blocks = [
        _Block(span, events[span].T, logits[:, span], counts[span].T, weights, influence_end, ridge) for span in spans
    ]
    shares, slope = _FIRST_SHARES, 0.0
    for sweep in range(_SWEEPS):
        statistics = []
        for block in blocks:
            deadline.check()
            # The first sweep fits no coefficients, so that activity explains what it can before they do.
            statistics.append(block.sweep(bounds, members, shares, slope, with_coefficients=sweep > 0))
        slope = float(np.concatenate([block.slope for block in blocks]).mean())
        shares = _refit_shares(shares, np.concatenate(statistics)) if sweep else shares
    coefficients = np.zeros((n, n), np.float32)
    for span, block in zip(spans, blocks, strict=True):
        coefficients[block.inputs, span] = block.coefficients
    parts = [(b.bias - b.slope * b.mean_activity, b.slope, b.mean_activity, b.logits) for b in blocks]
    return AutoregressiveModel(
        common, coefficients, *(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True))
    )


def _earlier_events(events: Flags, influence_end: Offsets) -> Singles:
    """For each position and row, the number of earlier events that can influence it."""
    counts = np.zeros((len(events) + 1, events.shape[1]), np.float32)
    for position, column in enumerate(events):
        counts[position + 1] += counts[position] + column
        counts[influence_end[position]] -= column
    return counts[:-1]


class _Block:
    """The regressions of a run of neighbouring positions. Arrays are rows by targets."""

    def __init__(
        self,
        span: slice,
        events: Flags,
        logits: Singles,
        counts: Singles,
        weights: Floats,
        influence_end: Offsets,
        ridge: float,
    ) -> None:
        self.events, self.logits, self.activity = events.copy(), logits.copy(), np.log1p(counts.copy())
        self.weights, self.ridge = weights.astype(np.float32), ridge
        self.mean_activity = self.weights @ self.activity / self.weights.sum()
        self.activity -= self.mean_activity
        # Under a weak prior, the bias of a bit that never varies would diverge. It keeps its smoothed offset.
        free = np.abs(self.logits) < FORCED / 2
        self.varies = (free & self.events).any(axis=0) & (free & ~self.events).any(axis=0) | (ridge >= 1)
        # Half a row of each value is added, as in the baseline, so that a few rows do not give an extreme bias.
        seen, rows = self.weights @ (free & self.events), self.weights @ free
        self.smoothing = (0.5 - (seen + 0.5) / (rows + 1)) * (ridge < 1)
        targets = np.arange(span.start, span.stop)
        self.inputs = np.flatnonzero(influence_end[: targets[-1]] > targets[0])
        self.allowed = (self.inputs[:, None] < targets) & (targets < influence_end[self.inputs, None]) & self.varies
        self.coefficients = np.zeros(self.allowed.shape, np.float32)
        self.bias, self.slope = np.zeros((2, len(targets)), np.float32)

    def sweep(
        self, bounds: Offsets, members: Offsets, shares: Floats, usual_slope: float, with_coefficients: bool
    ) -> Singles:
        """One step of iteratively reweighted least squares, which updates every coefficient once.

        The rows with event `i` are `members[bounds[i]:bounds[i + 1]]`. Returns each coefficient's score and precision
        under the likelihood alone, from which the prior is refitted.
        """
        chances = sigmoid(self.logits)
        response = self.events - chances
        # Newton's step overshoots on a surprising event, so such a row is given more curvature than it has.
        curvature = np.maximum(chances * (1 - chances), np.abs(response) / 3)
        curvature += 1e-20
        response /= curvature
        curvature *= self.weights[:, None]
        self.logits += response  # What is left of the response is taken off again below.

        total = np.einsum("rj->j", curvature) + self.ridge
        pull = self.smoothing - self.ridge * self.bias
        shift = (np.einsum("rj,rj->j", curvature, response) + pull) / total * self.varies
        weighted = curvature * self.activity
        centre = np.einsum("rj->j", weighted) / total
        precision = np.maximum(np.einsum("rj,rj->j", weighted, self.activity) - total * centre**2, 0)
        score = np.einsum("rj,rj->j", weighted, response) - shift * centre * total
        step = (score + _SLOPE_PRECISION * (usual_slope - self.slope)) / (precision + _SLOPE_PRECISION)
        step *= self.varies
        self.slope += step
        shift -= step * centre
        response -= self.activity * step

        statistics = np.zeros((*self.coefficients.shape, 2), np.float32)
        if with_coefficients:
            scratch = np.empty((3, len(shift)), np.float32)
            inputs = self.inputs, bounds, members
            _update_coefficients(
                self.coefficients, self.allowed, *inputs, response, curvature, total, shift, shares, statistics, scratch
            )
        self.bias += shift
        response -= shift
        self.logits -= response
        return statistics[self.allowed]


def _refit_shares(shares: Floats, statistics: Singles) -> Floats:
    """The shares of the prior's components that best explain the coefficients' scores, by EM on a sample of them."""
    score, precision = statistics[:: 1 + len(statistics) // 20_000].T.astype(np.float64)
    spread = 1 + precision * _VARIANCES[:, None]
    log_factors = (score**2 * _VARIANCES[:, None] / spread - np.log(spread)) / 2
    factors = np.exp(np.maximum(log_factors - log_factors.max(axis=0), -60))
    for _ in range(30):
        shares = shares * (factors @ (1 / (shares @ factors))) + 0.1
        shares /= shares.sum()
    return shares


@kernel
def _update_coefficients(
    coefficients: Singles,
    allowed: Flags,
    inputs: Offsets,
    bounds: Offsets,
    members: Offsets,
    response: Singles,
    curvature: Singles,
    total: Singles,
    shift: Singles,
    shares: Floats,
    statistics: Singles,
    scratch: Singles,
) -> None:
    """Set each coefficient to its posterior mean given the others, with `shift` keeping each bias at its optimum."""
    width = len(shift)
    gradient, mass, steps = scratch[0], scratch[1], scratch[2]
    for i in range(len(inputs)):
        rows = members[bounds[inputs[i]] : bounds[inputs[i] + 1]]
        for j in range(width):
            gradient[j] = mass[j] = steps[j] = 0
        for row in rows:
            for j in range(width):
                gradient[j] += curvature[row, j] * response[row, j]
                mass[j] += curvature[row, j]
        for j in range(width):
            if not allowed[i, j]:
                continue
            precision = max(mass[j] * (1.0 - mass[j] / total[j]), 1e-4 * mass[j])
            score = gradient[j] - mass[j] * shift[j] + precision * coefficients[i, j]
            statistics[i, j, 0], statistics[i, j, 1] = score, precision
            widest = 1 / (precision + 1 / _VARIANCES[-1])
            odds = variance = 0.0
            for k in range(len(shares)):
                posterior = 1 / (precision + 1 / _VARIANCES[k])
                factor = shares[k] * math.sqrt(posterior / _VARIANCES[k])
                factor *= math.exp(score * score * (posterior - widest) / 2)
                odds += factor
                variance += factor * posterior
            steps[j] = score * variance / odds - coefficients[i, j]
            coefficients[i, j] += steps[j]
            shift[j] -= steps[j] * mass[j] / total[j]
        for row in rows:
            for j in range(width):
                response[row, j] -= steps[j]
