"""Planning where to look for a radio that is not in its window, and what to pass over there."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from beamvis.images import Size
from beamvis.sampling import evenly_spaced
from beamvis.survey import Capture
from beamvis.vision.compact.layout import Point, Region, Sightings, Surroundings
from beamvis.vision.compact.search import SAME_THING, Search
from beamvis.vision.compact.window import Window
from beamvis.vision.network import Network
from beamvis.vision.view.aligner import AlignedFrame
from beamvis_convert.training.augment import SERVICE_RELIGHTING, relight
from beamvis_convert.training.compact.architecture import VOTING
from beamvis_convert.training.plan import TrainingPlan

MAX_WINDOWS = 24  # two rings round the radio's own. Each costs as much as that one
FOUND_SCORE = 0.8
MAX_FRAMES = 30  # in which scenery is sought


def with_surroundings(
    plan: TrainingPlan, region: Region, detector: Network, found: Mapping[str, Sightings]
) -> Region:
    """`found` has each capture's sightings, by its name."""
    camera = plan.cameras[region.camera]
    assert camera and region.window
    bare = Surroundings(corners=_corners(region.window, camera.size), scenery=[], found_score=FOUND_SCORE)
    search = Search(region.model_copy(update={"surroundings": bare}), camera.size, VOTING, detector)
    shown = [
        capture
        for capture in plan.survey.captures
        if region.camera in capture.images and found.get(capture.name, {}).get((region.camera, region.device))
    ]
    scenery = _scenery(plan, search, evenly_spaced(shown, MAX_FRAMES), found)
    return region.model_copy(update={"surroundings": bare.model_copy(update={"scenery": scenery})})


def _corners(window: Window, frame: Size) -> list[Point]:
    """The nearest places in the frame at which the window's cells carry on from its own."""
    overlap_px = VOTING.field_px - VOTING.stride_px
    across = (window.columns - overlap_px) * window.step_x
    down = (window.rows - overlap_px) * window.step_y
    first_x = window.left + overlap_px / 2 * window.step_x  # where its own cells begin
    first_y = window.top + overlap_px / 2 * window.step_y
    columns = range(math.floor(-first_x / across), math.ceil((frame[0] - first_x) / across))
    rows = range(math.floor(-first_y / down), math.ceil((frame[1] - first_y) / down))
    shifts = [(column * across, row * down) for column, row in product(columns, rows) if column or row]
    shifts.sort(key=lambda shift: math.hypot(*shift))
    return [(round(window.left + x, 1), round(window.top + y, 1)) for x, y in shifts[:MAX_WINDOWS]]


def _scenery(
    plan: TrainingPlan, search: Search, captures: Sequence[Capture], found: Mapping[str, Sightings]
) -> list[Point]:
    """In these captures the radio is in its window, so whatever else the detector finds is not it."""
    region = search.region
    rng = np.random.default_rng(0)
    scenery: list[Point] = []
    for capture in captures:
        frame = relight(plan.survey.frame(capture, region.camera), rng, SERVICE_RELIGHTING)
        in_view = [points for (camera, _), points in found[capture.name].items() if camera == region.camera]
        radios = [point for points in in_view for point in points]
        for vote in search.in_surroundings(AlignedFrame(frame), rgb=False):
            point = round(vote.x, 1), round(vote.y, 1)
            is_radio = any(region.is_near(point, radio, SAME_THING) for radio in radios)
            is_known = any(region.is_near(point, known, SAME_THING / 2) for known in scenery)
            if not (is_radio or is_known):
                scenery.append(point)
    return scenery
