"""Whole columns of labels, as codes that all the batches of their table share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from psddlogic.columns.cells import Coded
from psddlogic.columns.parsing import NumberMarks, as_text, is_empty
from psddlogic.columns.survey import shapes_of
from psddlogic.tables.column_formats import marks_in
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table


def read_columns(table: Table, names: Sequence[str]) -> list[Coded]:
    """Some whole columns of a table, in one pass."""
    parts = list(map_batches(table, partial(_cells, names), list(dict.fromkeys(names))))
    return [_joined(column) for column in zip(*parts, strict=True)]


def marks_of(table: Table, column: Coded) -> NumberMarks:
    """What a point and a comma mean in one of those columns."""
    return marks_in(shapes_of(column), table)


def _cells(names: Sequence[str], batch: Batch) -> list[Coded]:
    return [batch.cells(position).coded() for position in batch.find(names)]


def _joined(parts: Iterable[Coded]) -> Coded:
    """The batches of one column, with each value once, in order of appearance. Spaces round text do not count."""
    code_of: dict[str, int] = {}
    values, joined = list[Any](), []
    for part in parts:
        first_rows = np.full(len(part.values) + 1, part.n)
        np.minimum.at(first_rows, part.codes, np.arange(part.n))
        used = first_rows[:-1].argsort()[: np.count_nonzero(first_rows[:-1] < part.n)]
        cells = [part.values[code] for code in used.tolist()]
        # Most identifiers need no tidying, and there may be a million of them.
        texts = [c if type(c) is str and c.isalnum() else "" if is_empty(c) else as_text(c) for c in cells]
        new_codes, n_known = np.full(len(part.values), -1, np.int32), len(code_of)
        new_codes[used] = [code_of.setdefault(text, len(code_of)) if text else -1 for text in texts]
        distinct, places = np.unique(new_codes[used], return_index=True)
        values += [texts[i] if isinstance(cells[i], str) else cells[i] for i in places[distinct >= n_known].tolist()]
        joined.append(part.spread(new_codes, -1))
    return Coded(np.concatenate(joined), values)
