"""Posteriors under virtual evidence: each row of a table weighs the states of each column by their probabilities."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from psddlogic.arrays import Flags, Floats
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.kernels.weighted import best_rows, marginals, weighted_count
from psddlogic.circuits.literals import FALSE_LITERALS, TRUE_LITERALS
from psddlogic.circuits.queries.logical import uniform
from psddlogic.circuits.rows import Rows, unpack
from psddlogic.compiler.compiled import CompiledRules
from psddlogic.errors import ImpossibleEvidenceError
from psddlogic.logic.schema import Schema
from psddlogic.models.components import Component, best_candidates, log_prob
from psddlogic.models.distribution import Distribution
from psddlogic.tables.encoding import concatenate, decode
from psddlogic.tables.partitions import map_batches
from psddlogic.tables.probabilities import ProbabilityReader, open_probabilities
from psddlogic.tables.table import Batch, Table

if TYPE_CHECKING:
    import pandas as pd

Result = TypeVar("Result")

_CHUNK_NUMBERS = 1 << 19  # The weights held at a time, which bounds memory.
_LEAST_ROWS = 256  # With fewer, preparing a pass outweighs running it.
_MOST_BLAMED = 5


class VirtualEvidence(NamedTuple):
    """A batch as it was read: `chances` has a line for each bit, and `log_prob` has the batch's index."""

    chances: Floats
    log_prob: pd.Series[float]


class RowPrior:
    """Answers about tables of probabilities, under a model, or under rules that give each valid row the weight one."""

    def __init__(self, source: Distribution | CompiledRules, approximate: bool = False) -> None:
        self._approximate, self.schema = approximate, source.schema
        if isinstance(source, Distribution):
            self._model: Distribution | None = source
            self._order, self._components = source.compiled.rules.order, source.components
        else:
            self._model, self._order, circuit = None, source.rules.order, source.satisfiable_circuit()
            self._components = (Component(circuit, np.zeros(circuit.n_elements)),)
        # A model sums an unknown cell out. Rules have no distribution of their own, so there it is a fair draw.
        sizes = np.array([1 if self._model else len(column.states) for column in self.schema.columns], np.float64)
        is_one_hot = np.array([not column.is_plain_boolean for column in self.schema.columns], np.bool_)
        owners = list(self.schema.owners)
        self._unknown, self._is_one_hot = 1 / sizes[owners].repeat(2)[:, None], is_one_hot[owners]

    def open(self, data: Any) -> Table:
        """The data as a table."""
        return open_probabilities(data, self.schema, self._order)

    def map(self, table: Table, answer: Callable[[VirtualEvidence], Result]) -> Iterator[Result]:
        """A function of each batch's evidence. Raises at a row that is impossible."""
        reader = ProbabilityReader(self.schema, table)
        return map_batches(table, partial(self._answer, reader, answer), reader.names or None)

    def marginals(self, evidence: VirtualEvidence) -> pd.DataFrame:
        """The probability of each bit in each row."""
        import pandas as pd

        found = np.empty(evidence.chances.shape)
        for rows, weights in self._chunks(evidence.chances):
            found[:, rows] = _mixed_marginals(self._components, weights)
        return pd.DataFrame(found.T, evidence.log_prob.index, list(self.schema.labels), copy=False)

    def most_probable(self, evidence: VirtualEvidence) -> pd.DataFrame:
        """The best valid row for each row. For a mixture it is the best of the components' best."""
        parts = [_best(self._components, weights) for _, weights in self._chunks(evidence.chances)]
        return decode(concatenate(parts), self.schema).set_axis(evidence.log_prob.index)

    def require_tractable(self) -> None:
        """Refuse a mixture's most probable row, unless an approximation was allowed."""
        if self._model:
            self._model.require_tractable("The most probable row", self._approximate)

    def _answer(self, reader: ProbabilityReader, answer: Callable[[VirtualEvidence], Result], batch: Batch) -> Result:
        import pandas as pd

        chances, scores = reader.read(batch), np.empty(batch.n)
        for rows, weights in self._chunks(chances):
            scores[rows] = np.minimum(log_total(self._components, weights), 0)  # Rounding may pass 0.
            if scores[rows].min(initial=0) == -np.inf:
                row, circuit = int(scores[rows].argmin()), self._components[0].circuit
                raise impossible(circuit, self.schema, weights[:, row] > 0, batch.locate(rows.start + row))
        return answer(VirtualEvidence(chances, pd.Series(scores, batch.row_index(), name="log_prob", copy=False)))

    def _chunks(self, chances: Floats) -> Iterator[tuple[slice, Floats]]:
        """At least one run of rows, each with the weights of its literals."""
        size = max(_CHUNK_NUMBERS // (self.schema.n_literals + 1), _LEAST_ROWS)
        for first in range(0, chances.shape[1] or 1, size):
            part = chances[:, first : first + size]
            weights = np.empty((self.schema.n_literals, part.shape[1]))
            false, true = weights[FALSE_LITERALS], weights[TRUE_LITERALS]
            true[:] = part
            np.subtract(1, true, out=false)
            false[self._is_one_hot] = 1  # The one bit that is set carries the whole weight of its column.
            if np.isnan(true.sum()):
                np.copyto(weights, self._unknown, where=np.isnan(weights))
            yield slice(first, first + size), weights


def log_total(components: Sequence[Component], weights: Floats) -> Floats:
    """For each row of weights, the logarithm of the weighted sum over all rows of a distribution."""
    terms = [weighted_count(circuit, log_theta, weights) + share for circuit, log_theta, share in components]
    return np.asarray(np.logaddexp.reduce(terms))


def impossible(circuit: Circuit, schema: Schema, allowed: Flags, place: str) -> ImpossibleEvidenceError:
    """The error for a row whose `allowed` literals make no valid row. It names columns that suffice for that."""

    def clash(columns: list[int]) -> bool:
        weights = np.ones((len(allowed), 1))
        for index in columns:
            weights[schema.literals(index), 0] = allowed[schema.literals(index)]
        return bool(weighted_count(circuit, log_theta, weights)[0] == -np.inf)

    log_theta, blamed = uniform(circuit), list[int]()
    rest = [index for index in range(len(schema.columns)) if not allowed[schema.literals(index)].all()]
    while not (is_enough := clash(blamed)) and rest and len(blamed) < _MOST_BLAMED:
        # The column that ends the shortest run to clash is needed, and those after it are not.
        del rest[bisect_left(range(len(rest)), True, key=lambda last: clash(blamed + rest[: last + 1])) + 1 :]
        blamed.insert(0, rest.pop())
    names = ", ".join(repr(schema.names[index]) for index in blamed) + ("" if is_enough else " and others")
    return ImpossibleEvidenceError(
        f"In {place}, every valid row has probability zero: what is certain about {names} breaks the rules."
    )


def _mixed_marginals(components: Sequence[Component], weights: Floats) -> Floats:
    """Each row weighs the components by how well they explain it."""
    total, mixed = marginals(components[0].circuit, components[0].log_theta, weights)
    total += components[0].log_weight
    for circuit, log_theta, log_weight in components[1:]:
        scores, found = marginals(circuit, log_theta, weights)
        total = np.logaddexp(total, scores + log_weight)
        mixed += (found - mixed) * np.exp(scores + log_weight - total)
    return mixed


def _best(components: Sequence[Component], weights: Floats) -> Rows:
    def score(rows: Rows) -> Floats:
        drawn: Floats = log_weights.sum(axis=0, where=unpack(rows.literals, rows.n))
        return log_prob(components, rows) + drawn

    with np.errstate(divide="ignore"):
        log_weights = np.log(weights)
    return best_candidates(components, [best_rows(c.circuit, c.log_theta, log_weights) for c in components], score)
