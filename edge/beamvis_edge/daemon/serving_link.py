"""A link with a bundle. It gives its policy frames, reports and the time, and publishes what that decides."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping

from beamvis.prediction import End
from beamvis_edge.cameras.camera import Camera
from beamvis_edge.cameras.shot import Shot
from beamvis_edge.daemon.agent_session import AgentSession, measure
from beamvis_edge.daemon.link import Link
from beamvis_edge.daemon.model import Model
from beamvis_edge.daemon.policy.control import Controller
from beamvis_edge.daemon.policy.decider import Decider, Outcome
from beamvis_edge.daemon.policy.fusion import fuse
from beamvis_edge.daemon.settings import LinkSettings
from beamvis_edge.messages import microseconds
from beamvis_edge.v1 import beam_service_pb2 as pb

AUDIT_TICK_S = 0.02
RELEASE_TICK_S = 0.002  # while an audit waits for the radios, which are not steered meanwhile


class ServingLink(Link):
    def __init__(
        self, name: str, settings: LinkSettings, model: Model, cameras: Mapping[str, Camera]
    ) -> None:
        super().__init__(name, settings, cameras, model.packer.decision((), pb.REASON_NO_FRAME))
        self.model = model
        self.decider = Decider(name, model.selector.site, settings.set_lease_s)
        self.controller = Controller(name, settings, model.selector.site, self.decider, self.agents)
        self.listeners: list[Callable[[], None]] = []
        """Called soon after each decision."""
        self._published = 0
        """How many decisions the decider had made at the last."""
        self._predicting: asyncio.Task[None] | None = None
        self._frame_is_waiting = False
        self._expiry: asyncio.TimerHandle | None = None
        for camera in cameras.values():
            camera.listeners.append(self._on_frame)
        self._update()

    @property
    def offers(self) -> Mapping[End, pb.Codebook]:
        return self.model.packer.codebooks

    def info(self) -> pb.LinkInfo:
        lease_us = microseconds(self.decider.lease_s)
        return pb.LinkInfo(name=self.name, bundle_id=self.model.identity, lease_us=lease_us)

    def stamped(self, agent: AgentSession | None) -> pb.Decision:
        decision = pb.Decision()
        decision.CopyFrom(self.decision)
        frame_s, expiry_s = self.decider.frame_s, self.decider.expiry_s
        if frame_s is None:
            return decision
        now_s = time.monotonic()
        decision.frame_age_us = microseconds(now_s - frame_s)
        if decision.candidates and decision.control == pb.CONTROL_STEERING and now_s < expiry_s:
            lease = agent.lease(expiry_s) if agent else pb.Lease(valid_for_us=microseconds(expiry_s - now_s))
            decision.lease.CopyFrom(lease)
        return decision

    def predict(self, request: pb.PredictRequest) -> pb.Decision:
        return self.model.answer(request)

    def hear(self, agent: AgentSession, report: pb.Report) -> None:
        now_s = time.monotonic()
        agent.hear(report, now_s)
        self.controller.hear(agent, now_s)
        self._update()

    def leave(self, agent: AgentSession) -> None:
        super().leave(agent)
        self._update()

    def change_model(self, model: Model) -> None:
        self.model = model
        self.decider.change_bundle(model.selector.site)
        self.controller.change_bundle(model.selector.site)
        self._update()

    async def keep_auditing(self) -> None:
        while True:
            await asyncio.sleep(RELEASE_TICK_S if self.controller.audit else AUDIT_TICK_S)
            may_measure = self.controller.advance_audit(time.monotonic())
            self._update()
            if may_measure:
                reading = await measure(list(self.agents.values()))
                self.controller.finish_audit(reading, time.monotonic())
                self._update()

    def _on_frame(self) -> None:
        shots = {name: camera.shot for name, camera in self.cameras.items() if camera.shot}
        for name, shot in shots.items():
            self.decider.lease_length.hear_frame(name, shot.time_s)
        self._frame_is_waiting = self._predicting is not None
        if self._frame_is_waiting:
            return
        usable = self.decider.usable(shots, time.monotonic())
        if usable and self.decider.lease_length.model_is_quick:
            self.decider.decide(*self._run_model(self.model, usable), time.monotonic())
        elif usable:
            self._predicting = asyncio.create_task(self._decide_on_a_thread(usable))
            return
        self._update()

    async def _decide_on_a_thread(self, shots: Mapping[str, Shot]) -> None:
        model = self.model
        try:
            outcome, duration_s = await asyncio.to_thread(self._run_model, model, shots)
        finally:
            self._predicting = None
        if model is self.model:
            self.decider.decide(outcome, duration_s, time.monotonic())
            self._update()
        if self._frame_is_waiting:
            self._on_frame()

    def _run_model(self, model: Model, shots: Mapping[str, Shot]) -> tuple[Outcome, float]:
        """The outcome, and the time that it took."""
        started_s = time.monotonic()
        outcome: Outcome
        try:
            outcome = fuse(model.selector, shots, self.settings.max_skew_ms / 1000, self.decider.best)
        except Exception as failure:  # as from an accelerator. It is this link's trouble, and no other's
            outcome = failure.with_traceback(None)  # which would keep the frames, and so their slots
        return outcome, time.monotonic() - started_s

    def _expire(self) -> None:
        self.decider.expire(model_is_busy=self._predicting is not None, now_s=time.monotonic())
        self._update()

    def _update(self) -> None:
        """Publish whatever the policy has changed."""
        decider = self.decider
        control = self.controller.control(time.monotonic())
        if decider.count == self._published:
            if control != self.decision.control:
                self._publish(self.decision, control)
            return
        self._published = decider.count
        candidates = decider.prediction.candidates if decider.prediction else ()
        self._publish(self.model.packer.decision(candidates, decider.reason), control)

        loop = asyncio.get_running_loop()
        if self._expiry:
            self._expiry.cancel()
        if decider.expiry_s < math.inf:
            self._expiry = loop.call_later(decider.expiry_s - time.monotonic(), self._expire)
        for listener in self.listeners:
            loop.call_soon(listener)
