"""One column's distribution, gathered a batch at a time in bounded memory, and its distance from another."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Container, Hashable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.comparison.reading import POOLED, Categories, rounded

MOST_VALUES = 10_000  # A column with more different numbers is kept as this many quantiles.
NUMBER_LEVELS = 10
NEW = ("new",)  # The key of all categories that the real table lacks.
_ENDS = 5
_MOST_POOLED = 0.05  # A category with a larger share is not rare, whatever a generator does with it.


@dataclass
class NumberCounts:
    """Different numbers in ascending order, and how many cells hold each. Those at either end stay exact."""

    values: Floats = field(default_factory=lambda: np.empty(0))
    counts: Floats = field(default_factory=lambda: np.empty(0))
    n: int = 0
    mean: float = math.nan
    lowest: Floats = field(default_factory=lambda: np.empty(0))
    highest: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, numbers: Floats) -> NumberCounts:
        """The counts of the numbers that are not missing."""
        known = numbers[~np.isnan(numbers)]
        values, counts = np.unique(rounded(known), return_counts=True)
        with np.errstate(all="ignore"):
            mean = float(known.mean()) if len(known) else math.nan
        made = cls(values, counts.astype(np.float64), len(known), mean)
        made.lowest = values[:_ENDS].repeat(np.minimum(counts[:_ENDS], _ENDS))[:_ENDS]
        made.highest = values[-_ENDS:].repeat(np.minimum(counts[-_ENDS:], _ENDS))[-_ENDS:]
        made._thin()
        return made

    def add(self, other: NumberCounts) -> None:
        """Count another batch's cells too."""
        if not other.n:
            return
        share = other.n / (self.n + other.n)
        self.mean = (1 - share) * self.mean + share * other.mean if self.n else other.mean
        self.n += other.n
        self.lowest = np.sort(np.append(self.lowest, other.lowest))[:_ENDS]
        self.highest = np.sort(np.append(self.highest, other.highest))[-_ENDS:]
        self.values, places = np.unique(np.append(self.values, other.values), return_inverse=True)
        self.counts = np.bincount(places, np.append(self.counts, other.counts)).astype(np.float64)
        self._thin()

    def _thin(self) -> None:
        if len(self.values) > MOST_VALUES:
            kept = self.quantiles((np.arange(MOST_VALUES) + 0.5) / MOST_VALUES)
            self.values, counts = np.unique(kept, return_counts=True)
            self.counts = np.asarray(counts * (self.n / MOST_VALUES), np.float64)

    def quantiles(self, shares: Floats) -> Floats:
        """For each share, the least number that has so many of the cells at or below it."""
        return self.values.take(np.searchsorted(self.counts.cumsum(), shares * self.n), mode="clip")

    def cdf(self, numbers: Floats, side: Literal["left", "right"] = "right") -> Floats:
        """The share of the cells up to each number: below it on the left side, and including it on the right."""
        shares: Floats = np.append(0, self.counts.cumsum()) / max(self.n, 1)
        return shares[np.searchsorted(self.values, numbers, side)]

    def distance(self, other: NumberCounts) -> float:
        """The Kolmogorov-Smirnov statistic."""
        points = np.append(self.values, other.values)
        return float(np.abs(self.cdf(points) - other.cdf(points)).max()) if self.n and other.n else math.nan

    def deciles(self) -> Floats:
        """The least number of each tenth but the first. Ties go by their mean rank, so a common value stays apart."""
        tenths = NUMBER_LEVELS * (2 * self.counts.cumsum() - self.counts) // (2 * self.n)
        return self.values[1:].compress(np.diff(tenths) > 0)


@dataclass
class CategoryCounts:
    """How many cells hold each category, and its first spelling, by key."""

    counts: Counter[Hashable] = field(default_factory=Counter)
    texts: dict[Hashable, str] = field(default_factory=dict)

    @classmethod
    def of(cls, cells: Categories, known: Container[Hashable] | None) -> CategoryCounts:
        """The counts of the categories. If some are `known`, all others count as NEW."""
        made, counts = cls(), np.bincount(cells.codes + 1, minlength=len(cells.keys) + 1)[1:].tolist()
        for key, text, count in zip(cells.keys, cells.texts, counts, strict=True):
            if key is not None:
                kept = key if known is None or key in known or key == POOLED else NEW
                made.counts[kept] += count
                made.texts.setdefault(kept, text)
        return made

    @property
    def n(self) -> int:
        """The number of cells that are not missing."""
        return self.counts.total()

    def add(self, other: CategoryCounts) -> None:
        """Count another batch's cells too."""
        self.counts.update(other.counts)
        self.texts = other.texts | self.texts

    def ranked(self) -> list[Hashable]:
        """The keys, commonest first."""
        return sorted(self.counts, key=lambda key: (-self.counts[key], str(key)))

    def pooled_like(self, synthetic: CategoryCounts) -> CategoryCounts:
        """These counts with the rarest categories that a sample lacks as OTHER, as far as its share of OTHER goes."""
        if not synthetic.counts[POOLED]:
            return self
        counts, wanted = self.counts.copy(), synthetic.counts[POOLED] / synthetic.n * self.n
        for key in reversed(self.ranked()):
            if counts[POOLED] < wanted and not synthetic.counts[key] and counts[key] < _MOST_POOLED * self.n:
                counts[POOLED] += counts.pop(key)
        return CategoryCounts(counts, {POOLED: "OTHER"} | self.texts)

    def shares(self, keys: list[Hashable]) -> Floats:
        """The share of each of some categories, and last that of all others."""
        counts = [self.counts[key] for key in keys]
        return np.array([*counts, self.n - sum(counts)], np.float64) / max(self.n, 1)

    def distance(self, other: CategoryCounts) -> float:
        """The total variation distance."""
        keys = self.ranked()
        return float(np.abs(self.shares(keys) - other.shares(keys)).sum() / 2) if self.n and other.n else math.nan
