"""What `compact` learns about a site besides its networks: where each radio appears."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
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
"""The same, where there is only one such thing."""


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

    def areas(self, camera: str, size: Size) -> list[Box]:
        """Where in a camera's frames the radios were surveyed, as fractions of their `size`."""
        points = np.array(self.surveyed, float).reshape(-1, len(self.regions), 2)
        areas = []
        for number, region in enumerate(self.regions):
            seen = points[~np.isnan(points[:, number, 0]), number]  # (positions, 2)
            if region.camera == camera and len(seen):
                half = np.divide(region.radio_size, 2)
                x0, y0 = ((seen.min(axis=0) - half) / size).tolist()
                x1, y1 = ((seen.max(axis=0) + half) / size).tolist()
                areas.append((x0, y0, x1, y1))
        return areas


def detector_name(region_number: int) -> str:
    return f"detector-{region_number}"


def unambiguous(sightings: Sightings) -> Centres:
    return {key: points[0] for key, points in sightings.items() if len(points) == 1}
