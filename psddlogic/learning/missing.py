"""Learning from rows with missing cells, by structural EM with sampled completions."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.evidence import no_evidence
from psddlogic.circuits.likelihood import marginals
from psddlogic.learning.baseline import weighted
from psddlogic.learning.classes import Classes
from psddlogic.learning.sample import MOST_CELLS, Sample
from psddlogic.learning.scaffold import Scaffold
from psddlogic.learning.selection import Job, pilot
from psddlogic.models.parts import Part, log_prob, normalised, sample_completions

_MOST_ROUNDS = 6
_COMPLETIONS = 40_000
_MATCHING_STEPS = 12


def fill_in(job: Job, train: Sample, held_out: Sample) -> tuple[Sample, Sample]:
    """Both samples with their missing cells drawn from the best model that a few rounds of learning find."""
    parts = _first_model(job, train, held_out)
    score, layouts = mean_log_likelihood(parts, held_out), None
    for round in range(_MOST_ROUNDS + 1):
        filled = _completed(parts, train, job.rng)
        pair = filled, (filled if held_out is train else _completed(parts, held_out, job.rng))
        if round == _MOST_ROUNDS or held_out is train:
            break
        trials = pilot(job, *pair, layouts or job.layouts(filled))
        if not trials:
            break
        layouts, challenger = [trials[0][0]], [trials[0][1].candidate.part()]
        previous, score = score, mean_log_likelihood(challenger, held_out)
        if score < previous + 5e-4 * abs(previous):
            break
        parts = challenger
    return pair


def mean_log_likelihood(parts: Sequence[Part], sample: Sample) -> float:
    """The mean log probability of the cells that are known."""
    return float(log_prob(parts, sample.rows) @ sample.weights) / sample.total


def _completed(parts: Sequence[Part], sample: Sample, rng: np.random.Generator) -> Sample:
    """The rows completed at random. Each incomplete one is drawn several times, and shares out its weight."""
    if sample.is_complete:
        return sample
    room = min(_COMPLETIONS, MOST_CELLS // 4 // sample.rows.n_bits)
    wanted = np.minimum(sample.weights * room / sample.total, 8 * np.ceil(sample.weights))
    copies = np.where(sample.rows.incomplete(), wanted.round().clip(1), 1).astype(np.int64)
    rows = sample.rows.take(np.arange(len(copies)).repeat(copies))
    return Sample.tally(sample_completions(parts, rows, rng), (sample.weights / copies).repeat(copies))


def _first_model(job: Job, train: Sample, held_out: Sample) -> list[Part]:
    """Latent classes under the rules. Their number doubles while the held-out rows gain."""
    best, best_score = None, -np.inf
    for k in (1, 2, 4, 8, 16, 32):
        classes = Classes.fit(train, k, job.rng, job.workers.deadline)
        score = classes.judge(held_out)[1] @ held_out.weights
        if best is not None and score <= best_score:
            break
        best, best_score = classes, score
    base = Scaffold.of(job.constraints.support())
    circuit, shares = base.to_circuit(), np.log(best.shares)
    return normalised([_matching(job, base, circuit, p, share) for p, share in zip(best.chances, shares, strict=True)])


def _matching(job: Job, base: Scaffold, circuit: Circuit, chances: Floats, log_share: float) -> Part:
    """Independent bits conditioned on the rules, with weights moved until the marginals are near `chances`."""
    wanted = np.log(chances / (1 - chances))
    log_weights = wanted.copy()
    for step in range(_MATCHING_STEPS):
        log_theta = base.flatten(weighted(base, log_weights))
        if not job.constraints.conjuncts or job.workers.deadline.remaining <= 0:
            break
        found = marginals(circuit, log_theta, no_evidence(circuit))[0].clip(1e-9, 1 - 1e-9)
        log_weights += (wanted - np.log(found / (1 - found))).clip(-3, 3) / (1 + step / 2)
    return Part(circuit, log_theta, log_share)
