"""The CSV files of CurricularAnalytics, whose courses refer to each other by number below a few lines of facts."""

from __future__ import annotations

import csv
import io
import os
from collections import Counter
from typing import Any

from psddlogic.errors import RuleError
from psddlogic.files import read_text
from psddlogic.spaces.space import distinct
from psddlogic.tables.io.delimited import DelimitedFile
from psddlogic.tables.io.source import DataFile, open_file

_MARKS = {"Prerequisites": "", "Corequisites": " [concurrent]", "Strict-Corequisites": " [strict]"}
_FIRST_CELLS = ("Curriculum", "Curriculum Name")


def read_curriculum(source: Any) -> dict[str, list[str]] | None:
    """The columns of an ordinary catalogue, if the source is such a file. A course goes by any code that it has."""
    table = (
        open_file(source)
        if isinstance(source, str | os.PathLike)
        else source._table
        if isinstance(source, DataFile)
        else None
    )
    if not isinstance(table, DelimitedFile) or table.names[0] not in _FIRST_CELLS:
        return None
    header, courses = list[str](), list[dict[str, str]]()
    for cells in csv.reader(io.StringIO(read_text(table.path, table.options.encoding))):
        if cells[:1] == ["Course ID"]:
            header = cells if "Prerequisites" in cells else []  # Learning outcomes follow under other headings.
        elif header and any(cells[1:]):
            courses.append(
                dict.fromkeys(header, "") | {name: cell.strip() for name, cell in zip(header, cells, strict=False)}
            )
        elif any(cells):
            header = []
    if not courses:
        return None
    codes = [
        f"{course['Prefix']} {course['Number']}" if course["Prefix"] and course["Number"] else "" for course in courses
    ]
    counts = Counter(codes)
    names = distinct(
        code if code and counts[code] == 1 else course["Course Name"] or code
        for code, course in zip(codes, courses, strict=True)
    )
    by_id, requirements = {course["Course ID"]: name for course, name in zip(courses, names, strict=True)}, []
    for name, course in zip(names, courses, strict=True):
        ids = [
            (own.strip(), mark)
            for column, mark in _MARKS.items()
            for own in course.get(column, "").split(";")
            if own.strip()
        ]
        if unknown := [own for own, _ in ids if own not in by_id]:
            raise RuleError(
                f"In {table.label}, {name} requires the course {unknown[0]}, but no row has that Course ID."
            )
        requirements.append(" and ".join("`" + (by_id[own] + mark).replace("`", "``") + "`" for own, mark in ids))
    return {
        "course": list(names),
        "requirement": requirements,
        "credits": [course.get("Credit Hours", "") for course in courses],
    }
