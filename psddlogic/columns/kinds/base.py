"""What every kind of quantity can do: recognise its cells, settle their format, read them and write them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets
from psddlogic.columns.cells import Cells, Coded, Numbers, Stored, to_numpy
from psddlogic.columns.column import Column, Scale
from psddlogic.columns.parsing import NumberMarks
from psddlogic.columns.piecewise import Density
from psddlogic.columns.shapes import Shapes

TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # In a second.

Writer: TypeAlias = Callable[[float, float], object]  # From a number and its offset from UTC, or NaN, to a cell.


class Stated(NamedTuple):
    """What the user or a file's layout says of all the columns of a table."""

    marks: NumberMarks = NumberMarks(".")
    day_first: bool | None = None
    writes_comma: bool = False  # The decimal mark for a column that shows none.


class Reading(NamedTuple):
    """Each cell's number, or NaN if it was not read. For zoned times, `offsets` has the seconds ahead of UTC."""

    numbers: Floats
    offsets: Floats | None = None


class Doubt(NamedTuple):
    """Why a whole column cannot be read: it has cells of a `shape`, of which `reason` is said."""

    shape: str
    reason: str


class Examples(NamedTuple):
    """What a column's cells look like: its commonest ones, their Python type, and its type in pandas if it has one."""

    cells: Sequence[Any]
    cell_type: type
    dtype: Any


class Quantity(ABC):
    """A kind of column whose values are numbers on one scale. An instance also knows one column's format.

    Two cells are equal if their numbers are.
    """

    scale: ClassVar[Scale]  # Also the name of the shape that its cells have.
    expectation: ClassVar[str]  # What a cell must be, for messages.
    unit: str = ""  # A unit or currency sign that its cells have, with # in the number's place.

    @classmethod
    @abstractmethod
    def of(cls, column: Column, stated: Stated) -> Self:
        """The kind with what is declared or stated of its format."""

    @abstractmethod
    def shapes(self, cells: Cells) -> dict[str, Flags]:
        """For each shape of this kind, which of some filled cells have it."""

    @abstractmethod
    def read_all(self, cells: Cells) -> Reading:
        """The cells that can be read together. The others are left to `read`."""

    @abstractmethod
    def read(self, cell: object) -> float | None:
        """A cell's number, or None if it has none. Raises if it could be either of two."""

    @abstractmethod
    def writer(self, examples: Examples) -> Writer:
        """What writes numbers as a column's other cells are written. It gives None for one that no cell can hold."""

    @abstractmethod
    def stored_type(self, cells: Cells) -> tuple[str, str | None]:
        """The `Density.dtype` in which to give such cells back, and the name of their zone if their type has one."""

    @staticmethod
    @abstractmethod
    def array(density: Density, numbers: Floats) -> Any:
        """Numbers as a column of pandas, in the density's type or in a wider one if they need it."""

    def needs_format(self, cells: Cells) -> bool:
        """Whether the meaning of some cells, which `read_all` left, depends on the others in their column."""
        return False

    def is_settled_by(self, shapes: Shapes, cells: Cells) -> bool:
        """Whether the shapes of only a part of the column are enough to read those cells."""
        return False

    def fitted(self, shapes: Shapes) -> Self:
        """The kind with the format that a column's shapes show."""
        return self

    def doubt(self, shapes: Shapes, name: str) -> Doubt | None:
        """What a column's shapes leave in doubt even when this kind is fitted to them."""
        return None

    def format(self, shapes: Shapes) -> str | None:
        """The format, for `describe`."""
        return None


def stored_seconds(cells: Stored, unit: str) -> tuple[Numbers, Floats]:
    """The whole seconds of an Arrow array that counts in a unit, and the fractions of a second."""
    ticks = to_numpy(cells.array.view(f"int{cells.array.type.bit_width}")).astype(np.int64)
    whole = ticks // TICKS[unit]
    return Numbers(whole, cells.empty()), (ticks - whole * TICKS[unit]) / TICKS[unit]


def candidates(cells: Cells, is_likely: Flags) -> tuple[Offsets, Coded]:
    """The rows and cells that are worth reading one by one: likely text, and Python's other objects."""
    if isinstance(cells, Coded):
        is_likely = is_likely | ~cells.matching("(?s).*")
    rows = np.flatnonzero(is_likely)
    return rows, cells.take(rows).coded().compact()


def in_rows(n: int, rows: Offsets, cells: Coded, by_value: Mapping[str, Flags]) -> dict[str, Flags]:
    """The shapes of `n` cells, given those of the values of the candidates in some rows."""
    flags = {shape: np.zeros(n, np.bool_) for shape in by_value}
    for shape, has_shape in by_value.items():
        flags[shape][rows] = cells.spread(has_shape, False)
    return flags
