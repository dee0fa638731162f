"""Text: categories, identifiers and free text. They are read alike, and differ in what a model keeps of them."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from psddlogic.arrays import Flags
from psddlogic.columns.cells import Cells, Coded, Stored, to_arrow, true_flags
from psddlogic.columns.column import Column
from psddlogic.columns.parsing import POINT, NumberMarks, as_text, category_key, fold_text, value_key

# Among text only these spellings mean missing. None is a common answer, and Nan a name.
MISSING_TEXTS = frozenset({"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"})

DIGIT_GROUPS = "long groups of digits, as phone or account numbers do"
# The shapes of text that names a person or thing, each as the reason for it.
IDENTIFIERS = {
    "e-mail addresses": r"[^@\s]+@[^@\s.]+\.[^@\s]+",
    "URLs": r"(?i)(?:[a-z][a-z+]*://|www\.)\S+",
    "UUIDs": r"(?i)\{?[\da-f]{8}(?:-?[\da-f]{4}){3}-?[\da-f]{12}\}?",
    DIGIT_GROUPS: r"\+?\(?\d+(?:(?:[ ./-]| ?\(|\)[ -]?)\d+)+",
}
_SEVEN_DIGITS = r"(?:\D*\d){7}.*"
_RANGE = r"(?:19|20)\d\d[-/](?:19|20)\d\d|[1-9]\d*[01][-/][1-9]\d*[09]"  # Such as 2019/2020 and 10000-19999.
_TOTAL = r"(?i)(?:grand )?totals?:?"
_SENTENCE = r"(?s)(?:\S+\s+){5}.*|(?:\S+\s+){2}.*[.!?]"


def text_shapes(cells: Cells) -> dict[str, Flags]:
    """Text may be one of the `IDENTIFIERS`, a "sentence", several "words", a code of "two capitals", or "total"."""
    flags = {shape: cells.matching(pattern) for shape, pattern in IDENTIFIERS.items()}
    if flags[DIGIT_GROUPS].any():
        flags[DIGIT_GROUPS] &= cells.matching(_SEVEN_DIGITS) & ~cells.matching(_RANGE)
    others = {"sentence": _SENTENCE, "words": r"(?s)\S+\s.*", "two capitals": "[A-Z][A-Z]", "total": _TOTAL}
    return flags | {shape: cells.matching(pattern) for shape, pattern in others.items()}


@dataclass(frozen=True)
class TextKind:
    """How one column's text is compared.

    Attributes:
        is_exact: Whether case and the spaces round a value count.
        is_label: Whether digits are a label. Otherwise nothing says what the column holds, and a number or date is
            equal to any other spelling of it.
    """

    is_exact: bool = False
    is_label: bool = False
    marks: NumberMarks = POINT

    @classmethod
    def of(cls, column: Column, marks: NumberMarks = POINT) -> TextKind:
        """The kind of a categorical column."""
        return cls(column.declared.exact, column.declared.kind is not None, marks)

    def text(self, cell: object) -> str:
        """A cell as patterns and categories see it."""
        return cell if self.is_exact and isinstance(cell, str) else as_text(cell)

    def key(self, cell: object) -> Hashable:
        """What is the same for equal cells."""
        if self.is_exact:
            return self.text(cell)
        return category_key(as_text(cell)) if self.is_label else value_key(cell, self.marks)


def missing_texts(column: Column) -> frozenset[str]:
    """The words that may mean missing in a column, since no rule names them."""
    named = {fold_text(category) for category in column.categories if len(category) <= 4}
    return frozenset(word for word in MISSING_TEXTS if word.lower() not in named)


def words_among(cells: Cells, words: frozenset[str]) -> dict[str, Flags]:
    """For each of some words that occurs, the cells that hold it."""
    if isinstance(cells, Coded):
        held = {value.strip() for value in cells.values if isinstance(value, str)} & words
    elif isinstance(cells, Stored) and cells.is_text:
        import pyarrow.compute as pc

        is_word = true_flags(pc.is_in(cells.trimmed, to_arrow(sorted(words))))
        held = set(cells.take(is_word).trimmed.unique().to_pylist())
    else:
        held = set()
    flags = {word: cells.matching(re.escape(word)) for word in sorted(held)}
    return {word: holds for word, holds in flags.items() if holds.any()}


def emptied(cells: Cells, flags: Flags) -> Cells:
    """The cells, with the flagged ones empty."""
    if isinstance(cells, Stored):
        import pyarrow as pa
        import pyarrow.compute as pc

        return Stored(pc.if_else(to_arrow(flags).cast("bool"), pa.nulls(cells.n), cells.text), cells.label)
    codes, values = cells.coded()
    return Coded(np.where(flags, codes.dtype.type(-1), codes), values)
