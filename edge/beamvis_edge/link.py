"""One link: its cameras' newest frames in, and its present decision out."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from beamvis.errors import FrameError
from beamvis.images import check_frame
from beamvis.prediction import End, Prediction, Reason
from beamvis_edge.cameras.camera import Camera, Shot
from beamvis_edge.messages import microseconds
from beamvis_edge.model import Model
from beamvis_edge.seat import Seat
from beamvis_edge.settings import LinkSettings
from beamvis_edge.v1 import beam_service_pb2 as pb

INLINE_MS = 2.0
"""A model that is quicker than this runs on the event loop, since a thread would cost more than it saves."""

log = logging.getLogger(__name__)


class Link:
    """Everything here runs on the event loop."""

    def __init__(
        self, name: str, settings: LinkSettings, model: Model, cameras: Mapping[str, Camera]
    ) -> None:
        self.name, self.model, self.cameras = name, model, cameras
        self.lease_s, self._skew_s = settings.lease_ms / 1000, settings.max_skew_ms / 1000
        self.seats: dict[End, Seat] = {}
        self.prediction: Prediction | None = None
        self.decision = model.packer.decision((), pb.REASON_NO_FRAME)
        self.frame_s: float | None = None
        """When the oldest frame behind the decision was decoded."""
        self.outcomes = Counter[str]()
        self.observers: list[Callable[[], None]] = []
        """Called after each decision."""
        self._followers: dict[asyncio.Event, bool] = {}
        self._quickest_ms = float("inf")
        self._pending: asyncio.Task[None] | None = None
        self._expiry: asyncio.TimerHandle | None = None
        self._misfits: dict[str, tuple[int, ...]] = {}
        for camera in cameras.values():
            camera.listeners.append(self._on_frame)
        self._publish(self.decision)

    @contextmanager
    def following(self, every_frame: bool) -> Iterator[asyncio.Event]:
        """An event that is set for each new decision, or only for each that differs. Nothing is queued."""
        self._followers[event := asyncio.Event()] = every_frame
        try:
            yield event
        finally:
            del self._followers[event]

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

    def swap(self, model: Model) -> None:
        """Serve another bundle. With other codebooks, the old decision's beam numbers mean nothing."""
        old, self.model, self._quickest_ms = self.model, model, float("inf")
        self._misfits.clear()
        if model.packer.codebooks != old.packer.codebooks:
            self._withdraw(pb.REASON_NO_FRAME)

    def review(self) -> None:
        """Call when an agent has come, gone or reported."""
        if self._control() != self.decision.control:
            self._publish(self.decision)

    def _control(self) -> pb.Control:
        recent = time.monotonic() - 2 * self.lease_s
        for end, codebook in self.model.packer.codebooks.items():
            seat = self.seats.get(end)
            if not seat or seat.confirmed != codebook.id or seat.heard_s < recent:
                return pb.CONTROL_WAITING_FOR_AGENTS
        if any(seat.fault for seat in self.seats.values()):
            return pb.CONTROL_RADIO_FAULT
        return pb.CONTROL_STEERING

    def _on_frame(self) -> None:
        if self._pending:
            return
        recent = time.monotonic() - self.lease_s
        live = {name: c.shot for name, c in self.cameras.items() if c.shot and c.shot.time_s > recent}
        if not (fitting := {name: shot for name, shot in live.items() if self._fits(name, shot)}):
            if live:
                self._withdraw(pb.REASON_BAD_FRAME)
                self._expire_at(time.monotonic() + self.lease_s)
            return
        newest = max(shot.time_s for shot in fitting.values())
        shots = {name: shot for name, shot in fitting.items() if shot.time_s >= newest - self._skew_s}
        if self._quickest_ms < INLINE_MS:
            self._decide(self._predict(self.model, shots), shots, len(shots) == len(fitting))
        else:
            self._pending = asyncio.create_task(self._decide_slowly(shots, len(shots) == len(fitting)))

    def _fits(self, name: str, shot: Shot) -> bool:
        camera = self.model.selector.site.cameras[name]
        try:
            return camera is not None and check_frame(shot.pixels, name, camera.size) is not None
        except FrameError as error:
            if self._misfits.get(name) != shot.pixels.shape:
                log.warning("link %s: %s", self.name, error)
            self._misfits[name] = shot.pixels.shape
            return False

    def _predict(self, model: Model, shots: Mapping[str, Shot]) -> Prediction:
        current = self.prediction.best if self.prediction else None
        return model.selector.predict({name: shot.pixels for name, shot in shots.items()}, current=current)

    async def _decide_slowly(self, shots: Mapping[str, Shot], whole: bool) -> None:
        model, before = self.model, [camera.frames for camera in self.cameras.values()]
        try:
            prediction = await asyncio.to_thread(self._predict, model, shots)
            if model is self.model:
                self._decide(prediction, shots, whole)
        finally:
            self._pending = None
        if before != [camera.frames for camera in self.cameras.values()]:
            self._on_frame()

    def _decide(self, prediction: Prediction, shots: Mapping[str, Shot], whole: bool) -> None:
        if prediction.best:  # declining may skip the networks, and says nothing of their speed
            self._quickest_ms = min(self._quickest_ms, prediction.timing_ms["total"])
        elif not whole and self.decision.candidates and prediction.reason is not Reason.OUTSIDE_SURVEY:
            return  # a slower camera may still see the radio; the lease is neither renewed nor ended
        self.prediction, self.frame_s = prediction, min(shot.time_s for shot in shots.values())
        self._expire_at(self.frame_s + self.lease_s)
        self.outcomes[str(prediction.reason or "BEAM")] += 1
        self._publish(self.model.packer.pack(prediction))

    def _expire_at(self, time_s: float) -> None:
        if self._expiry:
            self._expiry.cancel()
        delay = time_s - time.monotonic()
        self._expiry = asyncio.get_running_loop().call_later(delay, self._withdraw, pb.REASON_NO_FRAME)

    def _withdraw(self, reason: pb.Reason) -> None:
        self.prediction = self.frame_s = None
        self.outcomes[pb.Reason.Name(reason).removeprefix("REASON_")] += 1
        self._publish(self.model.packer.decision((), reason))

    def _publish(self, decision: pb.Decision) -> None:
        before = _gist(self.decision)
        decision.sequence, decision.control = self.decision.sequence + 1, self._control()
        self.decision = decision
        differs = _gist(decision) != before
        for every_frame in (True, False) if differs else (True,):  # agents are woken first
            for event in self._followers:
                if self._followers[event] is every_frame:
                    event.set()
        for observer in self.observers:
            asyncio.get_running_loop().call_soon(observer)


def _gist(decision: pb.Decision) -> object:
    best = [(candidate.tx.index, candidate.rx.index) for candidate in decision.candidates[:1]]
    return best, decision.reason, decision.control
