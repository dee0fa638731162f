"""The proof that a model's support is the valid rows, with failures in the user's terms."""

from collections.abc import Sequence

import numpy as np

from psddlogic.arrays import Floats, Offsets
from psddlogic.circuits.automaton import FORBIDDEN, automaton_of
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.validation import is_well_formed
from psddlogic.compiler.client import find_fault
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import VerificationError, listing
from psddlogic.logic.clauses import Conjuncts
from psddlogic.logic.events import assignment_of
from psddlogic.logic.schema import Schema
from psddlogic.models.components import Component

SUM_TOLERANCE = 1e-6  # Far above the rounding of floats, and far below any real fault.

_FAULTS = {
    "malformed": "The circuit is not well formed for its vtree",
    "overlap": "Two elements of one node overlap",
    "added": "A row that breaks the rules has positive probability",
    "lost": "A valid row has probability zero",
}


def verify(components: Sequence[Component], own: CompiledRules, claimed: CompiledRules) -> None:
    """Raise unless each component, over the columns of `own`, is well formed and has the `claimed` support.

    Under theory atoms that is the support of their relaxation.
    """
    schema = own.schema
    if not set(claimed.rules.theory_atoms) <= set(own.rules.theory_atoms):  # Nothing would make samples meet them.
        claimed.rules.refuse_theory_atoms()
    if absent := [name for name in claimed.schema.names if name not in schema]:
        raise VerificationError(f"The model lacks variables of the rules: {listing(map(repr, absent))}.")
    if claimed is own or claimed.rules.theory_atoms:
        formulas = (own.relaxed.rules if claimed is own else claimed.rules.with_schema(schema).relaxation).conjuncts
    else:
        formulas = Conjuncts((*schema.domain(), *map(schema.lower, claimed.rules.binding.values())))
    for component in components:
        if _is_proved_by_columns(component.circuit, schema, formulas, claimed):
            continue
        if fault := find_fault(component.circuit, formulas, claimed.budget):
            try:
                row = None if fault.bits is None else assignment_of(fault.bits, schema)
            except ValueError:  # Some column is in none of its states.
                row = None
            cells = f": {listing((f'{name}={value}' for name, value in row.items()), 30)}" if row else ""
            raise VerificationError(f"{_FAULTS[fault.kind]}{cells}.", row)
    if not has_proper_parameters(components):
        raise VerificationError("Some parameters are zero, or do not sum to one.")


def _is_proved_by_columns(circuit: Circuit, schema: Schema, formulas: Conjuncts, claimed: CompiledRules) -> bool:
    """Whether a chain of whole columns has the right support. Its automaton is far smaller than it is."""
    if schema.is_boolean or not is_well_formed(circuit):
        return False
    if not (found := automaton_of(circuit, list(map(schema.state_literals, range(len(schema.columns)))))):
        return False
    if not claimed.rules.binding and not any((table == FORBIDDEN).any() for table in found.tables):
        return True
    return find_fault(found.circuit, formulas, claimed.budget) is None


def has_proper_parameters(components: Sequence[Component]) -> bool:
    """Whether the parameters of well-formed circuits are positive and sum to one at each node."""
    weights = np.array([component.log_weight for component in components])
    return _are_distributions(weights, np.zeros(1, np.int64)) and all(
        component.log_theta.shape == component.circuit.prime.shape
        and _are_distributions(component.log_theta, component.circuit.start[component.circuit.unit + 1 : -1])
        for component in components
    )


def _are_distributions(logs: Floats, starts: Offsets) -> bool:
    if not (np.diff(starts, append=len(logs)) > 0).all() or not (np.isfinite(logs) & (logs < 1)).all():
        return False
    return bool((np.abs(np.add.reduceat(np.exp(logs), starts) - 1) <= SUM_TOLERANCE).all())
