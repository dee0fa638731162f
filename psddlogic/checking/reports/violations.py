"""Which row violates which rule, and with what cells."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from psddlogic.arrays import Flags, Offsets, Words
from psddlogic.checking.prepared_rules import PreparedRules
from psddlogic.checking.reports.output import printable
from psddlogic.checking.verdicts import flags_at
from psddlogic.circuits.rows import unpack
from psddlogic.columns.values import CellReader, expectation
from psddlogic.logic.terms import has_terms
from psddlogic.logic.text import quote_name, quote_value
from psddlogic.tables.encoding import Piece

if TYPE_CHECKING:
    from psddlogic.checking.theory.explanation import AtomExplanation

Cell: TypeAlias = bool | int | float | str | None

_WIDE = 12  # A rule on more columns than this leaves out its false cells.
_CHUNK = 1 << 20  # Violations that are unpacked at a time, which bounds memory.


class Elsewhere(NamedTuple):
    """The first of the `n` other rows that have the same key, with their lines if the table has lines."""

    rows: list[int]
    lines: list[int]
    n: int

    def __str__(self) -> str:
        places = ("on line" if self.lines else "in row") + "s" * (self.n > 1)
        more = f" and {self.n - len(self.rows):,} more" if self.n > len(self.rows) else ""
        return f"also {places} {', '.join(map(str, self.lines or self.rows))}{more}"


@dataclass(frozen=True)
class Case:
    """A way to violate a rule: with these cells, and alone or `together` with other rules.

    Where the fault is one unreadable cell, `expected` says what it should have been. Where it is a repeated key,
    `elsewhere` has the other rows. `explain` words the comparisons that fail.
    """

    rule: int
    together: tuple[str, ...]
    cells: dict[str, Cell]
    rest_false: bool = False
    expected: str = ""
    elsewhere: Elsewhere | None = None
    explain: Callable[[], str] | None = None

    @cached_property
    def text(self) -> str:
        """The cells on one line, and what is wrong with them."""
        parts = [f"{quote_name(name)}={cell_text(value)}" for name, value in self.cells.items()]
        if self.rest_false:
            parts.append("the rest false" if parts else "all false")
        if self.expected or self.elsewhere:
            parts.append(str(self.elsewhere or f"which is not {self.expected}"))
        return ", ".join(parts) + (f": {self.explanation}" if self.explain and self.explanation else "")

    @cached_property
    def explanation(self) -> str:
        """Both sides of each comparison that fails, if the rule has any."""
        return printable(self.explain()) if self.explain else ""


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


def interleaved(streams: Iterable[Iterator[Violations]]) -> Iterator[Violations]:
    """Several ascending streams of violations as one. Within a row, those of an earlier stream come first."""
    heads = [(part, stream) for stream in streams if (part := next(stream, None)) is not None]
    while len(heads) > 1:
        end = min(part.rows[-1] if len(part.rows) else -1 for part, _ in heads)
        rows, kinds, cases, rest = [], [], list[Case](), []
        for part, stream in heads:
            stop = int(part.rows.searchsorted(end, "right"))
            early = part.take(slice(stop))
            rows.append(early.rows)
            kinds.append(early.kinds + len(cases))
            cases += early.cases
            if stop < len(part.rows):
                rest.append((Violations(part.rows[stop:], part.kinds[stop:], part.cases), stream))
            elif (following := next(stream, None)) is not None:
                rest.append((following, stream))
        heads, order = rest, np.argsort(positions := np.concatenate(rows), kind="stable")
        yield Violations(positions[order], np.concatenate(kinds)[order], cases)
    for part, stream in heads:
        yield part
        yield from stream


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
        self,
        prepared: PreparedRules,
        piece: Piece,
        invalid: Flags,
        blame: Blame,
        conflicts: dict[int, tuple[int, ...]],
    ) -> None:
        self.prepared, self.blame, self.conflicts = prepared, blame, conflicts
        self._invalid = np.flatnonzero(invalid)
        self._columns = {name: typed.take(self._invalid) for name, typed in piece.columns.items()}
        # The cells of the other columns are single bits, which are shown from their two literals.
        firsts = slice(None) if prepared.schema.is_boolean else list(prepared.schema.first_bits)
        self._false, self._true = piece.rows.can_be_false[firsts], piece.rows.can_be_true[firsts]

    @property
    def size(self) -> float:
        """Roughly the bytes that it holds beyond its invalid rows. The values of cells may hold a whole batch."""
        if any(typed.values for typed in self._columns.values()):
            return math.inf
        return 2 * (self._false.nbytes + self._true.nbytes) + sum(typed.size for typed in self._columns.values())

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
        cases, explanation = [], self._explanation(rule, rows[firsts], dict(zip(names, table, strict=False)))
        for kind, (*values, together) in enumerate(zip(*table, strict=True)):
            pairs = zip(names, values, strict=True)
            shown = {name: value for name, value in pairs if len(names) <= _WIDE or value is not False}
            explain = partial(explanation.text, kind) if explanation else None
            cases.append(Case(rule, together, shown, len(shown) < len(names), explain=explain))
        return cases, inverse

    def _explanation(self, rule: int, rows: Offsets, shown: dict[str, list[Any]]) -> AtomExplanation | None:
        """What can say why some rows, with the cells `shown`, break a rule."""
        formula, schema, places = self.prepared.formulas[rule], self.prepared.schema, self._invalid.searchsorted(rows)
        if not has_terms(formula):
            return None
        from psddlogic.checking.theory import explanation

        if not explanation.has_explanation(formula):
            return None
        typed = {name: self._columns[name] for name in shown if name in self._columns}
        cells = shown | {name: column.shown(places) for name, column in typed.items()}
        readers = {name: typed[name].reader if name in typed else CellReader(schema.by_name[name]) for name in shown}
        values = {name: column.values.take(places) for name, column in typed.items() if column.values}
        return explanation.AtomExplanation(formula, cells, readers, values)

    def _cells(self, index: int, rows: Offsets) -> tuple[list[Cell], Offsets]:
        """A column's distinct cells in some rows, and which of them each row has."""
        column, false, true = self.prepared.schema.columns[index], self._false[index], self._true[index]
        if column.name not in self._columns:
            return [False, True, None], flags_at(true, rows) * (1 + flags_at(false, rows).astype(np.int64))
        typed = self._columns[column.name].take(self._invalid.searchsorted(rows))
        _, firsts, inverse = np.unique(typed.distinct().codes, return_index=True, return_inverse=True)
        cells, rows = typed.shown(firsts), rows[firsts]
        if column.is_plain_boolean:  # Its readable cells are shown as in any other Boolean column.
            known = zip(cells, flags_at(false ^ true, rows).tolist(), flags_at(true, rows).tolist(), strict=True)
            cells = [truth if is_known else cell for cell, is_known, truth in known]
        distinct, codes = _factorised(map(plain, cells))
        return distinct, codes[inverse]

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
        value = (
            float(str(value)) if isinstance(value, np.floating) else value.item()
        )  # A short float would gain digits.
    if value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value)


def cell_text(value: Cell) -> str:
    """A cell as a rule would spell it."""
    if value is None or isinstance(value, bool):
        return "empty" if value is None else str(value).lower()
    return quote_value(printable(value, 80) if isinstance(value, str) else value)
