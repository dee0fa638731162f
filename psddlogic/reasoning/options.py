"""The values that each variable can still take."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import compress
from typing import Any

from psddlogic.columns.column import HIGHEST, LOWEST, Column, Span
from psddlogic.columns.plain_numbers import FIRST_DATE, LAST_DATE, python_number
from psddlogic.columns.values import span_value, value_of
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import BudgetError
from psddlogic.logic.formula import Formula
from psddlogic.logic.spans import spans_in
from psddlogic.reasoning.backbone import possible_literals
from psddlogic.reasoning.choices import SomeOf, choices_in
from psddlogic.reasoning.explanation import refusal
from psddlogic.reasoning.objective import Objective
from psddlogic.reasoning.problem import Problem, kept_problem

_FEW_BOOLEANS = 30  # A sum of more is nearly always scattered, so listing its values gets only a little work.


def options(compiled: CompiledRules, given: Any) -> dict[str, list[Any]]:
    """For each column, the values and ranges that some valid row with an event has."""
    choices = choices_in(given, compiled.rules)
    with kept_problem(compiled, [choice.formula for choice in choices]) as problem:
        nodes = [problem.sides(choice.formula)[1] for choice in choices]
        if problem.satisfiable(nodes):
            return dict(zip(compiled.schema.names, _values(problem, nodes), strict=True))
        error = refusal(problem, choices)
    raise error


def _values(problem: Problem, nodes: Sequence[int]) -> Iterator[list[Any]]:
    """Each column's options."""
    flags = iter(possible_literals(problem, nodes).tolist())
    groups = {index: group for group in (problem.theory.groups if problem.theory else ()) for index in group}
    for index, column in enumerate(problem.rules.schema.columns):
        if column.is_plain_boolean and not column.labels:  # A product may have ten thousand of these.
            can_be_false, can_be_true = next(flags), next(flags)
            yield [False, True] if can_be_false and can_be_true else [can_be_true]
            continue
        own = [next(flags) for _ in range(2 * len(problem.schema.bits(index)))]
        states = list(compress(range(len(column.states)), own[1::2] if problem.schema.is_one_hot(index) else own))
        spans = {state: span for state in states if isinstance(span := column.states[state], Span)}
        numbers = _numbers(problem, nodes, index, spans, groups.get(index)) if spans else []
        yield numbers + [value_of(column, state) for state in states if state not in spans]


def _numbers(
    problem: Problem, nodes: Sequence[int], index: int, states: Mapping[int, Span], group: Sequence[int] | None
) -> list[Any]:
    """The options of a numeric column, which can be in some states, and may be compared with a group of others."""
    column, values = problem.schema.columns[index], list[Any]()
    spans: list[Span] | None = spans_in(column, states)
    if group is not None and not all(span.is_point for span in states.values()):
        spans = _exact_spans(problem, nodes, column, group)
    if spans is None:
        return [SomeOf(span_value(column, _hull(problem, nodes, index, states)))]
    for span in (_within_calendar(span) if column.scale == "date" else span for span in spans):
        parts = [part for part in states.values() if span.low < part.high and part.low < span.high]
        are_named = all(map(column.is_value, parts)) and span == Span(parts[0].low, parts[-1].high)
        for part in parts if are_named else [span]:  # Codes such as 1, 2 and 3 stay a list.
            values.append(python_number(column, part.low.number) if column.is_value(part) else span_value(column, part))
    return values


def _within_calendar(span: Span) -> Span:
    """A span of dates that is open where it passes the first or the last date."""
    return Span(
        LOWEST if span.low.number < FIRST_DATE else span.low, HIGHEST if span.high.number > LAST_DATE else span.high
    )


def _exact_spans(problem: Problem, nodes: Sequence[int], column: Column, group: Sequence[int]) -> list[Span] | None:
    """The numbers of a column that is compared with others, or None if they cannot be listed."""
    n_columns = len(problem.rules.schema.columns)
    if any(n_columns + atom in group for atom in problem.nonlinear):
        return None
    n_booleans = sum(index < n_columns and problem.schema.columns[index].kind == "boolean" for index in group)
    try:
        return problem.lazy.whole.spans(
            nodes, column.name, group, None if n_booleans > _FEW_BOOLEANS else problem.clock
        )
    except BudgetError:
        problem.clock.check()
        return None


def _hull(problem: Problem, nodes: Sequence[int], index: int, states: Mapping[int, Span]) -> Span:
    """A range that holds a column's numbers. Under linear rules it is the least."""
    from psddlogic.reasoning.optimum import Optimiser

    if problem.nonlinear:
        return Span(states[min(states)].low, states[max(states)].high)
    name, literals = problem.schema.names[index], problem.schema.state_literals(index)
    filled = [*nodes, problem.network.add(1, *map(literals.__getitem__, states))]
    ends = (Objective(Formula.of("column", data=name), {name: Fraction(1)}, sign) for sign in (-1, 1))
    return Span(*(Optimiser(problem, filled, objective).run().cut(objective.sign) for objective in ends))
