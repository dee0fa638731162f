"""The ranges of codes that come from halving a column again and again. They are the nodes of its part of the vtree."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets, Singles
from psddlogic.circuits.automaton import FORBIDDEN


class Halving(NamedTuple):
    """Ranges from `low` up to `high`, in postfix order. `left`, `right` and `parent` are -1 where there is none."""

    low: Offsets
    high: Offsets
    left: Offsets
    right: Offsets
    parent: Offsets


@cache
def halving(n_codes: int) -> Halving:
    """The ranges of a column with so many codes."""
    nodes: list[list[int]] = []

    def add(low: int, high: int) -> int:
        middle = (low + high) // 2
        halves = (add(low, middle), add(middle, high)) if middle > low else (-1, -1)
        for half in halves if middle > low else ():
            nodes[half][-1] = len(nodes)
        nodes.append([low, high, *halves, -1])
        return len(nodes) - 1

    add(0, n_codes)
    return Halving(*np.array(nodes).T)


def partition(
    chances: Floats, masses: Floats, table: Offsets, frequencies: Floats, steps: Singles, most: int, tolerance: float
) -> Flags:
    """For each context and range, whether the range is one of its elements.

    A range kept whole loses what the context knows of its codes (`chances`), and what its codes say of the later
    columns (`steps`). The `most` splits that save most are made, if they save more than `tolerance`, and so are all
    that the rules' `table` needs.
    """
    tree, n = halving(len(frequencies)), len(chances)
    flows, entropies, nodes = np.empty((3, len(tree.low), n))
    mass, centres, spreads = np.empty(len(tree.low)), np.empty((len(tree.low), steps.shape[1])), np.zeros(len(tree.low))
    leaves = tree.left < 0
    flows[leaves], nodes[leaves], mass[leaves], centres[leaves] = chances.T, table.T, frequencies, steps
    entropies[leaves] = (chances * np.log((chances + 1e-300) / frequencies)).T
    for node in np.flatnonzero(~leaves).tolist():
        a, b = tree.left[node], tree.right[node]
        flows[node], entropies[node], mass[node] = flows[a] + flows[b], entropies[a] + entropies[b], mass[a] + mass[b]
        nodes[node] = np.where(nodes[a] == nodes[b], nodes[a], np.nan)
        share = mass[a] / mass[node]
        centres[node] = share * centres[a] + (1 - share) * centres[b]
        between = share * (1 - share) * ((centres[a] - centres[b]) ** 2).sum()
        spreads[node] = share * spreads[a] + (1 - share) * spreads[b] + between
    losses = masses * (entropies + flows * (spreads[:, None] / 2 - np.log((flows + 1e-300) / mass[:, None])))
    losses[leaves] = 0
    worthy = losses[losses > tolerance]
    least = max(tolerance, np.partition(worthy, -most)[-most] if len(worthy) > most else 0)
    is_split = (losses > least) | np.isnan(nodes)
    for node in np.flatnonzero(~leaves).tolist():
        is_split[node] |= is_split[tree.left[node]] | is_split[tree.right[node]]
    is_reached = np.vstack([is_split[tree.parent[:-1]], np.ones(n, np.bool_)])
    chosen: Flags = (is_reached & ~is_split & (nodes != FORBIDDEN)).T
    return chosen
