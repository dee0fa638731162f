"""The choice of a compact model, by BIC."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.queries.likelihood import flows
from psddlogic.circuits.queries.transform import normalise
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.learning.growth.inputs import GrowthInputs
from psddlogic.learning.growth.levels import GrowthSettings, grow
from psddlogic.learning.growth.pruning import SMOOTHING, prune_by_bic
from psddlogic.learning.job import LearningJob
from psddlogic.learning.sample import Sample
from psddlogic.learning.vtrees.proposals import VtreeProposal
from psddlogic.learning.workers import Deadline
from psddlogic.models import estimation
from psddlogic.models.components import Component
from psddlogic.models.distribution import Distribution

# Tolerances for merging during growth, in multiples of a parameter's penalty. Growth only estimates a merge's loss
# and pruning knows it exactly, so most of these leave the structure too large on purpose.
_TOLERANCES = (0.1, 0.5, 2.0)
_MOST_PASSES, _SETTLED = 8, 0.995  # Pruning repeats until a pass keeps this share of the elements, or too often.
_PRECISION = 5  # Below the usual one, so that merges follow the training rows, on which BIC is measured.
_EM_STEPS = 20  # Candidates are compared after one step of EM, for speed. Only the winner gets this many.


class _Scored(NamedTuple):
    vtree: str
    contexts: int  # The most at one level.
    bic: float
    component: Component


@dataclass(frozen=True, eq=False)
class _BicScorer:
    """Fits and scores structures on `data`. They are grown from `train`, its thinned and filled-in version."""

    compiled: CompiledRules
    train: Sample
    data: Sample

    @property
    def penalty(self) -> float:
        """BIC's cost of a parameter, `ln(rows) / 2`, converted to log-likelihood on `train`.

        It is lower if `train` has only some of the rows, and higher if filled-in cells overstate the evidence.
        """
        known = 1 if self.data.is_complete else max(float((self.data.bits >= 0).mean()), 0.01)
        return max(math.log(self.data.total), 0) / 2 * min(self.train.total / self.data.total, 1) / known

    def fit(self, circuit: Circuit, steps: int = 1) -> tuple[float, Component]:
        """The BIC and the parameters that `fit` would give, after some steps of EM if cells are missing."""
        counts, _ = flows(circuit, self.train.rows, self.train.weights)
        components = [Component(circuit, normalise(circuit, np.log(counts + SMOOTHING)))]
        statistics = estimation.statistics_of(components, self.data.rows, self.data.weights)
        components, _ = estimation.estimate(components, statistics, SMOOTHING, steps)
        model = Distribution(self.compiled, tuple(components))
        return model.bic(estimation.total_log_likelihood(components, statistics), statistics.total), components[0]


def most_compact(job: LearningJob, train: Sample, data: Sample) -> Component:
    """The model with the best BIC on `data`, of those grown from the complete rows `train` and then pruned."""
    scorer, proposals = _BicScorer(job.compiled, train, data), job.proposals(train)
    tried = [_Scored(job.default.name, 0, *scorer.fit(job.base))]
    tasks = [partial(_compact, proposal, scorer, job.seed(), job.workers.deadline) for proposal in proposals]
    for results in job.workers.run("Trying vtrees", tasks):
        tried += results or []
    rows = [job.history.add(x.vtree, x.contexts, x.component.circuit.n_elements, x.bic) for x in tried]
    best = int(np.argmax([x.bic for x in tried]))
    job.history.choose(rows[best])
    if data.is_complete or job.workers.deadline.remaining <= 0:
        return tried[best].component
    return scorer.fit(tried[best].component.circuit, _EM_STEPS)[1]


def _compact(proposal: VtreeProposal, scorer: _BicScorer, seed: int, deadline: Deadline) -> list[_Scored]:
    """For each tolerance, a structure grown on the proposed vtree and then pruned."""
    if (base := proposal.compile(scorer.compiled, deadline)) is None:
        return []
    inputs, penalty = GrowthInputs.of(base, scorer.train, deadline), scorer.penalty
    # More rows pay for more contexts. The upper limit bounds pruning, which compares every pair of them.
    settings = GrowthSettings(int(min(max(scorer.train.total**0.5 / 2, 16), 256)), 0, 0, precision=_PRECISION)
    results = []
    for tolerance in _TOLERANCES:
        layered = grow(inputs, replace(settings, tolerance=tolerance * penalty), seed, deadline)[0]
        for _ in range(_MOST_PASSES):
            size, layered = layered.n_elements, prune_by_bic(layered, inputs, penalty, deadline)
            if layered.n_elements > _SETTLED * size:
                break
        contexts = max(a.n_nodes - b.n_nodes for a, b in zip(layered.levels, inputs.base.levels, strict=True))
        results.append(_Scored(proposal.name, contexts, *scorer.fit(layered.to_circuit())))
    return results
