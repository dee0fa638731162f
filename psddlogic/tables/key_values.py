"""A column's cells as keys: equal exactly where the column's kind says that the cells are."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.columns.cells import Cells, Coded, Numbers, Stored, filled_flags, from_list, to_arrow, to_numpy
from psddlogic.columns.column import Column
from psddlogic.columns.kinds.base import TICKS, Quantity
from psddlogic.columns.parsing import as_text, without_rounding
from psddlogic.errors import DataError
from psddlogic.tables.table import Batch
from psddlogic.tables.typed import read_column

_WHOLE = r"-?[1-9]\d{0,17}|0"  # As Python writes it. 007 is text.
_LONG = 1e18  # Whole numbers from here on are text.
_FIRST_TEXT = np.iinfo(np.int64).min  # Texts are numbered from here, far below any whole number.
# Text whose key may be other than itself in lower case: a number, time or truth value, or no plain ASCII.
_SPECIAL = (
    r"(?is)[-+]?[1-9.,][\d.,' ]*(?:e[-+]?\d+)?|[-+]?0(?:[.,]\d*)?|true|false|\".*|-?\d+ days .*"
    r"|\d{4}-\d\d-\d\d[T ].*|.*(?:[^ -~]|  ).*"
)
_MOST_HASHED = 1 << 22  # Texts that are told apart at a time, which bounds the size of Arrow's hash table.


class KeyValues(NamedTuple):
    """The keys of a batch's cells. Each is a whole number, or if it `is_text`, the position of its text in `texts`.

    Those are a list or an Arrow array, and may repeat.
    """

    is_filled: Flags
    numbers: Offsets
    is_text: Flags
    texts: Any = ()


def key_values(batch: Batch, position: int, column: Column) -> KeyValues:
    """The keys of a column of a batch. A missing or unreadable cell has none."""
    typed = read_column(batch, position, column, is_valued=True)
    cells, quantity, is_none = typed._cells, typed.reader.quantity, np.zeros(batch.n, np.bool_)
    if isinstance(cells, Stored) and not cells.is_text:  # Ticks of a date, time or duration.
        ticks = to_numpy(cells.array.view(f"int{cells.array.type.bit_width}"))
        return KeyValues(filled_flags(cells), ticks.astype(np.int64), is_none)
    if typed.values is None:
        return _keys(cells, typed.reader.text.key, "exact" if column.declared.exact else "folded")
    numbers = typed.values.numbers
    if column.kind == "numeric" and quantity.scale == "number":
        keys = _keys(cells, partial(_number_key, quantity), None)
        return keys._replace(is_filled=keys.is_filled & ~np.isnan(numbers))
    instants = numbers if typed.values.offsets is None else numbers - np.nan_to_num(typed.values.offsets)
    return KeyValues(~np.isnan(numbers), np.rint(np.nan_to_num(instants) * TICKS["us"]).astype(np.int64), is_none)


def _number_key(kind: Quantity, cell: object) -> Hashable:
    with suppress(DataError):
        return without_rounding(kind.read(cell) or 0)
    return 0


def _keys(cells: Cells, key: Callable[[object], Hashable], plain_text: str | None) -> KeyValues:
    """The keys of any cells. Arrow finds those of whole numbers, and of plain text that is "exact" or "folded"."""
    is_filled, is_text = filled_flags(cells), np.zeros(cells.n, np.bool_)
    if isinstance(cells, Numbers):
        data = np.where(is_filled, cells.data, False)
        is_short = float(data.min(initial=0)) > -_LONG and float(data.max(initial=0)) < _LONG
        if is_short and (data.dtype.kind != "f" or (data == np.floor(data)).all()):
            return KeyValues(is_filled, data.astype(np.int64), is_text)
    if not isinstance(cells, Stored) or cells.repeats():
        return _keys_by_value(cells.coded(), key, is_filled)
    import pyarrow as pa
    import pyarrow.compute as pc

    numbers = np.arange(cells.n)
    is_special = cells.matching(_SPECIAL) if plain_text else is_filled.copy()
    if plain_text == "exact":
        is_special |= to_numpy(pc.binary_length(cells.text)) != to_numpy(pc.binary_length(cells.trimmed))
    rows = np.flatnonzero(is_special & is_filled)
    special = cells.take(rows)
    is_whole = special.matching(_WHOLE) & (plain_text != "exact")
    numbers[rows[is_whole]] = to_numpy(special.take(is_whole).trimmed.cast("int64"))
    is_text = is_filled & ~is_special
    plain = cells.trimmed if is_text.all() else cells.take(is_text).trimmed
    numbers[is_text] = np.arange(len(plain))
    rows = rows[~is_whole]
    others = _keys_by_value(special.take(~is_whole).coded(), key, is_filled[rows])
    numbers[rows], is_text[rows] = others.numbers + len(plain) * others.is_text, others.is_text
    plain = (plain if plain_text == "exact" else pc.ascii_lower(plain)).cast("large_string")
    return KeyValues(is_filled, numbers, is_text, pa.concat_arrays([plain, to_arrow(others.texts)]))


def _keys_by_value(cells: Coded, key: Callable[[object], Hashable], is_filled: Flags) -> KeyValues:
    texts = [spelt if isinstance(spelt := key(value), str) else as_text(spelt) for value in cells.values]
    is_whole = re.compile(_WHOLE, re.ASCII).fullmatch
    is_text = np.array([not is_whole(text) for text in texts], np.bool_)
    numbers = np.array([code if is_text[code] else int(text) for code, text in enumerate(texts)], np.int64)
    return KeyValues(is_filled, cells.spread(numbers, 0), cells.spread(is_text, False), texts)


def joined_keys(parts: list[KeyValues]) -> tuple[Flags, Offsets]:
    """For the consecutive batches of a column, which cells have a key, and a number that is the same for equal keys."""
    codes, start = _text_codes([part.texts for part in parts]), 0
    for part in parts:
        part.numbers[part.is_text] = _FIRST_TEXT + codes[start + part.numbers[part.is_text]]
        start += len(part.texts)
    return np.concatenate([part.is_filled for part in parts]), np.concatenate([part.numbers for part in parts])


def _text_codes(parts: Sequence[Any]) -> Offsets:
    """A code for each of the texts in some lists or Arrow arrays, end to end."""
    if all(isinstance(part, list | tuple) for part in parts):  # Loading Arrow would slow a short check.
        return from_list([text for part in parts for text in part]).codes.astype(np.int64)
    import pyarrow as pa
    import pyarrow.compute as pc

    arrays = [part if isinstance(part, pa.Array) else to_arrow(list(part)) for part in parts]
    texts = pa.chunked_array(arrays).cast("large_binary")
    n_groups = len(texts) // _MOST_HASHED + 1
    if n_groups == 1:
        return _codes_of(texts)
    groups = _codes_of(pc.binary_slice(texts, -3, 2**31)) % n_groups  # Equal texts end alike.
    codes = np.empty(len(texts), np.int64)
    for group in range(n_groups):
        is_member = groups == group
        codes[is_member] = _codes_of(texts.filter(to_arrow(is_member).cast("bool"))) * n_groups + group
    return codes


def _codes_of(texts: Any) -> Offsets:
    chunks = texts.dictionary_encode().chunks
    return np.concatenate([np.empty(0, np.int64), *(to_numpy(chunk.indices) for chunk in chunks)])
