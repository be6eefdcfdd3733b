"""Whether a camera still shows the surveyed view.

Positions in a frame mean nothing once the camera has moved, and a detector's scores do not notice. So a
bundle keeps pairs of pixels that lay on either side of an edge throughout the survey. Light scales both
pixels of a pair alike; moving the camera puts both on one side.
"""

from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt

from beamvis.images import Frame
from beamvis.schema import Schema

GREEN = 1  # the same channel in BGR and RGB, and the least noisy

Fraction = Annotated[float, Field(ge=0, lt=1)]
Edge = tuple[Fraction, Fraction, Fraction, Fraction, float]
"""x and y of its darker pixel, then of its brighter, as fractions of the frame; and its least contrast."""


class View(Schema):
    across: list[Edge] = Field(min_length=1)
    """Pixels side by side, which notice a movement to the left or right."""
    down: list[Edge] = Field(min_length=1)
    """Pixels above one another."""
    dark_level: PositiveFloat
    """Is added to both pixels, so that noise in black ones does not count as contrast."""
    min_intact_share: float
    """Of the edges in each direction. People may stand before the rest."""


class SurveyedCamera(Schema):
    size: tuple[PositiveInt, PositiveInt]
    """Width and height of the survey's frames."""
    view: View


def contrast(darker: NDArray[Any], brighter: NDArray[Any], dark_level: float) -> NDArray[np.float32]:
    """The ratio of two levels, which hardly changes with the light."""
    return (brighter.astype(np.float32) + dark_level) / (darker.astype(np.float32) + dark_level)


class ViewCheck:
    def __init__(self, view: View) -> None:
        self._view = view
        self._edges = np.array(view.across + view.down, np.float32)  # (edges, 5)
        self._least_contrast = self._edges[:, 4].copy()
        self._pixels = lru_cache(maxsize=4)(self._find_pixels)

    def _find_pixels(self, height: int, width: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Rows and columns, each (2, edges): the darker pixels, then the brighter."""
        rows = self._edges[:, [1, 3]].T * height
        columns = self._edges[:, [0, 2]].T * width
        return rows.astype(np.intp, order="C"), columns.astype(np.intp, order="C")

    def matches(self, frame: Frame) -> bool:
        view = self._view
        levels = frame[:, :, GREEN][self._pixels(*frame.shape[:2])]
        intact = contrast(levels[0], levels[1], view.dark_level) > self._least_contrast
        across, down = intact[: len(view.across)], intact[len(view.across) :]
        return bool(
            np.count_nonzero(across) >= view.min_intact_share * len(across)
            and np.count_nonzero(down) >= view.min_intact_share * len(down)
        )
