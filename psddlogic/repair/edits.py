"""Writing a repair's new cells into a batch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Flags, Floats, Indices, Offsets
from psddlogic.columns.column import Column
from psddlogic.repair.alternatives import Swaps
from psddlogic.repair.summary import WHY_TEXTS, Change, Why
from psddlogic.tables.editing import edit
from psddlogic.tables.table import Batch
from psddlogic.tables.values import Values


class ColumnEdit(NamedTuple):
    """Some rows and their new cells in one column, with what a `Change` says of each.

    The cells are states, or if they are floats, the numbers of `Values`. `guesses` has a model's numbers, or NaN.
    """

    rows: Offsets
    cells: NDArray[Any]
    allowed: NDArray[Any]
    why: Indices
    guesses: Floats
    or_instead: NDArray[Any]

    @classmethod
    def of(cls, rows: Offsets, cells: NDArray[Any], allowed: NDArray[Any], why: Indices, guesses: Floats) -> ColumnEdit:
        """An edit whose alternatives are not yet known."""
        return cls(rows, cells, allowed, why, guesses, np.fromiter(repeat(()), object, len(rows)))

    @classmethod
    def joined(cls, parts: Sequence[ColumnEdit]) -> ColumnEdit:
        """The cells of all the parts, in the order of their rows."""
        whole = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return whole.take(np.argsort(whole.rows, kind="stable"))

    def take(self, which: Flags | Offsets) -> ColumnEdit:
        """Some of the cells."""
        return ColumnEdit._make(array[which] for array in self)

    def with_alternatives(self, swaps: Swaps, names: Sequence[str]) -> ColumnEdit:
        """The edit with the names of the columns that could change in its place."""
        or_instead = self.or_instead.copy()
        for other in np.unique(swaps.others).tolist():
            places = np.flatnonzero(np.isin(self.rows, swaps.rows[swaps.others == other]))
            or_instead[places] += np.fromiter([(names[other],)], object)
        return self._replace(or_instead=or_instead)


class Applied(NamedTuple):
    """A batch with its new cells, the changes, and by column the number of cells that were erased.

    A cell is erased unless it is respelt, flipped, filled in, or worked out from the row's other cells.

    In the `spoilt` rows a cell that may not be empty cannot hold its value, such as a time that the clocks skip.
    """

    batch: Batch
    changes: list[Change]
    spoilt: Offsets
    erased: Counter[str]


def applied(batch: Batch, parts: Mapping[Column, list[ColumnEdit]], values: list[Mapping[str, Values]]) -> Applied:
    """The batch with the edits of its pieces, whose `values` are given."""
    edits = {column: ColumnEdit.joined(pieces) for column, pieces in parts.items()}
    by_state, by_value = {}, {}
    for column, (rows, cells, _, _, guesses, _) in edits.items():
        if cells.dtype.kind == "f":
            old = values[-1][column.name]
            zones = None if old.offsets is None else np.concatenate([own[column.name].offsets for own in values])[rows]
            by_value[column] = rows, replace(old, numbers=cells, magnitudes=np.abs(cells), rows=None, offsets=zones)
        else:
            by_state[column] = rows, cells
            if (guessed := ~np.isnan(guesses)).any():
                by_value[column] = rows[guessed], Values.of(guesses[guessed])
    edited = edit(batch, by_state, values=by_value, as_named=True)
    changes, spoilt, erased = list[Change](), list[int](), Counter[str]()
    for column, (rows, cells, allowed, why, _, or_instead) in edits.items():
        name = _name_in(batch, column.name)
        old_cells, new_cells = batch.values(name, rows), edited.values(name, rows)
        is_empty = np.array([cell is None for cell in new_cells], np.bool_)
        unwritten = is_empty & (why < Why.MUST_BE_EMPTY)
        spoilt += rows[unwritten & column.blank].tolist()
        why = np.where(unwritten, Why.NOT_KNOWN, why)
        allowed = np.where(why == Why.NOT_KNOWN, allowed, np.array(None))
        reasons = np.array(WHY_TEXTS, object)[why]
        named = {others: tuple(_name_in(batch, other) for other in others) for others in set(or_instead)}
        alternatives = map(named.__getitem__, or_instead)
        changes += map(Change, rows.tolist(), repeat(name), old_cells, new_cells, allowed, reasons, alternatives)
        is_constant = (why == Why.ONLY_VALUE) & (column.kind != "boolean" and cells.dtype.kind != "f")
        was_filled = np.array([cell is not None for cell in old_cells], np.bool_)
        erased[column.name] = int(np.count_nonzero(was_filled & (is_empty | is_constant | (why == Why.MODEL))))
    return Applied(edited, sorted(changes, key=itemgetter(0)), np.array(spoilt, np.int64), erased)


def _name_in(batch: Batch, variable: str) -> str:
    return batch.names[batch.find([variable])[0]]
