"""Writing tables to files, a batch at a time, and whole or not at all."""

from __future__ import annotations

import gzip
import io
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from psddlogic.columns.column import OTHER
from psddlogic.columns.parsing import as_cell
from psddlogic.columns.values import other_text
from psddlogic.errors import FileError
from psddlogic.files import COMPRESSIONS, PathLike, as_path, atomic, format_suffix
from psddlogic.logic.schema import Schema
from psddlogic.tables.cells import Coded
from psddlogic.tables.editing import with_series
from psddlogic.tables.io.delimited import DelimitedFile, default_separator
from psddlogic.tables.io.parquet import write_parquet
from psddlogic.tables.io.sheet import Sheet
from psddlogic.tables.io.source import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES
from psddlogic.tables.io.workbook import Worksheet
from psddlogic.tables.io.xlsx import write_workbook
from psddlogic.tables.memory import ArrowBatch, FrameBatch, TextBatch
from psddlogic.tables.table import Batch, Table

if TYPE_CHECKING:
    import pandas as pd

GZIP_LEVEL = 4
CACHED_CELLS = 1 << 17
OTHER_FORMATS = (".json", ".jsonl", ".html", ".feather", ".arrow", ".pkl", ".zip", ".zst")


def write_table(
    parts: Iterable[Batch | pd.DataFrame],
    path: PathLike | None,
    *,
    source: Table | None = None,
    schema: Schema | None = None,
) -> None:
    """Write a table's parts in the format that the path's suffix names, or as CSV to standard output.

    With a `source`, the parts are its batches, edited, and the file keeps as much of its form as it can.
    A `schema` keeps OTHER apart from a real "OTHER".
    """
    batches = (_spelt_out(part if isinstance(part, Batch) else FrameBatch(part), schema) for part in parts)
    if path is None:
        _print(_csv(batches, ",", "\n", source))
        return
    target = as_path(path)
    suffix = format_suffix(target)
    is_binary = suffix in (*PARQUET_SUFFIXES, ".xlsx")
    if target.suffix.lower() in COMPRESSIONS if is_binary else suffix in (*WORKBOOK_SUFFIXES, *OTHER_FORMATS):
        raise FileError(f"Cannot write {target}: end its name with .csv, .tsv, .csv.gz, .parquet or .xlsx.")
    if isinstance(source, Worksheet) and target.exists() and target.samefile(source.path):
        raise FileError(
            f"Writing over {target} would lose its other sheets, formulas and formatting. Choose another name."
        )
    with atomic(target) as temporary:  # It reports an OSError as a failure to write the target.
        if suffix == ".xlsx":
            write_workbook(_rows(batches, _has_header(source)), temporary)
        elif is_binary:
            write_parquet(batches, temporary, source)
        else:
            _write_delimited(batches, temporary, target, source)


def _spelt_out(batch: Batch, schema: Schema | None) -> Batch:
    """The batch with OTHER as text, in the columns where its usual spelling is taken."""
    clashing = [column for column in schema.columns if other_text(column) != str(OTHER)] if schema else []
    if batch.is_text or not clashing:
        return batch
    positions = batch.find([column.name for column in clashing])
    changes = {
        position: partial(_with_other, other_text(column))
        for column, position in zip(clashing, positions, strict=True)
        if any(value is OTHER for value in batch.cells(position).coded().values)
    }
    return with_series(batch, changes)


def _with_other(text: str, series: pd.Series[Any]) -> pd.Series[Any]:
    cells = series.astype(object)
    return cells.mask(cells.isin([OTHER]), text)


def _has_header(source: Table | None) -> bool:
    return not isinstance(source, Sheet) or source.header_line > 0


def _rows(batches: Iterable[Batch], header: bool) -> Iterator[tuple[Any, ...]]:
    for number, batch in enumerate(batches):
        if header and not number:
            yield batch.names
        if isinstance(batch, ArrowBatch):
            coded = (batch.cells(position).coded() for position in range(len(batch.names)))
            columns = [list(map([*values, None].__getitem__, codes.tolist())) for codes, values in coded]
        else:
            columns = [series.tolist() for _, series in batch.frame().items()]
        yield from zip(*columns, strict=True)


def _print(texts: Iterable[str]) -> None:
    """Write to standard output, in UTF-8 whatever the locale."""
    sys.stdout.flush()
    for text in texts:
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(text.encode())
        else:
            sys.stdout.write(text)
    sys.stdout.flush()


def _write_delimited(batches: Iterable[Batch], path: Path, target: Path, source: Table | None) -> None:
    separator, encoding, line_end, mark = default_separator(target), "utf-8", "\n", ""
    if isinstance(source, DelimitedFile):
        encoding, line_end, mark = source.encoding, source.line_end, "\ufeff" * source.has_mark
    if isinstance(source, DelimitedFile) and default_separator(source.path) == separator:
        texts = _spliced(cast("Iterable[TextBatch]", batches), source)
    else:
        texts = _csv(batches, separator, line_end, source)
    with path.open("wb") as file:
        stream: Any = file
        if (suffix := target.suffix.lower()) == ".gz":  # With no name or time in it, one table gives one file.
            stream = gzip.GzipFile("", "wb", GZIP_LEVEL, file, mtime=0)
        elif suffix in COMPRESSIONS:
            stream = COMPRESSIONS[suffix](file, "wb")
        with io.TextIOWrapper(stream, encoding, newline="") as text:
            try:
                text.writelines(chain([mark], texts))
            except UnicodeEncodeError as error:
                raise OSError(f"its encoding, {encoding}, has no {error.object[error.start]!r}") from None


def _spliced(batches: Iterable[TextBatch], source: DelimitedFile) -> Iterator[str]:
    """The text of a file, the same to the character except in the edited cells."""
    stretches, separator, width = source.stretches(), source.separator, len(source.names)
    for batch in batches:
        spelt = {
            position: (rows, np.array([_cell(value, separator, width) for value in new.values], object)[new.codes])
            for position, (rows, new) in batch.edits.items()
        }
        for part in _slices(batch.n, width):
            texts = list(chain.from_iterable(islice(stretches, part.stop - part.start)))
            edits = {}
            for position, (rows, cells) in spelt.items():
                inside = slice(*rows.searchsorted([part.start, part.stop]))
                edits[position] = rows[inside] - part.start, cells[inside]
            texts[1::2] = _edited_records(texts[1::2], edits, source)
            yield "".join(texts)
    yield from chain.from_iterable(stretches)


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
        edited = map(source.separator.join, zip(*grid.T.tolist(), strict=True))
        for place, old, body in zip(places, bodies, edited, strict=True):
            records[place] = body + records[place][len(old) :]
    return records


def _slices(n: int, width: int) -> Iterator[slice]:
    """Runs of rows whose cells fit in the cache."""
    step = max(1024, CACHED_CELLS // width)
    return (slice(start, min(start + step, n)) for start in range(0, n, step))


def _cell(value: object, separator: str, width: int) -> str:
    """A value's text, quoted only where it must be. A line with nothing on it would be no row."""
    text = as_cell(value)
    if separator in text or '"' in text or "\n" in text or "\r" in text or (width == 1 and not text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _csv(batches: Iterable[Batch], separator: str, line_end: str, source: Table | None) -> Iterator[str]:
    """The text of a table. Booleans with no source to follow are 1 and 0."""

    for number, batch in enumerate(batches):
        width = len(batch.names)
        if not number and _has_header(source):
            yield separator.join(_cell(name, separator, width) for name in batch.names) + line_end
        columns = []
        for position in range(width):
            cells, end = batch.cells(position).coded(), separator if position + 1 < width else line_end
            values = (int(value) if source is None and isinstance(value, bool) else value for value in cells.values)
            columns.append(Coded(cells.codes, [_cell(value, separator, width) + end for value in (*values, None)]))
        if columns:
            yield from _row_by_row(columns)


def _row_by_row(columns: list[Coded]) -> Iterator[str]:
    """The texts in some columns, joined in the order of reading."""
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
