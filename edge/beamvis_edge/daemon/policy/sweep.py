"""Measuring a link's free radios: to audit the decision, or because the tracker has declined to make one."""

from collections.abc import Collection, Sequence

from beamvis.prediction import Candidate, Prediction
from beamvis_edge.daemon.policy.agent_state import AgentState, locks_of
from beamvis_edge.daemon.policy.readings import Reading
from beamvis_edge.daemon.policy.verdict import AuditFinding, Auditor

RELEASE_TIMEOUT_S = 1.0  # beyond the radios' own release time
FIRST_SIGNAL_S = 0.5
"""A new agent's time to lock and read its signal, so that its first audit can be judged in dB."""


def may_be_freed(agent: AgentState, now_s: float) -> bool:
    """A radio that is freed must be allowed to lock again at once."""
    return now_s > agent.joined_s + FIRST_SIGNAL_S and (agent.applied_beam is None or agent.may_lock(now_s))


class Sweep:
    """One in progress. It is made while the radios may still be steered, and notes what they had."""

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
        """For how long it must leave them unsteered before they can measure."""
        self.asked_s: float | None = None
        """When they were asked to."""
        self.prediction: Prediction | None = None
        """The link's, at that time."""
        self.cameras_candidates: Sequence[Sequence[Candidate]] = ()
        """What is audited in place of a decision, for each station in view, after a long decline."""
        self.is_void = False
        """As when the bundle has changed meanwhile."""

    def radios_are_free(self, now_s: float) -> bool:
        return now_s >= self._free_s and all(agent.applied_beam is None for agent in self.agents)

    def finding(self, judge: Auditor, reading: Reading, latest: Prediction | None) -> AuditFinding | None:
        """The radios may have moved while they measured, so the kinder of two decisions' verdicts counts."""
        if self.is_void:
            return None
        decisions = [
            one.candidates for one in (self.prediction, latest) if self.is_audit and one and one.best
        ]
        findings = [
            judge.finding(reading, one, self._steered_db if one[0].pair == self._steered_pair else {})
            for one in (*decisions, *self.cameras_candidates)
        ]
        return max(filter(None, findings), key=lambda finding: finding.verdict, default=None)
