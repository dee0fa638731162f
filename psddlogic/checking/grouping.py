"""Sets of rows as words of flags, and the rows that have the same flags."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from psddlogic.arrays import Flags, Offsets, Words
from psddlogic.circuits.literals import negation
from psddlogic.circuits.rows import Rows, unpack

_UNPACKED_FLAGS = 1 << 24  # Bounds the memory for grouping rows, at 16 MB.


def certain(rows: Rows, literals: Offsets) -> Words:
    """For each of some literals, the rows in which it is certain."""
    known: Words = rows.literals[literals] & ~rows.literals[negation(literals)]
    return known


def in_any(words: Words) -> Words:
    """Where at least one of the arrays has a one."""
    union: Words = np.bitwise_or.reduce(words, axis=0)
    return union


def in_two(words: Words) -> Words:
    """Where at least two of the arrays have a one."""
    return in_any(np.bitwise_or.accumulate(words[:-1], axis=0) & words[1:])


def distinct(words: Words, among: Words) -> Iterator[tuple[Offsets, Flags]]:
    """The distinct patterns that some rows have in the arrays, each with its rows, in the order of their first."""
    positions = np.flatnonzero(unpack(among, 64 * len(among)))
    if not len(positions):
        return
    varies = (words & among).any(axis=1) & (~words & among).any(axis=1)
    octets, stride = words[varies].view(np.uint8), max(_UNPACKED_FLAGS // (len(words) + 1), 1)
    keys = np.zeros((len(positions), len(octets) // 64 + 1), np.uint64)
    for start in range(0, len(positions), stride):
        part = positions[start : start + stride]
        packed = np.packbits(octets.take(part >> 3, axis=1) & (1 << (part & 7)).astype(np.uint8), axis=0)
        keys.view(np.uint8)[start : start + stride, : len(packed)] = packed.T
    order = np.argsort(keys[:, 0] if keys.shape[1] == 1 else keys.view(f"V{keys[0].nbytes}")[:, 0], kind="stable")
    keys, positions = keys[order], positions[order]
    bounds = [0, *(1 + np.flatnonzero((keys[1:] != keys[:-1]).any(axis=1))).tolist(), len(keys)]
    flags = np.array((words & among).any(axis=1))
    for start, stop in sorted(pairwise(bounds), key=lambda pair: positions[pair[0]]):
        flags[varies] = np.unpackbits(keys[start].view(np.uint8), count=len(octets))
        yield positions[start:stop], flags.copy()


def mask_of(flags: Flags) -> int:
    """Flags as the bits of a number."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def members(mask: int) -> Iterator[int]:
    """The positions of a number's ones, from the lowest."""
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1
