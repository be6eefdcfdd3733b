"""Calibrating a camera from the people who walk in its view, by how tall they look and how they lean."""

from collections.abc import Iterator, Sequence
from itertools import product

import cv2
import numpy as np
from scipy.optimize import least_squares

from beamvis.images import Frame
from beamvis.vision.people.viewpoint import WAIST_M, Array, Viewpoint, outlines_of

MIN_BLOBS, MIN_BLOB_PX = 30, 30
STAND_BOXES = 2  # A blob within this many radio heights below a radio may be its stand.
# A person's edge is this many standard deviations from their middle, which is between the values for a box
# and for an ellipse.
DEVIATIONS = 1.85
# These are the relative errors of a blob's shape. Widths vary most, since people turn.
HEIGHT_ERROR, LEAN_ERROR, WIDTH_ERROR = 0.09, 0.09, 0.6
# The focal length has a weak log-normal prior, with this median in picture widths and this deviation.
USUAL_FOCAL, FOCAL_SPREAD = 0.75, 1.0
# The search starts from each pitch, and each height of the camera above a waist.
START_PITCHES_DEG, START_DROPS_M = (15, 35, 70), (1.5, 5)


def calibrate(masks: Sequence[Frame], stations: Sequence[Sequence[Array]]) -> Viewpoint | None:
    """`stations` has the boxes in each mask. Most blobs must be single people; the others count little."""
    blobs = [blob for mask, boxes in zip(masks, stations, strict=True) for blob in _blobs(mask, boxes)]
    if len(blobs) < MIN_BLOBS:
        return None
    waists_px = np.array([pixels.mean(axis=0) for pixels in blobs])
    seen = DEVIATIONS * outlines_of(np.array([np.cov(pixels.T) + np.eye(2) / 12 for pixels in blobs]))
    height, width = masks[0].shape

    def viewpoint(numbers: Array) -> Viewpoint:
        log_focal, pitch_deg, roll_deg, log_drop = numbers.tolist()
        return Viewpoint(
            centre_px=(width / 2, height / 2),
            focal_px=np.exp(log_focal) * USUAL_FOCAL * width,
            pitch_deg=pitch_deg,
            roll_deg=roll_deg,
            height_m=WAIST_M + np.exp(log_drop),
        )

    def misfits(numbers: Array) -> Array:
        expected = viewpoint(numbers).outlines(waists_px)
        heights = np.log(seen[:, 1, 1] / expected[:, 1, 1]) / HEIGHT_ERROR
        leans = (seen[:, 0, 1] / seen[:, 1, 1] - expected[:, 0, 1] / expected[:, 1, 1]) / LEAN_ERROR
        widths = np.log(seen[:, 0, 0] / expected[:, 0, 0]) / WIDTH_ERROR
        return np.concatenate([heights, leans, widths, [numbers[0] / FOCAL_SPREAD]])

    bounds = (-2, -20, -180, -2), (3, 100, 180, 4)
    starts = [
        (0, pitch_deg, 0, np.log(drop_m)) for pitch_deg, drop_m in product(START_PITCHES_DEG, START_DROPS_M)
    ]
    fits = [least_squares(misfits, start, bounds=bounds, loss="arctan", x_scale="jac") for start in starts]
    return viewpoint(min(fits, key=lambda fit: fit.cost).x)


def _blobs(mask: Frame, stations: Sequence[Array]) -> Iterator[Array]:
    """The pixels, (pixels, 2), of each blob that is wholly in the picture and clear of the stations."""
    mended = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    mended = cv2.morphologyEx(mended, cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(mended)
    keep_out = np.ones(mask.shape, bool)
    keep_out[2:-1, 2:-1] = False
    for (x0, y0), (x1, y1) in (np.maximum(box, 0).astype(int) for box in stations):
        keep_out[y0 : y1 + STAND_BOXES * (y1 - y0) + 1, x0 : x1 + 1] = True
    large = np.flatnonzero(statistics[:, cv2.CC_STAT_AREA] >= MIN_BLOB_PX)
    for label in np.setdiff1d(large, [0, *np.unique(labels[keep_out])]):
        yield np.argwhere(labels == label)[:, ::-1].astype(np.float64) + 0.5
