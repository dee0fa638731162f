"""What a repair has changed, and its wording."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple, TextIO

from psddlogic.checking.reports.content import Content, Grid
from psddlogic.checking.reports.output import LineNumbers, place, printable
from psddlogic.checking.reports.rendering import csv_text
from psddlogic.checking.reports.violations import cell_text, plain
from psddlogic.errors import ArgumentError, listing, option, plural
from psddlogic.logic.text import quote_name
from psddlogic.tables.table import Batch, Table

SHOWN = 10  # The changes, and the unrepaired rows, that the text lists.


class Why(IntEnum):
    """What a changed cell's new value rests on."""

    ONLY_VALUE = 0
    SPELLING = 1
    MODEL = 2
    MUST_BE_EMPTY = 3
    NOT_KNOWN = 4


WHY_TEXTS = (
    "the only valid value",
    "a near spelling",
    "the model's choice",
    "it must be empty",
    "its value is not known",
)


class Change(NamedTuple):
    """One changed cell. `allowed` describes the values that would do, where the cell was emptied for want of one."""

    row: int
    column: str
    old: Any
    new: Any
    allowed: str | None
    why: str
    or_instead: tuple[str, ...]

    def text(self) -> str:
        """The change on one line."""
        notes = [f"allowed: {printable(self.allowed, 120)}" if self.allowed else self.why]
        if self.or_instead:
            notes.append(f"or instead change {listing(map(quote_name, self.or_instead))}")
        cells = f"{cell_text(plain(self.old))} -> {cell_text(plain(self.new))}"
        return f"{quote_name(self.column)}: {cells} ({'; '.join(notes)})"


_CSV_HEADER = "row", "line", *Change._fields[1:]


class RepairedBatch(NamedTuple):
    """A batch after repair, with its changes, the rows that have no repair, and the reasons for the first of those."""

    batch: Batch
    changes: list[Change]
    unrepaired: list[int]
    reasons: list[str]


class RepairSummary(Content):
    """What the repair of a table has done. It holds only the first changes and unrepaired rows, unless `keeps_all`."""

    def __init__(self, table: Table, keeps_all: bool) -> None:
        self.title, self._keeps_all = f"Repair of {table.label}", keeps_all
        self.n_rows = self.n_repaired = self.n_unrepaired = self.n_changed = self.n_emptied = 0
        self.changes: list[Change] = []
        self.unrepaired: list[int] = []
        self._first_changes: list[tuple[int | None, Change]] = []  # Each with its line.
        self._first_unrepaired: list[tuple[int, int | None, str]] = []  # A row, its line and the reason.
        self._file = table if keeps_all and table.all_lines() is not None else None

    def counted(self, table: Table, batches: Iterable[RepairedBatch], log: TextIO | None) -> Iterator[Batch]:
        """The repaired batches, each counted as it passes. Every change is written to the `log` as CSV."""
        change_lines, unrepaired_lines = LineNumbers(table), LineNumbers(table)
        if log:
            log.write(csv_text([_CSV_HEADER]))
        for batch, changes, unrepaired, reasons in batches:
            self.n_rows += batch.n
            self.n_repaired += len({change.row for change in changes})
            self.n_unrepaired += len(unrepaired)
            self.n_changed += len(changes)
            self.n_emptied += sum(change.new is None for change in changes)
            if self._keeps_all:
                self.changes += changes
                self.unrepaired += unrepaired
            room = SHOWN - len(self._first_changes)
            located = [(change_lines(change.row), change) for change in (changes if log else changes[:room])]
            self._first_changes += located[:room]
            if log:
                log.write(csv_text((change.row, line, *change[1:]) for line, change in located))
            for row, reason in zip(unrepaired[: SHOWN - len(self._first_unrepaired)], reasons, strict=False):
                self._first_unrepaired.append((row, unrepaired_lines(row), reason))
            yield batch
        change_lines.close()
        unrepaired_lines.close()

    def require_all(self) -> None:
        """Raise if the table and its changes were not kept."""
        if not self._keeps_all:
            raise ArgumentError("A repair with an output keeps only its counts. Give changes= a file for every change.")

    def for_text(self, complete: bool) -> Iterator[str]:
        """The counts, the changes and the first unrepaired rows."""
        emptied = f", {self.n_emptied:,} of them emptied" if self.n_emptied else ""
        yield (
            f"Repaired {self.n_repaired:,} of {plural(self.n_rows, 'row')} by changing "
            f"{plural(self.n_changed, 'cell')}{emptied}."
        )
        lists_all = complete and self._keeps_all
        for line, change in self._located_changes() if lists_all else self._first_changes:
            yield f"    {place(change.row, line)}: {change.text()}"
        if self.n_changed > SHOWN and not lists_all:
            way_to_all = ".changes" if self._keeps_all else option("changes=")
            yield f"    and {self.n_changed - SHOWN:,} more. {way_to_all} lists them all."
        if self.n_unrepaired:
            yield (
                f"Left {plural(self.n_unrepaired, 'invalid row')} alone, because any repair would change a locked "
                "column or a key, invent a value, or change an answer to excuse an empty cell:"
            )
        for row, line, reason in self._first_unrepaired:
            yield f"    {place(row, line)}: {printable(reason, 200)}"
        if self.n_unrepaired > SHOWN:
            yield f"    and {self.n_unrepaired - SHOWN:,} more, which check lists."

    def for_json(self) -> dict[str, Any]:
        """The counts, and the first changes and unrepaired rows."""
        return {
            "ok": not self.n_unrepaired,
            "rows": self.n_rows,
            "repaired": self.n_repaired,
            "unrepaired": self.n_unrepaired,
            "changes": self.n_changed,
            "emptied": self.n_emptied,
            "first_changes": [
                {**change._asdict(), "old": plain(change.old), "new": plain(change.new), "line": line}
                for line, change in self._first_changes
            ],
            "first_unrepaired": [{"row": row, "line": line} for row, line, _ in self._first_unrepaired],
        }

    def for_csv(self) -> Grid:
        """Every change."""
        self.require_all()
        return Grid(_CSV_HEADER, ((change.row, line, *change[1:]) for line, change in self._located_changes()))

    def _located_changes(self) -> Iterator[tuple[int | None, Change]]:
        lines = LineNumbers(self._file)
        return ((lines(change.row), change) for change in self.changes)
