"""Finding the part of a picture that shows the scene.

A fisheye's image circle, or a letterboxed picture, has a black surround. Its rim is the sharpest edge in the
picture, and stays where it is when the camera turns. So nothing near it may vouch for the camera's pose.
"""

from typing import cast

import cv2
import numpy as np

from beamvis.images import Frame

BLACK_LEVEL = 24  # Video's black is 16, and stray light and compression add a little.
TEXT_SHARE = 0.02  # A bright thing thinner than this share of the width may be a caption in the surround.
MARGIN_SHARE = 0.03  # A knock of several degrees moves the scene past the rim by this share of the width.
MIN_AREA_SHARE = 0.3  # An image circle covers 44% of a 16:9 frame. Anything much smaller is a lamp at night.
MIN_SOLIDITY = 0.95  # The lit area fills so much of its convex hull. A dark sky leaves a ragged outline.


def usable_area(grey: Frame) -> Frame:
    """A mask of the picture's size. It is 0 in any black surround and near its rim, and 1 elsewhere."""
    width = max(grey.shape)
    is_lit = (grey > BLACK_LEVEL).astype(np.uint8)
    opened = cv2.morphologyEx(is_lit, cv2.MORPH_OPEN, _square(TEXT_SHARE * width))
    outlines, _ = cv2.findContours(opened, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if outlines:
        outline = max(outlines, key=cv2.contourArea)
        hull = cv2.convexHull(outline)
        if cv2.contourArea(outline) >= max(MIN_AREA_SHARE * grey.size, MIN_SOLIDITY * cv2.contourArea(hull)):
            field = cv2.fillConvexPoly(np.zeros_like(is_lit), hull, (1,))
            return cast(Frame, cv2.erode(field, _square(2 * MARGIN_SHARE * width)))
    return np.ones_like(is_lit)


def _square(side_px: float) -> Frame:
    """Its side is odd, so that it has a middle."""
    side = 2 * round(side_px / 2) + 1
    return np.ones((side, side), np.uint8)
