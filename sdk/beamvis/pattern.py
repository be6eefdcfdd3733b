"""An antenna pattern: the gain of each of a station's beams, against the bearing of a path."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from beamvis.prediction import End
from beamvis.schema import Schema
from beamvis.vision.network import Floats

BEARINGS_DEG = np.arange(0, 360, 3, dtype=np.float32)
"""The rows of a new pattern. Three degrees is about a tenth of a station's beam."""
FINE_STEPS = 2880  # An eighth of a degree changes the gain on the skirt of a beam by about 0.1 dB.
TEMPLATES = 720  # A profile does not show its bearing to better than half a degree.


class Pattern(Schema):
    """A bearing is in degrees from the station's front, anticlockwise as seen from above."""

    end: End
    gains_db: list[list[float]] = Field(min_length=2)
    """A row for each of evenly spaced bearings from 0 to 360, with a gain for each beam, by rising number."""
    is_known: list[bool]
    """For each row: whether the survey or the codebook covers that bearing."""
    is_learned: bool
    """Whether it comes from a survey with headings. Stage 2 then gives bearings, as for a heading of 0."""

    @model_validator(mode="after")
    def _check(self) -> "Pattern":
        if len(self.is_known) != len(self.gains_db) or len(set(map(len, self.gains_db))) > 1:
            raise ValueError("expected a flag for each row of gains, and rows of one length")
        return self

    def __eq__(self, other: object) -> bool:
        """Compare the stored fields only, and not the cached arrays."""
        return isinstance(other, Pattern) and self.model_dump() == other.model_dump()

    def gains_at(self, bearings_deg: Floats) -> Floats:
        """Each beam's gain in dB, (..., beams), at bearings of any shape (...)."""
        return np.moveaxis(self.gains_by_beam(bearings_deg), 0, -1)

    def gains_by_beam(self, bearings_deg: Floats) -> Floats:
        """The same gains as (beams, ...)."""
        return self._fine_db.take(_fine_steps(bearings_deg), axis=1)

    def knows(self, bearings_deg: Floats) -> NDArray[np.bool_]:
        return self._fine_is_known.take(_fine_steps(bearings_deg))

    def bearings_of(self, profiles_db: Floats) -> Floats:
        """The bearings, (paths,), that best match the profiles, (paths, beams), by template matching."""
        likeness = _amplitudes(profiles_db) @ self._templates
        return np.asarray(likeness.argmax(axis=1) * (360 / TEMPLATES), np.float32)

    @cached_property
    def _fine_db(self) -> Floats:
        """(beams, `FINE_STEPS`): the gains at finer bearings, by linear interpolation."""
        rows = np.arange(len(self.gains_db))
        fine_rows = np.arange(FINE_STEPS) * len(rows) / FINE_STEPS
        columns = [
            np.interp(fine_rows, rows, gains, period=len(rows)) for gains in np.transpose(self.gains_db)
        ]
        return np.array(columns, np.float32)

    @cached_property
    def _fine_is_known(self) -> NDArray[np.bool_]:
        nearest_rows = np.rint(np.arange(FINE_STEPS) * len(self.is_known) / FINE_STEPS).astype(int)
        return np.array(self.is_known).take(nearest_rows, mode="wrap")

    @cached_property
    def _templates(self) -> Floats:
        """(beams, `TEMPLATES`): the beams' amplitudes at each bearing, as unit vectors."""
        amplitudes = _amplitudes(self._fine_db[:, :: FINE_STEPS // TEMPLATES])
        return np.asarray(amplitudes / np.linalg.norm(amplitudes, axis=0))


def _fine_steps(bearings_deg: Floats) -> NDArray[np.intp]:
    return np.asarray(np.rint(bearings_deg * (FINE_STEPS / 360)).astype(np.intp) % FINE_STEPS)


def _amplitudes(gains_db: Floats) -> Floats:
    return np.asarray(10 ** (gains_db / 20))
