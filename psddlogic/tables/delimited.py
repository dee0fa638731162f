"""CSV and TSV files. DuckDB finds the separator; Python's csv reads short files and Arrow long ones."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import re
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from psddlogic.errors import ArgumentError, DataError, FileError, plural
from psddlogic.files import format_suffix
from psddlogic.tables.sheet import PREVIEW_ROWS, Row, Sheet, Stated, count_titles, has_value, usual_width
from psddlogic.tables.spelling import UNSURE, shows_decimal_point
from psddlogic.tables.table import Batch

PREVIEW_CHARACTERS = 400_000
SNIFFED_LINES = 40
LONGEST_CELL = 16_000_000

_OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
}
_QUOTED_CELL = re.compile(r'(?<![^,;|\t\r\n])"(?:[^"]|"")*+"')
_SNIFF = """
    SELECT Delimiter, len(Columns) FROM sniff_csv(
        $path, ignore_errors = $header_first, null_padding = NOT $header_first,
        header = true, all_varchar = true, quote = '"', escape = '"', comment = '')
"""


def is_gzip(path: Path) -> bool:
    """Whether a file's name says that it is compressed."""
    return path.suffix.lower() == ".gz"


def default_separator(path: Path) -> str:
    """The separator that a file's name suggests."""
    return "\t" if format_suffix(path) in (".tsv", ".tab") else ","


class DelimitedFile(Sheet):
    """A text file of separated cells."""

    is_text = True

    def __init__(self, path: Path, encoding: str | None, stated: Stated) -> None:
        self.path, self.label = path.absolute(), str(path)
        try:
            self.encoding = codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")
            "".encode(self.encoding)
        except (LookupError, TypeError):
            raise ArgumentError(f"{encoding!r} is not the name of a text encoding.") from None
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
        with self.open() as file:
            sample = list(islice(file, SNIFFED_LINES))
        if any("\0" in line for line in sample[:1]):
            raise self._not_text()
        self.line_end = "\r\n" if sample and sample[0].endswith("\r\n") else "\n"
        if sum(map(len, sample)) > LONGEST_CELL:  # The csv module would refuse it.
            sample = sample[:1] if len(sample[0]) <= LONGEST_CELL else []
        self.separator = self._choose_separator(sample)
        # Arrow cannot read a space between a separator and an opening quote.
        self.spaced = f'{self.separator} "' in _QUOTED_CELL.sub("x", "".join(sample))
        preview = self._preview()
        # Semicolons are the habit of places where 1.234 is over a thousand.
        if self.separator == ";" and not any(map(shows_decimal_point, {cell for _, row in preview for cell in row})):
            self.usual_marks = UNSURE
        self.lay_out(preview, stated)

    def _preview(self) -> list[Row]:
        """The first records. Notes whether they are all that there are."""
        preview: list[Row] = []
        size, self.is_short = 0, True
        for line, text in self._records():
            if text[0] not in "\r\n":
                preview.append((line, self._split(text)))
            size += len(text)
            if (size > PREVIEW_CHARACTERS and len(preview) > SNIFFED_LINES) or len(preview) > PREVIEW_ROWS:
                self.is_short = False
                break
        return preview

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """The file's text, after any byte-order mark."""
        try:
            opener = gzip.open if is_gzip(self.path) else open
            with opener(self.path, "rt", encoding=self.encoding, newline="") as file:
                self.has_mark = file.read(1) == "\ufeff"
                if not self.has_mark:
                    file.seek(0)
                yield file
        except UnicodeError:
            raise self._not_text() from None
        except (OSError, EOFError, zlib.error) as error:
            raise FileError(f"Cannot read {self.label}: {getattr(error, 'strerror', None) or error}.") from None

    def _not_text(self) -> FileError:
        return FileError(
            f"{self.label} is not {self.encoding.upper()} text. Name its encoding, such as cp1252 or utf-16, "
            "with --encoding (in Python, read_table(path, encoding=...))."
        )

    def _choose_separator(self, sample: list[str]) -> str:
        """Of the separators that DuckDB finds with and without titles, the one that fits the most lines."""

        def misfits(separator: str) -> tuple[int, int]:
            rows = [row for row in enumerate(csv.reader(sample, delimiter=separator)) if has_value(row[1])]
            titles = count_titles(rows)
            ragged = sum(len(cells) != len(rows[titles][1]) for _, cells in rows[titles:])
            return titles + ragged, -usual_width(rows)

        found = _sniff(sample) or [default_separator(self.path)]
        return found[0] if len(found) == 1 else min(found, key=misfits)

    def _reader(self, lines: Iterator[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=self.spaced, strict=strict)

    def _split(self, text: str) -> list[str]:
        return next(self._reader(iter([text]))) if '"' in text else text.rstrip("\r\n").split(self.separator)

    def raw_cells(self, text: str) -> list[str]:
        """The cells in some text, with their quotes."""
        if '"' not in text:
            return text.split(self.separator)
        separator, spaces = re.escape(self.separator), " *" * self.spaced
        return re.findall(f'{separator}((?:{spaces}"(?:[^"]+|"")*+"?)?[^{separator}]*)', self.separator + text)

    def _records(self) -> Iterator[tuple[int, str]]:
        with self.open() as file:
            yield from self._records_in(file, file)

    def _records_in(self, lines: TextIO, following: TextIO) -> Iterator[tuple[int, str]]:
        """The first line and the text of each record. Only a quoted cell can carry one over several lines."""
        number = 0
        for text in lines:
            number += 1
            if '"' in text:
                record = self._quoted_record(number, chain([text], lines, following))
                yield number, "".join(record)
                number += len(record) - 1
            else:
                yield number, text

    def _quoted_record(self, number: int, source: Iterator[str]) -> list[str]:
        lines: list[str] = []

        def noted() -> Iterator[str]:
            for line in source:
                lines.append(line)
                yield line

        try:
            next(self._reader(noted()))
            if len(lines) > 1:  # A stray quote would swallow the rows after it.
                next(self._reader(iter(lines), strict=True))
        except csv.Error:
            raise DataError(
                f"A quote on line {number} of {self.label} is not closed where its cell ends. Close it, or "
                'if it is part of the value, double it and put quotes around the cell: """a".'
            ) from None
        return lines

    def _holds_data(self, record: str) -> bool:
        if record.lstrip(self.separator + '" -')[:1].isalnum():  # Most rows need not be split.
            return True
        return record[0] not in "\r\n" and not self.is_spacer(self._split(record))

    def _data_records(self) -> Iterator[tuple[int, str]]:
        return ((line, text) for line, text in self._records() if line > self.header_line and self._holds_data(text))

    def stretches(self) -> Iterator[tuple[str, str]]:
        """The whole text: each row of data with what comes before it, and at last what follows them."""
        before: list[str] = []
        for line, text in self._records():
            if line > self.header_line and self._holds_data(text):
                yield "".join(before), text
                before.clear()
            else:
                before.append(text)
        yield "".join(before), ""

    def proofread(self, text: str, following: TextIO) -> str:
        """The rows of data in some lines, the last read to its end from the following ones. Raises if misquoted."""
        records = self._records_in(io.StringIO(text, newline=""), following)
        return "".join(record for _, record in records if self._holds_data(record))

    def all_lines(self) -> Iterator[int]:
        """The line on which each row of data starts."""
        return (line for line, _ in self._data_records())

    def rows(self, start: int = 0) -> Iterator[Row]:
        """The rows of data, from a position on. Raises at one that is ragged or misquoted."""
        for line, text in islice(self._data_records(), start, None):
            cells = self._split(text)
            if len(cells) != len(self.names):
                other = f"the header on line {self.header_line}" if self.header_line else "the first row"
                raise DataError(
                    f"Line {line} of {self.label} has {plural(len(cells), 'cell')}, but "
                    f"{other} has {len(self.names)}: {text.strip()[:60]!r}. Every row needs one cell for "
                    f"each column, and a value that contains {self.separator!r} needs quotes around it."
                )
            yield line, cells

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Batch]:
        """The rows in order, in at least one batch."""
        if self.is_short or self.spaced:
            return self.list_batches(0)
        from psddlogic.tables.streaming import stream_csv

        return stream_csv(self)


def _sniff(sample: list[str]) -> list[str]:
    """The separators that split the sample's lines, if the first is the header and if it may be a title."""
    import duckdb

    # Line ends and separators inside quoted cells mislead the sniffer, so it sees a plain cell instead.
    unquoted = io.StringIO(_QUOTED_CELL.sub("x", "".join(sample)), newline=None)
    lines = [line.rstrip("\n") + "\n" for line in unquoted if line.strip()]
    while len(lines) > 1 and sum(line.count('"') for line in lines) % 2:  # Do not stop inside a cell.
        lines.pop()
    found = []
    # DuckDB sees only a copy, since it would take the user's path for a pattern or an address.
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=_OFFLINE) as connection:
        copy = Path(folder, "sample.csv")
        copy.write_text("".join(lines), "utf-8", errors="replace", newline="")
        for header_first in (True, False):
            try:
                dialects = connection.execute(_SNIFF, {"path": str(copy), "header_first": header_first})
                found += [separator for separator, width in dialects.fetchall() if width > 1]
            except duckdb.Error:
                continue
    return list(dict.fromkeys(found))
