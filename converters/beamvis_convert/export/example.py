"""Choosing the example capture that a bundle carries, on which it is timed and checked."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from beamvis.bundle.manifest import Example
from beamvis.images import Frame, as_jpeg, at_most, decode_image
from beamvis.sampling import evenly_spaced
from beamvis.selector import Selector
from beamvis.survey import Capture, Survey
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.people.background import Background
from beamvis.vision.view.aligner import Aligner
from beamvis.vision.view.resampling import straighten
from beamvis_convert.export.inputs import SelectorInput
from beamvis_convert.training.blockage.view import empty_room

TRIED, WIDTH_PX, JPEG_QUALITY = 30, 1280, 75
RADIO_MARGIN = 0.15  # A radio is copied into the empty room with this share of its size on each side.


class ExampleCandidate(NamedTuple):
    example: Example
    pictures: list[bytes]
    """A JPEG for each of the example's cameras."""
    given: SelectorInput
    probability: float


def examples(survey: Survey, reference: Selector) -> list[ExampleCandidate]:
    """Examples from the sampled captures that are answered, by most cameras and then highest probability.

    People walked through a survey that taught warnings, so its examples show the radios in an empty room.
    """
    cameras = reference.site.cameras_with_frames
    tried = evenly_spaced([c for c in survey.captures if c.images.keys() & cameras or not cameras], TRIED)
    rooms = {}
    for name in cameras if reference.site.warnings else ():
        aligned = (_in_view(reference, name, survey.frame(c, name)) for c in tried if name in c.images)
        if pictures := [picture for picture in aligned if picture is not None]:
            rooms[name] = empty_room(pictures)
    found = (shown for capture in tried for shown in _show(survey, capture, reference, rooms))
    return sorted(found, key=lambda shown: (len(shown.pictures), shown.probability), reverse=True)


def _show(
    survey: Survey, capture: Capture, reference: Selector, rooms: Mapping[str, Frame]
) -> Iterator[ExampleCandidate]:
    frames = survey.frames(capture, reference.site.cameras_with_frames)
    if reference.site.warnings:
        aligned = {name: _in_view(reference, name, frame) for name, frame in frames.items()}
        frames = {
            name: _radios_alone(reference, name, frame, rooms[name])
            for name, frame in aligned.items()
            if frame is not None
        }
        if not frames:
            return
    pictures = {name: as_jpeg(frame, WIDTH_PX, JPEG_QUALITY) for name, frame in frames.items()}
    boxes = {name: capture.boxes[name] for name in reference.cameras if name in capture.boxes}
    given = SelectorInput({name: decode_image(picture) for name, picture in pictures.items()}, boxes)
    if best := given.predict_with(reference).best:
        example = Example(cameras=list(pictures), boxes={} if pictures else boxes, pair=best.pair)
        yield ExampleCandidate(example, list(pictures.values()), given, best.probability)


def _in_view(reference: Selector, camera: str, frame: Frame) -> Frame | None:
    """The frame, shrunk to an example's size and aligned with the surveyed view; `None` if it cannot be."""
    surveyed = reference.site.cameras[camera]
    assert surveyed
    aligned, _ = Aligner(surveyed).align(CameraFrame(frame))
    if not aligned:
        return None
    small = at_most(frame, WIDTH_PX)
    return small if aligned.pose is None else straighten(small, aligned.pose)


def _radios_alone(reference: Selector, camera: str, frame: Frame, room: Frame) -> Frame:
    emptied = Background(frame).relight(room)
    for detection in reference.predict({camera: frame}).detections:
        corners = np.reshape(detection.box, (2, 2))
        margins = RADIO_MARGIN * np.outer((-1, 1), corners[1] - corners[0])
        (x0, y0), (x1, y1) = np.maximum(corners + margins, 0).round().astype(int)
        emptied[y0:y1, x0:x1] = frame[y0:y1, x0:x1]
    return emptied
