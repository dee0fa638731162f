"""Writing Excel workbooks."""

from __future__ import annotations

import datetime
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from psddlogic.tables.spelling import is_empty

SHEET_ROWS, SHEET_COLUMNS, SHEET_CHARACTERS = 1_048_576, 16_384, 32_767
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def write_workbook(rows: Iterable[Sequence[Any]], path: Path) -> None:
    """Write rows as one sheet. Text stays text, whatever formula, number or link it looks like."""
    import xlsxwriter

    options = {"constant_memory": True, "remove_timezone": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as book:
        sheet = book.add_worksheet()
        formats = {kind: book.add_format({"num_format": code}) for kind, code in _TIME_FORMATS.items()}
        for line, row in enumerate(rows):
            if line == SHEET_ROWS or len(row) > SHEET_COLUMNS:
                raise OSError(f"a sheet holds at most {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns")
            for place, value in enumerate(row):
                if isinstance(value, bool):
                    sheet.write_boolean(line, place, value)
                elif _fits_as_number(value):
                    sheet.write_number(line, place, value)
                elif not isinstance(value, str) and is_empty(value):
                    continue
                elif kind := next((kind for kind in formats if isinstance(value, kind)), None):
                    sheet.write_datetime(line, place, value, formats[kind])
                elif len(text := str(value)) <= SHEET_CHARACTERS:
                    sheet.write_string(line, place, text)
                else:
                    raise OSError(f"a cell of a sheet holds at most {SHEET_CHARACTERS:,} characters")


def _fits_as_number(value: object) -> bool:
    """Whether Excel, which keeps 15 digits, can hold a value as a number."""
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, int) and abs(value) < 10**15
