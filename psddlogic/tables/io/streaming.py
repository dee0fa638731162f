"""Long CSV and TSV files, a segment at a time. Arrow parses each.

Python reads the segments. Arrow's own streaming reader calls back into Python from threads that outlive an error,
which can hang the process as it exits.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from psddlogic.columns.cells import Cells, filled_flags, from_arrow, to_arrow
from psddlogic.errors import DataError
from psddlogic.tables.io.delimited import LONGEST_LINE, DelimitedFile, lines_of
from psddlogic.tables.io.spreadsheet import LineCounts
from psddlogic.tables.memory import TextBatch
from psddlogic.tables.table import Batch
from psddlogic.threads import get_threads

SEGMENT_CHARACTERS = 1 << 23  # The text of one batch. More spreads the cost of each call to Arrow, and takes memory.
BLOCKS_IN_SEGMENT = 8  # Arrow parses the blocks of a segment on separate threads.
READ_CHARACTERS = 1 << 18  # Decoded at a time. Larger strings would each need fresh memory from the system.


def stream_csv(file: DelimitedFile, columns: Sequence[str] | None) -> Iterator[Batch]:
    """The rows of a text file. If Arrow fails, Python's reader takes over there, and names the line at fault."""
    start = 0
    with suppress(pa.ArrowException, DataError):
        for table in _parsed(file, file.present(columns)):
            yield TextBatch(file.names, partial(_cells, table), table.num_rows)
            start += table.num_rows
        if start:
            return
    yield from file.list_batches(start)


def _cells(table: pa.Table, position: int) -> Cells:
    return from_arrow(table.column(str(position)))


def _parsed(file: DelimitedFile, positions: list[int]) -> Iterator[pa.Table]:
    """The rows of each segment that has any, with the columns at some positions, or more."""
    counts = LineCounts()
    with file.open() as text:
        lines = lines_of(text)
        file.data_rows_in("".join(islice(lines, file.first_line - 1)), lines, counts)
        for segment in _segments(file, text):
            # Only the last segment can be only padding, and the slower reader knows what to do at the end of a file.
            is_usual = bool(segment.lstrip(file.padding.encode())) and not _has_long_line(segment)
            table = _parse_some(file, segment, counts, positions) if is_usual and positions else None
            if table is None:
                positions = []  # The next segment is likely to need all of its columns too.
                table = _parse_plain(file, segment, counts) if is_usual else None
            if table is None and (rows := file.data_rows_in(segment.decode(), lines, counts)):
                table = _parse(file, rows.encode())
            if table is not None and table.num_rows:
                yield table
    file.note_counts(counts)


def _segments(file: DelimitedFile, text: TextIO) -> Iterator[bytes]:
    """Whole lines in UTF-8, each segment ending in a line with a value. Padding that ends the file comes apart."""
    # Each column of a batch has a fixed cost, so wide files get more.
    size = SEGMENT_CHARACTERS * min(1 + len(file.names) // 300, 3)
    steps = [min(READ_CHARACTERS, size - done) for done in range(0, size, READ_CHARACTERS)]
    while any(parts := [text.read(step).encode() for step in steps]):
        parts.append(text.readline(LONGEST_LINE + 1).encode())
        for line in lines_of(text):
            parts.append(line.encode())
            if not file.is_padding(line) or len(line) > LONGEST_LINE:
                yield b"".join(parts)
                break
        else:
            segment = b"".join(parts)
            end = len(segment.rstrip(file.padding.encode()))
            end += len(re.split(rb"(?<=\n)|(?<=\r)(?!\n)", segment[end:], maxsplit=1)[0]) if end else 0
            yield from filter(None, (segment[:end], segment[end:]))


def _has_long_line(segment: bytes) -> bool:
    """Whether a line may be longer than the limit."""
    start = 0
    while (end := start + LONGEST_LINE - 1) < len(segment):
        if not (start := segment.rfind(b"\n", start, end) + 1 or segment.rfind(b"\r", start, end) + 1):
            return True
    return False


def _parse_some(file: DelimitedFile, octets: bytes, counts: LineCounts, positions: list[int]) -> pa.Table | None:
    """Some columns of a segment, if each line is a row that has a value in them."""
    with suppress(pa.ArrowInvalid):
        last = len(file.names) - 1 if b'"' in octets else 0  # A quote that the last line leaves open would be there.
        table = _parse(file, octets, sorted({0, *positions, last}))
        is_open = b'"' in octets and _holds(table.column(str(last)), b"\n", b"\r")
        n_lines = _n_line_ends(octets) + (not octets.endswith((b"\n", b"\r")))
        if not is_open and table.num_rows == n_lines and not len(_empty_rows(table)):
            counts.lines += table.num_rows
            return table
    return None


def _parse_plain(file: DelimitedFile, octets: bytes, counts: LineCounts) -> pa.Table | None:
    """The rows of a segment, if each line is one. Arrow alone would let a stray quote swallow the rows after it."""
    try:
        table = _parse(file, octets)
    except pa.ArrowInvalid:
        return None
    if b'"' in octets and any(_holds(column, b"\n", b"\r") for column in table.columns):
        return None
    if len(empty := _empty_rows(table)):
        if not counts.first_empty:
            lines = enumerate(io.StringIO(octets.decode(), newline=""), counts.lines + 1)
            rows = (line for line, text in lines if table.num_columns == 1 or text[0] not in "\r\n")
            counts.first_empty = next(islice(rows, int(empty[0]), None))
        counts.empty += len(empty)
        if file.options.empty_rows == "skip":
            counts.skipped += len(empty)
            table = table.take(to_arrow(np.delete(np.arange(table.num_rows), empty)))
    counts.lines += _n_line_ends(octets)
    return table


def _n_line_ends(octets: bytes) -> int:
    codes = np.frombuffer(octets, np.uint8)
    is_end = codes == ord("\n")
    if b"\r" in octets:
        is_end[:-1] |= (codes[:-1] == ord("\r")) > is_end[1:]
    return int(np.count_nonzero(is_end)) + octets.endswith(b"\r")


def _parse(file: DelimitedFile, octets: bytes, positions: Sequence[int] = ()) -> pa.Table:
    names = [str(position) for position in range(len(file.names))]
    buffer = pa.allocate_buffer(len(octets))  # Arrow's threads can free their own memory without Python.
    memoryview(buffer).cast("B")[:] = octets
    block = max(len(octets), SEGMENT_CHARACTERS) // BLOCKS_IN_SEGMENT + 1
    return pyarrow.csv.read_csv(
        pa.BufferReader(buffer),
        pyarrow.csv.ReadOptions(column_names=names, block_size=block, use_threads=get_threads() > 1),
        pyarrow.csv.ParseOptions(
            delimiter=file.separator, newlines_in_values=b'"' in octets, ignore_empty_lines=len(names) > 1
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False, include_columns=list(map(str, positions))
        ),
    )


def _holds(column: pa.ChunkedArray, *parts: bytes) -> bool:
    """Whether the text of a column, with its cells run together, has any of some parts."""
    texts = (chunk.buffers()[2].to_pybytes() for chunk in column.chunks)
    return any(part in text for text in texts for part in parts)


def _empty_rows(table: pa.Table) -> NDArray[np.int64]:
    """The positions of the rows that have no value."""
    rows = np.flatnonzero(~filled_flags(from_arrow(table.column(0))))
    for column in table.columns[1:]:
        if not len(rows):
            break
        rows = rows[~filled_flags(from_arrow(column.take(to_arrow(rows))))]
    return rows
