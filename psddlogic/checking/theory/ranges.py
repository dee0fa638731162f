"""The values that a missing number can take in a row."""

from __future__ import annotations

import numpy as np

from psddlogic.arrays import Words
from psddlogic.checking.theory.questions import Reasoner, known_cells
from psddlogic.columns.column import HIGHEST, LOWEST, Cut, Span
from psddlogic.tables.values import ValuedRows, shortest_decimals


def ranges(reasoner: Reasoner, rows: ValuedRows, unsettled: Words, index: int) -> list[list[Span]]:
    """For each row, ascending ranges that hold all the numbers with which it can be completed.

    Their ends are exact. There may be gaps inside, where other missing cells are whole or the rules have many
    alternatives.
    """
    column, found = reasoner.theory.schema.columns[index], [[Span(LOWEST, HIGHEST)]] * rows.n
    for question, positions in reasoner.questions(rows, unsettled).items():
        if not question.missing >> index & 1:
            continue
        values, n = reasoner.known_values(question, rows, column.name), len(positions)
        spans: list[list[Span]] = [[] for _ in range(n)]
        projection = reasoner.projection(question, 10 * n, column.name)  # Z3 takes ten times as long over a range.
        unsure = np.full(n, projection is None)
        for bounds, exists, doubt in (
            projection.ranges(known_cells(values, positions), n, column.name) if projection else ()
        ):
            unsure |= doubt
            low, high = (shortest_decimals(end, bounds.error / 4) for end in bounds[:2])
            high = np.where(bounds.is_point(), low, high)
            ends = (
                array[exists].tolist()
                for array in (np.arange(n), low, bounds.excludes_low, high, ~bounds.excludes_high)
            )
            for row, *cuts in zip(*ends, strict=True):
                spans[row].append(Span(Cut(*cuts[:2]), Cut(*cuts[2:])))
        for row, position in enumerate(positions.tolist()):
            if unsure[row]:
                spans[row] = [span] if (span := reasoner.extent(question, values, position, column.name)) else []
            found[position] = _merged(spans[row], column.integer)
    return found


def _merged(spans: list[Span], is_whole: bool) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and (span.low <= merged[-1].high or (is_whole and span.low.number - merged[-1].high.number <= 1)):
            merged[-1] = Span(merged[-1].low, max(merged[-1].high, span.high))
        else:
            merged.append(span)
    return merged
