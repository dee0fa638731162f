"""Array helpers that only the learner needs."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from psddlogic.arrays import Floats, Offsets

Singles: TypeAlias = NDArray[np.float32]


def sum_by(groups: Offsets, values: NDArray[Any], n: int = 0) -> Floats:
    """The total of the values in each group, for at least `n` groups."""
    return np.asarray(np.bincount(groups, values, n), np.float64)
