"""What a comparison found, as figures and in words."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from psddlogic.checking.reports.content import Block, Content, Drawing, Grid, Heading, Remark
from psddlogic.checking.reports.output import printable
from psddlogic.columns.column import SECONDS_A_DAY, clock_text
from psddlogic.columns.dates import iso_text
from psddlogic.comparison.charts import CategoryChart, NumberChart
from psddlogic.errors import option, plural

# What fits on a screen, or on a page that a browser opens quickly.
_COLUMNS_IN_TEXT, _PAIRS_IN_TEXT = 30, 5
_COLUMNS_IN_NOTEBOOK, _COLUMNS_IN_MATRIX, _PAIRS_IN_PAGE = 12, 30, 10
_NAME_WIDTH = 40
_CHARTS = "comparison/charts.html"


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


@dataclass
class ComparisonResult(Content):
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

    def __post_init__(self) -> None:
        self.title = f"Comparison of {self.synthetic} with {self.real}"

    def for_text(self, complete: bool) -> Iterator[str | Grid]:
        """The headlines, the columns, and the pairs with the largest gaps."""
        shown = self.columns if complete else [self.columns[place] for place in self._farthest(_COLUMNS_IN_TEXT)]
        yield f"Compared {self.synthetic} with {self.real}."
        yield from self._headlines()
        header = "Column", "Kind", "Distance", "Real mean", "Synthetic mean", "Real missing", "Synthetic missing"
        yield from ("", Grid(header, map(_column_cells, shown), numbers=range(2, 7)))
        if len(shown) < len(self.columns):
            rest = plural(len(self.columns) - len(shown), "closer column")
            yield f"... and {rest}; {option('.columns', 'json', 'html')} has them all."
        if self.pairs:
            yield from ("", self._largest_gaps(None if complete else _PAIRS_IN_TEXT, _NAME_WIDTH))
        if self.left_out:
            yield from ("", *self._notes())

    def for_page(self, whole: bool) -> Iterator[Block]:
        """The headlines, a chart of each column, and matrices of the pairs."""
        text = {"figure": _figure, "percent": _percent, "value": _value}
        yield from self._headlines()
        yield from map(Remark, self._notes())
        n_columns = len(self.columns)
        places = self._farthest(n_columns if whole else _COLUMNS_IN_NOTEBOOK)
        which = f": the {len(places)} of {n_columns} that differ most" if len(places) < n_columns else ""
        yield Heading(f"Columns{which}")
        yield (
            "The distance is Kolmogorov and Smirnov's for numbers and dates, and total variation for categories. "
            "It is 0 for equal distributions."
        )
        charted = [(self.columns[place], self.charts[place]) for place in places]
        yield Drawing(_CHARTS, "columns", {"charted": charted, "text": text})
        if not self.pairs:
            return
        pairs = {(pair.first, pair.second): pair for pair in self.pairs}
        troubled = list(dict.fromkeys(name for pair in pairs for name in pair))[:_COLUMNS_IN_MATRIX]
        names = [column.column for column in self.columns if column.column in troubled]
        which = f" of the {len(names)} columns with the largest gaps" if len(names) < n_columns else ""
        yield Heading(f"Pairs{which}")
        yield (
            "Association is Cramér's V, from 0 for independent columns (no colour) to 1 where one determines the "
            "other (full colour)."
        )
        cells = [(y, x, pairs[names[x], second]) for y, second in enumerate(names) for x in range(y)]
        yield Drawing(_CHARTS, "pairs", {"names": names, "cells": cells, "text": text})
        yield self._largest_gaps(_PAIRS_IN_PAGE, 200)

    def for_json(self) -> dict[str, Any]:
        """Every figure."""
        totals = {key: getattr(self, key) for key in ("n_real", "n_synthetic", "copied", "repeated", "left_out")}
        columns, pairs = list(map(_column_record, self.columns)), [pair._asdict() for pair in self.pairs]
        return totals | {"columns": columns, "pairs": pairs}

    def for_csv(self) -> Grid:
        """The figures of each column."""
        return Grid(ColumnResult._fields, (list(_column_record(column).values()) for column in self.columns))

    def _headlines(self) -> Iterator[str]:
        yield (
            f"{plural(self.n_synthetic, 'synthetic row')}, {plural(self.n_real, 'real row')}, "
            f"{plural(len(self.columns), 'column')}."
        )
        columns = [(column.distance, _name(column.column)) for column in self.columns]
        pairs = [(pair.distance, f"{_name(pair.first)} and {_name(pair.second)}") for pair in self.pairs]
        for subject, distances in ("columns", columns), ("pairs", pairs):
            known = [(distance, name) for distance, name in distances if not math.isnan(distance)]
            if known:
                most, name = max(known, key=lambda item: item[0])
                mean = sum(distance for distance, _ in known) / len(known)
                where = f" ({name})" if most else ""
                yield f"Distance of {subject}, from 0 to 1: {mean:.3f} on average, at most {most:.3f}{where}."
        yield (
            f"Copies: {_percent(self.copied)} of synthetic rows equal a real row; "
            f"{_percent(self.repeated)} of real rows equal another."
        )

    def _notes(self) -> list[str]:
        """A sentence for each reason why columns were left out."""
        groups: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            groups.setdefault(reason, []).append(repr(name[:_NAME_WIDTH]))
        return [f"Left out {', '.join(names)}: {reason}." for reason, names in groups.items()]

    def _largest_gaps(self, most: int | None, name_width: int) -> Grid:
        rows = [
            (f"{printable(first, name_width)} and {printable(second, name_width)}", *map(_figure, figures))
            for first, second, *figures in self.pairs[:most]
        ]
        return Grid(("Largest gaps in association", "Real", "Synthetic", "Gap", "Distance"), rows, numbers=range(1, 5))

    def _farthest(self, most: int) -> list[int]:
        """The positions, in order, of the columns that differ most. One that has lost all its values is among them."""
        distances = [math.inf if math.isnan(column.distance) else column.distance for column in self.columns]
        return sorted(sorted(range(len(distances)), key=lambda place: -distances[place])[:most])


def _column_record(column: ColumnResult) -> dict[str, Any]:
    """A column's figures. The mean of dates is in ISO form, and one that does not exist is None."""
    record = column._asdict()
    for key in "real_mean", "synthetic_mean":
        if not math.isfinite(record[key]):
            record[key] = None
        elif column.kind == "date":
            record[key] = iso_text(round(record[key]))
    return record


def _column_cells(column: ColumnResult) -> tuple[str, ...]:
    means = (_value(mean, column.kind) for mean in (column.real_mean, column.synthetic_mean))
    missing = map(_percent, (column.real_missing, column.synthetic_missing))
    return _name(column.column), column.kind, _figure(column.distance), *means, *missing


def _name(name: str) -> str:
    return printable(name, _NAME_WIDTH)


def _figure(number: float) -> str:
    return "-" if math.isnan(number) else f"{number:.3f}"


def _percent(share: float) -> str:
    """A share in two or three digits, which is 0% or 100% only if it is exactly that."""
    if 0 < share < 1e-6 or 0.999 < share < 1:
        return "under 0.0001%" if share < 0.5 else "over 99.9%"
    return f"{100 * share:.{3 if share >= 0.1 else 2}g}%"


def _value(number: float, kind: str) -> str:
    """A number in four digits or as a whole, or a date's day."""
    if math.isnan(number):
        return "-"
    if kind in ("time", "duration") and math.isfinite(number):
        return clock_text(round(number))
    if kind == "date" and math.isfinite(number):
        return iso_text(number - number % SECONDS_A_DAY)
    return f"{number:.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"
