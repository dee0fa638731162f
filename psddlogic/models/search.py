"""The search of Mattei et al.: draw structures, verify and fit each, and keep the best by BIC."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import Parallel, delayed

from psddlogic.arguments import Seed, Variable, choice, generator, real_number, whole_number, worker_count
from psddlogic.circuits.circuit import Circuit
from psddlogic.circuits.logical import count
from psddlogic.errors import TooLargeError, plural
from psddlogic.files import PathLike
from psddlogic.logic.schema import Schema
from psddlogic.models.estimation import estimate, tally, total_log_likelihood
from psddlogic.models.novelty import novelty_odds, with_novelty
from psddlogic.models.psdd import PSDD
from psddlogic.models.training import Training, prepare
from psddlogic.structure.columns import by_columns, spliced
from psddlogic.structure.expansion import AtRandom, expand
from psddlogic.vtrees.vtree import Vtree

if TYPE_CHECKING:
    import pandas as pd

    from psddlogic.pictures.picture import Picture

MAX_ELEMENTS = 100_000
CANDIDATES_A_JOB = 10


@dataclass(frozen=True, eq=False, repr=False)
class SearchResult:
    """The `best` model, and a `table` with a row for each candidate in the order drawn."""

    best: PSDD
    table: pd.DataFrame

    def draw(self, path: PathLike | None = None) -> Picture:
        """A picture of the candidates' scores against their sizes, saved if there is a path."""
        from psddlogic.pictures.charts import search_chart

        return search_chart(self.table).saved(path)

    def __repr__(self) -> str:
        tried = f"{plural(len(self.table), 'candidate')} ({self.table['skipped'].sum():,} skipped)"
        return f"<Search of {tried}: best BIC {self.table['bic'].max():.2f} for {self.best}>"


def search(
    data: Any,
    constraints: Any = None,
    *,
    candidates: int = 200,
    compression: str | float = "random",
    vtree: Vtree | None = None,
    smoothing: float = 0.1,
    weights: Iterable[float] | None = None,
    counts: Iterable[float] | None = None,
    seed: Seed = 0,
    alpha: float = 0.05,
    columns: Iterable[Variable] | None = None,
    on_invalid: str = "raise",
    max_elements: int = MAX_ELEMENTS,
    n_jobs: int | None = None,
) -> SearchResult:
    """Draw partly compressed structures, verify and fit each, and score it by BIC.

    This suits up to about a dozen variables. Past that, use `learn`.

    Args:
        data: The table.
        constraints: The rules, if any.
        candidates: How many structures to draw.
        compression: "random" draws a rate of compression for each candidate, and a number fixes the rate.
            "independence" merges unless a G-test on the complete rows' right-hand variables gives `p < alpha`.
        vtree: The vtree of every candidate. By default each draws its own, uniformly.
        smoothing: Added to the count of every possible element.
        weights: Each row's relative weight, as in a survey. Their scale changes nothing.
        counts: How many times each row occurs.
        seed: The same seed gives the same result for any `n_jobs`.
        alpha: The level of the G-test.
        columns: The columns to model. The default is all.
        on_invalid: "raise", "drop" or "repair", for rows that break the rules.
        max_elements: Larger candidates are listed as skipped.
        n_jobs: The number of joblib workers.
    """
    import pandas as pd

    if isinstance(compression, str):
        choice("compression", compression, "random", "independence")
    else:
        compression = real_number("compression", compression, most=1)
    seeds = generator(seed).integers(2**63, size=whole_number("candidates", candidates, least=1)).tolist()
    parallel = Parallel(n_jobs=worker_count(n_jobs))
    trial = _Trial(
        compression=compression,
        vtree=vtree,
        smoothing=real_number("smoothing", smoothing, most=1e100),
        alpha=real_number("alpha", alpha, most=1),
        limit=whole_number("max_elements", max_elements, least=1),
        training=(
            training := prepare(
                data, constraints, columns=columns, weights=weights, counts=counts, on_invalid=on_invalid
            )
        ),
        n_valid=count(support := training.constraints.support(vtree)),
        odds=_closed_odds(training, support),
        base=None if vtree is None else by_columns(training.constraints, vtree),
    )
    jobs = (delayed(trial.best_of)(seeds[i : i + CANDIDATES_A_JOB]) for i in range(0, len(seeds), CANDIDATES_A_JOB))
    records: list[dict[str, Any]] = []
    best, best_bic = None, -math.inf
    for model, bic, more in parallel(jobs):
        records += more
        if bic > best_bic:
            best, best_bic = model, bic
    if best is None:
        raise TooLargeError(
            f"All {len(records):,} candidates were skipped for passing {max_elements:,} elements (max_elements). "
            "search suits about a dozen variables; use learn for more."
        )
    return SearchResult(PSDD.from_parts(training.constraints, best.parts), pd.DataFrame(records))


@dataclass(frozen=True)
class _Trial:
    """What the candidates of one search share."""

    compression: str | float
    vtree: Vtree | None
    smoothing: float
    alpha: float
    limit: int
    training: Training
    n_valid: int
    odds: dict[int, float]
    base: Circuit | None  # The rules on the given vtree, if there is one.

    def best_of(self, seeds: list[int]) -> tuple[PSDD | None, float, list[dict[str, Any]]]:
        """The best of these seeds' candidates, its BIC, and a record of each."""
        tried = [self._candidate(np.random.default_rng(seed)) for seed in seeds]
        scored = [(model, record["bic"]) for model, record in tried if model is not None]
        best, bic = max(scored, key=lambda pair: pair[1], default=(None, -math.inf))
        return best, bic, [record for _, record in tried]

    def _candidate(self, rng: np.random.Generator) -> tuple[PSDD | None, dict[str, Any]]:
        constraints, rows, weighting, _ = self.training
        vtree = self.vtree or Vtree.random(constraints.variables, rng)
        rate = {"random": rng.random(), "independence": math.nan}.get(str(self.compression), self.compression)
        record = {"vtree": vtree, "compression": rate}
        record |= dict.fromkeys(("n_parameters", "log_likelihood", "bic"), math.nan)
        if (structure := self._structure(vtree, float(rate), rng)) is None:
            return None, record | {"skipped": True}
        structure.verify()
        data = tally(structure.parts, rows, weighting.totals)
        model = PSDD.from_parts(
            constraints, with_novelty(estimate(structure.parts, data, self.smoothing)[0], self.odds)
        )
        likelihood = total_log_likelihood(model.parts, data)
        scores = {"log_likelihood": likelihood, "bic": model.penalised(likelihood, data.total)}
        return model, record | scores | {"n_parameters": model.n_parameters, "skipped": False}

    def _structure(self, vtree: Vtree, rate: float, rng: np.random.Generator) -> PSDD | None:
        """The unfitted candidate, or None if it is too large."""
        constraints, rows, weighting, _ = self.training
        # A random vtree with a wide left subtree may take minutes just to compile, so it is skipped unseen.
        if self.vtree is None and min(self.n_valid, _most_left_assignments(vtree, constraints.schema)) > self.limit:
            return None
        base = self.base or by_columns(constraints, vtree)
        try:
            if self.compression == "independence":
                from psddlogic.structure.independence import ByIndependence, complete_counts

                counts = complete_counts(rows, weighting.totals, base.tree)
                grown = expand(base, ByIndependence(self.alpha), self.limit, counts)
            else:
                grown = expand(base, AtRandom(rate, rng), self.limit)
        except TooLargeError:
            return None
        return PSDD.uniform(constraints, spliced(grown, constraints.schema))


def _closed_odds(training: Training, support: Circuit) -> dict[int, float]:
    """The odds of OTHER in the columns that declare their categories. Smoothing decides those of the rest."""
    constraints, rows, weighting, closed = training
    schema = constraints.schema
    odds = novelty_odds(schema, support, rows, weighting.totals, weighting.counts, closed) if closed else {}
    return {bit: value for bit, value in odds.items() if schema.names[schema.owners[bit]] in closed}


def _most_left_assignments(vtree: Vtree, schema: Schema) -> int:
    """The most combinations of states that the columns of one left subtree have."""
    counts: list[int] = []
    for name, left, right in zip(vtree.nodes, vtree.left, vtree.right, strict=True):
        counts.append(counts[left] * counts[right] if name is None else len(schema.columns[schema.index(name)].states))
    return max((counts[left] for left in vtree.left if left >= 0), default=1)
