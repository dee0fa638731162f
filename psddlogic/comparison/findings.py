"""Differences beyond chance, in words. Each says how often one thing holds in the real and in the synthetic rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from psddlogic.arrays import Floats
from psddlogic.columns.column import SECONDS_A_DAY
from psddlogic.columns.sums import LEAST_ROWS, closest_sum, spread_of
from psddlogic.comparison.marginals import NEW, CategoryCounts, NumberCounts
from psddlogic.comparison.wording import WEEKDAYS, at_least, below, both_shares, quoted

LEAST_SIZE = 0.01  # In long tables every difference is beyond chance, so one must also touch this share of the rows.
_FALSE_ALARMS = 0.01  # The chance of any among the columns of two tables from one source, and again among the pairs.
_SUM_ROWS = 1_000  # Enough to find a sum.
_NEARLY_EXACT = 0.01  # The share of a column's spread by which a sum may miss it.
_QUESTIONS_EACH = 30  # About how many independent shares are looked at in a column or a pair.


class Discrepancy(NamedTuple):
    """Something wrong with a synthetic table. Its `size` is about the share of the rows that it touches."""

    kind: str
    columns: tuple[str, ...]
    size: float
    text: str


def evidence_needed(n_subjects: int, n_questions: int = _QUESTIONS_EACH) -> float:
    """The evidence that chance seldom gives for any of so many columns or pairs, by Bonferroni's bound."""
    return math.log(n_questions * max(n_subjects, 1) / _FALSE_ALARMS)


def evidence(real: ArrayLike, n_real: ArrayLike, synthetic: ArrayLike, n_synthetic: ArrayLike) -> Any:
    """The log likelihood ratio of two counts having different shares. Unlike a z score it holds for tiny counts."""

    def best_fit(count: Any, n: Any) -> Any:
        rest = np.maximum(np.subtract(n, count), 0)
        return xlogy(count, count) + xlogy(rest, rest) - xlogy(n, n)

    pooled = best_fit(np.add(real, synthetic), np.add(n_real, n_synthetic))
    return best_fit(real, n_real) + best_fit(synthetic, n_synthetic) - pooled


class Shares(NamedTuple):
    """In how many rows of each table some statements hold, among the rows that they apply to."""

    real: ArrayLike
    n_real: int
    synthetic: ArrayLike
    n_synthetic: int

    def worst(
        self, kind: str, columns: tuple[str, ...], statement: Callable[[int], str], needed: float
    ) -> Iterator[Discrepancy]:
        """The statement whose shares differ most beyond chance, if any does."""
        if not self.n_real or not self.n_synthetic:
            return
        real, synthetic = np.ravel(self.real) / self.n_real, np.ravel(self.synthetic) / self.n_synthetic
        sizes = np.abs(real - synthetic).round(12) * (np.ravel(evidence(*self)) > needed)
        if sizes.max(initial=0) >= LEAST_SIZE:
            place = int(sizes.argmax())
            text = f"{statement(place)} {both_shares(real[place], synthetic[place])}"
            yield Discrepancy(kind, columns, float(sizes[place]), text)


def gap_findings(name: str, empty: Shares, n_columns: int) -> Iterator[Discrepancy]:
    """Whether a column is empty as often."""
    return empty.worst("gaps", (name,), lambda _: f"{quoted(name)} is empty", evidence_needed(n_columns, 1))


def category_findings(
    name: str, real: CategoryCounts, synthetic: CategoryCounts, needed: float
) -> Iterator[Discrepancy]:
    """The category whose share differs most, or the share of those that the real table lacks."""
    keys = real.ranked()[::-1]  # Two categories differ by the same share, and the rarer is the more telling.
    # By Good and Turing, new real rows would hold unseen categories about as often as these hold ones seen once.
    n_lone = sum(count == 1 for count in real.counts.values())
    n_new = synthetic.n - sum(synthetic.counts[key] for key in keys)
    counts = [[side.counts[key] for key in keys] for side in (real, synthetic)]
    if n_new * real.n > n_lone * synthetic.n:
        keys, counts = [*keys, NEW], [[*counts[0], n_lone], [*counts[1], n_new]]

    def statement(place: int) -> str:
        if keys[place] == NEW:
            return f"{quoted(name)} has a value that no other real row has"
        return f"{quoted(name)} is {quoted(real.texts[keys[place]])}"

    return Shares(counts[0], real.n, counts[1], synthetic.n).worst("values", (name,), statement, needed)


def number_findings(
    kind: str, columns: tuple[str, ...], scale: str, real: NumberCounts, synthetic: NumberCounts, needed: float
) -> Iterator[Discrepancy]:
    """The threshold at which a column, or the difference of two, differs most."""
    points = np.union1d(real.values, synthetic.values)
    real_below, synthetic_below = (side.cdf(points, "left") for side in (real, synthetic))
    is_low = real_below <= 0.5  # The smaller side of a threshold is the more telling.
    counts = [
        np.where(is_low, shares, np.maximum(1 - shares, 0)) * side.n
        for shares, side in ((real_below, real), (synthetic_below, synthetic))
    ]

    def statement(place: int) -> str:
        side = below if is_low[place] else at_least
        return f"{' minus '.join(map(quoted, columns))} is {side(points[place], scale)}"

    return Shares(counts[0], real.n, counts[1], synthetic.n).worst(kind, columns, statement, needed)


def weekday_counts(seconds: Floats) -> Floats:
    """The dates on each day of the week, from Monday."""
    days = seconds[np.isfinite(seconds)] // SECONDS_A_DAY + 3  # 1970 began on a Thursday.
    return np.bincount((days % 7).astype(int), minlength=7).astype(np.float64)


def hour_counts(seconds: Floats) -> Floats:
    """The dates in each hour of the day."""
    hours = seconds[np.isfinite(seconds)] // 3600 % 24
    return np.bincount(hours.astype(int), minlength=24).astype(np.float64)


def calendar_findings(name: str, real: Floats, synthetic: Floats, needed: float) -> Iterator[Discrepancy]:
    """The days of the week, and the stretch of hours, in which the share of some dates differs most."""
    days = np.vstack([np.arange(7) >= 5, np.eye(7)])
    day_texts = ["a weekend", *(f"a {day}" for day in WEEKDAYS)]
    first, second = weekday_counts(real), weekday_counts(synthetic)
    n_real, n_synthetic = int(first.sum()), int(second.sum())
    shares = Shares(days @ first, n_real, days @ second, n_synthetic)
    yield from shares.worst("weekdays", (name,), lambda place: f"{quoted(name)} falls on {day_texts[place]}", needed)

    stretches = [(start, length) for length in range(1, 13) for start in range(24)]
    hours = np.array([(np.arange(24) - start) % 24 < length for start, length in stretches])

    def statement(place: int) -> str:
        start, length = stretches[place]
        return f"{quoted(name)} is between {start:02}:00 and {(start + length) % 24:02}:00"

    shares = Shares(hours @ hour_counts(real), n_real, hours @ hour_counts(synthetic), n_synthetic)
    yield from shares.worst("hours", (name,), statement, needed)


def sum_findings(names: Sequence[str], real: Floats, synthetic: Floats) -> Iterator[Discrepancy]:
    """The columns that are a sum of others in real rows, and less often in synthetic ones. Tables are by column."""
    explained: set[int] = set()
    for place, name in reversed(list(enumerate(names))):  # A total usually stands after its parts.
        rows = np.flatnonzero(np.isfinite(real[place]))[:_SUM_ROWS]
        if place in explained or len(rows) < LEAST_ROWS:
            continue
        others = np.delete(np.arange(len(names)), place)
        terms = closest_sum(real[place, rows], real[np.ix_(others, rows)])
        if len(terms) < 2:  # A single term is judged with the pairs.
            continue
        parts, factors = others[list(terms)], np.array(list(terms.values()))
        residuals = [table[place] - factors @ table[parts] for table in (real, synthetic)]
        errors = [np.abs(line[np.isfinite(line)] - np.nanmedian(residuals[0])) for line in residuals]
        spread = spread_of(real[place, rows])
        tolerance = 2 * np.quantile(errors[0], 0.8) + 1e-6 * spread
        if tolerance < _NEARLY_EXACT * spread:
            explained.update(parts)
            columns = name, *(names[part] for part in sorted(parts))
            text = f"{quoted(name)} follows from {', '.join(map(quoted, columns[1:-1]))} and {quoted(columns[-1])}"
            near, lengths = [np.count_nonzero(line <= tolerance) for line in errors], list(map(len, errors))
            shares = Shares(near[0], lengths[0], near[1], lengths[1])
            yield from shares.worst("sum", columns, [text].__getitem__, evidence_needed(len(names)))
