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
HORIZON_S = 0.6  # Beyond this horizon, too many people turn away before they reach the path.
TIMES_S = np.arange(-LOOK_BACK_S, HORIZON_S + STEP_S / 2, STEP_S)
AHEAD_S: list[float] = TIMES_S.tolist()
SHARES: list[float] = np.linspace(0, 1, len(TIMES_S)).tolist()
IMMINENT = int(np.searchsorted(TIMES_S, 0.2))  # A fade that comes by then is the one that was foreseen.
TIMING_QUANTILE = 0.65  # The median time would be early, since the horizon cuts off the late ones.
AROUND_S = 0.11  # A walker's timing is unsure by about this.
LIKELY = 0.5  # A blockage with this probability is warned of.
POSSIBLE = 0.1  # A blockage with this probability is warned of too, if readings show a fade.

ASIDE_ERROR_M, ALONG_ERROR_M = 0.05, 0.15
"""The standard deviations of the path's position across its line, and of its ends along it."""
OVERHANG_M = 0.15  # A body reaches into the path from just beyond its end.
CARRIER_M = 0.25  # Whatever stands this near to a radio is its carrier or its stand, and no blocker.
CLEAR_DEVIATIONS = 2.5  # A walker who stays so far off touches it once in 70 times, and is passed over.


class Hazard(NamedTuple):
    """The forecast that somebody will block a link's direct path."""

    probability: float = 0.0
    """The probability of a blockage within `HORIZON_S`."""
    in_s: float = 0.0
    """The time until the blockage begins, if it comes."""
    imminent: float = 0.0
    """The probability that it has come, or is about to."""
    by_time: Sequence[float] = (0.0,) * len(TIMES_S)
    """The probability that somebody is in the path at each of `TIMES_S`."""

    def around(self, ahead_s: float) -> float:
        """The highest of `by_time` near that time, or near the horizon if that comes first."""
        is_near = np.abs(TIMES_S - min(max(ahead_s, 0), HORIZON_S)) <= AROUND_S
        return float(np.max(self.by_time, where=is_near, initial=0))


class Path(NamedTuple):
    """A link's direct path on the floor. A place there is a complex number, x + iy."""

    tx_m: list[complex]
    """The place of tx at the first and the last of `TIMES_S`. `rx_m` is the same for rx."""
    rx_m: list[complex]
    low_from: float
    """From this share of its length to `low_to`, the path is low enough for a person to block."""
    low_to: float

    def offset(self, place_m: complex, at: int) -> tuple[complex, float]:
        """A place as (distance along from tx) + i (distance aside), and the length. `at` is 0 or -1."""
        span_m = self.rx_m[at] - self.tx_m[at]
        length_m = abs(span_m) + 1e-9
        return (place_m - self.tx_m[at]) * span_m.conjugate() / length_m, length_m


class Approach(NamedTuple):
    """A walker at one time."""

    to_go_m: float
    """The distance to the path's line, which is negative once the walker has crossed it."""
    error_m: float
    is_between: float
    """The chance of being beside the low part of the path."""


def foresee(warnings: Warnings, walkers: Walkers, courses_px: Mapping[End, Array], now_s: float) -> Hazard:
    """Forecast whether any of the walkers will block the link.

    `courses_px` has a (2, 2) array for each moving end: its place in the watched view, at the first and the
    last of `TIMES_S`. There are few people, so plain floats are several times quicker than arrays.
    """
    if not (path := _path(warnings, courses_px)):
        return Hazard()
    # For each time, these hold the highest chance among the walkers of having done so by then.
    touched, blocked = [0.0] * len(TIMES_S), [0.0] * len(TIMES_S)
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
    """A walker's approach at each of `TIMES_S`; empty for one who stays clear, or carries a radio."""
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
    # The offset is interpolated linearly, since the path turns slowly.
    for share, time_s in zip(SHARES, AHEAD_S, strict=True):
        offset_m, now_m = first_m + share * (last_m - first_m), length_m + share * (last_length_m - length_m)
        error_m = along_error_m(elapsed_s + time_s)
        is_between = one_below(offset_m.real - path.low_from * now_m + OVERHANG_M, error_m)
        is_between -= one_below(offset_m.real - path.low_to * now_m - OVERHANG_M, error_m)
        course.append(Approach(offset_m.imag * side, aside_error_m(elapsed_s + time_s), is_between))
    return course


def _deviation(covariance: list[list[float]], direction: complex, least_m: float) -> Callable[[float], float]:
    """The standard deviation of a walker's place in that direction, as a function of seconds ahead."""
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
    """The chance of having entered the path by each time, through its side or round one of its ends."""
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
