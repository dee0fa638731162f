"""Packed rows that carry their cells as numbers."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import EXACT_FLOATS, ROUNDING, Flags, Floats, Offsets
from psddlogic.circuits.rows import Rows
from psddlogic.columns.cells import Cells, Coded, Numbers, Selection
from psddlogic.columns.column import Column, Scale, clock_text
from psddlogic.columns.dates import iso_text
from psddlogic.columns.kinds.base import Quantity, Reading
from psddlogic.columns.parsing import as_text, is_empty, number_text, without_rounding
from psddlogic.columns.values import CellReader
from psddlogic.errors import DataError
from psddlogic.logic.text import quote_name


@dataclass(frozen=True)
class Values:
    """One column's cells as numbers: dates as seconds, truth values as 0 and 1, and text as a code for each value.

    Attributes:
        numbers: NaN where a cell is missing or blank.
        magnitudes: What `ROUNDING` is a share of: the absolute value, or more for a short float. 0 for NaN.
        exact: Gives the cells at some `rows` as fractions, for those too long for a float.
        rows: For each cell, its row in the batch, or -1 if it has been rewritten.
        offsets: For zoned times, the seconds by which they are ahead of UTC.
        texts: For text, the cell that each code stands for.
        scale: What the numbers are. Unlike its column's, it is never "ordered".
        unit: The unit or currency sign that the cells have, with # in the number's place.
    """

    numbers: Floats
    magnitudes: Floats
    exact: Callable[[Offsets], list[Fraction]] | None = None
    rows: Offsets | None = None
    offsets: Floats | None = None
    texts: Sequence[Any] = ()
    scale: Scale = "number"
    unit: str = ""

    @property
    def is_date(self) -> bool:
        """Whether the numbers are dates."""
        return self.scale == "date"

    @classmethod
    def of(cls, numbers: Floats, **more: Any) -> Values:
        """Values whose magnitudes are the usual ones."""
        magnitudes = np.abs(numbers)
        magnitudes[~np.isfinite(magnitudes)] = 0
        return cls(numbers, magnitudes, **more)

    def take(self, which: Selection) -> Values:
        """The values in some rows."""
        rows = None if self.rows is None else self.rows[which]
        offsets = None if self.offsets is None else self.offsets[which]
        return replace(self, numbers=self.numbers[which], magnitudes=self.magnitudes[which], rows=rows, offsets=offsets)

    def rewritten(self, flags: Flags, numbers: Floats | float) -> Values:
        """The values with other numbers in the flagged rows."""
        return replace(
            self,
            numbers=np.where(flags, numbers, self.numbers),
            magnitudes=np.where(flags, np.nan_to_num(np.abs(numbers)), self.magnitudes),
            rows=None if self.rows is None else np.where(flags, -1, self.rows),
        )

    def decimals(self) -> Floats:
        """The numbers, with those of a short float as a file would have them: 0.1, and not 0.10000000149."""
        with np.errstate(all="ignore"):
            ratio = np.nanmax(self.magnitudes / np.abs(self.numbers), initial=1)
        if not ratio > 2**20:
            return self.numbers
        return self.numbers.astype(np.float16 if ratio > 2**30 else np.float32).astype(str).astype(np.float64)

    def fraction(self, row: int) -> Fraction:
        """A cell as the decimal that it shows, less any last digits that are only rounding. NaN gives 0."""
        number = float(self.numbers[row])
        number = number if math.isfinite(number) else float(np.nan_to_num(number))
        is_long = EXACT_FLOATS <= abs(self.numbers[row]) < math.inf
        if is_long and self.exact and self.rows is not None and self.rows[row] >= 0:
            return self.exact(self.rows[row : row + 1])[0]
        if not number.is_integer() and (ratio := self.magnitudes[row] / abs(number)) > 2**20:  # A short float.
            return Fraction(str(np.float16(number) if ratio > 2**30 else np.float32(number)))
        if number.is_integer():
            return Fraction(int(number))
        if float(decimal := f"{number:.15g}") != number:  # It was computed, perhaps as a third.
            simple = Fraction(number).limit_denominator(1000)
            if abs(simple - Fraction(number)) <= ROUNDING * abs(number):
                return simple
        return Fraction(decimal)


@dataclass(frozen=True, eq=False)
class ValuedRows(Rows):
    """Rows over the abstraction of some rules, with the values of the columns in their theory atoms."""

    values: Mapping[str, Values]

    def take(self, which: Flags | Offsets) -> ValuedRows:
        """The rows that a mask or a list of positions picks."""
        rows = Rows.take(self, which)
        return ValuedRows(rows.literals, rows.n, {name: own.take(which) for name, own in self.values.items()})


def number_values(reading: Reading, cells: Cells, kind: Quantity) -> Values:
    """The values of a numeric column, given the nearest float to each of its cells."""
    values = Values.of(reading.numbers, offsets=reading.offsets, scale=kind.scale, unit=kind.unit)
    if values.magnitudes.max(initial=0) >= EXACT_FLOATS:
        values = replace(values, exact=partial(_exact, cells, kind), rows=np.arange(cells.n))
    stored = cells.data.dtype.type if isinstance(cells, Numbers) else None
    if isinstance(cells, Coded) and len(cells.values):
        stored = type(cells.values[0])
    if stored in (np.float32, np.float16):
        return replace(values, magnitudes=values.magnitudes * (float(np.finfo(stored).eps) / ROUNDING))
    return values


def _exact(cells: Cells, kind: Quantity, rows: Offsets) -> list[Fraction]:
    return [Fraction(str(kind.read(cell))) for cell in cells.pick(rows)]


def coded_values(columns: Sequence[tuple[CellReader, Cells, NDArray[Any]]], named: Mapping[str, int]) -> list[Values]:
    """The values of categorical columns, given their readers, cells and states, and the code of each named category.

    Equal values have one code in all of the columns.
    """
    texts: list[Any] = [None] * (max(named.values(), default=-1) + 1)
    for text, code in named.items():
        texts[code] = text
    plain = [cells for reader, cells, _ in columns if isinstance(cells, Numbers) and not reader.column.categories]
    if plain and len(plain) == len(columns) and _are_comparable(plain):
        distinct, codes = np.unique(np.concatenate([cells.data for cells in plain]), return_inverse=True)
        if distinct.dtype.kind == "f":
            is_new = _differ_from_previous(distinct)
            distinct, codes = distinct[is_new], (np.cumsum(is_new) - 1).take(codes)
        found: list[Floats] = list((codes + len(texts)).astype(np.float64).reshape(len(plain), -1))
        for numbers, own in zip(found, plain, strict=True):
            if (empty := own.empty()) is not None:
                numbers[empty] = np.nan
        texts += distinct.tolist()
    else:
        keys: dict[Hashable, int] = {}
        for kind in dict.fromkeys(reader.text for reader, _, _ in columns):
            keys = {kind.key(text): code for text, code in named.items()} | keys
        if "yes" in keys and "no" in keys:  # The rules show that these are truth values.
            keys = {1: keys["yes"], 0: keys["no"]} | keys
        found = [_codes(*column, named, keys, texts) for column in columns]
    return [Values.of(numbers, texts=texts) for numbers in found]


def _differ_from_previous(ascending: Floats) -> Flags:
    """Which floats differ from the one before by more than rounding. Only close neighbours need their digits."""
    differ = np.ones(len(ascending), np.bool_)
    with np.errstate(all="ignore"):
        close = np.flatnonzero(np.diff(ascending) <= 2e-14 * np.abs(ascending[1:]))
    pairs = zip(ascending[close].tolist(), ascending[close + 1].tolist(), strict=True)
    differ[close + 1] = [without_rounding(low) != without_rounding(high) for low, high in pairs]
    return differ


def _are_comparable(columns: Sequence[Numbers]) -> bool:
    """Whether the numbers keep their values in one array. A short float would gain digits, and a long integer lose."""
    kinds = {cells.data.dtype for cells in columns}
    if not kinds.isdisjoint(map(np.dtype, (np.float32, np.float16))):
        return False
    whole = (cells.data for cells in columns if cells.data.dtype.kind in "iu")
    return len(kinds) == 1 or all(
        max(int(data.max(initial=0)), -int(data.min(initial=0))) < EXACT_FLOATS for data in whole
    )


def _codes(
    reader: CellReader,
    cells: Cells,
    states: NDArray[Any],
    named: Mapping[str, int],
    keys: dict[Hashable, int],
    texts: list[Any],
) -> Floats:
    """Each cell's code. New values are added to `keys` and `texts`."""
    column, kind, coded = reader.column, reader.text, cells.coded()

    def code_of(value: object) -> float:
        if is_empty(value):
            return math.nan
        if named and (text := kind.text(value)) in named:
            return named[text]
        if (code := keys.setdefault(kind.key(value), len(texts))) == len(texts):
            texts.append(value)
        return code

    codes = coded.spread(np.array(list(map(code_of, coded.values)), np.float64), np.nan)
    if not column.categories:
        return codes
    own = np.array([*(named[category] for category in column.categories), math.nan])
    is_named = (states >= 0) & (states < len(column.categories))
    return np.where(is_named, own.take(states, mode="clip"), codes)


def require_one_scale(values: Mapping[str, Values]) -> None:
    """Raise unless some numeric columns that are compared with each other hold one kind of value."""
    names = {column.scale: name for name, column in values.items() if not np.isnan(column.numbers).all()}
    if len(names) > 1 and names.keys() != {"time", "duration"}:
        (scale, name), (other_scale, other), *_ = sorted(names.items())
        raise DataError(
            f"Column {name!r} holds {scale}s and column {other!r} holds {other_scale}s, so "
            f"the rules cannot compare them. If both are of one kind, "
            f"declare it, as in {scale}({quote_name(name)}, {quote_name(other)})."
        )


def require_one_unit(values: Mapping[str, Values]) -> None:
    """Raise if some columns that are added up or compared as they stand have different units."""
    names = {"".join(column.unit.replace("#", "").split()): name for name, column in values.items() if column.unit}
    if len(names) > 1:
        (unit, name), (other_unit, other), *_ = names.items()
        raise DataError(
            f"Column {name!r} is in {unit} and column {other!r} in {other_unit}, so the rules cannot compare them as "
            "they stand. Multiply one by a factor in the rule."
        )


def value_text(column: Column, values: Values, number: float) -> str:
    """One of a column's `numbers` for a message: a number, an ISO date, a truth value or quoted text."""
    if math.isnan(number):
        return "empty"
    if column.kind == "boolean":
        return str(int(number))
    if column.kind == "categorical":
        cell = values.texts[int(number)]
        return as_text(cell) if isinstance(cell, int | float | np.number) else f'"{as_text(cell)}"'
    if values.is_date or column.scale == "date":
        return iso_text(number)
    if {values.scale, column.scale} & {"time", "duration"} and math.isfinite(number):
        return clock_text(number)
    is_whole = isinstance(number, int) or (number % 1 == 0 and abs(number) < EXACT_FLOATS)
    return number_text(int(number) if is_whole else float(f"{number:.15g}"))


def shortest_decimals(numbers: Floats, errors: Floats) -> Floats:
    """For each number, the decimal of fewest places that lies within its error."""
    found, pending = numbers.copy(), np.flatnonzero(np.isfinite(numbers))
    for places in range(16):
        rounded = np.round(numbers[pending], places)
        near = np.abs(rounded - numbers[pending]) <= errors[pending]
        near &= np.abs(rounded) < 10.0 ** (15 - places)  # More digits than these are the float's own.
        found[pending[near]], pending = rounded[near] + 0.0, pending[~near]  # Adding zero turns -0.0 into 0.0.
        if not len(pending):
            break
    return found
