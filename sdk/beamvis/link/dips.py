"""How far a link's level has fallen below its usual one, from its readings alone.

It needs no camera and no map, so it still shows a fade when the tracker knows nothing else.
"""

import math
from collections import deque
from statistics import median

from beamvis.link.parameters import MOMENT_S

# A fall of this much is a fade. It is half the power, and three times the worst radio's noise.
FADED_DB = 3.0
USUAL_S = 0.3  # The usual level is the median of so long. Between two beams it can slope by 7 dB a second.
STALE_DB_PER_S = 3.0  # In a fade the usual level sinks at this rate, since the station may move meanwhile.
MOST_STALE_DB = 4.0  # It sinks no further, since a reflection may be little more below the direct path.
SLOW_DB, SLOW_S = 12.0, 4.0  # A slower fall is a fade too, once it is so far below the best of so long.
LASTING_S = 10.0  # Nobody takes so long to cross, so by then a fade is the link's new level.
DEEP_DB = 15.0  # A fade this deep never becomes the usual level, since it leaves little of the link.
RESUME_S = 0.3  # Once probes have stopped, a signal is given this much longer to come again.
SILENT_INTERVALS, LEAST_SILENT_S = 4, 0.3  # A link that misses so many readings, for so long, is down.
INTERVALS = 9  # The median of so many is the time between its readings.


class Dips:
    """Detects fades in the readings of one scale, against their running median."""

    def __init__(self) -> None:
        self._clear: deque[tuple[float, float]] = deque()
        """The times and the levels of its latest moments without a fade."""
        self._intervals_s: deque[float] = deque(maxlen=INTERVALS)
        self._level_db = self.heard_s = -math.inf
        """The best reading of the latest moment, and when that began."""

    def hear(self, level_db: float, now_s: float) -> None:
        """Minus infinity is a lost sample. Of the readings of one moment, the best counts."""
        if abs(now_s - self.heard_s) <= MOMENT_S:
            self._level_db = max(self._level_db, level_db)
            return
        if now_s < self.heard_s:
            return
        self._end_moment()
        if self._clear:
            self._intervals_s.append(now_s - self.heard_s)
        self._level_db, self.heard_s = level_db, now_s

    @property
    def is_heard(self) -> bool:
        """Whether it has a usual level."""
        return bool(self._clear)

    def is_silent(self, now_s: float) -> bool:
        """Whether the readings have stopped. Ask only if it `is_heard`."""
        return now_s - self.heard_s > max(SILENT_INTERVALS * median(self._intervals_s), LEAST_SILENT_S)

    def is_faded(self, now_s: float) -> bool:
        """Whether it is low or silent. One that was never heard is not, as it may have no signal to give."""
        return self.is_heard and (self.is_silent(now_s) or self._is_low())

    def _is_low(self) -> bool:
        clear_s, _ = self._clear[-1]
        usual_db = median(level_db for time_s, level_db in self._clear if time_s >= clear_s - USUAL_S)
        usual_db -= min(STALE_DB_PER_S * (self.heard_s - clear_s), MOST_STALE_DB)
        return self._level_db <= usual_db - FADED_DB or self._below_best_db() >= SLOW_DB

    def _below_best_db(self) -> float:
        return max(level_db for _, level_db in self._clear) - self._level_db

    def _end_moment(self) -> None:
        if self._level_db == -math.inf:
            return
        if self._clear and self._is_low():
            has_lasted = self.heard_s - self._clear[-1][0] >= LASTING_S
            if not has_lasted or self._below_best_db() >= DEEP_DB:
                return
        self._clear.append((self.heard_s, self._level_db))
        while self._clear[0][0] < self.heard_s - SLOW_S:
            self._clear.popleft()


class LinkDips:
    """A signal and a probe have different scales, so each is held against its own usual level."""

    def __init__(self) -> None:
        self.signals, self.probes = Dips(), Dips()

    def is_known(self, now_s: float) -> bool:
        """Whether a fade would show. Probes stop whenever the tracker has nothing to ask."""
        return self.signals.is_heard or (self.probes.is_heard and not self.probes.is_silent(now_s))

    def is_faded(self, now_s: float) -> bool:
        """Whether it has faded, on the scale heard last. No signal is read while the beams keep changing."""
        signals, probes = self.signals, self.probes
        if not probes.is_heard or signals.heard_s >= probes.heard_s:
            return signals.is_faded(now_s)
        if not probes.is_silent(now_s):
            return probes.is_faded(now_s)
        return probes.is_silent(now_s - RESUME_S) and signals.is_faded(now_s)
