"""Photometric and geometric augmentation: from a composed tile to a patch, as a camera might deliver it."""

import math
from collections.abc import Sequence
from random import Random
from typing import cast

import cv2
import numpy as np

from beamvis.images import Frame
from beamvis.prediction import Box
from beamvis_convert.training.augment import blur, compress, random_light
from beamvis_convert.training.compact.architecture import PATCH_PX
from beamvis_convert.training.compact.sources import DETAIL, TILE_PX

# These are the shares of the patches that get each change.
BLURRED, COMPRESSED = 0.3, 0.25
MIRRORED = 0.3  # A vehicle that was filmed driving one way will also come back.

BLURS_PX = 0.4, 2.0
JPEG_QUALITIES = 8, 60
ZOOM = 0.14  # As a logarithm, a radio may be so much nearer or further than in any labelled frame.
STRETCH = 0.06  # As a logarithm, a more oblique view changes its width or height by so much.
MAX_NOISE = 7  # The noise has at most this deviation, in levels of 255. Most patches get far less.
LIGHTS = 1024  # So many random lights are made once, since making one takes longer than applying it.
NOISE_PX = 4 * PATCH_PX  # Each patch's noise is cut from one square of this side.


class Photographer:
    def __init__(self, rng: np.random.Generator) -> None:
        self._random = Random(int(rng.integers(2**32)))
        self._lights = [random_light(rng) for _ in range(LIGHTS)]
        self._noise = rng.standard_normal((NOISE_PX, NOISE_PX, 3), np.float32)

    def photograph(self, tile: Frame, boxes: Sequence[Box]) -> tuple[Frame, list[Box]]:
        """The middle of a tile as a patch, (side, side, 3); and the tile's boxes in the patch's pixels."""
        random = self._random
        if random.random() < BLURRED:
            tile = blur(tile, random.uniform(*BLURS_PX))
        tile = cast(Frame, cv2.LUT(tile, random.choice(self._lights)))
        if random.random() < COMPRESSED:
            tile = compress(tile, random.randrange(*JPEG_QUALITIES))

        zoom = random.uniform(-ZOOM, ZOOM)
        scale_x, scale_y = (math.exp(zoom + random.uniform(-STRETCH, STRETCH)) / DETAIL for _ in "xy")
        if random.random() < MIRRORED:
            scale_x = -scale_x
        patch = _scale_about_the_middle(tile, scale_x, scale_y)
        return self._add_noise(patch), [_scale_box(box, scale_x, scale_y) for box in boxes]

    def _add_noise(self, patch: Frame) -> Frame:
        x, y = (self._random.randrange(NOISE_PX - PATCH_PX) for _ in "xy")
        deviation = MAX_NOISE * self._random.random() ** 3
        noise = self._noise[y : y + PATCH_PX, x : x + PATCH_PX]
        return cast(Frame, cv2.addWeighted(patch, 1, noise, deviation, 0, dtype=cv2.CV_8U))


def _scale_about_the_middle(tile: Frame, scale_x: float, scale_y: float) -> Frame:
    """Scale a tile to a patch by bilinear sampling, which is how the selector's windows are cut."""
    tile_middle, patch_middle = (TILE_PX - 1) / 2, (PATCH_PX - 1) / 2  # OpenCV counts from a pixel's centre.
    to_patch = np.array(
        [
            (scale_x, 0, patch_middle - scale_x * tile_middle),
            (0, scale_y, patch_middle - scale_y * tile_middle),
        ]
    )
    return cast(Frame, cv2.warpAffine(tile, to_patch, (PATCH_PX, PATCH_PX)))


def _scale_box(box: Box, scale_x: float, scale_y: float) -> Box:
    x0, x1 = sorted(PATCH_PX / 2 + scale_x * (x - TILE_PX / 2) for x in box[::2])
    y0, y1 = (PATCH_PX / 2 + scale_y * (y - TILE_PX / 2) for y in box[1::2])
    return x0, y0, x1, y1
