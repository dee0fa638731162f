"""Mixtures, by EM in which each component's structure is grown afresh from its share of the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.learning.candidate import Candidate, Tuning
from psddlogic.learning.growth.inputs import GrowthInputs
from psddlogic.learning.job import LearningJob
from psddlogic.learning.latent_classes import LatentClasses
from psddlogic.learning.sample import Sample
from psddlogic.learning.selection import FIRST_CONTEXTS, GrownModel, grown
from psddlogic.learning.workers import Deadline
from psddlogic.models.components import Component, log_joint, log_prob

_AUTOMATIC = (4, 12)  # The sizes that "auto" tries. They are few and far apart, since each grows every component.
_MOST_ELEMENTS = 2_000_000  # In all components together. It bounds the time of learning and of queries.
_FAINT = 0.03  # A row's memberships below this share of its largest are dropped, so components see fewer rows.
_SIGNIFICANT = 2.0  # Standard errors by which a mixture must beat the single model, so that luck rarely picks it.


@dataclass(frozen=True, eq=False)
class CandidateMixture:
    """Candidates on one vtree, their shares, and the budget of contexts that each had. There may be only one."""

    members: list[Candidate]
    shares: Floats
    contexts: int = 0

    @classmethod
    def repeating(cls, single: Candidate, n_components: int | None = None) -> CandidateMixture:
        """A single model, as one component or as several equal ones."""
        k = n_components or 1
        return cls([single] * k, np.full(k, 1 / k))

    @property
    def components(self) -> list[Component]:
        """The members as a model's components."""
        return [member.component(share) for member, share in zip(self.members, self.shares, strict=True)]

    def log_prob(self, sample: Sample) -> Floats:
        """Each row's log probability."""
        return log_prob(self.components, sample.rows)

    def memberships(self, sample: Sample) -> Floats:
        """For each component, each row's probability of coming from it."""
        if len(self.members) == 1:
            return np.ones((1, sample.rows.n))
        joint = log_joint(self.components, sample.rows)
        return np.asarray(np.exp(joint - np.logaddexp.reduce(joint)))

    def refit(self, sample: Sample) -> CandidateMixture:
        """The same structures after one step of EM on other rows."""
        weights = self.memberships(sample) * sample.weights
        members = [member.refit(sample.rows, part) for member, part in zip(self.members, weights, strict=True)]
        return replace(self, members=members, shares=_shares(weights))

    def with_member(self, single: Candidate, share: float) -> CandidateMixture:
        """The mixture with one more component."""
        return replace(self, members=[single, *self.members], shares=np.append(share, (1 - share) * self.shares))


def mix(
    job: LearningJob, best: GrownModel, final: GrownModel, held_out: Sample, n_components: int | None
) -> CandidateMixture:
    """A mixture on the vtree of the best single model, with `n_components` or as many as held-out rows choose.

    `final` is `best` itself, or `best` grown again with the held-out rows. In that case the mixture is grown again with
    them too, and that is its second round of EM.
    """
    single = CandidateMixture.repeating(best.candidate)
    remade = final.inputs is not best.inputs
    tried = _try_sizes(
        job, best, held_out, _AUTOMATIC if n_components is None else (n_components,), second_round=not remade
    )
    if not tried:  # Time ran out.
        return CandidateMixture.repeating(final.candidate, n_components)
    _, row, mixture = max(tried, key=lambda trial: trial[0])
    share = 0.0
    if n_components is None:
        alone, together = single.log_prob(held_out), mixture.log_prob(held_out)
        share, gains = _best_share(alone, together, held_out.weights)
        mean = held_out.mean(gains)
        error = np.sqrt(held_out.mean((gains - mean) ** 2) / held_out.total)
        size = sum(component.circuit.n_elements for component in (*mixture.components, *single.components))
        row = job.history.add(best.name, mixture.contexts, size, best.score + mean, len(mixture.members) + 1)
        if mean <= _SIGNIFICANT * error:
            return CandidateMixture.repeating(final.candidate)
    job.history.choose(row)
    if remade:
        memberships = mixture.memberships(final.inputs.sample)
        tunings = [member.strengths for member in mixture.members]
        mixture = _maximise(job, final.inputs, memberships, mixture.contexts, tunings) or mixture
    return mixture.with_member(final.candidate, share) if share else mixture


def _try_sizes(
    job: LearningJob, best: GrownModel, held_out: Sample, sizes: tuple[int, ...], second_round: bool
) -> list[tuple[float, int, CandidateMixture]]:
    """Mixtures of each size, until one scores no better. Each comes with its score and its row in the history.

    Latent classes divide the rows at first. With `second_round`, the best mixture divides them and is grown again.
    """
    tried: list[tuple[float, int, CandidateMixture]] = []

    def attempt(memberships: Floats, held: Floats, contexts: int) -> bool:
        tunings = [held_out.weighted(weights) for weights in _sharpened(held) * held_out.weights]
        mixture = _maximise(job, inputs, memberships, contexts, tunings)
        if mixture is None:
            return False
        score = held_out.mean(mixture.log_prob(held_out))
        size = sum(member.circuit.n_elements for member in mixture.members)
        tried.append((score, job.history.add(best.name, contexts, size, score, len(tunings)), mixture))
        return score >= max(best.score, *(trial[0] for trial in tried))

    inputs, added = best.inputs, best.candidate.circuit.n_elements - best.base.n_elements
    for k in sizes:
        classes = LatentClasses.fit(inputs.sample, k, job.rng, job.workers.deadline)
        # A component has fewer rows than the single model, so it gets fewer contexts.
        contexts = max(best.contexts * min(1 / np.sqrt(2 * k), _MOST_ELEMENTS / k / max(added, 1)), FIRST_CONTEXTS)
        train, held = (classes.posterior(sample)[0].T.astype(np.float64) for sample in (inputs.sample, held_out))
        if not attempt(train, held, int(contexts)):
            break
    if tried and second_round:
        mixture = max(tried, key=lambda trial: trial[0])[2]
        attempt(mixture.memberships(inputs.sample), mixture.memberships(held_out), mixture.contexts)
    return tried


def _maximise(
    job: LearningJob, inputs: GrowthInputs, memberships: Floats, contexts: int, tunings: Sequence[Tuning]
) -> CandidateMixture | None:
    """The M step: each component grown from its share of the rows. None if time ran out."""
    weights, deadline = _sharpened(memberships) * inputs.sample.weights, job.workers.deadline
    tasks = [
        partial(_component, inputs, part, contexts, tuning, job.seed(), deadline)
        for part, tuning in zip(weights, tunings, strict=True)
    ]
    members = [member for member in job.workers.run("Mixing", tasks) if member is not None]
    return CandidateMixture(members, _shares(weights), contexts) if len(members) == len(tasks) else None


def _component(
    inputs: GrowthInputs, weights: Floats, contexts: int, tuning: Tuning, seed: int, deadline: Deadline
) -> Candidate:
    return grown(inputs.reweighted(weights, deadline), contexts, tuning, seed, deadline)


def _sharpened(memberships: Floats) -> Floats:
    """Memberships without those below `_FAINT`. A component left with no row gets a little of all."""
    kept = memberships * (memberships > _FAINT * memberships.max(axis=0))
    kept[~kept.any(axis=1)] = 0.01
    return np.asarray(kept / kept.sum(axis=0))


def _shares(weights: Floats) -> Floats:
    totals = weights.sum(axis=1) / weights.sum() + 1e-9
    return np.asarray(totals / totals.sum())


def _best_share(alone: Floats, together: Floats, weights: Floats) -> tuple[float, Floats]:
    """The single model's best share when it joins a mixture, and what each row then gains on the single model.

    `alone` and `together` are the rows' log probabilities under the single model and under the mixture.
    """
    shares = np.arange(1, 20)[:, None] / 20
    gains = np.logaddexp(np.log(shares), np.log1p(-shares) + together - alone)
    best = int((gains @ weights).argmax())
    return float(shares[best, 0]), gains[best]
