"""What `compact` learns about a site besides its networks: where each radio appears."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from beamvis.images import Size
from beamvis.prediction import Box, End
from beamvis.schema import Schema
from beamvis.vision.compact.votes import Voting
from beamvis.vision.compact.window import Window

Point = tuple[float, float]
"""x and y, in the survey's pixels."""
Sightings = Mapping[tuple[str, End], Sequence[Point]]
"""For a camera and a radio, the centre of each thing that could be that radio, likeliest first."""
Centres = Mapping[tuple[str, End], Point]
"""For a camera and a radio, the centre of the one thing that is known to be that radio."""

# A frame needs this many pixels for each of a window's. Above 1, the answers hardly change.
LEAST_DETAIL = 1.5
LEAST_WIDTH_PX = 640  # This is twice a thumbnail's width, and enough to keep an edge's two pixels apart.


class Surroundings(Schema):
    """Where to look for a radio that is not in its window, to tell whether it has left or is hidden."""

    places: list[tuple[float, float, PositiveFloat]]
    """Further places for the window: its left, its top and a scale, since a near radio looks larger."""
    scenery: list[Point]
    """What the detector took for the radio there during the survey."""
    found_score: float
    """The least score there. It is higher than in the window, on which the detector was trained."""


class Region(Schema):
    """Where one camera saw one radio during the survey. Lengths are in the survey's pixels."""

    camera: str
    device: End
    centre: Point
    radius: PositiveFloat
    """The distance from `centre` that stage 2 reads as 1."""
    radio_size: tuple[PositiveFloat, PositiveFloat]
    """The radio's typical width and height."""
    window: Window | None
    """`None` if the survey had no boxed frames from this camera."""
    surroundings: Surroundings | None = None
    max_drift: PositiveFloat | None = None
    """If the radio never moved: how far from `centre` it may seem to be, in radio sizes."""

    @property
    def is_fixed(self) -> bool:
        return self.max_drift is not None

    def is_near(self, a: Point, b: Point, radio_sizes: float) -> bool:
        width, height = self.radio_size
        return abs(a[0] - b[0]) <= radio_sizes * width and abs(a[1] - b[1]) <= radio_sizes * height

    def shows_fixed_radio(self, points: Sequence[Point]) -> bool:
        """Whether the radio never moved, and one of the sightings is in its place."""
        drift = self.max_drift
        return drift is not None and any(self.is_near(point, self.centre, drift) for point in points)


class CompactLayout(Schema):
    arch: Literal["compact"] = "compact"
    regions: list[Region] = Field(min_length=1)
    voting: Voting
    surveyed: list[list[float | None]]
    """Surveyed positions: x and y for each region, or `None` twice where the radio was hidden."""
    tolerance: float
    """How far from one of them, in radio sizes, the radios may stand."""
    thermometer_steps: PositiveInt
    """How many of stage 2's inputs each value is spread over."""

    @model_validator(mode="after")
    def _check(self) -> "CompactLayout":
        if any(len(position) != 2 * len(self.regions) for position in self.surveyed):
            raise ValueError("expected x and y for each region in every surveyed position")
        return self

    def surveyed_points(self, region_number: int) -> NDArray[np.float64]:
        """(positions, 2): those of the surveyed positions at which that region's radio was seen."""
        points = np.array(self.surveyed, float).reshape(-1, len(self.regions), 2)[:, region_number]
        return np.asarray(points[~np.isnan(points[:, 0])])

    def least_width(self, camera: str, size: Size) -> float:
        """The least width of a frame that gives the same results as the survey's, which have `size`."""
        sides_px = [min(region.radio_size) for region in self.regions if region.camera == camera]
        for_radios = size[0] * LEAST_DETAIL * self.voting.radio_px / min(sides_px, default=size[0])
        return min(max(for_radios, LEAST_WIDTH_PX), size[0])

    def areas(self, camera: str, size: Size) -> list[tuple[End | None, Box]]:
        """Where each radio was surveyed, in the pixels of a camera's surveyed frames, which have `size`."""
        areas: list[tuple[End | None, Box]] = []
        for number, region in enumerate(self.regions):
            if region.camera == camera and len(seen := self.surveyed_points(number)):
                half = np.divide(region.radio_size, 2)
                x0, y0 = (seen.min(axis=0) - half).tolist()
                x1, y1 = (seen.max(axis=0) + half).tolist()
                areas.append((region.device, (x0, y0, x1, y1)))
        return areas


def detector_name(region_number: int) -> str:
    return f"detector-{region_number}"


def place(regions: Sequence[Region], sightings: Sightings) -> Centres:
    """A radio that moves is where its one sighting is. A fixed one is in its place, seen or not."""
    centres = {}
    for region in regions:
        key = region.camera, region.device
        if region.is_fixed:
            centres[key] = region.centre
        elif len(points := sightings.get(key, ())) == 1:
            centres[key] = points[0]
    return centres


def displaced(regions: Sequence[Region], sightings: Sightings) -> set[End]:
    """The fixed radios that some camera sees elsewhere, and none in their place."""
    is_in_place: dict[End, bool] = {}
    for region in regions:
        if region.is_fixed and (points := sightings.get((region.camera, region.device))):
            is_in_place[region.device] = is_in_place.get(region.device) or region.shows_fixed_radio(points)
    return {device for device, is_there in is_in_place.items() if not is_there}
