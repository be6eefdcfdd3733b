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
    index: int = Field(ge=0, le=MAX_BEAM_NUMBER)
    azimuth_deg: float | None = None
    elevation_deg: float | None = None
    weights: list[tuple[float, float]] | None = None
    """Real and imaginary part for each antenna element."""


class Codebook(Schema):
    beams: list[Beam] = Field(min_length=1)

    @model_validator(mode="after")
    def _check(self) -> "Codebook":
        index, count = Counter(beam.index for beam in self.beams).most_common(1)[0]
        if count > 1:
            raise ValueError(f"beam {index} is listed {count} times")
        if len(sizes := {len(beam.weights) for beam in self.beams if beam.weights}) > 1:
            raise ValueError(f"expected as many weights for every beam, found {sorted(sizes)}")
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Codebook) and self.beams == other.beams  # the cached arrays do not compare

    @classmethod
    def load(cls, path: Path) -> "Codebook":
        """From a user's file, which may have other keys too."""
        beams = [_known_keys(entry) for entry in beam_entries(path)]
        return validate(cls, {"beams": beams}, path, SurveyError)

    def save(self, path: Path) -> None:
        lines = ",\n".join(beam.model_dump_json(exclude_none=True) for beam in self.beams)
        with replacing(path) as draft:
            draft.write_text(f'{{"beams": [\n{lines}\n]}}\n', encoding="utf-8")

    @classmethod
    def of_numbers(cls, numbers: Iterable[int]) -> "Codebook":
        return cls(beams=[Beam(index=number) for number in sorted(set(numbers))])

    @cached_property
    def weights(self) -> dict[int, Weights | None]:
        """Each beam's weights by its number. They lie over `bytes`, so nobody can make them writable."""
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
    """The measurements in a sweep. As in 802.11ad, each end tries its beams in turn."""
    return sum(len(codebook.beams) for codebook in codebooks.values())
