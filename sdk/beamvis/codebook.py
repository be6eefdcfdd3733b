"""A radio's beams: their numbers and, where known, their directions and antenna weights."""

import hashlib
import struct
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from beamvis.errors import SurveyError
from beamvis.files import read_unicode, replacing
from beamvis.schema import Schema, read_json, validate

Weights = NDArray[np.complex64]

MAX_BEAM_NUMBER = 2**31 - 1


class Beam(Schema):
    """One beam of a codebook. Only its number is required."""

    index: int = Field(ge=0, le=MAX_BEAM_NUMBER)
    """The radio's own number for the beam, such as a sector ID. The numbers need not be consecutive."""
    azimuth_deg: float | None = None
    """The beam's horizontal angle from the array's boresight in degrees, or `None` if it is not known."""
    elevation_deg: float | None = None
    """The beam's vertical angle from the array's boresight in degrees, or `None` if it is not known."""
    weights: list[tuple[float, float]] | None = None
    """The real and the imaginary part of each antenna element's weight, or `None` if they are not known."""


class Codebook(Schema):
    """The beams that one radio can use.

    Raises:
        pydantic.ValidationError: There is no beam, two have the same number, or two have weights for
            different numbers of elements.
    """

    beams: list[Beam] = Field(min_length=1)
    """The beams, in any order."""

    @model_validator(mode="after")
    def _check(self) -> "Codebook":
        index, count = Counter(beam.index for beam in self.beams).most_common(1)[0]
        if count > 1:
            raise ValueError(f"beam {index} is listed {count} times")
        if len(sizes := {len(beam.weights) for beam in self.beams if beam.weights}) > 1:
            raise ValueError(f"expected as many weights for every beam, found {sorted(sizes)}")
        return self

    def __eq__(self, other: object) -> bool:
        # Pydantic's own comparison would include the cached arrays, whose `==` gives no single truth value.
        return isinstance(other, Codebook) and self.beams == other.beams

    @classmethod
    def load(cls, path: Path) -> "Codebook":
        """Read a codebook's JSON file. Keys that `Beam` does not have are ignored.

        Raises:
            BeamvisError: The file is not a valid codebook.
        """
        beams = [_known_keys(entry) for entry in beam_entries(path)]
        return validate(cls, {"beams": beams}, path, SurveyError)

    def save(self, path: Path) -> None:
        """Write the codebook as JSON. It replaces any earlier file, whole or not at all."""
        lines = ",\n".join(beam.model_dump_json(exclude_none=True) for beam in self.beams)
        with replacing(path) as draft:
            draft.write_text(f'{{"beams": [\n{lines}\n]}}\n', encoding="utf-8")

    @classmethod
    def of_numbers(cls, numbers: Iterable[int]) -> "Codebook":
        """A codebook of these beam numbers in rising order, without directions or weights."""
        return cls(beams=[Beam(index=number) for number in sorted(set(numbers))])

    @cached_property
    def weights(self) -> dict[int, Weights | None]:
        """Each beam's weights by its number: read-only complex64 of shape (elements,), or `None`."""
        # An array that is backed by `bytes` cannot be made writable again, so callers can share it safely.
        return {
            beam.index: np.frombuffer(np.array(beam.weights, np.float32).tobytes(), np.complex64)
            if beam.weights
            else None
            for beam in self.beams
        }

    @cached_property
    def identity(self) -> str:
        """SHA-256, in hex, of each beam's number, element count and weights, by rising number.

        Numbers and counts are little-endian uint32; weights are little-endian float32, real part first.
        """
        digest = hashlib.sha256()
        for index, weights in sorted(self.weights.items()):
            packed = b"" if weights is None else weights.astype("<c8").tobytes()
            digest.update(struct.pack("<II", index, len(packed) // 8) + packed)
        return digest.hexdigest()


def beam_entries(path: Path) -> list[dict[str, Any]]:
    """The beams of a user's file, as they are written."""
    whole = read_json(read_unicode(path, SurveyError), path, SurveyError)
    entries = (_in_lower_case(whole) | whole).get("beams")
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise SurveyError(f'{path}: expected "beams": a list with an object for each beam')
    return entries


def _known_keys(entry: dict[str, Any]) -> dict[str, Any]:
    """A key in another letter case, or `weight` for `weights`, counts if its value is of the right kind."""
    lowered = _in_lower_case(entry)
    angles = {key: lowered.get(key) for key in ("azimuth_deg", "elevation_deg")}
    respelt = {
        "index": lowered.get("index"),
        **{key: angle if isinstance(angle, int | float) else None for key, angle in angles.items()},
        "weights": next(filter(_is_list_of_parts, map(lowered.get, ["weights", "weight"])), None),
    }
    return {key: entry.get(key, value) for key, value in respelt.items()}


def _in_lower_case(entry: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in entry.items()}


def _is_list_of_parts(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(parts, list) and len(parts) == 2 for parts in value)


def steering_weights(
    columns: int, rows: int, azimuths_deg: Sequence[float], spacing: float
) -> NDArray[np.complex128]:
    """Steering vectors of a uniform rectangular array, at zero elevation and of unit power.

    The weight of an element is exp(-2j pi * spacing * column * sin(azimuth)) / sqrt(elements), where
    `spacing` is the distance between columns in wavelengths. Shape (azimuths, rows * columns), with the
    elements row by row.
    """
    column_of_element = np.tile(np.arange(columns), rows)
    cycles = spacing * np.outer(np.sin(np.radians(azimuths_deg)), column_of_element)
    return np.asarray(np.exp(-2j * np.pi * cycles) / np.sqrt(columns * rows))


def sweep_cost(codebooks: Mapping[Any, Codebook]) -> int:
    """The number of measurements in a sweep. As in 802.11ad, each end tries its beams in turn."""
    return sum(len(codebook.beams) for codebook in codebooks.values())
