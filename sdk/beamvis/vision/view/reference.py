"""Learning the surveyed view from a few of a survey's frames, between which the camera may have moved."""

import base64
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from beamvis.images import Frame, Size
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.view.image_circle import usable_area
from beamvis.vision.view.landmarks import (
    FINE,
    MIN_LANDMARKS,
    PATCH_PX,
    WIDTH_PX,
    Landmarks,
    Matcher,
    relief,
    shrink,
)
from beamvis.vision.view.poses import PointMap, Points, Pose
from beamvis.vision.view.resampling import straighten

MAX_FRAMES = 40  # This many of a survey's frames are enough for a median that shows no passer-by.
STARTS = 5  # This many frames are tried as the view, since somebody may stand before any one.
# This share of two frames' corners must agree. It is low, since many are on people and shadows.
START_SHARE = 0.6
MAX_LANDMARKS = 120
SPACING_PX = 18  # Corners are this far apart, so that no one object holds many.
MIN_QUALITY = 0.05  # A corner needs this share of the strongest one's Shi-Tomasi score.
MIN_FOUND_SHARE = 0.5  # A corner that is found in a smaller share of the frames is faint, or often hidden.
# A corner must fit the pose in this share of its sightings, or it is probably a shadow's.
MIN_STEADY_SHARE = 0.9
JPEG_QUALITY = 85
QUARTERS = np.array([(0.25, 0.25), (0.75, 0.25), (0.25, 0.75), (0.75, 0.75)])


def learn_landmarks(frames: Iterable[Frame]) -> Landmarks | None:
    """The landmarks of the camera's commonest pose; `None` if the frames have too few steady corners."""
    pictures = [shrink(CameraFrame(frame), _studied_size(frame)) for frame in frames]
    starts = pictures[:: max(len(pictures) // STARTS, 1)]
    matched = max((_match(start, pictures) for start in starts), key=len)
    if not matched:
        return None
    to_start = _medoid([pose for _, pose in matched]).inverse()
    straight = [straighten(picture, _chain(to_start, pose)) for picture, pose in matched]
    median = np.median(straight, axis=0).astype(np.uint8)

    corners = _corners(median)
    if len(corners) < MIN_LANDMARKS:
        return None
    matcher = Matcher(median, corners)
    fits = [fit for picture in straight if (fit := matcher.fit(picture))]
    found = sum((fit.found for fit in fits), np.zeros(len(corners)))  # (corners,), as is the next
    agreeing = sum((fit.agreeing for fit in fits), np.zeros(len(corners)))
    steady = corners[(found >= MIN_FOUND_SHARE * len(straight)) & (agreeing >= MIN_STEADY_SHARE * found)]
    if len(steady) < MIN_LANDMARKS:
        return None
    _, jpeg = cv2.imencode(".jpg", median, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
    return Landmarks(picture=base64.b64encode(jpeg.tobytes()), points=steady.astype(int).tolist())


def _studied_size(frame: Frame) -> Size:
    height, width = frame.shape[:2]
    return WIDTH_PX, max(round(WIDTH_PX * height / width), PATCH_PX)


def _match(start: Frame, pictures: Sequence[Frame]) -> list[tuple[Frame, Pose]]:
    """The pictures that show the same view as `start`, each with the pose that leads to it."""
    corners = _corners(start)
    if len(corners) < MIN_LANDMARKS:
        return []
    matcher = Matcher(start, corners)
    fits = [(picture, matcher.fit(picture)) for picture in pictures]
    return [(picture, fit.pose) for picture, fit in fits if fit and not fit.has_parallax(START_SHARE)]


def _medoid(poses: Sequence[Pose]) -> Pose:
    """The one that is nearest to all the others, by where it puts the middles of the picture's quarters."""
    places = np.array([pose(QUARTERS).ravel() for pose in poses])  # (poses, 8)
    distances = np.linalg.norm(places[:, None] - places, axis=2)  # (poses, poses)
    return poses[int(distances.sum(axis=1).argmin())]


def _chain(first: PointMap, second: PointMap) -> PointMap:
    return lambda points: second(first(points))


def _corners(picture: Frame) -> Points:
    inside = np.zeros_like(picture)
    within_border = np.s_[PATCH_PX:-PATCH_PX, PATCH_PX:-PATCH_PX]
    inside[within_border] = usable_area(picture)[within_border]
    corners = cv2.goodFeaturesToTrack(
        relief(picture, FINE.surroundings_px),
        MAX_LANDMARKS,
        MIN_QUALITY,
        SPACING_PX,
        mask=inside,
        blockSize=PATCH_PX // 2,
    )
    return np.empty((0, 2)) if corners is None else corners.reshape(-1, 2).astype(np.float64)
