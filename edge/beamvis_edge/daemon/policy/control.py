"""Whether a link may be steered, from its agents' state and its audits; and when its radios are measured."""

import logging
import math
from collections.abc import Mapping

from beamvis.bundle.site import Site
from beamvis.codebook import sweep_cost
from beamvis.prediction import ENDS, End
from beamvis_edge.daemon.policy.agent_state import AgentState, can_measure
from beamvis_edge.daemon.policy.decider import Decider
from beamvis_edge.daemon.policy.frame_lease import FrameLease
from beamvis_edge.daemon.policy.readings import Reading
from beamvis_edge.daemon.policy.schedule import Schedule
from beamvis_edge.daemon.policy.sweep import Sweep, may_be_freed
from beamvis_edge.daemon.policy.tally import Tally
from beamvis_edge.daemon.policy.trust import Trust, TrustMonitor
from beamvis_edge.daemon.policy.verdict import Finding, Judge
from beamvis_edge.daemon.settings import LinkSettings
from beamvis_edge.v1 import beam_service_pb2 as pb

FALLBACK_CAUSE = "its radios keep finding better beams than its model"

log = logging.getLogger(__name__)


class Controller:
    def __init__(
        self,
        link: str,
        settings: LinkSettings,
        site: Site,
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
        self.monitor = TrustMonitor(settings.collapse_db)
        self._schedule = Schedule(settings.audit_interval_s)
        self.sweep: Sweep | None = None
        self.finding: Finding | None = None
        """Of the latest audit that had one."""
        self._is_steering = self._was_lost = False
        self._last_steered_s = -math.inf
        self.change_bundle(site)

    def change_bundle(self, site: Site) -> None:
        self._codebook_ids = {end: codebook.identity for end, codebook in site.codebooks.items()}
        self._beams = sweep_cost(site.codebooks)
        self._judge = Judge(site.codebooks, self._settings.max_loss_db)
        if self.sweep:
            self.sweep.is_void = True

    def control(self, now_s: float) -> pb.Control:
        """The first reason not to steer, or else `STEERING`. Call it whenever anything has changed."""
        self.monitor.hear_tracker(self._decider.is_overruled(now_s), now_s)
        self._log_fallback()
        has_beam = self._decider.best is not None
        if not self._has_agents(now_s):
            control = pb.CONTROL_WAITING_FOR_AGENTS
            self._tally.pass_time("waiting", now_s)
        elif self._is_in_shadow():
            control = pb.CONTROL_SHADOW
            would_steer = has_beam and self._active_control(now_s) == pb.CONTROL_STEERING
            self._tally.pass_time("shadowed" if would_steer else "free", now_s)
        else:
            control = self._active_control(now_s)
            are_locked = all(agent.applied_beam is not None for agent in self._agents.values())
            self._tally.pass_time("steered" if are_locked else "free", now_s)
        if self._is_steering:
            self._last_steered_s = now_s
        self._is_steering = has_beam and control == pb.CONTROL_STEERING
        return control

    def hear(self, agent: AgentState, now_s: float) -> None:
        """Call after each of its reports. Where probes watch over the link, a detour is no collapse."""
        is_watched = self._decider.probing.is_working(now_s)
        is_steered = self._is_steering and agent.applied_beam is not None
        if is_steered and not is_watched and agent.signal_db is not None:
            self.monitor.hear_signal(agent.end, agent.signal_db, now_s)

    def may_probe(self, now_s: float) -> bool:
        """Not during a sweep, nor while no beam could come of it."""
        is_measuring = self.sweep is not None and self.sweep.asked_s is not None
        return self._has_agents(now_s) and not is_measuring

    def advance_sweep(self, now_s: float) -> bool:
        """Call often. When it is true, have the radios measure, and give the result to `finish_sweep`."""
        self._schedule.hear_decision(self._decider.wants_sweep, now_s)
        sweep = self.sweep = self.sweep or self._sweep_if_due(now_s)
        if not sweep or sweep.asked_s is not None:
            return False
        same_agents = sweep.agents == list(self._agents.values()) and self._has_agents(now_s)
        is_wanted = sweep.is_audit or self._decider.wants_sweep
        if not (same_agents and is_wanted) or now_s > sweep.given_up_s:
            self.finish_sweep(None, now_s)
        elif sweep.radios_are_free(now_s) and not self._decider.is_probing(now_s):
            sweep.asked_s, sweep.prediction = now_s, self._decider.prediction
        return sweep.asked_s is not None

    def finish_sweep(self, reading: Reading | None, now_s: float) -> None:
        """The decision is judged before the tracker learns from the reading."""
        assert self.sweep
        sweep, self.sweep = self.sweep, None
        self._schedule.hear_sweep(sweep, now_s)
        finding = sweep.finding(self._judge, reading, self._decider.prediction) if reading else None
        if finding:
            self.finding = finding
            self._tally.count_audit(finding)
            self.monitor.hear_audit(finding.verdict, now_s)
        else:
            self.monitor.hear_nothing(now_s)
        if reading:
            self._tally.count_sweep(sweep.is_audit, self._beams)
        if reading and not sweep.is_void and self._is_of_this_link(reading):
            self._decider.hear_free_radios(reading, now_s)

    def _sweep_if_due(self, now_s: float) -> Sweep | None:
        decider, agents = self._decider, self._agents.values()
        is_audit = decider.best is not None
        if is_audit:
            is_confirmed = decider.probing.is_working(now_s) and not self._is_in_shadow()
            due_s = self._schedule.audit_at_s(self.monitor.trust, is_confirmed)
        else:
            due_s = self._schedule.decline_sweep_at_s(now_s)
        if now_s < due_s or not all(may_be_freed(agent, now_s) for agent in agents):
            return None
        if not (self._has_agents(now_s) and can_measure(agents)):
            self.monitor.hear_nothing(now_s)
            return None
        return Sweep(agents, is_audit, now_s if self._is_steering else self._last_steered_s, now_s)

    def _active_control(self, now_s: float) -> pb.Control:
        """For a link that has its agents, and is not in shadow mode."""
        if self.monitor.trust is Trust.LOST:
            return pb.CONTROL_FALLBACK
        if any(agent.fault for agent in self._agents.values()):
            return pb.CONTROL_RADIO_FAULT
        if self.monitor.trust is Trust.DOUBTED:
            return pb.CONTROL_DOUBTED
        if self.sweep and (self.sweep.is_audit or self._decider.best):
            return pb.CONTROL_AUDITING
        return pb.CONTROL_RATE_LIMITED if self._is_rate_limited(now_s) else pb.CONTROL_STEERING

    def _log_fallback(self) -> None:
        is_lost = self.monitor.trust is Trust.LOST
        if is_lost and not self._was_lost:
            log.warning(
                "link %s falls back to sweeping: %s. If the room has changed, survey it again",
                self._link,
                FALLBACK_CAUSE,
            )
        elif self._was_lost and not is_lost:
            log.info("link %s trusts its model again: its audits have recovered", self._link)
        self._was_lost = is_lost

    def _is_in_shadow(self) -> bool:
        if self._settings.mode:
            return self._settings.mode == "shadow"
        return any(agent.capabilities.prefers_shadow for agent in self._agents.values())

    def _is_of_this_link(self, reading: Reading) -> bool:
        """Whether it names a beam for each end that steers, and for no other."""
        return [beam is not None for beam in reading.pair] == [end in self._codebook_ids for end in ENDS]

    def _has_agents(self, now_s: float) -> bool:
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
