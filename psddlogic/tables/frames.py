"""Building pandas data frames without changing any value."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from psddlogic.tables.table import Table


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


def from_objects(values: Sequence[Any], is_text: bool = False) -> pd.Series[Any]:
    """A list as a series of the narrowest type that holds its values as they are."""
    series: pd.Series[Any] = pd.Series([value or None for value in values] if is_text else values, dtype=object)
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind in ("boolean", "integer") and series.hasnans:
        return series.convert_dtypes()
    if kind == "interval" or (kind == "mixed-integer-float" and (series.dropna().abs() > 2**53).any()):
        return series
    if kind in ("floating", "mixed-integer-float", "integer-na"):
        return series.fillna(np.nan).astype(float)
    return series.infer_objects()


def from_arrow_table(table: pa.Table, is_text: bool) -> pd.DataFrame:
    """An Arrow table in pandas. In text, a cell of no characters is empty."""
    columns = []
    for column in table.columns:
        if is_text:
            column = pc.if_else(pc.equal(column, ""), None, column)
        if column.null_count and (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
            dtype = nullable(pd.Series([], dtype=column.type.to_pandas_dtype())).dtype
            columns.append(column.to_pandas(types_mapper={column.type: dtype}.get))
        else:
            columns.append(column.to_pandas())
    return assemble(table.schema.names, columns, table.num_rows)


def gather(table: Table, frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """One frame from those of a table's batches. Text that spells numbers plainly becomes numbers."""
    parts = list(frames)
    frame = parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=not table.has_index)
    if not table.is_text:
        return frame
    return assemble(table.names, [_typed(series) for _, series in frame.items()], len(frame))


def _typed(series: pd.Series[Any]) -> Any:
    """Text as Booleans or numbers, if that loses nothing: 007 and 1.50 stay text."""
    codes, distinct = series.factorize()
    if not len(distinct) or not all(isinstance(text, str) for text in distinct):
        return series
    try:
        values = [_plain_value(text) for text in distinct]
    except ValueError:
        return series
    typed = from_objects([*values, None] if (codes < 0).any() else values)
    return series if typed.dtype == object else typed.array.take(codes)


def _plain_value(text: str) -> float:
    value = text == "True" if text in ("True", "False") else float(text) if "." in text else int(text)
    if str(value) != text:
        raise ValueError(text)
    return value
