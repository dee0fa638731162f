"""The cheapest cells to change in one row, as far as its linear equations and inequalities can tell.

Small sets of cells are searched by branch and bound, in which the simplex method gives each set's conflicts. Where that
would take long, a MIP solver proposes sets for the simplex method to confirm.
Sets of columns and of rules are masks, as in `Theory`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import reduce
from operator import and_, or_
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.checking.grouping import members
from psddlogic.checking.theory.atoms import Theory, union
from psddlogic.checking.theory.linear import Inequality, blank_variable
from psddlogic.checking.theory.pivoting import NUMBER
from psddlogic.checking.theory.simplex import LinearSystem, Simplex, UnsureError
from psddlogic.compiler.budget import Clock
from psddlogic.repair.hitting_sets import hitting_set

if TYPE_CHECKING:
    from psddlogic.repair.mip import RepairProgram

# The sets to try grow exponentially with their size. Past so many cells, or so many sets, the MIP solver is quicker.
MOST_CELLS, MOST_TRIED = 4, 2_000
_FEW_CELLS = 2  # So few are found sooner than that solver can be told the problem.


class LinearRules:
    """The rules that come to a plain conjunction of inequalities in some rows.

    A rule may do so only because of some known cells, its `conditions`, and lapses if one of those changes.
    The inequalities are `is_exact` if they say all that the rules do.
    """

    def __init__(
        self, theory: Theory, inequalities: Sequence[tuple[Inequality, int]], by_rule: Sequence[int], is_exact: bool
    ) -> None:
        """`by_rule` has the conditions of each rule."""
        self.theory, self.inequalities, self._by_rule, self.is_exact = theory, inequalities, by_rule, is_exact
        self.conditions = self.conditions_of(reduce(or_, (rule for _, rule in inequalities), 0))
        self.system = LinearSystem(inequalities)
        columns = {
            variable: index
            for index, name in enumerate(theory.schema.names)
            for variable in (name, blank_variable(name))
        }
        self.owners = np.array([columns[name] for name in self.system.names], np.intp)
        self.places: dict[int, list[int]] = {}
        for place, owner in enumerate(self.owners.tolist()):
            self.places.setdefault(owner, []).append(place)

    def conditions_of(self, rules: int) -> int:
        """The conditions of some rules."""
        return union(self._by_rule, rules)

    def without(self, columns: int) -> LinearRules:
        """The rules that are left once some columns change."""
        left = [(inequality, rule) for inequality, rule in self.inequalities if not columns & self.conditions_of(rule)]
        return LinearRules(self.theory, left, self._by_rule, False)

    def conflicts(self, simplex: Simplex) -> set[int]:
        """Sets of columns of which one must change."""
        conflicts = simplex.conflicts()
        if not conflicts:
            return set()
        flags = np.zeros((len(conflicts), len(self.theory.schema.columns)), np.bool_)
        lines, places = np.nonzero(conflicts.cells)
        flags[lines, self.owners[places]] = True
        masks = [int.from_bytes(line, "little") for line in np.packbits(flags, axis=1, bitorder="little")]
        if not self.conditions:
            return set(masks)
        blamed = (simplex.rules_of(bounds)[0] for bounds in conflicts.bounds)
        return {cells | self.conditions_of(rules) for cells, rules in zip(masks, blamed, strict=True)}


class _Node(NamedTuple):
    """Some columns that change, the rules that are left then, and the row's conflicts under those."""

    chosen: int
    rules: LinearRules
    simplex: Simplex
    conflicts: set[int]


class LinearSearch:
    """One row, whose numbers and their magnitudes are in the order of the system's names."""

    def __init__(self, rules: LinearRules, numbers: Floats, magnitudes: Floats, costs: tuple[float, ...]) -> None:
        self.rules, self._numbers, self._magnitudes, self._costs = rules, numbers, magnitudes, costs
        simplex = Simplex(rules.system, numbers, magnitudes)
        self._root = _Node(0, rules, simplex, rules.conflicts(simplex))
        self._best: int | None = None
        self._best_cost, self._n_tried = math.inf, 0

    def cheapest(self, conflicts: frozenset[int], fixed: int, clock: Clock) -> int | None:
        """The cheapest columns that solve the system, spare the `fixed` ones and meet some known conflicts, if any."""
        conflicts = frozenset(cells & ~fixed for cells in conflicts | self._root.conflicts)
        if 0 in conflicts:
            return None
        disjoint = _disjoint(conflicts)
        least_cost = sum(min(self._costs[column] for column in members(cells)) for cells in disjoint)
        program, is_proposed = None, False
        fewest = len(disjoint)  # No set of fewer cells is better than the best so far.
        while max(least_cost, fewest * min(self._costs)) < self._best_cost:
            if fewest > _FEW_CELLS and program is None:
                program = self._program(conflicts, fixed)
                self._try(program.least_moving(clock), conflicts, least_cost)
            elif program is not None and not is_proposed and (fewest > MOST_CELLS or self._n_tried > MOST_TRIED):
                program.make_whole(0 if self._best else fewest)
                self._best, is_proposed = self._proposed(program, conflicts, fixed, clock), True
                if self._best is None:
                    break
                self._best_cost = self._cost(self._best)  # Rounding may have hidden a cheaper set from that solver.
            elif self._branch(self._root, conflicts, fixed, fewest, clock):
                break
            elif program is None or self._n_tried <= MOST_TRIED:  # Otherwise that search was cut short.
                fewest += 1
            elif is_proposed:
                break
        return self._best

    def _try(self, columns: int | None, conflicts: frozenset[int], least_cost: float) -> None:
        """Keep as few of some columns as will do, if they are the best so far. None cost under `least_cost`."""

        def will_do(some: int) -> bool:
            return all(cells & some for cells in conflicts) and not self._child(self._root, some).conflicts

        with suppress(UnsureError):
            if columns and will_do(columns):
                for column in sorted(members(columns), key=self._costs.__getitem__, reverse=True):
                    fewer = columns ^ 1 << column
                    if self._cost(fewer) >= least_cost and will_do(fewer):
                        columns = fewer
                if self._cost(columns) < self._best_cost:
                    self._best, self._best_cost = columns, self._cost(columns)

    def _proposed(self, program: RepairProgram, conflicts: frozenset[int], fixed: int, clock: Clock) -> int | None:
        """The first of the MIP solver's sets that is confirmed. Each that is not gives it more conflicts."""
        more = set(conflicts)
        with suppress(UnsureError):  # With every cell open that may be, a conflict shows that nothing will do.
            more |= self._child(self._root, self._changeable(conflicts, fixed)).conflicts
        while True:
            more = {cells & ~fixed for cells in more}
            conflicts |= more
            if 0 in conflicts:
                return None
            # The solver may find nothing, among numbers of very different sizes.
            proposed = program.cheapest(more, self._best, clock) or hitting_set(conflicts, self._costs) or 0
            if self._cost(proposed) >= self._best_cost:
                return self._best
            more = self._child(self._root, proposed).conflicts
            if not more:
                return proposed

    def _cost(self, columns: int) -> float:
        return sum(self._costs[column] for column in members(columns))

    def _branch(self, node: _Node, known: frozenset[int], fixed: int, n_more: int, clock: Clock) -> bool:
        """Look for a better set than the best so far, with up to `n_more` more cells. True if no larger one is."""
        conflicts = {cells & ~fixed for cells in node.conflicts.union(c for c in known if not c & node.chosen)}
        cost = self._cost(node.chosen)
        if not conflicts:
            self._best, self._best_cost = node.chosen, cost
        if not conflicts or 0 in conflicts:
            return True
        if n_more == 0 or (n_more > 1 and len(_disjoint(conflicts)) > n_more):
            return False
        is_final = n_more > 1
        candidates = min(conflicts, key=int.bit_count) if n_more > 1 else reduce(and_, conflicts)
        for column in sorted(members(candidates), key=self._costs.__getitem__):
            if cost + self._costs[column] >= self._best_cost:
                break
            if candidates >> column & 1:
                self._n_tried += 1
                if self._n_tried > MOST_TRIED and n_more > _FEW_CELLS:
                    return False
                clock.check()
                child = self._child(node, 1 << column)
                is_final &= self._branch(child, known, fixed, n_more - 1, clock)
                fixed |= 1 << column  # Every set with this column has been seen.
                if n_more == 1:
                    candidates = reduce(and_, child.conflicts, candidates)
        return is_final

    def alternatives(self, chosen: int, column: int, among: int) -> list[int] | None:
        """Those of some columns that solve the system in the place of one of the chosen. None if it needs neither."""
        others = chosen & ~(1 << column)
        node = self._child(self._root, others) if others else self._root
        if not node.conflicts:
            return None
        candidates, solving = reduce(and_, node.conflicts, among), []
        while candidates:
            candidate = next(members(candidates))
            conflicts = self._child(node, 1 << candidate).conflicts
            solving += [] if conflicts else [candidate]
            candidates = reduce(and_, conflicts, candidates ^ 1 << candidate)
        return solving

    def _child(self, node: _Node, columns: int) -> _Node:
        """The node in which some more columns change."""
        chosen, rules, simplex = node.chosen | columns, node.rules, node.simplex
        if columns & rules.conditions:
            rules, columns = rules.without(columns), chosen
            places = list(map(self.rules.system.names.index, rules.system.names))
            simplex = Simplex(rules.system, self._numbers[places], self._magnitudes[places])
        simplex = simplex.opened([place for index in members(columns) for place in rules.places.get(index, ())])
        return _Node(chosen, rules, simplex, rules.conflicts(simplex))

    def _changeable(self, conflicts: frozenset[int], fixed: int) -> int:
        known = sum(1 << owner for owner in set(self.rules.owners[~np.isnan(self._numbers)].tolist()))
        return reduce(or_, conflicts, known | self.rules.conditions) & ~fixed

    def _program(self, conflicts: frozenset[int], fixed: int) -> RepairProgram:
        from psddlogic.repair.mip import RepairProgram

        rules, is_missing = self.rules, np.isnan(self._numbers)
        start = self._root.simplex.values()[NUMBER, : len(is_missing)]
        start[~is_missing] = self._numbers[~is_missing]
        owners = [None if flag else owner for flag, owner in zip(is_missing, rules.owners.tolist(), strict=True)]
        conditions = {rule: rules.conditions_of(rule) for _, rule in rules.inequalities}
        costs = {column: self._costs[column] for column in members(self._changeable(conflicts, fixed))}
        return RepairProgram(rules.system, start, owners, conditions, costs)


def _disjoint(conflicts: Iterable[int]) -> list[int]:
    """Some of the conflicts that share no column, so that each needs a change of its own."""
    disjoint, taken = [], 0
    for cells in sorted(conflicts, key=int.bit_count):
        if not cells & taken:
            disjoint.append(cells)
            taken |= cells
    return disjoint
