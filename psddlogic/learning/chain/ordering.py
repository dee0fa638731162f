"""The order of the columns, and which earlier ones each is regressed on."""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Floats, Offsets
from psddlogic.learning.chain.features import Coding, P, covariance

_MOST_FEATURES = 4  # Of a column, in the normal model from which dependence is judged.
_MOST_PARENTS = 16  # A regression's time grows with the cube of its features.
_MOST_SEARCHED = 40  # Each step of the search inverts a matrix. More columns keep their greedy order.


class NormalModel:
    """A few features of each column, taken to be jointly normal. That is crude, and enough to rank dependences."""

    def __init__(self, codings: list[Coding], codes: Offsets, weights: Floats) -> None:
        tables = [
            np.column_stack([coding.ranks, coding.ranks**2]) if coding.scales else coding.features[:, :_MOST_FEATURES]
            for coding in codings
        ]
        tables = [table[:, : max(len(table) - 1, 1)] for table in tables]
        tables = [table[:, :1] if coding.scales else table for table, coding in zip(tables, codings, strict=True)]
        products = covariance(tables, codes, weights)
        scale = np.sqrt(products.diagonal().clip(1e-9))
        self.correlation = products / scale / scale[:, None]
        np.fill_diagonal(self.correlation, 1 + P.get("ridge", 0.002) + len(scale) / weights.sum())
        ends = np.cumsum([table.shape[1] for table in tables])
        self.features = np.split(np.arange(ends[-1]), ends[:-1])
        self.is_number = np.array([bool(coding.scales) for coding in codings])

    def crossing(self, order: list[int]) -> Floats:
        """At each cut of an order, the mutual information between the columns before it and those after."""
        chosen = np.concatenate([self.features[column] for column in order])
        ends = np.cumsum([len(self.features[column]) for column in order])
        matrix = self.correlation[np.ix_(chosen, chosen)]
        before, after = (np.log(np.linalg.cholesky(own).diagonal()).cumsum() for own in (matrix, matrix[::-1, ::-1]))
        return np.asarray(before[ends[:-1] - 1] + after[len(chosen) - 1 - ends[:-1]] - before[-1])

    def order(self) -> list[int]:
        """An order in which little crosses any cut, since the contexts needed grow with its exponential."""

        def cost(order: list[int]) -> float:
            return float(np.exp(self.crossing(order)).sum())

        order = self._greedy()
        least = cost(order)
        for _ in range(3 if len(order) <= _MOST_SEARCHED else 0):
            for column in list(order):
                rest = [other for other in order if other != column]
                found, best = min(
                    (cost(own), own) for own in ([*rest[:at], column, *rest[at:]] for at in range(len(order)))
                )
                if found < least * (1 - 1e-6):
                    least, order = found, best
        places = np.argsort(order)
        # Numbers go first, since a category is easier to predict from numbers than they are from it.
        return order[::-1] if (places - places.mean()) @ self.is_number > 0 else order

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

    def parents(self, order: list[int], position: int) -> list[int]:
        """The positions of the earlier columns that say most about one, by forward selection."""
        if position <= _MOST_PARENTS:
            return list(range(position))
        chosen = np.concatenate([self.features[column] for column in order[: position + 1]])
        owners = np.arange(position + 1).repeat([len(self.features[column]) for column in order[: position + 1]])
        matrix, own, parents = self.correlation[np.ix_(chosen, chosen)], owners == position, list[int]()
        for _ in range(_MOST_PARENTS):
            gains = np.bincount(owners, (matrix[own] ** 2).sum(axis=0) / matrix.diagonal().clip(1e-9))
            gains[[position, *parents]] = -1
            parents.append(int(gains.argmax()))
            _eliminate(matrix, np.flatnonzero(owners == parents[-1]))
        return sorted(parents)


def _eliminate(matrix: Floats, chosen: Offsets) -> None:
    """Replace a matrix by its Schur complement, with zeros for the chosen rows."""
    matrix -= matrix[:, chosen] @ np.linalg.solve(matrix[np.ix_(chosen, chosen)], matrix[chosen])
