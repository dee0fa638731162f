"""How strongly the variables depend on each other, and an order that keeps dependent ones close."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from psddlogic.arrays import Floats, Offsets
from psddlogic.learning.sample import Sample
from psddlogic.learning.workers import Deadline

_PASSES = 8  # Of sifting. Each takes time quadratic in the variables, and gains less than the one before.
_NOISE = 1.5  # Chance alone gives a squared partial correlation of about `1 / rows`. This many times that is ignored.


@dataclass(frozen=True, eq=False)
class Dependence:
    """The mutual information and squared partial correlation of each pair of variables, and their variances."""

    information: Floats
    partial: Floats
    variance: Floats

    @classmethod
    def of(cls, sample: Sample) -> Dependence:
        """The dependence between the bits of complete rows."""
        n = sample.total
        scaled = sample.bits * np.sqrt(sample.weights / n, dtype=np.float32)[:, None]
        both = (scaled.T @ scaled).astype(np.float64)
        p = both.diagonal().clip(0, 1)
        information, floor = np.zeros_like(both), 0.05 / n  # A small pseudocount avoids the logarithm of zero.
        for joint, rows, columns in (
            (both, p, p),
            (p[:, None] - both, p, 1 - p),
            (p - both, 1 - p, p),
            (1 - p - p[:, None] + both, 1 - p, 1 - p),
        ):
            joint = joint.clip(0) + floor
            information += joint * np.log(joint * (1 + 4 * floor) / np.outer(rows + 2 * floor, columns + 2 * floor))
        deviation = np.sqrt(p * (1 - p) + max(1 / n, 1e-5))
        correlation = (both - np.outer(p, p)) / np.outer(deviation, deviation)
        np.fill_diagonal(correlation, 1.1 + len(p) / n)  # A ridge that grows as the rows get too few.
        precision = np.linalg.inv(correlation)
        partial = precision**2 / np.outer(precision.diagonal(), precision.diagonal())
        return cls(information, np.maximum(partial - _NOISE / n, 0), p * (1 - p))

    def between(self, starts: Offsets) -> Dependence:
        """The dependence between groups of consecutive bits, such as columns, that begin at `starts`."""

        def summed(pairs: Floats) -> Floats:
            if len(starts) < len(pairs):
                pairs = np.add.reduceat(np.add.reduceat(pairs, starts, axis=0), starts, axis=1)
            return pairs - np.diag(pairs.diagonal())

        return Dependence(summed(self.information), summed(self.partial), np.add.reduceat(self.variance, starts))

    def strongest(self, most: int) -> list[tuple[int, int]]:
        """The pairs with the largest partial correlations, strongest first."""
        rows, columns = np.nonzero(np.triu(self.partial))
        best = np.argsort(-self.partial[rows, columns], kind="stable")[:most]
        return list(zip(rows[best].tolist(), columns[best].tolist(), strict=True))

    def length(self, order: Offsets) -> float:
        """The sum over pairs of their distance in this order times their `partial`."""
        rank = np.argsort(order)
        return float((self.partial * np.abs(rank - rank[:, None])).sum()) / 2

    def chain(self, deadline: Deadline) -> Offsets:
        """An order that keeps dependent variables close, starting from the end with more variance.

        It seeks the minimum linear arrangement: the order of least `length`.
        """
        order = _spectral_order(self.partial)
        for _ in range(_PASSES):
            deadline.check()
            order = _sift(self.partial, order)
        return order[::-1] if self.variance[order] @ np.linspace(-1, 1, len(order)) > 0 else order


def spanning_tree(strengths: Floats) -> list[tuple[int, int]]:
    """The maximum spanning tree, by Prim's algorithm, as edges from parent to child in order away from variable 0.

    SciPy's is made for sparse graphs. It is far slower on a full matrix, and takes a strength of zero for no edge.
    """
    n = len(strengths)
    outside, best, nearest = np.ones(n, np.bool_), np.full(n, -np.inf), np.zeros(n, np.int64)
    edges, newest = [], 0
    for _ in range(n - 1):
        outside[newest] = False
        nearest[strengths[newest] > best] = newest
        best = np.maximum(best, strengths[newest])
        newest = int(np.where(outside, best, -np.inf).argmax())
        edges.append((int(nearest[newest]), newest))
    return edges


def _spectral_order(strengths: Floats) -> Offsets:
    """The order along the Fiedler vector. Weak edges are added everywhere, so that the graph is connected."""
    connected = strengths + (strengths.mean() / 100 + 1e-12)
    scale = connected.sum(axis=1) ** -0.5
    _, vectors = np.linalg.eigh(connected * scale * scale[:, None])
    return np.argsort(vectors[:, -min(2, len(strengths))] * scale, kind="stable")


def _sift(strengths: Floats, order: Offsets) -> Offsets:
    """Move each variable in turn to the place where the sum over edges of strength times length is least."""
    rank = np.argsort(order)
    degree = strengths.sum(axis=1)
    pull = degree - 2 * (strengths * (rank < rank[:, None])).sum(axis=1)  # Rightward edges less leftward ones.
    for v in order.tolist():
        others = order != v
        place, rest = int(others.argmin()), order[others]
        edges, pulls = strengths[v, rest], pull[rest]
        pulls[:place] -= edges[:place]
        pulls[place:] += edges[place:]
        # Passing a variable lengthens its rightward edges and the leftward edges of v, and shortens their others.
        passed = edges.cumsum()
        lengths = np.concatenate([[0], (pulls + 2 * passed - edges - degree[v]).cumsum()])
        best = int(lengths.argmin())
        if lengths[best] < lengths[place] - 1e-12:
            pulls[:best] += edges[:best]
            pulls[best:] -= edges[best:]
            pull[rest], pull[v] = pulls, degree[v] - 2 * edges[:best].sum()
            order = np.concatenate([rest[:best], [v], rest[best:]])
    return order
