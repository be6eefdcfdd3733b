"""Measuring a link's free radios: to audit the decision, or because the tracker has declined to make one."""

from collections.abc import Collection, Sequence

from beamvis.prediction import Candidate, Prediction
from beamvis_edge.daemon.policy.agent_state import AgentState, locks_of
from beamvis_edge.daemon.policy.readings import Reading
from beamvis_edge.daemon.policy.verdict import AuditFinding, Auditor

RELEASE_TIMEOUT_S = 1.0  # A sweep is abandoned if the radios are not free this long after they should be.
FIRST_SIGNAL_S = 0.5
"""A new agent gets this long to lock and read its signal, so that its first audit can be judged in dB."""


def may_be_freed(agent: AgentState, now_s: float) -> bool:
    """Whether the radio may be freed now. Its rate limit must let it lock again straight afterwards."""
    return now_s > agent.joined_s + FIRST_SIGNAL_S and (agent.applied_beam is None or agent.may_lock(now_s))


class Sweep:
    """A sweep in progress. It starts before the radios are freed, and notes their beams and signals then."""

    def __init__(
        self, agents: Collection[AgentState], is_audit: bool, last_steered_s: float, now_s: float
    ) -> None:
        self.agents = list(agents)
        self.is_audit = is_audit
        self._steered_pair = locks_of(agents)
        self._steered_db = {
            agent.end: agent.signal_db
            for agent in agents
            if agent.signal_db is not None and agent.applied_beam is not None
        }
        self._free_s = max(max(last_steered_s, agent.locked_s) + agent.release_s for agent in agents)
        self.given_up_s = max(self._free_s, now_s) + RELEASE_TIMEOUT_S
        self.freeing_s = max(self._free_s - now_s, 0)
        """How long the radios must stay free before they can measure."""
        self.asked_s: float | None = None
        """When the radios were asked to measure; `None` until then."""
        self.prediction: Prediction | None = None
        """The link's prediction when the radios were asked to measure."""
        self.cameras_candidates: Sequence[Sequence[Candidate]] = ()
        """After a long decline, the cameras' ranking for each station in view is audited instead."""
        self.is_void = False
        """Whether the reading must be ignored, because the bundle has changed meanwhile."""

    def radios_are_free(self, now_s: float) -> bool:
        return now_s >= self._free_s and all(agent.applied_beam is None for agent in self.agents)

    def finding(self, auditor: Auditor, reading: Reading, latest: Prediction | None) -> AuditFinding | None:
        """Judge the decisions from before and after the measurement, and return the better finding.

        The radios may have moved while they measured, so either decision may be the one that fits.
        """
        if self.is_void:
            return None
        decisions = [
            one.candidates for one in (self.prediction, latest) if self.is_audit and one and one.best
        ]
        findings = [
            auditor.finding(reading, one, self._steered_db if one[0].pair == self._steered_pair else {})
            for one in (*decisions, *self.cameras_candidates)
        ]
        return max(filter(None, findings), key=lambda finding: finding.verdict, default=None)
