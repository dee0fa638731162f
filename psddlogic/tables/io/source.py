"""Opening the user's data, in whatever form it comes."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Sequence

from psddlogic.columns.parsing import as_text
from psddlogic.errors import ArgumentError, DataError, FileError, python_only
from psddlogic.files import PathLike, as_path
from psddlogic.immutable import Immutable
from psddlogic.logic.schema import Schema
from psddlogic.tables.conversion import as_table
from psddlogic.tables.io.data_formats import PARQUET, format_of
from psddlogic.tables.io.read_options import ReadOptions
from psddlogic.tables.table import Table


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
    words = missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
    listed = frozenset(as_text(word) for word in words if word is not None)
    separator = "\t" if separator in ("tab", "\\t") else separator
    options = ReadOptions(encoding, header, sheet, decimal, listed, empty_rows, separator, header_line, second_header)
    file = as_path(path)
    try:
        mode = file.stat().st_mode
    except (OSError, ValueError) as error:
        raise FileError(f"Cannot read {file}: {getattr(error, 'strerror', error)}.") from None
    if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):
        raise FileError(f"Cannot read {file}: it is a pipe, not a file.")
    data_format = PARQUET if stat.S_ISDIR(mode) else format_of(file)
    if sheet is not None and not data_format.has_sheets:
        raise ArgumentError(f"{file} is not a workbook, so it has no sheet {sheet!r}.")
    return data_format.read(file, options)


def open_table(
    data: object,
    schema: Schema | None = None,
    *,
    order: Sequence[str] | None = None,
    numbered: bool = False,
    quiet: bool = False,
) -> Table:
    """Any form of data as a table.

    A file's separator and header line are found by looking for the names in `schema`. Notes on how it was read
    come as warnings, unless `quiet`. Columns without names get those in `order`, or else x1..xn if `numbered`;
    otherwise they are refused.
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
            f"Name the columns{python_only(', or give their order with variables=')}."
        )
    return table.named(table.names if order is None else order)
