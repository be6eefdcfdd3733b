"""Finding how far a camera's frames lag behind the sweeps, and undoing that.

A late frame shows a radio short of where it was measured, whichever way it moves. So the delay is the one for
which the best beams are most nearly a smooth function of the position. That needs places that were passed in
opposite directions: on a loop that is always taken one way, any delay fits, and none is claimed.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from beamvis.sampling import evenly_spaced
from beamvis_convert.training.compact.positions import Positions, Spots

DELAYS_S = np.arange(-20, 61) / 100  # A slow sweep, which ends well after its time, makes a delay negative.
MAX_GAP_S = 0.6  # A radio goes about straight between two captures that are this near in time.
MIN_CAPTURES, MAX_CAPTURES = 100, 2000
COURSE_DELAYS = 10  # So many steps of `DELAYS_S` each way give a radio's course.
SAME_PLACE = 0.3  # Two places that are within so many radio sizes have about the same beams.
MIN_CROSSED_SHARE = 0.3  # This share of the captures must be at places that were passed both ways.
BASIS_FUNCTIONS = 60  # These are too few to follow each pass, and enough for the lobes of 64 beams.
CLEARLY_WORSE_S = 0.1  # A delay this far off must fit worse, on both sides.
# Fits are compared over this many parts of the survey, and must differ by this many standard errors.
STRETCHES, SURE_DEVIATIONS = 12, 2.0
NEGLIGIBLE_S = 0.015  # A shorter delay moves a radio by less than the error of its box.

Array = NDArray[np.float64]


def find_delay_s(positions: Positions, shares: Array, camera: str) -> float | None:
    """`shares` is (captures, beams): near 1 for the best beams. `None` if the motion shows no delay."""
    columns = _moving_columns(positions, camera)
    times_s = positions.times_s
    if not columns or not shares.size or np.isnan(times_s).all():
        return None
    shifted = np.array([_at(times_s + delay_s, times_s, positions.spots[:, columns]) for delay_s in DELAYS_S])
    usable = np.flatnonzero(~np.isnan(shifted).any(axis=(0, 2)))
    if len(usable) < MIN_CAPTURES:
        return None
    rows = evenly_spaced(usable.tolist(), MAX_CAPTURES)
    shifted, shares = shifted[:, rows], shares[rows]  # (delays, captures, coordinates); (captures, beams)

    now = int(np.abs(DELAYS_S).argmin())
    courses = shifted[now + COURSE_DELAYS] - shifted[now - COURSE_DELAYS]  # (captures, coordinates)
    are_crossing = (courses @ courses.T < 0) & (cdist(shifted[now], shifted[now]) < SAME_PLACE)
    if are_crossing.any(axis=1).mean() < MIN_CROSSED_SHARE:
        return None

    centres, width = _spread_centres(shifted[now])
    misfits = np.array([_misfits(spots, shares, centres, width) for spots in shifted])  # (delays, stretches)
    best = int(misfits.sum(axis=1).argmin())

    def is_clearly_worse(delay_s: float) -> bool:
        excess = misfits[np.abs(DELAYS_S - delay_s).argmin()] - misfits[best]
        return bool(excess.mean() > SURE_DEVIATIONS * excess.std(ddof=1) / np.sqrt(STRETCHES))

    best_s = float(DELAYS_S[best])
    if not (is_clearly_worse(best_s - CLEARLY_WORSE_S) and is_clearly_worse(best_s + CLEARLY_WORSE_S)):
        return None
    return best_s if is_clearly_worse(0) else 0.0


def without_delay(positions: Positions, camera: str, delay_s: float) -> Positions:
    """Each capture gets the place that the camera showed `delay_s` later, where that is known."""
    if abs(delay_s) < NEGLIGIBLE_S:
        return positions
    columns = _moving_columns(positions, camera)
    times_s = positions.times_s
    spots = positions.spots.copy()
    later = _at(times_s + delay_s, times_s, spots[:, columns])
    spots[:, columns] = np.where(np.isnan(later), spots[:, columns], later)
    return Positions(
        positions.regions, list(zip(positions.captures, map(positions.centres_at, spots), strict=True))
    )


def _spread_centres(spots: Spots) -> tuple[Spots, float]:
    """Centres for the basis functions, by farthest-point sampling, and a width at which they overlap."""
    chosen, gaps = [0], cdist(spots, spots[:1])[:, 0]
    while len(chosen) < BASIS_FUNCTIONS:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, cdist(spots, spots[chosen[-1:]])[:, 0])
    return spots[chosen], max(1.5 * float(gaps.max()), SAME_PLACE)


def _misfits(spots: Spots, shares: Array, centres: Spots, width: float) -> Array:
    """The error of a ridge regression on Gaussian basis functions in each stretch. Shape (`STRETCHES`,)."""
    basis = np.exp(-0.5 * cdist(spots, centres, "sqeuclidean") / width**2)  # (captures, centres)
    weights = np.linalg.solve(basis.T @ basis + 1e-4 * np.eye(len(centres)), basis.T @ shares)
    errors = np.linalg.norm(basis @ weights - shares, axis=1)
    return np.array([stretch.sum() for stretch in np.array_split(errors, STRETCHES)])


def _moving_columns(positions: Positions, camera: str) -> list[int]:
    numbers = [
        n for n, region in enumerate(positions.regions) if region.camera == camera and not region.is_fixed
    ]
    return [2 * number + axis for number in numbers for axis in (0, 1)]


def _at(wanted_s: Array, times_s: Array, spots: Spots) -> Spots:
    """Linear interpolation, with NaN where no captures are near enough on both sides."""
    order = np.argsort(times_s)[: np.count_nonzero(~np.isnan(times_s))]
    times_s, spots = times_s[order], spots[order]
    bounds_s = np.concatenate([[-np.inf], times_s, [np.inf, np.inf]])
    after = np.searchsorted(times_s, wanted_s, side="right")
    is_known = bounds_s[after + 1] - bounds_s[after] <= MAX_GAP_S
    between = np.column_stack([np.interp(wanted_s, times_s, coordinate) for coordinate in spots.T])
    return np.where(is_known[:, None], between, np.nan)
