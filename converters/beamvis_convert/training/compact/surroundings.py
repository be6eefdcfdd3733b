"""Planning where to look for a radio that is not in its window, and what to pass over there."""

import math
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from beamvis.images import Size
from beamvis.sampling import evenly_spaced
from beamvis.survey import Capture
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.compact.layout import Point, Region, Sightings, Surroundings
from beamvis.vision.compact.search import SAME_THING, RadioSearch
from beamvis.vision.compact.window import Window
from beamvis.vision.network import Network
from beamvis.vision.view.aligner import AlignedFrame
from beamvis_convert.training.augment import relight
from beamvis_convert.training.compact.architecture import VOTING
from beamvis_convert.training.plan import TrainingPlan

SEARCHES = (1.0, 24), (1.6, 9)
"""For each search: the radio's size relative to its usual one, and the most windows that seek it."""
# Scenery is noted at a lower score than a radio is found at, since the light changes its score.
FOUND_SCORE, SCENERY_SCORE = (
    0.8,
    0.6,
)
MAX_FRAMES = 30  # Scenery is sought in at most this many frames.


def with_surroundings(
    plan: TrainingPlan, region: Region, detector: Network, found: Mapping[str, Sightings]
) -> Region:
    """`found` has each capture's sightings, by its name."""
    camera = plan.cameras[region.camera]
    assert camera and region.window
    places = [
        place for factor, most in SEARCHES for place in _places(region.window, camera.size, factor, most)
    ]
    bare = Surroundings(places=places, scenery=[], found_score=FOUND_SCORE)
    search = RadioSearch(region.model_copy(update={"surroundings": bare}), camera.size, VOTING, detector)
    shown = [
        capture
        for capture in plan.survey.captures
        if region.camera in capture.images and found.get(capture.name, {}).get((region.camera, region.device))
    ]
    scenery = _scenery(plan, search, evenly_spaced(shown, MAX_FRAMES), found)
    return region.model_copy(update={"surroundings": bare.model_copy(update={"scenery": scenery})})


def _places(window: Window, frame: Size, factor: float, most: int) -> list[tuple[float, float, float]]:
    """The nearest places in the frame for the window, enlarged about its middle, whose cells join up."""
    steps = np.array([window.step_x, window.step_y]) * factor  # (2,)
    size = np.array([window.columns, window.rows]) * steps
    middle = np.array([window.left, window.top]) + size / factor / 2
    # The window's cells cover this width and height.
    pitch = size - (VOTING.field_px - VOTING.stride_px) * steps
    first, last = np.ceil(-middle / pitch - 0.5), np.floor((frame - middle) / pitch + 0.5)
    shifts = [
        pitch * place for place in product(*map(np.arange, first, last + 1)) if any(place) or factor != 1
    ]
    corners = (
        middle + shift - size / 2 for shift in sorted(shifts, key=lambda shift: math.hypot(*shift))[:most]
    )
    return [(round(left, 1), round(top, 1), factor) for left, top in map(np.ndarray.tolist, corners)]


def _scenery(
    plan: TrainingPlan, search: RadioSearch, captures: Sequence[Capture], found: Mapping[str, Sightings]
) -> list[Point]:
    """The places of the detector's false finds, from captures in which the radio is in its window."""
    region = search.region
    rng = np.random.default_rng(0)
    scenery: list[Point] = []
    for capture in captures:
        frame = relight(plan.survey.frame(capture, region.camera), rng)
        in_view = [points for (camera, _), points in found[capture.name].items() if camera == region.camera]
        radios = [point for points in in_view for point in points]
        for vote in search.in_surroundings(AlignedFrame(CameraFrame(frame))):
            point = round(vote.x, 1), round(vote.y, 1)
            is_radio = any(region.is_near(point, radio, SAME_THING) for radio in radios)
            is_known = any(region.is_near(point, known, SAME_THING / 2) for known in scenery)
            if vote.score >= SCENERY_SCORE and not (is_radio or is_known):
                scenery.append(point)
    return scenery
