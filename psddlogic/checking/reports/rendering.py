"""Any result as text, HTML, JSON or CSV, in pieces so that a long one takes bounded memory."""

from __future__ import annotations

import csv
import io
import json
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import cache
from itertools import islice
from typing import Any, TextIO, TypeVar

from psddlogic.checking.reports.content import Content, Grid
from psddlogic.checking.reports.output import printable
from psddlogic.columns.parsing import as_text, spreadsheet_safe
from psddlogic.files import PathLike, atomic

T = TypeVar("T")

STANDARD_OUTPUT = "-"
_TEXTS = str, tuple


def text_pieces(content: Content, complete: bool) -> Iterator[str]:
    """Lines with no control character for a terminal to obey. The last has no line end."""
    blocks = content.for_text(complete)
    lines = (line for block in blocks for line in (_aligned(block) if isinstance(block, Grid) else [block]))
    for position, chunk in enumerate(_chunks(lines)):
        yield ("\n" if position else "") + "\n".join(map(printable, chunk))


def _aligned(grid: Grid) -> Iterator[str]:
    rows = [[printable(str(cell)) for cell in row] for row in (grid.header, *grid.rows) if row]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if position in grid.numbers else str.ljust for position in range(len(widths))]
    for row in rows:
        yield "  ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)).rstrip()


def html_page(content: Content, whole: bool) -> str:
    """A page that needs no other file, or a fragment for a notebook. Every value is escaped."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("psddlogic", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "short": printable}
    blocks = ((type(block).__name__, block) for block in content.for_page(whole))
    template = environment.get_template("checking/reports/page.html")
    return template.render(title=content.title, blocks=blocks, whole=whole)


def json_pieces(value: Any) -> Iterator[str]:
    """JSON on one line. A number that is not finite is null, and a value that JSON lacks is text."""
    if isinstance(value, dict):
        yield "{"
        for position, (key, member) in enumerate(value.items()):
            yield f"{', ' if position else ''}{json.dumps(str(key))}: "
            yield from json_pieces(member)
        yield "}"
    elif isinstance(value, Iterator):
        yield "["
        for position, chunk in enumerate(_chunks(value)):
            yield (", " if position else "") + _json_text(chunk)[1:-1]
        yield "]"
    else:
        yield digits(value) if type(value) is int else _json_text(value)


def digits(number: int) -> str:
    """A whole number in full. `str` refuses one of over 4,300 digits, as a count of rows may be."""
    return f"{Decimal(number):f}"


def _json_text(value: object) -> str:
    try:
        return json.dumps(value, default=as_text, allow_nan=False)
    except ValueError:  # Few values hold a NaN or an infinity, so only those are searched.
        return json.dumps(_finite(value), default=as_text)


def _finite(value: object) -> object:
    if isinstance(value, dict):
        return {key: _finite(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def csv_pieces(grid: Grid) -> Iterator[str]:
    """CSV text in which no spreadsheet finds a formula."""
    yield csv_text([grid.header])
    yield from map(csv_text, _chunks(grid.rows))


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Some lines of such CSV text. A tuple of names shares one cell."""
    safe = cache(lambda cell: spreadsheet_safe(cell if isinstance(cell, str) else "; ".join(cell)))
    text = io.StringIO()
    csv.writer(text).writerows([safe(cell) if isinstance(cell, _TEXTS) else cell for cell in row] for row in rows)
    return text.getvalue()


def _chunks(values: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(values)
    return iter(lambda: list(islice(rest, 10_000)), [])


@contextmanager
def open_output(path: PathLike) -> Iterator[TextIO]:
    """Standard output, or a text file that is written whole or not at all."""
    if path == STANDARD_OUTPUT:
        yield sys.stdout
        return
    with (
        atomic(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield file


def deliver(pieces: Iterable[str], path: PathLike | None, end: str = "") -> str | None:
    """The text, or nothing once it and then `end` have been written to `path`."""
    if path is None:
        return "".join(pieces)
    if path == STANDARD_OUTPUT:  # It writes the system's own line ends.
        pieces = (piece.replace("\r\n", "\n") for piece in pieces)
    with open_output(path) as file:
        file.writelines(pieces)
        file.write(end)
    return None
