"""The best row. An exact solver tries first, then HiGHS, and then the exact solver until the clock runs out."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from itertools import compress

import numpy as np

from psddlogic.arrays import Flags
from psddlogic.checking.network import Program
from psddlogic.checking.theory.points import End, Point
from psddlogic.compiler.budget import Clock
from psddlogic.errors import BudgetError
from psddlogic.logic.operators import ONE
from psddlogic.reasoning.maxsat import most_rewarded
from psddlogic.reasoning.objective import Objective
from psddlogic.reasoning.problem import Problem

_MAXSAT_WORK = 30_000_000  # Propagations before HiGHS has its turn.
_MAXSAT_WORK_ON_SUMS = 1_000_000  # MaxSAT is weak on a knapsack, where HiGHS is strong.
_RELATIVE_GAP = 1e-9  # By which HiGHS's bound, in floats, may miss an optimum that is no whole number.


class Optimiser:
    """The search for an objective's best value in the rows with some nodes true. There must be such a row.

    Attributes:
        best: The best row so far, if the search has one.
    """

    def __init__(self, problem: Problem, nodes: Sequence[int], objective: Objective) -> None:
        self._problem, self._nodes, self._objective = problem, nodes, objective
        self._has_numbers = bool(problem.theory and problem.theory.groups)
        self.best: Point | None = None

    def run(self) -> End:
        """Make `best` a best row, and give the objective's value there."""
        with suppress(BudgetError):
            return self._exactly(None)
        with suppress(BudgetError):
            if end := self._by_program():
                return end
        self._problem.clock.check()
        return self._exactly(self._problem.clock)

    def _exactly(self, clock: Clock | None) -> End:
        problem, (term, total, sign, _) = self._problem, self._objective
        if not self._has_numbers:
            scale, rewards = math.lcm(*(factor.denominator for factor in total.values())), Counter[int]()
            for key, sides in self._summands.items():
                rewards[sides[sign * total[key] > 0]] += int(scale * abs(total[key]))
            work = math.inf if clock else _MAXSAT_WORK_ON_SUMS if problem.has_sums else _MAXSAT_WORK
            return self._take(most_rewarded(problem, self._nodes, rewards, work))
        solver = problem.lazy.whole
        try:
            optimum = solver.optimum(self._nodes, {}, term, sign, clock)
        except BudgetError:
            self.best = self.best or (solver.best_so_far() if clock else None)
            raise
        assert optimum is not None
        end, self.best = optimum
        return end

    @cached_property
    def _summands(self) -> dict[str | int, Sequence[int]]:
        """For each truth value in the objective, the nodes which say that it is 0, and that it is 1."""
        problem, (term, total, *_) = self._problem, self._objective
        return {
            key: problem.sides(term.part(term.gates[key].args[0]))
            if isinstance(key, int)
            else problem.schema.state_literals(problem.schema.index(key))
            for key in total
            if key != ONE
        }

    def _take(self, bits: Flags) -> End:
        """Make a row with no numbers the best, and give its value."""
        self.best, total = Point(bits, {}), self._objective.total
        program = Program(self._problem.network, [sides[1] for sides in self._summands.values()])
        truths = program.run(np.stack([~bits, bits], axis=1).reshape(-1, 1).astype(np.uint64))[:, 0] & 1
        return End(sum(compress(map(total.__getitem__, self._summands), truths), total.get(ONE, Fraction())), True)

    def _by_program(self) -> End | None:
        """The result of `run`, if HiGHS finds a row that is valid and as good as its bound."""
        from psddlogic.reasoning.program import LARGEST, linear_form

        problem, (term, total, sign, _) = self._problem, self._objective
        form = linear_form(problem.network, problem.schema, term, total)
        if form is None:
            return None
        constant, scale = form.pop(ONE, Fraction()), math.lcm(*(factor.denominator for factor in form.values()))
        is_whole = problem.program.is_whole(form) and scale * sum(map(abs, form.values())) < LARGEST
        unit = -sign * (scale if is_whole else 1 / max(map(abs, form.values()), default=Fraction(1)))
        proposal = problem.program.best_row(self._nodes, problem.clock, {key: unit * f for key, f in form.items()})
        if proposal.bits is None or not problem.solver.satisfiable(
            nodes := [*self._nodes, *problem.literals(proposal.bits)]
        ):
            return None
        if not self._has_numbers:
            end = self._take(proposal.bits)
        # With the bits and whole numbers fixed, only a linear program over the real numbers is left.
        elif optimum := problem.lazy.whole.optimum(nodes, proposal.whole_numbers, term, sign, None):
            end, self.best = optimum
        else:
            return None
        if end.number is None or not end.is_reached or not math.isfinite(proposal.bound):
            return None
        if not is_whole and not self._has_numbers:  # Floats cannot tell such costs apart, and MaxSAT can.
            return None
        gap = 0.5 if is_whole else _RELATIVE_GAP * max(abs(proposal.bound), 1)
        return end if unit * (end.number - constant) <= proposal.bound + gap else None
