"""Whether two models are the same distribution, by comparing them at random points."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.queries.identity import MODULUS, covering_rows, modular_count
from psddlogic.circuits.rows import Rows
from psddlogic.columns.column import Column
from psddlogic.columns.density import log_within, states_of_numbers
from psddlogic.errors import ArgumentError
from psddlogic.logic.events import with_cuts
from psddlogic.logic.schema import Schema
from psddlogic.models.components import log_prob
from psddlogic.models.distribution import Distribution
from psddlogic.models.refining import refined
from psddlogic.models.virtual_evidence import log_total

_SUPPORT_POINTS = 4
# A weight is a uniform draw to one of these powers. Low ones weigh all rows, and high ones a few, improbable or not.
_POWERS = np.repeat([1, 2, 4, 16], 16)
_ROUNDING = 1e-13  # The share of a log probability that long sums may lose.


def equivalent(first: Distribution, second: Distribution, tolerance: float, rng: np.random.Generator) -> bool:
    """Whether the supports are equal, and no point that is tried gives log probabilities further than `tolerance`."""

    def agree(ours: Floats, theirs: Floats) -> bool:
        return np.allclose(ours, theirs, _ROUNDING, tolerance)

    if _with_density(first.schema) != _with_density(second.schema):
        return False
    first, second = _cut_like(first, second), _cut_like(second, first)
    # A state has one number in both models. One that only one model has is then like any other difference of support.
    numbers: dict[Hashable, int] = {None: 0}
    sides = [(model, _numbered(model.schema, numbers)) for model in (first, second)]
    for residues in rng.integers(MODULUS, size=(_SUPPORT_POINTS, len(numbers))):
        residues[0] = 1
        if len({modular_count(model.components[0].circuit, residues[own]) for model, own in sides}) > 1:
            return False
    weights = (1 - rng.random((len(numbers), len(_POWERS)))) ** _POWERS
    weights[0] = 1
    if not agree(*(log_total(model.components, weights[own]) for model, own in sides)):
        return False
    # Those points can hide a parameter that few rows use, so each parameter also gets a row of its own.
    for (model, own), (other, theirs) in sides, sides[::-1]:
        for circuit, log_theta, _ in model.components:
            for rows in covering_rows(circuit, log_theta, rng):
                by_state = np.zeros((len(numbers), rows.literals.shape[1]), np.uint64)
                by_state[own] = rows.literals
                same = Rows.from_true(Rows(by_state[theirs], rows.n).can_be_true, rows.n)
                if not agree(log_prob(model.components, rows), log_prob(other.components, same)):
                    return False
    pairs = ((column, second.schema.by_name[column.name]) for column in first.schema.columns if column.density)
    if not all(agree(*_log_densities(*pair)) for pair in pairs):
        return False
    ours, others = first.compiled.rules, second.compiled.rules
    if (ours.theory_atoms or others.theory_atoms) and set(ours.binding.values()) != set(others.binding.values()):
        raise ArgumentError(
            "The models agree as far as their circuits go, but rules that tie columns together are not in a circuit. "
            "Models with such rules can be compared only if all their rules are written alike."
        )
    return True


def _with_density(schema: Schema) -> dict[str, str | None]:
    """For each column, whether it models numbers or dates, or neither."""
    return {column.name: column.scale if column.density else None for column in schema.columns}


def _cut_like(model: Distribution, other: Distribution) -> Distribution:
    """The same distribution, with the other's bins too."""
    return refined(model, with_cuts(model.schema, {c.name: c.cuts for c in other.schema.columns if c.density}))


def _numbered(schema: Schema, numbers: dict[Hashable, int]) -> list[int]:
    """For each literal, the number of the state that it asserts, or 0 if it only denies one. `numbers` grows."""
    found = [0] * schema.n_literals
    for index, column in enumerate(schema.columns):
        for state, literal in zip(column.states, schema.state_literals(index), strict=True):
            found[literal] = numbers.setdefault((column.name, state), len(numbers))
    return found


def _log_densities(*columns: Column) -> list[Floats]:
    """For each version of a column, the log density within its bin at numbers in all pieces and tails of them all."""
    edges = []
    for density in (column.density for column in columns if column.density):
        positions = np.array([density.edges[0] - 2, *density.edges, density.edges[-1] + 2], np.float64)
        edges.append(density.lattice.numbers(positions) if density.step else positions)
    ends = np.unique(np.concatenate(edges))
    points = np.concatenate([ends, ends[:-1] / 2 + ends[1:] / 2])
    return [log_within(column, states_of_numbers(column, points), points) for column in columns]
