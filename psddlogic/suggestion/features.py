"""What rules can say of one column: which of a few common values it has, and whether it is empty."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Floats, Offsets
from psddlogic.columns.column import Column
from psddlogic.columns.description import are_private
from psddlogic.columns.misspelling import Vocabulary
from psddlogic.logic.formula import Formula
from psddlogic.logic.text import on_one_line
from psddlogic.suggestion.sample import SampledRows

_FEW_NUMBERS = 24  # Up to here a column's numbers may be codes or levels.
_MISSPELT = 20  # A near spelling is taken for a slip if the other is this many times as common.
_SERIAL = re.compile(r"[^\s\d]*\d{3,}")
LEAST_ROWS = 5  # No rule names a value in fewer rows: it may be a slip, or point to one person.
_FEW_SERIALS = 12  # More values like C0042 are identifiers, however often they repeat.


@dataclass(frozen=True, eq=False)
class Feature:
    """A state for each row, or UNKNOWN: the position of its value, or one past them for any value too rare to name."""

    column: str
    kind: Literal["boolean", "blank", "text", "number"]
    values: tuple[Any, ...]
    states: NDArray[Any]

    @cached_property
    def counts(self) -> Offsets:
        """The rows in each state. There is none for other values if no row has one."""
        return np.bincount(self.states[self.states >= 0], minlength=len(self.values))

    @property
    def is_flag(self) -> bool:
        """Whether its states are false and true."""
        return self.kind in ("boolean", "blank")

    def formula(self, states: Collection[int]) -> Formula:
        """The shortest way to say that a row is in one of some states."""
        if self.is_flag:
            atom = Formula.of("var" if self.kind == "boolean" else "blank", data=self.column)
            return atom if 1 in states else Formula.of("not", atom)
        n_named = len(self.values)
        negated = n_named in states or (len(self.counts) == n_named and n_named > len(states) > n_named / 2 + 1)
        named = tuple(value for state, value in enumerate(self.values) if (state in states) != negated)
        atom = Formula.of("in", data=(self.column, named))
        return Formula.of("not", atom) if negated else atom


def features_of(sample: SampledRows) -> Iterator[Feature]:
    """The features of each column. Identifiers and free text have only that of being empty."""
    for index, column in enumerate(sample.columns):
        states, empty = sample.values.states[index], sample.empty[index]
        if column.kind == "boolean":
            yield Feature(column.name, "boolean", (False, True), states)
        elif column.categories:
            yield from _of_text(column, states)
        elif column.density and column.scale == "number":
            yield from _of_numbers(column, sample.values.numbers[index])
        if empty.any() and not empty.all():
            yield Feature(column.name, "blank", (False, True), empty.view(np.int8))


def _of_text(column: Column, states: NDArray[Any]) -> Iterator[Feature]:
    totals = np.bincount(states[states >= 0], minlength=len(column.categories)).tolist()
    counts = Counter({text: count for text, count in zip(column.categories, totals, strict=False) if count})
    are_serial = len(counts) > _FEW_SERIALS and all(map(_SERIAL.fullmatch, counts))
    if are_serial or are_private(counts):
        return
    vocabulary = Vocabulary(text for text, _ in counts.most_common())
    named = [
        state
        for state, text in enumerate(column.categories)
        if counts[text] >= LEAST_ROWS
        and counts[vocabulary.near(text) or ""] < _MISSPELT * counts[text]
        and on_one_line(text)
    ]
    if named:
        moved = np.full(len(column.states) + 1, len(named), np.int16)
        moved[named], moved[UNKNOWN] = range(len(named)), UNKNOWN
        yield Feature(column.name, "text", tuple(on_one_line(column.categories[s]) for s in named), moved[states])


def _of_numbers(column: Column, numbers: Floats) -> Iterator[Feature]:
    """A few whole numbers as categories, or else the number that most rows have."""
    distinct, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    are_codes = len(distinct) <= _FEW_NUMBERS and not (distinct % 1).any()
    named = distinct[(counts >= LEAST_ROWS) & (are_codes | (2 * counts > counts.sum()))].tolist()
    if named:
        states = np.where(np.isnan(numbers), UNKNOWN, len(named)).astype(np.int8)
        for state, number in enumerate(named):
            states[numbers == number] = state
        yield Feature(column.name, "number", tuple(own if own % 1 else int(own) for own in named), states)


def short_name(*texts: str) -> str:
    """A name for a rule from those of its columns. A long one gives its two longest words."""
    words: list[str] = []
    for text in texts:
        own = re.findall(r"[^\W_]+", re.split(": | - ", text)[-1])  # Items of one question differ at the end.
        longest = sorted(own, key=len)[-2:] if len(text) > 20 else own
        words += [word[:20] for word in dict.fromkeys(own) if word in longest]
    return "_".join(words).lower() or "rule"
