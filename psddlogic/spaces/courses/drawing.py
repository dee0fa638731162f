"""The graph of prerequisites, laid out by Graphviz."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import count, pairwise

from psddlogic.columns.parsing import as_text
from psddlogic.errors import TooLargeError
from psddlogic.logic.formula import Gate
from psddlogic.pictures.graphs import DotPicture, digraph, markup
from psddlogic.spaces.courses.catalogue import Catalogue

MOST_COURSES = 3000
_COURSE = {"shape": "box", "style": "rounded,filled", "height": "0.3"}
_JOINT = {"shape": "ellipse", "width": "0.3", "height": "0.22", "margin": "0.02", "fontsize": "9"}
_PASSED, _PLANNED, _OTHER = "#c9e7c5", "#dbe7f5", "white"

_Source = tuple[str, dict[str, str]]  # A node, with the look of an arrow from it.


def draw_courses(
    catalogue: Catalogue,
    courses: Sequence[str],
    passed: Collection[str] = (),
    terms: Mapping[str, Sequence[str]] | None = None,
) -> DotPicture:
    """Some courses, with the arrows among them. Each of any `terms` is a column, after one of passed courses."""
    if len(courses) > MOST_COURSES:
        raise TooLargeError(f"A picture has at most {MOST_COURSES:,} courses, not {len(courses):,}. Draw a degree's.")
    graph, nodes = digraph(), {course: f"c{number}" for number, course in enumerate(courses)}
    graph.graph_attr |= {"rankdir": "LR", "ordering": "", "nodesep": "0.15"}
    graph.edge_attr["color"] = "#666666"
    planned, joints = {course for own in (terms or {}).values() for course in own}, count()
    for course, node in nodes.items():
        colour = _PLANNED if course in planned else _PASSED if course in passed else _OTHER
        graph.node(node, f"<{markup(course)}>", fillcolor=colour, **_COURSE)
    if terms is not None:
        done = [course for course in courses if course not in planned]
        columns = {"Passed": done, **terms} if done else terms
        for number, (term, own) in enumerate(columns.items()):
            with graph.subgraph(graph_attr={"rank": "same"}) as column:
                column.node(f"t{number}", f"<<b>{markup(term)}</b>>", shape="plain")
                for course in own:
                    column.node(nodes[course])
        for first, second in pairwise(range(len(columns))):
            graph.edge(f"t{first}", f"t{second}", style="invis", minlen="2", weight="100")

    def sources(position: int, gate: Gate, args: list[list[_Source]]) -> list[_Source]:
        """The nodes that must all hold for a part of a requirement."""
        if catalogue.is_need(gate) and (need := catalogue.needs[gate.data]).course in nodes:
            look = {"style": "dotted" if need.strict else "dashed"} if need.concurrent or need.strict else {}
            grade = {} if need.grade is None else {"label": f"<{markup(as_text(need.grade))}>"}
            return [(nodes[str(need.course)], look | grade)]
        if gate.op == "var" and gate.data in catalogue.conditions and terms is None:
            graph.node(node := f"j{next(joints)}", f"<<i>{markup(catalogue.conditions[gate.data])}</i>>", shape="plain")
            return [(node, {})]
        parts = [part for part in args if part]
        if gate.op in ("and", "add", "multiply", "indicator") or not parts or (gate.op == "or" and len(parts) == 1):
            return [source for part in parts for source in part]
        if gate.op == "relation":
            return [joint("credits", parts[0])]
        word = f"{gate.data[0]} of" if gate.op == "count" and gate.data[1] >= len(args) else gate.op
        return [joint(word, [part[0] if len(part) == 1 else joint("and", part) for part in parts])]

    def joint(word: str, inputs: list[_Source]) -> _Source:
        graph.node(node := f"j{next(joints)}", word, **_JOINT)
        for source, look in inputs:
            graph.edge(source, node, arrowhead="none", **look)
        return node, {}

    for course in courses:
        if course in catalogue.requirements and (terms is None or course in planned):
            for source, look in catalogue.requirements[course].fold(sources)[-1]:
                graph.edge(source, nodes[course], **look, **({"minlen": "0"} if "style" in look and terms else {}))
    return DotPicture._of(_source=graph.source)
