"""The cheapest set of columns that has a member of each of some sets. All sets are masks."""

from __future__ import annotations

from functools import lru_cache, reduce
from operator import and_, or_

from psddlogic.checking.grouping import members

_MOST_KEPT = 1 << 12  # Questions whose answer is remembered.


@lru_cache(_MOST_KEPT)
def hitting_set(conflicts: frozenset[int], costs: tuple[float, ...]) -> int | None:
    """The cheapest set, or None if a conflict is empty. Costs are whole numbers."""
    if 0 in conflicts:
        return None
    columns = list(members(reduce(or_, conflicts, 0)))
    if not columns:
        return 0
    shared = min(members(reduce(and_, conflicts)), key=costs.__getitem__, default=None)
    if shared is not None and costs[shared] <= 2 * min(map(costs.__getitem__, columns)):  # No two are cheaper.
        return 1 << shared
    from pysat.examples.rc2 import RC2
    from pysat.formula import WCNF

    formula = WCNF()
    formula.extend([[column + 1 for column in members(cells)] for cells in sorted(conflicts)])
    for column in columns:
        formula.append([-column - 1], weight=int(costs[column]))
    with RC2(formula) as solver:
        # Told to expect an interrupt, PySAT leaves Python's own handler of Ctrl-C in place.
        true = set(solver.compute(expect_interrupt=True))
    return sum(1 << column for column in columns if column + 1 in true)
