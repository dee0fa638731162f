"""The span of a numeric column that each of many numbers falls in."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psddlogic.columns.column import Column, Cut

_FEW_CUTS = (
    100  # Up to here, comparing with each cut is quicker than a binary search, whose branches are guessed wrongly.
)
_CACHED_ROWS = 1 << 15


def state_type(column: Column) -> type[np.signedinteger[Any]]:
    """A small type that holds a column's states."""
    return np.int8 if len(column.states) < 127 else np.int32


def spans_of(column: Column, numbers: NDArray[Any]) -> NDArray[Any]:
    """The position of each number's span. That of NaN is arbitrary."""
    starts = thresholds(column.cuts, numbers.dtype)
    if len(starts) > _FEW_CUTS:
        return starts.searchsorted(numbers, "right").astype(state_type(column))
    found = np.zeros(len(numbers), np.int8)
    for row in range(0, len(numbers), _CACHED_ROWS):
        part, own = numbers[row : row + _CACHED_ROWS], found[row : row + _CACHED_ROWS]
        for start in starts:
            own += (part >= start).view(np.int8)
    return found.astype(state_type(column), copy=False)


@lru_cache(maxsize=4096)
def thresholds(cuts: tuple[Cut, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The least number of a type above each cut that has one. NumPy would round large integers to compare them."""
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.sort(np.array([_least_float(cut, dtype) for cut in cuts], dtype))
    limits = np.iinfo(dtype)
    least = (math.floor(number) + 1 if above else math.ceil(number) for number, above in cuts)
    return np.array([max(number, limits.min) for number in least if number <= limits.max], dtype)


def _least_float(cut: Cut, dtype: np.dtype[Any]) -> Any:
    number, strictly = cut.for_floats() if dtype == np.float64 else cut
    rounded = dtype.type(number)
    if isinstance(number, int) and float(rounded) != number:
        strictly = float(rounded) < number
    return np.nextafter(rounded, dtype.type(np.inf)) if strictly else rounded
