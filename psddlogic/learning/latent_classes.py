"""Latent classes of independent bits: a quick, rough model that needs no complete row."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from psddlogic.arrays import Floats, Singles
from psddlogic.learning.sample import Sample
from psddlogic.learning.workers import Deadline

_MOST_STEPS = 60  # The classes only start other methods off, so EM need not converge.
_LEAST_STEPS = 15  # The first steps gain little while the classes are still alike, which is not convergence.
_CONVERGED = 2e-5  # After those, EM stops at a step that gains less than this share of the score.
_PRIOR_ROWS = 2.0  # Average rows added to each class, so that a small class has no probability of 0 or 1.


@dataclass(frozen=True, eq=False)
class LatentClasses:
    """Each class's share, and each bit's probability in each class."""

    shares: Floats
    chances: Floats

    @classmethod
    def fit(cls, sample: Sample, k: int, rng: np.random.Generator, deadline: Deadline) -> LatentClasses:
        """EM on the cells that are known. Only the class is hidden, so missing cells do not slow it."""
        cells, weights = _indicators(sample), sample.weights.astype(np.float32)
        zeros, ones = np.split(weights @ cells + 0.5, 2)
        overall = ones / (zeros + ones)
        # A concentration below 1 puts each row mostly in one class, so the classes start out different.
        memberships = rng.dirichlet(np.full(k, 0.2), len(weights)).astype(np.float32)
        previous = -np.inf
        for step in range(_MOST_STEPS if k > 1 else 1):
            memberships *= weights[:, None]
            zeros, ones = np.split(memberships.T @ cells, 2, axis=1)
            chances = (ones + _PRIOR_ROWS * overall) / (zeros + ones + _PRIOR_ROWS)
            shares = memberships.sum(axis=0, dtype=np.float64) + 0.01
            classes = cls(shares / shares.sum(), chances.astype(np.float64).clip(1e-9, 1 - 1e-9))
            memberships, scores = classes._posterior(cells)
            score = float(scores @ sample.weights)
            if deadline.remaining <= 0 or (step > _LEAST_STEPS and score - previous < _CONVERGED * abs(score)):
                break
            previous = score
        return classes

    def posterior(self, sample: Sample) -> tuple[Singles, Singles]:
        """Each row's probability of being in each class, and its log-likelihood."""
        return self._posterior(_indicators(sample))

    def _posterior(self, cells: Singles) -> tuple[Singles, Singles]:
        logs = np.log(np.concatenate([1 - self.chances, self.chances], axis=1)).astype(np.float32)
        joint = logs @ cells.T + np.log(self.shares).astype(np.float32)[:, None]
        highest = joint.max(axis=0)
        joint = np.exp(np.maximum(joint - highest, -30))
        totals = joint.sum(axis=0)
        return (joint / totals).T, highest + np.log(totals)


def _indicators(sample: Sample) -> Singles:
    """For each row, which bits are known to be zero and then which are known to be one."""
    return np.concatenate([sample.bits == 0, sample.bits == 1], axis=1, dtype=np.float32)
