"""Telling what a file holds, and stating how a data file is to be read."""

from __future__ import annotations

from collections.abc import Iterable

from psddlogic.files import PathLike, as_path, format_suffix, is_zip
from psddlogic.tables.io.data_formats import DATA_FORMATS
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
    day_first: bool | None = None,
) -> DataFile:
    r"""A data file, for any call that takes data. Its rows are read when they are needed.

    Args:
        path: The file. Its suffix gives the format: Parquet, a workbook, or else text with separators, perhaps as .gz,
            .bz2 or .xz.
        encoding: The encoding of a text file, by default UTF-8.
        header: False if no row names the columns.
        sheet: The name of a workbook's sheet, or its position from 0. By default, the first with any cells.
        decimal: "." or ",", which settles numbers such as 1,234.
        missing: Cells to read as empty, such as "?".
        empty_rows: "keep" or "skip", for rows in which every cell is empty. By default only those at the end go.
        separator: One character, or "tab". By default it is detected.
        header_line: The line that names the columns, from 1. By default it is found by the names that the call needs.
        second_header: True if the line below the header is not data.
        day_first: True if 01/02/2020 is in February, and False if in January. By default each column's dates show it.

    Returns:
        A `DataFile`. A call that takes it raises `DataError` if the file has changed since.

    Raises:
        FileError, DataError: The file cannot be opened, or does not hold a table.
        ArgumentError: An option does not suit the file.

    Example:
        >>> from pathlib import Path
        >>> from psddlogic import Constraints, read_table
        >>> _ = Path("survey.csv").write_text("a;b\n1;-99\n")
        >>> table = read_table("survey.csv", separator=";", missing=[-99])
        >>> Constraints("a -> b").check(table).status.tolist()
        ['undecided']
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
    return DataFile._of(_table=table.with_day_first(day_first))


def file_kind(path: PathLike) -> str:
    """What a file appears to hold, by its suffix and first bytes.

    Args:
        path: The file, which need not exist.

    Returns:
        "table" for `read_table`, "model" for `load`, and otherwise "rules" for `Constraints.read`.

    Raises:
        ArgumentError: It is not a path.

    Example:
        >>> from psddlogic import file_kind
        >>> file_kind("members.csv.gz"), file_kind("car.cnf")
        ('table', 'rules')
    """
    suffix = format_suffix(as_path(path))
    if suffix in DATA_FORMATS:
        return "table"
    return "model" if suffix == ".psdd" or is_zip(path) else "rules"
