"""The cheapest change that makes each invalid row of a table valid."""

from __future__ import annotations

from collections.abc import Container, Iterator
from functools import cache, partial, reduce
from itertools import repeat
from operator import add, itemgetter
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Indices, Offsets
from psddlogic.checking.reports.output import Lines, place, printable
from psddlogic.checking.reports.violations import cell_text, plain
from psddlogic.checking.verdicts import RowChecker, broken_rules
from psddlogic.circuits.rows import Rows
from psddlogic.columns.column import Column
from psddlogic.columns.misspelling import Vocabulary
from psddlogic.columns.parsing import as_text
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import listing, plural
from psddlogic.logic.state_text import describe
from psddlogic.logic.text import quote_name
from psddlogic.repair.cheapest import Prices, Repaired, cheapest_rows, excuses_blanks, write_targets
from psddlogic.repair.damage import Damage
from psddlogic.tables.editing import differences, edit
from psddlogic.tables.encoding import Piece
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table

_SHOWN = 10


class Change(NamedTuple):
    """One changed cell. `allowed` describes the values that would do, where a missing cell took its place."""

    row: int
    column: str
    old: Any
    new: Any
    allowed: str | None


class RepairedBatch(NamedTuple):
    """A batch after repair, with its changes, the rows that have no repair, and the reasons for the first of those."""

    batch: Batch
    changes: list[Change]
    unrepaired: list[int]
    reasons: list[str]


class RepairSummary:
    """What the repair of a table has done so far, in bounded memory."""

    def __init__(self, table: Table) -> None:
        self.rows = self.repaired = self.unrepaired = self.changed = self.emptied = 0
        self._changes: list[tuple[int | None, Change]] = []
        self._unrepaired: list[tuple[int, int | None, str]] = []
        self._change_lines, self._unrepaired_lines = Lines(table), Lines(table)

    def add(self, repaired_batch: RepairedBatch) -> None:
        """Count one more batch."""
        batch, changes, unrepaired, reasons = repaired_batch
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


class TieBreaker(Protocol):
    """What chooses among equally cheap repairs. `models/preference.py` does it with a model."""

    def evidence(self, batch: Batch) -> Rows:
        """A batch's rows, over the columns that it needs."""

    def improved(self, evidence: Rows, rows: Rows, targets: Rows) -> Rows:
        """For each invalid row, a valid one that it prefers to the target and that costs no more."""


class Repairer:
    """Repairs tables batch by batch, under one set of rules and options."""

    def __init__(
        self, compiled: CompiledRules, prices: Prices, priced: Container[str], preference: TieBreaker | None
    ) -> None:
        """`priced` has the folded names of the columns that the user gave a cost."""
        self._compiled, self._checker, self._prices = compiled, RowChecker(compiled), prices
        self._priced, self._preference = priced, preference
        self._vocabularies: dict[str, Vocabulary] = {}

    def batches(self, table: Table) -> Iterator[RepairedBatch]:
        """Each batch after repair, with rows counted from the start of the table.

        After the last, it raises if the changes suggest that a rule is wrong, and not the data.
        """
        offset, damage = 0, None
        for repaired_batch, more in map_batches(table, self._mend):
            changes = (
                [Change(change.row + offset, *change[1:]) for change in repaired_batch.changes]
                if offset
                else repaired_batch.changes
            )
            yield repaired_batch._replace(
                changes=changes, unrepaired=[row + offset for row in repaired_batch.unrepaired]
            )
            offset, damage = offset + repaired_batch.batch.n, more if damage is None else damage + more
        if damage is not None:
            advice = "Nothing was changed. Correct the rule or, to repair these rows anyway, give the column a cost."
            damage.refuse(self._checker.book.needed, advice, self._priced)

    def _mend(self, batch: Batch) -> tuple[RepairedBatch, Damage]:
        evidence = self._preference and cache(partial(self._preference.evidence, batch))
        found: dict[Column, list[_Edit]] = {}
        unrepaired, reasons, damages = list[int](), list[str](), []
        for piece in self._checker.book.encode(batch):
            verdicts = self._checker.decide(piece.rows)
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
            damages.append(Damage.of(self._checker.book, piece, verdicts, changed))
        joined = {column: _Edit(*map(np.concatenate, zip(*parts, strict=True))) for column, parts in found.items()}
        edited, changes = edit(batch, {column: (at, new) for column, (at, new, _) in joined.items()}), list[Change]()
        for column, (at, _, allowed) in joined.items():
            name = batch.names[batch.find([column.name])[0]]
            changes += map(Change, at.tolist(), repeat(name), batch.values(name, at), edited.values(name, at), allowed)
        return RepairedBatch(edited, sorted(changes, key=itemgetter(0)), unrepaired, reasons), reduce(add, damages)

    def _repaired(self, piece: Piece, evidence: Rows | None) -> Repaired:
        """Invalid rows after their cheapest repair. `evidence` is the same rows as the model reads them."""
        compiled, prices, rows = self._compiled, self._prices, piece.rows
        unreadable = {compiled.schema.index(name): flags for name, flags in piece.unreadable.items()}
        targets, unrepaired = cheapest_rows(compiled, prices, rows)
        unrepaired |= excuses_blanks(compiled, prices, rows, targets)
        for index, flags in unreadable.items():
            unrepaired |= flags & prices.locked[index]
        if self._preference is not None and evidence is not None:
            targets = self._preference.improved(evidence, rows, targets)
        if corrected := self._corrections(piece):
            respelt = compiled.schema.with_states(rows, corrected)
            others, failed = cheapest_rows(compiled, prices, respelt)
            unrepaired |= excuses_blanks(compiled, prices, respelt, others)
            better = (
                ~failed & (prices.paid(rows, respelt) > 0) & (prices.paid(rows, others) <= prices.paid(rows, targets))
            )
            targets = others.where(better & ~excuses_blanks(compiled, prices, rows, others), targets)
        return write_targets(compiled, prices, rows, targets, unrepaired, unreadable, evidence is not None)

    def _corrections(self, piece: Piece) -> dict[int, Indices]:
        """By column, the states with each near spelling of a named value read as that value."""
        found, schema = {}, self._compiled.schema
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
        schema = self._compiled.schema
        edits = differences(schema, before.rows, after.rows)
        found = {column.name: rows for column, (rows, _) in edits.items()}
        for name, flags in before.unreadable.items():
            found[name] = np.union1d(found.get(name, np.empty(0, np.int64)), np.flatnonzero(flags & ~after.unrepaired))
        for index in sorted(schema.index(name) for name, rows in found.items() if len(rows)):
            column = schema.columns[index]
            rows = found[column.name]
            new = schema.unpack(after.rows, index)[rows] if column.name in before.unreadable else edits[column][1]
            allowed = np.full(len(rows), None, object)
            if (emptied := new == UNKNOWN).any():
                distinct, inverse = np.unique(after.allowed[index][rows[emptied]], axis=0, return_inverse=True)
                texts = [describe(column, np.flatnonzero(flags).tolist()) for flags in distinct]
                allowed[emptied] = [texts[kind] for kind in inverse.ravel().tolist()]
            yield column, _Edit(positions[rows], new, allowed)

    def _reasons(self, piece: Piece) -> Iterator[str]:
        """What is wrong with each of some rows, with the empty cells in the rules that it breaks."""
        schema, formulas = self._compiled.schema, self._compiled.rules.formulas
        for row, rules in enumerate(broken_rules(self._compiled, piece.rows) if piece.rows.n else ()):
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
