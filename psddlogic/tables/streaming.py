"""Long CSV and TSV files, read through Arrow a batch at a time."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from psddlogic.tables.cells import arrow_numbers
from psddlogic.tables.delimited import DelimitedFile, is_gzip
from psddlogic.tables.memory import ArrowBatch, TextBatch
from psddlogic.tables.table import Batch

BLOCK_BYTES = 1 << 19
BLOCKS_IN_BATCH = 16


def stream_csv(file: DelimitedFile) -> Iterator[Batch]:
    """The rows of a text file. Where Arrow stops, the slower reader goes on, and names the line at fault."""
    start, is_proofread = 0, False
    try:
        for table in _text_tables(file):
            if not is_proofread and any(map(_has_line_break, table.columns)):
                deque(file.all_lines(), maxlen=0)  # Arrow lets a stray quote swallow rows.
                is_proofread = True
            if not file.keeps_empty_rows:
                table = _without_empty_rows(table)
            yield TextBatch(file.names, ArrowBatch(table).cells, table.num_rows).within(file, start)
            start += table.num_rows
    except (pa.ArrowException, OSError, UnicodeError):
        yield from file.list_batches(start)


def _text_tables(file: DelimitedFile) -> Iterator[pa.Table]:
    names = [str(position) for position in range(len(file.names))]
    padding = f'{file.separator} \t"'
    block = min(max(BLOCK_BYTES, 4096 * len(names)), 4 * BLOCK_BYTES)  # Arrow reads 32 blocks ahead.
    reading = pyarrow.csv.ReadOptions(
        column_names=names, skip_rows=file.lines_above_data(), encoding=file.encoding, block_size=block
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=file.separator,
        newlines_in_values=True,
        invalid_row_handler=lambda row: "error" if row.text.strip(padding) else "skip",
    )
    converting = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    source = pa.input_stream(pa.OSFile(str(file.path)), "gzip" if is_gzip(file.path) else None)
    with pyarrow.csv.open_csv(source, reading, parsing, converting) as reader:
        parts: list[pa.RecordBatch] = []
        size = 0
        for part in reader:
            if size >= BLOCKS_IN_BATCH * block:
                yield _combined(parts, reader.schema)
                size = 0
            parts.append(part)
            size += part.get_total_buffer_size()
        yield _combined(parts, reader.schema)


def _combined(parts: list[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    """The parts as one table. The list is emptied, so that their memory is free while the table is used."""
    table = pa.Table.from_batches(parts, schema).combine_chunks()
    parts.clear()
    return table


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
