"""What a synthetic table gets wrong about two columns: their difference, their equality, or one given the other."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Floats
from psddlogic.comparison.coding import CategoryCoding, Coding, NumberCoding
from psddlogic.comparison.findings import LEAST_SIZE, Discrepancy, Shares, evidence, number_findings
from psddlogic.comparison.marginals import NumberCounts
from psddlogic.comparison.wording import at_least, below, both_shares, quoted

_SCREENED_ROWS = 1000  # Enough to tell whether two columns are alike.
_CLOSE = 0.7  # The most that a difference spreads, beside either column. Independent ones have 1.4 or more.
_OFTEN_EQUAL = 0.1  # The least share of equal cells beyond that of independent columns.


class Statements(NamedTuple):
    """Things to say of a column. Each has a row of `levels` with 1 where it holds. The first level is "empty"."""

    texts: list[str]
    levels: Floats


class Side(NamedTuple):
    """One column of a pair: its coding, the statements about its values, and its codes in each table's sample."""

    coding: Coding
    statements: Statements
    real: Floats
    synthetic: Floats


class ColumnDifference(NamedTuple):
    """The distribution in each table of the first of two `columns` minus the second."""

    columns: tuple[str, str]
    scale: str
    real: NumberCounts
    synthetic: NumberCounts


def statements_about(coding: Coding) -> Statements:
    """That a column has each common category, or lies on either side of each of its tenths."""
    levels = np.arange(-1, coding.n_levels)
    holds: list[tuple[str, Any]] = []
    if isinstance(coding, CategoryCoding):
        named = coding.keys[: coding.n_levels - 1]
        holds += [(quoted(coding.real.texts[key]), levels == level) for level, key in enumerate(named)]
    else:
        for level, start in enumerate(coding.starts, 1):
            holds.append((below(start, coding.kind), (levels >= 0) & (levels < level)))
            holds.append((at_least(start, coding.kind), levels >= level))
    matrix = np.array([flags for _, flags in holds], np.float64).reshape(len(holds), len(levels))
    return Statements([f"{quoted(coding.name)} is {text}" for text, _ in holds], matrix)


def difference_of(first: Side, second: Side) -> ColumnDifference | None:
    """The difference of two like columns: dates, times, or numbers that in the real table are close or often equal."""
    kind = first.coding.kind
    if not isinstance(first.coding, NumberCoding) or kind != second.coding.kind:
        return None
    left, right = _both_known(first.real, second.real)
    if not len(left):
        return None
    with np.errstate(all="ignore"):
        left, right = left[:_SCREENED_ROWS], right[:_SCREENED_ROWS]
        is_close = _spread(left - right) < _CLOSE * min(_spread(left), _spread(right))
        if kind == "number" and not is_close and not _are_often_equal(left, right):
            return None
        if np.mean(left < right) > np.mean(left > right):
            first, second = second, first
        # Subtraction leaves rounding errors as large as those of its operands, which would tell equal results apart.
        digits = np.clip(9 - np.log10(np.median(np.abs(left) + np.abs(right)) or 1), 3, 300)
        known = _both_known(first.real, second.real), _both_known(first.synthetic, second.synthetic)
        real, synthetic = (NumberCounts.of((left - right).round(int(digits))) for left, right in known)
    scale = "number" if kind == "number" else "interval"
    return ColumnDifference((first.coding.name, second.coding.name), scale, real, synthetic)


def worst_relation(
    first: Side,
    second: Side,
    tables: tuple[NDArray[Any], NDArray[Any]],
    difference: ColumnDifference | None,
    needed: float,
) -> Discrepancy | None:
    """The one thing to say of a pair, given its real and its synthetic table of counts."""
    plain = list(_equality_findings(first, second, needed))
    if difference:
        plain += number_findings("difference", *difference, needed)
    real, synthetic = (table.astype(np.float64) for table in tables)
    conditional = [
        *_conditional_findings(first, second, real, synthetic, needed),
        *_conditional_findings(second, first, real.T, synthetic.T, needed),
    ]
    findings = plain + sorted(conditional, key=lambda finding: -finding.size)
    # They mostly describe one fault, so the plainest is taken unless it misses most of that.
    largest = max((finding.size for finding in findings), default=0)
    return next((finding for finding in findings if finding.size >= largest / 2), None)


def _both_known(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    known = np.isfinite(first) & np.isfinite(second)
    return first[known], second[known]


def _spread(numbers: Floats) -> float:
    return float(np.abs(numbers - numbers.mean()).mean())


def _are_often_equal(first: Floats, second: Floats) -> bool:
    """Two columns that are mostly 0 are often equal too, but as often when their rows are out of step."""
    excess = np.count_nonzero(first == second) - np.count_nonzero(first[1:] == second[:-1])
    return bool(excess >= max(_OFTEN_EQUAL * len(first), math.sqrt(len(first)), 2))


def _equality_findings(first: Side, second: Side, needed: float) -> Iterator[Discrepancy]:
    if first.coding.kind != second.coding.kind:
        return
    real, synthetic = _both_known(first.real, second.real), _both_known(first.synthetic, second.synthetic)
    if isinstance(first.coding, CategoryCoding) and isinstance(second.coding, CategoryCoding):
        if len(first.coding.ranks.keys() & second.coding.ranks.keys()) <= 2:  # Such as two questions of yes or no.
            return
        recoded = np.array([*(first.coding.ranks.get(key, -1) for key in second.coding.keys), -1], np.float64)
        # Rare categories may be pooled in the synthetic table, and then cannot be told equal or not.
        real, synthetic = (
            (left[left < first.coding.n_common], recoded[right[left < first.coding.n_common].astype(int)])
            for left, right in (real, synthetic)
        )
    if _are_often_equal(*real):
        names = first.coding.name, second.coding.name
        shares = Shares(
            np.sum(real[0] == real[1]), len(real[0]), np.sum(synthetic[0] == synthetic[1]), len(synthetic[0])
        )
        yield from shares.worst("equal", names, lambda _: " equals ".join(map(quoted, names)), needed)


def _conditional_findings(
    given: Side, other: Side, real: Floats, synthetic: Floats, needed: float
) -> Iterator[Discrepancy]:
    """Where `other` is empty, and which values it has, in the rows of which something is `given`."""
    names = given.coding.name, other.coding.name
    if real[:, 0].any() or synthetic[:, 0].any():
        is_empty = np.arange(len(real)) == 0
        texts = [*given.statements.texts, f"{quoted(names[0])} is empty", f"{quoted(names[0])} is filled"]
        conditions = Statements(texts, np.vstack([given.statements.levels, is_empty, ~is_empty]))
        outcome = Statements([f"{quoted(names[1])} is empty"], np.eye(1, real.shape[1]))
        for size, text in _worst_conditional(conditions, outcome, real, synthetic, needed):
            yield Discrepancy("gaps", names, size, text)
    conditions, outcomes = (Statements(side.statements.texts, side.statements.levels[:, 1:]) for side in (given, other))
    filled = min(table[1:, 1:].sum() / table.sum() for table in (real, synthetic))
    for size, text in _worst_conditional(conditions, outcomes, real[1:, 1:], synthetic[1:, 1:], needed):
        if size * filled >= LEAST_SIZE:
            yield Discrepancy("relation", names, size * filled, text)


class _Joint:
    """Counts in one table, with a row for each condition and a column for each outcome."""

    def __init__(self, conditions: Statements, outcomes: Statements, table: Floats) -> None:
        self.n = table.sum()
        self.both = conditions.levels @ table @ outcomes.levels.T
        self.given = (conditions.levels @ table.sum(axis=1))[:, None]
        self.shares = self.both / np.maximum(self.given, 1)
        condition, outcome = self.given / self.n, outcomes.levels @ table.sum(axis=0) / self.n
        self.overall = outcome
        self.covariance = self.both / self.n - condition * outcome
        self.covariance_noise = condition * (1 - condition) * outcome * (1 - outcome) / self.n


def _worst_conditional(
    conditions: Statements, outcomes: Statements, real_table: Floats, synthetic_table: Floats, needed: float
) -> Iterator[tuple[float, str]]:
    """The size and words of the largest difference in an outcome's share under a condition, if any is beyond chance."""
    if not real_table.any() or not synthetic_table.any():
        return
    real, synthetic = _Joint(conditions, outcomes, real_table), _Joint(conditions, outcomes, synthetic_table)
    # The covariance must differ too, or a fault of one column would be found again beside every other.
    shift = np.abs(real.covariance - synthetic.covariance)
    is_candidate = shift**2 / 2 > needed * (real.covariance_noise + synthetic.covariance_noise)
    if not is_candidate.any():
        return
    is_candidate &= evidence(real.both, real.given, synthetic.both, synthetic.given) > needed
    contrast = np.abs(real.shares - synthetic.shares)
    is_candidate &= contrast >= np.abs(real.overall - synthetic.overall)  # Otherwise the fault lies in the other rows.
    moved = np.minimum(shift, contrast * np.minimum(real.given / real.n, synthetic.given / synthetic.n))
    sizes = 2 * moved * is_candidate  # Rows that leave one cell of a two by two table push as many out of another.
    if sizes.max() >= LEAST_SIZE:
        # Of the statements that say nearly as much, the one with the starkest shares is the easiest to see.
        row, column = np.unravel_index((contrast * (sizes >= 0.8 * sizes.max())).argmax(), sizes.shape)
        shares = both_shares(real.shares[row, column], synthetic.shares[row, column])
        yield float(sizes.max()), f"where {conditions.texts[row]}, {outcomes.texts[column]} {shares}"
