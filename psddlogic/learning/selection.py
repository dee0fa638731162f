"""The choice of a vtree and a number of contexts, by the likelihood of held-out rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.layered import LayeredCircuit
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.learning.candidate import Candidate, Tuning
from psddlogic.learning.growth.baseline import baseline
from psddlogic.learning.growth.inputs import GrowthInputs
from psddlogic.learning.growth.levels import GrowthSettings, grow
from psddlogic.learning.growth.parameters import LEAST_LOG
from psddlogic.learning.job import LearningJob
from psddlogic.learning.sample import Sample
from psddlogic.learning.vtrees.proposals import VtreeProposal
from psddlogic.learning.workers import Deadline

FIRST_CONTEXTS = 48  # The size of a pilot: enough to tell vtrees apart, and cheap enough to grow on each.
_PILOT_ROWS = 25_000  # Ranking vtrees needs fewer rows than the final model does.
_FEWER_CONTEXTS = 8, 0  # Tried when the pilot may be too large. With 0, the structure is the compiled rules.
_MOST_CONTEXTS = 1536  # This and the next bound the time of learning, and of each query afterwards.
_MOST_ELEMENTS = 600_000  # Beyond those of the compiled rules.
_DRAWN_EACH = 150  # Drawn rows for each context. More make the priors less noisy, and growth slower.
_MOST_DRAWN = 120_000  # Bounds the time spent on drawn rows at each level.
_MOST_DRAWN_CELLS = 40_000_000  # Bounds memory: each cell, real or drawn, holds four bytes of log-odds.
_MOST_DRAWN_UPDATES = 2e9  # Bounds the additions of coefficients to the drawn rows' log-odds.
_FEW_BITS = 12  # So few can be expanded in full. Parity needs that, since it shows no gain until then.
_FEW_ROWS = 300  # With so few rows, a larger model may have won by chance, so smaller ones are tried too.
_SMALL = 8_000  # A pilot with so few elements is cheap to enlarge, so it need not be the best of its kind.
# These three are shares of the held-out score.
_WORTHWHILE = 1e-4  # What a larger model must gain, so that a negligible gain does not multiply the size.
_STEEP = 0.008  # After such a gain the contexts grow eightfold instead of fourfold, which saves a round.
_MOST_BEHIND = 0.02  # A pilot further behind the best is unlikely to catch up, and is not enlarged.


@dataclass(frozen=True, eq=False)
class GrownModel:
    """A candidate with what is needed to grow it again at another size.

    Attributes:
        name: What the history calls its vtree.
        base: The rules, compiled on that vtree.
        inputs: The rows that it was grown from, and the models fitted to them.
        contexts: Its budget of contexts at each level.
        candidate: The fitted structure.
        row: Its row in the history.
    """

    name: str
    base: Circuit
    inputs: GrowthInputs
    contexts: int
    candidate: Candidate
    row: int = 0

    @property
    def score(self) -> float:
        """The mean log-likelihood of the held-out rows."""
        return self.candidate.score


def grown(inputs: GrowthInputs, contexts: int, tuning: Tuning, seed: int, deadline: Deadline) -> Candidate:
    """A fitted structure. A larger budget of contexts gets more drawn rows and a smaller tolerance for merging."""
    n_bits, n_rows = inputs.bits.shape
    # Few real rows or few bits leave little for drawn rows to tell apart.
    useful = min(max(contexts, FIRST_CONTEXTS), int(inputs.sample.total) + 16, 2 ** min(n_bits, 30))
    affordable = min(_MOST_DRAWN_CELLS // n_bits - n_rows, int(_MOST_DRAWN_UPDATES / (1 + inputs.coefficients_per_row)))
    drawn = max(min(_DRAWN_EACH * useful, _MOST_DRAWN, affordable), 0)
    # A merge that loses only a few nats, shared among the contexts, is made even if the budget has room.
    tolerance = 0.0 if n_bits <= _FEW_BITS else min(5, inputs.sample.total / 100) / max(contexts, 1)
    settings = GrowthSettings(contexts, tolerance, drawn)
    return Candidate.fit(*grow(inputs, settings, seed, deadline), inputs.sample, tuning)


def pilot(
    job: LearningJob, train: Sample, held_out: Sample, proposals: Sequence[VtreeProposal]
) -> list[tuple[VtreeProposal, GrownModel]]:
    """The pilots, best first. A pilot is a small model, grown on each proposed vtree on which the rules compile."""
    fixed = job.compiled, train, held_out, job.workers.deadline
    models = job.workers.run("Trying vtrees", [partial(_pilot, proposal, job.seed(), *fixed) for proposal in proposals])
    made = [(proposal, model) for proposal, model in zip(proposals, models, strict=True) if model]
    return sorted(made, key=lambda pair: -pair[1].score)


def select(job: LearningJob, train: Sample, held_out: Sample) -> GrownModel | None:
    """The best model found, if there was time for any. Each vtree gets a pilot, and the best pilots are resized."""
    few = train.thinned(_PILOT_ROWS, job.rng) if train.rows.n > 1.5 * _PILOT_ROWS else train
    best, promising = _shortlist(job, pilot(job, few, held_out, job.proposals(train)))
    if best is None:
        return None
    few_bits, least = best.base.n_bits <= _FEW_BITS, _WORTHWHILE * abs(best.score)
    steps = [step for model in promising for step in _enlargement(model, 4)]
    while steps:
        forecasts = []
        for before, after in _resize(job, steps, train, held_out):
            if after.score > best.score + least:
                best = after
            gain = after.score - before.score
            if few_bits or gain > least:  # Its next step is forecast to gain half as much as this one.
                forecasts.append((after.score + gain / 2, after, 8 if gain > _STEEP * abs(after.score) else 4))
        steps = []
        if forecasts:  # Only the most promising model grows again.
            forecast, model, factor = max(forecasts, key=lambda entry: entry[0])
            if few_bits or forecast >= best.score:
                steps = _enlargement(model, factor)
    if best.contexts == FIRST_CONTEXTS or train.total < _FEW_ROWS:
        for _, after in _resize(job, [(best, fewer) for fewer in _FEWER_CONTEXTS], train, held_out):
            best = after if after.score > best.score else best
    return best


def regrown(job: LearningJob, model: GrownModel, sample: Sample) -> GrownModel:
    """The chosen model grown again from more rows, with the same budget and shrinkage. Unchanged if time is up."""
    task = partial(_resized, model, model.contexts, job.seed(), sample, model.candidate.strengths, job.workers.deadline)
    return job.workers.run("Using every row", [task])[0] or model


def fallback(job: LearningJob, train: Sample, held_out: Sample) -> Candidate:
    """The compiled rules with no further contexts, for when time is up before anything better is made."""
    base = LayeredCircuit.of(job.base)
    log_theta = baseline(base, base.counts(base.route(base.arrange(train.rows)), train.weights))
    candidate = Candidate.fit(base, [np.exp(logs.clip(LEAST_LOG)) for logs in log_theta], train, held_out)
    job.history.choose(job.history.add(job.default.name, 0, candidate.circuit.n_elements, candidate.score))
    return candidate


def _shortlist(
    job: LearningJob, pilots: list[tuple[VtreeProposal, GrownModel]]
) -> tuple[GrownModel | None, list[GrownModel]]:
    """The best pilot, and those worth enlarging.

    A chain (a right-linear vtree) gains more from further contexts than a tree does, so the best of each kind goes on.
    """
    models = [_recorded(job, model) for _, model in pilots]
    kinds = [proposal.vtree.is_chain for proposal, _ in pilots]
    return next(iter(models), None), [
        model
        for index, model in enumerate(models)
        if model.score >= models[0].score * (1 + _MOST_BEHIND) or model.base.n_bits <= _FEW_BITS
        if kinds[index] not in kinds[:index] or model.candidate.circuit.n_elements < _SMALL
    ]


def _resize(
    job: LearningJob, steps: list[tuple[GrownModel, int]], train: Sample, held_out: Sample
) -> list[tuple[GrownModel, GrownModel]]:
    """Each model paired with its version at another number of contexts, as far as time allows."""
    tasks = [
        partial(_resized, model, contexts, job.seed(), train, held_out, job.workers.deadline)
        for model, contexts in steps
    ]
    made = zip(steps, job.workers.run("Sizing", tasks), strict=True)
    return [(before, _recorded(job, after)) for (before, _), after in made if after is not None]


def _enlargement(model: GrownModel, factor: int) -> list[tuple[GrownModel, int]]:
    """The model with the next number of contexts to try, or nothing if there is no room for enough more to matter."""
    added = model.candidate.circuit.n_elements - model.base.n_elements
    contexts = int(min(model.contexts * min(factor, _MOST_ELEMENTS / max(added, 1)), _MOST_CONTEXTS))
    exhausted = model.contexts >= 2 ** min(model.base.n_bits - 1, 30)
    return [] if exhausted or contexts < 1.5 * model.contexts else [(model, contexts)]


def _recorded(job: LearningJob, model: GrownModel) -> GrownModel:
    """The model, after it is added to the history."""
    row = job.history.add(model.name, model.contexts, model.candidate.circuit.n_elements, model.score)
    return replace(model, row=row)


def _pilot(
    proposal: VtreeProposal, seed: int, compiled: CompiledRules, train: Sample, held_out: Sample, deadline: Deadline
) -> GrownModel | None:
    if (base := proposal.compile(compiled, deadline)) is None:
        return None
    inputs = GrowthInputs.of(base, train, deadline)
    candidate = grown(inputs, FIRST_CONTEXTS, held_out, seed, deadline)
    return GrownModel(proposal.name, base, inputs, FIRST_CONTEXTS, candidate)


def _resized(
    model: GrownModel, contexts: int, seed: int, train: Sample, tuning: Tuning, deadline: Deadline
) -> GrownModel:
    """The model with another number of contexts. Its inputs are fitted again if `train` is not the sample they had."""
    inputs = model.inputs if train.same_as(model.inputs.sample) else GrowthInputs.of(model.base, train, deadline)
    candidate = grown(inputs, contexts, tuning, seed, deadline)
    return replace(model, inputs=inputs, contexts=contexts, candidate=candidate)
