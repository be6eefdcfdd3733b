"""Finding how far a camera's frames lag behind the sweeps, and undoing that.

A late frame shows a radio short of where it was measured, whichever way it moves. So the delay is the one for
which the best beam is most nearly a smooth function of the position. That needs places that were passed in
opposite ways: on a loop that is always taken one way, any delay fits. A polynomial may still prefer
one there, so the opposite passes must also agree better with it than without.
"""

from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from beamvis.sampling import evenly_spaced
from beamvis_convert.training.compact.positions import Positions, Spots, distances

DELAYS_S = np.arange(-20, 61) / 100  # a slow sweep, which ends well after its time, makes it negative
MAX_GAP_S = 0.6  # between two captures, for the radio to have gone straight from one to the other
MIN_CAPTURES, MAX_CAPTURES = 100, 1500
DEGREES = {2: 5, 4: 3}  # of the polynomial, by the number of coordinates: one radio moves, or both
REWEIGHTINGS, LEAST_ERROR = 4, 0.05  # of least squares, toward least absolute errors; in beams
CLEARLY_WORSE_S, CLEARLY_WORSE = 0.1, 1.05  # a delay this far off must fit this much worse, on both sides
SAME_PLACE, COURSE_DELAYS = 0.3, 10  # radio sizes; and the steps of `DELAYS_S` each way that give a course
MIN_CROSSED_SHARE = 0.3
MAX_DISAGREEMENT = 2.0  # beams. More is another path, and says no more about the delay
NEGLIGIBLE_S = 0.015

Array = NDArray[np.float64]


def find_delay_s(positions: Positions, summits: Array, camera: str) -> float | None:
    """`summits` is each capture's best row and column, or NaN. `None` if the motion does not show a delay."""
    columns = _moving_columns(positions, camera)
    times_s = positions.times_s
    if not columns or np.isnan(times_s).all():
        return None
    shifted = np.array([_at(times_s + delay_s, times_s, positions.spots[:, columns]) for delay_s in DELAYS_S])
    is_unknown = np.isnan(shifted).any(axis=(0, 2))  # over the delays and the coordinates
    usable = np.flatnonzero(~is_unknown & ~np.isnan(summits[:, 0]))
    if len(usable) < MIN_CAPTURES:
        return None
    rows = evenly_spaced(usable.tolist(), MAX_CAPTURES)
    shifted, summits = shifted[:, rows], summits[rows]
    now = int(np.abs(DELAYS_S).argmin())
    courses = shifted[now + COURSE_DELAYS] - shifted[now - COURSE_DELAYS]  # (captures, coordinates)
    if len(_crossings(shifted[now], courses)) < MIN_CROSSED_SHARE * len(rows):
        return None

    ends = [beams for beams in summits.T if np.ptp(beams) > 0]
    misfits = np.array([np.prod([_misfit(spots, beams) for beams in ends]) for spots in shifted])
    best = int(misfits.argmin())
    best_s = float(DELAYS_S[best])
    beside = np.interp([best_s - CLEARLY_WORSE_S, best_s + CLEARLY_WORSE_S], DELAYS_S, misfits)
    if beside.min() <= CLEARLY_WORSE * misfits[best]:
        return None
    with_it, without_it = (_disagreement(shifted[at], courses, summits) for at in (best, now))
    return best_s if with_it < without_it or abs(best_s) < NEGLIGIBLE_S else None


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


def _crossings(spots: Spots, courses: Array) -> list[tuple[int, int]]:
    """Each capture whose place was also passed the other way, with the nearest that did so."""
    crossings = []
    for at, (spot, course) in enumerate(zip(spots, courses, strict=True)):
        gaps = np.where(courses @ course < 0, distances(spots, spot), np.inf)
        if gaps.min() < SAME_PLACE:
            crossings.append((at, int(gaps.argmin())))
    return crossings


def _disagreement(spots: Spots, courses: Array, summits: Array) -> float:
    """The mean difference in beams between opposite passes of one place."""
    differences = [np.abs(summits[one] - summits[other]).sum() for one, other in _crossings(spots, courses)]
    return float(np.minimum(differences or [np.inf], MAX_DISAGREEMENT).mean())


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


def _misfit(spots: Spots, beams: Array) -> float:
    """The mean absolute error of a polynomial, by iteratively reweighted least squares."""
    scaled = (spots - spots.mean(axis=0)) / (spots.std(axis=0).max() + 1e-9)
    factors = [np.ones(len(spots)), *scaled.T]
    products = combinations_with_replacement(factors, DEGREES[spots.shape[1]])
    terms = np.column_stack([np.prod(product, axis=0) for product in products])  # (captures, terms)
    weights = np.ones(len(beams))
    for _ in range(REWEIGHTINGS):
        coefficients = np.linalg.lstsq(terms * weights[:, None], beams * weights, rcond=1e-6)[0]
        errors = np.abs(terms @ coefficients - beams)
        weights = 1 / np.sqrt(np.maximum(errors, LEAST_ERROR))
    return float(errors.mean())
