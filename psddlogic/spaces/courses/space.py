"""The space of one student's enrolments in one term."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from psddlogic.api.report import Report
from psddlogic.arguments import is_collection, name_of, whole_number
from psddlogic.checking.check import check, checked_columns
from psddlogic.compiler.budget import Budget, as_budget
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import ArgumentError, DataError, listing, option, warn
from psddlogic.logic.schema import Schema
from psddlogic.spaces.courses.catalogue import Catalogue, passed_variable
from psddlogic.spaces.courses.findings import EnrolmentWording
from psddlogic.spaces.courses.grades import Grades
from psddlogic.spaces.courses.labels import RecordsLabel, row_labels
from psddlogic.spaces.courses.records import open_records, read_records
from psddlogic.spaces.courses.rows import TermTable, records_of
from psddlogic.spaces.space import Space
from psddlogic.tables.encoding import encode
from psddlogic.tables.io.source import DataFile, open_table

if TYPE_CHECKING:
    import pandas as pd

    from psddlogic.api.model import Model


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
        for note in table.records.notes:
            warn(note)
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
        for note in table.records.notes:
            warn(note)
        return DataFile._of(_table=table)

    @cached_property
    def _named(self) -> CompiledRules:
        """The rules over only the variables that they name, which spares an audit a third of its bits."""
        rules = self._compiled.rules
        named = {name for formula in rules.formulas.values() for name in formula.columns()}
        schema = Schema(tuple(column for column in rules.schema.columns if column.name in named))
        return CompiledRules(rules.with_schema(schema), self._compiled.budget)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_named"}

    def _rows(
        self,
        records: Any,
        student: str,
        term: str,
        course: str,
        grade: str | None,
        passing: Any,
        terms: Iterable[Any] | None,
        grades: Iterable[Any] | None,
        is_audit: bool,
    ) -> TermTable:
        names = [name_of(name) for name in (student, term, course, grade)[: 3 if grade is None else 4]]
        table, notes = open_records(records, names), []
        candidates = _grade_columns(table.names, names)
        if grade is None and candidates:
            if not is_audit:
                notes.append(f"Every course counts as passed. To use the grades, give grade={candidates[0]!r}.")
            elif len(candidates) > 1:
                raise DataError(f"{table.label} has several columns of grades. Name one with {option('grade=')}.")
            else:
                names += candidates
        elif grade is None and is_audit:
            notes.append(f"There is no column 'grade', so every course counts as passed. {option('grade=')} names one.")
        variables = set(self._catalogue.variables)
        asked = [name for name in checked_columns(self._compiled.rules).names if name not in variables]
        others = list(table.matches(asked))
        absent = [name for name in asked if name not in others]
        if is_audit and absent:
            raise DataError(
                f"The rules speak of {listing(map(repr, absent))}, which {table.label} lacks. Write a minimum grade "
                "as in MAT101 [C], or with Needs."
            )
        return TermTable(
            self._catalogue, read_records(table, self._catalogue, names, others, passing, terms, grades, notes)
        )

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
        if not is_collection(passed):
            raise ArgumentError(f"passed must be a list of courses, or a dict from course to grade, not {passed!r}.")
        catalogue, scale = self._catalogue, Grades(self._catalogue.grades, passing)
        values = dict.fromkeys(catalogue.variables[len(catalogue.courses) :], False)
        for item, grade in passed.items() if isinstance(passed, Mapping) else ((item, None) for item in passed):
            number = catalogue.find(item)
            course = self.courses[catalogue.courses.number(item) if number < 0 else number]
            if scale.passes(grade, is_transfer=True):
                values[passed_variable(course)] = True
                for minimum in catalogue.minimums.get(course, ()):
                    values[passed_variable(course, minimum)] |= scale.meets(grade, minimum, is_transfer=True)
        return values

    def recommend(
        self, model: Model, *, passed: Iterable[Hashable] | Mapping[Hashable, Any], k: int = 5, passing: Any = None
    ) -> pd.Series[float]:
        """The courses that a student is likeliest to take next, leaving out those passed or not yet allowed.

        Args:
            model: A model of this space's rows.
            passed: The courses that were passed, or a dict from each to its grade. No others were.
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

        from psddlogic.api.model import distribution_of
        from psddlogic.logic.events import Event
        from psddlogic.models.queries import marginals

        distribution, most, given = distribution_of(model), whole_number("k", k), self.evidence(passed, passing=passing)
        schema, theirs = distribution.schema, distribution.compiled.rules.formulas
        rules = self._compiled.rules.binding.items()
        if any(name not in schema for name in self._object_variables) or any(theirs.get(n) != f for n, f in rules):
            raise ArgumentError("The model was not learned under these rules, so it could suggest what they forbid.")
        first_bits = schema.first_bits
        chances = marginals(distribution, Event(given, schema))[[first_bits[schema.index(c)] for c in self.courses]]
        chances[[given[passed_variable(course)] for course in self.courses]] = 0
        best = np.argsort(-chances, kind="stable")[: min(most, np.count_nonzero(chances))]
        courses = pd.Index([self._catalogue.courses.values[n] for n in best], name="course", tupleize_cols=False)
        return pd.Series(chances[best], courses, name="probability")


def _grade_columns(names: Iterable[str], taken: list[str]) -> list[str]:
    """The column called "grade", or else those with that word in their names, such as "Final grade"."""
    similar = [name for name in names if name not in taken and "grade" in name.casefold()]
    return [name for name in similar if name.strip().casefold() == "grade"] or similar


def enrolments(
    requirements: Any,
    *,
    credits: Mapping[Hashable, float] | None = None,
    max_credits: float | None = None,
    grades: Iterable[Any] | None = None,
    budget: Budget | None = None,
) -> Enrolments:
    """The terms of one student that obey a catalogue. Each rule is named after its course, and retakes are allowed.

    Args:
        requirements: What `prerequisites` takes, with `Needs` wherever a course may stand. Or rules of the form
            `course -> requirement`, as `Constraints` or a file. Or a table of courses and their requirements.
        credits: Each course's credits. By default the table's, or else 1.
        max_credits: The most credits in one term. Its rule is named `credits`.
        grades: The grades in order, lowest first, unless they are letters or numbers of which higher is better.
        budget: The time and memory that one compilation may take.

    Returns:
        A space of `Enrolments`.

    Raises:
        RuleError: A requirement is malformed.
        DataError, FileError: A file or table cannot be read.
        ArgumentError: An argument has the wrong type, or a course lacks its credits.

    Example:
        >>> from psddlogic.spaces import Needs, enrolments
        >>> enrolments({"AI": Needs("Logic", grade="C")}).variables
        ('AI', 'Logic', 'passed AI', 'passed Logic', 'passed Logic with C')
    """
    catalogue = Catalogue.of(requirements, credits, max_credits, grades)
    compiled = CompiledRules(catalogue.rule_set(), as_budget(budget))
    return Enrolments._of(_compiled=compiled, _catalogue=catalogue, _object_variables=catalogue.variables)
