"""The few shares that a chart of one column shows."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.columns.column import SECONDS_A_DAY
from psddlogic.comparison.marginals import CategoryCounts, NumberCounts

_MOST_BINS = 30
_MOST_BARS = 10
_TAIL = 0.005  # The share at each end that joins the outer bin, so that one far value does not flatten the chart.


class NumberChart(NamedTuple):
    """Shares in bins of equal width from `low` to `high`. The outer bins also hold the numbers beyond."""

    low: float
    high: float
    real: list[float]
    synthetic: list[float]


class CategoryChart(NamedTuple):
    """The shares of the commonest categories. If there is one share more than labels, it is that of all others."""

    labels: list[str]
    real: list[float]
    synthetic: list[float]


def histogram(real: NumberCounts, synthetic: NumberCounts, is_date: bool) -> NumberChart:
    """Both tables' shares in the same bins."""
    ends = np.concatenate([side.quantiles(np.array([_TAIL, 1 - _TAIL])) for side in (real, synthetic) if side.n])
    ends = np.where(np.abs(ends) < 1e300, ends, ends[0])  # The width must be finite, and the real numbers are.
    low, high = float(ends.min()), float(ends.max())
    n = min(_MOST_BINS, max(10, math.isqrt(min(real.n, synthetic.n)))) if high > low else 1
    start, width = low, (high - low) / n
    # Each bin gets equally many of the values that can occur, or a smooth column would look like a comb.
    for step in [SECONDS_A_DAY] if is_date else 10.0 ** -np.arange(5):
        if step / 2 < high - low < 1e12 and np.allclose(real.values / step, np.rint(real.values / step), 0, 1e-4):
            width = step * (1 if high - low < _MOST_BINS * step else math.ceil(width / step))
            start, n = low - step / 2, int((high - low + step / 2) / width) + 1
            break
    edges: Floats = start + width * np.arange(1, n)
    shares = (np.diff([0, *side.cdf(edges, "left"), side.n > 0]).tolist() for side in (real, synthetic))
    return NumberChart(low, high, *shares)


def bars(real: CategoryCounts, synthetic: CategoryCounts) -> CategoryChart:
    """Both tables' shares of the categories that are commonest in the real one."""
    keys = real.ranked()[:_MOST_BARS]
    shares = np.array([real.shares(keys), synthetic.shares(keys)])
    shown = shares if shares[:, -1].any() else shares[:, :-1]
    return CategoryChart([real.texts[key] for key in keys], shown[0].tolist(), shown[1].tolist())
