"""A catalogue's courses, and its rules on one student's term."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from psddlogic.arguments import is_collection, real_number
from psddlogic.columns.column import Column
from psddlogic.columns.parsing import as_text
from psddlogic.errors import ArgumentError, RuleError, listing
from psddlogic.logic.formula import Formula, FormulaBuilder, Gate
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.rules import schema_of
from psddlogic.spaces.courses.grades import Grades, grade_key
from psddlogic.spaces.courses.needs import Needs, as_needs, condition_in, course_key
from psddlogic.spaces.courses.seasons import seasons_in
from psddlogic.spaces.courses.sources import by_key, read_catalogue
from psddlogic.spaces.requirements import read_requirements
from psddlogic.spaces.space import Items, distinct

if TYPE_CHECKING:
    import pandas as pd

LIMIT_RULE = "credits"
DOUBT = " is undecided"  # After a course, the name of its warning.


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
        conditions: For each name in the formulas that is no course, its variable.
        credits: Each course's credits: 1 if none are given at all, and 0 for one that a table does not list.
        offered: The seasons of the courses that are not offered in every term.
        grades: The order of the grades, if the user gave one.
        n_listed: How many of the courses, from the first, have an entry of their own.
        is_table: Whether those are all the courses that are taught.
    """

    courses: Items
    requirements: dict[str, Formula]
    needs: dict[str, Needs]
    conditions: dict[str, str]
    minimums: dict[str, list[Any]]
    ranked: list[tuple[str, Any, Any]]
    credits: dict[str, float]
    offered: dict[str, frozenset[str]]
    max_credits: float | None
    grades: list[Any] | None
    n_listed: int
    is_table: bool

    @classmethod
    def of(
        cls,
        source: Any,
        credits: Any = None,
        max_credits: Any = None,
        grades: Iterable[Any] | None = None,
        offered: Any = None,
        skip_unread: bool = False,
    ) -> Catalogue:
        """The catalogue for the arguments of `enrolments`."""
        for argument, values in ("credits", credits), ("offered", offered):
            if values is not None and not hasattr(values, "items"):
                raise ArgumentError(f"{argument} must be a dict by course, not {type(values).__name__}.")
        credits, offered = (dict(() if values is None else values.items()) for values in (credits, offered))
        listed = read_catalogue(source, credits, skip_unread)
        given = listed.requirements
        if key := next((course for course in given if isinstance(course, Needs)), None):
            raise RuleError(f"Needs belongs in a requirement, but {key} is a course that has one.")
        items, rules = read_requirements(given)
        values = dict(zip(items.names, items.values, strict=True))
        conditions, spellings = {}, dict[str, str]()
        for name, value in values.items():
            if condition := condition_in(value):
                conditions[name] = spellings.setdefault(condition.casefold(), condition)
        asked = {name: Needs(v) if v in given else as_needs(v) for name, v in values.items() if name not in conditions}
        stated, seasons = {**listed.credits, **credits}, {**listed.offered, **offered}
        courses = _courses(given, [*(need.course for need in asked.values()), *stated, *seasons])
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
            conditions,
            {course: list(own.values()) for course, own in spelt.items()},
            ranked,
            _credits(courses, stated, limit, len(given) if listed.is_table else len(courses)),
            {courses.names[courses.number(c)]: when for c, named in seasons.items() if (when := seasons_in(named))},
            limit,
            None if grades is None else list(grades),
            len(given),
            listed.is_table,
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
        if self.max_credits is not None and self.credits:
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
        purpose = "read a breach as a waiver and keep every enrolment"
        return RuleSet(rules, schema, locked=frozenset(self.courses.names), repair_purpose=purpose)

    def doubts(self) -> dict[str, Formula]:
        """For each course with a condition, a warning on the rows that turn on one whose cell is empty."""
        doubts = {}
        for course, requirement in self.requirements.items():
            if not self.conditions.keys().isdisjoint(requirement.columns()):
                builder = FormulaBuilder()
                may_hold, holds = (self._implication(builder, course, is_hopeful) for is_hopeful in (True, False))
                doubts[course + DOUBT] = builder.build(builder.add("warn", [builder.add("implies", [may_hold, holds])]))
        return doubts

    def rules_on_sets(self) -> dict[str, Formula]:
        """For each course that has a requirement, the rule that a set with it meets that without a waiver."""
        rules = {}
        for course, formula in self.unwaived.items():
            plain = formula.replaced(
                {p: Gate(g.op, data=self.needs[g.data].course) for p, g in enumerate(formula.gates) if self.is_need(g)}
            )
            if plain != Formula.of("and"):
                rules[course] = Formula.of("implies", Formula.of("var", data=course), plain)
        return rules

    @cached_property
    def taught(self) -> dict[str, None]:
        """The courses that can be taken: all but those that have no row in a table."""
        return dict.fromkeys(self.courses.names[: self.n_listed if self.is_table else None])

    def index(self, names: Iterable[str]) -> pd.Index[Any]:
        """The index of a frame of courses."""
        import pandas as pd

        values = [self.courses.values[self._numbers[name]] for name in names]
        index: pd.Index[Any] = pd.Index(values, name="course", tupleize_cols=False)
        return index

    def needs_of(self, course: str) -> list[Needs]:
        """The courses that a course's requirement names."""
        names = self.requirements[course].columns() if course in self.requirements else ()
        return [self.needs[name] for name in names if name in self.needs]

    def is_passed(self, need: Needs, passed: Collection[str]) -> bool:
        """Whether a need is met once and for all, where the `passed` variables are true."""
        return not need.strict and passed_variable(str(need.course), need.grade) in passed

    def leading_to(self, wanted: Iterable[Needs], passed: Collection[str] = ()) -> list[str]:
        """The courses that could be taken for some needs, or for the requirements of those, and so on."""
        found, pending = dict[str, None](), list(wanted)
        for need in pending:
            if (course := str(need.course)) not in found and course in self.taught and not self.is_passed(need, passed):
                found[course] = None
                pending += self.needs_of(course)
        return list(found)

    def assumed(self, course: str) -> list[str]:
        """The conditions of a course that passing other courses cannot replace."""

        def lacking(position: int, gate: Gate, args: list[list[str]]) -> list[str]:
            if gate.op in ("var", "column"):
                return [] if gate.data in self.needs else [self.conditions.get(gate.data, gate.data)]
            if gate.op == "or":
                return [" or ".join(" and ".join(own) for own in args)] if args and all(args) else []
            return [name for own in args for name in own]

        return self.requirements[course].fold(lacking)[-1] if course in self.requirements else []

    def evidence(self, passed: Any, passing: Any) -> dict[str, bool]:
        """The result of `Enrolments.evidence`."""
        if not is_collection(passed):
            raise ArgumentError(f"passed must be a list of courses, or a dict from course to grade, not {passed!r}.")
        scale, values = Grades(self.grades, passing), dict.fromkeys(self.variables[len(self.courses) :], False)
        for item, grade in passed.items() if isinstance(passed, Mapping) else ((item, None) for item in passed):
            number = self.find(item)
            course = self.courses.names[self.courses.number(item) if number < 0 else number]
            if scale.passes(grade, is_transfer=True):
                values[passed_variable(course)] = True
                for minimum in self.minimums.get(course, ()):
                    values[passed_variable(course, minimum)] |= scale.meets(grade, minimum, is_transfer=True)
        return values

    def asking(self, condition: str) -> list[int]:
        """The numbers of the courses whose requirements name a condition."""
        names = {name for name, variable in self.conditions.items() if variable == condition}
        return [
            self._numbers[course] for course, own in self.requirements.items() if not names.isdisjoint(own.columns())
        ]

    def is_need(self, gate: Gate) -> bool:
        """Whether a gate of a requirement stands for a course."""
        return gate.op in ("var", "column") and gate.data in self.needs

    @cached_property
    def unwaived(self) -> dict[str, Formula]:
        """The requirements without their conditions. One that is an alternative to a course fails, and others hold."""
        return {course: self._without_conditions(formula) for course, formula in self.requirements.items()}

    def _without_conditions(self, formula: Formula) -> Formula:
        if self.conditions.keys().isdisjoint(formula.columns()):
            return formula
        builder = FormulaBuilder()
        true = builder.constant(True)

        def without(position: int, gate: Gate, args: list[int]) -> int | None:
            if gate.op == "var" and gate.data in self.conditions:
                return true
            rest = [arg for arg in args if arg != true]
            return builder.joined(gate.op if rest else "and", rest) if gate.op in ("and", "or") and args else None

        return formula.rewritten(builder, without)

    def _implication(self, builder: FormulaBuilder, course: str, is_hopeful: bool = False) -> int:
        """The gate by which taking a course implies its requirement. If `is_hopeful`, an empty condition holds."""

        def meets(position: int, gate: Gate, args: list[int]) -> int:
            if gate.op == "var" and gate.data in self.conditions:
                known = builder.add("var", data=self.conditions[gate.data])
                return (
                    builder.add("or", [builder.add("blank", data=self.conditions[gate.data]), known])
                    if is_hopeful
                    else known
                )
            if not self.is_need(gate):
                return builder.add(gate.op, args, gate.data)
            need = self.needs[gate.data]
            ways = [] if need.strict else [passed_variable(str(need.course), need.grade)]
            ways += [str(need.course)] * bool(need.concurrent or need.strict)
            met = builder.joined("or", [builder.add("var", data=name) for name in ways])
            return met if gate.op == "var" else builder.add("indicator", [met])

        requirement = self.requirements[course].fold(meets)[-1]
        return builder.add("implies", [builder.add("var", data=course), requirement])

    def _rule(self, course: str) -> Formula:
        builder = FormulaBuilder()

        def passed(name: str, grade: Any = None) -> int:
            return builder.add("var", data=passed_variable(name, grade))

        parts = [self._implication(builder, course)] if course in self.requirements else []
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
        codes = by_key(self.courses.names).items()
        return {key: self._numbers[name] for key, name in codes} | numbers


def _courses(keys: Iterable[Hashable], others: Iterable[Hashable]) -> Items:
    """The keys, and those of the others that are not one of them, or of each other, in another spelling."""
    values = list(keys)
    known: dict[str, list[int]] = {}
    numbers = {name: number for number, name in enumerate(Items(values).names)}
    for name, number in numbers.items():
        known.setdefault(course_key(name), []).append(number)
    known = {key: [numbers[name]] for key, name in by_key(numbers).items()} | known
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


def _credits(courses: Items, stated: Mapping[Hashable, Any], limit: float | None, n_taught: int) -> dict[str, float]:
    credits = {
        courses.names[courses.number(course)]: _plain(real_number(f"The credits of {course!r}", number))
        for course, number in stated.items()
    }
    if limit is not None and credits and (absent := [name for name in courses.names[:n_taught] if name not in credits]):
        raise ArgumentError(f"A limit needs the credits of every course, and these have none: {listing(absent)}.")
    return {name: credits.get(name, 0 if credits else 1) for name in courses.names}


def _plain(number: float) -> float:
    return int(number) if number.is_integer() else number
