"""Error localisation as a mixed-integer program, which HiGHS solves in floats.

Each column has a variable that says whether it changes, and only then may its cell move. Sets of columns are masks.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import highspy
import numpy as np

from psddlogic.arrays import ROUNDING, Floats
from psddlogic.checking.grouping import members
from psddlogic.checking.theory.pivoting import HIGH, LOW, NUMBER
from psddlogic.checking.theory.simplex import LinearSystem
from psddlogic.compiler.budget import Clock

REACH = 100  # A cell may move this many times as far as all sums together are off. More would blur small errors.
_OPTIONS = {"output_flag": False, "mip_rel_gap": 0, "mip_feasibility_tolerance": 1e-9}


class RepairProgram:
    """The moves of one row's cells that solve a system.

    Args:
        system: The inequalities.
        start: The number from which each cell moves. It must break some inequality.
        owners: Each cell's column, or None if it is missing and moves freely.
        conditions: By the mask of a rule, the columns whose change lets it lapse.
        costs: The cost of each column that may change.
    """

    def __init__(
        self,
        system: LinearSystem,
        start: Floats,
        owners: Sequence[int | None],
        conditions: Mapping[int, int],
        costs: Mapping[int, float],
    ) -> None:
        self._system, self._owners, self._conditions = system, owners, conditions
        sums = np.vstack([np.eye(len(start)), system.sums])
        rooms = system.bounds[:, NUMBER] - sums @ start  # How far each cell and each sum may move down and up.
        rooms[np.abs(rooms) <= ROUNDING * np.abs(sums) @ np.abs(start)] = 0
        gaps = np.maximum(rooms[LOW], -rooms[HIGH])
        gaps = gaps[gaps > 0] if (gaps > 0).any() else np.ones(1)
        unit = max(gaps.min(), gaps.sum() / 1e9)
        self._rooms, self._reach = rooms / unit, REACH * gaps.sum() / unit
        self._sums = sums / np.abs(sums).max(axis=0)  # A cell with a large factor moves in small steps.
        self._solver = solver = highspy.Highs()
        for name, value in _OPTIONS.items():
            solver.setOptionValue(name, value)
        solver.cbMipInterrupt += lambda _: None  # Python sees Ctrl-C only while it runs.
        cheapest = min(costs.values(), default=1)
        self._changes = {column: solver.addVariable(0, 1, cost / cheapest) for column, cost in costs.items()}
        self._moves = {}
        for cell, owner in enumerate(owners):
            if owner is None or owner in self._changes:
                self._moves[cell] = solver.addVariable(lb=-highspy.kHighsInf)
            for sign in (-1, 1) if owner in self._changes else ():
                solver.addConstr(sign * self._moves[cell] <= self._reach * self._changes[owner or 0])
        for side, sign in (LOW, -1), (HIGH, 1):
            for line, rule in system.rules[side].items():
                terms = [sign * term for term in self._terms(line).values()]
                terms += [-self._reach * change for change in self._changes_of(conditions[rule])]
                if terms:
                    solver.addConstr(solver.qsum(terms) <= sign * self._rooms[side, line])

    def least_moving(self, clock: Clock) -> int | None:
        """The columns of the solution that moves its cells least in all. They are often the cheapest too."""
        return self._solved(clock, 1e-7 / self._reach)

    def make_whole(self, fewest: int) -> None:
        """Let each column change wholly or not at all, and at least so many do. Only then can `cheapest` be asked."""
        solver = self._solver
        for change in self._changes.values():
            solver.changeColIntegrality(change.index, highspy.HighsVarType.kInteger)
        solver.addConstr(solver.qsum(self._changes.values()) >= fewest)
        # If one cell alone mends a sum, its move is known. Saying so turns a search into a subset sum, which is easier.
        for side, sign in (LOW, -1), (HIGH, 1):
            for line, rule in self._system.rules[side].items():
                terms = self._terms(line)
                is_broken = self._rooms[LOW, line] > 0 or self._rooms[HIGH, line] < 0
                owners = {cell: owner for cell in terms if (owner := self._owners[cell]) is not None}
                if is_broken and len(owners) == len(terms) > 1:
                    columns = sum(1 << owner for owner in owners.values()) | self._conditions[rule]
                    further = solver.addIntegral()
                    solver.addConstr(solver.qsum(self._changes_of(columns)) - further == 1)
                    for cell in (cell for cell in terms if not self._conditions[rule] >> owners[cell] & 1):
                        term, alone = terms[cell], self._rooms[side, line] * self._changes[owners[cell]]
                        solver.addConstr(sign * (term - alone) <= 2 * self._reach * further)

    def cheapest(self, conflicts: Collection[int], start: int | None, clock: Clock) -> int | None:
        """The cheapest columns with one of each conflict, now and in later calls. `start` has some that will do."""
        for cells in sorted(conflicts):
            self._solver.addConstr(self._solver.qsum(self._changes_of(cells)) >= 1)
        if start is not None:
            places = np.array([change.index for change in self._changes.values()], np.int32)
            self._solver.setSolution(len(places), places, np.array([start >> c & 1 for c in self._changes], float))
        return self._solved(clock, 0.5)

    def _terms(self, line: int) -> dict[int, Any]:
        cells = np.flatnonzero(self._sums[line]).tolist()
        return {cell: self._sums[line, cell] * self._moves[cell] for cell in cells if cell in self._moves}

    def _changes_of(self, columns: int) -> list[Any]:
        return [self._changes[column] for column in members(columns) if column in self._changes]

    def _solved(self, clock: Clock, least: float) -> int | None:
        """The columns whose variables are above `least` in the best solution, if the solver finds one."""
        self._solver.setOptionValue("time_limit", clock.check())
        self._solver.run()
        clock.check()
        if self._solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        values = self._solver.getSolution().col_value
        return sum(1 << column for column, change in self._changes.items() if values[change.index] > least)
