"""Which row violates which rule, and with what cells."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from psddlogic.arrays import Flags, Offsets, Words
from psddlogic.checking.output import printable
from psddlogic.checking.rulebook import Rulebook
from psddlogic.checking.verdicts import flags_at
from psddlogic.circuits.rows import Rows, unpack
from psddlogic.logic.text import quote_name, quote_value

if TYPE_CHECKING:
    from psddlogic.tables.table import Batch

Cell: TypeAlias = bool | int | float | str | None

_WIDE = 12  # A rule on more columns than this leaves out its false cells.
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Case:
    """A way to violate a rule: with these cells, and alone or `together` with other rules."""

    rule: int
    together: tuple[str, ...]
    cells: dict[str, Cell]
    rest_false: bool

    @cached_property
    def text(self) -> str:
        """The cells on one line."""
        parts = [f"{quote_name(name)}={cell_text(value)}" for name, value in self.cells.items()]
        if self.rest_false:
            parts.append("the rest false" if parts else "all false")
        return ", ".join(parts)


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


@dataclass(frozen=True, eq=False)
class Evidence:
    """One batch with the rows that each rule is `blamed` for, which it words only on request."""

    book: Rulebook
    batch: Batch
    rows: Rows
    blamed: Words
    conflicts: dict[int, tuple[int, ...]]

    def pairs(self) -> Iterator[tuple[Offsets, Offsets]]:
        """The rows and rules of all violations, in order and in chunks. This spares wording their cells."""
        for start, stop in self._chunks():
            rules, places = np.nonzero(self.blamed[:, start:stop])
            ones = np.flatnonzero(unpack(self.blamed[rules, places + start], 64 * len(rules)))
            # One number that holds both sorts far quicker than a pair.
            keys = ((places + start) << 38 | rules)[ones >> 6] | (ones & 63) << 32
            keys.sort()
            yield keys >> 32, keys & 0xFFFFFFFF

    def violations(self, most: int | None = None) -> Iterator[Violations]:
        """All violations, in chunks of bounded size, or only the first `most` of each rule."""
        for start, stop in self._chunks() if most is None else [(0, self.blamed.shape[1])]:
            words = self.blamed[:, start:stop]
            rows, kinds, cases = [], [], list[Case]()
            for rule in np.flatnonzero(words.any(axis=1)).tolist():
                rows.append(np.flatnonzero(unpack(words[rule], 64 * (stop - start)))[:most] + 64 * start)
                found, inverse = self._cases(rule, rows[-1])
                kinds.append(inverse + len(cases))
                cases += found
            if rows:
                order = np.argsort(positions := np.concatenate(rows), kind="stable")
                yield Violations(positions[order], np.concatenate(kinds)[order], cases)

    def _chunks(self) -> Iterator[tuple[int, int]]:
        totals = np.bitwise_count(self.blamed).sum(axis=0, dtype=np.int64).cumsum()
        return pairwise([0, *(np.flatnonzero(np.diff(totals // _CHUNK)) + 1).tolist(), len(totals)])

    def _cases(self, rule: int, rows: Offsets) -> tuple[list[Case], Offsets]:
        """The distinct cases of a rule in some rows, and which of them each row is."""
        schema, indices = self.book.schema, self.book.columns[rule]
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
            cells = {name: value for name, value in pairs if len(names) <= _WIDE or value is not False}
            cases.append(Case(rule, together, cells, len(cells) < len(names)))
        return cases, inverse

    def _cells(self, index: int, rows: Offsets) -> tuple[list[Cell], Offsets]:
        """A column's distinct cells in some rows, and which of them each row has."""
        column, first = self.book.schema.columns[index], 2 * self.book.schema.offsets[index]
        if column.is_bit:
            false, true = flags_at(self.rows.literals[first], rows), flags_at(self.rows.literals[first + 1], rows)
            return [False, True, None], true.astype(np.int64) + (false & true)
        return _factorised(map(plain, self.batch.values(column.name, rows)))

    def _partners(self, rule: int, rows: Offsets) -> tuple[list[tuple[str, ...]], Offsets]:
        """The distinct sets of other rules that share the blame in some rows, and which each row has."""
        if not self.conflicts:
            return [()], np.zeros(len(rows), np.int64)
        sets, codes = _factorised(self.conflicts.get(row, ()) for row in rows.tolist())
        return [tuple(self.book.names[other] for other in rules if other != rule) for rules in sets], codes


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
