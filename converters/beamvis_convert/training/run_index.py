"""The file that describes a run. Reading it needs no TensorFlow."""

from pathlib import Path

from pydantic import Field

from beamvis.bundle.formats import FORMAT, migrate
from beamvis.bundle.site import Site
from beamvis.errors import BeamvisError
from beamvis.schema import Schema, read_json, validate

INDEX = "run.json"
RADIO_NOT_FOUND = "a radio was not found"
"""The one cause for leaving a capture out that a box can mend."""


class Index(Schema):
    format: int = FORMAT
    survey: str
    """The survey's folder, relative to the run's."""
    networks: list[str]
    site: Site
    left_out: dict[str, str] = Field(default_factory=dict)
    """The captures that training passed over, each with the cause in a few words."""


def read_index(folder: Path) -> Index:
    if not (path := folder / INDEX).is_file():
        raise BeamvisError(f"{folder}: expected a run from `beamvis-convert train`, found no {INDEX}")
    stored = read_json(path.read_bytes(), path, BeamvisError)
    migrate(stored, {}, path, BeamvisError)
    return validate(Index, stored, path, BeamvisError)
