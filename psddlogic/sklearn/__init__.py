"""`learn` for scikit-learn: a density estimator, a classifier and an imputer. They need the `sklearn` extra."""

from psddlogic.errors import MissingDependencyError

try:
    import sklearn  # noqa: F401
except ImportError:
    raise MissingDependencyError("psddlogic.sklearn needs scikit-learn: pip install scikit-learn.") from None

from psddlogic.sklearn.classifier import PSDDClassifier
from psddlogic.sklearn.density import PSDDEstimator
from psddlogic.sklearn.imputer import PSDDImputer

__all__ = ["PSDDClassifier", "PSDDEstimator", "PSDDImputer"]
