"""Telling a frame that shows nothing, as from a covered lens or an unlit room."""

import cv2
import numpy as np

from beamvis.images import Frame

SIZE = 96, 72  # The frame is shrunk to this many cells, which averages away a sensor's noise.
SURROUNDINGS = 5, 5  # Light that leaks round a cover changes evenly over a square of this many cells.
EDGE_LEVELS = 4  # An edge is a step of more grey levels than this. JPEG's blocks leave steps of one or two.
DARK_LEVEL = 32  # A median grey level under this is dark. Video's black is 16, and noise adds to it.
OVERLAY_ROWS = 12  # A camera writes its clock and name in this many rows of cells at the top and bottom.
STRAY_SHARE = 0.01  # Hot pixels make edges in a smaller share of the cells, and even a dim room in more.


def is_blank(frame: Frame) -> bool:
    """Whether the frame has no edge at all, or is dark with hardly any outside the camera's overlay."""
    cells = cv2.resize(frame, SIZE, interpolation=cv2.INTER_AREA)  # (rows, columns, 3)
    contrast = cv2.absdiff(cells, cv2.blur(cells, SURROUNDINGS)).max(axis=2)  # (rows, columns)
    is_edge = contrast > EDGE_LEVELS
    middle_share = is_edge[OVERLAY_ROWS:-OVERLAY_ROWS].mean()
    is_dark = np.median(cells) < DARK_LEVEL
    return bool(not is_edge.any() or (is_dark and middle_share < STRAY_SHARE))
