"""The spellings in a column, and the kind of value that they show it to hold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Literal

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.columns.column import OTHER, Column
from psddlogic.columns.dates import read_dates
from psddlogic.columns.fitting import LEAST_ROWS
from psddlogic.columns.histogram import LARGEST_WHOLE
from psddlogic.columns.parsing import (
    POINT,
    as_number,
    as_text,
    as_truth,
    category_key,
    fold_text,
    is_empty,
    is_time,
    plain_floats,
    says_missing,
)
from psddlogic.errors import DataError
from psddlogic.tables.cells import Numbers, Texts
from psddlogic.tables.dates import has_date_type
from psddlogic.tables.table import Batch

FEW_VALUES = 50  # A column with more may identify people, so its rare values are pooled as OTHER.

_MOST_SPELLINGS = 20_000  # Counting stops here, which bounds memory on free text.
_MANY_NUMBERS = 20  # Fewer could be the levels of a scale, such as 1, 2, 3 and "4 or more".


@dataclass
class Spellings:
    """The spellings in a column and how often each occurs, until there are too many to matter.

    Attributes:
        declared: The categories of a categorical type, used or not, until there are more than a few.
        typed: "number" or "date" if a batch plainly holds those, so that its spellings were not counted.
        has_codes: Whether some text starts with a zero that a number would not have.
        has_floats: Whether some counted value is stored as a float.
    """

    counts: Counter[str] = field(default_factory=Counter)
    declared: set[str] = field(default_factory=set)
    has_text: bool = False
    typed: Literal["number", "date"] | None = None
    has_codes: bool = False
    has_floats: bool = False

    @property
    def overflows(self) -> bool:
        """Whether counting has stopped."""
        return len(self.counts) > _MOST_SPELLINGS

    @property
    def is_closed(self) -> bool:
        """Whether the column's type lists all of its categories, so that no other can occur."""
        return 0 < len(self.declared) <= FEW_VALUES

    @cached_property
    def spellings(self) -> dict[str, int]:
        """The counts, with the unused categories of a closed type."""
        return dict.fromkeys(self.declared if self.is_closed else (), 0) | dict(self.counts)

    @cached_property
    def values(self) -> dict[str, int]:
        """The rows that hold each value, however they spell it."""
        return self.spellings if self.declared else usual_spellings(self.counts)

    @cached_property
    def digits(self) -> set[bool | None]:
        """Which of 0 and 1 the cells hold, if they hold only those, and as numbers."""
        if self.typed or not is_boolean(self.counts):
            return set()
        texts = [text for text in self.counts if not says_missing(text)]
        return set(map(as_truth, texts)) if all(map(_is_number, texts)) else set()

    def kept(self, values: dict[str, int]) -> list[str]:
        """Those of some values that become categories, and are not pooled as OTHER."""
        if max(len(self.declared), len(self.values)) <= FEW_VALUES:
            return list(values)
        # A rare spelling that differs only in case from two categories could not be read unless it is one too.
        common = Counter(category_key(text) for text, count in values.items() if count >= LEAST_ROWS)
        return [text for text, count in values.items() if count >= LEAST_ROWS or common[category_key(text)] > 1]

    def add(self, other: Spellings) -> None:
        """Count the cells of another batch too."""
        if not self.overflows:
            self.counts.update(other.counts)
        if len(self.declared) <= FEW_VALUES:
            self.declared |= other.declared
        self.has_text |= other.has_text
        self.has_codes |= other.has_codes
        self.has_floats |= other.has_floats
        self.typed = self.typed or other.typed

    @cached_property
    def holds(self) -> Literal["number", "date", "swappable date", "short date", "time"] | None:
        """Whether the cells are numbers, dates or times of day, but for a few slips. Otherwise they are categories.

        No cell of a "swappable date" column shows the order of day and month, and a "short date" lacks its century.
        """
        if self.typed or self.declared or is_boolean(self.counts):
            return None if self.has_codes and self.typed == "number" else self.typed
        texts = list(self.counts)
        others = [text for text in compress(texts, np.isnan(plain_floats(texts, POINT))) if not says_missing(text)]
        if not self.has_codes and self._are_slips(others, _is_number):
            return "number"
        if 2 * len(others) < len(texts) - 7:
            return None
        dates = read_dates(texts)
        is_dated = np.isfinite(dates.day_first) | np.isfinite(dates.month_first) | dates.short_years
        if self._are_slips(list(compress(texts, ~is_dated)), says_missing):
            is_open = dates.swappable().any() and not dates.shown_orders().any()
            return "short date" if dates.short_years.any() else "swappable date" if is_open else "date"
        return "time" if len(texts) > FEW_VALUES and others and self._are_slips(others, is_time) else None

    def _are_slips(self, texts: list[str], is_proper: Callable[[str], bool]) -> bool:
        """Whether those of some spellings that are not proper are too few to be values of their own."""
        slips, most = [], max(3, len(self.counts) // 20)
        for text in texts:
            slips += [] if is_proper(text) else [text]
            if len(slips) > most:
                return False
        absent = [text for text in self.counts if len(text) < 9 and text[-1:] > "9" and says_missing(text)]
        proper = len(self.counts) - len(slips) - len(absent)
        rows, filled = (
            sum(map(self.counts.__getitem__, slips)),
            self.counts.total() - sum(map(self.counts.__getitem__, absent)),
        )
        if not slips or proper > _MANY_NUMBERS:
            return proper > 0 and 2 * rows < filled
        return rows < LEAST_ROWS and (proper > 7 or 50 * rows <= filled)


def count_spellings(fixed: Collection[int], key: int, batch: Batch, position: int, counts: Floats | None) -> Spellings:
    """The spellings of a column in a batch. `fixed` has the keys of those that the rules make non-numeric."""
    seen, is_declared = Spellings(), batch.is_declared_categorical(position)
    is_open = not is_declared and key not in fixed
    if is_open and has_date_type(batch, position):
        return Spellings(typed="date")
    cells = batch.cells(position)
    if is_open and isinstance(cells, Numbers) and _are_quantities(cells, counts):
        return Spellings(typed="number")
    if is_open and isinstance(cells, Texts) and _are_many_numbers(cells):
        first, second = (cells.octets.take(cells.starts + offset, mode="clip") for offset in (0, 1))
        is_padded = (cells.ends - cells.starts > 1) & (first == ord("0")) & (second >= ord("0")) & (second <= ord("9"))
        return Spellings(typed="number", has_codes=bool(is_padded.any()))
    coded = cells.coded()
    if counts is None:
        totals = coded.counts()
    else:
        sums = np.bincount(coded.codes.astype(np.intp) + 1, counts, len(coded.values) + 1)
        totals = list(map(int, sums[1:]))
    for value, count in zip(coded.values, totals, strict=True):
        seen.has_codes |= bool(count) and isinstance(value, str) and is_code(value.lstrip())
        declares = is_declared and len(seen.declared) <= FEW_VALUES
        if (count or declares) and not seen.overflows and value is not OTHER and not is_empty(value):
            text = as_text(value)
            seen.has_text |= isinstance(value, str)
            seen.has_floats |= isinstance(value, float | np.floating)
            if count:
                seen.counts[text] += count
            if declares:
                seen.declared.add(text)
    return seen


def may_be_numeric(column: Column) -> bool:
    """Whether the rules say that a column is numeric, or nothing of its values, as `blank()` alone does."""
    return column.kind != "boolean" and not column.categories


def _are_many_numbers(cells: Texts) -> bool:
    """Whether a file's cells are plain numbers, and too many different ones to count their spellings."""
    numbers = cells.numbers() if len(cells.starts) > _MOST_SPELLINGS else None
    return numbers is not None and len(np.unique(numbers.data)) > _MOST_SPELLINGS + 1


def _are_quantities(cells: Numbers, counts: Floats | None) -> bool:
    """Whether some numbers are no truth values, nor integers so long that they can only be categories."""
    data = cells.data
    if cells.masked is not None or counts is not None:
        data = data[(True if cells.masked is None else ~cells.masked) & (True if counts is None else counts > 0)]
    if data.dtype.kind == "b" or not len(data):
        return False
    if data.dtype.kind == "f":
        return bool(((data != 0) & (data != 1) & ~np.isnan(data)).any())
    least, greatest = int(data.min()), int(data.max())
    return (least < 0 or greatest > 1) and max(-least, greatest) <= LARGEST_WHOLE


def usual_spellings(counts: dict[str, int]) -> dict[str, int]:
    """Each category's total under its commonest spelling. Codes of one or two letters (Aa, aa) stay apart."""
    usual: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for text in by_frequency(counts):
        totals[usual.setdefault(text if len(text) <= 2 else category_key(text), text)] += counts[text]
    return totals


def by_frequency(counts: dict[str, int]) -> list[str]:
    """Some spellings, the commonest first."""
    return sorted(counts, key=lambda text: (-counts[text], text))


def is_boolean(texts: Collection[str]) -> bool:
    """Whether all spellings are truth values."""
    if len(texts) > FEW_VALUES:
        return False
    words = {fold_text(text) for text in texts if not says_missing(text)}
    if words & {"t", "f"}:  # Beside other letters these are codes.
        return words == {"t", "f"}
    return bool(words or not texts) and all(as_truth(word) is not None and not is_code(word) for word in words)


def is_code(text: str) -> bool:
    """Whether digits begin with a zero that a number would not have."""
    return text[:1] == "0" and text[1:2].isdigit()


def _is_number(text: str) -> bool:
    with suppress(DataError):
        return as_number(text) is not None
    return True  # Only its decimal mark is in doubt.
