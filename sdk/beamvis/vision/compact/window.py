"""The part of a frame that a detector looks at, and how its pixels are made."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, cast

import cv2
import numpy as np

from beamvis.images import Frame
from beamvis.vision.camera_frame import CameraFrame, Plane, average_down, resize
from beamvis.vision.view.poses import PointMap
from beamvis.vision.view.resampling import places_of, resample

COPY_BELOW_PX = 16
"""A part with fewer pixels than this for each sample is copied first, which fills the cache faster."""


class WindowPixels(NamedTuple):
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

    def cut(self, frame: CameraFrame, zoom_x: float = 1, zoom_y: float = 1) -> WindowPixels:
        """Cut the window from a frame that is `zoom` times the survey's size, with black beyond its edges.

        Its sides move to the nearest whole pixels of the frame, since a resize is quicker than a warp.
        """
        (width, height), block_px = frame.size, frame.block_px
        x0, x1, left, right = _span(self.left * zoom_x, self.step_x * zoom_x, self.columns, width, block_px)
        y0, y1, above, below = _span(self.top * zoom_y, self.step_y * zoom_y, self.rows, height, block_px)
        columns, rows = self.columns - left - right, self.rows - above - below
        if min(columns, rows, x1 - x0, y1 - y0) < 1:
            return self.warp(frame, lambda points: points * (zoom_x, zoom_y))

        def sample(plane: Plane) -> Frame:
            part = plane.samples[y0 // plane.down : y1 // plane.down, x0 // plane.across : x1 // plane.across]
            if part.shape[0] * part.shape[1] < COPY_BELOW_PX * columns * rows * self.supersampling**2:
                part = part.copy()
            return resize(part, (columns, rows), self.supersampling)

        pixels = frame.read(sample)
        if left or right or above or below:
            pixels = cast(Frame, cv2.copyMakeBorder(pixels, above, below, left, right, cv2.BORDER_CONSTANT))
        step_x, step_y = (x1 - x0) / columns / zoom_x, (y1 - y0) / rows / zoom_y
        return WindowPixels(pixels, x0 / zoom_x - left * step_x, y0 / zoom_y - above * step_y, step_x, step_y)

    def warp(self, frame: CameraFrame, to_frame: PointMap = lambda points: points) -> WindowPixels:
        """Resample the window exactly. `to_frame` maps the survey's pixels to a moved camera's."""
        fine = self.supersampling
        steps, corner = (self.step_x / fine, self.step_y / fine), (self.left, self.top)
        places = places_of(
            lambda points: to_frame(points * steps + corner), (self.columns * fine, self.rows * fine)
        )

        def sample(plane: Plane) -> Frame:
            in_plane = places / np.array([plane.across, plane.down], np.float32)[:, None, None]
            return average_down(resample(plane.samples, in_plane, plane.black), (self.columns, self.rows))

        return WindowPixels(frame.read(sample), self.left, self.top, self.step_x, self.step_y)


def _span(start: float, step: float, count: int, length: int, block_px: int) -> tuple[int, int, int, int]:
    """In one direction: a window's ends within the frame, and how many of its pixels overhang at each."""
    before = math.ceil(-start / step) if start < 0 else 0
    end = start + count * step
    after = math.ceil((end - length) / step) if end > length else 0
    first = round((start + before * step) / block_px) * block_px
    last = round((end - after * step) / block_px) * block_px
    return first, min(last, length), before, after
