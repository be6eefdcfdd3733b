"""A link with a bundle: its cameras' newest frames in, and decisions out."""

import asyncio
import logging
import time
from collections.abc import Mapping

from beamvis.errors import FrameError
from beamvis.images import check_frame
from beamvis.prediction import Prediction, Reason
from beamvis_edge.cameras.camera import Camera, Shot
from beamvis_edge.link import Link
from beamvis_edge.messages import reason_name
from beamvis_edge.model import Model
from beamvis_edge.monitor import Monitor, Trust
from beamvis_edge.seat import Seat
from beamvis_edge.settings import LinkSettings
from beamvis_edge.v1 import beam_service_pb2 as pb

INLINE_MS = 2.0
"""A model that is quicker than this runs on the event loop, since a thread would cost more than it saves."""

log = logging.getLogger(__name__)


class ServedLink(Link):
    model: Model
    monitor: Monitor

    def __init__(
        self, name: str, settings: LinkSettings, model: Model, cameras: Mapping[str, Camera]
    ) -> None:
        super().__init__(name, settings, cameras, model.packer)
        self.model, self.auditing = model, False
        self.monitor = Monitor(settings.audit_interval_s, settings.collapse_db)
        self._skew_s, self._quickest_ms = settings.max_skew_ms / 1000, float("inf")
        self._pending: asyncio.Task[None] | None = None
        self._expiry: asyncio.TimerHandle | None = None
        self._misfits: dict[str, tuple[int, ...]] = {}
        for camera in cameras.values():
            camera.listeners.append(self._on_frame)
        self.review()

    def swap(self, model: Model) -> None:
        """Serve another bundle. With other codebooks, the old decision's beam numbers mean nothing."""
        old, self.model, self.packer, self._quickest_ms = self.packer, model, model.packer, float("inf")
        self._misfits.clear()
        if self.packer.codebooks != old.codebooks:
            self._withdraw(pb.REASON_NO_FRAME)

    def hear(self, seat: Seat, report: pb.Report) -> None:
        seat.hear(report, now := time.monotonic())
        if seat.signal_db is not None and self.decision.control == pb.CONTROL_STEERING:
            self.monitor.hear_signal(seat.end, seat.signal_db, now)
        self.review()

    def _control(self, decision: pb.Decision) -> pb.Control:
        now, seats = time.monotonic(), self.seats.values()
        wary = self.settings.mode is None and any(seat.hello.capabilities.prefers_shadow for seat in seats)
        moving = (
            s
            for s in seats
            for best in decision.candidates[:1]
            if getattr(best, s.end).index != s.applied_beam
        )
        holds = (
            (pb.CONTROL_WAITING_FOR_AGENTS, not self.has_agents(self.packer.codebooks)),
            (pb.CONTROL_SHADOW, self.settings.mode == "shadow" or wary),
            (pb.CONTROL_FALLBACK, self.monitor.trust is Trust.LOST),
            (pb.CONTROL_RADIO_FAULT, any(seat.fault for seat in seats)),
            (pb.CONTROL_DOUBTED, self.monitor.trust is Trust.DOUBTED),
            (pb.CONTROL_AUDITING, self.auditing),
            (pb.CONTROL_RATE_LIMITED, not all(seat.may_change(now) for seat in moving)),
        )
        return next((control for control, applies in holds if applies), pb.CONTROL_STEERING)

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
        self.latency_s = time.monotonic() - self.frame_s
        self._expire_at(self.frame_s + self.lease_s)
        self.outcomes[str(prediction.reason or "BEAM")] += 1
        self._publish(self.packer.pack(prediction))

    def _expire_at(self, time_s: float) -> None:
        if self._expiry:
            self._expiry.cancel()
        delay = time_s - time.monotonic()
        self._expiry = asyncio.get_running_loop().call_later(delay, self._withdraw, pb.REASON_NO_FRAME)

    def _withdraw(self, reason: pb.Reason) -> None:
        self.prediction = self.frame_s = None
        self.outcomes[reason_name(reason)] += 1
        self._publish(self.packer.decision((), reason))
