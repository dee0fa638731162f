"""`compare`, and the report that it returns."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

from psddlogic.api.result import Result
from psddlogic.arguments import Variable, names_of
from psddlogic.columns.dates import moment_at
from psddlogic.comparison.compare import compare_tables
from psddlogic.comparison.result import ComparisonResult, PairResult


class Comparison(Result):
    """What `compare` returns: how a synthetic table differs from the real one, and how much of it is copied.

    Attributes:
        copied: The share of synthetic rows that equal a real row in every compared column. Read it beside `repeated`.
        repeated: The share of real rows that equal another real row: about what `copied` would be for new real rows.

    Example:
        >>> from psddlogic import compare
        >>> report = compare({"a": [0, 1, 1, 1], "b": [0, 1, 1, 1]}, {"a": [0, 0], "b": [0, 1]})
        >>> report.copied, report.repeated
        (0.5, 0.75)
    """

    copied: float
    repeated: float
    _content: ComparisonResult

    @property
    def columns(self) -> pd.DataFrame:
        """By column: its `kind`, the `distance` from 0 to 1, and each table's mean and share of missing cells.

        The distance is the Kolmogorov-Smirnov statistic for a "number" or "date", and the total variation for a
        "category", among the cells that are not missing.

        Example:
            >>> from psddlogic import compare
            >>> compare({"a": ["x", "x", "y", "y"]}, {"a": ["x", "y", "y", "y"]}).columns["distance"].to_dict()
            {'a': 0.25}
        """
        rows: list[dict[str, Any]] = [column._asdict() for column in self._content.columns]
        for row in rows:
            for key in ("real_mean", "synthetic_mean") if row["kind"] == "date" else ():
                row[key] = pd.Timestamp(moment_at(round(row[key]))) if math.isfinite(row[key]) else pd.NaT
        return pd.DataFrame(rows).set_index("column")

    @property
    def pairs(self) -> pd.DataFrame:
        """Each `first` and `second` column, their `real` and `synthetic` association, and the `gap`, largest first.

        Association is Cramér's V from 0 to 1, with numbers in tenths. It has no direction, so the total variation
        `distance` between the pair's joint distributions is given too.

        Example:
            >>> from psddlogic import compare
            >>> real = {"a": [0, 0, 1, 1], "b": [0, 0, 1, 1]}
            >>> compare(real, {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}).pairs.round(2).to_dict("records")
            [{'first': 'a', 'second': 'b', 'real': 1.0, 'synthetic': 0.0, 'gap': 1.0, 'distance': 0.5}]
        """
        return pd.DataFrame(self._content.pairs, columns=list(PairResult._fields))

    @property
    def left_out(self) -> dict[str, str]:
        """The columns that were not compared, each with the reason.

        Example:
            >>> from psddlogic import compare
            >>> compare({"a": [0, 1], "b": [0, 1]}, {"a": [0, 1]}).left_out
            {'b': 'only in the real table'}
        """
        return dict(self._content.left_out)


def compare(real: Any, synthetic: Any, *, columns: Iterable[Variable] | None = None) -> Comparison:
    """How closely a synthetic table follows the real one: each column, each pair, and the share of copied rows.

    Identifiers, free text and columns that only one table has are left out, and named in the report.

    Args:
        real: A table in any form. It decides which columns hold numbers, dates or categories.
        synthetic: The table to judge, of any length.
        columns: The columns to compare. By default, all that the tables share.

    Returns:
        A `Comparison`.

    Raises:
        DataError, FileError: A table cannot be read or has no rows, or no column can be compared.
        TooLargeError: There are more than 200 columns to compare.
        ArgumentError: `columns` is not a list of names.

    Example:
        >>> from psddlogic import compare
        >>> report = compare({"height": [1.6, 1.7, 1.7, 1.9]}, {"height": [1.6, 1.8]})
        >>> report.columns["distance"].to_dict(), report.copied
        ({'height': 0.25}, 0.5)
    """
    result = compare_tables(real, synthetic, None if columns is None else names_of(columns))
    return Comparison._of(_content=result, copied=result.copied, repeated=result.repeated)
