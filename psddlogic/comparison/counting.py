"""The passes over a table: one counts all its rows, and one takes a bounded sample of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Floats, Words
from psddlogic.columns.column import Column
from psddlogic.comparison.coding import CategoryCoding, Coding, NumberCoding, hashed_in, read_codes
from psddlogic.comparison.exposure import count_near_extremes
from psddlogic.comparison.marginals import CategoryCounts, NumberCounts
from psddlogic.comparison.pairs import count_pairs
from psddlogic.comparison.reading import Categories, read_cells
from psddlogic.errors import DataError
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table

SAMPLED_ROWS = 10_000


@dataclass
class TableCounts:
    """All that is kept of some rows: each column's counts, each pair's, and a hash of each row.

    `near_extremes` has, for each column, the cells close to each of the real table's isolated extremes.
    """

    marginals: list[Any]
    pairs: NDArray[Any]
    near_extremes: list[NDArray[Any]]
    hashes: list[Words]

    def add(self, other: TableCounts) -> TableCounts:
        """Count another batch's rows too."""
        _add(self.marginals, other.marginals)
        self.pairs = self.pairs + other.pairs.astype(np.int64)
        self.near_extremes = list(map(np.add, self.near_extremes, other.near_extremes))
        self.hashes += other.hashes
        return self


class CodedRows(NamedTuple):
    """Some of a table's rows in random order: their codes, with a row for each column, and their hashes."""

    codes: Floats
    hashes: Words

    def head(self, n: int) -> CodedRows:
        """A smaller sample."""
        return CodedRows(self.codes[:, :n], self.hashes[:n])


def choose_codings(real: Table, columns: Sequence[Column]) -> list[Coding]:
    """The coding of each column, from a pass over the real table."""
    n_rows, marginals = 0, list[Any]()
    for n, more in map_batches(real, partial(_count_columns, columns), _names(columns)):
        n_rows, marginals = n_rows + n, _add(marginals, more) if marginals else more
    return [
        NumberCoding(column, counts) if column.kind == "numeric" else CategoryCoding(column, counts, n_rows)
        for column, counts in zip(columns, marginals, strict=True)
    ]


def count_table(table: Table, columns: Sequence[Column], codings: Sequence[Coding]) -> TableCounts:
    """The counts of all rows."""
    return reduce(TableCounts.add, map_batches(table, partial(_count_batch, columns, codings), _names(columns)))


def hash_rows(table: Table, columns: Sequence[Column], codings: Sequence[Coding]) -> Words:
    """A hash of each row."""
    return np.concatenate(list(map_batches(table, partial(_hash_batch, columns, codings), _names(columns))))


def take_sample(
    table: Table, columns: Sequence[Column], codings: Sequence[Coding], hashes: Words, seed: int
) -> CodedRows:
    """Random rows of a table with these hashes. They depend on neither the order of its rows nor its batches."""
    chosen = np.random.default_rng(seed).choice(np.sort(hashes), min(len(hashes), SAMPLED_ROWS), replace=False)
    wanted = np.unique(chosen)
    codes, is_seen = np.empty((len(columns), len(wanted))), np.zeros(len(wanted), bool)
    for places, rows in map_batches(table, partial(_rows_with, columns, codings, wanted), _names(columns)):
        codes[:, places], is_seen[places] = rows, True
    if not is_seen.all():
        raise DataError(f"{table.label} changed while it was being read.")
    return CodedRows(codes.take(wanted.searchsorted(chosen), axis=1), chosen)


def _names(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns]


def _add(totals: list[Any], more: list[Any]) -> list[Any]:
    for total, part in zip(totals, more, strict=True):
        total.add(part)
    return totals


def _count_columns(columns: Sequence[Column], batch: Batch) -> tuple[int, list[Any]]:
    return batch.n, [
        CategoryCounts.of(cells, None) if isinstance(cells, Categories) else NumberCounts.of(cells)
        for cells in read_cells(batch, columns)
    ]


def _count_batch(columns: Sequence[Column], codings: Sequence[Coding], batch: Batch) -> TableCounts:
    marginals, levels, near_extremes, hashes = [], [], [], np.zeros(batch.n, np.uint64)
    for coding, (cells, codes) in zip(codings, read_codes(batch, columns, codings), strict=True):
        marginals.append(coding.count(cells))
        levels.append(coding.levels(codes))
        near_extremes.append(count_near_extremes(coding, codes))
        hashes = hashed_in(hashes, codes)
    pairs = count_pairs(levels, [coding.n_levels for coding in codings])
    return TableCounts(marginals, pairs, near_extremes, [hashes])


def _hash_batch(columns: Sequence[Column], codings: Sequence[Coding], batch: Batch) -> Words:
    all_codes = (codes for _, codes in read_codes(batch, columns, codings))
    return reduce(hashed_in, all_codes, np.zeros(batch.n, np.uint64))


def _rows_with(
    columns: Sequence[Column], codings: Sequence[Coding], wanted: Words, batch: Batch
) -> tuple[NDArray[Any], Floats]:
    """The places of those wanted hashes that a batch has, and the codes of a row with each."""
    all_codes = [codes for _, codes in read_codes(batch, columns, codings)]
    hashes = reduce(hashed_in, all_codes, np.zeros(batch.n, np.uint64))
    _, places, rows = np.intersect1d(wanted, hashes, return_indices=True)
    return places, np.array([codes[rows] for codes in all_codes])
