"""How likely each suspect is to be the link, and how that changes as tracks come and go."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from beamvis.tracking.suspects import Sight, SuspectKey

ALONE_S = 0.05  # with one station about, the frames say which track it is, and soon overrule the readings
CROWD_S = 3.0  # for which readings tell look-alikes apart, since tracks may be swapped at a crossing
ASTRAY_S = 1.0  # for which it is remembered that no suspect fitted
USUALLY_ASTRAY = 0.01


class Identity(NamedTuple):
    shares: Mapping[SuspectKey, float]
    """By suspect. They add up to 1, if there are any."""
    astray: float = USUALLY_ASTRAY
    """The chance that none of them is right: the peer is hidden among look-alikes, or the map is wrong."""

    def after(self, elapsed_s: float, sight: Sight) -> "Identity":
        """Without readings, it relaxes toward what the frames alone say."""
        is_crowd = sight.crowd > 1
        credit = sum(suspect.credit for suspect in sight.suspects)
        staying = sum(self.shares.get(suspect.key, 0) for suspect in sight.suspects)
        kept = math.exp(-elapsed_s / (CROWD_S if is_crowd else ALONE_S))
        free = 1 - kept * staying
        shares = {s.key: kept * self.shares.get(s.key, 0) + free * s.credit / credit for s in sight.suspects}

        hidden = max(1 - len(sight.suspects) / sight.crowd, USUALLY_ASTRAY) if is_crowd else USUALLY_ASTRAY
        astray = hidden + (self.astray - hidden) * math.exp(-elapsed_s / ASTRAY_S)
        if is_crowd and self.shares:
            astray += (1 - astray) * max(1 - staying, 0)  # the peer may be the one whose track has ended
        return Identity(shares, astray)
