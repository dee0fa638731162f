"""A scikit-learn classifier that predicts from one model of the features and the label together."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from psddlogic.api.model import distribution_of
from psddlogic.arrays import UNKNOWN, Floats
from psddlogic.columns.values import state_of
from psddlogic.errors import DataError
from psddlogic.models.prediction import Predictor
from psddlogic.sklearn.supervised import SupervisedLearner, scoring_weights, totals_of, warn_of_impossible


class PSDDClassifier(ClassifierMixin, SupervisedLearner):  # type: ignore[misc]
    """A classifier that takes text, dates and missing cells as they are, and obeys rules.

    After `fit`, `model_` is a model of the features and the label, which is its `target`. `classes_` has the labels in
    order. Rules call the label by the name of the Series `y`, or else "y".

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
        >>> from psddlogic.sklearn import PSDDClassifier
        >>> PSDDClassifier("a -> y").fit({"a": [1, 0, 0, 0]}, [1, 1, 0, 0]).model_.variables
        ('a', 'y')
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table and its labels.

        Args:
            X: The table.
            y: Each row's label.
            sample_weight: Each row's relative weight.

        Returns:
            This classifier.

        Raises:
            PsddLogicError: Any error of `learn`.

        Example:
            >>> from psddlogic.sklearn import PSDDClassifier
            >>> PSDDClassifier().fit({"a": [1, 0, 0]}, ["cat", "dog", "dog"]).classes_.tolist()
            ['cat', 'dog']
        """
        frame, labels, weights = self._training_rows(X, y, sample_weight)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        frame[self._target] = pd.Categorical.from_codes(codes, pd.Index(self.classes_.tolist()))
        self._learn(frame, weights, target=self._target)
        column = distribution_of(self.model_).schema.column(self._target)
        self._states = np.array([state_of(column, label) for label in self.classes_.tolist()])
        if self._states.min() == UNKNOWN:
            raise DataError(f"The label {str(self.classes_[self._states.argmin()])!r} is read as missing. Rename it.")
        self._totals = np.bincount(codes, totals_of(weights))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, given each row's known cells.

        A row that breaks the rules whatever its class gets the classes' shares of the training rows, with a warning.

        Args:
            X: The table.

        Returns:
            An array with a column for each of `classes_`, whose rows sum to one.

        Raises:
            NotFittedError: `fit` has not been called.
            DataError, FileError: The table cannot be read, or lacks a column.

        Example:
            >>> from psddlogic.sklearn import PSDDClassifier
            >>> PSDDClassifier("a -> y").fit({"a": [1, 0, 0, 0]}, [1, 1, 0, 0]).predict_proba({"a": [1]}).tolist()
            [[0.0, 1.0]]
        """
        chances, states = self._answers(X, Predictor.chances), self._states
        # Classes that the model pools, as it does rare ones past 1,000, divide their state as in the training rows.
        found: Floats = chances[:, states] * np.divide(
            self._totals, np.bincount(states, self._totals)[states], out=np.zeros(len(states)), where=self._totals > 0
        )
        impossible = ~(found.sum(axis=1) > 0)
        warn_of_impossible(impossible, "classes' shares")
        found[impossible] = self._totals
        found /= found.sum(axis=1, keepdims=True)
        return found

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row.

        Args:
            X: The table.

        Returns:
            An array of labels.

        Raises:
            NotFittedError: `fit` has not been called.
            DataError, FileError: The table cannot be read, or lacks a column.

        Example:
            >>> from psddlogic.sklearn import PSDDClassifier
            >>> PSDDClassifier("a -> y").fit({"a": [1, 0, 0, 0]}, [1, 1, 0, 0]).predict({"a": [1]}).tolist()
            [1]
        """
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose class is predicted rightly.

        Args:
            X: The table.
            y: Each row's label.
            sample_weight: Each row's relative weight.

        Returns:
            The accuracy, from 0 to 1.

        Raises:
            NotFittedError: `fit` has not been called.
            DataError, FileError: The table cannot be read, or lacks a column.

        Example:
            >>> from psddlogic.sklearn import PSDDClassifier
            >>> PSDDClassifier("a -> y").fit({"a": [1, 0, 0, 0]}, [1, 1, 0, 0]).score({"a": [1]}, [1])
            1.0
        """
        return float(super().score(X, y, scoring_weights(X, y, sample_weight)))
