"""The guide: a logistic regression of each bit on the earlier bits that can influence it.

It works on events, a bit's rarer value, so that sparse and dense data both cost in proportion to their events.
The ties between bits share a prior that is itself learned, a mixture of centred normals. It finds a few strong
ties or many faint ones, whichever the data has, with nothing to tune.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from psddlogic.arrays import Bits, Flags, Floats, Offsets, Singles
from psddlogic.jit import kernel
from psddlogic.learning.workers import Deadline

FORCED = 1e4  # The log-odds that stand for a value that the rules force.
_SWEEPS = 8
_BLOCK = 64  # Targets fitted together, so that a row's residuals fill a few vector registers.
_VARIANCES = np.array([1e-4, 3e-3, 0.03, 0.3, 3.0, 30.0])
_FIRST_SHARES = np.array([0.6, 0.2, 0.1, 0.07, 0.02, 0.01])
_SLOPE_PRECISION = 4.0


@dataclass(frozen=True, eq=False)
class Guide:
    """The log-odds of event `j` are an offset, plus `bias[j]`, plus `ties[i, j]` for each earlier event `i`,
    plus `slope[j]` times the activity: the logarithm of one more than the number of those events.

    `common` is each bit's other value, `activity` its mean activity, and `logits` each training row's log-odds.
    """

    common: Bits
    ties: Singles
    bias: Singles
    slope: Singles
    activity: Singles
    logits: Singles


def expit(logits: Singles) -> Singles:
    """The probabilities with these log-odds, quickly and in single precision."""
    odds = np.negative(logits)
    np.exp(odds.clip(-40, 40, out=odds), out=odds)
    odds += 1
    return np.reciprocal(odds, out=odds)


def fit_guide(bits: Bits, weights: Floats, offsets: Singles, reach: Offsets, deadline: Deadline) -> Guide:
    """The guide of some rows. `bits` and `offsets`, the log-odds of a one, are positions by rows."""
    common = np.array([2 * (weights @ column) > weights.sum() for column in bits], np.int8)
    offsets *= 1 - 2 * common[:, None]
    return _fit(bits, common, weights, offsets.T, reach, 1e-3, deadline)


def adapt_guide(
    guide: Guide, chosen: Offsets, bits: Bits, weights: Floats, reach: Offsets, deadline: Deadline
) -> Guide:
    """The guide of the `chosen` training rows, which departs from that of them all as far as they warrant."""
    change = _fit(bits, guide.common, weights, guide.logits[chosen], reach, 1.0, deadline)
    sums = guide.ties + change.ties, guide.bias + change.bias, guide.slope + change.slope
    return Guide(guide.common, *sums, change.activity, change.logits)


def _fit(
    bits: Bits,
    common: Bits,
    weights: Floats,
    logits: Singles,
    reach: Offsets,
    ridge: float,
    deadline: Deadline,
) -> Guide:
    """Coordinate ascent from the given `logits`. `ridge` is the precision of the biases' prior."""
    n, events = len(bits), bits != common[:, None]
    rows = [np.flatnonzero(column) for column in events]
    bounds, members = np.cumsum([0, *map(len, rows)]), np.concatenate(rows)
    spans = [slice(low, min(low + _BLOCK, n)) for low in range(0, n, _BLOCK)]
    counts = _earlier_events(events, reach)
    blocks = [_Block(span, events[span].T, logits[:, span], counts[span].T, weights, reach, ridge) for span in spans]
    shares, slope = _FIRST_SHARES, 0.0
    for sweep in range(_SWEEPS):
        evidence = []
        for block in blocks:
            deadline.check()
            # The first sweep fits no ties, so that activity explains what it can before they do.
            evidence.append(block.sweep(bounds, members, shares, slope, with_ties=sweep > 0))
        slope = float(np.concatenate([block.slope for block in blocks]).mean())
        shares = _refit_shares(shares, np.concatenate(evidence)) if sweep else shares
    ties = np.zeros((n, n), np.float32)
    for span, block in zip(spans, blocks, strict=True):
        ties[block.inputs, span] = block.ties
    parts = [(b.bias - b.slope * b.mean_activity, b.slope, b.mean_activity, b.logits) for b in blocks]
    return Guide(common, ties, *(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


def _earlier_events(events: Flags, reach: Offsets) -> Singles:
    """For each position and row, the number of events that reach it."""
    counts = np.zeros((len(events) + 1, events.shape[1]), np.float32)
    for position, column in enumerate(events):
        counts[position + 1] += counts[position] + column
        counts[reach[position]] -= column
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
        reach: Offsets,
        ridge: float,
    ) -> None:
        self.events, self.logits, self.activity = events.copy(), logits.copy(), np.log1p(counts.copy())
        self.weights, self.ridge = weights.astype(np.float32), ridge
        self.mean_activity = self.weights @ self.activity / self.weights.sum()
        self.activity -= self.mean_activity
        # With no prior to hold it, a bit that never varies keeps its offset, which is smoothed already.
        free = np.abs(self.logits) < FORCED / 2
        self.varies = (free & self.events).any(axis=0) & (free & ~self.events).any(axis=0) | (ridge >= 1)
        # Half a row of each value, as the offsets had, keeps a few rows from making the bias too sure.
        seen, rows = self.weights @ (free & self.events), self.weights @ free
        self.smoothing = (0.5 - (seen + 0.5) / (rows + 1)) * (ridge < 1)
        targets = np.arange(span.start, span.stop)
        self.inputs = np.flatnonzero(reach[: targets[-1]] > targets[0])
        self.allowed = (self.inputs[:, None] < targets) & (targets < reach[self.inputs, None]) & self.varies
        self.ties = np.zeros(self.allowed.shape, np.float32)
        self.bias, self.slope = np.zeros((2, len(targets)), np.float32)

    def sweep(self, bounds: Offsets, members: Offsets, shares: Floats, usual_slope: float, with_ties: bool) -> Singles:
        """Update every coefficient once. Returns each tie's score and precision, before its prior."""
        chances = expit(self.logits)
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

        evidence = np.zeros((*self.ties.shape, 2), np.float32)
        if with_ties:
            space = np.empty((3, len(shift)), np.float32)
            inputs = self.inputs, bounds, members
            _update_ties(self.ties, self.allowed, *inputs, response, curvature, total, shift, shares, evidence, space)
        self.bias += shift
        response -= shift
        self.logits -= response
        return evidence[self.allowed]


def _refit_shares(shares: Floats, evidence: Singles) -> Floats:
    """The shares of the prior's components that best explain the ties' scores, by EM on a sample of them."""
    score, precision = evidence[:: 1 + len(evidence) // 20_000].T.astype(np.float64)
    spread = 1 + precision * _VARIANCES[:, None]
    log_factors = (score**2 * _VARIANCES[:, None] / spread - np.log(spread)) / 2
    factors = np.exp(np.maximum(log_factors - log_factors.max(axis=0), -60))
    for _ in range(30):
        shares = shares * (factors @ (1 / (shares @ factors))) + 0.1
        shares /= shares.sum()
    return shares


@kernel
def _update_ties(
    ties: Singles,
    allowed: Flags,
    inputs: Offsets,
    bounds: Offsets,
    members: Offsets,
    response: Singles,
    curvature: Singles,
    total: Singles,
    shift: Singles,
    shares: Floats,
    evidence: Singles,
    space: Singles,
) -> None:
    """Set each tie to its posterior mean given the others, with `shift` keeping each bias at its optimum."""
    width = len(shift)
    gradient, mass, steps = space[0], space[1], space[2]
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
            score = gradient[j] - mass[j] * shift[j] + precision * ties[i, j]
            evidence[i, j, 0], evidence[i, j, 1] = score, precision
            widest = 1 / (precision + 1 / _VARIANCES[-1])
            odds = variance = 0.0
            for k in range(len(shares)):
                posterior = 1 / (precision + 1 / _VARIANCES[k])
                factor = shares[k] * math.sqrt(posterior / _VARIANCES[k])
                factor *= math.exp(score * score * (posterior - widest) / 2)
                odds += factor
                variance += factor * posterior
            steps[j] = score * variance / odds - ties[i, j]
            ties[i, j] += steps[j]
            shift[j] -= steps[j] * mass[j] / total[j]
        for row in rows:
            for j in range(width):
                response[row, j] -= steps[j]
