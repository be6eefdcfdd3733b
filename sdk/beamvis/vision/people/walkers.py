"""Where people are on the floor, and where they are going: constant-velocity Kalman filters, side by side."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beamvis.vision.people.viewpoint import Array

ACCELERATION = 1.5  # In m2/s3, this spectral density lets a walker swerve by about 1.2 m/s in a second.
START_SPEED = 1.5  # A newcomer's speed has this standard deviation in m/s, since it may be a vehicle.
OUTLIER = 3.0  # Beyond this squared Mahalanobis distance a measurement counts less, as in Huber's loss.

# These are blocks of the transition and noise matrices, over (x, y, x speed, y speed).
SAME, FROM_SPEED = np.eye(4), np.eye(4, k=2)
PLACES, BOTH, SPEEDS = np.diag([1.0, 1, 0, 0]), FROM_SPEED + FROM_SPEED.T, np.diag([0.0, 0, 1, 1])


class Walkers(NamedTuple):
    """The people in view at one time. It says nothing of who they are, or where they have been."""

    time_s: float
    states: Array
    """(people, 4): x and y in metres, and their speeds."""
    covariances: Array
    """(people, 4, 4)."""

    @classmethod
    def nobody(cls, time_s: float) -> "Walkers":
        return cls(time_s, np.zeros((0, 4)), np.zeros((0, 4, 4)))

    @property
    def places_m(self) -> Array:
        return self.states[:, :2]

    def only(self, kept: list[bool]) -> "Walkers":
        return self if all(kept) else Walkers(self.time_s, self.states[kept], self.covariances[kept])

    def at(self, time_s: float) -> "Walkers":
        elapsed_s = time_s - self.time_s
        step = SAME + elapsed_s * FROM_SPEED
        noise = ACCELERATION * abs(elapsed_s) * (elapsed_s**2 / 3 * PLACES + elapsed_s / 2 * BOTH + SPEEDS)
        return Walkers(time_s, self.states @ step.T, step @ self.covariances @ step.T + noise)

    def corrected(self, places_m: Array, errors: Array, is_measured: NDArray[np.bool_]) -> "Walkers":
        """The Kalman update with measured places, (people, 2), whose covariances are `errors`, (people, 2,
        2).
        """
        innovations_m = (places_m - self.places_m)[:, :, None]
        doubts = self.covariances[:, :2, :2]
        surprises = innovations_m.transpose(0, 2, 1) @ np.linalg.inv(doubts + errors) @ innovations_m
        errors = errors * np.maximum(surprises / OUTLIER, 1)
        gains = self.covariances[:, :, :2] @ np.linalg.inv(doubts + errors) * is_measured[:, None, None]
        states = self.states + (gains @ innovations_m)[:, :, 0]
        return Walkers(self.time_s, states, self.covariances - gains @ self.covariances[:, :2])

    def joined_by(self, places_m: Array, errors: Array) -> "Walkers":
        states = np.column_stack([places_m, np.zeros_like(places_m)])
        covariances = np.tile(START_SPEED**2 * np.eye(4), (len(places_m), 1, 1))
        covariances[:, :2, :2] = errors
        return Walkers(
            self.time_s,
            np.concatenate([self.states, states]),
            np.concatenate([self.covariances, covariances]),
        )
