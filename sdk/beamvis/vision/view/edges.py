"""Whether a frame shows the surveyed view, in a few microseconds.

A detector's scores do not notice that the camera has moved. So a bundle keeps pairs of pixels that lay on
either side of an edge throughout the survey. Light scales both pixels of a pair alike; moving the camera puts
both on one side.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from beamvis.images import Size
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.view.poses import Pose

Fraction = Annotated[float, Field(ge=0, lt=1)]
Edge = tuple[Fraction, Fraction, Fraction, Fraction, float]
"""x and y of its darker pixel, then of its brighter, as fractions of the frame; and its least contrast."""


def contrast(darker: NDArray[Any], brighter: NDArray[Any], dark_level: float) -> NDArray[np.float32]:
    """The ratio of two levels, which hardly changes with the light."""
    return (brighter.astype(np.float32) + dark_level) / (darker.astype(np.float32) + dark_level)


class EdgeCheck:
    """Counts the edges that a frame shows in their places."""

    def __init__(self, across: ArrayLike, down: ArrayLike, dark_level: float) -> None:
        """Each of `across` and `down` is a list of `Edge`, or an array of shape (edges, 5)."""
        self._across, self._down = (np.reshape(edges, (-1, 5)) for edges in (across, down))
        edges = np.concatenate([self._across, self._down]).astype(np.float32)
        self._points = np.stack([edges[:, 0:2], edges[:, 2:4]])  # (darker and brighter, edges, x and y)
        self._least_contrast = edges[:, 4].copy()
        self._dark_level = dark_level
        self._pixels: tuple[Size, NDArray[np.intp], NDArray[np.intp]] | None = None
        """The size of the last frame; and the points' rows and columns in it, each (2, edges)."""

    def intact_share(self, frame: CameraFrame) -> float:
        """The share of the edges across that are intact, or of those down, whichever is less."""
        across, down = len(self._across), len(self._down)
        if not (across and down):
            return 0.0
        darker, brighter = frame.green_at(*self._rows_and_columns(frame.size))
        intact = contrast(darker, brighter, self._dark_level) > self._least_contrast
        return float(
            min(np.count_nonzero(intact[:across]) / across, np.count_nonzero(intact[across:]) / down)
        )

    def moved_to(self, pose: Pose) -> "EdgeCheck":
        """The check for a camera in that pose. Edges that have left the frame do not count."""

        def move(edges: NDArray[np.float64]) -> NDArray[np.float64]:
            points = pose(edges[:, :4].reshape(-1, 2)).reshape(-1, 4).astype(np.float32)
            is_shown = ((points >= 0) & (points < 1)).all(axis=1)
            return np.asarray(np.column_stack([points, edges[:, 4]])[is_shown])

        return EdgeCheck(move(self._across), move(self._down), self._dark_level)

    def _rows_and_columns(self, size: Size) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        pixels = self._pixels
        if not pixels or pixels[0] != size:
            columns, rows = np.moveaxis(self._points * size, -1, 0).astype(np.intp, order="C")
            self._pixels = pixels = size, rows, columns
        return pixels[1:]
