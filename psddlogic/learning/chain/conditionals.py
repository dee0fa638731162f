"""A model of each column given the earlier ones. It is never returned: it directs growth, and is the parameters' prior.

A code's probability is a product of three factors: its own weight, a kernel round the number's predicted location, and
a factor for its group. Location, scale and log factors are sums of effects of the earlier columns, alone and in a few
pairs. So those sums are nearly all that a context needs to remember.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Floats, Offsets, Singles, sum_by
from psddlogic.jit import kernel
from psddlogic.learning.chain.effects import first_lines, outputs, places_of
from psddlogic.learning.chain.features import Coding
from psddlogic.learning.chain.interactions import Interaction
from psddlogic.learning.chain.regression import Design, fit_linear, fit_softmax

LOCATION, _LOG_SCALE, _FACTORS = range(3)  # The columns of a table of effects. There is a factor for each group.
_CELLS = 128  # Of the table that holds the kernel's shape. They are narrow near its middle.
_HALFWAY = 3.0  # The distance, in scales, that lies halfway to either end of that table.
_SHAPE_ROWS, _SHAPE_STEPS = 8_000, 6  # Enough to fit the shape and the codes' weights.
_SMOOTHING = 40  # Over the cube root of the rows, the width in cells of the window that smooths the shape.
_LEAST_GAIN = 10  # Nats that a kernel must gain on those rows.
_BLEND = 0.3  # The share of a group's whole variance in the metric.
# A hundredth of a nat shows in the prediction of a category, and not among a number's bins. So distances count more.
_CATEGORY_WEIGHT = 5.0


class Prediction(NamedTuple):
    """For each bucket of rows, the weighted sum of their distributions. If asked, each row's chance of each group."""

    totals: Singles
    by_group: Singles


@dataclass(frozen=True, eq=False)
class Conditional:
    """One column's model.

    Attributes:
        parents: The positions in the chain of the columns that have effects, and `codings` their codings.
        effects: A line for each code of each parent, and one for the intercept.
        allowed: For each node of the rules' automaton, 1 for the codes that it allows.
        weights: Each code's own weight, and `values` its place on the kernel's scale.
        shape: The kernel, which is empty if there is none.
        metric: Half the squared length of `change @ metric` is about the loss from that change in the sums of effects.
        perplexity: The number of groups that are likely in a usual row.
    """

    parents: list[int]
    codings: list[Coding]
    effects: Singles
    interactions: list[Interaction]
    allowed: Singles
    weights: Singles
    values: Singles
    bounds: Offsets
    shape: Singles
    metric: Floats
    perplexity: float = 1.0

    def effects_by_parent(self) -> list[Singles]:
        """The lines of `effects` for each parent's codes."""
        return np.split(self.effects, first_lines(self.codings)[1:])[: len(self.parents)]

    def sums(self, codes: Offsets) -> Singles:
        """Each row's sums of effects, given a line of codes for each parent."""
        sums = outputs(places_of(self.codings, codes), self.effects)
        for a, b, effects, _ in self.interactions:
            cells = self.codings[a].groups[codes[a]] * effects.shape[1] + self.codings[b].groups[codes[b]]
            sums += effects.reshape(-1, sums.shape[1]).take(cells, axis=0)
        return sums

    def predict(
        self, earlier: NDArray[Any], nodes: Offsets, weights: Floats, buckets: Offsets, uniforms: Floats, drawn: Offsets
    ) -> Prediction:
        """The distributions of rows with these codes of the parents, at these nodes of the rules.

        The last rows, one for each of `uniforms`, have their codes `drawn`. Without buckets, it gives `by_group`.
        """
        prediction = Prediction(
            np.zeros((int(buckets.max(initial=0)) + 1, len(self.weights)), np.float32),
            np.empty((len(nodes) - len(buckets), len(self.bounds) - 1), np.float32),
        )
        sums = self.sums(earlier)
        location = sums[:, LOCATION].copy()
        sums[:, _LOG_SCALE] *= -1
        np.exp(sums.clip(-25, 25, out=sums), out=sums)
        sums[:, LOCATION] = location
        model = self.allowed * self.weights, self.values, self.bounds, self.shape
        _predict(*model, sums, nodes, weights, buckets, uniforms, drawn, *prediction)
        return prediction

    def with_effects(self, columns: slice, effects: Singles, interactions: list[Interaction]) -> Conditional:
        """The model with the effects on some of its sums."""
        changed, width = self.effects.copy(), self.effects.shape[1]
        changed[:, columns] = effects
        padding = (0, 0), (0, 0), (columns.start, width - columns.start - effects.shape[1])
        more = [interaction._replace(effects=np.pad(interaction.effects, padding)) for interaction in interactions]
        return replace(self, effects=changed, interactions=[*self.interactions, *more])


def fit_conditional(
    coding: Coding, design: Design, parents: list[int], codes: Offsets, nodes: Offsets, allowed: Singles
) -> Conditional:
    """The model of a column with these codes, in rows that are in random order and at these nodes of the rules."""
    weights, width = design.weights, _FACTORS + len(coding.bounds) - 1
    effects, metric = np.zeros((design.n_lines, width), np.float32), np.zeros((width, width))
    shares, no_kernel = (coding.counts / coding.counts.sum()).astype(np.float32), np.empty(0, np.float32)
    model = Conditional(parents, design.codings, effects, [], allowed, shares, shares, coding.bounds, no_kernel, metric)
    if coding.scales and parents:
        model = _with_kernel(model, coding, design, codes, nodes)
    offsets = model.predict(design.codes, nodes, weights, codes[:0], weights[:0], codes[:0]).by_group
    effects, interactions, chances = fit_softmax(design, coding.groups[codes], np.log(offsets + np.float32(1e-30)))
    # Fisher's information misses the cost of a confident mistake, so some of the groups' whole variance is added.
    mean = weights @ chances / weights.sum()
    products = (chances.T * weights.astype(np.float32)) @ chances / weights.sum()
    spread, vectors = np.linalg.eigh(np.diag(mean) - (1 - _BLEND) * products - _BLEND * np.outer(mean, mean))
    metric = vectors * np.sqrt(spread.clip(0))
    # Where many groups are each nearly certain, that is still too little. Confusing two random rows shows by how much.
    logs = np.log(chances[:_SHAPE_ROWS].clip(1e-5))
    changes = np.diff(logs, axis=0)
    loss, forecast = (np.diff(np.exp(logs), axis=0) * changes).sum(), ((changes @ metric) ** 2).sum()
    metric *= np.sqrt(max(loss / (forecast + 1e-9), 1)) * (1 if coding.scales else _CATEGORY_WEIGHT)
    model.metric[_FACTORS:, _FACTORS:] = metric
    entropy = -(np.exp(logs) * logs).sum() / len(logs)
    return replace(model.with_effects(slice(_FACTORS, None), effects, interactions), perplexity=math.exp(entropy))


def _with_kernel(flat: Conditional, coding: Coding, design: Design, codes: Offsets, nodes: Offsets) -> Conditional:
    """The model with a kernel on the scale that suits the rows best, if that helps."""
    weights, fits = design.weights, []
    for values in coding.scales:
        effects, interactions, residuals = fit_linear(design, values[codes], robust=True)
        # Residuals are compared in units of bins, which the scales share.
        widths = np.maximum(np.abs(np.gradient(values)), 1e-6)[codes]
        sizes = np.log(residuals**2 + 0.1 * np.average(np.abs(residuals), weights=weights) ** 2 + widths**2 / 12) / 2
        fits.append((float(weights @ (sizes - np.log(widths))), values, (effects, interactions), sizes))
    _, values, location, sizes = min(fits, key=lambda fit: fit[0])
    model = flat.with_effects(slice(LOCATION, None), *location)
    model = model.with_effects(slice(_LOG_SCALE, None), *fit_linear(design, sizes, robust=False)[:2])
    few = slice(_SHAPE_ROWS)
    sums, codes, weights, allowed = model.sums(design.codes[:, few]), codes[few], weights[few], flat.allowed[nodes[few]]
    distances = (values.astype(np.float32) - sums[:, [LOCATION]]) * np.exp(-sums[:, [_LOG_SCALE]])
    cells = (_CELLS / 2 + (_CELLS / 2 - 0.01) * distances / (_HALFWAY + np.abs(distances))).astype(np.intp)
    # Proportional fitting, in turns, of the shape to the residuals and of the weights to the codes' frequencies.
    middles = (np.arange(_CELLS) + 0.5) / (_CELLS / 2) - 1
    shape, code_weights = (
        (1 + (_HALFWAY * middles / (1 - np.abs(middles))) ** 2 / 10) ** -3,
        flat.weights.astype(np.float64),
    )
    window = np.exp(-(((np.arange(_CELLS)[:, None] - np.arange(_CELLS)) * len(codes) ** (1 / 3) / _SMOOTHING) ** 2) / 2)
    seen, rows = window @ sum_by(cells[np.arange(len(codes)), codes], weights, _CELLS), np.arange(len(codes))
    for step in range(2 * _SHAPE_STEPS + 1):
        chances = shape.astype(np.float32).take(cells) * code_weights.astype(np.float32) * allowed
        chances *= (weights / chances.sum(axis=1)).astype(np.float32)[:, None]
        if step % 2:
            shape *= (seen + 0.5) / (window @ sum_by(cells.ravel(), chances.ravel(), _CELLS) + 0.5)
            shape = (shape / shape.max()).clip(1e-9)
        else:
            code_weights *= (flat.weights * weights.sum() / (chances.sum(axis=0) + 1e-20)).clip(1e-3, 1e3)
            code_weights = (code_weights / code_weights.max()).clip(1e-12)
    if weights @ np.log(chances[rows, codes] / weights * (allowed @ flat.weights) / flat.weights[codes]) < _LEAST_GAIN:
        return flat
    model.metric[LOCATION, LOCATION], model.metric[_LOG_SCALE, _LOG_SCALE] = 0.7 * math.exp(-sizes.mean()), 1
    return replace(
        model, weights=code_weights.astype(np.float32), values=values.astype(np.float32), shape=shape.astype(np.float32)
    )


@kernel
def _predict(
    bases: Singles,
    values: Singles,
    bounds: Offsets,
    shape: Singles,
    sums: Singles,
    nodes: Offsets,
    weights: Floats,
    buckets: Offsets,
    uniforms: Floats,
    drawn: Offsets,
    totals: Singles,
    by_group: Singles,
) -> None:
    """`sums` has each row's location, one over its scale, and its groups' factors."""
    terms, masses = np.empty(len(values), np.float32), np.empty(len(bounds) - 1, np.float32)
    cells, n_known, half = np.empty(len(values), np.int32), len(nodes) - len(uniforms), np.float32(_CELLS / 2 - 0.01)
    for row in range(len(nodes)):
        base, location, sharpness = bases[nodes[row]], sums[row, LOCATION], sums[row, _LOG_SCALE]
        for code in range(len(terms) if len(shape) else 0):
            distance = (values[code] - location) * sharpness
            cells[code] = np.int32(np.float32(_CELLS / 2) + half * distance / (np.float32(_HALFWAY) + abs(distance)))
        total = np.float32(0)
        for group in range(len(masses)):
            mass, factor = np.float32(0), sums[row, _FACTORS + group]
            for code in range(np.uint32(bounds[group]), np.uint32(bounds[group + 1])):
                terms[code] = base[code] * factor * (shape[np.uint32(cells[code])] if len(shape) else np.float32(1))
                mass += terms[code]
            masses[group] = mass
            total += mass
        if not len(buckets):
            for group in range(len(masses)):
                by_group[row, group] = masses[group] / total
            continue
        share, bucket = np.float32(weights[row]) / total, totals[buckets[row]]
        for code in range(len(terms)):
            bucket[code] += share * terms[code]
        if row >= n_known:
            left, chosen = uniforms[row - n_known] * total, 0
            for group in range(len(masses)):
                if left >= 0 and masses[group] > 0:
                    chosen, left = group, left - masses[group]
            left += masses[chosen]
            for code in range(bounds[chosen], bounds[chosen + 1]):
                if left >= 0 and terms[code] > 0:
                    drawn[row - n_known], left = code, left - terms[code]
