"""Opening the user's data, in whatever form it comes."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Sequence
from numbers import Integral

from psddlogic.columns.parsing import STATED_MARKS, as_text
from psddlogic.errors import ArgumentError, DataError, FileError, option
from psddlogic.files import PathLike, as_path, format_suffix
from psddlogic.immutable import Immutable
from psddlogic.logic.schema import Schema
from psddlogic.tables.conversion import as_table
from psddlogic.tables.io.delimited import DelimitedFile
from psddlogic.tables.io.sheet import Stated
from psddlogic.tables.table import Table

PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class DataFile(Immutable):
    """What `read_table` returns: a file and how to read it, for any call that takes data."""

    _table: Table

    def __repr__(self) -> str:
        return repr(self._table)


def open_file(
    path: PathLike,
    *,
    encoding: str | None = None,
    header: bool = True,
    sheet: str | int | None = None,
    decimal: str | None = None,
    missing: str | Iterable[object] = (),
    empty_rows: str | None = None,
    separator: str | None = None,
    header_line: int | None = None,
    second_header: bool = False,
) -> Table:
    """The table in a file, whose suffix gives its format. The public `read_table` describes the options."""
    separator = "\t" if separator in ("tab", "\\t") else separator
    if separator is not None and not (isinstance(separator, str) and re.fullmatch(r"[\t !#-/:-@\[-`{-~]", separator)):
        raise ArgumentError(f'separator must be "tab", a space or a punctuation mark such as ";", not {separator!r}.')
    if header_line is not None and (
        isinstance(header_line, bool) or not isinstance(header_line, Integral) or not 1 <= header_line < 2**62
    ):
        raise ArgumentError(f"header_line must be the number of a line, counted from 1, not {header_line!r}.")
    if not header and (header_line or second_header):
        raise ArgumentError("A file without a header has no header line and no second header.")
    if decimal not in (None, *STATED_MARKS):
        raise ArgumentError(f'decimal must be "." or ",", not {decimal!r}.')
    if empty_rows not in (None, "keep", "skip"):
        raise ArgumentError(f'empty_rows must be "keep" or "skip", not {empty_rows!r}.')
    words = missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
    listed = frozenset(as_text(word) for word in words if word is not None)
    stated = Stated(header, decimal, listed, empty_rows, separator, header_line, second_header)
    file = as_path(path)
    try:
        mode = file.stat().st_mode
    except (OSError, ValueError) as error:
        raise FileError(f"Cannot read {file}: {getattr(error, 'strerror', error)}.") from None
    if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):
        raise FileError(f"Cannot read {file}: it is a pipe, not a file.")
    if format_suffix(file) in WORKBOOK_SUFFIXES:
        from psddlogic.tables.io.workbook import Worksheet

        if separator:
            raise ArgumentError(f"{file} is a workbook, so it has no separator.")
        return Worksheet(file, sheet, stated)
    if sheet is not None:
        raise ArgumentError(f"{file} is not a workbook, so it has no sheet {sheet!r}.")
    if format_suffix(file) in PARQUET_SUFFIXES or stat.S_ISDIR(mode):
        from psddlogic.tables.io.parquet import ParquetFile

        if stated != Stated(header):
            raise ArgumentError(f"{file} is a Parquet file, so its layout, decimal and missing cells cannot be stated.")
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

    The names in `schema` find a file's separator and header. Its notes come as warnings, unless `quiet`.
    Columns without names get those in `order`, or else x1..xn if `numbered`; otherwise they are refused.
    """
    if isinstance(data, str | os.PathLike):
        table = open_file(data)
    elif isinstance(data, DataFile):
        table = data._table
    else:
        table = data if isinstance(data, Table) else as_table(data)
    table = table.for_columns(schema or Schema(), quiet)
    if table.has_names:
        return table
    if order is None and not numbered:
        raise DataError(
            f"The columns of {table.label} have no names, and no order of the variables was stated. "
            f"Name the columns{option(', or give their order with variables=')}."
        )
    return table.named(table.names if order is None else order)
