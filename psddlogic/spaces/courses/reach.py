"""In which term each course can first be taken, and which others it cannot be taken without."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from fractions import Fraction
from itertools import count

from psddlogic.api.constraints import Constraints
from psddlogic.columns.column import Column
from psddlogic.errors import TooLargeError
from psddlogic.logic.boolean_sums import at_least
from psddlogic.logic.connectives import CONNECTIVES, Sides, fold_constants, sides
from psddlogic.logic.formula import Formula, FormulaBuilder, Gate
from psddlogic.logic.relations import rewrite
from psddlogic.logic.schema import Schema
from psddlogic.logic.terms import has_terms
from psddlogic.spaces.courses.catalogue import Catalogue, passed_variable
from psddlogic.spaces.courses.needs import Needs

_ALWAYS = -1  # A truth value is a set of cases, as the bits of a number.


def variable(name: str) -> Formula:
    """The formula of one Boolean variable."""
    return Formula.of("var", data=name)


def constant(truth: bool) -> Formula:
    """The formula that always holds, or that never does."""
    return Formula.of("and" if truth else "or")


def is_monotone(formula: Formula) -> bool:
    """Whether, by its form, a further true variable never makes it false."""
    return all(
        op in ("var", "and", "or") or (op == "count" and data[1] >= len(args)) for op, args, data in formula.gates
    )


def as_logic(formula: Formula, courses: Collection[str]) -> Formula:
    """A requirement in which a sum of credits is a count."""
    if not has_terms(formula):
        return formula
    known = [Column(name) for name in formula.columns() if name in courses]
    return rewrite(formula, Schema.of([formula], known=known).by_name).formula


def can_hold(formula: Formula, needs: Mapping[str, Needs], cases: Callable[[Needs], int]) -> int:
    """The cases in which a requirement can be met, given those in which each course can. No course has to be taken."""

    def truths(position: int, gate: Gate, args: list[Sides[int]]) -> Sides[int]:
        if gate.op in CONNECTIVES:
            return sides(gate, args, _at_least)
        return _ALWAYS, cases(needs[gate.data]) if gate.op == "var" and gate.data in needs else _ALWAYS

    return formula.fold(truths)[-1][1]


def _at_least(least: int, args: Sequence[int]) -> int:
    reached = [_ALWAYS] + [0] * max(least, 0)  # The cases in which so many are true so far.
    for seen, arg in enumerate(args):
        for n in range(min(least, seen + 1), max(least - len(args) + seen, 0), -1):
            reached[n] |= reached[n - 1] & arg
    return reached[-1]


def in_terms_of(formula: Formula, needs: Mapping[str, Needs], met: Callable[[Needs], Formula | bool]) -> Formula:
    """A requirement in which each course is a truth value or a formula. What is no course holds."""
    builder = FormulaBuilder()

    def replaced(position: int, gate: Gate, args: list[int]) -> int:
        if gate.op in CONNECTIVES:
            return fold_constants(builder, gate.op, args, gate.data)
        part = met(needs[gate.data]) if gate.op == "var" and gate.data in needs else True
        if isinstance(part, bool):
            return builder.constant(part)
        return part.fold(
            lambda _, own, inner: (
                fold_constants(builder, own.op, inner, own.data) if inner else builder.add(own.op, inner, own.data)
            )
        )[-1]

    return formula.rewritten(builder, replaced)


def implied(catalogue: Catalogue, given: Mapping[str, bool]) -> list[str]:
    """The `passed` variables of the courses without which the passed ones could not have been taken, waivers aside."""
    courses = [course for course in catalogue.courses.names if given[passed_variable(course)]]
    names = []
    for course in courses:
        requirement = as_logic(catalogue.unwaived.get(course, constant(True)), catalogue.needs)
        for need in catalogue.needs_of(course):
            if (other := str(need.course)) in courses:  # A course that was listed keeps its own grade.
                continue
            if not can_hold(requirement, catalogue.needs, lambda own: 0 if own.course == other else _ALWAYS):
                courses.append(other)
                names += [passed_variable(other, grade) for grade in (None, *catalogue.minimums.get(other, ()))]
    return names


def credit_limit(credits: Mapping[str, float], most: float) -> Formula:
    """The rule that the credits of the true variables add up to no more than a limit."""
    builder = FormulaBuilder()
    weights = {builder.add("var", data=name): -Fraction(str(number)) for name, number in credits.items()}
    gate = at_least(builder, weights, -Fraction(str(most)), strict=False)
    if gate is None:
        raise TooLargeError("The credits have too many different sums. Round them.")
    return builder.build(gate)


class Reach:
    """Goes through the terms, in each of which a student takes all that is allowed.

    Case 0 is an ordinary student. With `omits`, case `i + 1` is one who never takes the `i`th course. The credit limit
    counts only for what must be taken together.

    Attributes:
        logic: Each course's requirement.
        earliest: The first term, from 1, of each course that can be taken.
        cases: For each course, the cases in which it can be taken.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        requirements: Mapping[str, Formula],
        courses: Sequence[str],
        seasons: Sequence[str | None],
        max_credits: float | None,
        passed: Collection[str] = (),
        omits: bool = False,
    ) -> None:
        """Only `courses` are taught. `passed` has the variables that are true at the start. A season None has all."""
        self._catalogue, self._max_credits, self._passed = catalogue, max_credits, passed
        self.logic = {course: as_logic(requirements.get(course, constant(True)), catalogue.needs) for course in courses}
        self.earliest, self.cases = dict[str, int](), dict.fromkeys(courses, 0)
        self._willing = {course: ~(2 << place) if omits else _ALWAYS for place, course in enumerate(courses)}
        self._alongside = {
            course: [str(need.course) for need in catalogue.needs_of(course) if need.concurrent or need.strict]
            for course in courses
        }
        n_idle = 0
        for term in count(1):
            taken = self._term(seasons[(term - 1) % len(seasons)])
            gained = {course: cases for course, cases in taken.items() if cases & ~self.cases[course]}
            self.earliest = {course: term for course, cases in gained.items() if cases & 1} | self.earliest
            self.cases |= {course: cases | self.cases[course] for course, cases in gained.items()}
            n_idle = 0 if gained else n_idle + 1
            if n_idle == len(seasons):
                break

    def _before(self, need: Needs) -> int:
        if self._catalogue.is_passed(need, self._passed):
            return _ALWAYS
        return 0 if need.strict else self.cases.get(str(need.course), 0)

    def _term(self, season: str | None) -> dict[str, int]:
        """The cases in which each course can be taken in a term: the most that the others in it allow."""
        offered, needs = self._catalogue.offered, self._catalogue.needs
        taken = {c: cases for c, cases in self._willing.items() if season is None or season in offered.get(c, [season])}

        def cases(need: Needs) -> int:
            return self._before(need) | (taken.get(str(need.course), 0) if need.concurrent or need.strict else 0)

        pending = list(taken)
        while pending:
            before = dict(taken)
            for course in pending:
                taken[course] &= can_hold(self.logic[course], needs, cases)
            pending = [course for course in taken if self._alongside[course]] if taken != before else []
        return {
            course: own
            for course, own in taken.items()
            if own and (course in self.earliest or self._fits(course, taken))
        }

    def _fits(self, course: str, taken: Mapping[str, int]) -> bool:
        """Whether a course, with what must be taken beside it, can keep to the credit limit."""
        together, credits = [course], self._catalogue.credits
        for member in together:
            together += [
                own for own in dict.fromkeys(self._alongside[member]) if own not in together and taken.get(own, 0) & 1
            ]
        if self._max_credits is None or sum(map(credits.__getitem__, together)) <= self._max_credits:
            return True

        def ways(need: Needs) -> Formula | bool:
            is_alongside = (need.concurrent or need.strict) and need.course in together
            return bool(self._before(need) & 1) or (is_alongside and variable(str(need.course)))

        rules = [
            Formula.of("implies", variable(own), in_terms_of(self.logic[own], self._catalogue.needs, ways))
            for own in together
        ]
        limit = credit_limit({own: credits[own] for own in together}, self._max_credits)
        return Constraints([*rules, limit, variable(course)]).is_satisfiable()
