"""Keeping rules right once another has blank(x), which makes an empty x a value in all of them."""

from __future__ import annotations

from collections.abc import Iterable, Set

from psddlogic.logic.formula import DECLARATIONS, Formula, FormulaBuilder


def blank_columns(formulas: Iterable[Formula]) -> set[str]:
    """The columns in blank()."""
    return {atom.column for formula in formulas for atom in formula.atoms() if atom.op == "blank"}


def guarded(formula: Formula, blank: Set[str]) -> Formula:
    """The rule, changed to hold wherever a cell whose value it needs is blank."""
    if not (names := _valued(formula, blank)):
        return formula
    op, parts = formula.gates[-1].op, _parts(formula)
    if op == "implies" and all(gate.op != "relation" for gate in formula.gates):
        terms = [_if_filled(term) if _valued(term, blank) else term for term in conjuncts(parts[0])]
        conclusions = (
            term if term.gates[-1].op == "not" else joined("or", [term, *map(_blank, _valued(term, blank))])
            for term in conjuncts(parts[1])
        )
        return Formula.of("implies", joined("and", terms), joined("and", list(conclusions)))
    if op == "relation" and formula.gates[-1].data == "!=":
        return formula
    declared = [part for part in conjuncts(formula) if part.gates[-1].op in DECLARATIONS]
    if not (rest := [part for part in conjuncts(formula) if part not in declared]):
        return formula
    return joined("and", [*declared, Formula.of("or", *map(_blank, names), joined("and", rest))])


def scope(formula: Formula, blank: Set[str]) -> Formula:
    """The rows to which a rule that is not yet guarded applies."""
    premise = _parts(formula)[:1] if formula.gates[-1].op == "implies" else []
    return Formula.of("and", *premise, *(Formula.of("not", _blank(name)) for name in _valued(formula, blank)))


def conjuncts(formula: Formula) -> list[Formula]:
    """The parts of a conjunction, or else the formula."""
    return _parts(formula) if formula.gates[-1].op == "and" else [formula]


def joined(op: str, parts: list[Formula]) -> Formula:
    """One formula, or several under a connective."""
    return parts[0] if len(parts) == 1 else Formula.of(op, *parts)


def _parts(formula: Formula) -> list[Formula]:
    return list(map(formula.part, formula.gates[-1].args))


def _valued(formula: Formula, blank: Set[str]) -> list[str]:
    own = blank_columns([formula])
    return [name for name in formula.columns() if name in blank and name not in own]


def _blank(name: str) -> Formula:
    return Formula.of("blank", data=name)


def _if_filled(term: Formula) -> Formula:
    """A term of a premise that is false of a blank, as only a negation is not."""
    if term.gates[-1].op != "not":
        return term
    name, builder = term.gates[0].column, FormulaBuilder()
    if term.gates[0].op == "var":
        return builder.build(builder.truth(name, False))
    return Formula.of("and", term, Formula.of("not", _blank(name)))
