"""Which cells of a file are missing though not empty: those that the user lists, and words like NA among text."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from psddlogic.columns.column import Column
from psddlogic.columns.parsing import (
    MISSING_WORDS,
    POINT,
    NumberMarks,
    as_number,
    as_text,
    as_truth,
    fold_text,
    is_empty,
    plain_floats,
    says_missing,
)
from psddlogic.errors import DataError
from psddlogic.logic.schema import Schema
from psddlogic.tables.table import Batch, Table

ENOUGH_NUMBERS = (
    1000  # A column that starts with this many different numbers is taken as numeric, to stop reading early.
)

_WORDS = MISSING_WORDS - {"none"}  # Among text, None is too often a real answer.
_CODE = re.compile(r"\s*0\d")


class MissingCells:
    """Empties the missing cells of a table.

    A word such as NA could be a real category. It is missing among text only if the file also has it among numbers.
    `listed` has the texts that the user says are missing, and `read` gives the batches with every cell as written.
    """

    def __init__(
        self,
        table: Table,
        listed: frozenset[str],
        schema: Schema | None,
        read: Callable[[str], Iterator[Batch]],
        add_note: Callable[[str], None],
    ) -> None:
        self.table, self.listed, self.read, self.add_note = table, listed, read, add_note
        self.numbers = {number for text in listed if (number := _number(text, POINT)) is not None}
        self.columns: dict[int, Column] = {}
        if schema is not None:
            found = table.matches(schema.names)
            self.columns = {place: column for column in schema.columns for place in found.get(column.name, ())}
        self._numeric_with: dict[str, set[int]] = {}  # For each word, the columns of numbers that contain it.

    def without_words(self, position: int, values: Sequence[Any]) -> Sequence[Any]:
        """Some values of a column, with None for the words that the file uses for a missing cell."""
        if self._is_number_in_rules(position):  # Such words are missing there in any case.
            return values
        words = {value for value in values if isinstance(value, str) and value.strip().lower() in _WORDS}
        gone = {word for word in words if self._is_missing(position, word.strip())}
        for word in sorted({word.strip() for word in gone}):
            self.add_note(
                f"{word!r} is read as missing in the text of {self.table.label}, as it is among its numbers. "
                "If it is a real value of a column, name it in a rule on that column."
            )
        return [None if isinstance(value, str) and value in gone else value for value in values] if gone else values

    def without_listed(self, position: int, values: Sequence[Any]) -> Sequence[Any]:
        """Some values of a column, with None for those that the user says are missing."""
        if not self.listed:
            return values
        marks = self.table.marks(position)
        kept = [None if as_text(value) in self.listed else value for value in values]
        if self.numbers:
            plain = plain_floats(kept, marks)
            for place in np.flatnonzero(np.isnan(plain) | np.isin(plain, list(self.numbers))).tolist():
                if _number(kept[place], marks) in self.numbers:
                    kept[place] = None
        return kept

    def _is_number_in_rules(self, position: int) -> bool:
        return position in self.columns and self.columns[position].kind != "categorical"

    def _is_missing(self, position: int, word: str) -> bool:
        column = self.columns.get(position)
        if column is not None and fold_text(word) in map(fold_text, column.categories):
            return False
        if word not in self._numeric_with:
            self._numeric_with[word] = self._numeric_among(self._holding(word))
        numeric = self._numeric_with[word]
        return bool(numeric) and (column is not None or position not in numeric)

    def _holding(self, word: str) -> set[int]:
        """The columns that have a word anywhere in the file."""
        places = set(range(len(self.table.names)))
        lacking = places
        for batch in self.read(word):
            lacking = {place for place in lacking if word not in map(as_text, batch.cells(place).coded().values)}
        return places - lacking

    def _numeric_among(self, places: set[int]) -> set[int]:
        """Those of some columns that hold numbers or truth values."""
        found = set(filter(self._is_number_in_rules, places))
        unsure: dict[int, set[Any]] = {place: set() for place in places - found}
        for batch in self.read(""):
            for place, seen in list(unsure.items()):
                cells = batch.cells(place).coded()
                for value, count in zip(cells.values, cells.counts(), strict=True):
                    if not count or value in seen or is_empty(value) or says_missing(value):
                        continue
                    if as_text(value) in self.listed:
                        continue
                    if len(seen) == ENOUGH_NUMBERS:
                        found.add(place)
                    if place in found or not _is_number_or_truth(value):
                        del unsure[place]
                        break
                    seen.add(value)
            if not unsure:
                break
        return found | {place for place, seen in unsure.items() if seen}


def _number(value: object, marks: NumberMarks) -> float | None:
    """A cell's number, or None if it is not one or is in doubt. Digits such as 007 are a code, not a number."""
    with suppress(DataError):
        if not isinstance(value, bool) and not (isinstance(value, str) and _CODE.match(value)):
            return as_number(value, marks)
    return None


def _is_number_or_truth(value: object) -> bool:
    try:
        return as_number(value) is not None or as_truth(value) is not None
    except DataError:  # It is a number, though its decimal mark is in doubt.
        return True
