"""Violations in a registrar's words: what a course lacks, and what became of the student's attempts at it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from psddlogic.checking.reports.violations import Case, Cell
from psddlogic.columns.parsing import as_text, as_truth, number_text, without_rounding
from psddlogic.errors import plural
from psddlogic.logic.formula import Formula
from psddlogic.logic.text import to_text
from psddlogic.spaces.courses.catalogue import DOUBT, Catalogue, passed_variable
from psddlogic.spaces.courses.needs import Needs
from psddlogic.spaces.courses.records import Records
from psddlogic.spaces.courses.rows import TermTable
from psddlogic.spaces.courses.terms import TRANSFER

if TYPE_CHECKING:
    import pandas as pd


class _Part(NamedTuple):
    """A part of a requirement: whether it `holds` (None if unknown), its text less what holds, and its courses."""

    holds: bool | None
    text: str
    courses: tuple[str, ...]
    joined_by: str = ""


class Attempts:
    """Looks up a student's records of a course."""

    def __init__(self, catalogue: Catalogue, records: Records) -> None:
        self._catalogue, self._records = catalogue, records
        self._latest: tuple[Hashable, dict[str, list[tuple[int, int]]]] | None = None

    @cached_property
    def _students(self) -> dict[Hashable, tuple[int, int]]:
        codes, values = self._records.student
        bounds = codes.searchsorted(np.arange(len(values) + 1)).tolist()
        return {student: (bounds[code], bounds[code + 1]) for code, student in enumerate(values)}

    @cached_property
    def _ranks(self) -> dict[Hashable, int]:
        return {term: rank for rank, term in enumerate(self._records.term.values)}

    def _of(self, student: Hashable) -> dict[str, list[tuple[int, int]]]:
        """By course, the term and grade of each attempt. Findings come by student, so the latest is kept."""
        latest = self._latest
        if latest is None or latest[0] != student:
            records, rows, attempts = self._records, slice(*self._students.get(student, (0, 0))), dict[str, Any]()
            columns = (codes[rows].tolist() for codes in (records.course, records.term.codes, records.grade.codes))
            for course, term, grade in zip(*columns, strict=True):
                if course >= 0:
                    attempts.setdefault(self._catalogue.courses.names[course], []).append((term, grade))
            self._latest = latest = student, attempts
        return latest[1]

    def words(self, student: Hashable, term: Hashable, course: str) -> str:
        """What became of a course, as seen from a term. Nothing if the student has no record of it."""
        records, attempts, now = self._records, self._of(student).get(course), self._ranks.get(term)
        if not attempts or now is None:
            return ""
        earlier = [(records.grade.values[grade], when == TRANSFER, when) for when, grade in attempts if when < now]
        if earlier:
            scale = records.grades
            passes = [attempt for attempt in earlier if scale.passes(*attempt[:2])]
            grade, is_transfer, when = max(passes, key=lambda one: scale.rank(one[0]) or ()) if passes else earlier[-1]
            place = "as transfer credit" if is_transfer else f"in {self._term(when)}"
            return f"{course} {scale.words(grade, is_transfer)} {place}"
        if attempts[0][0] == now:
            return f"{course} was taken in the same term"
        return f"{course} was not taken until {self._term(attempts[0][0])}"

    def _term(self, rank: int) -> str:
        text = as_text(self._records.term.values[rank])
        return f"term {text}" if text.isdecimal() else text


class EnrolmentWording:
    """The `RowWording` of enrolments. `labels` gives a row's student and term, if rows have them."""

    def __init__(
        self,
        catalogue: Catalogue,
        labels: Callable[[int], tuple[Any, ...]] | None,
        records: Records | None,
        table: TermTable | None = None,
    ) -> None:
        self._table = table
        self._catalogue, self._labels = catalogue, labels
        self.keys: tuple[str, ...] = ("student", "term") if labels else ()
        self._attempts = records and Attempts(catalogue, records)
        self.notes = records.notes if records else ()
        n_transfers = int(np.count_nonzero(records.term.codes == TRANSFER)) if records else 0
        if n_transfers:
            self.notes += (f"Read as transfer credit: {plural(n_transfers, 'record')} with no term.",)

    def labels(self, row: int) -> tuple[Any, ...]:
        """A row's student and term, or nothing."""
        return self._labels(row) if self._labels else ()

    def index(self) -> pd.Index[Any] | None:
        """The labels of all rows, if they were made from records just now."""
        return None if self._table is None else self._table.index

    def finding(self, labels: tuple[Any, ...], rule: str, case: Case) -> str:
        """A violation as a sentence, or nothing if the rule is not the catalogue's own."""
        catalogue = self._catalogue
        if rule == catalogue.limit_rule and catalogue.max_credits is not None and not case.together:
            taken = [course for course, cell in case.cells.items() if cell is True]
            total = number_text(without_rounding(sum(catalogue.credits[course] for course in taken)))
            load = "1 credit is" if total == "1" else f"{total} credits are"
            return f"{load} over the limit of {number_text(catalogue.max_credits)}: {', '.join(taken)}"
        rule = rule if rule in catalogue.requirements else rule.removesuffix(DOUBT)
        if rule not in catalogue.requirements or case.cells.get(rule) is not True:
            return ""
        lacking = _lacking(catalogue, rule, tuple(case.cells.items()))
        if lacking.holds:
            return ""
        sentences = [f"{rule} needs {lacking.text}"]
        if self._attempts and labels:
            sentences += (self._attempts.words(labels[0], labels[1], course) for course in lacking.courses)
        return "; ".join(filter(None, sentences))


@lru_cache(maxsize=4096)
def _lacking(catalogue: Catalogue, course: str, cells: tuple[tuple[str, Cell], ...]) -> _Part:
    """What a row with these cells lacks of a course's requirement. Cells that are not listed are false."""
    formula, known, parts = catalogue.requirements[course], dict(cells), list[_Part]()
    for position, (op, args, data) in enumerate(formula.gates):
        operands = [parts[arg] for arg in args]
        if op in ("var", "column") and data in catalogue.needs:
            parts.append(_need(catalogue.needs[data], known))
            continue
        if op == "var" and data in catalogue.conditions:
            cell = known.get(catalogue.conditions[data])
            parts.append(_Part(None if cell is None else as_truth(cell), catalogue.conditions[data], ()))
            continue
        truths = [part.holds for part in operands]
        shown = [part for part in operands if op != "and" or not part.holds] or operands
        courses = tuple(dict.fromkeys(name for part in shown for name in part.courses))
        if op in ("and", "or") and operands:
            settles = op == "or"
            holds = settles if settles in truths else None if None in truths else not settles
            texts = (f"({part.text})" if part.joined_by not in ("", op) else part.text for part in shown)
            part = shown[0] if len(shown) == 1 else _Part(holds, f" {op} ".join(dict.fromkeys(texts)), courses, op)
            parts.append(part._replace(holds=holds))
        else:
            holds = None if op != "not" or truths[0] is None else not truths[0]
            joined_by = "other" if op in ("implies", "xor", "equivalent") else ""
            parts.append(_Part(holds, _choice_text(formula, position, operands), courses, joined_by))
    return parts[-1]


def _choice_text(formula: Formula, position: int, operands: list[_Part]) -> str:
    """A part in the words "2 of A, B, C" or "12 credits of A, B, C" if it is such a one, or else as a rule."""
    op, args, data = formula.gates[position]
    if op == "count" and data[1] >= len(args):
        return f"{data[0]} of {', '.join(part.text for part in operands)}"
    if (
        op == "relation"
        and data == ">="
        and [formula.gates[arg].op for arg in args] == ["add", "number"]
        and operands[0].courses
    ):
        return f"{operands[1].text} credits of {', '.join(operands[0].courses)}"
    return to_text(formula.part(position))


def _need(need: Needs, cells: Mapping[str, Cell]) -> _Part:
    course = str(need.course)
    truths = [not need.strict and cells.get(passed_variable(course, need.grade), False)]
    truths.append((need.concurrent or need.strict) and cells.get(course, False))
    text = course + f" with at least {as_text(need.grade)}" * (need.grade is not None)
    text += " (earlier or in the same term)" * bool(need.concurrent) + " (in the same term)" * bool(need.strict)
    return _Part(True if True in truths else None if None in truths else False, text, (course,))
