"""Interactions of two columns: bilinear surfaces, as fine as the rows support, which boosting finds one by one."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Floats, Offsets, Singles
from psddlogic.learning.chain.effects import best_effects, scatter
from psddlogic.learning.chain.features import Coding

_SWEEPS = 8  # Of Jacobi's method, for the heights of a surface.

# Gives each row's residuals and curvatures under the fit as it stands.
WorkingResiduals: TypeAlias = Callable[[], tuple[NDArray[Any], NDArray[Any]]]


class Effort(NamedTuple):
    """How hard interactions are sought."""

    columns: int  # Those with the largest effects, whose pairs are tried.
    surfaces: int  # The most in each pass.
    passes: int  # A pair that showed nothing at first may do so once the larger interactions are fitted.
    knots: tuple[int, ...]  # Along a number, from the smoothest surface to the most detailed.


USUAL = Effort(6, 5, 1, (3, 8, 60))


class Interaction(NamedTuple):
    """Effects of two columns together, by the group of each. The columns are positions in a `Design`.

    Until the second column comes, contexts remember the first by at most `rank` coordinates.
    """

    first: int
    second: int
    effects: Singles
    rank: int | None = None


class Pairs:
    """The pairs of some columns, with a line of `codes` for each."""

    def __init__(self, codings: list[Coding], codes: Offsets, weights: Floats, effort: Effort) -> None:
        self._weights, self._effort = weights, effort
        self._groups = [coding.groups[line] for coding, line in zip(codings, codes, strict=True)]
        self._n_groups = [len(coding.bounds) - 1 for coding in codings]
        self._bases = [[_hats(coding, n_knots) for n_knots in effort.knots] for coding in codings]

    def interactions(self, sizes: Floats, working: WorkingResiduals) -> Iterator[Interaction]:
        """Surfaces, the best supported first, given the sizes of the columns' own effects.

        The caller adds each to its fit before it takes the next.
        """
        pairs = list(combinations(sorted(np.argsort(-sizes)[: self._effort.columns].tolist()), 2))
        values = self._weighted(working)
        for _ in range(self._effort.passes):
            # A pair's evidence seldom grows, so only the one that was best when last seen is fitted again.
            queue, n_taken = [(-np.inf, pair) for pair in pairs], 0
            while queue and n_taken < self._effort.surfaces:
                _, pair = heapq.heappop(queue)
                if (fit := self._surface(*pair, values)) is None:
                    continue
                evidence, surface = fit
                if not queue or evidence >= -queue[0][0]:
                    yield Interaction(*pair, surface)
                    n_taken, values = n_taken + 1, self._weighted(working)
                heapq.heappush(queue, (-evidence, pair))
            if not n_taken:
                return

    def of_rows(self, interaction: Interaction) -> Singles:
        """What an interaction adds in each row."""
        added: Singles = interaction.effects[self._groups[interaction.first], self._groups[interaction.second]]
        return added

    def _weighted(self, working: WorkingResiduals) -> Singles:
        """The present residuals and curvatures side by side, times the rows' weights."""
        values: Singles = (np.hstack(working()) * self._weights[:, None]).astype(np.float32)
        return values

    def _totals(self, a: int, b: int, values: Singles) -> Singles:
        """For each group of one column with each group of another, the sums of some columns of values."""
        totals = np.zeros((self._n_groups[a], self._n_groups[b], values.shape[1]), np.float32)
        cells = (self._groups[a] * self._n_groups[b] + self._groups[b]).astype(np.int32)
        scatter(cells[:, None], values, totals.reshape(-1, values.shape[1]))
        return totals

    def _surface(self, a: int, b: int, values: Singles) -> tuple[float, Singles] | None:
        """The evidence for the best surface over two columns, and its effects. None if the evidence is weak."""
        scores, precisions = np.split(self._totals(a, b, values).transpose(2, 0, 1).copy(), 2)
        pairs = zip(self._bases[a], self._bases[b], strict=True)
        bases = list({(first.shape, second.shape): (first, second) for first, second in pairs}.values())
        best = best_effects(
            [(first.T @ scores @ second, first.T**2 @ precisions @ second**2) for first, second in bases]
        )
        if best is None:
            return None
        first, second = bases[best.table]
        # Hats sum to one, so this bounds the curvature, and no sweep overshoots.
        heights, bound = np.zeros_like(best.effects), first.T @ precisions @ second + 1 / best.variance
        overlap = max(first.shape[0] - first.shape[1], second.shape[0] - second.shape[1])
        for _ in range(_SWEEPS if overlap else 1):  # With a knot for each group, one sweep is exact.
            unexplained = scores - precisions * (first @ heights @ second.T)
            heights += (first.T @ unexplained @ second - heights / best.variance) / bound
        if len(scores) > 1:  # Each group's log-odds take a step, as if the others' stood still.
            heights *= 1 - 1 / len(scores)
        return best.evidence, (first @ heights @ second.T).transpose(1, 2, 0)


def _hats(coding: Coding, n_knots: int) -> Singles:
    """For each group, its share in each of some knots at even quantiles. Categories have a knot each."""
    counts = np.add.reduceat(coding.counts, coding.bounds[:-1])
    if not coding.scales or len(counts) <= n_knots:
        return np.eye(len(counts), dtype=np.float32)
    places = (counts.cumsum() - counts / 2) / counts.sum() * (n_knots - 1)
    hats: Singles = (1 - np.abs(places[:, None] - np.arange(n_knots))).clip(0).astype(np.float32)
    return hats
