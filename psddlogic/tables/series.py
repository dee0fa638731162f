"""Building and editing pandas columns without changing any value, as pandas' own conversions would."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from psddlogic.arrays import EXACT_FLOATS
from psddlogic.columns.cells import Coded, from_arrow, from_pandas
from psddlogic.columns.parsing import as_number, as_span, as_text, is_empty

_CONVERSION_ERRORS = (TypeError, ValueError, ArithmeticError, NotImplementedError)


def assemble(names: Sequence[str], columns: Sequence[Any], n: int) -> pd.DataFrame:
    """A frame of columns whose names may repeat."""
    frame = pd.DataFrame(dict(enumerate(columns)), index=pd.RangeIndex(n), copy=False)
    frame.columns = pd.Index(list(names))
    return frame


def nullable(series: pd.Series[Any]) -> pd.Series[Any]:
    """The series with a type that can hold an empty cell."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biu":
        return series.convert_dtypes()
    return series


def from_objects(values: Sequence[Any]) -> pd.Series[Any]:
    """A list as a series of the narrowest type that holds its values as they are."""
    series: pd.Series[Any] = pd.Series(values, dtype=object)
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind in ("boolean", "integer") and series.hasnans:
        # Beside an empty cell, pandas would take integers through floats.
        filled = nullable(series.dropna().infer_objects())
        return series if filled.dtype == object else filled.reindex(series.index)
    if kind == "interval" or (kind == "mixed-integer-float" and (series.dropna().abs() > EXACT_FLOATS).any()):
        return series
    if kind in ("floating", "mixed-integer-float", "integer-na"):
        return pd.Series(series.to_numpy(float, na_value=np.nan))
    return series.infer_objects()


def from_arrow_column(column: pa.ChunkedArray, metadata: Mapping[str, Any]) -> pd.Series[Any]:
    """An Arrow column in pandas. `metadata` is pandas' description of it, if pandas made it."""
    if column.type == pa.string_view():
        column = column.cast(pa.large_string())
    kind, name = column.type, str(metadata.get("numpy_type"))
    if name.endswith("[pyarrow]"):
        return pd.Series(pd.arrays.ArrowExtensionArray(column))
    if pa.types.is_dictionary(kind) or (metadata.get("pandas_type") == "categorical" and not pa.types.is_null(kind)):
        return _categorical(column, getattr(kind, "ordered", None) or (metadata.get("metadata") or {}).get("ordered"))
    is_whole = pa.types.is_integer(kind) or pa.types.is_boolean(kind)
    dtype: Any = None
    if is_whole and name == "object":
        return pd.Series(column.to_pylist(), dtype=object)
    if is_whole and (column.null_count or name.startswith(("Int", "UInt", "boolean"))):
        dtype = nullable(pd.Series([], dtype=kind.to_pandas_dtype())).dtype
    elif (name, kind) in (("Float32", pa.float32()), ("Float64", pa.float64())):
        dtype = pd.api.types.pandas_dtype(name)
    elif kind in (pa.string(), pa.large_string()):  # Arrow would choose by the cells, which may all be empty.
        dtype = pd.Series([""], dtype="string" if name == "string" else None).dtype
    elif kind == pa.time64("ns") or (column.null_count and pa.types.is_integer(getattr(kind, "subtype", pa.null()))):
        # pandas has no type for such times, nor for intervals of integers beside empty cells.
        return pd.Series(from_arrow(column).pick(np.arange(len(column))), dtype=object)
    elif pa.types.is_nested(kind):  # Arrow's conversion makes floats of the integers inside.
        return pd.Series(column.to_pylist(), dtype=object)
    mapper = {kind: dtype}.get if hasattr(dtype, "__from_arrow__") else None
    try:
        series: pd.Series[Any] = column.to_pandas(types_mapper=mapper)
    except ValueError:  # Python's dates end with the year 9999.
        series = column.to_pandas(date_as_object=False)
    return series


def _categorical(column: pa.ChunkedArray, ordered: bool | None) -> pd.Series[Any]:
    """A column as categories: those of its dictionaries, or else its values in order."""
    is_listed = pa.types.is_dictionary(column.type)
    cells = from_arrow(column).coded()
    codes, values = cells if is_listed else cells.compact()
    kind = column.type.value_type if is_listed else column.type
    filled = [code for code, value in enumerate(values) if value is not None]
    moved = np.full(len(values) + 1, -1, np.int32)
    categories = pd.Series([values[code] for code in filled], dtype=pa.nulls(0).cast(kind).to_pandas().dtype)
    moved[filled], distinct = categories.factorize(sort=not is_listed)
    return pd.Series(pd.Categorical.from_codes(moved.take(codes), pd.Index(distinct), bool(ordered)))


def concat_categorical(parts: Sequence[pd.Series[Any]]) -> Any:
    """Columns of categories end to end, with the categories of them all."""
    empty = parts[0].iloc[:0]
    listed = [from_pandas(part).coded() for part in parts]
    dtype, codes = _with_categories(empty, [value for cells in listed for value in cells.values])
    own = np.split(codes, np.cumsum([len(cells.values) for cells in listed]))
    joined = np.concatenate([np.append(moved, -1)[cells.codes] for moved, cells in zip(own, listed, strict=False)])
    return pd.Categorical.from_codes(joined, dtype=dtype)


def _with_categories(series: pd.Series[Any], values: Sequence[Any]) -> tuple[pd.CategoricalDtype, NDArray[Any]]:
    """A categorical column's type, extended to include some values, and the code of each value."""
    positions = {value: code for code, value in enumerate(from_pandas(series).coded().values)}
    known, dtype = len(positions), series.cat.categories.dtype
    codes = [-1 if value is None else positions.setdefault(value, len(positions)) for value in values]
    categories = list(positions)
    kind: Any = dtype if _holds(dtype, categories[known:]) else object
    return pd.CategoricalDtype(pd.Index(categories, kind), series.cat.ordered), np.array(codes, int)


def from_text(parts: Sequence[Coded]) -> Any:
    """A column of text, given in parts, as one array. It holds Booleans or numbers unless that alters a cell (007)."""
    positions: dict[str | None, int] = {}
    codes = []
    for part in parts:
        counts = part.counts()
        counted = zip((*part.values, None), (*counts, len(part.codes) - sum(counts)), strict=True)
        moved = [positions.setdefault(text or None, len(positions)) if count else 0 for text, count in counted]
        codes.append(np.array(moved, np.int32).take(part.codes))
    values = from_objects(list(positions))
    with suppress(ValueError):
        plain = from_objects([text and _exact_value(text) for text in positions])
        values = values if plain.dtype == object else plain
    return values.array.take(np.concatenate(codes))


def _exact_value(text: str) -> float:
    """The Boolean or number that Python would write as exactly this text. Raises ValueError if there is none."""
    value = text == "True" if text in ("True", "False") else float(text) if "." in text else int(text)
    if str(value) != text:
        raise ValueError(text)
    return value


def with_columns(frame: pd.DataFrame, columns: Sequence[Any]) -> pd.DataFrame:
    """A frame of some columns, not copied, with the index, names and attributes of another."""
    made = pd.DataFrame(dict(enumerate(columns)), index=frame.index, copy=False)
    made.columns, made.attrs = frame.columns, frame.attrs
    return made


def assigned(series: pd.Series[Any], rows: NDArray[Any], values: Sequence[Any], which: NDArray[Any]) -> Any:
    """The series with `values[which]` in some rows. Its type widens only if it cannot hold one of them."""
    if isinstance(series.dtype, pd.SparseDtype):
        dense = assigned(pd.Series(np.asarray(series), series.index), rows, values, which)
        return dense.astype(series.dtype) if dense.dtype == series.dtype.subtype else dense
    if isinstance(series.dtype, pd.CategoricalDtype):
        dtype, new = _with_categories(series, values)
        codes = series.cat.codes.to_numpy(np.min_scalar_type(-len(dtype.categories) - 1), copy=True)
        codes[rows] = new.take(which)
        return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype), series.index)
    if any(value is None for value in values):
        series = nullable(series)
    if not _holds(series.dtype, [value for value in values if value is not None]):
        is_short = series.dtype == np.float32  # As Python's floats, these would gain digits.
        series = pd.Series(list(series.to_numpy()) if is_short else series, series.index, object)
    array = series.to_numpy(copy=True) if isinstance(series.dtype, np.dtype) else series.array.copy()
    array[rows] = pd.Series(values, dtype=series.dtype).array.take(which)
    return pd.Series(array, series.index, series.dtype, copy=False)


def as_texts(series: pd.Series[Any]) -> pd.Series[Any]:
    """A column of labels of any type as one of text."""
    codes, values = from_pandas(series).coded()
    texts = from_objects([*(None if is_empty(value) else as_text(value) for value in values), None])
    return texts.take(codes).set_axis(series.index)


def narrowed(series: pd.Series[Any], before: Any) -> pd.Series[Any]:
    """Numbers or dates that outgrew the type `before`, in a type wide enough for all of them, if there is one."""
    if not pd.api.types.is_object_dtype(series.dtype):
        return series
    cells = [None if is_empty(cell) else cell for cell in series.tolist()]
    kinds = set(map(type, cells)) - {type(None)}
    if before.kind in "biuf" and all(issubclass(kind, int | float | np.number) for kind in kinds):
        return from_objects(list(map(as_number, cells))).set_axis(series.index)
    is_mixed = before.kind == "M" or len(kinds) > 1
    if is_mixed and all(issubclass(kind, datetime.date) for kind in kinds):
        return from_objects([cell and pd.Timestamp(cell) for cell in cells]).set_axis(series.index)
    return series


def _holds(dtype: Any, values: Sequence[Any]) -> bool:
    """Whether a type keeps some values as they are."""
    if pd.api.types.is_object_dtype(dtype):
        return True
    try:
        kept = from_pandas(pd.Series(values, dtype=dtype)).pick(np.arange(len(values)))
        if dtype.kind == "f":  # By their digits, since NumPy would round both to compare them.
            numbers = [as_number(value) if isinstance(value, np.floating) else value for value in values]
            return list(map(as_number, kept)) == numbers
        return kept == list(values)
    except _CONVERSION_ERRORS:
        return False


def parsed(text: str, dtype: Any, kind: type) -> object:
    """The value that some text spells in a column whose cells are of a Python type, or else None."""
    for base, parse in _PARSERS:
        if issubclass(kind, base):
            with suppress(*_CONVERSION_ERRORS):
                return from_pandas(pd.Series([parse(text)], dtype=dtype)).pick(np.arange(1))[0]
    return None


def cell_type(dtype: Any) -> type:
    """The Python type of the cells of a pandas or Arrow type."""
    with suppress(NotImplementedError):
        kind: type = (pd.ArrowDtype(dtype) if isinstance(dtype, pa.DataType) else dtype).type
        return kind
    return object


def _interval(text: str) -> object:
    if (span := as_span(text)) is None:
        raise ValueError(text)
    low, high = span
    closed: Any = (("left", "both"), ("neither", "right"))[low.above][high.above]
    return pd.Interval(low.number, high.number, closed)


_PARSERS: list[tuple[Any, Callable[[str], object]]] = [
    (datetime.datetime | np.datetime64, pd.Timestamp),
    (datetime.timedelta | np.timedelta64, pd.Timedelta),
    (datetime.date, datetime.date.fromisoformat),
    (datetime.time, datetime.time.fromisoformat),
    (pd.Period, str),
    (pd.Interval, _interval),
    (Decimal, Decimal),
    (np.float32, np.float32),
    (bytes, str.encode),
]
