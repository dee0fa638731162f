"""Reading Excel and OpenDocument workbooks."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from psddlogic.arrays import EXACT_FLOATS
from psddlogic.errors import ArgumentError, FileError, listing, option, plural, suggestion
from psddlogic.files import format_suffix
from psddlogic.tables.io.read_options import ReadOptions
from psddlogic.tables.io.spreadsheet import (
    PREVIEW_ROWS,
    SEARCHED_LINES,
    LineCounts,
    NumberedRow,
    SpreadsheetFile,
    words_in,
)

# A cell with a formula in a sheet's XML: its attributes and stored value. A parser would take longer than the read.
_FORMULA = re.compile(
    rb"<(?:\w+:)?c ([^>]*)>\s*<(?:\w+:)?f\b[^>]*(?:/>|>[^<]*</[^>]*>)\s*(?:<(?:\w+:)?v\b[^>]*>([^<]*))?"
)
_ADDRESS = re.compile(rb"""\br=["']([A-Z]+)(\d+)""")


class Worksheet(SpreadsheetFile):
    """One sheet of a workbook, held in memory. Its lines are the sheet's row numbers."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        if options.separator:
            raise ArgumentError(f"{path} is a workbook, so it has no separator.")
        super().__init__(path, options)
        has_merges = format_suffix(path) != ".ods"  # Calamine cannot list those of OpenDocument.
        try:
            with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                content = book.get_sheet_by_name(self._choose(book, options.sheet), load_merged_cells=has_merges)
                cells = [list(map(_value, row)) for row in content.to_python(preserve_errors=True)]
            self._uncalculated = _uncalculated(path, content.name)
        except (CalamineError, OSError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
            raise FileError(f"Cannot read {path} as a workbook: {error}.") from None
        top, left = content.start or (0, 0)
        for letters, line in self._uncalculated:
            row, place = line - 1 - top, _column_number(letters) - 1 - left
            if 0 <= row < len(cells) and 0 <= place < len(cells[row]):
                cells[row][place] = None
        for (first, start), (last, end) in content.merged_cell_ranges if has_merges else ():
            _spread(cells, range(first - top, last - top + 1), range(start - left, end - left + 1))
        self._rows: list[NumberedRow] = list(enumerate(cells, top + 1))
        self.read_header(options.header_line)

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
        counts = LineCounts()
        rows = ((line, cells) for line, cells, is_data in self.classify(self._rows, counts) if is_data)
        yield from islice(rows, start, None)
        self.note_counts(counts)


def _spread(cells: list[list[object]], rows: range, places: range) -> None:
    """Give the value of a merged cell to all that it covers, as far as the sheet's last column."""
    if 0 <= rows[0] < len(cells) and 0 <= places[0] < (width := len(cells[0])):
        if (value := cells[rows[0]][places[0]]) is None:
            return
        cells += [[None] * width for _ in range(len(cells), rows.stop)]
        for row in rows:
            for place in places[: width - places[0]]:
                cells[row][place] = value


def _uncalculated(path: Path, sheet: str) -> list[tuple[str, int]]:
    """The column and row of each formula that has no stored value. Calamine shows no formulas."""
    if format_suffix(path) not in (".xlsx", ".xlsm") or not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        entry = {entry.get("name"): entry for entry in book.iterfind("{*}sheets/*")}[sheet]
        targets = {link.get("Id"): link.attrib["Target"] for link in links}
        target = targets[next((value for key, value in entry.items() if key.endswith("}id")), None)]
        xml = archive.read(target[1:] if target.startswith("/") else "xl/" + target.removeprefix("xl/"))
    formulas: Sequence[tuple[bytes, bytes]] = _FORMULA.findall(xml) if b"</f>" in xml or b":f>" in xml else []
    # XlsxWriter stores 0 for every formula, and asks the program that opens the file to calculate them.
    asks = any(option.get("fullCalcOnLoad") in ("1", "true") for option in book.iterfind("{*}calcPr"))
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
