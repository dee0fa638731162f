"""How much each row counts: `counts` are frequencies, and `weights` are relative."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from psddlogic.arrays import Flags, Floats
from psddlogic.errors import DataError, listing
from psddlogic.tables.memory import FrameBatch
from psddlogic.tables.partitions import PartitionedTable
from psddlogic.tables.table import Table

_MOST_COUNT = 1e100  # Sums and products of counts stay far from overflow.
_LEAST_RATIO = 1e-100  # Of the largest weight, so that no positive one underflows to zero.
_PRECISION = 2.0**32  # The ratios of weights keep 32 bits.


class Weighting(NamedTuple):
    """Row `i` occurs `counts[i]` times, each with weight `weights[i]`. Without `weights`, each has weight one."""

    counts: Floats
    weights: Floats | None = None

    @classmethod
    def of(cls, weights: Any, counts: Any, n: int | None = None) -> Weighting:
        """The arguments for `n` rows, or else for as many as they hold. A row of weight zero gets count zero."""
        relative = None if weights is None else _numbers("weights", weights, n)
        n = n if relative is None else len(relative)
        frequencies = np.ones(n or 0) if counts is None else _numbers("counts", counts, n)
        if frequencies.max(initial=0) > _MOST_COUNT:
            raise DataError(f"A count cannot pass {_MOST_COUNT:g}.")
        return cls(frequencies if relative is None else frequencies * (relative > 0), relative)

    @property
    def totals(self) -> Floats:
        """The weight of all of each row's occurrences."""
        return self.counts if self.weights is None else self.counts * self.weights

    def kept(self, keep: Flags) -> Weighting:
        """Some rows of positive count, with weights scaled to sum to Kish's effective sample size."""
        counts = self.counts if keep.all() else self.counts[keep]
        if self.weights is None or not len(counts):
            return Weighting(counts)
        weights = self.weights[keep]
        # Rounding drops the last digits, which depend on the scale and could tip a tie between candidates.
        mantissas, exponents = np.frexp(np.maximum(weights / weights.max(), _LEAST_RATIO))
        ratios = np.ldexp(np.round(mantissas * _PRECISION) / _PRECISION, exponents)
        distinct, which = np.unique(ratios, return_inverse=True)  # Sums in this order ignore that of the rows.
        if len(distinct) == 1:
            return Weighting(counts)
        masses = np.bincount(which, counts) * distinct
        return Weighting(counts, ratios * (masses.sum() / (masses * distinct).sum()))


def in_row_order(name: str, given: Any, table: Table) -> Any:
    """Weights or counts by position. A Series is matched by its index, if the table is a pandas or Dask frame."""
    is_series = hasattr(given, "index") and getattr(given, "ndim", 0) == 1
    if not is_series or not isinstance(table, FrameBatch | PartitionedTable):
        return given
    import pandas as pd

    series = given.compute() if hasattr(given, "compute") else given  # One of Dask's.
    first, *others = (batch.row_index() for batch in table.batches(table.names[:1]))
    labels = first.append(others) if others else first
    if series.index.nlevels > 1 and None not in labels.names and set(series.index.names) == set(labels.names):
        series = series.reorder_levels(labels.names)
    if series.index.equals(labels):
        return series.array
    # Frames that were stacked repeat their labels, which a Series numbered straight through would seem to match.
    is_numbered = not labels.is_unique and series.index.equals(pd.RangeIndex(len(labels)))
    if not series.index.is_unique or is_numbered:
        problem = "labels repeat, and the two indexes differ"
    elif series.index.nlevels != labels.nlevels:
        problem = "the two indexes have different levels"
    else:
        positions = series.index.get_indexer(labels)
        if (positions >= 0).all():
            return series.array.take(positions)
        problem = f"it lacks the labels {listing(map(repr, labels[positions < 0].unique()), 3)}"
    raise DataError(
        f"{name} is a Series, and cannot be matched to the rows by its index: {problem}. To match by position, pass "
        f"{name}.to_numpy()."
    )


def _numbers(name: str, given: Any, n: int | None) -> Floats:
    try:
        numbers: Floats = np.ma.filled(given.astype(float), np.nan) if np.ma.isMA(given) else np.array(given, float)
    except (TypeError, ValueError, OverflowError):
        raise DataError(f"{name} must be numbers, one for each row.") from None
    if numbers.ndim != 1 or n not in (None, len(numbers)):
        wanted = "There must be one number for each row" if n is None else f"There are {n:,} rows"
        raise DataError(f"{wanted}, but {name} has the shape {numbers.shape}.")
    if len(wrong := np.flatnonzero(~np.isfinite(numbers) | (numbers < 0))):
        raise DataError(f"{name} must be finite and not negative, but row {wrong[0]} has {numbers[wrong[0]]}.")
    return numbers
