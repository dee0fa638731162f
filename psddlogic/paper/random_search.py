"""The search of Mattei et al.: draw structures, verify and fit each, and keep the best by BIC."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.queries.logical import count
from psddlogic.errors import TooLargeError
from psddlogic.logic.schema import Schema
from psddlogic.models.distribution import Distribution
from psddlogic.models.estimation import estimate, statistics_of, total_log_likelihood
from psddlogic.models.training import Training
from psddlogic.models.unseen import unseen_odds, with_odds
from psddlogic.models.verification import verify
from psddlogic.paper.categorical import by_columns, on_bit_vtree
from psddlogic.paper.dyck import random_vtree
from psddlogic.paper.expansion import AtRandom, expand
from psddlogic.vtrees.tree import ColumnTree

MAX_ELEMENTS = 100_000  # Lower than the limit for a single structure, since a search builds and verifies many.
_CANDIDATES_PER_TASK = 10  # A task sends the rows to a worker, which costs too much to do for each candidate.


class SearchSettings(NamedTuple):
    """The arguments of the public `search` that shape each candidate."""

    compression: str | float
    vtree: ColumnTree | None
    smoothing: float
    alpha: float
    max_elements: int


def search(
    training: Training, settings: SearchSettings, seeds: list[int], n_jobs: int | None
) -> tuple[Distribution, list[dict[str, Any]]]:
    """The best of the candidates that some seeds give, and a record of each."""
    support = training.compiled.satisfiable_circuit(settings.vtree)
    base = None if settings.vtree is None else by_columns(training.compiled, settings.vtree)
    maker = _CandidateMaker(settings, training, count(support), _closed_odds(training, support), base)
    tasks = (
        delayed(maker.best_of)(seeds[i : i + _CANDIDATES_PER_TASK]) for i in range(0, len(seeds), _CANDIDATES_PER_TASK)
    )
    records: list[dict[str, Any]] = []
    best, best_bic = None, -math.inf
    for model, bic, more in Parallel(n_jobs=n_jobs)(tasks):
        records += more
        if bic > best_bic:
            best, best_bic = model, bic
    if best is None:
        raise TooLargeError(
            f"All {len(records):,} candidates were skipped for passing {settings.max_elements:,} elements "
            "(max_elements). search suits about a dozen variables; use learn for more."
        )
    return replace(best, compiled=training.compiled), records


@dataclass(frozen=True)
class _CandidateMaker:
    """What the candidates of one search share."""

    settings: SearchSettings
    training: Training
    n_valid: int  # The number of rows that the rules allow.
    odds: dict[int, float]  # See `_closed_odds`.
    base: Circuit | None  # The rules on the given vtree, if there is one.

    def best_of(self, seeds: list[int]) -> tuple[Distribution | None, float, list[dict[str, Any]]]:
        """The best of these seeds' candidates, its BIC, and a record of each."""
        tried = [self._candidate(np.random.default_rng(seed)) for seed in seeds]
        scored = [(model, record["bic"]) for model, record in tried if model is not None]
        best, bic = max(scored, key=lambda pair: pair[1], default=(None, -math.inf))
        return best, bic, [record for _, record in tried]

    def _candidate(self, rng: np.random.Generator) -> tuple[Distribution | None, dict[str, Any]]:
        compiled, rows, weighting, *_ = self.training
        vtree = self.settings.vtree or random_vtree(compiled.schema.names, rng)
        drawn_rate, compression = rng.random(), self.settings.compression
        rate = {"random": drawn_rate, "independence": math.nan}.get(str(compression), compression)
        record = {"vtree": vtree, "compression": rate}
        record |= dict.fromkeys(("n_parameters", "log_likelihood", "bic"), math.nan)
        if (structure := self._structure(vtree, float(rate), rng)) is None:
            return None, record | {"skipped": True}
        verify(structure.components, compiled, compiled)
        data = statistics_of(structure.components, rows, weighting.totals)
        fitted, _ = estimate(structure.components, data, self.settings.smoothing)
        model = Distribution(compiled, tuple(with_odds(fitted, self.odds)))
        likelihood = total_log_likelihood(model.components, data)
        scores = {"log_likelihood": likelihood, "bic": model.bic(likelihood, data.total)}
        return model, record | scores | {"n_parameters": model.n_parameters, "skipped": False}

    def _structure(self, vtree: ColumnTree, rate: float, rng: np.random.Generator) -> Distribution | None:
        """The unfitted candidate, or None if it is too large."""
        compiled, rows, weighting, *_ = self.training
        # A random vtree with a wide left subtree may take minutes just to compile, so it is skipped before that.
        widest = min(self.n_valid, _most_left_assignments(vtree, compiled.schema))
        if self.settings.vtree is None and widest > self.settings.max_elements:
            return None
        base = self.base or by_columns(compiled, vtree)
        try:
            if self.settings.compression == "independence":
                from psddlogic.paper.independence import ByIndependence, complete_counts

                counts = complete_counts(rows, weighting.totals, base.tree)
                grown = expand(base, ByIndependence(self.settings.alpha), self.settings.max_elements, counts)
            else:
                grown = expand(base, AtRandom(rate, rng), self.settings.max_elements)
        except TooLargeError:
            return None
        return Distribution.uniform(compiled, on_bit_vtree(grown, compiled.schema))


def _closed_odds(training: Training, support: Circuit) -> dict[int, float]:
    """The odds of OTHER in the columns that declare their categories. Smoothing decides those of the rest."""
    compiled, rows, weighting, closed = training.compiled, training.rows, training.weighting, training.closed
    schema = compiled.schema
    odds = unseen_odds(schema, support, rows, weighting.totals, closed) if closed else {}
    return {bit: value for bit, value in odds.items() if schema.names[schema.owners[bit]] in closed}


def _most_left_assignments(vtree: ColumnTree, schema: Schema) -> int:
    """The most combinations of states that the columns of one left subtree have."""
    counts: list[int] = []
    for name, left, right in zip(vtree.nodes, vtree.left, vtree.right, strict=True):
        counts.append(counts[left] * counts[right] if name is None else len(schema.columns[schema.index(name)].states))
    return max((counts[left] for left in vtree.left if left >= 0), default=1)
