"""What one pass over a column finds. It takes bounded memory, and is the same in any order of rows and any batches."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.columns.cells import Cells, Coded, Numbers, Stored, filled_flags
from psddlogic.columns.histogram import LARGEST_WHOLE
from psddlogic.columns.kinds import QUANTITIES
from psddlogic.columns.kinds.dates import compact_dates
from psddlogic.columns.kinds.numbers import NumberKind
from psddlogic.columns.kinds.text import MISSING_TEXTS, text_shapes, words_among
from psddlogic.columns.other import is_other
from psddlogic.columns.parsing import MISSING_WORDS, as_text
from psddlogic.columns.shapes import Shapes

FEW_VALUES = 50  # A categorical type with more is no closed list: it may have been made from people's names.
MOST_SPELLINGS = 20_000  # A column with more is not counted by value, which bounds memory on free text.
MOST_PLACEHOLDERS = 3  # So many words, such as - or "unknown", may stand for a missing number any number of times.
_LOWEST = 1000  # The numbers that are kept to see whether any repeats.


@dataclass
class Survey:
    """The shapes and the values in some rows of a column.

    Attributes:
        n: The number of rows.
        spellings: The rows that hold each text, or None if they were too many to count.
        untrimmed: Those of these texts that have spaces round them, as they are written.
        categories: Those that a categorical type lists, used or not, until there are more than a few.
        words: The first few texts that are no quantity.
        lowest: The least of the plain numbers, with their repeats.
        greatest: The greatest of them.
    """

    n: int = 0
    shapes: Shapes = field(default_factory=Shapes)
    spellings: Counter[str] | None = field(default_factory=Counter)
    untrimmed: Counter[str] = field(default_factory=Counter)
    categories: set[str] = field(default_factory=set)
    has_text: bool = False
    has_floats: bool = False
    words: set[str] = field(default_factory=set)
    lowest: Floats = field(default_factory=lambda: np.empty(0))
    greatest: float = -math.inf

    def add(self, other: Survey) -> None:
        """Count the next batch too."""
        self.n += other.n
        self.shapes.add(other.shapes)
        if self.spellings is not None and other.spellings is not None:
            self.spellings.update(other.spellings)
            self.untrimmed.update(other.untrimmed)
        if other.spellings is None or len(self.spellings or ()) > MOST_SPELLINGS:
            self.spellings = None
        if len(self.categories) <= FEW_VALUES:
            self.categories |= other.categories
        if len(self.words) <= MOST_PLACEHOLDERS:
            self.words |= other.words
        self.has_text |= other.has_text
        self.has_floats |= other.has_floats
        self.lowest = np.sort(np.append(self.lowest, other.lowest))[:_LOWEST]
        self.greatest = max(self.greatest, other.greatest)


def survey_of(
    cells: Cells, weights: Floats | None = None, is_categorical: bool = False, as_labels: bool = False
) -> Survey:
    """The survey of some cells, each of which stands for a whole number of rows, or for one.

    Stored numbers and times are counted by value only if they are few, or may be wanted `as_labels`.
    """
    survey = Survey(cells.n if weights is None else round(weights.sum()))
    if is_categorical or _are_worth_counting(cells, as_labels):
        cells, weights = _count_spellings(survey, cells.coded(), weights, is_categorical)
    else:
        survey.spellings = None
    _count_shapes(survey, cells, weights)
    return survey


def shapes_of(cells: Cells) -> Shapes:
    """Only the shapes of some cells."""
    survey = Survey()
    _count_shapes(
        survey, cells.coded() if isinstance(cells, Stored) and cells.is_text and cells.repeats() else cells, None
    )
    return survey.shapes


def _count_shapes(survey: Survey, cells: Cells, weights: Floats | None) -> None:
    is_left = filled_flags(cells) if weights is None else filled_flags(cells) & (weights > 0)
    words = {word: holds & is_left for word, holds in words_among(cells, MISSING_TEXTS).items()}
    for holds in words.values():
        is_left &= ~holds
    survey.shapes.count(cells, weights, {"filled": is_left, **words})
    for kind in (*QUANTITIES.values(), None):
        if not is_left.any():
            break
        if not is_left.all():
            cells, weights = cells.take(is_left), None if weights is None else weights[is_left]
            cells = cells.compact() if isinstance(cells, Coded) else cells
        if kind is None:
            _count_text(survey, cells, weights)
            break
        flags = kind().shapes(cells)
        survey.shapes.count(cells, weights, flags)
        if kind is NumberKind and flags["number"].any():
            _count_numbers(survey, cells, weights)
        is_left = ~np.logical_or.reduce(list(flags.values()))


def _are_worth_counting(cells: Cells, as_labels: bool) -> bool:
    """False if the first cells show that there are too many values to count each."""
    if isinstance(cells, Stored):
        return (cells.is_text or as_labels) and len(cells.array[: 2 * MOST_SPELLINGS].unique()) <= MOST_SPELLINGS
    if isinstance(cells, Numbers) and cells.data.dtype.kind != "b":
        sample = np.sort(cells.take(slice(0, 2 * MOST_SPELLINGS)).floats())
        most = MOST_SPELLINGS if as_labels or (np.abs(sample) > LARGEST_WHOLE).any() else FEW_VALUES
        return int(np.count_nonzero(sample[:-1] < sample[1:])) <= most
    return True


def _count_spellings(
    survey: Survey, cells: Coded, weights: Floats | None, is_categorical: bool
) -> tuple[Cells, Floats]:
    """Count the values. Returns each that occurs, with its number of rows."""
    if weights is None:
        totals = np.array(cells.counts(), np.float64)
    else:
        totals = np.bincount(cells.codes.astype(np.intp) + 1, weights, len(cells.values) + 1)[1:].astype(np.float64)
    each = Coded.each(cells.values)
    is_value = filled_flags(each) & np.array([not is_other(value) for value in cells.values], np.bool_)
    if is_categorical:
        survey.categories = set(map(as_text, each.pick(np.flatnonzero(is_value)[: 2 * FEW_VALUES])))
    used = np.flatnonzero(is_value & (totals > 0))
    values, totals = [cells.values[code] for code in used.tolist()], totals[used]
    types = set(map(type, cells.values if is_categorical else values))
    survey.has_text = any(issubclass(kind, str) for kind in types)
    survey.has_floats = any(issubclass(kind, float | np.floating) for kind in types)
    spellings = Counter[str]()
    for value, total in zip(values, totals.tolist(), strict=True):
        spellings[text := as_text(value)] += round(total)
        if isinstance(value, str) and value != text:
            survey.untrimmed[str(value)] += round(total)
    survey.spellings = spellings
    return Coded.each(values), totals


def _count_numbers(survey: Survey, cells: Cells, weights: Floats | None) -> None:
    numbers = NumberKind().read_all(cells).numbers
    survey.shapes.count(cells, weights, {"compact": compact_dates(numbers)})
    rows = np.flatnonzero(np.isfinite(numbers))
    survey.greatest = float(numbers[rows].max(initial=-math.inf))
    if len(rows) > _LOWEST:
        rows = rows[np.argpartition(numbers[rows], _LOWEST)[:_LOWEST]]
    repeats = 1 if weights is None else np.minimum(weights[rows], _LOWEST).astype(np.intp)
    survey.lowest = np.sort(np.repeat(numbers[rows], repeats))[:_LOWEST]


def _count_text(survey: Survey, cells: Cells, weights: Floats | None) -> None:
    says_missing = cells.matching("(?i)" + "|".join(MISSING_WORDS))
    survey.shapes.count(cells, weights, {"says missing": says_missing, "word": ~says_missing, **text_shapes(cells)})
    rows = np.flatnonzero(~says_missing)
    for part in rows[:1000], rows:  # The first rows nearly always have enough.
        survey.words = set(map(as_text, cells.take(part).coded().compact().values))
        if len(survey.words) > MOST_PLACEHOLDERS:
            break
