"""The commands on a catalogue of courses: audit and recommend, and the records that learn takes."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import psddlogic
from psddlogic.cli.checking import show_report
from psddlogic.cli.common import budget_of, emit_json, open_data
from psddlogic.errors import RuleError, warn
from psddlogic.spaces import Enrolments, enrolments
from psddlogic.spaces.courses.sources import is_table_file
from psddlogic.tables.io.source import open_file
from psddlogic.tables.table import Table


def read_catalogue(args: Namespace) -> Enrolments:
    """The command's catalogue."""
    path, encoding = args.catalogue, args.rules_encoding
    read = open_file if is_table_file(path) else psddlogic.Constraints.read
    space = enrolments(
        read(path, encoding=encoding), max_credits=args.max_credits, grades=args.grades, budget=budget_of(args)
    )
    if not space.courses:
        raise RuleError(f"{path} has no courses.")
    return space


def _passing(args: Namespace) -> Any:
    return args.passing[0] if args.passing and len(args.passing) == 1 else args.passing


def _options(args: Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("student", "term", "course", "grade", "terms")} | {
        "passing": _passing(args)
    }


def term_rows(args: Namespace, space: Enrolments, path: str) -> Table:
    """A file's records as a row for each student and term."""
    table = space._rows(open_data(args, path), **_options(args), grades=None, is_audit=True)
    for note in table.records.notes:
        warn(note)
    return table


def audit(args: Namespace) -> int:
    """Report on the records. The status is 1 if more students' terms are invalid than the tolerance."""
    space = read_catalogue(args)
    return show_report(args, space.audit(open_data(args, args.data), **_options(args), tolerance=args.tolerance or 0))


def recommend(args: Namespace) -> int:
    """Print the courses that a student is likeliest to take next."""
    passed = {course: grade or None for course, _, grade in (text.partition("=") for text in args.passed)}
    chances = read_catalogue(args).recommend(
        psddlogic.load(args.model), passed=passed, k=args.k, passing=_passing(args)
    )
    if args.json:
        emit_json({"recommended": [{"course": course, "probability": p} for course, p in chances.items()]})
    else:
        width = max((len(str(course)) for course in chances.index), default=0)
        print(
            "\n".join(f"{course:<{width}}  {p:.4f}" for course, p in chances.items()) or "No further course is allowed."
        )
    return 0
