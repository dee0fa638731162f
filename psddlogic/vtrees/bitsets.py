"""Sets of small numbers, held as the bits of an integer."""

from collections.abc import Iterator


def members(numbers: int) -> Iterator[int]:
    """The numbers in a set, from the highest to the lowest."""
    while numbers:
        number = numbers.bit_length() - 1
        numbers ^= 1 << number
        yield number
