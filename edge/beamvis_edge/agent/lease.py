"""When to lock a radio and when to release it, as a function of decisions, results and a clock."""

import math
from dataclasses import dataclass

RETRY_S = 1.0
"""After a failure to steer, the radio is left to itself for this long."""
RELEASE_RETRY_S = 0.2
LATE_LOCK_S, LATE_LOCK_CHECK_S = 60.0, 2.0
"""A call to steer that timed out may yet take effect. For this long, the radio is released this often."""


@dataclass
class Lease:
    """A radio's lease, as a state machine. Its times are seconds on the caller's clock.

    Steering and releasing may overlap, since a call to the radio may block for longer than a lease. Whenever
    the radio may be locked, `release_at_s` is no later than the end of that beam's own lease. A lease for
    another beam does not extend it, so a radio that is slow to move is released instead.
    """

    min_interval_s: float = 0.0
    failures_are_final: bool = False
    """Whether a call to steer that failed is known to have had no effect, and says nothing of other beams."""
    allowed_s: float = -math.inf
    """When the radio may next be steered."""
    wanted: int | None = None
    """The beam that the daemon has leased, until `expiry_s`."""
    expiry_s: float = -math.inf
    applied: int | None = None
    """The beam to which the radio is known to be locked."""
    release_at_s: float = -math.inf
    """When the radio must be released. It starts overdue, since an earlier agent may have left a lock."""
    steering: int | None = None
    """The beam of a call to steer that has not returned."""
    releasing: bool = False
    failed_s: float = -math.inf
    """When a call to steer last failed."""
    release_failed: bool = False
    """Whether the last release to end was a failure."""
    _check_at_s: float = math.inf
    """When to release in case that failed call has since taken effect, whatever the lease says."""
    _overtaken: bool = False
    """Whether a release began during the present call to steer, which leaves the radio's state unknown."""
    _error: str = ""
    _retry_s: float = -math.inf
    _refused: int | None = None
    """The beam of the last call to steer whose failure was final."""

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
        is_another = self._refused not in (None, self.wanted)
        due = max(now_s, -math.inf if is_another else self._retry_s, self.allowed_s)
        return due if idle and settled and self.wanted != self.applied and due < self.expiry_s else math.inf

    def begin_steer(self, now_s: float) -> int:
        assert self.wanted is not None
        self.steering, self._overtaken, self.allowed_s = self.wanted, False, now_s + self.min_interval_s
        self.release_at_s = min(self.release_at_s, self.expiry_s)
        return self.steering

    def end_steer(self, error: str, now_s: float) -> None:
        beam, self.steering = self.steering, None
        if error:
            self._error, self._retry_s = error, now_s + RETRY_S
            if self.failures_are_final:
                self._refused = beam
            else:
                self.failed_s = now_s
        if error or self._overtaken:
            self.lose_track()
        else:
            self.applied = beam
            self.want(self.wanted, self.expiry_s)

    def lose_lock(self, error: str, now_s: float) -> None:
        """A reading has shown that the lock, if there is one, no longer holds or has become harmful."""
        if self.applied is not None:
            self._error, self._retry_s = error, now_s + RETRY_S
            self.lose_track()

    def lose_track(self) -> None:
        """The radio's state is unknown, so it is released before anything else."""
        self.applied, self.release_at_s, self._overtaken = None, -math.inf, True

    @property
    def next_release_s(self) -> float:
        """When to call `begin_release`."""
        return min(self.release_at_s, self._check_at_s)

    def begin_release(self) -> None:
        self.releasing, self._overtaken = True, True
        self.applied, self.release_at_s, self._check_at_s = None, math.inf, math.inf

    def end_release(self, error: str, now_s: float) -> None:
        self.releasing, self.release_failed = False, bool(error)
        if error:
            self._error, self._retry_s = error, now_s + RETRY_S
            self.release_at_s = min(self.release_at_s, now_s + RELEASE_RETRY_S)
        elif self.may_lock_late(now_s):
            self._check_at_s = now_s + LATE_LOCK_CHECK_S

    def may_lock_late(self, now_s: float) -> bool:
        return self.steering is not None or now_s < self.failed_s + LATE_LOCK_S

    def fault(self, now_s: float) -> str:
        if self.steering is not None and self._overtaken:
            return "steering has outlasted its lease"
        return self._error if now_s < self._retry_s or self.release_failed else ""

    @property
    def free_by_s(self) -> float:
        """When the radio should have been released: long ago while a release is unfinished, or never."""
        return -math.inf if self.releasing or self.release_failed else self.next_release_s

    @property
    def is_free(self) -> bool:
        return self.release_at_s == math.inf and self.steering is None and not self.releasing
