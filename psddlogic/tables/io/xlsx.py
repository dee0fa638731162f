"""Writing Excel workbooks."""

from __future__ import annotations

import datetime
import math
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from psddlogic.columns.cells import from_pandas
from psddlogic.columns.parsing import as_cell
from psddlogic.errors import listing, warn
from psddlogic.tables.io.spreadsheet import has_value, needs_header
from psddlogic.tables.memory import ArrowBatch
from psddlogic.tables.table import Batch, Table

SHEET_ROWS, SHEET_COLUMNS, SHEET_CHARACTERS = 1_048_576, 16_384, 32_767  # Excel's limits. The last is for one cell.
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
_FIRST_DAY = (1900, 3, 1)  # Excel takes 1900 for a leap year, so programs disagree about the days before.
_MOST_DAYS = 2_958_465  # From then to the end of the year 9999.


class _Exact(float):
    """A float that keeps its 17th digit when XlsxWriter formats it."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self).upper().removesuffix(".0")


def write_xlsx(batches: Iterable[Batch], path: Path, source: Table | None) -> None:
    """Write batches as one sheet. Text stays text, and a value that Excel would alter is written as text too."""
    import xlsxwriter

    retyped: set[int] = set()
    with tempfile.TemporaryDirectory() as folder:
        book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": folder})
        sheet = book.add_worksheet()
        formats = {kind: book.add_format({"num_format": code}) for kind, code in _TIME_FORMATS.items()}
        try:
            with closing(sheet.row_data_fh):  # Windows cannot remove a file that is open.
                rows = chain(_rows(batches, needs_header(source)), [()])
                for line, (row, next_row) in enumerate(pairwise(rows)):
                    if line == SHEET_ROWS or len(row) > SHEET_COLUMNS:
                        raise OSError(f"a sheet holds at most {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns")
                    if not (line and next_row) and not has_value(row):  # A sheet starts and ends where its cells do.
                        for place in range(len(row)):
                            sheet.write_string(line, place, "")
                    retyped.update(_write_row(sheet, line, row, formats))
                book.close()
        except (xlsxwriter.exceptions.XlsxFileError, UnicodeEncodeError) as error:
            raise OSError(str(error)) from None
    if retyped and source is not None and not source.is_text:
        names = listing(repr(source.names[place]) for place in sorted(retyped))
        warn(f"A workbook cannot hold some values of {names} as they are, so they are written as text.")


def _rows(batches: Iterable[Batch], header: bool) -> Iterator[tuple[Any, ...]]:
    for number, batch in enumerate(batches):
        if header and not number:
            yield batch.names
        if isinstance(batch, ArrowBatch):
            coded = (batch.cells(position).coded() for position in range(len(batch.names)))
            columns = [list(map([*values, None].__getitem__, codes.tolist())) for codes, values in coded]
        else:
            columns = [_values(series) for _, series in batch.frame().items()]
        yield from zip(*columns, strict=True)


def _values(series: Any) -> list[Any]:
    """A column's values. Short floats stay NumPy's, or 0.1 would gain digits."""
    is_short = series.dtype.kind == "f" and series.dtype.itemsize < 8
    return from_pandas(series).pick(np.arange(len(series))) if is_short else list(series.tolist())


def _write_row(sheet: Any, line: int, row: Sequence[Any], formats: dict[type, Any]) -> list[int]:
    """Write a row, and give the positions of the values that have become text."""
    retyped = []
    for place, cell in enumerate(row):
        value = float(str(cell)) if isinstance(cell, np.floating) else cell
        if isinstance(value, bool):
            sheet.write_boolean(line, place, value)
        elif _fits_as_number(value):
            sheet.write_number(line, place, _Exact(value) if isinstance(value, float) else value)
        elif not (text := as_cell(value)):
            continue
        elif (kind := next((kind for kind in formats if isinstance(value, kind)), None)) and _fits_as_time(value):
            sheet.write_datetime(line, place, value, formats[kind])
        elif len(text) > SHEET_CHARACTERS:
            raise OSError(f"a cell of a sheet holds at most {SHEET_CHARACTERS:,} characters")
        elif text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup.
            sheet.write_rich_string(line, place, text[0], text[1], text[2:])
        else:
            sheet.write_string(line, place, text)
            if not isinstance(value, str):
                retyped.append(place)
    return retyped


def _fits_as_number(value: object) -> bool:
    """Whether Excel can hold a value as a number. It shows 15 digits, and has no subnormal floats."""
    if isinstance(value, float):
        return value == 0 or sys.float_info.min <= abs(value) < math.inf
    return isinstance(value, int) and abs(value) < 10**15


def _fits_as_time(value: Any) -> bool:
    """Whether Excel, which counts milliseconds from 1900 in no time zone, can hold a date, time or duration."""
    if isinstance(value, datetime.timedelta):
        return 0 <= value.days < _MOST_DAYS and not (value.microseconds % 1000 or getattr(value, "nanoseconds", 0))
    if isinstance(value, datetime.date) and not _FIRST_DAY <= (value.year, value.month, value.day) < (10_000,):
        return False
    is_finer = getattr(value, "microsecond", 0) % 1000 or getattr(value, "nanosecond", 0)
    return getattr(value, "tzinfo", None) is None and not is_finer
