"""Vtrees and circuits, laid out by Graphviz. Of a large one, the top is drawn and the rest is summarised."""

from __future__ import annotations

import heapq
import html
from collections import deque
from collections.abc import Sequence

import graphviz
import numpy as np

from psddlogic.circuits.literals import bit_of, truth_of
from psddlogic.circuits.queries.likelihood import node_probabilities
from psddlogic.errors import MissingDependencyError
from psddlogic.logic.schema import Schema
from psddlogic.models.components import Component
from psddlogic.pictures.picture import Picture, label
from psddlogic.vtrees.tree import ColumnTree

# These trade detail for a picture that can be read on one screen.
MAX_VTREE_NODES = 120
WHOLE_CIRCUIT = 200  # The most elements of a circuit that is drawn whole. A larger one is summarised.
SUMMARY_ELEMENTS = 40  # About how many elements a summary shows.
SUMMARY_BRANCHES = 4  # The most elements of one node, and the most components of a mixture, in a summary.

_FONT = {"fontname": "Helvetica", "fontsize": "11"}
_INNER_NODE = {"shape": "circle", "width": "0.22", "label": "", "style": "filled", "fillcolor": "#dbe7f5"}
_ELIDED = {"shape": "box", "style": "dashed,rounded", "color": "#777777", "fontcolor": "#555555", "height": "0.3"}


class DotPicture(Picture):
    """A picture in the DOT language, which it can also be saved in."""

    _source: str
    _formats = (*Picture._formats, "dot")

    def _render(self, kind: str) -> bytes:
        if kind == "dot":
            return self._source.encode()
        try:
            return bytes(graphviz.pipe("dot", kind, self._source.encode(), quiet=True))
        except graphviz.ExecutableNotFound:
            raise MissingDependencyError(
                "Drawing a graph needs the program dot. Install Graphviz (apt install graphviz, or "
                "brew install graphviz), or save the picture as a .dot file."
            ) from None


def draw_vtree(vtree: ColumnTree) -> DotPicture:
    """The vtree, from the root down as far as there is room."""
    graph, pending, room = digraph(), deque([vtree.root] if vtree.nodes else []), MAX_VTREE_NODES
    while pending:
        v = pending.popleft()
        if (name := vtree.nodes[v]) is not None:
            graph.node(str(v), f"<{markup(name)}>", shape="plain")
        elif room <= 0:
            names = vtree.below(v)
            graph.node(str(v), f"<{markup(names[0])} and {len(names) - 1:,} more>", **_ELIDED)
        else:
            room -= 2
            graph.node(str(v), **_INNER_NODE)
            for child in vtree.left[v], vtree.right[v]:
                graph.edge(str(v), str(child), arrowhead="none")
                pending.append(child)
    return DotPicture._of(_source=graph.source)


def draw_circuit(components: Sequence[Component], schema: Schema, caption: str) -> DotPicture:
    """The circuit in the usual notation: a circle for a decision node, and a pair of boxes for an element."""
    graph = digraph()
    whole = sum(component.circuit.n_elements for component in components) <= WHOLE_CIRCUIT
    if not whole:
        graph.attr(label=f"<{caption}<br/>Only the most probable branches from the top are drawn.>", labelloc="t")
    shown = sorted(components, key=lambda component: -component.log_weight)[: None if whole else SUMMARY_BRANCHES]
    for index, component in enumerate(shown):
        room = WHOLE_CIRCUIT if whole else SUMMARY_ELEMENTS // len(shown)
        root = _CircuitDrawer(graph, component, schema, f"c{index}", whole).draw(room)
        if len(components) > 1:
            graph.node("mixture", "mixture", shape="plain")
            graph.edge("mixture", root, _probability_text(np.exp(component.log_weight)))
    return DotPicture._of(_source=graph.source)


class _CircuitDrawer:
    """Adds one component to a graph. `prefix` keeps its nodes' names apart from those of other components."""

    def __init__(self, graph: graphviz.Digraph, component: Component, schema: Schema, prefix: str, whole: bool) -> None:
        self._graph, self._circuit, self._theta = graph, component.circuit, np.exp(component.log_theta)
        self._reach = node_probabilities(component.circuit, component.log_theta)
        self._schema, self._prefix, self._branches = schema, prefix, None if whole else SUMMARY_BRANCHES

    def draw(self, room: int) -> str:
        """Draw up to about `room` elements, starting with the nodes that most rows reach. Returns the root's name."""
        circuit, root = self._circuit, self._circuit.root
        if (text := self._leaf_text(root)) is not None:
            self._graph.node(self._name(root), f"<{text}>", shape="box")
            return self._name(root)
        pending, seen = [(0.0, root)], {root}
        while pending:
            node = heapq.heappop(pending)[1]
            elements = np.arange(circuit.start[node], circuit.start[node + 1])
            if room <= 0:
                self._graph.node(self._name(node), f"{self._reach[node]:.1%} of rows", **_ELIDED)
                continue
            self._graph.node(self._name(node), **_INNER_NODE)
            kept = np.sort(elements[np.argsort(-self._theta[elements], kind="stable")[: self._branches]])
            room -= len(kept)
            for child in {child for e in kept for child in self._element(node, e)} - seen:
                seen.add(child)
                heapq.heappush(pending, (-self._reach[child], child))
            if len(kept) < len(elements):
                rest = self._theta[np.setdiff1d(elements, kept)]
                self._graph.node(f"{self._name(node)}rest", f"{len(rest):,} more", **_ELIDED)
                self._graph.edge(self._name(node), f"{self._name(node)}rest", _probability_text(rest.sum()))
        return self._name(root)

    def _element(self, node: int, e: int) -> list[int]:
        """Draw an element, and return the decision nodes that it points to."""
        name, cells, below = f"{self._prefix}e{e}", [], []
        for port, child in ("p", int(self._circuit.prime[e])), ("s", int(self._circuit.sub[e])):
            text = self._leaf_text(child)
            cells.append(f'<td port="{port}" width="22">{text or " "}</td>')
            if text is None:
                self._graph.edge(f"{name}:{port}:c", self._name(child), tailclip="false", dir="both", arrowtail="dot")
                below.append(child)
        table = f'<table border="0" cellborder="1" cellspacing="0" cellpadding="4"><tr>{"".join(cells)}</tr></table>'
        self._graph.node(name, f"<{table}>", shape="plain")
        self._graph.edge(self._name(node), name, _probability_text(self._theta[e]))
        return below

    def _leaf_text(self, node: int) -> str | None:
        """A literal, or a terminal with its probability. None for a decision node."""
        circuit = self._circuit
        if not circuit.n_bits:
            return "true"
        if node < circuit.unit:
            return ("" if truth_of(node) else "¬") + markup(self._schema.labels[bit_of(node)])
        elements = range(circuit.start[node], circuit.start[node + 1])
        if circuit.sub[elements[0]] != circuit.unit:
            return None
        e = max(elements, key=lambda e: int(circuit.prime[e]))
        return f"{self._leaf_text(int(circuit.prime[e]))}:{_probability_text(self._theta[e])}"

    def _name(self, node: int) -> str:
        return f"{self._prefix}n{node}"


def digraph() -> graphviz.Digraph:
    """An empty graph in the style of all pictures."""
    return graphviz.Digraph(
        "psddlogic",
        graph_attr={"ordering": "out", "ranksep": "0.3", "nodesep": "0.25", "pad": "0.15", **_FONT},
        node_attr=_FONT,
        edge_attr={**_FONT, "fontcolor": "#1f5fa8", "arrowsize": "0.6"},
    )


def markup(name: str) -> str:
    """Users' text for an HTML-like label, in which Graphviz reads both markup and backslashes."""
    return html.escape(label(name)).replace("\\", "\\\\")


def _probability_text(probability: float) -> str:
    return f" {probability:.3g}"
