"""Whole columns of a table, as codes that all of its batches share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from psddlogic.columns.parsing import as_text, is_empty
from psddlogic.tables.cells import Coded
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table


def read_columns(table: Table, names: Sequence[str]) -> list[Coded]:
    """Some whole columns of a table, in one pass."""
    parts = list(map_batches(table, partial(_cells, names), list(dict.fromkeys(names))))
    return [_joined(own) for own in zip(*parts, strict=True)]


def _cells(names: Sequence[str], batch: Batch) -> list[Coded]:
    return [batch.cells(position).coded() for position in batch.find(names)]


def _joined(parts: Iterable[Coded]) -> Coded:
    """The batches of one column, with each value once, in order of appearance. Spaces round text do not count."""
    numbers: dict[str, int] = {}
    values, joined = list[Any](), []
    for codes, own in parts:
        used = Coded(codes, own).used()
        cells = [own[code] for code in used]
        # Most identifiers need no tidying, and there may be a million of them.
        texts = [c if type(c) is str and c.isalnum() else "" if is_empty(c) else as_text(c) for c in cells]
        moved, n_known = np.full(len(own) + 1, -1, np.int32), len(numbers)
        moved[used] = found = [numbers.setdefault(text, len(numbers)) if text else -1 for text in texts]
        distinct, places = np.unique(np.array(found, np.int32), return_index=True)
        values += [texts[i] if isinstance(cells[i], str) else cells[i] for i in places[distinct >= n_known].tolist()]
        joined.append(moved.take(codes))
    return Coded(np.concatenate(joined), values)
