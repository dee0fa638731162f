"""Which answers of a form decide whether other questions are skipped."""

from __future__ import annotations

from itertools import product

from psddlogic.logic.formula import Formula
from psddlogic.logic.rule_set import RuleSet


def skipping_levels(rules: RuleSet) -> list[int]:
    """For each column, the length of the longest chain in which it skips a question, which skips another, and so on.

    In a rule, a column whose value counts skips one that is only in blank(). One that is both lies between them.
    """
    edges: list[tuple[str, str]] = []
    for formula in rules.binding.values() if any(column.blank for column in rules.schema.columns) else ():
        blank = {atom.column for atom in formula.atoms() if atom.op == "blank"}.difference(formula.required())
        valued = set(Formula(tuple(gate for gate in formula.gates if gate.op != "blank")).columns())
        edges += [*product(valued - blank, blank), *product(valued & blank, blank - valued)]
    if not edges:
        return [0] * len(rules.schema.columns)
    import networkx as nx

    graph = nx.DiGraph(edges)
    graph.add_nodes_from(rules.schema.names)
    cycles, levels = nx.condensation(graph), dict[int, int]()
    for cycle in reversed(list(nx.topological_sort(cycles))):
        levels[cycle] = max((levels[other] + 1 for other in cycles.successors(cycle)), default=0)
    return [levels[cycles.graph["mapping"][name]] for name in rules.schema.names]
