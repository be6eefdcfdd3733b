"""When to lock a radio and when to release it, as a function of decisions, results and a clock."""

import math
from dataclasses import dataclass

RETRY_S = 1.0
"""After a failure to steer, the radio is left to itself for this long."""
RELEASE_RETRY_S = 0.2


@dataclass
class Hold:
    """Steering and releasing may overlap, since a call to the radio may block for longer than a lease.

    Whenever the radio may be locked, `release_at_s` is no later than the end of that beam's own lease. A
    lease for another beam does not extend it, so a radio that is slow to move is released instead.
    """

    min_interval_s: float = 0.0
    allowed_s: float = -math.inf
    """When the radio may next be steered."""
    wanted: int | None = None
    expiry_s: float = -math.inf
    applied: int | None = None
    """The beam to which the radio is known to be locked."""
    release_at_s: float = -math.inf
    """Due at the start, since an earlier agent may have left a lock."""
    steering: int | None = None
    releasing: bool = False
    _overtaken: bool = False
    """A release began during the present call to steer, so the radio's state will be unknown."""
    _error: str = ""
    _retry_s: float = -math.inf
    _unsure_s: float = -math.inf
    """Until when a call to steer that failed, as by a time-out, may yet take effect."""

    def want(self, beam: int | None, expiry_s: float) -> None:
        """A decision has come; `None` or a past expiry ends the lease."""
        self.wanted, self.expiry_s = beam, expiry_s if beam is not None else -math.inf
        possible = {self.applied, None if self._overtaken else self.steering} - {None}
        if possible == {beam}:
            self.release_at_s = self.expiry_s
        elif possible:
            self.release_at_s = min(self.release_at_s, self.expiry_s)

    def steer_at_s(self, now_s: float) -> float:
        """When to call `begin_steer`; never, if there is nothing to do."""
        idle = self.steering is None and not self.releasing
        settled = self.release_at_s == math.inf or (self.applied is not None and now_s < self.release_at_s)
        due = max(now_s, self._retry_s, self.allowed_s)
        return due if idle and settled and self.wanted != self.applied and due < self.expiry_s else math.inf

    def begin_steer(self, now_s: float) -> int:
        assert self.wanted is not None
        self.steering, self._overtaken, self.allowed_s = self.wanted, False, now_s + self.min_interval_s
        self.release_at_s = min(self.release_at_s, self.expiry_s)
        return self.steering

    def end_steer(self, error: str, now_s: float) -> None:
        beam, self.steering = self.steering, None
        if error:
            self._error, self._retry_s, self._unsure_s = error, now_s + RETRY_S, now_s + RETRY_S
        if error or self._overtaken:
            self.applied, self.release_at_s = None, -math.inf
        else:
            self.applied = beam
            self.want(self.wanted, self.expiry_s)

    def begin_release(self) -> None:
        self.releasing, self._overtaken = True, True
        self.applied, self.release_at_s = None, math.inf

    def end_release(self, error: str, now_s: float) -> None:
        self.releasing = False
        if error:
            self._error, self._retry_s = error, now_s + RETRY_S
            self.release_at_s = min(self.release_at_s, now_s + RELEASE_RETRY_S)
        elif self._unsure_s > -math.inf:
            self.release_at_s, self._unsure_s = min(self.release_at_s, self._unsure_s), -math.inf

    def fault(self, now_s: float) -> str:
        if self.steering is not None and self._overtaken:
            return "steering has outlasted its lease"
        return self._error if now_s < self._retry_s else ""

    @property
    def is_free(self) -> bool:
        return self.release_at_s == math.inf and self.steering is None and not self.releasing
