"""From frames to bit maps, or to the reason why they cannot be trusted."""

from collections.abc import Mapping

import cv2
import numpy as np

from beamvis.errors import FrameError
from beamvis.images import Frame
from beamvis.paper.layout import DETECTOR, PaperLayout, evidence
from beamvis.pipeline import Scene
from beamvis.prediction import Box, Detection, End, Reason
from beamvis.runtime import Floats, Network


class PaperPipeline:
    def __init__(self, layout: PaperLayout, networks: Mapping[str, Network]) -> None:
        self._layout, self._grid, self._detector = layout, layout.grid, networks[DETECTOR]
        self._watches = [(watch, np.array(watch.cells)) for watch in layout.watches]

    def look(self, frames: Mapping[str, Frame], rgb: bool) -> Scene:
        layout, detections, seen = self._layout, list[Detection](), set()
        bit_maps = np.zeros((*self._grid.shape, len(layout.cameras)), np.float32)
        for camera, frame in frames.items():
            logits = self._detector(self._grid.prepare(frame, rgb))[:, :, 0] + layout.floor
            bits = np.zeros(self._grid.shape, np.uint8)
            bits.flat[self._grid.best_cells(logits)] = 1
            bit_maps[:, :, layout.cameras.index(camera)] = bits
            # The best crops exist in any frame, so they do not show that a radio is there.
            for watch, cells in self._watches:
                if watch.camera == camera and evidence(logits.take(cells)) >= watch.threshold:
                    seen.add(watch.device)
            detections += self._clusters(camera, bits & (logits > 0), logits, frame)
        lacking = layout.needs_every_camera and len(frames) < len(layout.cameras)
        if lacking or seen != {watch.device for watch in layout.watches}:
            return Scene(tuple(detections), Reason.NOT_SEEN)
        return Scene(tuple(detections), bit_maps)

    def place(self, boxes: Mapping[str, Mapping[End, Box]]) -> Scene:
        raise FrameError("expected a compact bundle for predict_from_boxes, found paper, which needs frames")

    def _clusters(self, camera: str, bits: Frame, logits: Floats, frame: Frame) -> list[Detection]:
        grid, detections = self._grid, []
        zoom = np.divide(frame.shape[1::-1], grid.size)
        _, labels, stats, centroids = cv2.connectedComponentsWithStats(bits)
        for label in range(1, len(stats)):
            corner, span = stats[label, :2] - 0.5, stats[label, 2:4]
            cells = np.array([centroids[label], corner, corner + span])
            x, y, x0, y0, x1, y1 = ((cells * grid.stride + np.divide(grid.window, 2)) * zoom).ravel().tolist()
            score = float(1 / (1 + np.exp(-logits[labels == label].max())))
            detections.append(Detection(camera, None, score, x, y, (x0, y0, x1, y1)))
        return detections
