"""What all candidates on one vtree share: the compiled rules, the rows' routes through them, and the guide."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from psddlogic.arrays import Bits, Floats, Offsets, Singles
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.layered import LayeredCircuit, Level
from psddlogic.learning.growth.autoregressive import FORCED, Guide, adapt_guide, fit_guide
from psddlogic.learning.growth.baseline import baseline
from psddlogic.learning.sample import Sample
from psddlogic.learning.workers import Deadline


@dataclass(frozen=True, eq=False)
class Foundation:
    """`routes` and `log_theta`, the baseline's parameters, have an array for each level of `base`.

    `bits` holds the complete rows of `sample`, as positions by rows.
    """

    base: LayeredCircuit
    sample: Sample
    bits: Bits
    routes: list[Offsets]
    log_theta: list[Floats]
    guide: Guide

    @classmethod
    def lay(cls, circuit: Circuit, sample: Sample, deadline: Deadline) -> Foundation:
        """Route the rows through the compiled rules, and fit the baseline and then the guide."""
        base = LayeredCircuit.of(circuit)
        bits = base.arrange(sample.rows)
        routes = base.route(bits)
        log_theta = baseline(base, base.counts(routes, sample.weights))
        offsets = np.empty(bits.shape, np.float32)
        for level, log_shares, options in zip(base.levels, log_theta, routes, strict=True):
            if level.left is None:
                offsets[level.low] = log_odds(level, log_shares)[level.owners][options]
        guide = fit_guide(bits, sample.weights, offsets, base.reach, deadline)
        return cls(base, sample, bits, routes, log_theta, guide)

    @property
    def ties_a_row(self) -> float:
        """The number of the guide's ties that an average row's events set off, which is what a row costs."""
        frequency = (self.bits != self.guide.common[:, None]).mean(axis=1)
        return float(frequency @ (self.base.reach - np.arange(len(frequency))))

    def reweighted(self, weights: Floats, deadline: Deadline) -> Foundation:
        """The foundation for the same rows with other weights, some of them zero."""
        chosen = np.flatnonzero(weights)
        bits = self.bits.take(chosen, axis=1)
        guide = adapt_guide(self.guide, chosen, bits, weights[chosen], self.base.reach, deadline)
        routes = [options[chosen] for options in self.routes]
        return replace(self, sample=self.sample.weighted(weights), bits=bits, routes=routes, guide=guide)


def log_odds(level: Level, log_theta: Floats) -> Singles:
    """For each state of a level that decides a bit, the log-odds of a one."""
    first, last = level.start[:-1], level.start[1:] - 1
    free = (log_theta[last] - log_theta[first]).clip(-30, 30)
    return np.where(first < last, free, FORCED * (2 * level.prime[first] - 1)).astype(np.float32)
