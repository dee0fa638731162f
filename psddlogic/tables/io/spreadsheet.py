"""What CSV files and workbooks share: perhaps some titles, then a header, then rows with empty ones among them.

A record is one row as the file stores it: a list of cells in a workbook, and the unsplit text in a CSV file.
"""

from __future__ import annotations

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain, dropwhile, islice, repeat
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np

from psddlogic.columns.cells import Cells, Coded
from psddlogic.columns.kinds.base import Stated
from psddlogic.columns.parsing import POINT, STATED_MARKS, NumberMarks, as_number, as_text, fold_text, is_empty
from psddlogic.errors import DataError, listing, option, plural, warn
from psddlogic.files import stamp
from psddlogic.logic.schema import Schema
from psddlogic.tables.io.read_options import NO_LINE, ReadOptions
from psddlogic.tables.memory import ListBatch, TextBatch
from psddlogic.tables.table import Batch, Table, numbered_names

NumberedRow: TypeAlias = tuple[int, Sequence[Any]]  # The line on which it starts, and its cells.

PREVIEW_ROWS = 5000  # The rows read on opening, to see how the file is laid out. More would make opening slower.
SEARCHED_LINES = 100  # How far down to look for the header. Titles and notes are seldom longer.
LIST_BATCH_CELLS = 1_000_000  # Each of these cells is a Python object, so a batch takes tens of megabytes.

_CODE = re.compile(r"\s*0\d")
_NUMBER = re.compile(r"-?[\d.,]+|true|false|yes|no", re.IGNORECASE)


@dataclass
class LineCounts:
    """What one pass over a file has seen so far, for the notes to the user."""

    lines: int = 0
    empty: int = 0  # Rows with no value.
    skipped: int = 0  # The empty rows that were left out.
    first_empty: int = 0  # The line of the first empty row.
    joined: int = 0  # Rows that a quoted cell carries over several lines.
    first_joined: int = 0  # The line of the first such row.


def has_value(cells: Sequence[Any]) -> bool:
    """Whether any cell is not empty."""
    return not all(map(is_empty, cells))


def words_in(cells: Iterable[Any]) -> set[str]:
    """The different values in some cells, in the form in which names are matched."""
    return {fold_text(as_text(cell)) for cell in set(cells) if not is_empty(cell)}


class SpreadsheetFile(Table):
    """A file of numbered lines. `header_line` is 0 if it has no header, and its data starts at `first_line`."""

    is_prepared = False  # Whether `for_columns` has made it.
    quiet = False
    is_header_known = False  # Whether the user gave its line, or it was found by the schema's names.

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.label, self.options = path.absolute(), str(path), options
        self.stamp, self.has_names = stamp(self.path), options.header
        self.is_header_known = not options.header or options.header_line is not None

    def require_unchanged(self) -> None:
        """Raise if the file is no longer the one whose layout was read."""
        if stamp(self.path) != self.stamp:
            raise DataError(f"{self.label} has changed since it was opened. Read it again.")

    @abstractmethod
    def preview(self, line: int) -> list[NumberedRow]:
        """The first rows from a line on."""

    @abstractmethod
    def find_header(self, wanted: set[str]) -> list[NumberedRow]:
        """Make the row with the most wanted names the header. Returns the rows down to it, if there is such a row."""

    def for_columns(self, schema: Schema, quiet: bool) -> Self:
        """A copy whose header is the line that names the schema's columns. Such a copy is returned as it is."""
        if self.is_prepared:
            return self
        self.require_unchanged()
        table = super().for_columns(schema, quiet)
        table.shapes, table.n_unusual = {}, Counter()  # Its header may move.
        table.is_prepared, table.quiet, table.notes = True, quiet, ()
        wanted = words_in(schema.names)
        if wanted and self.options.header and (rows := table.find_header(wanted)):
            table.is_header_known = True
            above = [words for _, cells in rows[:-1] if (words := words_in(cells))]
            # Titles seldom fill several cells of a line, or repeat the columns' names.
            if sum(len(words) > 1 for words in above) > 2 or any(words & wanted for words in above[:-1]):
                raise DataError(
                    f"Line {table.header_line} of {self.label} names the columns, but the lines above it look like "
                    f"another table. Remove them, or skip them with {option('read_table(header_line=)')}."
                )
        return table

    def read_header(self, line: int | None) -> None:
        """Read the names from a line, by default the first with a value, and find the decimal marks."""
        options, preview = self.options, self.preview(line or 1)
        rows = list(dropwhile(lambda row: not has_value(row[1]), preview))
        if line and (not rows or rows[0][0] != line):
            raise DataError(f"Line {line} of {self.label} cannot be the header: no row with a value starts there.")
        if not rows:
            raise DataError(f"{self.label} is empty.")
        self.header_line, self.first_line, self.names = 0, 1, numbered_names(len(rows[0][1]))
        if options.header:
            (self.header_line, cells), *rows = rows
            self.names = tuple(map(_name, cells))
            if options.second_header and rows:
                self.names = _completed(self.names, rows.pop(0)[1])
            self.first_line = rows[0][0] if rows else NO_LINE
        filled = [cells for _, cells in rows if has_value(cells)]
        first = filled[0] if filled else self.names
        # Either the header or the rows may end with a separator.
        if not has_value(first[len(self.names) :]) and not has_value(self.names[len(first) :]):
            self.names = (*self.names, *[""] * len(first))[: len(first)]
        self._n_first_values = sum(not is_empty(cell) for cell in first[: len(self.names)])
        vars(self).pop("_exact", None)
        stated = Stated(STATED_MARKS[options.decimal]) if options.decimal else self.conventions(preview)
        self.stated = stated._replace(day_first=self.stated.day_first)

    def conventions(self, rows: list[NumberedRow]) -> Stated:
        """What the file's layout and first rows say of its decimal mark."""
        return Stated()

    def add_note(self, note: str) -> None:
        """Add to the notes, with a warning unless the caller shows them itself."""
        if note not in self.notes:
            self.notes += (note,)
            if not self.quiet:
                warn(note)

    def note_counts(self, counts: LineCounts) -> None:
        """Add notes on the empty and joined rows that a whole pass over the file has seen."""
        if counts.empty and self.options.empty_rows != ("skip" if counts.skipped else "keep"):
            self.add_note(
                f"Every cell is empty in {plural(counts.empty, 'row')}, first on line {counts.first_empty} of "
                f"{self.label}: {counts.empty - counts.skipped:,} kept as data and {counts.skipped:,} skipped. "
                f"Choose to keep or skip them with {option('read_table(empty_rows=)')}."
            )
        if counts.joined:
            self.add_note(
                f"Quotes join several lines into one in {plural(counts.joined, 'row')}, first on line "
                f"{counts.first_joined} of {self.label}. A stray quote would hide the rows that follow it."
            )

    def classify(self, records: Iterable[tuple[int, Any]], counts: LineCounts) -> Iterator[tuple[int, Any, bool]]:
        """Each record with its line, and whether it is a row of data. Empty rows count as data, except at the end."""
        held: list[tuple[int, Any, bool]] = []
        first_line, empty_cells, choice = self.first_line, self.empty_cells, self.options.empty_rows
        for line, record in records:
            if line < first_line:
                yield line, record, False
                continue
            if (width := empty_cells(record)) is None:
                is_data = True
            else:
                is_data = width == len(self.names) and choice != "skip"
                if width > 1 or len(self.names) == 1:  # Otherwise it is a blank line, not a row.
                    counts.empty, counts.first_empty = counts.empty + 1, counts.first_empty or line
                    counts.skipped += not is_data
                if not is_data or (choice is None and self.is_padding(record)):
                    held.append((line, record, is_data))
                    continue
            if held:
                yield from held
                held.clear()
            yield line, record, True
        counts.skipped += sum(is_data for _, _, is_data in held)
        yield from ((line, record, False) for line, record, _ in held)

    def empty_cells(self, record: Any) -> int | None:
        """The number of a record's cells, if all of them are empty."""
        return None if has_value(record) else len(record)

    def is_padding(self, record: Any) -> bool:
        """Whether an empty record is of the sort that a spreadsheet leaves at the end of a file."""
        return True

    @abstractmethod
    def rows(self, start: int = 0) -> Iterator[NumberedRow]:
        """The rows of data, from a position on."""

    def all_lines(self) -> Iterator[int]:
        """The line on which each row starts."""
        return (line for line, _ in self.rows())

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Batch]:
        """The rows in order, in at least one batch."""
        self.require_unchanged()
        self.check_header()
        start, missing = 0, self.options.missing
        for raw in self.raw_batches(columns):
            read = partial(self._without_listed, raw) if missing else raw.cells
            if self.is_text:
                batch: Batch = TextBatch(self.names, read, raw.n)
            elif missing:
                every_row = np.arange(raw.n)
                batch = ListBatch(self.names, [read(place).pick(every_row) for place in range(len(self.names))], raw.n)
            else:
                batch = raw
            yield batch.within(self, start)
            start += raw.n

    def _without_listed(self, batch: Batch, position: int) -> Cells:
        """A column without the cells that the user says are missing. A number matches any spelling of itself."""
        codes, values = batch.cells(position).coded()
        listed = self.options.missing
        numbers = {_number(text, POINT) for text in listed} - {None}

        def is_listed(value: object) -> bool:
            return as_text(value) in listed or (bool(numbers) and _number(value, self.stated.marks) in numbers)

        return Coded(codes, [None if is_listed(value) else value for value in values])

    def check_header(self) -> None:
        """Refuse a title that stands where the header should, and name the lines that are skipped above it."""
        if not self.is_header_known and 2 * len(words_in(self.names)) < self._n_first_values:
            raise DataError(f"Most columns of {self.label} have no name of their own.{self.title_advice()}")
        if self.options.header_line is None and self.header_line > 1:
            above = (row for row in self.preview(1) if row[0] < self.header_line)
            if lines := [line for line, cells in above if len(cells) > 1 or has_value(cells)]:
                self.add_note(
                    f"Skipped {'line' if len(lines) == 1 else 'lines'} {listing(lines, 10)} of {self.label}, "
                    f"above the header on line {self.header_line}."
                )

    def raw_batches(self, columns: Sequence[str] | None) -> Iterator[Batch]:
        """The rows with every cell as written. Only some `columns` are going to be read."""
        return self.list_batches(0)

    def list_batches(self, start: int) -> Iterator[Batch]:
        """The rows from a position on, gathered one by one into batches."""
        rows, size = self.rows(start), max(1, LIST_BATCH_CELLS // len(self.names))
        while (part := [cells for _, cells in islice(rows, size)]) or not start:
            yield ListBatch(self.names, list(zip(*part, strict=True)) or [()] * len(self.names), len(part))
            start += size

    def title_advice(self) -> str:
        """A sentence to append to a message, if the header is only the first line with a value."""
        advice = (
            f" If line {self.header_line} is a title, give the header's line with {option('read_table(header_line=)')}."
        )
        return "" if self.is_header_known else advice

    def header_advice(self, wanted: Sequence[str]) -> str:
        """A sentence to append to a message about names, if the header itself looks wrong."""
        if self.header_line and all(_NUMBER.fullmatch(word) for word in words_in(self.names)):
            return f" If the file has no header, say so with {option('read_table(header=False)')}."
        return self.title_advice()


def needs_header(source: Table | None) -> bool:
    """Whether a table is written with a header. It is, unless it was read from a file without one."""
    return not isinstance(source, SpreadsheetFile) or source.header_line > 0


def _number(value: object, marks: NumberMarks) -> float | None:
    """A cell's number, or None if it is not one or is in doubt. Digits such as 007 are a code, not a number."""
    with suppress(DataError):
        if not isinstance(value, bool) and not (isinstance(value, str) and _CODE.match(value)):
            return as_number(value, marks)
    return None


def _name(cell: object) -> str:
    return "" if is_empty(cell) else cell if isinstance(cell, str) else as_text(cell)


def _completed(names: Sequence[str], second: Sequence[Any]) -> tuple[str, ...]:
    """The names, with each empty or repeated one as "question: option" from both lines of the header."""
    times = Counter(names)
    questions: Iterable[str] = accumulate(names, lambda question, name: name or question)
    answers = (_name(cell).strip() for cell in chain(second, repeat("")))
    return tuple(
        f"{question.strip()}: {answer}".removeprefix(": ") if answer and (not name or times[name] > 1) else name
        for name, question, answer in zip(names, questions, answers, strict=False)
    )
