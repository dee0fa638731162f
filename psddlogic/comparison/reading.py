"""A batch's cells in a form that is the same however the table stores or spells them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from psddlogic.arrays import UNKNOWN, Floats, Offsets
from psddlogic.columns.column import Column
from psddlogic.columns.parsing import as_text, as_truth, is_empty
from psddlogic.columns.values import CellReader, expectation
from psddlogic.errors import DataError, option
from psddlogic.tables.table import Batch
from psddlogic.tables.typed import TypedColumn, cell_in_message, read_column

POOLED = ("OTHER",)  # The key of the text that samples have for rare categories. It is not that of a real "Other".
_POOLED_TEXTS = "OTHER", "<OTHER>"
_NOISY_BITS = 12  # Of a float's 53. Arithmetic and pandas' CSV reader leave errors in the last few.
_LARGE = 1e9  # From here on those bits can hold cents, or seconds of a date.


class Categories(NamedTuple):
    """Cells as positions in `keys` and `texts`, with -1 for an empty one. A key of None also means missing."""

    codes: Offsets
    keys: list[Hashable]
    texts: list[str]


def read_cells(batch: Batch, columns: Sequence[Column]) -> Iterator[Floats | Categories]:
    """Each column's categories, or its numbers with dates as seconds and NaN for a missing cell."""
    for column, position in zip(columns, batch.find([column.name for column in columns]), strict=True):
        if column.kind == "numeric":
            yield _numbers(batch, read_column(batch, position, column, is_valued=True))
        else:
            typed = read_column(batch, position, replace(column, kind="categorical"), is_valued=True)
            codes, values = typed.distinct().compact()
            keys = [_key(value, column, typed.reader) for value in values]
            yield Categories(codes.astype(np.intp), keys, list(map(as_text, values)))


def _numbers(batch: Batch, typed: TypedColumn) -> Floats:
    column, values = typed.column, typed.values
    assert values is not None
    rows = np.flatnonzero(np.isnan(values.numbers) & (typed.states != UNKNOWN))
    # Codes that a model was told to take as categories may be pooled, and are then unknown numbers.
    rows = rows[[as_text(cell) not in _POOLED_TEXTS for cell in typed.shown(rows)]] if len(rows) else rows
    if len(rows):
        place, cell = batch.locate(int(rows[0])), cell_in_message(typed.shown(rows[:1])[0])
        raise DataError(
            f"In {place}, {column.name!r} has {cell}, which is not {expectation(column)}. Correct the cell, or read "
            f"such cells as empty with {option('read_table(missing=)')}."
        )
    if (
        values.offsets is not None and column.density and column.density.zone
    ):  # Both tables are read on the real one's clocks.
        instants = pd.to_datetime(np.rint((values.numbers - values.offsets) * 1e6), unit="us", utc=True)
        shifts = instants.tz_convert(column.density.zone).tz_localize(None) - instants.tz_localize(None)
        return np.asarray(values.numbers + np.nan_to_num(shifts.total_seconds().to_numpy() - values.offsets))
    return values.decimals()


def _key(value: object, column: Column, reader: CellReader) -> Hashable:
    if is_empty(value):
        return None
    if column.kind == "boolean" and (truth := as_truth(value)) is not None:
        return int(truth)
    text = as_text(value)
    if text in _POOLED_TEXTS:
        return POOLED
    return text if len(text) <= 2 and text.isalpha() else reader.text.key(value)  # As in models, Aa and aa differ.


def rounded(numbers: Floats) -> Floats:
    """The numbers to about 12 significant digits, so that 0.1 + 0.2 equals 0.3. Equal ones have equal bits."""
    bits = (numbers + 0.0).view(np.int64)  # Adding zero turns -0.0 into 0.0.
    short = ((bits + (1 << _NOISY_BITS - 1)) >> _NOISY_BITS << _NOISY_BITS).view(np.float64)
    return np.where(np.abs(numbers) < _LARGE, short, np.where(np.isnan(numbers), np.nan, numbers))
