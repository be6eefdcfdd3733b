"""Whether a link may be steered, from its agents' state and its audits."""

import logging
import math
from collections.abc import Mapping

from beamvis.bundle.site import Site
from beamvis.prediction import ENDS, End
from beamvis_edge.daemon.policy.agent_state import AgentState, can_measure
from beamvis_edge.daemon.policy.audit import Audit, may_be_freed
from beamvis_edge.daemon.policy.decider import Decider
from beamvis_edge.daemon.policy.readings import Reading
from beamvis_edge.daemon.policy.trust import MAX_BAD, WINDOW, Trust, TrustMonitor
from beamvis_edge.daemon.policy.verdict import Judge, Verdict
from beamvis_edge.daemon.settings import LinkSettings
from beamvis_edge.v1 import beam_service_pb2 as pb

log = logging.getLogger(__name__)


class Controller:
    def __init__(
        self,
        link: str,
        settings: LinkSettings,
        site: Site,
        decider: Decider,
        agents: Mapping[End, AgentState],
    ) -> None:
        """`decider` and `agents` are kept up to date by the caller."""
        self._link = link
        self._settings = settings
        self._decider = decider
        self._agents = agents
        self.monitor = TrustMonitor(settings.audit_interval_s, settings.collapse_db)
        self.audit: Audit | None = None
        self._control: pb.Control = pb.CONTROL_WAITING_FOR_AGENTS
        self._last_steered_s = -math.inf
        self.change_bundle(site)

    def change_bundle(self, site: Site) -> None:
        self._codebook_ids = {end: codebook.identity for end, codebook in site.codebooks.items()}
        self._judge = Judge(site.codebooks, self._settings.max_loss_db)
        if self.audit:
            self.audit.is_void = True

    def control(self, now_s: float) -> pb.Control:
        """The first reason not to steer, or else `STEERING`. Call it whenever anything has changed."""
        agents, trust = self._agents.values(), self.monitor.trust
        prefers_shadow = any(agent.capabilities.prefers_shadow for agent in agents)
        mode = self._settings.mode or ("shadow" if prefers_shadow else "active")
        reasons = (
            (pb.CONTROL_WAITING_FOR_AGENTS, not self._has_agents(now_s)),
            (pb.CONTROL_SHADOW, mode == "shadow"),
            (pb.CONTROL_FALLBACK, trust is Trust.LOST),
            (pb.CONTROL_RADIO_FAULT, any(agent.fault for agent in agents)),
            (pb.CONTROL_DOUBTED, trust is Trust.DOUBTED),
            (pb.CONTROL_AUDITING, self.audit is not None),
            (pb.CONTROL_RATE_LIMITED, self._is_rate_limited(now_s)),
        )
        if self._control == pb.CONTROL_STEERING:
            self._last_steered_s = now_s
        self._control = next((control for control, applies in reasons if applies), pb.CONTROL_STEERING)
        return self._control

    def hear(self, agent: AgentState, now_s: float) -> None:
        """Call after each of its reports."""
        if agent.signal_db is not None and self._control == pb.CONTROL_STEERING:
            self.monitor.hear_signal(agent.end, agent.signal_db, now_s)

    def advance_audit(self, now_s: float) -> bool:
        """Call often. When it is true, have the radios measure, and give the result to `finish_audit`."""
        if not self.audit:
            self._begin_audit_if_due(now_s)
        if not self.audit:
            return False
        same_agents = self.audit.agents == list(self._agents.values()) and self._has_agents(now_s)
        if same_agents and self.audit.radios_are_free(now_s):
            self.audit.prediction = self._decider.prediction
            return True
        if not same_agents or now_s > self.audit.given_up_s:
            self.finish_audit(None, now_s)
        return False

    def finish_audit(self, reading: Reading | None, now_s: float) -> None:
        assert self.audit
        verdict = self.audit.verdict(self._judge, reading, self._decider.prediction) if reading else None
        self.audit = None
        if verdict:
            self._hear_verdict(verdict, now_s)
        else:
            self.monitor.hear_nothing(now_s)

    def _begin_audit_if_due(self, now_s: float) -> None:
        agents = self._agents.values()
        if now_s < self.monitor.audit_at_s or not all(may_be_freed(agent, now_s) for agent in agents):
            return
        if self._decider.best and self._has_agents(now_s) and can_measure(agents):
            last_steered_s = now_s if self._control == pb.CONTROL_STEERING else self._last_steered_s
            self.audit = Audit(agents, last_steered_s, now_s)
        else:
            self.monitor.hear_nothing(now_s)

    def _hear_verdict(self, verdict: Verdict, now_s: float) -> None:
        was_lost = self.monitor.trust is Trust.LOST
        self.monitor.hear_audit(verdict, now_s)
        is_lost = self.monitor.trust is Trust.LOST
        if is_lost and not was_lost:
            log.warning(
                "link %s falls back to sweeping: over %d of its last %d audits found a better beam. "
                "If the room has changed, survey it again",
                *(self._link, MAX_BAD, WINDOW),
            )
        elif was_lost and not is_lost:
            log.info("link %s trusts its model again: its audits have recovered", self._link)

    def _has_agents(self, now_s: float) -> bool:
        return all(
            end in self._agents and self._agents[end].is_ready(codebook_id, self._decider.lease_s, now_s)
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
