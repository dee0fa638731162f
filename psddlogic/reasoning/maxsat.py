"""PySAT's MaxSAT solver, RC2, under a clock and a limit of work."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pysat.examples.rc2 import RC2, RC2Stratified
from pysat.formula import WCNFPlus

from psddlogic.arrays import Flags
from psddlogic.checking.solver import Encoding, solved
from psddlogic.compiler.budget import Clock
from psddlogic.errors import BudgetError
from psddlogic.reasoning.problem import Problem


class _Limited:
    """Makes each call of the SAT solver heed `clock` and `most_work`, which counts propagations."""

    oracle: Any
    clock: Clock
    most_work = math.inf

    def _call_oracle(self, assumptions: Sequence[int] = (), expect_interrupt: bool = False) -> bool | None:
        return solved(self.oracle, list(assumptions), self._check, None)

    def _check(self) -> None:
        self.clock.check()
        if self.oracle.accum_stats()["propagations"] > self.most_work:
            raise BudgetError("The rules are too hard for a MaxSAT solver within its budget of work.")


class _Unweighted(_Limited, RC2):  # type: ignore[misc]
    pass


class _Weighted(_Limited, RC2Stratified):  # type: ignore[misc]
    pass


class _WeightedClauses(WCNFPlus):  # type: ignore[misc]
    """Takes hard clauses and counts as a solver would."""

    def add_clause(self, clause: list[int]) -> None:
        self.append_formula([clause])

    def append_formula(self, clauses: Iterable[list[int]]) -> None:
        self.hard += clauses

    def add_atmost(self, codes: list[int], most: int) -> None:
        self.atms.append([codes, most])


def most_rewarded(problem: Problem, nodes: Sequence[int], rewards: Mapping[int, int], most_work: float) -> Flags:
    """The bits of a row with some nodes true, in which the rewards of the true nodes add up to the most.

    There must be such a row, and no arithmetic. Raises once the work or the problem's clock runs out.
    """
    formula = _WeightedClauses()
    encoding = Encoding(problem.network, problem.schema, sink=formula)
    encoding.add_clauses(problem.clauses)
    for clause in (*problem.asserted, *([node] for node in nodes)):
        encoding.add_clause(clause)
    for code, reward in zip(encoding.codes(list(rewards)), rewards.values(), strict=True):
        formula.append([code], weight=reward)
    formula.nv = encoding.n_variables
    kind = _Weighted if len(set(rewards.values())) > 1 else _Unweighted
    with kind(formula, solver="minicard", adapt=True, exhaust=True, minz=True) as solver:
        solver.clock, solver.most_work = problem.clock, most_work
        return encoding.model(solver.compute())


class HittingSets:
    """The smallest sets of numbers below `n` that have a member of each of some sets, and hold none of some others."""

    def __init__(self, n: int, clock: Clock) -> None:
        formula = WCNFPlus()
        for number in range(n):
            formula.append([-number - 1], weight=1)
        self._solver = _Unweighted(formula, solver="minicard")
        self._solver.clock = clock

    def hit(self, numbers: Iterable[int]) -> None:
        """Later sets have one of these."""
        self._solver.add_clause([number + 1 for number in numbers])

    def block(self, numbers: Iterable[int]) -> None:
        """Later sets lack one of these."""
        self._solver.add_clause([-number - 1 for number in numbers])

    def smallest(self) -> list[int] | None:
        """One such set, or None if there is none."""
        model = self._solver.compute()
        return None if model is None else [code - 1 for code in model if code > 0]
