"""Placing the link on the floor: the path that had somebody in it at the survey's fades, and only then.

Nothing says which person caused a fade, so any may have: a noisy-OR. Differential evolution maximises its
likelihood, which has many local peaks.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import differential_evolution
from scipy.sparse import csr_array

from beamvis.bundle.blockage import Anchor, Sightline
from beamvis.prediction import ENDS, End
from beamvis.sampling import evenly_spaced
from beamvis.scene.floor import low_part, offsets
from beamvis.scene.normal import below
from beamvis.vision.people.viewpoint import Array, Viewpoint

MAX_BLOCKED, MAX_CLEAR = 250, 600  # Fitting more moments than these is slower, and no better.
INDEPENDENT_S = 0.2  # Moments that are closer in time than this are not independent evidence.
# The first is the chance that a person who seems to be in the path blocks it. The second is the chance of a
# fade with nobody in the path.
BLOCKING_SHARE, UNEXPLAINED_SHARE = 0.95, 0.015
END_ERROR_M = 0.17
# The path's half width and the blur of its edges are sought within these ranges.
HALF_WIDTHS_M, BLURS_M = (0.05, 0.35), (0.03, 0.4)
HEIGHTS_M = 0.1, 3.5  # An end's height is sought within this range.
# An end is sought from this near the camera, out to this many times the distance at which people were seen.
NEAREST_M, BEYOND_PEOPLE = 0.2, 2.0
# An antenna's offset from where its radio is seen has this standard deviation and this range.
SLACK_M, SLACKS_M = 0.12, (-0.4, 0.4)
SCREENINGS, POPULATION, GENERATIONS = 50, 80, 100
SEARCHES_PER_UNSEEN = 2  # Each end that no camera sees could be anywhere, so it adds this many searches.

TX, RX, HALF_WIDTH, BLUR = slice(0, 3), slice(3, 6), 6, 7
"""The unknowns, in order: three numbers for each end; the path's half width; and the blur of its edges."""


class FadeEvidence(NamedTuple):
    """One moment of the survey."""

    is_blocked: bool
    people_m: Array
    """Each person's place on the floor. Shape (people, 2)."""
    stations_px: Mapping[End, Array]
    """The position, (2,), of each moving end in the thumbnail's pixels."""


class Unknown(NamedTuple):
    """One end, as three numbers to be found."""

    bounds: list[tuple[float, float]]
    place: Callable[[Array], tuple[Array, Array, Array]]
    """Maps guesses, (3, guesses), to places (guesses, 2), heights and offsets from the sighting."""


def fit_sightline(
    viewpoint: Viewpoint,
    fixed_px: Mapping[End, Array],
    moments: Sequence[FadeEvidence],
    interval_s: float,
    seed: int,
) -> Sightline:
    """`fixed_px` has the fixed ends that are in view. `interval_s` is the usual one between moments."""
    sample, weights = _sample(moments)
    weights *= min(interval_s / INDEPENDENT_S, 1)
    is_blocked = np.array([moment.is_blocked for moment in sample])
    people_m = np.concatenate([moment.people_m for moment in sample])  # (people at all moments, 2)
    moment_of = np.repeat(np.arange(len(sample)), [len(moment.people_m) for moment in sample])
    by_moment = csr_array(
        (np.ones(len(people_m)), (moment_of, np.arange(len(people_m)))), (len(sample), len(people_m))
    )
    reaches = {
        end: viewpoint.reaches(np.array([moment.stations_px[end] for moment in sample]))[moment_of]
        for end in sample[0].stations_px
    }
    furthest_m = BEYOND_PEOPLE * np.quantile(np.linalg.norm(people_m, axis=1), 0.9) + viewpoint.height_m
    unknowns = dict.fromkeys(ENDS, _fixed_unseen(furthest_m))
    unknowns |= {end: _fixed_in_view(viewpoint, seen_px, furthest_m) for end, seen_px in fixed_px.items()}
    unknowns |= dict.fromkeys(reaches, _moving(viewpoint))

    def cost(guesses: Array) -> Array:
        """`guesses` is (unknowns, guesses)."""
        ends_m, heights_m, slack_cost = [], [], np.zeros(guesses.shape[1])
        for end, numbers in zip(ENDS, (guesses[TX], guesses[RX]), strict=True):
            place_m, height_m, slack_m = unknowns[end].place(numbers)
            under_m = reaches[end] * (viewpoint.height_m - height_m)[:, None, None] if end in reaches else 0
            ends_m.append(place_m[:, None] + under_m)
            heights_m.append(height_m[:, None])
            slack_cost += 0.5 * (slack_m / SLACK_M) ** 2
        aside_m, along_m, length_m = offsets(people_m, ends_m[0], ends_m[1])  # (guesses, people)
        start, stop = low_part(heights_m[0], heights_m[1])
        blocks = below(guesses[HALF_WIDTH, :, None] - np.abs(aside_m), guesses[BLUR, :, None])
        blocks *= below(along_m - start * length_m, END_ERROR_M) - below(
            along_m - stop * length_m, END_ERROR_M
        )
        clear = (1 - UNEXPLAINED_SHARE) * np.exp(by_moment @ np.log1p(-BLOCKING_SHARE * blocks).T)
        return np.asarray(slack_cost - weights @ np.log(np.where(is_blocked[:, None], 1 - clear, clear)))

    bounds = [*unknowns["tx"].bounds, *unknowns["rx"].bounds, HALF_WIDTHS_M, BLURS_M]
    rng, unseen = np.random.default_rng(seed), len(ENDS) - len({*reaches, *fixed_px})
    searches = [_minimise(cost, np.array(bounds), rng) for _ in range(1 + SEARCHES_PER_UNSEEN * unseen)]
    best = searches[int(cost(np.transpose(searches)).argmin())]
    anchors = {}
    for end, numbers in zip(ENDS, (best[TX], best[RX]), strict=True):
        place_m, height_m, _ = unknowns[end].place(numbers[:, None])
        anchors[end] = Anchor(moves=end in reaches, place_m=place_m[0].tolist(), height_m=height_m[0])
    return Sightline(ends=anchors, half_width_m=best[HALF_WIDTH])


def _minimise(cost: Callable[[Array], Array], bounds: Array, rng: np.random.Generator) -> Array:
    """Differential evolution from the best of many guesses, since a path that meets nobody is a wide, false
    minimum."""
    batches = rng.uniform(bounds[:, 0], bounds[:, 1], (SCREENINGS, POPULATION, len(bounds)))
    costs = np.concatenate([cost(batch.T) for batch in batches])
    starts = batches.reshape(-1, len(bounds))[costs.argsort()[:POPULATION]]
    settings = {
        "maxiter": GENERATIONS,
        "tol": 1e-3,
        "polish": False,
        "vectorized": True,
        "updating": "deferred",
    }
    return np.asarray(differential_evolution(cost, bounds, init=starts, seed=rng, **settings).x)


def _sample(moments: Sequence[FadeEvidence]) -> tuple[list[FadeEvidence], NDArray[np.float64]]:
    """A sample of the moments with anybody in view, and how many moments each one stands for."""
    sample: list[FadeEvidence] = []
    weights: list[float] = []
    for is_blocked, most in ((True, MAX_BLOCKED), (False, MAX_CLEAR)):
        alike = [moment for moment in moments if moment.is_blocked == is_blocked and len(moment.people_m)]
        chosen = evenly_spaced(alike, most)
        sample += chosen
        weights += [len(alike) / len(chosen) for _ in chosen]
    return sample, np.array(weights)


def _moving(viewpoint: Viewpoint) -> Unknown:
    def place(numbers: Array) -> tuple[Array, Array, Array]:
        height_m, slack_x_m, slack_y_m = numbers
        return np.column_stack([slack_x_m, slack_y_m]), height_m, np.hypot(slack_x_m, slack_y_m)

    below_camera_m = HEIGHTS_M[0], min(HEIGHTS_M[1], viewpoint.height_m - NEAREST_M)
    return Unknown([below_camera_m, SLACKS_M, SLACKS_M], place)


def _fixed_in_view(viewpoint: Viewpoint, seen_px: Array, furthest_m: float) -> Unknown:
    """The unknowns of a fixed end that the camera sees, which lies on the ray through its pixel."""
    x, y, rise = viewpoint.rays(seen_px)

    def place(numbers: Array) -> tuple[Array, Array, Array]:
        depth_m, slack_x_m, slack_y_m = numbers
        place_m = np.column_stack([depth_m * x + slack_x_m, depth_m * y + slack_y_m])
        return place_m, viewpoint.height_m + depth_m * rise, np.hypot(slack_x_m, slack_y_m)

    to_floor_m = viewpoint.height_m / max(-rise, 1e-9)
    return Unknown([(NEAREST_M, min(to_floor_m, furthest_m)), SLACKS_M, SLACKS_M], place)


def _fixed_unseen(furthest_m: float) -> Unknown:
    def place(numbers: Array) -> tuple[Array, Array, Array]:
        distance_m, bearing, height_m = numbers
        place_m = distance_m[:, None] * np.column_stack([np.sin(bearing), np.cos(bearing)])
        return place_m, height_m, np.zeros_like(height_m)

    # The range is more than a full turn, so that no bearing lies only at its edge.
    bearings = -1.5 * np.pi, 1.5 * np.pi
    return Unknown([(0, furthest_m), bearings, HEIGHTS_M], place)
