"""The space of simple paths, with a variable for each edge."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any

from psddlogic.arrays import Bits
from psddlogic.compiler.budget import Budget, as_budget
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.compiler.decompile import formula_of
from psddlogic.errors import ArgumentError, DataError, UnsatisfiableError
from psddlogic.logic.formula import Formula
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.spaces.space import Items, Space, distinct, exactly


class Paths(Space):
    """Paths from a source to a target, from `simple_paths`.

    The variable `u--v`, or `u->v` if directed, says that an edge is used. `encode` takes sequences of nodes, and
    `decode` gives them as lists.
    """

    _nodes: Items
    _ends: tuple[int, int]
    _edges: list[tuple[int, int]]
    _steps: dict[tuple[int, int], int]  # The variable of each move from a node to a neighbour.

    def variable(self, u: Hashable, v: Hashable) -> str:
        """The name of the variable which says that the edge from `u` to `v` is used.

        Args:
            u: The node that the edge leaves.
            v: The node that it enters. In an undirected graph the order does not matter.

        Returns:
            The name, which can be a key in a dict of values.

        Raises:
            DataError: There is no such edge.

        Example:
            >>> import networkx as nx
            >>> from psddlogic.spaces import simple_paths
            >>> routes = simple_paths(nx.cycle_graph(4), 0, 2)
            >>> routes.variable(1, 0)
            '0--1'
        """
        return self._object_variables[self._step(self._nodes.number(u), self._nodes.number(v))]

    def visits(self, node: Hashable) -> Any:
        """The event that the path includes a node.

        Args:
            node: A node of the graph.

        Returns:
            A SymPy formula, for use as an event or a rule.

        Raises:
            DataError: The node is unknown.

        Example:
            >>> import networkx as nx
            >>> from psddlogic.spaces import simple_paths
            >>> routes = simple_paths(nx.cycle_graph(4), 0, 2)
            >>> routes.decode(list((routes & routes.visits(3)).models()))
            [[0, 3, 2]]
        """
        import sympy

        number = self._nodes.number(node)
        return sympy.Or(
            *(sympy.Symbol(self._object_variables[e]) for e, edge in enumerate(self._edges) if number in edge)
        )

    def _step(self, u: int, v: int) -> int:
        if (u, v) not in self._steps:
            raise DataError(f"There is no edge from {self._nodes.values[u]!r} to {self._nodes.values[v]!r}.")
        return self._steps[u, v]

    def _write(self, obj: Any, bits: Bits) -> None:
        path = [self._nodes.number(node) for node in obj]
        if not path or (path[0], path[-1]) != self._ends:
            source, target = (self._nodes.values[end] for end in self._ends)
            raise DataError(f"A path lists its nodes, from {source!r} to {target!r}.")
        if len(set(path)) < len(path):
            raise DataError("A simple path visits no node twice.")
        bits[[self._step(u, v) for u, v in pairwise(path)]] = 1

    def _read(self, bits: Bits) -> list[Any]:
        used, onward = self._ones(bits), dict[int, list[int]]()
        for u, v in map(self._edges.__getitem__, used):
            onward.setdefault(u, []).append(v)
            onward.setdefault(v, []).append(u)
        path = [self._ends[0]]
        while ahead := [v for v in onward.pop(path[-1], ()) if v in onward]:
            path.append(ahead[0])
        if path[-1] != self._ends[1] or {self._steps.get(step) for step in pairwise(path)} != set(used):
            raise DataError("Its edges are not one simple path. check names the rules that it breaks.")
        return [self._nodes.values[node] for node in path]


def simple_paths(graph: Any, source: Hashable, target: Hashable, *, budget: Budget | None = None) -> Paths:
    """The paths between two nodes that visit no node twice.

    The circuit is built at once. Its size grows with the graph's width, not with its number of paths.

    Args:
        graph: A NetworkX `Graph` or `DiGraph`. Loops are ignored.
        source: The first node of every path.
        target: The last node of every path.
        budget: The time and memory that one compilation may take.

    Returns:
        A space of `Paths`.

    Raises:
        ArgumentError: The graph is of another type, or the ends are not two of its nodes.
        UnsatisfiableError: No path joins the ends.
        BudgetError: The circuit cannot be built within the budget.

    Example:
        >>> import networkx as nx
        >>> from psddlogic.spaces import simple_paths
        >>> simple_paths(nx.grid_2d_graph(3, 3), (0, 0), (2, 2)).count()
        12
    """
    import networkx as nx

    from psddlogic.spaces.frontier import path_circuit

    if not isinstance(graph, nx.Graph) or graph.is_multigraph():
        raise ArgumentError(f"Expected a networkx.Graph or networkx.DiGraph, not {type(graph).__name__}.")
    nodes, directed = Items(graph, "node"), graph.is_directed()
    try:
        ends = nodes.number(source), nodes.number(target)
    except DataError as error:
        raise ArgumentError(str(error)) from None
    if ends[0] == ends[1]:
        raise ArgumentError(f"The source and the target must differ, but both are {source!r}.")
    edges = [(nodes.number(u), nodes.number(v)) for u, v in graph.edges if u != v]
    plain = (nx.DiGraph if directed else nx.Graph)(edges)
    plain.add_nodes_from(ends)
    if not nx.has_path(plain, *ends):
        raise UnsatisfiableError(f"There is no path from {source!r} to {target!r}.")
    names = distinct(("->" if directed else "--").join(nodes.names[node] for node in edge) for edge in edges)
    circuit = path_circuit(plain, edges, *ends, as_budget(budget))
    rules = _degree_rules(nodes, edges, names, ends, directed)
    if not (nx.is_directed_acyclic_graph(plain) if directed else nx.is_forest(plain)):
        # The rules on degrees also allow cycles apart from the path. No short formula forbids those, so the circuit
        # serves as one. The other rules are its premise, so that it is not blamed for a row that breaks them.
        rules["no separate cycle"] = Formula.of(
            "implies", Formula.of("and", *rules.values()), formula_of(circuit, names)
        )
    compiled = CompiledRules.of_circuit(RuleSet(rules, Schema.boolean(names)), as_budget(budget), circuit)
    steps = {step: e for e, edge in enumerate(edges) for step in ([edge] if directed else [edge, edge[::-1]])}
    return Paths._of(_compiled=compiled, _nodes=nodes, _ends=ends, _edges=edges, _object_variables=names, _steps=steps)


def _degree_rules(
    nodes: Items, edges: Sequence[tuple[int, int]], names: Sequence[str], ends: tuple[int, int], directed: bool
) -> dict[str, Formula]:
    """For each node that has edges, the rule on how many of them a path uses."""
    sides: dict[int, tuple[list[str], list[str]]] = {}  # The edges that leave each node, and those that enter it.
    for edge, name in zip(edges, names, strict=True):
        for side, node in enumerate(edge):
            sides.setdefault(node, ([], []))[side].append(name)
    rules = {}
    for node, (leaving, entering) in sorted(sides.items()):
        if node == ends[0]:
            verb, degrees = "start at", [(1, 0)]
        elif node == ends[1]:
            verb, degrees = "end at", [(0, 1)]
        else:
            verb, degrees = "pass through or avoid", [(0, 0), (1, 1)]
        cases = [
            Formula.of("and", exactly(out, leaving), exactly(into, entering))
            if directed
            else exactly(out + into, leaving + entering)
            for out, into in degrees
        ]
        rules[f"{verb} {nodes.names[node]}"] = cases[0] if len(cases) == 1 else Formula.of("or", *cases)
    return rules
