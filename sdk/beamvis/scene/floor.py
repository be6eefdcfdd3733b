"""A link's direct path on the floor plan, for many places at once."""

from typing import NamedTuple

import numpy as np

from beamvis.vision.people.viewpoint import PERSON_HEIGHT_M, Array


class Offsets(NamedTuple):
    """Where places lie relative to a path from tx to rx, and that path's length."""

    aside_m: Array
    along_m: Array
    length_m: Array


def offsets(places_m: Array, tx_m: Array, rx_m: Array) -> Offsets:
    """The offsets of places from a path. Each argument is (..., 2), and they are broadcast."""
    path, to_place = rx_m - tx_m, places_m - tx_m
    length_m = np.hypot(path[..., 0], path[..., 1]) + 1e-9
    aside = path[..., 0] * to_place[..., 1] - path[..., 1] * to_place[..., 0]
    along = path[..., 0] * to_place[..., 0] + path[..., 1] * to_place[..., 1]
    return Offsets(aside / length_m, along / length_m, length_m)


def low_part(tx_height_m: Array | float, rx_height_m: Array | float) -> tuple[Array, Array]:
    """The shares of a path's length, from tx, between which it is low enough for a person to block."""
    rise_m = rx_height_m - tx_height_m + 1e-9
    head_high = np.clip((PERSON_HEIGHT_M - tx_height_m) / rise_m, 0, 1)
    return np.where(rise_m < 0, head_high, 0), np.where(rise_m > 0, head_high, 1)
