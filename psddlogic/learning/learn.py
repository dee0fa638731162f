"""The learner for everyday use."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from psddlogic.arguments import Seed, Variable, choice, generator, real_number, whole_number
from psddlogic.errors import ArgumentError, TooLargeError
from psddlogic.learning.candidate import History
from psddlogic.learning.effort import workers
from psddlogic.learning.missing import fill_in
from psddlogic.learning.sample import MOST_CELLS, Sample
from psddlogic.learning.selection import Job, regrown, select
from psddlogic.models.parts import Part
from psddlogic.models.psdd import PSDD
from psddlogic.models.mixture import Mixture
from psddlogic.models.training import prepare, valid_rows
from psddlogic.vtrees.vtree import Vtree

MOST_BITS = 10_000


def learn(
    data: Any,
    constraints: Any = None,
    *,
    validation: Any = None,
    weights: Iterable[float] | None = None,
    vtree: Vtree | None = None,
    objective: str = "likelihood",
    components: int | str = 1,
    on_invalid: str = "raise",
    seed: Seed = 0,
    columns: Iterable[Variable] | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
) -> PSDD | Mixture:
    """A verified model of a table, positive on exactly the rows that the constraints allow."""
    rng = generator(seed)
    with workers(n_jobs, time_limit) as pool:
        rules, rows, frequencies = prepare(
            data, constraints, columns=columns, weights=weights, on_invalid=on_invalid
        )
        everything = Sample.tally(rows, frequencies)
        job = Job(rules, vtree, pool, rng, History())
        if validation is None:
            train, held_out = everything.hold_out(rng)
        else:
            train, held_out = everything, Sample.tally(*valid_rows(validation, rules, None, on_invalid)[1:])
        train = train.thinned(MOST_CELLS // rules.schema.n_bits, rng)
        if not (train.is_complete and held_out.is_complete):
            train, held_out = fill_in(job, train, held_out)
        best = select(job, train, held_out)
        job.history.choose(best.row)
        candidate = best.candidate if validation is not None else regrown(job, best, train + held_out)
        model = PSDD.from_parts(rules, [candidate.refit(everything).part()], job.history.records)
        model.verify()
    return model
