"""Keeping to one part of the station, and to the sightings that show it whole.

A station may come apart into several things, and any of them merges with a person now and then. A detector
needs boxes that are all of the same part.
"""

import numpy as np
from numpy.typing import NDArray

from beamvis.sampling import evenly_spaced
from beamvis_convert.training.compact.accuracy import MAD_TO_DEVIATION
from beamvis_convert.training.finding.evidence import LOOK_LOG, SIZE_LOG
from beamvis_convert.training.finding.things import Array, Things

SEEDS = 200  # So many likely things are each tried as the station's typical look.
SURE_LOG_ODDS = 3.0  # No one sighting counts for more than this, for a look or against it.
LEAST_DEVIATION = 0.04  # As a logarithm, a size or a colour is measured no better than this.
INLIER_DEVIATIONS = 3.0
PARTS = 3  # So many different looks are compared, since a station seldom comes apart into more.
ROUNDS = 4  # Each round widens the fit to the places and looks that are next to its inliers.

Mask = NDArray[np.bool_]


def parts_by_look(things: Things, log_odds: Array) -> list[Mask]:
    """For a few looks, the things that have it. First is the steadiest that often goes with the sweeps.

    A part whose size wavers, as where a shadow clings to it, would give the detector a wavering place.
    """
    features = np.hstack([np.log(things.sizes), things.looks])  # (things, 2 + features)
    votes = np.clip(log_odds, -SURE_LOG_ODDS, SURE_LOG_ODDS)
    parts = []
    is_left = log_odds > 0
    for _ in range(PARTS):
        if not is_left.any():
            break
        is_near_seed = _most_telling(features, votes, is_left)
        is_alike, deviations = _grow(things, features, is_near_seed, log_odds > 0)
        parts.append((float(votes @ is_alike / deviations[:2].mean()), is_alike))
        is_left &= ~(is_near_seed | is_alike)
    return [is_alike for _, is_alike in sorted(parts, key=lambda part: -part[0])]


def _most_telling(features: Array, votes: Array, may_seed: Mask) -> Mask:
    """The neighbours of the seed that has the most votes among them."""
    points = features / np.where(np.arange(features.shape[1]) < 2, SIZE_LOG, LOOK_LOG)
    seeds = evenly_spaced(list(points[may_seed]), SEEDS)
    neighbourhoods = (np.asarray(np.abs(points - seed).max(axis=1) < 1) for seed in seeds)
    return max(neighbourhoods, key=lambda is_near: float(votes @ (is_near & (may_seed | (votes < 0)))))


def _grow(things: Things, features: Array, is_alike: Mask, is_likely: Mask) -> tuple[Mask, Array]:
    """The inliers of a robust regression of the features on place, and each feature's deviation.

    It allows for perspective and uneven light, and for a station that looks different as it turns.
    """
    places = np.column_stack([things.centres, np.ones(len(features))])  # (things, 3)
    deviations = np.full(features.shape[1], LEAST_DEVIATION)
    for _ in range(ROUNDS):
        if not (is_used := is_alike & is_likely).any():
            break
        slopes = np.linalg.lstsq(places[is_used], features[is_used], rcond=None)[0]
        errors = np.abs(features - places @ slopes)
        deviations = np.maximum(MAD_TO_DEVIATION * np.median(errors[is_used], axis=0), LEAST_DEVIATION)
        is_alike = np.asarray((errors < INLIER_DEVIATIONS * deviations).all(axis=1))
    return is_alike, deviations
