"""From a frame to its place in the surveyed view. Edges are asked first, so a still camera costs little."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from beamvis.images import Size
from beamvis.prediction import Offset
from beamvis.sampling import evenly_spaced
from beamvis.schema import Schema
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.view.edges import Edge, EdgeCheck
from beamvis.vision.view.landmarks import Fit, Landmarks, Matcher, shrink
from beamvis.vision.view.poses import PointMap, Pose, in_pixels, local_change

MIN_FOUND_SHARE = 0.5  # A frame that shows fewer of the landmarks is mostly covered, and has no offset.
GLANCE_EDGES, GLANCE_SHARE = 32, 0.9
"""This many edges each way are tried first, and this share must be intact. A small shift leaves few."""
IN_PLACE = Offset(right_px=0.0, down_px=0.0, roll_deg=0.0, zoom=1.0, is_aligned=True)


class View(Schema):
    """What a bundle keeps of a camera's picture, to tell whether and how the camera has moved."""

    across: list[Edge] = Field(min_length=1)
    """Pixels side by side, which notice a movement to the left or right."""
    down: list[Edge] = Field(min_length=1)
    """Pixels above one another, which notice a movement up or down."""
    dark_level: PositiveFloat
    """A level that is added to both pixels, so that noise in black ones does not count as contrast."""
    min_intact_share: float
    """The share of each direction's edges that a usable frame shows. People may stand before the rest."""
    still_share: float
    """With this share of the edges intact, the camera has not moved, and the landmarks are not asked."""
    landmarks: Landmarks | None
    """Without them, a moved camera is noticed but not followed."""


class SurveyedCamera(Schema):
    size: tuple[PositiveInt, PositiveInt]
    """Width and height of the survey's frames."""
    view: View


class AlignedFrame(NamedTuple):
    frame: CameraFrame
    pose: Pose | None = None
    """It is `None` for a camera that is in place."""

    def from_view(self, view: Size) -> PointMap:
        """From the pixels of the surveyed view, at the size `view`, to this frame's."""
        return in_pixels(self.pose, view, self.frame.size)


class Knock(NamedTuple):
    """A pose in which the camera was found."""

    pose: Pose
    edges: EdgeCheck
    """The surveyed view's edges, where that pose puts them."""
    offset: Offset
    """The camera's offset, in the survey's pixels."""


class Aligner:
    """Aligns one camera's frames with its surveyed view. It is safe from many threads.

    A camera that was knocked stays as it is. So the last pose that the landmarks gave is kept, and serves for
    as long as the edges confirm it as exactly as they would a camera in place.
    """

    def __init__(self, camera: SurveyedCamera) -> None:
        self._size = camera.size
        self._view = view = camera.view
        self._edges = EdgeCheck(view.across, view.down, view.dark_level)
        across, down = (evenly_spaced(edges, GLANCE_EDGES) for edges in (view.across, view.down))
        self._few_edges = EdgeCheck(across, down, view.dark_level)
        self._matcher = Matcher.of(view.landmarks) if view.landmarks else None
        self._last_knock: Knock | None = None

    def align(self, frame: CameraFrame) -> tuple[AlignedFrame | None, Offset | None]:
        """The frame, if it can be used; and how far the camera is off, if that can be told."""
        view, matcher, knock = self._view, self._matcher, self._last_knock
        if self._few_edges.intact_share(frame) >= max(GLANCE_SHARE, view.still_share):
            return AlignedFrame(frame), IN_PLACE
        intact_share = self._edges.intact_share(frame)
        if intact_share >= view.still_share:
            return AlignedFrame(frame), IN_PLACE
        if knock and knock.edges.intact_share(frame) >= view.still_share:
            return AlignedFrame(frame, knock.pose), self._in_pixels_of(frame, knock.offset)
        fit = matcher.fit(shrink(frame, matcher.size)) if matcher else None
        if intact_share >= view.min_intact_share and (not fit or fit.is_still):
            return AlignedFrame(frame), IN_PLACE
        return self._follow(frame, fit) if fit else (None, None)

    def _follow(self, frame: CameraFrame, fit: Fit) -> tuple[AlignedFrame | None, Offset | None]:
        if fit.has_parallax():
            if fit.found.mean() <= MIN_FOUND_SHARE:
                return None, None
            return None, self._in_pixels_of(frame, measure_offset(fit.pose, self._size, is_aligned=False))
        edges = self._edges.moved_to(fit.pose)
        if edges.intact_share(frame) < self._view.min_intact_share:
            return None, None
        offset = measure_offset(fit.pose, self._size, is_aligned=True)
        self._last_knock = Knock(fit.pose, edges, offset)
        return AlignedFrame(frame, fit.pose), self._in_pixels_of(frame, offset)

    def _in_pixels_of(self, frame: CameraFrame, offset: Offset) -> Offset:
        return offset.scaled(frame.size[0] / self._size[0], frame.size[1] / self._size[1])


def measure_offset(pose: Pose, size: Size, is_aligned: bool) -> Offset:
    """How the pose moves the middle of a picture of that size."""
    to_frame = in_pixels(pose, size, size)
    middle = np.divide(size, 2)
    right_px, down_px = (to_frame(middle[None])[0] - middle).tolist()
    # The roll and the zoom are those of the nearest similarity transform.
    (a, b), (c, d) = local_change(to_frame, middle).tolist()
    roll_deg = math.degrees(math.atan2(c - b, a + d))
    zoom = math.hypot(a + d, c - b) / 2
    return Offset(right_px, down_px, roll_deg, zoom, is_aligned)
