"""Evidence as separate choices, each of which can be blamed or given up."""

from __future__ import annotations

from typing import Any, NamedTuple

from psddlogic.arguments import name_of
from psddlogic.columns.values import value_of
from psddlogic.logic.events import check_event, is_assignment, refuse_misspelling, value_formula
from psddlogic.logic.formula import Formula
from psddlogic.logic.rules import RuleReader, refuse_blank
from psddlogic.logic.schema import Schema
from psddlogic.logic.text import to_text


class Choice(NamedTuple):
    """A variable and its value. A part of a formula that gives no single value is its own text, with the value True."""

    key: str
    value: Any
    formula: Formula


def choices_in(event: Any, schema: Schema) -> list[Choice]:
    """The entries of a dict, or the parts that `and` joins at the top of a formula."""
    if event is None:
        return []
    if is_assignment(event):
        values = ((name_of(key), value) for key, value in event.items())
        return [
            Choice(name, value, formula) for name, value in values if (formula := value_formula(schema, name, value))
        ]
    reader, choices = RuleReader(), dict[str, Choice]()
    formula = reader.formula(event)
    for name in formula.columns():
        schema.index(name)  # Raises on an unknown name.
    check_event(formula, schema)
    refuse_blank(reader.compared, schema)
    for atom in formula.atoms():
        for value in atom.data[1] if atom.op == "in" else ():
            refuse_misspelling(schema.column(atom.column), value)
    for part in map(formula.part, formula.conjuncts()):
        key, value = _as_entry(part, schema) or (None, None)
        if key is None or key in choices:
            key, value = to_text(part, 10**6), True
        choices[key] = Choice(key, value, part)
    return list(choices.values())


def _as_entry(formula: Formula, schema: Schema) -> tuple[str, Any] | None:
    """The variable and its value, if a formula says no more than an entry of a dict could."""
    atom, ops = formula.gates[0], [gate.op for gate in formula.gates]
    if ops in (["var"], ["var", "not"], ["var", "not", "in", "and"]) and len(formula.columns()) == 1:
        return atom.column, value_of(schema.column(atom.column), int(len(ops) == 1))
    if ops == ["in"] and len(atom.data[1]) == 1:
        return atom.column, atom.data[1][0]
    return (atom.column, None) if ops == ["blank"] else None
