"""Expansion and compression, one column at a time.

Each context is expanded into ranges of codes, which are narrow only where that is worth it. Ward's method then merges
the ranges that predict the later columns alike into the next contexts. Only those that lead to the same node of the
rules merge, so the support stays exact. Rows drawn from the conditionals join the real ones, to reduce the noise.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Floats, Offsets, Singles, sum_by
from psddlogic.circuits.automaton import FORBIDDEN
from psddlogic.learning.chain.conditionals import Conditional
from psddlogic.learning.chain.embedding import embed
from psddlogic.learning.chain.features import Coding
from psddlogic.learning.chain.halving import halving, partition
from psddlogic.learning.growth.branches import mean_rows_by
from psddlogic.learning.growth.ward import cluster
from psddlogic.learning.workers import Deadline

_TOLERANCE = 0.02  # A split or a merge that is worth fewer nats than this over all real rows does not count.
_TRACE = 0.003  # In rows, the weight of a column's own frequencies in each context's prior.
_STRENGTHS = 2.0 ** np.arange(-1, 13)  # Pseudocounts of a context, from trusting its rows to trusting its prior.


class ColumnLevel(NamedTuple):
    """One column's elements, in order of context and code. Each has its context, range in the `Halving`, following
    context, pseudocount, and count of real rows."""

    owners: Offsets
    ranges: Offsets
    targets: Offsets
    pseudocounts: Floats
    counts: Floats


class ChainSize(NamedTuple):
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


class _Contexts(NamedTuple):
    """The context of each row, and each context's node of the rules and probability."""

    of_row: Offsets
    nodes: Offsets
    masses: Floats


def grow(chain: Chain, size: ChainSize, seed: int, deadline: Deadline) -> tuple[list[ColumnLevel], float]:
    """The levels, and the mean log probability of a row's codes if its own counts are left out."""
    rng, n_real, total = np.random.default_rng(seed), len(chain.weights), chain.weights.sum()
    weights = np.concatenate([chain.weights, np.full(size.drawn, chain.weights.mean())])
    codes = np.pad(chain.codes.astype(np.int32), ((0, 0), (0, size.drawn)))
    contexts, levels, score = _Contexts(np.zeros(len(weights), np.int64), np.zeros(1, np.int64), np.ones(1)), [], 0.0
    for position, (coding, model) in enumerate(zip(chain.codings, chain.conditionals, strict=True)):
        deadline.check()
        of_row, nodes, masses = contexts
        column, k = codes[position].astype(np.int64), len(coding.counts)
        table, tree, uniforms = chain.tables[position][nodes], halving(k), rng.random(size.drawn)
        # Each context's distribution of this column. Predicting also gives the drawn rows their codes.
        totals = model.predict(codes[model.parents], nodes[of_row], weights, of_row, uniforms, column[n_real:]).totals
        codes[position] = column
        cells, prior = of_row * k + column, _prior(totals, table, coding.counts, masses)
        counts = sum_by(cells[:n_real], chain.weights, prior.size).reshape(prior.shape)
        strength = _strength(counts, prior)
        posterior = (counts + strength * prior) / (counts.sum(axis=1, keepdims=True) + strength)

        # Expansion: each context's ranges become its elements, and `taken` is the element of each row.
        earlier, steps = embed(chain.conditionals[position + 1 :], chain.codings, position, codes)
        chosen = partition(posterior, masses, table, coding.counts, steps, size.elements, _TOLERANCE / total)
        owners, ranges = np.nonzero(chosen)
        low, high, element_of = tree.low[ranges], tree.high[ranges], np.zeros(prior.size, np.int64)
        element_of[owners * k + low] = np.arange(len(owners))
        taken, following = np.maximum.accumulate(element_of)[cells], table[owners, low]
        pseudocounts = strength * _range_sums(prior, owners, low, high)
        level = ColumnLevel(owners, ranges, following, pseudocounts, sum_by(taken[:n_real], chain.weights, len(owners)))
        sizes = _range_sums(coding.counts[None], 0 * tree.low, tree.low, tree.high)
        within = chain.weights @ np.log(coding.counts[column[:n_real]] / sizes[ranges[taken[:n_real]]])
        score += (_left_out(level.counts, pseudocounts, owners, strength) + within) / total

        if position + 1 < len(codes):
            # Compression. An element's point is the mean of its rows and of one typical row of its context and range.
            sums = np.pad(np.cumsum(steps * coding.counts[:, None], axis=0), ((1, 0), (0, 0)))
            middles = ((sums[tree.high] - sums[tree.low]) / sizes[:, None]).clip(steps.min(axis=0), steps.max(axis=0))
            points = mean_rows_by(of_row, earlier, weights, len(nodes))[owners] + middles.astype(np.float32)[ranges]
            share = 1 / (1 + sum_by(taken, weights, len(owners)) / weights.mean()).astype(np.float32)[:, None]
            points = share * points + (1 - share) * mean_rows_by(taken, earlier + steps[column], weights, len(owners))
            flows = masses[owners] * _range_sums(posterior, owners, low, high) + 1e-15
            groups = np.unique(following, return_inverse=True)[1]
            # Contexts must leave each other enough elements to tell the next column's likely groups apart.
            most = min(size.contexts, int(size.elements / 2.5 / chain.conditionals[position + 1].perplexity))
            level = level._replace(targets=cluster(groups, points, flows, most, _TOLERANCE / total))
            nodes = np.empty(level.targets.max() + 1, np.int64)
            nodes[level.targets] = following
            contexts = _Contexts(level.targets[taken], nodes, sum_by(level.targets, flows))
        levels.append(level)
    return levels, score


def _prior(totals: Singles, table: Offsets, frequencies: Floats, masses: Floats) -> Floats:
    """Each context's mean prediction. A trace of the column's own frequencies serves contexts that no row reaches."""
    prior = np.where(table == FORBIDDEN, 0, frequencies)
    prior *= _TRACE / prior.sum(axis=1, keepdims=True)
    prior[: len(totals)] += totals
    prior /= prior.sum(axis=1, keepdims=True)
    for _ in range(3):  # Errors in the earlier columns add up, so the codes are fitted to their frequencies again.
        prior *= (frequencies / frequencies.sum() / (masses @ prior + 1e-300)).clip(0.5, 2)
        prior /= prior.sum(axis=1, keepdims=True)
    return prior


def _strength(counts: Floats, prior: Floats) -> float:
    """The number of pseudocounts under which rows are likeliest when each is left out."""
    owners, codes = np.nonzero(counts)
    seen, chances = counts[owners, codes], prior[owners, codes]
    # A mild preference for the prior decides where rows say little.
    return float(max(_STRENGTHS, key=lambda s: _left_out(seen, s * chances, owners, s) + np.log(s) / 2))


def _left_out(counts: Floats, pseudocounts: Floats, owners: Offsets, strength: float) -> float:
    """The leave-one-out log-likelihood of some counts."""
    others = (sum_by(owners, counts) - 1).clip(0)[owners]
    return float(counts @ np.log(((counts - 1).clip(0) + pseudocounts) / (others + strength)))


def _range_sums(values: Floats, owners: Offsets, low: Offsets, high: Offsets) -> Floats:
    """Sums over ranges of rows of `values`. A difference of running sums would lose the tiny ones."""
    edges = np.column_stack([low, high]) + owners[:, None] * values.shape[1]
    sums: Floats = np.add.reduceat(np.append(values, 0), edges.ravel())[::2]
    return sums
