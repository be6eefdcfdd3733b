"""The report's pictures, which are embedded in it."""

import base64
from collections.abc import Sequence

from beamvis.evaluation.drawing import draw
from beamvis.evaluation.report.misses import KINDS, WRONG, Miss
from beamvis.images import Frame, as_jpeg
from beamvis.sampling import evenly_spaced
from beamvis.survey import Survey

WORST_BEAMS, OF_EACH_REASON = 6, 2
GALLERY_WIDTH_PX, MAX_WIDTH_PX = 720, 1400


def gallery(
    misses: Sequence[Miss], survey: Survey, cameras: Sequence[str]
) -> dict[str, list[tuple[Miss, str]]]:
    """Some misses of every kind, each with its picture if it has frames."""
    shown = {}
    for kind in KINDS:
        own = [miss for miss in misses if miss.kind == kind]
        if kind == WRONG:
            own = sorted(own, key=lambda miss: -miss.loss_db)[:WORST_BEAMS]
        else:
            own = evenly_spaced(own, OF_EACH_REASON)
        if own:
            shown[kind] = [(miss, _picture(miss, survey, cameras)) for miss in own]
    return shown


def embed(picture: Frame) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(as_jpeg(picture, MAX_WIDTH_PX)).decode()


def _picture(miss: Miss, survey: Survey, cameras: Sequence[str]) -> str:
    frames = survey.frames(miss.outcome.capture, cameras)
    return embed(draw(frames, miss.outcome.prediction, GALLERY_WIDTH_PX)) if frames else ""
