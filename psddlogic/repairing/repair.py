"""The cheapest change that makes each invalid row of a table valid."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial, reduce
from itertools import repeat
from operator import add, itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psddlogic.arguments import Variable, name_of, real_number
from psddlogic.arrays import UNKNOWN, Floats, Indices, Offsets
from psddlogic.checking.cheapest import Prices, Repaired, cheapest_rows, excuses_blanks, select, write_targets
from psddlogic.checking.damage import Damage
from psddlogic.checking.output import Lines, place, printable
from psddlogic.checking.states import describe
from psddlogic.checking.verdicts import Judge, broken_rules
from psddlogic.checking.violations import cell_text, plain
from psddlogic.circuits.rows import Rows
from psddlogic.errors import ArgumentError, UnknownVariableError, listing, plural, suggestion
from psddlogic.logic.column import Column
from psddlogic.logic.text import quote_name
from psddlogic.misspelling import Vocabulary
from psddlogic.tables.editing import differences, edit
from psddlogic.tables.encoding import Piece, states, with_states
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.source import open_table
from psddlogic.tables.spelling import as_text, fold
from psddlogic.tables.table import Batch, Table

if TYPE_CHECKING:
    from psddlogic.constraints import Constraints
    from psddlogic.models.model import Model

_SHOWN = 10


class Change(NamedTuple):
    """One changed cell. `allowed` describes the values that would do, where a missing cell took its place."""

    row: int
    column: str
    old: Any
    new: Any
    allowed: str | None


class Mended(NamedTuple):
    """A batch after repair, with its changes, the rows that have no repair, and the reasons for the first of those."""

    batch: Batch
    changes: list[Change]
    unrepaired: list[int]
    reasons: list[str]


class Account:
    """What the repair of a table has done so far, in bounded memory."""

    def __init__(self, table: Table) -> None:
        self.rows = self.repaired = self.unrepaired = self.changed = self.emptied = 0
        self._changes: list[tuple[int | None, Change]] = []
        self._unrepaired: list[tuple[int, int | None, str]] = []
        self._change_lines, self._unrepaired_lines = Lines(table), Lines(table)

    def add(self, mended: Mended) -> None:
        """Count one more batch."""
        batch, changes, unrepaired, reasons = mended
        self.rows += batch.n
        self.repaired += len({change.row for change in changes})
        self.unrepaired += len(unrepaired)
        self.changed += len(changes)
        self.emptied += sum(change.new is None for change in changes)
        for change in changes[: _SHOWN - len(self._changes)]:
            self._changes.append((self._change_lines(change.row), change))
        for row, reason in zip(unrepaired[: _SHOWN - len(self._unrepaired)], reasons, strict=False):
            self._unrepaired.append((row, self._unrepaired_lines(row), reason))

    def close(self) -> None:
        """Let go of the table's file."""
        self._change_lines.close()
        self._unrepaired_lines.close()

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
            "first_unrepaired": [{"row": row, "line": line} for row, line, _ in self._unrepaired],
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
            lines.append(
                f"Left {plural(self.unrepaired, 'invalid row')} alone, because any repair would change a locked "
                "column, invent a value, or change an answer to excuse an empty cell:"
            )
            lines += [f"    {place(row, line)}: {printable(reason, 200)}" for row, line, reason in self._unrepaired]
            if self.unrepaired > _SHOWN:
                lines.append(f"    and {self.unrepaired - _SHOWN:,} more, which check lists.")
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
        self._priced = {fold(name_of(key)) for key, _ in (() if costs is None else costs.items())}
        self._vocabularies: dict[str, Vocabulary] = {}
        self._preference = None
        if model is not None:
            from psddlogic.repairing.preference import Preference

            self._preference = Preference(constraints, self._prices, model, approximate)

    def batches(self, table: Table) -> Iterator[Mended]:
        """Each batch after repair, with rows counted from the start of the table.

        After the last, it raises if the changes suggest that a rule is wrong, and not the data.
        """
        offset, damage = 0, None
        for mended, more in map_batches(table, self._mend):
            changes = (
                [Change(change.row + offset, *change[1:]) for change in mended.changes] if offset else mended.changes
            )
            yield mended._replace(changes=changes, unrepaired=[row + offset for row in mended.unrepaired])
            offset, damage = offset + mended.batch.n, more if damage is None else damage + more
        if damage is not None:
            advice = "Nothing was changed. Correct the rule or, to repair these rows anyway, give the column a cost."
            damage.refuse(self._judge.book.needed, advice, self._priced)

    def _mend(self, batch: Batch) -> tuple[Mended, Damage]:
        evidence = self._preference and cache(partial(self._preference.evidence, batch))
        found: dict[Column, list[_Edit]] = {}
        unrepaired, reasons, damages = list[int](), list[str](), []
        for piece in self._judge.book.encode(batch):
            verdicts = self._judge.decide(piece.rows)
            invalid = verdicts.invalid | piece.any_unreadable()
            changed = invalid.copy()
            if invalid.any():
                positions, before = piece.start + np.flatnonzero(invalid), piece.take(invalid)
                after = self._repaired(before, evidence().take(positions) if evidence else None)
                for column, each in self._edits(before, after, positions):
                    found.setdefault(column, []).append(each)
                changed[invalid] = ~after.unrepaired
                unrepaired += positions[after.unrepaired].tolist()
                reasons += self._reasons(before.take(np.flatnonzero(after.unrepaired)[: _SHOWN - len(reasons)]))
            damages.append(Damage.of(self._judge.book, piece, verdicts, changed))
        joined = {column: _Edit(*map(np.concatenate, zip(*parts, strict=True))) for column, parts in found.items()}
        edited, changes = edit(batch, {column: (at, new) for column, (at, new, _) in joined.items()}), list[Change]()
        for column, (at, _, allowed) in joined.items():
            name = batch.names[batch.find([column.name])[0]]
            changes += map(Change, at.tolist(), repeat(name), batch.values(name, at), edited.values(name, at), allowed)
        return Mended(edited, sorted(changes, key=itemgetter(0)), unrepaired, reasons), reduce(add, damages)

    def _repaired(self, piece: Piece, evidence: Rows | None) -> Repaired:
        """Invalid rows after their cheapest repair. `evidence` is the same rows as the model reads them."""
        constraints, prices, rows = self._constraints, self._prices, piece.rows
        unreadable = {constraints.schema.index(name): flags for name, flags in piece.unreadable.items()}
        targets, unrepaired = cheapest_rows(constraints, prices, rows)
        unrepaired |= excuses_blanks(constraints, prices, rows, targets)
        for index, flags in unreadable.items():
            unrepaired |= flags & prices.locked[index]
        if self._preference is not None and evidence is not None:
            targets = self._preference.improved(evidence, rows, targets)
        if corrected := self._corrections(piece):
            respelt = with_states(rows, constraints.schema, corrected)
            others, failed = cheapest_rows(constraints, prices, respelt)
            unrepaired |= excuses_blanks(constraints, prices, respelt, others)
            better = (
                ~failed & (prices.paid(rows, respelt) > 0) & (prices.paid(rows, others) <= prices.paid(rows, targets))
            )
            targets = select(better & ~excuses_blanks(constraints, prices, rows, others), others, targets)
        return write_targets(constraints, prices, rows, targets, unrepaired, unreadable, evidence is not None)

    def _corrections(self, piece: Piece) -> dict[int, Indices]:
        """By column, the states with each near spelling of a named value read as that value."""
        found, schema = {}, self._constraints.schema
        for name, old in piece.states.items():
            column = schema.columns[index := schema.index(name)]
            if column.categories and not self._prices.locked[index] and (other := old == len(column.categories)).any():
                cells, near = piece.cells[name].pick(np.flatnonzero(other)), cache(self._vocabulary(column).near)
                meant = [column.positions.get(near(as_text(cell)) or "", len(column.categories)) for cell in cells]
                if min(meant) < len(column.categories):
                    found[index] = old.astype(np.int32)
                    found[index][other] = meant
        return found

    def _vocabulary(self, column: Column) -> Vocabulary:
        if column.name not in self._vocabularies:
            self._vocabularies[column.name] = Vocabulary(column.categories)
        return self._vocabularies[column.name]

    def _edits(self, before: Piece, after: Repaired, positions: Offsets) -> Iterator[tuple[Column, _Edit]]:
        """The changed cells of each column."""
        schema = self._constraints.schema
        edits = differences(schema, before.rows, after.rows)
        found = {column.name: rows for column, (rows, _) in edits.items()}
        for name, flags in before.unreadable.items():
            found[name] = np.union1d(found.get(name, np.empty(0, np.int64)), np.flatnonzero(flags & ~after.unrepaired))
        for index in sorted(schema.index(name) for name, rows in found.items() if len(rows)):
            column = schema.columns[index]
            rows = found[column.name]
            new = states(after.rows, schema, index)[rows] if column.name in before.unreadable else edits[column][1]
            allowed = np.full(len(rows), None, object)
            if (emptied := new == UNKNOWN).any():
                distinct, inverse = np.unique(after.allowed[index][rows[emptied]], axis=0, return_inverse=True)
                texts = [describe(column, np.flatnonzero(flags).tolist()) for flags in distinct]
                allowed[emptied] = [texts[kind] for kind in inverse.ravel().tolist()]
            yield column, _Edit(positions[rows], new, allowed)

    def _reasons(self, piece: Piece) -> Iterator[str]:
        """What is wrong with each of some rows, with the empty cells in the rules that it breaks."""
        schema, formulas = self._constraints.schema, self._constraints.formulas
        for row, rules in enumerate(broken_rules(self._constraints, piece.rows) if piece.rows.n else ()):
            names = dict.fromkeys(name for rule in rules for name in formulas[rule].columns())
            columns = (schema.columns[schema.index(name)] for name in names)
            blanks = [c.name for c in columns if c.blank and piece.states[c.name][row] == len(c.states) - 1]
            parts = [*piece.encoded(schema).faults(row), *(f"{quote_name(name)} is empty" for name in blanks[:5])]
            yield "; ".join([*parts, *([f"it breaks {listing(map(repr, rules))}"] if rules else [])])


class _Edit(NamedTuple):
    """Some rows, their new states in one column, and the text of what is allowed where a cell is emptied."""

    rows: Offsets
    states: NDArray[Any]
    allowed: NDArray[Any]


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
    return result
