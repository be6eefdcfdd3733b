"""Whether a camera still shows the surveyed view.

Positions in a frame mean nothing once the camera has moved, and a detector's scores do not notice. So a
bundle keeps pairs of pixels that lay on either side of an edge throughout the survey. Light scales both
pixels of a pair alike; moving the camera puts both on one side.
"""

from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from beamvis.images import Frame
from beamvis.record import Record

MIN_HELD = 0.55
"""The share of the probes that must hold, in each direction. People may stand before the rest."""
GREEN = 1  # the same channel in BGR and RGB, and the least noisy
DARK_LEVEL = 8  # keeps noise in black pixels from counting as contrast

Share = Annotated[float, Field(ge=0, lt=1)]
Probe = tuple[Share, Share, Share, Share, float]
"""x and y of the darker pixel, then of the brighter, as shares of the frame; the least contrast."""


class View(Record):
    across: list[Probe] = Field(min_length=1)
    """Pixels side by side, which notice a movement to the left or right."""
    down: list[Probe] = Field(min_length=1)
    """Pixels above one another."""


def contrast(darker: NDArray[Any], brighter: NDArray[Any]) -> NDArray[np.float32]:
    """The ratio of two levels, which hardly changes with the light."""
    return (brighter.astype(np.float32) + DARK_LEVEL) / (darker.astype(np.float32) + DARK_LEVEL)


class ViewCheck:
    def __init__(self, view: View) -> None:
        self._probes = np.array(view.across + view.down, np.float32)
        self._least = self._probes[:, 4].copy()
        self._across, self._down = len(view.across), len(view.down)
        self._pixels = lru_cache(maxsize=4)(self._place)

    def _place(self, height: int, width: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        rows, columns = self._probes[:, [1, 3]].T * height, self._probes[:, [0, 2]].T * width
        return rows.astype(np.intp, order="C"), columns.astype(np.intp, order="C")

    def holds(self, frame: Frame) -> bool:
        levels = frame[:, :, GREEN][self._pixels(*frame.shape[:2])]
        held = contrast(levels[0], levels[1]) > self._least
        return bool(
            np.count_nonzero(held[: self._across]) >= MIN_HELD * self._across
            and np.count_nonzero(held[self._across :]) >= MIN_HELD * self._down
        )
