"""Where something will be: a constant-velocity Kalman filter for one coordinate. Lengths are in radio sizes.

It is the continuous white noise acceleration model of Bar-Shalom, Li and Kirubarajan, "Estimation with
Applications to Tracking and Navigation", 2001.
"""

from typing import NamedTuple


class Coordinate(NamedTuple):
    place: float
    speed: float
    place_variance: float
    covariance: float
    speed_variance: float

    def predict(self, elapsed_s: float, acceleration: float) -> "Coordinate":
        """`acceleration` is a spectral density, in sizes squared per second cubed."""
        noise = acceleration * abs(elapsed_s)
        drift = 2 * self.covariance * elapsed_s + (self.speed_variance + noise / 3) * elapsed_s**2
        return Coordinate(
            place=self.place + self.speed * elapsed_s,
            speed=self.speed,
            place_variance=self.place_variance + drift,
            covariance=self.covariance + (self.speed_variance + noise / 2) * elapsed_s,
            speed_variance=self.speed_variance + noise,
        )

    def update(self, seen: float, error: float) -> "Coordinate":
        """`error` is the standard deviation of the sighting."""
        variance = self.place_variance + error**2
        gain, speed_gain = self.place_variance / variance, self.covariance / variance
        return Coordinate(
            place=self.place + gain * (seen - self.place),
            speed=self.speed + speed_gain * (seen - self.place),
            place_variance=self.place_variance * (1 - gain),
            covariance=self.covariance * (1 - gain),
            speed_variance=self.speed_variance - speed_gain * self.covariance,
        )

    def misfit(self, seen: float, error: float) -> float:
        """The normalised innovation squared, which averages 1 if the noises are right."""
        return (seen - self.place) ** 2 / (self.place_variance + error**2)
