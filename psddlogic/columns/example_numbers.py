"""Random round numbers inside the states of a column of which there is no data."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from psddlogic.arrays import Floats, Indices
from psddlogic.columns.column import SECONDS_A_DAY, Column, Span
from psddlogic.columns.piecewise import Density
from psddlogic.columns.plain_numbers import FIRST_DATE, LAST_DATE, multiples_in, plain_number, steps_of, usual_range

_FEWEST_VALUES = 5  # A range with fewer gets a finer step.
_ROOM = 100  # An open range of a key holds so many times the numbers that it needs, so that few repeat.
_LIMITS = {"date": (FIRST_DATE, LAST_DATE)}


class NumberDrawer:
    """Draws evenly within each state. An open end stops at the usual range, or as far beyond its last bound.

    Args:
        column: A numeric column.
        states: Those that can occur.
        landmarks: Numbers that the usual range is stretched to take in.
        n_values: How many different numbers a key needs of it, or 0.
        has_clock: Whether its dates need a time of day.

    Attributes:
        density: The column's precision, range and type, as models have them.
    """

    def __init__(
        self, column: Column, states: Sequence[int], landmarks: Sequence[float], n_values: int, has_clock: bool
    ) -> None:
        spans = {state: span for state in states if isinstance(span := column.states[state], Span)}
        has_clock |= any(field in (column.declared.format or "") for field in ("%H", "%I"))
        steps = steps_of(column)[column.scale == "date" and has_clock :]
        self._step = next(
            (step for step in steps if all(_suits(column, span, step, n_values) for span in spans.values())), steps[-1]
        )
        low, high = (math.floor(end / self._step) for end in _stretched_range(column, landmarks))
        high = high - 1 if column.scale == "time" else max(high - 1, low + _ROOM * n_values)
        self._first, self._last = np.zeros((2, len(column.states)))
        self._only = np.full(len(column.states), np.nan)  # The number of a state that has no multiple of the step.
        least, greatest = _LIMITS.get(column.scale, (-int(sys.float_info.max), int(sys.float_info.max)))
        for state, span in spans.items():
            first, last = multiples_in(span, self._step)
            reach = (high - low) // (1 if column.scale == "number" else 4)
            if first == -math.inf:
                first = low if low <= last else last - max(reach, abs(last) * (column.scale == "number"))
            if last == math.inf:
                last = (
                    high
                    if first <= high - _ROOM * n_values
                    else first + max(reach, abs(first) * (column.scale == "number"))
                )
            first, last = max(first, math.ceil(least / self._step)), min(last, math.floor(greatest / self._step))
            self._first[state], self._last[state] = first, last
            self._only[state] = plain_number(column, span) if first > last else np.nan
        self._is_number = np.isin(np.arange(len(column.states)), list(spans))
        edges = [min(self._first[list(spans)], default=0), max(self._last[list(spans)], default=0)]
        edges[1] = min(max(edges[1] + 1, edges[0] + 1 + abs(edges[0]) // 2**40), sys.float_info.max)
        self.density = Density(
            tuple(edges), (1e-9, 1 - 2e-9, 1e-9), (1, 1), float(self._step), _type(column, self._step)
        )

    def draw(self, states: Indices, rng: np.random.Generator) -> Floats:
        """A number in each of some states, or NaN for an empty cell."""
        first, last, only = self._first[states], self._last[states], self._only[states]
        positions = np.minimum(first + np.floor(rng.random(len(states)) * (last - first + 1)), last)
        numbers = np.where(np.isnan(only), self.density.lattice.numbers(positions), only)
        return np.where(self._is_number[states], numbers, np.nan)


def _stretched_range(column: Column, landmarks: Sequence[float]) -> tuple[Fraction, Fraction]:
    low, high = map(Fraction, usual_range(column))
    least, greatest = Fraction(min(landmarks, default=low)), Fraction(max(landmarks, default=low))
    if column.scale == "number":
        return min(low, 2 * least), max(high, 2 * greatest)
    margin = (high - low) / 4
    return least - margin if least < low else low, high if column.scale == "time" and greatest < high else max(
        high, greatest + margin
    )


def _suits(column: Column, span: Span, step: Fraction, n_values: int) -> bool:
    first, last = multiples_in(span, step)
    return last - first + 1 >= (
        1 if column.is_value(span) else max(n_values, 1 if column.scale == "date" else _FEWEST_VALUES)
    )


def _type(column: Column, step: Fraction) -> str:
    if column.scale == "date":
        return "datetime64[us]" if step % SECONDS_A_DAY else "date"
    if column.scale in ("time", "duration"):
        return "time" if column.scale == "time" else "timedelta64[us]"
    return "int64" if step == 1 else "float64"
