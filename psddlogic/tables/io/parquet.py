"""Parquet files and folders of them, read and written a batch at a time."""

from __future__ import annotations

import base64
import datetime
import json
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from psddlogic.columns.cells import Cells, from_arrow, from_pandas
from psddlogic.columns.parsing import as_cell, is_empty
from psddlogic.errors import ArgumentError, DataError, FileError, listing, plural, warn
from psddlogic.files import library_errors, stamp
from psddlogic.tables.conversion import with_pandas_types
from psddlogic.tables.io.folders import list_files, partition_column, partition_values
from psddlogic.tables.io.read_options import ReadOptions
from psddlogic.tables.memory import UNNAMED_INDEX, ArrowBatch, pandas_columns
from psddlogic.tables.table import Batch, Table

if TYPE_CHECKING:
    import pandas as pd

BATCH_CELLS = 8_000_000  # Larger batches spread the fixed cost of each column, and take more memory.
_FEWEST_ROWS, _MOST_ROWS = 1 << 12, 1 << 18  # In a batch of a very wide table, and of a very narrow one.
_CODE_BYTES = 1.5  # Text that takes less than this for a cell is stored as codes, with few distinct values.
_ROW_GROUP_BYTES = 8000  # Added for each row group, since each has its own dictionary to convert.
_CONVERSION_ERRORS = (pa.ArrowException, NotImplementedError, OverflowError, TypeError, ValueError)
_RAW_TYPES = ("INTERVAL", "VARIANT")  # Parquet's types of which Arrow gives only the stored bytes.
_UNWRITTEN_TYPES = (*_RAW_TYPES, "ENUM", "BSON", "GEOMETRY", "GEOGRAPHY")  # Arrow writes them as bytes or text.
_RIVAL_TYPES = {"INT96": "TIMESTAMP", "TIME in UTC": "TIME"}  # Arrow writes either of a pair, but not both in a file.


def _schema_of(file: pq.ParquetFile) -> pa.Schema:
    """A file's types. Arrow forgets the zone or unit of categories that are times, though the file records it."""
    schema = file.schema_arrow
    if recorded := (file.metadata.metadata or {}).get(b"ARROW:schema"):
        for field in pa.ipc.read_schema(pa.py_buffer(base64.b64decode(recorded))):
            kind, place = getattr(field.type, "value_type", None), schema.get_field_index(field.name)
            if pa.types.is_dictionary(field.type) and pa.types.is_temporal(kind) and place >= 0:
                schema = schema.set(place, schema.field(place).with_type(kind))
    for path, stored in _stored_types(file):
        if stored == "ENUM" and (place := schema.get_field_index(path)) >= 0:  # Arrow gives its text as bytes.
            schema = schema.set(place, schema.field(place).with_type(pa.string()))
    return schema


def _stored_types(file: pq.ParquetFile) -> Iterator[tuple[str, str]]:
    """The path and Parquet's own type of each column, and of each part of a nested one."""
    for column in file.schema:
        kind = str(column.logical_type).partition("(")[0].upper()
        if kind == "TIME" and "isAdjustedToUTC=true" in str(column.logical_type):
            kind = "TIME in UTC"
        yield column.path, column.physical_type if kind == "NONE" else kind
    for name in re.findall(r"field_id=\S+ (.*) \(Variant\b", str(file.schema)):  # Arrow shows it nowhere else.
        yield name, "VARIANT"


def _coded_text(file: pq.ParquetFile, schema: pa.Schema) -> list[str]:
    """Those columns of a schema that a file stores as codes into short lists of texts."""
    texts, own = (pa.string(), pa.large_string()), file.schema_arrow
    names = {field.name for field in schema if field.type in texts} & {
        field.name for field in own if field.type in texts
    }
    places = {column.name: place for place, column in enumerate(file.schema) if column.path == column.name}
    sizes, n_rows = {name: 0 for name in places if name in names}, 0
    for number in range(file.num_row_groups):
        if not sizes:
            break
        # If the group's description is damaged, reading a row raises an error, but `group.column` ends the process.
        next(file.iter_batches(1, [number], list(sizes), use_threads=False), None)
        group = file.metadata.row_group(number)
        n_rows += group.num_rows
        for name in list(sizes):
            chunk = group.column(places[name])
            sizes[name] += chunk.total_uncompressed_size + _ROW_GROUP_BYTES
            if sizes[name] >= _CODE_BYTES * n_rows or any(kind.startswith("DELTA") for kind in chunk.encodings):
                del sizes[name]
    return list(sizes)


def _read(file: pq.ParquetFile, size: int, names: list[str] | None, coded: list[str]) -> Iterator[pa.Table]:
    """Tables of some columns. Those that are `coded` are read apart, or the others would come in pieces too."""
    others = [name for name in names or () if name not in coded]
    groups = [others, coded] if others and coded else [names]
    for parts in zip(*(_tables(file.iter_batches(size, columns=group), size) for group in groups), strict=True):
        table = parts[0]
        for texts in parts[1:]:
            for field, column in zip(texts.schema, texts.columns, strict=True):
                table = table.append_column(field, column)
        yield table


def _tables(parts: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    """Tables of `size` rows. Arrow cuts a batch short wherever a dictionary changes."""
    held, n = [], 0
    for part in parts:
        held.append(part)
        if (n := n + part.num_rows) >= size:
            yield pa.Table.from_batches(held)
            held, n = [], 0
    if held:
        yield pa.Table.from_batches(held)


class ParquetFile(Table):
    """A Parquet file, or a folder of them with the same columns."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        if options != ReadOptions(options.encoding, options.header):
            raise ArgumentError(f"{path} is a Parquet file, so its layout, decimal and missing cells cannot be stated.")
        self.path, self.label = path.absolute(), str(path)
        self._stamps, others = self._list_files()
        if not self._stamps:
            raise FileError(f"Cannot read {self.label}: it is a folder with no Parquet files. Name a file.")
        if others:
            skipped = listing(str(file.relative_to(self.path)) for file in others)
            self.notes = (f"Skipped {plural(len(others), 'file')} in {self.label}, not being Parquet: {skipped}.",)
        self._partitions: dict[str, pa.Array] = {}  # For each column that subfolders name, its value in each file.
        self.stored_types: dict[str, set[str]] = {}  # For each of Parquet's own types, the columns that have it.
        self.schema = self._shared_schema()
        self.names = tuple(self.schema.names)
        self.has_index = any(name.startswith(UNNAMED_INDEX) for name in self.names)

    def _list_files(self) -> tuple[dict[Path, object], list[Path]]:
        """The size and time of each Parquet file, and the other files in the folder."""
        try:
            files, others = list_files(self.path) if self.path.is_dir() else ([self.path], [])
        except OSError as error:
            raise FileError(f"Cannot read {self.label}: {error}.") from None
        return {file: stamp(file) for file in files}, others

    def _require_unchanged(self) -> None:
        if self._list_files()[0] != self._stamps:
            raise DataError(f"{self.label} has changed since it was opened. Read it again.")

    def _name(self, file: Path) -> Path:
        return Path(self.label, file.relative_to(self.path))

    @contextmanager
    def _open(self, file: Path, unit: str = "us", **options: Any) -> Iterator[pq.ParquetFile]:
        """One of the files, with its INT96 times in a unit. Nanoseconds wrap round outside the years 1677 to 2262."""
        problem = f"Cannot read {self._name(file)} as a Parquet file"
        with library_errors(FileError, problem), pa.OSFile(str(file)) as source:
            yield pq.ParquetFile(
                source, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit=unit, **options
            )

    @cached_property
    def _int96_units(self) -> set[str]:
        """The units that INT96 times need: "ns" if any is that fine, and "us" if any is beyond its range."""
        paths, units = sorted(self.stored_types.get("INT96", ())), set()
        for file in self._stamps if paths else ():
            with self._open(file, "us") as coarse_file, self._open(file, "ns") as fine_file:
                parts = (opened.iter_batches(columns=paths) for opened in (coarse_file, fine_file))
                for coarse, fine in zip(*parts, strict=True):
                    if not coarse.cast(fine.schema, safe=False).equals(fine):  # The two wrap round alike.
                        units.add("ns")
                    try:
                        coarse.cast(fine.schema)
                    except pa.ArrowInvalid:
                        units.add("us")
        return units

    def require_copyable(self, as_parquet: bool = False) -> None:
        """Raise if Arrow cannot give all the values. Raw bytes are of use only in another Parquet file."""
        problems = {} if as_parquet else {kind: f"the type {kind}" for kind in _RAW_TYPES}
        if len(self._int96_units) > 1:
            problems["INT96"] = "both nanoseconds and years outside 1677 to 2262"
        for kind, problem in problems.items():
            if kind in self.stored_types:
                raise DataError(
                    f"A copy of {self.label} would lose data: Arrow cannot read {problem}, as in "
                    f"{listing(map(repr, sorted(self.stored_types[kind])))}. Convert such columns to text first."
                )

    def _shared_schema(self, unit: str = "us") -> pa.Schema:
        """The columns of the files, in types that hold them all, and those that the subfolders add."""
        schemas, given, columns = list[pa.Schema](), [], []
        for file in self._stamps:
            with self._open(file, unit) as opened:
                own = with_pandas_types(_schema_of(opened))
                pandas_columns(own)  # If their description is damaged, this is the place to say so.
                for path, stored in _stored_types(opened):
                    self.stored_types.setdefault(stored, set()).add(path)
            schemas += [own] * (own not in schemas)
            values = partition_values(self.path, file)
            given.append({name: text for name, text in values.items() if name not in own.names})
            columns.append({*own.names, *given[-1]})
            if differing := (columns[0] ^ columns[-1]) | (given[0].keys() ^ given[-1].keys()):
                raise DataError(
                    f"The files in {self.label} are not one table: only one of {self._name(next(iter(self._stamps)))} "
                    f"and {self._name(file)} has {listing(map(repr, sorted(differing)))}."
                )
        try:
            schema = schemas[0] if len(schemas) == 1 else pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise DataError(f"The files in {self.label} are not one table: {error}.") from None
        described = pandas_columns(schema)
        for name in given[0]:
            self._partitions[name] = partition_column([texts[name] for texts in given], described.get(name, {}))
            schema = schema.append(pa.field(name, self._partitions[name].type))
        if given[0] and described.keys() == set(schema.names):  # In the order of the data frame that was written.
            schema = pa.schema(map(schema.field, described), schema.metadata)
        return schema

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Batch]:
        """The rows in order, in at least one batch."""
        self._require_unchanged()
        # Only whole rows are copied, and finding the unit takes a pass over the files.
        unit = "ns" if not columns and self._int96_units == {"ns"} else "us"
        schema, start = self.schema if unit == "us" else self._shared_schema(unit), 0
        if columns:  # With no column at all, there would be no rows.
            schema = pa.schema(map(schema.field, self.present(columns) or [0]), schema.metadata)
        stored = [name for name in schema.names if name not in self._partitions] if columns else None
        size = min(max(BATCH_CELLS // max(len(schema), 1), _FEWEST_ROWS), _MOST_ROWS)
        for number, file in enumerate(self._stamps):
            with self._open(file) as opened:
                coded, metadata = _coded_text(opened, schema) if columns else [], opened.metadata
            with self._open(file, unit, metadata=metadata, read_dictionary=coded) as opened:
                for part in _read(opened, size, stored, coded):
                    yield self._batch(part, number, schema, coded).within(self, start)
                    start += part.num_rows
        self._require_unchanged()
        if not start:
            yield ArrowBatch(pa.Table.from_batches([], self.schema)).within(self, 0)

    def _batch(self, part: pa.Table, number: int, schema: pa.Schema, coded: Sequence[str]) -> Batch:
        """Rows of one of the files, in which some columns of text were read as dictionaries."""
        for name in coded:
            schema = schema.set(schema.get_field_index(name), part.field(name))
        batch = ArrowBatch(self._completed(part, number, schema))
        batch.coded_text = coded
        return batch

    def _completed(self, part: pa.Table, number: int, schema: pa.Schema) -> pa.Table:
        """Rows of one of the files, with the columns and types of the whole table."""
        if part.schema == schema:
            return part.replace_schema_metadata(schema.metadata)
        given = {name: pa.repeat(values[number], part.num_rows) for name, values in self._partitions.items()}
        columns = [given[name] if name in given else part[name] for name in schema.names]
        return pa.table(columns, schema.names).cast(schema)


def write_parquet(batches: Iterable[Batch], path: Path, target: Path, source: Table | None) -> None:
    """Write batches as Parquet to `path`, for `target`, in the types of the source where they still fit."""
    original, options = None, {}
    if isinstance(source, ParquetFile):
        original, options = source.schema, _type_options(source, target)
    schemas: dict[str, pa.Schema] = {}
    # A later batch may need a wider type than an earlier one, so all wait on disk until the types are known.
    with tempfile.TemporaryDirectory() as folder:
        for number, batch in enumerate(batches):
            table, part = _arrow_table(batch), str(Path(folder, str(number)))
            schemas[part] = table.schema
            for place, field in enumerate(table.schema):
                if batch.is_text and pa.types.is_floating(field.type):  # Should it end as text, 1 must not be 1.0.
                    table = table.set_column(place, field.name, _texts(batch.cells(place)))
            _set_aside(table, part)
        schema = _common_schema(schemas)
        if original is not None:
            schema = schema.with_metadata(_metadata(original, schema))
        with (
            library_errors(FileError, f"Cannot write {target}"),
            pa.OSFile(str(path), "wb") as sink,
            pq.ParquetWriter(sink, schema, **options) as writer,
        ):
            for part in schemas:
                columns = map(_cast, _taken_up(part).columns, schema)
                writer.write_table(pa.Table.from_arrays(list(columns), schema=schema))


def _type_options(source: ParquetFile, target: Path) -> dict[str, bool]:
    """The writer's options that keep a source's types. Any other is reported, and is an error if it is overwritten."""
    stored = source.stored_types
    mixed = [kind for kind, rival in _RIVAL_TYPES.items() if rival in stored]
    if lost := [kind for kind in (*_UNWRITTEN_TYPES, *mixed) if kind in stored]:
        types = listing(f"{path!r} ({kind})" for kind in lost for path in sorted(stored[kind]))
        problem = f"A copy of {source.label} keeps what is stored in {types}, but loses the type that explains it."
        if target.exists() and target.samefile(source.path):
            raise FileError(f"{problem} Choose another name than {target}.")
        warn(problem)
    options = {"INT96": "use_deprecated_int96_timestamps", "TIME in UTC": "write_time_adjusted_to_utc"}
    return {option: True for kind, option in options.items() if kind in stored and kind not in lost}


def _set_aside(table: pa.Table, part: str) -> None:
    packed = pa.ipc.IpcWriteOptions(compression="lz4")
    with pa.OSFile(part, "wb") as sink, pa.ipc.new_stream(sink, table.schema, options=packed) as stream:
        stream.write_table(table)


def _taken_up(part: str) -> pa.Table:
    with pa.OSFile(part) as file:
        return pa.ipc.open_stream(file).read_all()


def _common_schema(schemas: dict[str, pa.Schema]) -> pa.Schema:
    """For each column of the parts that were set aside, a type that holds all of its values."""
    fields = list(map(_widest, zip(*schemas.values(), strict=True)))
    for part, schema in schemas.items():
        for place, column in enumerate(_taken_up(part).columns if list(schema) != fields else ()):
            try:
                _cast(column, fields[place])
            except pa.ArrowException:  # Such as a long integer, where another batch has a fraction.
                fields[place] = pa.field(fields[place].name, pa.string())
    return pa.schema(fields)


def _metadata(original: pa.Schema, schema: pa.Schema) -> dict[bytes, bytes]:
    """A file's metadata, such as its index, without pandas' description of the columns that have changed type."""
    metadata = dict(original.metadata or {})
    changed = {old.name for old, new in zip(original, schema, strict=True) if old.type != new.type}
    if changed and (described := original.pandas_metadata):
        described["columns"] = [column for column in described["columns"] if column.get("field_name") not in changed]
        metadata[b"pandas"] = json.dumps(described).encode()
    return metadata


def _arrow_table(batch: Batch) -> pa.Table:
    """A batch in Arrow. Columns that came from there and were not edited are the same arrays."""
    if len(set(batch.names)) < len(batch.names):
        raise OSError("Parquet needs a different name for each column")
    if not isinstance(batch, ArrowBatch):
        return pa.table([_arrow(series, None) for _, series in batch.frame().items()], list(batch.names))
    table = batch.data
    for position, series in batch.replaced.items():
        field, old = table.field(position), table.column(position)
        new = _arrow(series, field.type)
        if pa.types.is_floating(field.type) and new.type == field.type:  # pandas does not tell NaN from null.
            import pyarrow.compute as pc

            new = pc.coalesce(new, pc.if_else(pc.is_nan(old), old, None))
        field = field.with_type(new.type).with_nullable(field.nullable or new.null_count > 0)
        table = table.set_column(position, field, new)
    return table


def _arrow(series: pd.Series[Any], kind: pa.DataType | None) -> pa.Array:
    """A column in the type it came in, or else its own, or as text if its values are of several kinds."""
    if kind is None and series.isna().all():
        return pa.nulls(len(series))
    if series.dtype == object and set(map(type, series.dropna())) == {datetime.date, datetime.datetime}:
        series = series.astype("datetime64[us]")  # A workbook gives a time at midnight as a date.
    if kind is not None and not isinstance(kind, pa.ExtensionType):
        with suppress(*_CONVERSION_ERRORS):
            if _holds(kind, series):
                return pa.array(series, kind, from_pandas=True)
    with suppress(*_CONVERSION_ERRORS):
        array = pa.array(series, from_pandas=True)
        # Only pandas reads its extension types, so none is introduced.
        is_usual = array.type == kind or not isinstance(getattr(array.type, "value_type", array.type), pa.ExtensionType)
        if is_usual and _holds(array.type, series):
            return array
    return _texts(from_pandas(series))


def _holds(kind: pa.DataType, series: pd.Series[Any]) -> bool:
    """Whether a type keeps a column's Python objects as they are. Arrow would make 2 of 2.5, and a date of 5."""
    if getattr(series.dtype, "categories", series).dtype != object or pa.types.is_nested(kind):
        return True
    values = [value for value in from_pandas(series).coded().values if not is_empty(value)]
    return bool(pa.array(values, kind).to_pylist() == values)


def _texts(cells: Cells) -> pa.Array:
    codes, values = cells.coded()
    return pa.array([as_cell(value) or None for value in values], pa.string()).take(pa.array(codes, mask=codes < 0))


def _widest(fields: Sequence[pa.Field]) -> pa.Field:
    """A field for the cells of all the batches, which is text if no other type holds them."""
    if all(field == fields[0] for field in fields):
        return fields[0]
    with suppress(pa.ArrowException):
        return pa.unify_schemas([pa.schema([field]) for field in fields], promote_options="permissive").field(0)
    return pa.field(fields[0].name, pa.string())


def _cast(column: pa.ChunkedArray, field: pa.Field) -> pa.Array | pa.ChunkedArray:
    if column.type == field.type:
        return column
    # Arrow's own text for a period would be its number.
    return _texts(from_arrow(column)) if field.type == pa.string() else column.cast(field.type)
