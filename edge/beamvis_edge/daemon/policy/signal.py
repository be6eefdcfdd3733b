"""One signal for a link, from those of its ends."""

import math
from collections.abc import Collection
from statistics import fmean
from typing import NamedTuple

from beamvis.prediction import Pair
from beamvis_edge.daemon.policy.agent_state import AgentState, locks_of


class Signal(NamedTuple):
    pair: Pair | None
    """To which the radios were locked; `None` if they were free."""
    db: float
    taken_s: float


class LinkSignal:
    """A transmit beam shows only at the other end, so it is the mean of both. Each may have its own scale."""

    def __init__(self) -> None:
        self._given_s = -math.inf

    def take(self, agents: Collection[AgentState]) -> Signal | None:
        """A new one, once every end that has a signal has read it again since any beam changed."""
        since_s = max(self._given_s, *(agent.changed_s for agent in agents))
        reporting = [agent for agent in agents if agent.signal_s > -math.inf]
        new_db = [a.signal_db for a in reporting if a.signal_db is not None and a.signal_s > since_s]
        are_locked = [agent.applied_beam is not None for agent in agents]
        if not new_db or len(new_db) < len(reporting) or any(are_locked) != all(are_locked):
            return None
        self._given_s = max(agent.signal_s for agent in reporting)
        return Signal(locks_of(agents) if all(are_locked) else None, fmean(new_db), self._given_s)
