"""Probabilities and means from a seeded sample, where numbers are tied more closely than a circuit's bins can hold."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.checking.prepared_rules import prepared_rules
from psddlogic.checking.verdicts import invalid_rows
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.logic.events import Event
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.models.distribution import Distribution
from psddlogic.tables.row_values import RowValues

N_DRAWS = 40_000  # The standard error of a probability is then at most 0.0025.
RARE_EVENT = 0.001  # Below this, a sample says too little.


def needs_sample(model: Distribution, names: Collection[str]) -> bool:
    """Whether rules tie numbers together, or a narrow link ties two of the columns that a question names."""
    schema, places = model.schema, set(map(model.schema.index, names))
    if any(len(places.intersection(link.places)) > 1 for link in model.corrections.links if link.is_narrow):
        return True
    return any(schema.by_name[name].density for atom in model.compiled.rules.theory_atoms for name in atom.columns())


def is_possible(model: Distribution, *events: Event) -> bool:
    """Whether some valid row has all the events."""
    rules = model.compiled.rules.with_rules({f"event {number}": event.formula for number, event in enumerate(events)})
    prepared = prepared_rules(CompiledRules(rules.as_written, model.compiled.budget))
    return prepared.solver().satisfiable(prepared.holds)


def share_with(event: Event, values: RowValues) -> float:
    """The share of some complete rows that have an event."""
    places = [event.schema.index(name) for name in event.formula.columns()]
    schema = Schema(tuple(event.schema.columns[place] for place in places))
    rows = RowValues([values.states[place] for place in places], {}).rows(schema)
    return float((~invalid_rows(CompiledRules(RuleSet({"event": event.formula}, schema)), rows)).mean())


def state_shares(schema: Schema, values: RowValues) -> list[Floats]:
    """For each column, the share of each state. Text for which the model knows no valid value counts as OTHER."""
    states = (
        np.where(line < 0, len(c.categories), line) for c, line in zip(schema.columns, values.states, strict=True)
    )
    return [
        np.bincount(line, minlength=len(c.states)) / values.n for c, line in zip(schema.columns, states, strict=True)
    ]
