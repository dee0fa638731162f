"""A scikit-learn classifier that predicts from one model of the features and the label together."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_consistent_length, column_or_1d

from psddlogic.api.model import distribution_of
from psddlogic.arguments import names_of
from psddlogic.arrays import UNKNOWN, Floats
from psddlogic.columns.values import state_of
from psddlogic.errors import DataError, InvalidRowsWarning, warn
from psddlogic.models.prediction import Predictor
from psddlogic.models.weighting import Weighting, in_row_order
from psddlogic.sklearn.base import Learner, checked, frame_of
from psddlogic.tables.io.source import open_table
from psddlogic.tables.table import Table


class PSDDClassifier(ClassifierMixin, Learner):  # type: ignore[misc]
    """A classifier that takes text, dates and missing cells as they are, and obeys rules.

    After `fit`, `model_` is a model of the features and the label, and `classes_` has the labels in order. Rules call
    the label by the name of the Series `y`, or else "y".

    Args:
        constraints: `Constraints`, or anything that makes them.
        vtree: The vtree. By default one is chosen.
        objective: "likelihood" or "bic".
        components: 1 for a `PSDD`. A larger number, or "auto", for a `Mixture`.
        columns: The columns to model. By default, all of them.
        on_invalid: "raise", "drop" or "repair", for rows that break the rules.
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
        name = y.name if isinstance(getattr(y, "name", None), str) and y.name.strip() else "y"
        table = self._training_table(X, name)
        frame, sample_weight = frame_of(table), _weights_by_position(sample_weight, table, y)
        while name in frame:
            name += "_"
        labels = column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        check_consistent_length(frame, labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        frame[name] = pd.Categorical.from_codes(codes, pd.Index(self.classes_.tolist()))
        self._learn(frame, sample_weight, columns=None if self.columns is None else [*names_of(self.columns), name])
        if (column := distribution_of(self.model_).schema.by_name.get(name)) is None:
            raise DataError(f"The {len(self.classes_):,} classes are too many to model, or have too few rows each.")
        self._states = np.array([state_of(column, label) for label in self.classes_.tolist()])
        if self._states.min() == UNKNOWN:
            raise DataError(f"The label {str(self.classes_[self._states.argmin()])!r} is read as missing. Rename it.")
        weights = None if sample_weight is None else Weighting.of(np.asanyarray(sample_weight), None).totals
        self._target, self._totals = name, np.bincount(codes, weights)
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
        data = self._table(X)
        predictor = Predictor(distribution_of(self.model_), self._target)
        chances = np.concatenate(list(predictor.map(predictor.open(data), predictor.chances)))
        states = self._states
        # Classes that the model pools, as it does rare ones among many, divide their state as in the training rows.
        found: Floats = chances[:, states] * np.divide(
            self._totals, np.bincount(states, self._totals)[states], out=np.zeros(len(states)), where=self._totals > 0
        )
        if (impossible := ~(found.sum(axis=1) > 0)).any():
            found[impossible] = self._totals
            message = f"{impossible.sum():,} of {len(found):,} rows break the rules in every class"
            warn(f"{message}, and get the classes' shares of the training rows.", InvalidRowsWarning)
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
        table = open_table(checked(X), numbered=True, quiet=True)
        return float(super().score(X, y, _weights_by_position(sample_weight, table, y)))


def _weights_by_position(weights: Any, table: Table, y: Any) -> Any:
    """scikit-learn pairs labels with rows by position. So weights that have the labels' index are in order already."""
    if isinstance(weights, pd.Series) and isinstance(y, pd.Series) and weights.index.equals(y.index):
        return weights.array
    return in_row_order("sample_weight", weights, table)
