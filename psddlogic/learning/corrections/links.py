"""The links that a circuit needs: those whose residuals in its own rows differ from those in the data."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from psddlogic.arrays import Flags, Floats, sum_by
from psddlogic.columns.column import SECONDS_A_DAY, Column
from psddlogic.columns.density import states_of_numbers
from psddlogic.columns.fitting import with_density
from psddlogic.columns.histogram import Histogram
from psddlogic.columns.piecewise import Density, Lattice
from psddlogic.columns.sums import LEAST_ROWS, closest_sum, spread_of
from psddlogic.learning.corrections.trees import TreeGrower
from psddlogic.logic.schema import Schema
from psddlogic.models.corrections.lookups import FlatTree
from psddlogic.models.corrections.moving import Mover, link_features, with_ties_broken
from psddlogic.models.corrections.parts import Features, Link, are_spikes
from psddlogic.tables.row_values import RowValues

_SEARCH_ROWS = 2_000
_LEAST_DISTANCE = 0.08  # Of Kuiper's statistic, which chance takes past 2 over the root of the rows once in 100.
_OFTEN_EQUAL, _CLOSE = 0.1, 0.4
_NARROW = 0.5  # The data's spread of residuals over the circuit's.
_BINS, _RANKS = 40, 32


@dataclass(frozen=True, eq=False)
class LinkFinder:
    """`real` has the data's rows, and `filled` their completed states. `drawn` has the circuit's, and is changed."""

    schema: Schema
    real: RowValues
    filled: Features
    weights: Floats
    drawn: RowValues
    rare: int
    rng: np.random.Generator

    def links(self, places: Sequence[int]) -> list[Link]:
        """The links among some numeric columns, in an order in which none moves a term of an earlier one."""
        # Columns that are mostly spikes cannot move, so the others are measured from them.
        order = sorted(places, key=lambda place: self._spikes(place, self.real).mean() < 0.5)
        links: list[Link] = []
        for position, place in enumerate(order):
            for rivals in (self._differences(place, order[:position]), *self._cycles(place)):
                links += self._best(rivals, order[:position])
        for place in order[:-1]:  # A column that is in no link yet may be measured from later ones too.
            if not any(place in link.places for link in links):
                others = [other for other in order if other != place]
                links += self._best(self._differences(place, others), others)
        return links

    def _best(self, rivals: Sequence[Link], earlier: Sequence[int]) -> list[Link]:
        """The link that the circuit needs most, if it needs any. The drawn rows follow it from here on."""
        distances = [self._distance(link) for link in rivals]
        if max(distances, default=0) <= 0:
            return []
        link = self._fitted(rivals[int(np.argmax(distances))], earlier)
        is_free = np.zeros((len(self.schema.columns), self.drawn.n), np.bool_)
        is_free[link.place] = True
        Mover([link], self.schema, Schema(())).move(self.drawn, is_free, self.rng)
        return [link]

    def _density(self, place: int) -> Density:
        density = self.schema.columns[place].density
        assert density is not None
        return density

    def _spikes(self, place: int, values: RowValues) -> Flags:
        return are_spikes(self._density(place), values.numbers[place])

    def _differences(self, place: int, earlier: Sequence[int]) -> list[Link]:
        """Links of a column to the nearest of some others, and to the best sum of them, if those are close."""
        rows = np.flatnonzero(~self._spikes(place, self.real) & np.isfinite(self.real.numbers[place]))[:_SEARCH_ROWS]
        if not earlier or self.weights[rows].sum() < LEAST_ROWS:
            return []
        target, others = self.real.numbers[place][rows], np.array([self.real.numbers[at][rows] for at in earlier])
        # The column that is nearest in many rows may be equal in those, or follow it but for a few far values.
        distances = np.quantile(np.nan_to_num(np.abs(others - target), nan=1e300), 0.3, axis=1)
        return [
            Link(place, tuple((earlier[at], factor) for at, factor in terms.items()))
            for terms in ({int(distances.argmin()): 1.0}, closest_sum(target, others))
            if terms and _is_close(target, np.array(list(terms.values())) @ others[list(terms)])
        ]

    def _cycles(self, place: int) -> Iterator[list[Link]]:
        if self.schema.columns[place].scale == "date":
            yield [Link(place, cycle="weekday")]
            if self._density(place).step < SECONDS_A_DAY:
                yield [Link(place, cycle="time of day")]

    def _step(self, link: Link) -> float:
        return SECONDS_A_DAY if link.cycle == "weekday" else self._density(link.place).step

    def _residuals(self, link: Link, values: RowValues) -> Floats:
        """The residuals at the column's precision. They are NaN in rows that the link leaves alone."""
        residuals = np.where(self._spikes(link.place, values), np.nan, link.residuals(values.numbers))
        residuals[np.isinf(residuals)] = np.nan
        if step := self._step(link):
            return Lattice.of(step).numbers(Lattice.of(step).nearest(residuals))
        rounding = 1e-6 if self._density(link.place).dtype == "float32" else 1e-12
        return np.where(np.abs(residuals) <= rounding * np.abs(values.numbers[link.place]), 0, residuals)

    def _distance(self, link: Link) -> float:
        """By how much the largest difference between the residuals' two distributions passes what is tolerated."""
        real, drawn = self._residuals(link, self.real), self._residuals(link, self.drawn)
        weights, real, drawn = self.weights[~np.isnan(real)], real[~np.isnan(real)], drawn[~np.isnan(drawn)]
        if min(weights.sum(), len(drawn)) < LEAST_ROWS:
            return 0
        _, which = np.unique(np.append(real, drawn), return_inverse=True)
        differences = sum_by(which, np.append(weights / weights.sum(), np.full(len(drawn), -1 / len(drawn)))).cumsum()
        chance = 2 * math.sqrt(1 / weights.sum() + 1 / len(drawn))
        return float(differences.max() - differences.min()) - max(_LEAST_DISTANCE, chance)

    def _fitted(self, link: Link, earlier: Sequence[int]) -> Link:
        """The link with the distribution of its residuals. The weekdays of only the `earlier` columns are final."""
        real, drawn = self._residuals(link, self.real), self._residuals(link, self.drawn)
        rows, drawn_rows = np.flatnonzero(~np.isnan(real)), np.flatnonzero(~np.isnan(drawn))
        histogram = Histogram.of(real[rows], self.weights[rows])
        residual = with_density(
            Column("residual", "numeric"), histogram, self._step(link), "float64", None, _BINS, self.rare
        )

        columns, dated = self.schema.columns, [*earlier, link.place] if link.cycle == "time of day" else earlier
        features = link_features(columns, RowValues(list(self.filled), self.real.numbers))
        is_ordered = np.array([column.kind == "numeric" for column in columns] + [False] * len(columns))
        chosen = [place for place in range(len(columns)) if place != link.place]
        chosen += [len(columns) + place for place in dated if columns[place].scale == "date"]
        grower = TreeGrower(features, chosen, is_ordered, self.rare)
        bins, n_bins = states_of_numbers(residual, real), len(residual.states)
        tree = grower.grow(bins.astype(np.float64), self.weights, rows)
        cells = FlatTree(tree).leaves_of(features)[rows] * n_bins + bins[rows]
        counts = sum_by(cells, self.weights[rows], grower.n_leaves * n_bins).reshape(-1, n_bins)
        chances = counts / counts.sum(axis=1, keepdims=True)
        link = replace(link, residual=residual, tree=tree, chances=tuple(map(tuple, chances.tolist())))
        if link.terms and spread_of(real[rows]) < _NARROW * spread_of(drawn[drawn_rows]):
            return link

        leaves = FlatTree(tree).leaves_of(link_features(columns, self.drawn))[drawn_rows]
        blurred, shares = with_ties_broken(link, drawn[drawn_rows], self.rng), np.arange(1, _RANKS) / _RANKS
        by_leaf = (blurred[leaves == leaf] for leaf in range(grower.n_leaves))
        quantiles = (np.quantile(part if len(part) >= _RANKS else blurred, shares) for part in by_leaf)
        return replace(link, quantiles=tuple(tuple(line.tolist()) for line in quantiles))


def _is_close(target: Floats, sums: Floats) -> bool:
    """Whether some sums are often equal to the target, or usually much nearer to it than its median is."""
    is_known = np.isfinite(sums)
    target, residuals = target[is_known], (target - sums)[is_known]
    if len(target) < 2:
        return False
    deviations = [np.median(np.abs(line - np.median(line))) for line in (residuals, target)]
    return bool((residuals == 0).mean() > _OFTEN_EQUAL or deviations[0] < _CLOSE * deviations[1])
