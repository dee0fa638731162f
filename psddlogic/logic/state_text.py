"""A column's states in words."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection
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
        parts.append(range_text(Span(run[0].low, run[-1].high), column))
    if BLANK in chosen:
        parts.append("blank")
    return " or ".join(parts)


def range_text(span: Span, column: Column, number_text: Callable[[float], str] | None = None) -> str:
    """A range in words, with its ends written as the column or `number_text` writes them."""
    first, last = ((number_text or column.number_text)(cut.number) if math.isfinite(cut.number) else "" for cut in span)
    if span.is_point:
        return first
    low = [f"{'>' if span.low.above else '>='} {first}"] if span.low != LOWEST else []
    high = [f"{'<=' if span.high.above else '<'} {last}"] if span.high != HIGHEST else []
    return (
        " and ".join(low + high)
        or f"any {'whole ' * column.integer}{'value' if column.scale == 'ordered' else column.scale}"
    )
