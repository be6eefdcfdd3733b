"""Measuring how a camera has moved, by where the surveyed view's corners now are.

Pyramidal Lucas-Kanade optical flow follows each landmark into the frame, and RANSAC fits a homography to
them. That explains any turn or zoom. It does not explain a camera that was carried, since near things then
move further than far ones, and the radios further than either.
"""

from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Base64Bytes, Field

from beamvis.errors import BundleError
from beamvis.images import GREEN, Frame, Size
from beamvis.schema import Schema
from beamvis.vision.view.homography import Homography, Points, local_change, map_points, resample, scaling

WIDTH_PX = 480  # frames are studied at this width, to which the lengths below belong
PATCH_PX = 15  # round a landmark
NOISE_LEVEL = 1.5  # of 255. Contrast is not amplified beyond it, so a plain wall stays plain
RELIEF_GAIN = 45  # levels for each standard deviation, so that nearly three fit in a byte
FLOW_STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03  # steps; pixels

MIN_CORRELATION = 0.75  # below it, a landmark is hidden or was lost, and says nothing either way
MIN_LANDMARKS = 12  # three times what a homography takes
MIN_AGREEING_SHARE = 0.85  # of those found. The rest may be furniture that has been moved; more is parallax
MAX_STRETCH = 1.015  # a turn of 8 degrees stretches the middle of a picture by 1%. Parallax does far more
STILL_PX = 0.4  # changing light alone moves the landmarks by up to this much, on average


class Pass(NamedTuple):
    surroundings_px: int
    """The square against which a pixel is taken. Wide keeps what a pyramid needs; narrow removes shading."""
    levels: int
    """Of the pyramid. Each doubles the distance over which a landmark is followed."""
    tolerance_px: float
    """How near to the homography a landmark must lie."""


ROUGH = Pass(surroundings_px=91, levels=4, tolerance_px=3.0)
FINE = Pass(surroundings_px=15, levels=1, tolerance_px=1.0)


class Landmarks(Schema):
    picture: Base64Bytes
    """A grey JPEG of the surveyed view, without whatever moved in it."""
    points: list[tuple[int, int]] = Field(min_length=MIN_LANDMARKS)
    """The column and row of corners in it."""


class Fit(NamedTuple):
    homography: Homography
    """From fractions of the surveyed view to fractions of the frame."""
    found: NDArray[np.bool_]
    """(landmarks,)."""
    agreeing: NDArray[np.bool_]
    """Those of them that are where the homography puts them."""
    stretch: float
    """How much more it enlarges the middle of the picture in one direction than in another."""
    is_still: bool
    """Whether it moves the landmarks by no more than its own error."""

    def has_parallax(self, min_agreeing_share: float = MIN_AGREEING_SHARE) -> bool:
        return bool(self.agreeing.sum() < min_agreeing_share * self.found.sum() or self.stretch > MAX_STRETCH)


class Match(NamedTuple):
    """The result of one pass: a `Fit`'s first three fields, in pixels."""

    homography: Homography
    found: NDArray[np.bool_]
    agreeing: NDArray[np.bool_]


def shrink(frame: Frame, size: Size) -> Frame:
    """The frame's green channel at `size`."""
    doubled = cv2.resize(frame, (2 * size[0], 2 * size[1]))
    return cast(Frame, cv2.resize(cv2.extractChannel(doubled, GREEN), size, interpolation=cv2.INTER_AREA))


def relief(grey: Frame, surroundings_px: int) -> Frame:
    """Local contrast normalisation, after which the light hardly matters."""
    square = surroundings_px, surroundings_px
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (3, 3), 0)
    detail = cv2.subtract(smooth, cv2.blur(smooth, square))
    deviation = np.sqrt(cv2.blur(cv2.multiply(detail, detail), square) + np.float32(NOISE_LEVEL**2))
    scores = cv2.divide(detail, deviation)
    return cast(Frame, cv2.addWeighted(scores, RELIEF_GAIN, scores, 0, 128, dtype=cv2.CV_8U))


class Matcher:
    """Safe from many threads."""

    def __init__(self, grey: Frame, points: Points) -> None:
        self.size: Size = grey.shape[1], grey.shape[0]
        self._points = points
        self._reliefs = {stage: relief(grey, stage.surroundings_px) for stage in (ROUGH, FINE)}
        self._patches = {stage: _patches(picture, points) for stage, picture in self._reliefs.items()}

    @classmethod
    def of(cls, landmarks: Landmarks) -> "Matcher":
        grey = cv2.imdecode(np.frombuffer(landmarks.picture or b"?", np.uint8), cv2.IMREAD_GRAYSCALE)
        if grey is None:
            raise BundleError("expected a JPEG picture with a camera's landmarks")
        return cls(cast(Frame, grey), np.array(landmarks.points, np.float64))

    def fit(self, grey: Frame) -> Fit | None:
        """For a frame from `shrink`. The fine pass sees it straightened by the rough one."""
        rough = self._match(grey, ROUGH)
        fine = rough and self._match(resample(grey, rough.homography, self.size), FINE)
        if not (rough and fine):
            return None
        in_pixels = rough.homography @ fine.homography
        longest, shortest = np.linalg.svd(local_change(in_pixels, np.divide(self.size, 2)), compute_uv=False)
        moved_px = np.linalg.norm(map_points(in_pixels, self._points) - self._points, axis=1)
        width, height = self.size
        return Fit(
            homography=scaling(1 / width, 1 / height) @ in_pixels @ scaling(width, height),
            found=fine.found,
            agreeing=fine.agreeing,
            stretch=float(longest / max(shortest, 1e-9)),
            is_still=bool(moved_px.mean() < STILL_PX),
        )

    def _match(self, grey: Frame, stage: Pass) -> Match | None:
        picture = relief(grey, stage.surroundings_px)
        start = self._points.astype(np.float32)
        ends, status, _ = cv2.calcOpticalFlowPyrLK(
            self._reliefs[stage],
            picture,
            start,
            start.copy(),
            winSize=(PATCH_PX, PATCH_PX),
            maxLevel=stage.levels,
            criteria=FLOW_STOP,
        )
        followed = np.asarray(ends, np.float64)
        correlations = (_patches(picture, followed) * self._patches[stage]).sum(axis=1)  # (landmarks,)
        found = (status.ravel() == 1) & (correlations > MIN_CORRELATION)
        if found.sum() < MIN_LANDMARKS:
            return None
        before, after = self._points + 0.5, followed + 0.5  # the centres of those pixels
        homography, _ = cv2.findHomography(before[found], after[found], cv2.RANSAC, stage.tolerance_px)
        if homography is None:
            return None
        errors_px = np.linalg.norm(map_points(homography, before) - after, axis=1)
        agreeing = found & (errors_px < stage.tolerance_px)
        return Match(homography, found, agreeing) if agreeing.sum() >= MIN_LANDMARKS else None


def _patches(picture: Frame, points: Points) -> NDArray[np.float32]:
    """(points, pixels), with a mean of 0 and a length of 1, so that a dot product is a correlation."""
    squares = np.lib.stride_tricks.sliding_window_view(picture, (PATCH_PX, PATCH_PX))
    corners = np.rint(points).astype(np.intp) - PATCH_PX // 2
    columns, rows = np.clip(corners, 0, (squares.shape[1] - 1, squares.shape[0] - 1)).T
    patches: NDArray[np.float32] = squares[rows, columns].reshape(len(points), -1).astype(np.float32)
    patches -= patches.mean(axis=1, keepdims=True)
    patches /= np.linalg.norm(patches, axis=1, keepdims=True) + 1
    return patches
