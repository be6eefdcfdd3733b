"""The chance that a normal error is under a limit, by the logistic function, which is much quicker."""

import numpy as np
from numpy.typing import NDArray

SLOPE = 0.85  # With this slope it follows the normal distribution to within 0.01.


def below(limit: NDArray[np.float64], deviation: NDArray[np.float64] | float) -> NDArray[np.float64]:
    return np.asarray(0.5 + 0.5 * np.tanh(SLOPE * limit / deviation))
