import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, KBinsDiscretizer

from psddlogic import Constraints, DataError, learn
from psddlogic.sklearn import PSDDEstimator


def test_it_is_learn(examples):
    rules, data = Constraints.read(examples / "courses.rules"), pd.read_csv(examples / "courses.csv")
    estimator = clone(PSDDEstimator(rules)).fit(data)
    assert estimator.score_samples(data) == pytest.approx(learn(data, rules).log_prob(data))
    assert estimator.score(data) == pytest.approx(estimator.score_samples(data).mean())
    assert rules.check(estimator.sample(200, np.random.RandomState(0))).ok
    with pytest.raises(NotFittedError):
        clone(estimator).score(data)


@pytest.mark.parametrize("step", [Binarizer(), KBinsDiscretizer(2, strategy="uniform")])
def test_pipeline_and_grid_search(step):
    rng = np.random.default_rng(0)
    data = rng.normal(size=(300, 1)) + 0.2 * rng.normal(size=(300, 3))
    grid = {"psddestimator__objective": ["likelihood", "bic"]}
    found = GridSearchCV(make_pipeline(step, PSDDEstimator()), grid, cv=2, error_score="raise").fit(data)
    assert found.best_score_ > 3 * np.log(0.5) + 0.3  # Better than independent columns.


def test_a_score_needs_rows():
    with pytest.raises(DataError, match="empty"):
        PSDDEstimator().fit(np.eye(3)).score(np.eye(3), sample_weight=np.zeros(3))
