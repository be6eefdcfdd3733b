"""`compact`: a small detector on each radio's window, and beams from the radios' positions."""

from collections.abc import Mapping

import cv2

from beamvis.images import Frame, Size
from beamvis.prediction import Detection, End, Reason
from beamvis.vision.compact.coverage import Coverage
from beamvis.vision.compact.encoding import features, thermometer_code
from beamvis.vision.compact.layout import CompactLayout, Point, Sightings, detector_name, unambiguous
from beamvis.vision.compact.votes import count_votes
from beamvis.vision.network import Floats, Network
from beamvis.vision.pipeline import Boxes


class CompactPipeline:
    def __init__(
        self, layout: CompactLayout, sizes: Mapping[str, Size], networks: Mapping[str, Network]
    ) -> None:
        self._layout = layout
        self._sizes = sizes
        self._devices = {region.device for region in layout.regions}
        self._coverage = Coverage(layout)
        self._searches = [
            (region, region.window, networks[detector_name(number)])
            for number, region in enumerate(layout.regions)
            if region.window
        ]

    def find_in_frames(self, frames: Mapping[str, Frame], rgb: bool) -> tuple[list[Detection], Sightings]:
        detections = []
        sightings: dict[tuple[str, End], list[Point]] = {}
        for region, window, detector in self._searches:
            frame = frames.get(region.camera)
            if frame is None:
                continue
            survey_width, survey_height = self._sizes[region.camera]
            zoom_x, zoom_y = frame.shape[1] / survey_width, frame.shape[0] / survey_height
            pixels = window.cut(frame, zoom_x, zoom_y)
            cells = detector(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if rgb else pixels)
            for vote in count_votes(cells, self._layout.voting):
                # From the window's pixels to the survey's, for stage 2; and on to the caller's, to be shown.
                centre = window.left + vote.x * window.step_x, window.top + vote.y * window.step_y
                sightings.setdefault((region.camera, region.device), []).append(centre)
                x, y = centre[0] * zoom_x, centre[1] * zoom_y
                half_width = vote.width * window.step_x * zoom_x / 2
                half_height = vote.height * window.step_y * zoom_y / 2
                box = x - half_width, y - half_height, x + half_width, y + half_height
                detections.append(Detection(region.camera, region.device, vote.score, x, y, box))
        return detections, sightings

    def find_in_boxes(self, boxes: Boxes) -> tuple[list[Detection], Sightings]:
        """Only of the radios that the survey had from each camera."""
        detections = []
        sightings = {}
        for region in self._layout.regions:
            if box := boxes.get(region.camera, {}).get(region.device):
                x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
                sightings[region.camera, region.device] = [(x, y)]
                detections.append(Detection(region.camera, region.device, 1.0, x, y, box))
        return detections, sightings

    def reason_to_decline(self, findings: Sightings) -> Reason | None:
        centres = unambiguous(findings)
        unplaced = self._devices - {device for _, device in centres}
        if any(points and device in unplaced for (_, device), points in findings.items()):
            return Reason.AMBIGUOUS
        if unplaced:
            return Reason.NOT_SEEN
        return None if self._coverage.includes(centres) else Reason.OUTSIDE_SURVEY

    def encode(self, findings: Sightings) -> Floats:
        values = features(self._layout.regions, unambiguous(findings))
        return thermometer_code(values, self._layout.thermometer_steps)
