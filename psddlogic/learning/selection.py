"""The choice of a vtree and a number of contexts, by the likelihood of held-out rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.layered import LayeredCircuit
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.learning.candidate import Candidate, History
from psddlogic.learning.growth.baseline import baseline
from psddlogic.learning.growth.inputs import Foundation
from psddlogic.learning.growth.levels import Settings, grow
from psddlogic.learning.sample import Sample
from psddlogic.learning.vtrees.proposals import Layout, propose
from psddlogic.learning.workers import Deadline, Workers

FIRST_CONTEXTS = 48
_PILOT_ROWS = 25_000
_FEWER_CONTEXTS, _MOST_CONTEXTS = (8, 0), 1536
_MOST_ELEMENTS = 600_000  # Beyond those of the compiled rules.
_DRAWN_EACH = 150  # Rows drawn from the guide for each context, within bounds on time and memory.
_MOST_DRAWN, _MOST_DRAWN_CELLS, _MOST_DRAWN_TIES = 120_000, 40_000_000, 2e9
_FEW_BITS = 12  # So few are expanded in full even where that shows no gain at first, as parity needs.
_FEW_ROWS = 300  # Among so few, more contexts may have won by chance.
_SMALL = 8_000  # A model with so few elements is cheap to enlarge, so it need not be in the lead.
_WORTHWHILE = 1e-4  # The share of the score that a larger model must gain.
_STEEP = 0.008  # A gain of this share of the score calls for a longer step.
_WITHIN_REACH = 0.02  # The share of the score that more contexts might make up.


@dataclass(frozen=True, eq=False)
class Job:
    """What stays the same through one call of `learn`. `base` is the rules on the `plain` layout."""

    compiled: CompiledRules
    plain: Layout
    base: Circuit
    workers: Workers
    rng: np.random.Generator
    history: History

    def seed(self) -> int:
        """A seed for one task, drawn before the tasks are handed out."""
        return int(self.rng.integers(1 << 63))

    def layouts(self, sample: Sample) -> list[Layout]:
        """The layouts that suit some complete rows, or none if time is up."""
        task = partial(propose, self.compiled, self.plain, sample, self.workers.deadline)
        return self.workers.run_here(task) or []


@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate with how it was made, and its row in the history."""

    name: str
    base: Circuit
    foundation: Foundation
    contexts: int
    candidate: Candidate
    row: int = 0

    @property
    def score(self) -> float:
        """The mean log-likelihood of the held-out rows."""
        return self.candidate.score


def grown(foundation: Foundation, contexts: int, judge: Sample | Floats, seed: int, deadline: Deadline) -> Candidate:
    """A fitted structure. More contexts go with more rows drawn from the guide and a finer tolerance."""
    n_bits, n_rows = foundation.bits.shape
    # Few real rows or few bits leave little for drawn rows to tell apart.
    telling = min(max(contexts, FIRST_CONTEXTS), int(foundation.sample.total) + 16, 2 ** min(n_bits, 30))
    affordable = min(_MOST_DRAWN_CELLS // n_bits - n_rows, int(_MOST_DRAWN_TIES / (1 + foundation.ties_a_row)))
    drawn = max(min(_DRAWN_EACH * telling, _MOST_DRAWN, affordable), 0)
    tolerance = 0.0 if n_bits <= _FEW_BITS else min(5, foundation.sample.total / 100) / max(contexts, 1)
    settings = Settings(contexts, tolerance, drawn)
    return Candidate.fit(*grow(foundation, settings, seed, deadline), foundation.sample, judge)


def pilot(job: Job, train: Sample, held_out: Sample, layouts: Sequence[Layout]) -> list[tuple[Layout, Trial]]:
    """A small model on each layout that compiles, the best first."""
    fixed = job.compiled, train, held_out, job.workers.deadline
    trials = job.workers.run("Trying vtrees", [partial(_pilot, layout, job.seed(), *fixed) for layout in layouts])
    made = [(layout, trial) for layout, trial in zip(layouts, trials, strict=True) if trial]
    return sorted(made, key=lambda pair: -pair[1].score)


def select(job: Job, train: Sample, held_out: Sample) -> Trial | None:
    """The best model found, if there was time for any. Each layout is tried small, and the best are resized."""
    few = train.thinned(_PILOT_ROWS, job.rng) if train.rows.n > 1.5 * _PILOT_ROWS else train
    best, climbers = _shortlist(job, pilot(job, few, held_out, job.layouts(train)))
    if best is None:
        return None
    few_bits, least = best.base.n_bits <= _FEW_BITS, _WORTHWHILE * abs(best.score)
    steps = [(trial, _more_contexts(trial, 4)) for trial in climbers]
    while steps := [(trial, contexts) for trial, contexts in steps if contexts]:
        prospects = []
        for before, after in _resize(job, steps, train, held_out):
            best, gain = after if after.score > best.score + least else best, after.score - before.score
            if few_bits or gain > least:
                prospects.append((after.score + gain / 2, after, 8 if gain > _STEEP * abs(after.score) else 4))
        prospects.sort(key=lambda prospect: -prospect[0])
        steps = [
            (trial, _more_contexts(trial, factor))
            for promise, trial, factor in prospects[:1]
            if few_bits or promise >= best.score
        ]
    if best.contexts == FIRST_CONTEXTS or train.total < _FEW_ROWS:
        for _, after in _resize(job, [(best, fewer) for fewer in _FEWER_CONTEXTS], train, held_out):
            best = after if after.score > best.score else best
    return best


def regrown(job: Job, trial: Trial, sample: Sample) -> Trial:
    """The chosen model made again, on the same terms, from more rows. If time is up, it is the one there is."""
    task = partial(_resized, trial, trial.contexts, job.seed(), sample, trial.candidate.strengths, job.workers.deadline)
    return job.workers.run("Using every row", [task])[0] or trial


def plainest(job: Job, train: Sample, held_out: Sample) -> Candidate:
    """The compiled rules with no further contexts, for when time is up before anything better is made."""
    base = LayeredCircuit.of(job.base)
    log_theta = baseline(base, base.counts(base.route(base.arrange(train.rows)), train.weights))
    candidate = Candidate.fit(base, [np.exp(logs.clip(-30)) for logs in log_theta], train, held_out)
    job.history.choose(job.history.add(job.plain.name, 0, candidate.circuit.n_elements, candidate.score))
    return candidate


def _shortlist(job: Job, pilots: list[tuple[Layout, Trial]]) -> tuple[Trial | None, list[Trial]]:
    """The best pilot, and those worth enlarging. A chain gains more by that than a tree, so one of each goes on."""
    trials = [_noted(job, trial) for _, trial in pilots]
    kinds = [layout.is_chain for layout, _ in pilots]
    return next(iter(trials), None), [
        trial
        for index, trial in enumerate(trials)
        if trial.score >= trials[0].score * (1 + _WITHIN_REACH) or trial.base.n_bits <= _FEW_BITS
        if kinds[index] not in kinds[:index] or trial.candidate.circuit.n_elements < _SMALL
    ]


def _resize(job: Job, steps: list[tuple[Trial, int]], train: Sample, held_out: Sample) -> list[tuple[Trial, Trial]]:
    """Each trial beside the same with another number of contexts, as far as time allows."""
    tasks = [
        partial(_resized, trial, contexts, job.seed(), train, held_out, job.workers.deadline)
        for trial, contexts in steps
    ]
    made = zip(steps, job.workers.run("Sizing", tasks), strict=True)
    return [(before, _noted(job, after)) for (before, _), after in made if after is not None]


def _more_contexts(trial: Trial, factor: int) -> int:
    """The next number of contexts to try, or 0 if there is no room for enough more to matter."""
    added = trial.candidate.circuit.n_elements - trial.base.n_elements
    contexts = int(min(trial.contexts * min(factor, _MOST_ELEMENTS / max(added, 1)), _MOST_CONTEXTS))
    exhausted = trial.contexts >= 2 ** min(trial.base.n_bits - 1, 30)
    return 0 if exhausted or contexts < 1.5 * trial.contexts else contexts


def _noted(job: Job, trial: Trial) -> Trial:
    row = job.history.add(trial.name, trial.contexts, trial.candidate.circuit.n_elements, trial.score)
    return replace(trial, row=row)


def _pilot(
    layout: Layout, seed: int, compiled: CompiledRules, train: Sample, held_out: Sample, deadline: Deadline
) -> Trial | None:
    if (base := layout.compile(compiled, deadline)) is None:
        return None
    foundation = Foundation.lay(base, train, deadline)
    candidate = grown(foundation, FIRST_CONTEXTS, held_out, seed, deadline)
    return Trial(layout.name, base, foundation, FIRST_CONTEXTS, candidate)


def _resized(
    trial: Trial, contexts: int, seed: int, train: Sample, judge: Sample | Floats, deadline: Deadline
) -> Trial:
    """The trial with another number of contexts, on a new foundation if it had fewer rows than these."""
    foundation = (
        trial.foundation if train.same_as(trial.foundation.sample) else Foundation.lay(trial.base, train, deadline)
    )
    candidate = grown(foundation, contexts, judge, seed, deadline)
    return replace(trial, foundation=foundation, contexts=contexts, candidate=candidate)
