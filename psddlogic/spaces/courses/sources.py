"""Catalogues that come as rules or as a table, turned into a dict of requirements."""

from __future__ import annotations

import os
import re
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from psddlogic.api.constraints import Constraints
from psddlogic.columns.column import Column
from psddlogic.columns.parsing import as_number, as_text, fold_text, says_missing
from psddlogic.errors import ArgumentError, DataError, RuleError, listing
from psddlogic.files import as_path, format_suffix
from psddlogic.logic.formula import Formula
from psddlogic.logic.parser import parse_formula
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import quote_name
from psddlogic.spaces.courses.needs import as_needs
from psddlogic.spaces.sets import predecessors
from psddlogic.tables.io.data_formats import DATA_FORMATS
from psddlogic.tables.io.source import open_table
from psddlogic.tables.table import Table

# What the headings of a catalogue's columns may be, without spaces or hyphens.
_HEADINGS = {
    "course": re.compile(r"course(code|id)?|code"),
    "requirement": re.compile(r"require(ment|ments|s)|prereq(uisite)?s?|needs"),
    "corequisite": re.compile(r"coreq(uisite)?s?"),
    "grade": re.compile(r"(min(imum)?)?grade"),
    "credits": re.compile(r"credits?|credithours|units"),
}
_OPERATOR = re.compile(r"(\b(?:and|or|not)\b|[&|~();,](?![^\[]*\]))", re.IGNORECASE)
_RULE_LANGUAGE = re.compile(r"""[`"<>=]|\b(at_least|at_most|exactly)\(""")
_GRADE = r"(?:with )?(?:an? )?(?:grade (?:of )?)?([A-F][+-]?|\d+) or (?:better|higher|above)"
_OR_BETTER = re.compile(rf"\s*\({_GRADE}\)|\s+(?=with ){_GRADE}", re.IGNORECASE)
_PROSE = re.compile(r"\b(with|better|higher|concurrent(ly)?|either|one of|both)\b(?![^\[]*\])", re.IGNORECASE)


def is_table_file(path: Any) -> bool:
    """Whether a catalogue's file is a table, and not rules."""
    return format_suffix(as_path(path)) in DATA_FORMATS


def read_catalogue(source: Any) -> tuple[Mapping[Hashable, Any], dict[Hashable, float]]:
    """The requirements in any form of catalogue, and the credits if it has them."""
    if isinstance(source, Mapping):
        return source, {}
    if hasattr(source, "adj"):  # A NetworkX graph.
        return {course: {"and": needed} for course, needed in predecessors(source).items()}, {}
    if isinstance(source, str | os.PathLike) and not is_table_file(source):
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
    needs: dict[Hashable, list[Formula]] = {}
    credits: dict[Hashable, float] = {}
    for batch in table.batches():
        columns = {role: batch.cells(place).pick(np.arange(batch.n)) for role, place in places.items()}
        for row in range(batch.n):
            cells = {role: own[row] for role, own in columns.items() if own[row] is not None}
            texts = {role: as_text(cell) for role, cell in cells.items() if not _says_none(as_text(cell))}
            try:
                if texts and "course" not in texts:
                    raise RuleError("It names no course.")
                for role, concurrent in ("requirement", ""), ("corequisite", " [concurrent]"):
                    if role in texts:
                        conditions = f" [{texts['grade']}]" * ("grade" in texts) + concurrent
                        needs.setdefault(texts["course"], []).append(_requirement(texts[role], conditions))
                if "credits" in texts:
                    number = as_number(cells["credits"], batch.marks(places["credits"]).among(columns["credits"]))
                    if number is None or credits.setdefault(texts["course"], number) != number:
                        raise RuleError(f"The credits {texts['credits']!r} are not the course's one number.")
            except RuleError as error:
                raise RuleError(f"In {batch.locate(row)}: {error}") from None
            if texts:
                needs.setdefault(texts["course"], [])
    return {course: {"and": formulas} for course, formulas in needs.items()}, credits


def _says_none(text: str) -> bool:
    return says_missing(text) or not text.strip("-\u2013\u2014")


def _columns(table: Table) -> dict[str, int]:
    """The position of each column that the catalogue has."""
    keys, places = [re.sub(r"[\W_]", "", fold_text(name)) for name in table.names], dict[str, int]()
    for role, heading in _HEADINGS.items():
        if len(found := [place for place, key in enumerate(keys) if heading.fullmatch(key)]) > 1:
            names = listing(repr(table.names[place]) for place in found)
            raise DataError(f"The columns {names} of {table.label} could each be the {role}. Rename all but one.")
        if found:
            places[role] = found[0]
    if "course" not in places or not places.keys() & {"requirement", "corequisite"}:
        raise DataError(
            f"A catalogue has the columns 'course' and 'requirement', but {table.label} has "
            f"{listing(map(repr, table.names), 8) or 'none'}.{table.header_advice(['course', 'requirement'])}"
        )
    return places


def _requirement(text: str, conditions: str) -> Formula:
    """A cell's requirement, with more conditions on each course. Whatever lies between two operators is a course."""
    if not _RULE_LANGUAGE.search(text):
        bracketed = _OR_BETTER.sub(lambda found: f" [{found[1] or found[2]}]", text)
        parts = [part.strip() for part in _OPERATOR.split(bracketed)]
        parts[1::2] = operators = [operator.casefold() for operator in parts[1::2]]
        if "," in operators and {"or", "|"} & set(operators):
            raise RuleError(f"A comma in {text!r} could mean 'and' or 'or'. Write the word, with brackets.")
        if _PROSE.search(bracketed):
            raise RuleError(
                f"Cannot read {text!r}. Join courses with and, or and brackets, and write a course's conditions as "
                "in MAT101 [C] or PHY101 [concurrent]."
            )
        parts[::2] = [name and quote_name(name + conditions) for name in parts[::2]]
        words = " ".join({",": "and", ";": ") and ("}.get(part, part) for part in parts if part)
        text = f"({words.replace('and and', 'and')})" if ";" in operators else words.replace("and and", "and")
    elif conditions:
        raise RuleError(f"In {text!r}, write the conditions{conditions} on each course, inside its backticks.")
    return parse_formula(text)
