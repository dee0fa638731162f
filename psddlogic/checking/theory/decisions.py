"""Whether rules can be satisfied, and what they entail."""

from __future__ import annotations

from typing import Any

from psddlogic.checking.grouping import members
from psddlogic.checking.prepared_rules import PreparedRules
from psddlogic.compiler import client
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import RuleError, listing
from psddlogic.logic.terms import PATTERNS


def is_satisfiable(compiled: CompiledRules) -> bool:
    """Whether some row is valid."""
    if not compiled.rules.theory_atoms:
        return compiled.circuit().n_elements > 0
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
        names = (name for name, own in zip(prepared.names, prepared.theory.rule_atoms, strict=True) if own & doubtful)
        raise RuleError(
            f"The answer depends on {listing(map(repr, names))}, where a pattern or a power can be judged only on a "
            "row's cells."
        )
    return True


def _is_independent(prepared: PreparedRules, atom: int) -> bool:
    """Whether an atom is a pattern on a column of which nothing else is said, so that it can be true or false."""
    theory = prepared.theory
    assert theory is not None
    gate = theory.atoms[atom].gates[-1]
    if gate.op not in PATTERNS:
        return False
    column = theory.schema.columns[theory.schema.index(gate.data[0])]
    sharing = sum(bool(columns & theory.atom_columns[atom]) for columns in theory.atom_columns)
    return len(column.states) == 1 and column.kind == "categorical" and sharing == 1


def entails(compiled: CompiledRules, event: Any) -> bool:
    """Whether every valid row has an event."""
    denied = compiled.rules.with_denial(event)
    if denied.theory_atoms:
        return not is_satisfiable(CompiledRules(denied, compiled.budget))
    return not client.is_satisfiable(denied.conjuncts, denied.schema.bit_vtree(compiled.vtree), compiled.budget)
