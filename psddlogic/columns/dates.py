"""Dates and times as seconds since 1970 by the wall clock, and back in a column's own spelling.

Text is split into a day and a time of day, and each different one is parsed once. `dateutil` would guess the order of
day and month anew for each cell, and `strptime` needs a format.
"""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from psddlogic.arrays import Flags, Floats
from psddlogic.columns.column import SECONDS_A_DAY
from psddlogic.columns.parsing import as_text, is_empty
from psddlogic.errors import option

_EPOCH = datetime.datetime(1970, 1, 1)
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:end]: month for month, name in enumerate(_MONTHS, 1) for end in (3, None)} | {"sept": 9}
_FIELD, _GAP = r"(\d{1,4}|[a-z]{3,9})", r"(?:st|nd|rd|th)?([-/., ]*)"
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?>{_FIELD}){_GAP}(?>{_FIELD}){_GAP}{_FIELD}", re.A | re.I
)
_COMPACT = re.compile(r"(\d{4})()(\d\d)()(\d\d)", re.ASCII)
_CLOCK = re.compile(r"(\d\d?):(\d\d)(:\d\d)?([.,]\d+)?( ?[ap]m)?( ?(?:z|utc|gmt|[+-]\d\d(?::?\d\d)?))?", re.A | re.I)
_COMPACT_CLOCK = re.compile(r"T?(\d\d)(\d\d)(\d\d)?(Z?)", re.ASCII)
_TIME_DIRECTIVE = re.compile("%[HIcX]")
_BEFORE_CLOCK = "Tt, "
_NO_DAY = (math.nan, math.nan, False)


class Dates(NamedTuple):
    """Cells as seconds, with NaN for those that are no dates. The two readings differ for text such as 01/02/2020.

    `offsets` are the seconds ahead of UTC, or NaN without a zone. `short_years` flags text such as 31/12/20.
    """

    day_first: Floats
    month_first: Floats
    offsets: Floats
    short_years: Flags

    def shown_orders(self) -> Floats:
        """1 for a cell that can only have the day first, -1 for the month first, and 0 for any other."""
        shown: Floats = 1.0 * np.isnan(self.month_first) - np.isnan(self.day_first)
        return shown

    def swappable(self) -> Flags:
        """Which cells could be either of two dates."""
        return np.abs(self.day_first - self.month_first) > 0


def read_dates(values: Sequence[Any], pattern: str | None = None) -> Dates:
    """The dates that some cells of any type hold. With a `strptime` pattern, text must follow that."""
    texts = [value.strip() if type(value) is str else _as_iso(value) for value in values]
    if pattern:
        pairs = zip(values, texts, strict=True)
        texts = [text if isinstance(value, datetime.date) else _parsed(text, pattern) for value, text in pairs]
    cuts = [_clock_start(text) for text in texts]
    days = _once_each(_read_day, [text[:cut] for text, cut in zip(texts, cuts, strict=True)], 3)
    clocks = _once_each(_read_clock, [text[cut:] for text, cut in zip(texts, cuts, strict=True)], 2)
    return Dates(days[0] + clocks[0], days[1] + clocks[0], clocks[1], days[2] > 0)


def _clock_start(text: str) -> int:
    """Where the time of day starts: two places before the first colon, or after the eight digits of 202012312105."""
    if (cut := text.find(":") - 2) > 0:
        return cut
    return 8 if len(text) > 11 and _COMPACT_CLOCK.fullmatch(text, 8) and text[:8].isdigit() else len(text)


def _parsed(text: str, pattern: str) -> str:
    """Text that follows a pattern in ISO form, or else "". A pattern for the day alone lets any time follow."""
    cut = len(text) if _TIME_DIRECTIVE.search(pattern) else _clock_start(text)
    if cut == len(text):
        return _strptime(text, pattern)
    return f"{_strptime(text[:cut].rstrip(_BEFORE_CLOCK), pattern)} {text[cut:].lstrip(_BEFORE_CLOCK)}"


@lru_cache(maxsize=1 << 16)
def _strptime(text: str, pattern: str) -> str:
    with suppress(ValueError):
        return datetime.datetime.strptime(text, pattern).isoformat().removesuffix("T00:00:00")
    return ""


def _as_iso(value: object) -> str:
    if is_empty(value):
        return ""
    return value.isoformat() if isinstance(value, datetime.date) else as_text(value)


def _once_each(read: Callable[[str], tuple[float, ...]], texts: list[str], width: int) -> Floats:
    """A function's results on some texts, as a row for each part of the result."""
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    results = np.array(list(map(read, codes)), np.float64).reshape(len(codes), width)
    return results.T.take(np.fromiter(map(codes.__getitem__, texts), np.intp, len(texts)), axis=1)


def _fields(text: str) -> tuple[str, ...]:
    """The three fields of a day with the two gaps between them, or nothing."""
    text = text.rstrip(_BEFORE_CLOCK)
    match = _COMPACT.fullmatch(text) or _DATE.fullmatch(text)
    return match.groups() if match else ()


def _orders(fields: Sequence[str]) -> tuple[str, str] | None:
    """The order of day, month and year in some fields: if the day comes first where there is a choice, and if not."""
    first, gap, second, other_gap, third = fields
    if first.isalpha():
        return "mdy", "mdy"
    if second.isdigit() and (gap.strip() != other_gap.strip() or (not gap and len(first + second + third) != 8)):
        return None
    if len(first) == 4:
        return "ymd", "ymd"
    return "dmy", "dmy" if second.isalpha() else "mdy"


@lru_cache(maxsize=1 << 16)  # Every batch has much the same days.
def _read_day(text: str) -> tuple[float, float, bool]:
    """A day's first second if the day comes first, and if the month does, and whether its year has two digits."""
    if not (fields := _fields(text)) or not (orders := _orders(fields)):
        return _NO_DAY
    readings = [_midnight(dict(zip(order, fields[::2], strict=True))) for order in orders]
    if (digits := len(fields[2 * orders[0].index("y")])) == 4:
        return readings[0], readings[1], False
    return math.nan, math.nan, digits == 2 and not all(map(math.isnan, readings))


def _midnight(parts: dict[str, str]) -> float:
    with suppress(ValueError):
        month = _MONTH_NUMBERS.get(parts["m"].lower()) or int(parts["m"])
        return (datetime.datetime(int(parts["y"]), month, int(parts["d"])) - _EPOCH).total_seconds()
    return math.nan


@lru_cache(maxsize=1 << 17)  # Every batch has the same seconds of the day.
def _read_clock(text: str) -> tuple[float, float]:
    """The seconds since midnight, and those ahead of UTC or NaN."""
    if not text:
        return 0, math.nan
    if compact := _COMPACT_CLOCK.fullmatch(text):
        text = ":".join(filter(None, compact.groups()[:3])) + compact[4]
    if match := _CLOCK.fullmatch(text.lstrip(_BEFORE_CLOCK)):
        hours, minutes, seconds, fraction, half, zone = match.groups("")
        hour = int(hours) % 12 + 12 * ("p" in half.lower()) if half and int(hours) <= 12 else int(hours)
        zone = "Z" if zone[-1:].isalpha() else zone.strip()
        with suppress(ValueError):
            time = datetime.time.fromisoformat(f"{hour:02}:{minutes}{seconds}{zone}")
            offset = time.utcoffset()
            if seconds or not fraction:
                elapsed = 3600 * hour + 60 * time.minute + time.second + float(fraction.replace(",", ".") or 0)
                return elapsed, math.nan if offset is None else offset.total_seconds()
    return math.nan, math.nan


def order_advice() -> str:
    """A sentence on how to settle the order of day and month."""
    return f"State a file's order with {option('read_table(day_first=)')}, or write dates as 2020-12-31."


def is_in_calendar(seconds: float) -> bool:
    """Whether a time lies in the years 1 to 9999."""
    return (
        (datetime.datetime.min - _EPOCH).days * SECONDS_A_DAY
        <= seconds
        < ((datetime.datetime.max - _EPOCH).days + 1) * SECONDS_A_DAY
    )


def moment_at(seconds: float) -> datetime.datetime:
    """The time that a wall clock shows, to the microsecond and within the years 1 to 9999."""
    try:
        return _EPOCH + datetime.timedelta(seconds=float(seconds))
    except OverflowError:
        return datetime.datetime.max if seconds > 0 else datetime.datetime.min


def date_at(seconds: float) -> datetime.date:
    """A date, with a time only if it is not midnight."""
    return moment_at(seconds) if seconds % SECONDS_A_DAY else moment_at(seconds).date()


def iso_text(seconds: float) -> str:
    """A date as it is written in a rule. Infinity stays a number."""
    return date_at(seconds).isoformat() if math.isfinite(seconds) else str(seconds)


class DateSpelling:
    """Writes dates as the first of some examples is written, or else in ISO form."""

    def __init__(self, examples: Iterable[str], day_first: bool | None, pattern: str | None = None) -> None:
        texts = [text.strip() for text in examples]
        dates = read_dates(texts, pattern)
        usable = np.isfinite(dates.month_first if day_first is False else dates.day_first)
        texts = list(compress(texts, usable if usable.any() else dates.short_years)) or ["2020-12-31"]
        cut = _clock_start(texts[0])
        day, clock = texts[0][:cut], texts[0][cut:].lstrip(_BEFORE_CLOCK)
        if compact := _COMPACT_CLOCK.fullmatch(texts[0], cut):
            pattern = pattern or "%Y%m%d" + "T" * ("T" in texts[0]) + "%H%M" + "%S" * bool(compact[3]) + compact[4]
        self._pattern = pattern
        self._fields = _fields(day) or _fields("2020-12-31")
        self._order = (_orders(self._fields) or ("ymd", "ymd"))[day_first is False]
        if day_first is None and self._order == "dmy" and self._fields[2].isdigit():  # It could not be read back.
            self._fields, self._order = _fields("2020-12-31"), "ymd"
        days = (_fields(text.partition(":")[0][:-2] if ":" in text else text) for text in texts)
        self._width = 1 if any(len(field) == 1 for fields in days for field in fields[::2]) else 2
        self._joint = texts[0][len(day.rstrip(_BEFORE_CLOCK)) : len(texts[0]) - len(clock)] or " "
        self._clock = match.groups("") if (match := _CLOCK.fullmatch(clock)) else None

    def notation(self) -> str:
        """How the day is written, in `strptime`'s notation."""
        return self._pattern or self._day(_directive)

    def _day(self, write_field: Callable[[str, str], str]) -> str:
        first, gap, second, other_gap, third = self._fields
        fields = list(map(write_field, self._order, (first, second, third)))
        return f"{fields[0]}{gap}{fields[1]}{other_gap}{fields[2]}"

    def text(self, seconds: float, offset: float = math.nan) -> str | None:
        """A date, with as much of its time as it needs, or None if the pattern cannot spell it.

        `offset` replaces the example's zone, if that has one.
        """
        moment = moment_at(seconds)
        if self._pattern is None:
            day = self._day(partial(self._field, moment))
        else:
            ahead = datetime.timedelta(seconds=float(np.nan_to_num(offset)))
            day = moment.replace(tzinfo=datetime.timezone(ahead)).strftime(self._pattern)
            read_back = read_dates([day], self._pattern).day_first[0]
            if _TIME_DIRECTIVE.search(self._pattern) or read_back != seconds - seconds % SECONDS_A_DAY:
                return day if read_back == seconds else None
        if not self._clock and not seconds % SECONDS_A_DAY:
            return day
        hours, _, has_seconds, fraction, half, zone = self._clock or ("00", "00", ":00", "", "", "")
        hour = (moment.hour - 1) % 12 + 1 if half else moment.hour
        clock = f"{hour:0{len(hours)}}:{moment.minute:02}"
        digits = f"{moment.microsecond:06}".rstrip("0").ljust(len(fraction[1:]), "0")
        clock += f":{moment.second:02}" * bool(has_seconds or moment.second or digits)
        clock += f"{fraction[:1] or '.'}{digits}" * bool(digits)
        half = half and half[:-2] + _cased("pm" if moment.hour >= 12 else "am", half)
        if zone and not math.isnan(offset) and offset != _read_clock(f"00:00{zone}")[1]:
            zone = "{}{:02}:{:02}".format("-" if offset < 0 else "+", *divmod(round(abs(offset) / 60), 60))
        return f"{day}{self._joint}{clock}{half}{zone}"

    def _field(self, moment: datetime.datetime, part: str, example: str) -> str:
        if example.isalpha():
            return _cased(_MONTHS[moment.month - 1][: 3 if len(example) == 3 else None], example)
        return f"{moment.year:04}" if part == "y" else f"{moment.month if part == 'm' else moment.day:0{self._width}}"


def _directive(part: str, example: str) -> str:
    if example.isalpha():
        return "%b" if len(example) <= 4 else "%B"
    return "%Y" if len(example) == 4 else f"%{part}"


def _cased(word: str, example: str) -> str:
    return word.upper() if example.isupper() else word if example.islower() else word.title()
