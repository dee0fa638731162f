"""The space of one student's enrolments in one term."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from psddlogic.api.findings import Findings
from psddlogic.api.report import Report
from psddlogic.api.result import written
from psddlogic.arguments import whole_number
from psddlogic.checking.check import check, checked_columns
from psddlogic.compiler.budget import Budget, as_budget
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import ArgumentError, DataError
from psddlogic.files import PathLike
from psddlogic.logic.schema import Schema
from psddlogic.pictures.picture import Picture, saved
from psddlogic.spaces.courses import faults
from psddlogic.spaces.courses.assignment import Assignment
from psddlogic.spaces.courses.bottlenecks import bottlenecks
from psddlogic.spaces.courses.catalogue import Catalogue, passed_variable
from psddlogic.spaces.courses.degree import Degree
from psddlogic.spaces.courses.degree_sources import degree_formulas, read_degree
from psddlogic.spaces.courses.drawing import draw_courses
from psddlogic.spaces.courses.findings import EnrolmentWording
from psddlogic.spaces.courses.forecast import forecast
from psddlogic.spaces.courses.labels import RecordsLabel, row_labels
from psddlogic.spaces.courses.reach import implied
from psddlogic.spaces.courses.records import read_records
from psddlogic.spaces.courses.rows import TermTable, records_of
from psddlogic.spaces.space import Space
from psddlogic.tables.encoding import encode
from psddlogic.tables.io.source import DataFile, open_table

if TYPE_CHECKING:
    import pandas as pd

    from psddlogic.api.model import Model
    from psddlogic.models.distribution import Distribution


class Enrolments(Space):
    """One student in one term, from `enrolments`.

    The variable `c` says that the course is taken in the term, and `passed c` that it was passed before. Where a
    requirement asks for a grade, `passed c with B` says that it was passed with that grade or a better one.
    """

    _catalogue: Catalogue

    @property
    def courses(self) -> tuple[str, ...]:
        """The variables which say that a course is taken.

        Example:
            >>> from psddlogic.spaces import enrolments
            >>> enrolments({"AI": "Logic"}).courses
            ('AI', 'Logic')
        """
        return self._catalogue.courses.names

    def encode(
        self,
        records: Any,
        *,
        student: str = "student",
        term: str = "term",
        course: str = "course",
        grade: str | None = None,
        passing: Any = None,
        terms: Iterable[Any] | None = None,
        grades: Iterable[Any] | None = None,
    ) -> pd.DataFrame:
        """A row for each student and term that has a record. A `DataWarning` names courses that the catalogue lacks.

        Args:
            records: Any table with a row for each course that a student took. One with no term is transfer credit.
            student: The name of its column of students.
            term: That of its terms: numbers, dates, or text such as "Fall 2023".
            course: That of its courses.
            grade: That of its grades. Without it every course counts as passed.
            passing: The lowest grade that passes, or a list of all that do. Among letters, by default all but F.
            terms: The terms in order, earliest first.
            grades: The grades in order, lowest first.

        Returns:
            A data frame indexed by student and term, with a Boolean column for each variable.

        Raises:
            DataError, FileError: The table cannot be read, a record lacks its student or course, or the order of
                the terms or the meaning of a grade is in doubt.
            ArgumentError: An argument has the wrong type.

        Example:
            >>> from psddlogic.spaces import enrolments
            >>> records = {"student": [7, 7], "term": ["Fall 2024", "Spring 2024"], "course": ["AI", "Logic"]}
            >>> enrolments({"AI": "Logic"}).encode(records).loc[(7, "Fall 2024")].to_dict()
            {'AI': True, 'Logic': False, 'passed AI': False, 'passed Logic': True}
        """
        table = self._rows(records, student, term, course, grade, passing, terms, grades, is_audit=False)
        table.records.announce()
        frame = table.part(0, table.n).frame()
        frame.index, frame.attrs["records"] = table.index, RecordsLabel(table.records)
        return frame

    def audit(
        self,
        records: Any,
        *,
        student: str = "student",
        term: str = "term",
        course: str = "course",
        grade: str | None = None,
        passing: Any = None,
        terms: Iterable[Any] | None = None,
        grades: Iterable[Any] | None = None,
        tolerance: float | str = 0,
    ) -> Report:
        """`check` on the rows that `encode` would give, without making their frame.

        Args:
            records, student, term, course: As for `encode`.
            grade: The name of the column of grades. By default "grade", if there is such a column.
            passing, terms, grades: As for `encode`.
            tolerance: How many invalid rows still pass: a count, a share below 1, or a percentage such as "1%".

        Returns:
            The `Report`, whose rows are each one student in one term.

        Raises:
            DataError, FileError: As for `encode`.
            ArgumentError: An argument has the wrong type.

        Example:
            >>> from psddlogic.spaces import enrolments
            >>> records = {"student": [7, 7], "term": [1, 2], "course": ["Logic", "AI"], "grade": ["F", "B"]}
            >>> enrolments({"AI": "Logic"}).audit(records).details["cells"].tolist()
            ['AI needs Logic; Logic was failed in term 1']
        """
        table = self._rows(records, student, term, course, grade, passing, terms, grades, is_audit=True)
        wording = EnrolmentWording(self._catalogue, table.labels, table.records, table)
        return Report._around(
            check(self._named, table.fastest(self._named.schema.names), tolerance=tolerance, wording=wording)
        )

    def rows(
        self,
        records: Any,
        *,
        student: str = "student",
        term: str = "term",
        course: str = "course",
        grade: str | None = None,
        passing: Any = None,
        terms: Iterable[Any] | None = None,
        grades: Iterable[Any] | None = None,
    ) -> DataFile:
        """The rows that `audit` checks, for any call that takes data. They are made a batch at a time.

        Args:
            records, student, term, course, grade, passing, terms, grades: As for `audit`.

        Returns:
            A table such as `read_table` gives.

        Raises:
            DataError, FileError, ArgumentError: As for `encode`.

        Example:
            >>> from psddlogic import learn
            >>> from psddlogic.spaces import enrolments
            >>> space = enrolments({"AI": "Logic"})
            >>> records = {"student": [7, 7], "term": [1, 2], "course": ["Logic", "AI"], "grade": ["A", "B"]}
            >>> learn(space.rows(records), space).probability("AI and not `passed Logic`")
            0.0
        """
        table = self._rows(records, student, term, course, grade, passing, terms, grades, is_audit=True)
        table.records.announce()
        return DataFile._of(_table=table)

    @cached_property
    def _named(self) -> CompiledRules:
        """The rules over only the variables that they name, which spares an audit a third of its bits."""
        rules = self._compiled.rules
        rules = replace(rules, formulas={**rules.formulas, **self._catalogue.doubts()})
        named = {name for formula in rules.formulas.values() for name in formula.columns()}
        schema = Schema(tuple(column for column in rules.schema.columns if column.name in named))
        return CompiledRules(rules.with_schema(schema), self._compiled.budget)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_named"}

    def _rows(self, records: Any, *reading: Any, is_audit: bool, **named: Any) -> TermTable:
        variables = set(self._catalogue.variables)
        asked = [name for name in checked_columns(self._compiled.rules).names if name not in variables]
        return TermTable(self._catalogue, read_records(records, self._catalogue, asked, is_audit, *reading, **named))

    def check(self, data: Any, *, tolerance: float | str = 0) -> Report:
        """Which rows break the catalogue, with the student, the term, the course and what it lacks.

        Args:
            data: Rows such as `encode` gives.
            tolerance: How many invalid rows still pass: a count, a share below 1, or a percentage such as "1%".

        Returns:
            The `Report`, which is true if the table passes.

        Raises:
            DataError, FileError: The table cannot be read, or lacks a column.
            ArgumentError: The tolerance is not a count, a share or a percentage.

        Example:
            >>> from psddlogic.spaces import enrolments
            >>> space = enrolments({"AI": "Logic"})
            >>> rows = space.encode({"student": [7, 7], "term": [1, 2], "course": ["AI", "Logic"]})
            >>> space.check(rows).details["cells"].tolist()
            ['AI needs Logic; Logic was not taken until term 2']
        """
        rules = self._compiled.rules
        table = open_table(data, checked_columns(rules), order=rules.order, quiet=True)
        if "course" in table.matches(["course"]) and not table.matches(self._catalogue.variables):
            raise DataError(
                f"{table.label} holds records, and not a row for each student and term. Use audit or encode."
            )
        labels, records = row_labels(table)
        wording = EnrolmentWording(self._catalogue, None if labels is None else labels.row, records)
        return Report._around(check(self._compiled, table, tolerance=tolerance, wording=wording))

    def decode(self, table: Any) -> pd.DataFrame:  # type: ignore[override]
        """The records behind some rows. Rows hold no grades, so neither do these.

        Args:
            table: Rows from `encode`, with each student's in order. Rows that name no student and term, such as
                samples, are each term 1 of a student of their own.

        Returns:
            A data frame with a student, a term and a course in each row. A course that was passed, and that no
            earlier row has, gets a record with no term.

        Raises:
            DataError, FileError: The table cannot be read, lacks a column, or has a missing cell.

        Example:
            >>> from psddlogic.spaces import enrolments
            >>> space = enrolments({"AI": "Logic"})
            >>> space.decode(space.encode({"student": [7], "term": [1], "course": ["AI"]})).to_dict("records")
            [{'student': 7, 'term': 1, 'course': 'AI'}]
        """
        import pandas as pd

        from psddlogic.tables.series import from_objects

        courses = self._catalogue.courses
        schema = Schema.boolean(self._object_variables[: 2 * len(courses)])
        opened = open_table(table, schema, order=self._compiled.rules.order)
        rows, labels = encode(opened, schema), row_labels(opened)[0]
        if (incomplete := rows.incomplete()).any():
            place = opened.locate(int(incomplete.argmax()))
            raise DataError(f"Cannot decode {place}: a cell is missing. A model's impute fills such cells.")
        students = np.arange(rows.n) if labels is None else labels.student.codes
        terms = (np.zeros(rows.n, np.int64), [1]) if labels is None else labels.term
        at, which, is_credit = records_of(rows, len(courses), students)
        columns = (
            at if labels is None else from_objects(labels.student.values).array.take(students[at]),
            from_objects([*terms[1], *[None] * int(is_credit.any())]).array.take(np.where(is_credit, -1, terms[0][at])),
            from_objects(courses.values).array.take(which),
        )
        return pd.DataFrame(
            dict(zip((*(labels.keys if labels else ("student", "term")), "course"), columns, strict=True))
        )

    def evidence(self, passed: Iterable[Hashable] | Mapping[Hashable, Any], *, passing: Any = None) -> dict[str, bool]:
        """The values of all `passed` variables for one student, to use as `given`.

        Args:
            passed: The courses that were passed, which then meet any minimum grade. Or a dict from each to its grade.
            passing: Which of those grades pass, as for `encode`.

        Returns:
            A dict from variables to truth values. Courses that are not listed are not passed.

        Raises:
            DataError: A course or a grade is unknown.
            ArgumentError: `passed` is not a collection.

        Example:
            >>> from psddlogic.spaces import enrolments
            >>> enrolments({"AI": "Logic"}).evidence(["Logic"])
            {'passed AI': False, 'passed Logic': True}
        """
        return self._catalogue.evidence(passed, passing)

    def recommend(
        self, model: Model, *, passed: Iterable[Hashable] | Mapping[Hashable, Any], k: int = 5, passing: Any = None
    ) -> pd.Series[float]:
        """The courses that a student is likeliest to take next, leaving out those passed or not yet allowed.

        Args:
            model: A model of this space's rows.
            passed: The courses that were passed, or a dict from each to its grade. So was all that they need for sure.
            k: The most courses to give.
            passing: Which grades pass, as for `encode`.

        Returns:
            A Series from course to the probability of taking it in the next term, best first.

        Raises:
            DataError: A course or a grade is unknown.
            ArgumentError: The model was not learned under this catalogue, or an argument has the wrong type.

        Example:
            >>> from psddlogic import learn
            >>> from psddlogic.spaces import enrolments
            >>> space = enrolments({"AI": "Logic", "KR": "AI"})
            >>> rows = space.encode({"student": [7, 7], "term": [1, 2], "course": ["Logic", "AI"]})
            >>> list(space.recommend(learn(rows, space), passed=["Logic"]).index)
            ['AI']
        """
        import pandas as pd

        from psddlogic.logic.events import Event
        from psddlogic.models.queries import marginals

        distribution, most, given = (
            self._distribution(model),
            whole_number("k", k),
            self.evidence(passed, passing=passing),
        )
        given |= dict.fromkeys(implied(self._catalogue, given), True)
        schema = distribution.schema
        first_bits = schema.first_bits
        chances = marginals(distribution, Event(given, schema))[[first_bits[schema.index(c)] for c in self.courses]]
        chances[[given[passed_variable(course)] for course in self.courses]] = 0
        best = np.argsort(-chances, kind="stable")[: min(most, np.count_nonzero(chances))]
        return pd.Series(chances[best], self._catalogue.index(self.courses[n] for n in best), name="probability")

    def _distribution(self, model: Model) -> Distribution:
        from psddlogic.api.model import distribution_of

        distribution = distribution_of(model)
        schema, theirs = distribution.schema, distribution.compiled.rules.formulas
        rules = self._compiled.rules.binding.items()
        if any(name not in schema for name in self._object_variables) or any(theirs.get(n) != f for n, f in rules):
            raise ArgumentError("The model was not learned under these rules, so it could suggest what they forbid.")
        return distribution

    def forecast(self, model: Model, records: Any, *, output: PathLike | None = None, **reading: Any) -> Any:
        """How many of the students in the records will take each course in the term after their last.

        Args:
            model: A model of this space's rows.
            records: Any table with a row for each course that a student took. Two past years make it more accurate.
            output: A file to write the forecast to.
            reading: `student`, `term`, `course`, `grade`, `passing`, `terms` and `grades`, as for `audit`.

        Returns:
            A data frame indexed by course: the `expected` enrolment, with `low` and `high` for 90%. With an `output`,
            an `Overview`.

        Raises:
            DataError, FileError: As for `encode`.
            ArgumentError: The model was not learned under this catalogue.

        Example:
            >>> from psddlogic import learn
            >>> from psddlogic.spaces import enrolments
            >>> space = enrolments({"AI": "Logic"})
            >>> records = {"student": [7, 7, 8], "term": [1, 2, 2], "course": ["Logic", "AI", "Logic"]}
            >>> records["grade"] = ["A", "B", "A"]
            >>> list(space.forecast(learn(space.rows(records), space), records))
            ['expected', 'low', 'high']
        """
        self._distribution(model)
        table = self._rows(records, is_audit=True, **reading)
        table.records.announce()
        frame = forecast(table, model)
        return (
            frame
            if output is None
            else written([frame.round(2).reset_index()], output, f"Forecast the {frame.columns.name} in")
        )

    def degree(self, requirements: Any, *, overlap: Iterable[str] = ()) -> Degree:
        """A degree over this catalogue.

        Args:
            requirements: A dict from names to requirements in a catalogue's words, such as "2 of A, B, C" or
                "12 credits of COS 3**". Or a table with the columns `name`, `requirement` and, if you like, `overlap`.
            overlap: The names of the requirements that may also use courses which others have used.

        Returns:
            The `Degree`.

        Raises:
            RuleError: A requirement cannot be read, or names what is no course of the catalogue.
            DataError, FileError: The table cannot be read.
            ArgumentError: `overlap` names no requirement.

        Example:
            >>> from psddlogic.spaces import enrolments
            >>> enrolments({"AI": "Logic", "KR": "Logic"}).degree({"core": "Logic", "track": "1 of AI, KR"})
            <Degree: core, track>
        """
        texts, shared = read_degree(requirements, overlap)
        assignment = Assignment(*degree_formulas(self._catalogue, texts), shared, self._compiled.budget)
        own_rules = {*self.courses, self._catalogue.limit_rule}
        has_added_rules = not own_rules.issuperset(self._compiled.rules.binding)
        return Degree._of(_assignment=assignment, _texts=texts, _has_added_rules=has_added_rules)

    def bottlenecks(self) -> pd.DataFrame:
        """Which courses hold up the most others, for a student who starts in fall with nothing and gets no waiver.

        Returns:
            A data frame indexed by course, the worst first: how many courses it `blocks`, which no one can take
            without it, and the `earliest` term, from 1, in which it can be taken. That is missing if there is none.

        Raises:
            BudgetError: The search passes the budget.

        Example:
            >>> from psddlogic.spaces import enrolments
            >>> enrolments({"AI": "Logic", "KR": "AI"}).bottlenecks()["blocks"].to_dict()
            {'Logic': 2, 'AI': 1, 'KR': 0}
        """
        return bottlenecks(self._catalogue, self._compiled.budget)

    def lint(self) -> Findings:
        """What `Constraints.lint` finds, after courses that nobody can take and required ones that a table lacks.

        Returns:
            The `Findings`, which are empty if all is well.

        Raises:
            TooLargeError: There are more than 300,000 rules.

        Example:
            >>> from psddlogic.spaces import enrolments
            >>> print(enrolments({"AI": "KR", "KR": "AI"}).lint()[0])
            never: Nobody can take AI, KR: a cycle, in which AI needs KR, KR needs AI.
        """
        catalogue = self._catalogue
        found = [*faults.out_of_reach(catalogue, catalogue.requirements, self.courses), *faults.unlisted(catalogue)]
        dead = {course for finding in found if finding.kind == "never" for course in finding.variables}
        return Findings([*found, *(own for own in super().lint() if dead.isdisjoint([*own.variables, own.rule]))])

    def draw(self, path: PathLike | None = None) -> Picture:
        """The graph of prerequisites. Alternatives meet in a node "or", and a concurrent course has a dashed arrow.

        Args:
            path: A file to save it in: .svg, .png, .pdf or .dot.

        Returns:
            The `Picture`.

        Raises:
            TooLargeError: There are more than 3,000 courses.
            ArgumentError, MissingDependencyError, FileError: As for `Picture.save`.

        Example:
            >>> from psddlogic.spaces import enrolments
            >>> enrolments({"AI": "Logic or Probability"}).draw("courses.dot")
            <Picture: see .svg and .save(path)>
        """
        return saved(draw_courses(self._catalogue, self.courses), path)


def enrolments(
    requirements: Any,
    *,
    credits: Mapping[Hashable, float] | None = None,
    max_credits: float | None = None,
    grades: Iterable[Any] | None = None,
    offered: Mapping[Hashable, Any] | None = None,
    skip_unread: bool = False,
    budget: Budget | None = None,
) -> Enrolments:
    """The terms of one student that obey a catalogue. Each rule is named after its course, and retakes are allowed.

    Args:
        requirements: What `prerequisites` takes, with `Needs` wherever a course may stand. Or rules of the form
            `course -> requirement`, as `Constraints` or a file. Or a table of courses and their requirements.
        credits: Each course's credits. By default the table's, or else 1.
        max_credits: The most credits in one term. Its rule is named `credits`.
        grades: The grades in order, lowest first, unless they are letters or numbers of which higher is better.
        offered: The seasons of each course that is not offered in every term, such as "Fall". By default the table's.
        skip_unread: Go on without the cells that cannot be read, and warn of them.
        budget: The time and memory that one compilation may take.

    Returns:
        A space of `Enrolments`.

    Raises:
        RuleError: Some requirements cannot be read. The message lists them all.
        DataError, FileError: A file or table cannot be read.
        ArgumentError: An argument has the wrong type, or a course lacks its credits.

    Example:
        >>> from psddlogic.spaces import Needs, enrolments
        >>> enrolments({"AI": Needs("Logic", grade="C")}).variables
        ('AI', 'Logic', 'passed AI', 'passed Logic', 'passed Logic with C')
    """
    catalogue = Catalogue.of(requirements, credits, max_credits, grades, offered, skip_unread)
    compiled = CompiledRules(catalogue.rule_set(), as_budget(budget))
    return Enrolments._of(_compiled=compiled, _catalogue=catalogue, _object_variables=catalogue.variables)
