"""The learner for everyday use."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import DataError, TooLargeError, option
from psddlogic.learning.bic import most_compact
from psddlogic.learning.candidate import History
from psddlogic.learning.missing.structural_em import fill_in, polished
from psddlogic.learning.mixtures import Blend, mix
from psddlogic.learning.sample import MOST_CELLS, Sample
from psddlogic.learning.selection import Job, plainest, regrown, select
from psddlogic.learning.vtrees.proposals import plain_layout
from psddlogic.learning.workers import Workers
from psddlogic.models.components import Component
from psddlogic.models.distribution import Distribution
from psddlogic.models.good_turing import good_turing_odds, with_odds
from psddlogic.models.training import Training
from psddlogic.models.verification import verify
from psddlogic.vtrees.tree import ColumnTree

MOST_BITS = 10_000
_PLENTY = 80  # Rows for each bit.


def learn(
    training: Training,
    validation: Training | None,
    vtree: ColumnTree | None,
    objective: str,
    components: int | None,
    pool: Workers,
    rng: np.random.Generator,
) -> Distribution:
    """A verified model of the training rows. `components` of None leaves their number to the held-out rows."""
    compiled, rows, weighting, closed = training
    _check_width(compiled)
    base, everything = compiled.support(vtree), Sample.tally(rows, *weighting)
    job = Job(compiled, plain_layout(compiled, vtree, base), base, pool, rng, History())
    if objective == "bic":
        parts = [most_compact(job, _stand_ins(job, everything), everything)]
    else:
        given = None if validation is None else Sample.tally(validation.rows, *validation.weighting)
        parts = _likeliest(job, everything, given, components)
    odds = good_turing_odds(compiled.schema, base, everything.rows, everything.weights, everything.counts, closed)
    parts = with_odds(parts, odds)
    verify(parts, compiled, compiled)
    return Distribution(compiled, tuple(parts), components != 1, tuple(job.history.records))


def _likeliest(job: Job, everything: Sample, validation: Sample | None, components: int | None) -> list[Component]:
    """The parts of the model under which held-out rows are likeliest."""
    given = everything.hold_out(job.rng) if validation is None else (everything, validation)
    train, held_out = _workable(job, *given)
    best = select(job, train, held_out)
    if best is None:
        return Blend.repeating(plainest(job, train, held_out), components).refit(everything).parts
    job.history.choose(best.row)
    final = best
    # Where rows are scarce, the held-out ones improve the structure as well as the parameters.
    scarce = everything.total < min(_PLENTY * everything.rows.n_bits, _most_rows(job))
    if validation is None and held_out is not train and scarce:
        final = regrown(job, best, _stand_ins(job, everything) if everything.is_complete else train + held_out)
    blend = Blend.repeating(final.candidate) if components == 1 else mix(job, best, final, held_out, components)
    if final.foundation.sample.same_as(everything) and job.workers.deadline.remaining > 0:
        return blend.parts
    steps = 1 if everything.is_complete else polished(job, best.candidate, *given)[1]
    for _ in range(max(steps, 1)):
        blend = blend.refit(everything)
    return blend.parts


def _stand_ins(job: Job, everything: Sample) -> Sample:
    """Complete rows that stand in for all the data."""
    if everything.is_complete:
        return everything.trimmed().thinned(_most_rows(job), job.rng)
    train, held_out = _workable(job, *everything.hold_out(job.rng))
    return train if held_out is train else train + held_out


def _workable(job: Job, train: Sample, held_out: Sample) -> tuple[Sample, Sample]:
    """Both samples as complete rows, few enough to learn structure from."""
    thin = train.trimmed().thinned(_most_rows(job), job.rng)
    pair = thin, (thin if held_out is train else held_out.trimmed().thinned(_most_rows(job), job.rng))
    if all(sample.is_complete for sample in pair):
        return pair
    return fill_in(replace(job, workers=job.workers.hurried()), *pair)


def _most_rows(job: Job) -> int:
    return MOST_CELLS // job.compiled.schema.n_bits


def _check_width(rules: CompiledRules) -> None:
    schema = rules.schema
    if not schema.columns:
        raise DataError("There are no columns to model.")
    if schema.n_bits > MOST_BITS:
        raise TooLargeError(
            f"learn takes up to {MOST_BITS:,} Boolean columns and values of other columns, but the table has "
            f"{schema.n_bits:,}. Choose fewer with {option('columns=')}{option(', or fit PSDD.compressed')}."
        )
