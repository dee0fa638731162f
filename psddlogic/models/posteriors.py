"""The probability of each state of a missing cell given the rest of its row, and the value that sums them up."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Flags, Floats, Offsets
from psddlogic.circuits.queries.likelihood import posteriors
from psddlogic.circuits.rows import Rows
from psddlogic.columns.column import Column
from psddlogic.columns.density import (
    draw_numbers,
    log_masses,
    log_within,
    mode_shares,
    nearest_numbers,
    state_means,
    state_modes,
    states_of_numbers,
)
from psddlogic.models.components import Component
from psddlogic.models.distribution import Distribution
from psddlogic.tables.row_values import RowValues

_CHUNK_NUMBERS = 1 << 22  # The probabilities and states held at a time, which bounds memory.
_NEARLY_CERTAIN = 0.95
_WIDE_GAP = 0.5  # Of a column's range.
_QUANTILES = (np.arange(32) + 0.5) / 32  # Within a bin, these stand for the values that the data has.
_SPARSE = 1 / 30  # Of a bin's mean density. Below it, the data has next to no values.
_SORTING_COLUMNS = 16  # Rows that agree in so many are few, so further columns would not change their order.


def state_posteriors(
    model: Distribution, values: RowValues, columns: Sequence[int]
) -> Iterator[tuple[int, Offsets, Floats]]:
    """For the missing cells of some columns, a chunk at a time: a column, some rows, and their states' probabilities.

    Impossible rows are left out.
    """
    schema = model.schema
    missing = np.array([values.states[index] == UNKNOWN for index in columns], np.bool_).reshape(len(columns), values.n)
    literals = [schema.state_literals(index) for index in columns]
    order = np.flatnonzero(missing.any(axis=0))
    order = order[alike_together([values.states[schema.index(name)][order] for name in model.vtree.leaves])]
    sizes = np.full(len(order), len(schema.columns))
    for own, flags in zip(literals, missing, strict=True):
        sizes += len(own) * flags[order]
    firsts = np.flatnonzero(np.diff(sizes.cumsum() // _CHUNK_NUMBERS, prepend=-1))
    for first, last in pairwise([*firsts, len(order)]):
        chunk = order[first:last]
        asked = missing[:, chunk]
        found, scores = _mixed(model.components, values.take(chunk).rows(schema), literals, asked)
        for index, flags, chances in zip(columns, asked, found, strict=True):
            if (possible := scores[flags] > -np.inf).any():
                chances = chances if possible.all() else chances[possible]
                chances /= chances.sum(axis=1, keepdims=True)
                yield index, chunk[flags][possible], chances


def alike_together(columns: Sequence[NDArray[Any]]) -> Offsets:
    """An order of rows in which neighbours reach many of the same elements, which halves the time of a pass.

    `columns` has the states of each column, in the order of the vtree.
    """
    states = columns[:_SORTING_COLUMNS]
    missing = 2 ** np.arange(len(states))[::-1] @ np.equal(states, UNKNOWN)
    return np.lexsort([*states[::-1], missing])


def _mixed(
    components: Sequence[Component], rows: Rows, literals: Sequence[range], asked: Flags
) -> tuple[list[Floats], Floats]:
    """`posteriors` for a mixture, in which each row weighs the components by how well they explain it."""
    mixed, total = posteriors(components[0].circuit, components[0].log_theta, rows, literals, asked)
    total += components[0].log_weight
    for circuit, log_theta, log_weight in components[1:]:
        found, scores = posteriors(circuit, log_theta, rows, literals, asked)
        before, total = total, np.logaddexp(total, scores + log_weight)
        finite = np.where(total > -np.inf, total, 0)
        old, new = np.exp(before - finite), np.exp(scores + log_weight - finite)
        for flags, so_far, own in zip(asked, mixed, found, strict=True):
            so_far *= old[flags, None]
            so_far += own * new[flags, None]
    return mixed, total


def best_states(column: Column, chances: Floats) -> Offsets:
    """The most probable state in each row. It is OTHER only where nothing else is possible."""
    best: Offsets = chances.argmax(axis=1)
    if other := len(column.categories):
        rows = np.flatnonzero(best == other)
        rest = np.where(np.arange(chances.shape[1]) == other, 0, chances[rows])
        best[rows] = np.where(rest.any(axis=1), rest.argmax(axis=1), other)
    return best


def means(column: Column, chances: Floats) -> Floats:
    """Each row's mean, given that the cell is not blank. It is NaN where it must be."""
    spans = chances[:, : len(column.cuts) + 1]
    with np.errstate(invalid="ignore"):
        return np.asarray((spans * state_means(column)[: spans.shape[1]]).sum(axis=1) / spans.sum(axis=1))


def central_numbers(column: Column, chances: Floats) -> Floats:
    """Each row's mean, or the one value that is nearly certain, as 0 can be in a column of amounts."""
    exact = chances * mode_shares(column)
    centres = means(column, _on_likelier_sides(column, chances))
    return np.where(exact.max(axis=1) >= _NEARLY_CERTAIN, state_modes(column)[exact.argmax(axis=1)], centres)


def _on_likelier_sides(column: Column, chances: Floats) -> Floats:
    """Each row's chances on only one side of any gap that takes up most of the range, as before 9999-12-31."""
    assert column.density is not None
    usual, modes, (least, greatest) = _usual_numbers(column), state_modes(column), column.density.range
    kept, pending = chances.copy(), [np.flatnonzero((least <= modes) & (modes <= greatest))]
    while pending:
        states = pending.pop()
        gaps = usual[states[1:], 0] - usual[states[:-1], -1]
        if len(gaps) and gaps.max() > _WIDE_GAP * np.ptp(usual[states]):
            lower, upper = np.split(states, [gaps.argmax() + 1])
            is_lower = kept[:, lower].sum(axis=1) >= kept[:, upper].sum(axis=1)
            kept[np.ix_(is_lower, upper)] = kept[np.ix_(~is_lower, lower)] = 0
            pending += [lower, upper]
    return kept


def nearest_possible(column: Column, chances: Floats, numbers: Floats) -> tuple[Offsets, Floats]:
    """The value that the column could have that is nearest to each number, among states that have a chance."""
    n_spans = len(column.cuts) + 1
    possible = chances[:, :n_spans] > 0
    usual = possible & (log_masses(column)[:n_spans] > -np.inf)
    possible = np.where(usual.any(axis=1, keepdims=True), usual, possible)
    own, places = states_of_numbers(column, numbers).astype(np.int64), np.arange(n_spans)
    below = n_spans - 1 - (possible & (places < own[:, None]))[:, ::-1].argmax(axis=1)
    above = (possible & (places > own[:, None])).argmax(axis=1)
    rows, states = np.arange(len(own)), np.array([own, below, above])
    found = np.array([_nearest_usual(column, each, numbers) for each in states])
    best = np.where(possible[rows, states], np.abs(found - numbers), np.inf).argmin(axis=0)
    return states[best, rows], found[best, rows]


def _usual_numbers(column: Column) -> Floats:
    """For each bin, some of its numbers at even quantiles."""
    n_spans = len(column.cuts) + 1
    usual = draw_numbers(column, np.arange(n_spans).repeat(len(_QUANTILES)), np.tile(_QUANTILES, n_spans))
    return usual.reshape(n_spans, -1)


def _nearest_usual(column: Column, states: Offsets, numbers: Floats) -> Floats:
    """For each number, the nearest in its state that has the column's precision and lies in no gap of the data."""
    assert column.density is not None
    nearest, step = nearest_numbers(column, states, numbers), column.density.step
    usual = _usual_numbers(column)
    widths = (usual[:, -1] - usual[:, 0] + step) / (step if column.density.is_discrete else 1)
    rows = np.flatnonzero(np.exp(log_within(column, states, nearest).clip(max=700)) * widths[states] < _SPARSE)
    options = usual[states[rows]]
    nearest[rows] = options[np.arange(len(rows)), np.abs(options - numbers[rows, None]).argmin(axis=1)]
    return nearest
