"""The few shares that a chart of one column or of a pair shows."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Floats
from psddlogic.columns.column import SECONDS_A_DAY
from psddlogic.comparison.coding import CategoryCoding, Coding
from psddlogic.comparison.findings import Discrepancy, hour_counts, weekday_counts
from psddlogic.comparison.marginals import CategoryCounts, NumberCounts
from psddlogic.comparison.relations import Side, difference_of
from psddlogic.comparison.wording import WEEKDAYS, below, value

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


class PairChart(NamedTuple):
    """Each table's shares of rows, by the levels of the `first` column and then of the `second`.

    Like columns also have a `difference`: its name, its scale and its chart.
    """

    first: str
    second: str
    first_labels: list[str]
    second_labels: list[str]
    real: list[list[float]]
    synthetic: list[list[float]]
    finding: Discrepancy | None
    difference: tuple[str, str, NumberChart] | None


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


def calendar(real: Floats, synthetic: Floats) -> tuple[CategoryChart, NumberChart | None]:
    """The shares of some dates on each weekday, and in each hour unless all are in the first."""
    days, hours = (
        [(counts / max(counts.sum(), 1)).tolist() for counts in map(count, (real, synthetic))]
        for count in (weekday_counts, hour_counts)
    )
    has_times = any(hours[0][1:] + hours[1][1:])
    return CategoryChart(list(WEEKDAYS), *days), NumberChart(0, SECONDS_A_DAY, *hours) if has_times else None


def pair_chart(first: Side, second: Side, tables: tuple[NDArray[Any], ...], finding: Discrepancy | None) -> PairChart:
    """A pair's tables of counts as shares, without the levels that no row has."""
    shares = np.array([table / table.sum() for table in tables])
    rows, columns = np.flatnonzero(shares.any(axis=(0, 2))), np.flatnonzero(shares.any(axis=(0, 1)))
    labels = [
        [_level_labels(side.coding)[level] for level in used] for side, used in ((first, rows), (second, columns))
    ]
    real, synthetic = shares[:, rows][:, :, columns].tolist()
    drawn = None
    if difference := difference_of(first, second):
        chart = histogram(difference.real, difference.synthetic, difference.scale == "interval")
        drawn = " minus ".join(difference.columns), difference.scale, chart
    return PairChart(first.coding.name, second.coding.name, labels[0], labels[1], real, synthetic, finding, drawn)


def _level_labels(coding: Coding) -> list[str]:
    if isinstance(coding, CategoryCoding):
        return ["(empty)", *(coding.real.texts[key] for key in coding.keys[: coding.n_levels - 1]), "(all others)"]
    lowest = below(coding.starts[0], coding.kind) if len(coding.starts) else "(filled)"
    return ["(empty)", lowest, *(f"from {value(start, coding.kind)}" for start in coding.starts)]
