"""Catalogues that come as rules or as a table, turned into a dict of requirements."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Hashable, Mapping
from typing import Any

from psddlogic.api.constraints import Constraints
from psddlogic.api.read_table import file_kind
from psddlogic.columns.column import Column
from psddlogic.columns.parsing import POINT, as_number, as_text, fold_text, says_missing
from psddlogic.errors import ArgumentError, DataError, RuleError, listing
from psddlogic.logic.formula import Formula
from psddlogic.logic.parser import parse_formula
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import quote_name
from psddlogic.spaces.courses.needs import as_needs, course_key
from psddlogic.spaces.requirements import predecessors
from psddlogic.tables.io.source import open_table
from psddlogic.tables.table import Table
from psddlogic.tables.whole_columns import marks_of, read_columns

# Each column's usual heading, without spaces or hyphens, and failing that a part of it.
_HEADINGS = {
    "course": (r"course(code|id)?|code", r"^course(no|num)"),
    "grade": (r"(min(imum)?)?grade", r"grade"),
    "corequisite": (r"coreq(uisite)?s?", r"coreq"),
    "credits": (r"credits?|units|ects", r"credit"),
    "requirement": (r"require(ment|ments|s)|prereq(uisite)?s?|needs", r"prereq|require"),
}
_CODE = re.compile(r"(?=.*\d).{1,12}")  # Without spaces or hyphens.
_MEANINGFUL = re.compile(r"requi|reqs?$|grade|credit|exclu")
_NOTHING = re.compile(r"[-\u2013\u2014]*|(no|none)( pre-?req\w*| require\w*)?\.?", re.IGNORECASE)
_OPERATOR = re.compile(r"(\b(?:and|or|not)\b|[&|~();,](?![^\[]*\]))", re.IGNORECASE)
_RULE_LANGUAGE = re.compile(r"""[`"<>=]|\b(at_least|at_most|exactly)\(""")
_GRADE = r"(?:with )?(?:an? )?(?:grade (?:of )?)?([A-F][+-]?|\d+) or (?:better|higher|above)"
_OR_BETTER = re.compile(rf"\s*\({_GRADE}\)|\s+(?=with ){_GRADE}", re.IGNORECASE)
_PROSE = re.compile(r"[/+\n]|\b(with|better|higher|concurrent(ly)?|either|one of|both)\b", re.IGNORECASE)


def read_catalogue(source: Any) -> tuple[Mapping[Hashable, Any], dict[Hashable, float]]:
    """The requirements in any form of catalogue, and the credits if it has them."""
    if isinstance(source, Mapping):
        return source, {}
    if hasattr(source, "adj"):  # A NetworkX graph.
        return {course: {"and": needed} for course, needed in predecessors(source).items()}, {}
    if isinstance(source, str | os.PathLike) and file_kind(source) != "table":
        source = Constraints.read(source)
    if isinstance(source, Constraints):
        return _from_rules(source._compiled.rules), {}
    if source is None or isinstance(source, int | float):
        raise ArgumentError(f"Expected a dict of requirements, a graph, rules or a table, not {source!r}.")
    return _from_table(open_table(source, Schema((Column("course", "categorical"),))))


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


def _from_table(table: Table) -> tuple[dict[Hashable, Any], dict[Hashable, float]]:
    places = _columns(table)
    columns = dict(zip(places, read_columns(table, [table.names[place] for place in places.values()]), strict=True))
    courses: dict[str, str] = {}
    for course in map(as_text, columns["course"].values):
        courses.setdefault(course_key(course), course)
    # Only among codes can prose be told from a course.
    are_codes = 2 * sum(bool(_CODE.fullmatch(key)) for key in courses) > len(courses)
    needs: dict[Hashable, list[Formula]] = {course: [] for course in courses.values()}
    credits: dict[Hashable, float] = {}
    marks = marks_of(table, columns["credits"]) if "credits" in columns else POINT
    for row in range(len(columns["course"].codes)):
        cells = {role: values[codes[row]] for role, (codes, values) in columns.items() if codes[row] >= 0}
        texts = {
            role: text for role, cell in cells.items() if not _says_none(text := as_text(cell)) or role == "course"
        }
        try:
            if not (course := courses.get(course_key(texts.get("course", "")), "")) and texts:
                raise RuleError("It names no course.")
            grade = f" [{texts['grade']}]" if "grade" in texts else ""
            for role, conditions in ("requirement", grade), ("corequisite", f"{grade} [concurrent]"):
                if role in texts:
                    needs[course].append(_requirement(texts[role], conditions, courses, are_codes))
            if "credits" in texts:
                number = as_number(cells["credits"], marks)
                if number is None or credits.setdefault(course, number) != number:
                    raise RuleError(f"The credits {texts['credits']!r} are not the course's one number.")
        except RuleError as error:
            raise RuleError(f"In {table.locate(row)}: {error}") from None
    return {course: {"and": formulas} for course, formulas in needs.items()}, credits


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
    if "course" not in places or not places.keys() & {"requirement", "corequisite"}:
        raise DataError(
            f"A catalogue has the columns 'course' and 'requirement', but {table.label} has "
            f"{listing(map(repr, table.names), 8) or 'none'}.{table.header_advice(['course', 'requirement'])}"
        )
    if unread := [repr(table.names[place]) for place, key in keys.items() if _MEANINGFUL.search(key)]:
        raise DataError(
            f"Cannot tell what {listing(unread)} of {table.label} asks. Write it into the requirement, or remove it."
        )
    return places


def _requirement(text: str, conditions: str, courses: Container[str], are_codes: bool) -> Formula:
    """A cell's requirement, with more conditions on each course. Whatever lies between two operators is a course."""
    if _RULE_LANGUAGE.search(text):
        if conditions:
            raise RuleError(f"In {text!r}, write the conditions{conditions} on each course, inside its backticks.")
        return parse_formula(text)
    text = text.rstrip(".;, ")
    bracketed = _OR_BETTER.sub(lambda found: f" [{found[1] or found[2]}]", text)
    parts = [part.strip() for part in _OPERATOR.split(bracketed)]
    parts[1::2] = operators = [operator.casefold() for operator in parts[1::2]]
    names = list(filter(None, parts[::2]))
    if "," in operators and {"or", "|"} & set(operators):
        raise RuleError(f"A comma in {text!r} could mean 'and' or 'or'. Write the word, with brackets.")
    unreadable = RuleError(
        f"Cannot read {text!r}. Name each course in full, join them with and, or and brackets, and write a course's "
        "conditions as in MAT101 [C] or PHY101 [concurrent]."
    )
    # One grade at the very end may be meant for all of the courses.
    if len(names) > 1 and (graded := _OR_BETTER.search(text)) and graded.end() == len(text):
        raise unreadable
    for name in (str(as_needs(name).course) for name in names):
        is_shortened = name.isdecimal() and not str(as_needs(names[0]).course).isdecimal()  # As in "MAT 101 or 102".
        if course_key(name) not in courses and (is_shortened or _PROSE.search(name)):
            raise unreadable
        if are_codes and course_key(name) not in courses and not _CODE.fullmatch(course_key(name)):
            raise RuleError(
                f"{name!r} is no course's code. Remove it, and record a waiver as transfer credit. Or give it a row of "
                "its own, and a record for each student who has it."
            )
    parts[::2] = [name and quote_name(name + conditions) for name in parts[::2]]
    words = " ".join({",": "and", ";": ") and ("}.get(part, part) for part in parts if part)
    words = words.replace("and and", "and").replace(") and ( and", ") and (")
    try:
        return parse_formula(f"({words})" if ";" in operators else words)
    except RuleError:
        raise unreadable from None
