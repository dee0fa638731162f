"""What each column of a table is taken to hold."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from psddlogic.api.constraints import as_constraints
from psddlogic.checking.check import checked_columns
from psddlogic.checking.reports.output import printable
from psddlogic.checking.reports.rendering import deliver
from psddlogic.columns.description import NO_VALUES, Description, description_frame
from psddlogic.files import PathLike
from psddlogic.logic.text import on_one_line, quote_name, quote_value
from psddlogic.tables.describing import data_positions, describe_table
from psddlogic.tables.io.source import open_table

if TYPE_CHECKING:
    import pandas as pd


def describe(data: Any, constraints: Any = None, *, output: PathLike | None = None) -> pd.DataFrame:
    """The kind of each column, as `learn`, `suggest` and `compare` take it. A declaration in the rules overrides it.

    Args:
        data: The table.
        constraints: Rules in any form, which decide the kinds of the columns that they name.
        output: A file to write the kinds to as declarations, with the reasons as comments, or "-" to print them.

    Returns:
        A frame indexed by column. `kind` is boolean, integer, number, category, text, identifier, date, time or
        duration. `format` shows how dates, truth values, units or decimal commas are written. `missing` is a share of
        the rows, `declared` says whether a declaration gave the kind, and `reason` says what did.

    Raises:
        DataError, FileError: The table cannot be read or lacks a column of the rules, or the output cannot be written.
        RuleError: The rules are not valid.

    Example:
        >>> from psddlogic import describe
        >>> table = {"zip": [2139, 2139, 10001], "price": ["$3.50", "$12.00", None], "opens": ["8:30", "9:00", "9:00"]}
        >>> describe(table)["kind"].to_dict()
        {'zip': 'category', 'price': 'number', 'opens': 'time'}
    """
    rules = as_constraints(() if constraints is None else constraints)._compiled.rules
    known = checked_columns(rules)
    table = open_table(data, known, order=rules.order if known.names else None, numbered=not known.names)
    described = describe_table(table, known, data_positions(table)).values()
    descriptions = {each.column.name: each.description for each in described}
    if output is not None:
        formats = {each.column.name: each.column.declared.format for each in described}
        deliver(_declarations(descriptions, formats, table.matches(list(descriptions))), output)
    return description_frame(descriptions)


def _declarations(
    descriptions: Mapping[str, Description], formats: Mapping[str, str | None], named: Container[str]
) -> Iterator[str]:
    """A line of a file of rules for each column. One that is in doubt or not `named` is only a comment."""
    calls = {}
    for name, description in descriptions.items():
        spelt, date_format = on_one_line(name), formats[name]
        arguments = quote_name(spelt or printable(name)) + (f", {quote_value(date_format)}" if date_format else "")
        is_sure = name in named and spelt and description.reason != NO_VALUES and "Declare" not in description.reason
        calls[name] = f"{'' if is_sure else '# '}{description.kind}({arguments})"
    width = min(max(map(len, calls.values()), default=0), 40)
    for name, (_, cell_format, missing, _, reason) in descriptions.items():
        remarks = [reason]
        if cell_format:
            remarks.append(f"written as {cell_format}")
        if missing and reason != NO_VALUES:
            remarks.append(f"{missing:.1%} missing" if missing >= 0.001 else "under 0.1% missing")
        yield f"{calls[name]:{width}}  # {printable('; '.join(remarks))}\n"
