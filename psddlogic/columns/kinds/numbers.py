"""Numbers, with a decimal point or comma, perhaps in groups of thousands, and perhaps with a unit or currency."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np

from psddlogic.arrays import EXACT_FLOATS, Flags, Floats
from psddlogic.columns.cells import Cells, Coded, Numbers, Stored, from_arrow
from psddlogic.columns.column import Column
from psddlogic.columns.histogram import LARGEST_WHOLE
from psddlogic.columns.kinds.base import Doubt, Examples, Quantity, Reading, Stated, Writer, candidates, in_rows
from psddlogic.columns.parsing import COMMA, POINT, STATED_MARKS, UNSURE, NumberMarks, as_number, fold_text, number_text
from psddlogic.columns.piecewise import Density
from psddlogic.columns.shapes import DECISIVE, Shapes
from psddlogic.errors import DataError, option

_DIGITS = r"\d{1,15}"  # A float holds so many exactly.
_PLAIN = {".": rf"-?{_DIGITS}(?:\.\d+)?", ",": rf"-?{_DIGITS}(?:,\d+)?", "": f"-?{_DIGITS}"}  # By decimal mark.
_AMOUNT = r"\d(?:[\d.,'\s]*\d)?"
_PREFIXED = re.compile(rf"([-+(]?)((?:[A-Z]{{0,2}}[$€£¥₹]|[A-Z]{{3}}(?=\s))\s?)([-+]?{_AMOUNT})(\)?)")
_SUFFIXED = re.compile(
    rf"([-+]?{_AMOUNT})((?!st$|nd$|rd$|th$|k$|bn$|[A-Z]$)\s?(?:[^\W\d_]|[%°$€£¥₹])[^\d\s.,:+-]{{0,7}}[23.]?)"
)
_MAY_BE_NUMBER = (
    r"[-+(]?(?:[A-Z]{0,2}(?:\$|[^ -~])|[A-Z]{3}\s)?\s?[-+]?[.,]?(?:\d[^@]{0,32}|\d+)|(?i:[-+]?inf(?:inity)?)"
)
_UNIT = "unit "  # The shape of a number with a unit is this, and then the unit with # for the number.
_PLACES = re.compile(r"-?\d+(?:[.,](\d+))?")


def _mark_patterns(mark: str, other: str) -> tuple[str, str]:
    """The numbers in which a mark could be decimal or not, and those that may show it to be the decimal one."""
    return rf"[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}", rf".*[{mark}]\d+(?:[eE].*)?|.*[{other}].*[{other}]\d+"


def split_unit(text: str) -> tuple[str, str]:
    """A number's own text, and its unit with # in the number's place: "$#" or "# kg". Brackets mean a minus."""
    if (match := _PREFIXED.fullmatch(text)) and (match[1] == "(") == (match[4] == ")"):
        return match[1].replace("(", "-") + match[3], match[2] + "#"
    if match := _SUFFIXED.fullmatch(text):
        return match[1], "#" + match[2]
    return text, ""


def _same_unit(unit: str) -> str:
    return "".join(unit.split()).removesuffix(".")


@dataclass(frozen=True)
class NumberKind(Quantity):
    """Numbers. `unit` has # in the number's place. `learned` is the format of the table that a model learned."""

    marks: NumberMarks = POINT
    unit: str = ""
    writes_comma: bool = False
    learned: str | None = None

    scale = "number"
    expectation = "a number"

    @classmethod
    def of(cls, column: Column, stated: Stated) -> Self:
        """The kind with the table's marks, and a model's unit."""
        unit = (column.learned_format or "#").replace("#,#", "#")
        return cls(stated.marks, "" if unit == "#" else unit, stated.writes_comma, column.learned_format)

    def shapes(self, cells: Cells) -> dict[str, Flags]:
        """A number may be a "fraction", "long" or "padded" with zeros, show a "point" or a "comma", or have a unit."""
        if isinstance(cells, Stored) and not cells.is_text:
            return {"number": np.zeros(cells.n, np.bool_)}
        numbers = NumberKind().read_all(cells).numbers
        flags = {"number": ~np.isnan(numbers), "fraction": numbers != np.floor(numbers)}
        flags["long"] = (np.abs(numbers) > LARGEST_WHOLE) & np.isfinite(numbers)
        if isinstance(cells, Numbers):
            return flags | {"long": flags["long"] & (cells.data.dtype.kind != "f")}
        flags |= _spelling_shapes(cells, ".", ",")
        if not flags["number"].all():
            is_likely = ~flags["number"] & cells.matching(_MAY_BE_NUMBER) & ~cells.matching(r".*\d[-/:]\d.*")
            rows, unusual = candidates(cells, is_likely)
            for shape, has_shape in in_rows(cells.n, rows, unusual, _unusual_shapes(unusual.values)).items():
                flags.setdefault(shape, has_shape.copy())[rows] = has_shape[rows]
        return {shape: has_shape & flags["number"] for shape, has_shape in flags.items()}

    def read_all(self, cells: Cells) -> Reading:
        """The stored numbers, and those in text with no more than a decimal mark."""
        mark = self.marks.decimal
        if isinstance(cells, Numbers):
            return Reading(cells.floats())
        if isinstance(cells, Stored) and not cells.is_text:
            return Reading(np.full(cells.n, np.nan))
        if isinstance(cells, Stored) and not cells.repeats():
            return Reading(_cast(cells, mark))
        coded, is_plain = cells.coded(), re.compile(_PLAIN[mark], re.ASCII).fullmatch
        numbers = [
            float(value.replace(",", ".")) if isinstance(value, str) and is_plain(value) else _if_short(value)
            for value in coded.values
        ]
        return Reading(coded.spread(np.array(numbers, np.float64), np.nan))

    def read(self, cell: object) -> float | None:
        """A cell's number. Whole numbers are exact."""
        if self.unit and isinstance(cell, str):
            text, unit = split_unit(cell.strip())
            cell = text if _same_unit(unit) == _same_unit(self.unit) else cell
        return as_number(cell, self.marks)

    def needs_format(self, cells: Cells) -> bool:
        """Whether some cell may have a unit, or a mark that is not stated."""
        return _has_units(cells) or (not self.marks.thousands and bool(cells.matching(r".*[.,]\d+(?:[eE].*)?").any()))

    def is_settled_by(self, shapes: Shapes, cells: Cells) -> bool:
        """Whether many cells show one mark. A unit must be shared by the whole column."""
        return max(shapes["point"], shapes["comma"]) >= DECISIVE and not _has_units(cells)

    def fitted(self, shapes: Shapes) -> Self:
        """The kind with the mark that nearly all cells show, and the unit that most have."""
        marks = self.marks
        if not marks.thousands and (shapes["point"] or shapes["comma"]):
            shown = shapes.winner("point", "comma")
            marks = STATED_MARKS["."] if shown == "point" else COMMA if shown else UNSURE
        elif not marks.thousands and "#,#" in (self.learned or ""):
            marks = COMMA
        units = (shape for shape in _units(shapes) if shapes.are_most(shape, "number"))
        unit = self.unit or next((split_unit(shapes.examples[shape])[1] for shape in units if shapes.is_whole), "")
        writes_comma = marks.decimal == "," or (self.writes_comma and not shapes["point"])
        return replace(self, marks=marks, unit=unit, writes_comma=writes_comma)

    def doubt(self, shapes: Shapes, name: str) -> Doubt | None:
        """A mark before three digits that the column does not explain."""
        for mark in ".,":
            if shapes[shape := f"1{mark}234"] and mark not in self.marks:
                advice = f"State a file's decimal mark with {option('read_table(decimal=)')}, or write plain numbers."
                return Doubt(shape, f"whose {mark!r} could be a decimal mark or separate thousands. {advice}")
        return None

    def n_readable(self, shapes: Shapes) -> int:
        """The numbers that have no unit, or the column's."""
        return shapes["number"] - sum(
            shapes[shape] for shape in _units(shapes) if shape != _UNIT + _same_unit(self.unit)
        )

    def is_whole(self, shapes: Shapes) -> bool:
        """Whether all of a column's numbers are whole."""
        return not shapes["fraction"] and not shapes[f"fraction if {self.marks.decimal}"]

    def format(self, shapes: Shapes) -> str | None:
        """The unit, and the decimal mark if it is a comma: "$#" or "#,# kg"."""
        number = "#,#" if self.marks.decimal == "," and not self.is_whole(shapes) else "#"
        return (self.unit or "#").replace("#", number) if self.unit or number != "#" else None

    def writer(self, examples: Examples) -> Writer:
        """Text gets the column's mark and unit, and the decimal places that all of its numbers show."""
        texts = (split_unit(str(cell))[0] for cell in examples.cells)
        shown = {len(match[1] or "") for text in texts if (match := _PLACES.fullmatch(text))}
        places = shown.pop() if len(shown) == 1 and shown != {3} else 0

        def write(number: float, offset: float) -> object:
            if issubclass(examples.cell_type, str):
                return self._text(number, places)
            if issubclass(examples.cell_type, Decimal):
                return Decimal(number_text(number))
            return float(number) if issubclass(examples.cell_type, float) and float(number) == number else number

        return write

    def _text(self, number: float, places: int) -> str:
        whole, _, fraction = number_text(number).partition(".")
        if whole[-1].isdigit() and "e" not in whole + fraction:
            fraction = fraction.ljust(places, "0")
        mark = "," if self.writes_comma or self.marks.decimal == "," else "."
        if len(fraction) == 3 and mark != self.marks.decimal:  # It could be read as thousands.
            fraction += "0"
        return (self.unit or "#").replace("#", f"{whole}{mark}{fraction}" if fraction else whole)

    def stored_type(self, cells: Cells) -> tuple[str, str | None]:
        """Text counts as whole numbers until its values show otherwise."""
        if isinstance(cells, Stored):
            return "int64", None
        types = {cells.data.dtype.type} if isinstance(cells, Numbers) else set(map(type, cells.values))
        if types <= {np.float32, np.float16}:
            return "float32", None
        return "float64" if any(issubclass(kind, float | np.floating) for kind in types) else "int64", None

    @staticmethod
    def array(density: Density, numbers: Floats) -> Any:
        """Integers stay so beside empty cells."""
        import pandas as pd

        if density.dtype != "int64":
            return numbers.astype(density.dtype, copy=False)
        with np.errstate(invalid="ignore"):
            whole = numbers.astype(np.int64)
        others = whole != numbers
        if not others.any():
            return whole
        return pd.arrays.IntegerArray(whole, others) if np.isnan(numbers[others]).all() else numbers


def _units(shapes: Shapes) -> list[str]:
    return [shape for shape in shapes.counts if shape.startswith(_UNIT)]


def _if_short(value: object) -> float:
    """A number of Python's that a float holds exactly, or else NaN."""
    return value if isinstance(value, int | float) and abs(value) < EXACT_FLOATS else math.nan


def _has_units(cells: Cells) -> bool:
    return any(isinstance(value, str) and split_unit(value.strip())[1] for value in cells.coded().values)


def _cast(cells: Stored, mark: str) -> Floats:
    """The plain numbers in some text. Most columns have nothing else, and need no pattern to pick those out."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if not any(cells.contains(other) for other in ".," if other != mark):
        with suppress(pa.ArrowInvalid):
            texts = pc.replace_substring(cells.without_empty, ",", ".") if mark == "," else cells.without_empty
            texts[:100].cast("float64")  # Arrow is slow to refuse many cells.
            numbers = NumberKind().read_all(from_arrow(texts.cast("float64"))).numbers
            numbers[np.abs(numbers) >= EXACT_FLOATS] = np.nan  # They may have been rounded.
            return numbers
    numbers, is_plain = np.full(cells.n, np.nan), cells.matching(_PLAIN[mark])
    texts = pc.replace_substring(cells.take(is_plain).trimmed, ",", ".")
    numbers[is_plain] = NumberKind().read_all(from_arrow(texts.cast("float64"))).numbers
    return numbers


def _spelling_shapes(cells: Cells, mark: str, other: str) -> dict[str, Flags]:
    """What the text of some numbers shows about one mark, and which of them begin with a needless zero."""
    is_open, may_show = map(cells.matching, _mark_patterns(mark, other))
    is_grouped = cells.matching(rf".*[{mark}].*[{mark}]\d+") if may_show.any() else may_show
    shapes = {f"1{mark}234": is_open, "point" if mark == "." else "comma": may_show & ~is_open & ~is_grouped}
    return shapes | {"padded": cells.matching(r"0\d+")}


def _unusual_shapes(values: Sequence[Any]) -> dict[str, Flags]:
    """The shapes of some values that are no plain numbers."""
    pairs = [split_unit(value.strip()) if isinstance(value, str) else (value, "") for value in values]
    bare = Coded.each([fold_text(v).lstrip("\N{MINUS SIGN}") if isinstance(v, str) else v for v, _ in pairs])
    flags = _spelling_shapes(bare, ".", ",") | _spelling_shapes(bare, ",", ".")
    is_open = flags["1.234"] | flags["1,234"]
    numbers = [_number_if_any(value) for value in bare.values]
    flags["number"] = np.array([number is not None for number in numbers], np.bool_) | is_open
    flags["fraction"] = np.array([bool(number and number % 1 > 0) for number in numbers], np.bool_) & ~is_open
    flags["long"] = np.array([type(number) is int and abs(number) > LARGEST_WHOLE for number in numbers], np.bool_)
    flags["point"] |= flags["1,234"] & np.array([unit in ("$#", "£#") for _, unit in pairs], np.bool_)
    for mark in ".,":
        flags[f"fraction if {mark}"] = flags[f"1{mark}234"] & ~bare.matching(".*000")
    units = np.array([_same_unit(unit) for _, unit in pairs], object)
    flags["joined to letters"] = np.array([unit[:1] == "#" and unit[1:2].isalpha() for _, unit in pairs], np.bool_)
    return flags | {_UNIT + unit: units == unit for unit in set(units[flags["number"]]) if unit}


def _number_if_any(value: object) -> float | None:
    with suppress(DataError):
        return as_number(value)
    return None
