"""One link as the protocol shows it: its agents, its present decision, and those who follow it."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from beamvis.prediction import ENDS, End, Prediction
from beamvis_edge.cameras.camera import Camera
from beamvis_edge.messages import Packer, microseconds
from beamvis_edge.model import Model
from beamvis_edge.monitor import Monitor
from beamvis_edge.pace import SHORTEST_LEASE_S
from beamvis_edge.seat import Seat
from beamvis_edge.settings import LinkSettings
from beamvis_edge.v1 import beam_service_pb2 as pb


class Link:
    """By itself it has no model and steers nothing, as recording needs. It runs on the event loop."""

    model: Model | None = None
    monitor: Monitor | None = None

    def __init__(
        self, name: str, settings: LinkSettings, cameras: Mapping[str, Camera], packer: Packer | None = None
    ) -> None:
        self.name, self.settings, self.cameras = name, settings, cameras
        self.packer = packer or Packer(name, {})
        self.set_lease_s = settings.lease_ms / 1000 if settings.lease_ms else None
        self.lease_s = self.set_lease_s or SHORTEST_LEASE_S
        """That of the latest decision."""
        self.seats: dict[End, Seat] = {}
        self.prediction: Prediction | None = None
        self.decision = self.packer.decision((), pb.REASON_NO_FRAME)
        self.frame_s: float | None = None
        """When the oldest frame behind the decision was decoded."""
        self.latency_s = 0.0
        """From that frame to the decision."""
        self.steered_s = -math.inf
        """When its control was last `STEERING`, before the present decision."""
        self.outcomes = Counter[str]()
        self.observers: list[Callable[[], None]] = []
        """Called soon after each decision."""
        self._watchers: set[asyncio.Event] = set()

    @property
    def offers(self) -> Mapping[End, pb.Codebook]:
        """The ends that may have an agent, and the codebook that each must confirm."""
        return self.packer.codebooks or dict.fromkeys(ENDS, pb.Codebook())

    def has_agents(self, ends: Iterable[End]) -> bool:
        recent, offers = time.monotonic() - 2 * self.lease_s, self.offers
        return all(
            (s := self.seats.get(end)) and s.confirmed == offers[end].id and s.heard_s > recent
            for end in ends
        )

    @contextmanager
    def watching(self) -> Iterator[asyncio.Event]:
        """An event that is set when the decision comes to differ. Nothing is queued for a slow reader."""
        self._watchers.add(event := asyncio.Event())
        try:
            yield event
        finally:
            self._watchers.remove(event)

    def stamped(self, seat: Seat | None) -> pb.Decision:
        """The decision as it is sent now, to an agent or else to a watcher."""
        decision, now = pb.Decision(), time.monotonic()
        decision.CopyFrom(self.decision)
        if self.frame_s is not None:
            decision.frame_age_us, expiry = microseconds(now - self.frame_s), self.frame_s + self.lease_s
            if decision.candidates and decision.control == pb.CONTROL_STEERING and now < expiry:
                lease = seat.lease(expiry) if seat else pb.Lease(valid_for_us=microseconds(expiry - now))
                decision.lease.CopyFrom(lease)
        return decision

    def hear(self, seat: Seat, report: pb.Report) -> None:
        seat.hear(report, time.monotonic())
        self.review()

    def review(self) -> None:
        """Call when anything has happened that may change the link's control."""
        if self._control(self.decision) != self.decision.control:
            self._publish(self.decision)

    def _control(self, decision: pb.Decision) -> pb.Control:
        return pb.CONTROL_RECORDING

    def _publish(self, decision: pb.Decision) -> None:
        before = _gist(self.decision)
        if self.decision.control == pb.CONTROL_STEERING:
            self.steered_s = time.monotonic()
        decision.sequence, decision.control = self.decision.sequence + 1, self._control(decision)
        self.decision = decision
        for seat in self.seats.values():  # agents are woken first
            seat.wake.set()
        for watcher in self._watchers if _gist(decision) != before else ():
            watcher.set()
        for observer in self.observers:
            asyncio.get_running_loop().call_soon(observer)


def _gist(decision: pb.Decision) -> object:
    best = [(candidate.tx.index, candidate.rx.index) for candidate in decision.candidates[:1]]
    return best, decision.reason, decision.control
