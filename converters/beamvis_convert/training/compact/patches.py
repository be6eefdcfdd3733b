"""Endless varied patches for a detector to learn from, made out of a few boxed frames."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from beamvis.images import Frame
from beamvis.prediction import Box
from beamvis.survey import Capture, Survey
from beamvis.vision.compact.layout import Region
from beamvis.vision.compact.window import Window
from beamvis_convert.training.augment import blur, compress, erase, relight
from beamvis_convert.training.compact.architecture import VOTING, make_window
from beamvis_convert.training.sampling import evenly_spaced

CELLS = 6
PATCH_PX = VOTING.field_px + VOTING.stride_px * (CELLS - 1)
DETAIL = 2  # sources are this much finer than the detector's input, to leave something to blur and sample
TILE_PX = 108  # the piece of a source round a patch, with room to zoom out
MIN_SOURCES, MAX_SOURCES, MAX_SOURCE_BYTES = 16, 400, 300 * 2**20  # for each region

# The chance of each change to a patch.
NEAR_THE_RADIO = 0.55  # or else it is cut anywhere, and is mostly background
ERASED, CLUTTERED, PASTED = 0.15, 0.35, 0.3
BLURRED, COMPRESSED, MIRRORED = 0.3, 0.25, 0.3

CLUTTER_LOG_SIZE = 1.4  # clutter is from a quarter of the radio's size to four times it
UNLIKE_LOG_SIZE = 0.9  # and has the radio's colour only if a side differs by this much
ZOOM, STRETCH = 0.14, 0.06  # logarithms: a radio is nearer or further, and seen more or less obliquely
MAX_NOISE = 7  # levels of 255. Most patches get far less


class Source(NamedTuple):
    """A region's window and its surroundings in one frame, and the radio's box there unless it is hidden."""

    pixels: Frame
    box: Box | None
    level: float
    """Its mean brightness, to which a piece from another frame is matched."""


def cut_sources(survey: Survey, captures: Sequence[Capture], region: Region) -> list[Source]:
    """Only these cuts stay in memory, never the frames."""
    assert region.window
    window = region.window
    step_x, step_y = window.step_x / DETAIL, window.step_y / DETAIL
    pad = (TILE_PX - VOTING.field_px * DETAIL) // 2 + 1  # so that a tile fits round the window's outer cells
    left, top = window.left - pad * step_x, window.top - pad * step_y
    wide = make_window(
        left, top, step_x, step_y, window.columns * DETAIL + 2 * pad, window.rows * DETAIL + 2 * pad
    )
    room = max(min(MAX_SOURCES, MAX_SOURCE_BYTES // (wide.columns * wide.rows * 3)), MIN_SOURCES)
    labelled = [c for c in captures if region.camera in c.images and region.camera in c.boxes]
    hidden = evenly_spaced([c for c in labelled if region.device not in c.boxes[region.camera]], room // 3)
    shown = evenly_spaced(
        [c for c in labelled if region.device in c.boxes[region.camera]], room - len(hidden)
    )
    sources = []
    for capture in shown + hidden:
        pixels = wide.cut(survey.frame(capture, region.camera))
        box = capture.boxes[region.camera].get(region.device)
        sources.append(Source(pixels, box and _into(wide, box), float(pixels.mean()) + 1))
    return sources


class Patches:
    """Patches of one region.

    Radios are pasted to new places and painted out of old ones, so that the detector learns the radio and
    not what stands behind it, even from five positions or from one.
    """

    def __init__(self, sources: list[Source], rng: np.random.Generator) -> None:
        self._sources, self._rng = sources, rng
        self._shown = [source for source in sources if source.box]
        self._noise = rng.standard_normal((4 * PATCH_PX, 4 * PATCH_PX, 3), np.float32)

    def draw(self) -> tuple[Frame, list[Box]]:
        """A patch, and the radios in or near it."""
        rng = self._rng
        source = self._sources[rng.integers(len(self._sources))]
        tile, boxes = self._tile(source)
        if boxes and rng.random() < ERASED:
            erase(tile, boxes.pop())
        if rng.random() < CLUTTERED:
            self._add_clutter(tile, boxes, source.level)
        for is_radio in (False, True):  # scenery is pasted too, or the seam would give the radio away
            if rng.random() < PASTED:
                self._paste(tile, boxes, source.level, is_radio)
        return self._photograph(tile, boxes)

    def _tile(self, source: Source) -> tuple[Frame, list[Box]]:
        height, width = source.pixels.shape[:2]
        u, v, near = self._rng.random(3).tolist()
        left, top = u * (width - TILE_PX), v * (height - TILE_PX)
        if source.box and near < NEAR_THE_RADIO:
            x0, y0, x1, y1 = source.box
            play = CELLS * VOTING.stride_px * DETAIL
            left, top = (x0 + x1 - TILE_PX) / 2 + (u - 0.5) * play, (y0 + y1 - TILE_PX) / 2 + (v - 0.5) * play
        x, y = min(max(int(left), 0), width - TILE_PX), min(max(int(top), 0), height - TILE_PX)
        boxes = [_into(make_window(x, y, 1, 1, TILE_PX, TILE_PX), source.box)] if source.box else []
        return source.pixels[y : y + TILE_PX, x : x + TILE_PX].copy(), boxes

    def _add_clutter(self, tile: Frame, boxes: list[Box], level: float) -> None:
        """Shirts, posters and cups behind the radio: often of its colour, never of its size."""
        rng, original = self._rng, tile.copy()
        for _ in range(rng.integers(1, 4)):
            sides = np.exp(rng.uniform(-CLUTTER_LOG_SIZE, CLUTTER_LOG_SIZE, 2))
            colour = rng.uniform(0, 2 * level, 3)
            if rng.random() < 0.5 and np.abs(np.log(sides)).max() > UNLIKE_LOG_SIZE:
                donor = self._shown[rng.integers(len(self._shown))]
                assert donor.box
                x, y = rng.uniform(donor.box[:2], donor.box[2:])
                colour = cv2.getRectSubPix(donor.pixels, (1, 1), (x, y))[0, 0] * (level / donor.level)
            centre, half = rng.uniform(0, TILE_PX, 2), sides * VOTING.radio_px * DETAIL / 2
            cv2.rectangle(tile, (centre - half).astype(int), (centre + half).astype(int), colour.tolist(), -1)
        for box in boxes:
            x0, y0, x1, y1 = (max(round(side), 0) for side in box)
            tile[y0:y1, x0:x1] = original[y0:y1, x0:x1]

    def _paste(self, tile: Frame, boxes: list[Box], level: float, is_radio: bool) -> None:
        rng = self._rng
        donor = self._shown[rng.integers(len(self._shown))]
        assert donor.box
        x0, y0, x1, y1 = donor.box
        centre = (x0 + x1) / 2, (y0 + y1) / 2
        width, height = round(x1 - x0) + 2, round(y1 - y0) + 2
        if max(width, height) > TILE_PX // 2:
            return
        if not is_radio:
            centre = rng.uniform(0, donor.pixels.shape[1]), rng.uniform(0, donor.pixels.shape[0])
            if _overlap(donor.box, _around(*centre, width, height)):
                return
        left, top = (round(rng.uniform(0.25, 0.75) * TILE_PX - side / 2) for side in (width, height))
        if any(_overlap(box, (left, top, left + width, top + height)) for box in boxes):
            return
        piece = cv2.getRectSubPix(donor.pixels, (width, height), (centre[0] - 0.5, centre[1] - 0.5))
        tile[top : top + height, left : left + width] = cv2.convertScaleAbs(piece, alpha=level / donor.level)
        if is_radio:
            boxes.append(_around(left + width / 2, top + height / 2, x1 - x0, y1 - y0))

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
        patch, boxes = window.cut(tile), [_into(window, box) for box in boxes]
        if rng.random() < MIRRORED:  # a vehicle that was filmed driving one way will also come back
            patch = patch[:, ::-1]
            boxes = [(PATCH_PX - x1, y0, PATCH_PX - x0, y1) for x0, y0, x1, y1 in boxes]
        x, y = rng.integers(3 * PATCH_PX, size=2)
        noise = self._noise[y : y + PATCH_PX, x : x + PATCH_PX] * (MAX_NOISE * rng.random() ** 3)
        return cv2.add(patch, noise, dtype=cv2.CV_8U).astype(np.uint8, copy=False), boxes


def _into(window: Window, box: Box) -> Box:
    left, top, step_x, step_y = window.left, window.top, window.step_x, window.step_y
    return (
        (box[0] - left) / step_x,
        (box[1] - top) / step_y,
        (box[2] - left) / step_x,
        (box[3] - top) / step_y,
    )


def _around(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
