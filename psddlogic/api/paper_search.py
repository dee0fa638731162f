"""The search of Mattei et al., and its result."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd

from psddlogic.api.constraints import as_constraints
from psddlogic.api.psdd import PSDD
from psddlogic.api.vtree import Vtree, public_vtree, tree_of
from psddlogic.arguments import Seed, Variable, choice, generator, real_number, whole_number, worker_count
from psddlogic.errors import plural
from psddlogic.files import PathLike
from psddlogic.immutable import Immutable
from psddlogic.models.training import prepare
from psddlogic.paper import random_search as method
from psddlogic.paper.random_search import MAX_ELEMENTS
from psddlogic.pictures.picture import Picture, saved


class SearchResult(Immutable):
    """What `search` returns: the `best` model, and a `table` of all candidates.

    Attributes:
        best: The candidate with the highest BIC.
    """

    best: PSDD
    _records: list[dict[str, Any]]

    @property
    def table(self) -> pd.DataFrame:
        """A new data frame with a row for each candidate, in the order drawn.

        Example:
            >>> from psddlogic import search
            >>> result = search({"a": [1, 0, 0, 0], "b": [1, 1, 0, 0]}, "a -> b", candidates=3)
            >>> result.table["n_parameters"].tolist()
            [2, 2, 2]
        """
        return pd.DataFrame([record | {"vtree": public_vtree(record["vtree"])} for record in self._records])

    def draw(self, path: PathLike | None = None) -> Picture:
        """A chart of the candidates' scores against their sizes.

        Args:
            path: A file to save it in, if any: .svg, .png or .pdf.

        Returns:
            The `Picture`, which shows in a notebook.

        Raises:
            ArgumentError: The suffix names no format of this picture.
            FileError: The file cannot be written.

        Example:
            >>> from psddlogic import search
            >>> result = search({"a": [1, 0, 0, 0], "b": [1, 1, 0, 0]}, "a -> b", candidates=3)
            >>> "3 candidates scored" in result.draw().svg
            True
        """
        from psddlogic.pictures.charts import search_chart

        return saved(search_chart(self.table), path)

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
    rare: int = 5,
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
        weights, counts: As for `learn`.
        seed: The same seed gives the same result for any `n_jobs`.
        alpha: The level of the G-test.
        columns: The columns to model. The default is all.
        on_invalid: "raise", "drop" or "repair", for rows that break the rules.
        max_elements: Larger candidates are listed as skipped.
        n_jobs: The number of joblib workers.
        rare: As for `learn`.

    Returns:
        The `SearchResult`, with the best model and a table of all candidates.

    Raises:
        DataError, FileError, InvalidRowsError, UnsatisfiableError, RuleError, VtreeError: As for `learn`.
        TooLargeError: Every candidate was skipped, or the rules do not compile within their budget.
        ArgumentError: An argument has the wrong type or is out of range.

    Example:
        >>> from psddlogic import search
        >>> result = search({"a": [1, 0, 0, 0], "b": [1, 1, 0, 0]}, "a -> b", candidates=3)
        >>> result.best.verify()
        True
    """
    if isinstance(compression, str):
        choice("compression", compression, "random", "independence")
    else:
        compression = real_number("compression", compression, most=1)
    seeds = generator(seed).integers(2**63, size=whole_number("candidates", candidates, least=1)).tolist()
    settings = method.SearchSettings(
        compression,
        tree_of(vtree),
        real_number("smoothing", smoothing, most=1e100),
        real_number("alpha", alpha, most=1),
        whole_number("max_elements", max_elements, least=1),
    )
    workers, rules = worker_count(n_jobs), as_constraints(() if constraints is None else constraints)
    rules._compiled.rules.refuse_theory_atoms()
    training = prepare(
        data,
        rules._compiled,
        columns=columns,
        weights=weights,
        counts=counts,
        on_invalid=on_invalid,
        rare=whole_number("rare", rare, least=1),
        most_bins=lambda *_: 4,  # An expanded structure has a parameter for each valid row of states.
    )
    best, records = method.search(training, settings, seeds, workers)
    return SearchResult._of(best=PSDD._around(best, rules), _records=records)
