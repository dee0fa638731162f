"""Writing tables to files, a batch at a time, and whole or not at all."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from psddlogic.columns.cells import Coded, from_pandas
from psddlogic.columns.column import Column
from psddlogic.columns.kinds import quantity_of
from psddlogic.columns.kinds.base import Examples
from psddlogic.columns.parsing import as_text
from psddlogic.errors import FileError
from psddlogic.files import COMPRESSIONS, PathLike, as_path, atomic
from psddlogic.logic.schema import Schema
from psddlogic.tables.editing import with_series
from psddlogic.tables.io.data_formats import DATA_FORMATS, PARQUET, Destination, format_of
from psddlogic.tables.io.delimited_writing import delimited_text
from psddlogic.tables.io.workbook import Worksheet
from psddlogic.tables.memory import FrameBatch
from psddlogic.tables.table import Batch, Table

if TYPE_CHECKING:
    import pandas as pd


def write_table(
    parts: Iterable[Batch | pd.DataFrame],
    path: PathLike | None,
    *,
    source: Table | None = None,
    schema: Schema | None = None,
) -> None:
    """Write batches or data frames as one table, in the format of the path's suffix. With no path, print CSV.

    With a `source`, the parts are its batches, edited, and the file keeps as much of its form as it can.
    Without one, the dates and times of a `schema` are spelt in text as their columns say.
    """
    batches = (part if isinstance(part, Batch) else FrameBatch(part) for part in parts)
    if source is not None:
        source.require_copyable(path is not None and format_of(as_path(path)) is PARQUET)
    if schema and source is None and (path is None or format_of(as_path(path)).can_compress):
        batches = (_with_times_as_text(batch, schema) for batch in batches)
    if path is None:
        _print(delimited_text(batches, ",", "\n", source))
        return
    target = as_path(path)
    data_format = format_of(target)
    if data_format.write is None or (target.suffix.lower() in COMPRESSIONS and not data_format.can_compress):
        suffixes = ", ".join(suffix for suffix, known in DATA_FORMATS.items() if known.write)
        raise FileError(f"Cannot write {target}: end its name with {suffixes} or .csv.gz.")
    if isinstance(source, Worksheet) and target.exists() and target.samefile(source.path):
        raise FileError(
            f"Writing over {target} would lose its other sheets, formulas and formatting. Choose another name."
        )
    with atomic(target) as temporary:  # It reports an OSError as a failure to write the target.
        data_format.write(batches, Destination(temporary, target, source))


def _with_times_as_text(batch: Batch, schema: Schema) -> Batch:
    """The batch with dates in their declared format, whole days without a time, and times of day as 25:10:00."""
    changes = {}
    for position, name in enumerate(batch.names):
        column = schema.by_name.get(name)
        if column and (column.scale == "time" or column.declared.format):
            changes[position] = partial(_spelt, column)
        elif column and column.density and column.scale == "date" and column.density.is_discrete:
            changes[position] = partial(_days_as_text)
    return with_series(batch, changes) if changes else batch


def _days_as_text(series: pd.Series[Any]) -> pd.Series[Any]:
    return series.astype("category").cat.rename_categories(as_text)


def _spelt(column: Column, series: pd.Series[Any]) -> pd.Series[Any]:
    kind, cells = quantity_of(column), from_pandas(series).coded()
    numbers, offsets = kind.read_all(Coded.each(cells.values))
    write = kind.writer(Examples((), str, None))
    texts = [
        write(number, math.nan if offsets is None else offsets[code]) if math.isfinite(number) else None
        for code, number in enumerate(numbers.tolist())
    ]
    # A value that the format cannot spell is written as it is.
    spelt = np.array([text or value for text, value in zip(texts, cells.values, strict=True)], object)
    return type(series)(np.append(spelt, np.array([None])).take(cells.codes), series.index, object)


def _print(texts: Iterable[str]) -> None:
    """Write to standard output, in UTF-8 whatever the locale."""
    sys.stdout.flush()
    for text in texts:
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(text.encode())
        else:
            sys.stdout.write(text)
    sys.stdout.flush()
