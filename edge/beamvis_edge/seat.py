"""What the daemon knows of the agent at one end of a link."""

import math
from dataclasses import dataclass

from beamvis.prediction import End
from beamvis_edge.messages import microseconds
from beamvis_edge.v1 import beam_service_pb2 as pb

MAX_TEXT = 200


def printable(text: str) -> str:
    """An agent's text, made fit for a log."""
    return "".join(letter if letter.isprintable() else " " for letter in text[:MAX_TEXT])


@dataclass
class Seat:
    end: End
    name: str
    offered: str | None = None
    """The identity of the codebook that was last offered."""
    confirmed: str | None = None
    stamp_us: int = 0
    heard_s: float = -math.inf
    """When `stamp_us` arrived, by the daemon's clock."""
    applied_beam: int | None = None
    fault: str = ""

    def hear(self, report: pb.Report, now_s: float) -> None:
        self.stamp_us, self.heard_s, self.fault = report.stamp_us, now_s, printable(report.fault)
        self.applied_beam = report.applied_beam if report.HasField("applied_beam") else None

    def lease(self, expiry_s: float) -> pb.Lease:
        """The stamp was taken before it arrived, so for the agent this ends no later than `expiry_s`."""
        return pb.Lease(stamp_us=self.stamp_us, valid_for_us=microseconds(expiry_s - self.heard_s))
