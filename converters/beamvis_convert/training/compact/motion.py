"""How the radios moved during a timed survey, so that a tracker can carry them forward as well as may be."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from beamvis.bundle.motion import SurveyedMotion
from beamvis.sampling import evenly_spaced
from beamvis.scene.kalman import Coordinate
from beamvis.scene.tracks import START_SPEED
from beamvis_convert.training.compact.positions import Positions

MAX_STEP_S = 0.3  # Over a longer step between two captures, a radio may have turned round.
MIN_STEPS, MAX_STEPS = 100, 2000
MAX_VELOCITIES = 400
BOUNDS = np.log([(0.01, 300), (0.005, 0.5), (0.001, 0.1)])
"""The logarithms of the least and greatest value of each noise of `SurveyedMotion`. Shape (3, 2)."""
# Errors follow Student's t with this many degrees of freedom, since a radio may swerve or be half hidden.
TAIL = 4

Array = NDArray[np.float64]


def measure_motion(positions: Positions) -> list[SurveyedMotion]:
    """For each region whose radio moves: the Kalman filter's noises, by maximum likelihood."""
    measured = []
    for number, region in enumerate(positions.regions):
        samples = np.column_stack([positions.times_s, positions.spots[:, 2 * number : 2 * number + 2]])
        samples = samples[~np.isnan(samples).any(axis=1)]
        samples = samples[samples[:, 0].argsort()]  # (captures, time and x and y)
        steps = np.diff(samples, axis=0)
        is_step = (steps[:, 0] > 0) & (steps[:, 0] <= MAX_STEP_S)
        if region.is_fixed or is_step.sum() < MIN_STEPS:
            continue
        velocities = np.column_stack([samples[:-1, 1:][is_step], steps[is_step, 1:] / steps[is_step, :1]])
        stretch = samples[np.argmax(is_step) :][:MAX_STEPS].tolist()
        fitted = minimize(_misfit, BOUNDS.mean(axis=1), (stretch,), "Nelder-Mead", bounds=BOUNDS, tol=0.2)
        acceleration, sighting_error, time_error_s = np.exp(fitted.x).round(3).tolist()
        measured.append(
            SurveyedMotion(
                region=number,
                acceleration=acceleration,
                sighting_error=sighting_error,
                time_error_s=time_error_s,
                velocities=evenly_spaced(velocities.round(2).tolist(), MAX_VELOCITIES),
            )
        )
    return measured


def _misfit(log_noises: Array, samples: list[list[float]]) -> float:
    """The negative log-likelihood of each coordinate of each sample, given those before it."""
    acceleration, at_rest, time_error_s = np.exp(log_noises).tolist()
    total = 0.0
    for axis in (1, 2):
        last_s, coordinate = -math.inf, None
        for sample in samples:
            if coordinate and sample[0] - last_s <= MAX_STEP_S:
                foreseen = coordinate.predict(sample[0] - last_s, acceleration)
                error = math.hypot(at_rest, foreseen.speed * time_error_s)
                total += 0.5 * math.log(foreseen.place_variance + error**2)
                total += (TAIL + 1) / 2 * math.log1p(foreseen.misfit(sample[axis], error) / TAIL)
                coordinate = foreseen.update(sample[axis], error)
            else:
                coordinate = Coordinate(sample[axis], 0.0, at_rest**2, 0.0, START_SPEED**2)
            last_s = sample[0]
    return total
