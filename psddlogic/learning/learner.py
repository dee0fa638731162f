"""The steps of `learn`, in order: prepare the rows, choose a structure, mix, refit and verify."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import DataError, TooLargeError, option, python_only
from psddlogic.learning.bic import most_compact
from psddlogic.learning.candidate import History
from psddlogic.learning.chain.learner import is_chain, learn_chain, most_bins, suits
from psddlogic.learning.job import LearningJob
from psddlogic.learning.missing.filling import fill_in, polish
from psddlogic.learning.mixtures import CandidateMixture, mix
from psddlogic.learning.sample import MOST_CELLS, Sample
from psddlogic.learning.selection import fallback, regrown, select
from psddlogic.learning.vtrees.proposals import default_proposal
from psddlogic.learning.workers import Workers
from psddlogic.models.components import Component
from psddlogic.models.distribution import Distribution
from psddlogic.models.training import Training
from psddlogic.models.unseen import unseen_odds, with_odds
from psddlogic.models.verification import verify
from psddlogic.tables.inference import MostBins, sixteen_bins
from psddlogic.vtrees.tree import ColumnTree

MOST_BITS = 10_000  # Several matrices have an entry for each pair of bits, and take 800 MB each at this width.
_PLENTY = 80  # Rows for each bit. With more, growing again with the held-out rows gains too little for its time.


def learn(
    training: Training,
    validation: Training | None,
    vtree: ColumnTree | None,
    objective: str,
    n_components: int | None,
    pool: Workers,
    rng: np.random.Generator,
) -> Distribution:
    """A verified model of the training rows. `n_components` of None leaves their number to the held-out rows."""
    compiled, rows, weighting, closed = training.compiled, training.rows, training.weighting, training.closed
    _check_width(compiled)
    everything, history, components = Sample.of(rows, *weighting), History(), None
    given = None if validation is None else Sample.of(validation.rows, *validation.weighting)
    if objective != "bic" and is_chain(vtree) and suits(compiled.schema, training.target is not None):
        target = None if training.target is None else compiled.schema.index(training.target)
        components = learn_chain(compiled, everything, given, vtree, target, n_components, pool, rng, history)
    if components is not None:
        base = components[0].circuit
    else:
        base = compiled.satisfiable_circuit(vtree)
        job = LearningJob(compiled, default_proposal(compiled, vtree, base), base, pool, rng, history)
        if objective == "bic":
            components = [most_compact(job, _all_for_growth(job, everything), everything)]
        else:
            components = _likeliest(job, everything, given, n_components)
    odds = unseen_odds(compiled.schema, base, everything.rows, everything.weights, closed)
    components = with_odds(components, odds)
    verify(components, compiled, compiled)
    return Distribution(compiled, tuple(components), n_components != 1, tuple(history.records))


def bins_for(objective: str, vtree: ColumnTree | None) -> MostBins:
    """The rule for a number's bins. Only the chain learner can use fine ones."""
    return most_bins if objective != "bic" and is_chain(vtree) else sixteen_bins


def _likeliest(
    job: LearningJob, everything: Sample, validation: Sample | None, n_components: int | None
) -> list[Component]:
    """The components of the model under which held-out rows are likeliest."""
    given = everything.hold_out(job.rng) if validation is None else (everything, validation)
    train, held_out = _split_for_growth(job, *given)
    best = select(job, train, held_out)
    if best is None:
        return CandidateMixture.repeating(fallback(job, train, held_out), n_components).refit(everything).components
    job.history.choose(best.row)
    final = best
    # Where rows are scarce, the held-out ones improve the structure as well as the parameters.
    scarce = everything.total < min(_PLENTY * everything.rows.n_bits, _most_rows(job))
    if validation is None and held_out is not train and scarce:
        final = regrown(job, best, _all_for_growth(job, everything) if everything.is_complete else train + held_out)
    mixture = CandidateMixture.repeating(final.candidate)
    if n_components != 1:
        mixture = mix(job, best, final, held_out, n_components)
    # Refit, unless the parameters come from every row already. With missing cells that takes several steps of EM.
    if final.inputs.sample.same_as(everything) and job.workers.deadline.remaining > 0:
        return mixture.components
    steps = 1 if everything.is_complete else polish(job, best.candidate, *given)[1]
    for _ in range(max(steps, 1)):
        mixture = mixture.refit(everything)
    return mixture.components


def _all_for_growth(job: LearningJob, everything: Sample) -> Sample:
    """All the data as one sample to grow a structure from: trimmed, thinned and with missing cells filled in."""
    if everything.is_complete:
        return everything.trimmed().thinned(_most_rows(job), job.rng)
    train, held_out = _split_for_growth(job, *everything.hold_out(job.rng))
    return train if held_out is train else train + held_out


def _split_for_growth(job: LearningJob, train: Sample, held_out: Sample) -> tuple[Sample, Sample]:
    """The training and held-out samples, each trimmed, thinned and with missing cells filled in."""
    thin = train.trimmed().thinned(_most_rows(job), job.rng)
    pair = thin, (thin if held_out is train else held_out.trimmed().thinned(_most_rows(job), job.rng))
    if all(sample.is_complete for sample in pair):
        return pair
    return fill_in(replace(job, workers=job.workers.with_half_the_time()), *pair)


def _most_rows(job: LearningJob) -> int:
    return MOST_CELLS // job.compiled.schema.n_bits


def _check_width(rules: CompiledRules) -> None:
    schema = rules.schema
    if not schema.columns:
        raise DataError("There are no columns to model.")
    if schema.n_bits > MOST_BITS:
        raise TooLargeError(
            f"learn takes up to {MOST_BITS:,} Boolean columns and values of other columns, but the table has "
            f"{schema.n_bits:,}. Choose fewer with {option('columns=')}{python_only(', or fit PSDD.compressed')}."
        )
