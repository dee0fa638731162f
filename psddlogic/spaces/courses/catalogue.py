"""A catalogue's courses, and its rules on one student's term."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from psddlogic.arguments import real_number
from psddlogic.columns.column import Column
from psddlogic.columns.parsing import as_text
from psddlogic.errors import ArgumentError, RuleError, listing
from psddlogic.logic.formula import Formula, FormulaBuilder
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.rules import schema_of
from psddlogic.spaces.courses.grades import Grades, grade_key
from psddlogic.spaces.courses.needs import Needs, as_needs, course_key
from psddlogic.spaces.courses.sources import read_catalogue
from psddlogic.spaces.requirements import read_requirements
from psddlogic.spaces.space import Items, distinct

LIMIT_RULE = "credits"


def passed_variable(course: str, grade: Any = None) -> str:
    """The variable which says that a course was passed before the term, perhaps with a grade or a better one."""
    return f"passed {course}" if grade is None else f"passed {course} with {as_text(grade)}"


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Courses by name, with what they require.

    Attributes:
        requirements: Each course's formula, over the names in `needs` and any other columns.
        needs: What each of those names asks for. Its `course` is a name too.
        minimums: The grades asked of each course.
        ranked: The pairs of one course's minimum grades whose order the rules rely on, the lower first.
        credits: Each course's credits, if there is a limit on them.
        grades: The order of the grades, if the user gave one.
        n_listed: How many of the courses, from the first, have an entry of their own.
    """

    courses: Items
    requirements: dict[str, Formula]
    needs: dict[str, Needs]
    minimums: dict[str, list[Any]]
    ranked: list[tuple[str, Any, Any]]
    credits: dict[str, float]
    max_credits: float | None
    grades: list[Any] | None
    n_listed: int

    @classmethod
    def of(cls, source: Any, credits: Any, max_credits: Any, grades: Iterable[Any] | None) -> Catalogue:
        """The catalogue for the arguments of `enrolments`."""
        if credits is not None and not hasattr(credits, "items"):
            raise ArgumentError(f"credits must be a dict from course to number, not {type(credits).__name__}.")
        given, listed = read_catalogue(source)
        if key := next((course for course in given if isinstance(course, Needs)), None):
            raise RuleError(f"Needs belongs in a requirement, but {key} is a course that has one.")
        items, rules = read_requirements(given)
        asked = {
            name: Needs(v) if v in given else as_needs(v) for name, v in zip(items.names, items.values, strict=True)
        }
        stated = listed | dict(() if credits is None else credits.items())
        courses = _courses(given, [*(need.course for need in asked.values()), *stated])
        scale, spelt = Grades(grades), dict[str, dict[str, Any]]()
        needs = {}
        for name, need in asked.items():
            course, grade = courses.names[courses.number(need.course)], need.grade
            if grade is not None:
                grade = spelt.setdefault(course, {}).setdefault(grade_key(grade), grade)
            needs[name] = replace(need, course=course, grade=grade)
        ranked = []
        for course, own in spelt.items():
            ranks = {rank: grade for grade in own.values() if (rank := scale.rank(grade))}
            ranked += [(course, ranks[a], ranks[b]) for a, b in pairwise(sorted(ranks)) if a.scale == b.scale]
        limit = None if max_credits is None else real_number("max_credits", max_credits)
        return cls(
            courses,
            {str(needs[name].course): rule.part(rule.gates[-1].args[1]) for name, rule in rules.items()},
            needs,
            {course: list(own.values()) for course, own in spelt.items()},
            ranked,
            _credits(courses, stated, limit),
            limit,
            None if grades is None else list(grades),
            len(given),
        )

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The courses, then whether each was passed, then whether with each grade that is asked of it."""
        names = self.courses.names
        graded = (passed_variable(course, grade) for course, own in self.minimums.items() for grade in own)
        variables = (*names, *map(passed_variable, names), *graded)
        if clash := next((name for name in names if name.startswith("passed ")), None):
            raise RuleError(f"A requirement names courses, as in MAT101 or `MAT101 [C]`, and not {clash!r}.")
        return variables

    @cached_property
    def limit_rule(self) -> str:
        """The name of the rule that limits a term's credits."""
        return distinct([*self.courses.names, LIMIT_RULE])[-1]

    def rule_set(self) -> RuleSet:
        """A rule for each course that has a requirement or is needed with a grade, and one for the credits."""
        rules = {
            name: self._rule(name) for name in self.courses.names if name in self.requirements or name in self.minimums
        }
        if self.max_credits is not None:
            builder = FormulaBuilder()
            terms = [
                builder.add("multiply", [builder.add("number", data=n), column]) if n != 1 else column
                for course, n in self.credits.items()
                for column in [builder.add("column", data=course)]
            ]
            sides = builder.add("add", terms), builder.add("number", data=_plain(self.max_credits))
            # Without the declaration, a course that no other rule names would be taken for a number.
            columns = [builder.add("column", data=course) for course in self.credits]
            parts = builder.add("relation", sides, "<="), builder.add("declare", columns, ("boolean", None))
            rules[self.limit_rule] = builder.build(builder.add("and", parts))
        schema = schema_of(rules, known=[Column(name) for name in self.variables])
        return RuleSet(rules, schema, locked=frozenset(self.courses.names))

    def rules_on_sets(self) -> dict[str, Formula]:
        """For each course that has a requirement, the rule that a set of courses with it meets that."""
        return {course: self._rule_on_sets(course) for course in self.requirements}

    def _rule_on_sets(self, course: str) -> Formula:
        builder = FormulaBuilder()
        return builder.build(self._implication(builder, course, lambda op, need: builder.add(op, data=need.course)))

    def _implication(self, builder: FormulaBuilder, course: str, meets: Callable[[str, Needs], int]) -> int:
        """The gate by which a course implies its requirement. `meets` replaces each var or column gate of a need."""
        moved: list[int] = []
        for op, args, data in self.requirements[course].gates:
            if op in ("var", "column") and data in self.needs:
                moved.append(meets(op, self.needs[data]))
            else:
                moved.append(builder.add(op, [moved[arg] for arg in args], data))
        return builder.add("implies", [builder.add("var", data=course), moved[-1]])

    def _rule(self, course: str) -> Formula:
        builder = FormulaBuilder()

        def passed(name: str, grade: Any = None) -> int:
            return builder.add("var", data=passed_variable(name, grade))

        def meets(op: str, need: Needs) -> int:
            gate = passed(str(need.course), need.grade)
            gate = builder.add("or", [gate, builder.add("var", data=need.course)]) if need.concurrent else gate
            return gate if op == "var" else builder.add("indicator", [gate])

        parts = [self._implication(builder, course, meets)] if course in self.requirements else []
        lower = {high: low for own, low, high in self.ranked if own == course}
        for grade in self.minimums.get(course, ()):
            parts.append(builder.add("implies", [passed(course, grade), passed(course, lower.get(grade))]))
        return builder.build(parts[0] if len(parts) == 1 else builder.add("and", parts))

    def find(self, course: Any) -> int:
        """The number of a course as records spell it, or -1. Case, spaces and hyphens count only between courses."""
        text = as_text(course)
        return self._numbers.get(text, self._loose_numbers.get(course_key(text), -1))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.courses.names)}

    @cached_property
    def _loose_numbers(self) -> dict[str, int]:
        numbers: dict[str, int] = {}
        for number, key in enumerate(map(course_key, self.courses.names)):
            numbers[key] = -1 if key in numbers else number
        return numbers


def _courses(keys: Iterable[Hashable], others: Iterable[Hashable]) -> Items:
    """The keys, and those of the others that are not one of them, or of each other, in another spelling."""
    values = list(keys)
    known: dict[str, list[int]] = {}
    for number, name in enumerate(Items(values).names):
        known.setdefault(course_key(name), []).append(number)
    aliases, exact = {}, set(values)
    for course in others:
        if course not in exact:
            same = known.setdefault(course_key(as_text(course)), [len(values)])
            if len(same) > 1:
                raise RuleError(f"{course!r} could be any of the courses {listing(repr(values[n]) for n in same)}.")
            if same[0] == len(values):
                values.append(course)
            aliases[course] = same[0]
    return Items(values, "course", aliases=aliases)


def _credits(courses: Items, stated: Mapping[Hashable, Any], limit: float | None) -> dict[str, float]:
    credits = {
        courses.names[courses.number(course)]: _plain(real_number(f"The credits of {course!r}", number))
        for course, number in stated.items()
    }
    if limit is None:
        return {}
    if credits and (absent := [name for name in courses.names if name not in credits]):
        raise ArgumentError(f"A limit needs the credits of every course, and these have none: {listing(absent)}.")
    return {name: credits.get(name, 1) for name in courses.names}


def _plain(number: float) -> float:
    return int(number) if number.is_integer() else number
