"""The part of a frame that a detector looks at, and how its pixels are made."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, cast

import cv2

from beamvis.images import Frame
from beamvis.vision.view.homography import Homography, resample, scaling

COPY_BELOW_PX = 16
"""Where each sample stands for fewer pixels, a new frame streams into the cache faster than it is sampled."""


class Cut(NamedTuple):
    """A window's pixels, (rows, columns, 3), and where exactly they lie in the survey's."""

    pixels: Frame
    left: float
    top: float
    step_x: float
    step_y: float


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

    def cut(self, frame: Frame, zoom_x: float = 1, zoom_y: float = 1) -> Cut:
        """From a frame that is `zoom` times the survey's size. What lies beyond the frame is black.

        Its sides move to the nearest whole pixels of the frame, since a resize is quicker than a warp.
        """
        x0, x1, left, right = _span(self.left * zoom_x, self.step_x * zoom_x, self.columns, frame.shape[1])
        y0, y1, above, below = _span(self.top * zoom_y, self.step_y * zoom_y, self.rows, frame.shape[0])
        columns, rows = self.columns - left - right, self.rows - above - below
        if min(columns, rows, x1 - x0, y1 - y0) < 1:
            return self.warp(frame, scaling(zoom_x, zoom_y))

        part, size = frame[y0:y1, x0:x1], (columns * self.supersampling, rows * self.supersampling)
        if (x1 - x0) * (y1 - y0) < COPY_BELOW_PX * size[0] * size[1]:
            part = part.copy()
        pixels = self._finish(cast(Frame, cv2.resize(part, size)))
        if left or right or above or below:
            pixels = cast(Frame, cv2.copyMakeBorder(pixels, above, below, left, right, cv2.BORDER_CONSTANT))
        step_x, step_y = (x1 - x0) / columns / zoom_x, (y1 - y0) / rows / zoom_y
        return Cut(pixels, x0 / zoom_x - left * step_x, y0 / zoom_y - above * step_y, step_x, step_y)

    def warp(self, frame: Frame, to_frame: Homography | None = None) -> Cut:
        """Exactly in its place. `to_frame` leads from the survey's pixels to those of a camera that moved."""
        fine = self.supersampling
        to_survey = scaling(self.step_x / fine, self.step_y / fine, self.left, self.top)
        to_picture = to_survey if to_frame is None else to_frame @ to_survey
        pixels = resample(frame, to_picture, (self.columns * fine, self.rows * fine), cv2.BORDER_CONSTANT)
        return Cut(self._finish(pixels), self.left, self.top, self.step_x, self.step_y)

    def _finish(self, pixels: Frame) -> Frame:
        if self.supersampling > 1:
            pixels = cast(Frame, cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
        return pixels if pixels.shape[2] == 3 else cast(Frame, cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR))


def _span(start: float, step: float, count: int, frame_length: int) -> tuple[int, int, int, int]:
    """In one direction: a window's ends within the frame, and how many of its pixels overhang at each."""
    before = math.ceil(-start / step) if start < 0 else 0
    end = start + count * step
    after = math.ceil((end - frame_length) / step) if end > frame_length else 0
    return round(start + before * step), round(end - after * step), before, after
