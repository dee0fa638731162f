"""What is left of a formula once some of its cells are known."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from psddlogic.arrays import UNKNOWN
from psddlogic.columns.column import BLANK, OTHER, Column, Span
from psddlogic.columns.dates import iso_text
from psddlogic.columns.parsing import as_number, as_text, is_empty, value_key
from psddlogic.columns.values import CellReader, state_of
from psddlogic.errors import DataError
from psddlogic.logic.events import given_state
from psddlogic.logic.folding import fold_constants
from psddlogic.logic.formula import ATOMS, DECLARATIONS, Formula, FormulaBuilder, Gate
from psddlogic.logic.refinement import true_states
from psddlogic.logic.relations import rewrite
from psddlogic.logic.schema import Schema
from psddlogic.logic.terms import PATTERNS, TERMS

PatternTest: TypeAlias = Callable[[Any, str, str], bool]  # From a cell, "matches" or "has", and the text.


class Substitution:
    """Puts values in the place of columns. The `tied` ones are in theory atoms, so an interval will not do for them."""

    def __init__(self, schema: Schema, values: Mapping[str, Any], tied: Collection[str]) -> None:
        self._columns, self._values, self._tied = schema.by_name, values, tied
        self._states = {name: given_state(schema.by_name[name], value) for name, value in values.items()}

    def apply(self, formula: Formula, test: PatternTest) -> Formula:
        """The simplified formula. Raises DataError if it needs more exact values."""
        builder, moved = FormulaBuilder(), list[int]()
        true, false = builder.constant(True), builder.constant(False)
        blank: set[int] = set()  # The terms with a blank cell in them.
        for position, gate in enumerate(formula.gates):
            op, args = gate.op, [moved[arg] for arg in gate.args]
            is_known = (op in ATOMS or op in PATTERNS or op == "column") and gate.column in self._states
            if op in DECLARATIONS:
                kept = [moved[arg] for arg in gate.args if formula.gates[arg].column not in self._states]
                new = builder.add(op, kept, gate.data) if kept else true
                if op == "required" and not blank.isdisjoint(gate.args):
                    new = false
            elif op == "relation":
                is_blank = not blank.isdisjoint(gate.args)
                new = builder.constant(gate.data == "!=") if is_blank else self._relation(builder, formula, gate, args)
            elif op == "indicator" and args[0] in (true, false):
                new = builder.add("number", data=int(args[0] == true))
            elif op in TERMS:
                if self._is_blank(gate.column) if is_known else not blank.isdisjoint(gate.args):
                    blank.add(position)
                is_number = is_known and position not in blank and self._columns[gate.column].kind != "categorical"
                new = builder.add(*self._number(gate.column)) if is_number else builder.add(op, args, gate.data)
            else:
                new = (
                    builder.constant(self._truth(gate, test))
                    if is_known
                    else fold_constants(builder, op, args, gate.data)
                )
            moved.append(new)
        return builder.build(moved[-1])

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

    def _truth(self, gate: Gate, test: PatternTest) -> bool:
        name = gate.column
        if gate.op in ATOMS:
            return self._state(name) in true_states(self._columns[name], gate)
        return not self._is_blank(name) and test(self._exact(name), gate.op, gate.data[1])

    def _exact(self, name: str) -> Any:
        if not is_one_value(value := self._values[name]):
            raise self._inexact(name)
        return value

    def _inexact(self, name: str) -> DataError:
        return DataError(
            f"{name!r} is given as {self._values[name]!r}, but a rule compares it with other columns or with a "
            "pattern, and so needs one exact value."
        )

    def _number(self, name: str) -> Gate:
        """The term for a cell that is not text."""
        column = self._columns[name]
        if not isinstance(state := column.states[self._state(name)], Span):
            return Gate("number", data=int(state is True))
        is_date = column.scale == "date" or (column.scale == "ordered" and as_number(self._values[name]) is None)
        number: float | None = _inside(state)
        if name in self._tied and not state.is_point:
            number = CellReader(replace(column, scale="date") if is_date else column).number(self._exact(name))
        if number is None or abs(number) == math.inf:
            raise self._inexact(name)
        if is_date:
            return Gate("date", data=iso_text(number))
        op = "clock" if column.scale in ("time", "duration") else "number"
        return Gate(op, data=float(number) if number % 1 else int(number))

    def _relation(self, builder: FormulaBuilder, formula: Formula, gate: Gate, args: list[int]) -> int:
        """The gate for a relation with no blank cell, whose terms are at `args`."""
        names = [side.column for arg in gate.args if (side := formula.gates[arg]).op == "column"]
        known = [name for name in names if name in self._states and self._columns[name].kind == "categorical"]
        if len(known) == 2:
            equal = builder.constant(len({value_key(self._exact(name)) for name in known}) == 1)
        elif known:
            other = self._columns[names[1 - names.index(known[0])]]
            equal = builder.add("in", data=(other.name, (_category(other, self._exact(known[0])),)))
        else:
            relation = builder.add("relation", args, gate.data)
            rewritten = rewrite(builder.build(relation), self._columns).formula
            return relation if rewritten.columns() else _folded(builder, rewritten)
        return equal if gate.data == "==" else fold_constants(builder, "not", [equal])


def is_one_value(value: Any) -> bool:
    """Whether a value in a dict is what a cell can hold, and not OTHER, an interval or nothing."""
    return not (value is OTHER or hasattr(value, "closed") or is_empty(value))


def _folded(builder: FormulaBuilder, formula: Formula) -> int:
    """The constant that a formula without columns comes to."""
    moved: list[int] = []
    for op, args, data in formula.gates:
        moved.append(fold_constants(builder, op, [moved[arg] for arg in args], data))
    return moved[-1]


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
