"""Charts of marginals and searches, drawn by Matplotlib."""

from __future__ import annotations

import io
import math
from collections.abc import Sequence
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from psddlogic.arrays import Floats, sum_by
from psddlogic.columns.column import SECONDS_A_DAY, Column
from psddlogic.columns.density import state_means
from psddlogic.models.refining import log_shares_of_parts
from psddlogic.pictures.picture import Picture, label

MAX_BARS = 60  # About as many as fit one page with legible labels.
MAX_PANELS, PANEL_BARS, HISTOGRAM_BARS = 40, 8, 30
_TAIL = 0.002  # A histogram leaves out about this much at each end, so that far values do not squeeze the rest.
_BLUE, _ORANGE = "#3b78c2", "#d9662b"


class Chart(Picture):
    """A picture of a Matplotlib figure."""

    _figure: Figure

    def _render(self, kind: str) -> bytes:
        buffer = io.BytesIO()
        # Text stays text in SVG, and a fixed salt gives its elements the same ids in every run.
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "psddlogic"}):
            self._figure.savefig(buffer, format=kind, dpi=150, bbox_inches="tight")
        return buffer.getvalue()


def marginals_chart(marginals: pd.Series[float], given: str | None) -> Chart:
    """A bar for each marginal, or for the largest if there are many."""
    title = _title(given)
    if len(marginals) > MAX_BARS:
        title += f": the {MAX_BARS} largest of {len(marginals):,}"
        marginals = marginals.nlargest(MAX_BARS)
    figure = Figure(figsize=(5.5, 0.6 + 0.22 * len(marginals)))
    axes = figure.subplots()
    _bars(axes, list(marginals.index), marginals.to_numpy())
    axes.set_title(title, parse_math=False, usetex=False, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    return Chart._of(_figure=figure)


def columns_chart(columns: Sequence[Column], chances: Sequence[Floats], given: str | None) -> Chart:
    """A panel for each column, given its states' probabilities: a histogram of numbers, or the likeliest values."""
    title = _title(given)
    if len(columns) > MAX_PANELS:
        title += f": the first {MAX_PANELS} of {len(columns):,} columns"
    n = min(len(columns), MAX_PANELS)
    across = min(n, 3 if n <= 9 else 4)
    down = math.ceil(n / across)
    figure = Figure(figsize=(3.4 * across, 0.4 + 2.1 * down), layout="constrained")
    figure.suptitle(title, parse_math=False, usetex=False)
    for place, (column, state_chances) in enumerate(zip(columns[:n], chances, strict=False), 1):
        axes = figure.add_subplot(down, across, place)
        note = (_histogram if column.density else _likeliest)(axes, column, state_chances)
        axes.set_title(label(column.name) + note, parse_math=False, usetex=False, loc="left", fontsize=10)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    return Chart._of(_figure=figure)


def _title(given: str | None) -> str:
    return "Marginal probabilities" + (f" given {label(given)}" if given else "")


def _bars(axes: Axes, names: Sequence[str], chances: ArrayLike) -> None:
    """Draw a horizontal bar for each probability, from the top down."""
    places = range(len(names))
    axes.bar_label(axes.barh(places, chances, color=_BLUE), fmt="{:.3f}", padding=3, fontsize=8)
    axes.set_yticks(places, [label(name) for name in names], parse_math=False, usetex=False)
    axes.set(xlim=(0, 1), ylim=(len(names) - 0.4, -0.6))


def _likeliest(axes: Axes, column: Column, chances: Floats) -> str:
    """Draw a bar for each of the likeliest states. Returns a note on the others."""
    shown = np.sort(np.argsort(-chances, kind="stable")[: min(PANEL_BARS, np.count_nonzero(chances))])
    texts = column.labels if column.labels and not column.blank else column.texts
    _bars(axes, [texts[state] for state in shown], chances[shown])
    n_possible = np.count_nonzero(chances)
    return f" ({len(shown)} of {n_possible:,})" if n_possible > len(shown) else ""


def _histogram(axes: Axes, column: Column, chances: Floats) -> str:
    """Draw the probabilities of ranges of one width. Returns a note on blank cells."""
    assert column.density is not None
    spans, step = chances[: len(column.cuts) + 1], column.density.step
    note = f" ({chances[-1]:.1%} blank)" if column.blank else ""
    if not spans.any():
        return note
    first, last = np.searchsorted(np.cumsum(spans) / spans.sum(), [_TAIL, 1 - _TAIL])
    means, numbers = state_means(column), [cut.number for cut in column.cuts]
    low = numbers[first - 1] if first else means[0]
    high = numbers[last] if last < len(numbers) else means[last]
    width = (high - low) / HISTOGRAM_BARS or step or 1.0
    if step:  # Each bar must hold as many of the column's values, or the bars would rise and fall for no reason.
        low, width = (math.ceil(low / step) - 0.5) * step, math.ceil(width / step) * step
    edges = low + width * np.arange(max(1, (high - low) // width + 1) + 1)
    cuts = [column.cut_at(edge, above=False) for edge in edges.tolist()]
    fine = replace(column, cuts=tuple(sorted({*column.cuts, *cuts})))
    parents, log_shares = log_shares_of_parts(column, fine)
    bars = np.cumsum([0, *(cut in cuts for cut in fine.cuts)])
    heights = sum_by(bars, (chances[parents] * np.exp(log_shares))[: len(bars)], len(edges) + 1)[1:-1]
    if column.scale != "number":
        axes.xaxis.set_major_formatter(lambda seconds, _: column.number_text(round(seconds)).replace("T", "\n"))
        unit = SECONDS_A_DAY if high - low > 3 * SECONDS_A_DAY else 1
        axes.set_xticks(np.round(np.linspace(low, high, 3) / unit) * unit)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.stairs(heights, edges, fill=True, color=_BLUE)
    return note


def search_chart(table: pd.DataFrame) -> Chart:
    """Each candidate's BIC against its number of parameters."""
    scored = table[~table["skipped"]]
    best = scored.nlargest(1, "bic")
    figure = Figure(figsize=(6, 4))
    axes = figure.subplots()
    axes.scatter(scored["n_parameters"], scored["bic"], s=18, alpha=0.5, color=_BLUE, label="candidate")
    axes.scatter(best["n_parameters"], best["bic"], s=110, marker="*", color=_ORANGE, label="best")
    axes.set(xlabel="Free parameters", ylabel="BIC (higher is better)")
    axes.set_title(f"{len(scored):,} candidates scored, {len(table) - len(scored):,} skipped", loc="left")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend()
    return Chart._of(_figure=figure)
