"""Between the user's tables and packed rows of bits.

Each cell first becomes a state: the number of its truth value, category or interval. The schema then packs the states.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import BLOCK_ROWS, UNKNOWN, Bits, Flags, Floats, Offsets, Words
from psddlogic.circuits.rows import Rows, n_words, unpack
from psddlogic.columns.column import Column
from psddlogic.columns.parsing import empty_flags, plain_floats
from psddlogic.columns.thresholds import spans_of, state_type
from psddlogic.columns.values import CellReader, UnreadableError, empty_state, expectation, value_of
from psddlogic.errors import DataError
from psddlogic.logic.schema import Schema
from psddlogic.tables.cells import Cells, Coded, Numbers, Texts, look_up, occurring_states
from psddlogic.tables.dates import date_cells, holds_dates
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table
from psddlogic.tables.values import ValuedRows, Values, coded_values, number_values

if TYPE_CHECKING:
    import pandas as pd

UNREADABLE = -2  # The state of a cell that is no value of its column's kind, such as "tall" among numbers.

_CACHED_BYTES = 1 << 19  # Converted at a time: little enough to stay in the processor's cache between passes.
_PIECE_BITS = 1 << 27  # The packed rows of one piece take 16 MB.


class Piece(NamedTuple):
    """The rows of a batch from `start` on, packed. An unreadable cell is packed as a missing one.

    By name, `unreadable` flags such cells in the columns that have any. `cells` and `states` are kept for those
    columns, for all that take more than one bit, and for those whose values the rows carry.
    """

    rows: Rows
    start: int
    cells: dict[str, Cells]
    states: dict[str, NDArray[Any]]
    unreadable: dict[str, Flags]

    def any_unreadable(self) -> Flags:
        """Which rows have an unreadable cell."""
        return reduce(np.logical_or, self.unreadable.values(), np.zeros(self.rows.n, np.bool_))

    def encoded(self, schema: Schema) -> Encoded:
        """The rows, and of the cells only the unreadable ones."""
        found = [
            (schema.columns[schema.index(name)], np.flatnonzero(flags), take_cells(self.cells[name], flags))
            for name, flags in self.unreadable.items()
        ]
        return Encoded(self.rows, found)

    def take(self, which: Flags | Offsets) -> Piece:
        """A copy of some rows."""
        return Piece(
            self.rows.take(which),
            self.start,
            {name: take_cells(cells, which) for name, cells in self.cells.items()},
            {name: found[which] for name, found in self.states.items()},
            {name: flags[which] for name, flags in self.unreadable.items()},
        )


def take_cells(cells: Cells, which: Flags | Offsets | slice) -> Cells:
    """The cells in some rows."""
    if isinstance(cells, Texts):
        return cells.take(which)
    if isinstance(cells, Coded):
        return Coded(cells.codes[which], cells.values)
    return Numbers(cells.data[which], None if cells.masked is None else cells.masked[which])


class Encoded(NamedTuple):
    """Packed rows. For a column with unreadable cells, `unreadable` has their rows and the cells themselves."""

    rows: Rows
    unreadable: list[tuple[Column, Offsets, Cells]]

    def any_unreadable(self) -> Flags:
        """Which rows have an unreadable cell."""
        flags = np.zeros(self.rows.n, np.bool_)
        for _, rows, _ in self.unreadable:
            flags[rows] = True
        return flags

    def faults(self, row: int) -> Iterator[str]:
        """Each unreadable cell of a row, with what it should have been."""
        for column, rows, cells in self.unreadable:
            for value in cells.pick(np.flatnonzero(rows == row)):
                yield f"{column.name!r} has {shown(value)}, which is not {expectation(column)}"


def encode(table: Table, schema: Schema) -> Rows:
    """A table's rows over the schema's bits. Other columns are ignored, and an unreadable cell is an error."""
    encoded = encode_leniently(table, schema)
    if encoded.unreadable:
        row = int(encoded.any_unreadable().argmax())
        raise DataError(f"In {table.locate(row)}, {next(encoded.faults(row))}.")
    return encoded.rows


def encode_leniently(table: Table, schema: Schema) -> Encoded:
    """The same rows, with each unreadable cell packed as a missing one and listed."""
    return _joined(map_batches(table, partial(_encode_batch, schema=schema), schema.names))


def _encode_batch(batch: Batch, schema: Schema) -> Encoded:
    return _joined(piece.encoded(schema) for piece in encode_pieces(batch, schema))


def _joined(parts: Iterable[Encoded]) -> Encoded:
    rows, unreadable, n = [], [], 0
    for part in parts:
        rows.append(part.rows)
        unreadable += [(column, n + positions, cells) for column, positions, cells in part.unreadable]
        n += part.rows.n
    return Encoded(concatenate(rows), unreadable)


def shown(value: object) -> str:
    """A cell for a message."""
    return repr(value[:80]) if isinstance(value, str) else str(value)[:80]


def encode_pieces(batch: Batch, schema: Schema, valued: Collection[str] = ()) -> Iterator[Piece]:
    """A batch's rows in at least one piece. Columns of many states make pieces short, which bounds memory.

    If some columns are `valued`, the rows are `ValuedRows` with their values.
    """
    positions = batch.for_columns(schema, quiet=True).find(schema.names)
    step = batch.n
    if not schema.is_boolean:
        step = BLOCK_ROWS * (1 + _PIECE_BITS // (schema.n_literals * BLOCK_ROWS))
    elif positions and not valued and (bits := _matrix_bits(batch.matrix(positions))) is not None:
        yield Piece(Rows.from_bits(bits), 0, {}, {}, {})
        return
    elif positions and not valued and (words := batch.packed(positions)) is not None:
        yield Piece(Rows.from_true(words, batch.n), 0, {}, {}, {})
        return
    cells: dict[str, Cells] = {}
    kept: dict[str, NDArray[Any]] = {}
    places = {name: positions[schema.index(name)] for name in valued}
    values = _read_values(batch, schema, places, cells, kept) if valued else {}

    def read(column: Column, position: int) -> NDArray[Any]:
        if column.name in values:
            return kept[column.name]
        given, found, _ = read_column(batch, position, column)
        if not column.is_plain_boolean or _lowest(found) == UNREADABLE:
            cells[column.name], kept[column.name] = given, found
        return found

    columns: Iterable[NDArray[Any]] = map(read, schema.columns, positions)
    if batch.n > step:  # Otherwise each column is packed while it is in the cache, and let go.
        columns = list(columns)
    for start in range(0, batch.n, step) if batch.n else [0]:
        part = slice(start, min(start + step, batch.n))
        rows = schema.pack((found[part] for found in columns), part.stop - start)
        if values:
            rows = ValuedRows(rows.literals, rows.n, {name: own.take(part) for name, own in values.items()})
        found = {name: whole[part] for name, whole in kept.items()}
        unreadable = {name: own == UNREADABLE for name, own in found.items() if _lowest(own) == UNREADABLE}
        yield Piece(rows, start, {name: take_cells(whole, part) for name, whole in cells.items()}, found, unreadable)


def _read_values(
    batch: Batch, schema: Schema, places: dict[str, int], cells: dict[str, Cells], states: dict[str, NDArray[Any]]
) -> dict[str, Values]:
    """The values of the columns at some places. Their cells and states are added to those given."""
    values, categorical = {}, {}
    for name, place in places.items():
        column = schema.columns[schema.index(name)]
        cells[name], states[name], own = read_column(batch, place, column, is_valued=True)
        if own:
            values[name] = own
        elif column.kind == "boolean":
            values[name] = Values.of(np.where((states[name] == 0) | (states[name] == 1), states[name], np.nan))
        else:
            categorical[column] = cells[name], states[name], batch.marks(place)
    # A time without a zone, in a column of zoned ones, is taken to be in the zone of the others in its row.
    zoned = [own.offsets for own in values.values() if own.offsets is not None]
    for offsets in zoned:
        for other in zoned:
            np.copyto(offsets, other, where=np.isnan(offsets))
        offsets[np.isnan(offsets)] = 0
    return values | (coded_values(categorical, schema.codes) if categorical else {})


def _lowest(found: NDArray[Any]) -> int:
    return 0 if found.dtype == np.bool_ else int(found.min(initial=0))


def _matrix_bits(matrix: NDArray[Any] | None) -> Bits | None:
    """An array of zeros, ones and empty cells as bits, or None if it holds anything else."""
    if matrix is None:
        return None
    if matrix.dtype == np.bool_ and not isinstance(matrix, np.ma.MaskedArray):
        return matrix.view(np.int8)
    bits = np.empty(matrix.shape, np.int8)
    step = max(1, _CACHED_BYTES // (matrix.itemsize * matrix.shape[1]))
    for start in range(0, len(matrix), step):
        part = matrix[start : start + step]
        masked = np.ma.getmaskarray(part) if isinstance(part, np.ma.MaskedArray) else None
        if (truths := _boolean_states(Numbers(np.asarray(part), masked), UNKNOWN)) is None:
            return None
        bits[start : start + step] = truths
    return bits


class _Read(NamedTuple):
    """A column's cells, the state of each (or UNKNOWN, or UNREADABLE), and perhaps a numeric column's values."""

    cells: Cells
    states: NDArray[Any]
    values: Values | None = None


def read_column(batch: Batch, position: int, column: Column, is_valued: bool = False, intervals: bool = False) -> _Read:
    """A column of a batch. Raises at an ambiguous cell.

    Where values are wanted, an interval has none. It is unreadable unless `intervals` are allowed.
    """
    if column.kind == "numeric":
        read = _read_dates if holds_dates(batch, column) else _read_numbers
        return read(batch, position, column, is_valued, intervals)
    cells = batch.cells(position)
    if column.kind == "categorical" and not column.categories:  # Only whether a cell is empty matters.
        if isinstance(cells, Numbers):
            empty = cells.empty()
        else:
            codes, values = cells.coded()
            empty = np.append(empty_flags(values), True).take(codes)
        other = np.zeros(batch.n, np.int8)
        return _Read(cells, other if empty is None else _emptied(other, empty, empty_state(column)))
    if column.kind == "boolean" and isinstance(cells, Numbers):
        found = _boolean_states(cells, empty_state(column))
        if found is not None:
            return _Read(cells, found)
    coded = cells.coded()
    return _Read(cells, _states_by_value(coded, CellReader(column, coded.values), batch))


def _read_numbers(batch: Batch, position: int, column: Column, is_valued: bool, intervals: bool) -> _Read:
    given, marks = batch.cells(position), batch.marks(position)
    cells = (given.numbers() or given.coded()) if isinstance(given, Texts) else given
    if isinstance(cells, Numbers):
        found = _interval_states(cells, column)
        if not is_valued:
            return _Read(given, found)
        numbers = cells.data.astype(np.float64)
        if cells.masked is not None:
            numbers[cells.masked] = np.nan
    else:  # Numbers are seldom repeated, so the plain ones are converted together.
        reader = CellReader(column, cells.values, marks)
        numbers, marks = plain_floats(cells.values, reader.marks), reader.marks
        found = _states_by_value(cells, reader, batch, numbers, is_valued, intervals)
        if not is_valued:
            return _Read(cells, found)
        numbers = np.append(numbers, np.nan).take(cells.codes)
    if column.integer:
        numbers[found == UNREADABLE] = np.nan
    return _Read(given, found, number_values(numbers, cells, marks))


def _read_dates(batch: Batch, position: int, column: Column, is_valued: bool, intervals: bool) -> _Read:
    cells, seconds, offsets = date_cells(batch, position)
    reader = CellReader(replace(column, scale="date"), day_first=batch.whole.day_first)
    found = _states_by_value(cells, reader, batch, seconds, is_valued, intervals)
    if not is_valued:
        return _Read(cells, found)
    own = None if np.isnan(offsets).all() else np.append(offsets, np.nan).take(cells.codes)
    return _Read(cells, found, Values.of(np.append(seconds, np.nan).take(cells.codes), offsets=own, is_date=True))


def _boolean_states(cells: Numbers, empty_state: int) -> NDArray[Any] | None:
    """The states of numbers in a Boolean column, or None if any is neither 0 nor 1."""
    data, empty = cells.data, cells.empty()
    if data.dtype == np.bool_:
        ones = data
    elif data.dtype.kind != "f" and 0 <= np.bitwise_or.reduce(data, axis=None) <= 1:
        ones = data.view(np.bool_) if data.itemsize == 1 else data.astype(np.bool_)
    else:
        ones = data == 1
        proper = ones | (data == 0)
        if not (proper if empty is None else proper | empty).all():
            return None
    return ones if empty is None else _emptied(ones.view(np.int8), empty, empty_state)


def _emptied(found: NDArray[Any], empty: Flags, empty_state: int) -> NDArray[Any]:
    """The states with those of empty cells replaced. Arithmetic is far quicker here than selection."""
    replaced: NDArray[Any] = found + (empty_state - found) * empty
    return replaced


def _interval_states(cells: Numbers, column: Column) -> NDArray[Any]:
    """The states of numbers in a numeric column."""
    data = cells.data.view(np.uint8) if cells.data.dtype == np.bool_ else cells.data
    found = spans_of(column, data)
    if column.integer and data.dtype.kind == "f":
        found[(data != np.floor(data)) | np.isinf(data)] = UNREADABLE
    empty = cells.empty()
    return found if empty is None else _emptied(found, empty, empty_state(column))


def _states_by_value(
    cells: Coded,
    reader: CellReader,
    batch: Batch,
    numbers: Floats | None = None,
    is_valued: bool = False,
    intervals: bool = False,
) -> NDArray[Any]:
    """The states of any cells, found once for each distinct value.

    `numbers` has those of a numeric column's values that are read already. If it `is_valued`, the rest are filled in.
    """
    column, reasons = reader.column, {}
    if numbers is None:
        found, unread = np.full(len(cells.values), UNKNOWN, state_type(column)), list(range(len(cells.values)))
    else:
        found, is_unread = _interval_states(Numbers(numbers), column), np.isnan(numbers)
        if is_unread.any():
            is_unread &= np.bincount(cells.codes.astype(np.intp) + 1, minlength=len(numbers) + 1)[1:] > 0
        unread = np.flatnonzero(is_unread).tolist()
    for code in unread:
        try:
            found[code] = state = reader.state(value := cells.values[code])
            if is_valued and numbers is not None and state != empty_state(column):
                if (number := reader.number(value)) is None:  # It is an interval, which has no one value.
                    found[code] = state if intervals else UNREADABLE
                else:
                    numbers[code] = float(str(number))  # Too long a whole number becomes infinite.
        except UnreadableError:
            found[code] = UNREADABLE
        except DataError as reason:
            found[code], reasons[code] = UNKNOWN, reason
    if reasons and len(rows := np.flatnonzero(np.isin(cells.codes, list(reasons)))):
        row, code = int(rows[0]), int(cells.codes[rows[0]])
        cell = shown(cells.values[code])
        raise DataError(f"Column {column.name!r} has {cell} in {batch.locate(row)}, which {reasons[code]}")
    if not column.blank and np.array_equal(found, np.arange(len(found))):
        return cells.codes
    return look_up(np.append(found, found.dtype.type(empty_state(column))), cells.codes)


def concatenate(parts: list[Rows]) -> Rows:
    """Batches of rows as one. Each is let go once it is copied."""
    if len(parts) == 1:
        return parts[0]
    n = end = sum(map(len, parts))
    literals: Words = np.zeros((len(parts[0].literals), n_words(n)), np.uint64)
    while parts:
        part = parts.pop()
        end -= part.n
        word, shift = divmod(end, 64)
        words = part.literals[:, : -(-part.n // 64)]
        literals[:, word : word + words.shape[1]] |= words << np.uint64(shift)
        if shift:
            following = literals[:, word + 1 : word + 1 + words.shape[1]]
            following |= words[:, : following.shape[1]] >> np.uint64(64 - shift)
    return Rows(literals, n)


def decode(rows: Rows, schema: Schema) -> pd.DataFrame:
    """Rows as a table of the user's own columns and values."""
    import pandas as pd

    from psddlogic.tables.series import assemble

    plain = schema.is_boolean and not any(column.labels for column in schema.columns)
    if plain and not (rows.can_be_false & rows.can_be_true).any():
        return pd.DataFrame(unpack(rows.can_be_true, rows.n).T, columns=list(schema.names), copy=False)
    columns = [decode_column(column, schema.unpack(rows, index)) for index, column in enumerate(schema.columns)]
    return assemble(schema.names, columns, rows.n)


def decode_column(column: Column, states: NDArray[Any]) -> Any:
    """Some states of a column as an array of the user's own values."""
    from psddlogic.tables.series import from_objects

    if column.is_plain_boolean and not column.labels and _lowest(states) >= 0:
        return states.astype(np.bool_)
    occurring, which = occurring_states(states.astype(np.intp))
    # Only the values that occur decide the type, so a column without OTHER is plain text.
    return from_objects([value_of(column, state) for state in occurring or [0]]).array.take(which)
