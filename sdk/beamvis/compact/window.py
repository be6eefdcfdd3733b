"""The part of a frame that a detector looks at, and how its pixels are made."""

import math
from typing import NamedTuple, cast

import cv2
import numpy as np

from beamvis.images import Frame

MAX_PLAIN_STEP = 4
"""Bilinear sampling reads two pixels in each step. Past this it skips too many, so it samples twice."""


class Window(NamedTuple):
    """A grid of `columns` x `rows` pixels, laid over the survey's frames. It may overhang their edge."""

    left: float
    top: float
    step_x: float
    step_y: float
    columns: int
    rows: int

    def cut(self, frame: Frame, zoom_x: float = 1, zoom_y: float = 1) -> Frame:
        """The window's pixels, from a frame that is `zoom` times the survey's size.

        The time depends on the window alone: no pixel outside it is read or converted.
        """
        left, top, step_x, step_y, columns, rows = self
        fine = 2 if max(step_x, step_y) > MAX_PLAIN_STEP else 1
        left, top, step_x, step_y = left * zoom_x, top * zoom_y, step_x * zoom_x, step_y * zoom_y
        x0, y0 = max(int(left) - 1, 0), max(int(top) - 1, 0)
        x1, y1 = math.ceil(left + columns * step_x) + 1, math.ceil(top + rows * step_y) + 1
        part = frame[y0 : max(y1, 0), x0 : max(x1, 0)]
        if not part.size:
            return np.zeros((rows, columns, 3), np.uint8)
        step_x, step_y = step_x / fine, step_y / fine
        if step_x * step_y < MAX_PLAIN_STEP**2:
            part = part.copy()  # a new frame is not in the cache, and streams in faster than it is sampled
        to_part = np.array(  # OpenCV counts from the centre of a pixel, and boxes from its corner
            [[step_x, 0, left - x0 + (step_x - 1) / 2], [0, step_y, top - y0 + (step_y - 1) / 2]]
        )
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        pixels = cv2.warpAffine(part, to_part, (columns * fine, rows * fine), flags=flags)
        if fine > 1:
            pixels = cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA)
        return cast(Frame, pixels if frame.shape[2] == 3 else cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR))
