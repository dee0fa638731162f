"""Changing some cells of the user's table, and leaving all else exactly as it was."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from psddlogic.circuits.rows import Rows, unpack
from psddlogic.errors import DataError
from psddlogic.logic.column import OTHER, Column
from psddlogic.logic.schema import Schema
from psddlogic.tables.cells import from_pandas
from psddlogic.tables.encoding import states
from psddlogic.tables.frames import gather, nullable
from psddlogic.tables.spelling import as_number, as_text, as_truth, is_empty, usual_truths
from psddlogic.tables.table import Batch
from psddlogic.tables.values import Reader, other_text, value_of

__all__ = ["Edits", "differences", "edit", "gather"]

# For each column, the positions of some rows and their new states. UNKNOWN empties a cell.
Edits: TypeAlias = dict[Column, tuple[NDArray[Any], NDArray[Any]]]


def differences(schema: Schema, before: Rows, after: Rows) -> Edits:
    """The edits that turn some rows into others."""
    edits: Edits = {}
    for index, column in enumerate(schema.columns):
        literals = slice(2 * schema.offsets[index], 2 * schema.offsets[index + 1])
        changed = np.bitwise_or.reduce(before.literals[literals] ^ after.literals[literals], axis=0)
        if changed.any():
            rows = np.flatnonzero(unpack(changed, before.n))
            edits[column] = rows, states(after, schema, index)[rows]
    return edits


def edit(batch: Batch, edits: Edits) -> pd.DataFrame:
    """A copy of the batch with some cells changed, each spelt as its column spells such values."""
    frame = batch.frame()
    columns = [series for _, series in frame.items()]
    positions = batch.find([column.name for column in edits])
    for position, (column, (rows, new)) in zip(positions, edits.items(), strict=True):
        if len(rows):
            speller = _Speller(column, columns[position], batch.is_text)
            shifted = np.asarray(new) + 1
            occurs = np.bincount(shifted) > 0
            values = [speller.value(state) for state in (np.flatnonzero(occurs) - 1).tolist()]
            columns[position] = _assigned(columns[position], rows, values, (np.cumsum(occurs) - 1)[shifted])
    edited = pd.DataFrame(dict(enumerate(columns)), index=frame.index, copy=True)
    edited.columns, edited.attrs = frame.columns, frame.attrs
    return edited


class _Speller:
    """Chooses how to write states in one column."""

    def __init__(self, column: Column, series: pd.Series[Any], is_text: bool) -> None:
        self.column, self.series, self.is_text = column, series, is_text

    @cached_property
    def usual(self) -> list[Any]:
        """The column's values, the commonest first."""
        cells = from_pandas(self.series).coded()
        counted = zip(cells.values, cells.counts(), strict=True)
        ranked = sorted(counted, key=lambda pair: (-pair[1], str(pair[0])))
        return [value.strip() if isinstance(value, str) else value for value, _ in ranked if not is_empty(value)]

    @cached_property
    def holds_text(self) -> bool:
        """Whether the column's values are text."""
        if self.is_text or isinstance(self.series.dtype, pd.StringDtype):
            return True
        return self.series.dtype.kind in "OU" and any(isinstance(value, str) for value in self.usual[:1])

    def value(self, state: int) -> object:
        """The value to write for a state."""
        column, value = self.column, value_of(self.column, state)
        if value is None:
            return None
        if value is OTHER or isinstance(value, pd.Interval):
            return (other_text(column) if value is OTHER else str(value)) if self.is_text else value
        if column.kind == "boolean" and self.series.dtype.kind in "biuf":
            return bool(state) if self.series.dtype.kind == "b" else state
        reader = Reader(column, self.usual)
        for spelling in self._spellings(value, reader.decimal_comma):
            with suppress(DataError):
                if reader.state(spelling) == state:
                    return spelling
        return value

    def _spellings(self, value: object, decimal_comma: bool) -> Iterator[object]:
        """Ways in which the column might write a value, the likeliest first."""
        yield from self.usual
        truth = as_truth(value) if self.column.kind != "numeric" else None
        if self.holds_text:
            if truth is not None and (words := usual_truths(list(map(as_text, self.usual)))):
                yield words[truth]
            text = str(int(value)) if isinstance(value, bool) else str(value)
            yield text.replace(".", ",") if decimal_comma else text
        elif self.usual and isinstance(self.usual[0], bool):
            yield truth
        elif self.usual and (number := as_number(value)) is not None:
            yield int(number) if number % 1 == 0 else number


def _assigned(series: pd.Series[Any], rows: NDArray[Any], values: Sequence[Any], which: NDArray[Any]) -> Any:
    """The series with `values[which]` in some rows. Its type widens only if it cannot hold one of them."""
    if isinstance(series.dtype, pd.SparseDtype):
        dense = _assigned(pd.Series(np.asarray(series), series.index), rows, values, which)
        return dense.astype(series.dtype) if dense.dtype == series.dtype.subtype else dense
    if any(value is None for value in values):
        series = nullable(series)
    filled = [value for value in values if value is not None]
    if isinstance(series.dtype, pd.CategoricalDtype):
        if new := [value for value in filled if value not in series.cat.categories.tolist()]:
            series = series.cat.add_categories(new)
    elif not all(_holds(series.dtype, value) for value in filled):
        series = series.astype(object)
    array = series.to_numpy(copy=True) if isinstance(series.dtype, np.dtype) else series.array.copy()
    array[rows] = pd.Series(values, dtype=series.dtype).values.take(which)
    return pd.Series(array, series.index, series.dtype, copy=False)


def _holds(dtype: Any, value: object) -> bool:
    try:
        return bool(pd.array([value], dtype=dtype)[0] == value)
    except (TypeError, ValueError, OverflowError, NotImplementedError):
        return False
