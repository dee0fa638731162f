"""Branches as points, so that half a squared distance estimates the loss from moving a row between two of them.

There is a coordinate for each bit still to come. It is the guide's log-odds for that bit in the branch, corrected
by the residuals of the branch's own rows, which carry whatever the guide is too simple to see.
"""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Singles
from psddlogic.circuits.layered import Level
from psddlogic.jit import kernel
from psddlogic.learning.growth.autoregressive import FORCED, expit
from psddlogic.learning.growth.branches import Branches
from psddlogic.learning.growth.inputs import Foundation

_DIMENSIONS = 64
_LINEAR_SHARE = 0.35


class Geometry:
    """`residuals` holds each real row's events less their probabilities.

    `stiffness` is the precision of the prior that the guide's log-odds are right for a branch.
    """

    def __init__(self, foundation: Foundation, stiffness: float, rng: np.random.Generator) -> None:
        self.guide, self.stiffness = foundation.guide, stiffness
        shares = (foundation.sample.weights / foundation.sample.total).astype(np.float32)
        self.residuals = (foundation.bits != self.guide.common[:, None]).T.astype(np.float32, order="C")
        self.frequency, chances = (shares @ self.residuals).clip(1e-6, 1 - 1e-6), expit(self.guide.logits)
        if foundation.base.tangled:  # A bit that a prime forces still matters, to the choice of that prime.
            chances = np.where(np.abs(self.guide.logits) > FORCED / 2, self.frequency, chances)
        self.residuals -= chances
        self.curvature = np.einsum("r,rj->j", shares, chances * (1 - chances))
        variance = self.frequency * (1 - self.frequency)
        # A shift matters less than the bit's variance suggests, and more than what is left of it in the end.
        scale = (self.curvature * variance) ** 0.25 * rng.choice(np.array([-1, 1], np.float32), len(variance))
        self.linear, self.angular = _LINEAR_SHARE * scale, (1 - _LINEAR_SHARE) * scale / np.sqrt(variance)
        self.anchor = np.log(self.frequency / (1 - self.frequency))

    def advance(self, position: int, ties: Singles) -> None:
        """Keep the average row's log-odds at each bit's frequency, now that it has passed one more bit."""
        self.anchor[position + 1 : position + 1 + len(ties)] -= self.frequency[position] * ties

    def points(self, level: Level, branches: Branches) -> Singles:
        """A point for each branch. Distant bits are folded onto near ones, which random signs make harmless."""
        span, activity = slice(level.low, level.high), self.guide.activity
        # Events still to come dilute the activity so far.
        slope = self.guide.slope[span] * np.exp(np.minimum(activity[level.low] - activity[span], 0))
        by_bit = np.array([slope, self.curvature[span], self.anchor[span], self.linear[span], self.angular[span]])
        by_branch = branches.activity - activity[level.low], branches.masses, branches.real
        points = np.zeros((len(branches.states), min(_DIMENSIONS, -(-len(slope) // 4) * 4)), np.float32)
        _place(points, branches.means, np.array(by_branch, np.float32), by_bit, np.float32(self.stiffness))
        return points


@kernel
def _place(points: Singles, means: Singles, by_branch: Singles, by_bit: Singles, stiffness: np.float32) -> None:
    """Each coordinate mixes the shift in log-odds with the angle `2 arcsin sqrt(p)`, which suits rare events."""
    one, half = np.float32(1), np.float32(0.5)
    for branch in range(len(points)):
        point, activity, mass, real = points[branch], by_branch[0, branch], by_branch[1, branch], by_branch[2, branch]
        for first in range(0, by_bit.shape[1], len(point)):
            logit, residual, slope = means[0, branch, first:], means[1, branch, first:], by_bit[0, first:]
            curvature, anchor = by_bit[1, first:], by_bit[2, first:]
            linear, angular = by_bit[3, first:], by_bit[4, first:]
            for j in range(min(len(point), len(slope))):
                shift = logit[j] + activity * slope[j] + mass * residual[j] / (real * curvature[j] + stiffness)
                # The angle is 2 arctan(y) for y = exp(log-odds / 2), both in rough forms that vectorise.
                y = one + min(max((anchor[j] + shift) * np.float32(1 / 64), -half), half)
                for _ in range(5):
                    y *= y
                angle = np.float32(np.pi) * y * (y + np.float32(0.64)) / (y * (y + np.float32(1.28)) + one)
                point[j] += linear[j] * shift + angular[j] * angle
