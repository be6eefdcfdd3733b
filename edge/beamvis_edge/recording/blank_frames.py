"""Telling a frame that shows nothing, as from a covered lens or an unlit room."""

import cv2
import numpy as np

from beamvis.images import Frame

SIZE = 96, 72  # cells. Each averages enough pixels to remove a sensor's noise at its highest gain
SURROUNDINGS = 5, 5  # cells. Light that leaks round a cover changes evenly over such a square
EDGE_LEVELS = 4  # of 255. JPEG's blocks leave steps of a level or two in a plain picture
DARK_LEVEL = 32  # of 255. Video's black is 16, and noise adds to it
OVERLAY_ROWS = 12  # at the top and at the bottom, where a camera writes its clock and its name
STRAY_SHARE = 0.01  # of the cells. Hot pixels make fewer edges, and even a dim room makes more


def is_blank(frame: Frame) -> bool:
    """Whether it has no edge at all, or is dark and has hardly any outside a camera's own overlay."""
    cells = cv2.resize(frame, SIZE, interpolation=cv2.INTER_AREA)  # (rows, columns, 3)
    contrast = cv2.absdiff(cells, cv2.blur(cells, SURROUNDINGS)).max(axis=2)  # (rows, columns)
    is_edge = contrast > EDGE_LEVELS
    middle_share = is_edge[OVERLAY_ROWS:-OVERLAY_ROWS].mean()
    is_dark = np.median(cells) < DARK_LEVEL
    return bool(not is_edge.any() or (is_dark and middle_share < STRAY_SHARE))
