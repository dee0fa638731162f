"""Long CSV and TSV files, a segment at a time. Plain ones are only split, and Arrow parses the others.

Python reads the segments. Arrow's own streaming reader calls back into Python from threads that outlive an error,
which can hang the process as it exits.
"""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterator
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
from psddlogic.tables.cells import Cells, Texts, arrow_indices, arrow_numbers, from_arrow, from_list
from psddlogic.tables.io.delimited import LONGEST_LINE, DelimitedFile, lines_of
from psddlogic.tables.io.splitting import split
from psddlogic.tables.io.spreadsheet import LineCounts
from psddlogic.tables.memory import TextBatch
from psddlogic.tables.table import Batch
from psddlogic.threads import get_threads

SEGMENT_CHARACTERS = 1 << 23  # The text of one batch. More spreads the cost of each call to Arrow, and takes memory.
BLOCKS_IN_SEGMENT = 8  # Arrow parses the blocks of a segment on separate threads.
READ_CHARACTERS = 1 << 18  # Decoded at a time. Larger strings would each need fresh memory from the system.
MOST_SPLIT_COLUMNS = 64  # With more, the cells of a column lie too far apart to be read where they are.


def stream_csv(file: DelimitedFile, holding: str) -> Iterator[Batch]:
    """The rows of a text file. If Arrow fails, Python's reader takes over there, and names the line at fault."""
    start = 0
    with suppress(pa.ArrowException, DataError):
        for column, n in _parsed(file):
            yield TextBatch(file.names, partial(_cells, file, column, holding), n)
            start += n
        if start:
            return
    yield from file.list_batches(start)


def _cells(file: DelimitedFile, column: Callable[[int], Texts | pa.ChunkedArray], holding: str, position: int) -> Cells:
    cells = column(position)
    if holding and not _holds(_in_arrow(cells), holding.encode()):
        return from_list([])
    if file.has_plain_numbers(position):
        return cells if isinstance(cells, Texts) else Texts.of(cells.chunk(0))
    return cells.coded() if isinstance(cells, Texts) else from_arrow(cells)


def _in_arrow(cells: Texts | pa.ChunkedArray) -> pa.ChunkedArray:
    return pa.chunked_array([cells.arrow()]) if isinstance(cells, Texts) else cells


def _parsed(file: DelimitedFile) -> Iterator[tuple[Callable[[int], Texts | pa.ChunkedArray], int]]:
    """For each segment with rows, what gives the column at a position, and the number of rows."""
    counts, splits = LineCounts(), len(file.names) <= MOST_SPLIT_COLUMNS
    with file.open() as text:
        lines = lines_of(text)
        file.data_rows_in("".join(islice(lines, file.first_line - 1)), lines, counts)
        for segment in _segments(file, text):
            # Only the last segment can be only padding, and the slower reader knows what to do at the end of a file.
            is_usual = bool(segment.lstrip(file.padding.encode())) and not _has_long_line(segment)
            if splits and is_usual and (columns := _split(file, segment)):
                counts.lines += (n := len(columns[0].starts))
                yield columns.__getitem__, n
                continue
            splits = False  # The next segment is likely to be no plainer.
            table = _parse_plain(file, segment, counts) if is_usual else None
            if table is None and (rows := file.data_rows_in(segment.decode(), lines, counts)):
                table = _parse(file, rows.encode())
            if table is not None and table.num_rows:
                yield table.column, table.num_rows
    file.note_counts(counts)


def _segments(file: DelimitedFile, text: TextIO) -> Iterator[bytes]:
    """Whole lines in UTF-8, each segment ending in a line with a value. Padding that ends the file comes apart."""
    size = SEGMENT_CHARACTERS * min(
        1 + len(file.names) // 300, 3
    )  # Each column of a batch has a fixed cost, so wide files get more.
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


def _split(file: DelimitedFile, segment: bytes) -> list[Texts] | None:
    """The columns of a plain segment, if each of its rows has a value."""
    if not (columns := split(segment, file.separator, len(file.names))):
        return None
    first = columns[0].octets.view(np.int8).take(columns[0].starts)
    rows = np.flatnonzero((first <= ord(" ")) | (columns[0].starts == columns[0].ends))
    for column in columns:
        if len(rows):
            rows = rows[_is_empty(_in_arrow(column.take(rows)))]
    return None if len(rows) else columns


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
            table = table.take(arrow_indices(np.delete(np.arange(table.num_rows), empty)))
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
        rows = rows[_is_empty(table.column(position).take(arrow_indices(rows)))]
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
