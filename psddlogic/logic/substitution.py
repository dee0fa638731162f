"""What is left of a formula once some of its cells are known."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import Any

from psddlogic.arrays import UNKNOWN
from psddlogic.columns.column import BLANK, Column, Span
from psddlogic.columns.dates import iso_text
from psddlogic.columns.kinds.text import TextKind
from psddlogic.columns.other import is_other
from psddlogic.columns.parsing import as_text, is_empty
from psddlogic.columns.patterns import has, matches
from psddlogic.columns.values import CellReader, state_of, with_scale_of
from psddlogic.errors import DataError
from psddlogic.logic.connectives import fold_constants
from psddlogic.logic.events import given_state
from psddlogic.logic.formula import ATOMS, DECLARATIONS, NAMING_A_COLUMN, Formula, FormulaBuilder, Gate
from psddlogic.logic.refinement import true_states
from psddlogic.logic.relations import rewrite
from psddlogic.logic.schema import Schema
from psddlogic.logic.terms import TERMS


class Substitution:
    """Puts values in the place of columns. The `tied` ones are in theory atoms, so an interval will not do for them."""

    def __init__(self, schema: Schema, values: Mapping[str, Any], tied: Collection[str]) -> None:
        self._columns, self._values, self._tied = schema.by_name, values, tied
        self._states = {name: given_state(schema.by_name[name], value) for name, value in values.items()}

    def apply(self, formula: Formula) -> Formula:
        """The simplified formula. Raises DataError if it needs more exact values."""
        builder = FormulaBuilder()
        true, false = builder.constant(True), builder.constant(False)
        blank: set[int] = set()  # The terms with a blank cell in them.

        def simplified(position: int, gate: Gate, args: list[int]) -> int | None:
            op, has_blank = gate.op, not blank.isdisjoint(gate.args)
            if op in DECLARATIONS:
                kept = [new for old, new in zip(gate.args, args, strict=True) if not self._is_given(formula.gates[old])]
                return false if op == "required" and has_blank else builder.add(op, kept, gate.data) if kept else true
            if op == "relation":
                return (
                    builder.constant(gate.data == "!=") if has_blank else self._relation(builder, formula, gate, args)
                )
            if op == "indicator" and args[0] in (true, false):
                return builder.add("number", data=int(args[0] == true))
            if op not in TERMS:
                is_given = self._is_given(gate)
                return builder.constant(self._truth(gate)) if is_given else fold_constants(builder, op, args, gate.data)
            if has_blank or (self._is_given(gate) and self._is_blank(gate.column)):
                blank.add(position)
            elif self._is_given(gate) and self._columns[gate.column].kind != "categorical":
                return builder.add(*self._number(gate.column))
            return None

        return formula.rewritten(builder, simplified)

    def _is_given(self, gate: Gate) -> bool:
        return gate.op in NAMING_A_COLUMN and gate.column in self._states

    def equality(self, name: str) -> Formula:
        """The formula which says that a column has its value."""
        if (column := self._columns[name]).kind == "categorical":
            return Formula.of("in", data=(name, (_category(column, self._exact(name)),)))
        return Formula.of("relation", Formula.of("column", data=name), Formula((self._number(name),)), data="==")

    def _state(self, name: str) -> int:
        if self._states[name] == UNKNOWN:
            raise DataError(f"{name!r} is missing.")
        return self._states[name]

    def _is_blank(self, name: str) -> bool:
        return self._columns[name].states[self._state(name)] is BLANK

    def _truth(self, gate: Gate) -> bool:
        name = gate.column
        if gate.op in ATOMS:
            return self._state(name) in true_states(self._columns[name], gate)
        test, kind = matches if gate.op == "matches" else has, TextKind.of(self._columns[name])
        return not self._is_blank(name) and bool(test([self._exact(name)], gate.data[1], kind)[0])

    def _exact(self, name: str) -> Any:
        if not is_one_value(self._values[name]):
            raise self._inexact(name)
        return self._values[name]

    def _inexact(self, name: str) -> DataError:
        return DataError(
            f"{name!r} is given as {self._values[name]!r}, but a rule compares it with other columns or with a "
            "pattern, and so needs one exact value."
        )

    def _number(self, name: str) -> Gate:
        """The term for a cell that is not text."""
        column = self._columns[name]
        state = column.states[self._state(name)]
        if not isinstance(state, Span):
            return Gate("number", data=int(state is True))
        column = with_scale_of(column, self._values[name])
        number: float | None = _inside(state)
        if name in self._tied and not state.is_point:
            number = CellReader(column).number(self._exact(name))
        if number is None or abs(number) == math.inf:
            raise self._inexact(name)
        if column.scale == "date":
            return Gate("date", data=iso_text(number))
        op = "clock" if column.scale in ("time", "duration") else "number"
        return Gate(op, data=float(number) if number % 1 else int(number))

    def _relation(self, builder: FormulaBuilder, formula: Formula, gate: Gate, args: list[int]) -> int:
        """The gate for a relation with no blank cell, whose terms are at `args`."""
        names = formula.bare_columns(gate)
        known = [name for name in names if name in self._states and self._columns[name].kind == "categorical"]
        if len(known) == 2:
            equal = builder.constant(
                len({TextKind.of(self._columns[name]).key(self._exact(name)) for name in known}) == 1
            )
        elif known:
            other = self._columns[names[1 - names.index(known[0])]]
            equal = builder.add("in", data=(other.name, (_category(other, self._exact(known[0])),)))
        else:
            relation = builder.add("relation", args, gate.data)
            rewritten = rewrite(builder.build(relation), self._columns).formula
            if rewritten.columns():
                return relation
            constants: list[int] = rewritten.fold(lambda _, g, parts: fold_constants(builder, g.op, parts, g.data))
            return constants[-1]
        return equal if gate.data == "==" else fold_constants(builder, "not", [equal])


def is_one_value(value: Any) -> bool:
    """Whether a value in a dict is what a cell can hold, and not OTHER, an interval or nothing."""
    return not (is_other(value) or hasattr(value, "closed") or is_empty(value))


def _inside(span: Span) -> float:
    """Some number in a span."""
    low, high = span.low.number, span.high.number
    if not span.low.above or span.high.above:
        return high if span.low.above else low
    if low == -math.inf:
        return 0 if high > 0 else 2 * high - 1
    return max(2 * low, 0) + 1 if high == math.inf else (low + high) / 2


def _category(column: Column, value: Any) -> str:
    """A value as the column's rules spell it."""
    state = column.states[state_of(column, value)]
    return state if isinstance(state, str) else as_text(value)
