"""Learning the edges by which to notice that a camera has moved.

An edge is two pixels, one on each side of a change in brightness. A good one keeps its contrast through
light, blur and people passing, and loses it when the camera is nudged. Contrasts here are log ratios.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from beamvis.images import GREEN, Frame
from beamvis.vision.view.edges import Edge, contrast
from beamvis.vision.view.image_circle import usable_area

DARK_LEVEL = 8  # This level, out of 255, is about a camera's noise in the shadows.

WIDTH_PX = 1000  # Frames are studied at this width, so each pixel is a thousandth of a frame's width.
HALF_SPAN_PX = 2  # Each of an edge's two pixels is this far from its middle.
NUDGE_PX = 5  # A shift of the camera by this much must break an edge.
BLUR_PX = 2  # An edge must survive a blur of this standard deviation.
SURROUNDINGS_PX = 31  # An edge's brightness is the mean over a square of this side.

# These quantiles of contrast allow something to stand before an edge in a tenth of the frames.
PERCENTILES = 0.1, 0.5, 0.9
INTACT_FRACTION = 0.35  # In service, an edge is intact while it has this fraction of its usual contrast.
# An edge must be 30% above its intact limit at its worst, and 30% below it when the camera is nudged.
KEPT_MARGIN, NUDGED_MARGIN = 1.3, 0.7
MIN_CONTRAST = 0.06  # Weaker edges are lost in noise and compression.

# A picture is this many squares across. Each gives at most one edge, so that no one object holds many.
GRID = 24
EDGES = 128  # At most this many edges are kept across the picture, and as many down it.

Picture = NDArray[Any]
"""One channel of a frame, or a value for each of its pixels. Shape (height, width)."""


def to_study(frame: Frame) -> Picture:
    height, width = frame.shape[:2]
    size = WIDTH_PX, max(round(WIDTH_PX * height / width), 1)
    return cv2.resize(frame[:, :, GREEN], size, interpolation=cv2.INTER_AREA)


def learn_edges(pictures: Sequence[Picture]) -> tuple[list[Edge], list[Edge]]:
    """The edges across the picture and those down it, from aligned pictures that `to_study` gave."""
    transposed = _find_edges([picture.T for picture in pictures])
    return _find_edges(pictures), [(y0, x0, y1, x1, least) for x0, y0, x1, y1, least in transposed]


def _find_edges(pictures: Sequence[Picture]) -> list[Edge]:
    """The best edges whose two pixels lie side by side."""
    height, width = pictures[0].shape
    usual, merit = _rate_pixels(pictures)
    edges = []
    for x, y in _best_in_each_square(merit)[:EDGES]:
        toward_bright = int(np.sign(usual[y, x])) * HALF_SPAN_PX
        darker_x = round((x + 0.5 - toward_bright) / width, 5)
        brighter_x = round((x + 0.5 + toward_bright) / width, 5)
        row = round((y + 0.5) / height, 5)
        least_ratio = round(float(np.exp(INTACT_FRACTION * np.abs(usual[y, x]))), 3)
        edges.append((darker_x, row, brighter_x, row, least_ratio))
    return edges


def _rate_pixels(pictures: Sequence[Picture]) -> tuple[Picture, Picture]:
    """For an edge through each pixel: its usual contrast, and its merit, which is 0 if it is of no use."""
    contrasts = np.stack([_contrast_rightward(picture) for picture in pictures])  # (frames, height, width)
    contrasts.sort(axis=0)
    low, usual, high = (contrasts[round(share * (len(contrasts) - 1))] for share in PERCENTILES)
    sign = np.sign(usual)  # Multiplied by this, a contrast is positive if it goes the usual way.
    mean = np.asarray(np.mean(pictures, axis=0), np.float32)

    # What an edge keeps at its worst: in the poorer frames, blurred, and a pixel aside in any direction.
    kept = np.where(sign > 0, low, -high)
    kept = np.minimum(kept, sign * _contrast_rightward(cv2.GaussianBlur(mean, (0, 0), BLUR_PX)))
    for axis in (0, 1):
        for shift in (1, -1):
            kept = np.minimum(kept, sign * np.roll(usual, shift, axis))
    nudged = np.maximum(sign * np.roll(usual, NUDGE_PX, axis=1), sign * np.roll(usual, -NUDGE_PX, axis=1))

    # Contrast among the darkest pixels is the first to go in poor light, so weigh it by brightness.
    brightness = cv2.blur(mean, (SURROUNDINGS_PX, SURROUNDINGS_PX))
    merit = (kept - np.maximum(nudged, 0)) * np.sqrt(brightness)
    limit = INTACT_FRACTION * np.abs(usual)
    merit[kept < np.maximum(KEPT_MARGIN * limit, MIN_CONTRAST)] = 0
    merit[nudged > NUDGED_MARGIN * limit] = 0
    merit[usable_area(mean.astype(np.uint8)) == 0] = 0
    border = NUDGE_PX + HALF_SPAN_PX  # `np.roll` has wrapped round within this border.
    merit[:border] = merit[-border:] = 0
    merit[:, :border] = merit[:, -border:] = 0
    return usual, merit


def _best_in_each_square(merit: Picture) -> list[tuple[int, int]]:
    """The (x, y) of the pixel with the most merit in each square of the grid, best first."""
    side = WIDTH_PX // GRID
    found = []
    for top in range(0, merit.shape[0], side):
        for left in range(0, merit.shape[1], side):
            square = merit[top : top + side, left : left + side]
            y, x = divmod(int(square.argmax()), square.shape[1])
            if square[y, x] > 0:
                found.append((float(square[y, x]), left + x, top + y))
    return [(x, y) for _, x, y in sorted(found, reverse=True)]


def _contrast_rightward(picture: Picture) -> Picture:
    """At each pixel, how much brighter it is to the right than to the left."""
    left = np.roll(picture, HALF_SPAN_PX, axis=1)
    right = np.roll(picture, -HALF_SPAN_PX, axis=1)
    return np.log(contrast(left, right, DARK_LEVEL))
