"""Telling a live frame from a repeated or a buffered one, by the camera's own timestamps."""

import math

# A frame that lags by this is late. It is more than a network's jitter, and less than a lease.
MAX_LAG_S = 0.1
CATCHING_UP_S = 0.005  # A frame that is this much quicker than any before is part of a backlog.
MAX_DRIFT = 0.001  # The camera's clock may drift from this machine's by this many seconds a second.


class Freshness:
    """Judges frames by their lag behind the quickest so far, which gives the two clocks' offset."""

    def __init__(self) -> None:
        self._stamp_s, self._arrival_s, self._offset_s = -math.inf, 0.0, math.inf
        self.is_late = False
        """Whether the last frame with a new timestamp had waited too long."""

    def admits(self, stamp_s: float, arrival_s: float) -> bool:
        """Whether to use a frame. `stamp_s` is on the camera's clock, and `arrival_s` on this machine's."""
        if stamp_s == self._stamp_s:
            return False
        if stamp_s < self._stamp_s:  # The clock was set back, as FFmpeg often does just after opening.
            self._offset_s = math.inf
        quickest = self._offset_s + MAX_DRIFT * (arrival_s - self._arrival_s)
        offset = arrival_s - stamp_s
        self._stamp_s, self._arrival_s = stamp_s, arrival_s
        self._offset_s = min(offset, quickest)
        lag_s = offset - quickest
        self.is_late = lag_s >= MAX_LAG_S
        return lag_s > -CATCHING_UP_S and not self.is_late
