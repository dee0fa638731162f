"""One valid row, or a best one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from psddlogic.checking.theory.points import Point
from psddlogic.compiler.budget import Clock
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import BudgetError, RuleError, python_only
from psddlogic.logic.text import to_text
from psddlogic.reasoning.choices import choices_in
from psddlogic.reasoning.explanation import refusal
from psddlogic.reasoning.objective import Objective
from psddlogic.reasoning.problem import SEARCHING, Problem
from psddlogic.reasoning.rows import plain_literals, row_of


class BestRow(dict[str, Any]):
    """A row, with the `value` of the objective in it."""

    value: Any


def solve(compiled: CompiledRules, given: Any, minimize: Any, maximize: Any) -> dict[str, Any]:
    """A valid row that has an event. Its problem is a new one, so that earlier questions have no say in it."""
    clock, schema = Clock(compiled.budget, SEARCHING), compiled.schema
    choices, objective = choices_in(given, compiled.rules), Objective.of(minimize, maximize, schema)
    further = [choice.formula for choice in choices] + ([objective.has_value] if objective else [])
    problem = Problem(compiled, further, clock, objective=objective)
    nodes = [problem.sides(choice.formula)[1] for choice in choices]
    problem.prefer(plain_literals(problem.schema))
    if not problem.satisfiable(nodes):
        raise refusal(problem, choices)
    if objective is None:
        return row_of(problem, problem.model(), {}, clock)
    nodes.append(problem.sides(objective.has_value)[1])
    if not problem.satisfiable(nodes):
        raise RuleError(
            f"No valid row has a value for {to_text(objective.term, 80)}: one of its cells is always empty."
        )
    return _best_row(problem, nodes, objective)


def _best_row(problem: Problem, nodes: Sequence[int], objective: Objective) -> dict[str, Any]:
    from psddlogic.reasoning.optimum import Optimiser

    first, optimiser = Point(problem.model(), {}), Optimiser(problem, nodes, objective)
    (term, _, sign, _), shown = objective, to_text(objective.term, 80)

    def row(point: Point, clock: Clock | None) -> dict[str, Any]:
        fixed = {name: point.numbers[name] for name in term.columns() if name in point.numbers}
        return row_of(problem, point.bits, fixed, clock)

    try:
        end = optimiser.run()
    except BudgetError as error:
        if problem.nonlinear and error.limit is None:
            raise problem.undecidable(problem.nonlinear) from None
        message = (
            f"No row was proved to be the best. {error}{python_only(' The best so far is in `row` of this error.')}"
        )
        raise BudgetError(message, error.limit, row(optimiser.best or first, None)) from None
    point, dates = optimiser.best, [name for name in term.columns() if problem.schema.column(name).scale == "date"]
    assert point is not None
    if dates and end.number is not None and not end.is_reached:  # A day has no last moment, so the answer is a day.
        end, point = problem.lazy.whole.optimum(nodes, {}, term, sign, problem.clock, dates) or (end, point)
    # Z3's optimiser is sure only of linear rules.
    if problem.nonlinear and (not end.is_reached or problem.lazy.whole.can_pass(nodes, term, sign, end, problem.clock)):
        raise problem.undecidable(problem.nonlinear)
    if end.number is None:
        raise RuleError(
            f"No row is best: {shown} has no {'upper' if sign > 0 else 'lower'} bound. Add a rule with one."
        )
    if not end.is_reached:
        limit = objective.shown(end.number, problem.schema)
        raise RuleError(
            f"No row is best: {shown} comes as near to {limit} as you like, but never reaches it. Bound it by <= or >= "
            "and not by < or >, or declare whole numbers with integer(...)."
        )
    best = BestRow(row(point, problem.clock))
    best.value = objective.shown(end.number, problem.schema)
    return best
