"""The state of a column that a user's value falls in, and the value that users see for a state."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from psddlogic.arrays import UNKNOWN
from psddlogic.columns.column import BLANK, BOOLEAN_WORDS, OTHER, Column, Cut, Span
from psddlogic.columns.dates import date_at, doubt, iso_text, read_dates
from psddlogic.columns.parsing import (
    POINT,
    NumberMarks,
    as_number,
    as_span,
    as_text,
    as_truth,
    category_key,
    fold_text,
    is_empty,
    says_missing,
    storage_text,
)
from psddlogic.errors import DataError, listing

_NUMBER_LABELS = {"0": 0, "1": 1, "0.0": 0.0, "1.0": 1.0}


class UnreadableError(DataError):
    """A cell is no value of its column's kind. Unlike an ambiguous cell, it only makes its row invalid."""


def expectation(column: Column) -> str:
    """What every cell of a Boolean, numeric or binned column must be."""
    if column.binned:
        return "in one of its bins"
    if column.kind == "boolean":
        return "Boolean"
    if column.integer:
        return "a whole number"
    return {"date": "a date", "ordered": "a number or a date like the rest"}.get(column.scale, "a number")


def state_of(column: Column, value: object) -> int:
    """The position of a value's state in its column, or UNKNOWN if the value is missing."""
    if isinstance(value, int) and value in (0, 1) and column.kind == "boolean":
        return int(value)
    try:
        return CellReader(column).state(value)
    except DataError as reason:
        raise DataError(f"{column.name!r} is given as {value!r}, which {reason}") from None


def value_of(column: Column, state: int) -> object:
    """The value that users see for a state. An empty cell is None."""
    if state == UNKNOWN or (value := column.states[state]) is BLANK:
        return None
    if isinstance(value, bool) and column.labels:
        return _NUMBER_LABELS.get(label := column.labels[value], label)
    if isinstance(value, str) and column.typed:
        return _typed(value)
    if isinstance(value, Span) and column.scale == "date":
        # An interval is text, because one of pandas' dates cannot be endless.
        return date_at(value.low.number) if column.is_value(value) else value.text(iso_text)
    if isinstance(value, Span):
        return value.low.number if value.is_point else _interval(value)
    return value


def _interval(span: Span) -> object:
    import pandas as pd

    low, high = span
    if low.above:
        return pd.Interval(low.number, high.number, "right" if high.above else "neither")
    return pd.Interval(low.number, high.number, "both" if high.above else "left")


def _typed(category: str) -> object:
    """The number or interval whose text a category is, or else that text."""
    with suppress(DataError):
        value = _interval(span) if (span := as_span(category)) else as_number(category)
        if value is not None and as_text(value) == category:
            return value
    return category


def other_text(column: Column) -> str:
    """How OTHER is written in a file: in a way that none of the column's categories is."""
    text, taken = str(OTHER), _category_index(column.categories)[1]
    while fold_text(text) in taken:
        text = f"<{text}>"
    return text


def empty_state(column: Column) -> int:
    """The state of an empty cell: BLANK where that is a state, and otherwise UNKNOWN."""
    return len(column.states) - 1 if column.blank else UNKNOWN


class CellReader:
    """Finds the states of a column's cells. The other values in the column settle doubtful spellings.

    Its error messages lack a subject, as in "is not a number". The caller puts the cell in front.
    `day_first` settles dates such as 01/02/2020.
    """

    def __init__(
        self,
        column: Column,
        neighbours: Sequence[object] = (),
        marks: NumberMarks = POINT,
        day_first: bool | None = None,
    ) -> None:
        self.column, self.neighbours, self.day_first = column, neighbours, day_first
        self.marks = marks.among(neighbours) if column.kind == "numeric" and column.scale != "date" else POINT

    def state(self, value: object) -> int:
        """The position of a value's state, or UNKNOWN."""
        column = self.column
        if is_empty(value):
            return empty_state(column)
        if column.kind == "categorical":
            return self._category(value)
        state = as_truth(value) if column.kind == "boolean" else self._span(value)
        if state is not None:
            return int(state)
        if says_missing(value):
            return empty_state(column)
        if column.kind == "boolean":
            raise UnreadableError("is not Boolean. Use 1/0, true/false or yes/no, or leave it empty if it is missing.")
        raise UnreadableError(f"is not {expectation(column)}. Leave it empty if it is missing.")

    def number(self, value: object) -> float | None:
        """The number in a cell of a numeric column, if it has one that the column allows. A date gives its seconds."""
        column = self.column
        if column.scale == "date":
            return self._seconds(value)
        if (number := as_number(value, self.marks)) is not None:
            return None if column.integer and number % 1 else number
        if all(cut.number in (0, 1) for cut in column.cuts) and (truth := as_truth(value)) is not None:
            return int(truth)  # A rule may say `x == 1` of a column of yes and no.
        return None

    def _seconds(self, value: object) -> float | None:
        dates = read_dates([value])
        if dates.short_years[0] or (self.day_first is None and dates.swappable()[0]):
            raise DataError(doubt(dates, 0))
        is_month_first = dates.shown_orders()[0] < 0 if self.day_first is None else not self.day_first
        seconds = float((dates.month_first if is_month_first else dates.day_first)[0])
        return None if math.isnan(seconds) else seconds

    def _end(self, text: str) -> float | None:
        """The number at one end of an interval."""
        return self._seconds(text) if self.column.scale == "date" and "inf" not in text else as_number(text)

    def _span(self, value: object) -> int | None:
        cuts = self.column.cuts
        if (number := self.number(value)) is not None:
            return bisect_right(cuts, Cut(number, above=False), key=Cut.for_floats if type(number) is float else None)
        if (span := as_span(value, self._end)) is None:
            return None
        low, high = (self.column.cut_at(*cut) if math.isfinite(cut.number) else cut for cut in span)
        state = bisect_right(cuts, low)
        if bisect_left(cuts, high) > state:
            shown = self.column.number_text(cuts[state].number)
            raise DataError(f"holds numbers on both sides of {shown}, where the rules differ.")
        return state

    def _category(self, value: object) -> int:
        categories = self.column.categories
        if value is OTHER or not categories:
            return len(categories)
        exact, by_key = _category_index(categories)
        text = as_text(value)
        for spelling in (value, text):
            if isinstance(spelling, str) and spelling in exact:
                return exact[spelling]
        key = category_key(text)
        matches = by_key.get(key) or [state for word in _synonyms(key) for state in by_key.get(word, ())]
        if key == "0" and "NO" in exact and "yes" not in by_key and by_key.keys() - BOOLEAN_WORDS.keys():
            matches = by_key.get(key, [])  # Among other codes, NO is no truth value.
        matches = matches or self._bins_holding(value)
        if not matches and (stored := storage_text(value)):
            matches = by_key.get(fold_text(stored), [])
        if not matches and self.column.binned and text != str(OTHER):
            if says_missing(value):
                return empty_state(self.column)
            raise UnreadableError(f"is not {expectation(self.column)}.")
        if not matches or (text == str(OTHER) and self._other_is_special()):
            return len(categories)
        if len(matches) > 1:
            options = listing(repr(categories[state]) for state in matches)
            raise DataError(f"could be any of {options}. Spell it exactly as one of them.")
        return matches[0]

    def _bins_holding(self, value: object) -> list[int]:
        """Where the categories are intervals, as `pandas.cut` gives, those that hold a number."""
        if not (bins := bins_of(self.column.categories)) or (number := as_number(value, self.marks)) is None:
            return []
        return [state for state, (low, high) in enumerate(bins) if low <= Cut(number, above=False) < high]

    def _other_is_special(self) -> bool:
        """Whether the text OTHER means the state OTHER. In a file typed in capitals it is a category "Other"."""
        exact, by_key = _category_index(self.column.categories)
        texts = {as_text(value) for value in self.neighbours if not is_empty(value)} - {str(OTHER)}
        return not any(text.isupper() and text not in exact and fold_text(text) in by_key for text in texts)


@lru_cache(maxsize=4096)
def _category_index(categories: tuple[str, ...]) -> tuple[dict[str, int], dict[str, list[int]]]:
    """The state of each category, and the states that share each `category_key`."""
    by_key: dict[str, list[int]] = {}
    for state, category in enumerate(categories):
        by_key.setdefault(category_key(category), []).append(state)
    return {category: state for state, category in enumerate(categories)}, by_key


@lru_cache(maxsize=4096)
def bins_of(categories: tuple[str, ...]) -> list[Span]:
    """The categories as intervals, or nothing unless all of them are."""
    with suppress(DataError):
        if len(spans := [span for category in categories if (span := as_span(category))]) == len(categories):
            return spans
    return []


def _synonyms(key: str) -> list[str]:
    """The categories that a yes or a no may stand for. Y does not match 1, since single characters are often codes."""
    if key not in BOOLEAN_WORDS or key in ("t", "f"):
        return []
    words = ("yes", "true", "y", "1") if BOOLEAN_WORDS[key] else ("no", "false", "n", "0")
    return [word for word in words if len(word) > 1 or len(key) > 1]
