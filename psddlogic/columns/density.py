"""The numbers inside the states of a column that has a density.

Arrays by state have an entry for each of `Column.states`. BLANK has no number: its mean and mode are NaN, and its log
mass and entropy 0. A span to which the density gives no mass, such as (0, 1) among whole numbers, has one value.
"""

from __future__ import annotations

import math
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Flags, Floats, Indices, sum_by
from psddlogic.columns.column import Column, Span
from psddlogic.columns.piecewise import Tail
from psddlogic.columns.thresholds import spans_of, thresholds

# Among whole numbers or days, a value off the lattice scores this share of its neighbour's probability. That is
# finite, and small enough for the probabilities to add up to 1 all the same.
_OFF_LATTICE = 1e-7
_GUIDES = 64  # The entries for each state in the table from which a draw starts its search.
_CALENDAR = (-62_135_596_800, 253_402_214_400)  # The first and the last day of the years 1 to 9999.


def log_masses(column: Column) -> Floats:
    """The log of each state's mass under the density. It is -inf for a point or a lattice gap that has none."""
    return _by_state(column, _spans(column).log_masses, 0)


def state_means(column: Column) -> Floats:
    """The mean in each state."""
    return _by_state(column, _spans(column).means, np.nan)


def state_modes(column: Column) -> Floats:
    """In each state, the most probable of the values that can be drawn."""
    return _by_state(column, _spans(column).modes, np.nan)


def mode_shares(column: Column) -> Floats:
    """In each state, the probability of exactly its mode. It is 0 where that has only a density."""
    return _by_state(column, _spans(column).mode_shares, 0)


def state_entropies(column: Column) -> Floats:
    """In each state, the mean of minus `log_within`."""
    return _by_state(column, _spans(column).entropies, 0)


def states_of_numbers(column: Column, numbers: Floats) -> Indices:
    """The state of each number. That of NaN is UNKNOWN."""
    numbers = np.asarray(numbers, np.float64)
    states = spans_of(column, _spans(column).stored(numbers) if column.density else numbers).astype(np.int32)
    return np.where(np.isnan(numbers), np.int32(UNKNOWN), states)


def log_within(column: Column, states: NDArray[Any], numbers: Floats) -> Floats:
    """The log probability or density of each number, given its state. It is 0 for a missing or blank cell."""
    spans, logs = _spans(column), np.zeros(len(numbers))
    known = spans.are_spans(states) & ~np.isnan(numbers)
    logs[known] = spans.log_within(states[known].astype(np.intp), numbers[known])
    return logs


def nearest_numbers(column: Column, states: NDArray[Any], numbers: Floats) -> Floats:
    """For each number, the nearest in its state that has the column's precision. NaN for a missing or blank cell."""
    spans = _spans(column)
    return np.where(spans.are_spans(states), spans.nearest(states, np.asarray(numbers, np.float64)), np.nan)


def draw_numbers(column: Column, states: NDArray[Any], uniforms: Floats) -> Floats:
    """A number in each state, at a quantile from 0 up to 1. NaN for a missing or blank cell.

    A tail is drawn from only in a state that lies wholly outside the density's range. In any other state its share is
    drawn in to the end of that range.
    """
    from psddlogic.columns.drawing import draw

    spans = _spans(column)
    states, uniforms = np.ascontiguousarray(states, np.int32), np.ascontiguousarray(uniforms, np.float64)
    if states.shape != uniforms.shape:
        raise ValueError("Each state needs one uniform number.")
    numbers = np.empty(len(states))
    if draw(states, uniforms, *spans.draw_tables, *spans.density.lattice, spans.is_single, numbers):
        outside = np.flatnonzero(np.isnan(numbers))
        for part in spans.tail_parts:
            if len(rows := outside[states[outside] == part.span]):
                drawn = spans.numbers(part.positions(part.quantiles(uniforms[rows])))
                numbers[rows] = spans.nearest(states[rows], drawn)
    return numbers


def _by_state(column: Column, by_span: Floats, blank: float) -> Floats:
    return np.append(by_span, [blank] * column.blank)


class _TailPart(NamedTuple):
    """The stretch of a tail that lies in one span. Its distances count from the position `origin`, towards `sign`."""

    span: int
    tail: Tail
    near: float
    far: float
    origin: float
    sign: int
    log_mass: float

    def positions(self, distances: Any) -> Any:
        return self.origin + self.sign * distances

    def quantiles(self, shares: Floats) -> Floats:
        return self.tail.quantiles(self.near, self.far, shares if self.sign > 0 else 1 - shares)


class _Spans:
    """A column's density, cut into segments that each lie in one piece and one span.

    By span, `bounds` has the positions at which they start, and `first` and `last` the least and greatest value.
    By segment there are `lows`, `widths`, `masses` and `owners`, their spans.
    """

    def __init__(self, column: Column) -> None:
        assert column.density is not None
        self.column, self.density = column, column.density
        density, self.n = column.density, len(column.cuts) + 1
        self.unit = float(density.step > 0)
        self.is_single = density.dtype == "float32" and not density.step
        self.edges = edges = np.array(density.edges, np.float64)
        cuts = np.array([-np.inf, *(cut.number for cut in column.cuts), np.inf], np.float64)
        starts = thresholds(column.cuts, np.dtype(np.float32 if self.is_single else np.float64))
        self.bounds = cuts
        if density.step:
            self.bounds = np.concatenate([[-np.inf], density.lattice.ceiling(starts), [np.inf]])
            first, last = self.numbers(self.bounds[:-1]), self.numbers(self.bounds[1:] - 1)
        else:
            first, last = np.append(-np.inf, starts), np.append(np.nextafter(starts, -np.inf), np.inf)
            if not self.is_single:
                first, last = np.maximum(first, cuts[:-1]), np.minimum(last, cuts[1:])
        for span in np.flatnonzero(first > last).tolist():
            first[span] = last[span] = self._only_value(span)
        if column.scale == "date":
            first[0], last[-1] = min(_CALENDAR[0], last[0]), max(_CALENDAR[1], first[-1])
        self.first, self.last = first, last

        masses, widths = np.array(density.masses[1:-1]), np.diff(edges)
        self.atoms, atom_masses = edges[:-1][widths == 0], masses[widths == 0]
        self.log_atoms = np.log(atom_masses)
        self.log_heights = np.log(masses) - np.log(np.where(widths > 0, widths, 1))
        points = np.union1d(edges, self.bounds[(self.bounds > edges[0]) & (self.bounds < edges[-1])])
        pieces = edges.searchsorted(points[:-1], "right") - 1
        owners = np.append(
            self.bounds.searchsorted(points[:-1], "right") - 1, spans_of(column, self.stored(self.atoms))
        )
        lows, own_widths = np.append(points[:-1], self.atoms), np.append(np.diff(points), np.zeros(len(self.atoms)))
        own_masses = np.append(masses[pieces] * (np.diff(points) / widths[pieces]), atom_masses)
        order = np.lexsort((own_widths, lows, owners))
        order = order[own_masses[order] > 0]
        self.owners, self.lows, self.widths = owners[order], lows[order], own_widths[order]
        self.masses = own_masses[order]
        self.heights = np.append(self.log_heights[pieces], self.log_atoms)[order]
        self.inner = sum_by(self.owners, self.masses, self.n)
        self.tail_parts = self._tail_parts()
        with np.errstate(divide="ignore"):
            self.log_masses = np.log(self.inner)
        for part in self.tail_parts:
            self.log_masses[part.span] = np.logaddexp(self.log_masses[part.span], part.log_mass)
        self.is_empty = np.isinf(self.log_masses)
        self.shares = np.exp(np.log(self.masses) - self.log_masses[self.owners])
        # What turns the log probability of a lattice point into a log density.
        self.log_step = math.log(density.step) if density.step and not density.is_discrete else 0.0

    def _only_value(self, position: int) -> float:
        """The value that stands for a span which holds no number of the column's precision."""
        span = self.column.states[position]
        assert isinstance(span, Span)
        low, high = span.low.number, span.high.number
        middle = low / 2 + high / 2
        return low if span.is_point else round(middle) if self.column.integer or high - low > 2 else middle

    def _tail_parts(self) -> list[_TailPart]:
        parts = []
        for side, (sign, tail) in enumerate(zip((-1, 1), self.density.tails, strict=True)):
            edge = float(self.edges[-side])
            distances = np.maximum(sign * (self.bounds - edge), 0)
            for span in np.flatnonzero(distances[:-1] != distances[1:]).tolist():
                near, far = sorted(distances[span : span + 2].tolist())
                log_mass = math.log(self.density.masses[-side]) + tail.log_mass(near, far)
                parts.append(_TailPart(span, tail, near, far, edge - self.unit * (1 - side), sign, log_mass))
        return parts

    def are_spans(self, states: NDArray[Any]) -> Flags:
        return (states >= 0) & (states < np.int32(self.n))

    def numbers(self, positions: Floats) -> Floats:
        return self.density.lattice.numbers(positions) if self.unit else positions

    def stored(self, numbers: Floats) -> NDArray[Any]:
        """The numbers as the column's own type has them."""
        with np.errstate(over="ignore"):
            return numbers.astype(np.float32) if self.is_single else numbers

    def nearest(self, spans: NDArray[Any], numbers: Floats) -> Floats:
        rounded = self.numbers(self.density.lattice.nearest(numbers)) if self.unit else self.stored(numbers)
        nearest: Floats = np.clip(rounded, self.first.take(spans, mode="clip"), self.last.take(spans, mode="clip"))
        return nearest

    def _expected(self, by_segment: Floats, by_tail_part: list[float]) -> Floats:
        """In each span, the mean of something that has a value on each segment and each part of a tail."""
        means = sum_by(self.owners, self.shares * by_segment, self.n)
        for part, value in zip(self.tail_parts, by_tail_part, strict=True):
            means[part.span] += math.exp(part.log_mass - self.log_masses[part.span]) * value
        return means

    @cached_property
    def means(self) -> Floats:
        in_tails = [part.positions(part.tail.mean(part.near, part.far)) for part in self.tail_parts]
        means = self.numbers(self._expected(self.lows + (self.widths - self.unit) / 2, in_tails))
        return np.where(self.is_empty, self.first, np.clip(means, self.first, self.last))

    @cached_property
    def modes(self) -> Floats:
        modes = self.first.copy()
        for part in self.tail_parts:
            modes[part.span] = self.numbers(part.positions(part.near))
        order = np.lexsort((self.heights, self.widths == 0, self.owners))  # A point mass beats any density.
        best = order[np.diff(self.owners[order], append=self.n) > 0]
        modes[self.owners[best]] = self.numbers((self.lows + (self.widths - self.unit) / 2)[best])
        return self.nearest(np.arange(self.n), modes)

    @cached_property
    def mode_shares(self) -> Floats:
        shares = np.zeros(self.n)
        each = self.shares / np.maximum(self.widths, 1) if self.unit else self.shares * (self.widths == 0)
        np.maximum.at(shares, self.owners, each)
        return shares

    @cached_property
    def entropies(self) -> Floats:
        in_tails = [part.tail.entropy(part.near, part.far) - part.log_mass for part in self.tail_parts]
        return np.where(self.is_empty, 0, self._expected(-self.heights, in_tails) + self.log_masses + self.log_step)

    def log_within(self, spans: NDArray[np.intp], numbers: Floats) -> Floats:
        density, edges = self.density, self.edges
        if density.step:
            positions = np.clip(density.lattice.nearest(numbers), self.bounds[spans], self.bounds[spans + 1] - 1)
        else:
            positions = self.stored(numbers).astype(np.float64)
        positions = np.where(np.isinf(positions) & np.isfinite(numbers), numbers, positions)
        logs = self.log_heights.take(edges.searchsorted(positions, "right") - 1, mode="clip")
        for side, distances in enumerate((edges[0] - self.unit - positions, positions - edges[-1])):
            if len(rows := np.flatnonzero(distances >= 0 if density.step else distances > 0)):
                logs[rows] = math.log(density.masses[-side]) + density.tails[side].log_density(distances[rows])
        if len(self.atoms):
            margins = np.abs(self.atoms) * 2.0**-50  # As for a cut, a few roundings make no difference.
            nearest = np.minimum((self.atoms + margins).searchsorted(positions), len(self.atoms) - 1)
            is_atom = np.abs(self.atoms[nearest] - positions) <= margins[nearest]
            logs = np.where(is_atom, self.log_atoms[nearest], logs)
        if density.is_discrete:
            is_off = np.abs(self.numbers(positions) - numbers) / 2.0**-40 > np.minimum(np.abs(numbers), 2.0**30)
            logs[is_off] += math.log(_OFF_LATTICE / density.step)
        is_empty = self.is_empty[spans]
        return np.where(is_empty, 0, logs - np.where(is_empty, 0, self.log_masses[spans]) - self.log_step)

    def _drawn_segments(self) -> tuple[NDArray[Any], Floats, Floats, Floats]:
        """The owners, lows, widths and masses of the segments, and of one more at each end for the tail beside it."""
        owners, lows, widths, masses = self.owners, self.lows, self.widths, self.masses
        for part in self.tail_parts:
            if self.inner[part.span] and (mass := math.exp(part.log_mass)):
                place, low = (0, self.edges[0]) if part.sign < 0 else (len(owners), self.edges[-1] - self.unit)
                owners, lows = np.insert(owners, place, part.span), np.insert(lows, place, low)
                widths, masses = np.insert(widths, place, self.unit), np.insert(masses, place, mass)
        return owners, lows, widths, masses

    @cached_property
    def draw_tables(self) -> tuple[Indices, Floats, Floats]:
        """What `drawing.draw` needs: where to start searching, the segments, and each span's limits."""
        guides = np.full((self.n, _GUIDES), -1, np.int32)
        owners, lows, widths, masses = self._drawn_segments()
        segments = np.empty((len(owners), 5))
        stops = owners.searchsorted(np.arange(self.n + 1)).tolist()
        for span in np.flatnonzero(self.inner).tolist():
            own = slice(stops[span], stops[span + 1])
            shares = masses[own] / masses[own].sum()
            ends = np.cumsum(shares)
            slopes, top = widths[own] / shares, lows[own] + widths[own] - self.unit
            segments[own] = np.column_stack([np.append(ends[:-1], np.inf), ends - shares, slopes, lows[own], top])
            guides[span] = own.start + ends[:-1].searchsorted(np.arange(_GUIDES) / _GUIDES, "right")
        only = np.where(self.is_empty, self.first, np.nan)
        return guides, segments, np.column_stack([self.first, self.last, only])


_spans = lru_cache(maxsize=1024)(_Spans)
