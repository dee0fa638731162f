"""A Chow-Liu forest over the columns, estimated from the rows in which both of a pair are known."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets
from psddlogic.circuits.literals import bit_of, truth_of
from psddlogic.circuits.rows import Rows
from psddlogic.learning.sample import Sample
from psddlogic.learning.vtrees.dependence import spanning_tree
from psddlogic.logic.schema import Schema


@dataclass(frozen=True, eq=False)
class ChowLiuForest:
    """A tree-shaped Bayesian network over the columns. It ignores the rules.

    Attributes:
        literals: The literal that stands for each state of each column.
        bounds: Where each column's states begin in `literals`.
        edges: Pairs of a parent and a child, parents first. Column 0 is the root.
        tables: For each column, its distribution in each state of its parent. The root's has one row.
    """

    literals: Offsets
    bounds: Offsets
    edges: list[tuple[int, int]]
    tables: dict[int, Floats]

    @classmethod
    def fit(cls, sample: Sample, schema: Schema) -> ChowLiuForest:
        """The tree of greatest penalised likelihood. An edge that chance could explain carries no dependence."""
        by_column = [schema.state_literals(index) for index in range(len(schema.columns))]
        literals, sizes = np.concatenate(by_column), np.array([len(states) for states in by_column])
        bounds, owners = np.concatenate([[0], sizes.cumsum()]), np.arange(len(sizes)).repeat(sizes)
        roots = np.sqrt(sample.weights, dtype=np.float32)[:, None]
        known = (sample.bits[:, bit_of(literals)] == truth_of(literals)) * roots
        counts = (known.T @ known).astype(np.float64)
        margins = np.add.reduceat(counts, bounds[:-1], axis=1) + 1e-9
        totals = np.add.reduceat(margins, bounds[:-1], axis=0)
        expected = margins[:, owners] * margins[:, owners].T / totals[np.ix_(owners, owners)]
        terms = counts * np.log((counts + 1e-9) / expected)
        gains = np.add.reduceat(np.add.reduceat(terms, bounds[:-1], axis=0), bounds[:-1], axis=1)
        degrees = np.maximum(np.add.reduceat(counts.diagonal() > 0, bounds[:-1], dtype=np.int64) - 1, 0)
        # An edge pays one nat for each parameter, as in AIC, and more for being the best of many.
        gains -= np.outer(degrees, degrees) + np.log(len(sizes))
        edges = spanning_tree(gains / totals.clip(1))
        spans = [slice(low, high) for low, high in pairwise(bounds)]
        smoothed = counts.diagonal() + 0.5
        alone = [smoothed[span] / smoothed[span].sum() for span in spans]
        tables = {0: alone[0][None]}
        for parent, child in edges:
            seen = counts[spans[parent], spans[child]] * (gains[parent, child] > 0)
            tables[child] = _conditional(seen, alone[parent], alone[child])
        return cls(literals, bounds, edges, tables)

    def log_likelihood(self, rows: Rows) -> Floats:
        """Each row's log probability."""
        return self._beliefs(rows)[1]

    def complete(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """The rows with their missing cells drawn given the others."""
        beliefs, states = self._beliefs(rows)[0], {-1: np.zeros(rows.n, np.int64)}
        bits = np.zeros((rows.n, rows.n_bits), np.int8)
        for parent, child in [(-1, 0), *self.edges]:
            running = (self.tables[child].T[:, states[parent]] * beliefs[child]).cumsum(axis=0)
            states[child] = (running <= rng.random(rows.n) * running[-1])[:-1].sum(axis=0)
            chosen = self.literals[self.bounds[child] + states[child]]
            bits[np.arange(rows.n), bit_of(chosen)] = truth_of(chosen)
        return Rows.from_bits(bits)

    def _beliefs(self, rows: Rows) -> tuple[list[Floats], Floats]:
        """The upward pass of belief propagation, and each row's log probability.

        A belief is the scaled likelihood of the known cells in a column's subtree, for each of its states and each row.
        """
        possible: Flags = rows.to_bits().T[bit_of(self.literals)] != 1 - truth_of(self.literals[:, None])
        beliefs, scores = np.split(possible.astype(np.float64), self.bounds[1:-1]), np.zeros(rows.n)
        for parent, child in reversed(self.edges):
            beliefs[parent] *= self.tables[child] @ beliefs[child]
            scale = beliefs[parent].max(axis=0)
            beliefs[parent] /= scale
            scores += np.log(scale)
        return beliefs, scores + np.log(self.tables[0] @ beliefs[0])[0]


def _conditional(counts: Floats, parent: Floats, child: Floats) -> Floats:
    """The child's distribution given the parent, from the counts of their pairs and two rows of smoothing.

    Iterative proportional fitting matches the table to the columns' own distributions, which rest on many more rows.
    """
    table = counts + 2 * np.outer(parent, child)
    for _ in range(10):
        table *= child / table.sum(axis=0)
        table *= (parent / table.sum(axis=1))[:, None]
    return np.asarray(table / parent[:, None])
