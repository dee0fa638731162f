"""A numeric column's density and bins, from its histogram."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets, sum_by
from psddlogic.columns.column import SECONDS_A_DAY, Column, Cut
from psddlogic.columns.histogram import Histogram
from psddlogic.columns.piecewise import Density, Lattice
from psddlogic.columns.thresholds import spans_of

_ATOM_ROWS = 5  # A value in fewer rows may repeat by chance.
_MOST_ATOMS = 250
_MOST_PIECES = 250  # Besides the atoms and the pieces that they split.
_LEAST_GAIN = 5.0  # The log-likelihood that splitting a piece must gain. The best of many chance splits gains about 3.
# The rows that are imagined where none were seen.
_IN_A_GAP, _BEYOND_RARE, _BEYOND_REPEATED = 0.05, 0.005, 0.001
# Values that each repeat so often, as prices in a list do, get up to twice the usual bins, to keep one each.
_LISTED_ROWS = 20
_OUTLIERS = 0.002  # The share of rows at each end that does not count towards the range that bins divide.
# A piece is halved if it is this many mean deviations wide, and moves the column's mean by this share of one.
_WIDE, _MOST_BIAS = 4, 0.02
# Where few values occur only once, few new ones are to be expected (Good-Turing), so the values form a list.
_MOST_SINGLE, _MOST_LISTED = 0.2, 1000
_NEAR = 8  # The usual gaps within which a listed value stands in for a rare one.
_NEIGHBOURS, _APART = 5, 4  # A gap sets rows apart if it is so many times the span of so many values beside it.


class _Counted(NamedTuple):
    """Distinct ascending positions, their rows, and whether each is one value and not a bucket of several."""

    positions: Floats
    counts: Floats
    is_exact: Flags

    def take(self, which: Flags) -> _Counted:
        """Some of the values."""
        return _Counted(self.positions[which], self.counts[which], self.is_exact[which])

    @property
    def deviation(self) -> float:
        """The mean distance of the rows from their median."""
        median = self.positions[self.counts.cumsum().searchsorted(self.counts.sum() / 2)]
        return float(np.average(np.abs(self.positions - median), weights=self.counts))


def with_density(
    column: Column,
    histogram: Histogram,
    step: float,
    dtype: str,
    zone: str | None,
    most_bins: int,
    rare: int = 1,
) -> Column:
    """A numeric column with a density, and with cuts for at most so many bins besides those that it has.

    No value in fewer than `rare` rows is singled out, and the `rare - 1` most extreme rows on each side only add
    their weight to the tails.
    """
    histogram, beyond = drawn_in(column, histogram, rare)
    lows, highs, counts, _ = histogram
    positions = lows / 2 + highs / 2 if histogram.level else lows.copy()
    positions[0], positions[-1] = lows[0], highs[-1]
    positions, which = np.unique(Lattice.of(step).nearest(positions) if step else positions, return_inverse=True)
    counted = _Counted(positions, sum_by(which, counts), sum_by(which, lows < highs) == 0)
    unit = float(step > 0)
    counted, least_rows = counted.take(~_isolated(counted, unit, rare)), max(rare, _ATOM_ROWS)
    listed = _listed(counted, unit, least_rows)
    is_atom, rows, is_binned = listed or (_atoms(counted, unit, least_rows), counted.counts, counted.counts > 0)
    column = replace(column, density=Density(*_pieces(counted, is_atom, rows, unit, beyond), step, dtype, zone))
    binned = counted._replace(counts=rows).take(is_binned)
    cuts = _bin_edges(column, binned, most_bins, hugged_rows=least_rows if is_binned.all() else math.inf)
    return replace(column, cuts=tuple(sorted({*column.cuts, *cuts})))


def drawn_in(column: Column, histogram: Histogram, rare: int) -> tuple[Histogram, tuple[float, float]]:
    """The histogram without its extremes, and the rows below and above. If all are extreme, it has a round number."""
    if rare == 1:
        return histogram, (0, 0)
    if inner := histogram.without_extremes(rare):
        return inner
    middle = float(np.median(histogram.lows))
    if column.scale == "number":
        middle = float(f"{middle:.1g}")
    else:
        unit = 365 * SECONDS_A_DAY if column.scale == "date" else 3600
        middle = float(math.trunc(middle / unit) * unit)
    return Histogram.of(np.array([middle])), (1, 1)


def _isolated(counted: _Counted, unit: float, rare: int) -> Flags:
    """The groups of fewer than `rare` rows that lie alone in a wide gap, where the edges round them would show them."""
    positions, counts, _ = counted
    places, gaps = np.arange(len(counts) - 1), np.diff(positions)
    span_below = positions[:-1] - positions[np.maximum(places + 1 - _NEIGHBOURS, 0)]
    span_above = positions[np.minimum(places + _NEIGHBOURS, len(gaps))] - positions[1:]
    starts = np.flatnonzero(gaps > _APART * np.maximum(span_below, unit)) + 1
    stops = np.flatnonzero(gaps > _APART * np.maximum(span_above, unit)) + 1
    rows_before, is_isolated = np.append(0, counts.cumsum()), np.zeros(len(counts), np.bool_)
    for start, n_stops in zip(starts, rows_before[stops].searchsorted(rows_before[starts] + rare), strict=True):
        if n_stops:
            is_isolated[start : stops[n_stops - 1]] = True
    return is_isolated


def _listed(counted: _Counted, unit: float, least_rows: int) -> tuple[Flags, Floats, Flags] | None:
    """For values that lie apart and nearly all repeat: the atoms, each value's rows, and those that bins divide.

    A rare value may not be stored, so its rows go to the nearest atom. Values that occur once leave theirs in the gaps,
    as the estimate of the new values to come.
    """
    positions, counts, is_exact = counted
    is_atom = counts >= least_rows
    if not is_exact.all() or not max(2, len(counts) / 5) <= is_atom.sum() <= _MOST_LISTED:
        return None
    if (counts < 2).mean() > _MOST_SINGLE or (gap := np.median(np.diff(positions))) < 2 * unit:
        return None
    atoms = positions[is_atom]
    nearest = np.flatnonzero(is_atom)[(atoms[:-1] / 2 + atoms[1:] / 2).searchsorted(positions, "right")]
    is_near = np.abs(positions - positions[nearest]) <= _NEAR * gap
    owners = np.where(is_near & (counts >= 2), nearest, np.arange(len(counts)))
    return is_atom, sum_by(owners, counts, len(counts)), is_atom | ~is_near


def _pieces(
    counted: _Counted, is_atom: Flags, counts: Floats, unit: float, beyond: tuple[float, float]
) -> tuple[tuple[float, ...], tuple[float, ...], tuple[float, float]]:
    """The edges, masses and scales of a density: atoms, which are values that repeat, over a histogram of the rest."""
    positions = counted.positions
    atoms, rest = positions[is_atom], np.where(is_atom, 0, counts)
    coarse = _near_far_values(_histogram_edges(positions, rest, unit), counted, rest, unit)
    edges = np.unique(np.concatenate([coarse, atoms, atoms + unit]))
    starts, widths = edges[:-1], np.diff(edges)
    is_taken = np.isin(starts, atoms) & bool(unit)
    owners, room = _piece_of(coarse, starts), widths * ~is_taken
    rows = sum_by(_piece_of(coarse, positions), rest, len(coarse))
    rows[rows == 0] = _IN_A_GAP if rest.any() else _BEYOND_REPEATED
    masses = rows[owners] * (widths / np.maximum(sum_by(owners, room, len(coarse))[owners], widths))
    # A tail starts no higher than the piece beside it would with only its rare values.
    spread = (widths / masses)[[0, -1]] if len(widths) else np.full(2, abs(positions[0]) / 10 or 1.0)
    spread *= np.maximum(2 * np.array(beyond), 1)
    scales = np.maximum(np.minimum(spread, (edges[-1] - edges[0]) or np.inf), unit)
    if unit:
        masses[is_taken] = counts[is_atom]
    else:
        places = edges.searchsorted(atoms)
        edges, masses = np.insert(edges, places, atoms), np.insert(masses, places, counts[is_atom])
    below, above = np.where((counted.counts > 1)[[0, -1]], _BEYOND_REPEATED, _BEYOND_RARE) + beyond
    masses = np.concatenate([[below], np.maximum(masses, 1e-200), [above]])
    return tuple(edges.tolist()), tuple((masses / masses.sum()).tolist()), (float(scales[0]), float(scales[1]))


def _piece_of(edges: Floats, positions: Floats) -> Offsets:
    return np.clip(edges.searchsorted(positions, "right") - 1, 0, max(len(edges) - 2, 0))


def _atoms(counted: _Counted, unit: float, least_rows: int) -> Flags:
    """Which values repeat often enough to have their own mass: on a lattice, more than their neighbours explain."""
    positions, counts, is_exact = counted
    is_atom = is_exact & (counts >= least_rows) | (len(positions) == 1)
    scores = counts
    if unit:
        places, totals = np.arange(len(counts)), np.append(0, np.cumsum(counts))
        first, last = np.maximum(places - 8, 0), np.minimum(places + 8, len(counts) - 1)
        expected = (totals[last + 1] - totals[first]) / (positions[last] - positions[first] + 1)
        is_atom &= (counts > expected + 3 * np.sqrt(expected)) | (counts >= 25) | (len(positions) <= 12)
        scores = np.abs(counts - expected) / np.sqrt(expected)
    candidates = np.flatnonzero(is_atom)
    is_atom[candidates[np.argsort(-scores[candidates], kind="stable")[_MOST_ATOMS:]]] = False
    return is_atom


def _histogram_edges(positions: Floats, counts: Floats, unit: float) -> Floats:
    """Edges that start at quantiles, and go on splitting pieces where that raises the likelihood most.

    A piece may end midway between two values, or in a wide gap close to either, which leaves the gap a piece.
    """
    gaps = np.diff(positions)
    near = np.concatenate([[np.inf], gaps, [np.inf]])
    after, before = positions[:-1] + np.minimum(gaps / 2, near[:-2]), positions[1:] - np.minimum(gaps / 2, near[2:])
    inner = np.column_stack([after, before]).ravel()
    inner = np.ceil(inner) if unit else inner
    places = np.unique(np.concatenate([positions[:1], inner, positions[-1:] + unit]))
    totals = np.append(0, np.cumsum(counts))
    below = np.append(totals[positions.searchsorted(places[:-1])], totals[-1])
    quantiles = np.linspace(0, totals[-1], min(math.ceil(totals[-1] ** 0.5 / 3), _MOST_PIECES // 2) + 1)[1:-1]
    chosen = np.unique(np.concatenate([[0, len(places) - 1], below.searchsorted(quantiles)])).astype(np.intp)

    def fit(start: Offsets, stop: Offsets) -> Floats:
        rows = below[stop] - below[start]
        with np.errstate(divide="ignore", invalid="ignore"):
            logs: Floats = rows * (np.log(np.maximum(rows, 1)) - np.log(places[stop] - places[start]))
        return logs

    pending = np.setdiff1d(np.arange(len(places)), chosen, assume_unique=True)
    while len(pending) and len(chosen) <= _MOST_PIECES:
        pieces = chosen.searchsorted(pending)
        start, stop = chosen[pieces - 1], chosen[pieces]
        gains = fit(start, pending) + fit(pending, stop) - fit(chosen[:-1], chosen[1:])[pieces - 1]
        best = np.zeros(len(chosen))
        np.maximum.at(best, pieces, gains)
        splits = np.flatnonzero((gains == best[pieces]) & (gains > _LEAST_GAIN))
        splits = splits[np.argsort(-gains[splits], kind="stable")[: _MOST_PIECES + 1 - len(chosen)]]
        chosen = np.union1d(chosen, pending[splits])
        pending = np.setdiff1d(pending[best[pieces] > _LEAST_GAIN], chosen, assume_unique=True)
    return places[chosen]


def _near_far_values(edges: Floats, counted: _Counted, rest: Floats, unit: float) -> Floats:
    """The edges with wide pieces halved until their middles are near enough to their rows to keep the column's mean."""
    positions, counts, _ = counted
    deviation, given = counted.deviation, edges
    while len(edges) > 1:
        owners, middles = _piece_of(edges, positions), edges[:-1] / 2 + edges[1:] / 2
        biases = np.abs(sum_by(owners, rest * (middles[owners] - unit / 2 - positions), len(middles))) / counts.sum()
        is_halved = (biases > _MOST_BIAS * deviation) & (np.diff(edges) > _WIDE * max(deviation, unit))
        if not len(new := np.setdiff1d((np.ceil(middles) if unit else middles)[is_halved], edges)):
            is_used = sum_by(owners, rest, len(middles)) > 0  # Empty pieces side by side are one gap.
            return np.union1d(given, edges[1:-1][is_used[:-1] | is_used[1:]])
        edges = np.union1d(edges, new)
    return edges


def _bin_edges(column: Column, counted: _Counted, most: int, hugged_rows: float) -> list[Cut]:
    """Cuts for at most so many bins, but for any between two values that the column's cuts part already.

    Those of a heavy value in `hugged_rows` or more lie right beside it.
    """
    assert column.density is not None
    positions, counts, _ = counted
    if len(counts) <= 2 * most and np.median(counts) >= _LISTED_ROWS:
        most = max(most, len(counts))
    # One row on the wrong side of a very wide gap would shift the mean, so such a gap is cut in its middle.
    widths = np.diff(positions)
    wide = np.flatnonzero(widths > counted.deviation * max(_WIDE, 5 * _MOST_BIAS * counts.sum()))
    wide = wide[np.argsort(-widths[wide], kind="stable")[: most // 4]]
    most -= len(wide) * (len(counts) > most)
    is_heavy = _heavy(counted, most)
    gaps = np.arange(len(counts) - 1) if len(counts) <= most else _even_gaps(positions, counts, is_heavy, most)
    gaps = np.union1d(gaps, wide)
    numbers = column.density.lattice.numbers(positions) if column.density.step else positions
    spans = spans_of(column, numbers.astype(np.float32) if column.density.dtype == "float32" else numbers)
    gaps = gaps[spans[gaps] == spans[gaps + 1]]
    if not column.density.step:  # Values that differ only by rounding are one value to the rules.
        gaps = gaps[widths[gaps] > np.abs(positions[gaps]) * 2.0**-46]
    is_heavy &= counts >= hugged_rows  # An edge beside a rare value would give that value away.
    cuts = []
    for gap in gaps.tolist():
        low, high = positions[gap : gap + 2].tolist()
        if gap in wide and (quarter := (high - low) // 4 if column.density.step else (high - low) / 4):
            cuts.append(_edge(column, low + quarter, high - quarter, low_is_heavy=False, high_is_heavy=False))
        else:
            cuts.append(_edge(column, low, high, *is_heavy[gap : gap + 2]))
    return cuts


def _heavy(counted: _Counted, most: int) -> Flags:
    """Which values hold more than a bin's share of the rows that heavier ones leave."""
    counts = counted.counts
    if len(counts) <= most:
        return counted.is_exact.copy()
    is_heavy, rows = np.zeros(len(counts), np.bool_), counts.sum()
    for taken, place in enumerate(np.argsort(-counts, kind="stable")[:most].tolist()):
        is_heavy[place] = True
        if counts[place] * (most - taken) <= rows or len(_runs(is_heavy)) + taken + 1 > most:
            is_heavy[place] = False
            break
        rows -= counts[place]
    return is_heavy


def _runs(is_heavy: Flags) -> list[list[int]]:
    """The start and the stop of each run of values that are not heavy."""
    bounds = [-1, *np.flatnonzero(is_heavy).tolist(), len(is_heavy)]
    return [[before + 1, stop] for before, stop in pairwise(bounds) if stop > before + 1]


def _even_gaps(positions: Floats, counts: Floats, is_heavy: Flags, most: int) -> Offsets:
    """The values after which a bin ends. Heavy ones are bins, and the rest get even shares of rows and range."""
    rest = np.where(is_heavy, 0, counts)
    shares = np.cumsum(rest) / rest.sum()
    low, high = positions[shares.searchsorted([_OUTLIERS, 1 - _OUTLIERS])]
    middles = np.concatenate([positions[:1], positions[:-1] / 2 + positions[1:] / 2, positions[-1:]])
    widths = np.diff(np.clip(middles, low, high)) * ~is_heavy
    blend = rest / rest.sum() + (widths / widths.sum() if widths.any() else 0)
    runs, spare = _runs(is_heavy), most - np.count_nonzero(is_heavy)
    # No value can fill more than one bin, however wide the gaps beside it are.
    for _ in range(8):
        blend = np.minimum(blend, blend.sum() / spare)
    sizes, totals = np.diff(runs).ravel(), np.array([blend[start:stop].sum() for start, stop in runs])
    bins = np.ones(len(runs), np.intp)
    for _ in range(spare - len(runs)):
        bins[np.argmax(totals / bins * (bins < sizes))] += 1
    gaps = [np.flatnonzero(is_heavy[:-1] | is_heavy[1:])]
    for (start, stop), total, n in zip(runs, totals, bins, strict=True):
        centres = np.cumsum(blend[start:stop]) - blend[start:stop] / 2
        gaps.append(start + np.flatnonzero(np.diff(np.floor(centres * (n / total)))))
    return np.unique(np.concatenate(gaps))


def _edge(column: Column, low: float, high: float, low_is_heavy: bool, high_is_heavy: bool) -> Cut:
    """A cut between two neighbouring positions: right beside a heavy one, or else at a round number."""
    density = column.density
    assert density is not None
    if not density.step:
        if low_is_heavy or high_is_heavy:
            number = low if low_is_heavy else high
            return Cut(float(str(np.float32(number))) if density.dtype == "float32" else number, bool(low_is_heavy))
        return Cut(_roundest(low, high), above=False)
    first = low + 1 if low_is_heavy else high if high_is_heavy else round(low / 2 + high / 2 + 0.25)
    if not low_is_heavy and not high_is_heavy:
        day = [SECONDS_A_DAY / density.step] if column.scale == "date" else []
        for size in day or [10.0**power for power in range(15, 0, -1)]:
            if size % 1 == 0 and low < (rounded := round(first / size) * size) <= high:
                first = rounded
                break
    # A real number belongs to its nearest lattice point, so the cut lies halfway between two of those.
    is_real = not density.is_discrete and not (column.scale == "date" and density.step <= 1)
    number = float(density.lattice.numbers(np.array(first - is_real / 2)))
    return Cut(int(number) if number.is_integer() else number, above=False)


def _roundest(low: float, high: float) -> float:
    """The number of fewest digits in the middle of a gap."""
    middle, places = low / 2 + high / 2, -math.floor(math.log10(high - low))
    rounded = (round(middle, own) + 0.0 for own in range(places - 1, places + 3))
    return next((number for number in rounded if abs(number - middle) < 0.4 * (high - low)), high)
