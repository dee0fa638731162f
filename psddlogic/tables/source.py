"""Opening the user's data, in whatever form it comes."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Sequence

from psddlogic.errors import ArgumentError, DataError, FileError
from psddlogic.files import PathLike, as_path, format_suffix
from psddlogic.logic.schema import Schema
from psddlogic.tables.conversion import as_table
from psddlogic.tables.delimited import DelimitedFile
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
    if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):
        raise FileError(f"Cannot read {file}: it is a pipe, not a file.")
    if format_suffix(file) in WORKBOOK_SUFFIXES:
        from psddlogic.tables.workbook import Worksheet

        return Worksheet(file, sheet, stated)
    if sheet is not None:
        raise ArgumentError(f"{file} is not a workbook, so it has no sheet {sheet!r}.")
    if format_suffix(file) in PARQUET_SUFFIXES or stat.S_ISDIR(mode):
        from psddlogic.tables.parquet import ParquetFile

        if decimal or stated.missing or empty_rows:
            raise ArgumentError(f"{file} is a Parquet file, so decimal, missing and empty rows cannot be stated.")
        return ParquetFile(file)
    return DelimitedFile(file, encoding, stated)


def open_table(
    data: object,
    schema: Schema | None = None,
    *,
    order: Sequence[str] | None = None,
    numbered: bool = False,
    quiet: bool = False,
) -> Table:
    """Any form of data as a table.

    Columns without names get those in `order`, or else x1..xn if `numbered`; otherwise they are refused.
    """
    if isinstance(data, str | os.PathLike):
        table = read_table(data)
    else:
        table = data if isinstance(data, Table) else as_table(data)
    if table.has_names:
        return table
    if order is None and not numbered:
        raise DataError(
            f"The columns of {table.label} have no names, and no order of the variables was stated. "
            "Name the columns, or give the order with `variables=` in Python."
        )
    return table.named(table.names if order is None else order)
