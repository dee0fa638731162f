"""The survey and the description of each column of a table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from psddlogic.arrays import Floats
from psddlogic.columns.column import Column
from psddlogic.columns.description import Description, describe_column, is_label_name
from psddlogic.columns.survey import Survey
from psddlogic.errors import DataError, listing, option, warn
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import quote_name
from psddlogic.tables.memory import UNNAMED_INDEX
from psddlogic.tables.partitions import survey_columns
from psddlogic.tables.table import ABSENT, Table


class DescribedColumn(NamedTuple):
    """A column as the rules have it, or else without categories, and what its cells show."""

    column: Column
    is_in_rules: bool
    survey: Survey
    description: Description


def data_positions(table: Table) -> list[int]:
    """The positions of the columns, without an unnamed index that pandas saved in Parquet."""
    return [position for position, name in enumerate(table.names) if not name.startswith(UNNAMED_INDEX)]


def describe_table(
    table: Table, known: Schema, positions: Sequence[int], counts: Floats | None = None
) -> dict[int, DescribedColumn]:
    """By position, the columns at some positions and then the other `known` ones. Each row occurs `counts` times.

    An optional column that the table lacks has a negative position.
    """
    located = enumerate(zip(table.find(known.names), known.columns, strict=True))
    in_rules = {ABSENT - index if position == ABSENT else position: column for index, (position, column) in located}
    wanted = list(dict.fromkeys([*positions, *in_rules]))
    present = [position for position in wanted if position >= 0]
    labels = {position for position in present if is_label_name(table.names[position].strip())}
    labels |= {position for position, column in in_rules.items() if column.kind == "categorical"}
    surveys = survey_columns(table, present, counts, labels)
    n_rows = max((survey.n for survey in surveys.values()), default=0)
    names = _names(table, {position: survey for position, survey in surveys.items() if position not in in_rules})
    columns = in_rules | {position: Column(name, "categorical") for position, name in names.items()}
    described = {}
    for position in filter(columns.__contains__, wanted):
        column, survey = columns[position], surveys.get(position) or Survey(n_rows)
        description = describe_column(column, survey, table.stated, quote_name(column.name))
        described[position] = DescribedColumn(column, position in in_rules, survey, description)
    if totals := [each.column.name for each in described.values() if each.survey.shapes["total"] == 1]:
        warn(f"One row of {table.label} has 'Total' in {totals[0]!r}. It counts as data, so delete it if it is a sum.")
    nameless = [position for position in names if not table.names[position].strip()]
    # pandas saves the numbers of the rows as a first column without a name.
    if nameless and (nameless != [0] or not _are_row_numbers(described[0])):
        raise DataError(
            f"The header of {table.label} has no name for column {listing([place + 1 for place in nameless])}. "
            f"Add one, or choose the columns to model with {option('columns=')}.{table.header_advice([])}"
        )
    return described


def _are_row_numbers(described: DescribedColumn) -> bool:
    shapes = described.survey.shapes
    return described.description.kind in ("identifier", "boolean") and shapes["number"] == shapes["filled"]


def _names(table: Table, surveys: dict[int, Survey]) -> dict[int, str]:
    """The names. A column with neither name nor value comes from a separator that ends each line, and is dropped."""
    named = [position for position in surveys if table.names[position].strip()]
    table.find([table.names[position] for position in named])  # Raises if two have one name.
    times = Counter(name.strip() for name in table.names)
    names = [name.strip() if times[name.strip()] == 1 else name for name in table.names]
    # pandas' name for an unnamed column. A file that was saved twice has the first such name already.
    unnamed = next((name for number in range(len(names)) if (name := f"Unnamed: {number}") not in times), "")
    used = (position for position, survey in surveys.items() if position in named or survey.shapes["filled"])
    return {position: names[position] if position in named else unnamed for position in used}
