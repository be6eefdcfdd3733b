"""Homographies: the 3 x 3 matrices by which a picture changes when its camera turns or zooms.

Coordinates count from a picture's top left corner, as boxes do. OpenCV counts from the centre of a pixel.
"""

from typing import cast

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from beamvis.images import Frame, Size
from beamvis.prediction import Box

Homography = NDArray[np.float64]
Points = NDArray[np.float64]
"""(points, 2): x and y."""


def scaling(x: float, y: float, left: float = 0, top: float = 0) -> Homography:
    """Multiplies by `x` and `y`, then adds `left` and `top`."""
    return np.array([[x, 0, left], [0, y, top], [0, 0, 1]], np.float64)


def rescale(homography: Homography, source: Size, target: Size) -> Homography:
    """One between fractions of two pictures, as one between their pixels."""
    return scaling(*target) @ homography @ scaling(1 / source[0], 1 / source[1])


def inverse(homography: Homography) -> Homography:
    return cast(Homography, np.linalg.inv(homography))


def map_points(homography: Homography, points: ArrayLike) -> Points:
    return cast(Points, cv2.perspectiveTransform(np.array([points], np.float64), homography)[0])


def map_box(homography: Homography, box: Box) -> Box:
    """By the middles of its sides, so that a slight roll does not make it grow."""
    x0, y0, x1, y1 = box
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    left, top, right, bottom = map_points(homography, [(x0, y), (x, y0), (x1, y), (x, y1)]).tolist()
    return left[0], top[1], right[0], bottom[1]


def resample(picture: Frame, to_picture: Homography, size: Size, border: int = cv2.BORDER_REPLICATE) -> Frame:
    """A new picture of `size`, each point of which is taken from where `to_picture` puts it."""
    between_centres = scaling(1, 1, -0.5, -0.5) @ to_picture @ scaling(1, 1, 0.5, 0.5)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cast(Frame, cv2.warpPerspective(picture, between_centres, size, flags=flags, borderMode=border))


def straighten(picture: Frame, homography: Homography) -> Frame:
    """The picture as the surveyed view would have it. `homography` leads from that view, in fractions."""
    size = picture.shape[1], picture.shape[0]
    return resample(picture, rescale(homography, size, size), size)


def local_change(homography: Homography, point: ArrayLike) -> NDArray[np.float64]:
    """The (2, 2) Jacobian: how the surroundings of a point are turned and stretched."""
    here, right, below = map_points(homography, np.add(point, [(0, 0), (1, 0), (0, 1)]))
    return np.column_stack([right - here, below - here])
