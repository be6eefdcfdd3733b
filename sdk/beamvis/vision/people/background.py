"""Background subtraction: what differs from the empty room, whose picture follows whatever is left in it."""

from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from beamvis.images import Frame
from beamvis.vision.people.lighting import Lighting

DIFFERENT = 18  # A pixel is foreground if a channel differs by this many levels of 255, well above the noise.
# A pixel that keeps its hue while its brightness is scaled within this range is only shaded.
SHADE_RANGE = 0.7, 1.15
# The hue is the same if no channel differs by more levels than this, once the shading is undone.
SAME_HUE = 6
# Any change of brightness counts as lighting if it fills this share of a square with this side.
PATCH_PX, PATCH_SHARE = 41, 0.7
# Detail is measured within a square with this side, and must exceed this many levels of noise.
DETAIL_PX, LEAST_DETAIL = 9, 2.0
DETAILED_SHARE = 0.05  # A patch with less detail than this share is too plain to judge, and counts as light.
KEPT_SHARE = 0.6  # Light keeps at least this share of a patch's detail, whereas an object hides it.
DARK_LEVEL = 4  # This is added before dividing, so that noise in black pixels is no change of light.
# The background moves this many levels in each such period. So a passer-by leaves a trace of 6 levels, and a
# chair that was moved is absorbed in 10 s.
STEP, FOLLOW_S = 3, 0.25


class Differences(NamedTuple):
    mask: Frame
    """It is 1 where the picture shows something other than the room, in light or shadow."""
    of_same_hue: NDArray[np.intp]
    """The pixels that differ in brightness alone, by their places in the flattened mask."""


class Background:
    def __init__(self, room: Frame) -> None:
        self._room = room.copy()
        self._lighting = Lighting(self._room)
        self._followed_s = -np.inf

    def relight(self, picture: Frame) -> Frame:
        """The picture in the room's light."""
        return self._lighting.relight(picture)

    def differences(self, relit: Frame) -> Differences:
        blue, green, red = cv2.split(cv2.absdiff(relit, self._room))
        _, mask = cv2.threshold(cv2.max(cv2.max(blue, green), red), DIFFERENT, 1, cv2.THRESH_BINARY)
        differing = np.flatnonzero(mask.view(bool))
        now, before = _colours(relit, differing), _colours(self._room, differing)
        shade = now.sum(axis=0) / before.sum(axis=0)
        is_shadow = np.abs(now - np.clip(shade, *SHADE_RANGE) * before).max(axis=0) <= SAME_HUE
        is_lit = np.abs(now - shade * before).max(axis=0) <= SAME_HUE * np.maximum(shade, 1)
        mask.ravel()[differing] = ~is_shadow
        return Differences(cast(Frame, mask), differing[is_lit])

    def foreground(self, relit: Frame) -> Frame:
        """The mask of the `differences`, less any large patch of light, which becomes part of the room."""
        mask, of_same_hue = self.differences(relit)
        if len(of_same_hue) > PATCH_SHARE * PATCH_PX**2:
            lit = _in_patches(of_same_hue, mask.shape)
            if len(lit) and not self._hides_the_room(relit, lit):
                mask.ravel()[lit] = 0
                self._room.reshape(-1, 3)[lit] = relit.reshape(-1, 3)[lit]
        return mask

    def _hides_the_room(self, relit: Frame, pixels: NDArray[np.intp]) -> bool:
        """A grey van has the floor's hue too. But unlike a patch of light, it hides the room's detail."""
        now, before = (_detail(picture).ravel()[pixels] for picture in (relit, self._room))
        has_detail = np.abs(before) > LEAST_DETAIL
        if has_detail.mean() < DETAILED_SHARE:
            return False
        return bool(np.mean(now[has_detail] * np.sign(before[has_detail]) > LEAST_DETAIL / 3) < KEPT_SHARE)

    def is_due(self, taken_s: float) -> bool:
        return taken_s >= self._followed_s + FOLLOW_S

    def follow(self, relit: Frame, is_room: Frame, taken_s: float) -> None:
        """A running median: each pixel that `is_room` takes a small step toward the picture."""
        self._followed_s = taken_s
        step = np.full_like(self._room, STEP)
        lowest, highest = cv2.subtract(self._room, step), cv2.add(self._room, step)
        cv2.copyTo(cv2.min(cv2.max(relit, lowest), highest), is_room, self._room)


def _in_patches(pixels: NDArray[np.intp], shape: tuple[int, ...]) -> NDArray[np.intp]:
    """Those of the pixels that fill a large area together, as under a lamp or in the sun: an opening."""
    picture = np.zeros(shape, np.uint8)
    picture.ravel()[pixels] = 255
    cores = (cv2.blur(picture, (PATCH_PX, PATCH_PX)) > 255 * PATCH_SHARE).view(np.uint8)
    patches = cv2.dilate(cores, np.ones((PATCH_PX, PATCH_PX), np.uint8))
    return np.asarray(pixels[patches.ravel()[pixels] > 0])


def _detail(picture: Frame) -> NDArray[np.float32]:
    """A band-pass filter, which leaves out both noise and the light's slopes."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY).astype(np.float32)
    return np.asarray(cv2.blur(grey, (3, 3)) - cv2.blur(grey, (DETAIL_PX, DETAIL_PX)), np.float32)


def _colours(picture: Frame, pixels: NDArray[np.intp]) -> NDArray[np.float32]:
    """(3, pixels)."""
    colours = picture.reshape(-1, 3).take(pixels, axis=0).T
    return colours.astype(np.float32, order="C") + np.float32(DARK_LEVEL)
