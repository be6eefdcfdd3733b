"""Made-up captures for a survey's gaps and its rim, where stage 2 would otherwise have nothing to go by.

If the best beam slid by two between one capture and another, it slides by one more half as far on. A network
does not find that out by itself, since each pair is a separate output.
"""

import numpy as np

from beamvis.beam_grid import BeamGrid, Levels
from beamvis.sampling import evenly_spaced
from beamvis.vision.compact.layout import Centres
from beamvis_convert.training.compact.positions import Positions, distances

# Lengths are in radio sizes.
BASELINE = 0.6, 2.0  # between the two captures: long enough to measure the slide, short enough to be straight
REACH = 0.15, 1.0  # from the survey. Nearer, it needs no help
NEAREST_MARGIN = 1.5  # the capture that is carried on must be about the nearest, or a shadow may lie between

HILL_DB = 4.0  # the pairs this near to the best are compared,
MAX_ERROR_DB = 1.0  # and on average the one capture, slid, must match the other this well

TRIES = 12_000
MAX_SHARE = 0.4  # of the real captures
MAX_CAPTURES = 3000  # every try is compared with each


def extrapolate(
    positions: Positions, snrs_db: Levels, grid: BeamGrid, rng: np.random.Generator
) -> list[tuple[Centres, Levels]]:
    """Positions and their sweeps. `snrs_db` is (captures, pairs); only whole sweeps can be slid."""
    usable = evenly_spaced(np.flatnonzero(~np.isnan(snrs_db).any(axis=1)).tolist(), MAX_CAPTURES)
    spots, snrs_db = np.asfortranarray(positions.spots[usable]), snrs_db[usable]
    made = []
    for near in rng.integers(len(usable), size=TRIES) if usable else ():
        gaps = distances(spots, spots[near])
        if not (partners := np.flatnonzero((BASELINE[0] < gaps) & (gaps < BASELINE[1]))).size:
            continue
        far = rng.choice(partners)
        reach = rng.uniform(*REACH)
        onward = reach / gaps[far]
        spot = spots[near] + onward * (spots[near] - spots[far])
        if onward > 1 or distances(spots, spot).min() < max(REACH[0], reach / NEAREST_MARGIN):
            continue
        slide = grid.summit(snrs_db[near]) - grid.summit(snrs_db[far])
        hill = snrs_db[near] > snrs_db[near].max() - HILL_DB
        if np.abs(grid.slide(snrs_db[far], *slide) - snrs_db[near])[hill].mean() < MAX_ERROR_DB:
            made.append((positions.centres_at(spot), grid.slide(snrs_db[near], *(onward * slide))))
    return made[: round(MAX_SHARE * len(positions.captures))]
