"""Stating how a data file is to be read."""

from __future__ import annotations

from collections.abc import Iterable

from psddlogic.files import PathLike
from psddlogic.tables.io.source import DataFile, open_file


def read_table(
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
) -> DataFile:
    """A data file, for any call that takes data. Its rows are read when they are needed.

    The suffix gives the format: Parquet, a workbook, or else text with separators, perhaps as .gz, .bz2 or .xz.
    `encoding` is that of a text file, UTF-8 by default. `header=False` says that no row names the columns.
    `sheet` is the name of a workbook's sheet or its position from 0, by default the first with any cells.
    `decimal` is "." or ",", and settles numbers such as 1,234. `missing` lists cells to read as empty, such as "?".
    `empty_rows` is "keep" or "skip", for rows in which every cell is empty; by default only those at the end go.
    `separator` is one character or "tab", and `header_line` counts from 1; by default the columns that the rules
    or the model name find both. `second_header=True` says that the line below the header is not data.

    Raises `FileError` if the file cannot be read, and `ArgumentError` if an option does not suit it. A call that
    takes the table raises `DataError` if the file has changed since.

        rules.check(read_table("survey.csv", separator=";", header_line=3, missing=[-99]))
    """
    table = open_file(
        path,
        encoding=encoding,
        header=header,
        sheet=sheet,
        decimal=decimal,
        missing=missing,
        empty_rows=empty_rows,
        separator=separator,
        header_line=header_line,
        second_header=second_header,
    )
    return DataFile._of(_table=table)
