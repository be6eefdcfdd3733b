"""Noticing that a station turned during the survey: by its reported headings, or else by its beams."""

import numpy as np
from numpy.typing import NDArray

from beamvis.prediction import End
from beamvis.sampling import evenly_spaced
from beamvis_convert.training.compact.positions import Positions, distances

MIN_TOLD_SHARE = 0.5  # This share of the captures must have a heading, since no others are learned from.
TURNED_DEG = 6.0  # This standard deviation is well over a compass's noise, and a quarter of a beam.

SAME_PLACE = 0.5  # Two places that are within so many radio sizes mostly have the same beam.
MIN_REVISITS, MAX_REVISITS = 20, 1000
LEAST_AGREEMENT = 0.65  # Fades and shadows leave more than this share of the agreement within a visit.
USUAL_AGREEMENT = 0.5  # A survey without times has no visits, and is given that of a very noisy radio.


def told_turns(headings_deg: NDArray[np.float64]) -> bool:
    """Whether headings, (captures,) with NaN where unreported, show turns by their circular deviation."""
    known = np.radians(headings_deg[~np.isnan(headings_deg)])
    if len(known) < MIN_TOLD_SHARE * len(headings_deg):
        return False
    return bool(np.abs(np.exp(1j * known).mean()) < np.exp(-(np.radians(TURNED_DEG) ** 2) / 2))


def has_turned(positions: Positions, best_beams: NDArray[np.intp], end: End) -> bool:
    """Whether an end's best beam, (captures,), agrees far less between visits to a place than within one.

    Noise and a short distance change the best beam in both alike, so neither is taken for a turn.
    """
    if all(region.is_fixed for region in positions.regions if region.device == end):
        return False
    visits = positions.visits()
    between, within = [], []
    for at in evenly_spaced(range(len(best_beams)), MAX_REVISITS):
        gaps = distances(positions.spots, positions.spots[at])
        is_same_visit = visits == visits[at]
        revisit = np.where(is_same_visit, np.inf, gaps).argmin()
        if is_same_visit[revisit] or gaps[revisit] > SAME_PLACE:
            continue
        between.append(best_beams[revisit] == best_beams[at])
        if (as_far := np.flatnonzero(is_same_visit & (gaps > gaps[revisit]))).size:
            within.append(best_beams[as_far[gaps[as_far].argmin()]] == best_beams[at])
    usual = np.mean(within) if len(within) >= MIN_REVISITS else USUAL_AGREEMENT
    return len(between) >= MIN_REVISITS and bool(np.mean(between) < LEAST_AGREEMENT * usual)
