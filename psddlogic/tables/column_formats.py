"""Settling a column's format once for its whole table, so that all batches read their cells alike.

Most cells mean the same in any format, and then nothing needs settling. The first that does not has the column
surveyed: only some rows of it, if those are decisive and few later ones disagree, and otherwise all.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from psddlogic.arrays import Flags
from psddlogic.columns.cells import Cells, Coded, Numbers, Stored
from psddlogic.columns.column import Column
from psddlogic.columns.description import decisive_scales, held_scale, missing_words, scale_counts
from psddlogic.columns.kinds import QUANTITIES, quantity_of
from psddlogic.columns.kinds.base import Quantity
from psddlogic.columns.kinds.numbers import NumberKind
from psddlogic.columns.kinds.text import TextKind, missing_texts, words_among
from psddlogic.columns.parsing import NumberMarks, as_text, says_missing
from psddlogic.columns.shapes import DECISIVE, Shapes
from psddlogic.columns.survey import shapes_of
from psddlogic.columns.values import CellReader
from psddlogic.errors import DataError
from psddlogic.logic.text import quote_name
from psddlogic.tables.partitions import survey_shapes
from psddlogic.tables.table import ABSENT, Batch, Table

_FIRST_ROWS = 4 * DECISIVE


def quantity_in(batch: Batch, position: int, column: Column) -> Quantity:
    """The kind of a numeric column, with its format if that is settled already."""
    whole = batch.whole
    if position == ABSENT:
        return quantity_of(column)
    if column.scale == "ordered":
        shapes = _shapes(batch, position, lambda shapes: bool(decisive_scales(shapes)))
        if len(scales := decisive_scales(shapes)) > 1:
            declarations = " or ".join(f"{scale}({quote_name(column.name)})" for scale in scales)
            raise DataError(f"Column {column.name!r} of {whole.label} has values of two kinds. Declare {declarations}.")
        column = replace(column, scale=held_scale(shapes))
    kind, known = quantity_of(column, whole.stated), whole.shapes.get(batch.names[position])
    is_settled = known and (known.is_whole or kind.is_settled_by(known, Coded.each([])))
    return _fitted(kind, known, column, whole) if known and is_settled else kind


def fitted_quantity(batch: Batch, position: int, column: Column, kind: Quantity, cells: Cells) -> Quantity:
    """A kind with the format that is needed to read some cells of a column."""
    shapes = _shapes(batch, position, lambda shapes: kind.is_settled_by(shapes, cells))
    return _fitted(kind, shapes, column, batch.whole)


def settled_reader(batch: Batch, position: int, column: Column) -> CellReader:
    """The reader of a column with its format settled, whatever cells the batch has, for writing new ones."""
    if column.kind == "boolean":
        return CellReader(column)
    cells = batch.cells(position)
    is_text = cells.is_text if isinstance(cells, Stored) else not isinstance(cells, Numbers)
    text = text_kind(batch, position, column, cells)
    if column.kind == "categorical":
        return CellReader(column, NumberKind(text.marks, writes_comma=batch.whole.stated.writes_comma), text)
    kind = quantity_in(batch, position, column)
    return CellReader(column, fitted_quantity(batch, position, column, kind, cells) if is_text else kind)


def _fitted(kind: Quantity, shapes: Shapes, column: Column, table: Table) -> Quantity:
    kind = kind.fitted(shapes)
    if doubt := kind.doubt(shapes, quote_name(column.name)):
        cell = shapes.examples[doubt.shape]
        raise DataError(f"Column {column.name!r} has {cell[:80]!r} in {_place(table, column, cell)}, {doubt.reason}")
    return kind


def _place(table: Table, column: Column, text: str) -> str:
    """Where a column first holds some text, for a message."""
    start = 0
    for batch in table.batches([column.name]):
        cells = batch.cells(batch.find([column.name])[0])
        if (holds := cells.matching(re.escape(text))).any():
            return table.locate(start + int(holds.argmax()))
        start += batch.n
    return "the data" if table.is_partition else table.label


def count_unusual(batch: Batch, position: int, column: Column, n_cells: int) -> None:
    """Count cells that do not fit the format. If many disagree with the first rows, the whole column must decide."""
    whole, name = batch.whole, batch.names[position]
    whole.n_unusual[name] += n_cells
    if whole.n_unusual[name] >= DECISIVE and name in whole.shapes:
        _shapes(batch, position, lambda _: False)
        quantity_in(batch, position, column)  # It raises if they leave the column in doubt.


def refuse_other_scale(batch: Batch, position: int, column: Column) -> None:
    """Raise if the rules take a column for numbers, though it holds only dates, times or durations."""
    if column.scale != "number" or column.declared.kind or column.density:
        return
    shapes = _shapes(batch, position, lambda shapes: shapes["number"] > 0)
    if not shapes["number"] and 2 * max(scale_counts(shapes).values()) > shapes["filled"]:
        scale, name = held_scale(shapes), quote_name(column.name)
        advice = {
            "date": "Write a date as 2020-01-31, and count time with days(later - earlier).",
            "time": "Write a time as 08:30, and count time with minutes(later - earlier).",
        }.get(scale, f"Count it with hours({name}), minutes({name}) or seconds({name}).")
        raise DataError(
            f"The rules take {column.name!r} for a number, but in {batch.whole.label} it is "
            f"{QUANTITIES[scale].expectation}. {advice}"
        )


def missing_among(batch: Batch, position: int, column: Column, cells: Cells) -> dict[str, Flags]:
    """For each word that means missing in a column of text, the cells that hold it."""
    words = words_among(cells, missing_texts(column))
    if "NA" not in words:
        return words
    shapes = _shapes(batch, position, lambda shapes: shapes["filled"] - shapes["two capitals"] >= DECISIVE)
    return {word: words[word] for word in words if word in missing_words(column, shapes)}


def text_kind(batch: Batch, position: int, column: Column, cells: Cells) -> TextKind:
    """The kind of a categorical column whose cells are compared. Numbers among them may need their decimal mark."""
    kind = TextKind.of(column, batch.whole.stated.marks)
    if kind.is_label or kind.is_exact or not cells.matching(r"[-+]?[\d.' ]*,\d+").any():
        return kind
    return replace(kind, marks=marks_in(_shapes(batch, position, lambda _: False), batch.whole))


def marks_in(shapes: Shapes, table: Table) -> NumberMarks:
    """What a point and a comma mean in a table's column that has some shapes."""
    return NumberKind(table.stated.marks).fitted(shapes).marks


def _shapes(batch: Batch, position: int, are_enough: Callable[[Shapes], bool]) -> Shapes:
    """The shapes of the whole column, or of some of its rows if those are enough."""
    whole, name = batch.whole, batch.names[position]
    cells = batch.cells(position)
    # Stored numbers cannot disagree with those of another partition, but text can.
    is_typed = isinstance(cells, Numbers) or (isinstance(cells, Stored) and not cells.is_text)
    if name not in whole.shapes and (is_typed or not whole.is_partition):
        first = shapes_of(cells.take(slice(0, _FIRST_ROWS)))
        whole.shapes[name] = replace(
            first, is_whole=whole is batch and not batch.is_partition and batch.n <= _FIRST_ROWS
        )
    known = whole.shapes.get(name)
    if known is None or not (known.is_whole or are_enough(known)):
        survey_shapes(whole, name)
    return whole.shapes[name]


def suits(batch: Batch, column: Column, cell: object) -> bool:
    """Whether a cell is fit to be copied into a column of a batch.

    A word for a missing cell or a spreadsheet's error never is, nor anything else where most cells are quantities.
    """
    text, position = as_text(cell), batch.find([column.name])[0]
    if says_missing(cell) or not any(map(str.isalnum, text)) or re.fullmatch(r"#.*[!?]|-?inf", text):
        return False
    shapes = Shapes() if position == ABSENT else _shapes(batch, position, lambda _: False)
    held = {scale for scale, count in scale_counts(shapes).items() if 2 * count > shapes["filled"]}
    return all(scale_counts(shapes_of(Coded.each([cell])))[scale] for scale in held)
