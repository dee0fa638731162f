"""A first completion of missing cells: numbers from a Gaussian copula, and other columns by their frequencies.

Numbers that depend closely on each other need it. Started from independent draws, EM would take many rounds.
"""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets, distinct_rows
from psddlogic.learning.chain.features import Coding

_STEPS = 25
_FIT_CELLS, _CHUNK_CELLS = 200_000, 2_000_000  # Rows times squared columns, in a step of EM and in a chunk of draws.


def first_codes(codings: list[Coding], codes: Offsets, rng: np.random.Generator) -> Offsets:
    """The codes, a line for each column, with the missing ones drawn. Rows must be in random order."""
    filled = codes.copy()
    for coding, line in zip(codings, filled, strict=True):
        line[line < 0] = rng.choice(
            len(coding.counts), np.count_nonzero(line < 0), p=coding.counts / coding.counts.sum()
        )
    numbers = [column for column, coding in enumerate(codings) if coding.scales]
    if len(numbers) < 2:
        return filled
    scores = np.array([codings[column].ranks[filled[column]] for column in numbers]).T
    is_missing, size = codes[numbers].T < 0, len(numbers) ** 2
    few, covariance = slice(max(_FIT_CELLS // size, 500)), np.eye(len(numbers))
    for _ in range(_STEPS):
        means, spreads = _posterior(covariance, scores[few], is_missing[few])
        covariance = (means.T @ means + spreads.sum(axis=0) + np.eye(len(numbers))) / (len(means) + 1)
    step = _CHUNK_CELLS // size + 1
    for first in range(0, len(scores), step):
        some = slice(first, first + step)
        means, spreads = _posterior(covariance, scores[some], is_missing[some])
        roots = np.linalg.cholesky(spreads + 1e-9 * np.eye(len(numbers)))
        scores[some] = means + np.einsum("rij,rj->ri", roots, rng.standard_normal(means.shape))
    for column, drawn, rows in zip(numbers, scores.T, is_missing.T, strict=True):
        seen = np.flatnonzero(codings[column].counts > 0.01)
        ranks = codings[column].ranks[seen]
        filled[column, rows] = seen[((ranks[1:] + ranks[:-1]) / 2).searchsorted(drawn[rows])]
    return filled


def _posterior(covariance: Floats, scores: Floats, is_missing: Flags) -> tuple[Floats, Floats]:
    """Each row's mean and covariance given its known scores."""
    firsts, which = distinct_rows(is_missing)
    lacks = is_missing[firsts]
    precision, both = np.linalg.inv(covariance), lacks[:, :, None] & lacks[:, None, :]
    spreads = (np.linalg.inv(np.where(both, precision, np.eye(len(covariance)))) * both)[which]
    known = np.where(is_missing, 0, scores)
    return known - np.einsum("rij,rj->ri", spreads, known @ precision), spreads
