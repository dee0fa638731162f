"""The order of the columns, and which earlier ones each is regressed on."""

from __future__ import annotations

import math
from functools import cache
from itertools import accumulate

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets
from psddlogic.learning.chain.features import Coding, covariance
from psddlogic.learning.vtrees.dependence import Dependence
from psddlogic.learning.workers import Deadline

_RIDGE = 0.001  # Keeps a column that others fix from outweighing all else.
_EFFICIENCY = 0.7  # The share of their capacity that contexts are taken to use.
_PASSES = 3
_MOST_FEATURES = 6  # Of a column, in the normal model from which dependence is judged.
_MOST_PARENTS = 16  # A regression's time grows with the cube of its features.
_MOST_SEARCHED = 24  # The search takes time in the fifth power of the columns. More keep their greedy order.
_JITTER = 1.5  # The deviation of the logarithm of the random factors by which a mixture's orders differ.


class NormalModel:
    """A few features of each column, taken to be jointly normal. That is crude, and enough to rank dependences."""

    def __init__(self, codings: list[Coding], codes: Offsets, weights: Floats) -> None:
        n = weights.sum()
        tables = [_whitened(coding) for coding in codings]
        full = covariance(tables, codes, weights) / n
        np.fill_diagonal(full, 1 + _RIDGE)
        full += np.eye(len(full)) * max(0, _RIDGE - np.linalg.eigvalsh(full)[0])
        precision, ends, picks, noise = np.linalg.inv(full), np.cumsum([0, *(t.shape[1] for t in tables)]), [], []
        for coding, span in zip(codings, map(slice, ends, ends[1:]), strict=True):
            # The features that the other columns predict best.
            directions = np.linalg.eigh(precision[span, span])[1][:, ::-1][:, :_MOST_FEATURES]
            if coding.scales:  # Powers of two close numbers are close too, and must not count as further dependences.
                directions = np.eye(span.stop - span.start)[:, :2]
            picks.append(np.pad(directions, ((span.start, len(full) - span.stop), (0, 0))))
            noise += [0, *[float(bool(coding.scales))] * (directions.shape[1] - 1)]
        self.correlation = np.hstack(picks).T @ full @ np.hstack(picks) + np.diag(noise)
        self._precision = np.linalg.inv(self.correlation)
        self._owners = np.arange(len(picks)).repeat([pick.shape[1] for pick in picks])
        self.features = [np.flatnonzero(self._owners == column) for column in range(len(picks))]
        self._is_category = np.array([not coding.scales for coding in codings])

    @property
    def partial(self) -> Floats:
        """For each pair of columns, the sum of the squared partial correlations of their features."""
        squares = self._precision**2 / np.outer(self._precision.diagonal(), self._precision.diagonal())
        members = self._owners == np.arange(len(self.features))[:, None]
        return np.asarray(members @ squares @ members.T)

    def _loss(self, before: Flags, rate: float) -> float:
        """The nats lost if `rate` nats must tell the later columns of the earlier ones, by reverse water-filling."""
        chosen = np.flatnonzero(before[self._owners] == (2 * before[self._owners].sum() <= len(self._owners)))
        root = np.linalg.cholesky(self.correlation[chosen][:, chosen])
        signals = (np.linalg.eigvalsh(root.T @ self._precision[chosen][:, chosen] @ root)[::-1] - 1).clip(1e-12)
        level = np.exp((np.log(signals).cumsum() - 2 * rate) / np.arange(1, len(signals) + 1)).max()
        return float(np.log1p(np.minimum(signals, level)).sum() / 2)

    def order(self, contexts: int) -> list[int]:
        """An order in which so many contexts lose little.

        A loss counts more after a category, since it blurs that category's prediction too.
        """
        rate, n = _EFFICIENCY * math.log(contexts + 2), len(self.features)

        # A category is easier to predict from a number than the number is from it.
        backwards = self.partial * np.outer(self._is_category, ~self._is_category)

        @cache
        def at_cut(before: int) -> float:
            flags = np.array([before >> column & 1 for column in range(n)], np.bool_)
            return self._loss(flags, rate) * (1 + np.count_nonzero(flags & self._is_category))

        def cost(order: list[int]) -> float:
            cuts = sum(map(at_cut, accumulate(1 << column for column in order[:-1])))
            return cuts + float(np.triu(backwards[order][:, order]).sum()) / 2

        orders = [self._greedy()]
        for order in (orders[0], orders[0][::-1]) if n <= _MOST_SEARCHED else ():
            for _ in range(_PASSES):
                for column in list(order):
                    rest = [other for other in order if other != column]
                    order = min(([*rest[:at], column, *rest[at:]] for at in range(n)), key=cost)
            orders.append(order)
        return min([*orders, orders[0][::-1]], key=cost)

    def _greedy(self) -> list[int]:
        """Each next column adds the least to what crosses the cut."""
        covariance, precision = self.correlation.copy(), np.linalg.inv(self.correlation)
        order, rest = list[int](), list(range(len(self.features)))
        while rest:
            blocks = (np.ix_(self.features[column], self.features[column]) for column in rest)
            costs = [np.linalg.det(covariance[block]) * np.linalg.det(precision[block]) for block in blocks]
            order.append(rest.pop(int(np.argmin(costs))))
            for matrix in covariance, precision:
                _eliminate(matrix, self.features[order[-1]])
        return order

    def parents(self, order: list[int], position: int, most: int = _MOST_PARENTS) -> list[int]:
        """The positions of the earlier columns that say most about one, by forward selection."""
        if position <= most:
            return list(range(position))
        chosen = np.concatenate([self.features[column] for column in order[: position + 1]])
        owners = np.arange(position + 1).repeat([len(self.features[column]) for column in order[: position + 1]])
        matrix, is_target, parents = self.correlation[np.ix_(chosen, chosen)], owners == position, list[int]()
        for _ in range(most):
            gains = np.bincount(owners, (matrix[is_target] ** 2).sum(axis=0) / matrix.diagonal().clip(1e-9))
            gains[[position, *parents]] = -1
            parents.append(int(gains.argmax()))
            _eliminate(matrix, np.flatnonzero(owners == parents[-1]))
        return sorted(parents)


def arranged(ties: Floats, sizes: Floats, rng: np.random.Generator | None) -> list[int]:
    """An order that keeps closely tied columns near, from the end with the larger sizes. `rng` varies the ties."""
    ties = ties * (1 - np.eye(len(ties)))
    if rng is not None:
        noise = np.triu(rng.normal(0, _JITTER, ties.shape))
        ties = ties * np.exp(noise + noise.T)
    return list(Dependence(ties, ties, sizes).chain(Deadline()).tolist())


def _whitened(coding: Coding) -> Floats:
    """Uncorrelated features of unit variance. For a number, they are the first two powers of its more normal scale."""
    features = coding.features
    if coding.scales:
        scores = min(coding.scales, key=lambda scale: coding.counts @ (scale - coding.ranks) ** 2).clip(-4, 4)
        features = np.column_stack([scores, scores**2])
        features -= np.average(features, axis=0, weights=coding.counts)
    shares = (coding.counts + 0.5 * (not coding.scales)) / coding.counts.sum()
    if coding.scales:
        root = np.linalg.cholesky((features.T * shares) @ features + 1e-6 * np.eye(2))
        return np.asarray(np.linalg.solve(root, features.T).T)
    spread, vectors = np.linalg.eigh(
        (features.T * shares) @ features + 2 * np.eye(features.shape[1]) / coding.counts.sum()
    )
    return np.asarray(features @ vectors / np.sqrt(spread))


def _eliminate(matrix: Floats, chosen: Offsets) -> None:
    """Replace a matrix by its Schur complement, with zeros for the chosen rows."""
    matrix -= matrix[:, chosen] @ np.linalg.solve(matrix[np.ix_(chosen, chosen)], matrix[chosen])
