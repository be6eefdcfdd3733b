"""Combining the signals that a link's two ends report into one level."""

import math
from collections.abc import Collection, Mapping
from statistics import fmean
from typing import NamedTuple

from beamvis.prediction import End, Pair
from beamvis_edge.daemon.policy.agent_state import AgentState, locks_of

SILENT_S = 1.0  # An end is not waited for after this long. The slowest driver reads its signal thrice in it.


class Signal(NamedTuple):
    pair: Pair | None
    """The pair to which the radios were locked; `None` if they were free."""
    db: float
    taken_s: float
    by_end_db: Mapping[End, float]


class LinkSignal:
    """The mean of both ends' signals. Both are needed, since a transmit beam shows only at the other end."""

    def __init__(self) -> None:
        self._given_s = -math.inf
        self._offsets_db: dict[End, float] = {}
        """Added to each end's signal to put it on a common scale, so the mean holds if one falls silent."""
        self._level_db: float | None = None

    def take(self, agents: Collection[AgentState], now_s: float) -> Signal | None:
        """Return a new signal, or `None` until each reporting end has read it since any beam changed."""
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
        """The link's level on the common scale, from simultaneous signals of one end or both."""
        known_db = [db + self._offsets_db[end] for end, db in signals_db.items() if end in self._offsets_db]
        if known_db:
            self._level_db = fmean(known_db)
        elif self._level_db is None:
            self._level_db = fmean(signals_db.values())
        for end, db in signals_db.items():
            self._offsets_db.setdefault(end, self._level_db - db)
        return self._level_db
