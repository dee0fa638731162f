"""Structured spaces: constraints whose valid rows are sets, rankings or paths."""

from psddlogic.spaces.orderings import Rankings, rankings
from psddlogic.spaces.paths import Paths, simple_paths
from psddlogic.spaces.sets import Sets, hierarchy, prerequisites, subsets
from psddlogic.spaces.space import Space

__all__ = ["Paths", "Rankings", "Sets", "Space", "hierarchy", "prerequisites", "rankings", "simple_paths", "subsets"]
