"""The hall in motion, one frame after another."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from beamvis.images import Frame
from beamvis.prediction import Box, End
from hall.blocks import Block, person, radio, robot
from hall.channel import sweep
from hall.pictures import draw, empty_room, photograph
from hall.routes import driven_headings, keep_clear, station_route, walk
from hall.site import FRAMES_PER_S, HEIGHT_PX, STATION_HEIGHT_M, WIDTH_PX, Array, Hall

SWAY_PX, SWAY_RAD_PER_S = 0.6, np.array([1.7, 2.9])  # The camera sways, since no mount is perfectly still.
GRAIN_LEVELS = 2.5
LIGHT_SWING = 0.3  # The logarithm of the light's strength swings by this much either way.
STRIDE_RAD_PER_M = 4.5
CARRIERS_CLOTHES = (60, 45, 40), (70, 140, 60)
# The station's turning and the light's drift are sine waves, whose phases advance a radian in these times.
TURN_S, LIGHT_S = 2.3, 17


class HallMoment(NamedTuple):
    time_s: float
    frame: Frame
    boxes: dict[End, Box]
    snr_db: Array
    """The SNR of each pair. Shape (tx beams, rx beams)."""
    blocked_db: float
    """The loss that people cause on the direct path."""
    twins_snr_db: Sequence[Array] = ()


def play(
    hall: Hall, seconds: int, seed: int, turn_deg: float = 0, twins: int = 0, sweeps_twins: bool = False
) -> Iterator[HallMoment]:
    """The station turns by up to `turn_deg` either way. `twins` look like it, and are not the peer."""
    rng, frames = np.random.default_rng([hall.seed, seed]), seconds * FRAMES_PER_S
    route = station_route(hall, frames, rng)
    walks = [walk(hall, frames + 1, rng) for _ in range(hall.people)]
    for one in walks:
        keep_clear(one[:-1], route)
    return perform(hall, route, walks, rng, turn_deg, twins, sweeps_twins=sweeps_twins)


def perform(
    hall: Hall,
    route: Array,
    walks: Sequence[Array],
    rng: np.random.Generator,
    turn_deg: float = 0,
    twins: int = 0,
    light_swing: float = LIGHT_SWING,
    sweeps_twins: bool = False,
) -> Iterator[HallMoment]:
    """The station's route is (frames, 2). Each person's has one frame more."""
    frames = len(route)
    strides = [np.linalg.norm(np.diff(one, axis=0), axis=1).cumsum() * STRIDE_RAD_PER_M for one in walks]
    clothes = [  # The first person's shirt has the colour of the station's marker.
        (rng.uniform(20, 110, 3), rng.uniform(30, 220, 3) if number else hall.markers_bgr[1])
        for number in range(len(walks))
    ]
    grain = rng.normal(0, GRAIN_LEVELS, (2 * HEIGHT_PX, WIDTH_PX, 3)).astype(np.int16)
    phases = rng.uniform(0, 2 * np.pi, 6)
    twin_routes = [station_route(hall, frames, rng) for _ in range(twins)]
    for one in twin_routes:
        keep_clear(one, route)

    driven = driven_headings(route)
    walked = np.linalg.norm(np.diff(route, axis=0, prepend=route[:1]), axis=1).cumsum() * STRIDE_RAD_PER_M

    room = empty_room(hall)
    for at in range(frames):
        time_s = at / FRAMES_PER_S
        station = np.array([*route[at], STATION_HEIGHT_M])
        heading = np.radians(turn_deg) * np.sin(time_s / TURN_S + phases[0])
        things = {
            "tx": radio(np.array(hall.access_point), 0, hall.markers_bgr[0]),
            "rx": _station(hall, station, heading, driven[at], walked[at]),
        }
        for number, one in enumerate(twin_routes):
            things[f"twin {number}"] = radio(np.array([*one[at], STATION_HEIGHT_M]), 0, hall.markers_bgr[1])
        for number, one in enumerate(walks):
            dx, dy = one[min(at + 1, frames - 1)] - one[max(at - 1, 0)]
            things[f"person {number}"] = person(
                one[at], np.arctan2(dy, dx), strides[number][at], clothes[number]
            )

        picture, boxes = draw(hall, room, things)
        dx, dy = sway_px = SWAY_PX * np.sin(time_s * SWAY_RAD_PER_S + phases[1:3])
        light = np.exp(light_swing * np.sin(time_s / LIGHT_S + phases[3]) - 0.15)
        top = rng.integers(HEIGHT_PX)
        frame = photograph(picture, sway_px, light, grain[top : top + HEIGHT_PX])
        boxes = {end: (x0 + dx, y0 + dy, x1 + dx, y1 + dy) for end, (x0, y0, x1, y1) in boxes.items()}
        people = [one[at] for one in walks]
        others = [np.array([*one[at], STATION_HEIGHT_M]) for one in twin_routes if sweeps_twins]
        twins_snr_db = [sweep(hall, other, 0, people, rng)[0] for other in others]
        yield HallMoment(time_s, frame, boxes, *sweep(hall, station, heading, people, rng), twins_snr_db)


def _station(hall: Hall, at: Array, heading: float, driven: float, stride: float) -> list[Block]:
    """A robot or a person faces the way that is `driven`, while the antenna keeps its own `heading`."""
    if hall.station == "robot":
        return robot(at, driven)
    if hall.station == "carried":
        return person(at[:2], driven, stride, CARRIERS_CLOTHES)
    return radio(at, heading, hall.markers_bgr[1])
