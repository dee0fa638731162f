"""Rows of bits, packed so that one machine word holds 64 rows of one literal."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from psddlogic.arrays import UNKNOWN, Bits, Flags, Offsets, Words

BLOCK_WORDS = 8


def pack(flags: Flags) -> Words:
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
    return -(-n // (64 * BLOCK_WORDS)) * BLOCK_WORDS


@dataclass(frozen=True, eq=False)
class Rows:
    """`literals[2 * bit + value]` marks the rows in which the bit can have that value.

    A missing cell has both of its literals set. The padding after row `n` has neither.
    """

    literals: Words
    n: int

    @classmethod
    def from_bits(cls, bits: Bits) -> Rows:
        """Pack an array with a row for each row and a column for each bit."""
        columns = np.ascontiguousarray(bits.T)
        literals = np.empty((2 * len(columns), n_words(len(bits))), np.uint64)
        literals[0::2], literals[1::2] = pack(columns != 1), pack(columns != 0)
        return cls(literals, len(bits))

    def to_bits(self) -> Bits:
        """The array that `from_bits` takes."""
        bits = unpack(self.literals[1::2], self.n).view(np.int8)
        bits[unpack(self.literals[0::2] & self.literals[1::2], self.n)] = UNKNOWN
        return np.ascontiguousarray(bits.T)

    @property
    def n_bits(self) -> int:
        """The number of bits in a row."""
        return len(self.literals) // 2

    def incomplete(self) -> Flags:
        """Which rows have a missing cell."""
        return unpack(self.incomplete_words(), self.n)

    def incomplete_words(self) -> Words:
        """`incomplete`, packed."""
        words: Words = np.bitwise_or.reduce(self.literals[0::2] & self.literals[1::2], axis=0)
        return words & self.present_words()

    def present_words(self) -> Words:
        """A one for each row, and zeros for the padding."""
        words = np.zeros(self.literals.shape[1], np.uint64)
        words[: self.n // 64] = ~np.uint64(0)
        words[self.n // 64 : self.n // 64 + 1] = (1 << self.n % 64) - 1
        return words

    def take(self, which: Flags | Offsets) -> Rows:
        """The rows that a mask or a list of positions picks."""
        positions = np.flatnonzero(which) if which.dtype == np.bool_ else which
        literals = np.empty((len(self.literals), n_words(len(positions))), np.uint64)
        for literal, words in enumerate(self.literals):
            literals[literal] = pack(unpack(words, self.n)[positions])
        return Rows(literals, len(positions))

    def __len__(self) -> int:
        return self.n
