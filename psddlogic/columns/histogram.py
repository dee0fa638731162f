"""What a numeric column holds, in bounded memory, and the same whatever the order and the batches of its rows."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Floats, Offsets
from psddlogic.columns.column import SECONDS_A_DAY

MOST_VALUES = 1 << 16
LARGEST_WHOLE = 2**51  # Up to here, floats hold whole numbers and the halves between them.

_PLACES = 6
_MILLION = 10**_PLACES
_CHANCE = 1e-4  # A common step such as 25 is believed if chance would give it less often.


class Histogram(NamedTuple):
    """Ascending buckets of values: the least and the greatest of each, and its rows.

    Values share a bucket if their floats differ only in the last `level` bits. The level is the least that leaves
    few enough buckets, so in most tables it is 0, and each value has its own.
    """

    lows: Floats
    highs: Floats
    counts: Floats
    level: int = 0

    @classmethod
    def of(cls, numbers: Floats, counts: Floats | None = None) -> Histogram:
        """The exact histogram of some numbers, each of which stands for `counts` rows, or one."""
        if counts is None:
            values, totals = np.unique(numbers + 0.0, return_counts=True)
            return cls(values, values, totals.astype(np.float64))
        values, which = np.unique(numbers + 0.0, return_inverse=True)
        return cls(values, values, np.bincount(which, counts, len(values)).astype(np.float64))

    def plus(self, other: Histogram) -> Histogram:
        """The histogram of the rows of both."""
        lows, highs, counts = map(np.concatenate, zip(self[:3], other[:3], strict=True))
        order = lows.argsort(kind="stable")
        return Histogram(lows[order], highs[order], counts[order], max(self.level, other.level)).bounded()

    def bounded(self) -> Histogram:
        """The histogram with its buckets joined as its level says, or at the next level that leaves few enough."""
        if not len(self.lows):
            return self
        keys = self.lows.view(np.int64)
        changes, level = (keys[1:] ^ keys[:-1]).view(np.uint64), self.level
        if len(changes) >= MOST_VALUES:
            level = max(level, int(np.partition(changes, -MOST_VALUES)[-MOST_VALUES]).bit_length())
        starts = np.append(0, np.flatnonzero(changes >> np.uint64(level)) + 1)
        highs, counts = np.maximum.reduceat(self.highs, starts), np.add.reduceat(self.counts, starts)
        return Histogram(self.lows[starts], highs, counts, level)

    def without_extremes(self, rare: int) -> tuple[Histogram, tuple[float, float]] | None:
        """The histogram from its `rare`-th least row to its `rare`-th greatest, and the rows below and above those.

        None if the rows are so few that all are extreme.
        """
        first = int(self.counts.cumsum().searchsorted(rare))
        stop = len(self.counts) - int(self.counts[::-1].cumsum().searchsorted(rare))
        if first >= stop:
            return None
        lows, highs, counts = (part[first:stop].copy() for part in self[:3])
        # The outer end of a bucket of several values may be one of the extremes.
        lows[0], highs[-1] = highs[0], max(lows[-1], highs[0])
        beyond = float(self.counts[:first].sum()), float(self.counts[stop:].sum())
        return Histogram(lows, highs, counts, self.level), beyond

    def crowded(self) -> Offsets:
        """The fullest of the buckets that stand out from a neighbour, and so may hide a value that repeats a lot."""
        padded = np.concatenate([[0], self.counts, [0]])
        found = np.flatnonzero((self.lows < self.highs) & (self.counts > 4 * np.minimum(padded[:-2], padded[2:]) + 20))
        return np.sort(found[np.argsort(-self.counts[found], kind="stable")[:256]])

    def with_details(self, buckets: Offsets, details: Histogram) -> Histogram:
        """The histogram with some buckets replaced by a finer histogram of their rows."""
        pairs = zip(self[:3], details[:3], strict=True)
        lows, highs, counts = (np.append(np.delete(own, buckets), finer) for own, finer in pairs)
        order = lows.argsort()
        return Histogram(lows[order], highs[order], counts[order], self.level)


def common_divisor(values: Floats, is_single: bool) -> int | None:
    """The greatest number of millionths of which all values are multiples, or None if some have more places.

    If they come from `float32`, they are taken by the digits that it prints.
    """
    divisor, pending = 0, values
    for places in range(_PLACES + 1):
        scaled = pending * 10.0**places
        rounded = np.rint(scaled)
        if is_single:
            fits = (rounded / 10.0**places).astype(np.float32) == pending
            fits &= np.abs(rounded) <= (2**21 if places else 2**24)
        else:
            fits = (rounded / 10.0**places == pending) & (np.abs(rounded) <= LARGEST_WHOLE)
            # The roundings of some arithmetic, as in 0.1 + 0.2, add no places.
            fits |= (np.abs(scaled - rounded) <= np.abs(scaled) * 2.0**-44) & (np.abs(rounded) < 2**30)
        divisor = math.gcd(divisor, int(np.gcd.reduce(rounded[fits].astype(np.int64))) * 10 ** (_PLACES - places))
        if not len(pending := pending[~fits]):
            return divisor
    return None


def step_of(histogram: Histogram, divisor: int | None, is_time: bool, is_single: bool) -> float:
    """A column's precision, given the `common_divisor` of its values: a unit, or a multiple that is beyond chance."""
    largest = float(max(-histogram.lows[0], histogram.highs[-1]))
    if divisor is not None:
        units = [SECONDS_A_DAY * _MILLION, 3600 * _MILLION, 60 * _MILLION] if is_time else []
        unit = next(unit for unit in (*units, *(10**power for power in range(_PLACES, -1, -1))) if not divisor % unit)
        # Values that repeat, such as 0, 50 and 100, are too few to show that nothing lies between them.
        evidence = np.count_nonzero(histogram.lows) - 2
        millionths = divisor if divisor and evidence * math.log(divisor // unit) > -math.log(_CHANCE) else unit
        if largest * _MILLION / min(unit, _MILLION) <= (2**24 if is_single else LARGEST_WHOLE):
            return float(millionths / _MILLION) if millionths % _MILLION else int(millionths // _MILLION)
    return 0 if not is_time else 1e-6 if largest * _MILLION <= LARGEST_WHOLE else 1e-3
