"""Which cells to blame in rows that break rules."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Flags, Floats, Indices, Offsets
from psddlogic.checking.verdicts import RowChecker
from psddlogic.circuits.queries.maximisation import cheapest
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.models.distribution import Distribution
from psddlogic.models.tied.training import rules_broken
from psddlogic.tables.memory import FrameBatch
from psddlogic.tables.row_values import RowValues
from psddlogic.tables.table import Batch


def breaks(rules: CompiledRules, batch: Batch) -> Flags:
    """The rows that no completion makes valid."""
    return RowChecker(rules.as_written, blames=False).impossible(batch)


def batch_of(names: Sequence[str], cells: NDArray[np.object_], emptied: Flags) -> Batch:
    """Some rows, given with a line for each column, with some cells emptied."""
    import pandas as pd

    return FrameBatch(pd.DataFrame(np.where(emptied, np.array(None), cells).T, columns=list(names), dtype=object))


def broken(rules: CompiledRules, batch: Batch) -> list[dict[str, list[int]]]:
    """For each row of a batch, the rules that it breaks, each with the positions of its columns."""
    found: list[dict[str, list[int]]] = [{} for _ in range(batch.n)]
    formulas = rules.as_written.rules.formulas
    if formulas and len(rows := np.flatnonzero(breaks(rules, batch))):
        for row, names in zip(rows.tolist(), rules_broken(rules, batch, rows), strict=True):
            found[row] = {name: batch.find(list(formulas[name].columns())) for name in names if name in formulas}
    return found


def impossible_cells(model: Distribution, states: Indices) -> Flags:
    """The fewest cells whose change gives each row a positive probability. Ties go to the most probable row."""
    schema, (circuit, log_theta, _) = model.schema, model.components[0]
    costs = np.zeros(schema.n_literals)
    for index in range(len(states)):
        costs[schema.state_literals(index)] = 1
    targets, _ = cheapest(circuit, log_theta, RowValues(list(states), {}).rows(schema), costs)
    return np.asarray((states >= 0) & (states != [schema.unpack(targets, index) for index in range(len(states))]))


def offending_cells(
    rules: CompiledRules, names: Sequence[str], cells: NDArray[np.object_], missing: Flags, scores: Floats
) -> tuple[Flags, Flags]:
    """For rules that a circuit does not hold: the cells to blame, and all those whose change alone would do.

    The one of those with the highest score is blamed. Failing that, all cells of the broken rules are emptied, and put
    back, lowest score first, wherever the row stays possible.
    """
    blamed, enough = np.zeros_like(missing), np.zeros_like(missing)
    for row, found in enumerate(broken(rules, batch_of(names, cells, missing))):
        blamed[[column for columns in found.values() for column in columns], row] = True
    blamed &= ~missing
    counts = blamed.sum(axis=0)

    def turns(*keys: NDArray[np.generic]) -> list[tuple[Offsets, Offsets]]:
        """Each row's first suspect in some order, then its second and so on, as columns and rows."""
        order = np.lexsort((*keys, ~blamed), axis=0)
        return [(order[turn, counts > turn], np.flatnonzero(counts > turn)) for turn in range(counts.max(initial=0))]

    for columns, rows in turns():
        emptied = missing[:, rows]
        emptied[columns, np.arange(len(rows))] = True
        enough[columns, rows] = ~breaks(rules, batch_of(names, cells[:, rows], emptied))
    for columns, rows in turns(scores, enough):
        blamed[columns, rows] = False
        blamed[columns, rows] = breaks(rules, batch_of(names, cells[:, rows], (missing | blamed)[:, rows]))
    return blamed, enough
