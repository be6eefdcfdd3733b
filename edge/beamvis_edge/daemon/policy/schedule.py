"""When a link's radios are next to be freed and measured."""

import math
from collections import deque

from beamvis_edge.daemon.policy.sweep import Sweep
from beamvis_edge.daemon.policy.trust import Trust, TrustMonitor

USUAL_INTERVAL_S = 1.0
CONFIRMED_INTERVAL_S = 10.0  # While probes confirm each beam, audits only check the probes themselves.
AUDITED_SHARE = 0.04  # Audits may take this share of the time. That leaves 1% for the radios to lock again.
# A good model's misses last a few frames, so a run of rechecks this far apart outlasts them.
RECHECK_S = 0.15
RECOVERY_S = 0.5  # After a fall-back the radios are free anyway, so audits come this often.
DECLINED_AUDIT_S = 0.7  # A decline this long is no passer-by, so the cameras' own pair is audited.

DECLINED_SHARE = 0.25
LEAST_PAUSE_S, MOST_PAUSE_S = 0.05, 0.5
"""The limits of the pause between sweeps while the tracker declines.

Within them, the pause is `DECLINED_SHARE` of the decline so far. The end of a short fade is therefore soon
noticed, and a long one costs little. A tracker forgets a sweep after 1 s.
"""


class Schedule:
    def __init__(self, set_interval_s: float | None) -> None:
        self._set_interval_s = set_interval_s
        self._swept_s = self._audited_s = -math.inf
        self._freeing_s = 0.0
        self._measuring_s = deque([0.0], maxlen=3)
        """How long recent audits took. The least is used, so that one lost answer does not delay the next."""
        self._declined_since_s = math.inf

    def hear_decision(self, wants_sweep: bool, now_s: float) -> None:
        self._declined_since_s = min(self._declined_since_s, now_s) if wants_sweep else math.inf

    def hear_sweep(self, sweep: Sweep, now_s: float) -> None:
        """Note that a sweep has ended, with or without a reading."""
        self._swept_s = now_s
        if sweep.is_audit or sweep.cameras_candidates:
            self._audited_s = now_s
        if sweep.is_audit and sweep.asked_s is not None:
            self._measuring_s.append(now_s - sweep.asked_s)
            # A recheck finds the radios already free, so the estimate decays instead of falling to 0.
            self._freeing_s = max(sweep.freeing_s, self._freeing_s / 2)

    def audit_at_s(self, monitor: TrustMonitor, is_confirmed: bool, may_be_frozen: bool) -> float:
        """When the next audit is due. `is_confirmed` says that probes are confirming each beam.

        After a bad audit, or while the picture `may_be_frozen`, audits come soon whatever they cost.
        """
        if monitor.trust is Trust.DOUBTED:
            return self._audited_s + RECHECK_S
        cost_s = self._freeing_s + min(self._measuring_s)
        interval_s = max(CONFIRMED_INTERVAL_S if is_confirmed else USUAL_INTERVAL_S, cost_s / AUDITED_SHARE)
        if may_be_frozen:
            interval_s = USUAL_INTERVAL_S
        elif monitor.has_failed_lately:
            interval_s = min(interval_s, USUAL_INTERVAL_S * 2**monitor.good_in_a_row)
        interval_s = self._set_interval_s or interval_s
        return self._audited_s + (min(interval_s, RECOVERY_S) if monitor.trust is Trust.LOST else interval_s)

    def decline_sweep_at_s(self, now_s: float) -> float:
        """When the next sweep for a declining tracker is due; infinite if the tracker wants none."""
        if self._declined_since_s == math.inf:
            return math.inf
        pause_s = DECLINED_SHARE * (now_s - self._declined_since_s)
        return self._swept_s + min(max(pause_s, LEAST_PAUSE_S), MOST_PAUSE_S)

    def is_long_decline(self, now_s: float) -> bool:
        """Whether the tracker has declined for so long that the cameras' own pair is due for an audit."""
        return now_s >= max(self._declined_since_s + DECLINED_AUDIT_S, self._audited_s + RECOVERY_S)
