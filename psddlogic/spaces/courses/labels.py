"""The student and term of rows that come back from the user."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np

from psddlogic.columns.cells import Coded
from psddlogic.spaces.courses.records import Records
from psddlogic.tables.memory import FrameBatch
from psddlogic.tables.table import Table
from psddlogic.tables.whole_columns import read_columns

KEYS = "student", "term"


class RecordsLabel(str):
    """The name of some records, in the `attrs` of their rows, through which a report finds their grades.

    Only the name is pickled or saved, so rows that are shared hold no grades.
    """

    records: Records

    def __new__(cls, records: Records) -> Self:
        label = super().__new__(cls, records.label)
        label.records = records
        return label

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)

    def __eq__(self, other: object) -> bool:
        return self is other  # pandas keeps the attrs of joined frames if they are equal.

    __hash__ = str.__hash__


class RowLabels(NamedTuple):
    """The student and term of each row, and the names of those two."""

    keys: tuple[str, ...]
    student: Coded
    term: Coded

    def row(self, row: int) -> tuple[Any, Any]:
        """One row's student and term."""
        student, term = (values[codes[row]] if codes[row] >= 0 else None for codes, values in self[1:])
        return student, term


def row_labels(table: Table) -> tuple[RowLabels | None, Records | None]:
    """The labels in a frame's index of two levels, or in two columns, and the records if the frame still has them."""
    frame = table.data if isinstance(table, FrameBatch) else None
    label = None if frame is None else frame.attrs.get("records")
    records = label.records if isinstance(label, RecordsLabel) else None
    keys = records.keys if records else KEYS
    if frame is not None and frame.index.nlevels == 2:
        index: Any = frame.index
        names = tuple(str(name or usual) for name, usual in zip(index.names, KEYS, strict=True))
        levels = (
            Coded(np.asarray(codes), level.tolist()) for codes, level in zip(index.codes, index.levels, strict=True)
        )
        return RowLabels(names, *levels), records if names == keys else None
    if len(table.matches(keys)) == 2:
        return RowLabels(keys, *read_columns(table, keys)), records
    return None, None
