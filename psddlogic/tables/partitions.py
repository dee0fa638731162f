"""Running the same code on each batch of a table: here, or for a Dask data frame on its workers."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.columns.survey import Survey, survey_of
from psddlogic.errors import DataError
from psddlogic.files import library_errors
from psddlogic.tables.memory import FrameBatch
from psddlogic.tables.table import Batch, Table
from psddlogic.threads import single_threaded

if TYPE_CHECKING:
    import pandas as pd

Result = TypeVar("Result")

_dask_errors = partial(library_errors, DataError, "Dask cannot compute the data")


class _SurveyNeededError(Exception):
    """A worker needs the shapes of a whole column, whose name it gives."""


class PartitionedTable(Table):
    """A Dask data frame. Its batches are its partitions."""

    has_index = True

    def __init__(self, data: Any) -> None:
        self.data, self.names = data, tuple(map(str, data.columns))

    def partitions(self, columns: Sequence[str] | None) -> list[Any]:
        """The partitions, not yet computed."""
        data = self.data.iloc[:, positions] if (positions := self.present(columns)) else self.data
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
    partitions, results = dict(enumerate(table.partitions(columns))), dict[int, Any]()
    while partitions:
        tasks = [run(shared, part, number, table.shapes, table.optional) for number, part in partitions.items()]
        with _dask_errors():
            results |= zip(partitions, dask.compute(*tasks, traverse=False), strict=True)
        partitions = {
            number: partitions[number] for number in partitions if type(results[number]) is _SurveyNeededError
        }
        for name in {results[number].args[0] for number in partitions}:
            survey_shapes(table, name)
    return iter(results.values())


def survey_columns(
    table: Table, positions: Sequence[int], counts: Floats | None = None, labels: Container[int] = ()
) -> dict[int, Survey]:
    """The surveys of the columns at some positions, in one pass. Each row occurs `counts` times, or once.

    The columns at the positions in `labels` may be wanted as categories, whatever their type.
    """
    surveys = {position: Survey() for position in positions}
    for _, parts in map_columns(table, partial(_survey, labels), positions, counts) if positions else ():
        for survey, part in zip(surveys.values(), parts, strict=True):
            survey.add(part)
    if counts is None:
        table.shapes.update({table.names[position]: survey.shapes for position, survey in surveys.items()})
    return surveys


def _survey(labels: Container[int], key: int, batch: Batch, position: int, counts: Floats | None) -> Survey:
    return survey_of(batch.cells(position), counts, batch.is_declared_categorical(position), key in labels)


def survey_shapes(table: Table, name: str) -> None:
    """Make the shapes of a whole column known to its table. The same pass serves the wanted columns of its kind."""
    if table.is_partition:
        raise _SurveyNeededError(name)
    if name in table.shapes and table.shapes[name].is_whole:
        return
    wanted = {} if isinstance(table, Batch) else table.matches(list(table.wanted))
    kinds = {positions[0]: table.wanted[key] for key, positions in wanted.items() if len(positions) == 1}
    position = table.find([name])[0]
    survey_columns(table, [other for other in kinds if kinds[other] == kinds.get(position)] or [position])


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
) -> Iterator[tuple[int, list[Result]]]:
    """For each batch, its number of rows and a function's result on some columns.

    The function gets a column's position in the table, the batch, the column's position in that, and the whole
    number of times that each of its rows occurs. A row whose count is a small fraction still occurs once.
    """
    names: list[str] | None = [table.names[position] for position in positions]
    if any(len(places) > 1 for places in table.matches(names or ()).values()):  # Only their positions tell them apart.
        names = None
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


def _on_partition(
    function: Callable[[Batch], Result], partition: pd.DataFrame, number: int, shapes: Any, optional: frozenset[str]
) -> Result | _SurveyNeededError:
    batch = FrameBatch(partition)
    batch.shapes.update(shapes)
    batch.label, batch.is_partition, batch.optional = f"partition {number} of the data", True, optional
    try:
        with single_threaded():  # Dask runs a partition on every core already.
            return function(batch)
    except _SurveyNeededError as needed:
        return needed.with_traceback(None)
