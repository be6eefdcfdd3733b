"""Load shedding: a daemon that cannot serve all its links in time serves fewer, and the rest sweep."""

import logging
import math
from collections.abc import Sequence
from statistics import median

REVIEW_S = 0.5  # The load is judged over this time, about ten frames.
LEAST_WAITS = 5  # A daemon with fewer readings in one review is not kept busy by them.
LATE_S = 0.02  # Three rounds of probes that each wait this long outlast a frame, and a detour comes late.
PROMPT_S = 0.004  # While readings wait for less, there is room for another link.
HOLD_S = 10.0  # After shedding, no link is let back for this long, since each try delays the others.
KEPT_SHARE = 0.7  # This share of the links is kept at each shedding, so that a large overload ends quickly.

OVERLOADED = "the daemon cannot keep up with all its links"
REMEDY = "Give some links a daemon of their own, or lower the cameras' frame rate."

log = logging.getLogger(__name__)


class Admission:
    """Chooses the links to serve, from how long readings wait in the queue.

    It follows additive increase and multiplicative decrease, as TCP does.
    """

    def __init__(self, links: Sequence[str]) -> None:
        """The first of `links` is always served, and the last is the first to be shed."""
        self._links = list(links)
        self._served = self._fewest = len(links)
        self._waits_s: list[float] = []
        self._is_late = False
        """Whether the last review found that readings had waited too long."""
        self._reviewed_s = self._shed_s = -math.inf

    def admits(self, link: str) -> bool:
        return link in self._links[: self._served]

    def hear_wait(self, wait_s: float, now_s: float) -> None:
        self._waits_s.append(wait_s)
        self.review(now_s)

    def review(self, now_s: float) -> None:
        """Shed or add links if a review is due. Call it with every frame, as there may be no readings."""
        if now_s < self._reviewed_s + REVIEW_S:
            return
        wait_s = median(self._waits_s) if len(self._waits_s) >= LEAST_WAITS else 0.0
        self._waits_s, self._reviewed_s = [], now_s
        was_late, self._is_late = self._is_late, wait_s > LATE_S
        # One late review is only a burst, as when every link seeks its station after a restart.
        if was_late and self._is_late:
            self._served, self._shed_s = max(round(KEPT_SHARE * self._served), 1), now_s
        elif wait_s < PROMPT_S and now_s > self._shed_s + HOLD_S:
            self._served = min(self._served + 1, len(self._links))
        if self._served == len(self._links):
            self._fewest = self._served
        elif self._served < self._fewest:
            self._fewest = self._served
            shed = ", ".join(self._links[self._served :])
            log.warning("not steering %s, since %s. %s", shed, OVERLOADED, REMEDY)
