"""A bundle's `manifest.json`, which holds all that gives its networks their meaning. See docs/bundle.md."""

import hashlib
from collections.abc import Mapping
from typing import Literal

from beamvis.bundle.figures import Parity
from beamvis.bundle.formats import FORMAT
from beamvis.bundle.site import Site
from beamvis.prediction import Box, End, Pair
from beamvis.schema import Schema

Precision = Literal["int8", "float16", "float32"]


class Example(Schema):
    """One moment that the bundle answers, to time it and to check it from end to end."""

    cameras: list[str]
    """The cameras whose frame the bundle holds. If there are none, `boxes` are the input."""
    boxes: dict[str, dict[End, Box]]
    pair: Pair


class Manifest(Schema):
    format: int = FORMAT
    identity: str
    """The result of `new_identity` at export. It is stored, so that no later format changes it."""
    precision: Precision
    networks: list[str]
    parity: Parity | None
    example: Example
    site: Site


def new_identity(site: Site, models: Mapping[str, bytes]) -> str:
    """SHA-256, in hex, of all that training learned and of the networks."""
    return hashlib.sha256(b"".join([site.model_dump_json().encode(), *models.values()])).hexdigest()
