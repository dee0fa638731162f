"""The same distribution over finer states, so that any threshold or value of a column with a density is an event."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from psddlogic.arrays import Floats, Offsets, sum_by
from psddlogic.circuits.queries.splitting import split_bits
from psddlogic.columns.column import BLANK, Column, Span
from psddlogic.columns.density import log_masses, log_within
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.logic.events import cut_for
from psddlogic.logic.rule_set import RuleSet
from psddlogic.logic.schema import Schema
from psddlogic.models.components import Component
from psddlogic.models.corrections.parts import Corrections
from psddlogic.models.distribution import Distribution

# The logarithm of the width that is given to a part with no mass. Such a part can then be evidence, and beside any part
# that has mass its probability underflows to exactly 0.
LOG_INFINITESIMAL = -1000.0


def refined(model: Distribution, schema: Schema) -> Distribution:
    """The model over a schema that differs from its own only in further cuts of columns with a density."""
    if schema is model.schema:
        return model
    runs = {}
    for index, (coarse, fine) in enumerate(zip(model.schema.columns, schema.columns, strict=True)):
        if len(fine.cuts) > len(coarse.cuts):
            parents, shares = log_shares_of_parts(coarse, fine)
            for state in np.flatnonzero(np.bincount(parents) > 1):
                runs[model.schema.bits(index)[state]] = shares[parents == state]
    components = [Component(*split_bits(circuit, theta, runs), weight) for circuit, theta, weight in model.components]
    compiled, corrections = with_finer_schema(model.compiled, schema), refined_corrections(model, schema)
    return replace(model, compiled=compiled, components=tuple(components), corrections=corrections)


def refined_corrections(model: Distribution, schema: Schema) -> Corrections:
    """The model's corrections over such a schema."""
    pairs = enumerate(zip(model.schema.columns, schema.columns, strict=True))
    return model.corrections.refined(
        {place: _parents(old, new) for place, (old, new) in pairs if new is not old and old.density}
    )


def refined_for(model: Distribution, rules: RuleSet) -> Distribution:
    """The model with the cuts that other rules need. Rules on columns that it lacks are ignored."""
    known = (formula for formula in rules.binding.values() if all(name in model.schema for name in formula.columns()))
    return refined(model, cut_for(known, model.schema))


def with_finer_schema(compiled: CompiledRules, schema: Schema) -> CompiledRules:
    """The same rules over further cuts."""
    return compiled if schema == compiled.schema else compiled.for_rules(replace(compiled.rules, schema=schema))


def log_shares_of_parts(coarse: Column, fine: Column) -> tuple[Offsets, Floats]:
    """For each state of a column with further cuts, the state that it is part of, and its log probability in that."""
    parents, spans = _parents(coarse, fine), [state for state in fine.states if isinstance(state, Span)]
    shares = np.zeros(len(parents))
    shares[: len(spans)] = log_masses(fine)[: len(spans)]
    if len(massless := np.flatnonzero(shares == -np.inf)):
        low, high = np.array([(spans[part].low.number, spans[part].high.number) for part in massless], np.float64).T
        # On a lattice, the gap between two points has no mass either, but infinitely more than a number in it.
        point = LOG_INFINITESIMAL if fine.density and fine.density.step else 0.0
        widths = np.log(high - low, out=np.full(len(low), point), where=high > low)
        masses = np.nan_to_num(log_masses(coarse)[parents[massless]], neginf=0)
        heights = masses + log_within(coarse, parents[massless], low / 2 + high / 2)
        shares[massless] = heights + widths + LOG_INFINITESIMAL
    totals = np.logaddexp.reduceat(shares, np.flatnonzero(np.diff(parents, prepend=-1)))
    return parents, shares - totals[parents]


def coarsened(chances: Floats, fine: Schema, coarse: Schema) -> Floats:
    """The probabilities of a schema's bits, from those of a schema with further cuts."""
    if fine is coarse:
        return chances
    pairs = zip(coarse.columns, fine.columns, strict=True)
    bits = [
        np.array(coarse.bits(index))[_parents(own, finer) if own.density else slice(None)]
        for index, (own, finer) in enumerate(pairs)
    ]
    return np.minimum(sum_by(np.concatenate(bits), chances), 1)


def _parents(coarse: Column, fine: Column) -> Offsets:
    old = set(coarse.cuts)
    return np.cumsum([0, *(cut in old for cut in fine.cuts), *[1] * (fine.states[-1] is BLANK)])
