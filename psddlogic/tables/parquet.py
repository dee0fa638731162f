"""Parquet files, read and written a batch at a time."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from psddlogic.errors import FileError
from psddlogic.tables.memory import ArrowBatch
from psddlogic.tables.spelling import is_empty
from psddlogic.tables.table import BATCH_CELLS, Batch, Table

if TYPE_CHECKING:
    import pandas as pd


class ParquetFile(Table):
    """A Parquet file."""

    def __init__(self, path: Path) -> None:
        self.path, self.label = path.absolute(), str(path)
        with self._open() as file:
            self.schema = file.schema_arrow
        self.names = tuple(self.schema.names)

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        try:
            with pa.OSFile(str(self.path)) as source:
                yield pq.ParquetFile(source, buffer_size=1 << 16, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise FileError(f"Cannot read {self.label} as a Parquet file: {error}") from None

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Batch]:
        """The rows in order, in at least one batch."""
        names = [self.names[position] for position in self.find(columns)] if columns else None
        start = 0
        with self._open() as file:
            size = min(max(BATCH_CELLS // len(names or self.names or [""]), 4096), 1 << 18)
            for part in file.iter_batches(size, columns=names):
                yield ArrowBatch(pa.Table.from_batches([part])).within(self, start)
                start += part.num_rows
        if not start:
            yield ArrowBatch(self.schema.empty_table()).within(self, 0)


def write_parquet(frames: Iterable[pd.DataFrame], path: Path, source: Table | None) -> None:
    """Write batches as Parquet, in the types of the source where they still fit."""
    original = source.schema if isinstance(source, ParquetFile) else None
    packed = pa.ipc.IpcWriteOptions(compression="lz4")
    schemas: dict[str, pa.Schema] = {}
    # A later batch may need a wider type than an earlier one, so all wait on disk until the types are known.
    with tempfile.TemporaryDirectory() as folder:
        for number, frame in enumerate(frames):
            table, part = _arrow_table(frame, original), str(Path(folder, str(number)))
            with (
                pa.OSFile(part, "wb") as sink,
                pa.ipc.new_stream(sink, table.schema, options=packed) as stream,
            ):
                stream.write_table(table)
            schemas[part] = table.schema
        fields = zip(*schemas.values(), strict=True)
        schema = pa.schema((same[0].name, _widest({field.type for field in same})) for same in fields)
        if original is not None:
            schema = schema.with_metadata(_metadata(original, schema))
        with pa.OSFile(str(path), "wb") as sink, pq.ParquetWriter(sink, schema) as writer:
            for part in schemas:
                with pa.OSFile(part) as file:
                    writer.write_table(pa.ipc.open_stream(file).read_all().cast(schema))


def _metadata(original: pa.Schema, schema: pa.Schema) -> dict[bytes, bytes]:
    """A file's metadata, such as its index, less what pandas noted about columns that have changed type."""
    metadata = dict(original.metadata or {})
    changed = {old.name for old, new in zip(original, schema, strict=True) if old.type != new.type}
    if changed and (noted := original.pandas_metadata):
        noted["columns"] = [column for column in noted["columns"] if column.get("field_name") not in changed]
        metadata[b"pandas"] = json.dumps(noted).encode()
    return metadata


def _arrow_table(frame: pd.DataFrame, original: pa.Schema | None) -> pa.Table:
    names = list(map(str, frame.columns))
    if len(set(names)) < len(names):
        raise OSError("Parquet needs a different name for each column")
    kinds = [None] * len(names) if original is None else original.types
    return pa.table([_arrow(series, kind) for (_, series), kind in zip(frame.items(), kinds, strict=True)], names)


def _arrow(series: pd.Series[Any], kind: pa.DataType | None) -> pa.Array:
    """A column in the type it came in, or else its own, or as text if its values are of several kinds."""
    if kind is None and series.isna().all():
        return pa.nulls(len(series))
    for attempt in (kind, None):
        try:
            array = pa.array(series, attempt, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError):
            continue
        if attempt is not None or not isinstance(array.type, pa.ExtensionType):
            return array
    return pa.array([None if is_empty(value) else str(value) for value in series], pa.string())


def _widest(kinds: set[pa.DataType]) -> pa.DataType:
    kinds = kinds - {pa.null()}
    if kinds == {pa.int64(), pa.float64()}:
        return pa.float64()
    return kinds.pop() if len(kinds) == 1 else pa.string()
