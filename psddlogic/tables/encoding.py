"""Between the user's tables and packed rows of bits.

Each cell first becomes a state: the number of its truth value, category or interval. The schema then packs the states.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import BLOCK_ROWS, UNKNOWN, Bits, Flags, Offsets, Words
from psddlogic.circuits.rows import Rows, n_words, unpack
from psddlogic.columns.cells import Numbers
from psddlogic.columns.column import Column
from psddlogic.columns.values import expectation, value_of
from psddlogic.errors import DataError
from psddlogic.logic.schema import Schema
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import ABSENT, Batch, Table
from psddlogic.tables.typed import (
    UNREADABLE,
    TypedColumn,
    boolean_states,
    cell_in_message,
    read_column,
    with_shared_codes,
)
from psddlogic.tables.values import ValuedRows

if TYPE_CHECKING:
    import pandas as pd


_CACHED_BYTES = 1 << 19  # Converted at a time: little enough to stay in the processor's cache between passes.
_PIECE_BITS = 1 << 27  # The packed rows of one piece take 16 MB.


class Piece(NamedTuple):
    """The rows of a batch from `start` on, packed. An unreadable cell is packed as a missing one.

    By name, `unreadable` flags such cells in the columns that have any. `columns` has those columns, all that take
    more than one bit, and those whose values the rows carry.
    """

    rows: Rows
    start: int
    columns: dict[str, TypedColumn]
    unreadable: dict[str, Flags]

    def any_unreadable(self) -> Flags:
        """Which rows have an unreadable cell."""
        return reduce(np.logical_or, self.unreadable.values(), np.zeros(self.rows.n, np.bool_))

    def encoded(self) -> Encoded:
        """The rows, and of the cells only the unreadable ones."""
        faults = [(np.flatnonzero(flags), self.columns[name].take(flags)) for name, flags in self.unreadable.items()]
        return Encoded(self.rows, faults)

    def take(self, which: Flags | Offsets) -> Piece:
        """A copy of some rows."""
        columns = {name: typed.take(which) for name, typed in self.columns.items()}
        unreadable = {name: flags[which] for name, flags in self.unreadable.items()}
        return Piece(self.rows.take(which), self.start, columns, unreadable)


class Encoded(NamedTuple):
    """Packed rows. For a column with unreadable cells, `unreadable` has their rows and the cells themselves."""

    rows: Rows
    unreadable: list[tuple[Offsets, TypedColumn]]

    def any_unreadable(self) -> Flags:
        """Which rows have an unreadable cell."""
        flags = np.zeros(self.rows.n, np.bool_)
        for rows, _ in self.unreadable:
            flags[rows] = True
        return flags

    def faults(self, row: int) -> Iterator[str]:
        """Each unreadable cell of a row, with what it should have been."""
        for rows, typed in self.unreadable:
            for cell in typed.shown(np.flatnonzero(rows == row)):
                yield f"{typed.column.name!r} has {cell_in_message(cell)}, which is not {expectation(typed.column)}"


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
    return _joined(piece.encoded() for piece in encode_pieces(batch, schema))


def _joined(parts: Iterable[Encoded]) -> Encoded:
    rows, unreadable, n = [], [], 0
    for part in parts:
        rows.append(part.rows)
        unreadable += [(n + positions, typed) for positions, typed in part.unreadable]
        n += part.rows.n
    return Encoded(concatenate(rows), unreadable)


def encode_pieces(batch: Batch, schema: Schema, valued: Collection[str] = ()) -> Iterator[Piece]:
    """A batch's rows in at least one piece. Columns of many states make pieces short, which bounds memory.

    If some columns are `valued`, the rows are `ValuedRows` with their values.
    """
    positions = batch.for_columns(schema, quiet=True).find(schema.names)
    step = batch.n
    if not schema.is_boolean:
        step = BLOCK_ROWS * (1 + _PIECE_BITS // (schema.n_literals * BLOCK_ROWS))
    elif positions and ABSENT not in positions and not valued:
        packed = _packed(batch, positions)
        if packed is not None and not any(column.empty_is_false for column in schema.columns):
            yield Piece(packed, 0, {}, {})
            return
    kept = _with_values(batch, schema, {name: positions[schema.index(name)] for name in valued})

    def read(column: Column, position: int) -> NDArray[Any]:
        typed = kept.get(column.name) or read_column(batch, position, column)
        if not column.is_plain_boolean or typed.unreadable() is not None:
            kept[column.name] = typed
        return typed.states

    states: Iterable[NDArray[Any]] = map(read, schema.columns, positions)
    if batch.n > step:  # Otherwise each column is packed while it is in the cache, and let go.
        states = list(states)
    for start in range(0, batch.n, step) if batch.n else [0]:
        part = slice(start, min(start + step, batch.n))
        rows = schema.pack((column[part] for column in states), part.stop - start)
        columns = {name: typed if batch.n <= step else typed.take(part) for name, typed in kept.items()}
        if valued:
            rows = ValuedRows(rows.literals, rows.n, {name: t.values for name, t in columns.items() if t.values})
        unreadable = {name: flags for name, typed in columns.items() if (flags := typed.unreadable()) is not None}
        yield Piece(rows, start, columns, unreadable)


def _packed(batch: Batch, positions: list[int]) -> Rows | None:
    """Boolean columns that can be packed together, without reading each."""
    if (bits := _matrix_bits(batch.matrix(positions))) is not None:
        return Rows.from_bits(bits)
    words = batch.packed(positions)
    return None if words is None else Rows.from_true(words, batch.n)


def _with_values(batch: Batch, schema: Schema, positions: dict[str, int]) -> dict[str, TypedColumn]:
    """The columns at some positions, with their values. An interval has no one value, so it is unreadable."""
    columns = {name: read_column(batch, place, schema.by_name[name], True) for name, place in positions.items()}
    for typed in columns.values():
        if typed.values and typed.column.kind == "numeric":
            is_span = (typed.states >= 0) & (typed.states <= len(typed.column.cuts))
            typed.states[is_span & np.isnan(typed.values.numbers)] = UNREADABLE
    # A time without a zone, in a column of zoned ones, is taken to be in the zone of the others in its row.
    zoned = [typed.values.offsets for typed in columns.values() if typed.values and typed.values.offsets is not None]
    for offsets in zoned:
        for other in zoned:
            np.copyto(offsets, other, where=np.isnan(offsets))
        offsets[np.isnan(offsets)] = 0
    texts = [typed for typed in columns.values() if typed.values is None]
    return columns | {typed.column.name: typed for typed in (with_shared_codes(texts, schema.codes) if texts else ())}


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
        if (truths := boolean_states(Numbers(np.asarray(part), masked), UNKNOWN)) is None:
            return None
        bits[start : start + step] = truths
    return bits


def occurring_states(states: NDArray[Any]) -> tuple[list[int], NDArray[Any]]:
    """The distinct states in ascending order, and each cell's position among them. Quicker than `np.unique`."""
    shifted = states + 1  # The least state is -1, for an empty cell.
    occurs = np.bincount(shifted) > 0
    return (np.flatnonzero(occurs) - 1).tolist(), (np.cumsum(occurs) - 1).take(shifted)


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

    if column.is_plain_boolean and not column.labels and states.min(initial=0) >= 0:
        return states.astype(np.bool_)
    occurring, which = occurring_states(states.astype(np.intp))
    values = [value_of(column, state) for state in occurring or [0]]
    if column.kind == "categorical" and len(column.categories) in (occurring or [0]):
        # Beside OTHER, numbers and intervals are text too. A column of mixed types could not be sorted or stored.
        values = [None if value is None else str(value) for value in values]
    return from_objects(values).array.take(which)
