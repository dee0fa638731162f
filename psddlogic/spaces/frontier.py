"""The circuit of a graph's simple paths, by frontier-based search (Knuth's Simpath).

Edges are decided one at a time. The frontier is the nodes that have both decided and undecided edges, and later
decisions depend only on how the pieces of path chosen so far pair those nodes up. That pairing is a state. An imaginary
edge from the target to the source is the first piece, so that a path is a single cycle.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from itertools import accumulate, count
from typing import Any, NamedTuple

import networkx as nx

from psddlogic.circuits.builder import CircuitBuilder
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.literals import literal_of
from psddlogic.compiler.budget import Budget, Clock
from psddlogic.vtrees.shapes import right_linear

# Each node on the frontier has a slot, which is a position in the state. It holds UNTOUCHED if no chosen edge meets
# the node, and PASSED if two do. The end of a piece holds END + 2 * (the other end's slot), plus one if the graph
# is directed and the piece points to this end.
UNTOUCHED, PASSED, END = 0, 1, 2
State = tuple[int, ...]
FINISHED: State = ()
DEAD = -1  # In place of the number of a state or a node, where no path can be completed.
BYTES_PER_STATE = 1_000  # A rough allowance, which includes the gates that the state later becomes in a formula.

Edge = tuple[int, int]


class EdgeSlots(NamedTuple):
    """The slots of an edge's nodes, and those that leave the frontier after it."""

    u: int
    v: int
    leaving: list[int]


def path_circuit(graph: Any, edges: Sequence[Edge], source: int, target: int, budget: Budget) -> Circuit:
    """The canonical circuit of the paths, on a right-linear tree, where bit `e` says that `edges[e]` is used."""
    order = _edge_order(graph, edges, source, target)
    steps = _steps([edges[e] for e in order], source, target)
    levels = _search(steps, graph.is_directed(), budget)
    useless = sorted(set(range(len(edges))).difference(order))
    return _reduce([*useless, *order], [[(0, DEAD)]] * len(useless) + levels)


def _edge_order(graph: Any, edges: Sequence[Edge], source: int, target: int) -> list[int]:
    """The edges that a path might use, in the order that keeps the frontier narrowest among a few."""
    # An edge is on a simple path only if it shares a biconnected component with the imaginary edge.
    reached = (nx.descendants(graph, source) & nx.ancestors(graph, target)) | {source, target}
    closed = nx.Graph([*(edge for edge in edges if reached.issuperset(edge)), (source, target)])
    block = next(nodes for nodes in nx.biconnected_components(closed) if {source, target} <= nodes)
    useful = [e for e, edge in enumerate(edges) if block.issuperset(edge)]
    core = nx.Graph([edges[e] for e in useful])

    def by_nodes(nodes: Sequence[int]) -> list[int]:
        rank = {node: position for position, node in enumerate(nodes)}
        return sorted(useful, key=lambda e: sorted((rank[node] for node in edges[e]), reverse=True))

    def cost(order: list[int]) -> int:
        changes = [0] * (len(order) + 1)
        for first, last in _lifetimes([edges[e] for e in order], source, target).values():
            changes[first] += 1
            changes[last] -= 1
        # Each slot is untouched, passed or an end, so this estimates the number of states.
        return sum(3**width for width in accumulate(changes))

    remote = list(nx.bfs_tree(core, source))[-1]
    orders = [sorted(core)]
    for start in source, target, remote:
        orders += [list(nx.bfs_tree(core, start)), list(_greedy_order(core, start))]
    return min(map(by_nodes, orders), key=cost)


def _greedy_order(graph: Any, start: int) -> Iterator[int]:
    """The nodes, always taking next the neighbour that adds the fewest edges to the cut."""
    gain, ticks = dict(graph.degree), count()
    heap = [(gain[start], next(ticks), start)]
    while heap:
        _, _, node = heapq.heappop(heap)
        if gain.pop(node, None) is not None:
            yield node
            for neighbour in (other for other in graph[node] if other in gain):
                gain[neighbour] -= 2
                heapq.heappush(heap, (gain[neighbour], next(ticks), neighbour))


def _lifetimes(edges: Sequence[Edge], source: int, target: int) -> dict[int, list[int]]:
    """For each node, the first and the last step at which it is on the frontier."""
    lifetimes = {source: [0, 0], target: [0, 0]}
    for position, edge in enumerate(edges):
        for node in edge:
            lifetimes.setdefault(node, [position, position])[1] = position
    return lifetimes


def _steps(edges: Sequence[Edge], source: int, target: int) -> list[EdgeSlots]:
    """The edges in terms of slots, which are reused. The source starts in slot 0 and the target in slot 1."""
    lifetimes = _lifetimes(edges, source, target)
    slots, free, steps = {source: 0, target: 1}, list[int](), []
    for position, edge in enumerate(edges):
        for node in edge:
            if node not in slots:
                slots[node] = free.pop() if free else len(slots)
        u, v = slots[edge[0]], slots[edge[1]]
        steps.append(EdgeSlots(u, v, [slots.pop(node) for node in edge if lifetimes[node][1] == position]))
        free += steps[-1].leaving
    return steps


def _search(steps: Sequence[EdgeSlots], directed: bool, budget: Budget) -> list[list[tuple[int, int]]]:
    """For each step and state, the next states without the edge and with it."""
    width = 1 + max(1, *(max(step.u, step.v) for step in steps))
    states = {(END + 2 + directed, END, *[UNTOUCHED] * (width - 2)): 0}
    levels, total, clock = [], 0, Clock(budget)
    for u, v, leaving in steps:
        following: dict[State, int] = {}
        level = []
        for state in states:
            without = _enter(list(state), leaving, following)
            level.append((without, _enter(_take(state, u, v, directed), leaving, following)))
        levels.append(level)
        states, total = following, total + len(following)
        if total * (BYTES_PER_STATE + 8 * width) > budget.memory:
            raise budget._exceeded("memory")
        clock.check()
    return levels


def _take(state: State, u: int, v: int, directed: bool) -> list[int] | None:
    """The state once an edge is used, or None if it cannot be."""
    if not state or PASSED in (state[u], state[v]):
        return None
    at_u, at_v = state[u], state[v]
    if directed and ((at_u and not at_u % 2) or at_v % 2):
        return None
    back, front = (at_u - END) // 2 if at_u else u, (at_v - END) // 2 if at_v else v
    slots = list(state)
    slots[u] = slots[v] = PASSED
    if back == v:  # The piece becomes a cycle, which is a whole path if no other piece is left.
        return list(FINISHED) if max(slots) < END else None
    slots[back], slots[front] = END + 2 * front, END + 2 * back + directed
    return slots


def _enter(slots: list[int] | None, leaving: list[int], states: dict[State, int]) -> int:
    """The number of a state once some nodes have left the frontier, or DEAD if one was the end of a piece."""
    if slots is None:
        return DEAD
    if slots:
        for slot in leaving:
            if slots[slot] >= END:
                return DEAD
            slots[slot] = UNTOUCHED
    return states.setdefault(tuple(slots), len(states))


def _reduce(bits: list[int], levels: list[list[tuple[int, int]]]) -> Circuit:
    """The circuit of the search, without the states that cannot finish and with equal ones merged."""
    builder = CircuitBuilder(right_linear(bits))
    nodes = [builder.unit, DEAD]  # For each state of the level below. Only the finished state outlives the last edge.
    for bit, level in zip(reversed(bits), reversed(levels), strict=True):
        sums = [
            tuple((literal_of(bit, value), nodes[state]) for value, state in enumerate(pair) if nodes[state] != DEAD)
            for pair in level
        ]
        numbers: dict[tuple[Edge, ...], int] = {(): DEAD}
        for elements in sorted(set(sums) - {()}):
            if bit == bits[-1] and len(bits) > 1:  # The other edges force the last one, so its node is a literal.
                numbers[elements] = elements[0][0]
            else:
                numbers[elements] = builder.add(list(elements))
        nodes = [*map(numbers.__getitem__, sums), DEAD]
    return builder.circuit()
