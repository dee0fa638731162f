"""Wording and delivery that reports, repairs and findings share."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import TypeVar

from psddlogic.columns.parsing import spreadsheet_safe
from psddlogic.errors import DataError, FileError
from psddlogic.files import PathLike, atomic
from psddlogic.tables.table import Table

T = TypeVar("T")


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


def deliver(pieces: Iterable[str], path: PathLike | None) -> str | None:
    """The text, or nothing once it has been streamed to `path`."""
    if path is None:
        return "".join(pieces)
    with (
        atomic(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.writelines(pieces)
    return None


def render_page(template: str, filters: Mapping[str, Callable[..., object]], **values: object) -> str:
    """HTML from a template, named by its path in the package. Every value is escaped."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("psddlogic", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "short": printable, **filters}
    return environment.get_template(template).render(values)


def json_list(values: Iterable[object]) -> Iterator[str]:
    """A JSON list, in pieces."""
    yield "["
    for number, chunk in enumerate(_chunks(values)):
        yield (", " if number else "") + json.dumps(chunk)[1:-1]
    yield "]"


def csv_pieces(header: Sequence[str], records: Iterable[Sequence[object]]) -> Iterator[str]:
    """CSV text in which no spreadsheet finds a formula, in pieces."""
    yield csv_text([header])
    yield from map(csv_text, _chunks(records))


def csv_text(records: Iterable[Sequence[object]]) -> str:
    """Some lines of such CSV text."""
    safe = cache(spreadsheet_safe)
    text = io.StringIO()
    csv.writer(text).writerows([safe(cell) if isinstance(cell, str) else cell for cell in row] for row in records)
    return text.getvalue()


def _chunks(values: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(values)
    return iter(lambda: list(islice(rest, 10_000)), [])
