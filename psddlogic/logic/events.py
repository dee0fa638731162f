"""Events: what users ask the probability of, and what they condition on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any

import numpy as np

from psddlogic.arguments import name_of
from psddlogic.arrays import UNKNOWN, Bits
from psddlogic.columns.column import BLANK, HIGHEST, LOWEST, OTHER, Column, Span
from psddlogic.columns.dates import read_dates
from psddlogic.columns.misspelling import Vocabulary, resembling
from psddlogic.columns.parsing import as_number, as_span
from psddlogic.columns.values import state_of, value_of
from psddlogic.errors import ImpossibleEvidenceError, RuleError
from psddlogic.logic.formula import Formula, FormulaBuilder
from psddlogic.logic.rules import RuleReader, is_sympy, refuse_blank
from psddlogic.logic.schema import Schema
from psddlogic.logic.terms import has_terms, is_binding
from psddlogic.logic.text import to_text

_ONLY_RULES = frozenset({"boolean", "integer", "unique", "warn"})


class Event:
    """An event over a schema's columns.

    Attributes:
        states: For an event given as a dict, the state of each column in it, both by position.
        evidence: If the event only fixes some bits, a row with those and UNKNOWN elsewhere. Otherwise None.
        names_unseen: Whether it names a category that its column lacks, so that OTHER stands in for it.
    """

    def __init__(self, event: Any, schema: Schema) -> None:
        self._schema = schema
        self.states: dict[int, int] = {}
        self.names_unseen = False
        self.evidence: Bits | None
        if event is None or is_assignment(event):
            self.states = {} if event is None else states_of(event, schema)
            self.evidence = schema.pack_row(self.states)
        else:
            reader = RuleReader()
            self.formula = reader.formula(event)
            check_event(self.formula, schema)
            self.evidence = _fixed_bits(self.lowered, schema.n_bits)
            refuse_blank(reader.compared, schema)

    @classmethod
    def asked(cls, event: Any, schema: Schema) -> Event:
        """An event whose probability is wanted.

        Evidence may give a number for the interval that holds it. Here that is an error, since the number alone does
        not have the probability of its interval.
        """
        if event is None:
            raise RuleError("An event is a dict of values, a SymPy formula or a string, not None.")
        asked = cls(event, schema)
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
        parts = [state_gate(builder, self._schema.columns[index], state) for index, state in self.states.items()]
        return builder.build(builder.add("and", parts))

    @cached_property
    def lowered(self) -> Formula:
        """The event over bits."""
        return self._schema.lower(self.formula)

    def impossible(self) -> ImpossibleEvidenceError:
        """The error for conditioning on this event when no valid row has it."""
        return ImpossibleEvidenceError(f"The evidence is impossible: no valid row has {to_text(self.formula)}.")


def is_assignment(event: Any) -> bool:
    """Whether an event is a dict of values, or a row of a data frame."""
    return isinstance(event, Mapping) or (hasattr(event, "items") and getattr(event, "ndim", 0) == 1)


def check_event(formula: Formula, schema: Schema) -> None:
    """Refuse what only a rule can say, and terms that do not suit the kinds of their columns."""
    if is_binding(formula) and not has_terms(formula) and not schema.has_dates:
        return
    if op := next((gate.op for gate in formula.gates if gate.op in _ONLY_RULES), None):
        raise RuleError(f"{op}(...) can only be a rule. It is not an event, which one row has or lacks.")
    Schema.of([formula], known=[schema.columns[schema.index(name)] for name in formula.columns()])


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


def given_state(column: Column, value: Any) -> int:
    """`state_of` for a lone value, which settles whether an "ordered" column holds numbers or dates."""
    is_date = column.scale == "ordered" and not isinstance(value, Real) and np.isfinite(_seconds(value))
    return state_of(replace(column, scale="date") if is_date else column, value)


def _seconds(value: Any) -> float:
    dates = read_dates([value])
    return float(np.fmax(dates.day_first, dates.month_first)[0])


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
    if isinstance(state, Span) and state.is_point:
        return _comparison(builder, column, "==", state.low.number)
    parts = []
    if isinstance(state, Span):
        if state.low != LOWEST:
            parts.append(_comparison(builder, column, ">" if state.low.above else ">=", state.low.number))
        if state.high != HIGHEST:
            parts.append(_comparison(builder, column, "<=" if state.high.above else "<", state.high.number))
    elif column.categories:
        parts.append(builder.add("not", [builder.add("in", data=(name, column.categories))]))
    if column.blank and not column.cuts:  # A comparison rules out a blank by itself.
        parts.append(builder.add("not", [builder.add("blank", data=name)]))
    return parts[0] if len(parts) == 1 else builder.add("and", parts)


def _comparison(builder: FormulaBuilder, column: Column, relation: str, number: float) -> int:
    if column.scale == "date":
        sides = builder.add("column", data=column.name), builder.add("date", data=column.number_text(number))
        return builder.add("relation", sides, relation)
    if relation == "==":
        return builder.add("in", data=(column.name, (number,)))
    return builder.add("compare", data=(column.name, relation, number))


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

    def end(text: str) -> float | None:
        return _seconds(text) if column.scale == "date" and "inf" not in text else as_number(text)

    if isinstance(state, Span) and not state.is_point and not _covers(as_span(value, end), state):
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


def _fixed_bits(formula: Formula, n_bits: int) -> Bits | None:
    """The bits that a conjunction of literals fixes, which spares compiling it. None for any other formula."""
    evidence = np.full(n_bits, UNKNOWN, np.int8)
    pending, seen = [(len(formula.gates) - 1, 1)], set()
    while pending:
        if (item := pending.pop()) in seen:
            continue
        seen.add(item)
        (op, args, bit), value = formula.gates[item[0]], item[1]
        if op == "bit" and evidence[bit] != 1 - value:
            evidence[bit] = value
        elif op == "not":
            pending.append((args[0], 1 - value))
        elif op == ("and" if value else "or"):
            pending += [(arg, value) for arg in args]
        else:
            return None
    return evidence
