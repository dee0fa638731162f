"""Dates, with or without a time of day and a zone."""

from __future__ import annotations

import datetime
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from psddlogic.arrays import Flags, Floats
from psddlogic.columns.cells import Cells, Coded, Numbers, Stored, filled_flags, to_numpy
from psddlogic.columns.column import SECONDS_A_DAY, Column
from psddlogic.columns.dates import DateSpelling, date_at, is_in_calendar, iso_text, moment_at, read_dates
from psddlogic.columns.kinds.base import (
    TICKS,
    Doubt,
    Examples,
    Quantity,
    Reading,
    Stated,
    Writer,
    candidates,
    in_rows,
    stored_seconds,
)
from psddlogic.columns.parsing import UnreadableError, as_text, is_empty
from psddlogic.columns.piecewise import Density
from psddlogic.columns.shapes import DECISIVE, Shapes
from psddlogic.errors import DataError, option
from psddlogic.files import library_errors

_NANOSECOND_REACH = 9.2e9  # The seconds from 1970 that a count of nanoseconds can hold.
_MONTH, _DAY = "(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*", r"\d{1,4}(?:st|nd|rd|th)?"
_MAY_BE_DATE = (  # It spares the reader most other text.
    rf"(?is)(?:[a-z]+,? )?(?:{_DAY}[-/., ]+\d\d?[-/., ]|{_DAY}[-/., ]*{_MONTH}|{_MONTH}[-/., ]*{_DAY})[-/., ]*\d.*"
    r"|\d{8}[ T].*"
)
_ORDER_IN_DOUBT = r"(?s)(?:[A-Za-z]+,? )?\d\d?[-/., ].*|.*[-/., ]\d\d(?:[ ,T]+\d\d?:.*)?"
_ORDERS = "day first", "month first"


@dataclass(frozen=True)
class DateKind(Quantity):
    """Dates as seconds since 1970, by their own clocks. `pattern` is a declared format, in `strptime`'s notation."""

    day_first: bool | None = None
    pattern: str | None = None
    learned: str | None = None  # The format of the table that a model learned.

    scale = "date"
    expectation = "a date"

    @classmethod
    def of(cls, column: Column, stated: Stated) -> Self:
        """The kind with the column's format, or the table's order of day and month."""
        return cls(stated.day_first, column.declared.format, column.learned_format)

    def shapes(self, cells: Cells) -> dict[str, Flags]:
        """A date may show the "day first" or the "month first", be "swappable", or have a "short year"."""
        if _is_typed(cells) or (isinstance(cells, Stored) and _cast(cells)):
            return {"date": np.ones(cells.n, np.bool_)}
        rows, likely = candidates(cells, cells.matching(_MAY_BE_DATE))
        dates = read_dates(likely.values)
        by_value = {
            "date": np.isfinite(dates.day_first) | np.isfinite(dates.month_first),
            "day first": dates.shown_orders() > 0,
            "month first": dates.shown_orders() < 0,
            "swappable": dates.swappable(),
            "short year": dates.short_years,
        }
        return in_rows(cells.n, rows, likely, by_value)

    def read_all(self, cells: Cells) -> Reading:
        """All dates, except those that need an order of day and month while that is not known."""
        if isinstance(cells, Stored):
            typed = cells if _is_typed(cells) else None if self.pattern else _cast(cells)
            if typed:
                return _read_typed(typed)
        coded = cells.coded()
        dates = read_dates(coded.values, self.pattern)
        seconds = dates.month_first if self.day_first is False else dates.day_first
        is_read = ~dates.short_years
        if self.day_first is None:
            is_read &= dates.day_first == dates.month_first
        offsets = None if np.isnan(dates.offsets).all() else coded.spread(dates.offsets, np.nan)
        return Reading(coded.spread(np.where(is_read, seconds, np.nan), np.nan), offsets)

    def read(self, cell: object) -> float | None:
        """A date on its own, which may show its order of day and month itself."""
        dates = read_dates([cell], self.pattern)
        if dates.short_years[0]:
            raise UnreadableError("has a year of two digits, which could be in any century. Write the year in full.")
        if self.day_first is None and dates.swappable()[0]:
            readings = f"{iso_text(dates.day_first[0])} or {iso_text(dates.month_first[0])}"
            raise DataError(f"could be {readings}. Write dates as 2020-12-31.")
        is_month_first = dates.shown_orders()[0] < 0 if self.day_first is None else not self.day_first
        seconds = float((dates.month_first if is_month_first else dates.day_first)[0])
        return None if math.isnan(seconds) else seconds

    def needs_format(self, cells: Cells) -> bool:
        """Whether some cell may start with a day or month, or end with a short year."""
        return not self.pattern and bool(cells.matching(_ORDER_IN_DOUBT).any())

    def is_settled_by(self, shapes: Shapes, cells: Cells) -> bool:
        """Whether many dates show one order."""
        return max(map(shapes.__getitem__, _ORDERS)) >= DECISIVE and not shapes["short year"]

    def fitted(self, shapes: Shapes) -> Self:
        """The kind with the order that nearly all dates show."""
        order = shapes.winner(*_ORDERS)
        if self.learned and not any(map(shapes.__getitem__, _ORDERS)):
            order = {"%d": "day first", "%m": "month first"}.get(self.learned[:2])
        return replace(self, day_first=order == "day first") if order and self.day_first is None else self

    def doubt(self, shapes: Shapes, name: str) -> Doubt | None:
        """Mostly short years, or an order of day and month that is not shown, or shown both ways."""
        if self.pattern:
            return None
        orders = (True, False) if self.day_first is None else (self.day_first,)
        example = shapes.examples.get("short year" if shapes.are_most("short year", "date") else "swappable")
        examples = [example] if example else [shapes.examples[shape] for shape in _ORDERS if shapes[shape]]
        formats = dict.fromkeys(DateSpelling(examples, order).notation() for order in orders)
        declarations = " or ".join(f'date({name}, "{pattern}")' for pattern in formats)
        if shapes.are_most("short year", "date"):
            return Doubt("short year", f"whose year of two digits could be in any century. Declare {declarations}.")
        if self.day_first is not None:
            return None
        advice = f"Declare {declarations}, or state a file's order with {option('read_table(day_first=)')}."
        if shapes["day first"]:
            return Doubt("day first", f"with the day first, though other dates have the month first. {advice}")
        return Doubt("swappable", f"whose day and month could be swapped. {advice}") if shapes["swappable"] else None

    def format(self, shapes: Shapes) -> str | None:
        """How the day is written, in `strptime`'s notation, if the cells leave no doubt."""
        is_open = self.day_first is None and shapes["swappable"] + shapes["day first"] + shapes["month first"]
        if self.pattern or is_open:
            return self.pattern
        order = () if self.day_first is None else (_ORDERS[not self.day_first], "swappable")
        example = next((shapes.examples[shape] for shape in (*order, "date", "compact") if shapes[shape]), None)
        return example and DateSpelling([example], self.day_first).notation()

    def writer(self, examples: Examples) -> Writer:
        """Text follows the declared format or the column's commonest date. A date keeps the column's zone."""
        spelling = DateSpelling(map(as_text, examples.cells), self.day_first, self.pattern)
        zone = getattr(getattr(examples.dtype, "pyarrow_dtype", examples.dtype), "tz", None)
        zone = zone or next(filter(None, (getattr(cell, "tzinfo", None) for cell in examples.cells)), None)

        def write(seconds: float, offset: float) -> object:
            if not is_in_calendar(seconds):
                return None
            if issubclass(examples.cell_type, str):
                return spelling.text(seconds, offset)
            if issubclass(examples.cell_type, int | float) and (text := spelling.text(seconds) or "").isdigit():
                return int(text)
            if not issubclass(examples.cell_type, datetime.datetime | np.datetime64):
                return date_at(seconds)
            return _in_zone(moment_at(seconds), zone, offset) if zone else moment_at(seconds)

        return write

    def stored_type(self, cells: Cells) -> tuple[str, str | None]:
        """Dates keep their type, and those in text get pandas' usual one."""
        if isinstance(cells, Stored) and _is_typed(cells):
            kind = cells.array.type
            return (f"datetime64[{kind.unit}]", kind.tz) if hasattr(kind, "unit") else ("date", None)
        values = cells.values if isinstance(cells, Coded) else ()
        dates = [value for value in values if isinstance(value, datetime.date) and not is_empty(value)]
        zone = getattr(getattr(dates[0], "tzinfo", None), "key", None) if dates else None
        return "date" if set(map(type, dates)) == {datetime.date} else "datetime64[us]", zone

    @staticmethod
    def array(density: Density, numbers: Floats) -> Any:
        """A time that the zone's clocks skip moves on by an hour."""
        import pandas as pd

        unit = density.dtype.removeprefix("datetime64").strip("[]")
        is_nano = unit == "ns" and not (np.abs(numbers) > _NANOSECOND_REACH).any()
        unit = unit if unit in ("s", "ms") and density.step >= 1 / TICKS[unit] else "us"
        with np.errstate(invalid="ignore"):
            ticks = np.rint(numbers * TICKS[unit]).astype(np.int64)
        if is_nano:
            unit, ticks = "ns", ticks * 1000
        moments = ticks.view(f"M8[{unit}]")
        moments[np.isnan(numbers)] = np.array("NaT", moments.dtype)
        if density.dtype == "date" and not (numbers % SECONDS_A_DAY > 0).any():
            return moments.astype("M8[D]").astype(object)
        times = pd.DatetimeIndex(moments, copy=False)
        if density.zone:
            times = times.tz_localize(density.zone, np.ones(len(times), np.bool_), datetime.timedelta(hours=1))
        return times.array


def compact_dates(numbers: Floats) -> Flags:
    """Which numbers could be dates of the years 1900 to 2099, such as 20201231, perhaps followed by a time."""
    flags = np.zeros(len(numbers), np.bool_)
    for clock_digits in (0, 4, 6) if np.nanmax(numbers, initial=0) > 19e6 else ():
        rows = np.flatnonzero((numbers > 19e6 * 10**clock_digits) & (numbers < 21e6 * 10**clock_digits))
        days, clocks = np.divmod(numbers[rows], 10**clock_digits)
        distinct, codes = np.unique(days.astype(np.int64), return_inverse=True)
        is_day = np.isfinite(read_dates(distinct.tolist()).day_first).take(codes)
        clocks *= 10 ** (6 - clock_digits)  # As hours, minutes and seconds, with two digits each.
        is_clock = (clocks < 240_000) & (clocks % 10_000 < 6000) & (clocks % 100 < 60)
        flags[rows] = is_day & is_clock & (numbers[rows] % 1 == 0)
    return flags


def _is_typed(cells: Cells) -> bool:
    return isinstance(cells, Stored) and str(cells.array.type).startswith(("timestamp", "date"))


def _cast(cells: Stored) -> Stored | None:
    """Text as a date type, if each cell is empty or in ISO form without a zone. Arrow reads those far faster."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if not cells.is_text:
        return None
    with suppress(pa.ArrowInvalid):
        cells.without_empty[:100].cast("timestamp[us]")  # Arrow is slow to refuse many cells.
        times = cells.without_empty.cast("timestamp[us]")
        # Arrow alone takes an hour without minutes, and the year 0.
        has_bare_hour = (to_numpy(pc.binary_length(cells.text)) == len("2020-12-31T10")).any()
        if not has_bare_hour and is_in_calendar((pc.min(times.view("int64")).as_py() or 0) / TICKS["us"]):
            return Stored(times)
    return None


def _read_typed(cells: Stored) -> Reading:
    kind = cells.array.type
    is_days = kind.bit_width == 32
    whole, fractions = stored_seconds(cells, "s" if is_days else getattr(kind, "unit", "ms"))
    seconds = whole.floats() * (SECONDS_A_DAY if is_days else 1)
    if fractions.any():  # A float is too coarse for a day's last nanoseconds, which would be rounded into the next.
        seconds = np.minimum(seconds + fractions, np.nextafter(seconds + 1, -np.inf))
    if not getattr(kind, "tz", None):
        return Reading(seconds)
    import pyarrow as pa
    import pyarrow.compute as pc

    instants = np.where(filled_flags(cells), whole.data, 0)
    with library_errors(DataError, f"Cannot read {cells.label} in the zone {kind.tz!r}"):
        zoned = pa.array(instants, pa.timestamp("s", kind.tz))
        # Arrow knows the changes of clocks only up to 2037, and pandas does not know offsets such as -0330.
        clocks = pc.local_timestamp(zoned) if kind.tz[0] in "+-" else zoned.to_pandas().dt.tz_localize(None)
    offsets = Numbers(np.asarray(clocks).view(np.int64) - instants).floats()
    return Reading(seconds + offsets, offsets)


def _in_zone(moment: datetime.datetime, zone: Any, offset: float) -> object:
    """A time by the clocks of a zone, or None if they skip it. `offset` chooses in an hour that they show twice."""
    import pandas as pd

    first, second = (
        pd.Timestamp(moment).tz_localize(zone, ambiguous=is_summer, nonexistent="NaT") for is_summer in (True, False)
    )
    if not (isinstance(first, pd.Timestamp) and isinstance(second, pd.Timestamp)):
        return None
    return second if (second.utcoffset() or datetime.timedelta()).total_seconds() == offset else first
