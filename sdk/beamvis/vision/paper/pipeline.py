"""`paper`: a classifier of every crop of a frame, and beams from a bit map of the best crops."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from beamvis.errors import FrameError
from beamvis.images import Frame
from beamvis.prediction import ENDS, Detection, End, Reason
from beamvis.vision.network import Floats, Network
from beamvis.vision.paper.layout import DETECTOR, PaperLayout, evidence
from beamvis.vision.pipeline import Boxes
from beamvis.vision.view.aligner import AlignedFrame
from beamvis.vision.view.poses import map_box
from beamvis.vision.view.resampling import straighten


class BitMaps(NamedTuple):
    by_camera: Mapping[str, Frame]
    """(rows, columns) of uint8, with a 1 for each of the best crops."""
    present: frozenset[End | None]
    """The radios that passed a presence test. The best crops exist in any frame, so they do not show that."""


class PaperPipeline:
    def __init__(self, layout: PaperLayout, networks: Mapping[str, Network]) -> None:
        self._layout = layout
        self._grid = layout.grid
        self._detector = networks[DETECTOR]
        self._tests = [(test, np.array(test.cells)) for test in layout.presence_tests]

    def find_in_frames(
        self, frames: Mapping[str, AlignedFrame], earlier: object
    ) -> tuple[list[Detection], BitMaps]:
        layout, grid = self._layout, self._grid
        detections = []
        by_camera = {}
        present = set()
        for camera, frame in frames.items():
            pixels = grid.prepare(frame.frame)
            if frame.pose is not None:
                pixels = straighten(pixels, frame.pose)
            logits = self._detector(pixels)[:, :, 0] + layout.floor  # (rows, columns)
            by_camera[camera] = bits = np.zeros(grid.shape, np.uint8)
            bits.flat[grid.best_cells(logits)] = 1
            for test, cells in self._tests:
                if (
                    test.camera == camera
                    and evidence(logits.take(cells), layout.evidence_cells) >= test.threshold
                ):
                    present.add(test.device)
            detections += self._clusters(camera, bits & (logits > 0), logits, frame)
        return detections, BitMaps(by_camera, frozenset(present))

    def find_in_boxes(self, boxes: Boxes) -> tuple[list[Detection], BitMaps]:
        raise FrameError("expected a compact bundle for predict_from_boxes, found paper, which needs frames")

    def unseen(self, findings: BitMaps) -> tuple[End, ...]:
        missing = {test.device for test in self._layout.presence_tests} - findings.present
        return tuple(end for end in ENDS if end in missing)

    def reason_to_decline(self, findings: BitMaps) -> Reason | None:
        layout = self._layout
        lacks_a_camera = layout.needs_every_camera and len(findings.by_camera) < len(layout.cameras)
        lacks_a_radio = findings.present != {test.device for test in layout.presence_tests}
        return Reason.NOT_SEEN if lacks_a_camera or lacks_a_radio else None

    def encode(self, findings: BitMaps) -> Floats:
        """(rows, columns, cameras), with zeros for a camera that gave no frame."""
        cameras = self._layout.cameras
        channels = np.zeros((*self._grid.shape, len(cameras)), np.float32)
        for camera, bits in findings.by_camera.items():
            channels[:, :, cameras.index(camera)] = bits
        return channels

    def _clusters(self, camera: str, bits: Frame, logits: Floats, frame: AlignedFrame) -> list[Detection]:
        """Each connected group of ones, in the caller's pixels. They are only shown, and decide nothing."""
        grid = self._grid
        to_frame = frame.from_view(grid.size)
        _, labels, stats, centroids = cv2.connectedComponentsWithStats(bits)
        detections = []
        for label in range(1, len(stats)):  # 0 is the background
            corner, span = stats[label, :2] - 0.5, stats[label, 2:4]
            in_cells = np.array([centroids[label], corner, corner + span])  # (3 points, x and y)
            in_pixels = in_cells * grid.stride + np.divide(grid.window, 2)
            x, y = to_frame(in_pixels[:1])[0].tolist()
            box = map_box(to_frame, tuple(in_pixels[1:].ravel().tolist()))
            score = float(1 / (1 + np.exp(-logits[labels == label].max())))
            detections.append(Detection(camera, None, score, x, y, box))
        return detections
