"""Finding the few columns of which another is nearly a sum, each with a factor."""

from __future__ import annotations

import math

import numpy as np

from psddlogic.arrays import Floats

LEAST_ROWS = 30  # Fewer may fit a sum by chance.
_MOST_TERMS = 4
_TERM_COST = 0.25  # The logarithm of the factor by which a further term must narrow the residuals.


def spread_of(residuals: Floats) -> float:
    """The width of the middle four fifths of some numbers."""
    low, high = np.quantile(residuals, [0.1, 0.9])
    return float(high - low)


def closest_sum(target: Floats, others: Floats) -> dict[int, float]:
    """The factors of the few lines of `others` that leave the target's residuals narrowest, by forward selection."""
    target, is_known = target - np.median(target), np.isfinite(others)
    known = np.where(is_known, others, 0)
    means = known.sum(axis=1, keepdims=True) / np.maximum(is_known.sum(axis=1, keepdims=True), 1)
    centred = np.where(is_known, known - means, 0)
    scales = np.abs(centred).max(axis=1) + 1e-300
    centred, floor = centred / scales[:, None], 1e-9 * np.abs(target).mean() + 1e-300
    best, best_score, chosen = dict[int, float](), math.log(spread_of(target) + floor) - _TERM_COST, list[int]()
    rows, residuals, rest = np.arange(len(target)), target - target.mean(), centred
    for _ in range(min(_MOST_TERMS, len(others))):
        gains = np.abs(rest @ residuals) / (np.linalg.norm(rest, axis=1) + 1e-9)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        if len(rows := rows[is_known[chosen[-1], rows]]) < LEAST_ROWS:
            break
        design = np.column_stack([*centred[chosen][:, rows], np.ones(len(rows))])
        inverse = np.linalg.pinv(design)
        residuals = target[rows] - design @ (inverse @ target[rows])
        rest = (centred[:, rows] - centred[:, rows] @ inverse.T @ design.T) * is_known[:, rows]
        # The factors come from the rows that fit best, so that a few exceptions do not tilt an exact relation.
        factors = inverse @ target[rows]
        for _ in range(3):
            errors = np.abs(target[rows] - design @ factors)
            is_near = errors <= np.quantile(errors, 0.8)
            factors = np.linalg.lstsq(design[is_near], target[rows][is_near])[0]
        factors = factors[:-1] / scales[chosen]
        for tried, allowance in ((factors, 0), (np.round(factors), 0.1)):
            spread = spread_of(target[rows] - tried @ others[chosen][:, rows])
            score = math.log(spread + floor) + _TERM_COST * np.count_nonzero(tried) - allowance
            if score < best_score:
                best, best_score = (
                    {at: factor for at, factor in zip(chosen, tried.tolist(), strict=True) if factor},
                    score,
                )
    return best
