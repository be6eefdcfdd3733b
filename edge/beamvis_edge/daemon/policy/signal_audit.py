"""Auditing radios that report only a signal, by comparing its level when free with its level when locked.

The comparison needs a lock, so even a link that is not trusted is locked briefly. That is called a trial.
"""

import math
from collections.abc import Collection

from beamvis.prediction import End
from beamvis_edge.daemon.policy.agent_state import AgentState
from beamvis_edge.daemon.policy.schedule import AUDITED_SHARE
from beamvis_edge.daemon.policy.signal import SILENT_S, Signal

READING_S = 0.1  # It takes about this long to hear a signal from both ends.


class SignalAudit:
    def __init__(self, set_interval_s: float | None) -> None:
        self._set_interval_s = set_interval_s
        self._free: Signal | None = None
        """The latest signal from free radios that have had time to find their own beams."""
        self._begun_s = self._freeing_until_s = self._trial_until_s = -math.inf

    def is_freeing(self, now_s: float) -> bool:
        return now_s < self._freeing_until_s

    def is_on_trial(self, now_s: float) -> bool:
        return now_s < self._trial_until_s

    def begin_if_due(self, agents: Collection[AgentState], is_trusted: bool, now_s: float) -> None:
        """Start an audit if one is due.

        The interval allows for the time that an audit costs. An untrusted link's radios are already free, so
        it pays only for the trial.
        """
        release_s = max(agent.release_s for agent in agents)
        interval_s = self._set_interval_s or (release_s * is_trusted + READING_S) / AUDITED_SHARE
        has_signal = any(agent.signal_s > now_s - SILENT_S for agent in agents)
        is_busy = self.is_freeing(now_s) or self.is_on_trial(now_s)
        if has_signal and not is_busy and now_s >= self._begun_s + interval_s:
            self._begun_s, self._freeing_until_s = now_s, now_s + release_s + SILENT_S

    def hear(self, signal: Signal, agents: Collection[AgentState], now_s: float) -> dict[End, float]:
        """Return each end's free level minus its locked level. It is empty but for a lock's first signal."""
        if signal.pair is None:
            if all(signal.taken_s >= agent.changed_s + agent.release_s for agent in agents):
                self._free = signal
                if self.is_freeing(now_s):
                    self._freeing_until_s, self._trial_until_s = -math.inf, now_s + SILENT_S
            return {}
        free, self._free, self._trial_until_s = self._free, None, -math.inf
        if not free or signal.taken_s > free.taken_s + SILENT_S:
            return {}
        return {
            end: free.by_end_db[end] - db for end, db in signal.by_end_db.items() if end in free.by_end_db
        }
