"""The rules that hold among some columns, whatever the others are.

Resolution gives plain clauses, so it goes first. If it leaves a variable, all rules are compiled and then quantified in
PySDD: a part of the rules, or their resolvents, can have a far larger diagram than the whole.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from psddlogic.circuits.literals import bit_of, literal_of, truth_of
from psddlogic.compiler.client import quantified
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.compiler.decompile import formula_of
from psddlogic.compiler.trials import Trials
from psddlogic.errors import RuleError, listing
from psddlogic.logic.clauses import Clauses, Conjuncts, NamedClauses
from psddlogic.logic.formula import Formula
from psddlogic.logic.resolution import eliminated
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.rules import name_rules
from psddlogic.logic.schema import Schema
from psddlogic.logic.state_text import states_formula
from psddlogic.logic.text import to_text

LOCAL_WORK = 30_000  # For compiling only the rules that resolution leaves.
MOST_UNSIMPLIFIED = 100  # Most resolvents follow from the others. With more than this, it pays to drop those.


def project(compiled: CompiledRules, names: Sequence[str]) -> CompiledRules:
    """The rules over the named columns. Those that speak of no other column stay as they are."""
    rules, kept = compiled.rules, set(names)
    columns = Schema(tuple(rules.schema.columns[rules.schema.index(name)] for name in names))
    for atom in rules.theory_atoms:
        if lost := [name for name in atom.columns() if name not in kept]:
            raise RuleError(
                f"Cannot project {listing(map(repr, lost))} away, because more than categories and intervals decide "
                f"{to_text(atom, 80)}. Keep those columns, or leave out the rules that have this test."
            )
    # Each theory atom is one more Boolean column, after the rules' own, and is kept.
    schema, n = rules.abstraction.schema, len(rules.schema.names)
    atoms = dict(enumerate(rules.theory_atoms, n))
    hidden = schema.bits_of(index for index, name in enumerate(rules.schema.names) if name not in kept)
    trials = Trials(_conjuncts_on(rules, hidden, kept), compiled.budget)
    others, clock = trials.conjuncts.others, trials.clock
    clauses = trials.conjuncts.clauses if trials.has_few_clauses else trials.simplified.as_clauses()
    clauses = eliminated(clauses, set(hidden).difference(*(formula.bits() for formula in others)), clock.check)
    if len(clauses) > MOST_UNSIMPLIFIED:
        clauses = Trials(Conjuncts(others, clauses), clock).simplified.as_clauses()
    is_left = clauses.any(np.isin(bit_of(clauses.literals), hidden))
    resolvents, derived, vtree, circuit = clauses.where(~is_left), list[Formula](), compiled.given_vtree, None
    if others or is_left.any():
        # The vtree is chosen for all the rules and kept, since the quantified part may be small on no other.
        whole = compiled.for_rules(rules.abstraction) if atoms else compiled
        circuit = quantified(whole.circuit_by(clock), hidden, clock)
        vtree, rest = whole.vtree, circuit
        local = Trials(Conjuncts(others, clauses.where(is_left)), clock).bottom_up(circuit.tree, LOCAL_WORK)
        if local:
            rest = quantified(local.circuit(), hidden, clock)  # A shorter rule, which does not repeat the others.
        else:
            resolvents = Clauses.of([])
        derived = [formula_of(rest, [_clause_formula([literal_of(b, 1)], schema, atoms) for b in range(schema.n_bits)])]
    if isinstance(rules.formulas, NamedClauses) and schema.is_boolean:
        staying: Mapping[str, Formula] = rules.formulas.among(schema.names, kept, resolvents)
    else:
        staying = {name: formula for name, formula in rules.formulas.items() if kept.issuperset(formula.columns())}
        derived = [*(_clause_formula(clause, schema, atoms) for clause in resolvents.lists()), *derived]
    still_required = {name for formula in staying.values() for name in formula.required()} if rules.required else set()
    if lost := [name for name in names if name in rules.required_columns - still_required]:
        derived.append(Formula.of("required", *(Formula.of("column", data=name) for name in lost)))
    if derived:
        known = {Formula.of("and"), *staying.values()}
        staying = name_rules(
            [*staying.items(), *((None, rule) for rule in dict.fromkeys(derived) if rule not in known)]
        )
    projected = replace(rules, formulas=staying, schema=columns, ordered=True)
    vtree = vtree and vtree.project({name: name for name in names})
    if circuit is None or vtree is None or atoms or not names:
        return CompiledRules(projected, compiled.budget, vtree)
    moved = dict(zip(schema.bits_of(map(schema.index, names)), range(columns.n_bits), strict=True))
    support = formula_of(circuit, [Formula.of("bit", data=moved.get(bit, 0)) for bit in range(schema.n_bits)])
    circuit = Trials([support], clock).circuit(columns.bit_vtree(vtree))
    return CompiledRules.of_circuit(projected, compiled.budget, circuit)


def _conjuncts_on(rules: RuleSet, hidden: Sequence[int], kept: set[str]) -> Conjuncts:
    """What the rules and the columns' domains say that involves a hidden bit."""
    schema = rules.abstraction.schema
    if isinstance(rules.formulas, NamedClauses) and schema.is_boolean:
        given = rules.conjuncts.given
        return Conjuncts((), given.where(given.any(np.isin(bit_of(given.literals), hidden))))
    domain = [formula for formula in schema.domain() if schema.names[schema.owners[formula.bits()[0]]] not in kept]
    binding = rules.abstraction.binding
    touched = [schema.lower(binding[name]) for name in binding if not kept.issuperset(rules.formulas[name].columns())]
    return Conjuncts((*domain, *touched))


def _clause_formula(clause: list[int], schema: Schema, atoms: dict[int, Formula]) -> Formula:
    """A clause over bits as a rule over columns, with what it rules out as the premise."""
    allowed: dict[int, set[int]] = {}
    for literal in clause:
        index = schema.owners[bit_of(literal)]
        states = set(range(len(schema.columns[index].states)))
        state = {schema.bit_states(index)[schema.bits(index).index(bit_of(literal))]}
        allowed.setdefault(index, set()).update(state if truth_of(literal) else states - state)
    premises, conclusions = list[Formula](), list[Formula]()
    for index, inside in allowed.items():
        column = schema.columns[index]
        rest = set(range(len(column.states))) - inside
        if not rest:
            return Formula.of("and")
        is_premise = len(rest) < len(inside) or (inside == {0} and column.is_plain_boolean)
        if column.kind == "categorical":  # The side without OTHER can name its values.
            is_premise = len(column.categories) in inside
        if inside:
            formula = atoms.get(index) or states_formula(column, rest if is_premise else inside)
            (premises if is_premise else conclusions).append(formula)
    premise, conclusion = (
        parts[0] if len(parts) == 1 else Formula.of(op, *parts)
        for op, parts in (("and", premises), ("or", conclusions))
    )
    if premises and conclusions:
        return Formula.of("implies", premise, conclusion)
    return Formula.of("not", premise) if premises else conclusion
