"""Names for the array types that the layers exchange."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Offsets: TypeAlias = NDArray[np.int64]
Indices: TypeAlias = NDArray[np.int32]
Words: TypeAlias = NDArray[np.uint64]
Octets: TypeAlias = NDArray[np.uint8]
Flags: TypeAlias = NDArray[np.bool_]
Bits: TypeAlias = NDArray[np.int8]  # 0, 1 or UNKNOWN

UNKNOWN = -1
EXACT_FLOATS = 2**53  # Floats hold every whole number up to here.
# Two sides are equal if they differ by less than this share of the numbers in them. That is eight roundings of a
# float: enough for a long sum, and too little to hide 1 in 10^12, or a cent in it.
ROUNDING = 2.0**-49

BLOCK_WORDS = 8  # Packed rows come in blocks of one cache line for each literal.
BLOCK_ROWS = 64 * BLOCK_WORDS


def sum_by(groups: Offsets, values: NDArray[Any], n: int = 0) -> Floats:
    """The total of the values in each group, for at least `n` groups."""
    return np.asarray(np.bincount(groups, values, n), np.float64)


def distinct_rows(matrix: NDArray[Any]) -> tuple[Offsets, Offsets]:
    """Where each distinct row first occurs, and which of those each row is. Far quicker than `np.unique` by axis."""
    as_bytes = np.ascontiguousarray(matrix).view(f"V{matrix.shape[1] * matrix.itemsize}").ravel()
    return np.unique(as_bytes, return_index=True, return_inverse=True)[1:]


def ranges(starts: Offsets, stops: Offsets) -> tuple[Offsets, Offsets]:
    """The members of many ranges, as the range that each is from and the member itself."""
    lengths = stops - starts
    owners = np.arange(len(starts)).repeat(lengths)
    return owners, np.arange(len(owners)) + (stops - lengths.cumsum())[owners]


def grouped(groups: Offsets, values: Offsets, n: int) -> tuple[Offsets, Offsets]:
    """The values in the order of their `n` groups, after the array of where each group starts and the last ends."""
    return np.append(0, np.bincount(groups, minlength=n).cumsum()), values[groups.argsort(kind="stable")]
