"""One camera's map: where the training survey had the radios, and where each miss belongs.

Lengths are in the pixels of the training survey's frames.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beamvis.bundle.site import Site
from beamvis.evaluation.report.misses import Miss
from beamvis.evaluation.report.pictures import embed
from beamvis.evaluation.scoring import Outcome
from beamvis.images import Frame, decode_image
from beamvis.prediction import ENDS, End, Reason
from beamvis.survey import Survey
from beamvis.vision.compact.layout import CompactLayout, Point, Region, displaced
from beamvis.vision.view.aligner import IN_PLACE

SQUARES = 40  # along the map's longer side, unless a radio is larger than that
MARGIN = 0.08  # of that side
FLATTEST, TALLEST = 0.3, 0.75  # its height against its width, so that it is readable and fits a screen
MOST_TICKS = 7, 5  # across and down

Places = dict[End | None, list[Point]]
"""By radio; `None` if it is not known which."""


class PositionMap:
    def __init__(self, site: Site, camera: str, survey: Survey, outcomes: Sequence[Outcome]) -> None:
        self._site, self._camera = site, camera
        self._regions = site.layout.regions if isinstance(site.layout, CompactLayout) else []
        self._fixed = {region.device for region in self._regions if region.is_fixed}
        surveyed = site.cameras[camera]
        self._size = surveyed.size if surveyed else None
        framed = [outcome for outcome in outcomes if self._size and camera in outcome.capture.images]
        self._picture = self._background(survey, framed)
        self._moved = sum(map(self._has_moved, outcomes))
        """In how many captures, even if another camera gave an answer."""
        self._zoom = 1.0
        """From the pixels of the scored survey's frames."""
        if self._size and framed:
            self._zoom = self._size[0] / survey.frame(framed[0].capture, camera).shape[1]

    def lay_out(self, misses: Sequence[Miss]) -> dict[str, Any]:
        marks = []
        unplaced = Counter[End]()
        counts = Counter({Reason.VIEW_CHANGED.name: self._moved})
        for miss in misses:
            places = self._places(miss)
            marks += [(*point, miss, end) for end, points in places.items() for point in points]
            if miss.kind == Reason.NOT_SEEN.name:
                unplaced.update(end for end, points in places.items() if end and not points)
            if places:
                counts[miss.kind] += 1

        areas = self._site.layout.areas(self._camera, self._size or (1, 1))
        corners = [corner for _, box in areas for corner in (box[:2], box[2:])]
        corner, span = _frame(np.array([*corners, *(mark[:2] for mark in marks)] or [(0, 0)]))
        side = max([span.max() / SQUARES, *(r.radio_size[0] / 2 for r in self._regions if self._is_here(r))])
        return {
            "camera": self._camera,
            "picture": None if self._picture is None else embed(self._picture),
            "size": self._size,
            "corner": corner.tolist(),
            "span": span.tolist(),
            "ticks": [_ticks(corner[axis], span[axis], most) for axis, most in enumerate(MOST_TICKS)],
            "areas": [(end, box, unplaced[end] if end else 0) for end, box in areas],
            "side": side,
            "squares": Counter(map(tuple, (self._surveyed() // side * side).tolist())),
            "marks": marks,
            "counts": counts,
        }

    def _places(self, miss: Miss) -> Places:
        """The radios to which a miss is due, each with where it was: nowhere, if that is not known."""
        outcome = miss.outcome
        if miss.kind == Reason.VIEW_CHANGED.name or self._has_moved(outcome):
            return {}
        boxes = outcome.capture.boxes.get(self._camera, {})
        boxed: Places = {end: [self._centre(box)] for end, box in boxes.items()}
        if miss.kind == Reason.NOT_SEEN.name:
            return {end: boxed.get(end, []) for end in self._unless_fixed(outcome.prediction.unseen)}

        assert outcome.observation
        findings = outcome.observation.findings
        if not isinstance(findings, Mapping):  # `paper` does not say which radio a detection is
            seen = [self._centre(d.box) for d in outcome.prediction.detections if d.camera == self._camera]
            return boxed or {None: seen}
        sighted: Places = {
            end: list(points) for (camera, end), points in findings.items() if camera == self._camera
        }
        if miss.kind == Reason.AMBIGUOUS.name:
            return {end: points for end, points in sighted.items() if len(points) > 1}
        ends = displaced(self._regions, findings) or self._unless_fixed(ENDS)
        return {end: points for end, points in (sighted | boxed).items() if end in ends}

    def _unless_fixed(self, ends: Sequence[End]) -> Sequence[End]:
        """A radio that never moved is not to blame, while one that moves may be."""
        return [end for end in ends if end not in self._fixed] or ends

    def _has_moved(self, outcome: Outcome) -> bool:
        return outcome.observation is not None and self._camera in outcome.observation.moved_cameras

    def _is_here(self, region: Region) -> bool:
        return region.camera == self._camera

    def _centre(self, box: Sequence[float]) -> Point:
        return self._zoom * (box[0] + box[2]) / 2, self._zoom * (box[1] + box[3]) / 2

    def _surveyed(self) -> NDArray[np.float64]:
        """(positions, 2), of all the radios. `paper` keeps none."""
        layout = self._site.layout
        if not isinstance(layout, CompactLayout):
            return np.zeros((0, 2))
        points = [layout.surveyed_points(at) for at, r in enumerate(self._regions) if self._is_here(r)]
        return np.concatenate([np.zeros((0, 2)), *points])

    def _background(self, survey: Survey, framed: Sequence[Outcome]) -> Frame | None:
        """A frame from the surveyed pose, or else the bundle's own grey picture of that."""
        for outcome in framed:
            if outcome.prediction.offsets.get(self._camera) == IN_PLACE:
                return survey.frame(outcome.capture, self._camera)
        surveyed = self._site.cameras[self._camera]
        if not (surveyed and surveyed.view.landmarks):
            return None
        return decode_image(surveyed.view.landmarks.picture)


def _frame(points: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The top left corner, and the width and height, of a view of these points."""
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    width, height = np.ptp(points, axis=0) + 2 * MARGIN * max(np.ptp(points, axis=0).max(), 1)
    span = np.array([max(width, height / TALLEST), max(height, width * FLATTEST)])
    return middle - span / 2, span


def _ticks(start: float, length: float, most: int) -> list[float]:
    """At a step of 1, 2 or 5 times a power of ten."""
    power = 10 ** math.floor(math.log10(length / most))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= length / most)
    return [
        number * step for number in range(math.ceil(start / step), math.floor((start + length) / step) + 1)
    ]
