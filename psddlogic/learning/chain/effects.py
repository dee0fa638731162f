"""Tables of effects, which have a line for each code of each column, and the evidence for further effects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Indices, Offsets, Singles
from psddlogic.jit import kernel
from psddlogic.learning.chain.features import Coding

_VARIANCES = 10.0 ** np.arange(-6, 1.6, 0.75)  # Those that are tried for the effects of single states.
_EVIDENCE = 4.0  # Nats that such effects must gain.


class BestEffects(NamedTuple):
    """The effects in one of some tables."""

    table: int  # The one with most evidence of effects.
    effects: Singles
    evidence: float  # In nats.
    variance: float  # Of the effects' prior.


def best_effects(tables: Sequence[Sequence[NDArray[Any]]]) -> BestEffects | None:
    """The effects best supported by one of some tables, each a pair of scores and precisions. None if too weak."""
    gains = np.zeros((len(tables), len(_VARIANCES)))
    for table_gains, (scores, precisions) in zip(gains, tables, strict=True):
        is_seen = precisions > 0
        spreads = 1 + np.outer(_VARIANCES.astype(np.float32), precisions[is_seen])
        table_gains[:] = (_VARIANCES * ((1 / spreads) @ scores[is_seen] ** 2) - np.log(spreads).sum(axis=1)) / 2
    if gains.max(initial=0) < _EVIDENCE:
        return None
    index, variance = divmod(int(gains.argmax()), len(_VARIANCES))
    effects = tables[index][0] / (tables[index][1] + 1 / _VARIANCES[variance])
    return BestEffects(index, effects.astype(np.float32), float(gains.max()), float(_VARIANCES[variance]))


def first_lines(codings: list[Coding]) -> Offsets:
    """The first line of each column in a table of effects, and then the last line, which is the intercept."""
    return np.cumsum([0, *(len(coding.counts) for coding in codings)])


def places_of(codings: list[Coding], codes: Offsets) -> Indices:
    """For each row and column, its line in a table of effects."""
    return np.ascontiguousarray((codes + first_lines(codings)[:-1, None]).T, np.int32)


def outputs(places: Indices, effects: Singles) -> Singles:
    """Each row's sum of effects."""
    sums = np.empty((len(places), effects.shape[1]), np.float32)
    _gather(places, np.ascontiguousarray(effects), sums)
    return sums


@kernel
def _gather(places: Indices, effects: Singles, sums: Singles) -> None:
    for row in range(len(places)):
        for k in range(sums.shape[1]):
            sums[row, k] = effects[len(effects) - 1, k]
        for column in range(places.shape[1]):
            line = np.uint32(places[row, column])
            for k in range(sums.shape[1]):
                sums[row, k] += effects[line, k]


@kernel
def scatter(places: Indices, values: Singles, totals: Singles) -> None:
    """Add each row's values to the totals of each of its lines."""
    for row in range(len(places)):
        for column in range(places.shape[1]):
            line = np.uint32(places[row, column])
            for k in range(values.shape[1]):
                totals[line, k] += values[row, k]
