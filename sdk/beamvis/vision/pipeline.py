"""What the selector needs of a pipeline. Its jobs are apart, so that a tracker can stand between them."""

from collections.abc import Mapping, Sequence
from typing import Protocol, TypeVar

from beamvis.prediction import Box, Detection, End, Reason
from beamvis.vision.network import Floats
from beamvis.vision.view.aligner import AlignedFrame

Findings = TypeVar("Findings")
"""What a pipeline knows of the radios at one moment, in its own terms: positions, or bit maps."""

Boxes = Mapping[str, Mapping[End, Sequence[Box]]]
"""By camera and radio, each box that may be it, in the survey's pixels."""


class Pipeline(Protocol[Findings]):
    def find_in_frames(
        self,
        frames: Mapping[str, AlignedFrame],
        earlier: tuple[Sequence[Detection], Findings] | None,
    ) -> tuple[list[Detection], Findings]:
        """Stage 1, on frames from some of the cameras. Detections are in those frames' pixels.

        Given what it found in the same cameras' frames a moment `earlier`, it may rely on some of that.
        """

    def find_in_boxes(self, boxes: Boxes) -> tuple[list[Detection], Findings]:
        """Like `find_in_frames`, from the boxes of a user's own detector."""

    def unseen(self, findings: Findings) -> tuple[End, ...]:
        """The surveyed radios that no camera shows."""

    def reason_to_decline(self, findings: Findings) -> Reason | None:
        """Why stage 2 cannot be trusted with these, if it cannot."""

    def encode(self, findings: Findings) -> Floats:
        """Stage 2's input."""
