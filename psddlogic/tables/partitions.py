"""Running the same code on each batch of a table: here, or for a Dask data frame on its workers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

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
    tasks = [run(shared, partition, number) for number, partition in enumerate(table.partitions(columns))]
    results: Sequence[Result] = dask.compute(*tasks)
    return iter(results)


def _on_partition(function: Callable[[Batch], Result], partition: pd.DataFrame, number: int) -> Result:
    batch = FrameBatch(partition)
    batch.label = f"partition {number} of the data"
    with single_threaded():  # Dask runs a partition on every core already.
        return function(batch)
