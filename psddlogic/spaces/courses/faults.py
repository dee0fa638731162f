"""What is wrong with a catalogue or a degree: courses that nobody can take, and requirements that nobody can meet."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from psddlogic.checking.finding import Finding
from psddlogic.errors import listing, suggestion
from psddlogic.logic.formula import Formula
from psddlogic.spaces.courses.assignment import Assignment, shortage
from psddlogic.spaces.courses.catalogue import Catalogue
from psddlogic.spaces.courses.reach import Reach
from psddlogic.spaces.courses.seasons import SEASONS, seasons_taught

_MOST_SUGGESTIONS = 100  # Each compares a name with all others.


def unlisted(catalogue: Catalogue) -> Iterator[Finding]:
    """The required courses that have no row in a table."""
    users: dict[str, list[str]] = {course: [] for course in catalogue.courses.names if course not in catalogue.taught}
    for course in catalogue.requirements:
        for needed in users.keys() & {str(need.course) for need in catalogue.needs_of(course)}:
            users[needed].append(course)
    for course, own in users.items():
        if own:
            advice = suggestion(course, catalogue.taught) if len(users) <= _MOST_SUGGESTIONS else ""
            message = f"{course} is required by {listing(own)}, but the catalogue lacks it.{advice}"
            yield Finding("unlisted", message, tuple(own), (course,))


def out_of_reach(
    catalogue: Catalogue, requirements: Mapping[str, Formula], courses: Sequence[str], passed: Collection[str] = ()
) -> Iterator[Finding]:
    """Why some of the courses can never be taken, causes before their consequences. No other course is taught."""
    import networkx as nx

    seasons, limit = seasons_taught(catalogue.offered.values()), catalogue.max_credits
    reachable = Reach(catalogue, requirements, courses, seasons, limit, passed).earliest
    if not (dead := [course for course in courses if course not in reachable]):
        return
    in_seasons = Reach(catalogue, requirements, courses, seasons, None, passed).earliest
    at_all = Reach(catalogue, requirements, courses, [None], None, passed).earliest
    graph = nx.DiGraph()
    graph.add_nodes_from(dead)
    for course in dead:
        for need in catalogue.needs_of(course):
            is_alongside = need.strict or need.concurrent
            if need.course not in reachable and not (catalogue.is_passed(need, passed)):
                graph.add_edge(
                    str(need.course),
                    course,
                    when=" in the same term" * need.strict or " by the same term" * is_alongside,
                )
    groups, places = nx.condensation(graph), {name: place for place, name in enumerate(catalogue.courses.names)}
    members = {group: sorted(own, key=places.__getitem__) for group, own in groups.nodes(data="members")}
    for group in nx.lexicographical_topological_sort(groups, key=lambda group: places[members[group][0]]):
        own = members[group]
        lacking = [other for course in own for other in graph.predecessors(course) if other not in own]
        steps = [
            f"{course} needs {other}{graph[other][course]['when']}"
            for course in own
            for other in graph.predecessors(course)
            if other in own
        ]
        first = own[0]
        if first not in dead:
            cause = "the catalogue lacks it"
        elif first in in_seasons and limit is not None and (not lacking or catalogue.credits[first] > limit):
            who = "it has" if catalogue.credits[first] > limit else "courses that must be taken together have"
            cause = f"{who} more than the {limit:g} credits that a term allows"
        elif first in at_all and not lacking:
            together = dict.fromkeys(
                [*own, *(str(n.course) for c in own for n in catalogue.needs_of(c) if n.strict or n.concurrent)]
            )
            times = (
                f"{course} in {' and '.join(s for s in SEASONS if s in catalogue.offered[course])}"
                for course in together
                if course in catalogue.offered
            )
            cause = f"courses that must be taken together are offered apart, {listing(times)}"
        elif steps:
            cause = f"a cycle, in which {listing(steps, 10)}"
        else:
            cause = (
                f"it needs {listing(dict.fromkeys(lacking))}, which nobody can take"
                if lacking
                else "its requirement cannot hold"
            )
        yield Finding("never", f"Nobody can take {listing(own, 10)}: {cause}.", tuple(own), tuple(own))


def unmet(assignment: Assignment, passed: Collection[str], taught: Collection[str]) -> Iterator[Finding]:
    """The requirements of a degree that cannot be met with the courses that can be taken: alone, or else together."""
    conflicts = [[name] for name in assignment.logic if assignment.conflict(passed, taught, [name])]
    for names in filter(None, conflicts or [assignment.conflict(passed, taught)]):
        needs = (need for name in names for need in assignment.needs[name])
        dead = dict.fromkeys(
            str(n.course) for n in needs if n.course not in taught and not assignment.catalogue.is_passed(n, passed)
        )
        message = shortage(names) + f" These cannot be taken: {listing(dead)}." * bool(dead)
        yield Finding("requirement", message, tuple(names), tuple(dead), names[0])
