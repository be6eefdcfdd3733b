"""Whether a link's radio answers probes, and how promptly. It is asked one round at a time."""

import math
from collections import deque

from beamvis.prediction import Pair

PROMPT_S = 0.02  # for the quickest of its last few rounds. The others may have queued behind other links'
ROUNDS = 8
PATIENCE_S = 0.05  # for a prompt radio's answer. A walking radio moves 7 cm meanwhile
STALE_S = 0.25  # a reading this old says nothing of the present: a fade comes and goes in twice the time
RETRY_S = 1.0  # after a round that failed, or was never answered


class Probing:
    def __init__(self) -> None:
        self.asked: tuple[Pair, ...] = ()
        """The round that awaits its answer."""
        self._asked_s = -math.inf
        self._answered_s = -math.inf
        self._retry_s = -math.inf
        self._took_s: deque[float] = deque(maxlen=ROUNDS)
        """Of the rounds since the last that was late."""

    def may_ask(self, now_s: float) -> bool:
        return now_s >= self._retry_s

    def ask(self, pairs: tuple[Pair, ...], now_s: float) -> None:
        self.asked, self._asked_s = pairs, now_s
        self._retry_s = now_s + RETRY_S

    def hear(self, is_useful: bool, took_s: float, now_s: float) -> None:
        self.asked = ()
        if is_useful and took_s <= PATIENCE_S:
            self._took_s.append(took_s)
        else:
            self._took_s.clear()
        self._answered_s = now_s if is_useful else -math.inf
        self._retry_s = now_s if is_useful else now_s + RETRY_S

    @property
    def is_prompt(self) -> bool:
        """Whether the next round can be counted on to come back in time."""
        return not self.asked and min(self._took_s, default=math.inf) <= PROMPT_S

    def is_working(self, now_s: float) -> bool:
        """Whether probes watch over the link, so that its signal need not."""
        is_overdue = bool(self.asked) and now_s > self._asked_s + STALE_S
        return now_s <= self._answered_s + RETRY_S and not is_overdue
