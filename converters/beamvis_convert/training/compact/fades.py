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
            nearest_first = witnesses[near[gaps[near].argsort()]]
            _, first_of_visit = np.unique(visits[nearest_first], return_index=True)
            others = nearest_first[np.sort(first_of_visit)[:MAX_VISITS]]
            if len(others) >= MIN_VISITS:
                faded[at] = levels_db[at] < np.quantile(levels_db[others], QUANTILE) - FADE_DB
    return faded
