"""Numbers for a column of which there is no data: round ones, in a range that people expect."""

from __future__ import annotations

import datetime
import math
from fractions import Fraction

from psddlogic.columns.column import SECONDS_A_DAY, Column, Span
from psddlogic.columns.dates import date_at
from psddlogic.errors import TooLargeError

FIRST_DATE, LAST_DATE = -62_135_596_800, 253_402_300_799  # The years 1 to 9999, in seconds since 1970.

_DECIMALS = (Fraction(1), Fraction(1, 10), Fraction(1, 100), Fraction(1, 10**4), Fraction(1, 10**6))
_CLOCK_STEPS = (Fraction(60), Fraction(1), Fraction(1, 1000))
_USUAL_RANGES = {
    "date": (946_684_800, 1_577_836_800),  # The years 2000 to 2019.
    "time": (0, SECONDS_A_DAY),
    "duration": (0, 4 * 3600),
}


def usual_range(column: Column) -> tuple[int, int]:
    """Where a column's numbers lie unless the rules say otherwise. The upper end is left out."""
    return _USUAL_RANGES.get(column.scale, (0, 100))


def steps_of(column: Column) -> tuple[Fraction, ...]:
    """The precisions that a column's numbers may have, roundest first."""
    if column.scale in ("time", "duration"):
        return _CLOCK_STEPS
    if column.scale == "date":
        return Fraction(SECONDS_A_DAY), *_CLOCK_STEPS
    return _DECIMALS[:1] if column.integer else _DECIMALS


def multiples_in(span: Span, step: Fraction) -> tuple[float, float]:
    """The least and the greatest whole number, or infinity, that gives one in a span when multiplied by a step."""
    low, high = (Fraction(str(cut.number)) / step if abs(cut.number) < math.inf else None for cut in span)
    first = -math.inf if low is None else math.floor(low) + 1 if span.low.above else math.ceil(low)
    last = math.inf if high is None else math.floor(high) if span.high.above else math.ceil(high) - 1
    return first, last


def plain_number(column: Column, span: Span) -> Fraction:
    """The roundest number in a span, and of those the nearest to the start of the usual range."""
    for step in steps_of(column):
        first, last = multiples_in(span, step)
        if first <= last:
            return step * int(min(max(first, usual_range(column)[0] // step), last))
    return (Fraction(str(span.low.number)) + Fraction(str(span.high.number))) / 2


def as_plain(number: Fraction) -> float:
    """A whole number as an int, since a float would round a long one, and any other as a float."""
    return int(number) if number.denominator == 1 or abs(number) > 2**64 else float(number)


def python_number(column: Column, number: float) -> object:
    """A column's number as Python's own number, date, time or duration."""
    if column.scale == "date":
        return date_at(number)
    if column.scale not in ("time", "duration"):
        return number
    if abs(number) >= datetime.timedelta.max.total_seconds():
        raise TooLargeError(f"{column.name!r} would be longer than any duration that Python can hold.")
    elapsed = datetime.timedelta(seconds=number)
    is_on_clock = column.scale == "time" and 0 <= number < SECONDS_A_DAY
    return (datetime.datetime.min + elapsed).time() if is_on_clock else elapsed
