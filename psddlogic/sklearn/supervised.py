"""What the classifier and the regressor share: one model of the features and the label, aimed at the label."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import assert_all_finite, check_consistent_length, column_or_1d

from psddlogic.api.model import distribution_of
from psddlogic.arrays import Flags, Floats
from psddlogic.errors import InvalidRowsWarning, warn
from psddlogic.models.prediction import Predictor
from psddlogic.models.weighting import Weighting, in_row_order
from psddlogic.sklearn.base import Learner, checked, frame_of
from psddlogic.tables.io.source import open_table
from psddlogic.tables.table import Batch, Table


class SupervisedLearner(Learner):
    """`_target` is the label's name in the model."""

    def _training_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[pd.DataFrame, NDArray[Any], Any]:
        """The features, the labels and the weights, paired by position. The label gets its name."""
        self._target = y.name if isinstance(getattr(y, "name", None), str) and y.name.strip() else "y"
        table = self._training_table(X, self._target)
        frame, weights = frame_of(table), _weights_by_position(sample_weight, table, y)
        while self._target in frame:
            self._target += "_"
        labels = column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        check_consistent_length(frame, labels)
        return frame, labels, weights

    def _answers(self, X: Any, answer: Callable[[Predictor, Batch], Any]) -> Floats:
        """One of `Predictor`'s answers about the label, for all rows."""
        data = self._table(X)
        predictor = Predictor(distribution_of(self.model_), self._target)
        return np.concatenate(list(predictor.map(predictor.open(data), partial(answer, predictor))))


def totals_of(weights: Any) -> Floats | None:
    """The weights as an array, if there are any."""
    return None if weights is None else Weighting.of(np.asanyarray(weights), None).totals


def warn_of_impossible(rows: Flags, fallback: str) -> None:
    """Say what the rows get that no label makes valid. scikit-learn's scores cannot take NaN."""
    if rows.any():
        message = f"{rows.sum():,} of {len(rows):,} rows break the rules whatever their label"
        warn(f"{message}, and get the {fallback} of the training rows.", InvalidRowsWarning)


def scoring_weights(X: Any, y: Any, sample_weight: Any) -> Any:
    """The weights of `score`, in the order of the rows."""
    return _weights_by_position(sample_weight, open_table(checked(X), numbered=True, quiet=True), y)


def _weights_by_position(weights: Any, table: Table, y: Any) -> Any:
    """scikit-learn pairs labels with rows by position. So weights that have the labels' index are in order already."""
    if isinstance(weights, pd.Series) and isinstance(y, pd.Series) and weights.index.equals(y.index):
        return weights.array
    return in_row_order("sample_weight", weights, table)
