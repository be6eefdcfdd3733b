"""When a link's radios are next to be freed and measured."""

import math
from collections import deque

from beamvis_edge.daemon.policy.sweep import Sweep
from beamvis_edge.daemon.policy.trust import Trust

USUAL_INTERVAL_S = 1.0
CONFIRMED_INTERVAL_S = 5.0  # while probes confirm each beam, an audit can only find a path that is new
AUDITED_SHARE = 0.04  # of the time. That leaves 1% for the radios to lock again
RECHECK_S = 0.15  # while in doubt. A true model's misses last a few frames, so a run of these outlasts them
RECOVERY_S = 0.5  # after a fall-back

DECLINED_SHARE = 0.25
LEAST_PAUSE_S, MOST_PAUSE_S = 0.05, 0.5
"""While the tracker declines, the pause between sweeps is that share of the time so far, within these.

So the end of a short fade is soon noticed, and a long one costs little. A tracker forgets a sweep after 1 s.
"""


class Schedule:
    def __init__(self, set_interval_s: float | None) -> None:
        self._set_interval_s = set_interval_s
        self._swept_s = self._audited_s = -math.inf
        self._freeing_s = 0.0
        self._measuring_s = deque([0.0], maxlen=3)
        """The quickest counts, so that one lost answer does not put the next audit off for minutes."""
        self._declined_since_s = math.inf

    def hear_decision(self, wants_sweep: bool, now_s: float) -> None:
        self._declined_since_s = min(self._declined_since_s, now_s) if wants_sweep else math.inf

    def hear_sweep(self, sweep: Sweep, now_s: float) -> None:
        """When it ends, with a result or without."""
        self._swept_s = now_s
        if not sweep.is_audit:
            return
        self._audited_s = now_s
        if sweep.asked_s is not None:
            self._measuring_s.append(now_s - sweep.asked_s)
            self._freeing_s = max(sweep.freeing_s, self._freeing_s / 2)  # a recheck finds the radios free

    def audit_at_s(self, trust: Trust, is_confirmed: bool) -> float:
        if trust is Trust.DOUBTED:
            return self._audited_s + RECHECK_S
        usual_s = CONFIRMED_INTERVAL_S if is_confirmed else USUAL_INTERVAL_S
        cost_s = self._freeing_s + min(self._measuring_s)
        interval_s = self._set_interval_s or max(usual_s, cost_s / AUDITED_SHARE)
        return self._audited_s + (min(interval_s, RECOVERY_S) if trust is Trust.LOST else interval_s)

    def decline_sweep_at_s(self, now_s: float) -> float:
        if self._declined_since_s == math.inf:
            return math.inf
        pause_s = DECLINED_SHARE * (now_s - self._declined_since_s)
        return self._swept_s + min(max(pause_s, LEAST_PAUSE_S), MOST_PAUSE_S)
