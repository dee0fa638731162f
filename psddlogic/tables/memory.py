"""The batches that data frames, Arrow tables, arrays and lists make."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from psddlogic.tables.cells import Cells, Coded, from_arrow, from_list, from_numpy, from_pandas
from psddlogic.tables.table import Batch, numbered_names

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

TextEdit: TypeAlias = tuple[NDArray[Any], Coded]  # Some rows, and their new cells in one column.


class FrameBatch(Batch):
    """A pandas data frame."""

    has_index = True

    def __init__(self, data: pd.DataFrame) -> None:
        self.data, self.n = data.copy(deep=False), len(data)  # Later edits by the user do not reach it.
        self.names = tuple(map(str, data.columns.tolist()))

    def _stored(self, position: int) -> object:
        """A column's array. On wide frames, the Series that pandas offers in public cost half the time."""
        shortcut = getattr(type(self.data), "_get_column_array", None)
        return shortcut(self.data, position) if shortcut else self.data.iloc[:, position].values

    def cells(self, position: int) -> Cells:
        """The column at a position."""
        array = self._stored(position)
        if isinstance(array, np.ndarray) and array.dtype.kind in "biuf":
            return from_numpy(array)
        return from_pandas(self.data.iloc[:, position])

    def matrix(self, positions: Sequence[int]) -> NDArray[Any] | None:
        """Some columns as one array of numbers, if they are stored row by row."""
        first = self._stored(positions[0])
        if not isinstance(first, np.ndarray) or first.flags.contiguous or self.data.dtypes.nunique() > 1:
            return None
        return ArrayBatch(self.data.to_numpy()).matrix(positions)

    def is_declared_categorical(self, position: int) -> bool:
        """Whether a column's type says that its values are categories."""
        return hasattr(self._stored(position), "categories")

    def frame(self) -> pd.DataFrame:
        """The data frame itself."""
        return self.data


class ArrayBatch(Batch):
    """A two-dimensional NumPy array, masked or not."""

    has_names = False

    def __init__(self, data: NDArray[Any]) -> None:
        self.data, self.n, self.names = data, len(data), numbered_names(data.shape[1])

    def cells(self, position: int) -> Cells:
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
            from psddlogic.tables.frames import nullable

            for position, masked in enumerate(np.ma.getmaskarray(self.data).T):
                if masked.any():
                    frame.isetitem(position, nullable(frame.iloc[:, position]).mask(masked).array)
        return frame


class ArrowBatch(Batch):
    """An Arrow table."""

    def __init__(self, data: pa.Table) -> None:
        self.data, self.n, self.names = data, data.num_rows, tuple(data.schema.names)

    def cells(self, position: int) -> Cells:
        """The column at a position."""
        return from_arrow(self.data.column(position))

    def is_declared_categorical(self, position: int) -> bool:
        """Whether a column's type says that its values are categories."""
        return hasattr(self.data.field(position).type, "index_type")

    def frame(self) -> pd.DataFrame:
        """The table in pandas. Integers and Booleans stay so beside empty cells."""
        from psddlogic.tables.frames import from_arrow_table

        return from_arrow_table(self.data)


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

    def cells(self, position: int) -> Cells:
        """The column at a position."""
        return from_list(self.columns[position])

    def frame(self) -> pd.DataFrame:
        """The lists in pandas. Integers and Booleans stay so beside empty cells."""
        from psddlogic.tables.frames import assemble, from_objects

        return assemble(self.names, [from_objects(column) for column in self.columns], self.n)


class TextBatch(Batch):
    """Rows of a text file. `load` gives the column at a position, and is asked for each once at most."""

    is_text = True

    def __init__(self, names: Sequence[str], load: Callable[[int], Cells], n: int) -> None:
        self.names, self._load, self.n = tuple(names), load, n
        self._loaded: dict[int, Cells] = {}
        self.edits: Mapping[int, TextEdit] = {}

    def cells(self, position: int) -> Cells:
        """The column at a position."""
        if position not in self._loaded:
            self._loaded[position] = self._load(position)
        return self._loaded[position]

    def edited(self, edits: Mapping[int, TextEdit]) -> TextBatch:
        """These rows with some cells changed, in the columns at some positions."""

        def load(position: int) -> Cells:
            if position not in edits:
                return self.cells(position)
            old, (rows, new) = self.cells(position).coded(), edits[position]
            codes = old.codes.astype(np.int8 if len(old.values) + len(new.values) < 128 else np.int32)
            codes[rows] = new.codes + len(old.values)
            return Coded(codes, [*old.values, *new.values])

        batch = TextBatch(self.names, load, self.n)
        batch.edits = edits
        return batch

    def frame(self) -> pd.DataFrame:
        """The rows in pandas."""
        from psddlogic.tables.frames import gather

        return gather(self, [self])


class EmptyBatch(ListBatch):
    """An empty list, which has any column that is asked of it."""

    def __init__(self) -> None:
        super().__init__((), [()], 0)

    def find(self, names: Sequence[str]) -> list[int]:
        """The position of the one empty column, for each name."""
        return [0] * len(names)

    def frame(self) -> pd.DataFrame:
        """A frame of nothing."""
        return ListBatch((), [], 0).frame()
