"""Whether to trust a link's model: a state machine over audits, signals and a clock that it is given."""

import math
from collections import Counter, defaultdict, deque
from enum import Enum, auto
from itertools import takewhile

from beamvis_edge.daemon.policy.verdict import Verdict

WINDOW, MAX_BAD = 6, 4
"""The bound: a link falls back when more than `MAX_BAD` of its last `WINDOW` audits were bad."""
GOOD_TO_RETURN = 8
MAX_OVERRULED_S = 3.0
"""Or when its readings have overruled it for this long. Somebody who passes unseen takes under a second."""
MEMORY_S = 1.0
"""How far back a signal is compared."""


class Trust(Enum):
    TRUSTED = auto()
    DOUBTED = auto()
    """Do not steer until an audit is good."""
    LOST = auto()
    """Do not steer until `GOOD_TO_RETURN` audits in a row are good."""


class TrustMonitor:
    def __init__(self, collapse_db: float) -> None:
        self._collapse_db = collapse_db
        self.trust = Trust.TRUSTED
        self.events = Counter[str]()
        self._audits: deque[bool] = deque(maxlen=max(WINDOW, GOOD_TO_RETURN))
        self._signals: dict[str, deque[tuple[float, float]]] = defaultdict(lambda: deque(maxlen=256))
        self._doubted_s = -math.inf
        self._overruled_s = 0.0
        """A leaky bucket: it fills while the tracker is overruled, and drains as fast while it is not."""
        self._tracker_heard_s = math.inf

    @property
    def good_in_a_row(self) -> int:
        """Of the latest audits."""
        return sum(takewhile(bool, reversed(self._audits)))

    def hear_signal(self, end: str, signal_db: float, now_s: float) -> None:
        """A reading from a radio that is being steered."""
        recent = [db for time_s, db in self._signals[end] if time_s > now_s - MEMORY_S]
        self._signals[end].append((now_s, signal_db))
        if self.trust is Trust.TRUSTED and recent and signal_db <= max(recent) - self._collapse_db:
            self.events["collapse"] += 1
            self._doubt(now_s)

    def hear_tracker(self, is_overruled: bool, now_s: float) -> None:
        """Call often. Audits miss this, since such a tracker declines or goes by the readings."""
        elapsed_s = min(max(now_s - self._tracker_heard_s, 0), MEMORY_S)
        self._tracker_heard_s = now_s
        self._overruled_s = max(self._overruled_s + (elapsed_s if is_overruled else -elapsed_s), 0)
        if is_overruled and self._overruled_s >= MAX_OVERRULED_S:
            self._overruled_s = MAX_OVERRULED_S
            self._audits.clear()
            self._fall_back()

    def hear_audit(self, verdict: Verdict, now_s: float) -> None:
        good = verdict is Verdict.GOOD
        self.events["good_audit" if good else "bad_audit"] += 1
        if not (verdict is Verdict.NEIGHBOUR and self.trust is Trust.LOST):
            self._audits.append(good)
        if self.trust is Trust.LOST:
            if self.good_in_a_row >= GOOD_TO_RETURN:
                self.trust = Trust.TRUSTED
        elif list(self._audits)[-WINDOW:].count(False) > MAX_BAD:
            self._fall_back()
        elif good:
            self.trust = Trust.TRUSTED
        else:
            self._doubt(now_s)

    def hear_nothing(self, now_s: float) -> None:
        """An audit was due and could not be made. Without audits, trouble must be forgiven in time."""
        if self.trust is Trust.LOST and not self._audits and not self._overruled_s:
            self.trust = Trust.TRUSTED
        last_was_bad = self._audits and not self._audits[-1]
        if self.trust is Trust.DOUBTED and now_s >= self._doubted_s + MEMORY_S and not last_was_bad:
            self.trust = Trust.TRUSTED

    def _doubt(self, now_s: float) -> None:
        self.trust, self._doubted_s = Trust.DOUBTED, now_s
        self._signals.clear()

    def _fall_back(self) -> None:
        self.events["fallback"] += self.trust is not Trust.LOST
        self.trust = Trust.LOST
