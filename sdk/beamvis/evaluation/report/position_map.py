"""Maps of where the training survey had each radio, and of where that radio was in each miss.

Lengths are in the pixels of the training survey's frames, unless a docstring says otherwise.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from beamvis.bundle.site import Site
from beamvis.evaluation.report.misses import Miss
from beamvis.evaluation.report.pictures import embed
from beamvis.evaluation.scoring import Outcome
from beamvis.images import Size, decode_image
from beamvis.prediction import ENDS, Box, End, Reason
from beamvis.survey import Survey
from beamvis.vision.camera_frame import check_frame
from beamvis.vision.compact.layout import CompactLayout, Point, displaced
from beamvis.vision.view.aligner import IN_PLACE, Aligner
from beamvis.vision.view.poses import Points, in_pixels

SQUARES = 30  # This many squares span a surveyed area's longer side, but none is under half a radio wide.
MARGIN = 0.12  # A map shows this share of its contents' longer side all round them.
# A map's height is between these shares of its width, so that it suits both a phone and a laptop.
FLATTEST, TALLEST = 0.65, 0.8


class Ring(NamedTuple):
    """Where a radio was in a miss. `end` is `None` if it is not known which radio that is."""

    place: Point
    end: End | None
    miss: Miss


@dataclass(frozen=True)
class RadioMap:
    """One radio's surroundings in one camera's view. `end` is `None` for a map of all the radios."""

    camera: str
    end: End | None
    picture: str | None
    """The camera's whole view as a data URL, if there is one. Its width and height are `size`."""
    size: Size | None
    shown: Box
    """The part of the view that the map shows."""
    area: Box
    """The bounds of the places where the radio was surveyed."""
    side: float
    squares: Mapping[Point, int]
    """By the top left corner of each square, whose sides are `side` long: the surveyed positions in it."""
    rings: Sequence[Ring]


class CameraMapper:
    """Makes the maps of one camera. Squares depend on the bundle alone, and rings on the scored survey."""

    def __init__(self, site: Site, camera: str, survey: Survey, outcomes: Sequence[Outcome]) -> None:
        self._site, self._camera, self._survey = site, camera, survey
        self._fixed = {region.device for region in site.regions if region.is_fixed}
        self._size = self._aligner = self._picture = None
        self._frame_size: Size | None = None
        """The width and height of the scored survey's frames."""
        if not (surveyed := site.cameras[camera]):
            return
        self._size, self._aligner = surveyed.size, Aligner(surveyed)
        # The background is a frame from the surveyed pose, or else the bundle's own grey picture of it.
        if in_place := next((one for one in outcomes if self._is_in_place(one)), None):
            frame = survey.frame(in_place.capture, camera)
            self._picture, self._frame_size = embed(frame), (frame.shape[1], frame.shape[0])
        elif surveyed.view.landmarks:
            self._picture = embed(decode_image(surveyed.view.landmarks.picture))

    def maps(self, misses: Sequence[Miss]) -> list[RadioMap]:
        """A map for each radio. One that never moved has a map only if a miss is due to it."""
        areas = self._site.layout.areas(self._camera, self._size or (1, 1))
        rings: list[list[Ring]] = [[] for _ in areas]
        for ring in (ring for miss in misses for ring in self._rings(miss)):
            # A ring belongs on its radio's map or, if its radio is not known, on the nearest.
            distances = {
                number: math.dist(ring.place, _centre(area))
                for number, (end, area) in enumerate(areas)
                if end is None or ring.end in (end, None)
            }
            if distances:
                rings[min(distances, key=distances.__getitem__)].append(ring)
        return [
            self._map(end, area, own)
            for (end, area), own in zip(areas, rings, strict=True)
            if own or end not in self._fixed
        ]

    def _map(self, end: End | None, area: Box, rings: Sequence[Ring]) -> RadioMap:
        side = max(area[2] - area[0], area[3] - area[1]) / SQUARES
        squares = Counter[Point]()
        layout = self._site.layout
        for number, region in enumerate(self._site.regions):
            if isinstance(layout, CompactLayout) and (region.camera, region.device) == (self._camera, end):
                side = max(side, region.radio_size[0] / 2)
                squares.update((x, y) for x, y in (layout.surveyed_points(number) // side * side).tolist())
        shown = _frame_round(np.array([area[:2], area[2:], *(ring.place for ring in rings)]))
        return RadioMap(self._camera, end, self._picture, self._size, shown, area, side, squares, rings)

    def _rings(self, miss: Miss) -> list[Ring]:
        """Mark the radios to which a miss is due: at their boxes if they have any, or else as detected."""
        outcome, ends = miss.outcome, self._ends_to_blame(miss)
        if outcome.observation and self._camera in outcome.observation.moved_cameras:
            return []
        boxes = {} if miss.kind == Reason.AMBIGUOUS.name else outcome.capture.boxes.get(self._camera, {})
        places: list[tuple[End | None, Point]] = [(end, _centre(boxes[end])) for end in ends if end in boxes]
        for found in outcome.prediction.detections:
            is_wanted = found.device in ends and found.device not in boxes if found.device else not boxes
            if found.camera == self._camera and is_wanted:
                places.append((found.device, (found.x, found.y)))
        if not places:
            return []
        points = self._in_surveyed_view(outcome, np.array([place for _, place in places]))
        return [Ring((x, y), end, miss) for (end, _), (x, y) in zip(places, points.tolist(), strict=False)]

    def _ends_to_blame(self, miss: Miss) -> Sequence[End]:
        """The radios to which a miss is due. A fixed radio in its place is not one, unless all are fixed."""
        prediction, observation = miss.outcome.prediction, miss.outcome.observation
        if miss.kind == Reason.VIEW_CHANGED.name:
            return []
        ends = prediction.unseen if miss.kind == Reason.NOT_SEEN.name else ENDS
        if observation and isinstance(sightings := observation.findings, Mapping):
            if miss.kind == Reason.AMBIGUOUS.name:
                return [end for end in ENDS if len(sightings.get((self._camera, end), ())) > 1]
            if moved := displaced(self._site.regions, sightings):
                return sorted(moved)
        return [end for end in ends if end not in self._fixed] or ends

    def _in_surveyed_view(self, outcome: Outcome, points: Points) -> Points:
        """Undo any move of the camera, and change of resolution, for points (count, 2) of a capture's frame.

        There are no points in the result if the frame cannot be aligned.
        """
        if not (self._aligner and self._size and self._camera in outcome.prediction.offsets):
            return points  # Boxes without a frame are in the surveyed view's pixels already.
        if self._frame_size and self._is_in_place(outcome):
            return in_pixels(None, self._frame_size, self._size)(points)
        frame = self._survey.frame(outcome.capture, self._camera)
        aligned, _ = self._aligner.align(check_frame(frame, self._camera, self._size, "bgr"))
        if not aligned:
            return points[:0]
        return in_pixels(aligned.pose and aligned.pose.inverse(), aligned.frame.size, self._size)(points)

    def _is_in_place(self, outcome: Outcome) -> bool:
        return outcome.prediction.offsets.get(self._camera) == IN_PLACE


def _centre(box: Box) -> Point:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def _frame_round(points: Points) -> Box:
    """A box round points (count, 2), with a margin and in a shape that suits a screen."""
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    extent = np.ptp(points, axis=0)
    width, height = extent + 2 * MARGIN * max(extent.max(), 1)
    half = np.array([max(width, height / TALLEST), max(height, width * FLATTEST)]) / 2
    (x0, y0), (x1, y1) = (middle - half).tolist(), (middle + half).tolist()
    return x0, y0, x1, y1
