"""One column of a batch, in one of two forms that whole-array operations can work on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Flags
from psddlogic.tables.spelling import is_empty

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


class Coded(NamedTuple):
    """Cells as positions in a list of values, some perhaps unused. Position -1 is an empty cell."""

    codes: NDArray[Any]
    values: Sequence[Any]

    def coded(self) -> Coded:
        """These cells."""
        return self

    def counts(self) -> list[int]:
        """How many cells hold each value."""
        if len(self.values) <= 4:
            return [int(np.count_nonzero(self.codes == code)) for code in range(len(self.values))]
        counts = np.bincount(self.codes.astype(np.intp) + 1, minlength=len(self.values) + 1)
        return list(counts[1:].tolist())

    def pick(self, rows: NDArray[Any]) -> list[Any]:
        """The values in some rows, with None for an empty cell."""
        codes = self.codes[rows].tolist()
        filled = {code: self.values[code] for code in set(codes) if code >= 0 and not is_empty(self.values[code])}
        return list(map(filled.get, codes))


class Numbers(NamedTuple):
    """Cells as Booleans, integers or floats. A NaN is empty, as is a cell flagged in `masked`."""

    data: NDArray[Any]
    masked: Flags | None = None

    def empty(self) -> Flags | None:
        """Which cells are empty, or None if none is."""
        flags = self.masked
        if self.data.dtype.kind == "f":
            flags = np.isnan(self.data) if flags is None else flags | np.isnan(self.data)
        return flags if flags is not None and flags.any() else None

    def coded(self) -> Coded:
        """The same cells, by their distinct values."""
        data = self.data
        codes: NDArray[Any]
        if len(data) and data.dtype.kind != "f" and data.min() >= 0 and (most := int(data.max())) < 128:
            codes, distinct = data.astype(np.int8), np.arange(most + 1).astype(data.dtype)
        else:
            distinct, codes = np.unique(data, return_inverse=True)
        if (empty := self.empty()) is not None:
            codes[empty] = -1
        return Coded(codes, _scalars(distinct))

    def pick(self, rows: NDArray[Any]) -> list[Any]:
        """The values in some rows, with None for an empty cell."""
        picked = Numbers(self.data[rows], None if self.masked is None else self.masked[rows])
        values = _scalars(picked.data)
        if (empty := picked.empty()) is None:
            return values
        return [None if is_none else value for value, is_none in zip(values, empty.tolist(), strict=True)]


Cells: TypeAlias = Coded | Numbers


def _scalars(array: NDArray[Any]) -> list[Any]:
    """Python's own numbers, except that short floats would gain digits."""
    return list(array if array.dtype in (np.float32, np.float16) else array.tolist())


def from_list(values: Sequence[Any]) -> Coded:
    """The cells of a list of any objects."""
    positions: dict[object, int] = {}
    try:
        codes = [positions.setdefault(value, len(positions)) for value in values]
    except TypeError:  # Lists and the like cannot be told apart by hashing.
        return Coded(np.arange(len(values)), values)
    return Coded(np.array(codes, np.intp), list(positions))


def from_numpy(array: NDArray[Any]) -> Cells:
    """The cells of a one-dimensional array, masked or not."""
    if array.dtype.kind not in "biuf":
        return from_list(array.astype("datetime64[us]").tolist() if array.dtype.kind == "M" else array.tolist())
    if isinstance(array, np.ma.MaskedArray):
        return Numbers(np.ascontiguousarray(array.data), np.ma.getmaskarray(array))
    return Numbers(np.ascontiguousarray(array))


def from_pandas(series: pd.Series[Any]) -> Cells:
    """The cells of a Series of any dtype."""
    dtype: Any = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return Numbers(np.ascontiguousarray(series.values))
    if dtype.name == "category":
        return Coded(series.cat.codes.to_numpy(), dtype.categories.tolist())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        return Numbers(
            series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0).item()), series.isna().to_numpy()
        )
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError):
        return from_list(series.tolist())
    return Coded(codes, distinct.tolist())


def from_arrow(column: pa.ChunkedArray) -> Cells:
    """The cells of an Arrow column, read from its buffers because Arrow's own conversions import pandas."""
    import pyarrow as pa

    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    kind = array.type
    if not len(array):
        return from_list([])
    nulls = _bits(array, 0) == 0 if array.null_count and not pa.types.is_null(kind) else None
    if pa.types.is_boolean(kind):
        return Numbers(_bits(array, 1).view(np.bool_), nulls)
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return Numbers(arrow_numbers(array), nulls)
    if pa.types.is_string(kind) and (characters := _characters(array)):
        return characters
    if not pa.types.is_dictionary(kind):
        if pa.types.is_nested(kind) or pa.types.is_null(kind) or isinstance(kind, pa.BaseExtensionType):
            return from_list(array.to_pylist())
        array = array.dictionary_encode()
    codes = arrow_numbers(array.indices)
    return Coded(codes if nulls is None else np.where(nulls, -1, codes.astype(np.intp)), array.dictionary.to_pylist())


def arrow_numbers(array: pa.Array) -> NDArray[Any]:
    """The values of an Arrow array of integers or floats."""
    kind = array.type.to_pandas_dtype()
    return np.frombuffer(array.buffers()[1], kind, array.offset + len(array))[array.offset :]


def _bits(array: pa.Array, buffer: int) -> NDArray[np.uint8]:
    octets = np.frombuffer(array.buffers()[buffer], np.uint8)
    return np.unpackbits(octets, count=array.offset + len(array), bitorder="little")[array.offset :]


def _characters(array: pa.Array) -> Coded | None:
    """Text cells of one character at most, such as 0 and 1, whose bytes serve as codes without hashing."""
    _, offsets, data = array.buffers()
    ends = np.frombuffer(offsets, np.int32, array.offset + len(array) + 1)[array.offset :]
    if array.null_count or not 0 < ends[-1] - ends[0] <= len(array):
        return None
    lengths = ends[1:] - ends[:-1]
    if lengths.max() > 1:
        return None
    octets = np.frombuffer(data, np.int8)[ends[0] : ends[-1]]
    least, most = int(octets.min()), int(octets.max())
    codes = octets - np.int8(least)
    if len(codes) < len(array):
        codes = codes.take(ends[:-1] - ends[0], mode="clip") | (lengths.astype(np.int8) - 1)  # Empty is -1.
    return Coded(codes, [chr(octet) for octet in range(least, most + 1)])
