"""What the regressions see of a column: a few features of each state, which know that numbers have an order."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets, sum_by
from psddlogic.columns.column import Column
from psddlogic.columns.density import state_means

_UNSEEN = 1e-5  # The rows that a bin outside the data counts as, so that samples keep to the data's range.
_SEGMENTS = 18  # Of the piecewise linear function through which a number acts on later columns.
_GROUPS = 14, 24  # The least and most runs of a number's bins whose probabilities are fitted freely.
_FEW_BINS = 16  # With no more than these, each bin is a group.
_MOST_INDICATORS = 24  # Categories with a feature each. Rarer ones get their effects afterwards, which is cheaper.
_LOOKED_UP = 0.15  # The share of rows whose exact number a category must explain, for each bin to be a group.
_MOST_GROUPS = 150  # Rarer categories are predicted together, since time grows with the number of groups.


@dataclass(frozen=True, eq=False)
class Coding:
    """A column as the regressions see it. Arrays are by code.

    Attributes:
        counts: The weight of the rows, which is never zero.
        scales: For a number, its standardised value, and that of its logarithm. Zero for a blank.
        blocks: Features, in blocks whose coefficients share a prior variance. They have mean zero.
        bounds: The codes at which the groups start, and then the number of codes.
    """

    counts: Floats
    scales: list[Floats]
    blocks: list[Floats]
    bounds: Offsets

    @classmethod
    def of(cls, column: Column, counts: Floats) -> Coding:
        """The coding of a column whose states have these counts."""
        k = len(counts)
        if column.density is None or np.count_nonzero(counts[: k - column.blank]) < 3:
            is_unseen = np.full(k, column.density is not None)
            is_unseen[len(column.categories) % k] |= bool(column.categories)
            counts = np.where(counts > 0, counts, np.where(is_unseen, _UNSEEN, 0.5))
            ranked = np.argsort(-counts, kind="stable")
            return cls(counts, [], _centred([np.eye(k)[:, ranked[:_MOST_INDICATORS]]], counts), _own_groups(counts))
        n = k - column.blank
        bin_counts, seen = counts[:n], np.flatnonzero(counts[:n])
        values = np.interp(np.arange(n), seen, state_means(column)[seen])
        values /= np.abs(values).max()
        shares = bin_counts.cumsum() / bin_counts.sum()
        # A few far values would otherwise decide the slopes.
        low, high = values[shares.searchsorted([0.001, 0.999])]
        scales = [values.clip(2 * low - high, 2 * high - low) if low < high else values]
        if values[0] >= 0:
            scales.append(np.log(values.clip(max(low / 2, values[values > 0][0] / 2))))
        scales = [_standardised(scale, bin_counts) for scale in scales]
        knots = np.unique(values[seen[np.linspace(0, len(seen) - 1, _SEGMENTS + 1).round().astype(int)]])
        ramps = ((values[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
        blocks = [np.pad(block, ((0, k - n), (0, 0))) for block in (np.column_stack(scales), ramps)]
        blocks += [np.eye(k)[:, n:]] * column.blank
        n_groups = int(np.clip(0.6 * bin_counts.sum() ** 0.4, *_GROUPS))
        is_heavy = bin_counts > bin_counts.sum() / n_groups
        heavy, rest = np.flatnonzero(is_heavy), np.where(is_heavy, 0, bin_counts).cumsum()
        cuts = rest.searchsorted(np.arange(1, n_groups) / n_groups * rest[-1]) + 1
        bounds = np.unique(np.concatenate([[0, n, k], seen[1:] if len(seen) <= _FEW_BINS else cuts, heavy, heavy + 1]))
        counts = np.maximum(counts, _UNSEEN)
        return cls(counts, [np.pad(scale, (0, k - n)) for scale in scales], _centred(blocks, counts), bounds)

    @cached_property
    def features(self) -> Floats:
        """All blocks side by side."""
        return np.hstack(self.blocks)

    @cached_property
    def groups(self) -> Offsets:
        """The group of each code."""
        return np.arange(len(self.bounds) - 1).repeat(np.diff(self.bounds))

    @cached_property
    def ranks(self) -> Floats:
        """Standardised normal scores of the codes, by Tukey's lambda approximation."""
        middles = (self.counts.cumsum() - self.counts / 2 + 0.5) / (self.counts.sum() + 1)
        return _standardised(middles**0.14 - (1 - middles) ** 0.14, self.counts)


@dataclass(frozen=True, eq=False)
class ChainRows:
    """Weighted rows in random order, as a line for each column. `codes` completes `known`, where -1 is missing."""

    codings: list[Coding]
    known: Offsets
    codes: Offsets
    weights: Floats

    def in_order(self, order: list[int]) -> ChainRows:
        """The columns in another order."""
        return ChainRows([self.codings[column] for column in order], self.known[order], self.codes[order], self.weights)

    def take(self, rows: Flags) -> ChainRows:
        """Some of the rows."""
        return ChainRows(self.codings, self.known[:, rows], self.codes[:, rows], self.weights[rows])


def codings_of(columns: list[Column], states: Offsets, weights: Floats) -> list[Coding]:
    """Each column's coding, given a line of states for each. Missing cells are not counted."""
    codings = [
        Coding.of(column, sum_by(line + 1, weights, len(column.states) + 1)[1:])
        for column, line in zip(columns, states, strict=True)
    ]
    categories = [line for column, line in zip(columns, states, strict=True) if len(column.categories) > 2]
    for index, (coding, codes) in enumerate(zip(codings, states, strict=True)):
        if coding.scales and any(_is_looked_up(coding, codes, other) for other in categories):
            codings[index] = replace(coding, bounds=_own_groups(coding.counts))
    return codings


def _own_groups(counts: Floats) -> Offsets:
    """The bounds under which each of the commonest codes is a group."""
    commonest = np.argsort(-counts, kind="stable")[:_MOST_GROUPS]
    return np.unique(np.concatenate([[0, len(counts)], commonest, commonest + 1]))


def _is_looked_up(coding: Coding, codes: Offsets, categories: Offsets) -> bool:
    """Whether a category picks out single values of a number, as a route does its length, and not only a stretch."""
    known = (codes >= 0) & (categories >= 0)
    k = len(coding.counts)
    pairs = np.bincount(categories[known] * k + codes[known], minlength=(categories.max() + 1) * k).reshape(-1, k)
    # The chances that two rows of one category share a code, as it is and if codes were drawn within their groups.
    shares = sum_by(coding.groups, coding.counts**2) / sum_by(coding.groups, coding.counts) ** 2
    grouped, sizes = np.add.reduceat(pairs, coding.bounds[:-1], axis=1), (pairs.sum(axis=1) - 1).clip(1)
    same, by_chance = (pairs * (pairs - 1)).sum(axis=1) / sizes, grouped * (grouped - 1) @ shares / sizes
    return bool(same.sum() - by_chance.sum() > _LOOKED_UP * len(codes))


def covariance(tables: list[Floats], codes: Offsets, weights: Floats) -> Floats:
    """The weighted sums of products of centred features, from a table of features by code for each column."""
    starts = np.cumsum([0, *(table.shape[1] for table in tables)])
    products = np.empty((starts[-1], starts[-1]))
    for i, first in enumerate(tables):
        for j, second in enumerate(tables[: i + 1]):
            pairs = sum_by(codes[i] * len(second) + codes[j], weights, len(first) * len(second))
            block = first.T @ pairs.reshape(len(first), -1) @ second
            products[starts[i] : starts[i + 1], starts[j] : starts[j + 1]] = block
            products[starts[j] : starts[j + 1], starts[i] : starts[i + 1]] = block.T
    totals = np.concatenate(
        [sum_by(line, weights, len(table)) @ table for table, line in zip(tables, codes, strict=True)]
    )
    products -= np.outer(totals, totals) / weights.sum()
    return products


def _standardised(values: Floats, counts: Floats) -> Floats:
    centred: Floats = values - np.average(values, weights=counts)
    return centred / (np.sqrt(np.average(centred**2, weights=counts)) or 1)


def _centred(blocks: list[Floats], counts: Floats) -> list[Floats]:
    return [block - counts @ block / counts.sum() for block in blocks]
