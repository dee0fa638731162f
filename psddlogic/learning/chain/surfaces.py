"""Many smooth interactions, found by boosting. They are worth their time only for the target."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np

from psddlogic.arrays import Singles
from psddlogic.learning.chain.features import Coding
from psddlogic.learning.chain.regression import Design, Interaction, WorkingResiduals, best_effects

_PAIRED = 16  # The columns with the largest effects, among which interactions are sought.
_KNOTS = 3, 6, 13, 28, 60  # Along a number, from the smoothest surface to the most detailed.
_MOST_GROUPS = 100  # Of a number. A pair's table has a line for each group of one with each group of the other.
_MOST_SURFACES = 20  # In each pass.
_PASSES = 2  # A pair that showed nothing at first may do so once the larger interactions are fitted.
_SWEEPS = 8  # Of Jacobi's method, for the heights of a surface.
_RANK = 8  # The coordinates by which contexts remember the first column of a pair.


def finely_grouped(coding: Coding) -> Coding:
    """The coding in which a number's groups are single bins, or nearly, so that a surface can vary smoothly."""
    if not coding.scales:
        return coding
    n_codes = len(coding.counts)
    bounds = np.linspace(0, n_codes - 1, min(n_codes, _MOST_GROUPS)).round().astype(np.int64)
    return replace(coding, bounds=np.append(bounds, n_codes))  # The last code, which may be a blank, stands alone.


def summed(surfaces: list[Interaction]) -> list[Interaction]:
    """One interaction for each pair of columns."""
    totals: dict[tuple[int, int], Singles] = {}
    for first, second, effects, _ in surfaces:
        totals[first, second] = totals.get((first, second), 0) + effects
    return [Interaction(*pair, effects, _RANK) for pair, effects in totals.items()]


class SurfaceDesign(Design):
    """A design whose interactions are bilinear surfaces, as fine as the rows support."""

    def interactions(self, effects: Singles, working: WorkingResiduals) -> Iterator[Interaction]:
        """Surfaces, the best supported first. The caller adds each before it takes the next."""
        pairs = list(combinations(sorted(np.argsort(-self.sizes(effects))[:_PAIRED].tolist()), 2))
        values = self.weighted(working)
        for _ in range(_PASSES):
            # A pair's evidence seldom grows, so only the one that was best when last seen is fitted again.
            queue, n_taken = [(-np.inf, pair) for pair in pairs], 0
            while queue and n_taken < _MOST_SURFACES:
                _, pair = heapq.heappop(queue)
                if (fit := self._surface(*pair, values)) is None:
                    continue
                evidence, surface = fit
                if not queue or evidence >= -queue[0][0]:
                    yield Interaction(*pair, surface)
                    n_taken, values = n_taken + 1, self.weighted(working)
                heapq.heappush(queue, (-evidence, pair))
            if not n_taken:
                return

    @cached_property
    def _bases(self) -> list[list[Singles]]:
        return [[_hats(coding, n_knots) for n_knots in _KNOTS] for coding in self.codings]

    def _surface(self, a: int, b: int, values: Singles) -> tuple[float, Singles] | None:
        """The evidence for the best surface over two columns, and its effects. None if the evidence is weak."""
        scores, precisions = np.split(self.pair_totals(a, b, values).transpose(2, 0, 1).copy(), 2)
        pairs = zip(self._bases[a], self._bases[b], strict=True)
        bases = list({(first.shape, second.shape): (first, second) for first, second in pairs}.values())
        best = best_effects([(first.T @ scores @ second, first.T**2 @ precisions @ second**2) for first, second in bases])
        if best is None:
            return None
        first, second = bases[best.table]
        # Hats sum to one, so this bounds the curvature, and no sweep overshoots.
        heights, bound = np.zeros_like(best.effects), first.T @ precisions @ second + 1 / best.variance
        for _ in range(_SWEEPS):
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
