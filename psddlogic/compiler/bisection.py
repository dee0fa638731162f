"""Vtrees that cut few rules at each node, for rules too densely linked for any elimination order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from typing import Any

import networkx as nx

from psddlogic.vtrees.shapes import from_nested
from psddlogic.vtrees.tree import ColumnTree

RESTARTS = 4  # The method finds only a local optimum. More random starts give better cuts and take longer.


def bisection_vtree(names: Sequence[str], scopes: Iterable[Sequence[int]], check: Callable[[], object]) -> ColumnTree:
    """The vtree that halves the variables again and again, by Kernighan and Lin's method. `check` may stop it."""
    links: list[dict[int, float]] = [{} for _ in names]
    for scope in scopes:
        for u, v in combinations(scope, 2):
            links[u][v] = links[u].get(v, 0) + 1 / (len(scope) - 1)

    def halve(variables: list[int]) -> Any:
        if len(variables) < 3:
            return names[variables[0]] if len(variables) == 1 else tuple(names[v] for v in variables)
        graph = nx.empty_graph(variables)
        graph.add_weighted_edges_from((u, v, w) for u in variables for v, w in links[u].items() if v in graph)
        cuts = (nx.community.kernighan_lin_bisection(graph, seed=seed) for seed in range(RESTARTS) if check())
        halves = min(cuts, key=lambda halves: nx.cut_size(graph, *halves, weight="weight"))
        return tuple(map(halve, sorted(map(sorted, halves))))

    return from_nested(halve(list(range(len(names)))))
