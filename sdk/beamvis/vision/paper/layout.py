"""How `paper` cuts a frame into crops, and where in it a radio must show."""

import math
from typing import Literal, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from beamvis.images import Frame, Size
from beamvis.prediction import Box, End
from beamvis.schema import Schema
from beamvis.vision.camera_frame import CameraFrame, average_down
from beamvis.vision.network import Floats

DETECTOR = "detector"


class Grid(Schema):
    """The crops. The defaults are the paper's; a manifest states every value."""

    size: tuple[PositiveInt, PositiveInt] = (1000, 750)
    """Frames are resized to this width and height."""
    window: tuple[PositiveInt, PositiveInt] = (12, 12)
    stride: PositiveInt = 5
    kept: PositiveInt = 60
    color: Literal["bgr", "rgb"] = "rgb"

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the bit map."""
        columns, rows = (
            (side - window) // self.stride + 1 for side, window in zip(self.size, self.window, strict=True)
        )
        return rows, columns

    def prepare(self, frame: CameraFrame) -> Frame:
        """The detector's input: (height, width, 3), at the grid's size and in its order of colours."""
        pixels = frame.read(lambda plane: average_down(plane.samples, self.size))
        return cast(Frame, cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)) if self.color == "rgb" else pixels

    def best_cells(self, logits: Floats) -> NDArray[np.intp]:
        """The flat indices of the `kept` best crops. A tie goes to the first."""
        flat = logits.ravel()
        kept = min(self.kept, flat.size)
        contenders = np.flatnonzero(flat >= np.partition(flat, -kept)[-kept])
        return contenders[np.argsort(-flat[contenders], kind="stable")[:kept]]


class PresenceTest(Schema):
    """The cells in which one camera saw one radio, and how strongly a radio shows there."""

    camera: str
    device: End | None
    """`None` for any radio, if the survey had no boxes."""
    cells: list[int] = Field(min_length=1)
    """Flat indices into the bit map."""
    threshold: float


class PaperLayout(Schema):
    arch: Literal["paper"] = "paper"
    grid: Grid
    cameras: list[str]
    """In the order of stage 2's channels."""
    needs_every_camera: bool
    """Whether stage 2 never learned what an empty channel means."""
    floor: float
    """The detector gives each crop's logit for "antenna" less this, and nothing below zero."""
    presence_tests: list[PresenceTest] = Field(min_length=1)
    evidence_cells: PositiveInt
    """A radio's evidence is the mean of its best few cells, so that one stray crop is not enough."""

    def least_width(self, camera: str, size: Size) -> float:
        """No frame may be reduced, since the detector was trained at one size only."""
        return math.inf

    def areas(self, camera: str, size: Size) -> list[tuple[End | None, Box]]:
        """Where each radio was surveyed, in the pixels of a camera's surveyed frames, which have `size`."""
        grid = self.grid
        zoom = np.divide(size, grid.size)
        areas = []
        for test in self.presence_tests:
            if test.camera == camera:
                rows, columns = np.unravel_index(test.cells, grid.shape)
                corners = np.column_stack([columns, rows]) * grid.stride  # (cells, x and y)
                x0, y0 = (corners.min(axis=0) * zoom).tolist()
                x1, y1 = ((corners.max(axis=0) + grid.window) * zoom).tolist()
                areas.append((test.device, (x0, y0, x1, y1)))
        return areas


def evidence(logits: Floats, cells: int) -> float:
    return float(np.sort(logits)[-cells:].mean())
