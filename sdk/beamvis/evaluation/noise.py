"""How noisy a survey's sweeps are, and what they would have been without that noise.

Similar sweeps recur in any long survey, wherever the radios come back to a place. So each is averaged with
those most like it, which is non-local means (Buades, Coll and Morel, 2005). It uses no model of the site.
"""

import numpy as np
from numpy.typing import NDArray

from beamvis.evaluation.scoring import MARGIN_DB
from beamvis.pair_grid import Levels
from beamvis.paths import NEPERS_PER_DB
from beamvis.schema import Schema

BLOCK = 3000  # Sweeps are compared in blocks of this many, so that the time grows only with their number.
NEIGHBOURS = 16  # The mean of this many sweeps has a quarter of the noise.
DEPTH_DB = 12.0  # Pairs that are further below the best say little of where the radios are.
# Noise is measured on pairs within this of their sweep's best, in sweeps within this of the usual best.
NEAR_BEST_DB = 6.0
WITHIN_ONE_DEVIATION = 0.683  # This share of normal errors are within one standard deviation.
LEAST_NOISE_DB = 0.3  # Less noise hardly ever moves a loss across 1 dB, so such sweeps are left as they are.


class Noise(Schema):
    """The noise of a survey's sweeps, and the limit that it sets on any score of single frames."""

    noise_db: float
    """The standard deviation of one reading."""
    second_sweep_within_1db: float
    """The share of captures in which a second full sweep's winner would be within 1 dB by the first."""

    def __str__(self) -> str:
        return (
            f"The sweeps have {self.noise_db:.1f} dB of noise. Judged by them frame by frame, a second full "
            f"sweep would be within 1 dB in {self.second_sweep_within_1db:.1%} of captures."
        )


def measure_noise_db(sweeps_db: Levels) -> float:
    """Estimate a reading's standard deviation from sweeps, (captures, pairs), in the order of time.

    There are two estimates. Both can only be too high, so the lower is taken. One compares each sweep with
    the mean of those before and after it. The other compares it with the most similar sweep. That is chosen
    on the even pairs and compared on the odd ones, since the choice favours similar noise.
    """
    best_db = sweeps_db.max(axis=1)
    clear_db = sweeps_db[best_db >= np.median(best_db) - NEAR_BEST_DB][:BLOCK]
    before_db, own_db, after_db = clear_db[:-2], clear_db[1:-1], clear_db[2:]
    is_near_best = _is_near_best(before_db + own_db + after_db, count=3)
    in_time_db = _deviation((own_db - (before_db + after_db) / 2)[is_near_best]) / 1.5**0.5

    nearest_db = clear_db[_distances(_shapes_db(clear_db)[:, ::2]).argmin(axis=1)]
    is_near_best = _is_near_best(clear_db + nearest_db, count=2)
    return min(in_time_db, _deviation((clear_db - nearest_db)[:, 1::2][is_near_best[:, 1::2]]) / 2**0.5)


def _is_near_best(sums_db: Levels, count: int) -> NDArray[np.bool_]:
    """Which pairs are within `NEAR_BEST_DB` of the best, given sums of `count` sweeps, (captures, pairs)."""
    return np.asarray(sums_db > sums_db.max(axis=1, keepdims=True) - count * NEAR_BEST_DB)


def _deviation(differences_db: NDArray[np.floating]) -> float:
    """A robust standard deviation, which ignores the outliers that fades make. It is infinite for no data."""
    return float(np.quantile(np.abs(differences_db), WITHIN_ONE_DEVIATION)) if differences_db.size else np.inf


def denoise(sweeps_db: Levels, noise_db: float) -> Levels:
    """Average each of the sweeps, (captures, pairs), with those most like it. Each keeps its own level."""
    if noise_db < LEAST_NOISE_DB:
        return sweeps_db
    blocks = np.array_split(sweeps_db, -(-len(sweeps_db) // BLOCK))
    return np.concatenate([_denoise_block(block, noise_db) for block in blocks])


def describe_noise(sweeps_db: Levels, clean_db: Levels, noise_db: float) -> Noise:
    """Simulate a second sweep from the denoised ones, and score it. Both arrays are (captures, pairs)."""
    second_db = clean_db + noise_db * np.random.default_rng(0).standard_normal(clean_db.shape, np.float32)
    losses_db = sweeps_db.max(axis=1) - sweeps_db[np.arange(len(sweeps_db)), second_db.argmax(axis=1)]
    return Noise(noise_db=noise_db, second_sweep_within_1db=float(np.mean(losses_db <= MARGIN_DB)))


def _denoise_block(sweeps_db: Levels, noise_db: float) -> Levels:
    shapes_db = _shapes_db(sweeps_db)
    distances = _distances(shapes_db)
    nearest = distances.argsort(axis=1)[:, :NEIGHBOURS]  # (captures, neighbours)
    counts = (shapes_db > -DEPTH_DB).sum(axis=1, keepdims=True) + 1
    by_noise = 2 * noise_db**2 * counts  # Noise alone puts about this distance between two sweeps.
    excess = np.maximum(np.take_along_axis(distances, nearest, axis=1) - by_noise, 0)
    weights = np.exp(-excess / by_noise).astype(np.float32)
    sums_db = shapes_db.copy()
    for others, weight in zip(nearest.T, weights.T, strict=True):
        sums_db += shapes_db[others] * weight[:, None]
    return np.asarray(sweeps_db - shapes_db + sums_db / (1 + weights.sum(axis=1, keepdims=True)))


def _shapes_db(sweeps_db: Levels) -> Levels:
    """Each sweep less its level. The level is a weighted mean of the best pairs, which has little noise."""
    weights = np.exp(NEPERS_PER_DB * (sweeps_db - sweeps_db.max(axis=1, keepdims=True))) ** 2
    return np.asarray(sweeps_db - np.average(sweeps_db, axis=1, weights=weights, keepdims=True))


def _distances(shapes_db: Levels) -> Levels:
    """The squared distances between sweeps' strong pairs, (captures, captures). The diagonal is infinite."""
    strong_db = np.maximum(shapes_db + np.float32(DEPTH_DB), 0)
    squares = (strong_db * strong_db).sum(axis=1)
    distances = squares[:, None] + squares - 2 * strong_db @ strong_db.T
    np.fill_diagonal(distances, np.inf)
    return np.asarray(distances)
