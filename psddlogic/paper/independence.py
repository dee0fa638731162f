"""Compression guided by data: left assignments merge unless a G-test tells their rows apart."""

import math

import numpy as np
from scipy.special import chdtrc

from psddlogic.arrays import Floats, distinct_rows
from psddlogic.circuits.rows import Rows
from psddlogic.paper.expansion import AssignmentCounts, pooled
from psddlogic.vtrees.tree import Tree


class ByIndependence:
    """An assignment joins the earlier group that it most resembles, unless every test gives `p < alpha`."""

    rate: float | None = None

    def __init__(self, alpha: float) -> None:
        self._alpha = alpha

    def groups(self, lefts: list[int], rights: dict[int, AssignmentCounts]) -> list[list[int]]:
        """The partition that the tests leave."""
        groups, tables = [lefts[:1]], [rights.get(lefts[0], {})]
        for left in lefts[1:]:
            table = rights.get(left, {})
            p_values = [g_test(table, other) for other in tables] if table else [1.0]
            if (best := max(p_values)) < self._alpha:
                groups.append([left])
                tables.append(table)
            else:
                index = p_values.index(best)
                groups[index].append(left)
                if table:
                    tables[index] = pooled(tables[index], table)
        return groups


def g_test(a: AssignmentCounts, b: AssignmentCounts) -> float:
    """The p-value of the hypothesis that two tables of counts come from one distribution."""
    both = pooled(a, b)
    if not a or not b or len(both) < 2:
        return 1.0
    statistic = 2 * (_log_likelihood(a) + _log_likelihood(b) - _log_likelihood(both))
    return float(chdtrc(len(both) - 1, max(statistic, 0)))


def _log_likelihood(table: AssignmentCounts) -> float:
    total = sum(table.values())
    return sum(n * math.log(n / total) for n in table.values())


def complete_counts(rows: Rows, weights: Floats, tree: Tree[int]) -> AssignmentCounts:
    """The weight of each distinct complete row, as an assignment of the whole tree."""
    complete = ~rows.incomplete()
    packed = np.packbits(rows.to_bits()[complete][:, list(tree.leaves)], axis=1)
    firsts, which = distinct_rows(packed)
    totals = np.bincount(which, weights[complete]).tolist()
    padding = -len(tree.leaves) % 8
    return {int.from_bytes(row.tobytes()) >> padding: total for row, total in zip(packed[firsts], totals, strict=True)}
