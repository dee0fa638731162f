"""Building pandas data frames without changing any value."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from psddlogic.tables.cells import Coded
from psddlogic.tables.table import Batch, Table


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
        return series.convert_dtypes()
    if kind == "interval" or (kind == "mixed-integer-float" and (series.dropna().abs() > 2**53).any()):
        return series
    if kind in ("floating", "mixed-integer-float", "integer-na"):
        return pd.Series(series.to_numpy(float, na_value=np.nan))
    return series.infer_objects()


def from_arrow_table(table: pa.Table) -> pd.DataFrame:
    """An Arrow table in pandas."""
    columns = []
    for column in table.columns:
        if pa.types.is_dictionary(column.type):  # Polars numbers categories without a sign, which pandas needs.
            column = column.cast(pa.dictionary(pa.int32(), column.type.value_type, column.type.ordered))
        if column.null_count and (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
            dtype = nullable(pd.Series([], dtype=column.type.to_pandas_dtype())).dtype
            columns.append(column.to_pandas(types_mapper={column.type: dtype}.get))
        else:
            columns.append(column.to_pandas())
    return assemble(table.schema.names, columns, table.num_rows)


def gather(table: Table, batches: Iterable[Batch]) -> pd.DataFrame:
    """One frame from a table's batches. Text that spells numbers plainly becomes numbers."""
    parts = list(batches)
    if table.is_text:
        columns = [_typed([part.cells(place).coded() for part in parts]) for place in range(len(table.names))]
        return assemble(table.names, columns, sum(part.n for part in parts))
    if len(parts) == 1:
        return parts[0].frame()
    return pd.concat([part.frame() for part in parts], ignore_index=not table.has_index)


def _typed(parts: Sequence[Coded]) -> Any:
    """The parts of a column of text as one array: of Booleans or numbers if that loses nothing, as 007 would."""
    positions: dict[str | None, int] = {}
    codes = []
    for part in parts:
        counts = part.counts()
        counted = zip((*part.values, None), (*counts, len(part.codes) - sum(counts)), strict=True)
        moved = [positions.setdefault(text or None, len(positions)) if count else 0 for text, count in counted]
        codes.append(np.array(moved, np.int32).take(part.codes))
    values = from_objects(list(positions))
    with suppress(ValueError):
        plain = from_objects([text and _plain_value(text) for text in positions])
        values = values if plain.dtype == object else plain
    return values.array.take(np.concatenate(codes))


def _plain_value(text: str) -> float:
    value = text == "True" if text in ("True", "False") else float(text) if "." in text else int(text)
    if str(value) != text:
        raise ValueError(text)
    return value


def with_columns(frame: pd.DataFrame, columns: Sequence[Any]) -> pd.DataFrame:
    """A frame with the labels of another, around columns that it does not copy."""
    made = pd.DataFrame(dict(enumerate(columns)), index=frame.index, copy=False)
    made.columns, made.attrs = frame.columns, frame.attrs
    return made


def assigned(series: pd.Series[Any], rows: NDArray[Any], values: Sequence[Any], which: NDArray[Any]) -> Any:
    """The series with `values[which]` in some rows. Its type widens only if it cannot hold one of them."""
    if isinstance(series.dtype, pd.SparseDtype):
        dense = assigned(pd.Series(np.asarray(series), series.index), rows, values, which)
        return dense.astype(series.dtype) if dense.dtype == series.dtype.subtype else dense
    if any(value is None for value in values):
        series = nullable(series)
    filled = [value for value in values if value is not None]
    if isinstance(series.dtype, pd.CategoricalDtype):
        if new := [value for value in filled if value not in series.cat.categories.tolist()]:
            series = series.cat.add_categories(new)
    elif not all(_holds(series.dtype, value) for value in filled):
        series = series.astype(object)
    array = series.to_numpy(copy=True) if isinstance(series.dtype, np.dtype) else series.array.copy()
    array[rows] = pd.Series(values, dtype=series.dtype).values.take(which)
    return pd.Series(array, series.index, series.dtype, copy=False)


def _holds(dtype: Any, value: object) -> bool:
    try:
        return bool(pd.array([value], dtype=dtype)[0] == value)
    except (TypeError, ValueError, OverflowError, NotImplementedError):
        return False
