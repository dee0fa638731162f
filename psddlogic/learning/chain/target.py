"""What a target changes: its conditional is richer, counts for more in every merge, and decides the order."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import UNKNOWN, Floats, Offsets, Singles
from psddlogic.circuits.queries.likelihood import posteriors
from psddlogic.learning.chain.conditionals import LOCATION, Conditional, fit_conditional
from psddlogic.learning.chain.features import ChainRows, Coding, covariance
from psddlogic.learning.chain.interactions import Effort, Interaction
from psddlogic.learning.chain.ordering import NormalModel, arranged
from psddlogic.learning.chain.regression import Design
from psddlogic.logic.schema import Schema
from psddlogic.models.components import Component

MOST_PARENTS = 100  # A regression's time grows with the cube of its features.
# Distances in the target's sums count this many times, and in a number's location, which makes its mean, more again.
# Larger weights hardly improve the prediction, and cost the other columns more.
_WEIGHT, _LOCATION_WEIGHT = 5.0, 4.0
_EFFORT = Effort(16, 20, 2, (3, 6, 13, 28, 60))
_MOST_GROUPS = 100  # Of a number. A pair's table has a line for each group of one with each group of the other.
_RANK = 8  # The coordinates by which contexts remember the first column of a pair.
_LEAST_CHANCE = 1e-4  # So that one surprising row does not decide between two orders.
_DEPENDENCE = 0.1  # In the order, the weight of all dependence between the other columns, beside all interactions.


def fit_target(rows: ChainRows, target: int, parents: list[int], nodes: Offsets, allowed: Singles) -> Conditional:
    """The target's conditional, from the rows that have a value for it. Drawn values would teach it nothing."""
    is_known = rows.known[target] >= 0
    if not is_known.any():
        is_known = ~is_known
    codings = [_finely_grouped(rows.codings[parent]) for parent in parents]
    codes, weights = rows.codes[:, is_known], rows.weights[is_known]
    products = np.empty((0, 0))
    if parents:
        products = covariance([coding.features for coding in codings], codes[parents], weights)
    design = Design(codings, codes[parents], weights, products, _EFFORT)
    model = fit_conditional(rows.codings[target], design, parents, codes[target], nodes[is_known], allowed)
    metric = _WEIGHT * model.metric
    metric[LOCATION] *= _LOCATION_WEIGHT
    return replace(model, interactions=_summed(model.interactions), metric=metric)


def _finely_grouped(coding: Coding) -> Coding:
    """The coding in which a number's groups are single bins, or nearly, so that a surface can vary smoothly."""
    if not coding.scales:
        return coding
    n_codes = len(coding.counts)
    bounds = np.linspace(0, n_codes - 1, min(n_codes, _MOST_GROUPS)).round().astype(np.int64)
    return replace(coding, bounds=np.append(bounds, n_codes))  # The last code, which may be a blank, stands alone.


def _summed(surfaces: list[Interaction]) -> list[Interaction]:
    """One interaction for each pair of columns."""
    totals: dict[tuple[int, int], Singles] = {}
    for first, second, effects, _ in surfaces:
        totals[first, second] = totals.get((first, second), 0) + effects
    return [Interaction(*pair, effects, _RANK) for pair, effects in totals.items()]


def target_loss(model: Component, schema: Schema, target: int, rows: ChainRows) -> float:
    """The total log loss, or squared error for a number, when a model predicts the target from the known cells."""
    n, truth, hidden = len(rows.weights), rows.known[target], rows.known.copy()
    hidden[target] = UNKNOWN
    literals, asked = [schema.state_literals(target)], np.ones((1, n), np.bool_)
    (chances,), _ = posteriors(model.circuit, model.log_theta, schema.pack(hidden, n), literals, asked)
    if scales := rows.codings[target].scales:
        return float(rows.weights @ (chances @ scales[0] - scales[0][truth]) ** 2)
    return -float(rows.weights @ np.log(chances[np.arange(n), truth].clip(_LEAST_CHANCE)))


class Influence(NamedTuple):
    """How strongly each pair of the `others` should be neighbours, and how much each says of the `target`."""

    target: int
    others: list[int]
    ties: Floats
    sizes: Floats

    @classmethod
    def on(cls, target: int, rows: ChainRows, normal: NormalModel) -> Influence:
        """What a conditional of the target on the other columns shows."""
        n = len(rows.codings)
        others = [column for column in range(n) if column != target]
        parents = [others[place] for place in normal.parents([*others, target], n - 1, MOST_PARENTS)]
        no_rules = np.zeros(len(rows.weights), np.int64), np.ones((1, len(rows.codings[target].counts)), np.float32)
        model = fit_target(rows, target, parents, *no_rules)
        sizes, ties = np.zeros(n), np.zeros((n, n))
        for parent, effects in zip(parents, model.effects_by_parent(), strict=True):
            sizes[parent] = (effects @ model.metric)[rows.codes[parent]].var(axis=0).sum()
        for a, b, effects, _ in model.interactions:
            cells = model.codings[a].groups[rows.codes[parents[a]]], model.codings[b].groups[rows.codes[parents[b]]]
            ties[parents[a], parents[b]] = (effects @ model.metric)[cells].var(axis=0).sum()
        ties += ties.T
        dependence = normal.partial * (1 - np.eye(n))
        # Interactions that are slight beside the main effects leave the order to the dependence.
        shares = ties / (ties.sum() + _DEPENDENCE * sizes.sum() + 1e-12)
        shares += _DEPENDENCE * dependence / (dependence.sum() + 1e-12)
        return cls(target, others, shares[np.ix_(others, others)], (sizes + ties.sum(axis=1))[others])

    def order(self, rng: np.random.Generator | None = None) -> list[int]:
        """An order that ends with the target, in which few interactions are open at any cut. `rng` varies it.

        The columns that say most come early, where there are contexts enough to hold their codes exactly.
        """
        return [*(self.others[place] for place in arranged(self.ties, self.sizes, rng)), self.target]
