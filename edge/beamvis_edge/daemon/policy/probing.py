"""Whether a link's radio answers probes, and how promptly. It is asked one round at a time."""

import math

from beamvis.prediction import Pair

PROMPT_S = 0.025  # from sending a round to its readings. A walking radio moves under 4 cm meanwhile
PATIENCE_S = 0.05  # from asking to the answer, which on a busy daemon waits behind other links' work
STALE_S = 0.25  # a reading this old says nothing of the present: a fade comes and goes in twice the time
RETRY_S = 1.0  # after a round that failed, or was never answered


class Probing:
    def __init__(self) -> None:
        self.asked: tuple[Pair, ...] = ()
        """The round that awaits its answer."""
        self.due_s = -math.inf
        """When that will be late."""
        self._answered_s = -math.inf
        self._retry_s = -math.inf
        self._was_prompt = False

    def may_ask(self, now_s: float) -> bool:
        return now_s >= self._retry_s

    def ask(self, pairs: tuple[Pair, ...], now_s: float) -> None:
        self.asked = pairs
        self.due_s = now_s + PATIENCE_S
        self._retry_s = now_s + RETRY_S

    def hear(self, is_useful: bool, took_s: float, now_s: float) -> None:
        self.asked = ()
        self._was_prompt = is_useful and took_s <= PROMPT_S and now_s <= self.due_s
        self._answered_s = now_s if is_useful else -math.inf
        self._retry_s = now_s if is_useful else now_s + RETRY_S

    @property
    def is_prompt(self) -> bool:
        """Whether the next round can be counted on to come back in time."""
        return self._was_prompt and not self.asked

    def is_working(self, now_s: float) -> bool:
        """Whether probes watch over the link, so that its signal need not."""
        is_overdue = bool(self.asked) and now_s > self.due_s + STALE_S
        return now_s <= self._answered_s + RETRY_S and not is_overdue
