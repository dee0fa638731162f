"""What all structures grown on one vtree from one sample share."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from psddlogic.arrays import Bits, Floats, Offsets, Singles
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.layered import LayeredCircuit, Level
from psddlogic.learning.growth.autoregressive import (
    FORCED,
    AutoregressiveModel,
    adapt_autoregressive,
    fit_autoregressive,
)
from psddlogic.learning.growth.baseline import baseline
from psddlogic.learning.sample import Sample
from psddlogic.learning.workers import Deadline


@dataclass(frozen=True, eq=False)
class GrowthInputs:
    """The compiled rules, the rows, and the two simple models that direct growth.

    Attributes:
        base: The rules, compiled on the vtree.
        sample: The training rows, which are complete.
        bits: Those rows as an array of positions by rows.
        routes: For each level of `base`, the element that each row takes.
        log_theta: For each level of `base`, the baseline's log parameters.
        autoregressive: The autoregressive model, whose offsets are the baseline's log-odds.
    """

    base: LayeredCircuit
    sample: Sample
    bits: Bits
    routes: list[Offsets]
    log_theta: list[Floats]
    autoregressive: AutoregressiveModel

    @classmethod
    def of(cls, circuit: Circuit, sample: Sample, deadline: Deadline) -> GrowthInputs:
        """Route the rows through the compiled rules, then fit the baseline and the autoregressive model."""
        base = LayeredCircuit.of(circuit)
        bits = base.arrange(sample.rows)
        routes = base.route(bits)
        log_theta = baseline(base, base.counts(routes, sample.weights))
        offsets = np.empty(bits.shape, np.float32)
        for level, log_shares, elements in zip(base.levels, log_theta, routes, strict=True):
            if level.left is None:
                offsets[level.low] = log_odds(level, log_shares)[level.owners][elements]
        autoregressive = fit_autoregressive(bits, sample.weights, offsets, base.influence_end, deadline)
        return cls(base, sample, bits, routes, log_theta, autoregressive)

    @property
    def coefficients_per_row(self) -> float:
        """How many coefficients the events of an average row add to later bits, which is the cost of drawing a row."""
        frequency = (self.bits != self.autoregressive.common[:, None]).mean(axis=1)
        return float(frequency @ (self.base.influence_end - np.arange(len(frequency))))

    def reweighted(self, weights: Floats, deadline: Deadline) -> GrowthInputs:
        """The inputs for the same rows with other weights, some of them zero."""
        chosen = np.flatnonzero(weights)
        bits = self.bits.take(chosen, axis=1)
        autoregressive = adapt_autoregressive(
            self.autoregressive, chosen, bits, weights[chosen], self.base.influence_end, deadline
        )
        routes = [elements[chosen] for elements in self.routes]
        return replace(
            self, sample=self.sample.weighted(weights), bits=bits, routes=routes, autoregressive=autoregressive
        )


def log_odds(level: Level, log_theta: Floats) -> Singles:
    """For each node of a level that decides a bit, the log-odds of a one."""
    first, last = level.start[:-1], level.start[1:] - 1
    free = (log_theta[last] - log_theta[first]).clip(-30, 30)
    return np.where(first < last, free, FORCED * (2 * level.prime[first] - 1)).astype(np.float32)
