"""The branches between two levels: which rows reach each, and what those rows say of the bits still to come."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets, Singles, sum_by
from psddlogic.jit import kernel

NO_TIES = np.zeros(0, np.float32)


@dataclass(frozen=True, eq=False)
class Branches:
    """Branches, or the contexts that they merge into. Each has a state and the weight of the rows that reach it.

    `real` is the part of that weight which is not drawn from the guide. The rest are means over the rows:
    `means[0]` of what the events so far add to each coming bit's log-odds, and `means[1]` of its residual.
    """

    of_row: Offsets
    states: Offsets
    masses: Floats
    real: Floats
    activity: Floats
    means: Singles

    def merged(self, labels: Offsets) -> Branches:
        """The contexts, given the one that each branch joins."""
        masses = sum_by(labels, self.masses)
        shares, everyone = self.masses / masses[labels], np.arange(len(labels))
        states = np.empty(len(masses), np.int64)
        states[labels] = self.states
        means = np.zeros((2, len(masses), self.means.shape[2]), np.float32)
        for totals, values in zip(means, self.means, strict=True):
            add_rows(totals, values, 0, everyone, labels, shares, NO_TIES)
        real, activity = sum_by(labels, self.real), sum_by(labels, shares * self.activity)
        return Branches(labels[self.of_row], states, masses, real, activity, means)


@kernel
def add_rows(
    totals: Singles, values: Singles, low: int, rows: Offsets, groups: Offsets, weights: Floats, ties: Singles
) -> None:
    """Add rows of `values`, from column `low` on, to their groups' totals. Then add `ties` to those rows."""
    for row in rows:
        source, total, weight = values[row, low:], totals[groups[row]], np.float32(weights[row])
        for j in range(len(total)):
            total[j] += weight * source[j]
        for j in range(len(ties)):
            source[j] += ties[j]


@kernel
def split_means(
    means: Singles,
    parents: Singles,
    sums: Singles,
    moved: Floats,
    owners: Offsets,
    factors: Floats,
    is_event: Flags,
    ties: Singles,
) -> None:
    """Each branch's means, from its context's and the `sums` over the weight `moved` that had the event."""
    for kind in range(2):
        for branch in range(len(owners)):
            context = owners[branch]
            mean, parent, total = means[kind, branch], parents[kind, context, 1:], sums[kind, context]
            factor, mass = np.float32(factors[branch]), np.float32(moved[context])
            for j in range(len(mean)):
                mean[j] = parent[j] + factor * (total[j] - mass * parent[j])
            if kind == 0 and is_event[branch]:
                for j in range(len(mean)):
                    mean[j] += ties[j]
