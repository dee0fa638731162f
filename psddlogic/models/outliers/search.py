"""A table's most suspicious cells, worst first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from psddlogic.arrays import UNKNOWN, Flags, Floats, Indices
from psddlogic.checking.reports.output import LineNumbers
from psddlogic.columns.density import log_within
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import ArgumentError, listing
from psddlogic.models.distribution import Distribution
from psddlogic.models.outliers.faults import impossible_cells, offending_cells
from psddlogic.models.outliers.reasons import Found, explain
from psddlogic.models.outliers.scores import Scorer
from psddlogic.models.outliers.suspects import Suspects, worst_rows
from psddlogic.tables.table import Table
from psddlogic.tables.typed import UNREADABLE

if TYPE_CHECKING:
    import pandas as pd


def outliers(
    model: Distribution, table: Table, k: int, more_rules: CompiledRules | None = None
) -> tuple[pd.DataFrame, int]:
    """The frame that `Model.outliers` describes, and the table's number of rows. `more_rules` bind too."""
    import pandas as pd

    schema, more = model.schema, [] if more_rules is None else [more_rules]
    if not schema.columns:
        raise ArgumentError("The model has no columns, so it can judge no cell.")
    if absent := [name for own in more for name in own.schema.names if name not in schema]:
        raise ArgumentError(f"The rules name columns that the model lacks: {listing(map(repr, absent))}.")
    scorer, beyond = Scorer(model), [model.compiled] * bool(model.compiled.rules.theory_atoms) + more
    suspects, n_rows = worst_rows(scorer, beyond, table, k)
    states, faulty, scores, chances = _without_faults(scorer, beyond, suspects)
    _set_aside(scorer, states.copy(), suspects.numbers, scores, k - int(faulty.sum()))
    scores[faulty], chances[faulty] = np.inf, 0
    best = np.argsort(-scores.T, axis=None, kind="stable")[: min(k, int((scores > -np.inf).sum()))]
    rows, columns = np.divmod(best, len(states))
    found = Found(columns, rows, scores[columns, rows], chances[columns, rows])
    expected, reasons = explain(scorer, [model.compiled, *more], suspects, states, found)
    for index, column in enumerate(schema.columns):
        if column.density:
            chances[index] *= np.exp(log_within(column, states[index], suspects.numbers[index]))
    frame = pd.DataFrame(
        {
            "row": suspects.rows[rows],
            "column": pd.Index(schema.names, dtype=str).take(columns),
            "value": pd.Series(suspects.cells[columns, rows], dtype=object),
            "expected": pd.Series(expected, dtype=object),
            "probability": chances[columns, rows],
            "score": found.scores,
            "reason": pd.Index(reasons, dtype=str),
        }
    )
    if table.all_lines() is not None:
        lines = LineNumbers(table)
        frame["line"] = np.array([lines(row) for row in suspects.rows.tolist()])[rows] if len(rows) else rows
        lines.close()
    return frame, n_rows


def _scored(scorer: Scorer, states: Indices, numbers: Floats) -> tuple[Floats, Floats]:
    return scorer.scores(states, dict(enumerate(numbers)))


def _without_faults(
    scorer: Scorer, rules: Sequence[CompiledRules], suspects: Suspects
) -> tuple[Indices, Flags, Floats, Floats]:
    """The states with the cells that are unreadable or break rules missing, those cells, and the others' `scores`.

    Where one of several cells could take the blame, the others score minus infinity, as missing cells do.
    """
    states, faulty = np.maximum(suspects.states, UNKNOWN), suspects.states == UNREADABLE
    scores, chances = _scored(scorer, states, suspects.numbers)
    excused = chances == 0

    def remove(cells: Flags) -> None:
        states[cells], faulty[cells], rows = UNKNOWN, True, cells.any(axis=0)
        scores[:, rows], chances[:, rows] = _scored(scorer, states[:, rows], suspects.numbers[:, rows])

    if (impossible := ((states >= 0) & ~(chances > 0)).any(axis=0)).any():
        cells = np.zeros_like(faulty)
        cells[:, impossible] = impossible_cells(scorer.model, states[:, impossible])
        remove(cells)
        remove(chances == 0)  # A state of a conditioned model can be possible, and yet have no probability.
    for own in rules:
        guilt = np.nan_to_num(scores) + scorer.distances(suspects.numbers)
        blamed, enough = offending_cells(own, scorer.model.schema.names, suspects.cells, states < 0, guilt)
        excused |= enough
        remove(blamed)
    scores[excused | np.isnan(scores)] = -np.inf
    return states, faulty, scores, chances


def _set_aside(scorer: Scorer, states: Indices, numbers: Floats, scores: Floats, k: int) -> None:
    """Lower each score to what it is once the worse cells of its row are missing, as far as the best `k` need that."""
    rows, waiting = np.arange(states.shape[1]), scores > 0
    settled, distances = np.zeros_like(waiting), scorer.distances(numbers)
    while k > 0 and len(rows := rows[waiting[:, rows].any(axis=0)]):
        # A stray number shares a bin with ordinary ones, and so makes its neighbours look worse than itself.
        own = np.where(waiting[:, rows], scores[:, rows], -np.inf)
        worst = (own + distances[:, rows]).argmax(axis=0)
        scores[worst, rows] = own.max(axis=0)
        states[worst, rows], waiting[worst, rows], settled[worst, rows] = UNKNOWN, False, True
        if len(final := scores[settled]) >= k:
            waiting &= scores >= np.partition(final, -k)[-k]
        rows = rows[waiting[:, rows].any(axis=0)]
        again, _ = _scored(scorer, states[:, rows], numbers[:, rows])
        scores[:, rows] = np.where(waiting[:, rows], np.fmin(scores[:, rows], again), scores[:, rows])
        waiting &= scores > 0
