"""Long CSV and TSV files, parsed by Arrow a segment at a time.

Python reads the segments. Arrow's own streaming reader calls back into Python from threads that outlive an error,
which can hang the process as it exits.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from psddlogic.arrays import Flags
from psddlogic.errors import DataError
from psddlogic.tables.cells import Cells, arrow_numbers, from_arrow, from_list
from psddlogic.tables.io.delimited import LONGEST_LINE, DelimitedFile, lines_of
from psddlogic.tables.io.spreadsheet import LineCounts
from psddlogic.tables.memory import TextBatch
from psddlogic.tables.table import Batch
from psddlogic.threads import get_threads

SEGMENT_CHARACTERS = 1 << 23  # The text of one batch. More spreads the cost of each call to Arrow, and takes memory.
BLOCKS_IN_SEGMENT = 8  # Arrow parses the blocks of a segment on separate threads.


def stream_csv(file: DelimitedFile, holding: str) -> Iterator[Batch]:
    """The rows of a text file. If Arrow fails, Python's reader takes over there, and names the line at fault."""
    start = 0
    with suppress(pa.ArrowException, DataError):
        for table in _tables(file):
            yield TextBatch(file.names, partial(_column, table, holding), table.num_rows)
            start += table.num_rows
        if start:
            return
    yield from file.list_batches(start)


def _column(table: pa.Table, holding: str, position: int) -> Cells:
    column = table.column(position)
    return from_arrow(column) if not holding or _holds(column, holding.encode()) else from_list([])


def _tables(file: DelimitedFile) -> Iterator[pa.Table]:
    counts = LineCounts()
    with file.open() as text:
        lines = lines_of(text)
        file.data_rows_in("".join(islice(lines, file.first_line - 1)), lines, counts)
        for segment in _segments(file, text):
            # Only the last segment can be only padding, and the slower reader knows what to do at the end of a file.
            table = None if file.is_padding(segment) else _parse_plain(file, segment, counts)
            if table is None and (rows := file.data_rows_in(segment, lines, counts)):
                table = _parse(file, rows.encode())
            if table is not None and table.num_rows:
                yield table
    file.note_counts(counts)


def _segments(file: DelimitedFile, text: TextIO) -> Iterator[str]:
    """Segments of whole lines, each ending in a line with a value. Lines of padding that end the file come apart."""
    size = SEGMENT_CHARACTERS * min(
        1 + len(file.names) // 300, 3
    )  # Each column of a batch has a fixed cost, so wide files get more.
    while start := text.read(size):
        parts = [start, text.readline(LONGEST_LINE + 1)]
        for line in lines_of(text):
            parts.append(line)
            if not file.is_padding(line) or len(line) > LONGEST_LINE:
                yield "".join(parts)
                break
        else:
            segment = "".join(parts)
            end = len(segment.rstrip(file.padding))
            end += len(re.split(r"(?<=\n)|(?<=\r)(?!\n)", segment[end:], maxsplit=1)[0]) if end else 0
            yield from filter(None, (segment[:end], segment[end:]))


def _has_long_line(segment: str) -> bool:
    """Whether a line may be longer than the limit."""
    start = 0
    while (end := start + LONGEST_LINE - 1) < len(segment):
        if not (start := segment.rfind("\n", start, end) + 1 or segment.rfind("\r", start, end) + 1):
            return True
    return False


def _parse_plain(file: DelimitedFile, segment: str, counts: LineCounts) -> pa.Table | None:
    """The rows of a segment, if each line is one. Arrow alone would let a stray quote swallow the rows after it."""
    if _has_long_line(segment):
        return None
    try:
        table = _parse(file, octets := segment.encode())
    except pa.ArrowInvalid:
        return None
    if b'"' in octets and any(_holds(column, b"\n", b"\r") for column in table.columns):
        return None
    if len(empty := _empty_rows(table)):
        if not counts.first_empty:
            lines = enumerate(io.StringIO(segment, newline=""), counts.lines + 1)
            rows = (line for line, text in lines if table.num_columns == 1 or text[0] not in "\r\n")
            counts.first_empty = next(islice(rows, int(empty[0]), None))
        counts.empty += len(empty)
        if file.options.empty_rows == "skip":
            counts.skipped += len(empty)
            table = table.take(_indices(np.delete(np.arange(table.num_rows), empty)))
    counts.lines += _n_line_ends(octets)
    return table


def _n_line_ends(octets: bytes) -> int:
    codes = np.frombuffer(octets, np.uint8)
    is_end = codes == ord("\n")
    if b"\r" in octets:
        is_end[:-1] |= (codes[:-1] == ord("\r")) > is_end[1:]
    return int(np.count_nonzero(is_end)) + octets.endswith(b"\r")


def _parse(file: DelimitedFile, octets: bytes) -> pa.Table:
    names = [str(position) for position in range(len(file.names))]
    buffer = pa.allocate_buffer(len(octets))  # Arrow's threads can free their own memory without Python.
    memoryview(buffer).cast("B")[:] = octets
    block = max(len(octets), SEGMENT_CHARACTERS) // BLOCKS_IN_SEGMENT + 1
    table = pyarrow.csv.read_csv(
        pa.BufferReader(buffer),
        pyarrow.csv.ReadOptions(column_names=names, block_size=block, use_threads=get_threads() > 1),
        pyarrow.csv.ParseOptions(
            delimiter=file.separator, newlines_in_values=b'"' in octets, ignore_empty_lines=len(names) > 1
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return table.combine_chunks()


def _holds(column: pa.ChunkedArray, *parts: bytes) -> bool:
    """Whether the text of a column, with its cells run together, has any of some parts."""
    texts = (chunk.buffers()[2].to_pybytes() for chunk in column.chunks)
    return any(part in text for text in texts for part in parts)


def _empty_rows(table: pa.Table) -> NDArray[np.int64]:
    """The positions of the rows that have no value."""
    rows = np.flatnonzero(_is_empty(table.column(0))) if table.num_rows else np.zeros(0, np.int64)
    for position in range(1, table.num_columns):
        if not len(rows):
            break
        rows = rows[_is_empty(table.column(position).take(_indices(rows)))]
    return rows


def _is_empty(column: pa.ChunkedArray) -> Flags:
    """Which cells hold only white space. Trimming is needless in a column without any."""
    array = column.chunk(0)
    ends = np.frombuffer(array.buffers()[1], np.int32, len(array) + 1)
    if np.frombuffer(array.buffers()[2], np.int8, ends[-1]).min(initial=127) > ord(" "):
        lengths = np.diff(ends)
    else:
        lengths = arrow_numbers(pc.binary_length(pc.utf8_trim_whitespace(array)))
    return ~lengths.astype(np.bool_)


def _indices(rows: NDArray[np.int64]) -> pa.Array:
    return pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows)])  # pa.array would import pandas.
