"""Whether to trust a link's model: a state machine over audits, signals and a clock that it is given."""

import math
from collections import Counter, defaultdict, deque
from enum import Enum, auto

from beamvis_edge.daemon.policy.verdict import Verdict

WINDOW, MAX_BAD = 6, 4
"""The bound: a link falls back when more than `MAX_BAD` of its last `WINDOW` audits were bad."""
GOOD_TO_RETURN = 8
RECHECK_S = 0.15
"""Between audits while in doubt. A true model's misses last a few frames, so a run of these outlasts them."""
RECOVERY_S = 0.5
"""Between audits after a fall-back."""
MEMORY_S = 1.0
"""How far back a signal is compared."""


class Trust(Enum):
    TRUSTED = auto()
    DOUBTED = auto()
    """Do not steer until an audit is good."""
    LOST = auto()
    """Do not steer until `GOOD_TO_RETURN` audits in a row are good."""


class TrustMonitor:
    def __init__(self, interval_s: float, collapse_db: float) -> None:
        self._interval_s = interval_s
        self._collapse_db = collapse_db
        self.trust = Trust.TRUSTED
        self.audit_at_s = -math.inf
        self.events = Counter[str]()
        self._audits: deque[bool] = deque(maxlen=max(WINDOW, GOOD_TO_RETURN))
        self._signals: dict[str, deque[tuple[float, float]]] = defaultdict(lambda: deque(maxlen=256))
        self._doubted_s = -math.inf

    def hear_signal(self, end: str, signal_db: float, now_s: float) -> None:
        """A reading from a radio that is being steered."""
        recent = [db for time_s, db in self._signals[end] if time_s > now_s - MEMORY_S]
        self._signals[end].append((now_s, signal_db))
        if self.trust is Trust.TRUSTED and recent and signal_db <= max(recent) - self._collapse_db:
            self.events["collapse"] += 1
            self._doubt(now_s)
            self.audit_at_s = now_s

    def hear_audit(self, verdict: Verdict, now_s: float) -> None:
        good = verdict is Verdict.GOOD
        self.events["good_audit" if good else "bad_audit"] += 1
        if not (verdict is Verdict.NEIGHBOUR and self.trust is Trust.LOST):
            self._audits.append(good)
        audits = list(self._audits)
        if self.trust is Trust.LOST:
            if audits[-GOOD_TO_RETURN:] == [True] * GOOD_TO_RETURN:
                self.trust = Trust.TRUSTED
        elif audits[-WINDOW:].count(False) > MAX_BAD:
            self.events["fallback"] += 1
            self.trust = Trust.LOST
        elif good:
            self.trust = Trust.TRUSTED
        else:
            self._doubt(now_s)
        self._schedule(now_s)

    def hear_nothing(self, now_s: float) -> None:
        """An audit was due and could not be made. Without audits, a collapse must be forgiven in time."""
        last_was_bad = self._audits and not self._audits[-1]
        if self.trust is Trust.DOUBTED and now_s >= self._doubted_s + MEMORY_S and not last_was_bad:
            self.trust = Trust.TRUSTED
        self._schedule(now_s)

    def _doubt(self, now_s: float) -> None:
        self.trust, self._doubted_s = Trust.DOUBTED, now_s
        self._signals.clear()

    def _schedule(self, now_s: float) -> None:
        pause = {
            Trust.TRUSTED: self._interval_s,
            Trust.DOUBTED: RECHECK_S,
            Trust.LOST: min(RECOVERY_S, self._interval_s),
        }
        self.audit_at_s = now_s + pause[self.trust]
