"""Finding the captures in which someone blocked the path, which stage 2 must not learn from.

A wall's shadow is there on every visit to a place, and a person's on just one. So each capture's level is
set against those of the nearest other visits.
"""

import numpy as np
from numpy.typing import NDArray

from beamvis.sampling import evenly_spaced
from beamvis_convert.training.compact.positions import Positions, distances

FADE_DB = 3.0  # half the power. A person takes 10 to 30 dB, and less makes no other path the best
NEAR = 1.5  # radio sizes. Further off, the signal may differ for good
AS_NEAR = 0.2  # radio sizes beyond the nearest visit: about the width of a shadow's edge
MIN_VISITS, MAX_VISITS = 4, 8
QUANTILE = 0.25  # of the other visits. At the edge of a wall's shadow half are weak, and none is a fade
ROUNDS = 2  # in the second, the fades of the first have no say
MAX_WITNESSES = 5000  # every capture is compared with each


def find_fades(positions: Positions, levels_db: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Both are (captures,). One whose level is NaN, as from winners alone, shows no fade."""
    is_known = ~np.isnan(levels_db)
    faded = np.zeros(len(levels_db), bool)
    visits = positions.visits()
    for _ in range(ROUNDS):
        witnesses = np.array(
            evenly_spaced(np.flatnonzero(is_known & ~faded).tolist(), MAX_WITNESSES), np.intp
        )
        spots = np.asfortranarray(positions.spots[witnesses])
        for at in np.flatnonzero(is_known & ~faded):
            gaps = distances(spots, positions.spots[at])
            near = np.flatnonzero((gaps < NEAR) & (visits[witnesses] != visits[at]))
            near = near[gaps[near].argsort()]
            _, first_of_visit = np.unique(visits[witnesses[near]], return_index=True)
            others = near[np.sort(first_of_visit)[:MAX_VISITS]]
            faded[at] = _is_fade(levels_db[at], levels_db[witnesses[others]], gaps[others])
    return faded


def _is_fade(level_db: float, others_db: NDArray[np.float64], gaps: NDArray[np.float64]) -> bool:
    """Of other visits, nearest first. Those that only came near cannot outvote those that were there."""
    if len(others_db) < MIN_VISITS:
        return False
    nearest_db = others_db[gaps <= gaps[0] + AS_NEAR]
    return bool(level_db < min(np.quantile(others_db, QUANTILE), nearest_db.max()) - FADE_DB)
