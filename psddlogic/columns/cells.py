"""One column of a batch as it was given: in NumPy, in Arrow, or as codes into a list of Python objects.

Arrow's arrays are read and made through their buffers, because its own conversions import pandas.
"""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Flags, Offsets
from psddlogic.columns.parsing import empty_flags, is_empty
from psddlogic.errors import DataError
from psddlogic.files import library_errors

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Selection: TypeAlias = Flags | Offsets | slice

FEW_CODES = 16  # Comparing bytes with so many codes is quicker than widening them for bincount.
_SAMPLE_ROWS = 2000  # They show whether a column repeats its values. That chooses a method, and never a result.


class Coded(NamedTuple):
    """Cells as positions in a list of values, some perhaps unused. Position -1 is an empty cell."""

    codes: NDArray[Any]
    values: Sequence[Any]

    @classmethod
    def each(cls, values: Sequence[Any]) -> Coded:
        """One cell for each value."""
        return cls(np.arange(len(values)), values)

    @property
    def n(self) -> int:
        """The number of cells."""
        return len(self.codes)

    def coded(self) -> Coded:
        """These cells."""
        return self

    def spread(self, by_value: NDArray[Any], if_empty: Any) -> NDArray[Any]:
        """For each cell, the entry of its value."""
        table = np.append(by_value, by_value.dtype.type(if_empty))
        if table.dtype != np.int8 or self.codes.dtype != np.int8:
            return table.take(self.codes)
        # NumPy would widen the codes first.
        translation = table[:128].tobytes().ljust(255) + table[-1:].tobytes()
        return np.frombuffer(bytearray(self.codes.data).translate(translation), np.int8)

    def empty(self) -> Flags | None:
        """Which cells are empty, or None if none is."""
        return _if_any(self.spread(empty_flags(self.values), True))

    def matching(self, pattern: str) -> Flags:
        """Which cells are text that one of our own patterns matches, without the spaces round it."""
        matches = re.compile(pattern, re.ASCII).fullmatch
        flags = [isinstance(value, str) and matches(value.strip()) is not None for value in self.values]
        return self.spread(np.array(flags, np.bool_), False)

    def counts(self) -> list[int]:
        """How many cells hold each value."""
        if len(self.values) <= FEW_CODES // self.codes.itemsize + 2:
            return [int(np.count_nonzero(self.codes == code)) for code in range(len(self.values))]
        counts = np.bincount(self.codes.astype(np.intp) + 1, minlength=len(self.values) + 1)
        return list(counts[1:].tolist())

    def compact(self) -> Coded:
        """The same cells, without the unused values."""
        used = np.flatnonzero(self.counts())
        new_codes = np.full(len(self.values), -1, np.int32)
        new_codes[used] = np.arange(len(used))
        return Coded(self.spread(new_codes, -1), [self.values[code] for code in used.tolist()])

    def take(self, which: Selection) -> Coded:
        """The cells in some rows."""
        return Coded(self.codes[which], self.values)

    def pick(self, rows: NDArray[Any]) -> list[Any]:
        """The values in some rows, with None for an empty cell."""
        codes = self.codes[rows].tolist()
        filled = {code: self.values[code] for code in set(codes) if code >= 0 and not is_empty(self.values[code])}
        return list(map(filled.get, codes))


class Numbers(NamedTuple):
    """Cells as Booleans, integers or floats. A NaN is empty, as is a cell flagged in `masked`."""

    data: NDArray[Any]
    masked: Flags | None = None

    @property
    def n(self) -> int:
        """The number of cells."""
        return len(self.data)

    def empty(self) -> Flags | None:
        """Which cells are empty, or None if none is."""
        flags = self.masked
        if self.data.dtype.kind == "f":
            flags = np.isnan(self.data) if flags is None else flags | np.isnan(self.data)
        return _if_any(flags)

    def matching(self, pattern: str) -> Flags:
        """No cell, since none is text."""
        return np.zeros(self.n, np.bool_)

    def floats(self) -> NDArray[np.float64]:
        """A copy of the numbers, with NaN for an empty cell."""
        numbers = self.data.astype(np.float64)
        if self.masked is not None:
            numbers[self.masked] = np.nan
        return numbers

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

    def take(self, which: Selection) -> Numbers:
        """The cells in some rows."""
        return Numbers(self.data[which], None if self.masked is None else self.masked[which])

    def pick(self, rows: NDArray[Any]) -> list[Any]:
        """The values in some rows, with None for an empty cell."""
        picked = self.take(rows)
        values = _scalars(picked.data)
        if (empty := picked.empty()) is None:
            return values
        return [None if is_none else value for value, is_none in zip(values, empty.tolist(), strict=True)]


@dataclass(frozen=True, eq=False)
class Stored:
    """Cells in an Arrow array of text, dates, times or durations. Only those asked for become Python objects."""

    array: pa.Array
    label: str = "a column of the data"

    @property
    def n(self) -> int:
        """The number of cells."""
        return len(self.array)

    @property
    def is_text(self) -> bool:
        """Whether the cells are text."""
        return "string" in str(self.array.type)

    @cached_property
    def text(self) -> pa.Array:
        """The text in a type that all of Arrow's kernels take."""
        return self.array.cast("large_string") if self.array.type == "string_view" else self.array

    @cached_property
    def trimmed(self) -> pa.Array:
        """The text without the spaces round it."""
        import pyarrow.compute as pc

        if self._octets().min(initial=127) > ord(" "):  # As signed bytes, all beyond ASCII are below that too.
            return self.text
        with self._converting():
            return pc.utf8_trim_whitespace(self.text)

    def _ends(self) -> NDArray[Any]:
        """Where the text starts, and where each of its cells ends."""
        width = np.int32 if self.text.type == "string" else np.int64
        return np.frombuffer(self.text.buffers()[1], width, self.text.offset + self.n + 1)[self.text.offset :]

    def _octets(self) -> NDArray[np.int8]:
        ends = self._ends()
        return np.frombuffer(self.text.buffers()[2] or b"", np.int8)[ends[0] : ends[-1]]

    def contains(self, character: str) -> bool:
        """Whether some text has a character of ASCII."""
        return bool((self._octets() == ord(character)).any())

    @cached_property
    def without_empty(self) -> pa.Array:
        """The text with a null for each cell of no length, as Arrow's casts need."""
        import pyarrow as pa
        import pyarrow.compute as pc

        is_filled = pc.binary_length(self.text).cast("bool")
        return pc.if_else(is_filled, self.text, pa.nulls(self.n)) if is_filled.false_count else self.text

    def repeats(self) -> bool:
        """Whether the first cells have few different values, so that it pays to work on each of those once."""
        sample = self.array[:_SAMPLE_ROWS]
        return 10 * len(sample.unique()) <= max(len(sample), _SAMPLE_ROWS)

    def empty(self) -> Flags | None:
        """Which cells are empty, or None if none is."""
        import pyarrow.compute as pc

        if not self.is_text:
            return null_flags(self.array)
        return _if_any(~true_flags(pc.binary_length(self.trimmed).cast("bool")))

    def matching(self, pattern: str) -> Flags:
        """Which cells are text that a pattern matches, without the spaces round it."""
        return arrow_matches(self.trimmed, pattern) if self.is_text else np.zeros(self.n, np.bool_)

    def coded(self) -> Coded:
        """The same cells, by their distinct values."""
        return self._coded

    @cached_property
    def _coded(self) -> Coded:
        is_plain = self.array.type == "string" and not self.array.null_count
        if is_plain and 0 < self.n == len(self._octets()) and np.diff(self._ends()).max() == 1:
            octets = self._octets()  # Single characters, such as 0 and 1, are their own codes.
            first, last = int(octets.min()), int(octets.max())
            return Coded(octets - np.int8(first), list(map(chr, range(first, last + 1))))
        with self._converting():
            return _by_dictionary(self.array)

    def take(self, which: Selection) -> Stored:
        """The cells in some rows. Unless those are a slice they are copied, so that the batch can be freed."""
        if isinstance(which, slice):
            is_all = which.indices(self.n) == (0, self.n, 1)
            return self if is_all else Stored(self.array[which], self.label)
        rows = np.flatnonzero(which) if which.dtype == np.bool_ else which % max(self.n, 1)
        return Stored(self.text.take(to_arrow(rows)), self.label)

    def pick(self, rows: NDArray[Any]) -> list[Any]:
        """The values in some rows, with None for an empty cell."""
        with self._converting():
            return [None if is_empty(value) else value for value in _objects(self.take(rows).array)]

    def _converting(self) -> Any:
        """Arrow holds values that Python cannot, and finds damaged text only when it converts it."""
        return library_errors(DataError, f"Cannot read {self.label} ({self.array.type})")


Cells: TypeAlias = Coded | Numbers | Stored


def filled_flags(cells: Cells) -> Flags:
    """Which cells are not empty."""
    empty = cells.empty()
    return np.ones(cells.n, np.bool_) if empty is None else ~empty


def _if_any(flags: Flags | None) -> Flags | None:
    return flags if flags is not None and flags.any() else None


def _scalars(array: NDArray[Any]) -> list[Any]:
    """An array's values as Python's numbers. Floats under 64 bits stay NumPy's, or 0.1 would gain digits."""
    return list(array if array.dtype in (np.float32, np.float16) else array.tolist())


def from_list(values: Sequence[Any]) -> Coded:
    """The cells of a list of any objects."""
    positions: dict[object, int] = {}
    try:
        codes = [positions.setdefault(value, len(positions)) for value in values]
    except TypeError:  # Lists and the like cannot be told apart by hashing.
        return Coded.each(values)
    if (0 in positions or 1 in positions) and _mixes_truths(values):
        return Coded.each(values)
    return Coded(np.array(codes, np.intp), list(positions))


def _mixes_truths(values: Iterable[Any]) -> bool:
    """Whether there are both Booleans and numbers, which a dict would confuse, since True == 1."""
    kinds = set(map(type, values))
    return bool in kinds and not kinds.isdisjoint((int, float))


def from_numpy(array: NDArray[Any]) -> Cells:
    """The cells of a one-dimensional array, masked or not."""
    if array.dtype.kind not in "biuf":
        is_temporal = array.dtype.kind in "Mm"  # In nanoseconds they would become integers.
        return from_list((array.astype(f"{array.dtype.kind}8[us]") if is_temporal else array).tolist())
    if isinstance(array, np.ma.MaskedArray):
        return Numbers(np.ascontiguousarray(array.data), np.ma.getmaskarray(array))
    return Numbers(np.ascontiguousarray(array))


def from_pandas(series: pd.Series[Any], label: str = Stored.label) -> Cells:
    """The cells of a Series of any dtype."""
    import pyarrow as pa

    dtype: Any = series.dtype
    is_sparse = hasattr(dtype, "fill_value")
    if dtype.kind in "biuf" and (isinstance(dtype, np.dtype) or is_sparse):
        return Numbers(np.ascontiguousarray(series.values))
    if dtype.name == "category":
        categories = dtype.categories
        values = _scalars(categories.to_numpy()) if categories.dtype.kind == "f" else categories.tolist()
        return Coded(series.cat.codes.to_numpy(), values)
    if getattr(dtype, "storage", None) == "pyarrow" or (dtype.kind in "Mm" and not is_sparse):
        with library_errors(DataError, f"Cannot read {label}"):
            return from_arrow(pa.chunked_array(array) if hasattr(array := pa.array(series), "chunks") else array, label)
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        zero = dtype.numpy_dtype.type(0).item()
        return Numbers(series.to_numpy(dtype.numpy_dtype, na_value=zero), series.isna().to_numpy())
    try:
        codes, distinct = series.factorize()
    except (TypeError, NotImplementedError):
        return from_list(series.tolist())
    values = distinct.tolist()
    if dtype == np.object_ and any(isinstance(value, int | float) for value in values) and _mixes_truths(series.values):
        return from_list(series.tolist())
    return Coded(codes, values)


def from_arrow(column: pa.Array | pa.ChunkedArray, label: str = Stored.label) -> Cells:
    """The cells of an Arrow column."""
    import pyarrow as pa

    kind, chunks = column.type, getattr(column, "chunks", [column])
    if pa.types.is_dictionary(kind):
        return _from_dictionaries(chunks)
    if not len(column):
        return from_list([])
    if getattr(kind, "extension_name", "").startswith("pandas."):  # Only pandas knows its periods and intervals.
        filled = from_pandas(column.drop_null().to_pandas()).coded()  # pandas would invent ends for a null interval.
        codes = np.full(len(column), -1, np.intp)
        codes[np.asarray(column.is_valid())] = filled.codes
        return Coded(codes, filled.values)
    array = chunks[0] if len(chunks) == 1 else column.combine_chunks()
    if pa.types.is_boolean(kind):
        return Numbers(_bits(array, 1), null_flags(array))
    if pa.types.is_integer(kind) or pa.types.is_floating(kind):
        return Numbers(to_numpy(array), null_flags(array))
    if re.match(r"(large_)?string|date|time|duration", str(kind)):
        return Stored(array, label)
    try:
        return _by_dictionary(array)
    except pa.ArrowNotImplementedError:  # Lists, structs and the like.
        return from_list(array.to_pylist())


def _by_dictionary(array: pa.Array) -> Coded:
    encoded = array.dictionary_encode()
    return Coded(_codes(encoded), _objects(encoded.dictionary))


def _from_dictionaries(chunks: Sequence[pa.DictionaryArray]) -> Coded:
    """Arrow cannot merge dictionaries that repeat a value or hold a null."""
    listed = [from_arrow(chunk.dictionary).pick(np.arange(len(chunk.dictionary))) for chunk in chunks]
    merged = from_list([value for values in listed for value in values])
    new_codes: list[NDArray[Any]] = np.split(
        merged.codes.astype(_code_type(merged.values)), np.cumsum(list(map(len, listed)))
    )
    parts = [Coded(_codes(chunk), ()).spread(codes, -1) for chunk, codes in zip(chunks, new_codes, strict=False)]
    return Coded(np.concatenate([np.empty(0, np.int8), *parts]), merged.values)


def _from_interval(months: int, days: int, nanoseconds: int) -> datetime.timedelta | str:
    """A database's interval as a duration. One with months has no fixed length, so it is text."""
    duration = datetime.timedelta(days, microseconds=nanoseconds / 1000)
    return f"{months} months {duration}" if months else duration


def _objects(array: pa.Array) -> list[Any]:
    if array.type == "month_day_nano_interval":
        return [interval and _from_interval(*interval) for interval in array.to_pylist()]
    if str(array.type).startswith("time") and not hasattr(array.type, "tz"):
        array.validate(full=True)  # Arrow would make 00:00 of 24:00.
    if str(array.type) == "time64[ns]":  # Python's times end at microseconds, so a finer one is its text.
        pairs = zip(array.cast("time64[us]", safe=False).to_pylist(), array.cast("string").to_pylist(), strict=True)
        return [time if text is None or text.endswith("000") else text for time, text in pairs]
    try:
        return list(array.to_pylist())
    except OverflowError:  # Python's dates end with the year 9999.
        times = array.to_pandas(date_as_object=False)
    if not getattr(times.dtype, "tz", None):
        return list(times.tolist())
    # pandas cannot print a zoned time beyond that year, so it becomes text.
    return [f"{time.tz_convert(None)}+00:00" if time.year < 1 or time.year > 9999 else time for time in times]


def _code_type(values: Sequence[Any]) -> type:
    return np.int8 if len(values) < 128 else np.int32


def _codes(array: pa.DictionaryArray) -> NDArray[Any]:
    codes: NDArray[Any] = to_numpy(array.indices).astype(_code_type(array.dictionary))
    if (nulls := null_flags(array.indices)) is not None:
        codes |= -nulls.view(np.int8)
    return codes


def null_flags(array: pa.Array) -> Flags | None:
    """Which cells of an Arrow array are null, or None if none is."""
    return ~_bits(array, 0) if array.null_count else None


def true_flags(array: pa.Array) -> Flags:
    """Which cells of an Arrow array of Booleans are true, and not null."""
    return _bits(array, 1) & _bits(array, 0) if array.null_count else _bits(array, 1)


def _bits(array: pa.Array, buffer: int) -> Flags:
    octets = np.frombuffer(array.buffers()[buffer] or b"", np.uint8)
    return np.unpackbits(octets, count=array.offset + len(array), bitorder="little")[array.offset :].view(np.bool_)


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """The values of an Arrow array of integers or floats. Those of null cells are arbitrary."""
    kind = array.type.to_pandas_dtype()
    return np.frombuffer(array.buffers()[1] or b"", kind, array.offset + len(array))[array.offset :]


def to_arrow(values: NDArray[Any] | list[str]) -> pa.Array:
    """Some integers or texts as an Arrow array."""
    import pyarrow as pa

    if isinstance(values, np.ndarray):
        return pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(values.astype(np.int64))])
    encoded = [text.encode(errors="surrogatepass") for text in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)


def arrow_matches(texts: pa.Array, pattern: str) -> Flags:
    """Which texts match a pattern as a whole."""
    import pyarrow.compute as pc

    return true_flags(pc.match_substring_regex(texts, rf"\A(?:{pattern})\z"))
