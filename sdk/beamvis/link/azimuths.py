"""A station's antenna pattern, made from its codebook's azimuths.

A survey that never turned leaves most bearings unseen. But azimuths say how the beams lie to one another,
and the survey shows the shape of a beam. The shape and each place's bearing are fitted in turn.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from beamvis.codebook import Codebook
from beamvis.pattern import BEARINGS_DEG, Pattern
from beamvis.prediction import End
from beamvis.vision.network import Floats

SHAPE_BINS = 4  # From one beam to the next, the shape has so many values.
SHAPE_ROUNDS = 3  # The fit has settled by then.
FIRST_SOFTNESS_DB = 1.5  # A softmax with this temperature takes a first bearing from the best few beams.
BEYOND_DEG = 10.0  # Past the outermost beams, the pattern is still known for about half a beam.
BEHIND_DB = -32.0  # A flat array hears next to nothing from behind.
NEAR_BEST_DB, MAX_MISFIT_DB = 6.0, 1.5
"""If the beams that are so near the best are further than this from the shape, the azimuths are wrong."""

Array = NDArray[np.float64]


def pattern_from_azimuths(
    end: End, codebook: Codebook, numbers: Sequence[int | None], profiles_db: Floats
) -> Pattern | None:
    """`profiles_db` is (places, beams), of the strongest path, for the beams with these `numbers`.

    The result is `None` unless the beams lie in one row, and one shape of beam explains the profiles.
    """
    beams = sorted((beam for beam in codebook.beams if beam.index in numbers), key=lambda beam: beam.index)
    azimuths_deg = _signed(np.array([beam.azimuth_deg for beam in beams], float))
    is_one_row = len({beam.elevation_deg for beam in beams}) == 1
    if not is_one_row or np.isnan(azimuths_deg).any() or len(set(azimuths_deg)) < len(beams):
        return None
    is_flat = bool(np.abs(azimuths_deg).max() <= 90)
    spacing = np.median(np.diff(np.sort(_offsets(np.zeros(1), azimuths_deg, is_flat)[0])))

    def bins_at(bearings_deg: Array) -> Array:
        """(bearings, beams): how far each beam points from each bearing."""
        return np.asarray(np.abs(_offsets(bearings_deg, azimuths_deg, is_flat)) * SHAPE_BINS / spacing)

    profiles_db = profiles_db - profiles_db.max(axis=1, keepdims=True)
    is_near_best = profiles_db > -NEAR_BEST_DB
    directions = np.exp(profiles_db / FIRST_SOFTNESS_DB) @ np.exp(1j * np.radians(azimuths_deg))
    bearings_deg = np.degrees(np.angle(directions))  # (places,)
    peaks_db = np.zeros((len(profiles_db), 1))
    for _ in range(SHAPE_ROUNDS):
        bins = np.rint(bins_at(bearings_deg))
        used = np.unique(bins)
        shape_db = [np.median((profiles_db - peaks_db)[bins == one]) for one in used]
        gains_db = np.interp(bins_at(_signed(BEARINGS_DEG)), used, shape_db)
        pattern = _make_pattern(end, gains_db, azimuths_deg, is_flat)
        bearings_deg = _signed(pattern.bearings_of(profiles_db))
        errors_db = profiles_db - np.interp(bins_at(bearings_deg), used, shape_db)
        peaks_db = np.average(errors_db, axis=1, weights=is_near_best, keepdims=True)
    return pattern if np.abs(errors_db - peaks_db)[is_near_best].mean() <= MAX_MISFIT_DB else None


def _make_pattern(end: End, gains_db: Array, azimuths_deg: Array, is_flat: bool) -> Pattern:
    """`gains_db` is (bearings, beams). A flat array's aperture shrinks with the cosine of the bearing."""
    rows_deg = _signed(BEARINGS_DEG)
    is_known = np.ones(len(rows_deg), bool)
    if is_flat:
        cosines = np.cos(np.radians(rows_deg))[:, None]
        gains_db = np.where(cosines > 1e-3, gains_db + 10 * np.log10(np.maximum(cosines, 1e-3)), BEHIND_DB)
        is_known = np.abs(rows_deg - azimuths_deg.mean()) <= np.ptp(azimuths_deg) / 2 + BEYOND_DEG
    return Pattern(end=end, gains_db=gains_db.tolist(), is_known=is_known.tolist(), is_learned=False)


def _offsets(bearings_deg: Array, azimuths_deg: Array, is_flat: bool) -> Array:
    """(bearings, beams). A flat array's beams keep their shape in the sine of the angle, not the angle."""
    if is_flat:
        return np.asarray(np.sin(np.radians(azimuths_deg)) - np.sin(np.radians(bearings_deg))[:, None])
    return np.radians(_signed(azimuths_deg - bearings_deg[:, None]))


def _signed(angles_deg: NDArray[np.floating]) -> Array:
    """From -180 to 180."""
    return np.asarray((angles_deg + 180) % 360 - 180, float)
