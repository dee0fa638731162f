"""The choice of a compact model, by BIC."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.layered import LayeredCircuit
from psddlogic.circuits.queries.likelihood import flows
from psddlogic.circuits.queries.transform import normalise
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.learning.growth.inputs import Foundation
from psddlogic.learning.growth.levels import Settings, grow
from psddlogic.learning.growth.pruning import SMOOTHING, prune
from psddlogic.learning.sample import Sample
from psddlogic.learning.selection import Job
from psddlogic.learning.vtrees.proposals import Layout
from psddlogic.learning.workers import Deadline
from psddlogic.models import estimation
from psddlogic.models.components import Component
from psddlogic.models.distribution import Distribution

_TOLERANCES = (0.1, 0.5, 2.0)  # In penalties. A structure starts too large, since pruning judges better.
_MOST_PASSES = 8
_EM_STEPS = 20


@dataclass(frozen=True, eq=False)
class _Judge:
    """Fits and scores structures. `train` holds complete rows, which stand in for `data` while merging."""

    compiled: CompiledRules
    train: Sample
    data: Sample

    @property
    def penalty(self) -> float:
        """What a parameter costs on the training rows, of which thinned and filled-in cells count for less."""
        known = 1 if self.data.is_complete else max(float((self.data.bits >= 0).mean()), 0.01)
        return max(math.log(self.data.total), 0) / 2 * min(self.train.total / self.data.total, 1) / known

    def fit(self, circuit: Circuit, steps: int = 1) -> tuple[float, Component]:
        """The BIC and the parameters that `fit` would give, after some steps of EM if cells are missing."""
        counts, _ = flows(circuit, self.train.rows, self.train.weights)
        parts = [Component(circuit, normalise(circuit, np.log(counts + SMOOTHING)))]
        tally = estimation.tally(parts, self.data.rows, self.data.weights)
        parts, _ = estimation.estimate(parts, tally, SMOOTHING, steps)
        model = Distribution(self.compiled, tuple(parts))
        return model.bic(estimation.total_log_likelihood(parts, tally), tally.total), parts[0]


def most_compact(job: Job, train: Sample, data: Sample) -> Component:
    """The model with the best BIC on `data`, of those grown from the complete rows `train` and then pruned."""
    judge, layouts = _Judge(job.compiled, train, data), job.layouts(train)
    found = [(job.plain.name, 0, *judge.fit(job.base))]
    tasks = [partial(_compact, layout, judge, job.seed(), job.workers.deadline) for layout in layouts]
    for layout, results in zip(layouts, job.workers.run("Trying vtrees", tasks), strict=True):
        found += [(layout.name, *result) for result in results or ()]
    rows = [job.history.add(name, contexts, part.circuit.n_elements, bic) for name, contexts, bic, part in found]
    best = int(np.argmax([bic for _, _, bic, _ in found]))
    job.history.choose(rows[best])
    part = found[best][-1]
    return part if data.is_complete or job.workers.deadline.remaining <= 0 else judge.fit(part.circuit, _EM_STEPS)[1]


def _compact(layout: Layout, judge: _Judge, seed: int, deadline: Deadline) -> list[tuple[int, float, Component]]:
    """For each tolerance, the pruned structure's most contexts at a level, its BIC and its parameters."""
    if (base := layout.compile(judge.compiled, deadline)) is None:
        return []
    foundation, penalty = Foundation.lay(base, judge.train, deadline), judge.penalty
    settings = Settings(int(min(max(judge.train.total**0.5 / 2, 16), 256)), 0, 0, stiffness=5)
    results = []
    for tolerance in _TOLERANCES:
        scaffold = grow(foundation, replace(settings, tolerance=tolerance * penalty), seed, deadline)[0]
        for _ in range(_MOST_PASSES):
            size, scaffold = scaffold.n_options, prune(scaffold, foundation, penalty, deadline)
            if scaffold.n_options > 0.995 * size:
                break
        results.append((_most_contexts(scaffold, foundation.base), *judge.fit(scaffold.to_circuit())))
    return results


def _most_contexts(grown: LayeredCircuit, base: LayeredCircuit) -> int:
    return max(a.n_states - b.n_states for a, b in zip(grown.levels, base.levels, strict=True))
