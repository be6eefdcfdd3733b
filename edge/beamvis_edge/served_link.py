"""A link with a bundle: its cameras' newest frames in, and decisions out."""

import asyncio
import logging
import time
from collections.abc import Mapping

from beamvis.errors import FrameError
from beamvis.images import check_frame
from beamvis_edge.cameras.camera import Camera, Shot
from beamvis_edge.fusion import Fused, fuse
from beamvis_edge.judge import Judge
from beamvis_edge.link import Link
from beamvis_edge.messages import reason_name
from beamvis_edge.model import Model
from beamvis_edge.monitor import Monitor, Trust
from beamvis_edge.pace import Pace
from beamvis_edge.seat import Seat
from beamvis_edge.settings import LinkSettings
from beamvis_edge.v1 import beam_service_pb2 as pb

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
        self.judge = Judge(model.selector.site.codebooks, settings.max_loss_db)
        self._pace = Pace(self.set_lease_s)
        self._said: set[str] = set()
        """The kinds of trouble with this bundle that have been logged."""
        self._pending: asyncio.Task[None] | None = None
        self._expiry: asyncio.TimerHandle | None = None
        self._misfits: dict[str, tuple[int, ...]] = {}
        for camera in cameras.values():
            camera.listeners.append(self._on_frame)
        self.review()

    def swap(self, model: Model) -> None:
        """Serve another bundle. With other codebooks, the old decision's beam numbers mean nothing."""
        old, self.model, self.packer = self.packer, model, model.packer
        self.judge = Judge(model.selector.site.codebooks, self.settings.max_loss_db)
        self._pace.forget_model()
        self._said.clear()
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
        shots = {name: camera.shot for name, camera in self.cameras.items() if camera.shot}
        for name, shot in shots.items():
            self._pace.hear_frame(name, shot.time_s)
        if self._pending:
            return
        now = time.monotonic()
        live = {name: shot for name, shot in shots.items() if now < shot.time_s + self._pace.lease_s([name])}
        if not (fitting := {name: shot for name, shot in live.items() if self._fits(name, shot)}):
            if live:
                self._withdraw(pb.REASON_BAD_FRAME, until_s=now + self._pace.lease_s(live))
        elif self._pace.may_run_inline:
            self._decide(*self._predict(self.model, fitting))
        else:
            self._pending = asyncio.create_task(self._decide_slowly(fitting))

    def _fits(self, name: str, shot: Shot) -> bool:
        camera = self.model.selector.site.cameras[name]
        try:
            return camera is not None and check_frame(shot.pixels, name, camera.size) is not None
        except FrameError as error:
            if self._misfits.get(name) != shot.pixels.shape:
                log.warning("link %s: %s", self.name, error)
            self._misfits[name] = shot.pixels.shape
            return False

    def _predict(self, model: Model, live: Mapping[str, Shot]) -> tuple[Fused | Exception | None, float]:
        """The outcome, and the time that it took. It may run on any thread."""
        prediction, started_s = self.prediction, time.monotonic()
        current = prediction.best if prediction else None
        outcome: Fused | Exception | None
        try:
            outcome = fuse(model.selector, live, self.settings.max_skew_ms / 1000, current)
        except Exception as failure:  # as from an accelerator. It is this link's trouble, and no other's
            outcome = failure.with_traceback(None)  # which would keep the frames, and so their slots
        return outcome, time.monotonic() - started_s

    async def _decide_slowly(self, live: Mapping[str, Shot]) -> None:
        model, before = self.model, [camera.frames for camera in self.cameras.values()]
        try:
            result = await asyncio.to_thread(self._predict, model, live)
            if model is self.model:
                self._decide(*result)
        finally:
            self._pending = None
        if before != [camera.frames for camera in self.cameras.values()]:
            self._on_frame()

    def _decide(self, outcome: Fused | Exception | None, duration_s: float) -> None:
        pace, now = self._pace, time.monotonic()
        if isinstance(outcome, Exception):
            self._say_once("failure", f"its model failed with {type(outcome).__name__}: {outcome}")
            pace.forget_model()
            self._withdraw(pb.REASON_MODEL_FAILED, until_s=now + pace.lease_s(self.cameras))
            return
        pace.hear_prediction(duration_s, answered=bool(outcome and outcome.prediction.best))
        if not outcome:
            return  # the lease is neither renewed nor ended
        prediction, shots = outcome
        if prediction.best and pace.is_too_slow(shots):
            self._say_once("pace", pace.explain(shots))
            self._withdraw(pb.REASON_TOO_SLOW, until_s=now + pace.needed_lease_s(shots))
            return
        self.prediction, self.frame_s = prediction, min(shot.time_s for shot in shots.values())
        self.latency_s, self.lease_s = now - self.frame_s, pace.lease_s(shots)
        self._expire_at(self.frame_s + self.lease_s)
        self.outcomes[str(prediction.reason or "BEAM")] += 1
        self._publish(self.packer.pack(prediction))

    def _say_once(self, kind: str, trouble: str) -> None:
        if kind not in self._said:
            log.warning("link %s is not steered: %s", self.name, trouble)
        self._said.add(kind)

    def _expire_at(self, time_s: float) -> None:
        if self._expiry:
            self._expiry.cancel()
        self._expiry = asyncio.get_running_loop().call_later(time_s - time.monotonic(), self._expire)

    def _expire(self) -> None:
        if self._pending:  # a frame has come, so the camera is not to blame
            self._withdraw(pb.REASON_TOO_SLOW, until_s=time.monotonic() + self._pace.longest_lease_s)
        else:
            self._withdraw(pb.REASON_NO_FRAME)

    def _withdraw(self, reason: pb.Reason, until_s: float | None = None) -> None:
        """Decide on no beam. If nothing more has come by `until_s`, the reason is no longer this one."""
        self.prediction = self.frame_s = None
        self.outcomes[reason_name(reason)] += 1
        self._publish(self.packer.decision((), reason))
        if until_s is not None:
            self._expire_at(until_s)
