"""Running the same code on each batch of a table: here, or for a Dask data frame on its workers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.errors import DataError
from psddlogic.files import library_errors
from psddlogic.logic.schema import Schema
from psddlogic.tables.dates import day_first, holds_dates
from psddlogic.tables.memory import FrameBatch
from psddlogic.tables.table import Batch, Table
from psddlogic.threads import single_threaded

if TYPE_CHECKING:
    import pandas as pd

Result = TypeVar("Result")

_dask_errors = partial(library_errors, DataError, "Dask cannot compute the data")


class PartitionedTable(Table):
    """A Dask data frame. Its batches are its partitions."""

    has_index = True

    def __init__(self, data: Any) -> None:
        self.data, self.names = data, tuple(map(str, data.columns))

    def for_columns(self, schema: Schema, quiet: bool) -> Self:
        """This table, with its columns of dates in text settled here, since a worker sees only one partition."""
        table = super().for_columns(schema, quiet)
        for column in (own for own in schema.columns if own.scale != "number" and table.matches([own.name])):
            is_text = self.data.dtypes.iloc[table.find([column.name])[0]].kind in "OU"
            if is_text and holds_dates(table, column):
                day_first(table, column.name)
        return table

    def partitions(self, columns: Sequence[str] | None) -> list[Any]:
        """The partitions, not yet computed."""
        data = self.data.iloc[:, self.find(columns)] if columns else self.data
        with _dask_errors():
            return list(data.to_delayed())

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Batch]:
        """The partitions, fetched one at a time."""
        start = 0
        for partition in self.partitions(columns):
            with _dask_errors():
                batch = FrameBatch(partition.compute()).within(self, start)
            yield batch
            start += batch.n


def map_batches(
    table: Table, function: Callable[[Batch], Result], columns: Sequence[str] | None = None
) -> Iterator[Result]:
    """The result of a function on each batch, in the order of the rows. `columns` are those it needs."""
    if not isinstance(table, PartitionedTable):
        return map(function, table.batches(columns))
    import dask

    shared = dask.delayed(function, traverse=False)  # One copy for each worker, not one for each partition.
    run = dask.delayed(_on_partition)
    tasks = [run(shared, own, number, table.settled) for number, own in enumerate(table.partitions(columns))]
    with _dask_errors():
        results: Sequence[Result] = dask.compute(*tasks)
    return iter(results)


def joined(table: Table, results: Iterable[Result]) -> Result:
    """The data frames or Series that a table's batches gave, as one."""
    import pandas as pd

    parts: list[Any] = list(results)
    parts = [part for part in parts if len(part)] or parts[:1]  # An empty batch must not affect the type.
    return cast("Result", parts[0] if len(parts) == 1 else pd.concat(parts, ignore_index=not table.has_index))


def map_columns(
    table: Table,
    function: Callable[[int, Batch, int, Floats | None], Result],
    positions: Sequence[int],
    counts: Floats | None,
    whole: bool = False,
) -> Iterator[tuple[int, list[Result]]]:
    """For each batch, its number of rows and a function's result on some columns. Unless `whole`, no others are read.

    The function gets a column's position in the table, the batch, the column's position in that, and the whole
    number of times that each of its rows occurs. A row whose count is a small fraction still occurs once.
    """
    names = None if whole or not table.names else [table.names[position] for position in positions]
    take = partial(_on_columns, function, names, positions)
    if counts is None:
        yield from map_batches(table, take, names)
        return
    end, rows = 0, np.maximum(np.rint(counts), counts > 0)
    for batch in table.batches(names):
        end += batch.n
        if end <= len(rows):
            yield take(batch, rows[end - batch.n : end])
    if end != len(rows):
        raise DataError(f"There are {end:,} rows, but weights or counts has the shape {rows.shape}.")


def _on_columns(
    function: Callable[[int, Batch, int, Floats | None], Result],
    names: Sequence[str] | None,
    positions: Sequence[int],
    batch: Batch,
    counts: Floats | None = None,
) -> tuple[int, list[Result]]:
    places = zip(positions, positions if names is None else batch.find(names), strict=True)
    return batch.n, [function(position, batch, place, counts) for position, place in places]


def _on_partition(function: Callable[[Batch], Result], partition: pd.DataFrame, number: int, settled: Any) -> Result:
    batch = FrameBatch(partition)
    batch.settled.update(settled)
    batch.label = f"partition {number} of the data"
    with single_threaded():  # Dask runs a partition on every core already.
        return function(batch)
