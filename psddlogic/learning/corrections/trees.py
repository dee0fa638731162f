"""Decision trees on coded features, which split only where that shortens the description of the data."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets, sum_by
from psddlogic.models.corrections.parts import Features, Split

_DEEPEST = 10
_EVIDENCE = 2.0  # Nats that a split must gain beyond the cost of naming it.


class TreeGrower:
    """Grows one tree on the `chosen` features. The codes of an ordered one are split only by a threshold."""

    def __init__(self, features: Features, chosen: Sequence[int], is_ordered: Flags, least_rows: float) -> None:
        self._chosen, self._least_rows = chosen, least_rows
        lines = np.array([features[feature] for feature in chosen], np.int64).reshape(len(chosen), len(features[0]))
        sizes = lines.max(axis=1, initial=0) + 2  # The first code of each is UNKNOWN.
        self._starts = sizes.cumsum() - sizes
        self._cells = np.ascontiguousarray(lines.T + self._starts + 1)
        self._owners = np.arange(len(chosen)).repeat(sizes)
        self._is_ordered = is_ordered[list(chosen)][self._owners]
        self.n_leaves = 0

    def grow(self, target: Floats, weights: Floats, rows: Offsets, depth: int = 0) -> Split | int:
        """A tree for some rows. Each split best tells the targets above a quartile from those below."""
        tried = _upper_parts(target[rows], weights[rows]) if depth < _DEEPEST and self._chosen else ()
        splits = (self._best_split(rows, weights[rows], is_high) for is_high in tried)
        if not (best := next(filter(None, splits), None)):
            self.n_leaves += 1
            return self.n_leaves - 1
        line, cells = best
        is_inside = np.isin(self._cells[rows, line], cells)
        inside, outside = (self.grow(target, weights, part, depth + 1) for part in (rows[is_inside], rows[~is_inside]))
        return Split(self._chosen[line], tuple(sorted((cells - self._starts[line] - 1).tolist())), inside, outside)

    def _best_split(self, rows: Offsets, weights: Floats, is_high: Flags) -> tuple[int, Offsets] | None:
        """The line of the feature that gains most, with its cells that go inside. None if none gains enough."""
        width, n_cells = len(self._chosen), len(self._owners)
        counts = sum_by(self._cells[rows].ravel(), weights.repeat(width), n_cells)
        highs = sum_by(self._cells[rows[is_high]].ravel(), weights[is_high].repeat(width), n_cells)
        # The best set of categories is a threshold in the order of their shares (Breiman et al. 1984).
        cells = np.flatnonzero(counts)
        keys = np.where(self._is_ordered[cells], cells, highs[cells] / counts[cells])
        cells = cells[np.lexsort((keys, self._owners[cells]))]
        owners, total, total_high = self._owners[cells], weights.sum(), weights[is_high].sum()
        inside, inside_high = counts[cells].cumsum() - owners * total, highs[cells].cumsum() - owners * total_high
        gains = _entropy(total_high, total) - _entropy(inside_high, inside)
        gains -= _entropy(total_high - inside_high, total - inside)
        n_codes, n_inside = np.bincount(owners)[owners], np.arange(len(cells)) - owners.searchsorted(owners) + 1
        gains -= np.where(self._is_ordered[cells], np.log(n_codes), _entropy(n_inside, n_codes))
        gains[np.minimum(inside, total - inside) < self._least_rows - 1e-6] = -np.inf
        best = int(gains.argmax())
        if gains[best] < _EVIDENCE + math.log(width):
            return None
        line = int(owners[best])
        if self._is_ordered[cells[best]]:
            return line, np.arange(self._starts[line], (cells[best] + cells[best + 1] + 1) // 2)
        return line, cells[best + 1 - n_inside[best] : best + 1]


def _upper_parts(target: Floats, weights: Floats) -> Iterator[Flags]:
    """Which targets are above each of the thresholds that are nearest to their median and quartiles."""
    values, which = np.unique(target, return_inverse=True)
    if len(values) > 1:
        shares = sum_by(which, weights).cumsum()[:-1] / weights.sum()
        for threshold in dict.fromkeys(np.abs(shares - share).argmin() for share in (0.5, 0.25, 0.75)):
            yield which > threshold


def _entropy(part: Floats | Offsets, whole: Floats | Offsets) -> Floats:
    """The nats that it takes to say which things of a whole are in a part."""
    shares = np.clip(part / np.maximum(whole, 1e-9), 1e-12, 1 - 1e-12)
    return np.asarray(-whole * (shares * np.log(shares) + (1 - shares) * np.log1p(-shares)))
