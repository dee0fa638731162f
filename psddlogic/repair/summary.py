"""What a repair has changed, and its wording."""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple

from psddlogic.checking.reports.output import LineNumbers, place, printable
from psddlogic.checking.reports.violations import cell_text, plain
from psddlogic.errors import listing, plural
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
        self._change_lines, self._unrepaired_lines = LineNumbers(table), LineNumbers(table)

    def add(self, repaired: RepairedBatch) -> None:
        """Count one more batch."""
        batch, changes, unrepaired, reasons = repaired
        self.rows += batch.n
        self.repaired += len({change.row for change in changes})
        self.unrepaired += len(unrepaired)
        self.changed += len(changes)
        self.emptied += sum(change.new is None for change in changes)
        for change in changes[: SHOWN - len(self._changes)]:
            self._changes.append((self._change_lines(change.row), change))
        for row, reason in zip(unrepaired[: SHOWN - len(self._unrepaired)], reasons, strict=False):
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
        lines += [f"    {place(change.row, line)}: {change.text()}" for line, change in self._changes]
        if self.changed > SHOWN:
            lines.append(f"    and {self.changed - SHOWN:,} more. {complete} lists them all.")
        if self.unrepaired:
            lines.append(
                f"Left {plural(self.unrepaired, 'invalid row')} alone, because any repair would change a locked "
                "column or a key, invent a value, or change an answer to excuse an empty cell:"
            )
            lines += [f"    {place(row, line)}: {printable(reason, 200)}" for row, line, reason in self._unrepaired]
            if self.unrepaired > SHOWN:
                lines.append(f"    and {self.unrepaired - SHOWN:,} more, which check lists.")
        return "\n".join(map(printable, lines))
