"""Contingency tables of every two columns, and what they say about association."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray


def count_pairs(levels: Sequence[NDArray[Any]], sizes: Sequence[int]) -> NDArray[Any]:
    """The tables of all pairs, end to end. A column's `levels` are below its size, or -1 where a cell is missing.

    A table's first row and column count the missing cells.
    """
    shifted = [(own + 1).astype(np.int16) for own in levels]
    tables = [np.empty(0, np.int32)]
    for (first, height), (second, width) in combinations(zip(shifted, sizes, strict=True), 2):
        counts = np.bincount(first * (width + 1) + second, minlength=(height + 1) * (width + 1))
        tables.append(counts.astype(np.int32))
    return np.concatenate(tables)


def pair_tables(counts: NDArray[Any], sizes: Sequence[int]) -> Iterator[NDArray[Any]]:
    """The tables that `count_pairs` joined, in the order of `itertools.combinations`."""
    end = 0
    for height, width in combinations([size + 1 for size in sizes], 2):
        end += height * width
        yield counts[end - height * width : end].reshape(height, width)


def cramers_v(table: NDArray[Any]) -> float:
    """Cramér's V with Bergsma's correction, without which a short table would seem more associated than a long one."""
    rows, columns, n = table.sum(axis=1), table.sum(axis=0), int(table.sum())
    height, width = np.count_nonzero(rows), np.count_nonzero(columns)
    if n <= max(height, width):  # No value repeats, so nothing can be told.
        return math.nan
    if min(height, width) == 1:
        return 0.0
    expected = np.outer(np.maximum(rows, 1) / n, np.maximum(columns, 1) / n)
    phi_squared = ((table / n) ** 2 / expected).sum() - 1 - (height - 1) * (width - 1) / (n - 1)
    freedom = min(size - 1 - (size - 1) ** 2 / (n - 1) for size in (height, width))
    return math.sqrt(min(max(phi_squared / freedom, 0), 1))


def total_variation(first: NDArray[Any], second: NDArray[Any]) -> float:
    """The distance between the shares in two tables of counts."""
    if not first.any() or not second.any():
        return math.nan
    return float(np.abs(first / first.sum() - second / second.sum()).sum() / 2)
