"""From a frame to its place in the surveyed view. Edges are asked first, so a still camera costs little."""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from beamvis.images import Frame, Size
from beamvis.prediction import Offset
from beamvis.sampling import evenly_spaced
from beamvis.schema import Schema
from beamvis.vision.view.edges import Edge, EdgeCheck
from beamvis.vision.view.homography import Homography, local_change, map_points, rescale
from beamvis.vision.view.landmarks import Landmarks, Matcher, shrink

MIN_FOUND_SHARE = 0.5  # of the landmarks, for an offset to be told of a frame that cannot be used
GLANCE_EDGES, GLANCE_SHARE = 32, 0.9
"""In each direction, these few are asked first. A shift of a few pixels leaves almost none intact."""
IN_PLACE = Offset(right_px=0.0, down_px=0.0, roll_deg=0.0, zoom=1.0, is_aligned=True)


class View(Schema):
    across: list[Edge] = Field(min_length=1)
    """Pixels side by side, which notice a movement to the left or right."""
    down: list[Edge] = Field(min_length=1)
    """Pixels above one another."""
    dark_level: PositiveFloat
    """Is added to both pixels, so that noise in black ones does not count as contrast."""
    min_intact_share: float
    """Of the edges in each direction. People may stand before the rest."""
    still_share: float
    """With this many intact, the camera has not moved, and the landmarks are not asked."""
    landmarks: Landmarks | None
    """Without them, a moved camera is noticed but not followed."""


class SurveyedCamera(Schema):
    size: tuple[PositiveInt, PositiveInt]
    """Width and height of the survey's frames."""
    view: View


class AlignedFrame(NamedTuple):
    pixels: Frame
    homography: Homography | None = None
    """From fractions of the surveyed view to fractions of the frame; `None` if they are the same."""

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], self.pixels.shape[0]

    def from_view(self, view: Size) -> Homography:
        """From the pixels of the surveyed view, at the size `view`, to this frame's."""
        return rescale(np.eye(3) if self.homography is None else self.homography, view, self.size)


class Aligner:
    """Safe from many threads."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._edges = EdgeCheck(view.across, view.down, view.dark_level)
        across, down = (evenly_spaced(edges, GLANCE_EDGES) for edges in (view.across, view.down))
        self._few_edges = EdgeCheck(across, down, view.dark_level)
        self._matcher = Matcher.of(view.landmarks) if view.landmarks else None

    def _is_plainly_in_place(self, frame: Frame) -> bool:
        return self._few_edges.in_place(frame) >= max(GLANCE_SHARE, self._view.still_share)

    def align(
        self, frame: Frame, pose: Homography | None = None
    ) -> tuple[AlignedFrame | None, Offset | None]:
        """The frame, if it can be used; and how far the camera is off, if that can be told.

        `pose` is that of a recent frame. A camera that was knocked stays in it, which spares the landmarks.
        """
        view, matcher = self._view, self._matcher
        if self._is_plainly_in_place(frame):
            return AlignedFrame(frame), IN_PLACE
        intact_share = self._edges.in_place(frame)
        if intact_share >= view.still_share:
            return AlignedFrame(frame), IN_PLACE
        if pose is not None and self._edges.moved_by(frame, pose) >= view.still_share:
            aligned = AlignedFrame(frame, pose)
            return aligned, measure_offset(aligned, is_aligned=True)
        fit = matcher.fit(shrink(frame, matcher.size)) if matcher else None
        if intact_share >= view.min_intact_share and (not fit or fit.is_still):
            return AlignedFrame(frame), IN_PLACE
        if not fit:
            return None, None
        aligned = AlignedFrame(frame, fit.homography)
        usable = (
            not fit.has_parallax() and self._edges.moved_by(frame, fit.homography) >= view.min_intact_share
        )
        if usable:
            return aligned, measure_offset(aligned, is_aligned=True)
        was_carried = (
            fit.has_parallax() and fit.found.mean() > MIN_FOUND_SHARE
        )  # or else it is mostly covered
        return None, measure_offset(aligned, is_aligned=False) if was_carried else None


def measure_offset(frame: AlignedFrame, is_aligned: bool) -> Offset:
    homography = frame.from_view(frame.size)
    middle = np.divide(frame.size, 2)
    right_px, down_px = (map_points(homography, [middle])[0] - middle).tolist()
    (a, b), (c, d) = local_change(homography, middle).tolist()
    roll_deg = math.degrees(math.atan2(c - b, a + d))  # those of the nearest similarity transform
    zoom = math.hypot(a + d, c - b) / 2
    return Offset(right_px, down_px, roll_deg, zoom, is_aligned)
