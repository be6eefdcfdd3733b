"""What a bundle holds in order to warn of blockages."""

from pydantic import PositiveFloat

from beamvis.bundle.figures import WarningScore
from beamvis.prediction import End
from beamvis.schema import Schema
from beamvis.vision.people.layout import WatchedView


class Anchor(Schema):
    """Where one end of the link is, on the watched view's floor."""

    moves: bool
    place_m: tuple[float, float]
    """Its place on the floor; or, if it moves, an offset from the place under its sighting."""
    height_m: float


class Sightline(Schema):
    """The link's direct path, as the survey's fades show it."""

    ends: dict[End, Anchor]
    half_width_m: PositiveFloat
    """A person whose waist is within this distance of the path blocks it."""


class Warnings(Schema):
    view: WatchedView
    sightline: Sightline
    held_out: WarningScore | None = None
    """How well it warned of the survey's fades that it was not fitted to."""
