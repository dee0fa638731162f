"""Mixtures, by EM in which each component's structure is grown afresh from its share of the rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.learning.candidate import Candidate
from psddlogic.learning.growth.inputs import Foundation
from psddlogic.learning.latent_classes import Classes
from psddlogic.learning.sample import Sample
from psddlogic.learning.selection import FIRST_CONTEXTS, Job, Trial, grown
from psddlogic.learning.workers import Deadline
from psddlogic.models.components import Component, log_joint, log_prob

_AUTOMATIC = (4, 12)
_MOST_ELEMENTS = 2_000_000
_FAINT = 0.03  # A row is left out of a component that it belongs to this much less than to its best.
_SIGNIFICANT = 2.0  # Standard errors by which a mixture must beat the single model.


@dataclass(frozen=True, eq=False)
class Blend:
    """Components on one vtree and their shares. A single model is a blend of one."""

    members: list[Candidate]
    shares: Floats
    contexts: int = 0

    @classmethod
    def repeating(cls, single: Candidate, components: int | None = None) -> Blend:
        """A single model, as one component or as several equal ones."""
        k = components or 1
        return cls([single] * k, np.full(k, 1 / k))

    @property
    def parts(self) -> list[Component]:
        """The parts of the model."""
        return [member.part(share) for member, share in zip(self.members, self.shares, strict=True)]

    def log_prob(self, sample: Sample) -> Floats:
        """Each row's log probability."""
        return log_prob(self.parts, sample.rows)

    def memberships(self, sample: Sample) -> Floats:
        """For each component, each row's probability of coming from it."""
        if len(self.members) == 1:
            return np.ones((1, sample.rows.n))
        joint = log_joint(self.parts, sample.rows)
        return np.asarray(np.exp(joint - np.logaddexp.reduce(joint)))

    def refit(self, sample: Sample) -> Blend:
        """The same structures after one step of EM on other rows."""
        weights = self.memberships(sample) * sample.weights
        members = [member.refit(sample.rows, own) for member, own in zip(self.members, weights, strict=True)]
        return replace(self, members=members, shares=_shares(weights))

    def beside(self, single: Candidate, share: float) -> Blend:
        """The mixture with one more component."""
        return replace(self, members=[single, *self.members], shares=np.append(share, (1 - share) * self.shares))


def mix(job: Job, best: Trial, final: Trial, held_out: Sample, components: int | None) -> Blend:
    """A mixture on the vtree of the best single model, with `components` or as many as held-out rows choose.

    `final` is that model as made from every row. If those include the held-out ones, the mixture is made again.
    """
    single = Blend.repeating(best.candidate)
    remade = final.foundation is not best.foundation
    tried = _try_sizes(job, best, held_out, _AUTOMATIC if components is None else (components,), again=not remade)
    if not tried:  # Time ran out.
        return Blend.repeating(final.candidate, components)
    _, row, blend = max(tried, key=lambda found: found[0])
    share = 0.0
    if components is None:
        alone, together = single.log_prob(held_out), blend.log_prob(held_out)
        share, gains = _best_share(alone, together, held_out.weights)
        mean = held_out.mean(gains)
        error = np.sqrt(held_out.mean((gains - mean) ** 2) / held_out.total)
        size = sum(part.circuit.n_elements for part in (*blend.parts, *single.parts))
        row = job.history.add(best.name, blend.contexts, size, best.score + mean, len(blend.members) + 1)
        if mean <= _SIGNIFICANT * error:
            return Blend.repeating(final.candidate)
    job.history.choose(row)
    if remade:
        memberships = blend.memberships(final.foundation.sample)
        judges = [member.strengths for member in blend.members]
        blend = _maximise(job, final.foundation, memberships, blend.contexts, judges) or blend
    return blend.beside(final.candidate, share) if share else blend


def _try_sizes(
    job: Job, best: Trial, held_out: Sample, sizes: tuple[int, ...], again: bool
) -> list[tuple[float, int, Blend]]:
    """Mixtures of each size while that pays, and perhaps the best again. Each has its score and its row."""
    tried: list[tuple[float, int, Blend]] = []

    def attempt(memberships: Floats, held: Floats, contexts: int) -> bool:
        judges = [held_out.weighted(own) for own in _sharpened(held) * held_out.weights]
        blend = _maximise(job, foundation, memberships, contexts, judges)
        if blend is None:
            return False
        score = held_out.mean(blend.log_prob(held_out))
        size = sum(member.circuit.n_elements for member in blend.members)
        tried.append((score, job.history.add(best.name, contexts, size, score, len(judges)), blend))
        return score >= max(best.score, *(found[0] for found in tried))

    foundation, added = best.foundation, best.candidate.circuit.n_elements - best.base.n_elements
    for k in sizes:
        classes = Classes.fit(foundation.sample, k, job.rng, job.workers.deadline)
        contexts = max(best.contexts * min(1 / np.sqrt(2 * k), _MOST_ELEMENTS / k / max(added, 1)), FIRST_CONTEXTS)
        train, held = (classes.judge(sample)[0].T.astype(np.float64) for sample in (foundation.sample, held_out))
        if not attempt(train, held, int(contexts)):
            break
    if tried and again:
        blend = max(tried, key=lambda found: found[0])[2]
        attempt(blend.memberships(foundation.sample), blend.memberships(held_out), blend.contexts)
    return tried


def _maximise(
    job: Job, foundation: Foundation, memberships: Floats, contexts: int, judges: Sequence[Sample | Floats]
) -> Blend | None:
    """Components grown from their shares of the rows, each with held-out rows or with strengths already chosen."""
    weights, deadline = _sharpened(memberships) * foundation.sample.weights, job.workers.deadline
    tasks = [
        partial(_component, foundation, own, contexts, judge, job.seed(), deadline)
        for own, judge in zip(weights, judges, strict=True)
    ]
    members = [member for member in job.workers.run("Mixing", tasks) if member is not None]
    return Blend(members, _shares(weights), contexts) if len(members) == len(tasks) else None


def _component(
    foundation: Foundation, weights: Floats, contexts: int, judge: Sample | Floats, seed: int, deadline: Deadline
) -> Candidate:
    return grown(foundation.reweighted(weights, deadline), contexts, judge, seed, deadline)


def _sharpened(memberships: Floats) -> Floats:
    """Memberships without the faint ones, which saves work. A component left with no row gets a little of all."""
    kept = memberships * (memberships > _FAINT * memberships.max(axis=0))
    kept[~kept.any(axis=1)] = 0.01
    return np.asarray(kept / kept.sum(axis=0))


def _shares(weights: Floats) -> Floats:
    totals = weights.sum(axis=1) / weights.sum() + 1e-9
    return np.asarray(totals / totals.sum())


def _best_share(alone: Floats, together: Floats, weights: Floats) -> tuple[float, Floats]:
    """The single model's best share beside a mixture, and what each row then gains on the single model."""
    shares = np.arange(1, 20)[:, None] / 20
    gains = np.logaddexp(np.log(shares), np.log1p(-shares) + together - alone)
    best = int((gains @ weights).argmax())
    return float(shares[best, 0]), gains[best]
