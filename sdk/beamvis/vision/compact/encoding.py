"""The radios' positions as stage 2's input."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from beamvis.vision.compact.layout import Centres, Region
from beamvis.vision.network import Floats

FEATURES = 3  # Each region gives x, y and a flag that its radio is seen.


def features(regions: Sequence[Region], centres: Centres) -> Floats:
    """(regions x 3,): x and y from -1 to 1, and a 1; or three zeros where the radio is not seen."""
    values: list[float] = []
    for region in regions:
        if point := centres.get((region.camera, region.device)):
            x = (point[0] - region.centre[0]) / region.radius
            y = (point[1] - region.centre[1]) / region.radius
            values += x, y, 1
        else:
            values += 0, 0, 0
    return np.array(values, np.float32)


def thermometer_code(values: Floats, steps: int) -> Floats:
    """(1, 1, values x steps): each value from -1 to 1 as `steps` values from 0 to 1, which fill in turn.

    One int8 has 256 levels, too few for a street of 64 beams. This has `steps` times as many.
    """
    filled: Floats = values[:, None] * (steps / 2) + _levels_at_zero(steps)  # (values, steps)
    return np.minimum(np.maximum(filled, 0), 1).reshape(1, 1, -1)


@cache
def _levels_at_zero(steps: int) -> Floats:
    return steps / 2 - np.arange(steps, dtype=np.float32)
