"""What the daemon knows of the agent at one end of a link."""

import asyncio
import itertools
import math
from dataclasses import dataclass, field

from beamvis.prediction import End
from beamvis_edge.messages import finite, microseconds
from beamvis_edge.v1 import beam_service_pb2 as pb

MAX_TEXT = 200
ANSWER_TIMEOUT_S = 10.0
_NUMBERS = itertools.count(1)


def printable(text: str) -> str:
    """An agent's text, made fit for a log."""
    return "".join(letter if letter.isprintable() else " " for letter in text[:MAX_TEXT])


@dataclass(eq=False)
class Seat:
    end: End
    name: str
    hello: pb.Hello
    joined_s: float
    locked_s: float = field(init=False)
    """When its radio was last locked to a new beam, or else when it joined."""
    offered: str | None = None
    """The identity of the codebook that was last offered."""
    confirmed: str | None = None
    stamp_us: int = 0
    heard_s: float = -math.inf
    """When `stamp_us` arrived, by the daemon's clock."""
    applied_beam: int | None = None
    fault: str = ""
    signal_db: float | None = None
    question: pb.Measure | None = None
    """Waiting to be sent."""
    answers: "dict[int, asyncio.Future[pb.Measurement]]" = field(default_factory=dict)
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when there is something to send."""

    def __post_init__(self) -> None:
        self.locked_s = self.joined_s

    def hear(self, report: pb.Report, now_s: float) -> None:
        self.stamp_us, self.heard_s, self.fault = report.stamp_us, now_s, printable(report.fault)
        beam = report.applied_beam if report.HasField("applied_beam") else None
        if beam not in (None, self.applied_beam):
            self.locked_s = now_s
        self.applied_beam, self.signal_db = beam, None if beam is None else finite(report, "signal_db")

    def may_change(self, now_s: float) -> bool:
        return now_s >= self.locked_s + self.hello.capabilities.min_interval_us / 1e6

    async def ask(self, kind: pb.MeasurementKind) -> pb.Measurement:
        """An empty measurement if the agent does not answer in time."""
        self.question, answer = (
            pb.Measure(id=(number := next(_NUMBERS)), kind=kind),
            asyncio.Future[pb.Measurement](),
        )
        self.answers[number] = answer
        self.wake.set()
        try:
            await asyncio.wait([answer], timeout=ANSWER_TIMEOUT_S)
            return answer.result() if answer.done() else pb.Measurement()
        finally:
            del self.answers[number]

    def answer(self, measurement: pb.Measurement) -> None:
        if (answer := self.answers.get(measurement.id)) and not answer.done():
            answer.set_result(measurement)

    def leave(self) -> None:
        for number in self.answers:
            self.answer(pb.Measurement(id=number))

    def lease(self, expiry_s: float) -> pb.Lease:
        """The stamp was taken before it arrived, so for the agent this ends no later than `expiry_s`."""
        return pb.Lease(stamp_us=self.stamp_us, valid_for_us=microseconds(expiry_s - self.heard_s))
