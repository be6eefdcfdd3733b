"""The shaded blocks from which everything in the hall is drawn."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from beamvis.images import Frame
from hall.site import Array, HallCamera

CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
FACES = [0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]
TOWARD_LAMP = np.array([0.35, 0.25, 0.9])
SUBPIXEL_BITS = 4
MARKER_M = 0.26
SKIN_BGR = 105, 135, 185


class Block(NamedTuple):
    corners: Array
    """The corners' positions in metres. Shape (8, 3)."""
    bgr: Array


def block(centre: ArrayLike, size: ArrayLike, bgr: ArrayLike, heading: float = 0.0) -> Block:
    cos, sin = np.cos(heading), np.sin(heading)
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    return Block((CORNERS * np.array(size)) @ turn.T + centre, np.array(bgr, float))


def radio(at: Array, heading: float, marker_bgr: ArrayLike) -> list[Block]:
    """A foot, a pole, the radio and its marker. The last two are what a user boxes."""
    x, y, z = at
    return [
        block((x, y, 0.1), (0.45, 0.45, 0.14), (70, 70, 75), heading),
        block((x, y, z / 2), (0.05, 0.05, z - 0.2), (110, 110, 115), heading),
        block(at, MARKER_M * np.array([0.8, 0.8, 0.5]), (170, 175, 175), heading),
        block((x, y, z + 0.65 * MARKER_M), MARKER_M * np.array([1, 1, 0.8]), marker_bgr, heading),
    ]


def robot(at: Array, heading: float) -> list[Block]:
    """Two wheels, a long body, a lighter load on its back and a dark turret. A user boxes the last three."""
    ahead, left = np.array([np.cos(heading), np.sin(heading)]), np.array([-np.sin(heading), np.cos(heading)])
    return [
        *(
            block((*(at[:2] + side * left), 0.1), (0.2, 0.06, 0.2), (45,) * 3, heading)
            for side in (-0.2, 0.2)
        ),
        block((*at[:2], 0.3), (0.66, 0.4, 0.3), (150,) * 3, heading),
        block((*(at[:2] - 0.17 * ahead), 0.55), (0.26, 0.34, 0.2), (195,) * 3, heading),
        block((*(at[:2] + 0.14 * ahead), 0.72), (0.14, 0.14, 0.56), (65,) * 3, heading),
    ]


def person(at: Array, heading: float, stride: float, clothes: Sequence[ArrayLike]) -> list[Block]:
    """`stride` is the phase of the legs, and `clothes` the colours of trousers and shirt."""
    ahead = np.array([np.cos(heading), np.sin(heading)])
    to_left_leg = 0.1 * np.array([-ahead[1], ahead[0]]) + 0.17 * np.sin(stride) * ahead
    return [
        block((*(at - to_left_leg), 0.43), (0.16, 0.16, 0.86), clothes[0], heading),
        block((*(at + to_left_leg), 0.43), (0.16, 0.16, 0.86), clothes[0], heading),
        block((*at, 1.18), (0.24, 0.46, 0.64), clothes[1], heading),
        block((*at, 1.63), (0.19, 0.17, 0.24), SKIN_BGR, heading),
    ]


def fill(picture: Frame, polygon_px: Array, colour: ArrayLike) -> None:
    points = np.round((polygon_px - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.fillConvexPoly(picture, points, np.ravel(colour).tolist(), cv2.LINE_AA, SUBPIXEL_BITS)


def silhouette(camera: HallCamera, corners: Array) -> Array:
    return np.asarray(cv2.convexHull(camera.project(corners).astype(np.float32)), np.float64)[:, 0]


def paint(picture: Frame, camera: HallCamera, blocks: Iterable[Block]) -> None:
    """Paint the faces that look toward the camera, block by block in the order given."""
    for corners, bgr in blocks:
        points_px = camera.project(corners)
        for face in FACES:
            middle = corners[face].mean(axis=0)
            outward = middle - corners.mean(axis=0)
            outward /= np.linalg.norm(outward)
            if outward @ (camera.origin - middle) > 0:
                fill(picture, points_px[face], bgr * (0.72 + 0.28 * outward @ TOWARD_LAMP))
