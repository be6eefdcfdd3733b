"""The chance that somebody will be in a link's direct path, and when. All of it is on the floor plan."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from beamvis.bundle.blockage import Warnings
from beamvis.prediction import ENDS, End
from beamvis.scene.floor import low_part
from beamvis.scene.normal import below
from beamvis.vision.people.viewpoint import PERSON_WIDTH_M, Array
from beamvis.vision.people.walkers import Walkers

STEP_S = 0.05
LOOK_BACK_S = 0.15  # A crossing that is just past still shadows the path.
HORIZON_S = 0.6  # Beyond this horizon, too many people turn away before they reach the path.
TIMES_S = np.arange(-LOOK_BACK_S, HORIZON_S + STEP_S / 2, STEP_S)
BLEND = np.linspace((1, 0), (0, 1), len(TIMES_S)).T
"""(2, times): a product with it interpolates between the first time and the last, as a path turns slowly."""
POWERS = TIMES_S ** np.arange(3)[:, None]
"""(3, times): a product with it evaluates a `Quadratic` at each time."""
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

Quadratic = tuple[float, float, float]
"""The coefficients of 1, t and t², where t is the seconds ahead."""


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


class Course(NamedTuple):
    """A walker against the path. Each pair of lengths is at the first and the last of `TIMES_S`."""

    to_go_m: tuple[float, float]
    """The distance to the path's line, which is negative once the walker has crossed it."""
    past_start_m: tuple[float, float]
    """How far the walker is along from the start of the path's low part. `past_end_m` is from its end."""
    past_end_m: tuple[float, float]
    aside_variance: Quadratic
    along_variance: Quadratic


def foresee(warnings: Warnings, walkers: Walkers, courses_px: Mapping[End, Array], now_s: float) -> Hazard:
    """Forecast whether any of the walkers will block the link.

    `courses_px` has a (2, 2) array for each moving end: its place in the watched view, at the first and the
    last of `TIMES_S`.
    """
    if not (path := _path(warnings, courses_px)):
        return Hazard()
    half_width_m = warnings.sightline.half_width_m
    touching_m = max(PERSON_WIDTH_M / 2, half_width_m)
    each_walker = zip(walkers.states.tolist(), walkers.covariances.tolist(), strict=True)
    courses = [_course(path, *walker, now_s - walkers.time_s, touching_m) for walker in each_walker]
    if not (near := [course for course in courses if course]):
        return Hazard()
    (touched, blocked), (inside, _) = _chances(near, np.array([touching_m, half_width_m]))
    if not touched[-1]:
        return Hazard()
    in_s = float(np.interp(TIMING_QUANTILE * blocked[-1], blocked, TIMES_S))
    return Hazard(touched.item(-1), max(in_s, 0.0), touched.item(IMMINENT), inside.tolist())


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
) -> Course | None:
    """A walker's course; `None` for one who stays clear, or carries a radio.

    There are few people, so plain floats are several times quicker here than arrays.
    """
    place_m, speed = complex(*state[:2]), complex(*state[2:])
    direction = path.rx_m[0] - path.tx_m[0] + 1e-9
    direction /= abs(direction)
    first_m, length_m = path.offset(place_m + speed * (elapsed_s - LOOK_BACK_S), 0)
    last_m, last_length_m = path.offset(place_m + speed * (elapsed_s + HORIZON_S), -1)
    side = math.copysign(1, first_m.imag)
    to_go_m = first_m.imag * side, last_m.imag * side

    aside_variance = now, slope, bend = _variance(covariance, direction * 1j, ASIDE_ERROR_M, elapsed_s)
    last_error_m = math.sqrt(now + slope * HORIZON_S + bend * HORIZON_S**2)
    is_clear = min(to_go_m) - touching_m > CLEAR_DEVIATIONS * last_error_m
    if is_clear or min(abs(first_m), abs(first_m - length_m)) <= CARRIER_M:
        return None

    def past_m(share: float) -> tuple[float, float]:
        return first_m.real - share * length_m, last_m.real - share * last_length_m

    along_variance = _variance(covariance, direction, ALONG_ERROR_M, elapsed_s)
    return Course(to_go_m, past_m(path.low_from), past_m(path.low_to), aside_variance, along_variance)


def _variance(
    covariance: list[list[float]], direction: complex, least_m: float, elapsed_s: float
) -> Quadratic:
    """The variance of a walker's place in that direction, whose `covariance` is `elapsed_s` old."""
    x, y = direction.real, direction.imag

    def projected(row: int, column: int) -> float:
        (xx, xy), (yx, yy) = covariance[row][column : column + 2], covariance[row + 1][column : column + 2]
        return x * x * xx + x * y * (xy + yx) + y * y * yy

    place, both, speed = projected(0, 0) + least_m**2, projected(0, 2), projected(2, 2)
    return place + 2 * both * elapsed_s + speed * elapsed_s**2, 2 * (both + speed * elapsed_s), speed


def _chances(courses: Sequence[Course], half_widths_m: Array) -> tuple[Array, Array]:
    """The highest chances among the walkers of having entered a strip round the path, and of being in it.

    Each is (strips, times), for strips with these half widths. A walker enters by the side or round an end.
    """
    lengths = [(one.to_go_m, one.past_start_m, one.past_end_m) for one in courses]
    variances = [(one.aside_variance, one.along_variance) for one in courses]
    lengths_m = np.array(lengths) @ BLEND  # (walkers, 3, times)
    errors_m = np.sqrt(np.array(variances) @ POWERS)  # (walkers, 2, times)
    is_past = below(lengths_m[:, 1:] + [[OVERHANG_M], [-OVERHANG_M]], errors_m[:, 1:])
    is_between = is_past[:, :1] - is_past[:, 1:]  # (walkers, 1, times)

    # The rest are (walkers, strips, times).
    to_go_m, aside_errors_m = lengths_m[:, :1], errors_m[:, :1]
    has_reached = below(half_widths_m[:, None] - to_go_m, aside_errors_m)
    is_level = has_reached - below(-half_widths_m[:, None] - to_go_m, aside_errors_m)
    is_inside = is_level * is_between
    most_reached = np.maximum.accumulate(has_reached, axis=2)
    entering = np.concatenate([is_level[:, :, :1], most_reached[:, :, 1:] - most_reached[:, :, :-1]], axis=2)
    through_side = (entering * is_between).cumsum(axis=2)
    has_entered = np.maximum(through_side, np.maximum.accumulate(is_inside, axis=2))
    return has_entered.max(axis=0), is_inside.max(axis=0)
