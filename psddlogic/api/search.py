"""The search of Mattei et al., and its result."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from psddlogic.api.constraints import as_constraints
from psddlogic.api.psdd import PSDD
from psddlogic.api.vtree import Vtree, public_vtree, tree_of
from psddlogic.arguments import Seed, Variable, choice, generator, real_number, whole_number, worker_count
from psddlogic.errors import plural
from psddlogic.files import PathLike
from psddlogic.immutable import Immutable
from psddlogic.models.training import prepare
from psddlogic.paper import search as method
from psddlogic.paper.search import MAX_ELEMENTS

if TYPE_CHECKING:
    from psddlogic.pictures.picture import Picture


class SearchResult(Immutable):
    """The `best` model, and a `table` with a row for each candidate in the order drawn."""

    _best: PSDD
    _records: list[dict[str, Any]]

    @property
    def best(self) -> PSDD:
        """The candidate with the highest BIC."""
        return self._best

    @property
    def table(self) -> pd.DataFrame:
        """A row for each candidate."""
        return pd.DataFrame([record | {"vtree": public_vtree(record["vtree"])} for record in self._records])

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
    if isinstance(compression, str):
        choice("compression", compression, "random", "independence")
    else:
        compression = real_number("compression", compression, most=1)
    seeds = generator(seed).integers(2**63, size=whole_number("candidates", candidates, least=1)).tolist()
    settings = method.Settings(
        compression,
        tree_of(vtree),
        real_number("smoothing", smoothing, most=1e100),
        real_number("alpha", alpha, most=1),
        whole_number("max_elements", max_elements, least=1),
    )
    workers, rules = worker_count(n_jobs), as_constraints(() if constraints is None else constraints)
    training = prepare(data, rules._compiled, columns=columns, weights=weights, counts=counts, on_invalid=on_invalid)
    best, records = method.search(training, settings, seeds, workers)
    return SearchResult._of(_best=PSDD._around(best, rules), _records=records)
