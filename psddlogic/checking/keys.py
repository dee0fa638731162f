"""The rows that repeat a key."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from psddlogic.arrays import Flags, Offsets
from psddlogic.columns.column import Column
from psddlogic.logic.schema import Schema
from psddlogic.tables.key_values import KeyValues, joined_keys, key_values
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table

Keys: TypeAlias = Mapping[str, Sequence[str]]  # The columns of each `unique` rule.

_MIXER = 0x5851F42D4C957F2D  # A large odd number.


class Repeats(NamedTuple):
    """The ascending rows that share their key with another. Those with one key have the same number in `groups`."""

    rows: Offsets
    groups: Offsets


def repeated_rows(table: Table, keys: Keys, schema: Schema) -> dict[str, Offsets]:
    """For each key, the ascending positions of all rows that share it with another."""
    if not keys:
        return {}
    parts = list(map_batches(table, partial(batch_keys, keys, schema), key_columns(keys)))
    return {name: repeats.rows for name, repeats in find_repeats(keys, parts).items()}


def key_columns(keys: Keys) -> list[str]:
    """The columns in any key, each once."""
    return list(dict.fromkeys(name for columns in keys.values() for name in columns))


def batch_keys(keys: Keys, schema: Schema, batch: Batch) -> dict[str, KeyValues]:
    """The values of the keys' columns in a batch. A column that the schema lacks may hold anything."""
    columns = [schema.by_name.get(name) or Column(name, "categorical") for name in key_columns(keys)]
    positions = batch.find([column.name for column in columns])
    return {c.name: key_values(batch, position, c) for c, position in zip(columns, positions, strict=True)}


def find_repeats(keys: Keys, parts: Sequence[dict[str, KeyValues]]) -> dict[str, Repeats]:
    """The repeats of each key, given the values in consecutive batches. Those are let go on the way."""
    columns = {name: joined_keys([part.pop(name) for part in parts]) for name in key_columns(keys)}
    return {name: _repeats([columns[column] for column in key]) for name, key in keys.items()}


def _repeats(columns: Sequence[tuple[Flags, Offsets]]) -> Repeats:
    is_filled = np.logical_and.reduce([flags for flags, _ in columns])
    mixed = columns[0][1][is_filled]
    for _, numbers in columns[1:]:
        mixed = mixed * _MIXER + numbers[is_filled]
    # Sorting one number for each row is quick, and usually shows that few rows can repeat.
    ordered = np.sort(mixed)
    shared = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    rows = np.flatnonzero(is_filled)[np.isin(mixed, shared)] if len(shared) else np.empty(0, np.int64)
    rows = rows[np.lexsort([numbers[rows] for _, numbers in columns])]
    is_new = np.ones(len(rows), np.bool_)
    is_new[1:] = np.logical_or.reduce([numbers[rows[1:]] != numbers[rows[:-1]] for _, numbers in columns])
    groups = np.cumsum(is_new, dtype=np.int64)
    repeated = np.flatnonzero(np.bincount(groups)[groups] > 1)
    repeated = repeated[rows[repeated].argsort()]
    return Repeats(rows[repeated], groups[repeated])
