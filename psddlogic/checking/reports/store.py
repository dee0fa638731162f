"""What checking keeps of a table: counts, statuses, and as many violations as bounded memory allows."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Bits, Offsets
from psddlogic.checking.keys import Keys, batch_keys, find_repeats, key_columns
from psddlogic.checking.reports.near_spellings import Spelling, merged, spellings
from psddlogic.checking.reports.output import LineNumbers
from psddlogic.checking.reports.repeats import KeyViolations
from psddlogic.checking.reports.violations import Blame, PieceViolations, Violations, interleaved
from psddlogic.checking.verdicts import RowChecker
from psddlogic.circuits.rows import pack
from psddlogic.errors import DataError
from psddlogic.files import stamp
from psddlogic.tables.encoding import Piece
from psddlogic.tables.key_values import KeyValues
from psddlogic.tables.partitions import PartitionedTable, map_batches
from psddlogic.tables.table import Batch, Table

STATUSES = ("valid", "invalid", "undecided")
_INVALID, _JOINT = 1, 3  # A row is stored as its position in `STATUSES`, or as invalid only jointly.
EXAMPLES = 3  # The violations of each rule that a short report shows.
ALONE, JOINTLY, UNDECIDED, THROUGH_BLANK = range(4)  # The rows of `CheckTotals.by_rule`.
_KEPT = 20_000  # Up to this many violations, a few megabytes, are kept. For more, a file is read again.
_PIECE_BYTES = 1 << 24  # Up to here they are kept unworded, which costs no time unless they are asked for.


@dataclass(eq=False)
class CheckTotals:
    """What is counted in a check, before keys are compared across batches.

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

    def extend(self, other: CheckTotals) -> None:
        """Count the next batch too."""
        self.by_status, self.by_rule = self.by_status + other.by_status, self.by_rule + other.by_rule
        self.joint += other.joint
        self.packed += other.packed
        self.spellings = merged(self.spellings, other.spellings)


class Inspector(NamedTuple):
    """The rules to judge rows by.

    With `warns`, each stands alone, and the unreadable cells of the checks in `shared` are left to the binding rules.
    """

    checker: RowChecker
    warns: bool = False
    shared: frozenset[str] = frozenset()


@dataclass(eq=False)
class _Outcome:
    """The totals of consecutive rows, with violations that are worded (`kept`) or with each piece and its first row."""

    totals: CheckTotals
    kept: list[Violations] = field(default_factory=list)
    pieces: list[tuple[int, PieceViolations]] = field(default_factory=list)

    def extend(self, other: _Outcome, is_whole: bool) -> None:
        """Add the next rows. A table in memory keeps all its pieces, and any other only while they are small."""
        self.kept += [part.shifted(self.totals.n) for part in other.kept]
        self.pieces += [(self.totals.n + offset, found) for offset, found in other.pieces]
        self.totals.extend(other.totals)
        if not is_whole:
            self.shrink(_PIECE_BYTES)

    def shrink(self, size: int) -> None:
        """Keep memory bounded: turn pieces of over `size` bytes into violations, and of many keep only examples."""
        are_many = self.totals.n_violations > _KEPT
        if are_many or sum(found.size for _, found in self.pieces) >= size:
            self.kept, self.pieces = [*self.kept, *_worded(self.pieces, EXAMPLES if are_many else None)], []
        if are_many:
            self.kept = list(_firsts(self.kept))


def _worded(pieces: Iterable[tuple[int, PieceViolations]], most: int | None = None) -> Iterator[Violations]:
    return (part.shifted(offset) for offset, found in pieces for part in found.violations(most))


def read_stores(table: Table, inspectors: Sequence[Inspector], keys: Keys) -> list[ViolationStore]:
    """What each inspector finds in one pass over a table. The first also gets the repeats of the keys."""
    opened, is_whole = _stamp(table), isinstance(table, Batch)
    names = chain(*(inspector.checker.prepared.needed.names for inspector in inspectors), key_columns(keys))
    inspect = partial(
        _inspect_batch, inspectors, keys, is_whole, 0 if isinstance(table, PartitionedTable) else _PIECE_BYTES
    )
    outcomes: list[_Outcome] = []
    key_parts = []
    for more, key_part in map_batches(table, inspect, list(dict.fromkeys(names))):
        for outcome, following in zip(outcomes, more, strict=False):
            outcome.extend(following, is_whole)
        outcomes = outcomes or more
        key_parts.append(key_part)
    stores = [ViolationStore(*pair, table, opened) for pair in zip(inspectors, outcomes, strict=True)]
    for name, repeats in find_repeats(keys, key_parts).items():
        stores[0].add_key(name, KeyViolations(len(stores[0].checks), keys[name], repeats, table, _KEPT))
    return stores


class ViolationStore:
    """The totals of a whole table, and its violations on request.

    `checks` are `PreparedRules.checks` and then the names of the `keys`.
    """

    def __init__(self, inspector: Inspector, outcome: _Outcome, table: Table, opened: object) -> None:
        self.inspector, self.checker, self.totals = inspector, inspector.checker, outcome.totals
        self.checks, self.keys = list(self.checker.prepared.checks), dict[str, KeyViolations]()
        self._in_memory, self._kept = outcome.pieces, outcome.kept
        self._table, self._stamp = None if isinstance(table, Batch) else table, opened
        self._complete = self._table is not None and self.totals.n_violations <= _KEPT  # Whether all are kept.
        self.notes = table.notes

    def add_key(self, name: str, found: KeyViolations) -> None:
        """Count the rows that repeat a key as invalid too."""
        self.checks.append(name)
        self.keys[name] = found

    def counts(self) -> tuple[list[int], int]:
        """The number of rows with each of `STATUSES`, and of the invalid ones that no single rule rejects."""
        if not any(len(key.rows) for key in self.keys.values()):
            return self.totals.by_status.tolist(), self.totals.joint
        valid, alone, undecided, joint = np.sum(
            [np.bincount(codes, minlength=4) for codes in self._codes()], 0
        ).tolist()
        return [valid, alone + joint, undecided], joint

    def statuses(self) -> Iterator[Bits]:
        """For each piece, the position in `STATUSES` of each row's status."""
        return (np.where(codes == _JOINT, _INVALID, codes) if self.totals.joint else codes for codes in self._codes())

    def _codes(self) -> Iterator[Bits]:
        start = 0
        for packed in self.totals.packed:
            codes = np.frombuffer(zlib.decompress(packed), np.int8).copy()
            for key in self.keys.values():
                codes[key.rows[slice(*key.rows.searchsorted([start, start + len(codes)]))] - start] = _INVALID
            yield codes
            start += len(codes)

    def examples(self) -> Iterator[Violations]:
        """The first few violations of each rule."""
        return self._with_keys(_firsts(chain(self._kept, _worded(self._in_memory, EXAMPLES))), EXAMPLES)

    def violations(self) -> Iterator[Violations]:
        """Every violation, in order."""
        return self._with_keys(chain(self._kept if self._complete else (), _worded(self._pieces())))

    def _with_keys(self, parts: Iterator[Violations], most: int | None = None) -> Iterator[Violations]:
        return interleaved([parts, *(key.violations(self.lines, most) for key in self.keys.values())])

    def pairs(self) -> list[tuple[Offsets, Offsets]]:
        """The rows and rules of `violations`."""
        pairs = [(part.rows, part.rules()) for part in self._kept if self._complete]
        pairs += [(rows + offset, rules) for offset, found in self._pieces() for rows, rules in found.pairs()]
        if repeats := [(key.rows, np.full(len(key.rows), key.check)) for key in self.keys.values() if len(key.rows)]:
            rows, rules = map(np.concatenate, zip(*pairs, *repeats, strict=True))
            order = rows.argsort(kind="stable")
            return [(rows[order], rules[order])]
        return pairs

    def lines(self) -> LineNumbers:
        """A pass over the file's lines, unless it has been written to since."""
        return LineNumbers(self._table if _stamp(self._table) == self._stamp else None)

    def _pieces(self) -> Iterable[tuple[int, PieceViolations]]:
        """Each piece's first row and violations, except those that are all kept. A file may be read again."""
        return self._in_memory if self._table is None or self._complete else self._reread(self._table)

    def _reread(self, table: Table) -> Iterator[tuple[int, PieceViolations]]:
        changed = DataError(f"{table.label} has changed since it was checked. Check it again.")
        offset, by_rule, packed = 0, np.zeros_like(self.totals.by_rule), iter(self.totals.packed)
        for batch in table.batches(self.checker.prepared.needed.names):
            for totals, found in _inspect(self.inspector, batch):
                if totals.packed != [next(packed, None)]:
                    raise changed
                yield offset, found
                offset, by_rule = offset + totals.n, by_rule + totals.by_rule
        if not np.array_equal(by_rule, self.totals.by_rule):
            raise changed


def _stamp(table: Table | None) -> object:
    path: Path | None = getattr(table, "path", None)
    return path and stamp(path)


def _inspect(inspector: Inspector, batch: Batch) -> Iterator[tuple[CheckTotals, PieceViolations]]:
    return (_inspect_piece(inspector, piece) for piece in inspector.checker.prepared.encode(batch))


def _inspect_piece(inspector: Inspector, piece: Piece) -> tuple[CheckTotals, PieceViolations]:
    """Decide each row of a piece, and find the checks to blame for the invalid ones."""
    checker, rows = inspector.checker, piece.rows
    prepared, n_rules = checker.prepared, len(checker.prepared.names)
    verdicts = checker.judge(piece, jointly=not inspector.warns)
    invalid = verdicts.invalid | piece.any_unreadable()
    undecided = verdicts.undecided & ~invalid
    conflicts = {} if inspector.warns else checker.conflicts(rows, verdicts)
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
        typed = {check: name for check, name in typed.items() if prepared.checks[check] not in inspector.shared}
        blamed = np.vstack([blamed, *(pack(piece.unreadable[name]) for name in typed.values())])
        checks += typed
    blame = Blame.of(blamed, np.array(checks, np.int64))
    by_rule[JOINTLY] = np.bincount(rules, minlength=len(prepared.checks))
    by_rule[ALONE] = blame.counts(len(prepared.checks)) - by_rule[JOINTLY]
    if verdicts.open is not None:
        by_rule[UNDECIDED, :n_rules] = np.bitwise_count(verdicts.open).sum(axis=1)
    counts = [np.count_nonzero(invalid), np.count_nonzero(undecided)]
    codes = invalid.view(np.int8) + 2 * undecided.view(np.int8)
    codes[joint] = _JOINT
    packed = zlib.compress(codes.data, 1)
    by_status = np.array([rows.n - sum(counts), *counts])
    totals = CheckTotals(by_status, len(conflicts), by_rule, [packed], spellings(piece))
    return totals, PieceViolations(prepared, piece, invalid, blame, conflicts)


def _inspect_batch(
    inspectors: Sequence[Inspector], keys: Keys, is_whole: bool, size: int, batch: Batch
) -> tuple[list[_Outcome], dict[str, KeyValues]]:
    """What each inspector finds in a batch, and the values of its keys. See `shrink` for `size`."""
    outcomes = []
    for inspector in inspectors:
        parts = (_Outcome(totals, pieces=[(0, found)]) for totals, found in _inspect(inspector, batch))
        outcomes.append(next(parts))
        for part in parts:
            outcomes[-1].extend(part, is_whole)
        if not is_whole:
            outcomes[-1].shrink(size)
    return outcomes, batch_keys(keys, inspectors[0].checker.prepared.needed, batch)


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
