"""A column's dates. What a batch cannot settle by itself is settled by the first rows of its table that can."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.columns.column import SECONDS_A_DAY, Column
from psddlogic.columns.dates import Dates, doubt, order_advice, read_dates
from psddlogic.columns.parsing import as_number, is_empty, is_time
from psddlogic.errors import DataError
from psddlogic.files import library_errors
from psddlogic.tables.cells import Cells, Coded, Numbers, Texts, arrow_numbers, from_arrow
from psddlogic.tables.memory import ArrowBatch, FrameBatch
from psddlogic.tables.table import Batch, Table

_DECIDING_CELLS = 100  # Most of this many say if a column holds numbers or dates, so that a slip in the first does not.
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class DateCells(NamedTuple):
    """Cells, with the seconds of each of their values (NaN if it is no date) and its offset (NaN if it has no zone)."""

    cells: Coded
    seconds: Floats
    offsets: Floats


class _Stored(Sequence[Any]):
    """The cells of an Arrow array. Making a Python object of each would take most of the time."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, row: Any) -> Any:
        cell = self._array[int(row)]
        with suppress(OverflowError):  # Python's dates end with the year 9999.
            return cell.as_py()
        return cell.cast("string").as_py()


def _typed_array(batch: Batch, position: int) -> Any:
    """A column of one of pandas' or Arrow's date types as an Arrow array, or None if it has another type."""
    if isinstance(batch, ArrowBatch) and position not in batch.replaced:
        array = batch.data.column(position)
    elif isinstance(batch, ArrowBatch | FrameBatch):
        if isinstance(batch, FrameBatch) and batch.stored(position).dtype.kind != "M":
            return None
        series = batch.replaced[position] if isinstance(batch, ArrowBatch) else batch.data.iloc[:, position]
        if series.dtype.kind != "M":
            return None
        import pyarrow as pa

        array = pa.chunked_array([array]) if isinstance(array := pa.array(series), pa.Array) else array
    else:
        return None
    return array if str(array.type).startswith(("timestamp", "date")) else None


def has_date_type(batch: Batch, position: int) -> bool:
    """Whether a column has one of pandas' or Arrow's date types."""
    return _typed_array(batch, position) is not None


def date_type(batch: Batch, position: int) -> tuple[str, str | None]:
    """The type in which to give back a column's dates, and the name of its zone if its type has one."""
    if (array := _typed_array(batch, position)) is not None:
        kind = array.type
        return (f"datetime64[{kind.unit}]", kind.tz) if hasattr(kind, "unit") else ("date", None)
    values = () if batch.is_text else batch.cells(position).coded().values
    example = next((value for value in values if isinstance(value, datetime.date) and not is_empty(value)), None)
    zone = getattr(getattr(example, "tzinfo", None), "key", None)
    return "date" if type(example) is datetime.date else "datetime64[us]", zone


def typed_dates(batch: Batch, position: int) -> DateCells | None:
    """A column of one of pandas' or Arrow's date types, or None if it has another."""
    if (array := _typed_array(batch, position)) is None:
        return None
    kind = array.type
    counted = from_arrow(array.cast(f"int{kind.bit_width}"))
    if not isinstance(counted, Numbers):  # There are no rows.
        return DateCells(counted.coded(), np.empty(0), np.empty(0))
    ticks, unit = counted.data.astype(np.int64), getattr(kind, "unit", "ms")
    whole, rest = (ticks * SECONDS_A_DAY, 0) if kind.bit_width == 32 else np.divmod(ticks, _TICKS[unit])
    seconds: Floats = np.add(whole, rest / _TICKS[unit])
    offsets, codes = np.full(batch.n, np.nan), np.arange(batch.n)
    if counted.masked is not None:
        whole[counted.masked], seconds[counted.masked], codes[counted.masked] = 0, np.nan, -1
    if getattr(kind, "tz", None):
        import pandas as pd

        with library_errors(DataError, f"Cannot read the times of {batch.label} in the zone {kind.tz!r}"):
            zoned = pd.DatetimeIndex(whole.view("M8[s]"), tz="UTC").tz_convert(kind.to_pandas_dtype().tz)
            offsets = (zoned.tz_localize(None).to_numpy().view(np.int64) - whole).astype(np.float64)
        seconds += offsets
    return DateCells(Coded(codes, _Stored(array)), seconds, offsets)


def _plain_dates(texts: Texts) -> DateCells | None:
    """A long file's cells, if each is empty or in ISO form without a zone. Arrow reads those far faster."""
    import pyarrow as pa

    lengths = texts.ends - texts.starts
    if (lengths == len("2020-12-31T10")).any():  # Arrow alone takes an hour without minutes.
        return None
    array = texts.take(is_filled := lengths > 0).arrow()
    try:
        array[:_DECIDING_CELLS].cast(pa.timestamp("us"))  # Arrow is slow to refuse many cells.
        ticks = arrow_numbers(array.cast(pa.timestamp("us")).cast(pa.int64()))
    except pa.ArrowInvalid:
        return None
    if ticks.min(initial=0) < np.datetime64("0001-01-01", "us").astype(np.int64):
        return None
    whole, rest = np.divmod(ticks, _TICKS["us"])
    codes = np.where(is_filled, np.cumsum(is_filled) - 1, -1)
    return DateCells(Coded(codes, _Stored(array)), whole + rest / _TICKS["us"], np.full(len(array), np.nan))


def date_cells(batch: Batch, position: int) -> DateCells:
    """A column of any type as dates. Raises at a cell that could be either of two."""
    if typed := typed_dates(batch, position):
        return typed
    if isinstance(given := batch.cells(position), Texts) and (plain := _plain_dates(given)):
        return plain
    cells, stated = given.coded(), batch.whole.day_first
    dates, name = read_dates(cells.values), batch.names[position]

    def refuse(flags: Any, reason: Callable[[int], str]) -> None:
        if (row := _first_row(cells, flags)) is not None:
            code = int(cells.codes[row])
            raise DataError(f"Column {name!r} has {cells.values[code]!r} in {batch.locate(row)}, which {reason(code)}")

    refuse(dates.short_years, partial(doubt, dates))
    order = stated
    if stated is None and (dates.shown_orders().any() or dates.swappable().any()):
        if (order := day_first(batch, name)) is None:
            refuse(dates.swappable(), partial(doubt, dates))
        else:
            own, usual = ("month", "day") if order else ("day", "month")
            reason = f"has the {own} first, where an earlier date has the {usual} first. {order_advice()}"
            refuse(dates.shown_orders() == (-1 if order else 1), lambda _: reason)
    return DateCells(cells, dates.month_first if order is False else dates.day_first, dates.offsets)


def _first_row(cells: Coded, flags: Any) -> int | None:
    """The first row that holds one of the flagged values."""
    rows = np.flatnonzero(np.append(flags, False).take(cells.codes) if flags.any() else False)
    return int(rows[0]) if len(rows) else None


def day_first(table: Table, name: str) -> bool | None:
    """Whether a column has the day before the month: as stated, or as in its first cell that shows it, if any does."""
    whole = table.whole
    if whole.day_first is None and (name, "day_first") not in whole.settled:
        shown = (_first_order(part.coded()) for part in _parts(table, name) if part is not None)
        whole.settled[name, "day_first"] = next((order for order in shown if order is not None), None)
    return whole.settled.get((name, "day_first"), whole.day_first)


def _first_order(cells: Coded) -> bool | None:
    shown = read_dates(cells.values).shown_orders()
    row = _first_row(cells, shown != 0)
    return None if row is None else bool(shown[cells.codes[row]] > 0)


def holds_dates(table: Table, column: Column) -> bool:
    """Whether a numeric column holds dates. Where the rules do not say, its first cells do. Raises at bare times."""
    if column.scale != "ordered":
        return column.scale == "date"
    settled = table.whole.settled
    if (column.name, "dates") not in settled:
        votes: list[str] = []
        for part in _parts(table, column.name):
            votes += ["date"] * _DECIDING_CELLS if part is None else _votes(part, _DECIDING_CELLS - len(votes))
            if len(votes) >= _DECIDING_CELLS:
                break
        if 2 * votes.count("time") > len(votes):
            raise DataError(
                f"Column {column.name!r} holds times of day or durations, which the rules cannot put in order. "
                "Convert them to numbers, such as seconds, or give each time its date, as in 2020-12-31 09:00."
            )
        settled[column.name, "dates"] = votes.count("date") > votes.count("number")
    return bool(settled[column.name, "dates"])


def _votes(cells: Cells, most: int) -> list[str]:
    """For each of the first cells that is a "number", a "date" or a "time", which it is."""
    if isinstance(cells, Numbers):
        empty = cells.empty()
        return ["number"] * min(most, len(cells.data) - (0 if empty is None else int(empty.sum())))
    votes: list[str] = []
    rows = np.flatnonzero(cells.codes >= 0 if isinstance(cells, Coded) else cells.ends > cells.starts)
    for start in range(0, len(rows), 10 * _DECIDING_CELLS):
        values = cells.pick(rows[start : start + 10 * _DECIDING_CELLS])
        for value, is_date in zip(values, _are_dates(read_dates(values)), strict=True):
            if (is_number := _is_number(value)) or is_date or is_time(value):
                votes.append("number" if is_number else "date" if is_date else "time")
        if len(votes) >= most:
            break
    return votes[:most]


def _are_dates(dates: Dates) -> list[bool]:
    return list((np.isfinite(dates.day_first) | np.isfinite(dates.month_first) | dates.short_years).tolist())


def _is_number(value: object) -> bool:
    try:
        return as_number(value) is not None
    except DataError:  # Only its decimal mark is in doubt.
        return True


def _parts(table: Table, name: str) -> Iterator[Cells | None]:
    """A column of the whole table from its first row, or None if it has a date type. No batch is read needlessly."""

    def batches() -> Iterator[Batch]:
        done = 0
        if isinstance(table, Batch) and not table.start:
            yield table
            if table.origin is None:
                return
            done = table.n
        yield from (batch for batch in table.whole.batches([name]) if batch.start >= done)

    for batch in batches():
        position = batch.find([name])[0]
        if has_date_type(batch, position):
            yield None
            return
        yield batch.cells(position)
