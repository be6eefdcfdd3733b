"""Copy-paste augmentation: endless varied patches for a detector, made out of a few labelled frames."""

import math
from collections.abc import Sequence
from random import Random

import cv2
import numpy as np

from beamvis.images import Frame
from beamvis.prediction import Box
from beamvis_convert.training.augment import erase, turn_hue
from beamvis_convert.training.compact.architecture import CELLS, VOTING
from beamvis_convert.training.compact.photographing import Photographer
from beamvis_convert.training.compact.sources import DETAIL, RADIO_PX, TILE_PX, Source

COVERED_PX = CELLS * VOTING.stride_px * DETAIL  # A patch's cells cover this much of the middle of its tile.

# These shares of the tiles are cut round the radio and round a look-alike. The rest are cut at busy places.
AT_THE_RADIO, AT_A_LOOK_ALIKE = 0.35, 0.25

# These are the shares of the tiles that get each change.
ERASED, CLUTTERED, SCENERY_PASTED, RADIO_PASTED = 0.15, 0.35, 0.35, 0.45
RECOLOURED, COVERED = 0.12, 0.2

CLUTTER_LOG_SIZE = 1.4  # Clutter is from a quarter of the radio's size to four times it.
UNLIKE_LOG_SIZE = 0.9  # Clutter may have the radio's colour only if a side's logarithm differs by this much.
OTHER_HUE_DEG = 28, 150  # Another marker differs by this much. A lamp's tint turns a strong colour by less.
COLOURED_SHARE, MIN_SATURATION = 0.2, 110  # A box with this share of such saturated pixels shows a marker.
PARTLY_COVERED = (  # A radio with a share in this range covered must still be placed by its whole outline.
    0.1,
    0.45,
)


class Patches:
    """Patches of one region.

    Radios are pasted to new places and painted out of old ones, so that the detector learns the radio and
    not what stands behind it, even from five positions or from one.
    """

    def __init__(self, sources: Sequence[Source], rng: np.random.Generator) -> None:
        self._sources = sources
        self._donors = [source for source in sources if source.radio]
        self._misleading = [source for source in sources if source.look_alikes]
        self._photographer = Photographer(rng)
        self._random = Random(int(rng.integers(2**32)))  # It draws single numbers far faster than NumPy does.

    def draw(self) -> tuple[Frame, list[Box]]:
        """A patch, and the radios in or near it."""
        chance = self._random.random
        source, left, top = self._choose_place()
        tile = source.pixels[top : top + TILE_PX, left : left + TILE_PX].copy()
        boxes = [_shifted(source.box, -left, -top)] if source.box else []
        if boxes and chance() < ERASED:
            erase(tile, boxes.pop())
        if chance() < CLUTTERED:
            self._add_clutter(tile, source.level)
        if chance() < SCENERY_PASTED:
            self._add_scenery(tile, source.level)
        if boxes:  # The radio is pasted over itself, so that what was added stays behind it.
            _paste_radio(tile, source, -left, -top, source.level)
        if chance() < RADIO_PASTED:
            boxes += self._add_radio(tile, boxes, source.level)
        if boxes and chance() < RECOLOURED and self._recolour(tile, boxes[-1]):
            boxes.pop()
        if boxes and chance() < COVERED:
            self._cover(tile, boxes[-1], source.level)
        return self._photographer.photograph(tile, boxes)

    def _choose_place(self) -> tuple[Source, int, int]:
        """A source, and the left and top of a tile in it."""
        random = self._random
        chance = random.random()
        if chance < AT_THE_RADIO:
            source = random.choice(self._donors)
            assert source.box
            centre = _middle(source.box)
        elif chance > 1 - AT_A_LOOK_ALIKE and self._misleading:
            source = random.choice(self._misleading)
            centre = random.choice(source.look_alikes)
        else:
            source = random.choice(self._sources)
            centre = random.choice(source.busy_places)
        height, width = source.pixels.shape[:2]
        left, top = (round(at + (random.random() - 0.5) * COVERED_PX - TILE_PX / 2) for at in centre)
        return source, min(max(left, 0), width - TILE_PX), min(max(top, 0), height - TILE_PX)

    def _add_clutter(self, tile: Frame, level: float) -> None:
        """Rectangles stand for shirts, posters and cups: often of the radio's colour, never of its size."""
        random = self._random
        for _ in range(random.randint(1, 3)):
            log_sides = [random.uniform(-CLUTTER_LOG_SIZE, CLUTTER_LOG_SIZE) for _ in "xy"]
            is_unlike = max(map(abs, log_sides)) > UNLIKE_LOG_SIZE
            has_its_colour = is_unlike and random.random() < 0.5
            colour = self._radios_colour(level) if has_its_colour else self._any_colour(2 * level)
            x, y = (random.uniform(0.2, 0.8) * TILE_PX for _ in "xy")
            across, down = (math.exp(log_side) * RADIO_PX / 2 for log_side in log_sides)
            corner, far_corner = (int(x - across), int(y - down)), (int(x + across), int(y + down))
            cv2.rectangle(tile, corner, far_corner, colour, cv2.FILLED)

    def _any_colour(self, brightest: float) -> list[float]:
        return [self._random.uniform(0, brightest) for _ in "bgr"]

    def _radios_colour(self, level: float) -> list[float]:
        """The colour of a random pixel of a radio, in the light of a tile whose mean brightness is
        `level`."""
        donor = self._random.choice(self._donors)
        assert donor.radio
        row, column = map(self._random.randrange, donor.radio.opacity.shape)
        return [channel * level / donor.level for channel in donor.radio.pixels[row, column].tolist()]

    def _add_scenery(self, tile: Frame, level: float) -> None:
        """Paste a piece that is no radio, or else the seam round a pasted one would give it away."""
        random = self._random
        donor = random.choice(self._sources)
        x, y = random.choice(donor.busy_places)
        width, height = (random.randrange(RADIO_PX // 2, 2 * RADIO_PX) for _ in "xy")
        if donor.box and _overlap(donor.box, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)):
            return
        left, top = (round(random.uniform(0.25, 0.75) * TILE_PX - side / 2) for side in (width, height))
        piece = cv2.getRectSubPix(donor.pixels, (width, height), (x, y))
        tile[top : top + height, left : left + width] = cv2.convertScaleAbs(piece, alpha=level / donor.level)

    def _add_radio(self, tile: Frame, boxes: Sequence[Box], level: float) -> list[Box]:
        """The new radio's box; or none, if it would have overlapped another."""
        donor = self._random.choice(self._donors)
        assert donor.box
        right, down = (round(self._random.uniform(0.25, 0.75) * TILE_PX - at) for at in _middle(donor.box))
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
        degrees = math.exp(self._random.uniform(*map(math.log, OTHER_HUE_DEG)))
        radio[:] = turn_hue(radio, degrees * self._random.choice([-1, 1]))
        return True

    def _cover(self, tile: Frame, box: Box, level: float) -> None:
        """A rectangle stands for somebody who passes before the radio, from the left, the right or below."""
        random = self._random
        x0, y0, x1, y1 = box
        width, height = x1 - x0, y1 - y0
        shown = 1 - random.uniform(*PARTLY_COVERED)
        right, down = random.choice([(-shown, 0), (shown, 0), (0, shown)])
        spare_x, spare_y = (0, random.uniform(0, height)) if right else (random.uniform(0, width), 0)
        corner = round(x0 + right * width - spare_x), round(y0 + down * height - spare_y)
        far_corner = round(x1 + right * width + spare_x), round(y1 + down * height + spare_y)
        cv2.rectangle(tile, corner, far_corner, self._any_colour(1.6 * level), cv2.FILLED)


def _paste_radio(tile: Frame, donor: Source, right: int, down: int, level: float) -> None:
    """Paste the donor's radio into the tile, shifted by `right` and `down`, as far as it fits."""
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


def _middle(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def _shifted(box: Box, right: float, down: float) -> Box:
    return box[0] + right, box[1] + down, box[2] + right, box[3] + down


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
