"""What a cell means, however it is spelt: nothing, a truth value, a number, an interval or a word."""

from __future__ import annotations

import datetime
import re
import sys
import unicodedata
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from psddlogic.arrays import EXACT_FLOATS, Flags
from psddlogic.columns.column import BLANK, BOOLEAN_WORDS, Cut, Span
from psddlogic.errors import DataError, option

MISSING_WORDS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "none", "null"})

_PLAIN = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.ASCII | re.IGNORECASE)
_WORD = re.compile("[A-Za-z][!-~]*")
_TRUTH_KEYS = {"false": 0, "true": 1}  # Other truth words may be codes: NO is Norway.
# Codes that only look like numbers: 007, and 2E1, though not 2e-05, which is how programs write floats.
_CODE = re.compile(r"[+-]?0\d|(?![+-]?[1-9](?:[.,]\d+)?e[+-]\d\d).*e")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6}(\d*))?)?(?:Z|[+-][\d:]+)?)?", re.ASCII)
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(?:e[+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([ ',.])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?", re.ASCII)
_TWO_READINGS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))[.,]00?", re.ASCII)
_INTERVAL = re.compile(r"([(\[])([^,]+),([^,]+)([)\]])")
_DURATION = re.compile(r"(-?\d{1,9}) days \+?(\d\d):(\d\d:\d\d(?:\.\d+)?)", re.ASCII)
_LONG_FRACTION = re.compile(r"-?\d{1,9}\.\d{10,20}(?:e-\d\d)?", re.ASCII)
_INVISIBLE = re.compile("[\0\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}]")
_OPPOSITES = {"no": "yes", "n": "y", "f": "t", "false": "true", "0": "1"}
_OPPOSITES |= {true: false for false, true in _OPPOSITES.items()}


class UnreadableError(DataError):
    """A cell is no value of its column's kind. Unlike an ambiguous cell, it only makes its row invalid."""


class NumberMarks(NamedTuple):
    """A column's decimal mark and thousands separator, which settle how 1.234 or 1,234 is read.

    `thousands` is set only if it is stated or shown. Such a number with any other mark is ambiguous.
    """

    decimal: str
    thousands: str = ""


POINT, COMMA, UNSURE = NumberMarks("."), NumberMarks(","), NumberMarks("")
STATED_MARKS = {".": NumberMarks(".", ","), ",": NumberMarks(",", ".")}


def fold_text(text: str) -> str:
    """Text without the differences that are accidents of typing: spaces, case and Unicode forms."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).casefold().split())


def is_empty(value: object) -> bool:
    """Whether a cell holds nothing."""
    if isinstance(value, str):
        return not value.strip()
    if value is None or value is BLANK or value is np.ma.masked:
        return True
    if isinstance(value, float | np.floating | Decimal | datetime.datetime | np.datetime64 | np.timedelta64):
        return bool(value != value)
    return "pandas" in sys.modules and value is sys.modules["pandas"].NA


def empty_flags(values: Sequence[object]) -> Flags:
    """Which cells hold nothing."""
    return np.array([not value.strip() if type(value) is str else is_empty(value) for value in values], np.bool_)


def says_missing(value: object) -> bool:
    """Whether a cell is a word such as NA, which among numbers or truth values means missing."""
    return isinstance(value, str) and fold_text(value) in MISSING_WORDS


def as_text(value: Any) -> str:
    """A value as the text of a category."""
    if isinstance(value, str):
        text = str(value).strip()
        is_quoted = value.startswith(' "') and text.endswith('"')  # CSV readers keep quotes that follow a space.
        return text[1:-1] if is_quoted else text
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if type(value) is datetime.timedelta:  # As pandas spells its own durations.
        clock = (datetime.datetime.min + value % datetime.timedelta(days=1)).time()
        return f"{value.days} days {'+' * (value.days < 0)}{clock}"
    return value.decode(errors="replace").strip() if isinstance(value, bytes) else str(value)


def as_cell(value: object) -> str:
    """A value as the text of a cell, with nothing trimmed."""
    if not isinstance(value, str) and is_empty(value):
        return ""
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):  # Bytes that are no text get Python's spelling, which keeps them all.
            return value.decode()
    return as_text(value) if isinstance(value, datetime.timedelta) else str(value)


def category_key(text: str) -> str:
    """A key that is equal for all spellings of one category. 1.0 is 1, but 007 is not 7."""
    folded = fold_text(text)
    if not folded[-1:].isdigit():
        return folded
    if duration := _DURATION.fullmatch(folded):  # A duration as pandas spells it gets Python's spelling.
        days = int(duration[1])
        return f"{days} day{'s' * (abs(days) != 1)}, " * bool(days) + f"{int(duration[2])}:{duration[3]}"
    if _LONG_FRACTION.fullmatch(folded) and float(short := np.float32(folded)) == float(folded):
        return str(short)  # 0.10000000149011612 is a float32's 0.1, printed as a float64.
    return whole[1] if (whole := _WHOLE.fullmatch(folded)) else folded


def value_key(value: object, marks: NumberMarks = POINT) -> Hashable:
    """A key that is equal for cells of one value in any two columns: a `category_key`, a number or a time."""
    if isinstance(value, str) and _WORD.fullmatch(value):  # Most cells, at a tenth of the cost.
        return _TRUTH_KEYS.get(key := value.lower(), key)
    if date := _ISO_DATE.fullmatch(text := as_text(value)):
        with suppress(ValueError, OverflowError):
            return _moment_key(datetime.datetime.fromisoformat(text), (date[1] or "").rstrip("0"))
    key = category_key(text)
    if key[-1:].isdigit() and not (isinstance(value, str) and _CODE.match(key)):
        with suppress(DataError):
            if (number := as_number(key if isinstance(value, str) else value, marks)) is not None:
                return without_rounding(number) if len(text) > 15 else number
    return _TRUTH_KEYS.get(key, key)


def _moment_key(moment: datetime.datetime, nanoseconds: str) -> str:
    """A date, or a time by its clock, or a zoned one as an instant. Python drops the digits of the nanoseconds."""
    text = str(moment.astimezone(datetime.UTC) if moment.tzinfo else moment)
    return f"{text} {nanoseconds}" if nanoseconds else text.removesuffix(" 00:00:00")


def without_rounding(number: float) -> float:
    """A number to 15 significant digits, unless it is whole. The further digits of a float are its own rounding."""
    return float(f"{number:.15g}") if number % 1 else number


def storage_text(value: Any) -> str | None:
    """A period or interval as Arrow stores it, which is its category in some saved models."""
    if hasattr(value, "ordinal"):
        return str(value.ordinal)
    return str({"left": value.left, "right": value.right}) if hasattr(value, "closed_left") else None


def as_truth(value: object) -> bool | None:
    """The truth value that a cell spells, if any."""
    if isinstance(value, str) and (truth := BOOLEAN_WORDS.get(fold_text(value))) is not None:
        return truth
    try:
        number = as_number(value)
    except DataError:
        return None
    return bool(number) if number in (0, 1) else None


def usual_truths(texts: Sequence[str]) -> tuple[str, str] | None:
    """The spellings of false and true in the style of the first text that is either."""
    text = next((text.strip() for text in texts if as_truth(text) is not None), None)
    if text is None:
        return None
    truth = as_truth(text)
    if word := _OPPOSITES.get(fold_text(text)):
        made = word.upper() if text.isupper() else word.title() if text.istitle() else word
        opposite = next((other.strip() for other in texts if fold_text(other) == word), made)
    else:
        opposite = str(int(not truth)) + (text[1:] if _WHOLE.fullmatch(text) else "")
    return (opposite, text) if truth else (text, opposite)


def as_number(value: object, marks: NumberMarks = POINT) -> float | None:
    """The number that a cell spells, if any; whole numbers are exact. Raises if it could be either of two."""
    if isinstance(value, str):
        return _parse_number(value, marks)
    if isinstance(value, np.timedelta64):  # NumPy counts these among the integers.
        return None
    if isinstance(value, Integral | np.bool_):
        return int(value)
    if isinstance(value, Decimal | np.float32 | np.float16):  # By their digits, so that 0.1 equals 0.1.
        return _parse_number(str(value), POINT)
    return float(value) if isinstance(value, Real) else None


def number_text(number: float) -> str:
    """A number in the fewest digits that give it back, without an exponent unless that saves many."""
    if isinstance(number, int) or not 1e-9 < abs(number) < 1e21:
        return str(number or 0)
    return np.format_float_positional(number, trim="-")


def _parse_number(text: str, marks: NumberMarks) -> float | None:
    if marks.decimal != "." or not _PLAIN.fullmatch(text):
        text = fold_text(text).replace("\N{MINUS SIGN}", "-")
        if (doubt := _TWO_READINGS.fullmatch(text)) and doubt[1] != marks.decimal:
            if doubt[1] != marks.thousands:
                raise DataError(
                    f"could be {text.replace(doubt[1], '')} or {text.replace(',', '.')}. State a file's decimal "
                    f"mark with {option('read_table(decimal=)')}, or write plain numbers."
                )
            text = text.replace(doubt[1], "")
        if _DECIMAL_COMMA.fullmatch(text):
            text = text.replace(",", ".")
        elif not _PLAIN.fullmatch(text):
            if not (grouped := _GROUPED.fullmatch(text)):
                return None
            text = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
    number = float(text)
    is_inexact = abs(number) >= EXACT_FLOATS and "e" not in text.lower()
    if number.is_integer() and (is_inexact or text.lstrip("+-").isdigit()):
        return int(Decimal(text))
    return number


def as_span(value: Any, read: Callable[[str], float | None] = as_number) -> Span | None:
    """The numbers in a `pandas.Interval`, or in one written out as text. `read` gives the number at an end."""
    if isinstance(value, Span):
        return value
    is_interval = isinstance(value, str) or hasattr(value, "closed")  # Not a list, which also prints as [1, 2].
    if not is_interval or not (interval := _INTERVAL.fullmatch(as_text(value))):
        return None
    low, high = read(interval[2]), read(interval[3])
    if low is None or high is None or low > high:
        return None
    return Span(Cut(low, interval[1] == "("), Cut(high, interval[4] == "]"))


def spreadsheet_safe(text: str) -> str:
    """Text for a CSV report, with an apostrophe in front if a spreadsheet would run it as a formula."""
    is_formula = text.startswith(("\t", "\r")) or fold_text(text).startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula and not _PLAIN.fullmatch(text.replace(",", ".", 1)) else text
