"""A comparison as terminal text, JSON and HTML."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import Any

from psddlogic.checking.reports.output import printable, render_page
from psddlogic.columns.column import SECONDS_A_DAY
from psddlogic.columns.dates import iso_text
from psddlogic.comparison.result import ColumnResult, ComparisonResult, PairResult
from psddlogic.errors import plural

# What fits on a screen, or on a page that a browser opens quickly.
_COLUMNS_IN_TEXT, _PAIRS_IN_TEXT = 30, 5
_COLUMNS_IN_NOTEBOOK, _COLUMNS_IN_MATRIX, _PAIRS_IN_PAGE = 12, 30, 10
_NAME_WIDTH = 40


def text(result: ComparisonResult, complete: str = ".columns") -> str:
    """The headlines, the columns, and the pairs with the largest gaps. `complete` names the way to see every column."""
    shown = [result.columns[place] for place in _farthest(result, _COLUMNS_IN_TEXT)]
    header = "Column", "Kind", "Distance", "Real mean", "Synthetic mean", "Real missing", "Synthetic missing"
    lines = [f"Compared {result.synthetic} with {result.real}.", *headlines(result), ""]
    lines += _aligned([header, *map(_column_cells, shown)], 2)
    if rest := len(result.columns) - len(shown):
        lines.append(f"... and {plural(rest, 'closer column')}; {complete} has them all.")
    if result.pairs:
        pairs = [
            (f"{_name(first)} and {_name(second)}", *map(_figure, figures))
            for first, second, *figures in result.pairs[:_PAIRS_IN_TEXT]
        ]
        lines += ["", *_aligned([("Largest gaps in association", "Real", "Synthetic", "Gap", "Distance"), *pairs], 1)]
    if result.left_out:
        lines += ["", *notes(result)]
    return "\n".join(map(printable, lines))


def headlines(result: ComparisonResult) -> list[str]:
    """The sentences that sum a comparison up."""
    lines = [
        f"{plural(result.n_synthetic, 'synthetic row')}, {plural(result.n_real, 'real row')}, "
        f"{plural(len(result.columns), 'column')}."
    ]
    named = [(own.distance, _name(own.column)) for own in result.columns]
    paired = [(own.distance, f"{_name(own.first)} and {_name(own.second)}") for own in result.pairs]
    for subject, found in ("columns", named), ("pairs", paired):
        if known := [(distance, name) for distance, name in found if not math.isnan(distance)]:
            most, name = max(known, key=lambda item: item[0])
            mean = sum(distance for distance, _ in known) / len(known)
            where = f" ({name})" if most else ""
            lines.append(f"Distance of {subject}, from 0 to 1: {mean:.3f} on average, at most {most:.3f}{where}.")
    lines.append(
        f"Copies: {_percent(result.copied)} of synthetic rows equal a real row; "
        f"{_percent(result.repeated)} of real rows equal another."
    )
    return lines


def notes(result: ComparisonResult) -> list[str]:
    """A sentence for each reason why columns were left out."""
    groups: dict[str, list[str]] = {}
    for name, reason in result.left_out.items():
        groups.setdefault(reason, []).append(repr(name[:_NAME_WIDTH]))
    return [f"Left out {', '.join(names)}: {reason}." for reason, names in groups.items()]


def as_json(result: ComparisonResult) -> str:
    """Every figure. The mean of dates is in ISO form, and a figure that does not exist is null."""

    def record(figures: ColumnResult | PairResult) -> dict[str, Any]:
        fields = figures._asdict()
        fields = {key: None if isinstance(v, float) and not math.isfinite(v) else v for key, v in fields.items()}
        if fields.get("kind") == "date":
            means = ("real_mean", "synthetic_mean")
            fields |= {key: iso_text(round(fields[key])) for key in means if fields[key] is not None}
        return fields

    whole = {key: getattr(result, key) for key in ("n_real", "n_synthetic", "copied", "repeated", "left_out")}
    return json.dumps(whole | {"columns": list(map(record, result.columns)), "pairs": list(map(record, result.pairs))})


def page(result: ComparisonResult, whole: bool) -> str:
    """The comparison as a whole page, or as a shorter fragment for a notebook."""
    charted = _farthest(result, len(result.columns) if whole else _COLUMNS_IN_NOTEBOOK)
    pairs = {(pair.first, pair.second): pair for pair in result.pairs}
    troubled = list(dict.fromkeys(name for pair in pairs for name in pair))[:_COLUMNS_IN_MATRIX]
    names = [own.column for own in result.columns if own.column in troubled]
    return render_page(
        "comparison/comparison.html",
        {"figure": _figure, "percent": _percent, "value": _value, "known": math.isfinite},
        result=result,
        whole=whole,
        headlines=headlines(result),
        notes=notes(result),
        charted=[(result.columns[place], result.charts[place]) for place in charted],
        names=names,
        cells=[(y, x, pairs[names[x], second]) for y, second in enumerate(names) for x in range(y)],
        largest=result.pairs[:_PAIRS_IN_PAGE],
    )


def _farthest(result: ComparisonResult, most: int) -> list[int]:
    """The positions, in order, of the columns that differ most. One that has lost all its values is among them."""
    distances = [math.inf if math.isnan(own.distance) else own.distance for own in result.columns]
    return sorted(sorted(range(len(distances)), key=lambda place: -distances[place])[:most])


def _column_cells(own: ColumnResult) -> tuple[str, ...]:
    means = (_value(mean, own.kind) for mean in (own.real_mean, own.synthetic_mean))
    missing = map(_percent, (own.real_missing, own.synthetic_missing))
    return _name(own.column), own.kind, _figure(own.distance), *means, *missing


def _aligned(rows: Sequence[Sequence[str]], n_texts: int) -> list[str]:
    """Lines of a table, whose first columns hold text and the others numbers."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    formats = [f"{{:{'<' if place < n_texts else '>'}{width}}}" for place, width in enumerate(widths)]
    return ["  ".join(formats).format(*row) for row in rows]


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
    if kind == "date" and math.isfinite(number):
        return iso_text(number - number % SECONDS_A_DAY)
    return f"{number:.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"
