"""Values that only one real row has, and that the synthetic table shows again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Floats
from psddlogic.comparison.coding import FEW_ROWS, CategoryCoding, Coding, NumberCoding
from psddlogic.comparison.findings import Discrepancy
from psddlogic.comparison.marginals import NEW
from psddlogic.comparison.reading import POOLED
from psddlogic.comparison.wording import quoted, value
from psddlogic.errors import plural

# How near a number must be to show an extreme, as a share of its way back to the others. The farther out it lies, the
# less likely is a new real number near it, so the share grows from 1% for one just isolated enough, to a limit.
_NEAR_BY_ISOLATION, _NEAR_AT_MOST = 0.005, 0.05
_SUSPICIOUS = 3  # With so many rare categories shown, new real rows would seldom lack a new one.
_FEW_VALUES = 20  # Among so few, as in a count of children, new rows hit the same extreme by chance.


class Exposure(NamedTuple):
    """A `kind` of value, "category" or "extreme", of one real row, and the synthetic rows that show it."""

    column: str
    kind: str
    value: str
    rows: int


def count_near_extremes(coding: Coding, codes: Floats) -> NDArray[Any]:
    """How many cells are close to each isolated extreme of the real column."""
    extremes = _isolated_extremes(coding) if isinstance(coding, NumberCoding) else []
    return np.array([np.count_nonzero((low <= codes) & (codes <= high)) for _, low, high in extremes], np.int64)


def _isolated_extremes(coding: NumberCoding) -> list[tuple[float, float, float]]:
    """Each lone number over three times as far from the median as the fifth from its end, with a window round it."""
    real = coding.real
    if real.n < FEW_ROWS or len(real.values) < _FEW_VALUES:
        return []
    median = float(real.quantiles(np.array([0.5]))[0])
    extremes = []
    for *outermost, fifth in real.lowest.tolist(), real.highest[::-1].tolist():
        for number in outermost:
            isolation = abs(number - fifth) / abs(fifth - median) if fifth != median else 0
            reach = min(_NEAR_BY_ISOLATION * isolation, _NEAR_AT_MOST) * abs(number - fifth)
            is_alone = sum(abs(number - other) <= reach for other in outermost) == 1
            if is_alone and isolation > 2:
                extremes.append((number, number - reach, number + reach))
    return extremes


def find_exposures(
    codings: Sequence[Coding], synthetic: Sequence[Any], near_extremes: Sequence[NDArray[Any]], n_real: int
) -> Iterator[Exposure]:
    """Every such value, given the synthetic table's counts. In a short table nearly all values are one row's."""
    if n_real < FEW_ROWS:
        return
    for coding, counts, n_near in zip(codings, synthetic, near_extremes, strict=True):
        if isinstance(coding, CategoryCoding):
            for key in coding.keys:
                if coding.real.counts[key] == 1 and counts.counts[key] and key != POOLED:
                    yield Exposure(coding.name, "category", coding.real.texts[key], counts.counts[key])
        else:
            for (number, _, _), rows in zip(_isolated_extremes(coding), n_near.tolist(), strict=True):
                if rows:
                    yield Exposure(coding.name, "extreme", value(number, coding.kind), rows)


def exposure_findings(
    exposures: Sequence[Exposure], codings: Sequence[Coding], synthetic: Sequence[Any], n_real: int, n_synthetic: int
) -> Iterator[Discrepancy]:
    """A finding for each column with exposed values, unless new real rows might show them too.

    Those repeat one or two rare categories by chance. If they repeat more, or are many, they also bring new ones.
    """
    marginals = zip(codings, synthetic, strict=True)
    has_new = any(counts.counts[NEW] for coding, counts in marginals if coding.kind == "category")
    is_chance = has_new or len(exposures) * max(1, n_synthetic / n_real) < _SUSPICIOUS
    by_column: dict[str, list[Exposure]] = {}
    for exposure in exposures:
        if exposure.kind == "extreme" or not is_chance:
            by_column.setdefault(exposure.column, []).append(exposure)
    for name, exposed in by_column.items():
        others = f" (and likewise {plural(len(exposed) - 1, 'more value')})" if len(exposed) > 1 else ""
        size = sum(exposure.rows for exposure in exposed) / n_synthetic
        yield Discrepancy(f"rare {exposed[0].kind}", (name,), size, most_shown(exposed) + others)


def most_shown(exposures: Sequence[Exposure]) -> str:
    """The value that most synthetic rows show, in words."""
    name, kind, text, rows = max(exposures, key=lambda exposure: exposure.rows)
    what = quoted(text) if kind == "category" else f"about {text}, far from the usual values,"
    return f"{quoted(name)} is {what} in just one real row, and again in {plural(rows, 'synthetic row')}"
