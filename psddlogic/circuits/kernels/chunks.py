"""What the passes over many rows share: array types, working memory, and the size of one thread's task.

Rows come in units of four sizes. A group is `LANES` rows, whose floats fill a vector. A word is 64 rows. A block is
`BLOCK_ROWS` rows, whose bits fill a vector. A chunk is the rows that a thread takes at once.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import BLOCK_ROWS, BLOCK_WORDS, Words

T = TypeVar("T")
Unsigned = NDArray[np.uint32]  # Numba indexes faster with numbers that cannot be negative.
Masks = NDArray[np.int64]  # Words, signed because Numba turns a mix of signed and unsigned into floats.

# These are rough, and so are the costs that callers give. Changing any moves the bounds of chunks, and with them the
# rounding of summed counts.
CHUNK_NANOSECONDS = 1e6  # Long enough to repay handing a chunk to a thread, and short enough to share work evenly.
_NANOSECONDS_A_COUNT = 100  # A chunk runs this much longer for each count it returns, so that summing them is cheap.
_LEAST_NANOSECONDS_A_ROW = 10  # What a row costs in even the smallest circuit.


def chunk_blocks(nanoseconds_a_row: float, n_counts: int = 0) -> int:
    """The number of blocks in a chunk, given a row's rough cost and the number of counts that each chunk returns."""
    nanoseconds = CHUNK_NANOSECONDS + _NANOSECONDS_A_COUNT * n_counts
    return math.ceil(nanoseconds / (BLOCK_ROWS * (nanoseconds_a_row + _LEAST_NANOSECONDS_A_ROW)))


def blocked(words: Words) -> Masks:
    """Words as a matrix with a line for each block. Of `Rows.literals`, the first literal's blocks come first."""
    return np.ascontiguousarray(words).view(np.int64).reshape(-1, BLOCK_WORDS)


def aligned(shape: tuple[int, int], dtype: type[np.generic]) -> NDArray[Any]:
    """A zero matrix of 8-byte items that starts on a 64-byte cache line."""
    raw = np.zeros(math.prod(shape) + 8, dtype)
    skip = -raw.ctypes.data % 64 // 8
    return raw[skip : skip + math.prod(shape)].reshape(shape)


def per_thread(make: Callable[[], T]) -> Callable[[], T]:
    """`make`, called once in each thread, so that a thread's chunks share their working memory."""
    made: dict[int, T] = {}

    def get() -> T:
        thread = threading.get_ident()
        if thread not in made:
            made[thread] = make()
        return made[thread]

    return get
