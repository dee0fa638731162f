"""Running the same code on each batch of a table: here, or for a Dask data frame on its workers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar

from psddlogic.logic.schema import Schema
from psddlogic.tables.dates import day_first, holds_dates
from psddlogic.tables.memory import FrameBatch
from psddlogic.tables.table import Batch, Table
from psddlogic.threads import single_threaded

if TYPE_CHECKING:
    import pandas as pd

Result = TypeVar("Result")


class PartitionedTable(Table):
    """A Dask data frame. Its batches are its partitions."""

    has_index = True

    def __init__(self, data: Any) -> None:
        self.data, self.names = data, tuple(map(str, data.columns))

    def for_columns(self, schema: Schema, quiet: bool) -> Self:
        """This table, with its columns of dates in text settled here, since a worker sees only one partition."""
        table = super().for_columns(schema, quiet)
        for column in schema.columns:
            is_text = column.scale != "number" and self.data.dtypes.iloc[table.find([column.name])[0]].kind in "OU"
            if is_text and holds_dates(table, column):
                day_first(table, column.name)
        return table

    def partitions(self, columns: Sequence[str] | None) -> list[Any]:
        """The partitions, not yet computed."""
        data = self.data.iloc[:, self.find(columns)] if columns else self.data
        return list(data.to_delayed())

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Batch]:
        """The partitions, fetched one at a time."""
        start = 0
        for partition in self.partitions(columns):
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
    results: Sequence[Result] = dask.compute(*tasks)
    return iter(results)


def _on_partition(function: Callable[[Batch], Result], partition: pd.DataFrame, number: int, settled: Any) -> Result:
    batch = FrameBatch(partition)
    batch.settled.update(settled)
    batch.label = f"partition {number} of the data"
    with single_threaded():  # Dask runs a partition on every core already.
        return function(batch)
