"""Expansion and compression, one vtree level at a time.

Each context is expanded into a branch for each option of its state, and the branches are compressed into the
next level's contexts. Only branches in the same state merge, so the support never changes.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets, Singles, sum_by
from psddlogic.circuits.layered import LayeredCircuit, Level
from psddlogic.jit import kernel
from psddlogic.learning.growth.autoregressive import expit
from psddlogic.learning.growth.branches import NO_TIES, Branches, add_rows, split_means
from psddlogic.learning.growth.geometry import Geometry
from psddlogic.learning.growth.inputs import Foundation, log_odds
from psddlogic.learning.growth.parameters import shrink
from psddlogic.learning.growth.ward import cluster
from psddlogic.learning.workers import Deadline

_WINDOW = 8  # Columns of log-odds copied out together, since reading a wide array's column misses the cache.
_TRACE = 1e-6  # The weight of a branch that no row reaches.


@dataclass(frozen=True)
class Settings:
    """How large a structure may grow.

    Attributes:
        contexts: The most contexts at a level, beyond one for each state.
        tolerance: Branches merge anyway if that loses less, in nats over the training rows.
        drawn: The number of rows drawn from the guide, which steady the merges and the prior.
        stiffness: The precision of the prior that the guide's log-odds are right for a branch.
    """

    contexts: int
    tolerance: float
    drawn: int
    stiffness: float = 20.0


def grow(
    foundation: Foundation, settings: Settings, seed: int, deadline: Deadline
) -> tuple[LayeredCircuit, list[Floats]]:
    """A refinement of the compiled rules, and the probability that the guide expects for each of its options."""
    growth, levels = _Growth(foundation, settings, seed), foundation.base.levels
    # Each level waits for its branches, with the array of its parent in which to note their contexts.
    root = np.zeros(1, np.int64)
    waiting: dict[int, tuple[Branches | Offsets, Offsets]] = {0: (np.zeros(len(growth.weights), np.int64), root)}
    grown, priors = [], []
    for index, level in enumerate(levels):
        deadline.check()
        growth.enter(level)
        arriving, links = waiting.pop(index)
        branches = arriving if isinstance(arriving, Branches) else growth.measure(level, arriving, links.copy())
        links[:] = growth.compress(level, branches)
        contexts = branches.merged(links)
        new, options = level.select(contexts.states)
        if level.left is None:
            branches, prior = growth.decide(index, new, contexts)
            waiting.update((child, (branches, targets)) for child, targets in new.children())
        elif foundation.base.tangled:
            route = foundation.routes[index]
            pooled = sum_by(route, growth.weights, len(level.prime))
            prior = shrink(pooled, np.exp(foundation.log_theta[index]), level.owners, 4.0)[options]
            taken = new.start[contexts.of_row] + route - level.start[level.owners[route]]
            waiting.update((child, (taken, targets)) for child, targets in new.children())
        else:
            prior = np.ones(len(options))
            for child, targets in new.children():
                means = contexts.means[:, :, levels[child].low - level.low : levels[child].high - level.low]
                waiting[child] = replace(contexts, states=targets.copy(), means=means.copy()), targets
        grown.append(new)
        priors.append(prior)
    return LayeredCircuit(foundation.base.tree, grown), priors


class _Growth:
    """The rows on their way down the levels: first the real ones, then those being drawn from the guide."""

    def __init__(self, foundation: Foundation, settings: Settings, seed: int) -> None:
        self.foundation, self.guide, self.settings = foundation, foundation.guide, settings
        self.rng = np.random.default_rng(seed)
        drawn = 0 if foundation.base.tangled else settings.drawn
        self.weights = np.concatenate([foundation.sample.weights, np.ones(drawn)])
        self.real_share = foundation.sample.total / self.weights.sum()
        self.geometry = Geometry(foundation, settings.stiffness, self.rng)
        self.logits = np.zeros((len(self.weights), len(foundation.bits)), np.float32)
        self.n_events = np.zeros(len(self.weights), np.float32)
        self.activity, self.window = self.n_events.copy(), self.logits[:, :0]
        self.expiring: dict[int, list[Offsets]] = defaultdict(list)

    def enter(self, level: Level) -> None:
        """Forget the events that reach no further."""
        for rows in self.expiring.pop(level.low, ()):
            self._count(rows, -1)

    def measure(self, level: Level, of_row: Offsets, states: Offsets) -> Branches:
        """The branches that the rows are in, described afresh."""
        n, n_real = len(states), len(self.geometry.residuals)
        masses = sum_by(of_row, self.weights, n) + _TRACE
        shares = self.weights / masses[of_row]
        means = np.zeros((2, n, level.high - level.low), np.float32)
        for totals, values in zip(means, (self.logits, self.geometry.residuals), strict=True):
            add_rows(totals, values, level.low, np.arange(len(values)), of_row, shares, NO_TIES)
        real = sum_by(of_row[:n_real], self.weights[:n_real], n)
        return Branches(of_row, states, masses, real, sum_by(of_row, shares * self.activity, n), means)

    def compress(self, level: Level, branches: Branches) -> Offsets:
        """The context that each branch joins."""
        if len(branches.states) == level.n_states:
            return branches.states
        points = self.geometry.points(level, branches)
        extra = int(self.settings.contexts * min(1, 8 * level.n_states / len(level.prime)))
        return cluster(branches.states, points, branches.masses * self.real_share, extra, self.settings.tolerance)

    def decide(self, index: int, new: Level, contexts: Branches) -> tuple[Branches, Floats]:
        """Expand the contexts on a bit. Returns the branches, and each one's probability under the guide."""
        foundation, guide, low, owners = self.foundation, self.guide, new.low, new.owners
        common, slope = int(guide.common[low]), guide.slope[low]
        offsets = log_odds(foundation.base.levels[index], foundation.log_theta[index])[contexts.states]
        offsets = offsets * (1 - 2 * common) + guide.bias[low]
        if low % _WINDOW == 0:
            self.window = self.logits[:, low : low + _WINDOW].copy()
        chances = expit(self.window[:, low % _WINDOW] + slope * self.activity + offsets.take(contexts.of_row))

        is_event = new.prime != common
        side = is_event.astype(np.int64)
        options = np.zeros((new.n_states, 2), np.int64)
        options[owners, side] = np.arange(len(owners))
        tallies = np.zeros((new.n_states, 2, 4))
        taken, rows = np.empty((2, len(chances)), np.int64)
        known, phases = foundation.bits[low] != common, self.rng.random(new.n_states)
        n = _advance(
            contexts.of_row, self.weights, known, chances, phases, self.activity, options, tallies, taken, rows
        )
        mass, real, activities, _ = tallies[owners, side].T
        total, _, _, expected = (tallies[:, 0] + tallies[:, 1]).T

        # A context that no row reaches is judged by its means, which it has from its parents.
        typical = expit(contexts.means[0, :, 0] + slope * contexts.activity.astype(np.float32) + offsets)
        chance = ((expected + _TRACE * typical) / (total + _TRACE)).clip(1e-9, 1 - 1e-9)[owners]
        prior = np.where(new.widths[owners] == 1, 1.0, np.where(is_event, chance, 1 - chance))

        # One row's worth of the context steadies a small branch, and stands in for an empty one.
        factors = np.where(is_event | (mass > 1e-4 * total[owners]), (2 * side - 1) / (mass + 1), 0)
        means = self._follow(rows[:n].copy(), new, contexts, tallies[:, 1, 0].copy(), factors, is_event)
        before = (activities + contexts.activity[owners]) / (mass + 1)
        return Branches(taken, new.sub.copy(), mass + _TRACE, real, np.log(np.exp(before) + side), means), prior

    def _count(self, rows: Offsets, change: int) -> None:
        self.n_events[rows] = counts = self.n_events[rows] + change
        self.activity[rows] = np.log1p(counts)

    def _follow(
        self, rows: Offsets, new: Level, contexts: Branches, moved: Floats, factors: Floats, is_event: Flags
    ) -> Singles:
        """Record an event in some rows, and find the branches' means without visiting the other rows."""
        low, end = new.low, int(self.foundation.base.reach[new.low])
        self._count(rows, 1)
        self.expiring[end].append(rows)
        ties, real = self.guide.ties[low, low + 1 : end], rows[: rows.searchsorted(len(self.geometry.residuals))]
        self.geometry.advance(low, ties)
        sums = np.zeros((2, new.n_states, new.high - low - 1), np.float32)
        add_rows(sums[0], self.logits, low + 1, rows, contexts.of_row, self.weights, ties)
        add_rows(sums[1], self.geometry.residuals, low + 1, real, contexts.of_row, self.weights, NO_TIES)
        near = ties[: self.window.shape[1] - low % _WINDOW - 1]
        add_rows(sums[0, :, :0].copy(), self.window, low % _WINDOW + 1, rows, contexts.of_row, self.weights, near)
        means = np.empty((2, len(factors), sums.shape[2]), np.float32)
        split_means(means, contexts.means, sums, moved, new.owners, factors, is_event, ties)
        return means


@kernel
def _advance(
    of_row: Offsets,
    weights: Floats,
    known: Flags,
    chances: Singles,
    phases: Floats,
    activity: Singles,
    options: Offsets,
    tallies: Floats,
    taken: Offsets,
    rows: Offsets,
) -> int:
    """Move each row to its branch, list the rows with the event, and return their number.

    Drawn rows are sampled systematically within each context, which is less noisy than independent draws.
    `tallies` gets each branch's weight, real weight, total activity and expected events.
    """
    n = 0
    for row in range(len(of_row)):
        context, weight = of_row[row], weights[row]
        if row < len(known):
            event = int(known[row])
            tallies[context, event, 1] += weight
        else:
            phase = phases[context] + chances[row]
            event = int(phase >= 1)
            phases[context] = phase - event
        taken[row] = options[context, event]
        tallies[context, event, 0] += weight
        tallies[context, event, 2] += weight * activity[row]
        tallies[context, event, 3] += weight * chances[row]
        rows[n] = row
        n += event
    return n
