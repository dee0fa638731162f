"""Tables, whatever holds them, and the batches of rows in which they are read."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from psddlogic.arrays import Words
from psddlogic.columns.cells import Cells, Coded, Stored
from psddlogic.columns.kinds.base import Stated
from psddlogic.columns.parsing import fold_text
from psddlogic.columns.shapes import Shapes
from psddlogic.errors import ArgumentError, DataError, listing, suggestion

if TYPE_CHECKING:
    import pandas as pd

    from psddlogic.logic.schema import Schema


ABSENT = -1  # The position of an optional column that the table lacks.


def numbered_names(width: int) -> tuple[str, ...]:
    """The names of columns that have none of their own."""
    return tuple(f"x{number}" for number in range(1, width + 1))


class Table(ABC):
    """Named columns of the user's data, which can be read any number of times, a batch of rows at a time."""

    names: tuple[str, ...]
    has_names = True
    has_index = False  # Whether rows carry labels that results should keep.
    label = "the data"
    is_text = False  # Whether every cell arrives as text, as in a CSV file.
    is_partition = False  # Whether it is a part of a Dask data frame on a worker, which cannot see the other parts.
    stated = Stated()
    optional: frozenset[str] = frozenset()  # The names of columns that it may lack.
    wanted: Mapping[str, str] = MappingProxyType({})  # The columns that the caller reads, each with its `Column.kind`.
    notes: tuple[str, ...] = ()  # Remarks for the user on how it was read. Complete only after a whole pass.

    @abstractmethod
    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Batch]:
        """The rows in order, in at least one batch. Batches may hold more than the columns asked for."""

    def all_lines(self) -> Iterator[int] | None:
        """The line on which each row starts, or None if the table has no lines."""
        return None

    def locate(self, row: int) -> str:
        """Where the row at a position is, for a message: "line 7 of data.csv"."""
        line = next(islice(self.all_lines() or (), row, None), None)
        return f"line {line} of {self.label}" if line else f"row {row} of {self.label}"

    def require_copyable(self, as_parquet: bool = False) -> None:
        """Raise if the batches lack something that the table holds, so that a copy of them would lose it."""
        return

    def for_columns(self, schema: Schema, quiet: bool) -> Self:
        """This table, prepared for reading the schema's columns. Unless `quiet`, its notes come as warnings."""
        table = self._copy()
        table.optional = self.optional | {column.name for column in schema.columns if column.declared.optional}
        table.wanted = {column.name: column.kind for column in schema.columns}
        return table

    def _copy(self) -> Self:
        """A table with the same rows, which shares what is known of them."""
        table = copy.copy(self)
        table.shapes, table.n_unusual = self.shapes, self.n_unusual
        return table

    @property
    def whole(self) -> Table:
        """The table that this one is a part of, or else itself."""
        return self

    @cached_property
    def shapes(self) -> dict[str, Shapes]:
        """By name, the shapes of the columns that have been surveyed, for all batches to agree on."""
        return {}

    @cached_property
    def n_unusual(self) -> Counter[str]:
        """By name, the cells that did not fit their column's format."""
        return Counter()

    def with_day_first(self, day_first: bool | None) -> Self:
        """This table, with the order of day and month stated for all of its columns, or left to their cells."""
        if not isinstance(day_first, bool | np.bool_ | None):
            raise ArgumentError(f"day_first must be True or False, not {day_first!r}.")
        table = self._copy()
        table.stated = self.stated._replace(day_first=None if day_first is None else bool(day_first))
        return table

    def named(self, names: Sequence[str]) -> Self:
        """This table, with names for its unnamed columns."""
        if len(names) != len(self.names):
            raise DataError(
                f"Expected {len(names)} columns ({listing(names)}), but {self.label} has {len(self.names)}."
            )
        table = copy.copy(self)
        table.names, table.has_names, table._exact = tuple(names), True, _positions(names)
        table.shapes, table.n_unusual = {}, Counter()
        return table

    def matches(self, names: Sequence[str]) -> dict[str, list[int]]:
        """The columns that could have each name. An exact name comes first, then one in other case or spacing."""
        exact = self._exact
        found = {name: exact[name] for name in names if name in exact}
        if loose := [name for name in names if name not in found]:
            for key in (str.strip, fold_text):
                taken = {position for positions in found.values() for position in positions}
                similar, wanted = _positions(map(key, self.names)), _positions(map(key, loose))
                for name in loose:
                    free = [position for position in similar.get(key(name), ()) if position not in taken]
                    if free and len(wanted[key(name)]) == 1:
                        found[name] = free
                loose = [name for name in loose if name not in found]
        return found

    def find(self, names: Sequence[str]) -> list[int]:
        """The positions of columns. Raises unless each name matches exactly one, or is optional and `ABSENT`."""
        found = {name: [ABSENT] for name in self.optional} | self.matches(names)
        if absent := [name for name in names if name not in found]:
            raise DataError(self._absent_message(absent))
        for name, positions in found.items():
            if len(positions) > 1:
                raise DataError(
                    f"Columns {listing(position + 1 for position in positions)} of {self.label} could "
                    f"each be {name!r}. Give them different names.{self.header_advice([name])}"
                )
        return [found[name][0] for name in names]

    def present(self, names: Sequence[str] | None) -> list[int]:
        """The positions of those of some columns that it has."""
        return [position for position in self.find(names or ()) if position != ABSENT]

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        return _positions(self.names)

    def _absent_message(self, names: Sequence[str]) -> str:
        if not self.names:
            return "The data is empty: it has no columns."
        subject = "is no column" if len(names) == 1 else "are no columns"
        value = next((name for name in names if self.wanted.get(name) == "categorical"), None)
        if "-" in names[0] and any(part in self._exact for part in names[0].split("-")):
            hint = " For a subtraction, put a space on each side of the minus."
        else:
            hint = suggestion(names[0], map(str.strip, self.names))
        return (
            f"There {subject} {listing(map(repr, names))} in {self.label}, whose columns are "
            f"{listing((repr(name[:60]) for name in self.names), 8)}."
            + hint
            + (f' If {value} is a value, put it in quotes: "{value}".' if value else "")
            + self.header_advice(names)
        )

    def header_advice(self, wanted: Sequence[str]) -> str:
        """A sentence to append to a message about names, if the header itself looks wrong."""
        return ""

    def __repr__(self) -> str:
        return f"<Table of {self.label}: {listing(self.names)}>"


class Batch(Table):
    """A table of `n` rows in memory, perhaps the part of `origin` that begins at row `start`."""

    n: int
    start = 0
    origin: Table | None = None

    @abstractmethod
    def load(self, position: int) -> Cells:
        """The column at a position."""

    def cells(self, position: int) -> Cells:
        """The column at a position, or an empty one if that is `ABSENT`."""
        if position == ABSENT:
            return Coded(np.full(self.n, -1, np.int8), ())
        cells = self._stored.get(position) or self.load(position)
        if isinstance(cells, Stored):  # It keeps what has been worked out from it.
            self._stored[position] = cells
        return cells

    @cached_property
    def _stored(self) -> dict[int, Stored]:
        return {}

    def column_label(self, position: int) -> str:
        """What messages call the column at a position."""
        return f"column {self.names[position]!r} of {self.label}"

    @abstractmethod
    def frame(self) -> pd.DataFrame:
        """The batch in pandas, with every cell as it was given."""

    def row_index(self) -> pd.Index[Any]:
        """The labels for results: the rows' own, or else their positions in the whole table."""
        import pandas as pd

        return self.frame().index if self.has_index else pd.RangeIndex(self.start, self.start + self.n)

    def matrix(self, positions: Sequence[int]) -> NDArray[Any] | None:
        """Some columns as one array of numbers, if they are stored row by row."""
        return None

    def packed(self, positions: Sequence[int]) -> Words | None:
        """The rows in which each of some columns is true, if they are stored as bits and no cell is empty."""
        return None

    def is_declared_categorical(self, position: int) -> bool:
        """Whether a column's type says that its values are categories."""
        return False

    @property
    def whole(self) -> Table:
        """The table that this one is a part of, or else itself."""
        return self.origin or self

    def within(self, origin: Table, start: int) -> Self:
        """This batch, marked as a part of a larger table."""
        self.origin, self.start, self.label = origin, start, origin.label
        self.optional = origin.optional
        return self

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Batch]:
        """This batch alone."""
        yield self

    def all_lines(self) -> Iterator[int] | None:
        """The line on which each row starts, or None if the table has no lines."""
        lines = self.origin.all_lines() if self.origin else None
        return lines and islice(lines, self.start, self.start + self.n)

    def locate(self, row: int) -> str:
        """Where the row at a position is, for a message: "line 7 of data.csv"."""
        return self.origin.locate(self.start + row) if self.origin else super().locate(row)

    def header_advice(self, wanted: Sequence[str]) -> str:
        """A sentence to append to a message about names, if the header itself looks wrong."""
        return self.origin.header_advice(wanted) if self.origin else ""

    def values(self, name: str, rows: ArrayLike) -> list[Any]:
        """The cells of a column in some rows, as they were given. An empty one is None."""
        return self.cells(self.find([name])[0]).pick(np.asarray(rows, np.intp))


def _positions(names: Iterable[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        positions.setdefault(name, []).append(position)
    return positions
