"""A column, and the finitely many states that rules can tell apart in it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

Kind: TypeAlias = Literal["boolean", "categorical", "numeric"]

BOOLEAN_WORDS = {
    **dict.fromkeys(("1", "true", "yes", "y", "t"), True),
    **dict.fromkeys(("0", "false", "no", "n", "f"), False),
}


class Special(Enum):
    """The states that are no single value."""

    OTHER = "OTHER"
    BLANK = "BLANK"

    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__


OTHER = Special.OTHER
BLANK = Special.BLANK


class Cut(NamedTuple):
    """A boundary on the number line, just below a number or just above it. Cuts sort by place."""

    number: float
    above: bool


class Span(NamedTuple):
    """The numbers between two neighbouring cuts."""

    low: Cut
    high: Cut

    @property
    def is_point(self) -> bool:
        """Whether it holds one number only."""
        return self.low.number == self.high.number

    def __str__(self) -> str:
        if self.is_point:
            return str(self.low.number)
        opening, closing = "(" if self.low.above else "[", "]" if self.high.above else ")"
        return f"{opening}{self.low.number}, {self.high.number}{closing}"


LOWEST = Cut(-math.inf, above=True)
HIGHEST = Cut(math.inf, above=False)

State: TypeAlias = bool | str | Span | Special


@dataclass(frozen=True)
class Column:
    """A variable with its states: the groups of values that the rules can tell apart.

    Attributes:
        categories: A categorical column's named values. All others share the state OTHER.
        cuts: A numeric column's boundaries, sorted.
        blank: Whether an empty cell is a state of its own, rather than missing.
        labels: The words for false and true, if the data used words.
        typed: Whether the categories are the text of numbers or intervals, which results turn back into those.
    """

    name: str
    kind: Kind = "boolean"
    categories: tuple[str, ...] = ()
    cuts: tuple[Cut, ...] = ()
    blank: bool = False
    labels: tuple[str, str] | None = field(default=None, compare=False)
    typed: bool = field(default=False, compare=False)

    @cached_property
    def states(self) -> tuple[State, ...]:
        """False and true, the categories and OTHER, or the spans; then BLANK if it is a state."""
        values: tuple[State, ...] = (False, True)
        if self.kind == "categorical":
            values = (*self.categories, OTHER)
        elif self.kind == "numeric":
            values = tuple(map(Span, (LOWEST, *self.cuts), (*self.cuts, HIGHEST)))
        return (*values, BLANK) if self.blank else values

    @cached_property
    def positions(self) -> dict[str, int]:
        """The position of each category's state."""
        return {category: position for position, category in enumerate(self.categories)}

    @cached_property
    def texts(self) -> tuple[str, ...]:
        """Each state as text. OTHER and BLANK get angle brackets if a category is spelt like them."""
        texts = []
        for state in self.states:
            text = str(state)
            while isinstance(state, Special) and text in self.positions:
                text = f"<{text}>"
            texts.append(text)
        return tuple(texts)

    def as_category(self, value: str | float) -> str | float:
        """The category that a number spells, such as a code or a rating, or else the value itself."""
        return str(value) if str(value) in self.positions else value

    @cached_property
    def is_plain_boolean(self) -> bool:
        """Whether its only states are false and true."""
        return self.kind == "boolean" and not self.blank
