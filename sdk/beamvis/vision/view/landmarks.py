"""Measuring how a camera has moved, by where the surveyed view's corners now are.

Pyramidal Lucas-Kanade optical flow follows each landmark into the frame, and RANSAC fits a homography to
them. That explains any turn or zoom, unless the lens bends straight lines; a fisheye's turn is then fitted
instead, and its lens with it. Neither explains a camera that was carried, since near things then move further
than far ones, and the radios further than either.
"""

from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Base64Bytes, Field

from beamvis.errors import BundleError
from beamvis.images import GREEN, Frame, Size
from beamvis.schema import Schema
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.view.lenses import fit_turn
from beamvis.vision.view.poses import FisheyeTurn, Homography, Points, Pose, in_pixels, local_change
from beamvis.vision.view.resampling import straighten

WIDTH_PX = 480  # Frames are studied at this width, and the lengths below are in its pixels.
PATCH_PX = 15  # This is the side of the patch round a landmark.
NOISE_LEVEL = 1.5  # Contrast below this many levels of 255 is not amplified, so a plain wall stays plain.
# One standard deviation spans this many levels, so that nearly three each way fit in a byte.
RELIEF_GAIN = 45
# Optical flow stops after 10 iterations, or at a step of under 0.03 pixels.
FLOW_STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03

MIN_CORRELATION = 0.75  # A landmark that correlates less than this is hidden or lost, and counts neither way.
MIN_LANDMARKS = 12  # This is three times as many points as a homography needs.
# This share of the found landmarks must fit the pose. A few may be on furniture that has moved, but more
# misfits show parallax.
MIN_AGREEING_SHARE = 0.85
# A turn of 8 degrees stretches the middle of a picture by 1%, and parallax does far more.
MAX_STRETCH = 1.015
STILL_PX = 0.4  # Changing light alone moves the landmarks by up to this much, on average.
EXACT_PX = 0.2  # A homography that misses the landmarks by less on average leaves a lens nothing to explain.


class Pass(NamedTuple):
    surroundings_px: int
    """The side of the square for contrast normalisation. A pyramid needs it wide; narrow removes shading."""
    levels: int
    """The pyramid's levels. Each doubles the distance over which a landmark is followed."""
    tolerance_px: float
    """How near a landmark must lie to where a pose puts it."""


ROUGH = Pass(surroundings_px=91, levels=4, tolerance_px=3.0)
FINE = Pass(surroundings_px=15, levels=1, tolerance_px=1.0)


class Landmarks(Schema):
    picture: Base64Bytes
    """A grey JPEG of the surveyed view, without whatever moved in it."""
    points: list[tuple[int, int]] = Field(min_length=MIN_LANDMARKS)
    """The column and row of corners in it."""


class Fit(NamedTuple):
    pose: Pose
    found: NDArray[np.bool_]
    """(landmarks,): whether each was found in the frame."""
    agreeing: NDArray[np.bool_]
    """Those of them that are where the pose puts them."""
    stretch: float
    """How much more it enlarges the middle of the picture in one direction than in another."""
    is_still: bool
    """Whether it moves the landmarks by no more than its own error."""

    def has_parallax(self, min_agreeing_share: float = MIN_AGREEING_SHARE) -> bool:
        return bool(self.agreeing.sum() < min_agreeing_share * self.found.sum() or self.stretch > MAX_STRETCH)


class Flow(NamedTuple):
    """Where one pass found the landmarks."""

    places: Points
    """(landmarks, 2), in pixels."""
    found: NDArray[np.bool_]
    """(landmarks,): whether each still looks like itself there."""


def shrink(frame: CameraFrame, size: Size) -> Frame:
    """The frame's green channel at `size`."""
    return cast(Frame, cv2.extractChannel(frame.shrunk(size), GREEN))


def relief(grey: Frame, surroundings_px: int) -> Frame:
    """Local contrast normalisation, after which the light hardly matters."""
    square = surroundings_px, surroundings_px
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (3, 3), 0)
    detail = cv2.subtract(smooth, cv2.blur(smooth, square))
    deviation = np.sqrt(cv2.blur(cv2.multiply(detail, detail), square) + np.float32(NOISE_LEVEL**2))
    scores = cv2.divide(detail, deviation)
    return cast(Frame, cv2.addWeighted(scores, RELIEF_GAIN, scores, 0, 128, dtype=cv2.CV_8U))


class Matcher:
    """Finds a view's landmarks in frames, and fits a pose to them. It is safe from many threads."""

    def __init__(self, grey: Frame, points: Points) -> None:
        self.size: Size = grey.shape[1], grey.shape[0]
        self._points = points
        self._centres = points + 0.5
        self._reliefs = {stage: relief(grey, stage.surroundings_px) for stage in (ROUGH, FINE)}
        self._patches = {stage: _patches(picture, points) for stage, picture in self._reliefs.items()}

    @classmethod
    def of(cls, landmarks: Landmarks) -> "Matcher":
        grey = cv2.imdecode(np.frombuffer(landmarks.picture or b"?", np.uint8), cv2.IMREAD_GRAYSCALE)
        if grey is None:
            raise BundleError("expected a JPEG picture with a camera's landmarks")
        return cls(cast(Frame, grey), np.array(landmarks.points, np.float64))

    def fit(self, grey: Frame) -> Fit | None:
        """Fit a pose to a frame from `shrink`. The fine pass sees the frame straightened by the rough one."""
        rough = self._fit_homography(self._follow(grey, ROUGH), ROUGH.tolerance_px)
        if not rough:
            return None
        places, found = self._follow(straighten(grey, rough), FINE)
        flow = Flow(in_pixels(rough, self.size, self.size)(places), found)
        pose = self._fit_pose(flow)
        if not pose:
            return None
        agreeing = found & (self._errors_px(pose, flow) < FINE.tolerance_px)
        if agreeing.sum() < MIN_LANDMARKS:
            return None
        to_frame = in_pixels(pose, self.size, self.size)
        longest, shortest = np.linalg.svd(local_change(to_frame, np.divide(self.size, 2)), compute_uv=False)
        moved_px = np.linalg.norm(to_frame(self._centres) - self._centres, axis=1)
        stretch = float(longest / max(shortest, 1e-9))
        return Fit(pose, found, agreeing, stretch, is_still=bool(moved_px.mean() < STILL_PX))

    def _follow(self, grey: Frame, stage: Pass) -> Flow:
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
        return Flow(followed + 0.5, (status.ravel() == 1) & (correlations > MIN_CORRELATION))

    def _fit_pose(self, flow: Flow) -> Pose | None:
        """A homography or a fisheye's turn, whichever misses the landmarks by less."""

        def mean_error_px(pose: Pose) -> float:
            return float(np.minimum(self._errors_px(pose, flow)[flow.found], FINE.tolerance_px).mean())

        homography = self._fit_homography(flow, FINE.tolerance_px)
        if not homography or mean_error_px(homography) < EXACT_PX:
            return homography
        width, height = self.size
        middle = np.divide(self.size, 2)
        before, after = ((points[flow.found] - middle) / width for points in (self._centres, flow.places))
        turn = FisheyeTurn(*fit_turn(before, after, FINE.tolerance_px / width), height / width)
        return turn if mean_error_px(turn) < mean_error_px(homography) else homography

    def _fit_homography(self, flow: Flow, tolerance_px: float) -> Homography | None:
        if flow.found.sum() < MIN_LANDMARKS:
            return None
        before, after = self._centres[flow.found], flow.places[flow.found]
        matrix, is_inlier = cv2.findHomography(before, after, cv2.RANSAC, tolerance_px)
        if matrix is None or is_inlier.sum() < MIN_LANDMARKS:
            return None
        extent = np.array([*self.size, 1.0])
        return Homography(matrix * extent / extent[:, None])  # It now leads from fractions to fractions.

    def _errors_px(self, pose: Pose, flow: Flow) -> NDArray[np.float64]:
        """(landmarks,): how far each was found from where the pose puts it."""
        expected = in_pixels(pose, self.size, self.size)(self._centres)
        return np.asarray(np.linalg.norm(expected - flow.places, axis=1))


def _patches(picture: Frame, points: Points) -> NDArray[np.float32]:
    """(points, pixels), with a mean of 0 and a length of 1, so that a dot product is a correlation."""
    squares = np.lib.stride_tricks.sliding_window_view(picture, (PATCH_PX, PATCH_PX))
    corners = np.rint(points).astype(np.intp) - PATCH_PX // 2
    columns, rows = np.clip(corners, 0, (squares.shape[1] - 1, squares.shape[0] - 1)).T
    patches: NDArray[np.float32] = squares[rows, columns].reshape(len(points), -1).astype(np.float32)
    patches -= patches.mean(axis=1, keepdims=True)
    patches /= np.linalg.norm(patches, axis=1, keepdims=True) + 1
    return patches
