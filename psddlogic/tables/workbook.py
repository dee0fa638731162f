"""Reading Excel and OpenDocument workbooks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from psddlogic.errors import ArgumentError, FileError, listing, suggestion
from psddlogic.tables.sheet import PREVIEW_ROWS, Row, Sheet, Stated


class Worksheet(Sheet):
    """One sheet of a workbook, held in memory. Its lines are the sheet's row numbers."""

    def __init__(self, path: Path, sheet: str | int | None, stated: Stated) -> None:
        self.path, self.label = path.absolute(), str(path)
        try:
            with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
                content = book.get_sheet_by_name(self._choose(book, sheet), load_merged_cells=False)
                cells: Sequence[Sequence[object]] = content.to_python(preserve_errors=True)
        except (CalamineError, OSError) as error:
            raise FileError(f"Cannot read {path} as a workbook: {error}.") from None
        first_line = content.start[0] + 1 if content.start else 1
        self._rows: list[Row] = [(line, list(map(_value, row))) for line, row in enumerate(cells, first_line)]
        self.lay_out(self._rows[:PREVIEW_ROWS], stated)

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
        self.siblings = [other for other in names if other != name]
        if self.siblings:
            self.label += f" (sheet {name!r})"
        return name

    def header_advice(self, wanted: Sequence[str]) -> str:
        """A sentence to append to a message about names, if the header or the sheet looks wrong."""
        others = f" Other sheets, read with --sheet (sheet= in read_table): {listing(map(repr, self.siblings))}."
        return super().header_advice(wanted) + (others if self.siblings else "")

    def rows(self, start: int = 0) -> Iterator[Row]:
        """The rows of data, from a position on."""
        rows = (row for row in self._rows if row[0] > self.header_line and not self.is_spacer(row[1]))
        return islice(rows, start, None)


def _value(cell: object) -> object:
    """A cell as the sheet shows it. A workbook stores every number as a float."""
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell
