"""One frame from a camera."""

import math
from dataclasses import dataclass

from beamvis.images import Frame


@dataclass(frozen=True, eq=False)
class Shot:
    """A frame, and the monotonic time at which it was decoded.

    Its pixels are in shared memory that is reused once the shot is freed, so keep the shot while using them.
    """

    pixels: Frame
    time_s: float
    reduction: int = 1
    """The camera's own frame is so many times as wide and high as `pixels`."""


def part_of(slot: Frame, reduction: int) -> Frame:
    """Where a frame lies in the shared memory for a whole one. A JPEG's reduced sides are rounded up."""
    height, width = (math.ceil(side / reduction) for side in slot.shape[:2])
    return slot.reshape(-1)[: height * width * 3].reshape(height, width, 3)
