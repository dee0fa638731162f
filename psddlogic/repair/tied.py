"""Repairs under rules that are tied to a theory atom: first which cells change, then what each becomes."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from operator import or_

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags, Indices, Offsets
from psddlogic.checking.grouping import members
from psddlogic.checking.theory.atoms import Theory
from psddlogic.checking.verdicts import RowChecker
from psddlogic.circuits.rows import unpack
from psddlogic.compiler.compiled import CONTRADICTION, CompiledRules
from psddlogic.errors import UnsatisfiableError
from psddlogic.repair.alternatives import Swaps
from psddlogic.repair.deduction import Deducer, Hints
from psddlogic.repair.edits import ColumnEdit
from psddlogic.repair.localisation import ErrorLocaliser, opened
from psddlogic.repair.prices import Prices
from psddlogic.tables.values import ValuedRows


class TiedRepairer:
    """Sets of columns are masks, as in `Theory`. `columns` has the positions of all that the rules depend on."""

    def __init__(self, tied: CompiledRules, prices: Prices) -> None:
        self._checker = RowChecker(tied, blames=False)
        assert self._checker.prepared.theory is not None
        self.theory: Theory = self._checker.prepared.theory
        self.columns = set(members(reduce(or_, self.theory.rule_columns)))
        self._deducer = Deducer(self._checker, self.theory, prices.only_empties)
        # Of equally cheap cells, one that a formula gives changes first, since it need not be emptied, and one under a
        # pattern last, since it must be.
        costs = [
            cost + prices.for_skipping(index) + (index not in self._deducer.formulas) + self.theory.has_pattern(name)
            for index, (name, cost) in enumerate(zip(prices.schema.names, prices.of_columns, strict=True))
        ]
        self._prices = prices
        self._localiser = ErrorLocaliser(self._checker, self.theory, costs)

    def repair(
        self, rows: ValuedRows, unreadable: Mapping[int, Flags], hints: Hints
    ) -> tuple[dict[int, ColumnEdit], Flags]:
        """The new cells by column, and the rows that have no repair. An `unreadable` cell must change."""
        schema, locked = self.theory.schema, self._localiser.locked
        erased = _masks({index: flags for index, flags in unreadable.items() if index in self.columns}, rows.n)
        fillable = [index for index in self.columns if schema.columns[index].blank and not locked >> index & 1]
        blanks = _masks({i: unpack(self.theory.blank(rows, schema.names[i]), rows.n) for i in fillable}, rows.n)
        edits, unrepaired = dict[int, list[ColumnEdit]](), np.ones(rows.n, np.bool_)
        fixed = {row: 0 for row in range(rows.n) if not erased[row] & locked}
        while fixed:
            chosen = self._respelling(rows, self._chosen(rows, fixed, blanks), fixed, blanks, hints.meant)
            positions, masks = (
                np.array(list(chosen), np.int64),
                [cells_to_change | erased[row] for row, cells_to_change in chosen.items()],
            )
            cells, stuck = self._deducer.deduce(
                opened(self.theory, rows.take(positions), masks), masks, positions, hints
            )
            for index, new in cells:
                is_valued = schema.columns[index].kind != "boolean" and schema.names[index] in self.theory.valued
                edit = ColumnEdit.of(new.rows, new.numbers if is_valued else new.states, *new[3:])
                edits.setdefault(index, []).append(edit)
            unrepaired[positions[stuck < 0]] = False
            # An answer that can be given no valid cell stays, and other cells are tried.
            fixed = {
                row: fixed[row] | 1 << index
                for row, index in zip(chosen, stuck.tolist(), strict=True)
                if index >= 0 and not (blanks[row] | erased[row]) >> index & 1
            }
        prepared = self._checker.prepared
        if unrepaired.all() and not prepared.solver().satisfiable(prepared.holds):
            raise UnsatisfiableError(CONTRADICTION)
        return {index: ColumnEdit.joined(parts) for index, parts in edits.items()}, unrepaired

    def _respelling(
        self,
        rows: ValuedRows,
        chosen: dict[int, int],
        fixed: Mapping[int, int],
        blanks: list[int],
        meant: Mapping[int, Indices],
    ) -> dict[int, int]:
        """The chosen cells. Where a near spelling is among them, the others are chosen as if it were corrected."""
        misspelt = _masks({index: states != UNKNOWN for index, states in meant.items()}, rows.n)
        again = {row: fixed[row] for row, cells in chosen.items() if cells & misspelt[row]}
        if not again:
            return chosen
        changes = {}
        for index, states in meant.items():
            codes = np.array([self.theory.schema.codes[name] for name in self.theory.schema.columns[index].categories])
            flags = np.array([chosen.get(row, 0) >> index & 1 for row in range(rows.n)], np.bool_) & (states != UNKNOWN)
            changes[index] = flags, states, codes[states]
        respelt = self._chosen(self.theory.rewritten(rows, changes), again, blanks)
        return chosen | {row: cells | chosen[row] & misspelt[row] for row, cells in respelt.items()}

    def swaps(self, rows: ValuedRows, changed: Flags) -> Swaps:
        """The cells that could change in the place of those that do, which have a line for each column."""
        return self._localiser.swaps(rows, changed, self._prices.of_columns)

    def _chosen(self, rows: ValuedRows, fixed: Mapping[int, int], all_blanks: list[int]) -> dict[int, int]:
        """The cells to change in each row that `fixed` lists, if any will do.

        No answer changes to excuse a blank, so answers are chosen as if blanks were free, and only then the blanks.
        """
        positions: Offsets = np.array(list(fixed), np.int64)
        rows, blanks = rows.take(positions), [all_blanks[row] for row in fixed]
        answers = filled = self._localiser.cheapest(opened(self.theory, rows, blanks), list(fixed.values()))
        if any(blanks):
            rows = opened(self.theory, rows, [cells or 0 for cells in answers])
            filled = self._localiser.cheapest(rows, [~blank_cells for blank_cells in blanks])
        pairs = zip(fixed, answers, filled, strict=True)
        return {row: one | other for row, one, other in pairs if one is not None and other is not None}


def _masks(flags: Mapping[int, Flags], n: int) -> list[int]:
    """For each row, the columns that flag it."""
    masks = [0] * n
    for index, flagged in flags.items():
        for row in np.flatnonzero(flagged).tolist():
            masks[row] |= 1 << index
    return masks
