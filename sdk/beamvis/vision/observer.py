"""The first half of a prediction: from a caller's frames or boxes to where the radios are."""

import math
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import Any

import numpy as np

from beamvis.errors import FrameError
from beamvis.images import Frame
from beamvis.prediction import ENDS, Box, Detection, End, Offset
from beamvis.vision.camera_frame import CameraFrame, Color, check_frame
from beamvis.vision.compact.layout import Sightings
from beamvis.vision.paper.pipeline import BitMaps
from beamvis.vision.people.thumbnail import make_thumbnail, thumbnail_size
from beamvis.vision.people.walkers import Walkers
from beamvis.vision.pipeline import Pipeline
from beamvis.vision.view.aligner import Aligner, SurveyedCamera

Frames = Frame | Mapping[str, Frame]
"""One frame if there is one camera, or else frames by camera name."""
GivenBoxes = Mapping[str, Mapping[End, Sequence[float] | Sequence[Sequence[float]]]]
"""By camera and radio: its (x0, y0, x1, y1), or a list of those, any of which may be the radio."""


@dataclass(frozen=True, eq=False)
class Observation:
    """Where the cameras show the radios at one moment, before any beam is chosen.

    It comes from `BeamSelector.observe` or `observe_boxes`. Give it to `BeamSelector.choose`, or to the `see`
    of any number of trackers with the same bundle. It is immutable, and does not hold on to the frames.
    """

    detections: tuple[Detection, ...]
    """Everything that could be a radio, in the pixels of the caller's frames."""
    findings: Sightings | BitMaps
    """Stage 2's input: each radio's possible centres in the survey's pixels, or `paper`'s bit maps."""
    cameras: tuple[str, ...]
    """The names of the cameras whose frames were searched, or that gave boxes."""
    offsets: Mapping[str, Offset | None]
    """By camera: how its picture has moved since the survey; `None` if the frame shows too little of that."""
    checks_ms: float
    """The milliseconds that it took to align the frames, or to check the boxes."""
    stage1_ms: float
    """The milliseconds that it took to find the radios, and to make any thumbnail."""
    thumbnail: Frame | None = field(default=None, repr=False)
    """If the bundle warns of blockages: the view in BGR, (height, width, 3), with a longer side of 320."""
    walkers: Walkers | None = None
    """For the package's own use: the people found in the thumbnail, which replace it."""

    @property
    def moved_cameras(self) -> list[str]:
        """The cameras whose frames were not searched, since they cannot be aligned with the surveyed view."""
        return [camera for camera, offset in self.offsets.items() if not (offset and offset.is_aligned)]

    def enlarged(self, camera: str, factor: int) -> "Observation":
        """Rescale the results from a frame that was decoded at a reduced size.

        Args:
            camera: The name of the camera whose frame was reduced.
            factor: How many times as wide the full frame is.

        Returns:
            A copy in which that camera's detections and offset are in the full frame's pixels.
        """
        detections = tuple(_enlarged(d, factor) if d.camera == camera else d for d in self.detections)
        offsets = dict(self.offsets)
        if offset := offsets.get(camera):
            offsets[camera] = offset.scaled(factor, factor)
        return replace(self, detections=detections, offsets=offsets)


class Observer:
    """Checks and aligns frames, and runs stage 1 on them. It is safe from many threads."""

    def __init__(
        self, cameras: Mapping[str, SurveyedCamera | None], pipeline: Pipeline[Any], color: Color
    ) -> None:
        self._names = list(cameras)
        self._sizes = {name: camera.size for name, camera in cameras.items() if camera}
        self._aligners = {name: Aligner(camera) for name, camera in cameras.items() if camera}
        self._pipeline = pipeline
        self._color = color
        self._lock = threading.Lock()  # A TFLite interpreter serves one thread at a time.

    def observe(
        self,
        checked: Mapping[str, CameraFrame],
        watched: str | None = None,
        earlier: Observation | None = None,
    ) -> Observation:
        """Find the radios in frames from `check_frames`, and make a thumbnail of the `watched` camera's.

        Given the same cameras' observation of a moment `earlier`, it spares what cannot have changed much.
        """
        started_s = perf_counter()
        frames, offsets = {}, {}
        for name, frame in checked.items():
            aligned, offsets[name] = self._aligners[name].align(frame)
            if aligned:
                frames[name] = aligned
        found_before = (
            (earlier.detections, earlier.findings) if earlier and earlier.cameras == tuple(frames) else None
        )
        with self._lock:
            checked_s = perf_counter()
            detections, findings = self._pipeline.find_in_frames(frames, found_before)
        thumbnail = None
        if watched in frames:
            thumbnail = make_thumbnail(frames[watched], thumbnail_size(self._sizes[watched]))
        durations_ms = _durations_ms(started_s, checked_s)
        return Observation(tuple(detections), findings, tuple(frames), offsets, *durations_ms, thumbnail)

    def observe_boxes(self, given: GivenBoxes) -> Observation:
        started_s = perf_counter()
        if not isinstance(given, Mapping) or not all(isinstance(seen, Mapping) for seen in given.values()):
            raise FrameError(f"expected boxes as {{camera: {{device: (x0, y0, x1, y1)}}}}, found {given!r}")
        boxes = {}
        for camera, seen in given.items():
            self._check_camera(camera)
            boxes[camera] = {device: _check_boxes(device, one) for device, one in seen.items()}
        checked_s = perf_counter()
        detections, findings = self._pipeline.find_in_boxes(boxes)
        return Observation(
            tuple(detections), findings, tuple(boxes), {}, *_durations_ms(started_s, checked_s)
        )

    def _check_camera(self, name: str) -> None:
        if name not in self._names:
            raise FrameError(f"expected a camera among {self._names}, found {name!r}")

    def check_frames(self, given: Frames) -> dict[str, CameraFrame]:
        """The frames by camera name. It raises `FrameError` if any cannot be used."""
        if isinstance(given, np.ndarray) or not isinstance(given, Mapping):
            if len(self._names) > 1:
                raise FrameError(
                    f"expected frames by camera name, as in {{{self._names[0]!r}: frame}}, since the bundle "
                    f"has the cameras {self._names}; found {type(given).__name__}"
                )
            given = {self._names[0]: given}
        if not given:
            raise FrameError(f"expected a frame from at least one of {self._names}, found none")
        for name in given:
            self._check_camera(name)
            if name not in self._sizes:
                raise FrameError(f"camera {name!r} was surveyed without frames; use predict_from_boxes")
        return {
            name: check_frame(frame, name, self._sizes[name], self._color) for name, frame in given.items()
        }


def _enlarged(detection: Detection, factor: int) -> Detection:
    x, y, x0, y0, x1, y1 = (factor * place for place in (detection.x, detection.y, *detection.box))
    return replace(detection, x=x, y=y, box=(x0, y0, x1, y1))


def _durations_ms(started_s: float, checked_s: float) -> tuple[float, float]:
    return (checked_s - started_s) * 1e3, (perf_counter() - checked_s) * 1e3


def _check_boxes(device: End, given: Any) -> list[Box]:
    if device not in ENDS:
        raise FrameError(f"expected 'tx' or 'rx' for a device, found {device!r}")
    is_list = isinstance(given, Collection) and all(np.ndim(part) for part in given)
    return [_check_box(device, box) for box in (given if is_list else [given])]


def _check_box(device: End, box: Sequence[float]) -> Box:
    try:
        x0, y0, x1, y1 = map(float, box)
        if x0 < x1 and y0 < y1 and math.isfinite(x0 + y0 + x1 + y1):
            return x0, y0, x1, y1
    except (TypeError, ValueError):
        pass
    raise FrameError(f"expected (x0, y0, x1, y1) with x0 < x1 and y0 < y1 for {device}, found {box!r}")
