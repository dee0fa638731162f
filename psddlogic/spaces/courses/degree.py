"""A degree: what a student still needs, and how to finish soonest."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping
from functools import partial
from itertools import compress, islice
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from psddlogic.api.findings import Findings
from psddlogic.api.result import Result
from psddlogic.checking.finding import Finding
from psddlogic.columns.parsing import as_text
from psddlogic.errors import ArgumentError, DataError, UnsatisfiableError, option, suggestion
from psddlogic.files import PathLike
from psddlogic.immutable import Immutable
from psddlogic.pictures.picture import Picture, saved
from psddlogic.spaces.courses import faults
from psddlogic.spaces.courses.assignment import Assignment, Completion
from psddlogic.spaces.courses.catalogue import passed_variable
from psddlogic.spaces.courses.drawing import draw_courses
from psddlogic.spaces.courses.pages import PLAN_COLUMNS, CohortContent, StudentContent, plan_rows
from psddlogic.spaces.courses.planning import Planner
from psddlogic.spaces.courses.reach import is_monotone
from psddlogic.spaces.courses.records import Records, read_records
from psddlogic.spaces.courses.rows import passed_table
from psddlogic.spaces.courses.seasons import seasons_taught, terms_from

if TYPE_CHECKING:
    import pandas as pd

    from psddlogic.api.model import Model

Passed: TypeAlias = Iterable[Hashable] | Mapping[Hashable, Any]
_STEPS_PER_NAT, _LEAST_CHANCE = 10, 1e-5  # How finely a model's preferences count.
_MOST_CAUSES = 5
_CLASH = "The courses that the degree needs exclude each other, or must share a term that cannot hold them."


class Degree(Immutable):
    """Named requirements over a catalogue, from `Enrolments.degree`.

    A course counts towards one requirement only, except that those that overlap may also use what others have used.
    """

    _assignment: Assignment
    _texts: dict[str, str]
    _has_added_rules: bool

    def __init__(self, *_: object, **__: object) -> None:
        raise ArgumentError("Get a degree from enrolments(catalogue).degree(requirements).")

    def audit(self, records: Any, **reading: Any) -> pd.DataFrame:
        """How far each student is from the degree. A `DataWarning` names courses that the catalogue lacks.

        Args:
            records: Any table with a row for each course that a student took.
            reading: `student`, `term`, `course`, `grade`, `passing`, `terms` and `grades`, as for `Enrolments.audit`.

        Returns:
            A data frame indexed by student. `complete` says whether the passed courses meet everything. `needed` is
            the fewest further courses that would, their prerequisites aside, and `missing` is one such list. `used`
            maps each requirement to the passed courses that count towards it, and `unmet` lists those that need more.

        Raises:
            DataError, FileError: As for `Enrolments.encode`.
            RuleError: The catalogue has too few courses for anyone to complete the degree.
            BudgetError: The search passes the budget.

        Example:
            >>> from psddlogic.spaces import enrolments
            >>> degree = enrolments({"AI": "Logic"}).degree({"core": "AI and Logic"})
            >>> degree.audit({"student": [7], "term": [1], "course": ["Logic"], "grade": ["A"]}).loc[7, "missing"]
            ['AI']
        """
        import pandas as pd

        assignment, read = self._assignment, self._records(records, reading)
        passed = passed_table(assignment.catalogue, read, np.True_, assignment.passed)
        # Many students have passed the same, as far as the degree can tell.
        kinds, _ = pd.factorize(np.array([row.tobytes() for row in np.packbits(passed, axis=1)], object))
        completions = assignment.completions(passed[np.unique(kinds, return_index=True)[1]])
        values = dict(zip(assignment.catalogue.courses.names, assignment.catalogue.courses.values, strict=True))
        rows = [
            (
                not missing,
                len(missing),
                [values[course] for course in missing],
                {name: [values[course] for course in own] for name, own in used.items()},
                [name for name, own in wanted.items() if own],
            )
            for missing, used, wanted in completions
        ]
        students = pd.Index(read.student.values, name=read.keys[0], tupleize_cols=False)
        frame = pd.DataFrame(rows, columns=["complete", "needed", "missing", "used", "unmet"])
        return frame.astype({"complete": bool, "needed": np.int64}).take(kinds).set_axis(students)

    def plan(self, passed: Passed = (), *, start: str, model: Model | None = None, passing: Any = None) -> pd.DataFrame:
        """The plan that ends soonest, and among those has the fewest credits.

        It obeys prerequisites, offerings and the credit limit. It relies on no waiver, and assumes other conditions.

        Args:
            passed: The courses that were passed, or a dict from each to its grade.
            start: The first term, such as "Fall 2027". Terms are fall, spring and any other season that is offered.
            model: A model of the space's rows. Among equal plans, courses that it finds popular are preferred.
            passing: Which grades pass, as for `Enrolments.encode`.

        Returns:
            A data frame of `term`, `course` and `requirement`, in order of time. A course that is only a prerequisite
            has no requirement.

        Raises:
            UnsatisfiableError: There is no plan. The message says why.
            DataError: A course or a grade is unknown.
            ArgumentError: `start` is no term, the model lacks a course, or rules were added to the space.
            BudgetError: The search passes the budget.

        Example:
            >>> from psddlogic.spaces import enrolments
            >>> enrolments({"AI": "Logic"}).degree({"core": "AI"}).plan(start="Fall 2027")["term"].tolist()
            ['Fall 2027', 'Spring 2028']
        """
        import pandas as pd

        true, courses = self._true(passed, passing), self._assignment.catalogue.courses
        terms = self._terms(true, start, model)
        rows = plan_rows(terms, self._completion(true, terms))
        return pd.DataFrame(
            [(term, courses.values[courses.number(c)], name) for term, c, name in rows], columns=PLAN_COLUMNS
        )

    def progress(
        self, passed: Passed = (), *, start: str | None = None, model: Model | None = None, passing: Any = None
    ) -> Result:
        """One student's requirements and, with a `start`, plan. Its HTML is a page to hand over, with a picture.

        Args:
            passed, start, model, passing: As for `plan`.

        Returns:
            A `Result`. The picture is left out if the Graphviz program `dot` is absent.

        Raises:
            UnsatisfiableError, DataError, ArgumentError, BudgetError: As for `plan`.

        Example:
            >>> from psddlogic.spaces import enrolments
            >>> degree = enrolments({"AI": "Logic"}).degree({"core": "AI and Logic"})
            >>> degree.progress(["Logic"]).to_text().splitlines()[0]
            'Met: 0 of 1 requirement. The rest need 1 more course, prerequisites aside.'
        """
        return self._page(None, self._true(passed, passing), start, model)

    def report(
        self, records: Any, *, only: Any = None, start: str | None = None, model: Model | None = None, **reading: Any
    ) -> Result:
        """The `audit` as a result to print or save. Of one student, it is that student's `progress`.

        Args:
            records: As for `audit`.
            only: The student to report on. By default all.
            start, model: For one student, as for `plan`.
            reading: As for `audit`.

        Returns:
            A `Result`.

        Raises:
            DataError, FileError, RuleError, UnsatisfiableError, BudgetError: As for `audit` and `plan`.
            ArgumentError: There is a `start`, but several students.

        Example:
            >>> from psddlogic.spaces import enrolments
            >>> degree = enrolments({"AI": "Logic"}).degree({"core": "Logic"})
            >>> degree.report({"student": [7], "term": [1], "course": ["Logic"], "grade": ["A"]}, only=7).to_json()
            '{"complete": true, "missing": [], "used": {"core": ["Logic"]}, "unmet": []}'
        """
        if only is None:
            if start is not None or model is not None:
                raise ArgumentError(f"A plan is for one student. Name one with {option('only=')}.")
            return Result._of(_content=CohortContent(self.audit(records, **reading)))
        catalogue, read = self._assignment.catalogue, self._records(records, reading)
        if as_text(only) not in (students := [as_text(student) for student in read.student.values]):
            raise DataError(f"{read.label} has no student {only!r}.{suggestion(as_text(only), students)}")
        names, number = catalogue.variables[len(catalogue.courses) :], students.index(as_text(only))
        passed = passed_table(catalogue, read, read.student.codes == number, names)[number]
        return self._page(only, set(compress(names, passed)), start, model)

    def lint(self) -> Findings:
        """The requirements that cannot be met, alone or together, with the courses that can be taken.

        Returns:
            The `Findings`, of the kind "requirement". `Enrolments.lint` says why a course cannot be taken.

        Raises:
            BudgetError: The search passes the budget.

        Example:
            >>> from psddlogic.spaces import enrolments
            >>> print(enrolments({"AI": "Logic"}).degree({"core": "AI", "extra": "AI"}).lint()[0])
            requirement: There are too few courses for 'core', 'extra' together.
        """
        assignment, catalogue = self._assignment, self._assignment.catalogue
        seasons = seasons_taught(catalogue.offered.values())
        planner = Planner(catalogue, catalogue.requirements, assignment.wanted, (), seasons, assignment.budget)
        found, logic = list(faults.unmet(assignment, (), planner.reach.earliest)), planner.reach.logic
        # Courses that can each be taken can all be taken, unless one forbids another or needs it in the same term.
        may_clash = any(need.strict for c in logic for need in catalogue.needs_of(c)) or not all(
            map(is_monotone, logic.values())
        )
        if not found and may_clash and planner.shortest(partial(assignment.rules, ()), {}) is None:
            found.append(Finding("requirement", _CLASH, tuple(self._texts)))
        return Findings(found)

    def draw(
        self,
        path: PathLike | None = None,
        *,
        passed: Passed = (),
        start: str | None = None,
        model: Model | None = None,
        passing: Any = None,
    ) -> Picture:
        """The degree's courses and their prerequisites, with the passed ones green. With a `start`, the plan by term.

        Args:
            path: A file to save it in: .svg, .png, .pdf or .dot.
            passed, start, model, passing: As for `plan`.

        Returns:
            The `Picture`.

        Raises:
            UnsatisfiableError, DataError, ArgumentError, BudgetError: As for `plan`.
            MissingDependencyError, FileError: As for `Picture.save`.

        Example:
            >>> from psddlogic.spaces import enrolments
            >>> enrolments({"AI": "Logic"}).degree({"core": "AI"}).draw("plan.dot", start="Fall 2027")
            <Picture: see .svg and .save(path)>
        """
        true = self._true(passed, passing)
        return saved(self._picture(true, None if start is None else self._terms(true, start, model)), path)

    def __repr__(self) -> str:
        return f"<Degree: {', '.join(self._texts)}>"

    def _records(self, records: Any, reading: Mapping[str, Any]) -> Records:
        read = read_records(records, self._assignment.catalogue, (), True, **reading)
        read.announce()
        return read

    def _true(self, passed: Passed, passing: Any) -> set[str]:
        return {name for name, is_true in self._assignment.catalogue.evidence(passed, passing).items() if is_true}

    def _terms(self, passed: Collection[str], start: str, model: Model | None) -> dict[str, list[str]]:
        """The courses of each term of the plan."""
        if self._has_added_rules:
            raise ArgumentError("A plan heeds only the catalogue, and could break the rules that were added to it.")
        assignment, catalogue = self._assignment, self._assignment.catalogue
        offered = catalogue.offered.values()
        first_year = [season for season, _ in islice(terms_from(start, offered), len(seasons_taught(offered)))]
        planner = Planner(catalogue, catalogue.unwaived, assignment.wanted, passed, first_year, assignment.budget)
        plan = planner.shortest(partial(assignment.rules, passed), _dislikes(model, planner.reach.earliest))
        if plan is None:
            reasons = [finding.message for finding in faults.unmet(assignment, passed, planner.reach.earliest)]
            causes = (
                faults.out_of_reach(catalogue, catalogue.unwaived, list(planner.reach.logic), passed) if reasons else ()
            )
            reasons += [finding.message for finding in islice(causes, _MOST_CAUSES)]
            has_waivers = any(catalogue.unwaived.get(c) != catalogue.requirements.get(c) for c in planner.reach.logic)
            raise UnsatisfiableError(
                f"There is no plan{' without a waiver' * has_waivers}. {' '.join(reasons) or _CLASH}"
            )
        terms = enumerate(islice(terms_from(start, offered), max(plan.values(), default=0)), 1)
        return {f"{season} {year}": sorted(c for c in plan if plan[c] == term) for term, (season, year) in terms}

    def _completion(self, passed: Collection[str], terms: Mapping[str, list[str]] | None) -> Completion:
        """A best completion, or that by the courses of a plan."""
        planned = None if terms is None else [course for own in terms.values() for course in own]
        completion = self._assignment.completion(passed, planned)
        return completion if planned is None else completion._replace(missing=planned)

    def _picture(self, passed: Collection[str], terms: Mapping[str, list[str]] | None) -> Picture:
        catalogue = self._assignment.catalogue
        done = [course for course in catalogue.courses.names if passed_variable(course) in passed]
        if terms is None:
            ahead = catalogue.leading_to(self._assignment.wanted, passed)
            named = set(self._assignment.courses)
        else:
            ahead, named = [course for own in terms.values() for course in own], set()
        named |= {str(need.course) for course in ahead for need in catalogue.needs_of(course)}
        return draw_courses(catalogue, list(dict.fromkeys([*filter(named.__contains__, done), *ahead])), done, terms)

    def _page(self, student: Any, passed: Collection[str], start: str | None, model: Model | None) -> Result:
        terms = None if start is None else self._terms(passed, start, model)
        completion, picture = self._completion(passed, terms), self._picture(passed, terms or None)
        return Result._of(
            _content=StudentContent(self._assignment.catalogue, student, self._texts, completion, terms, picture)
        )


def _dislikes(model: Model | None, courses: Collection[str]) -> dict[str, int]:
    """For each course, a whole number that grows as fewer students take it."""
    from psddlogic.api.model import distribution_of

    if model is None:
        return {}
    if absent := [course for course in courses if course not in distribution_of(model).schema]:
        raise ArgumentError(f"The model lacks {absent[0]!r}. Learn it from this catalogue's rows.")
    chances = model.marginals()
    return {course: round(-_STEPS_PER_NAT * np.log(max(chances[course], _LEAST_CHANCE))) for course in courses}
