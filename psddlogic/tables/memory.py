"""The batches that data frames, Arrow tables, arrays and lists make."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from psddlogic.columns.cells import Cells, Coded, Numbers, from_arrow, from_list, from_numpy, from_pandas
from psddlogic.errors import DataError
from psddlogic.files import library_errors
from psddlogic.tables.table import ABSENT, Batch, numbered_names

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

TextEdit: TypeAlias = tuple[NDArray[Any], Coded]  # Some rows, and their new cells in one column.

UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")  # How pandas and Dask name such an index in a file.


def pandas_columns(schema: pa.Schema) -> dict[str, dict[str, Any]]:
    """By name, pandas' description of each column, if pandas made the Arrow table."""
    columns = (schema.pandas_metadata or {}).get("columns", ())
    return {column.get("field_name", column.get("name")): column for column in columns}


class FrameBatch(Batch):
    """A pandas data frame."""

    has_index = True

    def __init__(self, data: pd.DataFrame) -> None:
        self.data, self.n = data.copy(deep=False), len(data)  # Later edits by the user do not reach it.
        self.names = tuple(map(str, data.columns.tolist()))

    def stored(self, position: int) -> Any:
        """A column's array. On a wide frame, making a Series of each column would take half of all the time."""
        shortcut = getattr(type(self.data), "_get_column_array", None)
        return shortcut(self.data, position) if shortcut else self.data.iloc[:, position].values

    def load(self, position: int) -> Cells:
        """The column at a position."""
        array = self.stored(position)
        if isinstance(array, np.ndarray) and array.dtype.kind in "biuf":
            return from_numpy(array)
        return from_pandas(self.data.iloc[:, position], self.column_label(position))

    def matrix(self, positions: Sequence[int]) -> NDArray[Any] | None:
        """Some columns as one array of numbers, if they are stored row by row."""
        first = self.stored(positions[0])
        if not isinstance(first, np.ndarray) or first.flags.contiguous or self.data.dtypes.nunique() > 1:
            return None
        return ArrayBatch(self.data.to_numpy()).matrix(positions)

    def is_declared_categorical(self, position: int) -> bool:
        """Whether a column's type says that its values are categories."""
        stored = self.stored(position)
        kind = getattr(getattr(stored, "dtype", None), "pyarrow_dtype", None)
        return hasattr(stored, "categories") or hasattr(kind, "index_type")

    def locate(self, row: int) -> str:
        """Where the row at a position is, with its labels if the index has several levels."""
        labels = f" ({', '.join(map(str, self.data.index[row]))})" if self.data.index.nlevels > 1 else ""
        return super().locate(row) + labels

    def frame(self) -> pd.DataFrame:
        """The data frame itself."""
        return self.data


class ArrayBatch(Batch):
    """A two-dimensional NumPy array, masked or not."""

    has_names = False

    def __init__(self, data: NDArray[Any]) -> None:
        self.data, self.n, self.names = data, len(data), numbered_names(data.shape[1])

    def load(self, position: int) -> Cells:
        """The column at a position."""
        return from_numpy(self.data[:, position])

    def matrix(self, positions: Sequence[int]) -> NDArray[Any] | None:
        """Some columns as one array of numbers, if they are stored row by row."""
        if self.data.dtype.kind not in "biuf" or self.data.flags.f_contiguous:
            return None
        whole = list(positions) == list(range(len(self.names)))
        return self.data if whole else self.data.take(positions, axis=1)

    def frame(self) -> pd.DataFrame:
        """The array in pandas. A column with masked cells gets a type that can be empty."""
        import pandas as pd

        frame = pd.DataFrame(np.ma.getdata(self.data), columns=list(self.names))
        if np.ma.is_masked(self.data):
            from psddlogic.tables.series import nullable

            for position, masked in enumerate(np.ma.getmaskarray(self.data).T):
                if masked.any():
                    frame.isetitem(position, nullable(frame.iloc[:, position]).mask(masked).array)
        return frame


class ArrowBatch(Batch):
    """An Arrow table. `replaced` has the columns that were edited or that Arrow cannot hold, by position."""

    coded_text: Collection[str] = ()  # Columns that are dictionaries only because those are quicker to read.

    def __init__(self, data: pa.Table, replaced: Mapping[int, pd.Series[Any]] | None = None) -> None:
        self.data, self.n, self.names = data, data.num_rows, tuple(data.schema.names)
        self.replaced = replaced or {}

    @cached_property
    def _pandas_columns(self) -> dict[str, dict[str, Any]]:
        return pandas_columns(self.data.schema)

    def load(self, position: int) -> Cells:
        """The column at a position."""
        if position in self.replaced:
            return from_pandas(self.replaced[position])
        with self._converting(position):
            cells = from_arrow(self.data.column(position), self.column_label(position))
        if isinstance(cells, Numbers) and self.is_declared_categorical(position):
            return cells.coded().compact()  # Unused values would pass for declared ones.
        return cells

    def is_declared_categorical(self, position: int) -> bool:
        """Whether a column's type says that its values are categories. Parquet keeps that type only for text."""
        if self.names[position] in self.coded_text:
            return False
        described = self._pandas_columns.get(self.names[position], {})
        return hasattr(self.data.field(position).type, "index_type") or described.get("pandas_type") == "categorical"

    def series(self, position: int) -> pd.Series[Any]:
        """A column in pandas. Integers and Booleans stay so beside empty cells."""
        from psddlogic.tables.series import from_arrow_column

        if position in self.replaced:
            return self.replaced[position]
        with self._converting(position):
            return from_arrow_column(self.data.column(position), self._pandas_columns.get(self.names[position], {}))

    def _converting(self, position: int) -> AbstractContextManager[None]:
        """Arrow holds values that Python cannot, and finds damaged text only when it converts it."""
        field = self.data.field(position)
        return library_errors(DataError, f"Cannot read column {field.name!r} ({field.type}) of {self.label}")

    def frame(self) -> pd.DataFrame:
        """The table in pandas."""
        from psddlogic.tables.series import assemble

        frame = assemble(self.names, list(map(self.series, range(len(self.names)))), self.n)
        if levels := [name for name in self.names if name.startswith(UNNAMED_INDEX)]:
            frame = frame.set_index(levels).rename_axis([None] * len(levels))
        labels = (self.data.schema.pandas_metadata or {}).get("column_indexes", ())
        if [level.get("numpy_type") for level in labels] == ["int64"]:
            frame = frame.rename(columns=lambda name: int(name) if name.removeprefix("-").isdecimal() else name)
        return frame


class ListBatch(Batch):
    """Columns that are lists of Python objects."""

    def __init__(self, names: Sequence[str], columns: Sequence[Sequence[Any]], n: int) -> None:
        self.names, self.columns, self.n = tuple(names), columns, n

    @classmethod
    def of_dicts(cls, rows: Sequence[Mapping[Any, Any]]) -> ListBatch:
        """Rows as dicts. A key that a row lacks is an empty cell."""
        named = [{str(key): value for key, value in row.items()} for row in rows]
        names = list(dict.fromkeys(name for row in named for name in row))
        return cls(names, [[row.get(name) for row in named] for name in names], len(rows))

    def load(self, position: int) -> Cells:
        """The column at a position."""
        return from_list(self.columns[position])

    def frame(self) -> pd.DataFrame:
        """The lists in pandas. Integers and Booleans stay so beside empty cells."""
        from psddlogic.tables.series import assemble, from_objects

        return assemble(self.names, [from_objects(column) for column in self.columns], self.n)


class TextBatch(Batch):
    """Rows of a text file. `read` gives the column at a position, and is asked for each once at most."""

    is_text = True

    def __init__(self, names: Sequence[str], read: Callable[[int], Cells], n: int) -> None:
        self.names, self._read, self.n = tuple(names), cache(read), n
        self.edits: Mapping[int, TextEdit] = {}

    def load(self, position: int) -> Cells:
        """The column at a position."""
        return self._read(position)

    def edited(self, edits: Mapping[int, TextEdit]) -> TextBatch:
        """These rows with some cells changed, in the columns at some positions."""

        def read(position: int) -> Cells:
            if position not in edits:
                return self.cells(position)
            old, (rows, new) = self.cells(position).coded(), edits[position]
            codes = old.codes.astype(np.int8 if len(old.values) + len(new.values) < 128 else np.int32)
            codes[rows] = new.codes + len(old.values)
            return Coded(codes, [*old.values, *new.values])

        batch = TextBatch(self.names, read, self.n)
        batch.edits = edits
        return batch

    def frame(self) -> pd.DataFrame:
        """The rows in pandas."""
        from psddlogic.tables.series import assemble, from_text

        return assemble(
            self.names, [from_text([self.cells(place).coded()]) for place in range(len(self.names))], self.n
        )


class EmptyBatch(ListBatch):
    """An empty list, which has any column that is asked of it."""

    def __init__(self) -> None:
        super().__init__((), [], 0)

    def find(self, names: Sequence[str]) -> list[int]:
        """Every column is absent."""
        return [ABSENT] * len(names)
