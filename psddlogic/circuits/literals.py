"""How literals are numbered, in circuits and in packed rows. Each function takes a number or an array."""

from typing import Any

FALSE_LITERALS, TRUE_LITERALS = slice(0, None, 2), slice(1, None, 2)  # Of all bits, in order.


def literal_of(bit: Any, value: Any) -> Any:
    """The literal which says that a bit has a value, 0 or 1."""
    return 2 * bit + value


def bit_of(literal: Any) -> Any:
    """The bit that a literal speaks of."""
    return literal >> 1


def truth_of(literal: Any) -> Any:
    """The value, 0 or 1, that a literal gives its bit."""
    return literal & 1


def negation(literal: Any) -> Any:
    """The other literal of the same bit."""
    return literal ^ 1
