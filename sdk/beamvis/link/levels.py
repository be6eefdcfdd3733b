"""From the levels that a radio reports to readings that a filter can weigh: their scale, noise and floor."""

import math
from collections import deque
from collections.abc import Mapping
from statistics import median

from beamvis.link import parameters as p
from beamvis.link.channel import READING, accuracy_of
from beamvis.link.filter import Reading
from beamvis.selector import Selector

MEDIAN_DIFFERENCE = 0.954  # Two normal readings differ by a median of so many standard deviations.


class ReadingScale:
    def __init__(self, selector: Selector) -> None:
        site, surveyed_db = selector.site, accuracy_of(selector).noise_db
        self._lowest_db = site.paths.lowest_reading_db if site.paths else None
        self._has_snr = site.has_snr
        self._zeros_db = {READING: 0.0} if site.has_snr else {}
        """For each scale: what is taken from its levels, to bring them near to the map's."""
        self._least_noise_db = max(surveyed_db, p.LEAST_NOISE_DB)
        self._assume_noise(self._least_noise_db if surveyed_db else p.UNKNOWN_NOISE_DB)
        self._last: tuple[object, float, float] = None, 0.0, -math.inf

    def readings(
        self,
        levels_db: Mapping[int, float],
        scale: int,
        usual_db: float | None,
        in_use: int | None,
        now_s: float,
    ) -> list[Reading]:
        """The levels on the map's scale, strongest first; none until the cameras have given a `usual_db`."""
        pairs = sorted(levels_db, key=levels_db.__getitem__, reverse=True)
        heard_db = [levels_db[pair] for pair in pairs if levels_db[pair] > -math.inf]
        if usual_db is None or not (heard_db or scale in self._zeros_db):
            return []
        if scale not in self._zeros_db:
            self._zeros_db[scale] = heard_db[0] - usual_db
            if self._has_snr:  # A survey's sweeps do not show the noise of a signal.
                self._assume_noise(max(self.noise_db, p.UNKNOWN_NOISE_DB))
        if in_use is not None and in_use in levels_db:
            self._measure_noise((in_use, scale), levels_db[in_use], now_s)

        zero_db = self._zeros_db[scale]
        floor_db = min([self.floor_db(usual_db), *(level_db - zero_db for level_db in heard_db[-1:])])
        return [
            Reading(
                pair,
                max(levels_db[pair] - zero_db, floor_db),
                levels_db[pair] == -math.inf,
                scale,
                self.noise_db,
            )
            for pair in pairs
        ]

    def floor_db(self, usual_db: float) -> float:
        """The level below which the radio loses a sample."""
        return usual_db - p.LOST_BELOW_DB if self._lowest_db is None else self._lowest_db

    def _assume_noise(self, noise_db: float) -> None:
        """Set the noise, with a prior weight that a few readings can overcome."""
        self.noise_db = noise_db
        first_db = [MEDIAN_DIFFERENCE * noise_db] * (p.NOISE_SAMPLES // 8)
        self._differences_db = deque(first_db, maxlen=p.NOISE_SAMPLES)

    def _measure_noise(self, source: object, level_db: float, now_s: float) -> None:
        """Estimate the noise from the median difference of successive readings, which fades hardly move."""
        last_source, last_db, last_s = self._last
        self._last = source, level_db, now_s
        if (
            source == last_source
            and 0 < now_s - last_s <= p.SUCCESSIVE_S
            and math.isfinite(level_db - last_db)
        ):
            self._differences_db.append(abs(level_db - last_db))
            self.noise_db = max(median(self._differences_db) / MEDIAN_DIFFERENCE, self._least_noise_db)
