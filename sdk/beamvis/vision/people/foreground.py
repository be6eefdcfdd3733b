"""One thumbnail's foreground, and the parts of it in which a person cannot be told from a station."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from beamvis.images import Frame, Size
from beamvis.vision.people.background import DIFFERENT
from beamvis.vision.people.viewpoint import Array

Pixels = NDArray[np.intp]
"""Pixels by their numbers, row by row. One more number stands for all that is outside the picture."""


class Foreground:
    def __init__(self, mask: Frame, change: Frame, stations: Sequence[Array]) -> None:
        """`change` is the grey difference from the last thumbnail, and `stations` are polygons."""
        self.size: Size = mask.shape[1], mask.shape[0]
        self.stations = np.zeros_like(mask)
        """A mask of the stations' polygons."""
        for polygon_px in stations:
            fill(self.stations, polygon_px, 1)
        self.is_set = np.append(mask.view(bool), True)
        """The foreground, indexed by `Pixels` as the next two are. All outside the picture counts as set."""
        self.has_changed = np.append(change > DIFFERENT, False)
        self.is_obscured = np.append(self.stations.view(bool), True)


def pixels_at(points_px: Array, size: Size) -> Pixels:
    width, height = size
    x, y = points_px[..., 0], points_px[..., 1]
    is_inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    return np.where(is_inside, y.astype(np.intp) * width + x.astype(np.intp), width * height)


def fill(mask: Frame, polygon_px: Array, value: int) -> None:
    cv2.fillPoly(mask, [polygon_px.astype(np.int32)], value)
