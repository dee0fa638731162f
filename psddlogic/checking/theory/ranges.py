"""The values that missing numbers can take under the linear rules. Repairs and samples both ask here.

Rows that pose the same question share a projection. A row that it leaves in doubt goes to the simplex method, or to Z3.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

import numpy as np

from psddlogic.arrays import Flags, Floats, Offsets, Words
from psddlogic.checking.theory.linear import inside
from psddlogic.checking.theory.projection import Bounds
from psddlogic.checking.theory.questions import Question, Reasoner, inequalities_worth, known_cells, known_rows
from psddlogic.checking.theory.simplex import LinearSystem, Simplex, UnsureError
from psddlogic.columns.column import HIGHEST, LOWEST, Span
from psddlogic.logic.spans import joined_spans
from psddlogic.tables.values import ValuedRows, Values

# Takes a column's position, and for each alternative in the rules its range and the rows in which it is still open.
# Gives the column's number in each row, and the alternatives that are open after that.
Chooser: TypeAlias = Callable[[int, list[Bounds], Flags], tuple[Floats, Flags]]

_FEWEST_CHOSEN = 18  # Choosing in turn is worth a projection of the size that this many rows would be.


def ranges(reasoner: Reasoner, rows: ValuedRows, unsettled: Words, index: int) -> list[list[Span]]:
    """For each row, ascending ranges that hold all the numbers with which it can be completed.

    Their ends are exact. There may be gaps inside, where other missing cells are whole or the rules have many
    alternatives.
    """
    column, allowed = reasoner.theory.schema.columns[index], [[Span(LOWEST, HIGHEST)]] * rows.n
    for question, positions in reasoner.questions(rows, unsettled).items():
        if not question.missing >> index & 1:
            continue
        values, n = reasoner.known_values(question, rows, column.name), len(positions)
        # Z3 takes ten times as long over a range as over a verdict.
        projection = reasoner.projection(question, inequalities_worth(10 * n), (column.name,))
        projected = projection.ranges(known_cells(values, positions), n) if projection else [None] * n
        for position, spans in zip(positions.tolist(), projected, strict=True):
            if spans is None:
                spans = [span] if (span := _extent(reasoner, question, values, position, column.name)) else []
            allowed[position] = joined_spans(spans, column.integer)
    return allowed


def _extent(reasoner: Reasoner, question: Question, values: dict[str, Values], row: int, name: str) -> Span | None:
    """The least range that has every value of a missing number with which one row can be completed."""
    if problem := reasoner.one_system(question, [name]):
        with suppress(UnsureError):
            system = LinearSystem(problem.systems[0])
            simplex = Simplex(system, *known_rows(system.names, values, np.array([row]))[0])
            span = simplex.extent(name)
            if span is None or not problem.integers or (span.is_point and simplex.is_whole(problem.integers)):
                return span
    with reasoner.in_z3(question, values, row) as nodes:
        return reasoner.smt.extent(nodes, name)


def choose_in_turn(
    reasoner: Reasoner,
    question: Question,
    rows: ValuedRows,
    positions: Offsets,
    order: Sequence[int],
    preferred: Mapping[int, Span],
    choose: Chooser,
) -> None:
    """Have some missing numbers chosen one after another, each from the range that those before it leave.

    The ranges keep all columns in their `preferred` spans, unless that makes the projection too large. If it is too
    large even so, nothing is chosen.
    """
    n, names = len(positions), reasoner.theory.schema.names
    most, ordered = inequalities_worth(max(5 * n, _FEWEST_CHOSEN)), tuple(names[index] for index in order)
    limits = tuple(limit for index, span in preferred.items() for limit in inside(names[index], span))
    projection = reasoner.projection(question, most, ordered, limits) or reasoner.projection(question, most, ordered)
    if projection is None:
        return
    known = dict(known_cells(reasoner.known_values(question, rows), positions))
    is_open = projection.possible(known, n)
    for turn, index in enumerate(order if len(is_open) else ()):
        numbers, is_open = choose(index, projection.bounds(turn, known, n), is_open)
        known[names[index]] = numbers, np.abs(numbers)
