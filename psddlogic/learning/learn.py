"""The learner for everyday use."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from psddlogic.arguments import Seed, Variable, choice, generator, real_number, whole_number, worker_count
from psddlogic.constraints import Constraints
from psddlogic.errors import ArgumentError, DataError, TooLargeError
from psddlogic.learning.candidate import History
from psddlogic.learning.compact import most_compact
from psddlogic.learning.effort import workers
from psddlogic.learning.layouts import plain_layout
from psddlogic.learning.missing import fill_in, polished
from psddlogic.learning.mixtures import Blend, mix
from psddlogic.learning.sample import MOST_CELLS, Sample
from psddlogic.learning.selection import Job, plainest, regrown, select
from psddlogic.models.mixture import Mixture
from psddlogic.models.novelty import novelty_odds, with_novelty
from psddlogic.models.parts import Part
from psddlogic.models.psdd import PSDD
from psddlogic.models.training import prepare, valid_rows
from psddlogic.vtrees.vtree import Vtree

MOST_BITS = 10_000
MOST_COMPONENTS = 256
_PLENTY = 80  # Rows for each bit.


def learn(
    data: Any,
    constraints: Any = None,
    *,
    validation: Any = None,
    weights: Iterable[float] | None = None,
    counts: Iterable[float] | None = None,
    vtree: Vtree | None = None,
    objective: str = "likelihood",
    components: int | str = 1,
    on_invalid: str = "raise",
    seed: Seed = 0,
    columns: Iterable[Variable] | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
) -> PSDD | Mixture:
    """A verified model of a table, which is positive on exactly the rows that the constraints allow.

    Args:
        data: The table. Cells may be missing.
        constraints: `Constraints`, or anything that makes them. By default every row is valid.
        validation: A table on which to choose the model, and for nothing else. By default some rows of `data`
            are held out for that, and then used for the final model.
        weights: The relative weight of each row of `data`, as in a survey. Their scale changes nothing.
        counts: How many times each row of `data` occurs.
        vtree: The vtree over the modelled columns. By default one is chosen from the data and the rules.
        objective: "likelihood" for the best predictions, or "bic" for a compact model, judged on `data` alone.
        components: 1 for a `PSDD`. A larger number, or "auto", for a `Mixture`.
        on_invalid: "raise", "drop" or "repair", for rows that break the rules.
        seed: The same seed gives the same model, unless `time_limit` cuts the search short.
        columns: The columns to model, with those that the rules mention. By default, all of them.
        time_limit: Seconds after which the best model so far is verified and returned.
        n_jobs: The number of joblib workers that try candidates, or -1 for one on each core.

    Returns:
        The model. Its `history` lists what was tried and chosen.
    """
    size = _check_options(objective, components)
    rng, limit = generator(seed), None if time_limit is None else real_number("time_limit", time_limit)
    with workers(worker_count(n_jobs), limit) as pool:
        rules, rows, weighting, closed = prepare(
            data, constraints, columns=columns, weights=weights, counts=counts, on_invalid=on_invalid
        )
        _check_width(rules)
        base, everything = rules.support(vtree), Sample.tally(rows, *weighting)
        job = Job(rules, plain_layout(rules, vtree, base), base, pool, rng, History())
        if objective == "bic":
            parts = [most_compact(job, _stand_ins(job, everything), everything)]
        else:
            judged = None if validation is None else valid_rows(validation, rules, on_invalid=on_invalid)
            given = None if judged is None else Sample.tally(judged.rows, *judged.weighting)
            parts = _likeliest(job, everything, given, size)
        odds = novelty_odds(rules.schema, base, everything.rows, everything.weights, everything.counts, closed)
        model = (PSDD if size == 1 else Mixture).from_parts(rules, with_novelty(parts, odds), job.history.records)
        model.verify()
    return model


def _likeliest(job: Job, everything: Sample, validation: Sample | None, components: int | None) -> list[Part]:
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
    return MOST_CELLS // job.constraints.schema.n_bits


def _check_options(objective: str, components: int | str) -> int | None:
    """The number of components, or None to choose it."""
    choice("objective", objective, "likelihood", "bic")
    if isinstance(components, str) and components != "auto":
        raise ArgumentError(f"components must be a whole number of 1 or more, or 'auto', not {components!r}.")
    size = None if components == "auto" else whole_number("components", components, least=1)
    if size is not None and size > MOST_COMPONENTS:
        raise TooLargeError(f"learn makes at most {MOST_COMPONENTS} components, not {size:,}.")
    if objective == "bic" and size != 1:
        raise ArgumentError("objective='bic' makes one compact PSDD. Leave out components.")
    return size


def _check_width(rules: Constraints) -> None:
    schema = rules.schema
    if not schema.columns:
        raise DataError("There are no columns to model.")
    if schema.n_bits > MOST_BITS:
        raise TooLargeError(
            f"learn takes up to {MOST_BITS:,} Boolean columns and values of other columns, but the table has "
            f"{schema.n_bits:,}. Choose fewer with columns=, or fit PSDD.compressed."
        )
