"""Giving a survey the boxes that nobody drew."""

from collections.abc import Sequence

import numpy as np

from beamvis.errors import SurveyError
from beamvis.evaluation.scoring import in_time_order
from beamvis.prediction import ENDS, PEER, Box, End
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
FRAME_S, STRETCH = 0.15, 12  # Frames are searched at most so often, in stretches of so many.
MAX_BOXED_FRAMES = 240  # The detector learns no more from further ones, and finds the rest more exactly.
MAX_DETECTIONS = 2_000_000  # Each takes about 2 KB while the station is sought.


def default_station(survey: Survey) -> End:
    """The one end whose drawn boxes move; or else the end that does not steer, if only one does."""
    moving = {end for camera in survey.cameras for end in ENDS if _is_drawn_moving(survey, camera, end)}
    if len(moving) == 1:
        return moving.pop()
    return "tx" if survey.codebooks.keys() == {"rx"} else "rx"


def find_station(survey: Survey, cameras: Sequence[str], station: End) -> tuple[BoxesByFrame, list[str]]:
    """The station's boxes in the cameras that lack drawn ones, and the cameras that are then of use.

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
    if not kept and causes:
        raise SurveyError(
            f"{survey.folder}: the station, {station}, was not found in {'; or in '.join(causes.values())}.\n"
            "Or else box it in about 20 captures, with `beamvis-convert label`"
        )
    for cause in causes.values():
        tell(f"Left out, since the station was not found in it: {cause}.")
    return found, kept


def _find(survey: Survey, camera: str, station: End) -> dict[str, Box]:
    """The station's box in each capture. It is empty if the camera's drawn boxes are enough."""
    detected = [c for c in survey.captures if camera in c.unknown and station not in c.boxes.get(camera, {})]
    framed = [capture for capture in survey.captures if camera in capture.images]
    if not framed:
        return _search(survey, camera, station, detected, uses_frames=False) if detected else {}
    uses_frames = len(detected) < MIN_MOMENTS
    if _drawn(survey, camera, ENDS if uses_frames else [station]) >= MIN_BOXES:
        return {}

    found = _search(survey, camera, station, framed if uses_frames else detected, uses_frames)
    # A frame with the station's box alone calls its peer hidden, which is wrong if the camera shows that.
    shows_peer = _drawn(survey, camera, [PEER[station]]) >= MIN_BOXES
    names = [c.name for c in survey.captures if c.name in found and (camera in c.boxes) == shows_peer]
    return {name: found[name] for name in (evenly_spaced(names, MAX_BOXED_FRAMES) if uses_frames else names)}


def _search(
    survey: Survey, camera: str, station: End, captures: Sequence[Capture], uses_frames: bool
) -> dict[str, Box]:
    """Seek the station among what moves in the captures' frames, or else among their `unknown` boxes."""
    swept = [capture for capture in captures if capture.name in survey.sweeps.values]
    timed = in_time_order(capture for capture in swept if capture.time_s is not None)
    if len(swept) < MIN_MOMENTS:
        raise NotFoundError(f"that takes {MIN_MOMENTS} captures with a sweep, and it has {len(swept)}")
    if len({capture.time_s for capture in timed}) < MIN_MOMENTS:
        raise NotFoundError("the captures have no times. Give them in the column time_s of captures.csv")
    timed = _in_stretches(timed) if uses_frames else timed
    things = moving_things(survey, timed, camera) if uses_frames else _detected_things(timed, camera)

    chosen = choose_station(things, beam_shares(survey.sweeps, timed, station))
    tell(f"Camera {camera}: found {station} in {len(chosen)} of the {len(timed)} captures searched.")
    by_moment = zip(things.moments[chosen].tolist(), things.boxes[chosen].tolist(), strict=True)
    return {timed[moment].name: (x0, y0, x1, y1) for moment, (x0, y0, x1, y1) in by_moment}


def _in_stretches(timed: Sequence[Capture]) -> list[Capture]:
    """At most `MAX_FRAMES` of the captures, in stretches within which things can be followed."""
    slots = (np.array([capture.time_s for capture in timed], float) - (timed[0].time_s or 0)) // FRAME_S
    thinned = [timed[at] for at in np.unique(slots, return_index=True)[1]]
    thinned = thinned if len(thinned) >= MIN_MOMENTS else list(timed)
    stretches = [thinned[at : at + STRETCH] for at in range(0, len(thinned), STRETCH)]
    return [capture for stretch in evenly_spaced(stretches, MAX_FRAMES // STRETCH) for capture in stretch]


def _detected_things(captures: Sequence[Capture], camera: str) -> Things:
    if (count := sum(len(capture.unknown[camera]) for capture in captures)) > MAX_DETECTIONS:
        raise NotFoundError(f"it has {count:,} unknown boxes, and {MAX_DETECTIONS:,} is the most")
    times_s = [capture.time_s or 0 for capture in captures]
    return Things.of(times_s, [np.array(capture.unknown[camera]) for capture in captures])


def _is_drawn_moving(survey: Survey, camera: str, end: End) -> bool:
    """Whether its boxes lie further apart than they are large."""
    drawn = [box for capture in survey.captures if (box := capture.boxes.get(camera, {}).get(end))]
    corners = np.reshape(drawn, (-1, 2, 2))
    return bool(drawn) and bool(np.ptp(corners.mean(axis=1), axis=0).max() > np.ptp(corners, axis=1).max())


def _drawn(survey: Survey, camera: str, ends: Sequence[End]) -> int:
    """In how many frames any of those radios is boxed."""
    return sum(any(end in capture.boxes.get(camera, {}) for end in ends) for capture in survey.captures)
