"""Making a new picture from the pixels that a map of points picks out of another."""

from functools import lru_cache
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from beamvis.images import Frame, Size
from beamvis.vision.view.poses import PointMap, in_pixels

KNOTS = 33
"""A map is computed at so many points each way and interpolated between them, within 0.1 pixels in 1,000."""

Places = NDArray[np.float32]
"""(2, rows, columns): for each pixel of a new picture, its x and its y in the old one."""


def places_of(to_picture: PointMap, size: Size) -> Places:
    """Where `to_picture` puts the centre of each pixel of a new picture of `size`."""
    width, height = size
    knots = to_picture(_knots(size)).T.reshape(2, KNOTS, KNOTS).astype(np.float32)
    return _interpolation(height) @ knots @ _interpolation(width).T


def resample(picture: Frame, places: Places, outside: tuple[int, ...] | None = None) -> Frame:
    """By bilinear interpolation. Beyond the picture are the levels `outside`, or else its nearest pixels."""
    x, y = places - np.float32(0.5)
    border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    return cast(Frame, cv2.remap(picture, x, y, cv2.INTER_LINEAR, None, border, outside or (0,)))


def straighten(picture: Frame, pose: PointMap) -> Frame:
    """The picture as the surveyed view would have it, at the same size."""
    size = picture.shape[1], picture.shape[0]
    return resample(picture, places_of(in_pixels(pose, size, size), size))


@lru_cache(maxsize=64)
def _knots(size: Size) -> NDArray[np.float64]:
    """(knots, 2), row by row from the first pixel's centre to the last's."""
    xs, ys = np.meshgrid(*(np.linspace(0.5, side - 0.5, KNOTS) for side in size))
    return np.column_stack([xs.ravel(), ys.ravel()])


@lru_cache(maxsize=64)
def _interpolation(pixels: int) -> NDArray[np.float32]:
    """(pixels, knots): each knot's weight in the linear interpolation along one side."""
    distances = np.abs(np.linspace(0, KNOTS - 1, pixels)[:, None] - np.arange(KNOTS))
    return np.asarray(np.maximum(1 - distances, 0), np.float32)
