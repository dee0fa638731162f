"""Vtrees from elimination orders: each variable is a left leaf above the subtrees that depend on it.

A scope is a set of variables that depend on each other. A subtree's context is the variables above it that share a
scope with one inside. Sets of variables are the bits of an integer.
"""

from __future__ import annotations

import heapq
import math
from bisect import insort
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from psddlogic.vtrees.bitsets import members
from psddlogic.vtrees.shapes import from_nested
from psddlogic.vtrees.tree import ColumnTree, Tree

MOST_NEIGHBOURS = 48  # Past this, counting the missing edges (the fill) is too slow, and the degree stands in for it.
GROWTH = 1.5  # The factor in nodes for each unit of a subtree's width. It is less than two, as rules imply each other.
MOST_WIDTH = 200  # Far past anything that compiles. It keeps an estimate from overflowing.
MOST_CONTEXT = 1_000  # An estimate takes time in the square of the largest context, so it gives up past this.
JOIN_WINDOW = 12  # Only so many subtrees are compared for each join, since trying all pairs would take cubic time.


def elimination_vtree(names: Sequence[str], scopes: Iterable[Collection[int]]) -> ColumnTree:
    """The vtree of a min-fill order. Each scope holds the positions of names that depend on each other."""
    graph = interaction_graph(len(names), (sum(1 << v for v in set(map(int, scope))) for scope in scopes))
    return vtree_of_order(names, graph, min_fill_order(graph))


def interaction_graph(n: int, scopes: Iterable[int]) -> list[int]:
    """For each variable, the others that share a scope with it."""
    graph = [0] * n
    for scope in scopes:
        for v in members(scope):
            graph[v] |= scope
    return [neighbours & ~(1 << v) for v, neighbours in enumerate(graph)]


def min_fill_order(graph: Sequence[int], check: Callable[[], object] = bool) -> list[int]:
    """An order that always eliminates the variable whose neighbours lack the fewest edges. `check` may stop it."""
    graph = list(graph)

    def score(v: int) -> tuple[int, int, int]:
        around = graph[v]
        degree = around.bit_count()
        edges = sum((graph[u] & around).bit_count() for u in members(around)) if degree <= MOST_NEIGHBOURS else 0
        return degree * (degree - 1) - edges, degree, -v

    scores: list[tuple[int, int, int] | None] = list(map(score, range(len(graph))))
    heap = sorted(filter(None, scores))
    order: list[int] = []
    while heap:
        best = heapq.heappop(heap)
        v = -best[2]
        if scores[v] != best:
            continue
        around = graph[v]
        if best[1] == len(graph) - len(order) - 1 and (best[1] > MOST_NEIGHBOURS or not best[0]):
            return order + list(members(around | 1 << v))  # What is left is one clique.
        check()
        scores[v] = None
        order.append(v)
        for u in members(around):
            graph[u] = (graph[u] | around) ^ (1 << u | 1 << v)
        for u in members(around):
            scores[u] = fresh = score(u)
            heapq.heappush(heap, fresh)
    return order


def eliminate(graph: Sequence[int], order: Iterable[int]) -> Iterator[tuple[int, list[int]]]:
    """Each variable of an order with its children: the tops of the earlier subtrees that it touches."""
    top, covered, eliminated = list(range(len(graph))), dict[int, int](), 0
    for v in order:
        children, reached, covered[v] = [], graph[v] & eliminated, 1 << v
        while reached:
            u = reached.bit_length() - 1
            while top[u] != u:
                top[u] = u = top[top[u]]  # Union-find, with path halving.
            top[u] = v
            children.append(u)
            covered[v] |= covered.pop(u)
            reached &= ~covered[v]
        eliminated |= 1 << v
        yield v, children[::-1]


def estimated_size(
    graph: Sequence[int], near: Sequence[int], order: Iterable[int], bound: float, check: Callable[[], object]
) -> float:
    """Roughly the nodes of a circuit on an order's tree, or infinity past a bound or a limit. `check` may stop it.

    A subtree's width is the number of variables in its context, where those with the same neighbours inside count
    once. `near` has only the edges of narrow scopes, which a wide scope would hide.
    """
    subtrees, size = dict[int, tuple[int, int]](), 0.0
    for v, children in eliminate(graph, order):
        inside, context = 1 << v, graph[v]
        for more, around in map(subtrees.pop, children):
            inside, context = inside | more, context | around
        context &= ~inside
        subtrees[v] = inside, context
        if context.bit_count() > MOST_CONTEXT:
            return math.inf
        width = len({(graph[u] & inside, near[u] & inside) for u in members(context)})
        size += GROWTH ** min(width, inside.bit_count(), MOST_WIDTH)
        if size > bound:
            return math.inf
        check()
    return size


def vtree_of_order(names: Sequence[str], graph: Sequence[int], order: Iterable[int]) -> ColumnTree:
    """The vtree in which each variable stands above the earlier ones that it separates."""
    subtrees: dict[int, tuple[int, Any]] = {}  # By the variable on top, each with its context.
    eliminated = 0
    for v, children in eliminate(graph, order):
        nested: Any = names[v]
        context = graph[v]
        if children:
            inner, joined = _join([subtrees.pop(child) for child in children])
            context, nested = context | inner, (nested, joined)
        eliminated |= 1 << v
        subtrees[v] = context & ~eliminated, nested
    return from_nested(_join([subtrees[v] for v in sorted(subtrees)])[1]) if names else Tree(())


def _join(subtrees: list[tuple[int, Any]]) -> tuple[int, Any]:
    """One tree from several, each given as its context and its nested pairs.

    A join costs an element for each assignment of its context, so those with the smallest contexts come first.
    """
    alike: dict[int, list[Any]] = {}
    for context, nested in subtrees:
        alike.setdefault(context, []).append(nested)
    parts = [(context, _balanced_pairs(group)) for context, group in alike.items()]
    parts.sort(key=_context_size)
    while len(parts) > 1:
        _, i, j = min(
            ((parts[i][0] | parts[j][0]).bit_count(), i, j)
            for j in range(min(len(parts), JOIN_WINDOW))
            for i in range(j)
        )
        wider, narrower = parts.pop(j), parts.pop(i)
        insort(parts, (wider[0] | narrower[0], (narrower[1], wider[1])), key=_context_size)
    return parts[0]


def _context_size(subtree: tuple[int, Any]) -> tuple[int, int]:
    return subtree[0].bit_count(), subtree[0]


def _balanced_pairs(subtrees: Sequence[Any]) -> Any:
    """Nested pairs of the least depth."""
    middle = len(subtrees) // 2
    return (_balanced_pairs(subtrees[:middle]), _balanced_pairs(subtrees[middle:])) if middle else subtrees[0]
