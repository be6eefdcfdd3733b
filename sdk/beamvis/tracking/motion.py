"""Where something will be: a constant-velocity Kalman filter. Lengths are in radio sizes."""

import math
from typing import NamedTuple

START_SPEED = 4.0  # the standard deviation of a new track's, in sizes a second: a brisk walk
FAINT_ERROR, CLEAR_SCORE = 0.15, 0.95  # a fainter sighting is partly hidden, and so off centre


class Sighting(NamedTuple):
    x: float
    y: float
    score: float


class Gait(NamedTuple):
    acceleration: float
    """Its spectral density, in sizes squared per second cubed."""
    error: float
    """The standard deviation of a clear sighting."""


GAITS = Gait(acceleration=12.0, error=0.02), Gait(acceleration=1.0, error=0.06)
"""A marker on someone who turns in half a second; and a vehicle, whose box jitters."""


class Motion(NamedTuple):
    """Its x and y are independent, and have the same covariance."""

    gait: Gait
    x: float
    y: float
    x_speed: float
    y_speed: float
    covariance: tuple[float, float, float]
    """Of position with itself, position with speed, and speed with itself."""

    @classmethod
    def starting(cls, gait: Gait, sighting: Sighting) -> "Motion":
        return cls(gait, sighting.x, sighting.y, 0, 0, (gait.error**2, 0, START_SPEED**2))

    @property
    def deviation(self) -> float:
        return math.sqrt(self.covariance[0])

    def after(self, elapsed_s: float) -> "Motion":
        position, both, speed = self.covariance
        noise = self.gait.acceleration * abs(elapsed_s)
        covariance = (
            position + 2 * both * elapsed_s + speed * elapsed_s**2 + noise * elapsed_s**2 / 3,
            both + speed * elapsed_s + noise * elapsed_s / 2,
            speed + noise,
        )
        x, y = self.x + self.x_speed * elapsed_s, self.y + self.y_speed * elapsed_s
        return Motion(self.gait, x, y, self.x_speed, self.y_speed, covariance)

    def corrected(self, sighting: Sighting) -> "Motion":
        position, both, speed = self.covariance
        error = self.gait.error if sighting.score >= CLEAR_SCORE else FAINT_ERROR
        gain, speed_gain = position / (position + error**2), both / (position + error**2)
        dx, dy = sighting.x - self.x, sighting.y - self.y
        return Motion(
            self.gait,
            x=self.x + gain * dx,
            y=self.y + gain * dy,
            x_speed=self.x_speed + speed_gain * dx,
            y_speed=self.y_speed + speed_gain * dy,
            covariance=(position * (1 - gain), both * (1 - gain), speed - speed_gain * both),
        )
