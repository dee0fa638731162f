"""The probability of each state of each cell given the rest of its row, from one pass up and one down.

Rows are a matrix of states here, with a line for each column.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from psddlogic.arrays import UNKNOWN, Floats, Indices, Offsets
from psddlogic.circuits.kernels.weighted import derivatives
from psddlogic.models.distribution import Distribution
from psddlogic.models.posteriors import alike_together

_CHUNK_NUMBERS = 1 << 20  # The weights held at a time, which bounds memory.
_LEAST_ROWS = 256  # With fewer, the work for each column outweighs that for each cell.


def conditionals(model: Distribution, states: Indices) -> Iterator[tuple[Offsets, list[Floats]]]:
    """For a chunk of rows at a time, in no set order, their positions and a matrix for each column.

    That has a line for each state, with its probability given the rest of each row, or NaN if the rest is impossible.
    """
    schema = model.schema
    order = alike_together([states[schema.index(name)] for name in model.vtree.leaves])
    size = max(_CHUNK_NUMBERS // schema.n_literals, _LEAST_ROWS)
    for first in range(0, len(order), size):
        rows = order[first : first + size]
        by_column = _joint(model, states.take(rows, axis=1))
        with np.errstate(invalid="ignore"):
            for found in by_column:
                found /= found.sum(axis=0)
        yield rows, by_column


def distinct(states: Indices) -> tuple[Indices, Offsets]:
    """The different rows, and which of them each row is."""
    # As strings of few bytes, rows sort many times faster than `np.unique` does along an axis.
    packed = np.ascontiguousarray(states.T, np.min_scalar_type(-1 - int(states.max(initial=0))))
    _, firsts, which = np.unique(packed.view(f"V{packed.itemsize * len(states)}").ravel(), True, True)
    return states[:, firsts], which


def picked(by_column: list[Floats], states: Indices) -> Floats:
    """From the result of `conditionals`, the probability of one state for each cell. That of UNKNOWN is NaN."""
    rows = np.arange(states.shape[1])
    return np.where(states < 0, np.nan, [found[own, rows] for found, own in zip(by_column, states, strict=True)])


def _joint(model: Distribution, states: Indices) -> list[Floats]:
    # Each term of the circuit has exactly one of a column's state literals. So if all other literals weigh 1, the
    # derivative by that of a state is the probability of the row with its cell in that state.
    schema = model.schema
    lines = [slice(own.start, own.stop, own.step) for own in map(schema.state_literals, range(len(states)))]
    weights = np.ones((schema.n_literals, states.shape[1]))
    for column, own, line in zip(schema.columns, states, lines, strict=True):
        weights[line] = (own == np.arange(len(column.states))[:, None]) | (own == UNKNOWN)
    first, *others = model.components
    _, mixed, scales = derivatives(first.circuit, first.log_theta, weights)
    scales += first.log_weight
    for circuit, log_theta, log_weight in others:
        _, found, own_scales = derivatives(circuit, log_theta, weights)
        before, scales = scales, np.maximum(scales, own_scales + log_weight)
        mixed = mixed * np.exp(before - scales) + found * np.exp(own_scales + log_weight - scales)
    return [mixed[line] for line in lines]
