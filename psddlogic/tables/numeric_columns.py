"""Reading the columns of numbers and dates that are to be modelled, and giving each a density and bins."""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.columns.column import Column
from psddlogic.columns.fitting import with_density
from psddlogic.columns.histogram import LARGEST_WHOLE, Histogram, common_divisor, step_of
from psddlogic.columns.piecewise import DATE_TYPES
from psddlogic.errors import DataError
from psddlogic.tables.cells import Cells, Numbers
from psddlogic.tables.dates import date_type, holds_dates
from psddlogic.tables.encoding import read_column
from psddlogic.tables.partitions import map_columns
from psddlogic.tables.table import Batch, Table

_LARGEST = 1e150  # Beyond this, the square of a distance is no float.
_ID_NAME = re.compile(r"(?i:(?:.*[\W_])?(?:id|key|no|nr)|index|id[\W_].*|unnamed: \d+)|.*[a-z](?:Id|ID)")
_LEAST_SERIAL = 20  # So few different numbers in a row, such as years or sizes, are not taken for serial numbers.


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
    def is_date(self) -> bool:
        """Whether the numbers are dates."""
        return not self.types.isdisjoint(DATE_TYPES)

    @property
    def largest(self) -> float:
        """The greatest absolute value."""
        return float(max(-self.histogram.lows.min(initial=0), self.histogram.highs.max(initial=0)))

    @property
    def is_too_long(self) -> bool:
        """Whether it has whole numbers with more digits than a float keeps."""
        return self.types == {"int64"} and LARGEST_WHOLE < self.largest < math.inf

    def is_identifier(self, name: str) -> bool:
        """Whether the numbers are whole and all different, and either nearly consecutive or named like an id."""
        lows, highs, counts, _ = self.histogram
        n, is_whole = counts.sum(), self.divisor is not None and not self.divisor % 10**6
        if self.is_date or not is_whole or n < 2 or (counts > highs - lows + 1).any():
            return False
        return is_identifier_name(name) or bool(n >= _LEAST_SERIAL and highs[-1] - lows[0] < 1.5 * n)


def is_identifier_name(name: str) -> bool:
    """Whether a column is named like `id`, `user_id` or `userId`."""
    return bool(_ID_NAME.fullmatch(name))


def summarise(
    table: Table, columns: Mapping[int, Column], counts: Floats | None, skip_infinite: bool = False
) -> dict[int, Summary]:
    """The summaries of the columns at some positions. An infinite number is an error, unless it is to be skipped."""
    found = _summaries(table, columns, counts, {}, skip_infinite)
    # Values that repeat a lot are looked for again where there were too many values to count each.
    crowded = {place: buckets for place, own in found.items() if len(buckets := own.histogram.crowded())}
    ranges = {
        place: (found[place].histogram.lows[at], found[place].histogram.highs[at]) for place, at in crowded.items()
    }
    again = {place: columns[place] for place in crowded}
    for place, details in _summaries(table, again, counts, ranges, skip_infinite).items():
        histogram = found[place].histogram.with_details(crowded[place], details.histogram)
        found[place] = found[place]._replace(histogram=histogram)
    return found


def modelled(column: Column, summary: Summary, most_bins: int) -> Column:
    """A numeric column with the density and the bins of its numbers."""
    if summary.is_too_long:
        raise DataError(
            f"Column {column.name!r} has whole numbers as large as {summary.largest:.3g}, which are too long to model "
            "exactly. Subtract a common part, convert them to floats or dates, or leave the column out."
        )
    is_single = summary.types == {"float32"}
    step = step_of(summary.histogram, summary.divisor, summary.is_date, is_single)
    dtype = max(summary.types.intersection(DATE_TYPES), default="float32" if is_single else "float64")
    if summary.types == {"int64"} and step >= 1 and not step % 1:
        dtype = "int64"
    column = replace(column, scale="date" if summary.is_date else "number")
    return with_density(column, summary.histogram, step, dtype, min(summary.zones, default=None), most_bins)


def _summaries(
    table: Table,
    columns: Mapping[int, Column],
    counts: Floats | None,
    ranges: Mapping[int, tuple[Floats, Floats]],
    skip_infinite: bool,
) -> dict[int, Summary]:
    found: dict[int, Summary] = {}
    summary = partial(_summary, columns, ranges, skip_infinite)
    for _, parts in map_columns(table, summary, list(columns), counts) if columns else ():
        found = {place: found[place].plus(part) if found else part for place, part in zip(columns, parts, strict=True)}
    return found


def _summary(
    columns: Mapping[int, Column],
    ranges: Mapping[int, tuple[Floats, Floats]],
    skip_infinite: bool,
    key: int,
    batch: Batch,
    position: int,
    counts: Floats | None,
) -> Summary:
    """The summary of a batch's column, or of those of its numbers that lie in its `ranges`."""
    column = columns[key]
    cells, states, values = read_column(batch, position, column, is_valued=True, intervals=True)
    assert values is not None
    counted = np.ones(batch.n, np.bool_) if counts is None else counts > 0
    numbers = values.numbers
    has_intervals = bool((np.isnan(numbers) & (states >= 0) & (states <= len(column.cuts)) & counted).any())
    if skip_infinite:
        counted &= ~np.isinf(numbers)
    if len(rows := np.flatnonzero((np.abs(numbers) > _LARGEST) & counted)):
        raise DataError(
            f"Column {column.name!r} has {numbers[rows[0]]} in {batch.locate(int(rows[0]))}, which is too large to "
            "model. Leave the cell empty, or put a smaller number in its place."
        )
    counted &= ~np.isnan(numbers)
    if key in ranges:
        lows, highs = ranges[key]
        counted &= numbers <= np.append(highs, -np.inf)[lows.searchsorted(numbers, "right") - 1]
    histogram = Histogram.of(numbers[counted], None if counts is None else counts[counted])
    if not holds_dates(batch, column):
        dtype, zones = _number_type(batch, cells), set[str]()
    else:
        dtype, zone = date_type(batch, position)
        offsets = () if values.offsets is None else np.unique(values.offsets[counted & ~np.isnan(values.offsets)])
        zones = {zone} if zone else {str(datetime.timezone(datetime.timedelta(seconds=own))) for own in offsets}
    divisor = common_divisor(histogram.lows, dtype == "float32")
    types = [dtype] * bool(counted.any())
    if dtype == "int64" and ((histogram.lows % 1).any() or np.abs(histogram.lows).max(initial=0) > 2**64):
        types = ["float64"]
    return Summary(histogram.bounded(), divisor, frozenset(types), frozenset(zones), has_intervals)


def _number_type(batch: Batch, cells: Cells) -> str:
    """The type of a column of numbers. Text counts as whole numbers unless its values show otherwise."""
    if batch.is_text:
        return "int64"
    kinds = {cells.data.dtype.type} if isinstance(cells, Numbers) else set(map(type, cells.coded().values))
    if kinds <= {np.float32, np.float16}:
        return "float32"
    return "float64" if any(issubclass(kind, float | np.floating) for kind in kinds) else "int64"
