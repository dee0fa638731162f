"""`learn` as a scikit-learn density estimator."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from psddlogic.arrays import Floats
from psddlogic.models.training import require_rows
from psddlogic.models.weighting import Weighting, in_row_order
from psddlogic.sklearn.base import Learner, checked, seed_of
from psddlogic.tables.io.source import open_table


class PSDDEstimator(DensityMixin, Learner):  # type: ignore[misc]
    """A density estimator that obeys rules. After `fit`, `model_` is the `PSDD` or `Mixture`.

    As scikit-learn requires, it is mutable, and only `fit` checks the arguments. `learn` says more about each.

    Args:
        constraints: `Constraints`, or anything that makes them.
        vtree: The vtree. By default one is chosen.
        objective: "likelihood" or "bic".
        components: 1 for a `PSDD`. A larger number, or "auto", for a `Mixture`.
        columns: The columns to model. By default, all of them.
        on_invalid: "raise", "drop" or "repair", for rows that break the rules.
        rare: Categories in fewer rows are pooled, and extreme numbers are drawn in. 1 keeps all.
        time_limit: Seconds after which the best model so far is kept.
        n_jobs: The number of joblib workers.
        random_state: The seed: an integer, a NumPy generator or a `RandomState`.

    Example:
        >>> from psddlogic.sklearn import PSDDEstimator
        >>> estimator = PSDDEstimator("a -> b").fit({"a": [1, 0, 0, 0], "b": [1, 1, 0, 0]})
        >>> estimator.model_.variables
        ('a', 'b')
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, counts: Any = None) -> Self:
        """Learn from a table.

        Args:
            X: The table.
            y: Ignored.
            sample_weight: Each row's relative weight.
            counts: How many times each row occurs.

        Returns:
            This estimator.

        Raises:
            PsddLogicError: Any error of `learn`.

        Example:
            >>> from psddlogic.sklearn import PSDDEstimator
            >>> PSDDEstimator("a -> b").fit({"a": [1, 0, 0, 0], "b": [1, 1, 0, 0]}).n_features_in_
            2
        """
        table = self._training_table(X)
        self._learn(checked(X), in_row_order("sample_weight", sample_weight, table), counts)
        return self

    def score_samples(self, X: Any) -> Floats:
        """Each row's log probability.

        Args:
            X: The table.

        Returns:
            An array with a natural logarithm for each row, which is `-inf` for an invalid one.

        Raises:
            NotFittedError: `fit` has not been called.
            DataError, FileError: The table cannot be read, or lacks a column.

        Example:
            >>> from psddlogic.sklearn import PSDDEstimator
            >>> estimator = PSDDEstimator("a -> b").fit({"a": [1, 0, 0, 0], "b": [1, 1, 0, 0]})
            >>> estimator.score_samples({"a": [1], "b": [0]}).tolist()
            [-inf]
        """
        table = self._table(X)
        return self.model_.log_prob(table)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, *, counts: Any = None) -> float:
        """The mean log probability of the rows.

        Args:
            X: The table.
            y: Ignored.
            sample_weight: Each row's relative weight.
            counts: How many times each row occurs.

        Returns:
            The mean, weighted if there are weights or counts. Higher is better.

        Raises:
            NotFittedError: `fit` has not been called.
            DataError, FileError: The table cannot be read, lacks a column, or is empty.

        Example:
            >>> from psddlogic.sklearn import PSDDEstimator
            >>> estimator = PSDDEstimator("a -> b").fit({"a": [1, 0, 0, 0], "b": [1, 1, 0, 0]})
            >>> estimator.score({"a": [0], "b": [0]}) > estimator.score({"a": [1], "b": [0]})
            True
        """
        scores = self.score_samples(X)
        table = open_table(checked(X), numbered=True, quiet=True)
        weights, counts = in_row_order("sample_weight", sample_weight, table), in_row_order("counts", counts, table)
        weighting = Weighting.of(weights, counts, len(scores))
        require_rows(weighting.counts.sum())
        keep = weighting.counts > 0
        return float(np.average(scores[keep], weights=weighting.kept(keep).totals))

    def sample(self, n_samples: int = 1, random_state: Any = None) -> pd.DataFrame:
        """Rows drawn from the model.

        Args:
            n_samples: The number of rows.
            random_state: An integer, a NumPy generator or a `RandomState`. None gives other rows each time.

        Returns:
            A data frame with a column for each variable.

        Raises:
            NotFittedError: `fit` has not been called.
            ArgumentError: An argument has the wrong type or is out of range.

        Example:
            >>> from psddlogic.sklearn import PSDDEstimator
            >>> estimator = PSDDEstimator("a -> b").fit({"a": [1, 0, 0, 0], "b": [1, 1, 0, 0]})
            >>> estimator.sample(5, random_state=0).shape
            (5, 2)
        """
        check_is_fitted(self, "model_")
        return self.model_.sample(n_samples, seed=seed_of(random_state))[list(self.model_.variables)]
