"""What checking keeps of a table: counts, statuses, and as many violations as bounded memory allows."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from psddlogic.arrays import Bits, Offsets
from psddlogic.checking.output import Lines
from psddlogic.checking.spelling import Spelling, merged, spellings
from psddlogic.checking.verdicts import Judge
from psddlogic.checking.violations import Evidence, Violations
from psddlogic.errors import DataError
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.table import Batch, Table

STATUSES = ("valid", "invalid", "undecided")
EXAMPLES = 3
_KEPT = 20_000


@dataclass(eq=False)
class Tally:
    """Counts of rows by status and of `stuck` rows, and each batch's compressed statuses.

    `by_rule` counts the rows that break each rule alone, that break it jointly, and that leave it open.
    `subheader` says that the first row is invalid and looks like a part of the header.
    """

    by_status: Offsets
    stuck: int
    by_rule: Offsets
    packed: list[bytes]
    spellings: dict[str, Spelling]
    subheader: bool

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


class Ledger:
    """The tally of a whole table, and its violations on request."""

    def __init__(self, judge: Judge, table: Table) -> None:
        self.judge, self.notes = judge, table.notes
        self._evidence: Evidence | None = None
        self._table: Table | None = None
        self._kept: list[Violations] = []
        self._complete = False  # Whether every violation is kept.
        self._stamp = _stamp(table)
        if isinstance(table, Batch):
            self.tally, self._evidence = _inspect(judge, table)
            return
        self._table = table
        batches = map_batches(table, lambda batch: _abstract(judge, batch), judge.book.needed.names)
        self.tally, self._kept = next(batches)
        for tally, kept in batches:
            self._kept += [part.shifted(self.tally.n) for part in kept]
            self.tally.extend(tally)
            if self.tally.n_violations > _KEPT:
                self._kept = list(_firsts(self._kept))
        self._complete = self.tally.n_violations <= _KEPT

    def examples(self) -> Iterator[Violations]:
        """The first few violations of each rule."""
        return _firsts(self._kept) if self._evidence is None else self._evidence.violations(EXAMPLES)

    def violations(self) -> Iterator[Violations]:
        """Every violation, in order."""
        if self._complete:
            return iter(self._kept)
        return (part.shifted(offset) for offset, evidence in self._batches() for part in evidence.violations())

    def pairs(self) -> Iterator[tuple[Offsets, Offsets]]:
        """The rows and rules of `violations`."""
        if self._complete:
            return ((part.rows, part.rules()) for part in self._kept)
        return ((rows + offset, rules) for offset, evidence in self._batches() for rows, rules in evidence.pairs())

    def lines(self) -> Lines:
        """A pass over the file's lines, unless it has been written to since."""
        return Lines(self._table if _stamp(self._table) == self._stamp else None)

    def _batches(self) -> Iterator[tuple[int, Evidence]]:
        """Each batch's first row and evidence. A file is read again."""
        if self._evidence is not None:
            yield 0, self._evidence
        elif self._table is not None:
            yield from self._reread(self._table)

    def _reread(self, table: Table) -> Iterator[tuple[int, Evidence]]:
        changed = DataError(f"{table.label} has changed since it was checked. Check it again.")
        offset, by_rule, packed = 0, np.zeros_like(self.tally.by_rule), iter(self.tally.packed)
        for batch in table.batches(self.judge.book.needed.names):
            tally, evidence = _inspect(self.judge, batch)
            if tally.packed != [next(packed, None)]:
                raise changed
            yield offset, evidence
            offset, by_rule = offset + batch.n, by_rule + tally.by_rule
        if not np.array_equal(by_rule, self.tally.by_rule):
            raise changed

    def __getstate__(self) -> dict[str, Any]:
        if self._evidence is None:
            return self.__dict__
        return {**self.__dict__, "_evidence": None, "_kept": list(self._evidence.violations()), "_complete": True}


def _stamp(table: Table | None) -> tuple[int, int] | None:
    """The size and time of a table's file, if it has one."""
    path: Path | None = getattr(table, "path", None)
    return (path.stat().st_size, path.stat().st_mtime_ns) if path is not None and path.exists() else None


def _inspect(judge: Judge, batch: Batch) -> tuple[Tally, Evidence]:
    book = judge.book
    rows = book.encode(batch)
    verdicts = judge.decide(rows)
    conflicts = judge.conflicts(rows, verdicts)
    pairs = [(row, rule) for row, rules in conflicts.items() for rule in rules]
    stuck, rules = np.array(pairs, np.int64).reshape(-1, 2).T
    by_rule = np.zeros((3, len(book.names)), np.int64)
    by_rule[0] = np.bitwise_count(verdicts.broken).sum(axis=1)
    by_rule[1] = np.bincount(rules, minlength=len(book.names))
    if verdicts.open is not None:
        by_rule[2] = np.bitwise_count(verdicts.open).sum(axis=1)
    invalid, undecided = verdicts.invalid, verdicts.undecided
    counts = [np.count_nonzero(invalid), np.count_nonzero(undecided)]
    packed = zlib.compress((invalid.view(np.int8) + 2 * undecided.view(np.int8)).data, 1)
    tally = Tally(
        np.array([rows.n - sum(counts), *counts]),
        len(conflicts),
        by_rule,
        [packed],
        spellings(book, batch, rows),
        bool(invalid[:1].any()) and batch.has_subheader,
    )
    blamed = verdicts.broken
    np.bitwise_or.at(blamed.view(np.uint8), (rules, stuck >> 3), (1 << (stuck & 7)).astype(np.uint8))
    return tally, Evidence(book, batch, rows, blamed, conflicts)


def _abstract(judge: Judge, batch: Batch) -> tuple[Tally, list[Violations]]:
    """A batch's tally, with all of its violations if they are few, and otherwise examples."""
    tally, evidence = _inspect(judge, batch)
    return tally, list(evidence.violations(EXAMPLES if tally.n_violations > _KEPT else None))


def _firsts(parts: Iterable[Violations]) -> Iterator[Violations]:
    seen: dict[int, int] = {}
    for part in parts:
        early = np.zeros(len(part.rows), np.bool_)
        for position, rule in enumerate(part.rules().tolist()):
            seen[rule] = seen.get(rule, 0) + 1
            early[position] = seen[rule] <= EXAMPLES
        if early.any():
            yield part.take(early)
