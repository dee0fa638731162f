"""Learning from rows with missing cells, by structural EM with sampled completions.

EM is slow when most cells are missing, so it starts from the better of two models that use only the known ones.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.evidence import no_evidence
from psddlogic.circuits.layered import LayeredCircuit
from psddlogic.circuits.queries.likelihood import marginals
from psddlogic.circuits.queries.logical import satisfiable
from psddlogic.circuits.rows import Rows
from psddlogic.learning.candidate import Candidate
from psddlogic.learning.growth.baseline import independent_log_theta
from psddlogic.learning.job import LearningJob
from psddlogic.learning.latent_classes import LatentClasses
from psddlogic.learning.missing.chow_liu import ChowLiuForest
from psddlogic.learning.sample import MOST_CELLS, Sample
from psddlogic.learning.selection import pilot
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

    def completed(completer: Completer) -> tuple[Sample, Sample]:
        filled = _completed(train, completer, job.rng)
        return filled, (filled if held_out is train else _completed(held_out, completer, job.rng))

    score, completer = first_model(job, train, held_out)
    pair = completed(completer)
    proposals = job.proposals(pair[0])
    for _ in range(_MOST_ROUNDS):
        if not (pilots := pilot(job, *pair, proposals)):
            break
        proposal, model = pilots[0]
        proposals, components = [proposal], [polish(job, model.candidate, train, held_out)[0].component()]
        previous, score = score, held_out.mean(log_prob(components, held_out.rows))
        if score < previous + _WORTHWHILE * abs(previous):
            break
        pair = completed(partial(sample_completions, components))
    return pair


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


def _completed(sample: Sample, completer: Completer, rng: np.random.Generator) -> Sample:
    """The rows completed at random. Each incomplete one is drawn several times, and shares out its weight."""
    if sample.is_complete:
        return sample
    room = min(_MOST_COMPLETIONS, MOST_CELLS // 4 // sample.rows.n_bits)
    wanted = np.minimum(sample.weights * room / sample.total, _MOST_COPIES * np.ceil(sample.weights))
    copies = np.where(sample.rows.incomplete(), wanted.round().clip(1), 1).astype(np.int64)
    rows = sample.rows.take(np.arange(len(copies)).repeat(copies))
    return Sample.of(completer(rows, rng), (sample.weights / copies).repeat(copies))


def first_model(job: LearningJob, train: Sample, held_out: Sample) -> tuple[float, Completer]:
    """The held-out score of the better starting model, and a function that completes rows from it.

    Latent classes suit dependence among many columns, and a Chow-Liu forest suits dependence between neighbours.
    """
    components = classes_under_rules(job, train, held_out)
    found: list[tuple[float, Completer]] = [
        (held_out.mean(log_prob(components, held_out.rows)), partial(sample_completions, components))
    ]
    if job.workers.deadline.remaining > 0:
        forest = ChowLiuForest.fit(train, job.compiled.schema)
        found.append(
            (held_out.mean(forest.log_likelihood(held_out.rows)), partial(_valid_completions, forest, components))
        )
    return max(found, key=lambda pair: pair[0])


def _valid_completions(
    forest: ChowLiuForest, components: Sequence[Component], rows: Rows, rng: np.random.Generator
) -> Rows:
    """The forest's completions, except that those which break a rule are drawn again from the classes."""
    drawn = forest.complete(rows, rng)
    valid = satisfiable(components[0].circuit, drawn)
    return sample_completions(
        components, Rows.from_bits(np.where(valid[:, None], drawn.to_bits(), rows.to_bits())), rng
    )


def classes_under_rules(job: LearningJob, train: Sample, held_out: Sample) -> list[Component]:
    """Latent classes under the rules. Their number doubles while the held-out rows gain."""
    found: list[tuple[float, LatentClasses]] = []
    for k in (1, 2, 4, 8, 16, 32):
        classes = LatentClasses.fit(train, k, job.rng, job.workers.deadline)
        score = held_out.mean(classes.posterior(held_out)[1].astype(np.float64))
        if found and score <= found[-1][0]:
            break
        found.append((score, classes))
    base, best = LayeredCircuit.of(job.base), found[-1][1]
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
        found = marginals(circuit, log_theta, no_evidence(circuit))[0].clip(1e-9, 1 - 1e-9)
        # All weights move at once, which can overshoot. So the steps are capped, and get shorter.
        log_weights += (wanted - np.log(found / (1 - found))).clip(-3, 3) / (1 + step / 2)
    return log_theta
