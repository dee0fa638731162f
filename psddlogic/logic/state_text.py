"""A column's states in words."""

from __future__ import annotations

from collections.abc import Collection
from itertools import groupby

from psddlogic.columns.column import BLANK, HIGHEST, LOWEST, OTHER, Column, Span
from psddlogic.logic.text import quote_value


def describe(column: Column, states: Collection[int]) -> str:
    """Some of a column's states in words, such as `"CS" or "Maths"` or `>= 18`."""
    chosen = [column.states[state] for state in sorted(states)]
    parts = [str(state).lower() for state in chosen if isinstance(state, bool)]
    if OTHER in chosen:
        excluded = [quote_value(value) for value in column.categories if value not in chosen]
        parts.append(f"any value but {', '.join(excluded)}" if excluded else "any value")
    else:
        parts += [quote_value(state) for state in chosen if isinstance(state, str)]
    spans = [(state, span) for state in sorted(states) if isinstance(span := column.states[state], Span)]
    # Neighbouring spans are described as one range.
    for _, neighbours in groupby(enumerate(spans), lambda pair: pair[1][0] - pair[0]):
        run = [span for _, (_, span) in neighbours]
        parts.append(_range(Span(run[0].low, run[-1].high), column))
    if BLANK in chosen:
        parts.append("blank")
    return " or ".join(parts)


def _range(span: Span, column: Column) -> str:
    first, last = column.number_text(span.low.number), column.number_text(span.high.number)
    if span.is_point:
        return first
    low = [f"{'>' if span.low.above else '>='} {first}"] if span.low != LOWEST else []
    high = [f"{'<=' if span.high.above else '<'} {last}"] if span.high != HIGHEST else []
    return " and ".join(low + high) or f"any {'value' if column.scale == 'ordered' else column.scale}"
