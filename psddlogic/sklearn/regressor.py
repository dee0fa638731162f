"""A scikit-learn regressor that predicts from one model of the features and the label together."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_array

from psddlogic.api.constraints import as_constraints
from psddlogic.arrays import Floats
from psddlogic.errors import DataError
from psddlogic.logic.text import quote_name
from psddlogic.models.prediction import Predictor
from psddlogic.sklearn.supervised import SupervisedLearner, scoring_weights, totals_of, warn_of_impossible


class PSDDRegressor(RegressorMixin, SupervisedLearner):  # type: ignore[misc]
    """A regressor that takes text, dates and missing cells as they are, and obeys rules.

    After `fit`, `model_` is a model of the features and the label, which is its `target` and always a number. Rules
    call the label by the name of the Series `y`, or else "y".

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
        >>> from psddlogic.sklearn import PSDDRegressor
        >>> PSDDRegressor("y >= 0").fit({"a": [1, 1, 0, 0]}, [7, 9, 1, 2]).model_.variables
        ('a', 'y')
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table and its labels.

        Args:
            X: The table.
            y: Each row's number.
            sample_weight: Each row's relative weight.

        Returns:
            This regressor.

        Raises:
            DataError: The labels are dates or durations.
            PsddLogicError: Any error of `learn`.

        Example:
            >>> from psddlogic.sklearn import PSDDRegressor
            >>> PSDDRegressor().fit({"a": [1, 1, 0, 0]}, [7, 9, 1, 2]).n_features_in_
            1
        """
        frame, labels, weights = self._training_rows(X, y, sample_weight)
        if labels.dtype.kind in "mM":
            raise DataError("A regressor's labels are numbers. To predict dates or durations, use learn with target=.")
        frame[self._target] = labels = check_array(
            labels, dtype=[np.float64, np.int64], ensure_2d=False, input_name="y"
        )
        # Undeclared, 0 and 1 would be truth values, and whole numbers could pass for codes or identifiers.
        rules = as_constraints(() if self.constraints is None else self.constraints)
        self._learn(frame, weights, constraints=rules & f"number({quote_name(self._target)})", target=self._target)
        self._mean = np.average(labels, weights=totals_of(weights))
        return self

    def predict(self, X: Any) -> Floats:
        """The mean of the label, given each row's known cells.

        A row that breaks the rules whatever its label gets the mean of the training rows, with a warning.

        Args:
            X: The table.

        Returns:
            An array with a number for each row.

        Raises:
            NotFittedError: `fit` has not been called.
            DataError, FileError: The table cannot be read, or lacks a column.

        Example:
            >>> from psddlogic.sklearn import PSDDRegressor
            >>> PSDDRegressor("a -> y == 7").fit({"a": [1, 1, 0, 0]}, [7, 7, 1, 2]).predict({"a": [1]}).tolist()
            [7.0]
        """
        means = self._answers(X, Predictor.predictions)
        warn_of_impossible(np.isnan(means), "mean")
        return np.where(np.isnan(means), self._mean, means)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the labels' variance that the predictions explain.

        Args:
            X: The table.
            y: Each row's number.
            sample_weight: Each row's relative weight.

        Returns:
            The coefficient of determination, which is at most 1.

        Raises:
            NotFittedError: `fit` has not been called.
            DataError, FileError: The table cannot be read, or lacks a column.

        Example:
            >>> from psddlogic.sklearn import PSDDRegressor
            >>> X, y = {"a": [1, 1, 0, 0]}, [7, 7, 1, 1]
            >>> PSDDRegressor(["a -> y == 7", "not a -> y == 1"]).fit(X, y).score(X, y)
            1.0
        """
        return float(super().score(X, y, scoring_weights(X, y, sample_weight)))
