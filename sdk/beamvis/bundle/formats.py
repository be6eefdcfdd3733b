"""The formats of bundles and runs. Every earlier one is brought up to date here, as it is read.

To change what either stores: raise `FORMAT`, and add a step to `STEPS`. A step works on plain JSON and spells
out its own values, so that nothing in today's code can change what an old file means.
"""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

from pydantic_core import to_json

from beamvis.errors import BeamvisError

FORMAT = 3

Json = dict[str, Any]
Models = Mapping[str, bytes]
"""A bundle's TFLite files, by network. A run has none."""


def check_format(stored: Json, source: object, error: type[BeamvisError]) -> int:
    version = stored.get("format")
    if not (type(version) is int and 1 <= version <= FORMAT):
        raise error(f"{source}: expected format {FORMAT} or earlier, found {version}; upgrade beamvis")
    return version


def migrate(stored: Json, models: Models, source: object, error: type[BeamvisError]) -> None:
    """Bring a bundle's manifest or a run's index to `FORMAT`, in place."""
    version = check_format(stored, source, error)
    try:
        for step in STEPS[version - 1 :]:
            step(stored, models)
    except (AttributeError, LookupError, TypeError, ValueError) as failure:
        raise error(f"{source}: expected format {version}, and it is malformed at {failure}") from None
    stored["format"] = FORMAT


def _from_1_to_2(stored: Json, models: Models) -> None:
    """Format 1 left these values to the code that read it, and its identity to be worked out."""
    site = stored["site"]
    if models:
        stored["identity"] = hashlib.sha256(b"".join([to_json(site), *models.values()])).hexdigest()
    for camera in filter(None, site["cameras"].values()):
        camera["view"].update(dark_level=8, min_intact_share=0.55, still_share=0.55, landmarks=None)

    layout = site["layout"]
    if layout["arch"] == "paper":
        layout["presence_tests"] = layout.pop("watches")
        layout["evidence_cells"] = 3
        return
    layout["thermometer_steps"] = 8
    layout["voting"] = {
        "radio_px": 10,
        "stride_px": 4,
        "field_px": 23,
        "zero_level": 3.0,
        "logit_unit": 2.0,
        "offset_unit_px": 3.0,
        "log_size_unit": 0.5,
        "vote_score": 0.3,
        "found_score": 0.5,
        "sure_score": 1.0,
        "rival_score": 0.0,
        "merge_distance": 0.6,
        "max_sightings": 4,
    }
    layout["regions"] = layout.pop("tracks")
    for region in layout["regions"]:
        region["radius"] = region.pop("reach")
        region["radio_size"] = region.pop("size")
        region.update(max_drift=None, surroundings=None)
        if region["window"]:
            names = "left", "top", "step_x", "step_y", "columns", "rows"
            window = dict(zip(names, region["window"], strict=True))
            window["supersampling"] = 2 if max(window["step_x"], window["step_y"]) > 4 else 1
            region["window"] = window


def _from_2_to_3(stored: Json, models: Models) -> None:
    """Format 3 lets stage 2 give paths, and keeps more of what a tracker needs."""
    stored["site"].update(paths=None, pattern=None, edge_steps=[], motion=[])


STEPS: list[Callable[[Json, Models], None]] = [_from_1_to_2, _from_2_to_3]
