"""What a comparison found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from psddlogic.comparison.charts import CategoryChart, NumberChart


class ColumnResult(NamedTuple):
    """One column in both tables. The mean of dates is in seconds, and that of categories NaN."""

    column: str
    kind: str
    distance: float
    real_mean: float
    synthetic_mean: float
    real_missing: float
    synthetic_missing: float


class PairResult(NamedTuple):
    """Two columns' association in each table, the gap between those, and the distance between their joint shares."""

    first: str
    second: str
    real: float
    synthetic: float
    gap: float
    distance: float


@dataclass(frozen=True)
class ComparisonResult:
    """The figures of a comparison, with a chart for each column. `left_out` gives the reason for each other column."""

    real: str
    synthetic: str
    n_real: int
    n_synthetic: int
    columns: list[ColumnResult]
    charts: list[NumberChart | CategoryChart]
    pairs: list[PairResult]
    copied: float
    repeated: float
    left_out: dict[str, str]
