"""The formats of data files. To add one, give `DATA_FORMATS` an entry for its suffix.

Each reader and writer imports its module when called, so that reading a short CSV file does not load Arrow.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from psddlogic.files import format_suffix
from psddlogic.tables.io.delimited import DelimitedFile
from psddlogic.tables.io.read_options import ReadOptions
from psddlogic.tables.table import Batch, Table


class Destination(NamedTuple):
    """Where a writer puts a table, and whose form it should keep."""

    path: Path  # The temporary file to write.
    name: Path  # The name that the user asked for.
    source: Table | None  # The table from which the batches were read, if any.


class DataFormat(NamedTuple):
    """How to read and write one kind of file.

    `write` raises OSError if the format cannot hold the data. It is None if the format is only read.
    """

    read: Callable[[Path, ReadOptions], Table]
    write: Callable[[Iterable[Batch], Destination], None] | None
    can_compress: bool = False  # Whether a name may go on with a suffix such as .gz.
    has_sheets: bool = False


class _TextFile(DelimitedFile):
    """A CSV or TSV file that Arrow parses if it is long. For a short one, importing Arrow would take longer."""

    def raw_batches(self, columns: Sequence[str] | None) -> Iterator[Batch]:
        if self.is_short or self.has_spaced_quotes:
            return super().raw_batches(columns)
        from psddlogic.tables.io.streaming import stream_csv

        return stream_csv(self, columns)


def _write_text(batches: Iterable[Batch], destination: Destination) -> None:
    from psddlogic.tables.io.delimited_writing import write_delimited

    write_delimited(batches, destination.path, destination.name, destination.source)


def _read_parquet(path: Path, options: ReadOptions) -> Table:
    from psddlogic.tables.io.parquet import ParquetFile

    return ParquetFile(path, options)


def _write_parquet(batches: Iterable[Batch], destination: Destination) -> None:
    from psddlogic.tables.io.parquet import write_parquet

    write_parquet(batches, destination.path, destination.name, destination.source)


def _read_workbook(path: Path, options: ReadOptions) -> Table:
    from psddlogic.tables.io.workbook import Worksheet

    return Worksheet(path, options)


def _write_xlsx(batches: Iterable[Batch], destination: Destination) -> None:
    from psddlogic.tables.io.xlsx import write_xlsx

    write_xlsx(batches, destination.path, destination.source)


TEXT = DataFormat(_TextFile, _write_text, can_compress=True)
PARQUET = DataFormat(_read_parquet, _write_parquet)

DATA_FORMATS = {
    ".csv": TEXT,
    ".tsv": TEXT,
    ".parquet": PARQUET,
    ".pq": PARQUET,
    ".xlsx": DataFormat(_read_workbook, _write_xlsx, has_sheets=True),
    **dict.fromkeys((".xlsm", ".xlsb", ".xls", ".ods"), DataFormat(_read_workbook, None, has_sheets=True)),
}

# Formats that are not supported. CSV text written under such a name would mislead.
_UNSUPPORTED = (".json", ".jsonl", ".html", ".feather", ".arrow", ".pkl", ".zip", ".zst")


def format_of(path: Path) -> DataFormat:
    """The format that a file's suffix names. A file with any other suffix is taken for separated text."""
    suffix = format_suffix(path)
    return DATA_FORMATS.get(suffix, TEXT._replace(write=None) if suffix in _UNSUPPORTED else TEXT)
