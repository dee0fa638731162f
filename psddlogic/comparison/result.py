"""What a comparison found, as figures and in words."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from psddlogic.checking.reports.content import Block, Content, Drawing, Grid, Heading, Remark
from psddlogic.checking.reports.output import printable
from psddlogic.columns.dates import iso_text
from psddlogic.comparison.charts import CategoryChart, NumberChart, PairChart
from psddlogic.comparison.detection import FEWEST_ROWS, Detection
from psddlogic.comparison.exposure import Exposure, most_shown
from psddlogic.comparison.findings import Discrepancy
from psddlogic.comparison.nearness import Closer
from psddlogic.comparison.wording import NAME_WIDTH, ONLY_REAL, figure, percent, quoted, sentence, value
from psddlogic.errors import listing, option, plural

# What fits on a screen, or on a page that a browser opens quickly.
_COLUMNS_IN_TEXT, _PAIRS_IN_TEXT = 30, 5
_COLUMNS_IN_NOTEBOOK, _COLUMNS_IN_MATRIX, _PAIRS_IN_PAGE = 12, 30, 10
_FINDINGS_IN_TEXT, _FINDINGS_IN_PAGE, _PAIRS_IN_NOTEBOOK = 6, 10, 2
_SMALL, _SMALL_DETECTION = 0.1, 0.3  # Sizes of findings. The second is an AUC of 0.65.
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
    """Two columns' association in each table, the gap between those, and the distance between the tables.

    That is the distance of their joint shares, or for like columns that of their `difference` if it is larger.
    """

    first: str
    second: str
    real: float
    synthetic: float
    gap: float
    distance: float
    difference: float


@dataclass
class ComparisonResult(Content):
    """The figures of a comparison, with a chart for each column. `left_out` gives the reason for each other column.

    `leaks` and `differences` are the findings, worst first. `pooled` names the columns with OTHER for rare values.
    """

    real: str
    synthetic: str
    n_real: int
    n_synthetic: int
    copied: float
    repeated: float
    left_out: dict[str, str]
    n_holdout: int | None = None
    detection: Detection | None = None
    closer: Closer | None = None
    columns: list[ColumnResult] = field(default_factory=list)
    charts: list[NumberChart | CategoryChart] = field(default_factory=list)
    calendars: dict[str, tuple[CategoryChart, NumberChart | None]] = field(default_factory=dict)
    pairs: list[PairResult] = field(default_factory=list)
    pair_charts: list[PairChart] = field(default_factory=list)
    leaks: list[Discrepancy] = field(default_factory=list)
    differences: list[Discrepancy] = field(default_factory=list)
    exposed: list[Exposure] = field(default_factory=list)
    pooled: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.title = f"Comparison of {self.synthetic} with {self.real}"

    @property
    def findings(self) -> list[Discrepancy]:
        """What gives real rows away, and then what differs."""
        return self.leaks + self.differences

    @property
    def summary(self) -> str:
        """The verdict in one sentence, with the worst leak and the worst difference."""
        clauses = [
            f"{'gives' if leak.size > 0.5 else 'may give'} real data away: {leak.text}" for leak in self.leaks[:1]
        ]
        if self.differences:
            is_close = all(
                finding.size < (_SMALL_DETECTION if finding.kind == "detection" else _SMALL)
                for finding in self.differences
            )
            verdict = "is close to the real one, though" if is_close else "differs clearly from the real one:"
            clauses.append(f"{verdict} {self.differences[0].text}")
        if clauses:
            return f"The synthetic table {'; and it '.join(clauses)}."
        if min(self.n_real, self.n_synthetic) < FEWEST_ROWS:
            return "The tables differ by no more than chance, but with so few rows only a gross fault would show."
        aside = f"; note only that {most_shown(self.exposed)}, as may happen in new real rows" if self.exposed else ""
        if absent := [quoted(name) for name, reason in self.left_out.items() if reason == ONLY_REAL]:
            return f"The synthetic table lacks {listing(absent)}, but its other columns are like the real ones{aside}."
        return f"All is well: the differences between the tables are within chance or too small to matter{aside}."

    def for_text(self, complete: bool) -> Iterator[str | Grid]:
        """The verdict, the findings, the headlines, the columns, and the pairs with the largest gaps."""
        shown = self.columns if complete else [self.columns[place] for place in self._farthest(_COLUMNS_IN_TEXT)]
        yield self.summary
        if len(self.findings) > 1:
            listed = self.findings if complete else self._varied_findings(_FINDINGS_IN_TEXT)
            yield from ("", *(f"- {sentence(finding.text)}" for finding in listed))
            if len(listed) < len(self.findings):
                rest = plural(len(self.findings) - len(listed), "more finding")
                yield f"... and {rest}; {option('.findings', 'json')} has them all."
        yield from ("", f"Compared {self.synthetic} with {self.real}.")
        yield from self._headlines()
        header = "Column", "Kind", "Distance", "Real mean", "Synthetic mean", "Real missing", "Synthetic missing"
        yield from ("", Grid(header, map(_column_cells, shown), numbers=range(2, 7)))
        if len(shown) < len(self.columns):
            rest = plural(len(self.columns) - len(shown), "closer column")
            yield f"... and {rest}; {option('.columns', 'json', 'html')} has them all."
        if self.pairs:
            yield from ("", self._largest_gaps(None if complete else _PAIRS_IN_TEXT, NAME_WIDTH))
        if notes := self._notes():
            yield from ("", *notes)

    def for_page(self, whole: bool) -> Iterator[Block]:
        """The verdict, the findings, the worst pairs, a chart of each column, and matrices of the pairs."""
        text = {"figure": figure, "percent": percent, "value": value, "sentence": sentence}
        yield Remark(self.summary) if self.findings else self.summary
        if len(self.findings) > 1:
            listed = self._varied_findings(_FINDINGS_IN_PAGE if whole else _FINDINGS_IN_TEXT)
            which = f": {len(listed)} of {len(self.findings):,}" if len(listed) < len(self.findings) else ""
            yield Grid((f"Findings{which}",), [(sentence(finding.text),) for finding in listed])
        yield Heading("Figures")
        yield from (*self._headlines(), *self._notes())
        if self.pair_charts:
            yield Heading("The pairs that differ most")
            yield "The deeper a cell's colour, the more rows it has. Numbers are cut at the real table's tenths."
            pictured = self.pair_charts if whole else self.pair_charts[:_PAIRS_IN_NOTEBOOK]
            yield Drawing(_CHARTS, "worst_pairs", {"charted": pictured, "text": text})
        n_columns = len(self.columns)
        places = self._farthest(n_columns if whole else _COLUMNS_IN_NOTEBOOK)
        which = f": the {len(places)} of {n_columns} that differ most" if len(places) < n_columns else ""
        yield Heading(f"Columns{which}")
        yield (
            "The distance is Kolmogorov and Smirnov's for numbers and dates, and total variation for categories. "
            "It is 0 for equal distributions."
        )
        charted = [(self.columns[place], self.charts[place]) for place in places]
        yield Drawing(_CHARTS, "columns", {"charted": charted, "calendars": self.calendars, "text": text})
        if not self.pairs:
            return
        pairs = {(pair.first, pair.second): pair for pair in self.pairs}
        troubled = list(dict.fromkeys(name for pair in pairs for name in pair))[:_COLUMNS_IN_MATRIX]
        names = [column.column for column in self.columns if column.column in troubled]
        which = f" of the {len(names)} columns with the largest gaps" if len(names) < n_columns else ""
        yield Heading(f"Association{which}")
        yield (
            "Association is Cramér's V, from 0 for independent columns (no colour) to 1 where one determines the "
            "other (full colour)."
        )
        cells = [(y, x, pairs[names[x], second]) for y, second in enumerate(names) for x in range(y)]
        yield Drawing(_CHARTS, "pairs", {"names": names, "cells": cells, "text": text})
        yield self._largest_gaps(_PAIRS_IN_PAGE, 200)

    def for_json(self) -> dict[str, Any]:
        """Every figure."""
        keys = "summary", "n_real", "n_synthetic", "n_holdout", "copied", "repeated", "left_out"
        totals = {key: getattr(self, key) for key in keys}
        totals["detection"] = self.detection.auc if self.detection else None
        totals["closer"] = self.closer.share if self.closer else None
        totals["findings"] = [finding._replace(text=sentence(finding.text))._asdict() for finding in self.findings]
        totals["exposed"] = [exposure._asdict() for exposure in self.exposed]
        columns, pairs = list(map(_column_record, self.columns)), [pair._asdict() for pair in self.pairs]
        return totals | {"columns": columns, "pairs": pairs}

    def for_csv(self) -> Grid:
        """The figures of each column."""
        return Grid(ColumnResult._fields, (list(_column_record(column).values()) for column in self.columns))

    def _headlines(self) -> Iterator[str]:
        held_out = f"{plural(self.n_holdout, 'held-out row')}, " if self.n_holdout else ""
        yield (
            f"{plural(self.n_synthetic, 'synthetic row')}, {plural(self.n_real, 'real row')}, {held_out}"
            f"{plural(len(self.columns), 'column')}."
        )
        if self.detection:
            yield (
                f"Detection: boosted trees tell synthetic from {'held-out' if self.n_holdout else 'real'} rows with an "
                f"AUC of {self.detection.auc:.2f}; 0.5 is ideal, and chance gives up to "
                f"{0.5 + self.detection.margin:.2f}."
            )
        else:
            yield f"Detection: not measured, as it needs {FEWEST_ROWS} rows of each table."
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
            f"Copies: {percent(self.copied)} of synthetic rows equal a real row; "
            f"{percent(self.repeated)} of real rows equal another."
        )
        if self.closer:
            yield (
                f"Closer: {self.closer.share:.0%} of synthetic rows are nearer to a real row than to a held-out one; "
                f"50% is ideal, and chance gives up to {min(1, 0.5 + self.closer.margin):.0%}."
            )
        if self.exposed:
            names = listing(map(quoted, dict.fromkeys(exposure.column for exposure in self.exposed)), 3)
            is_chance = not any(leak.kind.startswith("rare") for leak in self.leaks)
            yield (
                f"Rare values: the synthetic table has {plural(len(self.exposed), 'value')} of a single real row, in "
                f"{names}{', as new real rows might too' * is_chance}; see {option('.exposed', 'json')}."
            )

    def _varied_findings(self, most: int) -> list[Discrepancy]:
        """The worst findings, preferring the first of each kind, and then those that name new columns."""
        kinds, columns, priorities = set[tuple[str, int]](), set[str](), []
        for finding in self.findings:
            kind = finding.kind, len(finding.columns)
            priorities.append(
                0 if kind not in kinds else 2 if columns & set(finding.columns) or finding in self.leaks else 1
            )
            kinds.add(kind)
            columns.update(finding.columns)
        chosen = sorted(np.argsort(priorities, kind="stable")[:most])
        findings = self.findings
        return [findings[place] for place in chosen]

    def _notes(self) -> list[str]:
        """A sentence for each reason why columns were left out, and one on pooled categories."""
        groups: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            groups.setdefault(reason, []).append(repr(name[:NAME_WIDTH]))
        notes = [f"Left out {', '.join(names)}: {reason}." for reason, names in groups.items()]
        if self.pooled:
            notes.append(f"OTHER is taken to stand for the rare categories of {listing(map(quoted, self.pooled))}.")
        return notes

    def _largest_gaps(self, most: int | None, name_width: int) -> Grid:
        rows = [
            (f"{printable(first, name_width)} and {printable(second, name_width)}", *map(figure, figures))
            for first, second, *figures, _ in self.pairs[:most]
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
    means = (value(mean, column.kind) for mean in (column.real_mean, column.synthetic_mean))
    missing = map(percent, (column.real_missing, column.synthetic_missing))
    return _name(column.column), column.kind, figure(column.distance), *means, *missing


def _name(name: str) -> str:
    return printable(name, NAME_WIDTH)
