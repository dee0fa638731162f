"""Rules that a table suggests."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from numbers import Real
from pathlib import Path
from typing import Any

from psddlogic.api.constraints import Constraints
from psddlogic.api.result import Overview
from psddlogic.arguments import Variable, names_of, whole_number
from psddlogic.errors import ArgumentError, PsddLogicError, option, warn
from psddlogic.files import PathLike, as_path, descriptor
from psddlogic.logic.schema import Schema
from psddlogic.suggestion import suggest as steps
from psddlogic.suggestion.result import Suggestions
from psddlogic.tables.io.source import open_table


def suggest(
    data: Any,
    *,
    tolerance: float | str = 0.005,
    columns: Iterable[Variable] | None = None,
    max_rules: int = 1000,
    output: PathLike | None = None,
) -> Constraints:
    """Rules that a table obeys, or all but obeys, and that chance does not explain. None follows from the others.

    They are value sets, ranges, implications and exclusions of up to three terms, skip logic, one column that fixes
    another, orderings and sums. A `DataWarning` says when a bound on the work or on the rules is reached.

    Args:
        data: The table.
        tolerance: The share of the rows that a rule applies to which may break it, or a percentage such as "5%".
        columns: The columns to find rules for. By default all.
        max_rules: The most rules to give.
        output: A file to write the rules to. If it has other contents, they are kept as .bak, or .bak2 and so on.

    Returns:
        The constraints, the most telling rule first. Their `support` has the counts, which `write` adds as comments.

    Raises:
        DataError, FileError: The table cannot be read, has no rows, or lacks a column, or the output cannot be written.
        ArgumentError: An argument has the wrong type or is out of range.

    Example:
        >>> from psddlogic import suggest
        >>> suggest({"rain": [1, 0, 0] * 50, "wet": [1, 1, 0] * 50})
        Constraints: 1 rule over 2 variables
          rain_wet: rain -> wet
    """
    suggestions = find_suggestions(data, tolerance, columns, max_rules)
    for note in suggestions.notes:
        warn(note)
    support = Overview(suggestions.as_json(), "\n".join(suggestions.summary))
    rules = Constraints._of(_compiled=suggestions.compiled, _comments=suggestions.comments(), support=support)
    if output is not None:
        _write_with_backup(rules, as_path(output))
    return rules


def find_suggestions(data: Any, tolerance: object, columns: Iterable[Variable] | None, max_rules: int) -> Suggestions:
    """What `suggest` finds, with its counts."""
    share, most = _share(tolerance), whole_number("max_rules", max_rules, 1)
    names = None if columns is None else names_of(columns)
    return steps.suggest(open_table(data, Schema.boolean(names or ()), numbered=True), names, share, most)


def _write_with_backup(rules: Constraints, path: Path) -> None:
    """Write the rules. A different file in their place may have been edited, so a copy of it is kept."""
    old = path.read_bytes() if descriptor(path) is None and path.is_file() else b""
    if not old or old.splitlines() == rules.to_text().encode().splitlines():
        rules.write(path)
        return
    names = (f"{path}.bak{number if number > 1 else ''}" for number in count(1))
    backup = next(name for name in names if not os.path.lexists(name))
    shutil.copy2(path, backup)
    try:
        rules.write(path)
    except PsddLogicError:  # The old file is untouched.
        Path(backup).unlink()
        raise
    warn(f"Kept the earlier {path} as {backup}.")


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
