"""A degree's requirements, from a dict or a table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from psddlogic.arguments import is_collection
from psddlogic.columns.column import Column
from psddlogic.columns.parsing import as_text, as_truth
from psddlogic.errors import ArgumentError, DataError, RuleError, suggestion
from psddlogic.logic.formula import Formula
from psddlogic.logic.schema import Schema
from psddlogic.spaces.courses.catalogue import Catalogue
from psddlogic.spaces.courses.needs import as_needs, condition_in
from psddlogic.spaces.courses.reach import as_logic, is_monotone
from psddlogic.spaces.courses.sources import requirement_formula, wording_of
from psddlogic.tables.io.source import open_table
from psddlogic.tables.whole_columns import read_columns


def read_degree(source: Any, overlap: Any) -> tuple[dict[str, str], set[str]]:
    """The text of each requirement by its name, and the names of those that overlap."""
    if not is_collection(overlap) and not isinstance(overlap, str):
        raise ArgumentError(f"overlap must be a list of the names of requirements, not {overlap!r}.")
    shared = {overlap} if isinstance(overlap, str) else set(map(as_text, overlap))
    rows: list[tuple[Any, ...]]
    if isinstance(source, Mapping) and not (is_collection(source.get("name")) and "requirement" in source):
        rows = [(name, text, None) for name, text in source.items()]
    else:
        table = open_table(source, Schema((Column("name", "categorical"), Column("requirement", "categorical"))))
        columns = read_columns(table, ["name", "requirement", *table.matches(["overlap"])])
        cells = [[values[code] if code >= 0 else None for code in codes] for codes, values in columns]
        rows = [(*row, None)[:3] for row in zip(*cells, strict=True) if any(cell is not None for cell in row)]
    texts: dict[str, str] = {}
    for name, text, flag in rows:
        if name is None or as_text(name) in texts:
            raise RuleError(
                f"The requirement {text!r} has {'no name' if name is None else f'the name {name!r}, as another has'}."
            )
        if not isinstance(text, str | int) or not as_text(text).strip():
            raise RuleError(f"The requirement {name!r} must be text, such as '2 of A, B, C', not {text!r}.")
        if flag is not None and as_truth(flag) is None:
            raise DataError(f"The overlap of {name!r} must be yes, no or empty, not {flag!r}.")
        texts[as_text(name)] = as_text(text)
        shared |= {as_text(name)} if flag is not None and as_truth(flag) else set()
    if not texts:
        raise RuleError("A degree needs at least one requirement.")
    if unknown := sorted(shared - texts.keys()):
        raise ArgumentError(f"overlap names {unknown[0]!r}, which is no requirement.{suggestion(unknown[0], texts)}")
    return texts, shared


def degree_formulas(catalogue: Catalogue, texts: Mapping[str, str]) -> tuple[Catalogue, dict[str, Formula]]:
    """The catalogue with the needs and grades that the requirements add, and their formulas."""
    wording, formulas = wording_of(catalogue.courses.names, catalogue.credits), {}
    needs, minimums = dict(catalogue.needs), {course: list(own) for course, own in catalogue.minimums.items()}
    for name, text in texts.items():
        try:
            formulas[name] = requirement_formula(text, wording)
            for item in formulas[name].columns():
                need = as_needs(item)
                if condition_in(item) or need.concurrent or need.strict:
                    raise RuleError(
                        f"A degree asks for passed courses only, and not for {condition_in(item) or item!r}."
                    )
                if (number := catalogue.find(need.course)) < 0:
                    raise RuleError(
                        f"The catalogue lacks {need.course!r}.{suggestion(str(need.course), catalogue.courses.names)}"
                    )
                need = needs.setdefault(item, replace(need, course=catalogue.courses.names[number]))
                if need.grade is not None and as_text(need.grade) not in map(
                    as_text, minimums.get(str(need.course), ())
                ):
                    minimums.setdefault(str(need.course), []).append(need.grade)
            if not is_monotone(as_logic(formulas[name], needs)):
                raise RuleError("A degree cannot forbid a course.")
        except RuleError as error:
            raise RuleError(f"In the requirement {name!r}: {text!r}. {error}") from None
    return replace(catalogue, needs=needs, minimums=minimums), formulas
