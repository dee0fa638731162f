"""Times of day and durations. Both are seconds, and each reads the other's spellings."""

from __future__ import annotations

import datetime
import math
import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Self

import numpy as np

from psddlogic.arrays import Flags, Floats
from psddlogic.columns.cells import Cells, Stored
from psddlogic.columns.column import SECONDS_A_DAY, Column, Scale, clock_text
from psddlogic.columns.kinds.base import (
    TICKS,
    Examples,
    Quantity,
    Reading,
    Stated,
    Writer,
    candidates,
    in_rows,
    stored_seconds,
)
from psddlogic.columns.parsing import as_text, is_empty
from psddlogic.columns.piecewise import Density

_HOURS = r"(\d{1,7}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?"
_HALF_DAY = r"(1[0-2]|0?\d)(?::([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?)?(\s?[ap]\.?m\.?)"
_DAYS = r"(-?\d{1,6}) days?(?:,? \+?" + _HOURS + ")?"  # As Python and pandas write durations.
_ISO = r"(-?)P(?:(\d{1,6})D)?(?:T(?:(\d{1,7})H)?(?:(\d{1,9})M)?(?:(\d{1,11}(?:[.,]\d+)?)S)?)?"
_ANY = f"(?i)-?{_HOURS}|{_HALF_DAY}|{_DAYS}|{_ISO}"
_LATEST_TIME = 2 * SECONDS_A_DAY  # A timetable counts on past midnight.


def _total(*parts: str | None) -> float:
    """The seconds in some hours, minutes and seconds."""
    return sum(float((part or "0").replace(",", ".")) * unit for part, unit in zip(parts, (3600, 60, 1), strict=True))


def _seconds(cell: object) -> float | None:
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return None if is_empty(cell) else float(cell / np.timedelta64(1, "s"))
    if not isinstance(cell, str | datetime.time):
        return None
    return _parse(" ".join(as_text(cell).split()))


@lru_cache(maxsize=1 << 17)  # Every batch has the same seconds of the day.
def _parse(text: str) -> float | None:
    if match := re.fullmatch(f"(-?){_HOURS}", text, re.ASCII):
        return _total(*match.groups()[1:]) * (-1 if match[1] else 1)
    if match := re.fullmatch(_HALF_DAY, text, re.ASCII | re.IGNORECASE):
        return _total(*match.groups()[:3]) % (SECONDS_A_DAY / 2) + SECONDS_A_DAY / 2 * ("p" in match[4].lower())
    if match := re.fullmatch(_DAYS, text, re.ASCII):
        return int(match[1]) * SECONDS_A_DAY + _total(*match.groups()[1:])
    if (match := re.fullmatch(_ISO, text, re.ASCII)) and any(match.groups()[1:]):
        return (int(match[2] or 0) * SECONDS_A_DAY + _total(*match.groups()[2:])) * (-1 if match[1] else 1)
    return None


@dataclass(frozen=True)
class DurationKind(Quantity):
    """Lengths of time."""

    scale: ClassVar[Scale] = "duration"
    expectation = "a duration"

    @classmethod
    def of(cls, column: Column, stated: Stated) -> Self:
        """The kind, which has no format."""
        return cls()

    def shapes(self, cells: Cells) -> dict[str, Flags]:
        """Any cell that it can read is a "duration", and one that a clock or timetable could show is a "time" too."""
        if isinstance(cells, Stored) and not cells.is_text:
            is_read = ~np.isnan(self.read_all(cells).numbers)
            return {"duration": is_read, "time": is_read & str(cells.array.type).startswith("time")}
        rows, likely = candidates(cells, cells.matching(_ANY))
        seconds = np.array(list(map(_seconds, likely.values)), np.float64)
        is_time = np.array([not re.search("day|^P", as_text(value)) for value in likely.values], np.bool_)
        is_time &= (seconds >= 0) & (seconds < _LATEST_TIME)
        return in_rows(cells.n, rows, likely, {"duration": ~np.isnan(seconds), "time": is_time})

    def read_all(self, cells: Cells) -> Reading:
        """All cells."""
        if isinstance(cells, Stored) and re.match(r"time\d|duration", str(cells.array.type)):
            whole, fractions = stored_seconds(cells, cells.array.type.unit)
            return Reading(whole.floats() + fractions)
        coded = cells.coded()
        return Reading(coded.spread(np.array(list(map(self.read, coded.values)), np.float64), np.nan))

    def read(self, cell: object) -> float | None:
        """A cell's seconds."""
        return _seconds(cell)

    def writer(self, examples: Examples) -> Writer:
        """Text follows the column's commonest cell."""
        example = next((as_text(cell) for cell in examples.cells if self.read(cell) is not None), "00:00:00")

        def write(seconds: float, offset: float) -> object:
            if not abs(seconds) < datetime.timedelta.max.days or self.read(clock_text(seconds)) is None:
                return None
            if issubclass(examples.cell_type, datetime.time):
                return _time_at(seconds) if 0 <= seconds < SECONDS_A_DAY else None
            if issubclass(examples.cell_type, datetime.timedelta | np.timedelta64):
                return datetime.timedelta(seconds=seconds)
            return _spelt_like(example, seconds)

        return write

    def stored_type(self, cells: Cells) -> tuple[str, str | None]:
        """Durations come back in pandas' type."""
        return "timedelta64[us]", None

    @staticmethod
    def array(density: Density, numbers: Floats) -> Any:
        """Times of day are Python's, unless the column goes on past midnight."""
        with np.errstate(invalid="ignore"):
            ticks = np.rint(numbers * TICKS["us"]).astype(np.int64).view("m8[us]")
        ticks[np.isnan(numbers)] = np.array("NaT", ticks.dtype)
        if density.dtype != "time" or ((numbers < 0) | (numbers >= SECONDS_A_DAY)).any():
            return ticks
        distinct, codes = np.unique(numbers, return_inverse=True)
        times = [None if math.isnan(seconds) else _time_at(seconds) for seconds in distinct.tolist()]
        return np.array(times, object).take(codes)


@dataclass(frozen=True)
class TimeKind(DurationKind):
    """Times of day, as seconds since midnight. If `is_declared`, no other duration passes for one."""

    is_declared: bool = False

    scale = "time"
    expectation = "a time of day"

    @classmethod
    def of(cls, column: Column, stated: Stated) -> Self:
        """A rule such as `wait < 01:30` does not say which of the two kinds a column has."""
        return cls(column.declared.kind == "time")

    def read(self, cell: object) -> float | None:
        """A cell's seconds since midnight."""
        seconds = _seconds(cell)
        return None if seconds and self.is_declared and not 0 <= seconds < _LATEST_TIME else seconds

    def stored_type(self, cells: Cells) -> tuple[str, str | None]:
        """Python's times end at midnight."""
        seconds = self.read_all(cells).numbers
        is_time = self.shapes(cells)["time"] & (seconds < SECONDS_A_DAY)
        return "time" if (is_time | np.isnan(seconds)).all() else "timedelta64[us]", None


def _time_at(seconds: float) -> datetime.time:
    return (datetime.datetime.min + datetime.timedelta(seconds=seconds)).time()


def _spelt_like(example: str, seconds: float) -> str:
    """Some seconds in the style of an example, with the further digits that they need."""
    if "day" in example:
        return as_text(datetime.timedelta(seconds=seconds))
    half_day = re.fullmatch(_HALF_DAY, example, re.IGNORECASE)
    suffix = ""
    if half_day and 0 <= seconds < SECONDS_A_DAY:
        letters = str.maketrans("aA", "pP") if seconds >= SECONDS_A_DAY / 2 else str.maketrans("pP", "aA")
        suffix = half_day[4].translate(letters)
        seconds = (seconds - 3600) % (SECONDS_A_DAY / 2) + 3600  # The hours run from 1 to 12.
    text = clock_text(seconds)
    if example.count(":") > text.count(":"):
        text += ":00"
    return (text.removeprefix("0") if example[1:2] == ":" or (suffix and example[0] != "0") else text) + suffix
