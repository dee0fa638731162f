"""Probabilities and means where numbers are tied more closely than a circuit's bins can hold.

The circuit's figure stands unless a seeded sample contradicts it, since it is the better one for rare events.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import UNKNOWN, Floats
from psddlogic.checking.prepared_rules import prepared_rules
from psddlogic.checking.verdicts import invalid_rows
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.logic.events import Event
from psddlogic.logic.formula import Formula
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.models.distribution import Distribution
from psddlogic.tables.row_values import RowValues

N_DRAWS = 40_000  # The standard error of a probability is then at most 0.0025.
_STANDARD_ERRORS = 3


def needs_sample(model: Distribution, names: Collection[str]) -> bool:
    """Whether rules tie numbers together, or a narrow link ties two of the columns that a question names."""
    schema, places = model.schema, set(map(model.schema.index, names))
    if any(len(places.intersection(link.places)) > 1 for link in model.corrections.links if link.is_narrow):
        return True
    return any(schema.by_name[name].density for atom in model.compiled.rules.theory_atoms for name in atom.columns())


def is_possible(model: Distribution, *formulas: Formula) -> bool:
    """Whether some valid row satisfies all of some formulas."""
    rules = model.compiled.rules.with_rules({f"event {number}": formula for number, formula in enumerate(formulas)})
    prepared = prepared_rules(CompiledRules(rules.as_written, model.compiled.budget))
    return prepared.solver().satisfiable(prepared.holds)


def probability(model: Distribution, event: Event, given: Event, in_circuit: float, values: RowValues) -> float:
    """An event's probability, from the circuit's and from rows that were drawn given the evidence."""
    places = [event.schema.index(name) for name in event.formula.columns()]
    schema = Schema(tuple(event.schema.columns[place] for place in places))
    rows = RowValues([values.states[place] for place in places], {}).rows(schema)
    has_event = ~invalid_rows(CompiledRules(RuleSet({"event": event.formula}, schema)), rows)
    unseen = Formula.of("not", event.formula) if has_event.all() else event.formula
    if has_event.all() == has_event.any() and not is_possible(model, unseen, given.formula):
        return float(has_event[0])
    return float(state_chances(np.array([1 - in_circuit, in_circuit]), has_event.astype(np.intp))[1])


def state_chances(in_circuit: Floats, states: NDArray[Any]) -> Floats:
    """The probability of each of a column's states, from the circuit's and from drawn ones."""
    known = states[states != UNKNOWN]  # Text for which the model knows no valid value is left empty.
    shares = np.bincount(known, minlength=len(in_circuit)) / max(len(known), 1)
    errors = np.sqrt((in_circuit * (1 - in_circuit) + 1 / N_DRAWS) / N_DRAWS)
    return shares if len(known) and (np.abs(shares - in_circuit) > _STANDARD_ERRORS * errors).any() else in_circuit


def mean(in_circuit: float, numbers: Floats) -> float:
    """A column's mean, from the circuit's and from drawn numbers."""
    if not len(numbers := numbers[~np.isnan(numbers)]):
        return in_circuit
    offsets = numbers - numbers[0]  # So that the mean is exact if all are equal.
    drawn, error = float(numbers[0] + offsets.mean()), offsets.std() / math.sqrt(len(numbers))
    return drawn if abs(drawn - in_circuit) > _STANDARD_ERRORS * error else in_circuit
