"""The cheapest changes that make packed rows valid."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags, Floats, Indices
from psddlogic.checking.verdicts import invalid_rows
from psddlogic.circuits.literals import bit_of, negation
from psddlogic.circuits.rows import Rows, pack, unpack
from psddlogic.columns.thresholds import spans_of
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.logic.spans import spans_in
from psddlogic.repair.prices import Guesser, Prices
from psddlogic.repair.summary import Why

# Given rows and their targets: targets that cost no more, and by column the states in them that a model chose.
Preferrer = Callable[[Rows, Rows], tuple[Rows, dict[int, Indices]]]


class RepairedRows(NamedTuple):
    """Rows after repair, and which of them had no repair and are as they were.

    The rest is by column, for those in which a cell did more than flip. `allowed[row, state]` says whether that state
    would do, and `why` has each new cell's `Why`. `guesses` has the numbers that a model chose, and NaN in other rows.
    """

    rows: Rows
    unrepaired: Flags
    allowed: dict[int, Flags]
    why: dict[int, Indices]
    guesses: dict[int, Floats]


@dataclass(frozen=True)
class RowRepairer:
    """Finds the cheapest target of each invalid row, and then writes as much of it as is no guess."""

    compiled: CompiledRules
    prices: Prices
    guess: Guesser | None = None

    def repair(
        self, rows: Rows, unreadable: Mapping[int, Flags], meant: Mapping[int, Indices], prefer: Preferrer | None = None
    ) -> RepairedRows:
        """Some invalid rows after repair.

        Args:
            rows: The rows, in which unreadable cells are missing.
            unreadable: By column, the rows whose cell is unreadable and must change.
            meant: By column, the state that each cell is a near spelling of, or UNKNOWN.
            prefer: What lets a model choose among the cheapest targets.
        """
        targets, failed = self._cheapest(rows, self.prices)
        for index, flags in unreadable.items():
            failed |= flags & self.prices.locked[index]
        targets, preferred = prefer(rows, targets) if prefer else (targets, {})
        if meant:
            targets, failed = self._respelling(rows, meant, targets, failed)
        # A cell that may not be empty, and whose value would be a guess, stays. Other cells are tried in its place.
        staying = np.zeros((rows.n, len(self.compiled.schema.columns)), np.bool_)
        while True:
            repaired, stuck = self._write(rows, targets, failed, unreadable, meant, preferred)
            again = np.flatnonzero((stuck >= 0) & ~failed)
            if not len(again):
                return repaired
            failed[again] = staying[again, stuck[again]]
            staying[again, stuck[again]] = True
            patterns, which = np.unique(staying[again], axis=0, return_inverse=True)
            for kind, pattern in enumerate(patterns):
                some = np.isin(np.arange(rows.n), again[which.ravel() == kind])
                others, none = self._cheapest(rows.take(some), self.prices.without_values(pattern))
                targets = _replaced(targets, some, others)
                failed[some] |= none

    def _respelling(self, rows: Rows, meant: Mapping[int, Indices], targets: Rows, failed: Flags) -> tuple[Rows, Flags]:
        """The targets, each replaced by one that corrects the row's near spellings if that costs no more.

        So does a target that would make a near spelling into another value, since that would lose the answer.
        """
        schema, prices = self.compiled.schema, self.prices
        states = {index: np.where(new == UNKNOWN, schema.unpack(rows, index), new) for index, new in meant.items()}
        respelt = schema.with_states(rows, states)
        others, none = self._least_cost(respelt, prices)
        is_better = (prices.paid(rows, respelt) > 0) & (prices.paid(rows, others) <= prices.paid(rows, targets))
        for index, new in meant.items():
            is_better |= (new != UNKNOWN) & (schema.unpack(targets, index) != schema.unpack(rows, index))
        is_better &= ~none & ~self._excuses_blanks(rows, others, prices)
        return others.where(is_better, targets), failed | self._cheapest(respelt, prices)[1] & ~none

    def _cheapest(self, rows: Rows, prices: Prices) -> tuple[Rows, Flags]:
        """Each row's cheapest target, and whether it has none or that one only excuses a blank."""
        targets, failed = self._least_cost(rows, prices)
        excusing = self._excuses_blanks(rows, targets, prices)
        if excusing.any() and any(prices.skipping):  # Filling the blank may be as cheap as emptying an answer.
            targets = self._least_cost(rows, prices.without_skips())[0].where(excusing, targets)
            excusing = self._excuses_blanks(rows, targets, prices)
        return targets, failed | excusing

    def _least_cost(self, rows: Rows, prices: Prices) -> tuple[Rows, Flags]:
        """Each row's cheapest target, or the row itself and a flag if every target costs infinity."""
        from psddlogic.circuits.queries.maximisation import cheapest

        targets, costs = cheapest(self.compiled.satisfiable_circuit(), None, rows, prices.of_literals())
        return targets, np.isinf(costs)

    def _excuses_blanks(self, rows: Rows, targets: Rows, prices: Prices) -> Flags:
        """Which targets change an answer that could stay if the row's blank cells were filled in."""
        answers = prices.answers(rows)
        if np.array_equal(answers.literals, rows.literals):
            return np.zeros(rows.n, np.bool_)
        return prices.paid(answers, targets) > prices.paid(answers, self._least_cost(answers, prices)[0])

    def _write(
        self,
        rows: Rows,
        targets: Rows,
        failed: Flags,
        unreadable: Mapping[int, Flags],
        meant: Mapping[int, Indices],
        preferred: Mapping[int, Indices],
    ) -> tuple[RepairedRows, Indices]:
        """The rows with each cell that its target contradicts, or that is unreadable, rewritten or emptied.

        The second result has, for each row, a column whose cell can be neither, or else -1.
        """
        schema = self.compiled.schema
        after, opened = self._opened(rows, targets, unreadable)
        allowed, why, guesses, stuck = {}, {}, {}, np.full(rows.n, -1, np.int32)
        # Each choice narrows what the other cells may hold. So those with a reason go first, and then blanks.
        for index in sorted(opened, key=lambda i: (i not in meant, i not in preferred, not schema.columns[i].blank)):
            column, is_open = schema.columns[index], opened[index]
            options = allowed[index] = np.zeros((rows.n, len(column.states)), np.bool_)
            options[is_open] = allowed_states(self.compiled, after.take(is_open), index)
            only = np.where(options.sum(axis=1) == 1, options.argmax(axis=1), UNKNOWN)
            offers = {Why.SPELLING: meant.get(index), Why.ONLY_VALUE: only, Why.MODEL: preferred.get(index)}
            writable = options & [column.is_value(state) and not self.prices.only_empties for state in column.states]
            new, why[index] = np.full(rows.n, UNKNOWN, np.int32), np.full(rows.n, Why.NOT_KNOWN, np.int32)
            for reason, states in offers.items():
                if states is not None:
                    taken = (new == UNKNOWN) & (states != UNKNOWN) & writable[np.arange(rows.n), states]
                    new[taken], why[index][taken] = states[taken], reason
            if column.blank:
                blank = len(column.states) - 1
                new[(new == UNKNOWN) & options[:, blank]] = blank
                why[index][only == blank] = Why.MUST_BE_EMPTY
                needy = np.flatnonzero(is_open & (new == UNKNOWN) & ~failed)
                if self.guess is not None and column.kind == "numeric" and len(needy):
                    spans = [spans_in(column, np.flatnonzero(flags)) for flags in options[needy]]
                    moved = _moved_columns(self.compiled, rows, targets)
                    changing = {
                        schema.names[i]: (schema.unpack(rows, i) != schema.unpack(targets, i))[needy] for i in moved
                    }
                    guesses[index] = np.full(rows.n, np.nan)
                    guesses[index][needy] = numbers = self.guess(needy, column, spans, changing)[:, 0]
                    new[needy] = np.where(np.isnan(numbers), UNKNOWN, spans_of(column, numbers))
                    why[index][needy] = Why.MODEL
                stuck[is_open & (new == UNKNOWN) & (stuck < 0)] = index
            after = schema.with_states(after, {index: np.where(is_open, new, schema.unpack(after, index))})
        unrepaired = failed | (stuck >= 0)
        return RepairedRows(rows.where(unrepaired, after), unrepaired, allowed, why, guesses), stuck

    def _opened(self, rows: Rows, targets: Rows, unreadable: Mapping[int, Flags]) -> tuple[Rows, dict[int, Flags]]:
        """The rows with the cells that must change made missing, and by column those cells. A Boolean just flips."""
        schema, literals, opened = self.compiled.schema, rows.literals.copy(), {}
        for index in sorted({*_moved_columns(self.compiled, rows, targets), *unreadable}):
            cell = schema.literals(index)
            moved = np.bitwise_or.reduce(targets.literals[cell] & ~rows.literals[cell])
            if schema.is_one_hot(index) or self.prices.only_empties or index in unreadable:
                literals[cell] |= moved
                opened[index] = unpack(moved, rows.n) | unreadable.get(index, False)
            else:
                literals[cell] ^= moved
        return Rows(literals, rows.n), opened


def _moved_columns(compiled: CompiledRules, rows: Rows, targets: Rows) -> set[int]:
    """The columns in which some target contradicts its row."""
    literals = np.flatnonzero((targets.literals & ~rows.literals).any(axis=1))
    return {compiled.schema.owners[bit_of(literal)] for literal in literals}


def _replaced(rows: Rows, which: Flags, others: Rows) -> Rows:
    """The rows with others in the place of the flagged ones."""
    literals = rows.literals.copy()
    for literal in np.flatnonzero((others.literals != rows.take(which).literals).any(axis=1)):
        flags = unpack(literals[literal], rows.n)
        flags[which] = unpack(others.literals[literal], others.n)
        literals[literal] = pack(flags)
    return Rows(literals, rows.n)


def repair_rows(compiled: CompiledRules, rows: Rows) -> Rows:
    """The rows with the fewest cells changed in each invalid one. A row with no repair stays invalid."""
    invalid = invalid_rows(compiled, rows)
    if not invalid.any():
        return rows
    repaired = RowRepairer(compiled, Prices.equal(compiled.rules)).repair(rows.take(invalid), {}, {})
    return _replaced(rows, invalid, repaired.rows)


def allowed_states(compiled: CompiledRules, rows: Rows, index: int) -> Flags:
    """For each row and each state of a column that they lack, whether the row can be completed with that state."""
    from psddlogic.circuits.queries.logical import satisfiable

    tried, present, allowed = Rows(rows.literals.copy(), rows.n), rows.present_words(), []
    for literal in compiled.schema.state_literals(index):
        tried.literals[negation(literal)] = 0
        allowed.append(satisfiable(compiled.circuit(), tried))
        tried.literals[negation(literal)] = present
    return np.array(allowed).T
