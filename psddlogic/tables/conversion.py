"""Data frames, arrays and lists as tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from psddlogic.errors import DataError, warn
from psddlogic.files import library_errors
from psddlogic.tables.memory import ArrayBatch, ArrowBatch, EmptyBatch, FrameBatch, ListBatch
from psddlogic.tables.table import Table

if TYPE_CHECKING:
    import pyarrow as pa


def as_table(data: Any) -> Table:
    """The table that an object in memory, or a Dask data frame, stands for."""
    if isinstance(data, np.ndarray) and not data.dtype.names:
        return _array(data)
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    if "pandas" in libraries and getattr(data, "ndim", 0) == 2:
        return FrameBatch(data)
    if "dask" in libraries and hasattr(data, "columns"):
        from psddlogic.tables.partitions import PartitionedTable

        return PartitionedTable(data)
    if "polars" in libraries and hasattr(data, "lazy"):
        with library_errors(DataError, "Polars cannot read the data"):
            return _polars(data.lazy().collect())
    if hasattr(data, "__arrow_c_stream__") and getattr(data, "ndim", 2) == 2:
        return _arrow(data)
    if isinstance(data, np.ndarray):
        return _columns({name: data[name] for name in data.dtype.names or ()})
    if isinstance(data, Mapping):
        return _columns(data)
    if isinstance(data, list | tuple) and not data:
        return EmptyBatch()
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        return ListBatch.of_dicts(data)
    if isinstance(data, list | tuple) and all(isinstance(row, list | tuple | np.ndarray) for row in data):
        if len({len(row) for row in data}) > 1:
            raise DataError("The rows of the data have different lengths.")
        return _array(np.array(data, dtype=object))
    raise DataError(
        "Data must be a pandas, Polars or Arrow table or stream, the path of a file, a list of dicts or a 2-D array, "
        f"not {'a list of other things' if isinstance(data, list) else type(data).__name__}."
    )


def with_pandas_types(schema: pa.Schema) -> pa.Schema:
    """The schema with its periods and intervals, which Arrow takes for numbers until pandas has registered them."""
    if not any((field.metadata or {}).get(b"ARROW:extension:name", b"").startswith(b"pandas.") for field in schema):
        return schema
    import pandas as pd
    import pyarrow as pa

    pa.array(pd.PeriodIndex([], freq="D").array)  # Converting one registers them all.
    return pa.ipc.read_schema(schema.serialize())


def _polars(data: Any) -> ArrowBatch:
    """A Polars frame in Arrow. Its own conversion would give the addresses of Python objects."""
    import polars as pl

    kinds = ("Object", "Int128", "UInt128")  # Arrow has no such integers.
    objects = {place: column for place, column in enumerate(data.get_columns()) if str(column.dtype) in kinds}
    batch = _arrow(data.with_columns(pl.lit(None).alias(column.name) for column in objects.values()))
    if objects:
        import pandas as pd

        batch.replaced = {place: pd.Series(column.to_list(), dtype=object) for place, column in objects.items()}
    return batch


def _arrow(stream: Any) -> ArrowBatch:
    """All of an Arrow stream, since it may be readable only once, or in another order each time."""
    import pyarrow as pa

    with library_errors(DataError, "Arrow cannot read the data as a table"):
        table = pa.RecordBatchReader.from_stream(stream).read_all()
        if isinstance(stream, pa.RecordBatchReader) and not table.num_rows:
            warn("The Arrow reader gave no rows. A reader serves one call, so pass reader.read_all() to several.")
        schema = with_pandas_types(table.schema)
        return ArrowBatch(table if schema == table.schema else table.cast(schema))


def _array(data: np.ndarray[Any, Any]) -> Table:
    if data.ndim != 2:
        raise DataError(f"An array of data needs rows and columns, but this one has shape {data.shape}.")
    return ArrayBatch(data if isinstance(data, np.ma.MaskedArray) else np.asarray(data))


def _columns(data: Mapping[Any, Any]) -> Table:
    if any(isinstance(column, str | Mapping) or not isinstance(column, Iterable) for column in data.values()):
        raise DataError("A dict of values is one row, not a table. Put it in a list.")
    columns = [list(column) for column in data.values()]
    if len({len(column) for column in columns}) > 1:
        raise DataError("The columns of the data have different lengths.")
    return ListBatch(list(map(str, data)), columns, len(columns[0]) if columns else 0)
