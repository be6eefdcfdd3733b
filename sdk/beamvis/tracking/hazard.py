"""The chance that somebody will be in a link's direct path, and when. All of it is on the floor plan."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from beamvis.bundle.blockage import Sightline, Warnings
from beamvis.prediction import ENDS, End
from beamvis.vision.people.viewpoint import PERSON_HEIGHT_M, PERSON_WIDTH_M, Array
from beamvis.vision.people.walkers import Walkers

STEP_S = 0.05
LOOK_BACK_S = 0.15  # a crossing that is just past still shadows the path
HORIZON_S = 0.6  # any further ahead, too many people turn away
TIMES_S = np.arange(-LOOK_BACK_S, HORIZON_S + STEP_S / 2, STEP_S)
IMMINENT = int(np.searchsorted(TIMES_S, 0.2))  # a fade that comes within this is the one that was foreseen
TIMING_QUANTILE = 0.65  # of the times within the horizon. Their median is early, since it cuts off the late
LIKELY = 0.5  # the probability from which it is warned of

ASIDE_ERROR_M, ALONG_ERROR_M = 0.05, 0.15  # of the path itself, and of its ends
OVERHANG_M = 0.15  # a body reaches into the path from just beyond its end
CARRIER_M = 0.25  # what stands this near to a radio is what holds it up
LOGISTIC = 1.7  # makes the logistic function follow the normal distribution's


class Hazard(NamedTuple):
    probability: float = 0.0
    """Within the horizon."""
    in_s: float = 0.0
    """If it comes."""
    imminent: float = 0.0
    """The probability that it has come, or is about to."""


class Offsets(NamedTuple):
    """Of places, from a path that leads from tx to rx."""

    aside_m: Array
    along_m: Array
    length_m: Array


def offsets(places_m: Array, tx_m: Array, rx_m: Array) -> Offsets:
    """Each is (..., 2), and they are broadcast."""
    path, to_place = rx_m - tx_m, places_m - tx_m
    length_m = np.hypot(path[..., 0], path[..., 1]) + 1e-9
    aside = path[..., 0] * to_place[..., 1] - path[..., 1] * to_place[..., 0]
    along = path[..., 0] * to_place[..., 0] + path[..., 1] * to_place[..., 1]
    return Offsets(aside / length_m, along / length_m, length_m)


def low_part(tx_height_m: Array | float, rx_height_m: Array | float) -> tuple[Array, Array]:
    """From and to which share of its length a path is low enough for a person to block."""
    rise_m = rx_height_m - tx_height_m + 1e-9
    head_high = np.clip((PERSON_HEIGHT_M - tx_height_m) / rise_m, 0, 1)
    return np.where(rise_m < 0, head_high, 0), np.where(rise_m > 0, head_high, 1)


def below(limit: Array, deviation: Array | float) -> Array:
    """The chance that a normal error is under `limit`."""
    return np.asarray(0.5 + 0.5 * np.tanh(LOGISTIC / 2 * limit / deviation))


def foresee(warnings: Warnings, walkers: Walkers, courses_px: Mapping[End, Array], now_s: float) -> Hazard:
    """A moving end's course is (2, 2): its place in the watched view, at the first and last `TIMES_S`."""
    view, sightline = warnings.view, warnings.sightline
    ends_m = []
    for end in ENDS:
        anchor = sightline.ends[end]
        course_m = np.array([anchor.place_m, anchor.place_m])
        if anchor.moves:
            if end not in courses_px:
                return Hazard()
            course_m += view.viewpoint.under(courses_px[end] * view.zoom, anchor.height_m)
        ends_m.append(np.linspace(course_m[0], course_m[1], len(TIMES_S)))
    touched, blocked = _chances(sightline, walkers, ends_m[0], ends_m[1], now_s)
    in_s = np.interp(TIMING_QUANTILE * blocked[-1], blocked, TIMES_S)
    return Hazard(float(touched[-1]), max(float(in_s), 0.0), float(touched[IMMINENT]))


def _chances(sightline: Sightline, walkers: Walkers, tx_m: Array, rx_m: Array, now_s: float) -> Array:
    """(2, times): that the likeliest walker has touched the path by then, and that one has blocked it.

    The ends' places are (times, 2).
    """
    ahead_s = now_s - walkers.time_s + TIMES_S
    places_m = walkers.states[:, None, :2] + walkers.states[:, None, 2:] * ahead_s[:, None]
    aside_m, along_m, length_m = offsets(places_m, tx_m, rx_m)  # (people, times)
    x, y = (rx_m[0] - tx_m[0]) / length_m[0]
    aside_error_m = np.sqrt(_variances(walkers, (-y, x), ahead_s) + ASIDE_ERROR_M**2)
    along_error_m = np.sqrt(_variances(walkers, (x, y), ahead_s) + ALONG_ERROR_M**2)

    start, end = low_part(sightline.ends["tx"].height_m, sightline.ends["rx"].height_m)
    is_between = below(along_m - start * length_m + OVERHANG_M, along_error_m)
    is_between -= below(along_m - end * length_m - OVERHANG_M, along_error_m)
    to_go_m = aside_m * np.sign(aside_m[:, :1])
    half_widths_m = np.reshape(
        [max(PERSON_WIDTH_M / 2, sightline.half_width_m), sightline.half_width_m], (2, 1, 1)
    )
    has_reached = below(half_widths_m - to_go_m, aside_error_m)  # (2, people, times), as are the rest
    is_inside = has_reached - below(-half_widths_m - to_go_m, aside_error_m)

    # A walker comes into the path through its side or, less often, round one of its ends.
    entering = np.diff(np.maximum.accumulate(has_reached, axis=2), axis=2, prepend=0)
    entering[..., 0] = is_inside[..., 0]
    through_side = np.cumsum(entering * is_between, axis=2)
    by_then = np.maximum(through_side, np.maximum.accumulate(is_inside * is_between, axis=2))
    from_radio_m = np.hypot(aside_m, np.minimum(np.abs(along_m), np.abs(along_m - length_m)))
    return np.asarray(by_then[:, from_radio_m[:, 0] > CARRIER_M].max(axis=1, initial=0))


def _variances(walkers: Walkers, direction: tuple[float, float], ahead_s: Array) -> Array:
    """(people, times): of each one's place, in that direction."""
    weights = np.column_stack([np.tile(direction, (len(ahead_s), 1)), np.outer(ahead_s, direction)])
    return np.asarray((weights @ walkers.covariances * weights).sum(axis=2))
