"""How much of a camera's view a survey has covered so far.

Nothing can find the radios yet. So this is frame differencing: where the picture changed from one capture to
the next, a radio moved there, or a person did.
"""

import cv2
import numpy as np

from beamvis.images import Frame
from beamvis.vision.network import Floats

COLUMNS = 48
CELL_PX = 6  # of the small picture that is compared, in which a radio 20 pixels of 1000 wide fills a cell
SURROUNDINGS_PX = 21  # light changes alike over such a square, and a radio does not fill it
DARK_LEVEL = 20  # of 255. It is added before the logarithm, so that noise in dark pixels is no change
DIFFERENT = 0.3  # as a logarithm: a third brighter or darker in some channel, against the surroundings
LEAST_CHANGED = 0.15  # of a cell. A camera that sways changes a thinner line
MOST_CELLS = 0.2  # of them all. More is a knock on the camera


class CoveredArea:
    def __init__(self) -> None:
        self.counts = np.zeros((0, COLUMNS), int)
        """(rows, columns): in how many captures something had moved in each cell."""
        self._last: Floats | None = None

    def add(self, frame: Frame) -> None:
        rows = max(round(COLUMNS * frame.shape[0] / frame.shape[1]), 1)
        size = COLUMNS * CELL_PX, rows * CELL_PX
        small = np.log(cv2.resize(frame, size, interpolation=cv2.INTER_AREA).astype(np.float32) + DARK_LEVEL)
        detail = np.asarray(small - cv2.blur(small, (SURROUNDINGS_PX, SURROUNDINGS_PX)), np.float32)
        last, self._last = self._last, detail
        if last is None or last.shape != detail.shape:
            self.counts = np.zeros((rows, COLUMNS), int)
            return
        has_changed = np.abs(detail - last).max(axis=2) > DIFFERENT
        cells = has_changed.reshape(rows, CELL_PX, COLUMNS, CELL_PX).mean(axis=(1, 3)) > LEAST_CHANGED
        if cells.mean() < MOST_CELLS:
            self.counts = self.counts + cells
