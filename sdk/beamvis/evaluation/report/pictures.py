"""The report's pictures, which are embedded in the page."""

import base64
from collections.abc import Sequence

import numpy as np

from beamvis.evaluation.drawing import draw
from beamvis.evaluation.report.misses import KINDS, WRONG, Miss
from beamvis.images import Frame, as_jpeg
from beamvis.sampling import evenly_spaced
from beamvis.survey import Survey

WORST_BEAMS, OF_EACH_KIND = 6, 2  # The gallery shows this many wrong beams, and this many of any other kind.
GALLERY_WIDTH_PX, MAX_WIDTH_PX = 720, 1400


def gallery(
    misses: Sequence[Miss], survey: Survey, cameras: Sequence[str]
) -> dict[str, list[tuple[Miss, str]]]:
    """By kind of miss: some examples, each with its picture as a data URL, or "" if it has no frames."""
    shown = {}
    for kind in KINDS:
        own = [miss for miss in misses if miss.kind == kind]
        own = _worst(own) if kind == WRONG else evenly_spaced(own, OF_EACH_KIND)
        if own:
            shown[kind] = [(miss, _picture(miss, survey, cameras)) for miss in own]
    return shown


def embed(picture: Frame) -> str:
    """A BGR picture as the data URL of a JPEG."""
    return "data:image/jpeg;base64," + base64.b64encode(as_jpeg(picture, MAX_WIDTH_PX)).decode()


def _worst(misses: Sequence[Miss]) -> list[Miss]:
    """The worst of each part of the misses, worst first. The worst overall are often consecutive frames."""
    parts = filter(len, np.array_split(np.arange(len(misses)), WORST_BEAMS))
    worst = [max((misses[at] for at in part), key=lambda miss: miss.loss_db) for part in parts]
    return sorted(worst, key=lambda miss: -miss.loss_db)


def _picture(miss: Miss, survey: Survey, cameras: Sequence[str]) -> str:
    frames = survey.frames(miss.outcome.capture, cameras)
    return embed(draw(frames, miss.outcome.prediction, GALLERY_WIDTH_PX)) if frames else ""
