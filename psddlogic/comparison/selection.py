"""Which columns of two tables are compared, and as what."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from psddlogic.columns.column import Column
from psddlogic.comparison.wording import ONLY_REAL
from psddlogic.errors import DataError, TooLargeError, listing, option
from psddlogic.logic.schema import Schema
from psddlogic.tables.conversion import as_table
from psddlogic.tables.inference import choose_columns, infer_schema
from psddlogic.tables.io.source import DataFile, open_table
from psddlogic.tables.memory import UNNAMED_INDEX
from psddlogic.tables.table import Table

MOST_COLUMNS = 200  # Time and memory rise with the number of pairs, which is then 19,900.


class Selection(NamedTuple):
    """The real, synthetic and any held-out table, the compared columns as each names them, and why others are not."""

    tables: list[Table]
    columns: list[tuple[Column, ...]]
    left_out: dict[str, str]


def select_columns(
    real_data: object, synthetic_data: object, names: Sequence[str] | None, holdout_data: object
) -> Selection:
    """The columns that both tables have, or those named, less any that `learn` would leave out of the real one."""
    sources = [_source(real_data), _source(synthetic_data)]
    # Each file's header is the line that names the other's columns.
    real = _open(sources[0], names or _names(_open(sources[1], ())))
    synthetic = _open(sources[1], names or _names(real))
    wanted = _names(real) if names is None else [real.names[place] for place in real.find(names)]
    matched = wanted if names else synthetic.matches(wanted)
    shared = [name for name in wanted if name in matched]
    if not shared:
        raise DataError(
            f"There are no columns to compare. The real table has {listing(map(repr, wanted)) or 'none'}, and the "
            f"synthetic one has {listing(map(repr, synthetic.names)) or 'none'}.{real.header_advice([])}"
        )
    theirs = {name: synthetic.names[place] for name, place in zip(shared, synthetic.find(shared), strict=True)}
    _require_rows(real, "real")
    _require_rows(synthetic, "synthetic")
    described = choose_columns(real, Schema(), shared, ())
    inferred = infer_schema(real, described)
    own_names = {each.column.name: real.names[position] for position, each in described.items()}
    left_out = {own_names[name]: reason for name, reason in inferred.left_out.items()}
    kept = [name for name in shared if name not in left_out]
    columns = [
        # A date's density has its zone.
        Column(column.name, column.kind, scale=column.scale, density=column.density if column.scale == "date" else None)
        for column in inferred.schema.columns
    ]
    if not columns:
        reasons = listing(f"{name!r} has {reason}" for name, reason in left_out.items())
        raise DataError(f"There are no columns to compare. In the real table, {reasons}.")
    if len(columns) > MOST_COLUMNS:
        raise TooLargeError(
            f"At most {MOST_COLUMNS} columns can be compared at a time, not {len(columns):,}. "
            f"Choose some with {option('compare(columns=)')}."
        )
    if names is None:
        left_out |= {name: ONLY_REAL for name in wanted if name not in theirs}
        left_out |= {name: "only in the synthetic table" for name in _names(synthetic) if name not in theirs.values()}
    named = [tuple(columns), tuple(replace(own, name=theirs[name]) for own, name in zip(columns, kept, strict=True))]
    if holdout_data is not None:
        sources.append(_source(holdout_data))
        holdout = _open(sources[2], kept)
        if absent := [name for name in kept if name not in holdout.matches(kept)]:
            raise DataError(
                f"The holdout needs every compared column, but {label(holdout, 'held-out')} lacks "
                f"{listing(map(repr, absent))}. Choose the others with {option('compare(columns=)')}."
            )
        _require_rows(holdout, "held-out")
        places = zip(columns, holdout.find(kept), strict=True)
        named.append(tuple(replace(column, name=holdout.names[place]) for column, place in places))
    tables = [open_table(data, Schema(own), numbered=True) for data, own in zip(sources, named, strict=True)]
    return Selection(tables, named, left_out)


def label(table: Table, role: str) -> str:
    """What a report calls a table: its file, or else its role."""
    return f"the {role} table" if table.label == Table.label else table.label


def _source(data: object) -> object:
    return data if isinstance(data, str | os.PathLike | DataFile | Table) else as_table(data)


def _require_rows(table: Table, role: str) -> None:
    if not any(batch.n for batch in table.batches()):
        raise DataError(f"There is nothing to compare: {label(table, role)} has no rows.")


def _open(data: object, names: Sequence[str]) -> Table:
    return open_table(data, Schema(tuple(map(Column, names))), numbered=True, quiet=True)


def _names(table: Table) -> list[str]:
    """The names, without those of an index that pandas saved."""
    return [name for name in dict.fromkeys(table.names) if name.strip() and not name.startswith(UNNAMED_INDEX)]
