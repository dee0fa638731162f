"""How the real table has each column's cells coded, so that every table is counted in the same way."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from psddlogic.arrays import Floats, Words
from psddlogic.columns.column import Column
from psddlogic.comparison.marginals import CategoryCounts, NumberCounts
from psddlogic.comparison.reading import Categories, read_cells, rounded
from psddlogic.tables.table import Batch

RARE = 5  # A category in fewer real rows is rare, as it is by default for `learn`.
FEW_ROWS = 100  # In a shorter table most values are rare, and `learn` pools none.
_MOST_NAMED_LEVELS = 19


class NumberCoding:
    """A column of numbers, dates or times. Its levels are the real table's tenths."""

    def __init__(self, column: Column, real: NumberCounts) -> None:
        self.name, self.kind, self.real = column.name, str(column.scale), real
        self.starts = real.deciles()
        self.n_levels = len(self.starts) + 1

    def codes(self, cells: Floats) -> Floats:
        """The numbers without their rounding errors."""
        return rounded(cells)

    def levels(self, codes: Floats) -> NDArray[np.int8]:
        """Each cell's level, or -1 if it is missing."""
        return np.where(np.isnan(codes), -1, np.searchsorted(self.starts, codes, "right")).astype(np.int8)

    def count(self, cells: Floats) -> NumberCounts:
        """The distribution of some cells."""
        return NumberCounts.of(cells)


class CategoryCoding:
    """A column of categories. The commonest have a level each, and all others share the last."""

    def __init__(self, column: Column, real: CategoryCounts, n_rows: int) -> None:
        self.name, self.kind, self.real = column.name, "category", real
        # A column that is true or empty is a flag, and a generator may write its empty cells as false.
        self.is_flag = column.kind == "boolean" and list(real.counts) == [1] and real.n < n_rows
        if self.is_flag:
            real.counts[0], real.texts[0] = n_rows - real.n, "false or empty"
        self.keys = real.ranked()
        self.ranks: dict[Hashable, int] = {key: rank for rank, key in enumerate(self.keys)}
        self.n_common = sum(count >= RARE or n_rows < FEW_ROWS for count in real.counts.values())
        self.n_levels = min(self.n_common, _MOST_NAMED_LEVELS) + 1

    def codes(self, cells: Categories) -> Floats:
        """Each cell's rank in the real table, with one more for all categories that it lacks, and NaN if missing."""
        cells = self._filled(cells)
        ranks = [np.nan if key is None else self.ranks.get(key, len(self.ranks)) for key in cells.keys]
        return np.array([*ranks, np.nan], np.float64)[cells.codes]

    def levels(self, codes: Floats) -> NDArray[np.int8]:
        """Each cell's level, or -1 if it is missing."""
        return np.where(np.isnan(codes), -1, np.minimum(codes, self.n_levels - 1)).astype(np.int8)

    def count(self, cells: Categories) -> CategoryCounts:
        """The distribution of some cells."""
        return CategoryCounts.of(self._filled(cells), self.ranks)

    def _filled(self, cells: Categories) -> Categories:
        if not self.is_flag:
            return cells
        keys = [0 if key is None else key for key in cells.keys]
        codes = np.where(cells.codes < 0, len(keys), cells.codes)
        return Categories(codes, [*keys, 0], [*cells.texts, self.real.texts[0]])


Coding: TypeAlias = NumberCoding | CategoryCoding


def read_codes(batch: Batch, columns: Sequence[Column], codings: Sequence[Any]) -> Iterator[tuple[Any, Floats]]:
    """Each column's cells and their codes."""
    for cells, coding in zip(read_cells(batch, columns), codings, strict=True):
        yield cells, coding.codes(cells)


def hashed_in(hashes: Words, codes: Floats) -> Words:
    """The hashes of some rows, after one more column."""
    return np.asarray(pd.util.hash_array(hashes ^ pd.util.hash_array(codes)) + np.uint64(1), np.uint64)
