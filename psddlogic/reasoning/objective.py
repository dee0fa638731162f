"""What a best row has the least or the most of."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from numbers import Rational, Real
from typing import Any, NamedTuple

from psddlogic.arguments import name_of
from psddlogic.columns.column import Column
from psddlogic.columns.parsing import as_text
from psddlogic.columns.plain_numbers import as_plain, python_number
from psddlogic.errors import ArgumentError, DataError, RuleError, option
from psddlogic.logic.events import check_event, is_assignment
from psddlogic.logic.formula import Formula, FormulaBuilder
from psddlogic.logic.kinds import moment_counts
from psddlogic.logic.operators import ONE, TIME_UNITS, Sum
from psddlogic.logic.parser import parse_formula
from psddlogic.logic.rules import is_sympy
from psddlogic.logic.schema import Schema
from psddlogic.logic.terms import Sums
from psddlogic.logic.text import to_text
from psddlogic.reasoning.choices import check_names

_TIMES = ("date", "time", "duration")
_PLAIN = ("column", "number", "add", "negate", "multiply")


class Objective(NamedTuple):
    """A term, and its value as a sum. `sign` is -1 to minimise it, and 1 to maximise it."""

    term: Formula
    total: Sum
    sign: int
    has_value: Formula = Formula.of("and")  # That no cell in the term is empty.

    @classmethod
    def of(cls, minimize: Any, maximize: Any, schema: Schema) -> Objective | None:
        """The objective that the arguments of `solve` give, if any."""
        if minimize is not None and maximize is not None:
            raise ArgumentError(f"Give {option('minimize')} or {option('maximize')}, not both.")
        if minimize is None and maximize is None:
            return None
        term = _term(maximize if minimize is None else minimize, schema)
        if (total := Sums(term)[-1]) is None:
            raise RuleError(f"The objective must be linear, and {to_text(term, 80)} is not.")
        check_names(term, schema)
        columns, has_value = list(map(schema.column, term.columns())), Formula.of("and")
        # Checking the kinds in a sum of 10,000 Booleans would take longer than the search.
        if not all(column.is_plain_boolean for column in columns) or any(gate.op not in _PLAIN for gate in term.gates):
            check_event(has_value := Formula.of("relation", term, term, data="<="), schema)
        return cls(term, total, 1 if minimize is None else -1, has_value)

    def shown(self, number: Fraction, schema: Schema) -> Any:
        """One of its values as a number, a date, a time or a duration."""
        timed = [column for column in map(schema.column, self.term.columns()) if column.scale in _TIMES]
        if not timed or any(gate.op in (*TIME_UNITS, "indicator") for gate in self.term.gates):
            return as_plain(number)
        moments = [column for column in timed if column.scale != "duration"]
        is_moment = moments and moment_counts(self.term, {c.name for c in moments}, moments[0].scale)[-1] != 0
        return python_number(moments[0] if is_moment else replace(timed[0], scale="duration"), as_plain(number))

    def counts_truths(self, schema: Schema) -> bool:
        """Whether it is a weighted sum of truth values."""
        return all(
            self.term.gates[key].op == "indicator" if isinstance(key, int) else schema.column(key).kind == "boolean"
            for key in self.total.keys() - {ONE}
        )


def _term(given: Any, schema: Schema) -> Formula:
    if isinstance(given, str):
        return parse_formula(given, is_term=True)
    if is_sympy(given):
        from psddlogic.logic.symbolic import from_sympy

        return from_sympy(given, as_term=True)[0]
    if isinstance(given, Real | list | tuple | set):
        raise ArgumentError(
            f"An objective is a term, as text or SymPy, or a dict of costs, not {type(given).__name__}."
        )
    return _priced(given if is_assignment(given) else _costs_in(given), schema)


def _costs_in(data: Any) -> dict[str, float]:
    """The costs in a table of two columns."""
    from psddlogic.tables.io.source import open_table
    from psddlogic.tables.typed import read_column

    table, costs = open_table(data), dict[str, float]()
    if len(table.names) != 2:
        raise DataError(
            f"A table of costs has two columns, variables and costs, but {table.label} has {len(table.names)}."
        )
    for batch in table.batches():
        values = read_column(batch, 1, Column(table.names[1], "numeric"), is_valued=True).values
        assert values is not None
        for row, (cell, cost) in enumerate(
            zip(batch.values(table.names[0], range(batch.n)), values.numbers.tolist(), strict=True)
        ):
            if (name := as_text(cell)) in costs or math.isnan(cost):
                raise DataError(
                    f"In {batch.locate(row)}, {name!r} has {'a second' if name in costs else 'no number for its'} cost."
                )
            costs[name] = cost
    return costs


def _priced(costs: Mapping[Any, Any], schema: Schema) -> Formula:
    """The sum of the costs of the variables that are true."""
    builder, parts = FormulaBuilder(), []
    for variable, cost in costs.items():
        name = name_of(variable)
        if schema.column(name).kind != "boolean":
            raise ArgumentError(f"{name!r} is not Boolean, so it takes no cost. Write the objective as a term.")
        if not isinstance(cost, Rational) and not (isinstance(cost, Real | Decimal) and math.isfinite(cost)):
            raise ArgumentError(f"The cost of {name!r} must be a finite number, not {cost!r}.")
        # A float stands for the decimal that it prints as.
        exact = (
            Fraction(int(cost.numerator), int(cost.denominator)) if isinstance(cost, Rational) else Fraction(str(cost))
        )
        is_true = builder.add("column", data=name)
        if schema.column(name).blank:  # An empty cell costs nothing.
            is_true = builder.add("indicator", [builder.add("var", data=name)])
        parts.append(builder.add("multiply", [builder.add("number", data=exact), is_true]))
    return builder.build(builder.add("add", parts or [builder.add("number", data=0)]))
