"""Giving a survey the boxes that nobody drew."""

from collections.abc import Sequence

import numpy as np

from beamvis.errors import SurveyError
from beamvis.evaluation.scoring import in_time_order
from beamvis.prediction import Box, End
from beamvis.sampling import evenly_spaced
from beamvis.survey import Capture, Survey
from beamvis.survey.reader import BoxesByFrame
from beamvis_convert.progress import tell
from beamvis_convert.training.finding.moving import moving_things
from beamvis_convert.training.finding.shares import beam_shares
from beamvis_convert.training.finding.things import Things
from beamvis_convert.training.finding.verdict import NotFoundError, choose_station
from beamvis_convert.training.plan import MIN_BOXES

MIN_MOMENTS = 40  # With fewer, chance could make anything go with the sweeps.
MAX_FRAMES = 1200  # That many show the station from all sides, and take about ten seconds to search.
MAX_BOXED_FRAMES = 240  # The detector learns no more from further ones, and finds the rest more exactly.
MAX_DETECTIONS = 2_000_000  # Each takes about 2 KB while the station is sought.


def default_station(survey: Survey) -> End:
    """The end that does not steer, if only one does."""
    return "tx" if survey.codebooks.keys() == {"rx"} else "rx"


def find_station(survey: Survey, cameras: Sequence[str], station: End) -> tuple[BoxesByFrame, list[str]]:
    """Its boxes, in the cameras that lack drawn ones; and the cameras that are then of use.

    `survey` is aligned, and so are the boxes.
    """
    found: BoxesByFrame = {}
    causes = {}
    for camera in cameras:
        try:
            for capture, box in _find(survey, camera, station).items():
                found.setdefault(capture, {})[camera] = {station: box}
        except NotFoundError as failure:
            if _drawn(survey, camera, [station]) < MIN_BOXES:
                causes[camera] = f"camera {camera}, since {failure}"
    kept = [camera for camera in cameras if camera not in causes]
    if causes and not (kept and found):
        raise SurveyError(
            f"{survey.folder}: the station, {station}, was not found in {'; or in '.join(causes.values())}.\n"
            "Or else box it in about 20 captures, with `beamvis-convert label`"
        )
    for cause in causes.values():
        tell(f"Left out, since the station was not found in it: {cause}.")
    return found, kept


def _find(survey: Survey, camera: str, station: End) -> dict[str, Box]:
    """By capture. It is empty if the camera's drawn boxes are all that is needed."""
    detected = [c for c in survey.captures if camera in c.unknown and station not in c.boxes.get(camera, {})]
    framed = [capture for capture in survey.captures if camera in capture.images]
    if not detected and (not framed or _drawn(survey, camera, ["tx", "rx"]) >= MIN_BOXES):
        return {}

    swept = [capture for capture in detected or framed if capture.name in survey.sweeps.values]
    timed = in_time_order(capture for capture in swept if capture.time_s is not None)
    if len(swept) < MIN_MOMENTS:
        raise NotFoundError(f"that takes {MIN_MOMENTS} captures with a sweep, and it has {len(swept)}")
    if len({capture.time_s for capture in timed}) < MIN_MOMENTS:
        raise NotFoundError("the captures have no times. Give them in the column time_s of captures.csv")
    if detected:
        things = _detected_things(timed, camera)
    else:
        timed = evenly_spaced(timed, MAX_FRAMES)
        things = moving_things(survey, timed, camera)

    chosen = choose_station(things, beam_shares(survey.sweeps, timed, station)).tolist()
    tell(
        f"Camera {camera}: found {station} in {len(chosen)} of the {len(timed)} captures that were searched."
    )
    chosen = chosen if detected else evenly_spaced(chosen, MAX_BOXED_FRAMES)
    boxes = ((timed[things.moments[at]], things.boxes[at].tolist()) for at in chosen)
    return {
        capture.name: (x0, y0, x1, y1)
        for capture, (x0, y0, x1, y1) in boxes
        if detected or camera not in capture.boxes
    }


def _detected_things(captures: Sequence[Capture], camera: str) -> Things:
    if (count := sum(len(capture.unknown[camera]) for capture in captures)) > MAX_DETECTIONS:
        raise NotFoundError(f"it has {count:,} unknown boxes, and {MAX_DETECTIONS:,} is the most")
    times_s = [capture.time_s or 0 for capture in captures]
    return Things.of(times_s, [np.array(capture.unknown[camera]) for capture in captures])


def _drawn(survey: Survey, camera: str, ends: Sequence[End]) -> int:
    """In how many frames any of those radios is boxed."""
    return sum(any(end in capture.boxes.get(camera, {}) for end in ends) for capture in survey.captures)
