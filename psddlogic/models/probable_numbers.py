"""Probable numbers within given ranges, for the cells that a repair must change and may not empty."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags, Floats
from psddlogic.columns.column import Column, Cut, Span
from psddlogic.columns.density import log_masses, state_means
from psddlogic.columns.piecewise import Lattice
from psddlogic.models.distribution import Distribution
from psddlogic.models.posteriors import state_posteriors
from psddlogic.tables.row_values import RowValues

# The median, and then others in case a rule that the ranges leave out, such as a non-linear one, rejects it.
_QUANTILES = (0.5, 0.25, 0.75, 0.1, 0.9, 0.01, 0.99)
_MOST_PLACES = 12  # The decimal places tried in a range that is too narrow for the column's own.


def probable_numbers(
    model: Distribution,
    given: RowValues,
    column: Column,
    allowed: Sequence[Sequence[Span]],
    unknown: Mapping[str, Flags],
) -> Floats:
    """For each row, some numbers of a column in its `allowed` ranges, best first, or NaN.

    `column` is as the repair's rules have it. The cells flagged `unknown` are no evidence, and are erased in `given`.
    """
    schema = model.schema
    own = schema.columns[index := schema.index(column.name)]
    assert own.density is not None
    for name, flags in unknown.items():
        if name in schema:
            given.states[schema.index(name)][flags] = UNKNOWN
    given.states[index][:] = UNKNOWN
    n_spans = len(own.cuts) + 1
    points, masses = state_means(own)[:n_spans], np.exp(log_masses(own)[:n_spans])
    chances = np.zeros((given.n, n_spans))
    for _, rows, found in state_posteriors(model, given, [index]):
        chances[rows] = found[:, :n_spans]
    steps = _steps(own.density.step, column.integer, own.scale == "date")
    numbers = np.empty((given.n, len(_QUANTILES)))
    for row, spans in enumerate(allowed):
        inside = np.zeros(n_spans, np.bool_)
        for span in spans:
            inside |= (span.low.number <= points) & (points <= span.high.number)
        # The model may think the row, or all of its ranges, impossible. Then less is asked of it.
        weights = next(each for each in (chances[row] * inside, masses * inside, chances[row], masses) if each.any())
        totals = weights.cumsum()
        targets = points[totals.searchsorted(totals[-1] * np.array(_QUANTILES))]
        numbers[row] = [_nearest(target, spans, steps) for target in targets.tolist()]
    return numbers


def _steps(step: float, is_whole: bool, is_date: bool) -> list[Lattice | None]:
    """The precisions to try in turn, the column's own first. None stands for that of floats."""
    if is_whole or is_date:
        return [Lattice.of(max(step, 1)), *([] if is_date else [Lattice.of(1)])]
    finer = (1 / 10**places for places in range(_MOST_PLACES + 1))
    return [Lattice.of(step) if step else None, *(Lattice.of(own) for own in finer if not step or own < step)]


def _nearest(target: float, spans: Sequence[Span], steps: Sequence[Lattice | None]) -> float:
    """The number in some span that is nearest to the target, at the first precision that has one."""
    for lattice in steps:
        found = []
        for low, high in spans:
            near = [min(max(target, low.number), high.number)]
            if lattice is not None:
                near = lattice.numbers(lattice.nearest(np.array(near, np.float64)) + np.array([0, -1, 1])).tolist()
            found += [number for number in near if low <= Cut(number, False) and Cut(number, True) <= high]
        if found:
            return min(found, key=lambda number: abs(number - target))
    return math.nan
