"""How stations and people move. A route is (frames, 2), on the floor plan."""

import numpy as np

from hall.site import FRAMES_PER_S, Array, Hall

ARRIVED_M = 0.3
PAUSE_CHANCE = 0.3  # A station or a person pauses at each waypoint with this probability.
INERTIA_S = 0.35
SIDESTEP_M, SIDESTEP_WITHIN_M = 0.55, 0.6
TURN_RAD_PER_S, RESTING_M_PER_S = 2.0, 0.1

Range = tuple[float, float]


def station_route(hall: Hall, frames: int, rng: np.random.Generator) -> Array:
    far_corner = hall.width_m - 1.4, hall.length_m - 1.8
    return _wander(frames, (1.2, 3.4), far_corner, speeds=(0.4, 1.2), max_pause_s=3, rng=rng)


def walk(hall: Hall, frames: int, rng: np.random.Generator) -> Array:
    far_corner = hall.width_m - 0.4, hall.length_m - 2.2
    return _wander(frames, (0.4, 0.9), far_corner, speeds=(0.9, 1.5), max_pause_s=2, rng=rng)


def keep_clear(route: Array, other: Array) -> None:
    """Bend `route` round `other`, in place."""
    gaps = route - other
    distances = np.linalg.norm(gaps, axis=1, keepdims=True)
    route += gaps / distances * SIDESTEP_M * np.exp(-((distances / SIDESTEP_WITHIN_M) ** 2))


def driven_headings(route: Array) -> Array:
    """Headings in radians, (frames,), that turn toward the route at a limited rate, and hold at rest."""
    headings = [0.0]
    for dx, dy in np.diff(route, axis=0) * FRAMES_PER_S:
        turn = (np.arctan2(dy, dx) - headings[-1] + np.pi) % (2 * np.pi) - np.pi
        most = TURN_RAD_PER_S / FRAMES_PER_S * (np.hypot(dx, dy) > RESTING_M_PER_S)
        headings.append(headings[-1] + np.clip(turn, -most, most))
    return np.array(headings)


def _wander(
    frames: int, low: Range, high: Range, speeds: Range, max_pause_s: float, rng: np.random.Generator
) -> Array:
    """The random waypoint model, with inertia."""
    at = goal = rng.uniform(low, high)
    velocity = np.zeros(2)
    speed = pause_s = 0.0
    route = []
    for _ in range(frames):
        if np.linalg.norm(goal - at) < ARRIVED_M:
            goal, speed = rng.uniform(low, high), rng.uniform(*speeds)
            pause_s = rng.uniform(0, max_pause_s) if rng.random() < PAUSE_CHANCE else 0.0
        pause_s -= 1 / FRAMES_PER_S
        wanted = np.zeros(2) if pause_s > 0 else (goal - at) / np.linalg.norm(goal - at) * speed
        velocity += (wanted - velocity) * (1 - np.exp(-1 / FRAMES_PER_S / INERTIA_S))
        at = at + velocity / FRAMES_PER_S
        route.append(at)
    return np.array(route)
