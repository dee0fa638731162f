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
from psddlogic.checking.reports.output import Lines
from psddlogic.checking.reports.violations import Blame, Evidence, Violations
from psddlogic.checking.verdicts import RowChecker
from psddlogic.circuits.rows import pack
from psddlogic.errors import DataError
from psddlogic.files import stamp
from psddlogic.tables.encoding import Piece
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table

STATUSES = ("valid", "invalid", "undecided")
EXAMPLES = 3
_KEPT = 20_000


@dataclass(eq=False)
class Tally:
    """Counts of rows by status and of `stuck` rows, and each batch's compressed statuses.

    For each of the rulebook's checks, `by_rule` counts the rows that break it alone, that break it jointly, that
    leave it open, and that break it only because another rule made an empty cell a value.
    """

    by_status: Offsets
    stuck: int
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
        return int(self.by_rule[:2].sum())

    def statuses(self) -> Iterator[Bits]:
        """For each batch, the position in `STATUSES` of each row's status."""
        return (np.frombuffer(zlib.decompress(codes), np.int8) for codes in self.packed)

    def extend(self, other: Tally) -> None:
        """Count the next batch too."""
        self.by_status, self.by_rule = self.by_status + other.by_status, self.by_rule + other.by_rule
        self.stuck += other.stuck
        self.packed += other.packed
        self.spellings = merged(self.spellings, other.spellings)


class ViolationStore:
    """The tally of a whole table, and its violations on request."""

    def __init__(self, checker: RowChecker, table: Table) -> None:
        self.checker = checker
        self._evidence: list[tuple[int, Evidence]] = []  # For a table in memory, by the first row of each piece.
        self._table: Table | None = None
        self._kept: list[Violations] = []
        self._complete = False  # Whether every violation is kept.
        self._stamp = _stamp(table)
        if isinstance(table, Batch):
            (self.tally, first), *others = _inspect(checker, table)
            self._evidence.append((0, first))
            for tally, evidence in others:
                self._evidence.append((self.tally.n, evidence))
                self.tally.extend(tally)
        else:
            self._table = table
            self.tally, self._kept = _joined(map_batches(table, partial(_abstract, checker), checker.book.needed.names))
            self._complete = self.tally.n_violations <= _KEPT
        self.notes = table.notes

    def examples(self) -> Iterator[Violations]:
        """The first few violations of each rule."""
        fresh = (part.shifted(offset) for offset, evidence in self._evidence for part in evidence.violations(EXAMPLES))
        return _firsts(chain(self._kept, fresh))

    def violations(self) -> Iterator[Violations]:
        """Every violation, in order."""
        if self._complete:
            return iter(self._kept)
        return (part.shifted(offset) for offset, evidence in self._pieces() for part in evidence.violations())

    def pairs(self) -> Iterator[tuple[Offsets, Offsets]]:
        """The rows and rules of `violations`."""
        if self._complete:
            return ((part.rows, part.rules()) for part in self._kept)
        return ((rows + offset, rules) for offset, evidence in self._pieces() for rows, rules in evidence.pairs())

    def lines(self) -> Lines:
        """A pass over the file's lines, unless it has been written to since."""
        return Lines(self._table if _stamp(self._table) == self._stamp else None)

    def _pieces(self) -> Iterable[tuple[int, Evidence]]:
        """Each piece's first row and evidence. A file is read again."""
        return self._evidence if self._table is None else self._reread(self._table)

    def _reread(self, table: Table) -> Iterator[tuple[int, Evidence]]:
        changed = DataError(f"{table.label} has changed since it was checked. Check it again.")
        offset, by_rule, packed = 0, np.zeros_like(self.tally.by_rule), iter(self.tally.packed)
        for batch in table.batches(self.checker.book.needed.names):
            for tally, evidence in _inspect(self.checker, batch):
                if tally.packed != [next(packed, None)]:
                    raise changed
                yield offset, evidence
                offset, by_rule = offset + tally.n, by_rule + tally.by_rule
        if not np.array_equal(by_rule, self.tally.by_rule):
            raise changed


def _stamp(table: Table | None) -> object:
    path: Path | None = getattr(table, "path", None)
    return path and stamp(path)


def _inspect(checker: RowChecker, batch: Batch) -> Iterator[tuple[Tally, Evidence]]:
    return (_inspect_piece(checker, piece) for piece in checker.book.encode(batch))


def _inspect_piece(checker: RowChecker, piece: Piece) -> tuple[Tally, Evidence]:
    book, rows, n_rules = checker.book, piece.rows, len(checker.book.names)
    verdicts = checker.decide(rows)
    invalid = verdicts.invalid | piece.any_unreadable()
    undecided = verdicts.undecided & ~invalid
    conflicts = checker.conflicts(rows, verdicts)
    pairs = [(row, rule) for row, rules in conflicts.items() for rule in rules]
    stuck, rules = np.array(pairs, np.int64).reshape(-1, 2).T
    blamed, by_rule = verdicts.broken, np.zeros((4, len(book.checks)), np.int64)
    if (others := list(book.blank_elsewhere)) and blamed[others].any():
        by_rule[3, others] = np.bitwise_count(blamed[others] & book.can_hold_if_missing.run(rows.literals)).sum(axis=1)
    np.bitwise_or.at(blamed.view(np.uint8), (rules, stuck >> 3), (1 << (stuck & 7)).astype(np.uint8))
    checks = list(range(n_rules))
    if piece.unreadable:
        typed = {check: c.name for check, c in enumerate(book.typed, n_rules) if c.name in piece.unreadable}
        blamed = np.vstack([blamed, *(pack(piece.unreadable[name]) for name in typed.values())])
        checks += typed
    blame = Blame.of(blamed, np.array(checks, np.int64))
    by_rule[1] = np.bincount(rules, minlength=len(book.checks))
    by_rule[0] = blame.counts(len(book.checks)) - by_rule[1]
    if verdicts.open is not None:
        by_rule[2, :n_rules] = np.bitwise_count(verdicts.open).sum(axis=1)
    counts = [np.count_nonzero(invalid), np.count_nonzero(undecided)]
    packed = zlib.compress((invalid.view(np.int8) + 2 * undecided.view(np.int8)).data, 1)
    by_status = np.array([rows.n - sum(counts), *counts])
    tally = Tally(by_status, len(conflicts), by_rule, [packed], spellings(book.needed, piece))
    return tally, Evidence(book, piece, invalid, blame, conflicts)


def _abstract(checker: RowChecker, batch: Batch) -> tuple[Tally, list[Violations]]:
    """A batch's tally, with all of its violations if they are few, and otherwise examples."""
    return _joined(
        (tally, list(evidence.violations(EXAMPLES if tally.n_violations > _KEPT else None)))
        for tally, evidence in _inspect(checker, batch)
    )


def _joined(parts: Iterator[tuple[Tally, list[Violations]]]) -> tuple[Tally, list[Violations]]:
    """The tallies and violations of consecutive rows as one. Past a bound, only examples are kept."""
    total, kept = next(parts)
    for tally, more in parts:
        kept += [part.shifted(total.n) for part in more]
        total.extend(tally)
        if total.n_violations > _KEPT:
            kept = list(_firsts(kept))
    return total, kept


def _firsts(parts: Iterable[Violations]) -> Iterator[Violations]:
    seen: dict[int, int] = {}
    for part in parts:
        early = np.zeros(len(part.rows), np.bool_)
        for position, rule in enumerate(part.rules().tolist()):
            seen[rule] = seen.get(rule, 0) + 1
            early[position] = seen[rule] <= EXAMPLES
        if early.any():
            yield part.take(early)
