"""Expansion and compression, one vtree level at a time. `growth/__init__.py` defines the terms.

Each context is expanded into a branch for each of its elements, and the branches are compressed into the next level's
contexts. Only branches that lead to the same node of the compiled rules merge, so the support never changes.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets, Singles, sum_by
from psddlogic.circuits.layered import LayeredCircuit, Level
from psddlogic.jit import kernel
from psddlogic.learning.growth.autoregressive import sigmoid
from psddlogic.learning.growth.branches import NO_INCREMENTS, Branches, add_rows, split_means
from psddlogic.learning.growth.embedding import BranchEmbedding
from psddlogic.learning.growth.inputs import GrowthInputs, log_odds
from psddlogic.learning.growth.parameters import LEAST_LOG, shrink
from psddlogic.learning.growth.ward import cluster
from psddlogic.learning.workers import Deadline

_WINDOW = 8  # Columns of log-odds copied out together, since reading a wide array's column misses the cache.
_TINY = 1e-6  # The weight of a branch that no row reaches, so that means and merging costs stay defined.
_WIDE = 8  # A context copies all of its node's elements, so nodes with more than this get fewer contexts.
_POOLED_STRENGTH = 4.0  # Mild shrinkage of pooled counts toward the baseline, so that no prior is zero.


@dataclass(frozen=True)
class GrowthSettings:
    """How large a structure may grow.

    Attributes:
        contexts: The most contexts at a level, beyond one for each node of the compiled rules.
        tolerance: A merge that loses less than this, in nats over the training rows, is made even within the budget.
        drawn: The number of drawn rows. They make the means and priors of branches with few real rows less noisy.
        precision: See `BranchEmbedding`. By default, the residuals of about 80 rows of an evenly split bit weigh
            as much as the autoregressive model.
    """

    contexts: int
    tolerance: float
    drawn: int
    precision: float = 20.0


def grow(
    inputs: GrowthInputs, settings: GrowthSettings, seed: int, deadline: Deadline
) -> tuple[LayeredCircuit, list[Floats]]:
    """The compiled rules with their nodes copied into contexts, and each level's prior for its elements."""
    growth, levels = _Growth(inputs, settings, seed), inputs.base.levels
    # For each level still to do: its branches, or only each row's branch if their means are not known yet, and
    # its parent's `prime` or `sub` array. That holds nodes of the compiled rules until they are replaced by contexts.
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
        new, elements = level.select(contexts.nodes)
        if level.left is None:
            branches, prior = growth.decide(index, new, contexts)
            waiting.update((child, (branches, targets)) for child, targets in new.children())
        elif inputs.base.has_compound_primes:
            # The autoregressive model predicts bits, not primes. So the prior pools all copies of the node.
            route = inputs.routes[index]
            pooled = sum_by(route, growth.weights, len(level.prime))
            independent = np.exp(inputs.log_theta[index].clip(LEAST_LOG))
            prior = shrink(pooled, independent, level.owners, _POOLED_STRENGTH)[elements]
            taken = new.start[contexts.of_row] + route - level.start[level.owners[route]]
            waiting.update((child, (taken, targets)) for child, targets in new.children())
        else:
            # Each node has one element, so both children get the same rows, and the means of their own bits.
            prior = np.ones(len(elements))
            for child, targets in new.children():
                means = contexts.means[:, :, levels[child].low - level.low : levels[child].high - level.low]
                waiting[child] = replace(contexts, nodes=targets.copy(), means=means.copy()), targets
        grown.append(new)
        priors.append(prior)
    return LayeredCircuit(inputs.base.tree, grown), priors


class _Growth:
    """The rows as they go down the levels: the real ones, and after them those that are drawn a bit at a time.

    `logits` holds what each row's events so far add to each later bit's log-odds. `expiring` lists, for each position,
    the rows with an event whose influence ends there.
    """

    def __init__(self, inputs: GrowthInputs, settings: GrowthSettings, seed: int) -> None:
        self.inputs, self.autoregressive, self.settings = inputs, inputs.autoregressive, settings
        self.rng = np.random.default_rng(seed)
        drawn = 0 if inputs.base.has_compound_primes else settings.drawn
        self.weights = np.concatenate([inputs.sample.weights, np.ones(drawn)])
        self.real_share = inputs.sample.total / self.weights.sum()
        self.embedding = BranchEmbedding(inputs, settings.precision, self.rng)
        self.logits = np.zeros((len(self.weights), len(inputs.bits)), np.float32)
        self.n_events = np.zeros(len(self.weights), np.float32)
        self.activity, self.window = self.n_events.copy(), self.logits[:, :0]
        self.expiring: dict[int, list[Offsets]] = defaultdict(list)

    def enter(self, level: Level) -> None:
        """Take out of the rows' activity the events that cannot influence this level."""
        for rows in self.expiring.pop(level.low, ()):
            self._count(rows, -1)

    def measure(self, level: Level, of_row: Offsets, nodes: Offsets) -> Branches:
        """The branches, with means computed from all the rows. `of_row` is each row's branch."""
        n, n_real = len(nodes), len(self.embedding.residuals)
        masses = sum_by(of_row, self.weights, n) + _TINY
        shares = self.weights / masses[of_row]
        means = np.zeros((2, n, level.high - level.low), np.float32)
        for totals, values in zip(means, (self.logits, self.embedding.residuals), strict=True):
            add_rows(totals, values, level.low, np.arange(len(values)), of_row, shares, NO_INCREMENTS)
        real = sum_by(of_row[:n_real], self.weights[:n_real], n)
        return Branches(of_row, nodes, masses, real, sum_by(of_row, shares * self.activity, n), means)

    def compress(self, level: Level, branches: Branches) -> Offsets:
        """The context that each branch joins."""
        if len(branches.nodes) == level.n_nodes:
            return branches.nodes
        points = self.embedding.points(level, branches)
        extra = int(self.settings.contexts * min(1, _WIDE * level.n_nodes / len(level.prime)))
        return cluster(branches.nodes, points, branches.masses * self.real_share, extra, self.settings.tolerance)

    def decide(self, index: int, new: Level, contexts: Branches) -> tuple[Branches, Floats]:
        """Expand the contexts on the level's bit. Returns the branches, and each one's prior probability."""
        inputs, autoregressive, low, owners = self.inputs, self.autoregressive, new.low, new.owners
        common, slope = int(autoregressive.common[low]), autoregressive.slope[low]
        offsets = log_odds(inputs.base.levels[index], inputs.log_theta[index])[contexts.nodes]
        offsets = offsets * (1 - 2 * common) + autoregressive.bias[low]
        if low % _WINDOW == 0:
            self.window = self.logits[:, low : low + _WINDOW].copy()
        chances = sigmoid(self.window[:, low % _WINDOW] + slope * self.activity + offsets.take(contexts.of_row))

        is_event = new.prime != common
        side = is_event.astype(np.int64)
        elements = np.zeros((new.n_nodes, 2), np.int64)
        elements[owners, side] = np.arange(len(owners))
        tallies = np.zeros((new.n_nodes, 2, 4))
        taken, rows = np.empty((2, len(chances)), np.int64)
        known, remainders = inputs.bits[low] != common, self.rng.random(new.n_nodes)
        n = _advance(
            contexts.of_row, self.weights, known, chances, remainders, self.activity, elements, tallies, taken, rows
        )
        mass, real, activities, _ = tallies[owners, side].T
        total, _, _, expected = (tallies[:, 0] + tallies[:, 1]).T

        # The prior is the mean prediction for the context's rows. With no rows, it is that for the inherited means.
        typical = sigmoid(contexts.means[0, :, 0] + slope * contexts.activity.astype(np.float32) + offsets)
        chance = ((expected + _TINY * typical) / (total + _TINY)).clip(1e-9, 1 - 1e-9)[owners]
        prior = np.where(new.widths[owners] == 1, 1.0, np.where(is_event, chance, 1 - chance))

        # A branch's means include one extra row with its context's means, so an empty branch inherits those. The
        # means of a branch without the event come from a subtraction, which is mostly rounding error if it is tiny.
        factors = np.where(is_event | (mass > 1e-4 * total[owners]), (2 * side - 1) / (mass + 1), 0)
        means = self._record_events(rows[:n].copy(), new, contexts, tallies[:, 1, 0].copy(), factors, is_event)
        before = (activities + contexts.activity[owners]) / (mass + 1)
        return Branches(taken, new.sub.copy(), mass + _TINY, real, np.log(np.exp(before) + side), means), prior

    def _count(self, rows: Offsets, change: int) -> None:
        self.n_events[rows] = counts = self.n_events[rows] + change
        self.activity[rows] = np.log1p(counts)

    def _record_events(
        self, rows: Offsets, new: Level, contexts: Branches, moved: Floats, factors: Floats, is_event: Flags
    ) -> Singles:
        """Add an event's coefficients to the `rows` that have it, and return the branches' means."""
        low, end = new.low, int(self.inputs.base.influence_end[new.low])
        self._count(rows, 1)
        self.expiring[end].append(rows)
        coefficients = self.autoregressive.coefficients[low, low + 1 : end]
        real = rows[: rows.searchsorted(len(self.embedding.residuals))]
        self.embedding.advance(low, coefficients)
        sums = np.zeros((2, new.n_nodes, new.high - low - 1), np.float32)
        add_rows(sums[0], self.logits, low + 1, rows, contexts.of_row, self.weights, coefficients)
        add_rows(sums[1], self.embedding.residuals, low + 1, real, contexts.of_row, self.weights, NO_INCREMENTS)
        # The window is a copy of some columns of `logits`, so it needs the coefficients too.
        near = coefficients[: self.window.shape[1] - low % _WINDOW - 1]
        add_rows(sums[0, :, :0].copy(), self.window, low % _WINDOW + 1, rows, contexts.of_row, self.weights, near)
        means = np.empty((2, len(factors), sums.shape[2]), np.float32)
        split_means(means, contexts.means, sums, moved, new.owners, factors, is_event, coefficients)
        return means


@kernel
def _advance(
    of_row: Offsets,
    weights: Floats,
    known: Flags,
    chances: Singles,
    remainders: Floats,
    activity: Singles,
    elements: Offsets,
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
            remainder = remainders[context] + chances[row]
            event = int(remainder >= 1)
            remainders[context] = remainder - event
        taken[row] = elements[context, event]
        tallies[context, event, 0] += weight
        tallies[context, event, 2] += weight * activity[row]
        tallies[context, event, 3] += weight * chances[row]
        rows[n] = row
        n += event
    return n
