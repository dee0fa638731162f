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
from psddlogic.learning.growth.baseline import weighted
from psddlogic.learning.latent_classes import Classes
from psddlogic.learning.missing.chow_liu import Forest
from psddlogic.learning.sample import MOST_CELLS, Sample
from psddlogic.learning.selection import Job, pilot
from psddlogic.models.components import Component, log_prob, normalised, sample_completions

_MOST_ROUNDS = 6
_WORTHWHILE = 5e-4  # The share of the score that a round must gain.
_MOST_COPIES, _MOST_COMPLETIONS = 8, 40_000
_MATCHING_STEPS = 12
_MOST_STEPS, _EM_WORK = 15, 2e9  # Work is elements times rows times steps.

Completer = Callable[[Rows, np.random.Generator], Rows]


def fill_in(job: Job, train: Sample, held_out: Sample) -> tuple[Sample, Sample]:
    """Both samples with their missing cells drawn from the best model that a few rounds of learning find."""

    def completed(completer: Completer) -> tuple[Sample, Sample]:
        filled = _completed(train, completer, job.rng)
        return filled, (filled if held_out is train else _completed(held_out, completer, job.rng))

    score, completer = _first_model(job, train, held_out)
    pair = completed(completer)
    layouts = job.layouts(pair[0])
    for _ in range(_MOST_ROUNDS):
        if not (trials := pilot(job, *pair, layouts)):
            break
        layout, trial = trials[0]
        layouts, parts = [layout], [polished(job, trial.candidate, train, held_out)[0].part()]
        previous, score = score, held_out.mean(log_prob(parts, held_out.rows))
        if score < previous + _WORTHWHILE * abs(previous):
            break
        pair = completed(partial(sample_completions, parts))
    return pair


def polished(job: Job, candidate: Candidate, train: Sample, held_out: Sample) -> tuple[Candidate, int]:
    """The candidate after as many exact steps of EM as help the held-out rows and are cheap, and their number."""
    most = min(_MOST_STEPS, int(_EM_WORK / candidate.circuit.n_elements / train.rows.n))
    score = held_out.mean(log_prob([candidate.part()], held_out.rows)) if most else 0.0
    for step in range(most):
        if job.workers.deadline.remaining <= 0:
            return candidate, step
        after = candidate.refit(train.rows, train.weights)
        previous, score = score, held_out.mean(log_prob([after.part()], held_out.rows))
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
    return Sample.tally(completer(rows, rng), (sample.weights / copies).repeat(copies))


def _first_model(job: Job, train: Sample, held_out: Sample) -> tuple[float, Completer]:
    """Latent classes, which suit widespread dependence, or a forest, which suits local ties."""
    parts = _classes(job, train, held_out)
    found: list[tuple[float, Completer]] = [
        (held_out.mean(log_prob(parts, held_out.rows)), partial(sample_completions, parts))
    ]
    if job.workers.deadline.remaining > 0:
        forest = Forest.fit(train, job.compiled.schema)
        found.append((held_out.mean(forest.log_likelihood(held_out.rows)), partial(_validly, forest, parts)))
    return max(found, key=lambda pair: pair[0])


def _validly(forest: Forest, parts: Sequence[Component], rows: Rows, rng: np.random.Generator) -> Rows:
    """The forest's completions, except that those which break a rule are drawn again from the classes."""
    drawn = forest.complete(rows, rng)
    valid = satisfiable(parts[0].circuit, drawn)
    return sample_completions(parts, Rows.from_bits(np.where(valid[:, None], drawn.to_bits(), rows.to_bits())), rng)


def _classes(job: Job, train: Sample, held_out: Sample) -> list[Component]:
    """Latent classes under the rules. Their number doubles while the held-out rows gain."""
    found: list[tuple[float, Classes]] = []
    for k in (1, 2, 4, 8, 16, 32):
        classes = Classes.fit(train, k, job.rng, job.workers.deadline)
        score = held_out.mean(classes.judge(held_out)[1].astype(np.float64))
        if found and score <= found[-1][0]:
            break
        found.append((score, classes))
    base, best = LayeredCircuit.of(job.base), found[-1][1]
    circuit = base.to_circuit()
    shares = np.log(best.shares).tolist()
    return normalised(
        [
            Component(circuit, _matching(job, base, circuit, p), share)
            for p, share in zip(best.chances, shares, strict=True)
        ]
    )


def _matching(job: Job, base: LayeredCircuit, circuit: Circuit, chances: Floats) -> Floats:
    """Independent bits conditioned on the rules, with weights moved until the marginals are near `chances`."""
    wanted = np.log(chances / (1 - chances))
    log_weights = wanted.copy()
    for step in range(_MATCHING_STEPS):
        log_theta = base.flatten(weighted(base, log_weights))
        if not job.compiled.rules.conjuncts or job.workers.deadline.remaining <= 0:
            break
        found = marginals(circuit, log_theta, no_evidence(circuit))[0].clip(1e-9, 1 - 1e-9)
        log_weights += (wanted - np.log(found / (1 - found))).clip(-3, 3) / (1 + step / 2)
    return log_theta
