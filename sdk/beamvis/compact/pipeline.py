"""From frames or boxes to the radios' positions, or to the reason why they cannot be trusted."""

from collections.abc import Mapping

import cv2
import numpy as np

from beamvis.compact.layout import Centres, Layout, as_ramps, detector_name, features
from beamvis.compact.votes import SEEN, count_votes
from beamvis.images import Frame, Size
from beamvis.pipeline import Scene
from beamvis.prediction import Box, Detection, End, Reason
from beamvis.runtime import Network


class CompactPipeline:
    def __init__(self, layout: Layout, sizes: Mapping[str, Size], networks: Mapping[str, Network]) -> None:
        self._tracks, self._sizes = layout.tracks, sizes
        self._devices = {track.device for track in layout.tracks}
        self._watched = [
            (track, track.window, networks[detector_name(number)])
            for number, track in enumerate(layout.tracks)
            if track.window
        ]
        # Coordinates are rows, in units of the tolerance. A hidden radio is infinitely far from a seen one.
        self._units = [side * layout.tolerance for track in layout.tracks for side in track.size]
        surveyed = np.array(layout.surveyed, np.float32).reshape(-1, len(self._units)) / self._units
        self._surveyed = np.nan_to_num(surveyed, nan=np.inf).T.astype(np.float32, order="C")

    def look(self, frames: Mapping[str, Frame], rgb: bool) -> Scene:
        return self._scene(*self.find(frames, rgb))

    def find(self, frames: Mapping[str, Frame], rgb: bool) -> tuple[list[Detection], Centres, set[End]]:
        """Stage 1: everything that could be a radio, the centres of those without a rival, and the rest."""
        detections, centres, doubted = [], {}, set()
        for track, window, network in self._watched:
            if (frame := frames.get(track.camera)) is None:
                continue
            width, height = self._sizes[track.camera]
            zoom_x, zoom_y = frame.shape[1] / width, frame.shape[0] / height
            pixels = window.cut(frame, zoom_x, zoom_y)
            sightings = count_votes(network(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if rgb else pixels))
            if not sightings or sightings[0].score < SEEN:
                continue
            for score, x, y, across, down in sightings:
                at = window.left + x * window.step_x, window.top + y * window.step_y
                x, y = at[0] * zoom_x, at[1] * zoom_y
                across, down = across * window.step_x * zoom_x / 2, down * window.step_y * zoom_y / 2
                box = x - across, y - down, x + across, y + down
                detections.append(Detection(track.camera, track.device, score, x, y, box))
            if len(sightings) == 1:
                centres[track.camera, track.device] = at
            else:
                doubted.add(track.device)
        return detections, centres, doubted

    def place(self, boxes: Mapping[str, Mapping[End, Box]]) -> Scene:
        return self._scene(*self.read(boxes), doubted=set())

    def read(self, boxes: Mapping[str, Mapping[End, Box]]) -> tuple[list[Detection], Centres]:
        """The boxes of the radios that the survey knows, and their centres."""
        detections, centres = [], {}
        for track in self._tracks:
            if box := boxes.get(track.camera, {}).get(track.device):
                centres[track.camera, track.device] = x, y = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
                detections.append(Detection(track.camera, track.device, 1.0, x, y, box))
        return detections, centres

    def _scene(self, detections: list[Detection], centres: Centres, doubted: set[End]) -> Scene:
        if missing := self._devices - {device for _, device in centres}:
            return Scene(tuple(detections), Reason.AMBIGUOUS if missing & doubted else Reason.NOT_SEEN)
        if not self._was_surveyed(centres):
            return Scene(tuple(detections), Reason.OUTSIDE_SURVEY)
        return Scene(tuple(detections), as_ramps(features(self._tracks, centres)))

    def _was_surveyed(self, centres: Centres) -> bool:
        """Whether one surveyed position is near in every coordinate, so cameras that disagree fail too."""
        rows: list[int] = []
        here: list[list[float]] = []
        for number, track in enumerate(self._tracks):
            if at := centres.get((track.camera, track.device)):
                rows += 2 * number, 2 * number + 1
                here += [at[0] / self._units[2 * number]], [at[1] / self._units[2 * number + 1]]
        surveyed = self._surveyed if len(rows) == len(self._surveyed) else self._surveyed[rows]
        return bool(np.abs(surveyed - np.array(here, np.float32)).max(axis=0).min() <= 1)
