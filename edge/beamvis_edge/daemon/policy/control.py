"""Whether a link may be steered, from its agents' state and its audits; and when its radios are measured."""

import logging
import math
from collections.abc import Mapping
from functools import partial

from beamvis.codebook import sweep_cost
from beamvis.link.overlap import overlaps
from beamvis.prediction import ENDS, End
from beamvis.selector import Selector
from beamvis_edge.daemon.policy.agent_state import AgentState, can_measure
from beamvis_edge.daemon.policy.decider import Decider
from beamvis_edge.daemon.policy.frame_lease import FrameLease
from beamvis_edge.daemon.policy.readings import Reading, SweepReading
from beamvis_edge.daemon.policy.schedule import Schedule
from beamvis_edge.daemon.policy.signal import SILENT_S, Signal
from beamvis_edge.daemon.policy.signal_audit import SignalAudit
from beamvis_edge.daemon.policy.sweep import Sweep, may_be_freed
from beamvis_edge.daemon.policy.tally import Tally
from beamvis_edge.daemon.policy.trust import Trust, TrustMonitor
from beamvis_edge.daemon.policy.verdict import AuditFinding, Auditor
from beamvis_edge.daemon.settings import LinkSettings
from beamvis_edge.v1 import beam_service_pb2 as pb

FALLBACK_CAUSE = "its radios keep finding better beams than its model"
FROZEN_S = 0.5  # A live camera's noise moves a radio by some fraction of a pixel well within this time.

log = logging.getLogger(__name__)


class Controller:
    """Decides whether one link is steered, and runs its audits and sweeps. `Decider` picks the beams."""

    def __init__(
        self,
        link: str,
        settings: LinkSettings,
        selector: Selector,
        lease: FrameLease,
        decider: Decider,
        agents: Mapping[End, AgentState],
        tally: Tally,
    ) -> None:
        """`lease`, `decider` and `agents` are kept up to date by the caller."""
        self._link = link
        self._settings = settings
        self._lease = lease
        self._decider = decider
        self._agents = agents
        self._tally = tally
        self.monitor = TrustMonitor()
        self._schedule = Schedule(settings.audit_interval_s)
        self._signal_audit = SignalAudit(settings.audit_interval_s)
        self.sweep: Sweep | None = None
        self.finding: AuditFinding | None = None
        """The finding of the latest audit that reached a verdict."""
        self._is_steering = False
        self._last_steered_s = -math.inf
        self.change_bundle(selector)

    def change_bundle(self, selector: Selector) -> None:
        site = selector.site
        self._codebook_ids = {end: codebook.identity for end, codebook in site.codebooks.items()}
        self._beams = sweep_cost(site.codebooks)
        self._auditor = Auditor(partial(overlaps, selector), self._settings.max_loss_db)
        if self.sweep:
            self.sweep.is_void = True

    def control(self, now_s: float) -> pb.Control:
        """Return the first reason not to steer, or else `STEERING`. Call it after every change."""
        has_beam = self._decider.best is not None
        if not self.has_agents(now_s):
            control = pb.CONTROL_WAITING_FOR_AGENTS
            self._tally.pass_time("waiting", now_s)
        elif self._is_in_shadow():
            control = pb.CONTROL_SHADOW
            would_steer = has_beam and self._active_control(now_s) == pb.CONTROL_STEERING
            self._tally.pass_time("shadowed" if would_steer else "free", now_s, self._lease.expiry_s)
        else:
            control = self._active_control(now_s)
            are_locked = all(agent.applied_beam is not None for agent in self._agents.values())
            self._tally.pass_time("steered" if are_locked else "free", now_s, self._lease.expiry_s)
        if self._is_steering:
            self._last_steered_s = now_s
        self._is_steering = has_beam and control == pb.CONTROL_STEERING
        return control

    def hear_signal(self, signal: Signal, now_s: float) -> None:
        """Audit by signal levels, if the radios can neither sweep nor report their own choice."""
        agents = self._agents.values()
        if not agents or can_measure(agents):
            return
        if (gains_db := self._signal_audit.hear(signal, agents, now_s)) and signal.pair:
            self._hear_finding(self._current_auditor().by_signals(signal.pair, (None, None), gains_db))

    def may_probe(self, now_s: float) -> bool:
        """Whether a probe may be sent: the link has all its agents, and no sweep is being measured."""
        is_measuring = self.sweep is not None and self.sweep.asked_s is not None
        return self.has_agents(now_s) and not is_measuring

    def advance_sweep(self, now_s: float) -> bool:
        """Start, advance or abandon a sweep. Call it after every change.

        It returns true when the radios should measure now. Give their reading to `finish_sweep`.
        """
        self._schedule.hear_decision(self._decider.wants_sweep, now_s)
        sweep = self.sweep = self.sweep or self._sweep_if_due(now_s)
        if not sweep or sweep.asked_s is not None:
            return False
        same_agents = sweep.agents == list(self._agents.values()) and self.has_agents(now_s)
        is_wanted = sweep.is_audit or self._decider.wants_sweep
        if not (same_agents and is_wanted) or now_s > sweep.given_up_s:
            self.finish_sweep(None, now_s)
        elif sweep.radios_are_free(now_s) and not self._decider.is_probing(now_s):
            sweep.asked_s, sweep.prediction = now_s, self._decider.prediction
            is_explained = self._decider.blockage or self._decider.scene.selector.site.turning
            if self._schedule.is_long_decline(now_s) and not is_explained:
                sweep.cameras_candidates = self._decider.cameras_candidates(now_s)
        return sweep.asked_s is not None

    def finish_sweep(self, reading: Reading | None, now_s: float) -> None:
        """End the sweep. `reading` is `None` if it failed or was abandoned.

        The decision is audited before the tracker learns from the reading, or it would always look right.
        """
        assert self.sweep
        sweep, self.sweep = self.sweep, None
        self._schedule.hear_sweep(sweep, now_s)
        if not reading:
            return
        self._hear_finding(sweep.finding(self._current_auditor(), reading, self._decider.prediction))
        was_probed = any(agent.capabilities.sweeps_by_probing for agent in sweep.agents)
        count = len(reading.snrs_db) if was_probed and isinstance(reading, SweepReading) else self._beams
        self._tally.count_sweep(sweep.is_audit, count)
        if not sweep.is_void and self._is_of_this_link(reading):
            self._decider.hear_free_radios(reading, now_s)

    def _current_auditor(self) -> Auditor:
        """The auditor, updated with the tracker's noise estimate and the present agents' capabilities."""
        self._auditor.noise_db = self._decider.tracker.noise_db
        self._auditor.receive_locks = [
            a.end for a in self._agents.values() if a.capabilities.locks_receive_beam
        ]
        return self._auditor

    def _hear_finding(self, finding: AuditFinding | None) -> None:
        if not finding:
            return
        self.finding, before = finding, self.monitor.trust
        self._tally.count_audit(finding)
        self.monitor.hear_audit(finding.verdict)
        if self.monitor.trust is Trust.LOST and before is not Trust.LOST:
            message = "link %s falls back to sweeping: %s. If the room has changed, survey it again"
            log.warning(message, self._link, FALLBACK_CAUSE)
        elif before is Trust.LOST and self.monitor.trust is not Trust.LOST:
            log.info("link %s trusts its model again: its audits have recovered", self._link)

    def _sweep_if_due(self, now_s: float) -> Sweep | None:
        agents, is_audit = self._agents.values(), self._decider.best is not None
        if not (self.has_agents(now_s) and all(may_be_freed(agent, now_s) for agent in agents)):
            return None
        if not can_measure(agents):
            is_trusted = self.monitor.trust is Trust.TRUSTED
            is_confirmed = is_trusted and self._decider.probing.is_working(now_s)
            if is_audit and not (is_confirmed or self._is_in_shadow()):
                self._signal_audit.begin_if_due(agents, is_trusted, now_s)
            return None
        if now_s < (self._audit_at_s(now_s) if is_audit else self._schedule.decline_sweep_at_s(now_s)):
            return None
        return Sweep(agents, is_audit, now_s if self._is_steering else self._last_steered_s, now_s)

    def _audit_at_s(self, now_s: float) -> float:
        """When the next audit is due.

        Frames cannot tell a frozen camera from radios that stand still. If no probes or signals would show
        the difference either, audits come sooner.
        """
        is_probed = self._decider.probing.is_working(now_s)
        is_watched = is_probed or any(agent.signal_s > now_s - SILENT_S for agent in self._agents.values())
        may_be_frozen = not is_watched and now_s > self._decider.changed_s + FROZEN_S
        return self._schedule.audit_at_s(self.monitor, is_probed and not self._is_in_shadow(), may_be_frozen)

    def _active_control(self, now_s: float) -> pb.Control:
        """The control state of a link that has all its agents, as if it were not in shadow mode."""
        trust = Trust.TRUSTED if self._signal_audit.is_on_trial(now_s) else self.monitor.trust
        if trust is Trust.LOST:
            return pb.CONTROL_FALLBACK
        if any(agent.fault for agent in self._agents.values()):
            return pb.CONTROL_RADIO_FAULT
        if trust is Trust.DOUBTED:
            return pb.CONTROL_DOUBTED
        is_swept = self.sweep and (self.sweep.is_audit or self._decider.best)
        if is_swept or self._signal_audit.is_freeing(now_s):
            return pb.CONTROL_AUDITING
        return pb.CONTROL_RATE_LIMITED if self._is_rate_limited(now_s) else pb.CONTROL_STEERING

    def _is_in_shadow(self) -> bool:
        if self._settings.mode:
            return self._settings.mode == "shadow"
        return any(agent.capabilities.prefers_shadow for agent in self._agents.values())

    def _is_of_this_link(self, reading: Reading) -> bool:
        """Whether the reading names a beam for each end that steers, and for no other."""
        return [beam is not None for beam in reading.pair] == [end in self._codebook_ids for end in ENDS]

    def has_agents(self, now_s: float) -> bool:
        return all(
            end in self._agents and self._agents[end].is_ready(codebook_id, self._lease.lease_s, now_s)
            for end, codebook_id in self._codebook_ids.items()
        )

    def _is_rate_limited(self, now_s: float) -> bool:
        """Whether a radio would have to change its beam, and may not yet."""
        if not (best := self._decider.best):
            return False
        return any(
            agent.applied_beam != best.pair[ENDS.index(agent.end)] and not agent.may_lock(now_s)
            for agent in self._agents.values()
        )
