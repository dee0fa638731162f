"""Ranges of numbers: those that some states cover, and the comparisons that bound them."""

from __future__ import annotations

from collections.abc import Iterable

from psddlogic.columns.column import HIGHEST, LOWEST, Column, Cut, Span


def joined_spans(spans: Iterable[Span], is_whole: bool) -> list[Span]:
    """Ascending spans, joined where they overlap or touch. Spans of whole numbers touch if they are one apart."""
    joined: list[Span] = []
    for span in sorted(spans):
        if joined and (span.low <= joined[-1].high or (is_whole and span.low.number - joined[-1].high.number <= 1)):
            joined[-1] = Span(joined[-1].low, max(joined[-1].high, span.high))
        else:
            joined.append(span)
    return joined


def spans_in(column: Column, states: Iterable[int]) -> list[Span]:
    """The numbers in the states at some positions."""
    chosen = (column.states[state] for state in states)
    return joined_spans((state for state in chosen if isinstance(state, Span)), column.integer)


def limits_of(span: Span) -> list[tuple[str, Cut]]:
    """Each end of a span that is not infinite, after the relation in which the numbers inside stand to it."""
    low = [(">" if span.low.above else ">=", span.low)] if span.low > LOWEST else []
    high = [("<=" if span.high.above else "<", span.high)] if span.high < HIGHEST else []
    return low + high
