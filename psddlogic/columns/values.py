"""The state of a column that a user's value falls in, and the value that users see for a state."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache

from psddlogic.arrays import UNKNOWN
from psddlogic.columns.cells import Coded
from psddlogic.columns.column import BLANK, BOOLEAN_WORDS, OTHER, Column, Cut, Span
from psddlogic.columns.dates import date_at
from psddlogic.columns.description import held_scale
from psddlogic.columns.kinds import quantity_of
from psddlogic.columns.kinds.base import Quantity
from psddlogic.columns.kinds.text import TextKind
from psddlogic.columns.other import Unnamed, is_other
from psddlogic.columns.parsing import (
    UnreadableError,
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
from psddlogic.columns.shapes import Shapes
from psddlogic.columns.survey import shapes_of
from psddlogic.errors import DataError, listing

_NUMBER_LABELS = {"0": 0, "1": 1, "0.0": 0.0, "1.0": 1.0}


def expectation(column: Column) -> str:
    """What every cell of a Boolean, numeric or binned column must be."""
    if column.binned:
        return "in one of its bins"
    if column.kind == "boolean":
        return "Boolean"
    if column.integer:
        return "a whole number"
    if column.declared.format:
        return f"a date in the format {column.declared.format}"
    if column.scale == "ordered":
        return "a number, date or time like the rest"
    expected = quantity_of(column).expectation
    return "a finite number" if column.density and expected == "a number" else expected


def state_of(column: Column, value: object) -> int:
    """The position of a value's state in its column, or UNKNOWN if the value is missing."""
    if isinstance(value, int) and value in (0, 1) and column.kind == "boolean":
        return int(value)
    try:
        return CellReader(column).state(value)
    except DataError as reason:
        raise DataError(f"{column.name!r} is given as {value!r}, which {reason}") from None


def with_scale_of(column: Column, value: object) -> Column:
    """The column, on the scale of a lone value if it is only "ordered"."""
    if column.scale != "ordered" or isinstance(value, int | float):
        return column
    return replace(column, scale=held_scale(shapes_of(Coded.each([value]))))


def value_of(column: Column, state: int) -> object:
    """The value that users see for a state. An empty cell is None."""
    if state == UNKNOWN or (value := column.states[state]) is BLANK:
        return None
    if value is OTHER:
        return other_text(column)
    if isinstance(value, bool) and column.labels:
        return _NUMBER_LABELS.get(label := column.labels[value], label)
    if isinstance(value, str) and column.typed:
        return _typed(value)
    if isinstance(value, str):
        return column.spelling_of.get(value, value)
    return span_value(column, value) if isinstance(value, Span) else value


def span_value(column: Column, span: Span) -> object:
    """The value that users see for some of a column's numbers."""
    if column.scale == "date" and column.is_value(span):
        return date_at(span.low.number)
    if column.scale in ("date", "time", "duration"):
        return span.text(column.number_text)  # One of pandas' intervals of times cannot be endless.
    return span.low.number if span.is_point else _interval(span)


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
    """How OTHER is written in results: in a way that none of the column's categories is."""
    text: str = Unnamed.OTHER
    taken = _category_index(column.categories)[1]
    while fold_text(text) in taken:
        text = f"<{text}>"
    return text


def empty_state(column: Column) -> int:
    """The state of an empty cell: BLANK where that is a state, false where it stands for that, or else UNKNOWN."""
    if column.blank:
        return len(column.states) - 1
    return 0 if column.empty_is_false else UNKNOWN


class CellReader:
    """Finds the state of one cell at a time, by the column's kind: a `quantity` or `text`, as a table settled it.

    Its error messages lack a subject, as in "is not a number". The caller puts the cell in front.
    """

    def __init__(self, column: Column, quantity: Quantity | None = None, text: TextKind | None = None) -> None:
        self.column, self.text = column, text or TextKind.of(column)
        self.quantity = quantity or quantity_of(column).fitted(Shapes())
        self._is_for_table = quantity is not None

    @cached_property
    def _as_in_rules(self) -> Quantity:
        """Outside a table, and at the ends of an interval, a value may be spelt as rules spell it."""
        return quantity_of(Column(self.column.name, "numeric", scale=self.quantity.scale))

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
        number = self.quantity.read(value)
        if number is None and column.declared.format and not self._is_for_table:
            number = self._as_in_rules.read(value)
        if number is not None:
            return None if column.integer and number % 1 else number
        if self.quantity.scale == "number" and all(cut.number in (0, 1) for cut in column.cuts):
            truth = as_truth(value)  # A rule may say `x == 1` of a column of yes and no.
            return None if truth is None else int(truth)
        return None

    def span_of(self, number: float) -> int:
        """The state of a number."""
        key = Cut.for_floats if type(number) is float else None
        return bisect_right(self.column.cuts, Cut(number, above=False), key=key)

    def end(self, text: str) -> float | None:
        """The number at one end of an interval."""
        return as_number(text) if "inf" in text else self._as_in_rules.read(text)

    def _span(self, value: object) -> int | None:
        cuts = self.column.cuts
        if (number := self.number(value)) is not None:
            return self.span_of(number)
        if (span := as_span(value, self.end)) is None:
            return None
        low, high = (self.column.cut_at(*cut) if math.isfinite(cut.number) else cut for cut in span)
        state = bisect_right(cuts, low)
        if bisect_left(cuts, high) > state:
            shown = self.column.number_text(cuts[state].number)
            raise DataError(f"holds numbers on both sides of {shown}, where the rules differ.")
        return state

    def _category(self, value: object) -> int:
        categories = self.column.categories
        if is_other(value) or not categories:
            return len(categories)
        exact, by_key = _category_index(categories)
        text = self.text.text(value)
        for spelling in (value, text):
            if isinstance(spelling, str) and spelling in exact:
                return exact[spelling]
        if self.text.is_exact:
            return len(categories)
        key = category_key(text)
        matches = by_key.get(key, [])
        if not matches and key in BOOLEAN_WORDS and takes_truth_words(self.column):
            matches = [state for word in _synonyms(key) for state in by_key.get(word, ())]
        matches = matches or self._bins_holding(value)
        if not matches and (stored := storage_text(value)):
            matches = by_key.get(fold_text(stored), [])
        if not matches and self.column.binned and text != str(OTHER):
            if says_missing(value):
                return empty_state(self.column)
            raise UnreadableError(f"is not {expectation(self.column)}.")
        if not matches:
            return len(categories)
        if len(matches) > 1:
            options = listing(repr(categories[state]) for state in matches)
            raise DataError(f"could be any of {options}. Spell it exactly as one of them.")
        return matches[0]

    def _bins_holding(self, value: object) -> list[int]:
        """Where the categories are intervals, as `pandas.cut` gives, those that hold a number."""
        if not (bins := bins_of(self.column.categories)) or (number := as_number(value)) is None:
            return []
        return [state for state, (low, high) in enumerate(bins) if low <= Cut(number, above=False) < high]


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


def takes_truth_words(column: Column) -> bool:
    """Whether the rules name only truth words in a categorical column, so that Y may stand for Yes."""
    categories = column.categories
    return bool(column.labels or (categories and all(fold_text(text) in BOOLEAN_WORDS for text in categories)))


def _synonyms(key: str) -> list[str]:
    """The categories that a yes or a no may stand for. Y does not match 1, since single characters are often codes."""
    if key in ("t", "f"):
        return []
    words = ("yes", "true", "y", "1") if BOOLEAN_WORDS[key] else ("no", "false", "n", "0")
    return [word for word in words if len(word) > 1 or len(key) > 1]
