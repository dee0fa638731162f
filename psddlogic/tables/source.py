"""Opening the user's data, in whatever form it comes."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from psddlogic.errors import ArgumentError, DataError, FileError
from psddlogic.files import PathLike, as_path
from psddlogic.tables.delimited import DelimitedFile, format_suffix
from psddlogic.tables.memory import ArrayBatch, ArrowBatch, EmptyBatch, FrameBatch, ListBatch
from psddlogic.tables.sheet import Stated
from psddlogic.tables.spelling import STATED_MARKS, as_text
from psddlogic.tables.table import Table

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(
    path: PathLike,
    *,
    encoding: str | None = None,
    header: bool = True,
    sheet: str | int | None = None,
    decimal: str | None = None,
    missing: str | Iterable[object] = (),
    empty_rows: str | None = None,
) -> Table:
    """A data file, for any call that takes data. Its rows are read when they are needed.

    The suffix gives the format: Parquet, a workbook, or else text with separators, gzipped if it ends in .gz.
    `encoding` is that of a text file, UTF-8 by default. `header=False` says that no row names the columns.
    `sheet` is the name of a workbook's sheet or its position from 0, by default the first with any cells.
    `decimal` is "." or ",", and settles numbers such as 1,234. `missing` lists cells to read as empty, such as "?".
    `empty_rows` is "keep" or "skip", for rows in which every cell is empty; by default the other rows decide.
    """
    if decimal not in (None, *STATED_MARKS):
        raise ArgumentError(f'decimal must be "." or ",", not {decimal!r}.')
    if empty_rows not in (None, "keep", "skip"):
        raise ArgumentError(f'empty_rows must be "keep" or "skip", not {empty_rows!r}.')
    words = missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
    stated = Stated(header, decimal, frozenset(as_text(word) for word in words if word is not None), empty_rows)
    file = as_path(path)
    try:
        mode = file.stat().st_mode
    except (OSError, ValueError) as error:
        raise FileError(f"Cannot read {file}: {getattr(error, 'strerror', error)}.") from None
    if not stat.S_ISREG(mode):
        raise FileError(f"Cannot read {file}: it is a {'folder' if stat.S_ISDIR(mode) else 'pipe'}, not a file.")
    if format_suffix(file) in WORKBOOK_SUFFIXES:
        from psddlogic.tables.workbook import Worksheet

        return Worksheet(file, sheet, stated)
    if sheet is not None:
        raise ArgumentError(f"{file} is not a workbook, so it has no sheet {sheet!r}.")
    if format_suffix(file) in PARQUET_SUFFIXES:
        from psddlogic.tables.parquet import ParquetFile

        if decimal or stated.missing or empty_rows:
            raise ArgumentError(f"{file} is a Parquet file, so decimal, missing and empty rows cannot be stated.")
        return ParquetFile(file)
    return DelimitedFile(file, encoding, stated)


def open_table(data: object, *, order: Sequence[str] | None = None, numbered: bool = False) -> Table:
    """Any form of data as a table.

    Columns without names get those in `order`, or else x1..xn if `numbered`; otherwise they are refused.
    """
    if isinstance(data, str | os.PathLike):
        table = read_table(data)
    else:
        table = data if isinstance(data, Table) else _in_memory(data)
    if table.has_names:
        return table
    if order is None and not numbered:
        raise DataError(
            f"The columns of {table.label} have no names, and no order of the variables was stated. "
            "Name the columns, or give the order with `variables=` in Python."
        )
    return table.named(table.names if order is None else order)


def _in_memory(data: Any) -> Table:
    if isinstance(data, np.ndarray) and not data.dtype.names:
        return _array(data)
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    if "pandas" in libraries and getattr(data, "ndim", 0) == 2:
        return FrameBatch(data)
    if "dask" in libraries and hasattr(data, "columns"):
        from psddlogic.tables.partitions import PartitionedTable

        return PartitionedTable(data)
    if "polars" in libraries and hasattr(data, "lazy"):
        return _arrow(lambda: data.lazy().collect().to_arrow())
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "schema"):
        import pyarrow as pa

        return _arrow(lambda: pa.RecordBatchReader.from_stream(data).read_all())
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
        "Data must be a pandas, Polars or Arrow table, the path of a file, a list of dicts or a 2-D array, "
        f"not {'a list of other things' if isinstance(data, list) else type(data).__name__}."
    )


def _arrow(convert: Callable[[], Any]) -> Table:
    import pyarrow as pa

    try:
        return ArrowBatch(convert())
    except pa.ArrowException as error:
        raise DataError(f"Arrow cannot read the data ({error}). Leave out or cast columns of unusual types.") from None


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
