"""Files laid out as people lay them out: titles, then a header, then rows with empty ones among them."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from psddlogic.errors import DataError
from psddlogic.tables.memory import ListBatch, TextBatch
from psddlogic.tables.spelling import POINT, STATED_MARKS, Marks, as_text, fold, is_empty
from psddlogic.tables.table import Batch, Table, numbered_names

Row: TypeAlias = tuple[int, Sequence[Any]]  # The line on which it starts, and its cells.

PREVIEW_ROWS = 5000
MOST_TITLES = 30
LIST_BATCH_CELLS = 1_000_000

_NUMBER = re.compile(r"-?[\d.,]+|true|false|yes|no", re.IGNORECASE)


class Stated(NamedTuple):
    """What the user says of a file, as `read_table` describes it."""

    header: bool
    decimal: str | None
    missing: frozenset[str]
    empty_rows: str | None


def n_filled(cells: Sequence[Any]) -> int:
    """The number of cells that are not empty."""
    return sum(not is_empty(cell) for cell in cells)


def has_value(cells: Sequence[Any]) -> bool:
    """Whether any cell is not empty."""
    return not all(map(is_empty, cells))


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells in rows that have several; of equally common ones, the largest."""
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def count_titles(rows: Sequence[Row]) -> int:
    """How many rows stand above the header: those with one value, or too few cells for half the table."""
    width = usual_width(rows)
    for position, (_, cells) in enumerate(rows[:MOST_TITLES]):
        is_index_header = len(cells) == 2 and is_empty(cells[0])
        if is_index_header or (n_filled(cells) > 1 and 2 * len(cells) > width):
            return 0 if _looks_like_data(cells) else position
    return 0


def _looks_like_data(cells: Sequence[Any]) -> bool:
    return all(is_empty(cell) or _NUMBER.fullmatch(as_text(cell)) for cell in cells)


class Sheet(Table):
    """A table of lines, whose layout is read from the first of them."""

    usual_marks = POINT

    def lay_out(self, preview: Sequence[Row], stated: Stated) -> None:
        """Find the header among the first rows, and whether rows with no value are data."""
        filled = [row for row in preview if has_value(row[1])]
        if not filled:
            raise DataError(f"{self.label} is empty.")
        self.has_names, self.missing = stated.header, stated.missing
        self.header_line = self.n_titles = 0
        if stated.header:
            self.n_titles = count_titles(filled)
            (self.header_line, cells), *filled = filled[self.n_titles :]
            self.names = tuple("" if is_empty(cell) else _name(cell) for cell in cells)
            if filled:  # Either the header or the rows may end with a separator.
                first = filled[0][1]
                if not has_value(first[len(cells) :]) and not has_value(cells[len(first) :]):
                    self.names = (*self.names, *[""] * len(first))[: len(first)]
        else:
            self.names = numbered_names(len(filled[0][1]))
        self.first_rows = filled[:MOST_TITLES]
        columns = [set(column) for column in zip(*(cells for _, cells in filled), strict=False)]
        if stated.decimal:
            self.usual_marks = STATED_MARKS[stated.decimal]
        # A later batch may hold nothing that shows its column's mark.
        self._marks = {place: self.usual_marks.among(column) for place, column in enumerate(columns)}
        self.keeps_empty_rows = stated.empty_rows == "keep"
        if stated.empty_rows is None:
            self._judge_empty_rows(preview, columns)

    def _judge_empty_rows(self, preview: Sequence[Row], columns: Sequence[set[Any]]) -> None:
        """A column that is never empty suggests that a row with no value is a spacer, not a record."""
        self.keeps_empty_rows = len(self.names) == 1 or all(any(map(is_empty, cells)) for cells in columns)
        full = (row for row in preview if row[0] > self.header_line and len(row[1]) == len(self.names))
        if line := next((line for line, cells in full if not has_value(cells)), None):
            done, other = ("count as records", "skip") if self.keeps_empty_rows else ("are skipped", "keep")
            self.notes = (
                f"Rows with every cell empty, such as line {line} of {self.label}, {done}. To {other} them, "
                f'use --empty-rows {other} (empty_rows="{other}" in read_table).',
            )

    def marks(self, position: int) -> Marks:
        """How to read the marks in a column's numbers."""
        return self._marks.get(position, self.usual_marks)

    def without_missing(self, values: Sequence[Any]) -> Sequence[Any]:
        """Some cells, with those emptied that the user says are missing."""
        return [None if as_text(value) in self.missing else value for value in values] if self.missing else values

    def is_spacer(self, cells: Sequence[Any]) -> bool:
        """Whether a row below the header is there only for the look of the file."""
        return not has_value(cells) and not (self.keeps_empty_rows and len(cells) == len(self.names))

    @abstractmethod
    def rows(self, start: int = 0) -> Iterator[Row]:
        """The rows of data, from a position on."""

    def all_lines(self) -> Iterator[int]:
        """The line on which each row starts."""
        return (line for line, _ in self.rows())

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Batch]:
        """The rows in order, in at least one batch."""
        return self.list_batches(0)

    def list_batches(self, start: int) -> Iterator[Batch]:
        """The rows from a position on, gathered one by one into batches."""
        rows, size = self.rows(start), max(1, LIST_BATCH_CELLS // len(self.names))
        while (part := [cells for _, cells in islice(rows, size)]) or not start:
            cells = list(map(self.without_missing, zip(*part, strict=True))) or [()] * len(self.names)
            batch: Batch = ListBatch(self.names, cells, len(part))
            yield (TextBatch(self.names, batch.cells, batch.n) if self.is_text else batch).within(self, start)
            start += size

    def header_advice(self, wanted: Sequence[str]) -> str:
        """A sentence to append to a message about names, if the header itself looks wrong."""
        if not self.header_line:
            return ""
        if _looks_like_data(self.names):
            return " If the file has no header, say so with --no-header (read_table(path, header=False))."
        for line, cells in self.first_rows:
            if wanted and {fold(name) for name in wanted} <= {fold(as_text(cell)) for cell in cells}:
                return f" Line {line} looks like the header: remove the lines above it."
        return (
            f" The header was taken from line {self.header_line}, below what look like titles." if self.n_titles else ""
        )


def _name(cell: object) -> str:
    return cell if isinstance(cell, str) else as_text(cell)
