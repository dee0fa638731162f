"""Numbers from Z3: those of one row, the best value of a term, and every value that a column can take."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

import z3

from psddlogic.checking.theory.points import End, Point
from psddlogic.checking.theory.smt import SmtSolver, ast_array
from psddlogic.columns.column import SECONDS_A_DAY, Span
from psddlogic.columns.plain_numbers import steps_of, usual_range
from psddlogic.compiler.budget import Clock
from psddlogic.interrupts import deferred_interrupt
from psddlogic.logic.formula import Formula

MOST_RANGES = 100  # Of one column. Multiples of three, say, would never end.


class NumberSolver(SmtSolver):
    """Z3, asked for numbers. Each question takes the nodes that must be true."""

    @deferred_interrupt()
    def declare_all(self) -> None:
        """Have later models give every column a state."""
        self._declare(range(self._theory.n_columns))

    @deferred_interrupt()
    def numbers(self, nodes: Sequence[int], fixed: Mapping[str, Fraction], clock: Clock | None) -> dict[str, Fraction]:
        """A number for each valued column, given some of them. They are round and in the usual range if they can be."""
        required, wishes = [*self._assumed(nodes), *self._equations(fixed)], []
        for name, variable in self._terms.variables.items():
            if (column := self._schema.by_name[name]).kind == "numeric" and name not in fixed:
                low, high = usual_range(column)
                wishes.append([z3.And(low <= variable, variable < high) if column.scale == "time" else low <= variable])
                multiple = z3.FreshInt(ctx=self._terms.context)
                wishes.append([variable == self._terms.number(step) * multiple for step in steps_of(column)])
            elif column.kind == "categorical":  # No value that only another column names, if it can be helped.
                wishes.append([variable >= len(self._schema.codes)])
        if (model := self._wished(required, wishes)) is None:
            self._check(self._z3, required, clock)
            model = self._z3.model()
        return self._numbers_in(model)

    @deferred_interrupt()
    def optimum(
        self,
        nodes: Sequence[int],
        fixed: Mapping[str, Fraction],
        term: Formula,
        sign: int,
        clock: Clock | None,
        days: Sequence[str] = (),
    ) -> tuple[End, Point] | None:
        """The least value of a term, or if `sign` is 1 the greatest, and a row with it. None if there is no row.

        The dates in the columns `days` have no time.
        """
        formulas = [*self._assumed(nodes), *self._z3.assertions(), *self._equations(fixed)]
        formulas += [
            self._terms.variables[name] == SECONDS_A_DAY * z3.FreshInt(ctx=self._terms.context) for name in days
        ]
        if (optimum := self._end(formulas, self._terms.meaning(term), sign, clock)) is None:
            return None
        return optimum[0], self._point(optimum[1])

    @deferred_interrupt()
    def best_so_far(self) -> Point | None:
        """Where the last search for an optimum stood when it was stopped, if it had a row."""
        with suppress(z3.Z3Exception):
            model = self._optimiser.model()
            if len(model) and all(z3.is_true(model.eval(part, True)) for part in self._optimiser.assertions()):
                return self._point(model)
        return None

    @deferred_interrupt()
    def can_pass(self, nodes: Sequence[int], term: Formula, sign: int, end: End, clock: Clock) -> bool:
        """Whether a term can be less than a finite end, or if `sign` is 1 greater."""
        assert end.number is not None
        passes = sign * self._terms.meaning(term) > self._terms.number(sign * end.number)
        return self._check(self._z3, [*self._assumed(nodes), passes], clock)

    @deferred_interrupt()
    def spans(self, nodes: Sequence[int], name: str, group: Sequence[int], clock: Clock | None) -> list[Span] | None:
        """Exactly the numbers that a column can take, or None if they are too scattered to list.

        From each valid row, model-based projection gives a set of possible numbers round that row's own. The next row
        must lie outside all of those. `group` is the column's among `Theory.groups`, and must be linear.
        """
        terms, variable, parts = self._terms, self._terms.variables[name], list[Any]()
        links = terms.all(link for link in map(terms.link, group) if link is not None)
        bits = [terms.bit(bit) for bit in self._schema.bits_of(group)]
        valued = (other for key, other in terms.variables.items() if key != name and self._schema.index(key) in group)
        others, required = ast_array([*valued, *terms.helpers]), [*self._assumed(nodes), terms.filled(name)]
        while self._check(self._z3, [*required, z3.Not(terms.at_least(1, parts))], clock):
            if len(parts) == MOST_RANGES:
                return None
            model = self._z3.model()
            fixed = z3.substitute(links, *((bit, model.eval(bit, True)) for bit in bits))
            model.eval(fixed, model_completion=True)
            part = z3.Z3_qe_model_project(terms.context.ref(), model.model, len(others), others, fixed.ast)
            parts.append(z3.BoolRef(part, terms.context))
        return self._spans_in(terms.at_least(1, parts), variable)

    def _spans_in(self, inside: Any, variable: Any) -> list[Span] | None:
        """The ascending spans in which a formula on one variable holds."""
        spans, onward = list[Span](), list[Any]()
        while first := self._end([inside, *onward], variable, -1, None):
            gap = self._end([z3.Not(inside), *self._from(first[0], variable)], variable, -1, None)
            if len(spans) == MOST_RANGES or (gap and gap[0].number is None):
                return None
            last = End(None, False)
            if gap and gap[0].number is not None:
                is_whole = z3.is_int(variable)
                last = End(gap[0].number - is_whole, is_whole or not gap[0].is_reached)
            spans.append(Span(first[0].cut(-1), last.cut(1)))
            if not gap:
                break
            onward = self._from(gap[0], variable)
        return spans

    def _from(self, start: End, variable: Any) -> list[Any]:
        if start.number is None:
            return []
        number = self._terms.number(start.number)
        return [variable >= number if start.is_reached else variable > number]

    def _equations(self, numbers: Mapping[str, Fraction]) -> list[Any]:
        return [self._terms.variables[name] == self._terms.number(number) for name, number in numbers.items()]

    def _point(self, model: Any) -> Point:
        return Point(self._bits_in(model), self._numbers_in(model))

    def _numbers_in(self, model: Any) -> dict[str, Fraction]:
        values = {name: model.eval(variable, True) for name, variable in self._terms.variables.items()}
        rounded = {name: value.approx(30) for name, value in values.items() if z3.is_algebraic_value(value)}
        return {name: Fraction(value.as_string()) for name, value in (values | rounded).items()}
