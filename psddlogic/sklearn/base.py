"""What the estimators share: the arguments of `learn`, and scikit-learn's conventions for `X`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted

from psddlogic.api.constraints import as_constraints
from psddlogic.api.learn import learn
from psddlogic.errors import DataError, warn
from psddlogic.logic.schema import Schema
from psddlogic.models.training import Features
from psddlogic.models.weighting import Weighting
from psddlogic.tables.frames import gather
from psddlogic.tables.io.source import DataFile, open_table
from psddlogic.tables.table import Table


class Learner(BaseEstimator):  # type: ignore[misc]
    """After `fit`, columns are matched by name. Where either table lacks names, they are matched by position."""

    def __init__(
        self,
        constraints: Any = None,
        *,
        vtree: Any = None,
        objective: str = "likelihood",
        components: Any = 1,
        columns: Any = None,
        on_invalid: str = "raise",
        rare: int = 5,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.constraints = constraints
        self.vtree = vtree
        self.objective = objective
        self.components = components
        self.columns = columns
        self.on_invalid = on_invalid
        self.rare = rare
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _training_table(self, X: Any, target: str | None = None) -> Table:
        """`X` as a table, whose columns are noted. The rules may also name a `target` that it lacks."""
        rules = as_constraints(() if self.constraints is None else self.constraints)._compiled.rules
        order = rules.order and [name for name in rules.order if name != target]
        others = Schema(tuple(column for column in rules.schema.columns if column.name != target))
        table = open_table(checked(X), others, order=order or None, numbered=not others.names, quiet=True)
        self._names, self.n_features_in_ = table.names, len(table.names)
        self.__dict__.pop("feature_names_in_", None)
        if _has_feature_names(X):
            self.feature_names_in_ = np.array(table.names, dtype=object)
        return table

    def _learn(self, data: Any, weights: Any, counts: Any = None, **changed: Any) -> None:
        options = self.get_params(deep=False) | changed
        seed = seed_of(options.pop("random_state"))
        if weights is not None and not Weighting.of(weights := np.asanyarray(weights), None).counts.any():
            raise DataError("The data is empty: every sample weight is zero.")
        self.model_ = learn(Features(data), weights=weights, counts=counts, seed=seed, **options)

    def _table(self, X: Any) -> Any:
        """`X` for the fitted model."""
        check_is_fitted(self, "model_")
        estimator, was_named = type(self).__name__, hasattr(self, "feature_names_in_")
        if was_named and _has_feature_names(X):
            return X
        table = open_table(checked(X), numbered=True, quiet=True)
        # Rules can name the columns of an array, and a frame that has those names means them.
        needed = [name for name in self._names if name in self.model_.variables] or self._names
        if _has_names(X) and len(table.matches(needed)) == len(needed):
            return X
        # The warnings are in scikit-learn's words, which users' filters know.
        if was_named:
            warn(f"X does not have valid feature names, but {estimator} was fitted with feature names")
        elif _has_feature_names(X):
            warn(f"X has feature names, but {estimator} was fitted without feature names")
        if len(table.names) != self.n_features_in_:
            raise DataError(
                f"X has {len(table.names)} features, but {estimator} is expecting {self.n_features_in_} "
                "features as input."
            )
        return frame_of(table).set_axis(list(self._names), axis=1) if _has_names(X) else table.named(self._names)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags


def seed_of(random_state: Any) -> Any:
    """A `seed` for scikit-learn's `random_state`, which may also be NumPy's legacy generator."""
    return random_state.randint(2**31 - 1) if isinstance(random_state, np.random.RandomState) else random_state


def checked(X: Any) -> Any:
    """A table with names as it is, and anything else as a dense array. Encoders in a pipeline give sparse ones."""
    if _has_names(X):
        return X
    if isinstance(X, list | tuple):  # NumPy would turn numbers beside text into text.
        X = pd.DataFrame(X).to_numpy() if np.ndim(np.array(X, object)) == 2 else X
    array = check_array(X.toarray() if hasattr(X, "toarray") else X, dtype=None, ensure_all_finite=False)
    return X if np.ma.isMA(X) else array


def frame_of(table: Table) -> pd.DataFrame:
    """A whole table in pandas, with text for names."""
    frame = gather(table, table.batches())
    return frame.set_axis(list(map(str, frame.columns)), axis=1)


def _has_feature_names(X: Any) -> bool:
    """Whether the columns have names by scikit-learn's rule, under which a frame's numbered columns have none."""
    return _has_names(X) and not (isinstance(X, pd.DataFrame) and X.columns.inferred_type != "string")


def _has_names(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return bool(X) and isinstance(X[0], Mapping)
    if isinstance(X, np.ndarray):
        return bool(X.dtype.names)
    is_sparse = hasattr(X, "toarray")  # One sparse format is a dict.
    return not is_sparse and (isinstance(X, str | os.PathLike | Mapping | DataFile) or hasattr(X, "columns"))
