"""Whether a link's radio answers probes, how promptly, and whether its answers depend on the beams at all."""

import logging
import math
from collections import deque
from collections.abc import Collection

from beamvis.prediction import Pair
from beamvis_edge.daemon.policy.readings import ProbeReading

PROMPT_S = 0.02  # A radio is prompt if one of its recent rounds was this quick. Others may have queued.
ROUNDS = 8  # This many recent rounds decide whether a radio is prompt, or ignores its beams.
PATIENCE_S = 0.05  # A prompt radio's answer is awaited for this long. A walking radio moves 7 cm meanwhile.
STALE_S = 0.25  # A reading this old says nothing of the present: a fade comes and goes in twice the time.
RETRY_S = 1.0  # A round that failed, or was never answered, is followed by another after this long.
CHECK_S = 1.0  # If no round has shown two beams to differ for this long, the map's worst pair is probed too.
FLAT_DB = 6.0  # Noise never parts two readings by so much, while the best and the worst beam differ by more.

log = logging.getLogger(__name__)


class Probing:
    """The state of one radio's probes. Only one round, a set of pairs to measure, is open at a time."""

    def __init__(self, link: str) -> None:
        self._link = link
        self.asked: tuple[Pair, ...] = ()
        """The pairs of the open round; empty if no answer is awaited."""
        self._asked_s = self._answered_s = self._retry_s = self._differed_s = -math.inf
        self._took_s: deque[float] = deque(maxlen=ROUNDS)
        """How long each recent round took. A late or useless round clears it."""
        self._least_spread_db = 0.0
        """The least spread of levels that the open round must show, if it is a check; else 0."""
        self._flat_rounds = 0

    def may_ask(self, now_s: float) -> bool:
        return now_s >= self._retry_s

    def needs_check(self, now_s: float) -> bool:
        """Whether it is time to check that the radio's readings depend on the beams."""
        return now_s > self._differed_s + CHECK_S

    def ask(self, pairs: tuple[Pair, ...], now_s: float, contrast_db: float = 0.0) -> None:
        """Open a round. For a check, `contrast_db` is the expected gap between its best and worst pairs."""
        self.asked, self._asked_s, self._retry_s = pairs, now_s, now_s + RETRY_S
        self._least_spread_db = min(contrast_db / 2, FLAT_DB)

    def forget_round(self) -> None:
        """Abandon the open round. Its answer will be ignored, and another may be asked at once."""
        self.asked, self._retry_s = (), -math.inf

    def hear(self, reading: ProbeReading, now_s: float) -> dict[Pair, float | None]:
        """Close the round, and return its SNRs. They are empty if it failed, or was stale or flat."""
        snrs_db = {pair: reading.snrs_db[pair] for pair in self.asked if pair in reading.snrs_db}
        self.asked = ()
        is_fresh = max(reading.took_s, now_s - reading.taken_s) <= STALE_S
        is_useful = bool(snrs_db) and is_fresh and not self._check_flatness(snrs_db.values(), now_s)
        if is_useful and reading.took_s <= PATIENCE_S:
            self._took_s.append(reading.took_s)
        else:
            self._took_s.clear()
        self._answered_s = now_s if is_useful else -math.inf
        self._retry_s = now_s if is_useful else now_s + RETRY_S
        return snrs_db if is_useful else {}

    @property
    def is_prompt(self) -> bool:
        """Whether the next round can be counted on to come back in time."""
        return not self.asked and min(self._took_s, default=math.inf) <= PROMPT_S

    def is_working(self, now_s: float) -> bool:
        """Whether probes are being answered usefully, so that the link's signal is not needed."""
        is_overdue = bool(self.asked) and now_s > self._asked_s + STALE_S
        return now_s <= self._answered_s + RETRY_S and not is_overdue

    @property
    def is_flat(self) -> bool:
        """Whether the last check gave one level for every pair, as from a driver that ignores the beams."""
        return self._flat_rounds > 0

    def _check_flatness(self, levels_db: Collection[float | None], now_s: float) -> bool:
        """Update `is_flat` from one round's levels, in which `None` is a lost sample, and return it."""
        heard_db = [level_db for level_db in levels_db if level_db is not None]
        if not heard_db:
            return self.is_flat
        spread_db = max(heard_db) - min(heard_db) if len(heard_db) == len(levels_db) else math.inf
        if spread_db >= (self._least_spread_db or FLAT_DB):
            self._differed_s, self._flat_rounds = now_s, 0
        elif self._least_spread_db:
            self._flat_rounds += 1
            if self._flat_rounds == ROUNDS:  # A blockage flattens a few checks, but not this many.
                log.warning(
                    "link %s does without probes, since they give one level for any beams", self._link
                )
        return self.is_flat
