"""The choice of a vtree and a number of contexts, by the likelihood of held-out rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from psddlogic.circuits.circuit import Circuit
from psddlogic.constraints import Constraints
from psddlogic.learning.baseline import baseline
from psddlogic.learning.candidate import Candidate, History
from psddlogic.learning.effort import Deadline, Workers
from psddlogic.learning.foundation import Foundation
from psddlogic.learning.growth import Settings, grow
from psddlogic.learning.layouts import Layout, propose
from psddlogic.learning.sample import Sample
from psddlogic.learning.scaffold import Scaffold
from psddlogic.vtrees.vtree import Vtree

FIRST_CONTEXTS = 48
MOST_CONTEXTS = 2048
MOST_ELEMENTS = 600_000  # Beyond those of the compiled rules.
_MOST_DRAWN, _MOST_DRAWN_CELLS = 150_000, 40_000_000
_FEW_BITS = 12  # So few are expanded even where that shows no gain at first, as parity needs.
_WORTHWHILE = 1e-4  # The share of the score that a larger model must gain.
_WITHIN_REACH = 0.02  # The share of the score that more contexts might make up.


@dataclass(frozen=True, eq=False)
class Job:
    """What stays the same through one call of `learn`. `vtree` is the user's, if any."""

    constraints: Constraints
    vtree: Vtree | None
    workers: Workers
    rng: np.random.Generator
    history: History

    def seed(self) -> int:
        """A seed for one task, drawn before the tasks are handed out."""
        return int(self.rng.integers(1 << 63))

    def layouts(self, sample: Sample) -> list[Layout]:
        """The layouts that suit some complete rows, or none if time is up."""
        task = partial(propose, self.constraints, sample, self.vtree, self.workers.deadline)
        return self.workers.run_here(task) or []


@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate with how it was made, and its row in the history. The baseline has no foundation."""

    name: str
    base: Circuit
    foundation: Foundation | None
    contexts: int
    candidate: Candidate
    row: int = 0

    @property
    def score(self) -> float:
        """The mean log-likelihood of the held-out rows."""
        return self.candidate.score


def settings_for(contexts: int, foundation: Foundation) -> Settings:
    """The settings that go with a number of contexts: more of them need more rows and a finer tolerance."""
    n_bits, n_rows = foundation.bits.shape
    drawn = min(150 * contexts, _MOST_DRAWN, _MOST_DRAWN_CELLS // n_bits - n_rows, 64 << min(n_bits, 30))
    return Settings(contexts, 0.0 if n_bits <= _FEW_BITS else 5 / contexts, max(drawn, 0))


def plainest(job: Job, train: Sample, held_out: Sample) -> Trial:
    """The compiled rules with no further contexts. It is made whatever the time limit."""
    circuit = job.constraints.support(job.vtree)
    base = Scaffold.of(circuit)
    log_theta = baseline(base, base.counts(base.route(base.arrange(train.rows)), train.weights))
    candidate = Candidate.fit(base, [np.exp(logs.clip(-30)) for logs in log_theta], train, held_out)
    return _noted(job, Trial("rules' own" if job.vtree is None else "given", circuit, None, 0, candidate))


def pilot(job: Job, train: Sample, held_out: Sample, layouts: Sequence[Layout]) -> list[tuple[Layout, Trial]]:
    """A small model on each layout that compiles, the best first."""
    fixed = job.constraints, train, held_out, job.workers.deadline
    trials = job.workers.run(
        "Trying vtrees", [partial(_pilot, layout, job.seed(), *fixed) for layout in layouts]
    )
    made = [(layout, _noted(job, trial)) for layout, trial in zip(layouts, trials, strict=True) if trial]
    return sorted(made, key=lambda pair: -pair[1].score)


def select(job: Job, train: Sample, held_out: Sample, most_elements: int = MOST_ELEMENTS) -> Trial:
    """The best model found: every layout is tried small, and the best are enlarged while that pays."""
    best = plainest(job, train, held_out)
    pilots = pilot(job, train, held_out, job.layouts(train))
    if pilots and pilots[0][1].score > best.score - _WORTHWHILE * abs(best.score):
        best = pilots[0][1]
    # A chain gains more from contexts than a tree does, so the best of each kind goes on.
    leaders = {layout.is_chain: trial for layout, trial in reversed(pilots)}
    climbers = [trial for trial in leaders.values() if trial.score >= best.score * (1 + _WITHIN_REACH)]
    del pilots, leaders
    while steps := [(trial, more) for trial in climbers if (more := _more_contexts(trial, most_elements))]:
        tasks: list[Callable[[], Trial]] = [
            partial(_regrow, trial, more, job.seed(), held_out, job.workers.deadline) for trial, more in steps
        ]
        prospects = []
        for (before, _), after in zip(steps, job.workers.run("Adding contexts", tasks), strict=True):
            if after is None:
                continue
            after, least = _noted(job, after), _WORTHWHILE * abs(best.score)
            best = after if after.score > best.score + least else best
            gain = after.score - before.score
            if gain > least or after.base.n_bits <= _FEW_BITS:
                prospects.append((after.score + gain / 2, after))
        promise, leader = max(prospects, key=lambda pair: pair[0], default=(-np.inf, best))
        climbers = [leader] if promise >= best.score - _WITHIN_REACH * (best.base.n_bits <= _FEW_BITS) else []
    return best


def regrown(job: Job, trial: Trial, sample: Sample) -> Candidate:
    """The chosen model made again, on the same terms, from more rows. Failing that, it is the one there is."""

    def remake() -> Candidate:
        foundation = Foundation.lay(trial.base, sample, deadline)
        grown = grow(foundation, settings_for(trial.contexts, foundation), seed, deadline)
        return Candidate.fit(*grown, sample, sample, trial.candidate.strengths)

    deadline, seed = job.workers.deadline, job.seed()
    return (job.workers.run_here(remake) if trial.contexts else None) or trial.candidate


def _more_contexts(trial: Trial, most_elements: int) -> int | None:
    """The next number of contexts to try, if there is room for enough more to matter."""
    added = trial.candidate.circuit.n_elements - trial.base.n_elements
    contexts = int(min(trial.contexts * min(4, most_elements / max(added, 1)), MOST_CONTEXTS))
    exhausted = trial.contexts >= 2 ** min(trial.base.n_bits - 1, 30)
    return None if exhausted or contexts < 1.5 * trial.contexts else contexts


def _noted(job: Job, trial: Trial) -> Trial:
    row = job.history.add(trial.name, trial.contexts, trial.candidate.circuit.n_elements, trial.score)
    return replace(trial, row=row)


def _pilot(
    layout: Layout, seed: int, constraints: Constraints, train: Sample, held_out: Sample, deadline: Deadline
) -> Trial | None:
    if (base := layout.compile(constraints, deadline)) is None:
        return None
    foundation = Foundation.lay(base, train, deadline)
    candidate = _grown(foundation, FIRST_CONTEXTS, seed, held_out, deadline)
    return Trial(layout.name, base, foundation, FIRST_CONTEXTS, candidate)


def _regrow(trial: Trial, contexts: int, seed: int, held_out: Sample, deadline: Deadline) -> Trial:
    assert trial.foundation is not None
    return replace(
        trial, contexts=contexts, candidate=_grown(trial.foundation, contexts, seed, held_out, deadline)
    )


def _grown(
    foundation: Foundation, contexts: int, seed: int, held_out: Sample, deadline: Deadline
) -> Candidate:
    grown = grow(foundation, settings_for(contexts, foundation), seed, deadline)
    return Candidate.fit(*grown, foundation.sample, held_out)
