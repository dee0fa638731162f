"""A command's rules and data, read as its flags say."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import psddlogic
from psddlogic.errors import ArgumentError, RuleError

RECORD_SETTINGS = "student", "term", "course", "grade", "passing", "terms"
_GB = 1e9


def given(args: Namespace, *settings: str) -> dict[str, Any]:
    """Some settings as keyword arguments, since each has the name of Python's argument."""
    return {name: getattr(args, name) for name in settings}


def read_data(args: Namespace, path: str) -> Any:
    """A data file."""
    layout = given(args, "encoding", "sheet", "separator", "header", "header_line", "second_header", "empty_rows")
    return psddlogic.read_table(path, **layout, **given(args, "decimal", "missing", "day_first"))


def read_rules(args: Namespace, path: str, *, for_data: bool = True) -> psddlogic.Constraints:
    """A file of rules."""
    rules = psddlogic.Constraints.read(path, encoding=args.rules_encoding, budget=budget_of(args))
    # Any data would pass empty rules. But DIMACS may have or show no variable on purpose, and then has a count.
    facts = rules.info().facts
    if not facts["variables"] and not facts["rules"] and (for_data or not facts["ordered"]):
        raise RuleError(f"{path} has no rules.")
    return rules


def read_rules_or_catalogue(args: Namespace, path: str, space: str) -> psddlogic.Constraints:
    """A file of rules. Or a catalogue's table, as the space that the function of `spaces` with that name gives."""
    is_table = psddlogic.file_kind(path) == "table"
    return _read_space(args, path, space) if is_table else read_rules(args, path, for_data=False)


def read_catalogue(args: Namespace, path: str | None = None) -> Any:
    """The `Enrolments` of the command's catalogue, which is a table or a file of rules."""
    return _read_space(args, path or args.catalogue, "enrolments", **given(args, "max_credits", "grades"))


def read_degree(args: Namespace, space: Any) -> Any:
    """The command's degree over a catalogue."""
    return space.degree(psddlogic.read_table(args.degree, encoding=args.rules_encoding))


def student_of(args: Namespace) -> dict[str, Any]:
    """What the flags say of one student, as keyword arguments."""
    passed = {course: grade or None for course, _, grade in (text.partition("=") for text in args.passed)}
    if len(passed) < len(set(args.passed)):
        raise ArgumentError("--passed gives a course two grades. Give its best.")
    return {"passed": passed, "passing": args.passing}


def plan_of(args: Namespace) -> dict[str, Any]:
    """What the flags ask of a plan, as keyword arguments."""
    return {"start": args.start, "model": psddlogic.load(args.model) if args.model else None}


def _read_space(args: Namespace, path: str, space: str, **options: Any) -> Any:
    read = psddlogic.read_table if psddlogic.file_kind(path) == "table" else psddlogic.Constraints.read
    catalogue = read(path, encoding=args.rules_encoding)
    rules = getattr(psddlogic.spaces, space)(catalogue, budget=budget_of(args), skip_unread=args.skip_unread, **options)
    if not rules.variables:
        raise RuleError(f"{path} has no courses.")
    return rules


def budget_of(args: Namespace) -> psddlogic.Budget:
    """The budget. Its ranges are those of `Budget`, checked here in the units of the flags."""
    for flag, value, most in ("--budget-seconds", args.seconds, 1e9), ("--budget-memory, in GB,", args.memory, 1e6):
        if value is not None and not 0.001 <= value <= most:
            raise ArgumentError(f"{flag} must be a number from 0.001 to {most:g}, not {value!r}.")
    default = psddlogic.Budget()
    return psddlogic.Budget(args.seconds or default.seconds, args.memory * _GB if args.memory else default.memory)
