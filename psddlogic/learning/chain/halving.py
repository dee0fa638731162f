"""The ranges of codes that come from halving a column again and again. They are the nodes of its part of the vtree."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from psddlogic.arrays import Offsets


class Halving(NamedTuple):
    """Ranges from `low` up to `high`, in postfix order. `left`, `right` and `parent` are -1 where there is none."""

    low: Offsets
    high: Offsets
    left: Offsets
    right: Offsets
    parent: Offsets


@cache
def halving(n_codes: int) -> Halving:
    """The ranges of a column with so many codes."""
    nodes: list[list[int]] = []

    def add(low: int, high: int) -> int:
        middle = (low + high) // 2
        halves = (add(low, middle), add(middle, high)) if middle > low else (-1, -1)
        for half in halves if middle > low else ():
            nodes[half][-1] = len(nodes)
        nodes.append([low, high, *halves, -1])
        return len(nodes) - 1

    add(0, n_codes)
    return Halving(*np.array(nodes).T)
