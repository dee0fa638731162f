"""How results name a row, and show users' text."""

from __future__ import annotations

from itertools import islice

from psddlogic.errors import DataError, FileError
from psddlogic.tables.table import Table


class LineNumbers:
    """The lines of a file for ascending rows, in one pass. There are none if the file has none, or is gone."""

    def __init__(self, table: Table | None) -> None:
        self._lines = None if table is None else table.all_lines()
        self._row = -1
        self._line: int | None = None

    def __call__(self, row: int) -> int | None:
        if self._lines is not None and row > self._row:
            try:
                self._line = next(islice(self._lines, row - self._row - 1, None), None)
            except (FileError, DataError):
                self._lines = self._line = None
            self._row = row
        return self._line

    def close(self) -> None:
        """Let go of the file, which Windows cannot replace while it is open."""
        self._lines = self._line = None


def place(row: int, line: int | None) -> str:
    """Words that lead the user to a row."""
    return f"row {row}" if line is None else f"line {line}"


def printable(text: str, most: int | None = None) -> str:
    """Text on one line, with no control character for a terminal to obey, cut to a length."""
    if most is not None and len(text) > most:
        text = text[: most - 3] + "..."
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
