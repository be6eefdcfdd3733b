"""Whether to trust a link's model: a state machine whose only input is the audits' verdicts."""

from collections import Counter, deque
from enum import Enum, auto
from itertools import takewhile

from beamvis_edge.daemon.policy.verdict import AuditVerdict

WINDOW, MAX_BAD = 6, 4
"""A link falls back when more than `MAX_BAD` of its last `WINDOW` audits were bad."""
GOOD_TO_RETURN = 8


class Trust(Enum):
    TRUSTED = auto()
    DOUBTED = auto()
    """Do not steer until an audit is good."""
    LOST = auto()
    """Do not steer until `GOOD_TO_RETURN` audits in a row are good."""


class TrustMonitor:
    def __init__(self) -> None:
        self.trust = Trust.TRUSTED
        self.events = Counter[str]()
        self._audits: deque[bool] = deque(maxlen=max(WINDOW, GOOD_TO_RETURN))

    @property
    def good_in_a_row(self) -> int:
        """How many of the latest audits were good."""
        return sum(takewhile(bool, reversed(self._audits)))

    @property
    def has_failed_lately(self) -> bool:
        return not all(self._audits)

    def hear_audit(self, verdict: AuditVerdict) -> None:
        is_good = verdict is AuditVerdict.GOOD
        self.events["good_audit" if is_good else "bad_audit"] += 1
        if not (verdict is AuditVerdict.NEIGHBOUR and self.trust is Trust.LOST):
            self._audits.append(is_good)
        if self.trust is Trust.LOST:
            if self.good_in_a_row >= GOOD_TO_RETURN:
                self.trust = Trust.TRUSTED
        elif list(self._audits)[-WINDOW:].count(False) > MAX_BAD:
            self.events["fallback"] += 1
            self.trust = Trust.LOST
        else:
            self.trust = Trust.TRUSTED if is_good else Trust.DOUBTED
