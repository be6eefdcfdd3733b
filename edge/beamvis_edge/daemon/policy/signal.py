"""One signal for a link, from those of its ends."""

import math
from collections.abc import Collection, Mapping
from statistics import fmean
from typing import NamedTuple

from beamvis.prediction import End, Pair
from beamvis_edge.daemon.policy.agent_state import AgentState, locks_of

SILENT_S = 1.0  # an end with no signal for this long is not waited for. The slowest driver reads three in it


class Signal(NamedTuple):
    pair: Pair | None
    """To which the radios were locked; `None` if they were free."""
    db: float
    taken_s: float
    by_end_db: Mapping[End, float]


class LinkSignal:
    """A transmit beam shows only at the other end, so it is the mean of both."""

    def __init__(self) -> None:
        self._given_s = -math.inf
        self._offsets_db: dict[End, float] = {}
        """From each end's own scale to a common one, so the mean holds if one falls silent."""
        self._level_db: float | None = None

    def take(self, agents: Collection[AgentState], now_s: float) -> Signal | None:
        """A new one, once every end that has a signal has read it again since any beam changed."""
        since_s = max(self._given_s, *(agent.changed_s for agent in agents))
        reporting = [agent for agent in agents if agent.signal_s > now_s - SILENT_S]
        new_db = {a.end: a.signal_db for a in reporting if a.signal_db is not None and a.signal_s > since_s}
        are_locked = [agent.applied_beam is not None for agent in agents]
        if not new_db or len(new_db) < len(reporting) or any(are_locked) != all(are_locked):
            return None
        self._given_s = max(agent.signal_s for agent in reporting)
        pair = locks_of(agents) if all(are_locked) else None
        return Signal(pair, self.combine(new_db), self._given_s, new_db)

    def combine(self, signals_db: Mapping[End, float]) -> float:
        """Of one end or both, at one moment."""
        known_db = [db + self._offsets_db[end] for end, db in signals_db.items() if end in self._offsets_db]
        if known_db:
            self._level_db = fmean(known_db)
        elif self._level_db is None:
            self._level_db = fmean(signals_db.values())
        for end, db in signals_db.items():
            self._offsets_db.setdefault(end, self._level_db - db)
        return self._level_db
