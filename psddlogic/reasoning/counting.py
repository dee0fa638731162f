"""Exact numbers of valid rows that have an event. Unlike the other questions, these need the circuit."""

from __future__ import annotations

from dataclasses import replace
from operator import add, mul
from typing import Any

import numpy as np

from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.literals import TRUE_LITERALS
from psddlogic.circuits.queries import logical
from psddlogic.compiler.client import compile_formulas
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.logic.events import Event


def count(compiled: CompiledRules, given: Any) -> int:
    """The number of valid rows with an event."""
    if given is None:
        return logical.count(compiled.circuit())
    circuit, allowed = _narrowed(compiled, given)
    return int(logical.fold(circuit, [*allowed, 1], add, mul)[-1])


def counts(compiled: CompiledRules, given: Any) -> list[int]:
    """For each bit, the number of those rows in which it is set."""
    return logical.literal_counts(*_narrowed(compiled, given))[TRUE_LITERALS]


def _narrowed(compiled: CompiledRules, given: Any) -> tuple[Circuit, list[int]]:
    """A circuit and, by 1 and 0, the literals that it may use, which together are the rules and the event."""
    compiled.rules.refuse_theory_atoms()
    event, circuit = Event(given, compiled.schema, by_column=True), compiled.circuit()
    if event.evidence is not None:
        return circuit, np.stack([event.evidence != 1, event.evidence != 0], axis=1).ravel().astype(int).tolist()
    conjuncts = compiled.rules.conjuncts
    both = replace(conjuncts, formulas=(*conjuncts.formulas, event.lowered))
    return compile_formulas(both, circuit.tree, compiled.budget), [1] * compiled.schema.n_literals
