"""What rules declare of columns: their kinds, the formats of dates, `exact` and `optional`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from psddlogic.columns.column import DECLARED_KINDS, Declaration
from psddlogic.errors import RuleError
from psddlogic.logic.formula import Formula

DECLARING_FUNCTIONS = (*DECLARED_KINDS, "exact", "optional")

_NARROWER = {"number": "integer", "integer": "boolean"}  # A kind, and another that may be declared beside it.


def declarations_in(formula: Formula) -> Iterator[tuple[str, Declaration]]:
    """Each column that a rule declares, with what one call says of it."""
    for gate in formula.gates:
        if gate.op == "declare":
            function, date_format = gate.data
            kind = function if function in DECLARED_KINDS else None
            declaration = Declaration(kind, date_format, function == "exact", function == "optional")
            yield from ((name, declaration) for name in formula.bare_columns(gate))


def merged(name: str, declarations: Iterable[Declaration]) -> Declaration:
    """All that is declared of one column. Raises if it has two kinds or two formats."""
    all_kinds, all_formats, exact, optional = zip(Declaration(), *declarations, strict=True)
    kinds = [kind for kind in DECLARED_KINDS if kind in all_kinds and _NARROWER.get(kind, "") not in all_kinds]
    formats = sorted(set(all_formats) - {None})
    if len(kinds) > 1:
        raise RuleError(f"{name!r} is declared both {kinds[0]} and {kinds[1]}. A column has one kind.")
    if len(formats) > 1:
        raise RuleError(f"{name!r} is declared with two formats, {formats[0]!r} and {formats[1]!r}. Keep one.")
    return Declaration(kinds[0] if kinds else None, formats[0] if formats else None, any(exact), any(optional))


def check_date_format(date_format: str) -> None:
    """Refuse a format with which `strptime` cannot read back a date and its year."""
    advice = 'Write it in the notation of strptime, as in "%d/%m/%Y" or "%Y-%m-%d %H:%M".'
    if not re.search("%[YyGcx]", date_format.replace("%%", "")):
        raise RuleError(f"The format {date_format[:40]!r} has no year. {advice}")
    try:
        datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(date_format), date_format)
    except re.error:
        raise RuleError(f"The format {date_format[:40]!r} has one field twice. {advice}") from None
    except ValueError as error:
        raise RuleError(f"The format {date_format[:40]!r} is not valid: {str(error)[:80]}. {advice}") from None
