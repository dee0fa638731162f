"""Events: what users ask the probability of, and what they condition on."""

from __future__ import annotations

import math
import operator
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, reduce
from numbers import Real
from typing import Any

import numpy as np

from psddlogic.arguments import name_of
from psddlogic.arrays import UNKNOWN, Bits
from psddlogic.columns.column import BLANK, OTHER, Column, Cut, Span
from psddlogic.columns.misspelling import Vocabulary, resembling
from psddlogic.columns.parsing import as_span, as_text, is_empty
from psddlogic.columns.values import CellReader, state_of, value_of, with_scale_of
from psddlogic.errors import DataError, RuleError
from psddlogic.logic.formula import DECLARATIONS, Formula, FormulaBuilder, Gate
from psddlogic.logic.relations import rewrite
from psddlogic.logic.rules import RuleReader, is_sympy, refuse_blank
from psddlogic.logic.schema import Schema
from psddlogic.logic.spans import limits_of, spans_in
from psddlogic.logic.terms import has_terms, is_binding
from psddlogic.logic.text import to_text

_ONLY_RULES = frozenset({*DECLARATIONS, "unique", "warn"})
_FOLDS = {"and": (operator.and_, -1), "or": (operator.or_, 0), "xor": (operator.xor, 0)}  # On sets of states, as bits.


class Event:
    """An event over a schema's columns.

    Attributes:
        source: The event as the user gave it.
        schema: The columns, with those that have a density cut wherever the event needs.
        states: For an event given as a dict, the state of each other column in it, both by position.
        evidence: If the event only fixes some bits, a row with those and UNKNOWN elsewhere. Otherwise None. With
            `by_column`, any conjunction of conditions on single columns has one, in which states are ruled out.
        names_unseen: Whether it names a category that its column lacks, so that OTHER stands in for it.
    """

    def __init__(self, event: Any, schema: Schema, by_column: bool = False) -> None:
        self.source, self.schema = event, schema
        self.states: dict[int, int] = {}
        self._spans: list[tuple[Column, Span]] = []
        self.names_unseen = False
        self.evidence: Bits | None
        if event is None or is_assignment(event):
            if event is not None and has_densities(schema):
                self._spans, event = _without_spans(event, schema)
            self.states = {} if event is None else states_of(event, schema)
            if self._spans:
                self.schema = cut_for([self.formula], schema)
            self.evidence = _ruled_out(self.lowered, self.schema) if self._spans else schema.pack_row(self.states)
        else:
            reader = RuleReader()
            self.formula = reader.formula(event)
            check_event(self.formula, schema)
            self.schema = cut_for([self.formula], schema)
            self.evidence = _fixed_bits(self.lowered, self.schema.n_bits)
            if self.evidence is None and by_column:
                self.evidence = _ruled_out(self.lowered, self.schema)
            refuse_blank(reader.compared, schema)

    @classmethod
    def asked(cls, event: Any, schema: Schema, by_column: bool = False) -> Event:
        """An event whose probability is wanted.

        In a column without a density, evidence may give a number for the interval that holds it. Here that is an error,
        since the number alone does not have the probability of its interval.
        """
        if event is None:
            raise RuleError("An event is a dict of values, a SymPy formula or a string, not None.")
        asked = cls(event, schema, by_column)
        if asked.states and not schema.is_boolean:
            for key, value in event.items():
                index = schema.index(name_of(key))
                if index in asked.states:
                    column, position = schema.columns[index], asked.states[index]
                    _require_whole_state(column, position, value)
                    asked.names_unseen |= column.states[position] is OTHER and not _is_other(value)
        return asked

    @cached_property
    def formula(self) -> Formula:
        """The event over columns."""
        builder = FormulaBuilder()
        parts = [state_gate(builder, self.schema.columns[index], state) for index, state in self.states.items()]
        parts += [_span_gate(builder, column, span) for column, span in self._spans]
        return builder.build(builder.add("and", parts))

    @cached_property
    def lowered(self) -> Formula:
        """The event over bits."""
        return self.schema.lower(self.formula)


def has_densities(schema: Schema) -> bool:
    """Whether some column has a density."""
    return not schema.is_boolean and any(column.density for column in schema.columns)


def cut_for(formulas: Iterable[Formula], schema: Schema) -> Schema:
    """The schema in which the columns with a density are also cut at the thresholds and values that formulas name."""
    if not has_densities(schema):
        return schema
    cuts: dict[str, set[Cut]] = {column.name: set() for column in schema.columns if column.density}
    for formula in formulas:
        if has_terms(formula):
            formula = rewrite(formula, {name: schema.column(name) for name in formula.columns()}).formula
        for atom in (atom for atom in formula.atoms() if atom.column in cuts):
            column = schema.by_name[atom.column]
            if atom.op == "compare":
                cuts[column.name].add(column.cut_at(atom.data[2], atom.data[1] in ("<=", ">")))
            for value in atom.data[1] if atom.op == "in" else ():
                if not isinstance(value, str) and not (column.integer and value % 1):
                    cuts[column.name].update(column.cut_at(value, above) for above in (False, True))
    return with_cuts(schema, cuts)


def with_cuts(schema: Schema, cuts: Mapping[str, Iterable[Cut]]) -> Schema:
    """The schema with further cuts in some columns. It is the same object if none is new."""
    finer = {}
    for name, added in cuts.items():
        column = schema.by_name[name]
        if new := set(added).difference(column.cuts):
            finer[name] = replace(column, cuts=tuple(sorted(new.union(column.cuts))))
    return Schema(tuple(finer.get(column.name, column) for column in schema.columns)) if finer else schema


def _without_spans(assignment: Any, schema: Schema) -> tuple[list[tuple[Column, Span]], dict[Any, Any]]:
    """The numbers and intervals that a dict gives to columns with a density, and the rest of it."""
    spans, rest = [], {}
    for key, value in assignment.items():
        column = schema.column(name_of(key))
        if column.density and (span := _given_span(column, _plain(value))):
            spans.append((column, span))
        else:
            rest[key] = value
    return spans, rest


def _given_span(column: Column, value: Any) -> Span | None:
    """A number or an interval as a span. None for an empty cell, and for a value that `states_of` refuses."""
    if column.density and column.density.zone and getattr(value, "tzinfo", None):
        import pandas as pd

        value = pd.Timestamp(value).tz_convert(column.density.zone)  # The column's times are read on its own clocks.
    number = None
    with suppress(DataError):
        if not is_empty(value) and (number := CellReader(column).number(value)) is None:
            return as_span(value, CellReader(column).end)
    if number is None:
        return None
    if abs(number) == math.inf:
        raise DataError(f"{column.name!r} is given as {value!r}, which is not finite.")
    if type(number) is float:  # As in a table, 0.1 + 0.2 is on a cut at 0.3.
        low, high = (Cut(number, above).for_floats().number for above in (False, True))
        number = next((cut.number for cut in column.cuts if low <= cut.number <= high), number)
    return Span(Cut(number, above=False), Cut(number, above=True))


def is_assignment(event: Any) -> bool:
    """Whether an event is a dict of values, or a row of a data frame."""
    return isinstance(event, Mapping) or (hasattr(event, "items") and getattr(event, "ndim", 0) == 1)


def check_event(formula: Formula, schema: Schema) -> None:
    """Refuse what only a rule can say, and terms that do not suit the kinds of their columns."""
    for name in (atom.column for atom in formula.atoms() if atom.op == "blank"):
        if not schema.column(name).blank:
            raise RuleError(f"An empty {name!r} is missing, not a value, because no rule allows blank({name}).")
    if is_binding(formula) and not has_terms(formula) and not schema.has_times:
        return
    if op := next((gate.function for gate in formula.gates if gate.op in _ONLY_RULES), None):
        raise RuleError(f"{op}(...) can only be a rule. It is not an event, which one row has or lacks.")
    for atom in formula.atoms():
        if atom.op == "var" and (column := schema.column(atom.column)).density:
            raise RuleError(f"{column.name!r} is numeric, not Boolean. Compare it with a value.")
    Schema.of([formula], known=[schema.column(name) for name in formula.columns()])


def values_of(assignment: Any, schema: Schema) -> dict[str, Any]:
    """A dict's values by the names of their columns."""
    states_of(assignment, schema)  # Raises on unknown names and on values that do not suit.
    return {name_of(key): _plain(value) for key, value in assignment.items()}


def states_of(assignment: Any, schema: Schema) -> dict[int, int]:
    """For each column to which a dict gives a value, the position of its state."""
    states: dict[int, int] = {}
    for key, value in assignment.items():
        index = schema.index(key if type(key) is str else name_of(key))
        column, value = schema.columns[index], _plain(value)
        state = given_state(column, value)
        if column.categories and state == len(column.categories) and not _is_other(value):
            refuse_misspelling(column, value, loosely=True)
        if state != UNKNOWN and states.setdefault(index, state) != state:
            raise RuleError(f"{schema.names[index]!r} is given two different values.")
    return states


def value_formula(schema: Schema, name: str, value: Any) -> Formula | None:
    """The formula which says that a column has just this value, or one in an interval. None if the value is missing."""
    builder, value = FormulaBuilder(), _plain(value)
    column = schema.column(name)
    if column.kind == "numeric":
        column = with_scale_of(column, value)
        if span := _given_span(column, value):
            return builder.build(_span_gate(builder, column, span))
    for state in states_of({name: value}, schema).values():
        if column.states[state] is OTHER and not _is_other(value):
            return Formula.of("in", data=(name, (as_text(value),)))
        return builder.build(state_gate(builder, column, state))
    return None


def given_state(column: Column, value: Any) -> int:
    """`state_of` for a lone value."""
    return state_of(with_scale_of(column, value), value)


def refuse_misspelling(column: Column, value: object, loosely: bool = False) -> None:
    """Refuse what is nearly one of a column's categories, and would silently count as OTHER.

    `loosely` also refuses values that are a few typing errors away.
    """
    if isinstance(value, list | set | frozenset):
        raise RuleError(f"{column.name!r} is given several values. Write the event as a rule, with `in`.")
    if not isinstance(value, str) or value in column.positions:
        return
    if meant := _vocabulary(column).near(value) or (loosely and resembling(value, column.categories)):
        raise RuleError(
            f"{value!r} is not a known value of {column.name!r}. Did you mean {meant!r}? In a dict, OTHER stands "
            "for any value that is not known."
        )


@lru_cache(maxsize=64)
def _vocabulary(column: Column) -> Vocabulary:
    return Vocabulary(column.categories)


def assignment_of(bits: Bits, schema: Schema) -> dict[str, Any]:
    """The dict of values that a complete row of bits stands for."""
    states = zip(schema.columns, schema.unpack_row(bits), strict=True)
    return {column.name: value_of(column, state) for column, state in states}


def state_gate(builder: FormulaBuilder, column: Column, position: int) -> int:
    """The gate which says that a column is in one of its states."""
    name, state = column.name, column.states[position]
    if state is BLANK:
        return builder.add("blank", data=name)
    if isinstance(state, bool) and not column.blank:
        variable = builder.add("var", data=name)
        return variable if state else builder.add("not", [variable])
    if isinstance(state, bool):
        return builder.truth(name, state)
    if isinstance(state, str):
        return builder.add("in", data=(name, (state,)))
    if isinstance(state, Span):
        return _span_gate(builder, column, state)
    parts = [builder.add("not", [builder.add("in", data=(name, column.categories))])] if column.categories else []
    if column.blank:
        parts.append(builder.add("not", [builder.add("blank", data=name)]))
    return builder.joined("and", parts)


def _span_gate(builder: FormulaBuilder, column: Column, span: Span) -> int:
    if span.is_point and span.low < span.high:
        return _comparison(builder, column, "==", span.low.number)
    parts = [_comparison(builder, column, relation, cut.number) for relation, cut in limits_of(span)]
    if column.blank and not parts:  # A comparison rules out a blank by itself.
        parts.append(builder.add("not", [builder.add("blank", data=column.name)]))
    return builder.joined("and", parts)


def _comparison(builder: FormulaBuilder, column: Column, relation: str, number: float) -> int:
    if column.scale in ("date", "time", "duration"):
        constant = (
            Gate("date", data=column.number_text(number)) if column.scale == "date" else Gate("clock", data=number)
        )
        return builder.add("relation", [builder.add("column", data=column.name), builder.add(*constant)], relation)
    if relation == "==":
        return builder.add("in", data=(column.name, (number,)))
    return builder.add("compare", data=(column.name, relation, number))


def states_text(column: Column, positions: Sequence[int]) -> str:
    """That a column is in one of some states, in the rule language. Neighbouring spans join, and so do categories."""
    builder = FormulaBuilder()
    categories = tuple(column.categories[position] for position in positions if position < len(column.categories))
    parts = [builder.add("in", data=(column.name, categories))] if categories else []
    parts += [_span_gate(builder, column, span) for span in spans_in(column, positions)]
    parts += [state_gate(builder, column, p) for p in positions if not isinstance(column.states[p], str | Span)]
    return to_text(builder.build(builder.joined("or", parts)), 10**6)


def literal_texts(schema: Schema) -> list[str]:
    """The text of each literal in the rule language, in the order of the literals' numbers."""
    texts = []
    for index, column in enumerate(schema.columns):
        for state in schema.bit_states(index):
            builder = FormulaBuilder()
            gate = state_gate(builder, column, state)
            texts += [to_text(builder.build(literal), 10**6) for literal in (builder.add("not", [gate]), gate)]
    return texts


def _require_whole_state(column: Column, position: int, value: Any) -> None:
    state = column.states[position]
    if isinstance(state, str) and isinstance(value, Real):  # A number may have fallen into a bin of pandas.cut.
        state = as_span(state) or state
    if not isinstance(state, Span) or column.is_value(state):
        return
    if not _covers(as_span(value, CellReader(column).end), state):
        raise RuleError(
            f"{column.name} == {value} splits the interval {state.text(column.number_text)}, inside which nothing is "
            "known. Ask for the whole interval."
        )


def _is_other(value: Any) -> bool:
    return str(value).strip("<>") == str(OTHER)


def _covers(given: Span | None, state: Span) -> bool:
    return given is not None and given.low <= state.low and given.high >= state.high


def _plain(value: Any) -> Any:
    """A value, with SymPy's constants as Python's."""
    if not is_sympy(value):
        return value
    from psddlogic.logic.atoms import constant_value

    return constant_value(value)


def _conditions(formula: Formula, simple: Container[int]) -> list[tuple[int, bool]] | None:
    """A formula over bits as a conjunction of `simple` gates, each with the value that it needs, if it is one."""
    conditions, pending, seen = [], [(len(formula.gates) - 1, True)], set()
    while pending:
        position, value = condition = pending.pop()
        if condition in seen:
            continue
        seen.add(condition)
        op, args, _ = formula.gates[position]
        if position in simple:
            conditions.append(condition)
        elif op in ("not", "and" if value else "or"):
            pending += [(arg, value != (op == "not")) for arg in args]
        else:
            return None
    return conditions


def _fixed_bits(formula: Formula, n_bits: int) -> Bits | None:
    """The bits that a conjunction of literals fixes, which spares compiling it. None for any other formula."""
    bits = {position: gate.data for position, gate in enumerate(formula.gates) if gate.op == "bit"}
    literals = _conditions(formula, bits)
    if literals is None or len(dict(literals)) < len(literals):  # A bit may be needed with both values.
        return None
    evidence = np.full(n_bits, UNKNOWN, np.int8)
    evidence[[bits[position] for position, _ in literals]] = [value for _, value in literals]
    return evidence


def _ruled_out(formula: Formula, schema: Schema) -> Bits | None:
    """The evidence for a conjunction of conditions on single columns. None for any other formula over bits."""
    # For each gate on one column at most: that column, and the states in which the gate holds, as binary digits.
    simple: dict[int, tuple[frozenset[int], int]] = {}
    for position, (op, args, bit) in enumerate(formula.gates):
        if op == "bit":
            index = schema.owners[bit]
            simple[position] = frozenset([index]), 1 << schema.bit_states(index)[bit - schema.first_bits[index]]
        elif op == "not" and args[0] in simple:
            simple[position] = simple[args[0]][0], ~simple[args[0]][1]
        elif op in _FOLDS and all(arg in simple for arg in args):
            columns, (fold, identity) = frozenset[int]().union(*(simple[arg][0] for arg in args)), _FOLDS[op]
            if len(columns) <= 1:
                simple[position] = columns, reduce(fold, (simple[arg][1] for arg in args), identity)
    conditions, allowed = _conditions(formula, simple), dict[int, int]()
    if conditions is None:
        return None
    for position, value in conditions:
        columns, states = simple[position]
        index = min(columns, default=0)  # A constant allows all states of any column, or none.
        allowed[index] = allowed.get(index, -1) & (states if value else ~states)
    evidence = np.full(schema.n_bits, UNKNOWN, np.int8)
    for index, states in allowed.items():
        if schema.is_one_hot(index):
            evidence[[bit for state, bit in enumerate(schema.bits(index)) if not states >> state & 1]] = 0
        elif not states & 0b11:
            return None
        else:
            evidence[schema.first_bits[index]] = {0b01: 0, 0b10: 1}.get(states & 0b11, UNKNOWN)
    return evidence
