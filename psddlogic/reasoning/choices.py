"""Evidence as separate choices, each of which can be blamed or given up."""

from __future__ import annotations

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from psddlogic.arguments import name_of
from psddlogic.columns.values import value_of
from psddlogic.errors import UnknownVariableError
from psddlogic.logic.events import check_event, is_assignment, refuse_misspelling, value_formula
from psddlogic.logic.formula import Formula
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.rules import RuleReader, refuse_blank
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import quote_value, to_text

_SIMPLE = 10**6  # The largest denominator of a simple fraction.


class Choice(NamedTuple):
    """A variable and its value. A part of a formula that gives no single value is its own text, with the value True."""

    key: str
    value: Any
    formula: Formula


@dataclass(frozen=True)
class SomeOf:
    """In `Constraints.options`, a range that holds all of a column's possible numbers, where they cannot be listed.

    That is so for the multiples of 3, say, or under a rule that is not linear. Not every number in it need be possible.

    Attributes:
        range: The range, in the form that `options` gives any other.

    Example:
        >>> from psddlogic import Constraints
        >>> Constraints("integer(n, legs) and n >= 1 and legs == 3 * n").options()["legs"]
        [SomeOf(range=Interval(3, inf, closed='left'))]
    """

    range: Any

    def __str__(self) -> str:
        return f"some of {self.range}"


def choices_in(event: Any, rules: RuleSet) -> list[Choice]:
    """The entries of a dict, or the parts that `and` joins at the top of a formula."""
    schema = rules.with_shared_categories.schema
    if event is None:
        return []
    if is_assignment(event):
        entries = ((name_of(key), value) for key, value in event.items())
        return [Choice(name, value, formula) for name, value in entries if (formula := _entry(schema, name, value))]
    reader, choices = RuleReader(), dict[str, Choice]()
    formula = reader.formula(event)
    check_names(formula, schema)
    check_event(formula, schema)
    refuse_blank(reader.compared, schema)
    for part in dict.fromkeys(map(formula.part, formula.conjuncts())):
        key, value = _as_entry(part, schema) or (None, None)
        if key is None or key in choices:
            key, value = to_text(part, 10**6), True
        while key in choices:
            key = f"({key})"
        choices[key] = Choice(key, value, part)
    return list(choices.values())


def check_names(formula: Formula, schema: Schema) -> None:
    """Refuse unknown variables, and values that are nearly known ones."""
    for name in formula.columns():
        if name not in schema and name in schema.codes:
            raise UnknownVariableError(f"There is no variable {name!r}. Put text in quotes: {quote_value(name)}.")
        schema.index(name)  # Raises on an unknown name.
    for atom in formula.atoms():
        for value in atom.data[1] if atom.op == "in" else ():
            refuse_misspelling(schema.column(atom.column), value)


def _entry(schema: Schema, name: str, value: Any) -> Formula | None:
    """The formula for an entry of a dict. A float that only rounding parts from a simple fraction stands for that."""
    column = schema.column(name)
    if isinstance(value, list | set | frozenset):
        refuse_misspelling(column, value)
    formula = value_formula(schema, name, value.range if isinstance(value, SomeOf) else value)
    if formula and isinstance(value, float) and column.kind == "numeric" and column.scale in ("number", "ordered"):
        simple = Fraction(value).limit_denominator(_SIMPLE)
        if simple != Fraction(str(value)) and math.isclose(simple, value, rel_tol=2.0**-50):
            return Formula.of("relation", Formula.of("column", data=name), Formula.of("number", data=simple), data="==")
    return formula


def _as_entry(formula: Formula, schema: Schema) -> tuple[str, Any] | None:
    """The variable and its value, if a formula says no more than an entry of a dict could."""
    atom, ops = formula.gates[0], [gate.op for gate in formula.gates]
    if ops in (["var"], ["var", "not"], ["var", "not", "in", "and"]) and len(formula.columns()) == 1:
        return atom.column, value_of(schema.column(atom.column), int(len(ops) == 1))
    if ops == ["in"] and len(atom.data[1]) == 1:
        return atom.column, atom.data[1][0]
    return (atom.column, None) if ops == ["blank"] else None
