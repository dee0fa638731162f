"""Reading the columns of numbers and dates that are to be modelled, and giving each a density and bins."""

from __future__ import annotations

import datetime
import math
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.columns.column import Column
from psddlogic.columns.fitting import drawn_in, with_density
from psddlogic.columns.histogram import LARGEST_WHOLE, Histogram, common_divisor, step_of
from psddlogic.columns.piecewise import NUMBER_TYPES
from psddlogic.errors import DataError
from psddlogic.tables.partitions import map_columns
from psddlogic.tables.table import Batch, Table
from psddlogic.tables.typed import LARGEST, read_column


class Summary(NamedTuple):
    """What the cells of a numeric column hold.

    Attributes:
        divisor: The `common_divisor` of the numbers.
        types: The types in which batches that have a number hold it.
        zones: The time zones of its dates.
        has_intervals: Whether some cell is an interval, and so has no one number.
    """

    histogram: Histogram
    divisor: int | None
    types: frozenset[str]
    zones: frozenset[str]
    has_intervals: bool

    def plus(self, other: Summary) -> Summary:
        """The summary of the cells of both."""
        divisor = None if self.divisor is None or other.divisor is None else math.gcd(self.divisor, other.divisor)
        histogram, has_intervals = self.histogram.plus(other.histogram), self.has_intervals or other.has_intervals
        return Summary(histogram, divisor, self.types | other.types, self.zones | other.zones, has_intervals)

    @property
    def largest(self) -> float:
        """The greatest absolute value."""
        return float(max(-self.histogram.lows.min(initial=0), self.histogram.highs.max(initial=0)))

    @property
    def is_too_long(self) -> bool:
        """Whether it has whole numbers with more digits than a float keeps."""
        return self.types == {"int64"} and LARGEST_WHOLE < self.largest < math.inf


def summarise(table: Table, columns: Mapping[int, Column], counts: Floats | None) -> dict[int, Summary]:
    """The summaries of the columns at some positions."""
    found = _summaries(table, columns, counts, {})
    # Values that repeat a lot are looked for again where there were too many values to count each.
    crowded = {place: buckets for place, own in found.items() if len(buckets := own.histogram.crowded())}
    ranges = {
        place: (found[place].histogram.lows[at], found[place].histogram.highs[at]) for place, at in crowded.items()
    }
    again = {place: columns[place] for place in crowded}
    for place, details in _summaries(table, again, counts, ranges).items():
        histogram = found[place].histogram.with_details(crowded[place], details.histogram)
        found[place] = found[place]._replace(histogram=histogram)
    return found


def modelled(column: Column, summary: Summary, most_bins: int, rare: int = 1) -> Column:
    """A numeric column with the density and the bins of its numbers, less the `rare - 1` most extreme on each side."""
    if summary.is_too_long:
        raise DataError(
            f"Column {column.name!r} has whole numbers as large as {summary.largest:.3g}, which are too long to model "
            "exactly. Subtract a common part, convert them to floats or dates, or leave the column out."
        )
    is_single = summary.types == {"float32"}
    histogram = summary.histogram
    step = step_of(drawn_in(column, histogram, rare)[0], summary.divisor, column.scale != "number", is_single)
    dtype = max(summary.types.difference(NUMBER_TYPES), default="float32" if is_single else "float64")
    if summary.types == {"int64"} and step >= 1 and not step % 1:
        dtype = "int64"
    return with_density(column, histogram, step, dtype, min(summary.zones, default=None), most_bins, rare)


def _summaries(
    table: Table,
    columns: Mapping[int, Column],
    counts: Floats | None,
    ranges: Mapping[int, tuple[Floats, Floats]],
) -> dict[int, Summary]:
    found: dict[int, Summary] = {}
    summary = partial(_summary, columns, ranges)
    for _, parts in map_columns(table, summary, list(columns), counts) if columns else ():
        found = {place: found[place].plus(part) if found else part for place, part in zip(columns, parts, strict=True)}
    return found


def _summary(
    columns: Mapping[int, Column],
    ranges: Mapping[int, tuple[Floats, Floats]],
    key: int,
    batch: Batch,
    position: int,
    counts: Floats | None,
) -> Summary:
    """The summary of a batch's column, or of those of its numbers that lie in its `ranges`."""
    column = columns[key]
    typed = read_column(batch, position, column, is_valued=True)
    states, values = typed.states, typed.values
    assert values is not None
    counted = np.ones(batch.n, np.bool_) if counts is None else counts > 0
    numbers = values.numbers
    has_intervals = bool((np.isnan(numbers) & (states >= 0) & (states <= len(column.cuts)) & counted).any())
    counted &= np.abs(numbers) <= LARGEST
    if key in ranges:
        lows, highs = ranges[key]
        counted &= numbers <= np.append(highs, -np.inf)[lows.searchsorted(numbers, "right") - 1]
    histogram = Histogram.of(numbers[counted], None if counts is None else counts[counted])
    dtype, zone = typed.reader.quantity.stored_type(batch.cells(position))
    offsets = () if values.offsets is None else np.unique(values.offsets[counted & ~np.isnan(values.offsets)])
    zones = {zone} if zone else {str(datetime.timezone(datetime.timedelta(seconds=offset))) for offset in offsets}
    divisor = common_divisor(histogram.lows, dtype == "float32")
    types = [dtype] * bool(counted.any())
    if dtype == "int64" and ((histogram.lows % 1).any() or np.abs(histogram.lows).max(initial=0) > 2**64):
        types = ["float64"]
    return Summary(histogram.bounded(), divisor, frozenset(types), frozenset(zones), has_intervals)
