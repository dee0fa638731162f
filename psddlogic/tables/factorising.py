"""Telling apart short texts with few distinct values, as machine words. Arrow takes two or three times as long."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Words

MOST_WORDS = 4  # In one text.

_SLOT_BITS = 15
_MOST_VALUES = 127  # Codes are single bytes. With more, two values would often share a slot in any case.
_FIRST_ROWS = 1 << 9  # New values are found by sorting, so the first block, in which all are new, is short.
_CACHED_ROWS = 1 << 15
# Large odd numbers, for multiplicative hashing.
_FACTORS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93], np.uint64)


def blocks(n: int) -> Iterator[slice]:
    """Runs of rows whose words fit in the processor's cache."""
    return (slice(*bounds) for bounds in pairwise([0, *range(_FIRST_ROWS, n, _CACHED_ROWS), n]))


def factorise(parts: Iterable[Words], n: int) -> tuple[NDArray[np.int8], Words] | None:
    """A code for each of `n` rows of words, which come in parts, and the distinct rows in the order of appearance.

    The result is None if there are too many distinct rows, or if two have the same hash.
    """
    codes, code_in = np.empty(n, np.int8), np.full(1 << _SLOT_BITS, -1, np.int8)
    distinct, start = np.empty((0, 0), np.uint64), 0
    for words in parts:
        hashes = words[:, 0] * _FACTORS[0]
        for place in range(1, words.shape[1]):
            hashes += words[:, place] * _FACTORS[place]
        hashes >>= np.uint64(64 - _SLOT_BITS)
        slots = hashes.view(np.int64)
        found = code_in.take(slots)
        if found.min() < 0:
            new = np.flatnonzero(found < 0)
            firsts = new[np.sort(np.unique(slots[new].astype(np.int16), return_index=True)[1])]
            if len(distinct) + len(firsts) > _MOST_VALUES:
                return None
            code_in[slots[firsts]] = len(distinct) + np.arange(len(firsts))
            distinct = np.concatenate([distinct.reshape(-1, words.shape[1]), words[firsts]])
            found = code_in.take(slots)
        if not np.array_equal(distinct.take(found, axis=0), words):
            return None
        codes[start : start + len(words)] = found
        start += len(words)
    return codes, distinct
