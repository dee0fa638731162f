"""Emptying the cells of drawn rows as the data's are."""

from __future__ import annotations

from collections.abc import Container, Sequence

import numpy as np

from psddlogic.arrays import UNKNOWN
from psddlogic.models.corrections.lookups import FlatTree
from psddlogic.models.corrections.parts import Gap
from psddlogic.tables.row_values import RowValues


def make_gaps(gaps: Sequence[Gap], values: RowValues, spared: Container[int], rng: np.random.Generator) -> None:
    """Empty cells of complete rows in place, but in no column whose position is `spared`."""
    width = len(values.states)
    features = [*values.states, *[np.zeros(values.n, np.bool_)] * width]
    for place, tree, chances in gaps:
        if place not in spared:
            is_empty = rng.random(values.n) < np.take(chances, FlatTree(tree).leaves_of(features))
            features[width + place] = is_empty
            values.states[place] = np.where(is_empty, UNKNOWN, values.states[place])
            if place in values.numbers:
                values.numbers[place][is_empty] = np.nan
