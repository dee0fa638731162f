"""`impute` as a scikit-learn transformer."""

from __future__ import annotations

from typing import Any, Self

from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from psddlogic.models.weighting import in_row_order
from psddlogic.sklearn.base import Learner, checked
from psddlogic.tables.io.source import open_table


class PSDDImputer(OneToOneFeatureMixin, TransformerMixin, Learner):  # type: ignore[misc]
    """A transformer that fills missing cells and breaks no rule. After `fit`, `model_` is the `PSDD` or `Mixture`.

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
        >>> from psddlogic.sklearn import PSDDImputer
        >>> PSDDImputer("a -> b").fit_transform({"a": [1, 1, 0], "b": [1, None, 0]}).tolist()
        [[1, 1], [1, 1], [0, 0]]
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from a table, in which cells may be missing.

        Args:
            X: The table.
            y: Ignored.
            sample_weight: Each row's relative weight.

        Returns:
            This imputer.

        Raises:
            PsddLogicError: Any error of `learn`.

        Example:
            >>> from psddlogic.sklearn import PSDDImputer
            >>> PSDDImputer().fit({"a": [1, 1, 0], "b": [1, None, 0]}).get_feature_names_out().tolist()
            ['a', 'b']
        """
        table = self._training_table(X)
        self._learn(checked(X), in_row_order("sample_weight", sample_weight, table))
        return self

    def transform(self, X: Any) -> Any:
        """The table with its missing cells filled, as by `impute`. Columns that the model left out are unchanged.

        Args:
            X: The table.

        Returns:
            An array with the columns of the training table, or the data frame that `set_output` asks for.

        Raises:
            NotFittedError: `fit` has not been called.
            DataError, FileError: The table cannot be read, or lacks a column.
            InvalidRowsError: A row has missing cells and no valid completion.

        Example:
            >>> from psddlogic.sklearn import PSDDImputer
            >>> imputer = PSDDImputer("a -> b").fit({"a": [1, 1, 0], "b": [1, 1, 0]})
            >>> imputer.transform({"a": [1], "b": [None]}).astype(int).tolist()
            [[1, 1]]
        """
        data = self._table(X)
        filled = self.model_.impute(data, approximate=True)
        if (table := open_table(filled)).names != self._names:
            filled = filled.iloc[:, table.find(self._names)]
        # An array would lose the columns' types before `set_output` made a frame of it.
        output = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        return filled.to_numpy() if output == "default" else filled
