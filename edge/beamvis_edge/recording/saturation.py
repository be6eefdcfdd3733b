"""Whether a recording has enough: it does once the radios keep returning to beams that it already has.

Before training nothing can find the station in a frame, so its best pair stands for its position. That shows
the directions in which it has been, but not how far out it has gone.
"""

import math
from collections import Counter

from beamvis.prediction import Pair

LEAST_S = 120.0  # Training finds the station from half this time, and needs the rest to map its beams.
MAX_GAP_S = 2.0  # A longer gap between captures counts as this, since it may be a break in the recording.
AWAY_S = 3.0  # A beam that returns after this long is on a new visit, and was not merely in a near tie.
LEAST_VISITS = 4  # A beam is rare until this many visits, which cross it at several distances.
MOST_RARE = 0.1  # This share of captures may be on rare beams, since about as many are blocked or noisy.
MOST_ON_ONE = 0.7  # A station whose pair is the same for more of the time has hardly moved.

ENOUGH = "The survey has enough, if the station has been everywhere that it will go. Ctrl-C ends it."


Beam = tuple[int, int | None]
"""An end, as 0 for tx or 1 for rx, and the number of one of its beams."""


class Saturation:
    def __init__(self) -> None:
        self._captures = Counter[Pair]()
        self._visits = Counter[Beam]()
        self._seen_s: dict[Beam, float] = {}
        self._recorded_s = 0.0
        self._last_s = -math.inf

    def add(self, pair: Pair, time_s: float) -> None:
        """Count one capture, whose best pair is `pair`."""
        self._captures[pair] += 1
        for beam in enumerate(pair):
            self._visits[beam] += abs(time_s - self._seen_s.get(beam, math.inf)) > AWAY_S
            self._seen_s[beam] = time_s
        self._recorded_s += min(abs(time_s - self._last_s), MAX_GAP_S)
        self._last_s = time_s

    def lack(self) -> str | None:
        """What the survey still needs, as advice; `None` if it has enough."""
        total = self._captures.total()
        if self._recorded_s < LEAST_S:
            return "Move the station slowly over everywhere that it will go, for a few minutes."
        if max(self._captures.values()) > MOST_ON_ONE * total:
            return "Its beams hardly change. Move the station about, in the camera's view."
        rare = sum(count for pair, count in self._captures.items() if self._is_rare(pair))
        return (
            "Some beams are still rare. Keep roaming, right to the edges."
            if rare > MOST_RARE * total
            else None
        )

    def _is_rare(self, pair: Pair) -> bool:
        steered = [(end, beam) for end, beam in enumerate(pair) if beam is not None]
        return any(self._visits[beam] < LEAST_VISITS for beam in steered)
