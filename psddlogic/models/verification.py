"""The proof that a model's support is the valid rows, with failures in the user's terms."""

from collections.abc import Sequence

import numpy as np

from psddlogic.arrays import Floats, Offsets
from psddlogic.compiler.client import find_fault
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import VerificationError, listing
from psddlogic.logic.events import assignment_of
from psddlogic.models.components import Component

SUM_TOLERANCE = 1e-6

_FAULTS = {
    "malformed": "The circuit is not well formed for its vtree",
    "overlap": "Two elements of one node overlap",
    "added": "A row that breaks the rules has positive probability",
    "lost": "A valid row has probability zero",
}


def verify(parts: Sequence[Component], own: CompiledRules, claimed: CompiledRules) -> None:
    """Raise unless each part, over the columns of `own`, is well formed and has the support that `claimed` give."""
    schema = own.schema
    if absent := [name for name in claimed.schema.names if name not in schema]:
        raise VerificationError(f"The model lacks variables of the rules: {listing(map(repr, absent))}.")
    formulas = (
        own.rules.conjuncts
        if claimed is own
        else [*schema.domain(), *map(schema.lower, claimed.rules.formulas.values())]
    )
    for part in parts:
        if fault := find_fault(part.circuit, formulas, claimed.budget):
            try:
                row = None if fault.bits is None else assignment_of(fault.bits, schema)
            except ValueError:  # Some column is in none of its states.
                row = None
            cells = f": {listing((f'{name}={value}' for name, value in row.items()), 30)}" if row else ""
            raise VerificationError(f"{_FAULTS[fault.kind]}{cells}.", row)
    if not has_proper_parameters(parts):
        raise VerificationError("Some parameters are zero, or do not sum to one.")


def has_proper_parameters(parts: Sequence[Component]) -> bool:
    """Whether the parameters of well-formed circuits are positive and sum to one at each node."""
    weights = np.array([part.log_weight for part in parts])
    return _are_distributions(weights, np.zeros(1, np.int64)) and all(
        part.log_theta.shape == part.circuit.prime.shape
        and _are_distributions(part.log_theta, part.circuit.start[part.circuit.unit + 1 : -1])
        for part in parts
    )


def _are_distributions(logs: Floats, starts: Offsets) -> bool:
    if not (np.diff(starts, append=len(logs)) > 0).all() or not (np.isfinite(logs) & (logs < 1)).all():
        return False
    return bool((np.abs(np.add.reduceat(np.exp(logs), starts) - 1) <= SUM_TOLERANCE).all())
