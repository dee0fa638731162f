"""The cheapest change that makes each invalid row of a table valid."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from psddlogic.arguments import Variable, name_of, real_number
from psddlogic.arrays import UNKNOWN, Floats
from psddlogic.checking.cheapest import Prices, allowed_states, cheapest_rows
from psddlogic.checking.output import Lines, place, printable
from psddlogic.checking.states import describe
from psddlogic.checking.verdicts import Judge
from psddlogic.checking.violations import cell_text, plain
from psddlogic.circuits.rows import Rows
from psddlogic.errors import ArgumentError, UnknownVariableError, plural, suggestion
from psddlogic.logic.text import quote_name
from psddlogic.tables.editing import Edits, differences, edit
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.source import open_table
from psddlogic.tables.spelling import fold
from psddlogic.tables.table import Batch, Table

if TYPE_CHECKING:
    from psddlogic.constraints import Constraints
    from psddlogic.models.model import Model

_SHOWN = 10
_WIDEST_RATIO = 1e100


class Change(NamedTuple):
    """One changed cell. `allowed` describes the values that would do, where a missing cell took its place."""

    row: int
    column: str
    old: Any
    new: Any
    allowed: str | None


class Mended(NamedTuple):
    """A batch after repair, with its changes and the rows that have no repair."""

    batch: Batch
    changes: list[Change]
    unrepaired: list[int]


class Account:
    """What the repair of a table has done so far, in bounded memory."""

    def __init__(self, table: Table) -> None:
        self.rows = self.repaired = self.unrepaired = self.changed = self.emptied = 0
        self._changes: list[tuple[int | None, Change]] = []
        self._unrepaired: list[tuple[int, int | None]] = []
        self._change_lines, self._unrepaired_lines = Lines(table), Lines(table)

    def add(self, mended: Mended) -> None:
        """Count one more batch."""
        batch, changes, unrepaired = mended
        self.rows += batch.n
        self.repaired += len({change.row for change in changes})
        self.unrepaired += len(unrepaired)
        self.changed += len(changes)
        self.emptied += sum(change.new is None for change in changes)
        for change in changes[: _SHOWN - len(self._changes)]:
            self._changes.append((self._change_lines(change.row), change))
        for row in unrepaired[: _SHOWN - len(self._unrepaired)]:
            self._unrepaired.append((row, self._unrepaired_lines(row)))

    def to_dict(self) -> dict[str, Any]:
        """The counts and the first changes, as plain values."""
        return {
            "ok": not self.unrepaired,
            "rows": self.rows,
            "repaired": self.repaired,
            "unrepaired": self.unrepaired,
            "changes": self.changed,
            "emptied": self.emptied,
            "first_changes": [
                {**change._asdict(), "old": plain(change.old), "new": plain(change.new), "line": line}
                for line, change in self._changes
            ],
            "first_unrepaired": [{"row": row, "line": line} for row, line in self._unrepaired],
        }

    def text(self, complete: str) -> str:
        """The counts and the first changes. `complete` names the way to see the rest."""
        emptied = f", {self.emptied:,} of them emptied" if self.emptied else ""
        lines = [
            f"Repaired {self.repaired:,} of {plural(self.rows, 'row')} by changing "
            f"{plural(self.changed, 'cell')}{emptied}."
        ]
        for line, (row, column, old, new, allowed) in self._changes:
            change = f"{quote_name(column)}: {cell_text(plain(old))} -> {cell_text(plain(new))}"
            lines.append(
                f"    {place(row, line)}: {change}" + (f" (allowed: {printable(allowed, 120)})" if allowed else "")
            )
        if self.changed > _SHOWN:
            lines.append(f"    and {self.changed - _SHOWN:,} more. {complete} lists them all.")
        if self.unrepaired:
            named = ", ".join(place(row, line) for row, line in self._unrepaired)
            lines.append(
                f"Left {plural(self.unrepaired, 'invalid row')} alone, because any repair would change a "
                f"locked column or invent a value: {named}{', ...' * (self.unrepaired > _SHOWN)}"
            )
        return "\n".join(map(printable, lines))


class Repair:
    """A repaired table.

    Attributes:
        data: The table, in which only the cells in `changes` differ.
        changes: Each changed cell's `row` (a position from 0), `column`, `old` and `new` values, and where it
            became missing, the values that are `allowed` there.
        unrepaired: The positions of the invalid rows that have no repair, and were left alone.
    """

    def __init__(self, table: Table, batches: Iterable[Mended]) -> None:
        import pandas as pd

        from psddlogic.tables.frames import gather

        account, edited, changes = Account(table), [], []
        self.unrepaired: list[int] = []
        for mended in batches:
            account.add(mended)
            edited.append(mended.batch)
            changes += mended.changes
            self.unrepaired += mended.unrepaired
        self.data = gather(table, edited)
        self.changes = pd.DataFrame(changes, columns=list(Change._fields), dtype=object).astype({"row": np.int64})
        self._text = account.text(".changes")

    @property
    def ok(self) -> bool:
        """Whether no invalid row is left."""
        return not self.unrepaired

    def __repr__(self) -> str:
        return self._text


class Repairer:
    """Repairs tables batch by batch, under one set of rules and options."""

    def __init__(
        self,
        constraints: Constraints,
        table: Table,
        model: Model | None,
        costs: Mapping[Any, float] | None,
        locked: Iterable[Variable],
        blank: bool,
        approximate: bool,
    ) -> None:
        if not isinstance(blank, bool | np.bool_):
            raise ArgumentError(f"blank must be True or False, not {blank!r}.")
        self._constraints, self._judge = constraints, Judge(constraints)
        self._prices = Prices(constraints.schema, _costs(constraints, table, costs, locked), blank)
        self._preference = None
        if model is not None:
            from psddlogic.repairing.preference import Preference

            self._preference = Preference(constraints, self._prices, model, approximate)

    def batches(self, table: Table) -> Iterator[Mended]:
        """Each batch after repair, with rows counted from the start of the table."""
        offset = 0
        for batch, changes, unrepaired in map_batches(table, self._mend):
            changes = [Change(change.row + offset, *change[1:]) for change in changes] if offset else changes
            yield Mended(batch, changes, [row + offset for row in unrepaired])
            offset += batch.n

    def _mend(self, batch: Batch) -> Mended:
        rows = self._judge.book.encode(batch)
        invalid = self._judge.decide(rows).invalid
        if not invalid.any():
            return Mended(edit(batch, {}), [], [])
        positions, before = np.flatnonzero(invalid), rows.take(invalid)
        targets, costs = cheapest_rows(self._constraints, self._prices, before)
        if self._preference is not None:
            targets = self._preference.improved(batch, invalid, before, targets, costs)
        after = self._prices.applied(before, targets)
        found = differences(self._constraints.schema, before, after)
        edits: Edits = {column: (positions[changed], states) for column, (changed, states) in found.items()}
        edited, changes = edit(batch, edits), list[Change]()
        for column, (changed, states) in found.items():
            name, at = batch.names[batch.find([column.name])[0]], positions[changed]
            allowed = np.full(len(changed), None, object)
            if (emptied := states == UNKNOWN).any():
                allowed[emptied] = self._allowed(column.name, after.take(changed[emptied]))
            changes += map(Change, at.tolist(), repeat(name), batch.values(name, at), edited.values(name, at), allowed)
        return Mended(edited, sorted(changes, key=itemgetter(0)), positions[np.isinf(costs)].tolist())

    def _allowed(self, name: str, rows: Rows) -> list[str]:
        schema = self._constraints.schema
        index = schema.index(name)
        distinct, inverse = np.unique(allowed_states(self._constraints, rows, index), axis=0, return_inverse=True)
        texts = [describe(schema.columns[index], np.flatnonzero(flags).tolist()) for flags in distinct]
        return [texts[kind] for kind in inverse.ravel().tolist()]


def repair(
    constraints: Constraints,
    data: Any,
    *,
    model: Model | None = None,
    costs: Mapping[Any, float] | None = None,
    locked: Iterable[Variable] = (),
    blank: bool = False,
    approximate: bool = False,
) -> Repair:
    """The table with the cheapest change made to each invalid row. See `Constraints.repair`."""
    table = open_table(data, constraints.schema, order=constraints.order)
    repairer = Repairer(constraints, table, model, costs, locked, blank, approximate)
    return Repair(table, repairer.batches(table))


def _costs(
    constraints: Constraints, table: Table, costs: Mapping[Any, float] | None, locked: Iterable[Variable]
) -> Floats:
    """The cost of changing each variable, which is infinite if it is locked."""
    if costs is not None and not hasattr(costs, "items"):
        raise ArgumentError(f"costs must be a dict from column to number, not {type(costs).__name__}.")
    if isinstance(locked, str) or not isinstance(locked, Iterable):
        locked = [] if locked is None else [locked]
    names = constraints.variables
    result = np.ones(len(names))
    for key, cost in (*(() if costs is None else costs.items()), *((key, math.inf) for key in locked)):
        name = name_of(key)
        if not (isinstance(cost, float) and cost == math.inf):
            cost = real_number(f"The cost of {name!r}", cost)
        if name in names:
            result[names.index(name)] = cost
        elif name in table.names:  # The data may spell a variable in its own way. No other column ever changes.
            result[[fold(variable) == fold(name) for variable in names]] = cost
        else:
            raise UnknownVariableError(f"There is no column {name!r}.{suggestion(name, [*table.names, *names])}")
    paid = result[(result > 0) & (result < math.inf)]
    if len(paid) and paid.max() / _WIDEST_RATIO > paid.min():
        raise ArgumentError(f"Costs from {paid.min():g} to {paid.max():g} are too far apart. Lock a column instead.")
    return result
