"""How well each thing's place predicts the sweeps, from what was measured when a like thing was there before.

The station's place predicts them, and a passer-by's does not. The prediction is a kernel regression that
leaves out the thing's own time. Expectation maximisation then gives likelier things more say in it.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.special import expit

from beamvis_convert.training.finding.things import Array, Things

PLACE_SHARE = 0.025  # Places are alike within this share of the things' range, which is about a narrow beam.
SIZE_LOG, LOOK_LOG = 0.3, 0.2  # Sizes and looks are alike within these, as logarithms.
NEIGHBOURS = 64
REFERENCE_S = 0.3  # Moments that are nearer together say much the same, so only one predicts for others.
APART_S = 3.0  # Within this time, anything that has hardly moved would predict a station that has not.
PRIOR_WEIGHT = 0.3  # With fewer neighbours than this, the prediction tends to the survey's mean sweep.
ODD_SHARE = 0.15  # This share of the sweeps are blocked or wild, so no place predicts them.
# Moments `INDEPENDENT_S` apart are independent evidence, which is summed over `WITHIN_S` either way.
INDEPENDENT_S, WITHIN_S = 0.5, 2.0
FIRST_CHANCE = 0.3
ROUNDS = 5  # The chances have settled by then.


class SweepEvidence:
    def __init__(self, things: Things) -> None:
        self._things = things
        is_reference = np.diff(things.times_s // REFERENCE_S, prepend=-np.inf) > 0  # (moments,)
        self._references = np.flatnonzero(is_reference[things.moments])
        self._kernel = self._make_kernel()
        self._weight = min(float(np.median(np.diff(things.times_s))) / INDEPENDENT_S, 1)

    def log_odds(self, shares: Array) -> Array:
        """The log odds, (things,), that each is the station. `shares` is `beam_shares`' (moments, beams)."""
        things, usual = self._things, shares.mean(axis=0) + 1e-9
        own, known = shares[things.moments], shares[things.moments[self._references]]
        chances = np.full(len(self._references), FIRST_CHANCE)
        for _ in range(ROUNDS):
            counts = self._kernel @ (chances[:, None] * known) + PRIOR_WEIGHT * usual  # (things, beams)
            ratios = counts / counts.sum(axis=1, keepdims=True) / usual
            information = (own * np.log(ODD_SHARE + (1 - ODD_SHARE) * ratios)).sum(axis=1)  # (things,)
            log_odds = things.sum_along_tracks(self._weight * information, WITHIN_S)
            chances = expit(log_odds[self._references] + np.log(FIRST_CHANCE))
        return log_odds

    def _make_kernel(self) -> csr_array:
        """The likeness of each thing to each reference, (things, references); 0 if they are close in time."""
        things, references = self._things, self._references
        place_px = PLACE_SHARE * np.ptp(things.centres, axis=0).max() + 1
        points = np.hstack(
            [things.centres / place_px, np.log(things.sizes) / SIZE_LOG, things.looks / LOOK_LOG]
        )
        count = min(NEIGHBOURS, len(references))
        gaps, nearest = KDTree(points[references]).query(points, range(1, count + 1))  # (things, count)
        is_apart = np.abs(things.seen_s[references][nearest] - things.seen_s[:, None]) > APART_S
        weights = np.exp(-0.5 * gaps**2) * is_apart
        starts = np.arange(len(points) + 1) * count
        return csr_array((weights.ravel(), nearest.ravel(), starts), (len(points), len(references)))
