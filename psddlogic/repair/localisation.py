"""Error localisation (Fellegi and Holt): the cheapest set of cells whose change lets a row satisfy every rule.

Rules that a row cannot satisfy together give a *conflict*: their known cells, of which one at least must change. The
cheapest set that meets all of a row's conflicts so far is tried, until one works. All rows take each step together.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags, Offsets
from psddlogic.checking.grouping import distinct, in_any, mask_of, members
from psddlogic.checking.theory.atoms import Theory, union
from psddlogic.checking.verdicts import RowChecker
from psddlogic.errors import BudgetError
from psddlogic.tables.values import ValuedRows

MOST_ROUNDS = 2_000  # Sets of cells tried for one row. It is a limit of work, so that every machine agrees.
_MOST_KEPT = 1 << 16  # Sets of conflicts whose answer is remembered.


class ErrorLocaliser:
    """Sets of columns are masks, as in `Theory`."""

    def __init__(self, checker: RowChecker, theory: Theory, costs: Sequence[float]) -> None:
        """`costs` are whole numbers, or infinite for a locked column."""
        self._checker, self._theory, self._costs = checker, theory, tuple(costs)
        self.locked = mask_of(np.isinf(costs))

    def cheapest(self, rows: ValuedRows, fixed: Sequence[int]) -> list[int | None]:
        """For each row, the columns to change, or None if no change will do. Each row has further `fixed` columns."""
        chosen: list[int | None] = [0] * rows.n
        conflicts = [frozenset[int]()] * rows.n
        pending = np.arange(rows.n)
        for _ in range(MOST_ROUNDS):
            if not len(pending):
                return chosen
            tried = opened(self._theory, rows.take(pending), [chosen[row] or 0 for row in pending.tolist()])
            failed = set[int]()
            for positions, found in self._conflicts(tried):
                for row in pending[positions].tolist():
                    conflicts[row] |= {cells & ~(self.locked | fixed[row]) for cells in found}
                    failed.add(row)
            for row in failed:
                chosen[row] = _hitting_set(conflicts[row], self._costs)
            pending = np.array(sorted(row for row in failed if chosen[row] is not None), np.int64)
        raise BudgetError(f"A row's cheapest repair was not found among the first {MOST_ROUNDS:,} sets of cells.")

    def _conflicts(self, rows: ValuedRows) -> Iterator[tuple[Offsets, set[int]]]:
        """Groups of invalid rows, each with some of its conflicts."""
        verdicts, columns = self._checker.decide(rows), self._theory.rule_columns
        keys = np.concatenate([verdicts.broken, self._theory.missing(rows)[: self._theory.n_columns]])
        for positions, flags in distinct(keys, in_any(verdicts.broken)):
            broken, missing = mask_of(flags[: len(columns)]), mask_of(flags[len(columns) :])
            yield positions, {columns[rule] & ~missing for rule in members(broken)}
        for positions, question, _ in verdicts.refutations:
            yield positions, {union(columns, question.rules) & ~question.missing}


@lru_cache(_MOST_KEPT)
def _hitting_set(conflicts: frozenset[int], costs: tuple[float, ...]) -> int | None:
    """The cheapest set with a member of each conflict, from a MaxSAT solver."""
    from pysat.examples.rc2 import RC2
    from pysat.formula import WCNF

    if 0 in conflicts:
        return None
    formula = WCNF()
    formula.extend([[column + 1 for column in members(cells)] for cells in sorted(conflicts)])
    columns = {column for cells in conflicts for column in members(cells)}
    for column in sorted(columns):
        formula.append([-column - 1], weight=int(costs[column]))
    with RC2(formula) as solver:
        return sum(1 << code - 1 for code in solver.compute() if code - 1 in columns)


def flags_by_column(masks: Sequence[int]) -> dict[int, Flags]:
    """For each column that is in some of the masks, which ones have it."""
    kinds = {mask: kind for kind, mask in enumerate(set(masks))}
    of_rows = np.array([kinds[mask] for mask in masks], np.intp)
    columns = sorted({column for mask in kinds for column in members(mask)})
    return {column: np.array([mask >> column & 1 for mask in kinds], np.bool_)[of_rows] for column in columns}


def opened(theory: Theory, rows: ValuedRows, masks: Sequence[int]) -> ValuedRows:
    """The rows, each with the cells in its mask missing."""
    return theory.rewritten(rows, {index: (flags, UNKNOWN, np.nan) for index, flags in flags_by_column(masks).items()})
