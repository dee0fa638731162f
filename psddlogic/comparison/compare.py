"""Comparing two tables. The real one sets the kinds of the columns, and the levels at which pairs are counted."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from psddlogic.arrays import Floats, Words
from psddlogic.columns.column import Column
from psddlogic.comparison.charts import CategoryChart, NumberChart, bars, histogram
from psddlogic.comparison.marginals import CATEGORY_LEVELS, CategoryCounts, NumberCounts, ranks_of
from psddlogic.comparison.pairs import count_pairs, cramers_v, pair_tables, total_variation
from psddlogic.comparison.reading import Categories, read_cells, rounded
from psddlogic.comparison.result import ColumnResult, ComparisonResult, PairResult
from psddlogic.comparison.selection import label, select_columns
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table

Marginal: TypeAlias = NumberCounts | CategoryCounts
Levels: TypeAlias = Floats | dict[Hashable, int]  # Where a number's levels start, or each real category's rank.


@dataclass
class _TableCounts:
    """All that is kept of some rows: each column's counts, each pair's, and a hash of each row."""

    marginals: list[Marginal]
    pairs: NDArray[Any]
    hashes: list[Words]

    def add(self, other: _TableCounts) -> _TableCounts:
        _add(self.marginals, other.marginals)
        self.pairs = self.pairs + other.pairs.astype(np.int64)
        self.hashes += other.hashes
        return self


def compare_tables(real_data: object, synthetic_data: object, names: Sequence[str] | None = None) -> ComparisonResult:
    """The comparison of two tables in any form, on the columns with these names or else on all that they share."""
    chosen = select_columns(real_data, synthetic_data, names)
    tables = chosen.tables
    wanted = [[column.name for column in own] for own in chosen.columns]
    first_pass = map_batches(tables[0], partial(_count_columns, columns=chosen.columns[0]), wanted[0])
    levels = [_levels(marginal) for marginal in reduce(_add, first_pass)]
    real, synthetic = (_summarise(*each, levels) for each in zip(tables, chosen.columns, strict=True))
    hashes = [np.concatenate(summary.hashes) for summary in (real, synthetic)]
    n_real, n_synthetic = map(len, hashes)
    distinct, repeats = np.unique(hashes[0], return_counts=True)
    is_copy = distinct.take(np.searchsorted(distinct, hashes[1]), mode="clip") == hashes[1]
    columns = [
        _compare_column(*each, n_real, n_synthetic)
        for each in zip(chosen.columns[0], real.marginals, synthetic.marginals, strict=True)
    ]
    return ComparisonResult(
        real=label(tables[0], "real"),
        synthetic=label(tables[1], "synthetic"),
        n_real=n_real,
        n_synthetic=n_synthetic,
        columns=[figures for figures, _ in columns],
        charts=[chart for _, chart in columns],
        pairs=_compare_pairs(wanted[0], *(pair_tables(own.pairs, _sizes(levels)) for own in (real, synthetic))),
        copied=float(is_copy.mean()),
        repeated=float(repeats[repeats > 1].sum() / n_real),
        left_out=chosen.left_out,
    )


def _marginal(cells: Floats | Categories, known: dict[Hashable, int] | None = None) -> Marginal:
    return CategoryCounts.of(cells, known) if isinstance(cells, Categories) else NumberCounts.of(cells)


def _count_columns(batch: Batch, columns: Sequence[Column]) -> list[Marginal]:
    return list(map(_marginal, read_cells(batch, columns)))


def _add(totals: list[Any], more: list[Any]) -> list[Marginal]:
    for total, part in zip(totals, more, strict=True):
        total.add(part)
    return totals


def _levels(marginal: Marginal) -> Levels:
    if isinstance(marginal, NumberCounts):
        return marginal.deciles()
    return {key: rank for rank, key in enumerate(marginal.ranked())}


def _sizes(levels: Sequence[Levels]) -> list[int]:
    return [min(len(own) + 1, CATEGORY_LEVELS) for own in levels]


def _summarise(table: Table, columns: Sequence[Column], levels: Sequence[Levels]) -> _TableCounts:
    summarise = partial(_summarise_batch, columns=columns, levels=levels)
    return reduce(_TableCounts.add, map_batches(table, summarise, [column.name for column in columns]))


def _summarise_batch(batch: Batch, columns: Sequence[Column], levels: Sequence[Any]) -> _TableCounts:
    marginals, coarse, hashes = [], [], np.zeros(batch.n, np.uint64)
    for cells, own in zip(read_cells(batch, columns), levels, strict=True):
        exact: NDArray[Any]
        if isinstance(cells, Categories):
            exact = ranks_of(cells, own)
            coarse.append(np.minimum(exact, CATEGORY_LEVELS - 1).astype(np.int8))
        else:
            exact = rounded(cells)
            coarse.append(np.where(np.isnan(exact), -1, np.searchsorted(own, exact, "right")).astype(np.int8))
        marginals.append(_marginal(cells, own))
        hashes = pd.util.hash_array(hashes ^ pd.util.hash_array(exact)) + np.uint64(1)
    return _TableCounts(marginals, count_pairs(coarse, _sizes(levels)), [hashes])


def _compare_column(
    column: Column, real: Any, synthetic: Any, n_real: int, n_synthetic: int
) -> tuple[ColumnResult, NumberChart | CategoryChart]:
    kind: str
    chart: NumberChart | CategoryChart
    if column.kind == "numeric":
        kind, means = column.scale, (real.mean, synthetic.mean)
        chart = histogram(real, synthetic, column.scale == "date")
    else:
        kind, means, chart = "category", (math.nan, math.nan), bars(real, synthetic)
    missing = (n_real - real.n) / n_real, (n_synthetic - synthetic.n) / n_synthetic
    return ColumnResult(column.name, kind, real.distance(synthetic), *means, *missing), chart


def _compare_pairs(
    names: Sequence[str], real: Iterable[NDArray[Any]], synthetic: Iterable[NDArray[Any]]
) -> list[PairResult]:
    pairs = []
    for pair, first, second in zip(combinations(names, 2), real, synthetic, strict=True):
        before, after = cramers_v(first), cramers_v(second)
        pairs.append(PairResult(*pair, before, after, abs(before - after), total_variation(first, second)))
    return sorted(pairs, key=lambda pair: math.inf if math.isnan(pair.gap) else -pair.gap)
