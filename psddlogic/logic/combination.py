"""The rows that either of two sets of rules allows, and those that one does not."""

from __future__ import annotations

from collections.abc import Iterator

from psddlogic.logic.connectives import CONNECTIVES, fold_constants
from psddlogic.logic.formula import Formula, FormulaBuilder, Gate
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.rules import name_rules, schema_of
from psddlogic.logic.schema import Schema
from psddlogic.logic.terms import is_binding


def either(one: RuleSet, other: RuleSet) -> RuleSet:
    """One rule that holds where either side does. The keys, warnings and required columns that both have stay."""
    both = one.with_rules(other.formulas, other.known_columns, other.compared)
    theirs = set(other.formulas.values())
    shared = [
        (name, formula) for name, formula in one.formulas.items() if not is_binding(formula) and formula in theirs
    ]
    if required := [name for name in both.schema.names if name in one.required_columns & other.required_columns]:
        shared.append(("required", Formula.of("required", *(Formula.of("column", data=name) for name in required))))
    return _with_only(
        both, [(None, Formula.of("or", as_formula(one, both.schema), as_formula(other, both.schema))), *shared]
    )


def complement(rules: RuleSet) -> RuleSet:
    """One rule that holds where some of these fail."""
    return _with_only(rules, [(None, Formula.of("not", as_formula(rules, rules.schema)))])


def _with_only(rules: RuleSet, entries: list[tuple[str | None, Formula]]) -> RuleSet:
    """Other rules over the same columns, which keep their declarations."""
    formulas = name_rules([*((None, declaration) for declaration in dict.fromkeys(_declarations(rules))), *entries])
    return RuleSet(
        formulas, schema_of(formulas, rules.schema.names, rules.schema.columns), rules.ordered, rules.compared
    )


def _declarations(rules: RuleSet) -> Iterator[Formula]:
    for formula in rules.binding.values():
        yield from (formula.part(position) for position, gate in enumerate(formula.gates) if gate.op == "declare")


def as_formula(rules: RuleSet, schema: Schema) -> Formula:
    """What some rules say of a complete row of a schema, as one formula that may stand inside another."""
    builder, columns = FormulaBuilder(), schema.by_name

    def plain(formula: Formula) -> int:
        def gate_for(position: int, gate: Gate, args: list[int]) -> int:
            if gate.op == "required":
                names = [name for name in formula.bare_columns(gate) if columns[name].blank]
                return builder.joined("and", [builder.add("not", [builder.add("blank", data=name)]) for name in names])
            if gate.op == "declare" or (gate.op == "blank" and not columns[gate.column].blank):
                return builder.constant(gate.op == "declare")
            if gate.op in CONNECTIVES:
                return fold_constants(builder, gate.op, args, gate.data)
            return builder.add(gate.op, args, gate.data)

        return formula.fold(gate_for)[-1]

    parts = [part for part in map(plain, rules.binding.values()) if part != builder.constant(True)]
    return builder.build(builder.joined("and", parts))
