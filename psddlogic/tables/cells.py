"""One column of a batch, in one of two forms that whole-array operations can work on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Flags
from psddlogic.columns.parsing import is_empty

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
        if len(self.values) <= 4:  # A few comparisons are quicker than widening the codes for bincount.
            return [int(np.count_nonzero(self.codes == code)) for code in range(len(self.values))]
        counts = np.bincount(self.codes.astype(np.intp) + 1, minlength=len(self.values) + 1)
        return list(counts[1:].tolist())

    def compact(self) -> Coded:
        """The same cells, without the unused values."""
        used = np.flatnonzero(self.counts())
        moved = np.full(len(self.values) + 1, -1, np.int32)
        moved[used] = np.arange(len(used))
        return Coded(moved.take(self.codes), [self.values[code] for code in used.tolist()])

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
            # Small integers serve as their own codes, which saves sorting.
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


def occurring_states(states: NDArray[Any]) -> tuple[list[int], NDArray[Any]]:
    """The distinct states in ascending order, and each cell's position among them. Quicker than `np.unique`."""
    shifted = states + 1  # The least state is -1, for an empty cell.
    occurs = np.bincount(shifted) > 0
    return (np.flatnonzero(occurs) - 1).tolist(), (np.cumsum(occurs) - 1).take(shifted)


def _scalars(array: NDArray[Any]) -> list[Any]:
    """An array's values as Python's numbers. Floats under 64 bits stay NumPy's, or 0.1 would gain digits."""
    return list(array if array.dtype in (np.float32, np.float16) else array.tolist())


def from_list(values: Sequence[Any]) -> Coded:
    """The cells of a list of any objects."""
    positions: dict[object, int] = {}
    try:
        codes = [positions.setdefault(value, len(positions)) for value in values]
    except TypeError:  # Lists and the like cannot be told apart by hashing.
        return Coded(np.arange(len(values)), values)
    if (0 in positions or 1 in positions) and _mixes_truths(values):
        return Coded(np.arange(len(values)), values)
    return Coded(np.array(codes, np.intp), list(positions))


def _mixes_truths(values: Iterable[Any]) -> bool:
    """Whether there are both Booleans and numbers, which a dict would confuse, since True == 1."""
    kinds = set(map(type, values))
    return bool in kinds and not kinds.isdisjoint((int, float))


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
    if dtype.kind in "biuf" and (isinstance(dtype, np.dtype) or hasattr(dtype, "fill_value")):
        return Numbers(np.ascontiguousarray(series.values))
    if dtype.name == "category":
        categories = dtype.categories
        values = _scalars(categories.to_numpy()) if categories.dtype.kind == "f" else categories.tolist()
        return Coded(series.cat.codes.to_numpy(), values)
    if hasattr(dtype, "pyarrow_dtype"):
        import pyarrow as pa

        return from_arrow(pa.chunked_array(pa.array(series)))
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        return Numbers(
            series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0).item()), series.isna().to_numpy()
        )
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError):
        return from_list(series.tolist())
    values = distinct.tolist()
    if dtype == np.object_ and any(isinstance(value, int | float) for value in values) and _mixes_truths(series.values):
        return from_list(series.tolist())
    return Coded(codes, values)


def from_arrow(column: pa.ChunkedArray) -> Cells:
    """The cells of an Arrow column, read from its buffers because Arrow's own conversions import pandas."""
    import pyarrow as pa

    kind = column.type
    if pa.types.is_dictionary(kind):
        return _from_dictionaries(column.chunks)
    if not len(column):
        return from_list([])
    if getattr(kind, "extension_name", "").startswith("pandas."):  # Only pandas knows its periods and intervals.
        filled = from_pandas(column.drop_null().to_pandas()).coded()  # pandas would invent ends for a null interval.
        codes = np.full(len(column), -1, np.intp)
        codes[column.is_valid().to_numpy()] = filled.codes
        return Coded(codes, filled.values)
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_boolean(kind):
        return Numbers(_bits(array, 1).view(np.bool_), _nulls(array))
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return Numbers(arrow_numbers(array), _nulls(array))
    if pa.types.is_string(kind) and (characters := _characters(array)):
        return characters
    try:
        encoded = array.dictionary_encode()
    except pa.ArrowNotImplementedError:  # Lists, structs and the like.
        return from_list(array.to_pylist())
    return Coded(_codes(encoded), _objects(encoded.dictionary))


def _from_dictionaries(chunks: Sequence[pa.DictionaryArray]) -> Coded:
    """Each chunk has its own dictionary, which may repeat a value or hold a null. Arrow cannot merge those."""
    import pyarrow as pa

    codes, values = [np.empty(0, np.int8)], list[Any]()
    for chunk in chunks:
        own = _codes(chunk)
        codes.append(np.where(own < 0, -1, own.astype(np.intp) + len(values)) if values else own)
        if pa.types.is_floating(chunk.type.value_type) or isinstance(chunk.type.value_type, pa.BaseExtensionType):
            values += from_arrow(pa.chunked_array([chunk.dictionary])).pick(np.arange(len(chunk.dictionary)))
        else:
            values += _objects(chunk.dictionary)
    merged, joined = from_list(values), np.concatenate(codes)
    return Coded(joined if len(merged.values) == len(values) else np.append(merged.codes, -1)[joined], merged.values)


def _objects(array: pa.Array) -> list[Any]:
    if str(array.type) == "time64[ns]":  # Python's times end at microseconds, so a finer one is its text.
        pairs = zip(array.cast("time64[us]", safe=False).to_pylist(), array.cast("string").to_pylist(), strict=True)
        return [time if text is None or text.endswith("000") else text for time, text in pairs]
    try:
        return list(array.to_pylist())
    except OverflowError:  # Python's dates end with the year 9999.
        return list(array.to_pandas(date_as_object=False))


def _codes(array: pa.DictionaryArray) -> NDArray[Any]:
    if not len(array):
        return np.empty(0, np.int8)
    codes, nulls = arrow_numbers(array.indices), _nulls(array.indices)
    if nulls is None and codes.dtype.kind == "i":
        return codes
    return codes.astype(np.intp) if nulls is None else np.where(nulls, -1, codes.astype(np.intp))


def _nulls(array: pa.Array) -> Flags | None:
    return _bits(array, 0) == 0 if array.null_count else None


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
