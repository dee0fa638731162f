"""Rules that a table suggests."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from numbers import Real
from typing import Any

from psddlogic.api.constraints import Constraints
from psddlogic.arguments import Variable, names_of, whole_number
from psddlogic.errors import ArgumentError, option, warn
from psddlogic.logic.schema import Schema
from psddlogic.suggestion import suggest as steps
from psddlogic.suggestion.result import Suggestions
from psddlogic.tables.io.source import open_table


def suggest(
    data: Any, *, tolerance: float | str = 0.005, columns: Iterable[Variable] | None = None, max_rules: int = 1000
) -> Constraints:
    """Rules that a table obeys, or all but obeys, and that chance does not explain. None follows from the others.

    They are value sets, ranges, implications and exclusions of up to three terms, skip logic, one column that fixes
    another, orderings and sums. A `DataWarning` says when a bound on the work or on the rules is reached.

    Args:
        data: The table.
        tolerance: The share of the rows that a rule applies to which may break it, or a percentage such as "5%".
        columns: The columns to find rules for. By default all.
        max_rules: The most rules to give.

    Returns:
        The constraints, the most telling rule first. Their `write` adds each rule's support and exceptions as comments.

    Raises:
        DataError, FileError: The table cannot be read, has no rows, or lacks a column.
        ArgumentError: An argument has the wrong type or is out of range.

    Example:
        >>> from psddlogic import suggest
        >>> suggest({"rain": [1, 0, 0] * 50, "wet": [1, 1, 0] * 50})
        Constraints: 1 rule over 2 variables
          rain_wet: rain -> wet
    """
    found = find_suggestions(data, tolerance, columns, max_rules)
    for note in found.notes:
        warn(note)
    return as_suggested(found)


def find_suggestions(data: Any, tolerance: object, columns: Iterable[Variable] | None, max_rules: int) -> Suggestions:
    """What `suggest` finds, with its counts."""
    share, most = _share(tolerance), whole_number("max_rules", max_rules, 1)
    names = None if columns is None else names_of(columns)
    return steps.suggest(open_table(data, Schema.boolean(names or ()), numbered=True), names, share, most)


def as_suggested(found: Suggestions) -> Constraints:
    """The rules, with their comments."""
    return Constraints._of(_compiled=found.compiled, _comments=found.comments())


def _share(tolerance: object) -> float:
    share = tolerance
    if isinstance(tolerance, str):
        with suppress(ValueError):
            share = float(tolerance.removesuffix("%")) / (100 if tolerance.endswith("%") else 1)
    if isinstance(share, bool) or not isinstance(share, Real) or not 0 <= float(share) < 0.5:
        raise ArgumentError(
            f"{option('tolerance')} must be a share below 0.5, or a percentage such as 2.5%, not {tolerance!r}."
        )
    return float(share)
