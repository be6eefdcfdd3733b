"""Inputs on which to calibrate a bundle and to compare it with the full-precision models."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from beamvis.errors import SurveyError
from beamvis.images import Frame
from beamvis.prediction import Box, End, Prediction
from beamvis.selector import Selector
from beamvis.survey import Capture, Survey
from beamvis.vision.observer import Observation
from beamvis_convert.training.augment import erase, relight


@dataclass(frozen=True)
class SelectorInput:
    """Frames or, for a survey that has none, boxes."""

    frames: Mapping[str, Frame]
    boxes: Mapping[str, Mapping[End, Box]]

    def observe_with(self, selector: Selector) -> Observation:
        return selector.observe(self.frames) if self.frames else selector.observe_boxes(self.boxes)

    def predict_with(self, selector: Selector) -> Prediction:
        return selector.choose(self.observe_with(selector))


def make_inputs(
    survey: Survey, reference: Selector, count: int, seed: int
) -> tuple[Iterator[SelectorInput], int]:
    """`count` inputs with frames if the site has any, and as many with boxes if some have only those.

    They are made one at a time, so the total comes with them.
    """
    rng = np.random.default_rng(seed)
    cameras = reference.site.cameras_with_frames
    framed = [c for c in survey.captures if c.images.keys() & cameras]
    boxed = [
        c for c in survey.captures if not c.images.keys() & cameras and c.boxes.keys() & reference.cameras
    ]
    if not framed and (cameras or not boxed):
        raise SurveyError(
            f"{survey.folder}: expected captures from the cameras {list(reference.cameras)}, "
            f"found {survey.cameras}; name the survey that the models were trained on"
        )

    def drawn(captures: list[Capture]) -> Iterator[Capture]:
        return islice(cycle(captures[at] for at in rng.permutation(len(captures))), count)

    def inputs() -> Iterator[SelectorInput]:
        for number, capture in enumerate(drawn(framed)):
            yield SelectorInput(_vary(capture, survey.frames(capture, cameras), number, reference, rng), {})
        for capture in drawn(boxed):
            dx, dy = rng.standard_normal(2).tolist()
            boxes = {
                camera: {end: (x0 + dx, y0 + dy, x1 + dx, y1 + dy) for end, (x0, y0, x1, y1) in seen.items()}
                for camera, seen in capture.boxes.items()
                if camera in reference.cameras
            }
            yield SelectorInput({}, boxes)

    return inputs(), count * (bool(framed) + bool(boxed))


def _vary(
    capture: Capture, frames: dict[str, Frame], number: int, reference: Selector, rng: np.random.Generator
) -> dict[str, Frame]:
    """Of every eight inputs, one is as surveyed, one has its radios painted out, and one lacks a camera."""
    if number % 8 == 0:
        return frames
    if number % 8 == 1:
        _paint_out_radios(capture, frames, reference)
    if number % 8 == 2 and len(frames) > 1:
        del frames[list(frames)[rng.integers(len(frames))]]
    return {camera: relight(frame, rng) for camera, frame in frames.items()}


def _paint_out_radios(capture: Capture, frames: Mapping[str, Frame], reference: Selector) -> None:
    """Paint over the survey's boxes where it has them, since `paper` detects only parts of a radio."""
    unboxed = {camera: frame for camera, frame in frames.items() if camera not in capture.boxes}
    for detection in reference.observe(unboxed).detections if unboxed else ():
        erase(frames[detection.camera], detection.box)
    for camera in frames.keys() - unboxed.keys():
        for box in capture.boxes[camera].values():
            erase(frames[camera], box)
