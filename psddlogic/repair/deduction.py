"""What can be deduced of a cell that must change: its only possible value, or else all that are allowed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Flags, Floats, Indices, Offsets
from psddlogic.checking.grouping import in_any
from psddlogic.checking.theory.atoms import Theory, union
from psddlogic.checking.theory.evaluation import LARGEST_IN_CENTS
from psddlogic.checking.theory.ranges import ranges
from psddlogic.checking.theory.solving import defined_value, defining_side
from psddlogic.checking.verdicts import RowChecker
from psddlogic.circuits.rows import unpack
from psddlogic.columns.column import Column, Span
from psddlogic.columns.dates import is_in_calendar
from psddlogic.columns.thresholds import spans_of
from psddlogic.errors import listing
from psddlogic.logic.formula import Formula
from psddlogic.logic.spans import spans_in
from psddlogic.logic.state_text import describe, range_text
from psddlogic.repair.localisation import flags_by_column
from psddlogic.repair.prices import Guesser
from psddlogic.repair.summary import Why
from psddlogic.tables.values import ValuedRows, shortest_decimals, value_text

Scorer: TypeAlias = Callable[[Offsets, Column, int], Floats]  # How probable some rows are with a column in a state.
_UNSEEN = -1.0  # The code of text that no cell and no rule has.
_ENDLESS = 1e300  # A number beyond this follows from an infinite cell.


class Hints(NamedTuple):
    """What chooses among several valid values: by column, the state that each misspelt cell is near, and a model.

    `suits` says whether a cell of another column is fit to be copied into a column.
    """

    meant: Mapping[int, Indices]
    score: Scorer | None
    guess: Guesser | None
    suits: Callable[[Column, Any], bool]


class Deduced(NamedTuple):
    """New cells for some rows in one column: their states, their numbers, what is allowed there, and the `Why`.

    `guesses` has the numbers that a model chose, and NaN in the other rows.
    """

    rows: Offsets
    states: Indices
    numbers: Floats
    allowed: NDArray[Any]
    why: Indices
    guesses: Floats

    def take(self, which: Flags) -> Deduced:
        """Some of the cells."""
        return Deduced(*(array[which] for array in self))  # type: ignore[arg-type]


class Deducer:
    """Writes a value where only one is possible, and otherwise empties the cell.

    Attributes:
        formulas: By column, a rule that is not linear and gives its value, such as `total == price * quantity`.
    """

    def __init__(self, checker: RowChecker, theory: Theory, only_empties: bool) -> None:
        self._checker, self._theory, self._schema, self._only_empties = checker, theory, theory.schema, only_empties
        self._required = checker.compiled.rules.required_columns
        self.formulas: dict[int, Formula] = {}
        for rule, atoms in zip(checker.prepared.formulas, theory.rule_atoms, strict=True):
            if atoms & ~theory.linear and (rule.gates[-1].op, rule.gates[-1].data) == ("relation", "=="):
                defined = (name for name in rule.columns() if defining_side(rule, name) is not None)
                self.formulas |= dict.fromkeys(map(self._schema.index, defined), rule)

    def deduce(
        self, rows: ValuedRows, masks: list[int], numbering: Offsets, hints: Hints
    ) -> tuple[list[tuple[int, Deduced]], Offsets]:
        """The new cells of rows whose `masks` are open, and for each row a column that can get none, or else -1.

        Such a row has no new cells. The result and the hints know the rows by their `numbering`.
        """
        by_column, stuck, flags = [], np.full(rows.n, -1), flags_by_column(masks)
        # Each choice narrows what the other cells may hold. So near spellings go first, and then blanks.
        for index in sorted(flags, key=lambda index: (index not in hints.meant, not self._schema.columns[index].blank)):
            if not len(positions := np.flatnonzero(flags[index] & (stuck < 0))):
                continue
            new, has_none = self._cells(rows, positions, index, hints)
            stuck[positions[has_none]] = index
            if index in hints.meant:
                nearness = partial(_nearness, hints.meant[index][numbering[positions]])
                self._choose(rows, index, new, nearness, Why.SPELLING)
            if self._schema.columns[index].blank:
                if self._schema.names[index] not in self._required:
                    self._make_blank(rows, index, new)
                if hints.score is not None:
                    self._choose(rows, index, new, partial(hints.score, numbering[positions]), Why.MODEL)
                if hints.guess is not None:
                    self._guess(rows, index, new, hints.guess, numbering, flags)
                stuck[positions[new.states == UNKNOWN]] = index
            by_column.append((index, new))
            states, numbers = np.zeros(rows.n, np.int32), np.zeros(rows.n)
            states[positions], numbers[positions] = new.states, new.numbers
            rows = self._theory.rewritten(rows, {index: (flags[index] & (stuck < 0), states, numbers)})
        return [(i, new._replace(rows=numbering[new.rows]).take(stuck[new.rows] < 0)) for i, new in by_column], stuck

    def _cells(self, rows: ValuedRows, positions: Offsets, index: int, hints: Hints) -> tuple[Deduced, Flags]:
        """A column's only valid value in some rows, and which of those turn out to have none that can be written."""
        column, rows = self._schema.columns[index], rows.take(positions)
        is_measured = column.kind == "numeric" and column.name in self._theory.valued
        states, numbers, allowed = (self._by_range if is_measured else self._by_trial)(rows, index)
        # The rules that are not linear have had no say so far.
        accepted, is_short = self._accepts(rows, index, states, numbers), np.abs(numbers) < LARGEST_IN_CENTS
        has_none = ~accepted & is_short & bool(self._caveat(index)) & (not column.blank)
        has_none |= self._are_unfit(rows, column, numbers, hints.suits)
        # No new value is put to a pattern, and none is written whose last digits are rounding.
        unwritten = self._only_empties or self._theory.has_pattern(column.name)
        states[unwritten or ~accepted | ~is_short & (numbers % 1 != 0)] = UNKNOWN
        numbers[states == UNKNOWN] = np.nan
        why = np.where(states == UNKNOWN, Why.NOT_KNOWN, Why.ONLY_VALUE).astype(np.int32)
        return Deduced(
            positions, states, numbers, allowed + self._caveat(index), why, np.full(rows.n, np.nan)
        ), has_none

    def _are_unfit(
        self, rows: ValuedRows, column: Column, numbers: Floats, suits: Callable[[Column, Any], bool]
    ) -> Flags:
        """Which of a column's only values are none that it could hold. The cells that they follow from are wrong."""
        if column.name not in self._theory.valued:
            return np.zeros(rows.n, np.bool_)
        values = rows.values[column.name]
        if column.kind == "categorical":
            codes = np.unique(numbers[numbers >= len(self._schema.codes)])
            return np.isin(numbers, [code for code in codes if not suits(column, values.texts[int(code)])])
        if values.is_date or column.scale == "date":
            return np.array([not (math.isnan(number) or is_in_calendar(number)) for number in numbers.tolist()])
        return np.abs(numbers) > _ENDLESS

    def _make_blank(self, rows: ValuedRows, index: int, new: Deduced) -> None:
        """Make each new cell blank that may be so, unless it is a near spelling."""
        blank = len(self._schema.columns[index].states) - 1
        emptied = self._accepts(rows.take(new.rows), index, blank, np.nan) & (new.why != Why.SPELLING)
        new.states[emptied], new.numbers[emptied] = blank, np.nan
        new.why[emptied] = np.where(new.allowed[emptied] == self._caveat(index), Why.MUST_BE_EMPTY, Why.NOT_KNOWN)

    def _choose(
        self, rows: ValuedRows, index: int, new: Deduced, score: Callable[[Column, int], Floats], why: Why
    ) -> None:
        """Give each new cell that has no value yet the valid named one that scores best."""
        column = self._schema.columns[index]
        best = np.where((new.states == UNKNOWN) | (why == Why.SPELLING), -np.inf, np.inf)
        if column.kind == "numeric" or self._only_empties or self._theory.has_pattern(column.name):
            return
        rows = rows.take(new.rows)
        for state, value in enumerate(column.states):
            if isinstance(value, bool | str):
                number, scores = self._schema.codes[value] if isinstance(value, str) else state, score(column, state)
                better = self._accepts(rows, index, np.where(scores > best, state, UNKNOWN), number)
                best[better], new.states[better], new.numbers[better] = scores[better], state, number
                new.why[better] = why

    def _guess(
        self,
        rows: ValuedRows,
        index: int,
        new: Deduced,
        guess: Guesser,
        numbering: Offsets,
        opened: Mapping[int, Flags],
    ) -> None:
        """Give each new number that has no value yet the first valid one that a model offers."""
        column, needy = self._schema.columns[index], np.flatnonzero(new.states == UNKNOWN)
        if column.kind != "numeric" or not len(needy) or self._theory.has_pattern(column.name):
            return
        positions = new.rows[needy]
        rows = rows.take(positions)
        if column.name in self._theory.valued:
            spans = self._ranges(rows, index)
        else:
            accepted = np.array([self._accepts(rows, index, *candidate) for candidate in self._candidates(rows, index)])
            spans = [spans_in(column, np.flatnonzero(flags)) for flags in accepted.T]
        changing = {self._schema.names[other]: flags[positions] for other, flags in opened.items()}
        for numbers in guess(numbering[positions], column, spans, changing).T:
            states = np.where(np.isnan(numbers) | (new.states[needy] != UNKNOWN), UNKNOWN, spans_of(column, numbers))
            valid = self._accepts(rows, index, states, numbers)
            filled = needy[valid]
            new.states[filled], new.why[filled] = states[valid], Why.MODEL
            new.numbers[filled] = new.guesses[filled] = numbers[valid]

    def _ranges(self, rows: ValuedRows, index: int) -> Sequence[Sequence[Span]]:
        """In each row, the numbers that the linear rules allow in a column."""
        unsettled = self._checker.decide(rows, jointly=False).open
        assert unsettled is not None
        return ranges(self._checker.reasoner, rows, unsettled, index)

    def _computed(self, rows: ValuedRows, index: int) -> Floats:
        """What a column's formula gives, or NaN where a cell in that is missing."""
        rule, name = self.formulas[index], self._schema.names[index]
        solution = defined_value(self._theory, rule, name, rows)
        assert solution is not None
        inputs = [self._schema.index(other) for other in rule.columns() if other != name]
        lacking = unpack(in_any(self._theory.missing(rows)[inputs]), rows.n)
        numbers = np.where(lacking | ~np.isfinite(solution.numbers), np.nan, solution.numbers)
        return shortest_decimals(numbers, solution.errors)

    def _accepts(self, rows: ValuedRows, index: int, states: Any, numbers: Any) -> Flags:
        """Which rows can be completed once a column has these states and numbers. UNKNOWN is never accepted."""
        tried = np.broadcast_to(np.not_equal(states, UNKNOWN), rows.n).copy()
        if tried.any():
            changed = self._theory.rewritten(rows, {index: (tried, states, numbers)})
            tried[tried] = ~self._checker.decide(changed.take(tried.copy())).invalid
        return tried

    def _by_range(self, rows: ValuedRows, index: int) -> tuple[Indices, Floats, NDArray[Any]]:
        """A numeric column's only possible value in each row, if there is one, and the text of all that are."""
        column, allowed = self._schema.columns[index], self._ranges(rows, index)
        only = (spans[0].low.number if len(spans) == 1 and spans[0].is_point else math.nan for spans in allowed)
        numbers = np.array([float(str(number)) for number in only])  # Too long a whole number becomes infinite.
        if index in self.formulas:
            numbers = np.where(np.isnan(numbers), self._computed(rows, index), numbers)
        states = spans_of(column, numbers).astype(np.int32)
        states[np.isnan(numbers) | column.integer & (numbers % 1 != 0)] = UNKNOWN
        number_text = partial(value_text, column, rows.values[column.name])
        texts = [" or ".join(range_text(span, column, number_text) for span in spans) for spans in allowed]
        return states, numbers, np.array(texts, object)

    def _by_trial(self, rows: ValuedRows, index: int) -> tuple[Indices, Floats, NDArray[Any]]:
        """The same for any other column, by trying each value that the rules can tell from the rest."""
        column, candidates = self._schema.columns[index], list(self._candidates(rows, index))
        states, numbers = (
            np.array([np.broadcast_to(candidate[i], rows.n) for candidate in candidates]).T for i in (0, 1)
        )
        accepted = np.array([self._accepts(rows, index, *candidate) for candidate in candidates]).T
        only_states, only_numbers = np.full(rows.n, UNKNOWN, np.int32), np.full(rows.n, np.nan)
        allowed, is_text = (
            np.full(rows.n, None, object),
            column.kind == "categorical" and column.name in self._theory.valued,
        )
        for row, flags in enumerate(accepted):
            options = dict(zip(numbers[row, flags].tolist(), states[row, flags].tolist(), strict=True))
            if is_text:
                others = set(numbers[row, states[row] != UNKNOWN].tolist()) - options.keys()
                shown = sorted(
                    value_text(column, rows.values[column.name], n)
                    for n in (others if _UNSEEN in options else options)
                    if n != _UNSEEN
                )
                allowed[row] = (
                    f"any value but {', '.join(shown)}".removesuffix(" but ")
                    if _UNSEEN in options
                    else " or ".join(shown)
                )
            else:
                allowed[row] = describe(column, options.values())
            if len(options) == 1:
                [(number, state)] = options.items()
                if number != _UNSEEN if is_text else column.is_value(column.states[state]):
                    only_states[row], only_numbers[row] = state, number
        return only_states, only_numbers, allowed

    def _candidates(self, rows: ValuedRows, index: int) -> Iterator[tuple[Any, Any]]:
        """States to try, each with its number. Text that is compared with other columns may take their values."""
        column, valued = self._schema.columns[index], self._theory.valued
        if column.kind != "categorical" or column.name not in valued:
            yield from ((state, float(state)) for state in range(len(column.states) - column.blank))
            return
        partners: list[Column] = [c for c in self._schema.columns if c.kind == "categorical" and c.name in valued]
        codes = self._schema.codes
        named = sorted({codes[category] for partner in partners for category in partner.categories})
        others: list[Any] = [rows.values[partner.name].numbers for partner in partners]
        for numbers in [*named, _UNSEEN, *others]:
            states = np.where(np.isnan(numbers), UNKNOWN, len(column.categories))
            for state, category in enumerate(column.categories):
                states = np.where(numbers == codes[category], state, states)
            yield states, numbers

    def _caveat(self, index: int) -> str:
        """The rules on a column that its range takes no account of."""
        theory, names = self._theory, self._checker.prepared.names
        others = (union(theory.atom_columns, atoms & ~theory.linear) for atoms in theory.rule_atoms)
        unheeded = [repr(name) for name, columns in zip(names, others, strict=True) if columns >> index & 1]
        return f", subject to {listing(unheeded)}" if unheeded else ""


def _nearness(meant: Indices, column: Column, state: int) -> Floats:
    return np.where(meant == state, 0, -np.inf)
