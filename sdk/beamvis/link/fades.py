"""How the fade of one path comes and goes: a Markov chain over the depths of `FADES_DB`."""

from functools import lru_cache

import numpy as np

from beamvis.link.parameters import FADE_DECAY, FADE_PACE_DB, FADE_PACE_PER_DB, FADES_DB, STEP_S, SUDDEN_SHARE
from beamvis.vision.network import Floats

CELLS_DB = np.gradient(FADES_DB)
"""(depths,): the width in dB of each depth's cell."""
MAX_STEPS = 200  # By then every fade has ended.


def predict_fades(fades: Floats, elapsed_s: float, onset_rates: Floats) -> Floats:
    """Carry forward `fades`, (depths, paths, headings). `onset_rates` is (paths,), in fades a second."""
    steps = min(round(elapsed_s / STEP_S), MAX_STEPS)
    if not steps:
        return fades
    beginning = fades[:1] * -np.expm1(-elapsed_s * onset_rates)[:, None]  # (1, paths, headings)
    return over_depths(_transitions(steps), np.concatenate([fades, beginning]))


def over_depths(weights: Floats, cells: Floats) -> Floats:
    """The product of (..., depths) with (depths, paths, headings), as one matrix product."""
    products = weights.dot(cells.reshape(len(cells), -1))
    return np.asarray(products.reshape(weights.shape[:-1] + cells.shape[1:]))


@lru_cache(maxsize=MAX_STEPS)
def _transitions(steps: int) -> Floats:
    """(depths, depths + 1): to each depth from each, if no new fade begins. The last column is the change
    if one does begin, at any of the steps.

    Each step is a random walk with heavy tails, since a body's edge can take 12 dB between two readings.
    """
    paces_db = FADE_PACE_DB + FADE_PACE_PER_DB * np.minimum(FADES_DB, 12)
    moves = (FADES_DB - FADE_DECAY * FADES_DB[:, None]) / paces_db[:, None]
    step = CELLS_DB * (1 + moves**2 / 2) ** -1.5
    step[0] = FADES_DB == 0
    step /= step.sum(axis=1, keepdims=True)
    powers = [np.linalg.matrix_power(step, count) for count in range(1, steps + 1)]
    onset = np.full_like(FADES_DB, SUDDEN_SHARE / len(FADES_DB))
    onset[1] += 1 - SUDDEN_SHARE
    begun = np.mean([onset @ power for power in powers], axis=0)
    return np.column_stack([powers[-1].T, begun - powers[-1][0]])
