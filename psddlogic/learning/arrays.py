"""The array type that only the learner needs."""

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]
