"""Weighted rows, and how they are held out and thinned."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Bits, Floats, Offsets, distinct_rows, sum_by
from psddlogic.circuits.rows import Rows, unpack

MOST_CELLS = 20_000_000  # Bounds the time and memory of growing a structure. Parameters come from every row.
_MOST_HELD_OUT = 200_000  # More distinct rows would slow each comparison of candidates and hardly sharpen it.
_LARGEST_TOTAL = 1e9  # Larger weights are scaled down, since growth squares their sums in single precision.
_HEAVIEST = 2.0  # The cap of `trimmed`, in rows. A heavier row would look like a pattern that repeats.


class _Occurrences(NamedTuple):
    """Row `rows[i]` of a sample occurs `counts[i]` times with weight `weights[i]`."""

    rows: Offsets
    counts: Floats
    weights: Floats

    def sample(self, rows: Rows) -> Sample:
        """The sample in which these rows occur so."""
        return Sample(rows, sum_by(self.rows, self.counts * self.weights), self)


@dataclass(frozen=True, eq=False)
class Sample:
    """Distinct rows with positive weights.

    Without relative weights, `weights` are the rows' frequencies. With them, `weights` are totals, and `occurrences`
    keeps what each total is made of, so that an occurrence can be held out with its whole weight.
    """

    rows: Rows
    weights: Floats
    occurrences: _Occurrences | None = None

    @classmethod
    def of(cls, rows: Rows, counts: Floats, weights: Floats | None = None) -> Sample:
        """Each distinct row once, in a fixed order, so neither order nor repetition changes what is learned."""
        literals = rows.literals if rows.incomplete().any() else rows.can_be_true
        keys = np.zeros((-(-len(literals) // 8), rows.n), np.uint8)
        for index, words in enumerate(literals):
            keys[index // 8] |= unpack(words, rows.n).view(np.uint8) << index % 8
        first, which = distinct_rows(keys.T)
        if weights is None:
            return cls(rows.take(first), sum_by(which, counts))
        levels, level = np.unique(weights, return_inverse=True)
        pairs, pair = np.unique(which * len(levels) + level, return_inverse=True)
        occurrences = _Occurrences(pairs // len(levels), sum_by(pair, counts), levels[pairs % len(levels)])
        return occurrences.sample(rows.take(first))

    @property
    def counts(self) -> Floats:
        """How many times each row occurs."""
        return self.weights if self.occurrences is None else sum_by(self.occurrences.rows, self.occurrences.counts)

    @cached_property
    def bits(self) -> Bits:
        """The rows unpacked, a column for each bit."""
        return self.rows.to_bits()

    @cached_property
    def total(self) -> float:
        """The number of rows that the sample stands for."""
        return float(self.weights.sum())

    @cached_property
    def is_complete(self) -> bool:
        """Whether no cell is missing."""
        return not self.rows.incomplete().any()

    def same_as(self, other: Sample) -> bool:
        """Whether the rows and weights are equal. `is` would fail on a copy sent to another process."""
        return np.array_equal(self.weights, other.weights) and np.array_equal(self.rows.literals, other.rows.literals)

    def mean(self, values: Floats) -> float:
        """The mean of a value for each row."""
        return float(values @ self.weights) / self.total

    def weighted(self, weights: Floats) -> Sample:
        """The rows with other weights, less those of weight zero."""
        kept = weights > 0
        return Sample(self.rows if kept.all() else self.rows.take(kept), weights[kept])

    def __add__(self, other: Sample) -> Sample:
        bits = np.concatenate([self.bits, other.bits])
        return Sample.of(Rows.from_bits(bits), np.concatenate([self.weights, other.weights]))

    def hold_out(self, rng: np.random.Generator) -> tuple[Sample, Sample]:
        """Rows to learn from and rows to score on. Data too small to divide serves as both."""
        # A tenth of a small table is too few rows to compare candidates on.
        share = min(0.2 if self.total < 2_000 else 0.1, max(_MOST_HELD_OUT / len(self.rows), 1e-3))
        held = _draw(self._divisible, share, rng)
        if not held.any() or (held == self._divisible).all():
            return self, self
        return self._recounted(self._divisible - held), self._recounted(held)

    def thinned(self, most_rows: int, rng: np.random.Generator) -> Sample:
        """A random part of about `most_rows` distinct rows at most, with a total that single precision can hold."""
        sample, share = self, 1.0
        if len(self.rows) > most_rows:
            counts = np.ceil(self.counts)
            while np.minimum(share * counts, 1).sum() > most_rows:
                share *= 0.9
            sample = self._recounted(_draw(self._divisible, share, rng))
        scale = min(max(sample.total, 1.0), _LARGEST_TOTAL) / sample.total
        return sample if scale == 1 else sample.weighted(sample.weights * scale)

    def trimmed(self) -> Sample:
        """The sample with its largest weights capped, so that no structure is grown to hold one heavy row."""
        if self.occurrences is None:
            return self
        return self.occurrences._replace(weights=np.minimum(self.occurrences.weights, _HEAVIEST)).sample(self.rows)

    @property
    def _divisible(self) -> Floats:
        """The counts that holding out and thinning divide. An occurrence keeps its whole weight."""
        return self.weights if self.occurrences is None else self.occurrences.counts

    def _recounted(self, counts: Floats) -> Sample:
        """The sample with other counts in place of `_divisible`."""
        if self.occurrences is None:
            return self.weighted(counts)
        left = counts > 0
        kept, renumbered = np.unique(self.occurrences.rows[left], return_inverse=True)
        return _Occurrences(renumbered, counts[left], self.occurrences.weights[left]).sample(self.rows.take(kept))


def _draw(counts: Floats, share: float, rng: np.random.Generator) -> Floats:
    """The counts that are left when each occurrence is kept with some chance."""
    fraction, whole = np.modf(counts)
    countable = np.minimum(whole, 1e15)  # The binomial takes a 64-bit integer. The excess is divided exactly.
    kept = rng.binomial(countable.astype(np.int64), share) + share * (whole - countable)
    drawn: Floats = kept + fraction * (rng.random(len(whole)) < share)
    return drawn
