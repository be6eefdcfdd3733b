"""What `compact` learns about a site besides its networks: where each radio appears."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from beamvis.compact.window import Window
from beamvis.images import Size
from beamvis.prediction import Box, End
from beamvis.record import Record
from beamvis.runtime import Floats

Centres = Mapping[tuple[str, End], tuple[float, float]]
"""Where each camera sees each device, in the survey's pixels."""

RAMPS = 8
_RAMP_STARTS = RAMPS / 2 - np.arange(RAMPS, dtype=np.float32)


class Track(Record):
    """One radio, as one camera saw it over the survey. Lengths are in the survey's pixels."""

    camera: str
    device: End
    centre: tuple[float, float]
    reach: PositiveFloat
    """The distance from `centre` that stage 2 reads as 1."""
    size: tuple[PositiveFloat, PositiveFloat]
    """The radio's typical width and height."""
    window: Window | None
    """`None` if the survey had no boxed frames from this camera."""


class Layout(Record):
    arch: Literal["compact"] = "compact"
    tracks: list[Track] = Field(min_length=1)
    surveyed: list[list[float | None]]
    """Surveyed positions: x and y for each track, or `None` twice where the radio was hidden."""
    tolerance: float
    """How far from one of them, in radio sizes, the radios may stand."""

    @model_validator(mode="after")
    def _check(self) -> "Layout":
        if any(len(position) != 2 * len(self.tracks) for position in self.surveyed):
            raise ValueError("expected x and y for each track in every surveyed position")
        return self

    def areas(self, camera: str, size: Size) -> list[Box]:
        """Where in a camera's frames the radios were surveyed, as shares of their `size`."""
        points, areas = np.array(self.surveyed, float).reshape(-1, len(self.tracks), 2), []
        for at, track in enumerate(self.tracks):
            if track.camera == camera and len(seen := points[~np.isnan(points[:, at, 0]), at]):
                half = np.divide(track.size, 2)
                x0, y0, x1, y1 = (
                    (np.array([seen.min(axis=0) - half, seen.max(axis=0) + half]) / size).ravel().tolist()
                )
                areas.append((x0, y0, x1, y1))
        return areas


def detector_name(track_number: int) -> str:
    return f"detector-{track_number}"


def features(tracks: Sequence[Track], centres: Centres) -> Floats:
    """For each track x, y and 1, or three zeros where the radio is not seen."""
    values: list[float] = []
    for track in tracks:
        if at := centres.get((track.camera, track.device)):
            values += (at[0] - track.centre[0]) / track.reach, (at[1] - track.centre[1]) / track.reach, 1
        else:
            values += 0, 0, 0
    return np.array(values, np.float32)


def as_ramps(values: Floats) -> Floats:
    """Each value from -1 to 1 as `RAMPS` values from 0 to 1 that fill in turn, which is stage 2's input.

    One int8 has 256 steps, too few for a street of 64 beams.
    """
    filled: Floats = values[:, None] * (RAMPS / 2) + _RAMP_STARTS
    return np.minimum(np.maximum(filled, 0), 1).reshape(1, 1, -1)
