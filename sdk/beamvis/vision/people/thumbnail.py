"""The small picture in which people are sought."""

from typing import cast

import cv2

from beamvis.images import Frame, Size
from beamvis.vision.view.aligner import AlignedFrame
from beamvis.vision.view.homography import straighten

LONGER_SIDE_PX = 320  # a person 30 m away in a street is still 20 pixels high, and no face can be made out


def thumbnail_size(size: Size) -> Size:
    zoom = LONGER_SIDE_PX / max(size)
    return max(round(size[0] * zoom), 1), max(round(size[1] * zoom), 1)


def make_thumbnail(frame: AlignedFrame, size: Size, rgb: bool = False) -> Frame:
    """BGR, of the surveyed view. Each pixel is the mean of four samples, whatever the frame's size."""
    doubled = cv2.resize(frame.pixels, (2 * size[0], 2 * size[1]))
    small = cast(Frame, cv2.resize(doubled, size, interpolation=cv2.INTER_AREA))
    if frame.homography is not None:
        small = straighten(small, frame.homography)
    if rgb:
        return cast(Frame, cv2.cvtColor(small, cv2.COLOR_RGB2BGR))
    return small if small.shape[2] == 3 else cast(Frame, cv2.cvtColor(small, cv2.COLOR_BGRA2BGR))
