"""Reading a long table of records into arrays of numbers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from psddlogic.arguments import name_of
from psddlogic.arrays import Indices
from psddlogic.columns.cells import Coded
from psddlogic.columns.column import Column
from psddlogic.columns.parsing import as_text
from psddlogic.errors import ArgumentError, DataError, listing, option, plural, suggestion, warn
from psddlogic.logic.schema import Schema
from psddlogic.spaces.courses.catalogue import Catalogue
from psddlogic.spaces.courses.grades import Grades
from psddlogic.spaces.courses.terms import TRANSFER, rank_terms
from psddlogic.tables.io.source import open_table
from psddlogic.tables.table import Table
from psddlogic.tables.whole_columns import marks_of, read_columns

_MANY = 20  # Fewer records may all be transfer credit.
CREDIT = "TR"  # Stands in for the grade where records have none, since it passes and meets any minimum.


@dataclass(frozen=True, eq=False)
class Records:
    """Records as columns of codes, sorted by student and term.

    Attributes:
        keys: The names of the columns of students and of terms.
        term: Its codes are ranks in time, or TRANSFER.
        course: The number of each record's course in the catalogue, or -1.
        grade: An empty grade has the value None, and a code like any other.
        others: Columns that the rules speak of, such as the student's year.
        notes: What the user should know about them.
    """

    label: str
    keys: tuple[str, str]
    student: Coded
    term: Coded
    course: Indices
    grade: Coded
    grades: Grades
    others: dict[str, Coded]
    notes: tuple[str, ...]

    def announce(self) -> None:
        """Warn of the notes, for a caller that has no report to put them in."""
        for note in self.notes:
            warn(note)


def _opened(data: Any, names: Sequence[str]) -> Table:
    """Any form of records as a table that has some columns."""
    if in_index := [
        name for name in getattr(getattr(data, "index", None), "names", ()) if name in names and name not in data
    ]:
        data = data.reset_index(in_index)
    table = open_table(data, Schema(tuple(Column(name, "categorical") for name in names)), quiet=True)
    try:
        table.find(names)
    except DataError as error:
        advice = f"{option('student=')}, {option('term=')}, {option('course=')} and {option('grade=')}"
        raise DataError(f"{error} Name the records' columns with {advice}.") from None
    return table


def read_records(
    data: Any,
    catalogue: Catalogue,
    asked: Sequence[str],
    is_audit: bool,
    student: str = "student",
    term: str = "term",
    course: str = "course",
    grade: str | None = None,
    passing: Any = None,
    terms: Iterable[Any] | None = None,
    grades: Iterable[Any] | None = None,
) -> Records:
    """Any form of records, with the other columns that rules `asked` for. An audit finds the grades itself."""
    names = [name_of(name) for name in (student, term, course, grade)[: 3 if grade is None else 4]]
    table, notes = _opened(data, names), []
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
    others = list(table.matches(asked))
    absent = [name for name in asked if name not in others and name not in catalogue.conditions.values()]
    if is_audit and absent:
        raise DataError(
            f"The rules speak of {listing(map(repr, absent))}, which {table.label} lacks. Write a minimum grade "
            "as in MAT101 [C], or with Needs."
        )
    return _coded(table, catalogue, names, others, passing, terms, grades, notes)


def _grade_columns(names: Iterable[str], taken: list[str]) -> list[str]:
    """The column called "grade", or else those with that word in their names, such as "Final grade"."""
    similar = [name for name in names if name not in taken and "grade" in name.casefold()]
    return [name for name in similar if name.strip().casefold() == "grade"] or similar


def _coded(
    table: Table,
    catalogue: Catalogue,
    names: Sequence[str],
    others: Sequence[str],
    passing: Any,
    terms: Iterable[Any] | None,
    grades: Iterable[Any] | None,
    notes: Sequence[str],
) -> Records:
    """The records of a table. `names` are its columns of students, terms and courses, and of grades if it has any."""
    if len(set(table.find(names))) < len(names):
        raise ArgumentError(f"The student, term, course and grade must be different columns, not {listing(names)}.")
    if len(names) < 4 and passing is not None:
        raise ArgumentError(f"{option('passing=')} needs a column of grades. Name it with {option('grade=')}.")
    columns = read_columns(table, [*names, *others])
    student, term, course = columns[:3]
    filled = np.logical_or.reduce([column.codes >= 0 for column in columns])
    for noun, column in ("student", student), ("course", course):
        if (lacking := filled & (column.codes < 0)).any():
            raise DataError(f"The record in {table.locate(int(lacking.argmax()))} has no {noun}.")
    ranks = rank_terms(term.values, terms, table.stated.day_first)
    if not len(term.values) and np.count_nonzero(filled) >= _MANY:
        raise DataError(f"No record of {table.label} has a term in {names[1]!r}, so there is nothing to audit.")
    labels = dict(zip(ranks[::-1].tolist(), term.values[::-1], strict=True))
    when = np.append(ranks, TRANSFER).astype(np.int32).take(term.codes)
    order = np.argsort(student.codes * np.int64(len(labels) + 1) + when, kind="stable")[np.count_nonzero(~filled) :]
    numbers = np.array([*map(catalogue.find, course.values), -1], np.int32)
    notes = [*table.notes, *notes, *_unknown_courses(catalogue, course, numbers), *_unheard_of(catalogue, numbers)]
    if len(names) > 3:
        grade = Coded(columns[3].codes[order] + 1, [None, *columns[3].values])
        marks = marks_of(table, grade)
        scale = Grades(catalogue.grades if grades is None else grades, passing, marks)
    else:
        grade, scale = Coded(np.zeros(len(order), np.int32), [CREDIT]), Grades(None)
    return Records(
        table.label,
        (names[0], names[1]),
        Coded(student.codes[order], student.values),
        Coded(when[order], [labels[rank] for rank in range(int(ranks.max(initial=TRANSFER)) + 1)]),
        numbers.take(course.codes[order]),
        grade,
        scale,
        {name: Coded(own.codes[order], own.values) for name, own in zip(others, columns[len(names) :], strict=True)},
        tuple(notes),
    )


def _unknown_courses(catalogue: Catalogue, course: Coded, numbers: Indices) -> list[str]:
    """A note on the courses that the catalogue lacks, if there are any. Raises if it has none of them."""
    if not len(unknown := np.flatnonzero(numbers[:-1] < 0)):
        return []
    counts = np.array(course.counts())
    names = [as_text(course.values[code]) for code in unknown[np.argsort(-counts[unknown], kind="stable")]]
    if len(unknown) == len(course.values):  # Every row would pass.
        raise DataError(
            f"The catalogue has none of the records' courses: they are {listing(names, 3)}, and its own are "
            f"{listing(catalogue.courses.names, 3) or 'none'}.{suggestion(names[0], catalogue.courses.names)}"
        )
    return [
        f"The catalogue lacks {plural(len(names), 'course')} in {plural(int(counts[unknown].sum()), 'record')}: "
        f"{listing(names, 50)}. Such a course has no column, no requirement and no credits."
    ]


def _unheard_of(catalogue: Catalogue, numbers: Indices) -> list[str]:
    """A note on required courses that have neither an entry nor a record, as a misspelt one has not."""
    names, n = catalogue.courses.names, catalogue.n_listed
    required = {need.course for need in catalogue.needs.values()}
    if not (lost := [names[i] for i in np.setdiff1d(np.arange(n, len(names)), numbers) if names[i] in required]):
        return []
    return [
        f"The catalogue requires {plural(len(lost), 'course')} that it does not list and no record has: "
        f"{listing(lost, 50)}. Check the spelling."
    ]
