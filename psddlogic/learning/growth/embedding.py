"""Branches as points, such that half a squared distance estimates the loss from moving a row between two of them.

Two branches can merge cheaply if they predict the later bits alike, so a point has a coordinate for each later bit. It
comes from the bit's log-odds in the branch: the autoregressive model's mean prediction, corrected by the residuals of
the branch's real rows. The residuals carry what that model cannot express, such as interactions.

For two close probabilities `p`, the Kullback-Leibler divergence is about half the squared difference in either of two
coordinates: the log-odds times `sqrt(p (1 - p))`, or the angle `2 arcsin sqrt(p)`. For distant ones they disagree. The
log-odds overrate a difference between two tiny probabilities, and the angle underrates a confident mistake. So a
coordinate is a weighted mean of both.
"""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Singles
from psddlogic.circuits.layered import Level
from psddlogic.jit import kernel
from psddlogic.learning.growth.autoregressive import FORCED, sigmoid
from psddlogic.learning.growth.branches import Branches
from psddlogic.learning.growth.inputs import GrowthInputs

_DIMENSIONS = 64  # The most coordinates. Clustering takes time in proportion, and fewer make distances noisier.
_LINEAR_SHARE = 0.35  # The weight of the log-odds in a coordinate. The angle has the rest.
# `2 arctan(y)` is about `pi y (y + c) / (y^2 + 2 c y + 1)`. With `c` near `2 / pi`, the slope is right at 0.
_ARCTAN = 0.64


class BranchEmbedding:
    """Turns branches into points. Arrays have an entry for each position.

    Attributes:
        precision: The precision of the prior that the model's log-odds are right for a branch. The higher it is,
            the more rows a branch needs before its residuals count.
        residuals: For each real row, its events less their predicted probabilities.
        frequency: The share of the real rows that have the event.
        curvature: The mean of `p (1 - p)` over the predictions, which is a row's Fisher information on the log-odds.
        linear: The factor of the log-odds in a coordinate.
        angular: The factor of the angle.
        intercept: What to add to a branch's shift in log-odds to get the log-odds themselves.
    """

    def __init__(self, inputs: GrowthInputs, precision: float, rng: np.random.Generator) -> None:
        self.autoregressive, self.precision = inputs.autoregressive, precision
        shares = (inputs.sample.weights / inputs.sample.total).astype(np.float32)
        self.residuals = (inputs.bits != self.autoregressive.common[:, None]).T.astype(np.float32, order="C")
        self.frequency, chances = (shares @ self.residuals).clip(1e-6, 1 - 1e-6), sigmoid(self.autoregressive.logits)
        if inputs.base.has_compound_primes:  # A bit that a prime forces still matters, to the choice of that prime.
            chances = np.where(np.abs(self.autoregressive.logits) > FORCED / 2, self.frequency, chances)
        self.residuals -= chances
        self.curvature = np.einsum("r,rj->j", shares, chances * (1 - chances))
        variance = self.frequency * (1 - self.frequency)
        # The `p (1 - p)` that applies part-way down lies between `variance`, with no earlier bit known, and
        # `curvature`, with all known. This is the root of their geometric mean, with a random sign for `points`.
        scale = (self.curvature * variance) ** 0.25 * rng.choice(np.array([-1, 1], np.float32), len(variance))
        self.linear, self.angular = _LINEAR_SHARE * scale, (1 - _LINEAR_SHARE) * scale / np.sqrt(variance)
        self.intercept = np.log(self.frequency / (1 - self.frequency))

    def advance(self, position: int, coefficients: Singles) -> None:
        """Move past a bit, whose coefficients now count in the shifts. Their mean effect leaves the intercepts."""
        self.intercept[position + 1 : position + 1 + len(coefficients)] -= self.frequency[position] * coefficients

    def points(self, level: Level, branches: Branches) -> Singles:
        """A point for each branch, with a multiple of four coordinates.

        With more than `_DIMENSIONS` later bits, several are added into one coordinate. Their random signs keep squared
        distances right on average, as in feature hashing.
        """
        span, activity = slice(level.low, level.high), self.autoregressive.activity
        # Activity is a logarithm, so a difference in it now is smaller by the time that more events have been added.
        slope = self.autoregressive.slope[span] * np.exp(np.minimum(activity[level.low] - activity[span], 0))
        by_bit = np.array([slope, self.curvature[span], self.intercept[span], self.linear[span], self.angular[span]])
        by_branch = branches.activity - activity[level.low], branches.masses, branches.real
        points = np.zeros((len(branches.nodes), min(_DIMENSIONS, -(-len(slope) // 4) * 4)), np.float32)
        _embed(points, branches.means, np.array(by_branch, np.float32), by_bit, np.float32(self.precision))
        return points


@kernel
def _embed(points: Singles, means: Singles, by_branch: Singles, by_bit: Singles, precision: np.float32) -> None:
    """Add each later bit's term to each branch's point. `points` builds the rows of `by_branch` and `by_bit`."""
    one, half = np.float32(1), np.float32(0.5)
    for branch in range(len(points)):
        point, activity, mass, real = points[branch], by_branch[0, branch], by_branch[1, branch], by_branch[2, branch]
        for first in range(0, by_bit.shape[1], len(point)):
            logit, residual, slope = means[0, branch, first:], means[1, branch, first:], by_bit[0, first:]
            curvature, intercept = by_bit[1, first:], by_bit[2, first:]
            linear, angular = by_bit[3, first:], by_bit[4, first:]
            for j in range(min(len(point), len(slope))):
                # The last term is one Newton step from the model's log-odds toward the branch's real rows.
                shift = logit[j] + activity * slope[j] + mass * residual[j] / (real * curvature[j] + precision)
                # The angle is 2 arctan(y), where y = exp(x / 2) for log-odds x. Both functions are approximated so
                # that the loop vectorises: y is (1 + x / 64) ** 32, with x clipped to 32 either way.
                y = one + min(max((intercept[j] + shift) * np.float32(1 / 64), -half), half)
                for _ in range(5):
                    y *= y
                angle = np.float32(np.pi) * y * (y + np.float32(_ARCTAN)) / (y * (y + np.float32(2 * _ARCTAN)) + one)
                point[j] += linear[j] * shift + angular[j] * angle
