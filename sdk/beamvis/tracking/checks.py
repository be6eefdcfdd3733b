"""Looking for what the cameras cannot know of, though all seems well: a better path, or a wrong model."""

import math
from collections import deque

import cv2
import numpy as np

from beamvis.beam_grid import BeamGrid
from beamvis.vision.network import Floats

SCOUT_EVERY = 5  # moments. A new path lifts its whole row and column, so a few of them find it
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # its multiples spread evenly over the pairs, however many are taken
SURPRISE_DB = 4.0  # above the highest that the map has round that pair. A true map is not so far out

FIRST_AUDIT_S, AUDIT_S = 0.5, 5.0  # after the first reading; and after each sweep, or request for one
SILENT_AUDIT_S = 0.25  # for a radio with no signal, whose choices are all that can show a fade

SIGNAL_SAMPLES = 600  # half a minute's, which is far longer than a fade
HIGH_QUANTILE, FADE_DB = 0.95, 2.0  # the offset is the median of those that are within this of the high ones


class Scout:
    """Now and then, one probe of a pair that should be poor."""

    def __init__(self, grid: BeamGrid) -> None:
        self._grid = grid
        self._moments = 0

    def send(self) -> int | None:
        """Call it once for each moment."""
        self._moments += 1
        sent, since = divmod(self._moments, SCOUT_EVERY)
        return None if since else int(sent * GOLDEN_RATIO % 1 * len(self._grid.rows))

    def is_surprising(self, pair: int, reading_db: float, clear_db: Floats) -> bool:
        highest_db = cv2.dilate(self._grid.picture(clear_db), np.ones((3, 3), np.uint8))
        return bool(reading_db > highest_db[self._grid.rows[pair], self._grid.columns[pair]] + SURPRISE_DB)


class Audits:
    """When to ask for a sweep, for a tracker that has nothing else to hold its readings against."""

    def __init__(self) -> None:
        self._first_s = math.inf
        self._last_s: float | None = None
        self._asked_s = math.nan

    def hear_sweep(self, now_s: float) -> None:
        self._last_s, self._asked_s = now_s, math.nan

    def is_due(self, moment_s: float, period_s: float) -> bool:
        """It stays so for the whole of one moment."""
        self._first_s = min(self._first_s, moment_s)
        if moment_s >= (self._first_s + FIRST_AUDIT_S if self._last_s is None else self._last_s + period_s):
            self._last_s = self._asked_s = moment_s
        return moment_s == self._asked_s


class SignalScale:
    """From a stock radio's signal, in dBm say, to the survey's SNR."""

    def __init__(self) -> None:
        self._offsets_db: deque[float] = deque(maxlen=SIGNAL_SAMPLES)

    def learn(self, signal_db: float, best_db: float) -> None:
        """`best_db` is the most that the map expects. A fade or a poor beam makes the offset too low."""
        self._offsets_db.append(signal_db - best_db)

    def snr_db(self, signal_db: float) -> float | None:
        if not self._offsets_db:
            return None
        offsets_db = np.sort(self._offsets_db)
        high_db = offsets_db[round(HIGH_QUANTILE * (len(offsets_db) - 1))]
        unfaded_db = offsets_db[np.searchsorted(offsets_db, high_db - FADE_DB) :]
        return signal_db - float(unfaded_db[len(unfaded_db) // 2])
