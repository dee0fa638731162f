"""Writing tables to files, a batch at a time, and whole or not at all."""

from __future__ import annotations

import gzip
import io
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from psddlogic.errors import FileError
from psddlogic.files import PathLike, as_path, atomic
from psddlogic.logic.column import OTHER
from psddlogic.logic.schema import Schema
from psddlogic.tables.cells import from_pandas
from psddlogic.tables.delimited import DelimitedFile, default_separator, format_suffix, is_gzip
from psddlogic.tables.frames import gather
from psddlogic.tables.parquet import write_parquet
from psddlogic.tables.source import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES
from psddlogic.tables.spelling import is_empty, spreadsheet_safe
from psddlogic.tables.table import BATCH_CELLS, Table
from psddlogic.tables.values import other_text
from psddlogic.tables.workbook import Worksheet, write_workbook

__all__ = ["spreadsheet_safe", "write_table"]

OTHER_FORMATS = (".json", ".jsonl", ".html", ".feather", ".arrow", ".pkl", ".zip", ".bz2", ".xz", ".zst")


def write_table(
    frames: Iterable[pd.DataFrame],
    path: PathLike | None,
    *,
    source: Table | None = None,
    schema: Schema | None = None,
) -> None:
    """Write a table's batches in the format that the path's suffix names, or as CSV to standard output.

    A `source` lends its separator, encoding and types. A `schema` keeps OTHER apart from a real "OTHER".
    """
    if schema is not None:
        frames = (_with_other_spelt(frame, schema) for frame in frames)
    if path is None:
        separator = source.separator if isinstance(source, DelimitedFile) else ","
        _write_text(frames, sys.stdout, separator, "\n", source)
        return
    target = as_path(path)
    suffix = format_suffix(target)
    is_binary = suffix in (*PARQUET_SUFFIXES, ".xlsx")
    if is_gzip(target) if is_binary else suffix in (*WORKBOOK_SUFFIXES, *OTHER_FORMATS):
        raise FileError(f"Cannot write {target}: end its name with .csv, .tsv, .csv.gz, .parquet or .xlsx.")
    if isinstance(source, Worksheet) and source.siblings and target.exists() and target.samefile(source.path):
        raise FileError(f"Writing over {target} would lose its other sheets. Choose another name.")
    if is_binary and source is not None:
        frames = (gather(source, [frame]) for frame in frames)
    with atomic(target) as temporary:
        if suffix == ".xlsx":
            write_workbook(_rows(frames, _has_header(source)), temporary)
        elif is_binary:
            write_parquet(frames, temporary, source)
        else:
            _write_delimited(frames, temporary, target, source)


def _with_other_spelt(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    clashing = [column for column in schema.columns if other_text(column) != str(OTHER)]
    return frame.replace({column.name: {OTHER: other_text(column)} for column in clashing}) if clashing else frame


def _has_header(source: Table | None) -> bool:
    return not isinstance(source, DelimitedFile | Worksheet) or source.header_line > 0


def _rows(frames: Iterable[pd.DataFrame], header: bool) -> Iterator[tuple[Any, ...]]:
    for number, frame in enumerate(frames):
        if header and not number:
            yield tuple(map(str, frame.columns))
        yield from zip(*(series.tolist() for _, series in frame.items()), strict=True)


def _write_delimited(frames: Iterable[pd.DataFrame], path: Path, target: Path, source: Table | None) -> None:
    separator, encoding, line_end = default_separator(target), "utf-8", "\n"
    if isinstance(source, DelimitedFile):
        encoding, line_end = source.encoding, source.line_end
        if default_separator(source.path) == separator:
            separator = source.separator
    with path.open("wb") as file:
        stream = gzip.GzipFile("", "wb", 4, file, mtime=0) if is_gzip(target) else file
        with io.TextIOWrapper(stream, encoding, newline="") as text:
            try:
                text.write("\ufeff" if isinstance(source, DelimitedFile) and source.has_mark else "")
                _write_text(frames, text, separator, line_end, source)
            except UnicodeEncodeError as error:
                character = error.object[error.start]
                raise FileError(f"Cannot write {target}: its encoding, {encoding}, has no {character!r}.") from None


def _write_text(
    frames: Iterable[pd.DataFrame], file: TextIO, separator: str, line_end: str, source: Table | None
) -> None:
    for number, frame in enumerate(frames):
        if not number and _has_header(source):
            names = pd.DataFrame([list(map(str, frame.columns))], dtype=object)
            file.write(_lines(names, separator, line_end, as_digits=False))
        step = max(1, BATCH_CELLS // 4 // max(1, frame.shape[1]))
        for start in range(0, len(frame), step):
            file.write(_lines(frame.iloc[start : start + step], separator, line_end, as_digits=source is None))


def _lines(frame: pd.DataFrame, separator: str, line_end: str, as_digits: bool) -> str:
    """Rows as text, quoted only where they must be. `as_digits` writes Booleans as 1 and 0."""
    empty = '""' if frame.shape[1] == 1 else ""  # A line with nothing on it is no row.

    def spelt(value: object) -> str:
        if not isinstance(value, str) and is_empty(value):
            return empty
        text = str(int(value) if as_digits and isinstance(value, bool) else value)
        if separator in text or '"' in text or "\n" in text or "\r" in text:
            return '"' + text.replace('"', '""') + '"'
        return text or empty

    columns = []
    for position, (_, series) in enumerate(frame.items(), 1):
        cells, end = from_pandas(series).coded(), line_end if position == frame.shape[1] else separator
        columns.append((cells.codes, [spelt(value) + end for value in (*cells.values, None)]))
    return _joined(columns, len(frame))


def _joined(columns: list[tuple[Any, list[str]]], n: int) -> str:
    """Columns of coded texts, read row by row as one text."""
    codes = np.empty((len(columns), n), np.int32)
    first = 0
    for row, (own, texts) in zip(codes, columns, strict=True):
        row[:] = np.arange(first, first + len(texts), dtype=np.int32).take(own)
        first += len(texts)
    pieces = pa.array(chain.from_iterable(texts for _, texts in columns), pa.large_string())
    cells = pc.take(pieces, codes.T.ravel())
    size = np.frombuffer(cells.buffers()[1], np.int64)[len(cells)]
    return str(memoryview(cells.buffers()[2])[:size], "utf-8")
