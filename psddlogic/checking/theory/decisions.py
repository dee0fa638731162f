"""Whether rules can be satisfied, what they entail, and whether they equal others."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from psddlogic.checking.grouping import members
from psddlogic.checking.prepared_rules import PreparedRules
from psddlogic.checking.solver import entails_all
from psddlogic.columns.column import Column, Declaration
from psddlogic.compiler.budget import Clock
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.compiler.trials import Trials
from psddlogic.errors import RuleError, listing
from psddlogic.logic.clauses import Conjuncts
from psddlogic.logic.declarations import declarations_in
from psddlogic.logic.formula import Formula, Gate
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.logic.terms import PATTERNS


def is_satisfiable(compiled: CompiledRules) -> bool:
    """Whether some row is valid."""
    if compiled.is_compiled:
        return compiled.circuit().n_elements > 0
    if not compiled.rules.theory_atoms:
        return not _follows(compiled, compiled.rules, Conjuncts((Formula.of("or"),)))
    from psddlogic.checking.theory.smt import SmtSolver

    prepared = PreparedRules(compiled)
    assert prepared.theory is not None
    for nonlinear in (False, True):  # The linear atoms alone are far easier, and may settle it.
        solver = SmtSolver(prepared.network, prepared.theory, nonlinear)
        if not solver.satisfiable(prepared.holds):
            return False
        if not solver.free:
            return True
    if doubtful := sum(1 << atom for atom in members(solver.free) if not _is_independent(prepared, atom)):
        names = (
            name for name, atoms in zip(prepared.names, prepared.theory.rule_atoms, strict=True) if atoms & doubtful
        )
        named = listing(repr(name) for name in names if name != "denial") or "the question"
        raise RuleError(
            f"The answer depends on {named}, where a pattern or a power can be judged only on a row's cells."
        )
    return True


def _is_independent(prepared: PreparedRules, atom: int) -> bool:
    """Whether an atom is a pattern on a column of which nothing else is said, so that it can be true or false."""
    theory = prepared.theory
    assert theory is not None
    gate = theory.atoms[atom].gates[-1]
    if gate.op not in PATTERNS:
        return False
    column = theory.schema.column(gate.data[0])
    sharing = sum(bool(columns & theory.atom_columns[atom]) for columns in theory.atom_columns)
    return len(column.states) == 1 and column.kind == "categorical" and sharing == 1


def entails(compiled: CompiledRules, event: Any) -> bool:
    """Whether every valid row has an event."""
    rules = compiled.rules
    # Where the rules' states decide everything, the event is read by itself, which long rules make far quicker.
    if not rules.theory_atoms and not rules.required:
        alone = replace(rules, formulas={}).with_denial(event)
        if not alone.theory_atoms:
            claim = Conjuncts((Formula.of("not", alone.lowered["denial"]),))
            return _follows(compiled, rules.with_schema(alone.schema), claim)
    return not is_satisfiable(CompiledRules(rules.with_denial(event), compiled.budget))


def equivalent(one: CompiledRules, other: CompiledRules) -> bool:
    """Whether two sets of rules have the same valid rows, over the columns of both, and the same keys and warnings."""
    if any(unmatched_checks(one, other)) or any(unmatched_checks(other, one)):
        return False
    return entails_rules(one, other) and entails_rules(other, one)


def entails_rules(compiled: CompiledRules, other: CompiledRules) -> bool:
    """Whether all of the other's rules follow: its keys, declarations and warnings too."""
    if any(unmatched_checks(compiled, other)):
        return False
    schema = joint_schema(compiled.rules, other.rules)
    if not _all_follow(compiled, compiled.rules.with_schema(schema), other.rules.with_schema(schema)):
        return False
    return all(is_whole(compiled, column.name) for column in schema.columns if column.integer)


def unmatched_checks(compiled: CompiledRules, other: CompiledRules) -> Iterator[str]:
    """The names of the other's keys, declarations and warnings that do not follow from those of the first."""
    rules, claims = compiled.rules, other.rules
    for name, key in claims.keys.items():
        if not any(set(columns) <= set(key) for columns in rules.keys.values()):
            yield name
    # Where an empty cell is a value, the rules' logic says whether it is allowed.
    guarded = rules.required_columns | {column.name for column in rules.schema.columns if column.blank}
    yield from (name for name, columns in claims.required.items() if not guarded.issuperset(columns))
    if unshared := _readings(claims) - _readings(rules):
        for name, formula in claims.binding.items():
            if any(not unshared.isdisjoint(_reading(*declared)) for declared in declarations_in(formula)):
                yield name
    if claims.warnings is not None:
        warnings = CompiledRules(rules.warnings or RuleSet({}, Schema()), compiled.budget)
        for name, formula in claims.warnings.formulas.items():
            if not entails_rules(warnings, CompiledRules(replace(claims.warnings, formulas={name: formula}))):
                yield name


def _readings(rules: RuleSet) -> set[tuple[str, str, object]]:
    return {reading for column in rules.schema.columns for reading in _reading(column.name, column.declared)}


def _reading(name: str, declared: Declaration) -> list[tuple[str, str, object]]:
    """What a declaration says of how a column is read, beyond its kind: a format, `exact` and `optional`."""
    return [(name, field, value) for field, value in declared._asdict().items() if value and field != "kind"]


def joint_schema(a: RuleSet, b: RuleSet) -> Schema:
    """The columns of both sets of rules, with the states of both."""
    if a.schema.by_name == b.schema.by_name:
        return a.schema
    return a.with_rules(b.formulas, b.known_columns, b.compared).schema


def new_claims(rules: RuleSet, claims: RuleSet) -> dict[str, Formula]:
    """The binding claims that are not among the rules as they stand, less declarations, which the columns hold."""
    known = set(rules.binding.values())
    return {name: _undeclared(formula) for name, formula in claims.binding.items() if formula not in known}


def _all_follow(compiled: CompiledRules, rules: RuleSet, claims: RuleSet) -> bool:
    """Whether rules of any kind follow from the compiled ones, which `rules` has over the claims' columns."""
    if not (rules.theory_atoms or claims.theory_atoms):
        return _follows(compiled, rules, claims.conjuncts)
    new = new_claims(rules, claims).values()
    denials = (rules.with_rules({"denial": Formula.of("not", formula)}, rules.schema.columns) for formula in new)
    return not any(is_satisfiable(CompiledRules(denied, compiled.budget)) for denied in denials)


def _follows(compiled: CompiledRules, rules: RuleSet, claims: Conjuncts) -> bool:
    """Whether claims follow from the compiled rules, which `rules` has over the claims' bits.

    A SAT solver needs no diagram, so it goes first.
    """
    clock = Clock(compiled.budget)
    if (answer := entails_all(rules.conjuncts, claims, rules.schema, clock.check)) is not None:
        return answer
    denial = Formula.of(
        "not", Formula.of("and", *claims.formulas, *claims.given.formulas("bit", range(rules.schema.n_bits)))
    )
    vtree = CompiledRules(compiled.rules, compiled.budget, compiled.vtree_by(clock)).for_rules(rules).vtree
    denied = replace(rules.conjuncts, formulas=(*rules.conjuncts.formulas, denial))
    return not Trials(denied, clock).finish("satisfiable", rules.schema.bit_vtree(vtree))


def _undeclared(formula: Formula) -> Formula:
    """A formula without its declarations, which the columns' kinds hold already."""
    return formula.replaced(
        {position: Gate("and") for position, gate in enumerate(formula.gates) if gate.op == "declare"}
    )


def is_whole(compiled: CompiledRules, name: str) -> bool:
    """Whether valid rows have only whole numbers in a column."""
    rules = compiled.rules
    column = rules.schema.by_name.get(name, Column(name, "numeric"))
    whole = tuple(cut.number for cut in column.cuts if cut.above and cut.number % 1 == 0)
    allowed = [Formula.of("in", data=(name, whole))] * bool(whole) + [Formula.of("blank", data=name)] * column.blank
    if column.integer or entails(compiled, Formula.of("or", *allowed)):
        return True
    if any(name in atom.columns() for atom in rules.theory_atoms):
        raise RuleError(f"The answer depends on whether {name!r} is whole. Add integer({name}) to both sides.")
    return False
