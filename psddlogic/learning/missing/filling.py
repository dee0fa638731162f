"""Filling in the missing cells of a table of Booleans and categories.

EM is slow when most cells are missing, so it starts from the better of two models that use only the known ones.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.evidence import no_evidence
from psddlogic.circuits.layered import LayeredCircuit
from psddlogic.circuits.queries.likelihood import marginals
from psddlogic.circuits.rows import Rows
from psddlogic.learning.candidate import Candidate
from psddlogic.learning.growth.baseline import independent_log_theta
from psddlogic.learning.job import LearningJob
from psddlogic.learning.latent_classes import LatentClasses
from psddlogic.learning.missing.chow_liu import ChowLiuForest
from psddlogic.learning.missing.structural_em import count_draws, made_valid, structural_em
from psddlogic.learning.sample import MOST_CELLS, Sample
from psddlogic.learning.selection import pilot
from psddlogic.learning.vtrees.proposals import VtreeProposal
from psddlogic.models.components import Component, log_prob, normalised, sample_completions

_MOST_ROUNDS = 6  # Each round grows a model, so this bounds the time.
_WORTHWHILE = 5e-4  # The share of the score that a round must gain, or the rounds end.
# Completions drawn of one row, and of all. More of them average out the noise of drawing, and slow down growth.
_MOST_COPIES, _MOST_COMPLETIONS = 8, 40_000
_MATCHING_STEPS = 12  # The marginals need only be near, since this is a first model.
_MOST_STEPS, _EM_WORK = 15, 2e9  # Bounds on the time of exact EM: its steps, and elements times rows times steps.

Completer = Callable[[Rows, np.random.Generator], Rows]


def fill_in(job: LearningJob, train: Sample, held_out: Sample) -> tuple[Sample, Sample]:
    """Both samples with their missing cells drawn from the best model that a few rounds of learning find."""
    samples = [train] if held_out is train else [train, held_out]
    repeated = [_repeated(sample) for sample in samples]
    incomplete = [rows for rows, _ in repeated]
    score, completer = first_model(job, train, held_out)
    proposals: list[VtreeProposal] = []

    def as_samples(completed: list[Rows]) -> tuple[Sample, Sample]:
        filled = [Sample.of(rows, weights) for rows, (_, weights) in zip(completed, repeated, strict=True)]
        return filled[0], filled[-1]

    def better_model(completed: list[Rows]) -> list[Component] | None:
        """A model of the completed rows, if it gains enough on the held-out rows' known cells."""
        nonlocal score, proposals
        filled_train, filled_held_out = as_samples(completed)
        pilots = pilot(job, filled_train, filled_held_out, proposals or job.proposals(filled_train))
        if not pilots:
            return None
        proposal, model = pilots[0]
        proposals = [proposal]  # Later rounds keep the first round's best vtree.
        components = [polish(job, model.candidate, train, held_out)[0].component()]
        previous, score = score, held_out.mean(log_prob(components, held_out.rows))
        return None if score < previous + _WORTHWHILE * abs(previous) else components

    first = [completer(rows, job.rng) for rows in incomplete]
    return as_samples(structural_em(incomplete, first, better_model, _MOST_ROUNDS, job.rng))


def polish(job: LearningJob, candidate: Candidate, train: Sample, held_out: Sample) -> tuple[Candidate, int]:
    """The candidate after as many exact steps of EM as help the held-out rows and are cheap, and their number."""
    most = min(_MOST_STEPS, int(_EM_WORK / candidate.circuit.n_elements / train.rows.n))
    score = held_out.mean(log_prob([candidate.component()], held_out.rows)) if most else 0.0
    for step in range(most):
        if job.workers.deadline.remaining <= 0:
            return candidate, step
        after = candidate.refit(train.rows, train.weights)
        previous, score = score, held_out.mean(log_prob([after.component()], held_out.rows))
        if score <= previous:
            return candidate, step
        candidate = after
    return candidate, most


def _repeated(sample: Sample) -> tuple[Rows, Floats]:
    """The rows with a copy for each completion to draw, and the weights of those copies."""
    draws = count_draws(sample, _MOST_COPIES, min(_MOST_COMPLETIONS, MOST_CELLS // 4 // sample.rows.n_bits))
    return sample.rows.take(np.arange(len(draws)).repeat(draws)), (sample.weights / draws).repeat(draws)


def first_model(job: LearningJob, train: Sample, held_out: Sample) -> tuple[float, Completer]:
    """The held-out score of the better starting model, and a function that completes rows from it.

    Latent classes suit dependence among many columns, and a Chow-Liu forest suits dependence between neighbours.
    """
    classes = classes_under_rules(job, train, held_out)
    classes_score = held_out.mean(log_prob(classes, held_out.rows))
    if job.workers.deadline.remaining > 0:
        forest = ChowLiuForest.fit(train, job.compiled.schema)
        forest_score = held_out.mean(forest.log_likelihood(held_out.rows))
        if forest_score > classes_score:
            return forest_score, lambda rows, rng: made_valid(rows, forest.complete(rows, rng), classes, rng)
    return classes_score, partial(sample_completions, classes)


def classes_under_rules(job: LearningJob, train: Sample, held_out: Sample) -> list[Component]:
    """Latent classes under the rules. Their number doubles while the held-out rows gain."""
    tried: list[tuple[float, LatentClasses]] = []
    for k in (1, 2, 4, 8, 16, 32):
        classes = LatentClasses.fit(train, k, job.rng, job.workers.deadline)
        score = held_out.mean(classes.posterior(held_out)[1].astype(np.float64))
        if tried and score <= tried[-1][0]:
            break
        tried.append((score, classes))
    base, best = LayeredCircuit.of(job.base), tried[-1][1]
    circuit = base.to_circuit()
    shares = np.log(best.shares).tolist()
    return normalised(
        [
            Component(circuit, _match_marginals(job, base, circuit, p), share)
            for p, share in zip(best.chances, shares, strict=True)
        ]
    )


def _match_marginals(job: LearningJob, base: LayeredCircuit, circuit: Circuit, chances: Floats) -> Floats:
    """The log parameters of independent bits conditioned on the rules, with marginals near `chances`.

    Conditioning shifts the marginals, so the bits' weights are corrected step by step.
    """
    wanted = np.log(chances / (1 - chances))
    log_weights = wanted.copy()
    for step in range(_MATCHING_STEPS):
        log_theta = base.flatten(independent_log_theta(base, log_weights))
        if not job.compiled.rules.conjuncts or job.workers.deadline.remaining <= 0:
            break
        marginal = marginals(circuit, log_theta, no_evidence(circuit))[0].clip(1e-9, 1 - 1e-9)
        # All weights move at once, which can overshoot. So the steps are capped, and get shorter.
        log_weights += (wanted - np.log(marginal / (1 - marginal))).clip(-3, 3) / (1 + step / 2)
    return log_theta
