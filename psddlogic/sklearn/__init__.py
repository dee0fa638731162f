"""`learn` for scikit-learn: a density estimator, a classifier, a regressor and an imputer."""

from psddlogic.sklearn.classifier import PSDDClassifier
from psddlogic.sklearn.density import PSDDEstimator
from psddlogic.sklearn.imputer import PSDDImputer
from psddlogic.sklearn.regressor import PSDDRegressor

__all__ = ["PSDDClassifier", "PSDDEstimator", "PSDDImputer", "PSDDRegressor"]
