"""Charts of marginals and searches, drawn by Matplotlib."""

from __future__ import annotations

import io

import matplotlib
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from psddlogic.pictures.picture import Picture, label

MAX_BARS = 60  # About as many as fit one page with legible labels.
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
    title = "Marginal probabilities" + (f" given {label(given)}" if given else "")
    if len(marginals) > MAX_BARS:
        title += f": the {MAX_BARS} largest of {len(marginals):,}"
        marginals = marginals.nlargest(MAX_BARS)
    figure = Figure(figsize=(5.5, 0.6 + 0.22 * len(marginals)))
    axes, places = figure.subplots(), range(len(marginals))
    axes.bar_label(axes.barh(places, marginals.to_numpy(), color=_BLUE), fmt="{:.3f}", padding=3, fontsize=8)
    axes.set_yticks(places, [label(name) for name in marginals.index], parse_math=False, usetex=False)
    axes.set_title(title, parse_math=False, usetex=False, loc="left")
    axes.set(xlim=(0, 1), ylim=(len(marginals) - 0.4, -0.6))
    axes.spines[["top", "right"]].set_visible(False)
    return Chart._of(_figure=figure)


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
