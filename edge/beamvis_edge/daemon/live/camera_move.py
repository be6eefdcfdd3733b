"""Showing that a camera has moved since its survey: how far, and which way to turn it back."""

from typing import Any

import cv2
import numpy as np

from beamvis.images import Size
from beamvis.prediction import Box, Offset
from beamvis.vision.compact.layout import Point
from beamvis.vision.view.poses import Homography

Mark = dict[str, Any]
"""A line on the picture: its `points` in the frame's pixels, its `kind` (CSS classes) and its `label`."""

MINOR_SHARE = 0.25  # The advice leaves out a correction that is under this share of the largest one.
LEVER_PX = 300  # A roll or a zoom is compared with a shift by how far it moves a point at this radius.


def describe_move(camera: str, offset: Offset | None) -> str:
    """Say how the camera's picture has moved, and how to undo that. `offset` is `None` if it is unknown."""
    if not offset:
        return f"Camera {camera} is covered, or has moved too far to measure."
    roughly = "" if offset.is_aligned else "roughly "
    return (
        f"Camera {camera} has moved: its picture is {roughly}{offset}, against the survey's. "
        f"Seen from behind it, {describe_correction(offset)}."
    )


def describe_correction(offset: Offset) -> str:
    """Say which way to turn the camera. A picture moves against its camera, so the camera must follow it."""
    corrections = [
        (offset.right_px, "turn it right", "turn it left"),
        (offset.down_px, "tilt it down", "tilt it up"),
        (np.radians(offset.roll_deg) * LEVER_PX, "roll it clockwise", "roll it anticlockwise"),
        ((offset.zoom - 1) * LEVER_PX, "zoom out", "zoom in"),
    ]
    largest_px = max(abs(size_px) for size_px, _, _ in corrections)
    return " and ".join(
        if_positive if size_px > 0 else if_negative
        for size_px, if_positive, if_negative in corrections
        if abs(size_px) >= MINOR_SHARE * largest_px
    )


def move_panel(
    camera: str, offset: Offset | None, surveyed: Size, size: Size, has_picture: bool
) -> dict[str, Any] | None:
    """The page's panel that lays the frame over the surveyed picture; `None` for a camera in place.

    `surveyed` and `size` are the (width, height) of the survey's frames and of the present ones.
    """
    if offset and offset.is_in_place:
        return None
    is_aligned = offset is not None and offset.is_aligned
    text = describe_move(camera, offset)
    return {
        "text": f"{text} Meanwhile its frames are aligned, and still used." if is_aligned else text,
        "is_aligned": is_aligned,
        "has_picture": has_picture,
        "marks": _mark_move(offset, surveyed, size) if offset else [],
    }


def survey_to_frame(offset: Offset, surveyed: Size, size: Size) -> Homography:
    """The map from the survey's pixels to those of a frame of `size`, whose camera has moved by `offset`.

    The frame may be squeezed into another aspect ratio. A roll is a rotation only in the survey's pixels, so
    it is applied before the scaling. The offset's shift is in the frame's pixels, so it is applied after.
    """
    middle = surveyed[0] / 2, surveyed[1] / 2
    rolled = cv2.getRotationMatrix2D(middle, -offset.roll_deg, offset.zoom)  # (2, 3)
    affine = np.divide(size, surveyed)[:, None] * rolled
    affine[:, 2] += (offset.right_px, offset.down_px)
    return Homography(np.vstack([affine, (0, 0, 1)]))


def outline(box: Box) -> list[Point]:
    """The box's corners in order. The first is repeated at the end, to close the line."""
    x0, y0, x1, y1 = box
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)]


def _mark_move(offset: Offset, surveyed: Size, size: Size) -> list[Mark]:
    """Outline the middle of the surveyed view where it was and where it is now, and join the two centres."""
    fractions = np.array([*outline((0.25, 0.25, 0.75, 0.75)), (0.5, 0.5)])  # (6, 2); the last is the centre
    before = fractions * size
    after = survey_to_frame(offset, surveyed, size)(fractions * surveyed)
    # A label stands at its line's first point. The two start at opposite corners, so that both can be read.
    return [
        {"kind": "area", "points": before[:-1].tolist(), "label": "surveyed"},
        {"kind": "shifted", "points": after[[2, 3, 0, 1, 2]].tolist(), "label": "now"},
        {"kind": "shifted arrow", "points": [before[-1].tolist(), after[-1].tolist()], "label": ""},
    ]
