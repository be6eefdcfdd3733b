"""Endless varied patches for a detector to learn from, made out of a few labelled frames."""

from collections.abc import Sequence

import cv2
import numpy as np

from beamvis.images import Frame
from beamvis.prediction import Box
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.compact.layout import Point
from beamvis_convert.training.augment import blur, compress, erase, relight, turn_hue
from beamvis_convert.training.compact.architecture import VOTING, make_window
from beamvis_convert.training.compact.sources import DETAIL, TILE_PX, Source, into

CELLS = 6
PATCH_PX = VOTING.field_px + VOTING.stride_px * (CELLS - 1)
RADIO_PX = VOTING.radio_px * DETAIL  # in a tile
PLAY_PX = CELLS * VOTING.stride_px * DETAIL  # the middle part of a tile, which the patch's cells cover

# Where a tile is cut. Otherwise it is the busiest of a few places, since bare floor teaches nothing.
AT_THE_RADIO, AT_A_LOOK_ALIKE = 0.35, 0.25
PLACES_TRIED = 3

# The chance of each change to it.
ERASED, CLUTTERED, SCENERY_PASTED, RADIO_PASTED = 0.15, 0.35, 0.35, 0.45
RECOLOURED, COVERED = 0.12, 0.2
BLURRED, COMPRESSED, MIRRORED = 0.3, 0.25, 0.3

CLUTTER_LOG_SIZE = 1.4  # clutter is from a quarter of the radio's size to four times it
UNLIKE_LOG_SIZE = 0.9  # and has the radio's colour only if a side differs by this much
OTHER_HUE_DEG = 28, 150  # another marker differs by this much. A lamp's tint turns a strong colour by less
COLOURED_SHARE, MIN_SATURATION = 0.2, 110  # a box with this share of strong colour, of 255, shows a marker
PARTLY_COVERED = 0.1, 0.45  # of the radio. It must still be placed by its whole outline
ZOOM, STRETCH = 0.14, 0.06  # logarithms: a radio is nearer or further, and seen more or less obliquely
MAX_NOISE = 7  # levels of 255. Most patches get far less


class Patches:
    """Patches of one region.

    Radios are pasted to new places and painted out of old ones, so that the detector learns the radio and
    not what stands behind it, even from five positions or from one.
    """

    def __init__(self, sources: Sequence[Source], rng: np.random.Generator) -> None:
        self._sources, self._rng = sources, rng
        self._donors = [source for source in sources if source.radio]
        self._misleading = [source for source in sources if source.look_alikes]
        self._noise = rng.standard_normal((4 * PATCH_PX, 4 * PATCH_PX, 3), np.float32)

    def draw(self) -> tuple[Frame, list[Box]]:
        """A patch, and the radios in or near it."""
        rng = self._rng
        source, left, top = self._choose_place()
        tile = source.pixels[top : top + TILE_PX, left : left + TILE_PX].copy()
        boxes = [_shifted(source.box, -left, -top)] if source.box else []
        if boxes and rng.random() < ERASED:
            erase(tile, boxes.pop())
        if rng.random() < CLUTTERED:
            self._add_clutter(tile, source.level)
        if rng.random() < SCENERY_PASTED:
            self._add_scenery(tile, source.level)
        if boxes:  # so that those stay behind it
            _paste_radio(tile, source, -left, -top, source.level)
        if rng.random() < RADIO_PASTED:
            boxes += self._add_radio(tile, boxes, source.level)
        if boxes and rng.random() < RECOLOURED and self._recolour(tile, boxes[-1]):
            boxes.pop()
        if boxes and rng.random() < COVERED:
            self._cover(tile, boxes[-1], source.level)
        return self._photograph(tile, boxes)

    def _any(self, sources: Sequence[Source]) -> Source:
        return sources[int(self._rng.integers(len(sources)))]

    def _choose_place(self) -> tuple[Source, int, int]:
        """A source, and the left and top of a tile in it."""
        rng = self._rng
        chance = rng.random()
        if chance < AT_THE_RADIO:
            source = self._any(self._donors)
            assert source.box
            centre = _middle(source.box)
        elif chance > 1 - AT_A_LOOK_ALIKE and self._misleading:
            source = self._any(self._misleading)
            centre = source.look_alikes[int(rng.integers(len(source.look_alikes)))]
        else:
            source = self._any(self._sources)
            centre = self._busy_place(source)
        height, width = source.pixels.shape[:2]
        left, top = (round(at + (rng.random() - 0.5) * PLAY_PX - TILE_PX / 2) for at in centre)
        return source, min(max(left, 0), width - TILE_PX), min(max(top, 0), height - TILE_PX)

    def _busy_place(self, source: Source) -> Point:
        def variety(place: Sequence[int]) -> float:
            x, y = place
            return float(
                cv2.meanStdDev(source.pixels[y - RADIO_PX : y + RADIO_PX, x - RADIO_PX : x + RADIO_PX])[
                    1
                ].sum()
            )

        far_corner = np.subtract(source.pixels.shape[1::-1], RADIO_PX)
        x, y = max(self._rng.integers(RADIO_PX, far_corner, (PLACES_TRIED, 2)).tolist(), key=variety)
        return x, y

    def _add_clutter(self, tile: Frame, level: float) -> None:
        """Shirts, posters and cups: often of the radio's colour, never of its size."""
        rng = self._rng
        for _ in range(rng.integers(1, 4)):
            sides = np.exp(rng.uniform(-CLUTTER_LOG_SIZE, CLUTTER_LOG_SIZE, 2))
            colour = rng.uniform(0, 2 * level, 3)
            if rng.random() < 0.5 and np.abs(np.log(sides)).max() > UNLIKE_LOG_SIZE:
                donor = self._any(self._donors)
                assert donor.radio
                row, column = rng.integers(donor.radio.opacity.shape)
                colour = donor.radio.pixels[row, column] * (level / donor.level)
            centre, half = rng.uniform(0.2, 0.8, 2) * TILE_PX, sides * RADIO_PX / 2
            cv2.rectangle(tile, (centre - half).astype(int), (centre + half).astype(int), colour.tolist(), -1)

    def _add_scenery(self, tile: Frame, level: float) -> None:
        """A piece from elsewhere, such as a head before a poster. Else a seam would give a radio away."""
        donor = self._any(self._sources)
        x, y = self._busy_place(donor)
        width, height = self._rng.integers(RADIO_PX // 2, 2 * RADIO_PX, 2).tolist()
        if donor.box and _overlap(donor.box, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)):
            return
        left, top = (round(self._rng.uniform(0.25, 0.75) * TILE_PX - side / 2) for side in (width, height))
        piece = cv2.getRectSubPix(donor.pixels, (width, height), (x, y))
        tile[top : top + height, left : left + width] = cv2.convertScaleAbs(piece, alpha=level / donor.level)

    def _add_radio(self, tile: Frame, boxes: Sequence[Box], level: float) -> list[Box]:
        donor = self._any(self._donors)
        assert donor.box
        right, down = (round(self._rng.uniform(0.25, 0.75) * TILE_PX - at) for at in _middle(donor.box))
        box = _shifted(donor.box, right, down)
        if any(_overlap(box, other) for other in boxes):
            return []
        _paste_radio(tile, donor, right, down, level)
        return [box]

    def _recolour(self, tile: Frame, box: Box) -> bool:
        """Make the radio another one, with a marker of another hue. One with no marker stays as it is."""
        x0, y0, x1, y1 = (max(round(side), 0) for side in box)
        if not (radio := tile[y0:y1, x0:x1]).size:
            return False
        if np.mean(cv2.cvtColor(radio, cv2.COLOR_BGR2HSV)[:, :, 1] > MIN_SATURATION) < COLOURED_SHARE:
            return False
        degrees = np.exp(self._rng.uniform(*np.log(OTHER_HUE_DEG))) * self._rng.choice([-1, 1])
        radio[:] = turn_hue(radio, degrees)
        return True

    def _cover(self, tile: Frame, box: Box, level: float) -> None:
        """Somebody passes before the radio, from the left, the right or below."""
        rng = self._rng
        x0, y0, x1, y1 = box
        width, height = x1 - x0, y1 - y0
        shown = 1 - rng.uniform(*PARTLY_COVERED)
        right, down = [(-shown, 0), (shown, 0), (0, shown)][rng.integers(3)]
        spare_x, spare_y = (0, rng.uniform(0, height)) if right else (rng.uniform(0, width), 0)
        corner = round(x0 + right * width - spare_x), round(y0 + down * height - spare_y)
        far_corner = round(x1 + right * width + spare_x), round(y1 + down * height + spare_y)
        cv2.rectangle(tile, corner, far_corner, rng.uniform(0, 1.6 * level, 3).tolist(), -1)

    def _photograph(self, tile: Frame, boxes: list[Box]) -> tuple[Frame, list[Box]]:
        """The tile as a camera and the selector's own sampling might deliver it."""
        rng = self._rng
        if rng.random() < BLURRED:
            tile = blur(tile, rng.uniform(0.4, 2.0))
        tile = relight(tile, rng)
        if rng.random() < COMPRESSED:
            tile = compress(tile, int(rng.integers(8, 60)))
        step_x, step_y = DETAIL * np.exp(rng.uniform(-ZOOM, ZOOM) + rng.uniform(-STRETCH, STRETCH, 2))
        left, top = (TILE_PX - PATCH_PX * step_x) / 2, (TILE_PX - PATCH_PX * step_y) / 2
        window = make_window(left, top, step_x, step_y, PATCH_PX, PATCH_PX)
        patch, boxes = window.warp(CameraFrame(tile)).pixels, [into(window, box) for box in boxes]
        if rng.random() < MIRRORED:  # a vehicle that was filmed driving one way will also come back
            patch = patch[:, ::-1]
            boxes = [(PATCH_PX - x1, y0, PATCH_PX - x0, y1) for x0, y0, x1, y1 in boxes]
        x, y = rng.integers(3 * PATCH_PX, size=2)
        noise = self._noise[y : y + PATCH_PX, x : x + PATCH_PX] * (MAX_NOISE * rng.random() ** 3)
        return cv2.add(patch, noise, dtype=cv2.CV_8U).astype(np.uint8, copy=False), boxes


def _paste_radio(tile: Frame, donor: Source, right: int, down: int, level: float) -> None:
    """In place, as far as it fits. `right` and `down` lead from the donor's pixels to the tile's."""
    if not (radio := donor.radio):
        return
    left, top = radio.corner[0] + right, radio.corner[1] + down
    rows, columns = radio.opacity.shape
    x0, y0, x1, y1 = max(left, 0), max(top, 0), min(left + columns, TILE_PX), min(top + rows, TILE_PX)
    if x0 < x1 and y0 < y1:
        part = np.s_[y0 - top : y1 - top, x0 - left : x1 - left]
        pixels = cv2.convertScaleAbs(radio.pixels[part], alpha=level / donor.level)
        opacity = radio.opacity[part]
        tile[y0:y1, x0:x1] = cv2.blendLinear(pixels, tile[y0:y1, x0:x1], opacity, 1 - opacity)


def _middle(box: Box) -> Point:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def _shifted(box: Box, right: float, down: float) -> Box:
    return box[0] + right, box[1] + down, box[2] + right, box[3] + down


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
