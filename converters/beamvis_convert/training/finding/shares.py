"""A survey's sweeps as evidence of where the station is, and the two ways in which they can show nothing."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from beamvis.pair_grid import PairGrid, fill_unmeasured
from beamvis.prediction import ENDS, PEER, End
from beamvis.survey import Capture
from beamvis.survey.sweeps import Sweeps
from beamvis_convert.training.finding.things import Array

SOFTNESS_DB = 1.5  # This is a little over a radio's noise, so near ties share a capture.
MAX_BEAMS = 256  # Of a larger codebook, only those that are most often good are used.
STILL_SHARE = 0.75  # Passers-by change the beam of a station at rest for less than a quarter of the time.
SOON_S = 0.6  # Within this time, a station that is carried has seldom left its beam for good.
LEAST_PERSISTENCE = 1.3  # Successive sweeps of anything that moves agree far more often than any two do.


def beam_shares(sweeps: Sweeps, captures: Sequence[Capture], station: End) -> Array:
    """(captures, beams): each beam's chance of being the best. They are the peer's, if it steers.

    The station's own beams say less of its place, since it may turn.
    """
    grid, axis = PairGrid(sweeps.pairs), ENDS.index(PEER[station])
    axis = axis if grid.shape[axis] > 1 else 1 - axis
    tables = (grid.table(fill_unmeasured(sweeps.values[one.name]), missing=-np.inf) for one in captures)
    by_beam = np.array([table.max(axis=1 - axis) for table in tables], float)
    if sweeps.has_snr:
        shares = softmax(by_beam / SOFTNESS_DB, axis=1)
    else:
        shares = by_beam / by_beam.sum(axis=1, keepdims=True)
    return np.asarray(shares[:, shares.sum(axis=0).argsort()[-MAX_BEAMS:]])


def hardly_change(shares: Array) -> bool:
    """Whether most sweeps are like the survey's median one, by their overlap with it."""
    overlaps = np.minimum(shares, np.median(shares, axis=0)).sum(axis=1)
    return bool(np.mean(overlaps > 0.5) > STILL_SHARE)


def are_shuffled(shares: Array, times_s: Array) -> bool:
    """Whether a sweep is no more like the one just before than like any other. The times rise."""
    usual, is_soon = shares.mean(axis=0), np.diff(times_s) <= SOON_S
    agreements = (shares[1:] * shares[:-1]).sum(axis=1)[is_soon]
    return bool(is_soon.mean() > 0.5 and agreements.mean() < LEAST_PERSISTENCE * usual @ usual)
