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
from psddlogic.comparison.exposure import Exposure
from psddlogic.comparison.findings import Discrepancy
from psddlogic.comparison.result import ComparisonResult, PairResult
from psddlogic.comparison.wording import sentence


class Comparison(Result):
    """What `compare` returns: how a synthetic table differs from the real one, and how much of it is copied.

    Attributes:
        summary: What was found, in one sentence that names the worst finding.
        detection: The AUC with which boosted trees tell synthetic rows from real ones, or from held-out ones if there
            are any. 0.5 is ideal. It is None if either table has under 50 rows.
        closer: The share of synthetic rows nearer to a real row than to one of as many held-out rows. 0.5 is ideal,
            and copies give 1. It is None without a holdout.
        copied: The share of synthetic rows that equal a real row in every compared column. Read it beside `repeated`.
        repeated: The share of real rows that equal another real row: about what `copied` would be for new real rows.

    Example:
        >>> from psddlogic import compare
        >>> report = compare({"a": [0, 1, 1, 1], "b": [0, 1, 1, 1]}, {"a": [0, 0], "b": [0, 1]})
        >>> report.copied, report.repeated
        (0.5, 0.75)
    """

    summary: str
    detection: float | None
    closer: float | None
    copied: float
    repeated: float
    _content: ComparisonResult

    @property
    def findings(self) -> pd.DataFrame:
        """What gives real rows away, and then each difference beyond chance, worst first.

        Each has a `kind`, its `columns`, a `size` that is about the share of rows it touches, and a `text`.

        Example:
            >>> from psddlogic import compare
            >>> compare({"pay": [1.5, None] * 20}, {"pay": [1.5] * 40}).findings["text"].tolist()
            ["'pay' is empty in 50% of real rows but 0% of synthetic ones."]
        """
        rows = [finding._replace(text=sentence(finding.text)) for finding in self._content.findings]
        return pd.DataFrame(rows, columns=list(Discrepancy._fields))

    @property
    def exposed(self) -> pd.DataFrame:
        """Each `column` and `value` that only one real row has, and the number of synthetic `rows` that show it.

        Its `kind` is "category", or "extreme" for a number far from all others. Under 100 real rows none is listed.

        Example:
            >>> from psddlogic import compare
            >>> compare({"job": ["cook"] * 99 + ["judge"]}, {"job": ["cook", "judge"]}).exposed.to_dict("records")
            [{'column': 'job', 'kind': 'category', 'value': 'judge', 'rows': 1}]
        """
        return pd.DataFrame(self._content.exposed, columns=list(Exposure._fields))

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
        `distance` between the pair's joint distributions is given too. Like columns, such as two dates, also have the
        Kolmogorov-Smirnov statistic of their `difference`, which is the pair's `distance` if it is larger.

        Example:
            >>> from psddlogic import compare
            >>> real = {"a": [0, 0, 1, 1], "b": [0, 0, 1, 1]}
            >>> compare(real, {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}).pairs.round(2)
              first second  real  synthetic  gap  distance  difference
            0     a      b   1.0        0.0  1.0       0.5         NaN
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


def compare(real: Any, synthetic: Any, *, holdout: Any = None, columns: Iterable[Variable] | None = None) -> Comparison:
    """How closely a synthetic table follows the real one, and whether it gives real rows away.

    Identifiers, free text and columns that only one table has are left out, and named in the report.

    Args:
        real: A table in any form. It decides which columns hold numbers, dates or categories.
        synthetic: The table to judge, of any length.
        holdout: Real rows that the generator did not see. `detection` and `closer` are measured against them.
        columns: The columns to compare. By default, all that the tables share.

    Returns:
        A `Comparison`.

    Raises:
        DataError, FileError: A table cannot be read or has no rows, no column can be compared, or the
            holdout lacks a compared column.
        TooLargeError: There are more than 200 columns to compare.
        ArgumentError: `columns` is not a list of names.

    Example:
        >>> from psddlogic import compare
        >>> report = compare({"height": [1.6, 1.7, 1.7, 1.9]}, {"height": [1.6, 1.8]})
        >>> report.columns["distance"].to_dict(), report.copied
        ({'height': 0.25}, 0.5)
    """
    result = compare_tables(real, synthetic, None if columns is None else names_of(columns), holdout)
    return Comparison._of(
        _content=result,
        summary=result.summary,
        detection=result.detection.auc if result.detection else None,
        closer=result.closer.share if result.closer else None,
        copied=result.copied,
        repeated=result.repeated,
    )
