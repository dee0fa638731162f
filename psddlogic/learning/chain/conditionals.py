"""A model of each column given the earlier ones. It is never returned: it directs growth, and is the parameters' prior.

A code's probability is a product of three factors: its own weight, a Student kernel round the number's predicted
location, and a factor for its group. Location, scale and log factors are sums of effects of the earlier columns. So
those sums are all that a context needs to remember.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Floats, Indices, Offsets, Singles, sum_by
from psddlogic.jit import kernel
from psddlogic.learning.chain.features import Coding, P
from psddlogic.learning.chain.regression import Design, fit_linear, fit_softmax, outputs

_LOCATION, _LOG_SCALE, _FACTORS = range(3)  # The columns of a table of effects. There is a factor for each group.
_SQUARINGS = 1, 2, 4  # Student's kernel with 3, 7 and 31 degrees of freedom needs only so many multiplications.
_WIDTHS = 0.7, 1.0, 1.4, 2.0, 3.0  # Multiples of the predicted scale.
_TRIAL_ROWS = 2_000  # Enough to choose among kernels.
_WEIGHT_ROWS = 12_000  # Enough to match each code's frequency.


class Prediction(NamedTuple):
    """For each bucket of rows, the weighted sum of their distributions. For each row, its code's probability, and that
    of each group if asked."""

    totals: Singles
    chances: Singles
    by_group: Singles


@dataclass(frozen=True, eq=False)
class Conditional:
    """One column's model. Arrays of codes are as in `Coding`.

    Attributes:
        parents: The positions in the chain of the columns that have effects.
        effects: A line for each code of each parent, and one for the intercept.
        allowed: For each node of the rules' automaton, 1 for the codes that it allows.
        squarings: Sets the kernel's tails. With 0 there is no kernel.
        metric: Half the squared length of `change @ metric` is about the loss from that change in the sums of effects.
    """

    parents: list[int]
    starts: Offsets
    effects: Singles
    allowed: Singles
    weights: Singles
    values: Singles
    bounds: Offsets
    squarings: int = 0
    metric: Floats | None = None

    def places(self, codes: Offsets) -> Indices:
        """Each row's lines in `effects`, given a line of codes for each column of the chain."""
        return np.ascontiguousarray((codes[self.parents] + self.starts[:-1, None]).T, np.int32)

    def predict(
        self,
        places: Indices,
        nodes: Offsets,
        codes: Offsets,
        weights: Floats,
        buckets: Offsets | None = None,
        uniforms: Floats | None = None,
        by_group: bool = False,
    ) -> Prediction:
        """The rows' distributions. The last rows, one for each of `uniforms`, have their codes drawn in place."""
        buckets = np.zeros(len(nodes), np.int64) if buckets is None else buckets
        found = Prediction(
            np.zeros((int(buckets.max(initial=0)) + 1, len(self.weights)), np.float32),
            np.empty(len(nodes), np.float32),
            np.empty((len(nodes) * by_group, len(self.bounds) - 1), np.float32),
        )
        sums = outputs(places, self.effects)
        factors = sums[:, _FACTORS:]
        factors -= factors.mean(axis=1, keepdims=True)
        sums[:, _LOG_SCALE] *= -1
        np.exp(sums[:, _LOG_SCALE:].clip(-20, 20), out=sums[:, _LOG_SCALE:])
        model = self.allowed * self.weights, self.values, self.bounds, self.squarings
        _predict(*model, sums, nodes, codes, weights, buckets, np.empty(0) if uniforms is None else uniforms, *found)
        return found


def fit_conditional(
    coding: Coding, design: Design, parents: list[int], codes: Offsets, nodes: Offsets, allowed: Singles
) -> Conditional:
    """The model of a column with these codes, in rows that are in random order and at these nodes of the rules."""
    weights, places = design.weights, design.places
    effects = np.zeros((design.starts[-1] + 1, _FACTORS + len(coding.bounds) - 1), np.float32)
    shares = (coding.counts / coding.counts.sum()).astype(np.float32)
    model = Conditional(parents, design.starts, effects, allowed, shares, np.zeros_like(shares), coding.bounds)
    sharpness = 0.0
    if coding.scales and parents:
        model, sharpness = _with_kernel(model, coding, design, codes, nodes)
    offsets = np.log(model.predict(places, nodes, codes, weights, by_group=True).by_group + np.float32(1e-30))
    model.effects[:, _FACTORS:], chances = fit_softmax(design, coding.groups[codes], offsets)
    # Fisher's information misses the cost of a confident mistake, so a little of the groups' whole variance is added.
    mean = weights @ chances / weights.sum()
    blend = P.get("blend", 0.1)
    information = (
        np.diag(mean)
        - (1 - blend) * (chances.T * weights.astype(np.float32)) @ chances / weights.sum()
        - blend * np.outer(mean, mean)
    )
    spread, vectors = np.linalg.eigh(information)
    metric = np.zeros((effects.shape[1],) * 2)
    metric[_LOCATION, _LOCATION], metric[_LOG_SCALE, _LOG_SCALE] = sharpness, bool(sharpness)
    metric[_FACTORS:, _FACTORS:] = vectors * np.sqrt(spread.clip(0))
    return replace(model, metric=metric * (1 if coding.scales else P.get("cat", 1.0)))


def _with_kernel(
    flat: Conditional, coding: Coding, design: Design, codes: Offsets, nodes: Offsets
) -> tuple[Conditional, float]:
    """The model with the kernel that suits the rows best, if any helps, and one over its usual scale."""
    weights, places, few = design.weights, design.places, slice(_TRIAL_ROWS)

    def score(model: Conditional) -> float:
        return float(weights[few] @ np.log(model.predict(places[few], nodes[few], codes[few], weights[few]).chances))

    def matched(model: Conditional, rows: slice) -> Conditional:
        """One step of proportional fitting, towards each code's frequency."""
        found = model.predict(places[rows], nodes[rows], codes[rows], weights[rows]).totals[0] + 1e-20
        changed = model.weights * (coding.counts / coding.counts.sum() * found.sum() / found).clip(1e-3, 1e3)
        return replace(model, weights=(changed / changed.max()).clip(1e-12).astype(np.float32))

    fits = []
    for values in coding.scales:
        location, residuals = fit_linear(design, values[codes], robust=True)
        # A scale's residuals are compared in units of bins, which the scales share.
        widths = np.maximum(np.abs(np.gradient(values)), 1e-6)[codes]
        sizes = np.log(residuals**2 + 0.1 * np.average(np.abs(residuals), weights=weights) ** 2 + widths**2 / 12) / 2
        fits.append((float(weights @ (sizes - np.log(widths))), values, location, sizes))
    _, values, location, sizes = min(fits, key=lambda fit: fit[0])
    effects = flat.effects.copy()
    effects[:, [_LOCATION]], effects[:, [_LOG_SCALE]] = location, fit_linear(design, sizes, robust=False)[0]

    def widened(model: Conditional, width: float, squarings: int) -> Conditional:
        changed = effects.copy()
        changed[-1, _LOG_SCALE] += math.log(width)
        return replace(model, effects=changed, squarings=squarings)

    many = slice(_WEIGHT_ROWS)
    model = matched(widened(replace(flat, values=values.astype(np.float32)), 1.4, 2), many)
    _, width, squarings = max((score(widened(model, *shape)), *shape) for shape in product(_WIDTHS, _SQUARINGS))
    model = matched(matched(widened(model, width, squarings), many), many)
    if score(model) <= score(flat):
        return flat, 0.0
    return model, math.exp(-np.average(sizes, weights=weights)) / width


@kernel
def _predict(
    bases: Singles,
    values: Singles,
    bounds: Offsets,
    squarings: int,
    sums: Singles,
    nodes: Offsets,
    codes: Offsets,
    weights: Floats,
    buckets: Offsets,
    uniforms: Floats,
    totals: Singles,
    chances: Singles,
    by_group: Singles,
) -> None:
    """`sums` has each row's location, one over its scale, and its groups' factors."""
    own, masses = np.empty(len(values), np.float32), np.empty(len(bounds) - 1, np.float32)
    one, n_known = np.float32(1), len(nodes) - len(uniforms)
    freedom = np.float32(1 / (2 ** (squarings + 1) - 1))
    for row in range(len(nodes)):
        base, location, sharpness = bases[nodes[row]], sums[row, _LOCATION], sums[row, _LOG_SCALE]
        if squarings:
            for code in range(len(own)):
                z = (values[code] - location) * sharpness
                first = one / (one + z * z * freedom)
                second = max(first * first, np.float32(1e-12))
                fourth = max(second * second, np.float32(1e-9 if squarings == 4 else 1e-12))
                eighth = max(fourth * fourth, np.float32(1e-6))
                own[code] = base[code] * (second if squarings == 1 else fourth if squarings == 2 else eighth * eighth)
        else:
            for code in range(len(own)):
                own[code] = base[code]
        total = np.float32(0)
        for group in range(len(masses)):
            mass, factor = np.float32(0), sums[row, _FACTORS + group]
            for code in range(np.uint32(bounds[group]), np.uint32(bounds[group + 1])):
                own[code] *= factor
                mass += own[code]
            masses[group] = mass
            total += mass
        if row >= n_known:
            left, chosen = uniforms[row - n_known] * total, 0
            for group in range(len(masses)):
                if left >= 0 and masses[group] > 0:
                    chosen, left = group, left - masses[group]
            left += masses[chosen]
            for code in range(bounds[chosen], bounds[chosen + 1]):
                if left >= 0 and own[code] > 0:
                    codes[row], left = code, left - own[code]
        chances[row] = own[codes[row]] / total
        if len(by_group):
            for group in range(len(masses)):
                by_group[row, group] = masses[group] / total
        share, bucket = np.float32(weights[row]) / total, totals[buckets[row]]
        for code in range(len(own)):
            bucket[code] += share * own[code]
