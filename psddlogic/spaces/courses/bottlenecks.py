"""How many courses each one blocks, and how soon it can be taken."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from psddlogic.compiler.budget import Budget
from psddlogic.spaces.courses.assignment import further
from psddlogic.spaces.courses.catalogue import Catalogue
from psddlogic.spaces.courses.needs import Needs
from psddlogic.spaces.courses.planning import Planner
from psddlogic.spaces.courses.reach import Reach, constant, variable
from psddlogic.spaces.courses.seasons import seasons_taught

if TYPE_CHECKING:
    import pandas as pd


def bottlenecks(catalogue: Catalogue, budget: Budget) -> pd.DataFrame:
    """The frame of `Enrolments.bottlenecks`."""
    import pandas as pd

    courses, seasons = list(catalogue.taught), seasons_taught(catalogue.offered.values())
    reach = Reach(catalogue, catalogue.unwaived, courses, seasons, catalogue.max_credits, omits=True)
    blocks, every_case = np.zeros(len(courses), np.int64), (1 << len(courses)) - 1
    for place, course in enumerate(courses):
        if course in reach.earliest:
            lost = (every_case & ~(reach.cases[course] >> 1) & ~(1 << place)).to_bytes(len(courses) // 8 + 1, "little")
            blocks += np.unpackbits(np.frombuffer(lost, np.uint8), count=len(courses), bitorder="little")
    earliest = [_earliest(catalogue, reach, course, seasons, budget) for course in courses]
    frame = pd.DataFrame({"blocks": blocks, "earliest": pd.array(earliest, "Int64")}, catalogue.index(courses))
    return frame.sort_values("blocks", ascending=False, kind="stable")


def _earliest(catalogue: Catalogue, reach: Reach, course: str, seasons: Sequence[str], budget: Budget) -> int | None:
    """A course's first term. It takes a plan only if all that leads to it would overload some term."""
    first = reach.earliest.get(course)
    if first is None or catalogue.max_credits is None:
        return first
    loads = Counter[int]()
    for other in catalogue.leading_to([Needs(course)]):
        loads[reach.earliest.get(other, first + 1)] += catalogue.credits[other]  # type: ignore[assignment]
    if all(loads[term] <= catalogue.max_credits for term in range(1, first + 1)):
        return first
    planner = Planner(catalogue, catalogue.unwaived, [Needs(course)], (), seasons, budget)
    plan = planner.shortest(lambda taught: [variable(further(course)) if course in taught else constant(False)], {})
    return (plan and plan[course]) or None
