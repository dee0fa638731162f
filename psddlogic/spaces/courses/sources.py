"""Catalogues that come as rules or as a table, turned into a dict of requirements."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from psddlogic.api.constraints import Constraints
from psddlogic.api.read_table import file_kind
from psddlogic.columns.cells import Coded
from psddlogic.columns.column import Column
from psddlogic.columns.parsing import POINT, as_number, as_text, fold_text, says_missing
from psddlogic.errors import ArgumentError, DataError, RuleError, listing, option, plural, warn
from psddlogic.logic.formula import Formula
from psddlogic.logic.parser import parse_formula
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.spaces.courses.clauses import cross_listed
from psddlogic.spaces.courses.curricula import read_curriculum
from psddlogic.spaces.courses.needs import as_needs, course_key
from psddlogic.spaces.courses.seasons import seasons_in
from psddlogic.spaces.courses.vocabulary import NUMBERS, SURE_CONDITIONS
from psddlogic.spaces.courses.wording import Wording
from psddlogic.spaces.requirements import predecessors
from psddlogic.tables.io.source import open_table
from psddlogic.tables.table import Table
from psddlogic.tables.whole_columns import marks_of, read_columns

# Each column's usual heading, without spaces or hyphens, and failing that a part of it.
_HEADINGS = {
    "course": (r"course(code|id)?|code", r"^course(no|num)"),
    "grade": (r"(min(imum)?)?grade", r"grade"),
    "strict": (r"strictcoreq(uisite)?s?", r"strictcoreq"),
    "corequisite": (r"coreq(uisite)?s?", r"coreq"),
    "credits": (r"credits?|units|ects", r"credit"),
    "offered": (r"(terms?|semesters?|seasons?)?offered(in)?|seasons?", r"(?!)"),
    "requirement": (r"require(ment|ments|s)|prereq(uisite)?s?|needs", r"prereq|require"),
}
_MEANINGFUL = re.compile(r"requi|reqs?$|grade|credit|exclu")
_NOTHING = re.compile(r"[-\u2013\u2014]*|(no|none)( pre-?req\w*| require\w*)?\.?", re.IGNORECASE)
_TOTAL = re.compile(r"((grand|sub)[ -]?)?totals?( (credits?|hours|units|credit hours))?:?|sum", re.IGNORECASE)
_RULE_LANGUAGE = re.compile(r"""[`"<>=]|\b(at_least|at_most|exactly)\(""")
_CREDIT_RANGE = re.compile(
    r"([\d.]+)(?: ?(?:-|\u2013|to|or) ?[\d.]+)?(?: (?:credit )?(?:hours?|credits?|units?))?\.?", re.IGNORECASE
)
# In a dict, text with these is in a catalogue's words. Other text is a rule, or the name of one course.
_WORDED = re.compile(
    rf"\b(\d+|{'|'.join(NUMBERS)})( credits)? of\b|\d\*|\d[,;/] ?[A-Z]|{SURE_CONDITIONS.pattern}"
    r"|concurrent (reg|enrol)|\b[A-Z]+ \d+\w*,? (and|or) ",
    re.IGNORECASE,
)
_MOST_SHOWN = 200  # Characters of a cell in a message.


class Listing(NamedTuple):
    """A catalogue as it was given. Only one that `is_table` is taken to list every course that there is."""

    requirements: Mapping[Hashable, Any]
    credits: Mapping[Hashable, float] = MappingProxyType({})
    offered: Mapping[Hashable, Any] = MappingProxyType({})
    is_table: bool = False


def read_catalogue(source: Any, credits: Mapping[Hashable, Any], skip_unread: bool) -> Listing:
    """Any form of catalogue. `credits` are those that the user gave apart from it."""
    if isinstance(source, Mapping):
        return Listing(_from_dict(source, credits, skip_unread))
    if hasattr(source, "adj"):  # A NetworkX graph.
        return Listing({course: {"and": needed} for course, needed in predecessors(source).items()})
    if isinstance(source, str | os.PathLike) and file_kind(source) != "table":
        source = Constraints.read(source)
    if isinstance(source, Constraints):
        return Listing(_from_rules(source._compiled.rules))
    if source is None or isinstance(source, int | float):
        raise ArgumentError(f"Expected a dict of requirements, a graph, rules or a table, not {source!r}.")
    if (curriculum := read_curriculum(source)) is not None:
        source = curriculum
    return _from_table(open_table(source, Schema((Column("course", "categorical"),))), credits, skip_unread)


def is_worded(need: Any, requirements: Mapping[Hashable, Any]) -> bool:
    """Whether a value in a dict of requirements is in a catalogue's words."""
    return (
        isinstance(need, str)
        and need not in requirements
        and bool(_WORDED.search(need))
        and not _RULE_LANGUAGE.search(need)
    )


def by_key(names: Iterable[str]) -> dict[str, str]:
    """Courses by `course_key`, and a cross-listed one also by each of its codes."""
    courses: dict[str, str] = {}
    for name in names:
        courses.setdefault(course_key(name), name)
    return {course_key(code): name for name in courses.values() for code in cross_listed(name)} | courses


def wording_of(names: Iterable[str], credits: Mapping[Any, Any]) -> Wording:
    """The reader of requirements over some courses."""
    return Wording(by_key(names), {course_key(as_text(course)): number for course, number in credits.items()})


def _report_unread(faults: list[str], skip_unread: bool) -> None:
    """Raise one error about all that could not be read, or only warn of it."""
    if faults:
        what, lines = f"{plural(len(faults), 'cell')} of the catalogue", "\n".join(faults)
        if not skip_unread:
            raise RuleError(
                f"Cannot read {what}. Reword each, or go on without them by {option('skip_unread=True')}.\n{lines}"
            )
        warn(f"Left out {what} that could not be read, so their courses ask less than they should.\n{lines}")


def _from_dict(
    source: Mapping[Hashable, Any], credits: Mapping[Hashable, Any], skip_unread: bool
) -> dict[Hashable, Any]:
    requirements, faults = dict(source), list[str]()
    worded = [course for course, need in source.items() if is_worded(need, source)]
    wording = wording_of(map(as_text, [*source, *credits] if worded else ()), credits)
    for course in worded:
        try:
            requirements[course] = wording.formula(source[course], own=as_text(course))
        except RuleError as error:
            requirements[course] = None
            faults.append(f"The requirement of {course!r}: {source[course][:_MOST_SHOWN]!r}. {error}")
    _report_unread(faults, skip_unread)
    return requirements


def _from_rules(rules: RuleSet) -> dict[Hashable, Any]:
    names = (column.name for column in rules.schema.columns if column.kind == "boolean")
    needs: dict[Hashable, list[Formula]] = {name: [] for name in names if as_needs(name).course == name}
    for name, formula in rules.formulas.items():
        top = formula.gates[-1]
        premise = formula.part(top.args[0]).gates if top.op == "implies" else (top,)
        courses = [gate.data for gate in premise if gate.op != "or"]
        if top.op != "implies" or any(gate.op not in ("var", "or") for gate in premise) or set(courses) - needs.keys():
            raise RuleError(f"The rule {name!r} is not of the form `course -> requirement`, as a catalogue's must be.")
        for course in courses:
            needs[course].append(formula.part(top.args[1]))
    return {course: {"and": formulas} for course, formulas in needs.items()}


def _from_table(table: Table, given_credits: Mapping[Hashable, Any], skip_unread: bool) -> Listing:
    places = _columns(table)
    columns = dict(zip(places, read_columns(table, [table.names[place] for place in places.values()]), strict=True))
    marks = marks_of(table, columns["credits"]) if "credits" in columns else POINT
    rows = _course_rows(table, columns)
    courses = by_key(as_text(cells["course"]) for cells in rows.values())
    needs: dict[Hashable, list[Formula]] = {course: [] for course in courses.values()}
    credits, offered, faults = dict[Hashable, float](), dict[Hashable, frozenset[str]](), list[tuple[int, str]]()

    def read_cells(roles: Sequence[str], read: Callable[[str, str, dict[str, Any]], None]) -> None:
        for row, cells in rows.items():
            course = courses[course_key(as_text(cells["course"]))]
            for role in filter(cells.__contains__, roles):
                try:
                    read(course, role, cells)
                except RuleError as error:
                    shown = as_text(cells[role])[:_MOST_SHOWN]
                    faults.append((row, f"In {table.locate(row)}, {course}: {shown!r}. {error}"))

    def read_facts(course: str, role: str, cells: dict[str, Any]) -> None:
        if role == "offered":
            offered[course] = offered.get(course, frozenset()) | seasons_in(cells[role])
            return
        number = as_number(cells[role], marks)
        if number is None and (span := _CREDIT_RANGE.fullmatch(as_text(cells[role]))):
            number = as_number(span[1])
        if number is None or credits.setdefault(course, number) != number:
            raise RuleError("These credits are not the course's one number.")

    def read_requirement(course: str, role: str, cells: dict[str, Any]) -> None:
        text, more = as_text(cells[role]), [as_text(cells["grade"])] if "grade" in cells else []
        more += {"corequisite": ["concurrent"], "strict": ["strict"]}.get(role, [])
        needs[course].append(requirement_formula(text, wording, more, course))

    read_cells(["credits", "offered"], read_facts)
    wording = wording_of(map(str, needs), {**credits, **given_credits})
    read_cells(["requirement", "corequisite", "strict"], read_requirement)
    _report_unread([fault for _, fault in sorted(faults)], skip_unread)
    return Listing({course: {"and": formulas} for course, formulas in needs.items()}, credits, offered, is_table=True)


def _course_rows(table: Table, columns: Mapping[str, Coded]) -> dict[int, dict[str, Any]]:
    """By row, the cells that say something. Empty rows and rows of totals are left out."""
    rows = {}
    for row in range(len(columns["course"].codes)):
        cells = {role: values[codes[row]] for role, (codes, values) in columns.items() if codes[row] >= 0}
        cells = {role: cell for role, cell in cells.items() if role == "course" or not _says_none(as_text(cell))}
        labels = [as_text(cell) for role, cell in cells.items() if role != "credits"]
        if len(labels) <= 1 and all(map(_TOTAL.fullmatch, labels)):
            if cells:
                warn(f"Left out {table.locate(row)}, which is a total and no course.")
        elif "course" not in cells:
            raise RuleError(f"In {table.locate(row)}: It names no course.")
        else:
            rows[row] = cells
    return rows


def requirement_formula(text: str, wording: Wording, marks: Sequence[str] = (), own: str = "") -> Formula:
    """A cell's requirement, in a catalogue's words or in the rule language, with more marks on each course."""
    if not _RULE_LANGUAGE.search(text):
        formula = wording.formula(text, marks, own)
    elif marks:
        raise RuleError(f"Write [{', '.join(marks)}] on each course, inside its backticks.")
    else:
        formula = parse_formula(text)
    for name in formula.columns():
        as_needs(name)  # Raises on marks that clash.
    return formula


def _says_none(text: str) -> bool:
    return says_missing(text) or bool(_NOTHING.fullmatch(text))


def _columns(table: Table) -> dict[str, int]:
    """The position of each column that the catalogue has."""
    keys, places = dict(enumerate(re.sub(r"[\W_]", "", fold_text(name)) for name in table.names)), dict[str, int]()
    for role, (usual, part) in _HEADINGS.items():
        found = [place for place, key in keys.items() if re.fullmatch(usual, key)]
        if len(found := found or [place for place, key in keys.items() if re.search(part, key)]) > 1:
            names = listing(repr(table.names[place]) for place in found)
            raise DataError(f"The columns {names} of {table.label} could each be the {role}. Rename all but one.")
        if found:
            places[role] = found[0]
            del keys[found[0]]
    if "course" not in places or not places.keys() & {"requirement", "corequisite", "strict"}:
        raise DataError(
            f"A catalogue has the columns 'course' and 'requirement', but {table.label} has "
            f"{listing(map(repr, table.names), 8) or 'none'}.{table.header_advice(['course', 'requirement'])}"
        )
    if unread := [repr(table.names[place]) for place, key in keys.items() if _MEANINGFUL.search(key)]:
        raise DataError(
            f"Cannot tell what {listing(unread)} of {table.label} asks. Write it into the requirement, or remove it."
        )
    return places
