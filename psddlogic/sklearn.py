"""`learn` as a scikit-learn density estimator. It needs the `sklearn` extra."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from psddlogic.api.learn import learn
from psddlogic.arrays import Floats
from psddlogic.errors import MissingDependencyError
from psddlogic.models.training import require_rows
from psddlogic.models.weighting import Weighting

try:
    from sklearn.base import BaseEstimator, DensityMixin
    from sklearn.utils.validation import check_is_fitted
except ImportError:
    raise MissingDependencyError("psddlogic.sklearn needs scikit-learn: pip install scikit-learn.") from None

if TYPE_CHECKING:
    import pandas as pd


class PSDDEstimator(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """A density estimator that obeys rules. The arguments are those of `learn`, with `random_state` as its seed.

    After `fit`, `model_` is the `PSDD` or `Mixture`.
    """

    def __init__(
        self,
        constraints: Any = None,
        *,
        vtree: Any = None,
        objective: str = "likelihood",
        components: Any = 1,
        columns: Any = None,
        on_invalid: str = "raise",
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
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, counts: Any = None) -> Self:
        """Learn from a table. `y` is ignored. `sample_weight` is relative, and `counts` are frequencies."""
        options = self.get_params(deep=False)
        seed = _seed(options.pop("random_state"))
        self.model_ = learn(_dense(X), weights=sample_weight, counts=counts, seed=seed, **options)
        self.n_features_in_ = len(self.model_.variables)
        self.feature_names_in_ = np.array(self.model_.variables, dtype=object)
        return self

    def score_samples(self, X: Any) -> Floats:
        """Each row's log probability."""
        check_is_fitted(self)
        return self.model_.log_prob(_dense(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, *, counts: Any = None) -> float:
        """The mean log probability of the rows."""
        scores = self.score_samples(X)
        weighting = Weighting.of(sample_weight, counts, len(scores))
        require_rows(weighting.counts.sum())
        keep = weighting.counts > 0
        return float(np.average(scores[keep], weights=weighting.kept(keep).totals))

    def sample(self, n_samples: int = 1, random_state: Any = None) -> pd.DataFrame:
        """Rows drawn from the model."""
        check_is_fitted(self)
        return self.model_.sample(n_samples, seed=_seed(random_state))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags


def _seed(random_state: Any) -> Any:
    return random_state.randint(2**31 - 1) if isinstance(random_state, np.random.RandomState) else random_state


def _dense(X: Any) -> Any:
    """Encoders earlier in a pipeline give sparse matrices."""
    return X.toarray() if hasattr(X, "toarray") else X
