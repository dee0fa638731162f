"""A model's circuit as a NetworkX graph."""

from __future__ import annotations

from typing import Any

import networkx as nx
import numpy as np

from psddlogic.circuits.builder import CircuitBuilder
from psddlogic.logic.events import literal_texts
from psddlogic.models.distribution import Distribution


def to_networkx(model: Distribution) -> nx.DiGraph[Any]:
    """The graph, whose nodes have a `kind`: mixture, decision, element, terminal or literal."""
    model.require_listable("The graph")
    graph = nx.DiGraph()
    texts = [*literal_texts(model.schema), "true"]  # The last is all that no variables leave.
    for index, (circuit, log_theta, log_weight) in enumerate(model.components):
        diagram, theta, suffix = CircuitBuilder.of(circuit), np.exp(log_theta).tolist(), f" of {index}" * (index > 0)
        for node in range(circuit.unit + 1, circuit.n_nodes):
            name, elements = f"node {node}{suffix}", list(enumerate(diagram.elements[node], circuit.start[node]))
            if not diagram.is_decision(node):
                e, (literal, _) = max(elements, key=lambda element: element[1])
                graph.add_node(name, kind="terminal", label=texts[literal], probability=theta[e])
                continue
            graph.add_node(name, kind="decision")
            for e, children in elements:
                element = f"element {e}{suffix}"
                graph.add_node(element, kind="element")
                graph.add_edge(name, element, probability=theta[e])
                for role, child in zip(("prime", "sub"), children, strict=True):
                    # A literal is drawn where it is used, so a tree stays a tree.
                    target = f"node {child}{suffix}" if child > circuit.unit else f"{role} of {element}"
                    graph.add_edge(element, target, role=role)
                    if child < circuit.unit:
                        graph.add_node(target, kind="literal", label=texts[child])
        graph.graph["root"] = f"node {circuit.root}{suffix}"
        if len(model.components) > 1:
            graph.add_node("mixture", kind="mixture")
            graph.add_edge("mixture", graph.graph["root"], probability=float(np.exp(log_weight)))
            graph.graph["root"] = "mixture"
    return graph
