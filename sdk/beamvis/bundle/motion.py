"""How a radio moved through one camera's frames during the survey. Lengths are in radio sizes."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from beamvis.schema import Schema


class SurveyedMotion(Schema):
    region: NonNegativeInt
    """The region's index in the layout."""
    acceleration: PositiveFloat
    """The spectral density of its white-noise acceleration, in sizes squared per second cubed."""
    sighting_error: PositiveFloat
    """The standard deviation of a clear sighting."""
    time_error_s: NonNegativeFloat = 0.0
    """The standard deviation of a sighting's time, which matters more the faster the radio moves."""
    velocities: list[tuple[float, float, float, float]] = Field(default_factory=list)
    """Samples of x, y and their speeds, from which a new track takes its first guess."""
