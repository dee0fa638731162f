"""What checking keeps of a table: counts, statuses, and as many violations as bounded memory allows."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from psddlogic.arrays import Bits, Offsets
from psddlogic.checking.reports.near_spellings import Spelling, merged, spellings
from psddlogic.checking.reports.output import LineNumbers
from psddlogic.checking.reports.violations import Blame, PieceViolations, Violations
from psddlogic.checking.verdicts import RowChecker
from psddlogic.circuits.rows import pack
from psddlogic.errors import DataError
from psddlogic.files import stamp
from psddlogic.tables.encoding import Piece
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table

STATUSES = ("valid", "invalid", "undecided")
EXAMPLES = 3  # The violations of each rule that a short report shows.
ALONE, JOINTLY, UNDECIDED, THROUGH_BLANK = range(4)  # The rows of `CheckTotals.by_rule`.
_KEPT = 20_000  # Up to this many violations, a few megabytes, are kept. For more, a file is read again.


@dataclass(eq=False)
class CheckTotals:
    """What is counted in a check.

    Attributes:
        by_status: The number of rows with each of `STATUSES`.
        joint: The number of invalid rows that no single rule rejects.
        by_rule: For each of `PreparedRules.checks`, the rows that break it alone, that break it only jointly with
            others, that leave it undecided, and that break it only because another rule made an empty cell a value.
        packed: For each piece of the table, its rows' statuses, compressed.
        spellings: By column, the values that it holds.
    """

    by_status: Offsets
    joint: int
    by_rule: Offsets
    packed: list[bytes]
    spellings: dict[str, Spelling]

    @property
    def n(self) -> int:
        """The number of rows."""
        return int(self.by_status.sum())

    @property
    def n_violations(self) -> int:
        """The number of pairs of a row and a rule that it violates."""
        return int(self.by_rule[[ALONE, JOINTLY]].sum())

    def statuses(self) -> Iterator[Bits]:
        """For each batch, the position in `STATUSES` of each row's status."""
        return (np.frombuffer(zlib.decompress(codes), np.int8) for codes in self.packed)

    def extend(self, other: CheckTotals) -> None:
        """Count the next batch too."""
        self.by_status, self.by_rule = self.by_status + other.by_status, self.by_rule + other.by_rule
        self.joint += other.joint
        self.packed += other.packed
        self.spellings = merged(self.spellings, other.spellings)


class ViolationStore:
    """The totals of a whole table, and its violations on request."""

    def __init__(self, checker: RowChecker, table: Table) -> None:
        self.checker = checker
        self._in_memory: list[tuple[int, PieceViolations]] = []  # Each piece with its first row, unless read again.
        self._table: Table | None = None
        self._kept: list[Violations] = []
        self._complete = False  # Whether every violation is kept.
        self._stamp = _stamp(table)
        if isinstance(table, Batch):
            (self.totals, first), *others = _inspect(checker, table)
            self._in_memory.append((0, first))
            for totals, found in others:
                self._in_memory.append((self.totals.n, found))
                self.totals.extend(totals)
        else:
            self._table = table
            self.totals, self._kept = _joined(
                map_batches(table, partial(_summarise, checker), checker.prepared.needed.names)
            )
            self._complete = self.totals.n_violations <= _KEPT
        self.notes = table.notes

    def examples(self) -> Iterator[Violations]:
        """The first few violations of each rule."""
        fresh = (part.shifted(offset) for offset, found in self._in_memory for part in found.violations(EXAMPLES))
        return _firsts(chain(self._kept, fresh))

    def violations(self) -> Iterator[Violations]:
        """Every violation, in order."""
        if self._complete:
            return iter(self._kept)
        return (part.shifted(offset) for offset, found in self._pieces() for part in found.violations())

    def pairs(self) -> Iterator[tuple[Offsets, Offsets]]:
        """The rows and rules of `violations`."""
        if self._complete:
            return ((part.rows, part.rules()) for part in self._kept)
        return ((rows + offset, rules) for offset, found in self._pieces() for rows, rules in found.pairs())

    def lines(self) -> LineNumbers:
        """A pass over the file's lines, unless it has been written to since."""
        return LineNumbers(self._table if _stamp(self._table) == self._stamp else None)

    def _pieces(self) -> Iterable[tuple[int, PieceViolations]]:
        """Each piece's first row and violations. A file is read again."""
        return self._in_memory if self._table is None else self._reread(self._table)

    def _reread(self, table: Table) -> Iterator[tuple[int, PieceViolations]]:
        changed = DataError(f"{table.label} has changed since it was checked. Check it again.")
        offset, by_rule, packed = 0, np.zeros_like(self.totals.by_rule), iter(self.totals.packed)
        for batch in table.batches(self.checker.prepared.needed.names):
            for totals, found in _inspect(self.checker, batch):
                if totals.packed != [next(packed, None)]:
                    raise changed
                yield offset, found
                offset, by_rule = offset + totals.n, by_rule + totals.by_rule
        if not np.array_equal(by_rule, self.totals.by_rule):
            raise changed


def _stamp(table: Table | None) -> object:
    path: Path | None = getattr(table, "path", None)
    return path and stamp(path)


def _inspect(checker: RowChecker, batch: Batch) -> Iterator[tuple[CheckTotals, PieceViolations]]:
    return (_inspect_piece(checker, piece) for piece in checker.prepared.encode(batch))


def _inspect_piece(checker: RowChecker, piece: Piece) -> tuple[CheckTotals, PieceViolations]:
    """Decide each row of a piece, and find the checks to blame for the invalid ones."""
    prepared, rows, n_rules = checker.prepared, piece.rows, len(checker.prepared.names)
    verdicts = checker.decide(rows)
    invalid = verdicts.invalid | piece.any_unreadable()
    undecided = verdicts.undecided & ~invalid
    conflicts = checker.conflicts(rows, verdicts)
    pairs = [(row, rule) for row, rules in conflicts.items() for rule in rules]
    joint, rules = np.array(pairs, np.int64).reshape(-1, 2).T
    blamed, by_rule = verdicts.broken, np.zeros((4, len(prepared.checks)), np.int64)
    if (others := list(prepared.blank_elsewhere)) and blamed[others].any():
        excused = blamed[others] & prepared.can_hold_if_missing.run(rows.literals)
        by_rule[THROUGH_BLANK, others] = np.bitwise_count(excused).sum(axis=1)
    np.bitwise_or.at(blamed.view(np.uint8), (rules, joint >> 3), (1 << (joint & 7)).astype(np.uint8))
    checks = list(range(n_rules))
    if piece.unreadable:
        typed = {check: c.name for check, c in enumerate(prepared.typed, n_rules) if c.name in piece.unreadable}
        blamed = np.vstack([blamed, *(pack(piece.unreadable[name]) for name in typed.values())])
        checks += typed
    blame = Blame.of(blamed, np.array(checks, np.int64))
    by_rule[JOINTLY] = np.bincount(rules, minlength=len(prepared.checks))
    by_rule[ALONE] = blame.counts(len(prepared.checks)) - by_rule[JOINTLY]
    if verdicts.open is not None:
        by_rule[UNDECIDED, :n_rules] = np.bitwise_count(verdicts.open).sum(axis=1)
    counts = [np.count_nonzero(invalid), np.count_nonzero(undecided)]
    packed = zlib.compress((invalid.view(np.int8) + 2 * undecided.view(np.int8)).data, 1)
    by_status = np.array([rows.n - sum(counts), *counts])
    totals = CheckTotals(by_status, len(conflicts), by_rule, [packed], spellings(prepared.needed, piece))
    return totals, PieceViolations(prepared, piece, invalid, blame, conflicts)


def _summarise(checker: RowChecker, batch: Batch) -> tuple[CheckTotals, list[Violations]]:
    """A batch's totals, with all of its violations if they are few, and otherwise examples."""
    return _joined(
        (totals, list(found.violations(EXAMPLES if totals.n_violations > _KEPT else None)))
        for totals, found in _inspect(checker, batch)
    )


def _joined(parts: Iterator[tuple[CheckTotals, list[Violations]]]) -> tuple[CheckTotals, list[Violations]]:
    """The totals and violations of consecutive rows as one. Past a bound, only examples are kept."""
    total, kept = next(parts)
    for totals, more in parts:
        kept += [part.shifted(total.n) for part in more]
        total.extend(totals)
        if total.n_violations > _KEPT:
            kept = list(_firsts(kept))
    return total, kept


def _firsts(parts: Iterable[Violations]) -> Iterator[Violations]:
    """The first `EXAMPLES` violations of each rule."""
    seen: dict[int, int] = {}
    for part in parts:
        early = np.zeros(len(part.rows), np.bool_)
        for position, rule in enumerate(part.rules().tolist()):
            seen[rule] = seen.get(rule, 0) + 1
            early[position] = seen[rule] <= EXAMPLES
        if early.any():
            yield part.take(early)
