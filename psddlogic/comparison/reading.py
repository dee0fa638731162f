"""A batch's cells in a form that is the same however the table stores or spells them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Floats, Offsets
from psddlogic.columns.column import Column
from psddlogic.columns.parsing import NumberMarks, as_text, as_truth, fold_text, is_empty, says_missing, value_key
from psddlogic.errors import DataError, option
from psddlogic.logic.schema import Schema
from psddlogic.tables.cells import Numbers
from psddlogic.tables.encoding import encode_pieces
from psddlogic.tables.table import Batch
from psddlogic.tables.values import ValuedRows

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
            yield _numbers(batch, position, column)
        else:
            codes, values = batch.cells(position).coded().compact()
            marks = batch.marks(position).among(values)
            keys = [_key(value, column, marks) for value in values]
            yield Categories(codes.astype(np.intp), keys, list(map(as_text, values)))


def _numbers(batch: Batch, position: int, column: Column) -> Floats:
    schema, parts = Schema((column,)), []
    for piece in encode_pieces(batch, schema, schema.names):
        if piece.unreadable:
            row = int(piece.any_unreadable().argmax())
            raise DataError(
                f"In {batch.locate(piece.start + row)}, {next(piece.encoded(schema).faults(row))}. Correct the cell, "
                f"or read such cells as empty with {option('read_table(missing=)')}."
            )
        assert isinstance(piece.rows, ValuedRows)
        parts.append(piece.rows.values[column.name].numbers)
    cells = batch.cells(position) if column.scale == "number" else None
    if isinstance(cells, Numbers) and cells.data.dtype in (np.float32, np.float16):  # By their digits, as in a file.
        return np.concatenate(parts).astype(cells.data.dtype).astype(str).astype(np.float64)
    return np.concatenate(parts)


def _key(value: object, column: Column, marks: NumberMarks) -> Hashable:
    if is_empty(value) or (says_missing(value) and fold_text(str(value)) != "none"):  # None is often a real answer.
        return None
    if column.kind == "boolean" and (truth := as_truth(value)) is not None:
        return int(truth)
    text = as_text(value)
    return text if len(text) <= 2 and text.isalpha() else value_key(value, marks)  # The codes Aa and aa differ.


def rounded(numbers: Floats) -> Floats:
    """The numbers to about 12 significant digits, so that 0.1 + 0.2 equals 0.3. Equal ones have equal bits."""
    bits = (numbers + 0.0).view(np.int64)  # Adding zero turns -0.0 into 0.0.
    short = ((bits + (1 << _NOISY_BITS - 1)) >> _NOISY_BITS << _NOISY_BITS).view(np.float64)
    return np.where(np.abs(numbers) < _LARGE, short, np.where(np.isnan(numbers), np.nan, numbers))
