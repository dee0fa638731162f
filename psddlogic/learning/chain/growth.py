"""Expansion and compression, one column at a time.

Each context is expanded into ranges of codes, which are narrow only where that is worth it. Ward's method then merges
the ranges that predict the later columns alike into the next contexts. Only those that lead to the same node of the
rules merge, so the support stays exact. Rows drawn from the conditionals join the real ones, to reduce the noise.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets, Singles, sum_by
from psddlogic.circuits.automaton import FORBIDDEN
from psddlogic.learning.chain.conditionals import Conditional
from psddlogic.learning.chain.features import Coding, P
from psddlogic.learning.chain.halving import halving
from psddlogic.learning.chain.regression import outputs
from psddlogic.learning.growth.branches import NO_INCREMENTS, add_rows
from psddlogic.learning.growth.ward import cluster
from psddlogic.learning.workers import Deadline

_DIMENSIONS = 16  # The most coordinates of a point. Clustering takes time in proportion.
_AXIS_ROWS = 4_000  # Enough to find the principal axes.
_STRENGTHS = 2.0 ** np.arange(-1, 13)  # Pseudocounts of a context, from trusting its rows to trusting its prior.


class Level(NamedTuple):
    """One column's elements, in order of context and code. Each has its context, range in the `Halving`, following
    context, pseudocount, and count of real rows."""

    owners: Offsets
    ranges: Offsets
    targets: Offsets
    pseudocounts: Floats
    counts: Floats


class Size(NamedTuple):
    """The most contexts and about the most elements at a level, and the number of drawn rows."""

    contexts: int
    elements: int
    drawn: int


@dataclass(frozen=True, eq=False)
class Chain:
    """What growth starts from, by position in the chain: `tables` is the rules' automaton over codes."""

    codings: list[Coding]
    conditionals: list[Conditional]
    tables: list[Offsets]
    codes: Offsets
    weights: Floats


def grow(chain: Chain, size: Size, seed: int, deadline: Deadline) -> tuple[list[Level], float]:
    """The levels, and the mean log probability of a row's codes if its own counts are left out."""
    rng, n_real = np.random.default_rng(seed), len(chain.weights)
    weights = np.concatenate([chain.weights, np.full(size.drawn, chain.weights.mean())])
    shares = weights / weights.sum()
    codes = np.zeros((len(chain.codes), len(weights)), np.int32)
    codes[:, :n_real] = chain.codes
    of_row, nodes, levels, score = np.zeros(len(weights), np.int64), np.zeros(1, np.int64), [], 0.0
    masses, tolerance = np.ones(1), P.get("tol", 0.02) / chain.weights.sum()
    for position, (coding, model) in enumerate(zip(chain.codings, chain.conditionals, strict=True)):
        deadline.check()
        own, table, tree = codes[position].astype(np.int64), chain.tables[position][nodes], halving(len(coding.counts))
        totals = model.predict(model.places(codes), nodes[of_row], own, weights, of_row, rng.random(size.drawn)).totals
        codes[position] = own
        prior = _prior(totals, table, coding.counts)
        counts = sum_by(of_row[:n_real] * prior.shape[1] + own[:n_real], chain.weights, prior.size).reshape(prior.shape)
        strength = _strength(counts, prior)
        posterior = (counts + strength * prior) / (counts.sum(axis=1, keepdims=True) + strength)
        earlier, steps = _embedding(chain, position, codes)
        owners, ranges = np.nonzero(
            _partition(posterior, masses, table, coding.counts, steps, size.elements, tolerance)
        )
        low, high = tree.low[ranges], tree.high[ranges]
        element_of = np.zeros(prior.size, np.int64)
        element_of[owners * prior.shape[1] + low] = np.arange(len(owners))
        taken = np.maximum.accumulate(element_of)[of_row * prior.shape[1] + own]
        pseudocounts = strength * _range_sums(prior, owners, low, high)
        seen = sum_by(taken[:n_real], chain.weights, len(owners))
        within = coding.counts[own[:n_real]] / _range_sums(coding.counts[None], 0 * owners, low, high)[taken[:n_real]]
        score += (
            _left_out(seen, pseudocounts, owners, strength) + chain.weights @ np.log(within)
        ) / chain.weights.sum()
        following = table[owners, low]
        flows = masses[owners] * _range_sums(posterior, owners, low, high) + 1e-15
        if position + 1 < len(codes):
            # An element's point is its rows' mean, with one more row from its context and the middle of its range.
            sums = np.vstack([np.zeros(steps.shape[1]), np.cumsum(steps * coding.counts[:, None], axis=0)])
            middles = (sums[tree.high] - sums[tree.low]) / _range_sums(
                coding.counts[None], 0 * tree.low, tree.low, tree.high
            )[:, None]
            guesses = (
                _means(earlier, of_row, shares, len(nodes))[owners]
                + middles.clip(steps.min(axis=0), steps.max(axis=0))[ranges]
            )
            earlier += steps[own]
            real = sum_by(taken, shares, len(owners))[:, None]
            points = (_means(earlier, taken, shares, len(owners)) * real + guesses / len(shares)) / (
                real + 1 / len(shares)
            )
            distinct, groups = np.unique(following, return_inverse=True)
            targets = cluster(groups, points.astype(np.float32), flows, size.contexts, tolerance)
        else:
            targets = following
        levels.append(Level(owners, ranges, targets, pseudocounts, seen))
        masses, of_row = sum_by(targets, flows), targets[taken]
        nodes = np.empty(len(masses), np.int64)
        nodes[targets] = following
    return levels, score


def _prior(totals: Singles, table: Offsets, frequencies: Floats) -> Floats:
    """Each context's mean prediction. A trace of the column's own frequencies serves contexts that no row reaches."""
    prior = np.where(table == FORBIDDEN, 0, frequencies)
    prior *= P.get("trace", 0.003) / prior.sum(axis=1, keepdims=True)
    prior[: len(totals)] += totals
    return prior / prior.sum(axis=1, keepdims=True)


def _strength(counts: Floats, prior: Floats) -> float:
    """The number of pseudocounts under which rows are likeliest when each is left out."""
    owners, codes = np.nonzero(counts)
    seen, own = counts[owners, codes], prior[owners, codes]
    # A mild preference for the prior decides where rows say little.
    return float(max(_STRENGTHS, key=lambda s: _left_out(seen, s * own, owners, s) + np.log(s) / 2))


def _left_out(counts: Floats, pseudocounts: Floats, owners: Offsets, strength: float) -> float:
    """The leave-one-out log-likelihood of some counts."""
    others = (sum_by(owners, counts) - 1).clip(0)[owners]
    return float(counts @ np.log(((counts - 1).clip(0) + pseudocounts) / (others + strength)))


def _range_sums(values: Floats, owners: Offsets, low: Offsets, high: Offsets) -> Floats:
    """Sums over ranges of rows of `values`. A difference of running sums would lose the tiny ones."""
    edges = np.column_stack([low, high]) + owners[:, None] * values.shape[1]
    return np.add.reduceat(np.append(values, 0), edges.ravel())[::2]


def _embedding(chain: Chain, position: int, codes: Offsets) -> tuple[Singles, Singles]:
    """What the earlier columns add to the later ones' sums, by row, and what this column adds, by code.

    Both are on the principal axes of those sums, in units in which half a squared distance is a loss in nats.
    """
    starts = np.cumsum([0, *(len(coding.counts) for coding in chain.codings[: position + 1])])
    parts, sources = [np.zeros((starts[-1] + 1, 4))], {position}
    for model in chain.conditionals[position + 1 :]:
        if known := [(index, parent) for index, parent in enumerate(model.parents) if parent <= position]:
            effects = np.zeros((starts[-1] + 1, model.effects.shape[1]))
            for index, parent in known:
                effects[starts[parent] : starts[parent + 1]] = model.effects[
                    model.starts[index] : model.starts[index + 1]
                ]
                sources.add(parent)
            parts.append(effects @ model.metric)
    table, columns = np.hstack(parts).astype(np.float32), sorted(sources)
    places = np.ascontiguousarray((codes[columns] + starts[columns, None]).T, np.int32)
    few = outputs(places[:_AXIS_ROWS], table)
    few -= few.mean(axis=0)
    width = min(P.get("dim", _DIMENSIONS), table.shape[1] // 4 * 4)
    # A few steps of subspace iteration, since all eigenvectors of a wide table would take long.
    axes = np.random.default_rng(0).standard_normal((table.shape[1], width), np.float32)
    for _ in range(4):
        axes = np.linalg.qr(few.T @ (few @ axes))[0]
    table = table @ axes
    return outputs(np.ascontiguousarray(places[:, :-1]), table), table[starts[-2] : starts[-1]]


def _partition(
    chances: Floats, masses: Floats, table: Offsets, frequencies: Floats, steps: Singles, most: int, tolerance: float
) -> Flags:
    """For each context and range, whether the range is one of its elements.

    A range kept whole loses what the context knows of its codes, and what its codes say of the later columns.
    """
    tree, n = halving(len(frequencies)), len(chances)
    flows, entropies, nodes = np.empty((3, len(tree.low), n))
    mass, centres, spreads = np.empty(len(tree.low)), np.empty((len(tree.low), steps.shape[1])), np.zeros(len(tree.low))
    leaves = tree.left < 0
    flows[leaves], nodes[leaves], mass[leaves], centres[leaves] = chances.T, table.T, frequencies, steps
    entropies[leaves] = (chances * np.log((chances + 1e-300) / frequencies)).T
    for node in np.flatnonzero(~leaves).tolist():
        a, b = tree.left[node], tree.right[node]
        flows[node], entropies[node], mass[node] = flows[a] + flows[b], entropies[a] + entropies[b], mass[a] + mass[b]
        nodes[node] = np.where(nodes[a] == nodes[b], nodes[a], np.nan)
        share = mass[a] / mass[node]
        centres[node] = share * centres[a] + (1 - share) * centres[b]
        between = share * (1 - share) * ((centres[a] - centres[b]) ** 2).sum()
        spreads[node] = share * spreads[a] + (1 - share) * spreads[b] + between
    losses = masses * (entropies + flows * (spreads[:, None] / 2 - np.log((flows + 1e-300) / mass[:, None])))
    losses[leaves] = 0
    worthy = losses[losses > tolerance]
    least = max(tolerance, np.partition(worthy, -most)[-most] if len(worthy) > most else 0)
    is_split = (losses > least) | np.isnan(nodes)
    for node in np.flatnonzero(~leaves).tolist():
        is_split[node] |= is_split[tree.left[node]] | is_split[tree.right[node]]
    is_reached = np.vstack([is_split[tree.parent[:-1]], np.ones(n, np.bool_)])
    chosen: Flags = (is_reached & ~is_split & (nodes != FORBIDDEN)).T
    return chosen


def _means(points: Singles, groups: Offsets, weights: Floats, n: int) -> Singles:
    means = np.zeros((n, points.shape[1]), np.float32)
    add_rows(means, points, 0, np.arange(len(groups)), groups, weights / sum_by(groups, weights)[groups], NO_INCREMENTS)
    return means
