"""Exact verdicts on packed rows, by the cheapest method that settles each row.

1. Three-valued logic settles complete rows and most others.
2. A missing bit that the undecided rules want only one way, a pure literal, is given that value.
3. The rows still in doubt go to a SAT solver, once for each distinct set of undecided rules and known cells.
4. When the solver has worked for as long as compiling would take, the compiled circuit answers for the rest.

Rules that are tied to a theory atom go from the first step to `theory/questions.py`.
"""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags, Offsets, Words
from psddlogic.checking.grouping import certain, distinct, in_any, in_two, members
from psddlogic.checking.prepared_rules import PreparedRules, prepared_rules
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.literals import literal_of
from psddlogic.circuits.rows import Rows, pack, unpack
from psddlogic.compiler.client import compile_formulas
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import BudgetError
from psddlogic.logic.formula import Formula
from psddlogic.logic.schema import Schema

if TYPE_CHECKING:
    from psddlogic.checking.solver import Solver
    from psddlogic.checking.theory.questions import Reasoner, Refutation
    from psddlogic.tables.encoding import Piece
    from psddlogic.tables.table import Batch
    from psddlogic.tables.values import ValuedRows

_ROUNDS = 8  # Of fixing pure literals. Each round can expose more, but later ones settle few rows.
_GUESSES = 4  # Completions tried on all rows at once, before the solver is asked about each.
_FEW_ROWS = 64  # For so few rows the solver is quicker than another pass over all of them.
_SOLVER_WORK = 15_000_000  # Propagations after which the rules are compiled instead. They take about as long.
_QUESTION_WORK = 300  # The overhead of one call of the solver, in propagations.

_Goal: TypeAlias = tuple[int, bool] | None  # That one rule has a truth value, or that all of them hold.


@dataclass(frozen=True, eq=False)
class Verdicts:
    """For each rule, the rows that cannot satisfy it (`broken`) and those that may or may not (`open`).

    `joint` are the rows that break no rule alone but have no valid completion. `refutations` has those of them
    that fail on rules tied to a theory atom.
    """

    broken: Words
    open: Words | None
    joint: Words
    n: int
    refutations: Sequence[Refutation] = ()

    @cached_property
    def invalid(self) -> Flags:
        """The rows with no valid completion."""
        return unpack(in_any(self.broken) | self.joint, self.n)

    @cached_property
    def undecided(self) -> Flags:
        """The rows with both valid and invalid completions."""
        if self.open is None:
            return np.zeros(self.n, np.bool_)
        return unpack(in_any(self.open), self.n) & ~self.invalid


class RowChecker:
    """Decides batches of rows under one set of rules."""

    def __init__(self, compiled: CompiledRules, blames: bool = True) -> None:
        """`blames` says whether `conflicts` will be asked for. It affects only the speed."""
        self._blames = blames
        self.prepared: PreparedRules = prepared_rules(compiled)
        self.compiled = compiled
        self._thread = threading.local()
        self._work = Counter[_Goal]()
        self._circuits: dict[_Goal, Circuit | None] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return RowChecker, (self.compiled, self._blames)

    @property
    def _solver(self) -> Solver:
        from psddlogic.checking.solver import Solver

        if not hasattr(self._thread, "solver"):
            self._thread.solver = Solver(self.prepared.network, self.prepared.schema, self.prepared.large)
        return cast("Solver", self._thread.solver)

    @property
    def reasoner(self) -> Reasoner:
        """What answers for the rules that are tied to a theory atom."""
        from psddlogic.checking.theory.questions import Reasoner

        assert self.prepared.theory is not None
        if not hasattr(self._thread, "reasoner"):
            self._thread.reasoner = Reasoner(self.prepared, self.prepared.theory, self._solver, self._blames)
        return cast("Reasoner", self._thread.reasoner)

    @cached_property
    def _abstraction(self) -> CompiledRules:
        return self.compiled.for_rules(self.compiled.rules.abstraction) if self.prepared.theory else self.compiled

    def _split(self, unsettled: Words) -> tuple[Words, Words | None]:
        """The rows of the rules that are not tied to a theory atom, and of those that are, if any."""
        if self.prepared.theory is None:
            return unsettled, None
        others = unsettled.copy()
        others[self.prepared.theory.tied] = 0
        return others, unsettled ^ others

    def impossible(self, batch: Batch) -> Flags:
        """The rows of a batch that no completion makes valid."""
        return np.concatenate([self.decide(piece.rows).invalid for piece in self.prepared.encode(batch)])

    def invalid(self, batch: Batch, requires: bool = True) -> Flags:
        """The rows of a batch that `check` calls invalid, keys aside. Unless it `requires` them, empty cells pass."""
        judged = ((self.judge(p) if requires else self.decide(p.rows), p) for p in self.prepared.encode(batch))
        return np.concatenate([verdicts.invalid | piece.any_unreadable() for verdicts, piece in judged])

    def judge(self, piece: Piece, jointly: bool = True) -> Verdicts:
        """The verdicts on a table's own rows, in which an empty cell also breaks the rules that require it."""
        verdicts = self.decide(piece.rows, jointly)
        if not self.prepared.required or verdicts.open is None:
            return verdicts
        lacking = np.zeros_like(verdicts.broken)
        for rule, names in self.prepared.required.items():
            lacking[rule] = pack(np.logical_or.reduce([self._empty(piece, name) for name in names]))
        joint = verdicts.joint & ~in_any(lacking)
        return replace(verdicts, broken=verdicts.broken | lacking, open=verdicts.open & ~lacking, joint=joint)

    def _empty(self, piece: Piece, name: str) -> Flags:
        schema = self.prepared.schema
        missing: Flags = schema.unpack(piece.rows, schema.index(name)) == UNKNOWN
        return missing & ~piece.unreadable[name] if name in piece.unreadable else missing

    def decide(self, rows: Rows, jointly: bool = True) -> Verdicts:
        """What each rule makes of each row, and if `jointly`, what all of them do together."""
        prepared, present = self.prepared, rows.present_words()
        fails = prepared.can_fail.run(rows.literals)
        fails &= present
        if not rows.incomplete().any():
            return Verdicts(fails, None, np.zeros_like(present), rows.n)
        holds = prepared.can_hold.run(rows.literals)
        self._correct(rows, fails, holds)
        if prepared.theory is not None:
            self.reasoner.correct(cast("ValuedRows", rows), fails, holds)
        broken, unsettled = fails & ~holds, fails & holds
        if not jointly:
            return Verdicts(broken, unsettled, np.zeros_like(present), rows.n)
        others, tied = self._split(unsettled & ~in_any(broken))
        doubtful = self._without_easy_completion(rows, others)
        questions = (
            (positions, cells + [prepared.holds[rule] for rule in rules])
            for positions, rules, cells in self._questions(rows, doubtful)
        )
        joint = self._refuted(None, rows, in_any(doubtful), questions)
        refutations = [] if tied is None else self.reasoner.refutations(cast("ValuedRows", rows), tied)
        if refutations:
            flags = np.zeros(rows.n, np.bool_)
            flags[np.concatenate([found.positions for found in refutations])] = True
            joint |= pack(flags)
        return Verdicts(broken, unsettled, joint, rows.n, refutations)

    def conflicts(self, rows: Rows, verdicts: Verdicts) -> dict[int, tuple[int, ...]]:
        """For each row that is invalid only jointly, a minimal set of rules that it cannot satisfy together."""
        found: dict[int, tuple[int, ...]] = {}
        if verdicts.open is not None and verdicts.joint.any():
            left = unpack(verdicts.joint, rows.n)
            if verdicts.refutations:
                for positions, mask in self.reasoner.minimal(cast("ValuedRows", rows), verdicts.refutations):
                    found |= dict.fromkeys(positions[left[positions]].tolist(), tuple(members(mask)))
                    left[positions] = False
            for positions, rules, cells in self._questions(rows, self._split(verdicts.open)[0] & pack(left)):
                chosen = self._solver.minimal([self.prepared.holds[rule] for rule in rules], cells)
                found |= dict.fromkeys(positions.tolist(), tuple(rules[i] for i in chosen))
        return found

    def _correct(self, rows: Rows, fails: Words, holds: Words) -> None:
        """Clear the rows in which three-valued logic says that a rule can fail or hold, but no completion does so."""
        prepared = self.prepared
        for truth, words, program, nodes in (
            (True, holds, prepared.can_hold, prepared.holds),
            (False, fails, prepared.can_fail, prepared.fails),
        ):
            inexact = prepared.inexact[truth]
            doubtful = fails[inexact] & holds[inexact]
            for attempt in range(_GUESSES):
                if np.bitwise_count(doubtful).sum() > _FEW_ROWS:
                    doubtful &= ~program.run(_guess(rows, prepared.schema, attempt))[inexact]
            for rule, among in zip(inexact, doubtful, strict=True):
                if among.any():
                    literals = np.array(
                        [literal_of(bit, value) for bit in prepared.bits[rule] for value in (0, 1)], np.int64
                    )
                    questions = (
                        (positions, [nodes[rule], *literals[flags].tolist()])
                        for positions, flags in distinct(certain(rows, literals), among)
                    )
                    words[rule] &= ~self._refuted((rule, truth), rows, among, questions)

    def _without_easy_completion(self, rows: Rows, unsettled: Words) -> Words:
        """For each rule, the rows in which it is still undecided once pure literals are fixed.

        A row with only one undecided rule is dropped too, since that rule alone is known to be satisfiable.
        """
        prepared, literals = self.prepared, rows.literals.copy()
        falses, trues = literal_of(prepared.plain, 0), literal_of(prepared.plain, 1)
        unsettled = unsettled & in_two(unsettled)
        for _ in range(_ROUNDS):
            before = np.bitwise_count(in_any(unsettled)).sum()
            if before <= _FEW_ROWS:
                break
            wanted_false, wanted_true = np.split(prepared.wanted.run(unsettled), 2)
            false, true = literals[falses], literals[trues]
            missing = false & true
            literals[trues] = true & ~(missing & ~wanted_true)
            literals[falses] = false & ~(missing & wanted_true & ~wanted_false)
            unsettled &= prepared.can_fail.run(literals)
            unsettled &= in_two(unsettled)
            if np.bitwise_count(in_any(unsettled)).sum() > 0.9 * before:
                break
        return unsettled

    def _refuted(self, goal: _Goal, rows: Rows, among: Words, questions: Iterator[tuple[Offsets, list[int]]]) -> Words:
        """Those of some rows in which no completion meets a goal. A question is the nodes that some rows need."""
        pending, refuted = unpack(among, rows.n), np.zeros_like(among)
        try:
            for positions, nodes in questions:
                if self._work[goal] > _SOLVER_WORK and self._circuit(goal) is not None:
                    break
                if not flags_at(refuted, positions).all():
                    solver, before = self._solver, self._solver.work
                    if not solver.satisfiable(nodes):
                        # The solver's core names the cells at fault. Every row with those cells is refuted too.
                        cells = [node for node in solver.core() - self._asserted(goal) if node < len(rows.literals)]
                        refuted |= np.bitwise_and.reduce(certain(rows, np.array(cells, np.int64)), axis=0) & among
                    self._work[goal] += solver.work - before + _QUESTION_WORK
                pending[positions] = False
        except BudgetError:
            if self._circuit(goal) is None:
                raise
        if pending.any() and (circuit := self._circuit(goal)) is not None:
            from psddlogic.circuits.queries.logical import satisfiable

            pending[pending] = ~satisfiable(circuit, rows.take(pending))
            refuted |= pack(pending)
        return refuted

    def _asserted(self, goal: _Goal) -> set[int]:
        """The nodes that are true wherever a goal is met."""
        return (
            self.prepared.asserted
            if goal is None
            else {(self.prepared.holds if goal[1] else self.prepared.fails)[goal[0]]}
        )

    def _circuit(self, goal: _Goal) -> Circuit | None:
        """A goal's circuit, unless compiling it runs out of budget, which is not tried again."""
        if goal not in self._circuits:
            circuit = None
            with suppress(BudgetError):
                circuit = self._abstraction.circuit() if goal is None else self._compile(*goal)
            self._circuits[goal] = circuit
        return self._circuits[goal]

    def _compile(self, rule: int, truth: bool) -> Circuit:
        compiled, formula = self._abstraction, self.prepared.lowered[rule]
        formulas = [*compiled.schema.domain(), formula if truth else Formula.of("not", formula)]
        return compile_formulas(formulas, compiled.schema.bit_vtree(compiled.vtree), compiled.budget)

    def _questions(self, rows: Rows, unsettled: Words) -> Iterator[tuple[Offsets, list[int], list[int]]]:
        """Groups of rows with the same open rules and the same known literals in those rules."""
        among = in_any(unsettled)
        if not among.any():
            return
        known = certain(rows, np.arange(len(rows.literals)))
        known &= self.prepared.mentioned.run(unsettled).repeat(2, axis=0)
        for positions, flags in distinct(np.concatenate([unsettled, known]), among):
            rules, cells = flags[: len(unsettled)], flags[len(unsettled) :]
            yield positions, np.flatnonzero(rules).tolist(), np.flatnonzero(cells).tolist()


def invalid_rows(compiled: CompiledRules, rows: Rows) -> Flags:
    """Which rows have no valid completion."""
    return RowChecker(compiled).decide(rows).invalid


def broken_rules(compiled: CompiledRules, rows: Rows) -> list[list[str]]:
    """For each row, the rules that it breaks alone, or else a minimal set that it cannot satisfy."""
    checker = RowChecker(compiled)
    verdicts = checker.decide(rows)
    broken, conflicts = unpack(verdicts.broken, rows.n).T, checker.conflicts(rows, verdicts)
    blamed = (conflicts.get(row) or np.flatnonzero(flags) for row, flags in enumerate(broken))
    return [[checker.prepared.names[rule] for rule in rules] for rules in blamed]


def _guess(rows: Rows, schema: Schema, attempt: int) -> Words:
    """A completion of every row. An odd attempt differs from the one before in every missing cell."""
    draws = np.random.default_rng(attempt // 2).integers(1 << 30, size=len(schema.columns)) + attempt
    states = {
        index: int(draw) % len(column.states)
        for index, (column, draw) in enumerate(zip(schema.columns, draws, strict=True))
    }
    return rows.filled(schema.pack_row(states)).literals


def flags_at(words: Words, rows: Offsets) -> Flags:
    """The flags of some rows."""
    flags: Flags = words.view(np.uint8)[rows >> 3] >> (rows & 7) & 1 == 1
    return flags
