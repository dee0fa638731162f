"""Exact verdicts on packed rows, by the cheapest method that settles each row.

Three-valued gates settle complete rows and most others. Pure literals complete most of the rest. What is
left goes to a SAT solver, one call for each distinct question, or to the compiled circuit once that pays.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from psddlogic.arrays import Flags, Offsets, Words
from psddlogic.checking.rulebook import Rulebook, rulebook
from psddlogic.circuits.rows import Rows, pack, unpack
from psddlogic.errors import BudgetError
from psddlogic.logic.schema import Schema

if TYPE_CHECKING:
    from psddlogic.checking.solver import Solver
    from psddlogic.constraints import Constraints

_ROUNDS = 8
_GUESSES = 4
_FEW_ROWS = 64
_SOLVER_WORK = 30_000_000  # Questions times nodes: about the time that a compilation takes.
_UNPACKED_FLAGS = 1 << 24


@dataclass(frozen=True, eq=False)
class Verdicts:
    """For each rule, the rows that cannot satisfy it (`broken`) and those that may or may not (`open`).

    `stuck` are the rows that break no rule alone but have no valid completion.
    """

    broken: Words
    open: Words | None
    stuck: Words
    n: int

    @cached_property
    def invalid(self) -> Flags:
        """The rows with no valid completion."""
        return unpack(_any(self.broken) | self.stuck, self.n)

    @cached_property
    def undecided(self) -> Flags:
        """The rows with both valid and invalid completions."""
        if self.open is None:
            return np.zeros(self.n, np.bool_)
        return unpack(_any(self.open), self.n) & ~self.invalid


class Judge:
    """Decides batches of rows under one set of rules."""

    def __init__(self, constraints: Constraints) -> None:
        self.book: Rulebook = rulebook(constraints)
        self.constraints = constraints
        self._thread = threading.local()
        self._work = 0
        self._compiles = True

    def __reduce__(self) -> tuple[Any, ...]:
        return Judge, (self.constraints,)

    @property
    def _solver(self) -> Solver:
        from psddlogic.checking.solver import Solver

        if not hasattr(self._thread, "solver"):
            self._thread.solver = Solver(self.book.network, self.book.schema)
        return cast("Solver", self._thread.solver)

    def decide(self, rows: Rows) -> Verdicts:
        """What each rule, and all of them together, make of each row."""
        book, present = self.book, pack(np.ones(rows.n, np.bool_))
        fails = book.can_fail.run(rows.literals)
        fails &= present
        if not rows.incomplete().any():
            return Verdicts(fails, None, np.zeros_like(present), rows.n)
        holds = book.can_hold.run(rows.literals)
        self._correct(rows, fails, holds)
        broken, unsettled = fails & ~holds, fails & holds
        doubtful = self._without_easy_completion(rows, unsettled & ~_any(broken))
        return Verdicts(broken, unsettled, self._stuck(rows, doubtful), rows.n)

    def conflicts(self, rows: Rows, verdicts: Verdicts) -> dict[int, tuple[int, ...]]:
        """For each stuck row, a minimal set of rules that it cannot satisfy together."""
        found: dict[int, tuple[int, ...]] = {}
        if verdicts.open is not None and verdicts.stuck.any():
            for positions, rules, cells in self._questions(rows, verdicts.open & verdicts.stuck):
                chosen = self._solver.minimal([self.book.holds[rule] for rule in rules], cells)
                found |= dict.fromkeys(positions.tolist(), tuple(rules[i] for i in chosen))
        return found

    def _correct(self, rows: Rows, fails: Words, holds: Words) -> None:
        """Clear what three-valued logic calls possible though no one completion brings it about."""
        book = self.book
        for words, program, nodes, inexact in (
            (holds, book.can_hold, book.holds, book.inexact[1]),
            (fails, book.can_fail, book.fails, book.inexact[0]),
        ):
            doubtful = fails[inexact] & holds[inexact]
            for attempt in range(_GUESSES):
                if np.bitwise_count(doubtful).sum() > _FEW_ROWS:
                    doubtful &= ~program.run(_guess(rows, book.schema, attempt))[inexact]
            for rule, among in zip(inexact, doubtful, strict=True):
                if among.any():
                    words[rule] &= ~self._impossible(nodes[rule], rule, rows, among)

    def _impossible(self, node: int, rule: int, rows: Rows, among: Words) -> Words:
        """Those of some rows in which no completion makes one of a rule's two nodes true."""
        literals = np.array([2 * bit + value for bit in self.book.bits[rule] for value in (0, 1)], np.int64)
        known = rows.literals[literals] & ~rows.literals[literals ^ 1]
        found = np.zeros_like(among)
        for positions, flags in _distinct(known, among):
            word, place = divmod(int(positions[0]), 64)
            if int(found[word]) >> place & 1:
                continue
            if not self._solver.satisfiable([node, *literals[flags].tolist()]):
                # The cells to blame settle every row that has them.
                blamed = np.isin(literals, list(self._solver.core()))
                found |= np.bitwise_and.reduce(known[blamed], axis=0) & among
        return found

    def _without_easy_completion(self, rows: Rows, unsettled: Words) -> Words:
        """What stays open once each missing bit has the value that no open rule minds.

        A rule that is left alone in a row is dropped too, since it can be satisfied.
        """
        book, literals = self.book, rows.literals.copy()
        unsettled = unsettled & _two(unsettled)
        for _ in range(_ROUNDS):
            before = np.bitwise_count(_any(unsettled)).sum()
            if before <= _FEW_ROWS:
                break
            wanted = book.wanted.run(unsettled)
            false, true = literals[book.plain], literals[book.plain + 1]
            missing = false & true
            literals[book.plain + 1] = true & ~(missing & ~wanted[1::2])
            literals[book.plain] = false & ~(missing & wanted[1::2] & ~wanted[0::2])
            unsettled &= book.can_fail.run(literals)
            unsettled &= _two(unsettled)
            if np.bitwise_count(_any(unsettled)).sum() > 0.9 * before:
                break
        return unsettled

    def _stuck(self, rows: Rows, unsettled: Words) -> Words:
        """The rows that cannot satisfy their open rules together."""
        stuck = np.zeros(rows.n, np.bool_)
        pending = unpack(_any(unsettled), rows.n)
        try:
            for positions, rules, cells in self._questions(rows, unsettled):
                self._work += len(self.book.network)
                if self._work > _SOLVER_WORK and self._compiled():
                    break
                stuck[positions] = not self._solver.satisfiable(cells + [self.book.holds[rule] for rule in rules])
                pending[positions] = False
        except BudgetError:
            if not self._compiled():
                raise
        if pending.any():
            from psddlogic.circuits.logical import satisfiable

            stuck[pending] = ~satisfiable(self.constraints.circuit(), rows.take(pending))
        return pack(stuck)

    def _compiled(self) -> bool:
        """Whether the rules compile within their budget. A failure is not tried again."""
        if self._compiles:
            self._compiles = False
            with suppress(BudgetError):
                self.constraints.circuit()
                self._compiles = True
        return self._compiles

    def _questions(self, rows: Rows, unsettled: Words) -> Iterator[tuple[Offsets, list[int], list[int]]]:
        """Groups of rows with the same open rules and the same known literals in those rules."""
        among = _any(unsettled)
        if not among.any():
            return
        known = rows.literals & ~rows.literals[np.arange(len(rows.literals)) ^ 1]
        known &= self.book.mentioned.run(unsettled).repeat(2, axis=0)
        for positions, flags in _distinct(np.concatenate([unsettled, known]), among):
            rules, cells = flags[: len(unsettled)], flags[len(unsettled) :]
            yield positions, np.flatnonzero(rules).tolist(), np.flatnonzero(cells).tolist()


def invalid_rows(constraints: Constraints, rows: Rows) -> Flags:
    """Which rows have no valid completion."""
    return Judge(constraints).decide(rows).invalid


def broken_rules(constraints: Constraints, rows: Rows) -> list[list[str]]:
    """For each row, the rules that it breaks alone, or else a minimal set that it cannot satisfy."""
    judge = Judge(constraints)
    verdicts = judge.decide(rows)
    broken, conflicts = unpack(verdicts.broken, rows.n).T, judge.conflicts(rows, verdicts)
    blamed = (conflicts.get(row) or np.flatnonzero(flags) for row, flags in enumerate(broken))
    return [[judge.book.names[rule] for rule in rules] for rules in blamed]


def _guess(rows: Rows, schema: Schema, attempt: int) -> Words:
    """A completion of every row. An odd attempt differs from the one before in every missing cell."""
    literals = rows.literals.copy()
    draws = np.random.default_rng(attempt // 2).integers(1 << 30, size=len(schema.columns)) + attempt
    for first, column, draw in zip(schema.offsets, schema.columns, draws, strict=False):
        cell = literals[2 * first : 2 * (first + column.width)]
        state = draw % len(column.states)
        values = state if column.is_bit else np.arange(column.width) == state
        cell[2 * np.arange(column.width) + 1 - values] &= ~(cell[0] & cell[1])
    return literals


def _any(words: Words) -> Words:
    union: Words = np.bitwise_or.reduce(words, axis=0)
    return union


def _two(words: Words) -> Words:
    """Where at least two of the arrays have a one."""
    return _any(np.bitwise_or.accumulate(words[:-1], axis=0) & words[1:])


def _distinct(words: Words, among: Words) -> Iterator[tuple[Offsets, Flags]]:
    """The distinct patterns that some rows have in the arrays, each with its rows."""
    positions = np.flatnonzero(unpack(among, 64 * len(among)))
    groups: dict[bytes, list[int]] = {}
    stride = max(_UNPACKED_FLAGS // (len(words) + 1), 1)
    for start in range(0, len(positions), stride):
        part = positions[start : start + stride]
        flags = words.view(np.uint8).take(part >> 3, axis=1) & (1 << (part & 7)).astype(np.uint8)
        for position, key in zip(part.tolist(), np.packbits(flags.T, axis=1), strict=True):
            groups.setdefault(key.tobytes(), []).append(position)
    for key, members in groups.items():
        yield np.array(members), np.unpackbits(np.frombuffer(key, np.uint8), count=len(words)).view(np.bool_)
