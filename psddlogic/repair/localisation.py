"""Error localisation (Fellegi and Holt): the cheapest set of cells whose change lets a row satisfy every rule.

Rules that a row cannot satisfy together give a *conflict*: their known cells, of which one at least must change. The
cheapest set that meets all of a row's conflicts so far is tried, until one works. All rows take each step together.
A row on which that is slow gets its next set from a search of its own under the linear rules.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import compress
from operator import or_

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags, Offsets
from psddlogic.checking.grouping import certain, distinct, mask_of, members
from psddlogic.checking.theory.atoms import Theory
from psddlogic.checking.theory.questions import known_rows
from psddlogic.checking.theory.simplex import UnsureError
from psddlogic.checking.verdicts import RowChecker
from psddlogic.circuits.rows import unpack
from psddlogic.compiler.budget import Clock
from psddlogic.errors import BudgetError
from psddlogic.progress import progress_bar
from psddlogic.repair.alternatives import Swaps, confirmed, conflicts_of, possible_swaps
from psddlogic.repair.hitting_sets import hitting_set
from psddlogic.repair.linear_search import LinearRules, LinearSearch
from psddlogic.tables.values import ValuedRows

MOST_ROUNDS = 2_000  # Sets of cells tried for one row. It is a limit of work, so that every machine agrees.
SHARED_ROUNDS = 4  # After so many, few rows are left, and those may need very many more.
FEW_MISSING = 8  # Rows that lack more cells of long sums seldom lack the same ones, so they share no work.
_JOB = "Finding a row's cheapest repair"


class ErrorLocaliser:
    """Sets of columns are masks, as in `Theory`."""

    def __init__(self, checker: RowChecker, theory: Theory, costs: Sequence[float]) -> None:
        """`costs` are whole numbers, or infinite for a locked column."""
        self._checker, self._theory, self._costs = checker, theory, tuple(costs)
        self.locked = mask_of(np.isinf(costs))
        sums = (theory.atom_columns[atom] for atom in members(theory.linear))
        self._in_long_sums = list(members(reduce(or_, (columns for columns in sums if columns.bit_count() > 2), 0)))

    def cheapest(self, rows: ValuedRows, fixed: Sequence[int]) -> list[int | None]:
        """For each row, the columns to change, or None if no change will do. Each row has further `fixed` columns."""
        chosen: list[int | None] = [0] * rows.n
        conflicts = [frozenset[int]()] * rows.n
        is_alone, spent = self._lack_many(rows), np.zeros(rows.n)  # In seconds, on each row.
        pending = np.arange(rows.n)
        with progress_bar("Repairing", rows.n, delay=2) as bar:
            for attempt in range(MOST_ROUNDS):
                is_alone |= attempt >= SHARED_ROUNDS
                solved = []
                for row, start_search in self._searches(rows, pending[is_alone[pending]]):
                    clock = Clock(self._checker.compiled.budget, _JOB, spent[row])
                    with suppress(UnsureError):
                        search = start_search()
                        chosen[row] = search.cheapest(conflicts[row], self.locked | fixed[row], clock)
                        solved += [row] * (chosen[row] is None or search.rules.is_exact)
                    spent[row] = clock.spent()
                    if bar is not None:
                        bar.update(rows.n - len(pending) + len(solved) - bar.n)
                start, pending = time.monotonic(), np.setdiff1d(pending, solved)
                failed = set[int]()
                tried = opened(self._theory, rows.take(pending), [chosen[row] or 0 for row in pending.tolist()])
                for positions, more in conflicts_of(self._checker, tried):
                    for row in pending[positions].tolist():
                        conflicts[row] |= {cells & ~(self.locked | fixed[row]) for cells in more}
                        failed.add(row)
                for row in failed:
                    chosen[row] = hitting_set(conflicts[row], self._costs)
                spent[pending] += (time.monotonic() - start) / max(len(pending), 1)
                Clock(self._checker.compiled.budget, _JOB, spent[list(failed)].max(initial=0)).check()
                pending = np.array(sorted(row for row in failed if chosen[row] is not None), np.int64)
                if not len(pending):
                    return chosen
        raise BudgetError(f"A row's cheapest repair was not found among the first {MOST_ROUNDS:,} sets of cells.")

    def swaps(self, rows: ValuedRows, changed: Flags, prices: Sequence[float]) -> Swaps:
        """The cells that could change in the place of those that do, which have a line for each column."""
        is_shared, ordered = np.ones(rows.n, np.bool_), np.array(prices)
        certain_swaps, doubtful = list[tuple[int, int, int]](), list[tuple[int, int, int]]()
        for row, start_search in self._searches(rows, np.flatnonzero(self._lack_many(rows) & changed.any(axis=0))):
            with suppress(UnsureError):
                search, chosen = start_search(), mask_of(changed[:, row])
                by_column = {
                    column: search.alternatives(chosen, column, mask_of(ordered <= prices[column]) & ~chosen)
                    for column in members(chosen)
                }
                is_shared[row] = None in by_column.values()
                if not is_shared[row]:
                    triples = ((row, column, other) for column, others in by_column.items() for other in others or ())
                    (certain_swaps if search.rules.is_exact else doubtful).extend(triples)
        possible = Swaps.joined([possible_swaps(self._checker, rows, changed & is_shared, prices), Swaps.of(doubtful)])
        return Swaps.joined([confirmed(self._checker, rows, changed, possible), Swaps.of(certain_swaps)])

    def _lack_many(self, rows: ValuedRows) -> Flags:
        missing = unpack(self._theory.missing(rows)[self._in_long_sums], rows.n)
        return np.asarray(missing.sum(axis=0) > FEW_MISSING)

    def _searches(self, rows: ValuedRows, positions: Offsets) -> Iterator[tuple[int, Callable[[], LinearSearch]]]:
        """What starts a search, for those of some rows that can have one."""
        if not len(positions):
            return
        theory, rows = self._theory, rows.take(positions)
        literals = list(members(self._checker.reasoner.conditional_literals))
        known = certain(rows, np.array(literals, np.int64))
        missing = unpack(theory.missing(rows), rows.n)
        values = {name: rows.values[name] for name in theory.valued}
        if any(column.offsets is not None for column in values.values()):  # Times in zones share no one scale.
            return
        for alike, flags in distinct(known, rows.present_words()):
            conjunction = self._checker.reasoner.conjunction(sum(1 << each for each in compress(literals, flags)))
            with suppress(UnsureError):
                rules = LinearRules(theory, *conjunction)
                cells = known_rows(rules.system.names, values, alike)
                cells[:, 0][missing[rules.owners][:, alike].T] = np.nan
                for row, (numbers, magnitudes) in zip(positions[alike].tolist(), cells, strict=True):
                    yield row, partial(LinearSearch, rules, numbers, magnitudes, self._costs)


def flags_by_column(masks: Sequence[int]) -> dict[int, Flags]:
    """For each column that is in some of the masks, which ones have it."""
    kinds = {mask: kind for kind, mask in enumerate(set(masks))}
    of_rows = np.array([kinds[mask] for mask in masks], np.intp)
    columns = sorted({column for mask in kinds for column in members(mask)})
    return {column: np.array([mask >> column & 1 for mask in kinds], np.bool_)[of_rows] for column in columns}


def opened(theory: Theory, rows: ValuedRows, masks: Sequence[int]) -> ValuedRows:
    """The rows, each with the cells in its mask missing."""
    return theory.rewritten(rows, {index: (flags, UNKNOWN, np.nan) for index, flags in flags_by_column(masks).items()})
