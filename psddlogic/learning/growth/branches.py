"""The branches between two levels: which rows reach each, and what those rows predict for the later bits."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets, Singles, sum_by
from psddlogic.jit import kernel

NO_INCREMENTS = np.zeros(0, np.float32)


@dataclass(frozen=True, eq=False)
class Branches:
    """Branches, or the contexts that they merge into.

    Attributes:
        of_row: For each row, its branch. The other arrays have an entry for each branch.
        nodes: The node of the compiled rules that it leads to.
        masses: The weight of its rows, real and drawn.
        real: The weight of its real rows.
        activity: Its rows' mean activity.
        means: For each later bit, means over its rows: `means[0]` of what the events so far add to the bit's
            log-odds, and `means[1]` of the bit's residual, which is zero in a drawn row.
    """

    of_row: Offsets
    nodes: Offsets
    masses: Floats
    real: Floats
    activity: Floats
    means: Singles

    def merged(self, labels: Offsets) -> Branches:
        """The contexts, given the one that each branch joins."""
        masses = sum_by(labels, self.masses)
        shares, everyone = self.masses / masses[labels], np.arange(len(labels))
        nodes = np.empty(len(masses), np.int64)
        nodes[labels] = self.nodes
        means = np.zeros((2, len(masses), self.means.shape[2]), np.float32)
        for totals, values in zip(means, self.means, strict=True):
            add_rows(totals, values, 0, everyone, labels, shares, NO_INCREMENTS)
        real, activity = sum_by(labels, self.real), sum_by(labels, shares * self.activity)
        return Branches(labels[self.of_row], nodes, masses, real, activity, means)


def sum_rows_by(groups: Offsets, values: Singles, weights: Floats, n: int) -> Singles:
    """For each of `n` groups, the weighted sum of its rows of `values`."""
    totals = np.zeros((n, values.shape[1]), np.float32)
    add_rows(totals, values, 0, np.arange(len(groups)), groups, weights, NO_INCREMENTS)
    return totals


def mean_rows_by(groups: Offsets, values: Singles, weights: Floats, n: int) -> Singles:
    """For each of `n` groups, the weighted mean of its rows of `values`, or zeros if it has none."""
    return sum_rows_by(groups, values, weights / sum_by(groups, weights)[groups], n)


@kernel
def add_rows(
    totals: Singles, values: Singles, low: int, rows: Offsets, groups: Offsets, weights: Floats, increments: Singles
) -> None:
    """Add the weighted `rows` of `values`, from column `low` on, to their groups' totals.

    Then add `increments` to those rows of `values`, while they are still in the cache.
    """
    for row in rows:
        source, total, weight = values[row, low:], totals[groups[row]], np.float32(weights[row])
        for j in range(len(total)):
            total[j] += weight * source[j]
        for j in range(len(increments)):
            source[j] += increments[j]


@kernel
def split_means(
    means: Singles,
    parents: Singles,
    sums: Singles,
    moved: Floats,
    owners: Offsets,
    factors: Floats,
    is_event: Flags,
    coefficients: Singles,
) -> None:
    """Fill in each branch's means from those of its context, `parents`.

    `sums` and `moved` are the totals and the weight of each context's rows with the event. Their excess over the
    context's means, times the branch's factor, is added. The factor is negative in a branch without the event.
    """
    for kind in range(2):
        for branch in range(len(owners)):
            context = owners[branch]
            mean, parent, total = means[kind, branch], parents[kind, context, 1:], sums[kind, context]
            factor, mass = np.float32(factors[branch]), np.float32(moved[context])
            for j in range(len(mean)):
                mean[j] = parent[j] + factor * (total[j] - mass * parent[j])
            if kind == 0 and is_event[branch]:
                for j in range(len(mean)):
                    mean[j] += coefficients[j]
