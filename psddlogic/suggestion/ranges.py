"""The signs and bounds of a numeric column."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.columns.column import Column
from psddlogic.logic.parser import parse_formula
from psddlogic.logic.text import quote_name
from psddlogic.suggestion.candidate import CandidateRule
from psddlogic.suggestion.features import short_name

LEAST_EVIDENCE = math.log(100)  # A corrected p-value of 1%.
_BOUNDS_TRIED = 12
_YEARS = (1900, 2100)  # Whole numbers in here are probably years, and later rows will have later ones.


class Edge(NamedTuple):
    """How rows lie round a bound. The window reaches from the bound to the nearest 2% of the rows that obey it."""

    inside: int  # In the window.
    close: int  # In its nearer half.
    beyond: int  # In its mirror image across the bound.

    @classmethod
    def of(cls, margins: Floats, step: float = 0) -> Edge:
        """From each row's distance to the bound, which is negative if the row breaks it. Some row must obey."""
        obeying = margins[margins >= 0]
        rank = min(max(30, len(obeying) // 50), len(obeying) // 2)
        width = np.partition(obeying, rank)[rank] + step / 4
        beyond = (margins < 0) & (margins >= -max(width, 1.25 * step))
        return cls(int((obeying <= width).sum()), int((obeying <= width / 2).sum()), int(beyond.sum()))

    @property
    def is_crossed(self) -> bool:
        """Whether the exceptions are a tail that goes on, rather than strays."""
        return self.beyond > self.inside / 30

    @property
    def is_dense(self) -> bool:
        """Whether the rows stop without thinning out. Evenly spread ones have half of the window's in each half."""
        return not self.is_crossed and self.close >= 0.35 * self.inside


class _Bound(NamedTuple):
    number: float
    evidence: float
    strict: bool = False


def surprise(failures: int, n: int, chance: float) -> float:
    """Chernoff's bound, in nats, on so few failures in `n` trials that each fail with probability `chance`."""
    if failures >= n * chance:
        return 0.0
    held = (n - failures) * math.log((1 - failures / n) / (1 - chance))
    return held + (failures and failures * math.log(failures / n / chance))


def range_rule(column: Column, numbers: Floats, tolerance: float, n_columns: int) -> CandidateRule | None:
    """The column's sign or the bounds at which its numbers stop abruptly, if it has either."""
    assert column.density is not None
    step, known = column.density.step, np.sort(numbers[np.isfinite(numbers)])
    if column.scale != "number" or not len(known) or known[0] == known[-1]:
        return None
    allowed, penalty = int(min(tolerance, 0.25) * len(known)), math.log(_BOUNDS_TRIED * n_columns)
    low = _dense_bound(known, step, allowed, penalty) or _sign(known, step, allowed, penalty)
    allowed -= int((known <= low.number if low.strict else known < low.number).sum()) if low else 0
    high = _dense_bound(-known[::-1], step, allowed, penalty) or _sign(-known[::-1], step, allowed, penalty)
    if high and step == 1 and _YEARS[0] <= np.median(known) <= _YEARS[1] and -high.number <= _YEARS[1]:
        high = None
    name, broken, texts = quote_name(column.name), np.zeros(len(numbers), np.bool_), []
    for bound, sign, relation in ((low, 1, ">"), (high, -1, "<")):
        if bound:
            broken |= sign * numbers <= bound.number if bound.strict else sign * numbers < bound.number
            texts.append(f"{name} {relation}{'' if bound.strict else '='} {sign * bound.number + 0.0:.15g}")
    if not texts:
        return None
    if low and high and -high.number - low.number <= 100 and not (known % 1).any():
        texts.insert(0, f"integer({name})")  # A scale, such as a rating or a month.
    evidence = max(bound.evidence for bound in (low, high) if bound)
    formula, applies = parse_formula(" and ".join(texts)), int((~np.isnan(numbers)).sum())
    return CandidateRule(formula, "range", short_name(column.name, "range"), applies, np.flatnonzero(broken), evidence)


def _dense_bound(ascending: Floats, step: float, allowed: int, penalty: float) -> _Bound | None:
    """A round lower bound that the numbers reach densely."""
    after_strays = int(np.diff(ascending[: allowed + 1], prepend=ascending[0]).argmax())
    for start in dict.fromkeys((after_strays, 0)):
        least = float(ascending[start])
        spread = ascending[-1 - allowed] - least
        # One value in nearly all rows, such as 0, is no reason to call the others strays.
        if spread <= 0 or (start and least - ascending[start - 1] <= step * 1.5):
            continue
        unit = 10.0 ** math.floor(math.log10(spread))
        coarse, fine = (float(f"{math.floor(least / own + 1e-6) * own:.15g}") for own in (unit, unit / 10))
        is_round = float(f"{least:.2g}") == least or (least % 1 == 0 and spread <= 366)  # As 255 and 365 are.
        is_met = is_round and (ascending == least).sum() >= 20
        for bound in [least] if is_met else [coarse] if start else [coarse, fine]:
            edge = Edge.of(ascending - bound, step)
            # A smooth tail would have about as many rows beyond the bound as close to it.
            evidence = surprise(edge.beyond, edge.close + edge.beyond, 0.5) - penalty
            # Some number of two digits is always next to the least value, so such a bound needs more rows.
            needed = LEAST_EVIDENCE * (1 if is_met or bound == coarse else 4)
            if edge.is_dense and evidence >= needed and (ascending < bound).sum() <= allowed:
                return _Bound(bound, evidence)
    return None


def _sign(ascending: Floats, step: float, allowed: int, penalty: float) -> _Bound | None:
    """Zero as a lower bound. It is strict if the positive numbers keep well away from it."""
    positive = ascending[ascending > 0]
    if (ascending < 0).sum() > allowed or not len(positive):
        return None
    edge = Edge.of(ascending, step)
    evidence = surprise(edge.beyond, edge.inside + edge.beyond, 0.5) - penalty
    if edge.is_crossed or evidence < LEAST_EVIDENCE:
        return None
    is_apart = positive[0] > max(10 * step, positive[min(edge.inside, len(positive) - 1)] / 2)
    return _Bound(0, evidence, bool(is_apart) and len(ascending) - len(positive) <= allowed)
