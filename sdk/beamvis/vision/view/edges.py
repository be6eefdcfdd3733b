"""Whether a frame shows the surveyed view, in a few microseconds.

A detector's scores do not notice that the camera has moved. So a bundle keeps pairs of pixels that lay on
either side of an edge throughout the survey. Light scales both pixels of a pair alike; moving the camera puts
both on one side.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from beamvis.images import GREEN, Frame
from beamvis.vision.view.homography import Homography, map_points

Fraction = Annotated[float, Field(ge=0, lt=1)]
Edge = tuple[Fraction, Fraction, Fraction, Fraction, float]
"""x and y of its darker pixel, then of its brighter, as fractions of the frame; and its least contrast."""


def contrast(darker: NDArray[Any], brighter: NDArray[Any], dark_level: float) -> NDArray[np.float32]:
    """The ratio of two levels, which hardly changes with the light."""
    return (brighter.astype(np.float32) + dark_level) / (darker.astype(np.float32) + dark_level)


class EdgeCheck:
    """Each method gives the share of intact edges: of those `across` or those `down`, whichever is less."""

    def __init__(self, across: Sequence[Edge], down: Sequence[Edge], dark_level: float) -> None:
        edges = np.array([*across, *down], np.float32)  # (edges, 5)
        self._points = np.stack([edges[:, 0:2], edges[:, 2:4]])  # (darker and brighter, edges, x and y)
        self._least_contrast = edges[:, 4].copy()
        self._across, self._down = len(across), len(down)
        self._dark_level = dark_level
        self._pixels = lru_cache(maxsize=4)(self._find_pixels)

    def in_place(self, frame: Frame) -> float:
        levels = frame[:, :, GREEN][self._pixels(*frame.shape[:2])]
        intact = contrast(levels[0], levels[1], self._dark_level) > self._least_contrast
        across, down = intact[: self._across], intact[self._across :]
        return float(min(np.count_nonzero(across) / self._across, np.count_nonzero(down) / self._down))

    def moved_by(self, frame: Frame, homography: Homography) -> float:
        """Edges that have left the frame do not count."""
        points = map_points(homography, self._points.reshape(-1, 2)).reshape(self._points.shape)
        shown = np.asarray(((points >= 0) & (points < 1)).all(axis=(0, 2)))  # (edges,)
        pixels = (points[:, shown] * frame.shape[1::-1]).astype(np.intp)
        levels = frame[pixels[..., 1], pixels[..., 0], GREEN]
        intact = contrast(levels[0], levels[1], self._dark_level) > self._least_contrast[shown]
        directions = np.split(intact, [np.count_nonzero(shown[: self._across])])
        return min(float(edges.mean()) if len(edges) else 0.0 for edges in directions)

    def _find_pixels(self, height: int, width: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Rows and columns, each (2, edges): the darker pixels, then the brighter."""
        rows = self._points[..., 1] * height
        columns = self._points[..., 0] * width
        return rows.astype(np.intp), columns.astype(np.intp)
