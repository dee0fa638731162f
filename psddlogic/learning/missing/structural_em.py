"""Structural EM with sampled completions: learn a model from completed rows, draw their missing cells from it, repeat.

Both learners use this loop. Each brings its own first completions and its own way to learn a model.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from psddlogic.arrays import Offsets
from psddlogic.circuits.queries.logical import satisfiable
from psddlogic.circuits.rows import Rows
from psddlogic.learning.sample import Sample
from psddlogic.models.components import Component, sample_completions


def structural_em(
    incomplete: list[Rows],
    completed: list[Rows],
    learn: Callable[[list[Rows]], Sequence[Component] | None],
    most_rounds: int,
    rng: np.random.Generator,
) -> list[Rows]:
    """Better completions of some sets of rows, given first ones. `learn` ends the rounds early by returning None."""
    for _ in range(most_rounds):
        model = learn(completed)
        if model is None:
            break
        completed = [sample_completions(model, rows, rng) for rows in incomplete]
    return completed


def count_draws(sample: Sample, per_occurrence: int, most_in_all: int) -> Offsets:
    """How many completions to draw of each row. They share its weight, and a complete row needs only one."""
    wanted = np.minimum(sample.weights * most_in_all / sample.total, per_occurrence * np.ceil(sample.weights))
    return np.where(sample.rows.incomplete(), wanted.round().clip(1), 1).astype(np.int64)


def made_valid(incomplete: Rows, completed: Rows, model: Sequence[Component], rng: np.random.Generator) -> Rows:
    """The completions, with those that break a rule drawn again from a model that obeys the rules."""
    is_valid = satisfiable(model[0].circuit, completed)
    return sample_completions(model, completed.where(is_valid, incomplete), rng)
