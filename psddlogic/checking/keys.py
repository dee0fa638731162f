"""The rows that repeat a key, found from a 128-bit fingerprint of each row's cells."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Flags, Offsets, Words
from psddlogic.columns.parsing import as_text, is_empty, says_missing
from psddlogic.logic.schema import Schema
from psddlogic.tables.cells import Cells, Numbers
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table

Keys: TypeAlias = Mapping[str, Sequence[str]]  # The columns of each `unique` rule.

_WHOLE = re.compile(r"-?[1-9][0-9]{0,17}|0")  # As Python writes it. 007 is text.
_LONG = 1e18  # Whole numbers from here on are hashed as text.


class Fingerprints(NamedTuple):
    """The two halves of each key's fingerprint, for the rows of a batch that are `filled`: with no empty cell."""

    filled: Flags
    low: Words
    high: Words


class Repeats(NamedTuple):
    """The ascending rows that share their key with another. Those with one key have the same number in `groups`."""

    rows: Offsets
    groups: Offsets


def repeated_rows(table: Table, keys: Keys, schema: Schema | None = None) -> dict[str, Offsets]:
    """For each key, the ascending positions of all rows that share it with another.

    A word such as NA is an empty cell in the columns that `schema` has as numbers, dates or truth values.
    """
    if not keys:
        return {}
    parts = list(map_batches(table, partial(batch_fingerprints, keys, schema or Schema()), key_columns(keys)))
    return {name: find_repeats([part.pop(name) for part in parts]).rows for name in keys}


def key_columns(keys: Keys) -> list[str]:
    """The columns in any key, each once."""
    return list(dict.fromkeys(name for columns in keys.values() for name in columns))


def batch_fingerprints(keys: Keys, schema: Schema, batch: Batch) -> dict[str, Fingerprints]:
    """The fingerprints of each key in a batch."""
    names = key_columns(keys)
    columns = {
        name: _of_column(
            batch.cells(place), name in schema and schema.columns[schema.index(name)].kind != "categorical"
        )
        for name, place in zip(names, batch.find(names), strict=True)
    }
    return {name: _combined(*(columns[column] for column in key)) for name, key in keys.items()}


def find_repeats(parts: Sequence[Fingerprints]) -> Repeats:
    """The repeats among the fingerprints of consecutive batches."""
    low = np.concatenate([part.low for part in parts])
    low.sort()  # Sorting one half in place is quick, and usually shows that nothing repeats.
    if not (low[1:] == low[:-1]).any():
        return Repeats(np.empty(0, np.int64), np.empty(0, np.int64))
    np.concatenate([part.low for part in parts], out=low)
    order = low.argsort()
    low.sort()
    shared = _in_runs(low[1:] == low[:-1])
    order, low = order[shared], low[shared]
    high = np.concatenate([part.high for part in parts])[order]
    same = low[1:] == low[:-1]
    if (same & (high[1:] != high[:-1])).any():
        within = np.lexsort((high, low))
        order, high = order[within], high[within]
        same &= high[1:] == high[:-1]
    shared = _in_runs(same)
    order, groups = order[shared], np.cumsum(np.append(True, ~same))[shared]
    ascending = order.argsort()
    rows = np.flatnonzero(np.concatenate([part.filled for part in parts]))
    return Repeats(rows[order[ascending]], groups[ascending])


def _in_runs(same: Flags) -> Flags:
    """Which items equal a neighbour, given which equal the next."""
    in_runs: Flags = np.append(same, False) | np.append(False, same)
    return in_runs


def _combined(first: Fingerprints, *others: Fingerprints) -> Fingerprints:
    filled, low, high = first
    for other in others:
        # A Feistel network loses nothing, and spreads the earlier cells over all 128 bits before the next joins them.
        for _ in range(2):
            high = high ^ _mixed(low)
            low = low ^ _mixed(high)
        filled, low, high = filled & other.filled, low ^ other.low, high ^ other.high
    return Fingerprints(filled, low[filled], high[filled])


def _mixed(words: Words) -> Words:
    """One step of the generator SplitMix64."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ words >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(words ^ words >> 31, np.uint64)


def _of_column(cells: Cells, is_typed: bool) -> Fingerprints:
    """The fingerprint of every cell, empty or not. A short whole number is its own, so most keys need no hashing."""
    if isinstance(cells, Numbers):
        empty = cells.empty()
        filled = np.ones(len(cells.data), np.bool_) if empty is None else ~empty
        data = cells.data if empty is None else np.where(empty, False, cells.data)
        if (
            float(data.min(initial=0)) > -_LONG
            and float(data.max(initial=0)) < _LONG
            and (data.dtype.kind != "f" or (data == np.floor(data)).all())
        ):
            return Fingerprints(filled, *_of_whole(data))
    codes, values = cells.coded()
    if is_typed:
        values = [None if _is_word(value) and says_missing(value) else value for value in values]
    # Text with no space round it, which is most, is its own spelling.
    texts = [value if type(value) is str and value == value.strip() else _spelling(value) for value in values]
    halves, is_filled = np.zeros((2, len(texts) + 1), np.uint64), np.fromiter(map(bool, [*texts, ""]), np.bool_)
    is_whole = np.fromiter(map(bool, map(_WHOLE.fullmatch, texts)), np.bool_)
    whole = np.fromiter(map(int, compress(texts, is_whole.tolist())), np.int64)
    halves[:, :-1][:, is_whole] = _of_whole(whole)
    halves[:, :-1][:, ~is_whole] = _hashed(compress(texts, (~is_whole).tolist()))
    return Fingerprints(is_filled.take(codes), halves[0].take(codes), halves[1].take(codes))


def _is_word(value: object) -> bool:
    return isinstance(value, str) and not value[-1:].isdigit()


def _of_whole(numbers: NDArray[Any]) -> tuple[Words, Words]:
    return numbers.astype(np.int64).view(np.uint64), np.zeros(len(numbers), np.uint64)


def _hashed(texts: Iterable[str]) -> Words:
    from hashlib import blake2s  # Loading OpenSSL would slow every short check.

    digests = [blake2s(text.encode("utf-8", "surrogatepass")).digest() for text in texts]
    return np.frombuffer(b"".join(digests), "<u8").reshape(-1, 4)[:, :2].T


def _spelling(value: Any) -> str:
    """Text that is the same for equal values of different types, and empty for an empty cell."""
    if is_empty(value):
        return ""
    if isinstance(value, bool | np.bool_) or (isinstance(value, float | np.floating) and value.is_integer()):
        return str(int(value))
    if isinstance(value, float | np.floating | Decimal):  # By their digits, so that 0.1 equals 0.1.
        text = f"{Decimal(str(value)) or Decimal(0):f}"
        return text.rstrip("0").removesuffix(".") if "." in text else text
    if isinstance(value, datetime.datetime) and value.tzinfo:
        value = value.astimezone(datetime.UTC)
    return as_text(value)
