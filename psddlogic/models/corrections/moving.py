"""Moving drawn or estimated numbers until their residuals are distributed as the links say."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets
from psddlogic.columns.column import Column
from psddlogic.columns.density import draw_numbers, nearest_numbers, states_of_numbers
from psddlogic.logic.schema import Schema
from psddlogic.models.corrections.lookups import FlatTree, ranks_in
from psddlogic.models.corrections.parts import Features, Link, are_spikes, weekdays
from psddlogic.models.posteriors import central_numbers
from psddlogic.models.tied.rules import Measure
from psddlogic.tables.row_values import RowValues

_MARGIN = 0.1  # The share of its range by which a number may leave it, if the row's others are within theirs.
_CACHED_ROWS = 1 << 15  # Moved at a time, so that their many temporary arrays stay in the processor's cache.


class Mover:
    """Applies links to complete rows. No number crosses a cut of `ruled`, the columns as the rules have them."""

    def __init__(self, links: Sequence[Link], schema: Schema, ruled: Schema) -> None:
        self._links, self._columns = links, schema.columns
        self._trees = [FlatTree(link.tree) for link in links]
        linked = {place: schema.columns[place] for link in links for place in link.places}
        self._measures = {place: Measure(column.density) for place, column in linked.items() if column.density}
        self._limits = {place: _limits(column, ruled) for place, column in linked.items()}

    def move(self, values: RowValues, free: Flags, rng: np.random.Generator | None) -> None:
        """Change the `free` numbers in place: to a draw, or without a generator to a central value."""
        for first in range(0, values.n if self._links else 0, _CACHED_ROWS):
            block = slice(first, first + _CACHED_ROWS)
            self._move(values.take(block), free[:, block], rng)

    def _move(self, values: RowValues, free: Flags, rng: np.random.Generator | None) -> None:
        unmet = []
        for link, tree in zip(self._links, self._trees, strict=True):
            features = link_features(self._columns, values)
            residuals = link.residuals(values.numbers)
            is_spike = are_spikes(self._measures[link.place].density, values.numbers[link.place])
            rows = np.flatnonzero(~np.isnan(residuals) & ~is_spike & free[link.places].any(axis=0))
            wanted = _wanted(link, residuals[rows], tree.leaves_of(features)[rows], rng)
            is_short = self._shift(values, link, link.place, 1, rows, wanted, free)
            if link.terms and is_short.any():
                unmet.append((link, rows[is_short], wanted[is_short]))
        for link, rows, wanted in reversed(unmet):
            self._shift_terms(values, link, rows, wanted, free)

    def _shift_terms(self, values: RowValues, link: Link, rows: Offsets, wanted: Floats, free: Flags) -> None:
        """Where a link's own column cannot move far enough, move its terms, and with each the columns tied to it."""
        for place, factor in link.terms:
            others = [other for other in self._links if other is not link and other.terms and place in other.places]
            before = [other.residuals(values.numbers)[rows] for other in others]
            is_short = self._shift(values, link, place, -factor, rows, wanted, free)
            pinned = free.copy()
            pinned[link.places] = False
            for other, residuals in zip(others, before, strict=True):
                kept_rows, kept = rows[~np.isnan(residuals)], residuals[~np.isnan(residuals)]
                is_left = self._shift(values, other, other.place, 1, kept_rows, kept, pinned)
                if other.place == place:
                    self._shift_terms(values, other, kept_rows[is_left], kept[is_left], pinned)
            rows, wanted = rows[is_short], wanted[is_short]

    def _shift(
        self, values: RowValues, link: Link, place: int, slope: float, rows: Offsets, wanted: Floats, free: Flags
    ) -> Flags:
        """Move one column of some rows towards their wanted residuals. The result flags those that fall short."""
        measure, numbers = self._measures[place], {at: values.numbers[at][rows] for at in link.places}
        old = numbers[place]
        aim = measure.rounded(old + (wanted - link.residuals(numbers)) / slope)
        low, high = self._limits[place][:, values.states[place][rows]]
        # A number leaves the data's range only to follow another that has, or given ones that fix it closely.
        excess = np.max([self._measures[at].excess(line) for at, line in numbers.items()], axis=0)
        is_bound = (excess == 0) & ~(link.is_narrow & (free[link.places][:, rows].sum(axis=0) == 1))
        low = np.maximum(low, np.where(is_bound, measure.least, 0 if measure.least >= 0 else -np.inf))
        high = np.where(is_bound, np.minimum(high, measure.greatest), high)
        # An aim much further out than the row's other numbers comes from a wrong cell.
        is_moved = free[place, rows] & (is_bound | (measure.excess(aim) <= _MARGIN + 2 * excess))
        new = np.where(is_moved & ~are_spikes(measure.density, old), np.clip(aim, low, high), old)
        if link.cycle:
            new = np.where((new == aim) & self._keeps_differences(values, place, rows, new), new, old)
        changed = np.flatnonzero(new != old)
        values.numbers[place][rows[changed]] = new[changed]
        values.states[place][rows[changed]] = states_of_numbers(self._columns[place], new[changed])
        return np.asarray(new != aim)

    def _keeps_differences(self, values: RowValues, place: int, rows: Offsets, new: Floats) -> Flags:
        """Whether new numbers leave a column's distance from its terms within the data's range."""
        for link in self._links:
            if link.place == place and link.terms and link.residual.density:
                numbers = {at: values.numbers[at][rows] for at in link.places} | {place: new}
                return Measure(link.residual.density).covers(link.residuals(numbers))
        return np.ones(len(rows), np.bool_)


def link_features(columns: Sequence[Column], values: RowValues) -> Features:
    """What a link's tree may ask of some rows: the state of each column, and then the weekday of each date."""
    zeros, is_dated = (
        np.zeros(values.n, np.int8),
        [bool(column.density) and column.scale == "date" for column in columns],
    )
    return [
        *values.states,
        *(weekdays(values.numbers[place]) if flag else zeros for place, flag in enumerate(is_dated)),
    ]


def _limits(column: Column, ruled: Schema) -> Floats:
    """For each span, the least and the greatest number that the rules cannot tell from its own."""
    cuts = set(ruled.by_name[column.name].cuts) if column.name in ruled else set()
    groups = np.cumsum([0, *(cut in cuts for cut in column.cuts)])
    far = np.full(len(groups), np.inf)
    firsts, lasts = groups.searchsorted(groups), groups.searchsorted(groups, "right") - 1
    return np.array([nearest_numbers(column, firsts, -far), nearest_numbers(column, lasts, far)])


def _wanted(link: Link, residuals: Floats, leaves: Offsets, rng: np.random.Generator | None) -> Floats:
    """The residuals that some rows are to have in place of those that the circuit gave them."""
    chances = np.array(link.chances)
    if link.is_narrow and rng is None:
        return central_numbers(link.residual, chances)[leaves]
    shares = np.full(len(leaves), 0.5) if rng is None else rng.random(len(leaves))
    if not link.is_narrow:
        blurred = residuals if rng is None else with_ties_broken(link, residuals, rng)
        quantiles = np.array(link.quantiles)
        shares = (ranks_in(quantiles, leaves, blurred) + shares) / (quantiles.shape[1] + 1)
    ends, shares = chances.cumsum(axis=1), shares.clip(1e-9, 1 - 1e-9)
    bins = ranks_in(ends, leaves, shares)
    cells = leaves * chances.shape[1] + bins
    within = 1 - (ends.take(cells) - shares) / chances.take(cells)
    return draw_numbers(link.residual, bins, within.clip(0, 1))


def with_ties_broken(link: Link, residuals: Floats, rng: np.random.Generator) -> Floats:
    """The residuals, each moved at random by up to half of their precision."""
    assert link.residual.density is not None
    return residuals + (rng.random(len(residuals)) - 0.5) * link.residual.density.step
