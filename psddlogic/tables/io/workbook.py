"""Reading Excel and OpenDocument workbooks."""

from __future__ import annotations

import datetime
import io
import os
import re
import sys
import threading
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from psddlogic.arrays import EXACT_FLOATS
from psddlogic.errors import ArgumentError, DataError, FileError, listing, option, plural, suggestion
from psddlogic.files import format_suffix, library_errors
from psddlogic.tables.io.read_options import ReadOptions
from psddlogic.tables.io.spreadsheet import (
    PREVIEW_ROWS,
    SEARCHED_LINES,
    LineCounts,
    NumberedRow,
    SpreadsheetFile,
    has_value,
    words_in,
)

# A cell with a formula in a sheet's XML: its attributes and stored value. A parser would take longer than the read.
_FORMULA = re.compile(
    rb"<(?:\w+:)?c ([^>]*)>\s*<(?:\w+:)?f\b[^>]*(?:/>|>[^<]*</[^>]*>)\s*(?:<(?:\w+:)?v\b[^>]*>([^<]*))?"
)
_ADDRESS = re.compile(rb"""\br=["']([A-Z]+)(\d+)""")
_DAY_ZERO_1900, _DAY_ZERO_1904 = datetime.datetime(1899, 12, 30), datetime.datetime(1904, 1, 1)
_FALSE_LEAP_DAY = 60  # Excel's number for 29 February 1900. Calamine gives the day before.


class Worksheet(SpreadsheetFile):
    """One sheet of a workbook, held in memory. Its lines are the sheet's row numbers."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        if options.separator:
            raise ArgumentError(f"{path} is a workbook, so it has no separator.")
        super().__init__(path, options)
        is_excel = format_suffix(path) != ".ods"  # Calamine cannot list the merged cells of OpenDocument.
        is_xlsx = format_suffix(path) in (".xlsx", ".xlsm") and zipfile.is_zipfile(path)
        self._remarks: list[str] = []  # They become notes when the rows are read.
        self._uncalculated: list[tuple[str, int]] = []
        self._lost_date, has_marked_rows = "", False
        with library_errors(FileError, f"Cannot read {path} as a workbook"), _panics_unprinted():
            with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                content = book.get_sheet_by_name(self._choose(book, options.sheet), load_merged_cells=is_excel)
            top, left = content.start or (0, 0)
            cells = self._stored_cells(content)[top:]
            if is_xlsx:
                settings, xml = _xlsx_parts(path, content.name)
                has_formulas = b"</f>" in xml or b":f>" in xml
                has_marked_rows = not has_formulas  # Formulas that give empty text often run on below the data.
                self._uncalculated = _uncalculated(settings, xml) if has_formulas else []
                self._mend_early_dates(cells, content.name, _day_zero(settings))
        if is_excel and (rows := _times_for_dates(cells)):
            remark = (
                f"Line {top + rows[0] + 1} of {self.label} has a time of day that may be a date before the first one "
                "that Excel shows."
            )
            self._remarks.append(remark)
            self._lost_date = "" if is_xlsx else remark
        cells = [row if has_marked_rows and _is_marked(row) else list(map(_value, row)) for row in cells]
        for letters, line in self._uncalculated:
            row, place = line - 1 - top, _column_number(letters) - 1 - left
            if 0 <= row < len(cells) and 0 <= place < len(cells[row]):
                cells[row][place] = None
        for (first, start), (last, end) in content.merged_cell_ranges if is_excel else ():
            _spread(cells, range(first - top, last - top + 1), range(start - left, end - left + 1))
        self._rows: list[NumberedRow] = list(enumerate(cells, top + 1))
        self.read_header(options.header_line)

    def _stored_cells(self, content: CalamineSheet) -> list[list[Any]]:
        """The rows from the top of the sheet, with None where it stores no cell."""
        rows: list[list[Any]] = []
        try:
            rows.extend(content.iter_rows(preserve_errors=True, empty_as_none=True))
        except BaseException as error:
            if type(error).__name__ not in ("OverflowError", "PanicException"):  # The second cannot be imported.
                raise
            raise FileError(
                f"Line {len(rows) + 1} of {self.label} has a number that is too large for its format, a date or "
                "duration. Format the cell as a number."
            ) from None
        return rows

    def _mend_early_dates(self, cells: list[list[Any]], sheet: str, day_zero: datetime.datetime) -> None:
        """Correct the cells that Calamine misreads. Of a date stored as a negative number it keeps only the time."""
        doubtful = [
            (row, place)
            for row, values in enumerate(cells)
            for place, cell in enumerate(values)
            if type(cell) is datetime.time or (isinstance(cell, datetime.date) and cell.year == 1900)
        ]
        numbers = _unformatted(self.path, sheet) if doubtful else []
        n_negative = 0
        for row, place in doubtful:
            if not isinstance(days := numbers[row][place], float):  # The date is stored as text.
                continue
            if days < 0:
                cells[row][place] = _negative_date(days, day_zero)
                n_negative += 1
            elif int(days) == _FALSE_LEAP_DAY:
                cells[row][place] = str(cells[row][place]).replace("-02-28", "-02-29")
        if n_negative:
            self._remarks.append(
                f"Dates are negative numbers in {plural(n_negative, 'cell')} of {self.label}. They are counted back "
                f"from {day_zero:%Y-%m-%d}, though some programs count from the day after."
            )

    def require_copyable(self, as_parquet: bool = False) -> None:
        """Raise if a date may have been read as a time, in a format whose numbers cannot be looked up."""
        if self._lost_date:
            raise DataError(f"{self._lost_date} A copy would lose it. Save the workbook as .xlsx first.")

    def is_padding(self, record: Any) -> bool:
        """Whether an empty row is not marked as a row. Only marked rows have kept their empty text."""
        return "" not in record

    def preview(self, line: int) -> list[NumberedRow]:
        """The first rows from a line on."""
        return list(islice((row for row in self._rows if row[0] >= line), PREVIEW_ROWS))

    def find_header(self, wanted: set[str]) -> list[NumberedRow]:
        """Make the row with the most wanted names the header. Returns the rows down to it, if there is such a row."""
        rows = self.preview(self.header_line)[: 1 if self.options.header_line else SEARCHED_LINES]
        scores = [len(wanted & words_in(cells)) for _, cells in rows]
        if best := scores.index(max(scores)):
            self.read_header(rows[best][0])
        return rows[: best + 1] if scores[best] else []

    def _choose(self, book: CalamineWorkbook, sheet: str | int | None) -> str:
        """The name of the sheet asked for, or of the first visible one that has cells."""
        names = book.sheet_names
        if sheet is None:
            shown = (
                about.name
                for about in book.sheets_metadata
                if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible
            )
            name = next(
                (name for name in shown if book.get_sheet_by_name(name, load_merged_cells=False).height),
                "".join(names[:1]),
            )
        elif isinstance(sheet, int) and 0 <= sheet < len(names):
            name = names[sheet]
        elif sheet in names:
            name = str(sheet)
        else:
            raise ArgumentError(
                f"{self.label} has no sheet {sheet!r}. Its sheets are {listing(map(repr, names), 10)}."
                + suggestion(str(sheet), names)
            )
        self.other_sheets = [other for other in names if other != name]
        if self.other_sheets:
            self.label += f" (sheet {name!r})"
        return name

    def header_advice(self, wanted: Sequence[str]) -> str:
        """A sentence to append to a message about names, if the header or the sheet looks wrong."""
        others = f" Other sheets, read with {option('read_table(sheet=)')}: {listing(map(repr, self.other_sheets))}."
        return super().header_advice(wanted) + (others if self.other_sheets else "")

    def rows(self, start: int = 0) -> Iterator[NumberedRow]:
        """The rows of data, from a position on."""
        if self._uncalculated:
            cells = listing(f"{letters}{line}" for letters, line in self._uncalculated)
            self.add_note(
                f"No value is stored for {plural(len(self._uncalculated), 'formula')} in {self.label}, read as "
                f"empty: {cells}. Recalculate the workbook in a spreadsheet program and save it."
            )
        for remark in self._remarks:
            self.add_note(remark)
        counts = LineCounts()
        rows = ((line, cells) for line, cells, is_data in self.classify(self._rows, counts) if is_data)
        for line, cells in islice(rows, start, None):
            yield line, list(map(_value, cells)) if "" in cells else cells
        self.note_counts(counts)


@contextmanager
def _panics_unprinted() -> Iterator[None]:
    """Keep Rust from printing a panic before it raises it, unless another thread may need standard error."""
    if threading.active_count() > 1 or sys.__stderr__ is None:
        yield
        return
    with Path(os.devnull).open("wb") as nowhere, os.fdopen(os.dup(2), "wb") as saved:
        try:
            os.dup2(nowhere.fileno(), 2)
            yield
        finally:
            os.dup2(saved.fileno(), 2)


def _is_marked(row: list[Any]) -> bool:
    """Whether an empty row has text in every cell, which is how `write_xlsx` marks one."""
    return not has_value(row) and None not in row


def _unformatted(path: Path, sheet: str) -> Sequence[Sequence[object]]:
    """The cells of a sheet with dates as their numbers, which Calamine gives only if there are no styles."""
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy := io.BytesIO(), "w") as plain:
        for name in archive.namelist():
            if not name.lower().endswith("styles.xml"):
                plain.writestr(name, archive.read(name))
    copy.seek(0)
    with CalamineWorkbook.from_filelike(copy) as book:
        return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python()


def _day_zero(settings: ElementTree.Element) -> datetime.datetime:
    is_1904 = any(entry.get("date1904") in ("1", "true") for entry in settings.iterfind("{*}workbookPr"))
    return _DAY_ZERO_1904 if is_1904 else _DAY_ZERO_1900


def _negative_date(days: float, day_zero: datetime.datetime) -> object:
    """What a negative number means in a cell that has the format of a date or time."""
    span = datetime.timedelta(milliseconds=round(days * 86_400_000))
    if days > -1:  # Such as the -0:30 of a time sheet.
        return span
    if span < datetime.datetime.min - day_zero:
        return days
    return (day_zero + span).date() if days.is_integer() else day_zero + span


def _times_for_dates(cells: list[list[Any]]) -> list[int]:
    """The first row with a time of day, in each column whose times are among dates or are all midnight."""
    rows = []
    for column in zip(*cells, strict=True):
        kinds = list(map(type, column))
        if datetime.time in kinds:
            times = {cell for cell in column if type(cell) is datetime.time}
            if datetime.date in kinds or datetime.datetime in kinds or times == {datetime.time()}:
                rows.append(kinds.index(datetime.time))
    return rows


def _spread(cells: list[list[object]], rows: range, places: range) -> None:
    """Give the value of a merged cell to all that it covers, as far as the sheet's last column."""
    if 0 <= rows[0] < len(cells) and 0 <= places[0] < (width := len(cells[0])):
        if (value := cells[rows[0]][places[0]]) is None:
            return
        cells += [[None] * width for _ in range(len(cells), rows.stop)]
        for row in rows:
            for place in places[: width - places[0]]:
                cells[row][place] = value


def _xlsx_parts(path: Path, sheet: str) -> tuple[ElementTree.Element, bytes]:
    """A workbook's settings, and the XML of one of its sheets."""
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entry = {entry.get("name"): entry for entry in book.iterfind("{*}sheets/*")}[sheet]
        targets = {link.get("Id"): link.attrib["Target"] for link in links}
        target = targets[next((value for key, value in entry.items() if key.endswith("}id")), None)]
        return book, archive.read(target[1:] if target.startswith("/") else "xl/" + target.removeprefix("xl/"))


def _uncalculated(settings: ElementTree.Element, xml: bytes) -> list[tuple[str, int]]:
    """The column and row of each formula that has no stored value. Calamine shows no formulas."""
    formulas: Sequence[tuple[bytes, bytes]] = _FORMULA.findall(xml)
    # XlsxWriter stores 0 for every formula, and asks the program that opens the file to calculate them.
    asks = any(option.get("fullCalcOnLoad") in ("1", "true") for option in settings.iterfind("{*}calcPr"))
    if not (asks and all(value in (b"", b"0") for _, value in formulas)):
        formulas = [(cell, value) for cell, value in formulas if not value.strip() and b'"str"' not in cell]
    return [(found[1].decode(), int(found[2])) for cell, _ in formulas if (found := _ADDRESS.search(cell))]


def _column_number(letters: str) -> int:
    return sum(26**power * (ord(letter) - ord("A") + 1) for power, letter in enumerate(reversed(letters)))


def _value(cell: object) -> object:
    """A cell as the sheet shows it. A workbook stores every number as a float."""
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < EXACT_FLOATS:
        return int(cell)
    return None if cell == "" else cell
