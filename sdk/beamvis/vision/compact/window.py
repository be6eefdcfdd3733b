"""The part of a frame that a detector looks at, and how its pixels are made."""

import math
from dataclasses import dataclass
from typing import Literal, cast

import cv2
import numpy as np

from beamvis.images import Frame
from beamvis.vision.view.homography import Homography, resample, scaling

COPY_BELOW_PX = 16
"""Where each sample stands for fewer pixels, a new frame streams into the cache faster than it is sampled."""


@dataclass(frozen=True, slots=True)
class Window:
    """A grid of `columns` x `rows` pixels, laid over the survey's frames. It may overhang their edge."""

    left: float
    top: float
    step_x: float
    """How many of the survey's pixels each of its own spans."""
    step_y: float
    columns: int
    rows: int
    supersampling: Literal[1, 2]
    """Each of its pixels is the mean of this many bilinear samples, across and down."""

    def cut(self, frame: Frame, zoom_x: float = 1, zoom_y: float = 1) -> Frame:
        """The window's pixels, (rows, columns, 3), from a frame that is `zoom` times the survey's size.

        The time depends on the window alone: no pixel outside it is read or converted.
        """
        left, top = self.left * zoom_x, self.top * zoom_y
        step_x, step_y = self.step_x * zoom_x, self.step_y * zoom_y
        x0, y0 = max(int(left) - 1, 0), max(int(top) - 1, 0)  # with a pixel to spare, to interpolate from
        x1, y1 = math.ceil(left + self.columns * step_x) + 1, math.ceil(top + self.rows * step_y) + 1
        part = frame[y0 : max(y1, 0), x0 : max(x1, 0)]
        if not part.size:
            return np.zeros((self.rows, self.columns, 3), np.uint8)

        fine = self.supersampling
        step_x, step_y = step_x / fine, step_y / fine
        if step_x * step_y < COPY_BELOW_PX:
            part = part.copy()
        to_part = np.array(  # OpenCV counts from the centre of a pixel, and boxes from its corner
            [[step_x, 0, left - x0 + (step_x - 1) / 2], [0, step_y, top - y0 + (step_y - 1) / 2]]
        )
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        size = self.columns * fine, self.rows * fine
        return self._finish(cast(Frame, cv2.warpAffine(part, to_part, size, flags=flags)))

    def cut_through(self, frame: Frame, to_frame: Homography) -> Frame:
        """The same from a camera that has moved. `to_frame` leads from the survey's pixels to the frame's."""
        fine = self.supersampling
        to_survey = scaling(self.step_x / fine, self.step_y / fine, self.left, self.top)
        size = self.columns * fine, self.rows * fine
        return self._finish(resample(frame, to_frame @ to_survey, size, cv2.BORDER_CONSTANT))

    def _finish(self, pixels: Frame) -> Frame:
        if self.supersampling > 1:
            pixels = cast(Frame, cv2.resize(pixels, (self.columns, self.rows), interpolation=cv2.INTER_AREA))
        return cast(Frame, pixels if pixels.shape[2] == 3 else cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR))
