"""A model without its public face: rules, and a weighted list of circuits whose support is their valid rows."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from psddlogic.arrays import Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.queries.logical import uniform
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import IntractableError, option
from psddlogic.logic.schema import Schema
from psddlogic.models.components import Component, log_prob
from psddlogic.tables.encoding import encode_pieces
from psddlogic.tables.table import Batch
from psddlogic.vtrees.tree import ColumnTree


@dataclass(frozen=True, eq=False)
class Distribution:
    """A PSDD has one component. A mixture has one or more, and `history` holds the rows of `Model.history`."""

    compiled: CompiledRules
    components: tuple[Component, ...]
    is_mixture: bool = False
    history: tuple[Mapping[str, Any], ...] = ()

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
        """The vtree that all components share."""
        return self.schema.column_vtree(self.components[0].circuit.tree)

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
        """The log probability of each row of a batch. A row with an unreadable cell is invalid."""
        scores = []
        for piece in encode_pieces(batch, self.schema):
            scores.append(log_prob(self.components, piece.rows))
            for flags in piece.unreadable.values():
                scores[-1][flags] = -np.inf
        return scores[0] if len(scores) == 1 else np.concatenate(scores)

    def require_tractable(self, query: str, approximate: bool) -> None:
        """Refuse a query that a mixture can only approximate, unless that is allowed."""
        if self.is_mixture and not approximate:
            raise IntractableError(
                f"{query} of a mixture cannot be computed exactly in reasonable time. Allow an approximation "
                f"with {option('approximate=True')}, or learn with {option('components=1')}."
            )
