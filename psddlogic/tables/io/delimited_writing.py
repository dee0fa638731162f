"""Writing CSV and TSV text. An edited file keeps every character outside its edited cells."""

from __future__ import annotations

import gzip
import io
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from psddlogic.columns.cells import Coded
from psddlogic.columns.parsing import as_cell
from psddlogic.files import COMPRESSIONS
from psddlogic.tables.io.delimited import DelimitedFile, default_separator
from psddlogic.tables.io.spreadsheet import needs_header
from psddlogic.tables.memory import ArrowBatch, TextBatch
from psddlogic.tables.table import Batch, Table
from psddlogic.threads import map_chunks

GZIP_LEVEL = 4  # Higher levels are much slower, and make a table only a little smaller.
CACHED_CELLS = 1 << 17  # Cells joined at a time: few enough to stay in the processor's cache.
_EMPTY_ROW_MARK = '""'  # A row of empty cells needs it in one of them, or it could be read as a blank line or padding.


def write_delimited(batches: Iterable[Batch], path: Path, target: Path, source: Table | None) -> None:
    """Write batches to `path`, with the separator and compression that the name of `target` asks for."""
    separator, encoding, line_end, mark = default_separator(target), "utf-8", "\n", ""
    if isinstance(source, DelimitedFile):
        encoding, line_end, mark = source.encoding, source.line_end, "\ufeff" * source.has_mark
    if isinstance(source, DelimitedFile) and default_separator(source.path) == separator:
        texts = _edited_text(cast("Iterable[TextBatch]", batches), source)
    else:
        texts = delimited_text(batches, separator, line_end, source)
    with path.open("wb") as file:
        stream: Any = file
        if (
            suffix := target.suffix.lower()
        ) == ".gz":  # Without a name or a time in the header, equal tables give equal files.
            stream = gzip.GzipFile("", "wb", GZIP_LEVEL, file, mtime=0)
        elif suffix in COMPRESSIONS:
            stream = COMPRESSIONS[suffix](file, "wb")
        with io.TextIOWrapper(stream, encoding, newline="") as text:
            try:
                text.writelines(chain([mark], texts))
            except UnicodeEncodeError as error:
                raise OSError(f"its encoding, {encoding}, has no {error.object[error.start]!r}") from None


def _edited_text(batches: Iterable[TextBatch], source: DelimitedFile) -> Iterator[str]:
    """The text of a file, the same to the character except in the edited cells."""
    original, separator, width = source.text_by_rows(), source.separator, len(source.names)
    for batch in batches:
        spelt = {
            position: (rows, np.array([_cell(value, separator) for value in new.values], object)[new.codes])
            for position, (rows, new) in batch.edits.items()
        }
        for part in _slices(batch.n, width):
            texts = list(chain.from_iterable(islice(original, part.stop - part.start)))
            edits = {}
            for position, (rows, cells) in spelt.items():
                inside = slice(*rows.searchsorted([part.start, part.stop]))
                edits[position] = rows[inside] - part.start, cells[inside]
            texts[1::2] = _edited_records(texts[1::2], edits, source)
            yield "".join(texts)
    yield from chain.from_iterable(original)


def _edited_records(
    records: list[str], edits: dict[int, tuple[NDArray[Any], NDArray[Any]]], source: DelimitedFile
) -> list[str]:
    """Some records, given for each of some columns the rows that change and their new text."""
    touched = np.zeros(len(records), np.bool_)
    for rows, _ in edits.values():
        touched[rows] = True
    if places := np.flatnonzero(touched).tolist():
        bodies, rank = [records[place].rstrip("\r\n") for place in places], np.cumsum(touched) - 1
        cells = source.raw_cells(source.separator.join(bodies))
        grid = np.fromiter(cells, object, len(cells)).reshape(len(places), -1)
        for position, (rows, new) in edits.items():
            grid[rank[rows], position] = new
        for position, (rows, new) in edits.items():
            for row in rank[rows[new == ""]].tolist():
                if not any(map(str.strip, grid[row])):
                    grid[row, position] = _EMPTY_ROW_MARK
        edited = map(source.separator.join, zip(*grid.T.tolist(), strict=True))
        for place, old, body in zip(places, bodies, edited, strict=True):
            records[place] = body + records[place][len(old) :]
    return records


def _slices(n: int, width: int) -> Iterator[slice]:
    """Runs of rows whose cells fit in the cache."""
    step = max(1024, CACHED_CELLS // width)
    return (slice(start, min(start + step, n)) for start in range(0, n, step))


def _cell(value: object, separator: str) -> str:
    """A value's text, quoted only where it must be."""
    text = as_cell(value)
    if separator in text or '"' in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


def delimited_text(batches: Iterable[Batch], separator: str, line_end: str, source: Table | None) -> Iterator[str]:
    """The text of a table. Booleans are written True and False if there is a source, and otherwise 1 and 0."""
    for number, batch in enumerate(batches):
        width = len(batch.names)
        if not number and needs_header(source):
            yield (separator.join(_cell(name, separator) for name in batch.names) or _EMPTY_ROW_MARK) + line_end
        if source is None and isinstance(batch, ArrowBatch) and set(batch.data.schema.types) == {pa.float64()}:
            yield from map_chunks(partial(_floats_text, batch.data, separator), batch.n, CACHED_CELLS // width + 1)
            continue
        columns = []
        for position in range(width):
            cells, end = batch.cells(position).coded(), separator if position + 1 < width else line_end
            values = (int(value) if source is None and isinstance(value, bool) else value for value in cells.values)
            columns.append(Coded(cells.codes, [_cell(value, separator) + end for value in (*values, None)]))
        if columns:
            yield from _row_by_row(_with_empty_rows_marked(columns, separator, line_end))


def _with_empty_rows_marked(columns: list[Coded], separator: str, line_end: str) -> list[Coded]:
    """Columns of texts that end in the separator or line end, with the last cell of each empty row in quotes."""
    rows = np.arange(len(columns[0].codes))
    for codes, texts in columns:
        is_blank = np.array([not text.removesuffix(separator).strip() for text in texts])
        rows = rows[is_blank[codes[rows]]]
        if not len(rows):
            return columns
    codes, texts = columns[-1]
    codes = codes.astype(np.int32) % len(texts)
    codes[rows] += len(texts)
    quoted = [f'"{text.removesuffix(line_end)}"{line_end}' for text in texts]
    return [*columns[:-1], Coded(codes, [*texts, *quoted])]


def _floats_text(table: pa.Table, separator: str, first: int, last: int) -> str:
    """Some rows of floats, which Arrow spells many times faster than Python does. It writes 1.0 as 1."""
    from pyarrow import csv

    sink = io.BytesIO()
    csv.write_csv(table[first:last], sink, csv.WriteOptions(include_header=False, delimiter=separator))
    return sink.getvalue().decode()


def _row_by_row(columns: list[Coded]) -> Iterator[str]:
    """The cells of some columns joined row by row. Arrow's `take` copies them faster than `str.join` does."""
    sizes = [len(column.values) for column in columns]
    firsts = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
    encoded = [text.encode() for column in columns for text in column.values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))
    texts = pa.Array.from_buffers(pa.large_binary(), len(encoded), [None, *buffers])
    for part in _slices(len(columns[0].codes), len(columns)):
        codes = np.array([column.codes[part] for column in columns]).T.astype(np.int32, order="C")
        if codes.min() < 0:
            codes += (codes < 0) * np.array(sizes, np.int32)
        codes += firsts
        order = pa.Array.from_buffers(pa.int32(), codes.size, [None, pa.py_buffer(codes)])
        _, ends, joined = texts.take(order).buffers()
        yield str(memoryview(joined)[: np.frombuffer(ends, np.int64)[codes.size]], "utf-8")
