"""Reading CSV and TSV files with Python's csv module. `streaming` reads the rows of long ones faster."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, dropwhile, islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

from psddlogic.columns.cells import from_list
from psddlogic.columns.kinds.base import Stated
from psddlogic.columns.kinds.numbers import NumberKind
from psddlogic.columns.parsing import POINT, UNSURE
from psddlogic.errors import ArgumentError, DataError, FileError, option, plural
from psddlogic.files import format_suffix, open_text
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

SEPARATORS = ",;\t|"
PREVIEW_CHARACTERS = 400_000  # Ends the preview of a wide file early, so that opening it stays quick.
FEWEST_PREVIEWED = 40  # Rows previewed however wide they are, so that decimal marks can still be found.
LONGEST_LINE = 4_000_000  # In characters, with the line's end. It bounds memory when a quote is never closed.

_QUOTED_CELL = re.compile(r'(?<![^,;|\t\r\n])"(?:[^"]|"")*+"')


def default_separator(path: Path) -> str:
    """The separator that a file's name suggests."""
    return "\t" if format_suffix(path) in (".tsv", ".tab") else ","


def lines_of(file: TextIO) -> Iterator[str]:
    """A file's lines. One over the limit is cut just past it, so that the caller can still tell."""
    return iter(partial(file.readline, LONGEST_LINE + 1), "")


class DelimitedFile(SpreadsheetFile):
    """A text file of separated cells."""

    is_text = True

    def __init__(self, path: Path, options: ReadOptions) -> None:
        super().__init__(path, options)
        encoding = options.encoding
        try:
            self.encoding = codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")
            "".encode(self.encoding)
        except (LookupError, TypeError):
            raise ArgumentError(f"{encoding!r} is not the name of a text encoding.") from None
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
        self._sample = self._read_sample()
        self.line_end = "\r\n" if self._sample and self._sample[0][1].endswith("\r\n") else "\n"
        self._use_separator(options.separator or self._sniff(), options.header_line)

    def _read_sample(self) -> list[tuple[int, str]]:
        """The numbered lines from the first that could be the header."""
        sample: list[tuple[int, str]] = []
        size = 0
        with self.open() as file:
            lines = islice(enumerate(lines_of(file), 1), (self.options.header_line or 1) - 1, None)
            for line, text in islice(
                dropwhile(lambda pair: not pair[1].strip(SEPARATORS + '" \r\n'), lines), SEARCHED_LINES
            ):
                if "\0" in text and not sample:
                    raise self._not_text()
                if size > PREVIEW_CHARACTERS or (size := size + len(text)) > LONGEST_LINE:
                    break
                sample.append((line, text))
        return sample

    def _unquoted_sample(self) -> list[str]:
        """The sample's records with each quoted cell replaced by x, so that separators inside quotes do not count."""
        text = _QUOTED_CELL.sub("x", "".join(text for _, text in self._sample))
        return [line for line in re.split(r"[\r\n]", text) if line.strip()] or [""]

    def _sniff(self) -> str:
        """A first guess at the separator: one that the first line has, or else the usual one for the suffix."""
        usual, lines = default_separator(self.path), self._unquoted_sample()
        held = "".join(separator for separator in SEPARATORS if separator in lines[0])
        if usual == "\t" or not held:
            return usual
        if len(held) > 1:
            with suppress(csv.Error):  # The lines are ragged, which is reported when they are read.
                return csv.Sniffer().sniff(re.sub("[\"']", "", "\n".join(lines)), held).delimiter
        return max(held, key=lines[0].count)

    def find_header(self, wanted: set[str]) -> list[NumberedRow]:
        """Make the row with the most wanted names the header. Returns the rows down to it, if there is such a row."""
        best, rows, choice = (0, 0), [], self.separator
        for separator in self.options.separator or dict.fromkeys(default_separator(self.path) + SEPARATORS):
            reader = csv.reader((text for _, text in self._sample), delimiter=separator, skipinitialspace=True)
            seen: list[NumberedRow] = []
            done = 0
            for cells in islice(reader, 1 if self.options.header_line else None):
                seen.append((line := self._sample[done][0], cells))
                if (score := (len(wanted & words_in(cells)), -line)) > best:
                    best, rows, choice = score, seen.copy(), separator
                if best >= (len(wanted), -line):
                    break
                done = reader.line_num
        if rows and (choice, rows[-1][0]) != (self.separator, self.header_line):
            self._use_separator(choice, rows[-1][0])
        return rows

    def _use_separator(self, separator: str, header_line: int | None) -> None:
        self.separator, self.padding = separator, separator + " \t\r\n"
        # Arrow cannot read a space between a separator and an opening quote.
        self.has_spaced_quotes = separator != " " and any(f'{separator} "' in line for line in self._unquoted_sample())
        self.read_header(header_line)

    def conventions(self, rows: list[NumberedRow]) -> Stated:
        """Files with semicolons often come from places where 1.234 is over a thousand, unless they show otherwise."""
        if self.separator != ";":
            return Stated()
        marked = from_list([cell for _, cells in rows for cell in cells if "." in cell or "," in cell])
        shown = {shape for shape, flags in NumberKind().shapes(marked).items() if flags.any()}
        return Stated(POINT if "point" in shown else UNSURE, writes_comma="comma" in shown)

    def preview(self, line: int) -> list[NumberedRow]:
        """The first rows from a line on. Sets `is_short` to whether the file ends within them."""
        preview: list[NumberedRow] = []
        size, self.is_short = 0, True
        try:
            with self.open() as file:
                for number, text in self._records(lines_of(file), (), LineCounts()):
                    if number >= line:
                        preview.append((number, self._split(text)))
                        size += len(text)
                    if (size > PREVIEW_CHARACTERS and len(preview) > FEWEST_PREVIEWED) or len(preview) > PREVIEW_ROWS:
                        self.is_short = False
                        break
        except DataError:  # Another separator may still fit. If not, reading the rows raises it again.
            if not any(has_value(cells) for _, cells in preview):
                raise
            preview.append((preview[-1][0] + 1, [""]))
        return preview

    def check_header(self) -> None:
        """Also say so if a file of one column could be a title above several."""
        super().check_header()
        if len(self.names) == 1 and not self.is_header_known and not self.options.separator:
            below = self._unquoted_sample()[1:]
            for separator in SEPARATORS.replace(self.separator, ""):
                if below and 2 * sum(separator in line for line in below) > len(below):
                    self.add_note(
                        f"{self.label} is read as one column, though its rows hold {separator!r}. State a "
                        f"separator with {option('read_table(separator=)')}.{self.title_advice()}"
                    )

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """The file's text, after any byte-order mark. Raises if it changes before or while it is read."""
        self.require_unchanged()
        try:
            with open_text(self.path, self.encoding, self.label, newline="") as file:
                self.has_mark = file.read(1) == "\ufeff"
                if not self.has_mark:
                    file.seek(0)
                yield file
        except UnicodeError:
            raise self._not_text() from None
        self.require_unchanged()

    def _not_text(self) -> FileError:
        others = [name for name in ("cp1252", "utf-16", "cp850") if name != self.encoding][:2]
        return FileError(
            f"{self.label} is not {self.encoding.upper()} text. Name its encoding, such as {' or '.join(others)}, "
            f"with {option('read_table(encoding=)')}."
        )

    def _reader(self, lines: Iterator[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=self.has_spaced_quotes, strict=strict)

    def _split(self, text: str) -> list[str]:
        return next(self._reader(iter([text]))) if '"' in text else text.rstrip("\r\n").split(self.separator)

    def raw_cells(self, text: str) -> list[str]:
        """The cells in some text, with their quotes."""
        if '"' not in text:
            return text.split(self.separator)
        separator, spaces = re.escape(self.separator), " *" * self.has_spaced_quotes
        return re.findall(f'{separator}((?:{spaces}"(?:[^"]+|"")*+"?)?[^{separator}]*)', self.separator + text)

    def _records(self, lines: Iterator[str], following: Iterable[str], counts: LineCounts) -> Iterator[tuple[int, str]]:
        """The first line and the text of each record. Only a quoted cell can carry one over several lines."""
        number = counts.lines
        for text in lines:
            number += 1
            if len(text) > LONGEST_LINE:
                raise DataError(f"Line {number} of {self.label} is longer than {LONGEST_LINE:,} characters, the limit.")
            if '"' in text:
                record = self._quoted_record(number, chain([text], lines, following))
                yield number, "".join(record)
                if len(record) > 1:
                    counts.joined, counts.first_joined = counts.joined + 1, counts.first_joined or number
                    number += len(record) - 1
            else:
                yield number, text
        counts.lines = number

    def _quoted_record(self, number: int, source: Iterator[str]) -> list[str]:
        lines: list[str] = []

        def recorded() -> Iterator[str]:
            size = 0
            for line in source:
                if (size := size + len(line)) > LONGEST_LINE:
                    raise DataError(
                        f"A quote on line {number} of {self.label} makes its row longer than {LONGEST_LINE:,} "
                        "characters, the limit. Is it closed?"
                    )
                lines.append(line)
                yield line

        try:
            next(self._reader(recorded()))
            if len(lines) > 1:  # A stray quote would swallow the rows after it.
                next(self._reader(iter(lines), strict=True))
        except csv.Error:
            raise DataError(
                f"A quote on line {number} of {self.label} is not closed where its cell ends. Close it, or "
                'if it is part of the value, double it and put quotes around the cell: """a".'
            ) from None
        return lines

    def empty_cells(self, record: str) -> int | None:
        """The number of a record's cells, if all of them are empty."""
        if record[0].isalnum() or record.lstrip(self.separator + '" -')[:1].isalnum():  # Most need not be split.
            return None
        return super().empty_cells(self._split(record))

    def is_padding(self, record: str) -> bool:
        """Whether a record is only separators. One with a quoted empty cell was meant as a row."""
        return not record.lstrip(self.padding)

    def _classified(self) -> Iterator[tuple[int, str, bool]]:
        counts = LineCounts()
        with self.open() as file:
            yield from self.classify(self._records(lines_of(file), (), counts), counts)
        self.note_counts(counts)

    def text_by_rows(self) -> Iterator[tuple[str, str]]:
        """The whole text as pairs: any lines that are not data, and the row after them. The last row is ""."""
        before: list[str] = []
        for _, text, is_data in self._classified():
            if not is_data:
                before.append(text)
            elif before:
                yield "".join(before), text
                before.clear()
            else:
                yield "", text
        yield "".join(before), ""

    def data_rows_in(self, text: str, following: Iterator[str], counts: LineCounts) -> str:
        """The rows of data in some lines. A quoted cell may run on into `following`. Raises at a stray quote."""
        records = self._records(io.StringIO(text, newline=""), following, counts)
        return "".join(record for _, record, is_data in self.classify(records, counts) if is_data)

    def all_lines(self) -> Iterator[int]:
        """The line on which each row of data starts."""
        return (line for line, _, is_data in self._classified() if is_data)

    def rows(self, start: int = 0) -> Iterator[NumberedRow]:
        """The rows of data, from a position on. Raises at one that is ragged or misquoted."""
        for line, text, _ in islice(filter(itemgetter(2), self._classified()), start, None):
            cells = self._split(text)
            if len(cells) != len(self.names):
                other = f"the header on line {self.header_line}" if self.header_line else "the first row"
                raise DataError(
                    f"Line {line} of {self.label} has {plural(len(cells), 'cell')}, but "
                    f"{other} has {len(self.names)}: {text.strip()[:60]!r}. Every row needs one cell for "
                    f"each column, and a value that contains {self.separator!r} needs quotes around it."
                    + f" If the file has one column, give another separator with {option('read_table(separator=)')}."
                    * (len(self.names) == 1)
                    + self.title_advice()
                )
            yield line, cells
