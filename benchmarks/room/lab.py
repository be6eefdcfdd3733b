"""The room's measures, in metres: the paper's testbed, as far as its text gives them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import sionna.rt  # noqa: F401 (it chooses Mitsuba's variant)  # isort: skip
import mitsuba as mi  # isort: skip

Array = NDArray[Any]
Camera = tuple[tuple[float, float, float], tuple[float, float, float], float]
"""A camera's origin, its target and its field of view in degrees."""

SIZE = (3.1, 5.1, 2.7)
TX_Y, RX_Y, FIRST_X = 0.8, 4.3, 0.6
OBSTACLE = (1.08, 2.55)
CAMERAS: dict[str, Camera] = {
    "side": ((3.05, 2.55, 1.69), (1.0, 2.55, 1.0), 125),
    "rear": ((1.7, 5.05, 1.69), (1.0, 2.6, 0.6), 125),
}
MARKER = (0.75, 0.04, 0.04)
SEED = 1


def block(centre: ArrayLike, size: ArrayLike) -> Any:
    return mi.ScalarTransform4f().translate(np.ravel(centre).tolist()).scale((np.ravel(size) / 2).tolist())
