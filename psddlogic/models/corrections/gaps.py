"""Emptying the cells of drawn rows as the data's are."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags
from psddlogic.models.corrections.lookups import FlatTree
from psddlogic.models.corrections.parts import Gap
from psddlogic.tables.row_values import RowValues

_ROUND_ROWS = 10_000, 200_000  # The least and the most that are drawn again at a time.
_LEAST_SHARE = 0.001  # Where fewer rows have the cells asked for, rows of any kind are given them.


def drawn_with_gaps(
    gaps: Sequence[Gap], draw: Callable[[int], RowValues], n: int, filled: Container[int], rng: np.random.Generator
) -> RowValues:
    """`n` rows with gaps, of the kinds that have none in the columns whose positions are to be `filled`."""
    values = draw(n)
    lacking = np.flatnonzero(_make_gaps(gaps, values, filled, rng))
    while len(lacking):
        more = draw(int(np.clip(2 * len(lacking), *_ROUND_ROWS)))
        fitting = np.flatnonzero(~_make_gaps(gaps, more, filled, rng))
        if len(fitting) < _LEAST_SHARE * more.n:
            break
        values.put(lacking[: len(fitting)], more.take(fitting[: len(lacking)]))
        lacking = lacking[len(fitting) :]
    return values


def _make_gaps(gaps: Sequence[Gap], values: RowValues, spared: Container[int], rng: np.random.Generator) -> Flags:
    """Empty cells of complete rows in place. The result flags the rows in which a `spared` cell should be empty."""
    width, is_lacking = len(values.states), np.zeros(values.n, np.bool_)
    features = [*values.states, *[np.zeros(values.n, np.bool_)] * width]
    for place, tree, chances in gaps:
        is_empty = rng.random(values.n) < np.take(chances, FlatTree(tree).leaves_of(features))
        if place in spared:
            is_lacking |= is_empty
            continue
        features[width + place] = is_empty
        values.states[place] = np.where(is_empty, UNKNOWN, values.states[place])
        if place in values.numbers:
            values.numbers[place][is_empty] = np.nan
    return is_lacking
