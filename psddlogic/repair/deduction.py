"""Repairs under rules that are tied to a theory atom: which cells change, and what can be deduced of each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Flags, Floats, Indices, Offsets
from psddlogic.checking.grouping import members
from psddlogic.checking.theory.atoms import Theory, union
from psddlogic.checking.theory.ranges import ranges
from psddlogic.checking.verdicts import RowChecker
from psddlogic.circuits.rows import unpack
from psddlogic.columns.column import Column
from psddlogic.compiler.compiled import CONTRADICTION, CompiledRules
from psddlogic.errors import UnsatisfiableError, listing
from psddlogic.logic.state_text import describe, range_text
from psddlogic.repair.localisation import ErrorLocaliser, flags_by_column, opened
from psddlogic.repair.prices import Prices, is_value
from psddlogic.tables.values import ValuedRows, value_text

_UNSEEN = -1.0  # The code of text that no cell and no rule has.


class Deduced(NamedTuple):
    """New cells for some rows in one column: their states, their numbers, and what is allowed where one is emptied."""

    rows: Offsets
    states: Indices
    numbers: Floats
    allowed: NDArray[Any]

    def take(self, which: Flags) -> Deduced:
        """Some of the cells."""
        return Deduced(*(array[which] for array in self))  # type: ignore[arg-type]


class TiedRepairer:
    """Writes a value where only one is possible, and otherwise empties the cell."""

    def __init__(self, tied: CompiledRules, prices: Prices) -> None:
        self._checker, self._only_empties = RowChecker(tied), prices.only_empties
        assert self._checker.prepared.theory is not None
        self.theory: Theory = self._checker.prepared.theory
        self._schema, self._costs = self.theory.schema, prices.of_columns
        self.columns = set(members(reduce(or_, self.theory.rule_columns)))

    def repair(self, rows: ValuedRows, unreadable: Mapping[int, Flags]) -> tuple[list[tuple[int, Deduced]], Flags]:
        """The new cells by column, and the rows that have no repair. An `unreadable` cell must change."""
        localiser = ErrorLocaliser(self._checker, self.theory, self._costs)
        schema, unrepaired, found = self._schema, np.zeros(rows.n, np.bool_), []
        erased = _masks({index: flags for index, flags in unreadable.items() if index in self.columns}, rows.n)
        fillable = (
            index for index in self.columns if schema.columns[index].blank and not localiser.locked >> index & 1
        )
        blanks = _masks(
            {index: unpack(self.theory.blank(rows, schema.names[index]), rows.n) for index in fillable}, rows.n
        )
        fixed, pending = [0] * rows.n, np.arange(rows.n)
        while len(pending):
            own, numbers = rows.take(pending), pending.tolist()
            chosen = self._chosen(localiser, own, [fixed[row] for row in numbers], [blanks[row] for row in numbers])
            impossible = np.array(
                [c is None or erased[row] & localiser.locked for c, row in zip(chosen, numbers, strict=True)], np.bool_
            )
            masks = [
                0 if no else (c or 0) | erased[row] for c, row, no in zip(chosen, numbers, impossible, strict=True)
            ]
            cells, stuck = self._deduced(opened(self.theory, own, masks), masks)
            failed = impossible | (stuck >= 0)
            found += [(index, new._replace(rows=pending[new.rows]).take(~failed[new.rows])) for index, new in cells]
            # An answer that could be neither emptied nor deduced stays, and other cells are tried.
            again = [(row, index) for row, index in zip(numbers, stuck.tolist(), strict=True) if index >= 0]
            again = [(row, index) for row, index in again if not (blanks[row] | erased[row]) >> index & 1]
            for row, index in again:
                fixed[row] |= 1 << index
            unrepaired[pending] = failed
            pending = np.array([row for row, _ in again], np.int64)
        if unrepaired.all():  # One repaired row would show that the rules can be met.
            self._refuse_contradiction()
        return found, unrepaired

    def _refuse_contradiction(self) -> None:
        """Raise if no row can satisfy the rules."""
        prepared = self._checker.prepared
        if not prepared.solver().satisfiable(prepared.holds):
            raise UnsatisfiableError(CONTRADICTION)

    def _chosen(
        self, localiser: ErrorLocaliser, rows: ValuedRows, fixed: list[int], blanks: list[int]
    ) -> list[int | None]:
        """The cells to change. No answer changes to excuse a blank, so answers are chosen as if blanks were free."""
        if not any(blanks):
            return localiser.cheapest(rows, fixed)
        answers = localiser.cheapest(opened(self.theory, rows, blanks), fixed)
        filled = localiser.cheapest(opened(self.theory, rows, [own or 0 for own in answers]), [~own for own in blanks])
        return [
            None if one is None or other is None else one | other for one, other in zip(answers, filled, strict=True)
        ]

    def _deduced(self, rows: ValuedRows, masks: list[int]) -> tuple[list[tuple[int, Deduced]], Offsets]:
        """The new cells of rows whose `masks` are open, and for each row a column that got none, or else -1."""
        found, stuck, flags = [], np.full(rows.n, -1), flags_by_column(masks)
        # Choosing a blank narrows what the other cells may hold, so those columns go first.
        for index in sorted(flags, key=lambda index: not self._schema.columns[index].blank):
            column, positions = self._schema.columns[index], np.flatnonzero(flags[index] & (stuck < 0))
            own = rows.take(positions)
            is_measured = column.kind == "numeric" and column.name in self.theory.valued
            states, numbers, allowed = (self._by_range if is_measured else self._by_trial)(own, index)
            # A rule that is not linear has had no say so far.
            states[self._only_empties or ~self._accepts(own, index, states, numbers)] = UNKNOWN
            if column.blank:
                blank = len(column.states) - 1
                can_be_blank = self._accepts(own, index, blank, np.nan)
                states[can_be_blank], allowed[:] = blank, None
                numbers[can_be_blank] = np.nan
                stuck[positions[states == UNKNOWN]] = index
            elif caveat := self._caveat(index):
                allowed += caveat
            numbers[states == UNKNOWN], allowed[states != UNKNOWN] = np.nan, None
            found.append((index, Deduced(positions, states, numbers, allowed)))
            all_states, all_numbers = np.zeros(rows.n, np.int32), np.zeros(rows.n)
            all_states[positions], all_numbers[positions] = states, numbers
            rows = self.theory.rewritten(rows, {index: (flags[index] & (stuck < 0), all_states, all_numbers)})
        return found, stuck

    def _accepts(self, rows: ValuedRows, index: int, states: Any, numbers: Any) -> Flags:
        """Which rows can be completed once a column has these states and numbers. UNKNOWN is never accepted."""
        tried = np.broadcast_to(np.not_equal(states, UNKNOWN), rows.n).copy()
        if tried.any():
            changed = self.theory.rewritten(rows, {index: (tried, states, numbers)})
            tried[tried] = ~self._checker.decide(changed.take(tried.copy())).invalid
        return tried

    def _by_range(self, rows: ValuedRows, index: int) -> tuple[Indices, Floats, NDArray[Any]]:
        """A numeric column's only possible value in each row, if there is one, and the text of all that are."""
        column, unsettled = self._schema.columns[index], self._checker.decide(rows).open
        assert unsettled is not None or not rows.n
        found = [] if unsettled is None else ranges(self._checker.reasoner, rows, unsettled, index)
        numbers = np.array([own[0].low.number if len(own) == 1 and own[0].is_point else np.nan for own in found], float)
        states = np.zeros(rows.n, np.int32)
        for cut in column.cuts:
            states += numbers > cut.number if cut.above else numbers >= cut.number
        states[np.isnan(numbers)] = UNKNOWN
        number_text = partial(value_text, column, rows.values[column.name])
        texts = [" or ".join(range_text(span, column, number_text) for span in own) for own in found]
        return states, numbers, np.array(texts, object)

    def _by_trial(self, rows: ValuedRows, index: int) -> tuple[Indices, Floats, NDArray[Any]]:
        """The same for any other column, by trying each value that the rules can tell from the rest."""
        column, candidates = self._schema.columns[index], list(self._candidates(rows, index))
        states, numbers = (np.array([np.broadcast_to(own[i], rows.n) for own in candidates]).T for i in (0, 1))
        accepted = np.array([self._accepts(rows, index, *own) for own in candidates]).T
        only_states, only_numbers = np.full(rows.n, UNKNOWN, np.int32), np.full(rows.n, np.nan)
        allowed, is_text = (
            np.full(rows.n, None, object),
            column.kind == "categorical" and column.name in self.theory.valued,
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
                if number != _UNSEEN if is_text else is_value(column.states[state]):
                    only_states[row], only_numbers[row] = state, number
        if self.theory.has_pattern(column.name):  # No new text is put to a pattern.
            only_states[:] = UNKNOWN
        return only_states, only_numbers, allowed

    def _candidates(self, rows: ValuedRows, index: int) -> Iterator[tuple[Any, Any]]:
        """States to try, each with its number. Text that is compared with other columns may take their values."""
        column, valued = self._schema.columns[index], self.theory.valued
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
        theory, names = self.theory, self._checker.prepared.names
        others = (union(theory.atom_columns, atoms & ~theory.linear) for atoms in theory.rule_atoms)
        unheeded = [repr(name) for name, columns in zip(names, others, strict=True) if columns >> index & 1]
        return f", subject to {listing(unheeded)}" if unheeded else ""


def _masks(flags: Mapping[int, Flags], n: int) -> list[int]:
    """For each row, the columns that flag it."""
    masks = [0] * n
    for index, own in flags.items():
        for row in np.flatnonzero(own).tolist():
            masks[row] |= 1 << index
    return masks
