"""A model without its public face: rules, and a weighted list of circuits whose support is their valid rows."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from psddlogic.arrays import UNKNOWN, Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.queries.logical import uniform
from psddlogic.columns.density import log_within
from psddlogic.columns.description import Description
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import IntractableError, TooLargeError, option
from psddlogic.logic.events import Event, has_densities
from psddlogic.logic.schema import Schema
from psddlogic.models.components import Component, log_prob
from psddlogic.models.corrections.parts import NO_CORRECTIONS, Corrections
from psddlogic.models.tied import settling
from psddlogic.models.tied.equalities import solved_columns
from psddlogic.tables.encoding import encode_pieces
from psddlogic.tables.row_values import RowValues, read_values
from psddlogic.tables.table import Batch
from psddlogic.vtrees.tree import ColumnTree

MAX_LISTED = 200_000  # Each element takes a few kilobytes as a sentence or in a graph.
_PIECE_BITS = 1 << 26  # Rows are packed this many bits at a time, which takes 16 MB.


@dataclass(frozen=True, eq=False)
class Distribution:
    """A PSDD has one component. A mixture has one or more, and `history` holds the rows of `Model.history`."""

    compiled: CompiledRules
    components: tuple[Component, ...]
    is_mixture: bool = False
    history: tuple[Mapping[str, Any], ...] = ()
    descriptions: Mapping[str, Description] | None = None  # Of the table that it learned, if that is known.
    corrections: Corrections = NO_CORRECTIONS

    @classmethod
    def uniform(cls, compiled: CompiledRules, circuit: Circuit) -> Distribution:
        """The PSDD on a circuit of the rules under which all valid rows are equally likely."""
        return cls(compiled, (Component(circuit, uniform(circuit)),))

    @property
    def schema(self) -> Schema:
        """The columns."""
        return self.compiled.rules.schema

    @property
    def vtree(self) -> ColumnTree:
        """The vtree of the first component. Those of a mixture may differ."""
        return self.schema.column_vtree(self.components[0].circuit.tree)

    @cached_property
    def has_densities(self) -> bool:
        """Whether some column has a density."""
        return has_densities(self.schema)

    @cached_property
    def is_plain(self) -> bool:
        """Whether it has no density and no theory atom, and each bit tree follows from its vtree, as in format 1.

        Such a model has few bits a column, and is sampled bit by bit.
        """
        schema, trees = self.schema, {component.circuit.tree for component in self.components}
        if self.compiled.rules.theory_atoms or self.has_densities:
            return False
        return schema.is_boolean or all(tree == schema.bit_vtree(schema.column_vtree(tree)) for tree in trees)

    def event(self, event: Any) -> Event:
        """A user's event over these columns."""
        return Event(event, self.schema, by_column=not self.is_plain)

    @property
    def n_elements(self) -> int:
        """The size of the circuits, counting two elements for a true terminal."""
        return sum(component.circuit.n_elements for component in self.components)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters: one fewer than its elements at each sum, and likewise for the components."""
        sums = sum(component.circuit.root - component.circuit.unit for component in self.components)
        return self.n_elements - sums + len(self.components) - 1

    def bic(self, log_likelihood: float, n_rows: float) -> float:
        """The BIC that goes with a total log-likelihood: equation 7 of Mattei et al."""
        return log_likelihood - math.log(n_rows) / 2 * self.n_parameters

    def log_prob(self, batch: Batch) -> Floats:
        """The log probability, or density, of each row of a batch. A row with an unreadable cell is invalid."""
        if self.has_densities:
            values, unreadable = read_values(batch, self.schema)
            scores = log_prob_of_values(self.components, self.schema, self.free_part(values))
            scores[unreadable] = -np.inf
        else:
            scores = self._log_prob_of_states(batch)
        if self.compiled.rules.theory_atoms:
            scores[settling.breaks(self.compiled, batch)] = -np.inf
        return scores

    def free_part(self, values: RowValues) -> RowValues:
        """The rows without the cells that an equality works out from the others, since those are certain."""
        states = list(values.states)
        for place, inputs in solved_columns(self.compiled).items():
            is_fixed = np.all([values.states[other] != UNKNOWN for other in inputs], axis=0)
            states[place] = np.where(is_fixed, UNKNOWN, states[place])
        return RowValues(states, values.numbers)

    def _log_prob_of_states(self, batch: Batch) -> Floats:
        scores = []
        for piece in encode_pieces(batch, self.schema):
            scores.append(log_prob(self.components, piece.rows))
            for flags in piece.unreadable.values():
                scores[-1][flags] = -np.inf
        return scores[0] if len(scores) == 1 else np.concatenate(scores)

    def require_listable(self, query: str) -> None:
        """Refuse to make Python objects for each element of the large circuits that numbers and wide columns get."""
        if not self.is_plain and self.n_elements > MAX_LISTED:
            raise TooLargeError(
                f"{query} would pass the limit of {MAX_LISTED:,} elements: the model has {self.n_elements:,}. Learn "
                "from fewer columns, or draw the circuit's most probable branches."
            )

    def require_tractable(self, query: str, approximate: bool) -> None:
        """Refuse a query that a mixture can only approximate, unless that is allowed."""
        if self.is_mixture and not approximate:
            raise IntractableError(
                f"{query} of a mixture cannot be computed exactly in reasonable time. Allow an approximation "
                f"with {option('approximate=True')}, or learn with {option('components=1')}."
            )


def log_prob_of_values(components: Sequence[Component], schema: Schema, values: RowValues) -> Floats:
    """The log probability of each row's states, plus that of its numbers given those."""
    scores, step = log_prob_of_numbers(schema, values), _PIECE_BITS // schema.n_bits + 1
    for start in range(0, values.n, step):
        rows = slice(start, start + step)
        scores[rows] += log_prob(components, values.take(rows).rows(schema))
    return scores


def log_prob_of_numbers(schema: Schema, values: RowValues) -> Floats:
    """The log probability of each row's numbers, given its states."""
    scores = np.zeros(values.n)
    for index, numbers in values.numbers.items():
        scores += log_within(schema.columns[index], values.states[index], numbers)
    return scores
