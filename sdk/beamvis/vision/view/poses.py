"""Poses: how a picture has changed since its camera turned or zoomed.

A pose leads from fractions of the surveyed view to fractions of a frame. Coordinates count from a picture's
top left corner, as boxes do. OpenCV counts from the centre of a pixel.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from beamvis.images import Size
from beamvis.prediction import Box
from beamvis.vision.view.lenses import Lens

Matrix = NDArray[np.float64]
Points = NDArray[np.float64]
"""(points, 2): x and y."""
PointMap = Callable[[Points], Points]
"""Gives the places in one picture of some points of another."""


class Pose(Protocol):
    def __call__(self, points: Points, /) -> Points:
        """Where points of the surveyed view are in the frame."""

    def inverse(self) -> "Pose":
        """The pose that leads from the frame to the surveyed view."""


@dataclass(frozen=True, eq=False)
class Homography:
    """Any turn or zoom of a camera whose lens keeps straight lines straight."""

    matrix: Matrix
    """(3, 3)."""

    def __call__(self, points: Points) -> Points:
        return cast(Points, cv2.perspectiveTransform(points[None], self.matrix)[0])

    def inverse(self) -> "Homography":
        return Homography(cast(Matrix, np.linalg.inv(self.matrix)))


@dataclass(frozen=True, eq=False)
class FisheyeTurn:
    """A turn of a camera whose lens bends straight lines."""

    lens: Lens
    rotation: Matrix
    """(3, 3)."""
    height: float
    """The height of the surveyed view, as a share of its width."""

    def __call__(self, points: Points) -> Points:
        extent = 1, self.height
        rays = self.lens.rays((points - 0.5) * extent)
        return points + self.lens.flow(rays, self.rotation) / extent

    def inverse(self) -> "FisheyeTurn":
        return FisheyeTurn(self.lens, self.rotation.T, self.height)


def in_pixels(pose: PointMap | None, source: Size, target: Size) -> PointMap:
    """A pose as a map between the pixels of two pictures. `None` is the pose of a camera that is in place."""
    if pose is None:
        return lambda points: points / source * target
    return lambda points: pose(points / source) * target


def map_box(point_map: PointMap, box: Box) -> Box:
    """By the middles of its sides, so that a slight roll does not make it grow."""
    x0, y0, x1, y1 = box
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    left, top, right, bottom = point_map(np.array([(x0, y), (x, y0), (x1, y), (x, y1)])).tolist()
    return left[0], top[1], right[0], bottom[1]


def local_change(point_map: PointMap, point: ArrayLike) -> Matrix:
    """The (2, 2) Jacobian: how the pixels round a point are turned and stretched."""
    here, right, below = point_map(np.add(point, [(0.0, 0.0), (1.0, 0.0), (0.0, 1.0)]))
    return np.column_stack([right - here, below - here])
