"""One column of a batch, in one of three forms that whole-array operations can work on."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import EXACT_FLOATS, Flags, Octets, Offsets, Words
from psddlogic.columns.parsing import is_empty, says_missing
from psddlogic.tables.factorising import MOST_WORDS, blocks, factorise

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

FEW_VALUES = 16  # Comparing bytes with so many values is quicker than widening them for bincount.

_FEW_DIGITS = 3  # Numbers so short have few distinct values, and reading each of those once is quicker.
_FIRST_ROWS = 500  # Most values of a column appear in these, so that few others need a second look.
_FILLER = b"\xff"  # No UTF-8 text has this byte.
_INLINE = 12  # The bytes of text that an Arrow string view holds itself, after four for their number.


class Coded(NamedTuple):
    """Cells as positions in a list of values, some perhaps unused. Position -1 is an empty cell."""

    codes: NDArray[Any]
    values: Sequence[Any]

    def coded(self) -> Coded:
        """These cells."""
        return self

    def counts(self) -> list[int]:
        """How many cells hold each value."""
        if len(self.values) <= FEW_VALUES // self.codes.itemsize + 2:
            return [int(np.count_nonzero(self.codes == code)) for code in range(len(self.values))]
        counts = np.bincount(self.codes.astype(np.intp) + 1, minlength=len(self.values) + 1)
        return list(counts[1:].tolist())

    def compact(self) -> Coded:
        """The same cells, without the unused values."""
        used = np.flatnonzero(self.counts())
        moved = np.full(len(self.values) + 1, -1, np.int32)
        moved[used] = np.arange(len(used))
        return Coded(moved.take(self.codes), [self.values[code] for code in used.tolist()])

    def by_appearance(self) -> Coded:
        """The same cells, with each value that is used listed once, in the order in which they first are."""
        used, positions = self.used(), dict[Any, int]()
        moved = np.full(len(self.values) + 1, -1, np.int8 if len(self.values) < 128 else np.int32)
        moved[used] = [positions.setdefault(self.values[code], len(positions)) for code in used]
        return Coded(look_up(moved, self.codes), list(positions))

    def used(self) -> list[int]:
        """The positions of the values that some cell holds, in the order in which they first do."""
        firsts = np.full(len(self.values) + 1, len(self.codes))
        np.minimum.at(firsts, early := self.codes[:_FIRST_ROWS], np.arange(len(early)))
        if firsts[:-1].max(initial=0) == len(self.codes):
            rows = np.flatnonzero(look_up((firsts == len(self.codes)).view(np.int8), self.codes))
            np.minimum.at(firsts, self.codes[rows], rows)
        return list(firsts[:-1].argsort()[: np.count_nonzero(firsts[:-1] < len(self.codes))].tolist())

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


@dataclass(frozen=True, eq=False)
class Texts:
    """Cells of a text file, as ascending ranges of its UTF-8 bytes. Only those that are asked for become strings."""

    octets: Octets
    starts: NDArray[np.int32]
    ends: NDArray[np.int32]

    @classmethod
    def of(cls, array: pa.Array) -> Texts:
        """The cells of an Arrow array of strings without nulls."""
        _, offsets, data = array.buffers()
        ends = np.frombuffer(offsets, np.int32, array.offset + len(array) + 1)[array.offset :]
        return cls(np.frombuffer(data, np.uint8), ends[:-1], ends[1:])

    def take(self, which: Flags | Offsets | slice) -> Texts:
        """The cells in some rows. Unless those are a slice they are copied, so that the file's text can be freed."""
        if isinstance(which, slice):
            is_all = which.indices(len(self.starts)) == (0, len(self.starts), 1)
            return self if is_all else Texts(self.octets, self.starts[which], self.ends[which])
        rows = np.flatnonzero(which) if which.dtype == np.bool_ else which % max(len(self.starts), 1)
        return Texts.of(self._with_gaps().take(arrow_indices(2 * rows)))

    def arrow(self) -> pa.Array:
        """The cells as an Arrow array of strings."""
        return self._with_gaps().take(arrow_indices(np.arange(0, 2 * len(self.starts), 2)))

    def pick(self, rows: NDArray[Any]) -> list[Any]:
        """The values in some rows, with None for an empty cell."""
        text, bounds = self.octets.data, zip(self.starts[rows].tolist(), self.ends[rows].tolist(), strict=True)
        return [cell if (cell := str(text[start:end], "utf-8")).strip() else None for start, end in bounds]

    def coded(self) -> Coded:
        """The same cells, by their distinct values."""
        return self._coded

    def numbers(self) -> Numbers | None:
        """The cells as floats, if each is missing or a plain number, with any decimal mark a point."""
        import pyarrow as pa

        lengths = self.ends - self.starts
        if lengths.max(initial=0) <= _FEW_DIGITS:
            return None
        data, plain = np.empty(len(lengths)), lengths > 0
        try:
            for part in blocks(len(data)):  # Arrow is slow to refuse many cells, and does not stop at the first.
                first = self.octets.take(self.starts[part], mode="clip")
                plain[part] &= (first >= ord("+")) & (first <= ord("9"))
                data[part] = arrow_numbers(self.take(part)._with_gaps(plain[part]).cast(pa.float64()))[::2]
        except pa.ArrowInvalid:
            return None
        if len(others := np.flatnonzero(~plain)):
            if not all(is_empty(word) or says_missing(word) for word in self.take(others).coded().compact().values):
                return None
            data[others] = 0
        if not -EXACT_FLOATS < data.min() <= data.max() < EXACT_FLOATS:  # A longer whole number may have been rounded.
            return None
        data[others] = np.nan
        return Numbers(data)

    def _with_gaps(self, chosen: Flags | None = None) -> pa.Array:
        """An Arrow array on the same bytes, with each cell and then what follows it. If some cells are `chosen`,
        everything else is null."""
        import pyarrow as pa

        n = len(self.starts)
        offsets = np.empty(2 * n + 1, np.int32)
        offsets[:-1:2], offsets[1::2], offsets[-1] = self.starts, self.ends, len(self.octets)
        valid = None
        if chosen is not None:
            valid = pa.py_buffer(np.packbits(chosen.astype("<u2").view(np.uint8), bitorder="little"))
        return pa.Array.from_buffers(pa.string(), 2 * n, [valid, pa.py_buffer(offsets), pa.py_buffer(self.octets)])

    @cached_property
    def _coded(self) -> Coded:
        import pyarrow as pa

        lengths = self.ends - self.starts
        longest = int(lengths.max(initial=0))
        if 1 < longest <= 8 * MOST_WORDS:
            width = -(-longest // 8)
            padding = b"".join(bytes(length).ljust(8 * width, _FILLER) for length in range(longest + 1))
            fillers = np.frombuffer(padding, np.uint64).reshape(-1, width)
            parts = (self._words(part, width) | fillers.take(lengths[part], axis=0) for part in blocks(len(lengths)))
            if found := factorise(parts, len(lengths)):
                return Coded(found[0], [words.tobytes().rstrip(_FILLER).decode() for words in found[1]])
        if longest == 1:
            return _by_character(self.octets.view(np.int8).take(self.starts, mode="clip"), lengths)
        return from_arrow(pa.chunked_array([self.arrow()])).coded()

    def _words(self, part: slice, width: int) -> Words:
        """So many words from the start of each of some cells."""
        starts, octets, size = self.starts[part].astype(np.intp), self.octets, 8 * width
        if starts[-1] + size > len(octets):
            octets, starts = np.concatenate([octets[starts[0] :], np.zeros(size, np.uint8)]), starts - starts[0]
        windows: NDArray[Any] = np.ndarray(len(octets) - size + 1, f"V{size}", octets, strides=(1,))
        return windows[starts].view(np.uint64).reshape(len(starts), -1)


Cells: TypeAlias = Coded | Numbers | Texts


def look_up(table: NDArray[Any], codes: NDArray[Any]) -> NDArray[Any]:
    """`table.take(codes)` for codes from -1 up. NumPy would widen single bytes first."""
    if table.dtype != np.int8 or codes.dtype != np.int8:
        return table.take(codes)
    translation = table[:128].tobytes().ljust(255) + table[-1:].tobytes()
    return np.frombuffer(bytearray(codes.data).translate(translation), np.int8)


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
    values = _printable(distinct)
    if dtype == np.object_ and any(isinstance(value, int | float) for value in values) and _mixes_truths(series.values):
        return from_list(series.tolist())
    return Coded(codes, values)


def from_arrow(column: pa.ChunkedArray) -> Cells:
    """The cells of an Arrow column, read from its buffers because Arrow's own conversions import pandas."""
    import pyarrow as pa

    kind = column.type
    if pa.types.is_dictionary(kind):
        joined, values = from_dictionaries(column)
        merged = from_list(values)
        return Coded(
            joined if len(merged.values) == len(values) else np.append(merged.codes, -1)[joined], merged.values
        )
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


def from_dictionaries(column: pa.ChunkedArray) -> Coded:
    """Codes into the chunks' dictionaries, which may repeat a value or hold a null. Arrow cannot merge them."""
    import pyarrow as pa

    codes, values = [np.empty(0, np.int8)], list[Any]()
    for chunk in column.chunks:
        own: NDArray[Any] = _codes(chunk).astype(np.int8 if len(values) + len(chunk.dictionary) < 128 else np.int32)
        shifted = own + len(values) if values else own
        codes.append(np.where(own < 0, -1, shifted) if values and chunk.indices.null_count else shifted)
        if pa.types.is_floating(chunk.type.value_type) or isinstance(chunk.type.value_type, pa.BaseExtensionType):
            values += from_arrow(pa.chunked_array([chunk.dictionary])).pick(np.arange(len(chunk.dictionary)))
        else:
            values += _objects(chunk.dictionary)
    return Coded(np.concatenate(codes), values)


def _objects(array: pa.Array) -> list[Any]:
    if str(array.type).startswith("time") and not hasattr(array.type, "tz"):
        array.validate(full=True)  # Arrow would make 00:00 of 24:00.
    if str(array.type) == "time64[ns]":  # Python's times end at microseconds, so a finer one is its text.
        pairs = zip(array.cast("time64[us]", safe=False).to_pylist(), array.cast("string").to_pylist(), strict=True)
        return [time if text is None or text.endswith("000") else text for time, text in pairs]
    try:
        return list(array.to_pylist())
    except OverflowError:  # Python's dates end with the year 9999.
        return _printable(array.to_pandas(date_as_object=False))


def _printable(values: Any) -> list[Any]:
    """The values of a Series or Index. pandas cannot print a zoned time beyond the year 9999, so that becomes text."""
    if not getattr(values.dtype, "tz", None):
        return list(values.tolist())
    return [f"{time.tz_convert(None)}+00:00" if time.year < 1 or time.year > 9999 else time for time in values]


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


def arrow_indices(rows: Offsets) -> pa.Array:
    """Some positions in Arrow. `pa.array` would import pandas."""
    import pyarrow as pa

    return pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(np.ascontiguousarray(rows, np.int64))])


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
    return _by_character(
        octets if len(octets) == len(array) else octets.take(ends[:-1] - ends[0], mode="clip"), lengths
    )


def _by_character(octets: NDArray[np.int8], lengths: NDArray[np.int32]) -> Coded:
    """Cells of one character at most, from the byte at which each starts."""
    empty = lengths.astype(np.int8) - 1  # All bits are set for an empty cell, and none for another.
    octets = octets | empty
    least, most = int(octets.view(np.uint8).min()), int(octets.max())
    return Coded(octets - np.int8(least) | empty, [chr(octet) for octet in range(least, most + 1)])


def from_views(column: pa.ChunkedArray) -> Coded | None:
    """The cells of an Arrow column of string views, if they are short and have few distinct values."""
    chunks = [chunk for chunk in column.chunks if len(chunk)]
    views = (np.frombuffer(chunk.buffers()[1], np.uint64, 2 * len(chunk), 16 * chunk.offset) for chunk in chunks)
    parts = (words.reshape(-1, 2)[part] for words in views for part in blocks(len(words) // 2))
    if not (found := factorise(parts, len(column))):
        return None
    codes, distinct = found
    lengths = [int(words.view(np.uint32)[0]) for words in distinct]
    if max(lengths, default=0) > _INLINE:
        return None
    if column.null_count:
        codes |= np.concatenate([_bits(c, 0) - 1 if c.null_count else np.zeros(len(c), np.uint8) for c in chunks]).view(
            np.int8
        )
    values = [words.tobytes()[4 : 4 + n].decode(errors="replace") for words, n in zip(distinct, lengths, strict=True)]
    return Coded(codes, values).by_appearance() if column.null_count else Coded(codes, values)
