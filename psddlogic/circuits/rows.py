"""Rows of bits, packed so that one machine word holds 64 rows of one literal."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from psddlogic.arrays import BLOCK_ROWS, BLOCK_WORDS, UNKNOWN, Bits, Flags, Octets, Offsets, Words
from psddlogic.circuits.literals import literal_of

_CACHED_CELLS = 1 << 17  # Bytes to convert at a time, so that they and their temporaries fit in a core's cache.


def pack(flags: Flags | Octets) -> Words:
    """Flags packed along their last axis, padded with zeros to whole blocks."""
    packed = np.packbits(flags, axis=-1, bitorder="little")
    words = np.zeros((*flags.shape[:-1], n_words(flags.shape[-1])), np.uint64)
    words.view(np.uint8)[..., : packed.shape[-1]] = packed
    return words


def unpack(words: Words, n: int) -> Flags:
    """The first `n` flags along the last axis."""
    octets = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=n, bitorder="little").view(np.bool_)


def n_words(n: int) -> int:
    """The number of words that hold `n` rows."""
    return -(-n // BLOCK_ROWS) * BLOCK_WORDS


def _slices(done: int, n: int, n_bits: int) -> Iterator[tuple[int, int]]:
    """Ranges of the rows from `done` to `n` that each fit in the processor's cache. There are none without bits."""
    step = 256 * (1 + _CACHED_CELLS // (256 * n_bits + 1))
    return ((first, min(first + step, n)) for first in range(done, n if n_bits else 0, step))


def _pack_columns(flags: Flags) -> Octets:
    """Each column of a matrix, packed. Packing comes first, which leaves an eighth as much to transpose."""
    n, width = flags.shape
    if flags.flags.f_contiguous or n < 64:
        return np.packbits(flags.T, axis=1, bitorder="little")
    cells = np.zeros((n + -n % 8) * width, np.uint8)
    cells[: flags.size] = flags.view(np.uint8).ravel()
    for rows in 1, 2, 4:  # After these steps, each byte holds its own flag and those of the next seven rows.
        cells[: -rows * width] += cells[rows * width :] * np.uint8(1 << rows)
    return cells.reshape(-1, width)[::8].T


def _unpack_columns(octets: Octets) -> Bits:
    """The matrix whose columns are packed in `octets`."""
    across = np.ascontiguousarray(octets.T)
    cells = np.empty((len(across), 8, len(octets)), np.bool_)
    for row in range(8):
        cells[:, row] = across & (1 << row) != 0
    return cells.view(np.int8).reshape(-1, len(octets))


@dataclass(frozen=True, eq=False)
class Rows:
    """`literals[2 * bit + value]` marks the rows in which the bit can have that value.

    A missing cell has both of its literals set. The padding after row `n` has neither.
    """

    literals: Words
    n: int

    @classmethod
    def from_bits(cls, bits: Bits) -> Rows:
        """Pack a matrix of 0, 1 and UNKNOWN that has a column for each bit."""
        n, n_bits = bits.shape
        literals = np.zeros((2 * n_bits, n_words(n)), np.uint64)
        octets = literals.view(np.uint8)
        done = 0
        # The kernel is quicker, but not by enough to load Numba for.
        if "numba" in sys.modules and bits.size > 8 * _CACHED_CELLS and bits.flags.c_contiguous and bits.itemsize == 1:
            from psddlogic.circuits.packing import pack_blocks

            done = pack_blocks(bits, octets)
        for first, last in _slices(done, n, n_bits):
            part, span = bits[first:last], slice(first // 8, -(-last // 8))
            true = octets[1::2, span] = _pack_columns(part != 0)
            octets[0::2, span] = _pack_columns(part != 1) if part.min() < 0 else ~true
        rows = cls(literals, n)
        literals[:, n // 64 :] &= rows.present_words()[n // 64 :]
        return rows

    @classmethod
    def from_true(cls, true: Words, n: int) -> Rows:
        """Complete rows, from the packed rows in which each bit is true."""
        rows = cls(np.empty((2 * len(true), true.shape[1]), np.uint64), n)
        rows.can_be_true[:] = true
        np.bitwise_xor(true, rows.present_words(), out=rows.can_be_false)
        return rows

    def to_bits(self) -> Bits:
        """The array that `from_bits` takes."""
        octets = np.ascontiguousarray(self.literals).view(np.uint8)
        bits = np.empty((self.n, self.n_bits), np.int8)
        for first, last in _slices(0, self.n, self.n_bits):
            false, true = (octets[value::2, first // 8 : -(-last // 8)] for value in (0, 1))
            bits[first:last] = _unpack_columns(true)[: last - first]
            if (both := false & true).any():
                bits[first:last] |= _unpack_columns(both)[: last - first] * UNKNOWN
        return bits

    @property
    def n_bits(self) -> int:
        """The number of bits in a row."""
        return len(self.literals) // 2

    @property
    def can_be_false(self) -> Words:
        """For each bit, the rows in which it can be false."""
        return self.literals[0::2]

    @property
    def can_be_true(self) -> Words:
        """For each bit, the rows in which it can be true."""
        return self.literals[1::2]

    def filled(self, bits: Bits) -> Rows:
        """The rows with each missing bit given its value in one complete row."""
        literals = self.literals.copy()
        literals[literal_of(np.arange(len(bits)), 1 - bits)] &= ~(self.can_be_false & self.can_be_true)
        return Rows(literals, self.n)

    def embedded(self, bits: Sequence[int], others: Bits) -> Rows:
        """Wider rows, in which these rows give the values of `bits`, and the one row `others` those of the rest."""
        n_words = self.literals.shape[1]
        literals = np.zeros((len(others), 2, n_words), np.uint64)
        literals[others[:, None] != [1, 0]] = self.present_words()
        literals[list(bits)] = self.literals.reshape(len(bits), 2, n_words)
        return Rows(literals.reshape(2 * len(others), n_words), self.n)

    def where(self, flags: Flags, others: Rows) -> Rows:
        """These rows where a flag is set, and the others elsewhere."""
        return Rows(others.literals ^ (others.literals ^ self.literals) & pack(flags), self.n)

    def incomplete(self) -> Flags:
        """Which rows have a missing cell."""
        return unpack(self.incomplete_words(), self.n)

    def incomplete_words(self) -> Words:
        """`incomplete`, packed."""
        words, step = np.zeros(self.literals.shape[1], np.uint64), 1 + 8 * _CACHED_CELLS // (self.n + 1)
        for first in range(0, self.n_bits, step):
            some = slice(first, first + step)
            words |= np.bitwise_or.reduce(self.can_be_false[some] & self.can_be_true[some], axis=0)
        return words & self.present_words()

    def present_words(self) -> Words:
        """A one for each row that exists, and zeros for the padding."""
        words = np.zeros(self.literals.shape[1], np.uint64)
        words[: self.n // 64] = ~np.uint64(0)
        words[self.n // 64 : self.n // 64 + 1] = (1 << self.n % 64) - 1
        return words

    def take(self, which: Flags | Offsets) -> Rows:
        """The rows that a mask or a list of positions picks."""
        if which.dtype == np.bool_ and which.all():
            return self
        positions = np.flatnonzero(which) if which.dtype == np.bool_ else which
        octet_of, masks = positions >> 3, (1 << (positions & 7)).astype(np.uint8)
        octets = np.ascontiguousarray(self.literals).view(np.uint8)
        literals = np.empty((len(octets), n_words(len(positions))), np.uint64)
        step = 1 + _CACHED_CELLS // (len(positions) + 1)
        for first in range(0, len(octets), step):
            literals[first : first + step] = pack(octets[first : first + step].take(octet_of, axis=1) & masks)
        return Rows(literals, len(positions))

    def __len__(self) -> int:
        return self.n
