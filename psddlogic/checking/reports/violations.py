"""Which row violates which rule, and with what cells."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from psddlogic.arrays import Flags, Offsets, Words
from psddlogic.checking.prepared_rules import PreparedRules
from psddlogic.checking.reports.output import printable
from psddlogic.checking.verdicts import flags_at
from psddlogic.circuits.rows import unpack
from psddlogic.columns.values import expectation
from psddlogic.logic.text import quote_name, quote_value
from psddlogic.tables.encoding import Piece, take_cells

Cell: TypeAlias = bool | int | float | str | None

_WIDE = 12  # A rule on more columns than this leaves out its false cells.
_CHUNK = 1 << 20  # Violations that are unpacked at a time, which bounds memory.


@dataclass(frozen=True)
class Case:
    """A way to violate a rule: with these cells, and alone or `together` with other rules.

    Where the fault is one unreadable cell, `expected` says what it should have been.
    """

    rule: int
    together: tuple[str, ...]
    cells: dict[str, Cell]
    rest_false: bool
    expected: str = ""

    @cached_property
    def text(self) -> str:
        """The cells on one line."""
        parts = [f"{quote_name(name)}={cell_text(value)}" for name, value in self.cells.items()]
        if self.rest_false:
            parts.append("the rest false" if parts else "all false")
        return ", ".join(parts) + (f", which is not {self.expected}" if self.expected else "")


class Violations(NamedTuple):
    """Row `rows[i]` is an instance of `cases[kinds[i]]`. They are sorted by row, then by rule."""

    rows: Offsets
    kinds: Offsets
    cases: list[Case]

    def rules(self) -> Offsets:
        """The rule of each violation."""
        return np.array([case.rule for case in self.cases], np.int64)[self.kinds]

    def take(self, which: Flags | slice) -> Violations:
        """Some of the violations, without the cases that only the others have."""
        used, kinds = np.unique(self.kinds[which], return_inverse=True)
        return Violations(self.rows[which], kinds, [self.cases[kind] for kind in used])

    def shifted(self, offset: int) -> Violations:
        """The same, with rows counted from an earlier batch."""
        return self._replace(rows=self.rows + offset)


class Blame(NamedTuple):
    """The rows blamed on each check, without the words that hold none: `words[i]` marks, for check `checks[i]`,
    the 64 rows from `64 * places[i]` on. They are sorted by check and then by place."""

    checks: Offsets
    places: Offsets
    words: Words

    @classmethod
    def of(cls, blamed: Words, checks: Offsets) -> Blame:
        """The sparse form of a row of words for each of some checks."""
        found = np.flatnonzero(blamed != 0)
        which, places = np.divmod(found, max(blamed.shape[1], 1))
        return cls(checks[which], places, blamed.reshape(-1)[found])

    def counts(self, n_checks: int) -> Offsets:
        """The number of rows blamed on each check."""
        return np.bincount(self.checks, np.bitwise_count(self.words), n_checks).astype(np.int64)

    def pairs(self, chosen: Flags) -> tuple[Offsets, Offsets]:
        """The rows and checks in some of the words, sorted by check and then by row."""
        words = self.words[chosen]
        ones = np.flatnonzero(unpack(words, 64 * len(words)))
        return (64 * self.places[chosen])[ones >> 6] + (ones & 63), self.checks[chosen][ones >> 6]

    def chunks(self) -> Iterator[Flags]:
        """The words of consecutive ranges of rows, each range with a bounded number of violations."""
        chunks = (np.bincount(self.places, np.bitwise_count(self.words)).cumsum() // _CHUNK)[self.places]
        return (chunks == chunk for chunk in np.unique(chunks))


class PieceViolations:
    """The violations in one piece of a table, which it words only on request.

    It copies the cells that it may have to show, so later edits of the table do not reach it.
    """

    def __init__(
        self, prepared: PreparedRules, piece: Piece, invalid: Flags, blame: Blame, conflicts: dict[int, tuple[int, ...]]
    ) -> None:
        self.prepared, self.blame, self.conflicts = prepared, blame, conflicts
        self._invalid = np.flatnonzero(invalid)
        self._given = {name: take_cells(cells, self._invalid) for name, cells in piece.cells.items()}
        # The cells of the other columns are single bits, which are shown from their two literals.
        firsts = slice(None) if prepared.schema.is_boolean else list(prepared.schema.first_bits)
        self._false, self._true = piece.rows.can_be_false[firsts], piece.rows.can_be_true[firsts]

    def pairs(self) -> Iterator[tuple[Offsets, Offsets]]:
        """The rows and rules of all violations, in order and in chunks. This spares wording their cells."""
        for rows, rules in map(self.blame.pairs, self.blame.chunks()):
            keys = rows << 32 | rules  # One number that holds both sorts far quicker than a pair.
            keys.sort()
            yield keys >> 32, keys & 0xFFFFFFFF

    def violations(self, most: int | None = None) -> Iterator[Violations]:
        """All violations, in chunks of bounded size, or only the first `most` of each rule."""
        checks = self.blame.checks
        chunks = self.blame.chunks() if most is None else [np.arange(len(checks)) - checks.searchsorted(checks) < most]
        for blamed, rules in map(self.blame.pairs, chunks):
            rows, kinds, cases = [], [], list[Case]()
            for start, stop in pairwise([*np.flatnonzero(np.diff(rules, prepend=-1)).tolist(), len(rules)]):
                rows.append(blamed[start:stop][:most])
                found, inverse = self._cases(int(rules[start]), rows[-1])
                kinds.append(inverse + len(cases))
                cases += found
            if rows:
                order = np.argsort(positions := np.concatenate(rows), kind="stable")
                yield Violations(positions[order], np.concatenate(kinds)[order], cases)

    def _cases(self, rule: int, rows: Offsets) -> tuple[list[Case], Offsets]:
        """The distinct cases of a rule in some rows, and which of them each row is."""
        schema, n_rules = self.prepared.schema, len(self.prepared.names)
        if rule >= n_rules:
            column = self.prepared.typed[rule - n_rules]
            cells, kinds = self._cells(schema.index(column.name), rows)
            return [Case(rule, (), {column.name: cell}, False, expectation(column)) for cell in cells], kinds
        indices = self.prepared.columns[rule]
        columns: list[tuple[list[Any], Offsets]] = [self._cells(index, rows) for index in indices]
        columns.append(self._partners(rule, rows))
        key, bound = np.zeros(len(rows), np.int64), 1
        for values, codes in columns:
            if bound * len(values) >= 1 << 62:
                key, bound = np.unique(key, return_inverse=True)[1], len(rows)
            key, bound = key * len(values) + codes, bound * len(values)
        _, firsts, inverse = np.unique(key, return_index=True, return_inverse=True)
        names = [schema.names[index] for index in indices]
        table = [[values[code] for code in codes[firsts].tolist()] for values, codes in columns]
        cases = []
        for *values, together in zip(*table, strict=True):
            pairs = zip(names, values, strict=True)
            shown = {name: value for name, value in pairs if len(names) <= _WIDE or value is not False}
            cases.append(Case(rule, together, shown, len(shown) < len(names)))
        return cases, inverse

    def _cells(self, index: int, rows: Offsets) -> tuple[list[Cell], Offsets]:
        """A column's distinct cells in some rows, and which of them each row has."""
        column, false, true = self.prepared.schema.columns[index], self._false[index], self._true[index]
        if column.name not in self._given:
            return [False, True, None], flags_at(true, rows) * (1 + flags_at(false, rows).astype(np.int64))
        cells = self._given[column.name].pick(self._invalid.searchsorted(rows))
        if column.is_plain_boolean:  # Its readable cells are shown as in any other Boolean column.
            known = zip(cells, flags_at(false ^ true, rows).tolist(), flags_at(true, rows).tolist(), strict=True)
            cells = [truth if is_known else cell for cell, is_known, truth in known]
        return _factorised(map(plain, cells))

    def _partners(self, rule: int, rows: Offsets) -> tuple[list[tuple[str, ...]], Offsets]:
        """The distinct sets of other rules that share the blame in some rows, and which each row has."""
        if not self.conflicts:
            return [()], np.zeros(len(rows), np.int64)
        sets, codes = _factorised(self.conflicts.get(row, ()) for row in rows.tolist())
        return [tuple(self.prepared.names[other] for other in rules if other != rule) for rules in sets], codes


def _factorised(values: Iterable[Any]) -> tuple[list[Any], Offsets]:
    distinct: dict[Any, int] = {}
    codes = [distinct.setdefault(value, len(distinct)) for value in values]
    return list(distinct), np.array(codes, np.int64)


def plain(value: object) -> Cell:
    """A cell as a value that JSON has."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value)


def cell_text(value: Cell) -> str:
    """A cell as a rule would spell it."""
    if value is None or isinstance(value, bool):
        return "empty" if value is None else str(value).lower()
    return quote_value(printable(value, 80) if isinstance(value, str) else value)
