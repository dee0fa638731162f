"""A column's states in words, and as rules."""

from __future__ import annotations

from collections.abc import Callable, Collection

from psddlogic.columns.column import BLANK, OTHER, Column, Cut, Span
from psddlogic.logic.formula import Formula
from psddlogic.logic.parser import parse_formula
from psddlogic.logic.spans import limits_of, spans_in
from psddlogic.logic.text import quote_name, quote_value


def describe(column: Column, states: Collection[int]) -> str:
    """Some of a column's states in words, such as `"CS" or "Maths"` or `>= 18`."""
    chosen = [column.states[state] for state in sorted(states)]
    parts = [str(state).lower() for state in chosen if isinstance(state, bool)]
    if OTHER in chosen:
        excluded = [quote_value(value) for value in column.categories if value not in chosen]
        parts.append(f"any value but {', '.join(excluded)}" if excluded else "any value")
    else:
        parts += [quote_value(state) for state in chosen if isinstance(state, str)]
    parts += [range_text(span, column) for span in spans_in(column, states)]
    if BLANK in chosen:
        parts.append("blank")
    return " or ".join(parts)


def states_formula(column: Column, states: Collection[int]) -> Formula:
    """The rule which says that a column is in one of some of its states, which are neither all nor none."""
    if column.is_plain_boolean:
        return Formula.of("var", data=column.name) if 1 in states else Formula.of("not", states_formula(column, [1]))
    name, chosen = quote_name(column.name), [column.states[state] for state in sorted(states)]
    if OTHER in chosen or len(chosen) - (BLANK in chosen) == len(column.states) - column.blank:
        return Formula.of("not", states_formula(column, set(range(len(column.states))).difference(states)))
    parts = [name if state else f"{name} == false" for state in chosen if isinstance(state, bool)]
    if values := [quote_value(state) for state in chosen if isinstance(state, str)]:
        parts.append(f"{name} in {{{', '.join(values)}}}")
    for span in spans_in(column, states):
        ends = range_text(span, column).split(" and ")
        parts.append(" and ".join(f"{name} {'== ' * column.is_value(span)}{end}" for end in ends))
    return parse_formula(" or ".join(parts + [f"blank({name})"] * (BLANK in chosen)))


def range_text(span: Span, column: Column, number_text: Callable[[float], str] | None = None) -> str:
    """A range in words, with its ends written as the column or `number_text` writes them."""

    def end_text(cut: Cut) -> str:
        return number_text(cut.number) if number_text else column.cut_text(cut)

    if column.is_value(span):
        return end_text(span.high if span.is_point else span.low)
    limits = " and ".join(f"{relation} {end_text(cut)}" for relation, cut in limits_of(span))
    return limits or f"any {'whole ' * column.integer}{'value' if column.scale == 'ordered' else column.scale}"
