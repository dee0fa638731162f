"""The numbers that a column's states stand for, on average."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.columns.column import BLANK, OTHER, Column, Span
from psddlogic.columns.density import state_means
from psddlogic.columns.parsing import as_number
from psddlogic.errors import ArgumentError, DataError


def mean_of(column: Column, chances: Floats) -> float:
    """The mean of a column whose states have these probabilities. Blank cells and unknown categories are left out."""
    counted = [state for state in np.flatnonzero(chances).tolist() if column.states[state] not in (BLANK, OTHER)]
    means = state_means(column)[counted] if column.density else [_number(column, state) for state in counted]
    if not counted:
        raise ArgumentError(f"{column.name!r} has no mean here, since it never holds a known value.")
    return float(chances[counted] / chances[counted].sum() @ means)


def _number(column: Column, position: int) -> float:
    """The one number in a state of a column without a density."""
    state = column.states[position]
    if isinstance(state, bool):
        return state
    if isinstance(state, Span):
        if state.is_point:
            return state.low.number
        raise ArgumentError(
            f"{column.name!r} has no mean, since the model knows only its intervals, such as {column.texts[position]}. "
            "Learn a model from its numbers."
        )
    with suppress(DataError):
        if (number := as_number(state)) is not None:
            return number
    raise ArgumentError(f"{column.name!r} has no mean, since its category {state!r} is not a number.")
