"""Guesses at sums and products, from small random sets of rows (RANSAC). The caller tests them on all rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from psddlogic.arrays import Floats, Offsets

Terms: TypeAlias = tuple[tuple[int, int], ...]  # Columns with the signs, 1 or -1, under which they add up to 0.

MOST_TERMS = 12
_SHORT_TRIALS = 300
_LONG_TRIALS = 3000
_SLACK = 1e-6  # Loose enough for 32-bit floats, since a guess decides nothing.


def short_sums(sample: Floats, rng: np.random.Generator) -> list[Terms]:
    """Guesses of the forms a == b and a + b == c among all columns, the most often seen first.

    A sum that holds in some rows holds in a random mixture of them, so one sorted search tries all triples.
    """
    votes: Counter[Terms] = Counter()
    for trial in range(_SHORT_TRIALS):
        # Few rows are more often complete and right. Many tell columns with few values apart.
        rows = sample[rng.integers(len(sample), size=(1, 2, 4, 8, 16)[trial % 5])]
        mixed = rng.uniform(1, 2, len(rows)) @ rows
        usable = np.flatnonzero(np.isfinite(mixed) & (mixed != 0))
        if len(usable) < 2:
            continue
        usable = usable[np.argsort(mixed[usable])]
        own = mixed[usable]
        first, second = np.triu_indices(len(own), 1)
        sums = own[first] + own[second]
        total = np.searchsorted((own[1:] + own[:-1]) / 2, sums)
        hits = (np.abs(own[total] - sums) <= _SLACK * np.abs(sums)) & (total != first) & (total != second)
        triples = usable[np.column_stack([first[hits], second[hits], total[hits]])]
        equal = np.flatnonzero(np.diff(own) <= _SLACK * np.abs(own[1:]))
        votes.update(_terms(usable[at : at + 2], (1, -1)) for at in equal)
        votes.update(_terms(triple, (1, 1, -1)) for triple in rng.permutation(triples)[:200])
    return [terms for terms, _ in votes.most_common(2000)]


def long_sums(sample: Floats, rng: np.random.Generator) -> list[Terms]:
    """Guesses of any length, the most often seen first: null vectors of a few rows in a few columns."""
    votes: Counter[Terms] = Counter()
    groups = list(dict.fromkeys(_groups(sample)))
    for group in groups:
        part = sample[:, group]
        known = np.isfinite(part)
        for _ in range(min(150, max(6, _LONG_TRIALS // len(groups)))):
            # One row's gaps choose the columns, so that a column which is mostly empty does not hide the others.
            columns = rng.permutation(np.flatnonzero(known[rng.integers(len(part))]))
            rows = rng.permutation(np.flatnonzero(known[:, columns].all(axis=1)))[: len(columns) + 2]
            if len(rows) > 2:
                for vector in _null_vectors(part[np.ix_(rows, columns)]):
                    votes[_terms(np.take(group, columns[vector != 0]), tuple(vector[vector != 0]))] += 1
    return [terms for terms, _ in votes.most_common(2000)]


def completed(sample: Floats, terms: Terms) -> Terms:
    """The sum with any further columns that explain its exceptions, such as a part that is nearly always 0."""
    while len(terms) < MOST_TERMS:
        columns, signs = map(np.array, zip(*terms, strict=True))
        residual, slack = sample[:, columns] @ signs, _SLACK * np.abs(sample[:, columns]).max(axis=1)
        wrong, right = np.abs(residual) > slack, np.abs(residual) <= slack
        mended = np.array(
            [(np.abs(residual[wrong, None] + sign * sample[wrong]) <= slack[wrong, None]).sum(0) for sign in (1, -1)]
        )
        mended[:, columns] = 0
        if mended.max() < 3:
            break
        gains = mended - 2 * (np.abs(sample[right]) > 0).sum(axis=0)
        side, column = np.unravel_index(gains.argmax(), gains.shape)
        if gains[side, column] < 3:
            break
        terms = _terms(np.append(columns, column), (*signs, 1 - 2 * int(side)))
    return terms


def share_broken(sample: Floats, terms: Terms) -> float:
    """The share of the rows with all its cells in which a sum clearly fails."""
    columns, signs = map(np.array, zip(*terms, strict=True))
    residual, slack = np.abs(sample[:, columns] @ signs), _SLACK * np.abs(sample[:, columns]).max(axis=1)
    return float((residual > slack).sum() / max(1, np.isfinite(residual).sum()))


def _terms(columns: Offsets, signs: tuple[int, ...]) -> Terms:
    ordered = sorted(zip(columns.tolist(), signs, strict=True))
    return tuple((column, int(sign * ordered[0][1])) for column, sign in ordered)


def _groups(sample: Floats) -> Iterator[tuple[int, ...]]:
    """Small sets of columns that may hold a sum: neighbours, and each column with those that predict it best."""
    width = sample.shape[1]
    for start in range(0, max(1, width - MOST_TERMS + 3), 3):
        yield tuple(range(start, min(width, start + MOST_TERMS)))
    if width <= MOST_TERMS:
        return
    # Clipped, so that a few wild errors do not decide the covariances.
    low, middle, high = np.nanquantile(sample, [0.02, 0.5, 0.98], axis=0)
    filled = np.where(np.isnan(sample), middle, np.clip(sample, low, high))
    covariances = np.cov(filled, rowvar=False)
    for total in range(width):
        rest, chosen = covariances.copy(), [total]
        for _ in range(MOST_TERMS - 1):  # Forward selection.
            usable = rest.diagonal() > 1e-9 * covariances.diagonal()
            usable[chosen] = False
            if not usable.any():
                break
            best = np.flatnonzero(usable)[(rest[total, usable] ** 2 / rest.diagonal()[usable]).argmax()]
            rest -= np.outer(rest[best], rest[best] / rest[best, best])
            chosen.append(int(best))
        yield tuple(sorted(chosen))


def _null_vectors(matrix: Floats) -> Iterator[Offsets]:
    """By Gauss-Jordan elimination, the columns that are sums and differences of earlier ones."""
    rank, pivots, sizes = 0, list[int](), np.abs(matrix).max(axis=0)
    for column in range(matrix.shape[1]):
        if rank == len(matrix):
            return
        row = rank + int(np.abs(matrix[rank:, column]).argmax())
        if abs(matrix[row, column]) > _SLACK * sizes[column]:
            pivot = matrix[row] / matrix[row, column]
            matrix[row] = matrix[rank]
            matrix -= np.outer(matrix[:, column], pivot)
            matrix[rank] = pivot
            rank, pivots = rank + 1, [*pivots, column]
            continue
        signs = np.rint(matrix[:rank, column]).clip(-1, 1)
        if signs.any() and np.abs(signs - matrix[:rank, column]).max() < 0.01:
            vector = np.zeros(matrix.shape[1], np.intp)
            vector[pivots], vector[column] = signs, -1
            yield vector
