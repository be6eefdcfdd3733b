"""A link that is served from a bundle. It feeds its policy frames and readings, and publishes decisions."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from beamvis.prediction import Condition, End, Pair, Prediction
from beamvis_edge.daemon.agent_session import AgentSession, measure
from beamvis_edge.daemon.link import Link
from beamvis_edge.daemon.model import Model
from beamvis_edge.daemon.policy.control import Controller
from beamvis_edge.daemon.policy.decider import Decider
from beamvis_edge.daemon.policy.probing import PATIENCE_S
from beamvis_edge.daemon.policy.readings import ProbeReading, Reading
from beamvis_edge.daemon.policy.signal import Signal
from beamvis_edge.daemon.policy.tally import Tally
from beamvis_edge.daemon.policy.verdict import AuditVerdict
from beamvis_edge.daemon.round_robin import RoundRobin
from beamvis_edge.daemon.search import FrameSearch
from beamvis_edge.daemon.settings import LinkSettings
from beamvis_edge.logs import FailureLog, describe_failure
from beamvis_edge.messages import microseconds, pack_pair, reason_name
from beamvis_edge.v1 import beam_service_pb2 as pb


class ServingLink(Link):
    def __init__(self, name: str, settings: LinkSettings, search: FrameSearch, turns: RoundRobin) -> None:
        super().__init__(
            name, settings, search.cameras, search.model.packer.no_beam(name, pb.REASON_NO_FRAME)
        )
        self.search = search
        self._turns = turns
        self.is_shed = False
        """Whether the link is left to sweep, so that an overloaded daemon serves the others in time."""
        self.lease = search.lease
        self.tally = Tally()
        self.decider = Decider(name, search.scene, self.tally)
        selector = self.model.selector
        self.controller = Controller(
            name, settings, selector, self.lease, self.decider, self.agents, self.tally
        )
        self.outcomes = Counter[str]()
        """The number of frames by outcome: "BEAM", or the reason for declining."""
        self.latency_s = 0.0
        """The time from decoding the latest frame to its decision."""
        self.frame_listeners: list[Callable[[], None]] = []
        """Called soon after each frame's decision."""
        self.news_listeners: list[Callable[[], None]] = []
        """Called after any frame or reading."""
        self.reading_listeners: list[Callable[[Reading], None]] = []
        """Called with each sweep or choice that the free radios report."""
        self.failure = ""
        """The error that the tracker or the policy raised. The next usable frame clears it."""
        self._failures = FailureLog(f"link {name} is not steered, since choosing its beam failed")
        self._packed: Prediction | None = None
        """The prediction from which the published decision was made."""
        self._may_measure = asyncio.Event()
        self._probe_timeout: asyncio.TimerHandle | None = None
        search.listeners.append(self._on_frames)
        if settings.learn:  # A survey needs frames at their full size.
            for camera in self.cameras.values():
                camera.least_widths[self] = math.inf
        self._update()

    @property
    def model(self) -> Model:
        return self.search.model

    @property
    def offers(self) -> Mapping[End, pb.Codebook]:
        return self.model.packer.codebooks

    def beams_of(self, end: End) -> Sequence[int]:
        return [beam.index for beam in self.offers.get(end, pb.Codebook()).beams]

    def info(self) -> pb.LinkInfo:
        lease_us, tally = microseconds(self.lease.lease_s), self.tally.message()
        return pb.LinkInfo(name=self.name, bundle_id=self.model.identity, lease_us=lease_us, tally=tally)

    def stamped(self, agent: AgentSession | None) -> pb.Decision:
        decision = pb.Decision()
        decision.CopyFrom(self.decision)
        frame_s, expiry_s = self.lease.frame_s, self.lease.expiry_s
        if frame_s is None:
            return decision
        now_s = time.monotonic()
        decision.frame_age_us = microseconds(now_s - frame_s)
        if coming := self.decider.blockage:
            decision.blockage.in_us = microseconds(self.decider.blockage_s + coming.in_s - now_s)
        if decision.candidates and decision.control == pb.CONTROL_STEERING and now_s < expiry_s:
            lease = agent.lease(expiry_s) if agent else pb.Lease(valid_for_us=microseconds(expiry_s - now_s))
            decision.lease.CopyFrom(lease)
        return decision

    def predict(self, request: pb.PredictRequest) -> pb.Decision:
        model = self.model
        return model.packer.decision(self.name, model.answer(request))

    def hear(self, agent: AgentSession, report: pb.Report) -> None:
        with self._updating() as now_s:
            before_s = agent.heading_s
            agent.hear(report, now_s)
            if agent.heading_s > before_s:
                self.decider.hear_heading(agent.end, agent.heading_deg, agent.heading_s)
            has_all_agents = self.agents.keys() == self.offers.keys()
            if has_all_agents and (signal := self.decider.signal.take(self.agents.values(), now_s)):
                self._turns.add(partial(self._hear_signal, signal))

    def condition(self, now_s: float, ahead_s: float) -> Condition:
        """The link's condition for hand-over. A measured fade counts even without steering or frames."""
        foreseen = self.decider.tracker.condition(now_s, ahead_s) if self.decider.prediction else Condition()
        return replace(foreseen, is_faded=self.is_watched(now_s) and self.decider.levels.is_faded(now_s))

    def is_watched(self, now_s: float) -> bool:
        """Whether the agents report levels, so that a fade would show. A missing agent is not a fade."""
        return self.controller.has_agents(now_s) and self.decider.levels.is_known(now_s)

    def leave(self, agent: AgentSession) -> None:
        with self._updating():
            super().leave(agent)

    def take_up_model(self) -> None:
        """Start using the search's new model, after a bundle has been reloaded."""
        with self._updating(is_renewal=True):
            self.controller.change_bundle(self.model.selector)
            self.decider.change_scene(self.search.scene)
            if self.lease.frame_s is None:
                self.decider.withdraw()

    async def keep_sweeping(self) -> None:
        """Have the free radios measure whenever the controller asks. It never returns."""
        while True:
            await self._may_measure.wait()
            self._may_measure.clear()
            reading = None
            try:
                reading = await measure(list(self.agents.values()), self.beams_of)
                if reading:
                    for listener in self.reading_listeners:
                        listener(reading)
            finally:  # The controller steers nothing until it is told that the sweep has ended.
                self._turns.add(partial(self._finish_sweep, reading))

    def _finish_sweep(self, reading: Reading | None) -> None:
        with self._updating() as now_s:
            self.controller.finish_sweep(reading, now_s)

    def _on_frames(self, now_s: float) -> None:
        self._turns.admission.review(now_s)
        was_shed, self.is_shed = self.is_shed, not self._turns.admission.admits(self.name)
        with self._updating(is_renewal=not (was_shed and self.is_shed)):
            if self.lease.frame_s is None or self.is_shed:
                self.decider.withdraw()
            else:
                if self.failure:  # The error may have left the old tracker half updated, so a new one starts.
                    self.decider.change_scene(self.search.scene)
                    self.failure = ""
                may_probe = self._prober is not None and self.controller.may_probe(now_s)
                self._probe(self.decider.see_frame(may_probe, now_s))
        self.outcomes[reason_name(self.decision.reason) if self.decision.reason else "BEAM"] += 1
        if self.lease.frame_s is not None:
            self.latency_s = time.monotonic() - self.lease.frame_s
            for listener in self.frame_listeners:
                asyncio.get_running_loop().call_soon(listener)

    @property
    def _prober(self) -> AgentSession | None:
        # The reverse order prefers tx to rx.
        able = (agent for _, agent in sorted(self.agents.items(), reverse=True))
        return next((agent for agent in able if agent.capabilities.measures_probe), None)

    def _probe(self, pairs: Sequence[Pair]) -> None:
        if pairs and (agent := self._prober):
            agent.probe(pairs, self._on_probes)
        if pairs and self.decider.is_waiting:
            self._probe_timeout = asyncio.get_running_loop().call_later(PATIENCE_S, self._stop_waiting)

    def _on_probes(self, reading: ProbeReading) -> None:
        """Queue a probe's answer. Its time-out stops now, however long the answer waits in the queue."""
        if self._probe_timeout:
            self._probe_timeout.cancel()
        self._turns.add(partial(self._hear_probes, reading))

    def _hear_probes(self, reading: ProbeReading) -> None:
        with self._updating() as now_s:
            self._probe(self.decider.hear_probes(reading, now_s))

    def _hear_signal(self, signal: Signal) -> None:
        with self._updating() as now_s:
            self.controller.hear_signal(signal, now_s)
            self.decider.hear_signal(signal, now_s)

    def _stop_waiting(self) -> None:
        with self._updating() as now_s:
            self.decider.stop_waiting(now_s)

    @contextmanager
    def _updating(self, is_renewal: bool = False) -> Iterator[float]:
        """Yield the present time, and publish whatever the block changes.

        An error in the block or in the policy ends this link's lease, and affects no other link.
        """
        try:
            yield time.monotonic()
            self._update(is_renewal)
        except Exception as failure:
            self._fail(failure)
        for listener in self.news_listeners:
            listener()

    def _fail(self, failure: Exception) -> None:
        """Publish that there is no beam, without asking the policy, which may be what failed."""
        self.failure = describe_failure(failure)
        self._failures.add(failure)
        self.decider.withdraw()
        self._packed = None
        decision = self.model.packer.no_beam(self.name, pb.REASON_MODEL_FAILED)
        if self.decision.HasField("audit"):
            decision.audit.CopyFrom(self.decision.audit)
        self._publish(decision, self.decision.control, is_renewal=False)

    def _update(self, is_renewal: bool = False) -> None:
        """Publish whatever the policy has changed."""
        now_s = time.monotonic()
        if self.controller.advance_sweep(now_s):
            self._may_measure.set()
        control = self.controller.control(now_s)
        has_new_audit = self.tally.verdicts.total() != self.decision.audit.number
        if is_renewal or has_new_audit or self.decider.prediction is not self._packed:
            self._publish(self._pack(), control, is_renewal)
        elif control != self.decision.control:
            self._publish(self.decision, control, is_renewal)

    def _pack(self) -> pb.Decision:
        packer, finding = self.model.packer, self.controller.finding
        prediction = self._packed = self.decider.prediction
        if prediction:
            decision = packer.decision(self.name, prediction)
        else:
            own_reason = pb.REASON_MODEL_FAILED if self.failure else pb.REASON_NO_FRAME
            own_reason = pb.REASON_TOO_SLOW if self.is_shed else own_reason
            decision = packer.no_beam(self.name, self.lease.reason or own_reason)
        if coming := self.decider.blockage:
            decision.blockage.CopyFrom(packer.blockage(coming))
        if finding:
            audit = pb.Audit(
                number=self.tally.verdicts.total(),
                is_good=finding.verdict is AuditVerdict.GOOD,
                decided=pack_pair(finding.ours),
                found=pack_pair(finding.theirs),
                loss_db=finding.loss_db,
            )
            decision.audit.CopyFrom(audit)
        return decision
