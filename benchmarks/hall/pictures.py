"""What the hall's camera delivers: the room, the things in it with their shadows, and the camera's faults."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from beamvis.images import Frame
from beamvis.prediction import ENDS, Box, End
from hall.blocks import Block, block, fill, paint, silhouette
from hall.site import HEIGHT_PX, WIDTH_PX, Array, Hall

TILE_M = 0.5
POSTERS, MARKER_COLOURED_EVERY = 110, 7
# A shadow slants this far per metre of height, and darkens by this many levels of 255. For speed, it is drawn
# this many times smaller.
SHADOW_SLANT, SHADOW_DEPTH, SHADOW_SHRINK = (0.35, 0.25, 1), 45, 4
MIN_SHOWN = 0.4  # A radio counts as hidden unless it fills this share of its box.
SIZE = WIDTH_PX, HEIGHT_PX

Things = Mapping[str, Sequence[Block]]
"""The blocks of each thing, by its name. The link's radios are `tx` and `rx`."""


def empty_room(hall: Hall) -> Frame:
    rng = np.random.default_rng(hall.seed)
    picture = np.full((HEIGHT_PX, WIDTH_PX, 3), 185, np.uint8)
    square = TILE_M * np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0)])
    for x, y in product(np.arange(0, hall.width_m, TILE_M), np.arange(0, hall.length_m, TILE_M)):
        grey = np.array((112, 118, 122)) + rng.uniform(-9, 9)
        fill(picture, hall.camera.project(np.add(square, (x, y, 0))), grey)
    for number in range(POSTERS):
        is_decoy = number % MARKER_COLOURED_EVERY == 0
        bgr = hall.markers_bgr[number % 2] if is_decoy else rng.uniform(30, 220, 3)
        width, height = rng.uniform(0.15, 0.7, 2)
        depth, z = rng.uniform(0.02, 0.1), rng.uniform(0.3, 2.6)
        x, y = rng.uniform(0.3, hall.width_m - 0.3), rng.uniform(0.3, hall.length_m - 2.5)
        on_each_wall = (
            block((0, y, z), (depth, width, height), bgr),
            block((x, 0, z), (width, depth, height), bgr),
            block((hall.width_m, y, z), (depth, width, height), bgr),
        )
        paint(picture, hall.camera, [on_each_wall[number % 3]])
    if hall.camera.is_fisheye:
        image_circle = np.zeros_like(picture)
        cv2.circle(image_circle, (WIDTH_PX // 2, HEIGHT_PX // 2), HEIGHT_PX // 2, (255,) * 3, cv2.FILLED)
        np.minimum(picture, image_circle, out=picture)
    return picture


def draw(hall: Hall, room: Frame, things: Things) -> tuple[Frame, dict[End, Box]]:
    """The picture, and the boxes of the radios that show in it."""
    camera = hall.camera
    shade = np.zeros((HEIGHT_PX // SHADOW_SHRINK, WIDTH_PX // SHADOW_SHRINK), np.uint8)
    for corners, _ in (one for blocks in things.values() for one in blocks):
        fill(shade, silhouette(camera, corners - corners[:, 2:] * SHADOW_SLANT) / SHADOW_SHRINK, SHADOW_DEPTH)
    lit = cv2.resize(255 - cv2.blur(shade, (3, 3)), SIZE)
    picture = cast(Frame, cv2.multiply(room, cv2.merge([lit] * 3), scale=1 / 255))

    def distance_m(name: str) -> float:
        return float(np.linalg.norm(things[name][-1].corners.mean(axis=0)[:2] - camera.origin[:2]))

    # A pixel is 1 where tx shows, 2 for rx and 3 for other things.
    owners = np.zeros((HEIGHT_PX, WIDTH_PX), np.uint8)
    for name in sorted(things, key=distance_m, reverse=True):
        paint(picture, camera, things[name])
        for corners, _ in things[name]:
            fill(owners, silhouette(camera, corners), {"tx": 1, "rx": 2}.get(name, 3))

    boxes = {}
    for owner, end in enumerate(ENDS, 1):
        points_px = camera.project(np.concatenate([corners for corners, _ in things[end][2:]]))
        (x0, y0), (x1, y1) = points_px.min(axis=0).tolist(), points_px.max(axis=0).tolist()
        is_in_view = min(x0, y0) >= 0 and x1 <= WIDTH_PX and y1 <= HEIGHT_PX
        if is_in_view and np.mean(owners[int(y0) : int(y1), int(x0) : int(x1)] == owner) > MIN_SHOWN:
            boxes[end] = x0, y0, x1, y1
    return picture, boxes


def photograph(picture: Frame, sway_px: Array, light: float, grain: NDArray[np.int16]) -> Frame:
    swayed = cv2.warpAffine(picture, np.c_[np.eye(2), sway_px], SIZE, borderMode=cv2.BORDER_REPLICATE)
    return cast(
        Frame, cv2.addWeighted(cv2.GaussianBlur(swayed, (3, 3), 0.7), light, grain, 1, 0, dtype=cv2.CV_8U)
    )
