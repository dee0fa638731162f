"""Long CSV and TSV files, parsed by Arrow a piece at a time.

Python reads the pieces. Arrow's own streaming reader calls back into Python from threads that outlive an error,
which can hang the process as it exits.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from psddlogic.errors import DataError
from psddlogic.tables.cells import Coded, arrow_numbers, from_arrow
from psddlogic.tables.delimited import DelimitedFile
from psddlogic.tables.memory import TextBatch
from psddlogic.tables.table import Batch
from psddlogic.threads import get_threads

PIECE_CHARACTERS = 1 << 23
BLOCKS_IN_PIECE = 8


def stream_csv(file: DelimitedFile) -> Iterator[Batch]:
    """The rows of a text file. Where Arrow stops, the slower reader goes on, and names the line at fault."""
    start = 0
    with suppress(pa.ArrowException, DataError):
        for table in _tables(file):
            yield TextBatch(file.names, partial(_column, file, table), table.num_rows).within(file, start)
            start += table.num_rows
        if start:
            return
    yield from file.list_batches(start)


def _column(file: DelimitedFile, table: pa.Table, position: int) -> Coded:
    codes, values = from_arrow(table.column(position)).coded()
    return Coded(codes, file.without_missing(values))


def _tables(file: DelimitedFile) -> Iterator[pa.Table]:
    size = PIECE_CHARACTERS * min(1 + len(file.names) // 300, 3)  # Each column of a batch has a fixed cost.
    if (first_line := next(file.all_lines(), None)) is None:
        return
    with file.open() as text:
        deque(islice(text, first_line - 1), maxlen=0)
        while piece := text.read(size) + text.readline():
            table = _parse_plain(file, piece)
            if table is None:
                table = _parse(file, file.proofread(piece, text) or "\n")
            if table.num_rows:
                yield table


def _parse_plain(file: DelimitedFile, piece: str) -> pa.Table | None:
    """The rows of a piece, if each line is one. Arrow alone would let a stray quote swallow the rows after it."""
    try:
        table = _parse(file, piece)
    except pa.ArrowInvalid:
        return None
    if '"' in piece and any(map(_has_line_break, table.columns)):
        return None
    return table if file.keeps_empty_rows else _without_empty_rows(table)


def _parse(file: DelimitedFile, piece: str) -> pa.Table:
    names = [str(position) for position in range(len(file.names))]
    octets = piece.encode()
    buffer = pa.allocate_buffer(len(octets))  # Arrow's threads can free their own memory without Python.
    memoryview(buffer).cast("B")[:] = octets
    block = max(len(octets), PIECE_CHARACTERS) // BLOCKS_IN_PIECE + 1
    table = pyarrow.csv.read_csv(
        pa.BufferReader(buffer),
        pyarrow.csv.ReadOptions(column_names=names, block_size=block, use_threads=get_threads() > 1),
        pyarrow.csv.ParseOptions(delimiter=file.separator, newlines_in_values='"' in piece),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return table.combine_chunks()


def _has_line_break(column: pa.ChunkedArray) -> bool:
    texts = (chunk.buffers()[2].to_pybytes() for chunk in column.chunks)
    return any(b"\n" in text or b"\r" in text for text in texts)


def _without_empty_rows(table: pa.Table) -> pa.Table:
    filled = np.zeros(table.num_rows, np.bool_)
    for column in table.columns:
        if filled.all():
            return table
        filled |= arrow_numbers(pc.binary_length(pc.utf8_trim_whitespace(column.chunk(0)))) > 0
    return table if filled.all() else table.filter(filled)
