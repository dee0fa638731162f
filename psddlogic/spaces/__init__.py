"""Structured spaces: constraints whose valid rows are enrolments, sets, rankings or paths."""

from psddlogic.spaces.courses.degree import Degree
from psddlogic.spaces.courses.needs import Needs
from psddlogic.spaces.courses.space import Enrolments, enrolments
from psddlogic.spaces.orderings import Rankings, rankings
from psddlogic.spaces.paths import Paths, simple_paths
from psddlogic.spaces.sets import Sets, hierarchy, prerequisites, subsets
from psddlogic.spaces.space import Space

__all__ = [
    "Degree",
    "Enrolments",
    "Needs",
    "Paths",
    "Rankings",
    "Sets",
    "Space",
    "enrolments",
    "hierarchy",
    "prerequisites",
    "rankings",
    "simple_paths",
    "subsets",
]
