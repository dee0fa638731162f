"""A column, and the finitely many states that rules can tell apart in it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import Enum
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from psddlogic.columns.piecewise import Density

SECONDS_A_DAY = 86_400

Kind: TypeAlias = Literal["boolean", "categorical", "numeric"]
Scale: TypeAlias = Literal["number", "date", "time", "duration", "ordered"]

# The kinds that rules can declare, each with the kind that reasoning takes it for.
DECLARED_KINDS = {
    "boolean": "boolean",
    "integer": "integer",
    "number": "number",
    "category": "category",
    "text": "category",
    "identifier": "category",
    "date": "date",
    "time": "time",
    "duration": "duration",
}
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

    def for_floats(self) -> Cut:
        """The cut moved out by a few roundings, so that 0.1 + 0.2 counts as 0.3. A cent never fits in the margin."""
        is_midnight = abs(self.number) > 1e8 and self.number % SECONDS_A_DAY == 0  # Its margin would be a microsecond.
        margin = abs(self.number) * 2.0**-50 if abs(self.number) < 1e12 and not is_midnight else 0
        return Cut(self.number + margin if self.above else self.number - margin, self.above)


class Span(NamedTuple):
    """The numbers between two neighbouring cuts."""

    low: Cut
    high: Cut

    @property
    def is_point(self) -> bool:
        """Whether it holds one number only."""
        return self.low.number == self.high.number

    def __str__(self) -> str:
        return self.text(str)

    def text(self, spell: Callable[[float], str]) -> str:
        """The span as an interval or one value, given a way to write its ends."""
        if self.is_point:
            return spell(self.low.number)
        opening, closing = "(" if self.low.above else "[", "]" if self.high.above else ")"
        return f"{opening}{spell(self.low.number)}, {spell(self.high.number)}{closing}"


LOWEST = Cut(-math.inf, above=True)
HIGHEST = Cut(math.inf, above=False)

State: TypeAlias = bool | str | Span | Special


class Declaration(NamedTuple):
    """What the rules declare of a column: its kind, the `strptime` format of its dates, `exact` and `optional`."""

    kind: str | None = None
    format: str | None = None
    exact: bool = False
    optional: bool = False

    @property
    def taken_for(self) -> str | None:
        """The kind that reasoning takes the column for, if one is declared."""
        return DECLARED_KINDS.get(self.kind or "")


@dataclass(frozen=True)
class Column:
    """A variable with its states: the groups of values that the rules can tell apart.

    Attributes:
        categories: A categorical column's named values. All others share the state OTHER.
        cuts: A numeric column's boundaries, sorted. Those of an `integer` column are just below whole numbers.
        blank: Whether an empty cell is a state of its own, rather than missing.
        labels: The words for false and true, if the data used words, or the text of the numbers that results give.
            In a categorical column they say that the rules name only truth words.
        typed: Whether the categories are the text of numbers or intervals, which results turn back into those.
        scale: What a numeric column holds. Dates are seconds since 1970, times of day seconds since midnight, and
            durations seconds. An "ordered" column is only compared with other columns, so its cells decide.
        integer: Whether a numeric column holds whole numbers only. Its spans then end on the numbers in them.
        binned: Whether a categorical column's categories are intervals that rules compare with numbers. A number
            outside them all is then unreadable, since no state could tell what the rules say of it.
        density: How a modelled number is distributed within each of its spans. Without one, a span is a value.
        declared: What the rules declare of it.
        learned_format: The format of the numbers or dates that a model learned, for cells that do not show their own.
        empty_is_false: Whether a Boolean column reads an empty cell as false, as a box that nobody ticked.
        spellings: Pairs of a category and the text that results give for it, where the table wrote it otherwise.
    """

    name: str
    kind: Kind = "boolean"
    categories: tuple[str, ...] = ()
    cuts: tuple[Cut, ...] = ()
    blank: bool = False
    labels: tuple[str, str] | None = field(default=None, compare=False)
    typed: bool = field(default=False, compare=False)
    scale: Scale = "number"
    integer: bool = False
    density: Density | None = None
    binned: bool = False
    declared: Declaration = Declaration()
    learned_format: str | None = field(default=None, compare=False)
    empty_is_false: bool = False
    spellings: tuple[tuple[str, str], ...] = field(default=(), compare=False)

    @cached_property
    def states(self) -> tuple[State, ...]:
        """False and true, the categories and OTHER, or the spans; then BLANK if it is a state."""
        values: tuple[State, ...] = (False, True)
        if self.kind == "categorical":
            values = (*self.categories, OTHER)
        elif self.kind == "numeric":
            highs = [Cut(cut.number - 1, above=True) for cut in self.cuts] if self.integer else self.cuts
            values = tuple(map(Span, (LOWEST, *self.cuts), (*highs, HIGHEST)))
        return (*values, BLANK) if self.blank else values

    @cached_property
    def positions(self) -> dict[str, int]:
        """The position of each category's state."""
        return {category: position for position, category in enumerate(self.categories)}

    @cached_property
    def spelling_of(self) -> dict[str, str]:
        """The `spellings` by category."""
        return dict(self.spellings)

    @cached_property
    def texts(self) -> tuple[str, ...]:
        """Each state as text. OTHER and BLANK get angle brackets if a category is spelt like them."""
        texts = []
        for state in self.states:
            text = state.text(self.number_text) if isinstance(state, Span) else str(state)
            while isinstance(state, Special) and text in self.positions:
                text = f"<{text}>"
            texts.append(text)
        return tuple(texts)

    def number_text(self, number: float) -> str:
        """One of a numeric column's values as rules spell it: a number, a date in ISO form, or `08:30`."""
        if self.scale in ("time", "duration") and math.isfinite(number):
            return clock_text(number)
        if self.scale != "date" or not math.isfinite(number):
            return str(number)
        return (datetime(1970, 1, 1) + timedelta(seconds=number)).isoformat().removesuffix("T00:00:00")

    def cut_text(self, cut: Cut) -> str:
        """A boundary's number as rules spell it. Just above a date alone would be the end of its day."""
        is_after_midnight = self.scale == "date" and cut.above and cut.number % SECONDS_A_DAY == 0
        return self.number_text(cut.number) + ("T00:00" if is_after_midnight else "")

    def is_value(self, state: object) -> bool:
        """Whether a state is one value that a cell can hold. A whole day counts as its date."""
        if not isinstance(state, Span):
            return isinstance(state, bool | str)
        start = state.low.number
        day = Span(Cut(start, above=False), Cut(start + SECONDS_A_DAY, above=False))
        return state.is_point or (self.scale == "date" and start % SECONDS_A_DAY == 0 and state == day)

    def cut_at(self, number: float, above: bool) -> Cut:
        """The cut just above or below a number, in the form that `cuts` has it."""
        if self.integer:
            return Cut(math.floor(number) + 1 if above else math.ceil(number), above=False)
        return Cut(number, above)

    def as_category(self, value: str | float) -> str | float:
        """The category that a number spells, such as a code or a rating, or else the value itself."""
        return str(value) if str(value) in self.positions else value

    @cached_property
    def is_plain_boolean(self) -> bool:
        """Whether its only states are false and true."""
        return self.kind == "boolean" and not self.blank


def clock_text(seconds: float) -> str:
    """A time of day or a duration as hours and minutes, with seconds if it has any: `08:30`, `-25:10:00.5`."""
    minutes, microseconds = divmod(round(abs(seconds) * 1e6), 60_000_000)
    rest = f":{microseconds / 1e6:09.6f}".rstrip("0").removesuffix(".") if microseconds else ""
    return f"{'-' * (seconds < 0)}{minutes // 60:02}:{minutes % 60:02}{rest}"
