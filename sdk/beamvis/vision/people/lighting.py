"""Bringing a picture into the light of the empty room's, so that what still differs is something in the room.

The light changes in two ways. Daylight, exposure and white balance scale each colour channel. Mains flicker,
seen through a rolling shutter, scales each row.
"""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from beamvis.images import GREEN, Frame
from beamvis.vision.view.image_circle import BLACK_LEVEL

SAMPLES = 32  # The light of a row is measured at so many pixels, so that a few people cannot sway it.
TINT_STRIDE = 9  # The channels' gains are measured at one in so many of all those pixels.
MAX_SPREAD = 1.12
"""The ratio of a row's quartiles. Flicker scales all of a row alike; a wider spread shows something large."""
MAX_FLICKER = 1.5  # No lamp's bands are deeper than this ratio.
LEAST_FLICKER = 0.05
"""Shallower bands make no foreground, so they are left. Undoing them could only dim a large, faint thing."""
UNIT = 128  # A row's gain is applied in a byte, in which this level stands for 1.


class Lighting:
    def __init__(self, room: Frame) -> None:
        """`room` is (height, width, 3). It is not copied, so that its owner can keep it up to date."""
        self._room = room
        width = room.shape[1]
        is_lit = room[:, :, GREEN] > BLACK_LEVEL
        if np.count_nonzero(is_lit, axis=1).max() < SAMPLES:
            is_lit[:] = True
        # Black pixels, such as those round a fisheye's image circle, say nothing of the light.
        self._rows = np.flatnonzero(np.count_nonzero(is_lit, axis=1) >= min(SAMPLES, width))
        self._samples = np.array([row * width + _spread_over(is_lit[row]) for row in self._rows])
        """(rows, samples): places in the flattened picture."""

    def relight(self, picture: Frame) -> Frame:
        """The picture in the room's light, tint and bands, by the medians of their ratios."""
        some = self._samples.ravel()[::TINT_STRIDE]
        ratios = _levels(self._room, some) / _levels(picture, some)  # (samples, 3)
        channel_gains = np.sort(ratios, axis=0)[len(ratios) // 2]
        tinted = cast(Frame, cv2.transform(picture, np.diag(channel_gains)))

        row_gains = self._row_gains(tinted)
        if np.abs(row_gains - 1).max() < LEAST_FLICKER:
            return tinted
        height, width, channels = picture.shape
        in_bytes = np.rint(UNIT * row_gains).astype(np.uint8)
        gains = np.repeat(in_bytes, width * channels).reshape(height, width, channels)
        return cast(Frame, cv2.multiply(tinted, gains, scale=1 / UNIT))

    def _row_gains(self, picture: Frame) -> NDArray[np.float64]:
        """(height,). A row whose samples disagree takes its gain from the rows on either side."""
        greens = self._samples * 3 + GREEN
        ratios = (self._room.take(greens) + np.float32(1)) / (picture.take(greens) + np.float32(1))
        lower, medians, upper = np.sort(ratios, axis=1)[:, SAMPLES // 4 :: SAMPLES // 4].T
        is_even = (upper < MAX_SPREAD * lower) & (medians < MAX_FLICKER) & (medians > 1 / MAX_FLICKER)
        if not is_even.any():
            return np.ones(len(picture))
        return np.asarray(np.interp(np.arange(len(picture)), self._rows[is_even], medians[is_even]))


def _spread_over(is_lit: NDArray[np.bool_]) -> NDArray[np.intp]:
    """`SAMPLES` of a row's lit columns, evenly spaced."""
    columns = np.flatnonzero(is_lit)
    return columns[np.linspace(0, len(columns) - 1, SAMPLES).astype(np.intp)]


def _levels(picture: Frame, pixels: NDArray[np.intp]) -> NDArray[np.float32]:
    """(pixels, 3). They count from 1, so that they can be divided."""
    return picture.reshape(-1, 3).take(pixels, axis=0) + np.float32(1)
