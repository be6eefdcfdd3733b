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
    """If it moves, this is added to the place under its sighting."""
    height_m: float


class Sightline(Schema):
    """The link's direct path, as the survey's fades show it."""

    ends: dict[End, Anchor]
    half_width_m: PositiveFloat
    """A person whose middle is this near to it blocks it."""


class Warnings(Schema):
    view: WatchedView
    sightline: Sightline
    held_out: WarningScore | None = None
    """How it did on fades that it was not fitted to."""
