"""The chance that somebody will be in a link's direct path, and when. All of it is on the floor plan."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from beamvis.bundle.blockage import Warnings
from beamvis.prediction import ENDS, End
from beamvis.scene.floor import low_part
from beamvis.scene.normal import one_below
from beamvis.vision.people.viewpoint import PERSON_WIDTH_M, Array
from beamvis.vision.people.walkers import Walkers

STEP_S = 0.05
LOOK_BACK_S = 0.15  # A crossing that is just past still shadows the path.
HORIZON_S = 0.6  # Any further ahead, too many people turn away.
TIMES_S = np.arange(-LOOK_BACK_S, HORIZON_S + STEP_S / 2, STEP_S)
AHEAD_S: list[float] = TIMES_S.tolist()
SHARES: list[float] = np.linspace(0, 1, len(TIMES_S)).tolist()
IMMINENT = int(np.searchsorted(TIMES_S, 0.2))  # A fade that comes by then is the one that was foreseen.
TIMING_QUANTILE = 0.65  # The median time would be early, since the horizon cuts off the late ones.
AROUND_S = 0.11  # A walker's timing is unsure by about this.
LIKELY = 0.5  # A blockage with this probability is warned of.
POSSIBLE = 0.1  # One with this probability is too, if readings show a fade.

ASIDE_ERROR_M, ALONG_ERROR_M = 0.05, 0.15
"""The path's line is known to the first, and its ends to the second."""
OVERHANG_M = 0.15  # A body reaches into the path from just beyond its end.
CARRIER_M = 0.25  # What stands this near to a radio is what holds it up.
CLEAR_DEVIATIONS = 2.5  # A walker who stays so far off touches it once in 70 times, and is passed over.


class Hazard(NamedTuple):
    probability: float = 0.0
    """Within the horizon."""
    in_s: float = 0.0
    """If it comes."""
    imminent: float = 0.0
    """The probability that it has come, or is about to."""
    by_time: Sequence[float] = (0.0,) * len(TIMES_S)
    """The probability that somebody is in the path at each of `TIMES_S`."""

    def around(self, ahead_s: float) -> float:
        """The most that it is near that time, or near the horizon if that comes first."""
        is_near = np.abs(TIMES_S - min(max(ahead_s, 0), HORIZON_S)) <= AROUND_S
        return float(np.max(self.by_time, where=is_near, initial=0))


class Path(NamedTuple):
    """A link's. A place on the floor is a complex number, x + iy."""

    tx_m: list[complex]
    """At the first and last of `TIMES_S`, as is the next."""
    rx_m: list[complex]
    low_from: float
    """The share of its length from which it is low enough for a person to block, and to which."""
    low_to: float

    def offset(self, place_m: complex, at: int) -> tuple[complex, float]:
        """At either time: how far a place is along it from tx, + i how far aside; and its length."""
        span_m = self.rx_m[at] - self.tx_m[at]
        length_m = abs(span_m) + 1e-9
        return (place_m - self.tx_m[at]) * span_m.conjugate() / length_m, length_m


class Approach(NamedTuple):
    """A walker at one time."""

    to_go_m: float
    """To the path's line, and negative beyond it."""
    error_m: float
    is_between: float
    """The chance of being beside the low part of the path."""


def foresee(warnings: Warnings, walkers: Walkers, courses_px: Mapping[End, Array], now_s: float) -> Hazard:
    """A moving end's course is (2, 2): its place in the watched view, at the first and last `TIMES_S`.

    There are few people, and fewer near the path, so plain floats are several times quicker than arrays.
    """
    if not (path := _path(warnings, courses_px)):
        return Hazard()
    touched, blocked = [0.0] * len(TIMES_S), [0.0] * len(TIMES_S)  # by then, by the likeliest walker
    inside = [0.0] * len(TIMES_S)
    half_width_m = warnings.sightline.half_width_m
    touching_m = max(PERSON_WIDTH_M / 2, half_width_m)
    for state, covariance in zip(walkers.states.tolist(), walkers.covariances.tolist(), strict=True):
        if course := _course(path, state, covariance, now_s - walkers.time_s, touching_m):
            touched = list(map(max, touched, _chances(course, touching_m)))
            blocked = list(map(max, blocked, _chances(course, half_width_m)))
            inside = list(map(max, inside, (_is_inside(one, touching_m) * one.is_between for one in course)))
    if not touched[-1]:
        return Hazard()
    in_s = float(np.interp(TIMING_QUANTILE * blocked[-1], blocked, TIMES_S))
    return Hazard(touched[-1], max(in_s, 0.0), touched[IMMINENT], inside)


def _path(warnings: Warnings, courses_px: Mapping[End, Array]) -> Path | None:
    view, anchors = warnings.view, warnings.sightline.ends
    courses_m = []
    for end in ENDS:
        anchor = anchors[end]
        course_m = [complex(*anchor.place_m)] * 2
        if anchor.moves:
            if end not in courses_px:
                return None
            under_m = view.viewpoint.under(courses_px[end] * view.zoom, anchor.height_m).tolist()
            course_m = [complex(*anchor.place_m) + complex(*place_m) for place_m in under_m]
        courses_m.append(course_m)
    tx_m, rx_m = courses_m
    return Path(tx_m, rx_m, *_low_shares(anchors["tx"].height_m, anchors["rx"].height_m))


@lru_cache
def _low_shares(tx_height_m: float, rx_height_m: float) -> tuple[float, float]:
    start, end = low_part(tx_height_m, rx_height_m)
    return float(start), float(end)


def _course(
    path: Path, state: list[float], covariance: list[list[float]], elapsed_s: float, touching_m: float
) -> list[Approach]:
    """One walker's, at each of `TIMES_S`; nothing for one who stays clear of the path, or carries a radio."""
    place_m, speed = complex(*state[:2]), complex(*state[2:])
    direction = path.rx_m[0] - path.tx_m[0] + 1e-9
    direction /= abs(direction)
    along_error_m = _deviation(covariance, direction, ALONG_ERROR_M)
    aside_error_m = _deviation(covariance, direction * 1j, ASIDE_ERROR_M)

    first_m, length_m = path.offset(place_m + speed * (elapsed_s + AHEAD_S[0]), 0)
    last_m, last_length_m = path.offset(place_m + speed * (elapsed_s + AHEAD_S[-1]), -1)
    side = math.copysign(1, first_m.imag)
    clearance_m = min(first_m.imag * side, last_m.imag * side) - touching_m
    is_clear = clearance_m > CLEAR_DEVIATIONS * aside_error_m(elapsed_s + HORIZON_S)
    if is_clear or min(abs(first_m), abs(first_m - length_m)) <= CARRIER_M:
        return []

    course = []
    for share, time_s in zip(SHARES, AHEAD_S, strict=True):  # the path turns too slowly to bend the course
        offset_m, now_m = first_m + share * (last_m - first_m), length_m + share * (last_length_m - length_m)
        error_m = along_error_m(elapsed_s + time_s)
        is_between = one_below(offset_m.real - path.low_from * now_m + OVERHANG_M, error_m)
        is_between -= one_below(offset_m.real - path.low_to * now_m - OVERHANG_M, error_m)
        course.append(Approach(offset_m.imag * side, aside_error_m(elapsed_s + time_s), is_between))
    return course


def _deviation(covariance: list[list[float]], direction: complex, least_m: float) -> Callable[[float], float]:
    """Of a walker's place in that direction, so many seconds ahead."""
    x, y = direction.real, direction.imag

    def projected(row: int, column: int) -> float:
        (xx, xy), (yx, yy) = covariance[row][column : column + 2], covariance[row + 1][column : column + 2]
        return x * x * xx + x * y * (xy + yx) + y * y * yy

    place, both, speed = projected(0, 0) + least_m**2, projected(0, 2), projected(2, 2)
    return lambda ahead_s: math.sqrt(place + 2 * both * ahead_s + speed * ahead_s**2)


def _is_inside(approach: Approach, half_width_m: float) -> float:
    """The chance of being within so much of the path's line."""
    to_go_m, error_m, _ = approach
    return one_below(half_width_m - to_go_m, error_m) - one_below(-half_width_m - to_go_m, error_m)


def _chances(course: Sequence[Approach], half_width_m: float) -> Iterator[float]:
    """By each time. A walker comes into the path through its side or, less often, round one of its ends."""
    through_side = most_inside = most_reached = 0.0
    for at, approach in enumerate(course):
        to_go_m, error_m, is_between = approach
        has_reached = one_below(half_width_m - to_go_m, error_m)
        is_inside = _is_inside(approach, half_width_m)
        entering = max(has_reached - most_reached, 0) if at else is_inside
        most_reached = max(most_reached, has_reached)
        through_side += entering * is_between
        most_inside = max(most_inside, is_inside * is_between)
        yield max(through_side, most_inside)
