"""What the selector needs of a pipeline: stage 1, and the input for stage 2."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from beamvis.images import Frame
from beamvis.prediction import Box, Detection, End, Reason

PREDICTOR = "predictor"
"""The name of stage 2's network, which gives a logit for each beam pair. All others belong to stage 1."""


class Scene(NamedTuple):
    """What stage 1 found, and either the input for stage 2 or the reason to stop."""

    detections: tuple[Detection, ...]
    features: NDArray[Any] | Reason


class Pipeline(Protocol):
    def look(self, frames: Mapping[str, Frame], rgb: bool) -> Scene:
        """Find the radios in checked frames from some of the cameras."""

    def place(self, boxes: Mapping[str, Mapping[End, Box]]) -> Scene:
        """Take the radios from checked boxes, in the survey's pixels."""
