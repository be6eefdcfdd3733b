"""The parts of labelled frames from which a detector's patches are made."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from beamvis.images import Frame
from beamvis.prediction import Box
from beamvis.sampling import evenly_spaced
from beamvis.survey import Capture, Survey
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.compact.layout import Point, Region
from beamvis.vision.compact.window import Window
from beamvis_convert.training.augment import erase
from beamvis_convert.training.compact.architecture import VOTING, make_window

DETAIL = 2  # Sources are this much finer than the detector's input, to leave something to blur and sample.
RADIO_PX = VOTING.radio_px * DETAIL
TILE_PX = 108  # A patch is made from a tile of this side, which leaves room to zoom out.
MIN_SOURCES, MAX_SOURCES, MAX_SOURCE_BYTES = 16, 400, 300 * 2**20  # These limits are for each region.

BACKGROUND_SOURCES = 21  # The median of so many sources is the background.
FOREGROUND_SHARE = 0.15  # A pixel that differs from it by this share of the mean brightness is the radio's.
MIN_OUTLINED_SHARE = 0.45  # If less of the box differs, the radio is part of the background, or is like it.

BUSY_PLACES = 256  # So many places in each source give scenery, which is more than a training uses of most.
PLACES_TRIED = 3  # Each is the busiest of so many random ones, since bare floor teaches nothing.


class Label(NamedTuple):
    """What one frame shows of one radio, in the survey's pixels."""

    box: Box | None
    """`None` if it is hidden."""
    look_alikes: Sequence[Point] = ()
    is_exact: bool = True
    """An inexact box would teach its error, so its radio is painted out and the frame is only scenery."""


class Cutout(NamedTuple):
    """A radio without its background."""

    pixels: Frame
    opacity: NDArray[np.float32]
    """Each pixel's opacity, from 0 to 1. Shape (rows, columns)."""
    corner: tuple[int, int]
    """Where it came from in its source."""


class Source(NamedTuple):
    """A region's window and its surroundings in one frame. All lengths are in its own pixels."""

    pixels: Frame
    level: float
    """Its mean brightness, to which a piece from another frame is matched."""
    box: Box | None
    look_alikes: Sequence[Point]
    busy_places: Sequence[Point]
    radio: Cutout | None = None


def boxed_labels(captures: Sequence[Capture], region: Region) -> dict[str, Label]:
    labelled = [c for c in captures if region.camera in c.images and region.camera in c.boxes]
    return {capture.name: Label(capture.boxes[region.camera].get(region.device)) for capture in labelled}


def cut_sources(
    survey: Survey, labels: Mapping[str, Label], region: Region, rng: np.random.Generator
) -> list[Source]:
    """A source from the frame of each capture that `labels` names, or from a sample of them."""
    assert region.window
    wide = _widen(region.window)
    room = max(min(MAX_SOURCES, MAX_SOURCE_BYTES // (wide.columns * wide.rows * 3)), MIN_SOURCES)
    captures = [capture for capture in survey.captures if capture.name in labels]
    with_radio = [c for c in captures if labels[c.name].box and labels[c.name].is_exact]
    without = [c for c in captures if not (labels[c.name].box and labels[c.name].is_exact)]
    shown = evenly_spaced(with_radio, max(room - len(without), 2 * room // 3))
    sources = []
    for capture in shown + evenly_spaced(without, room - len(shown)):
        pixels = wide.warp(CameraFrame(survey.frame(capture, region.camera))).pixels
        box, look_alikes, is_exact = labels[capture.name]
        box = box and _into(wide, box)
        if box and not is_exact:
            erase(pixels, box)
            box = None
        points = [_into(wide, (*point, *point))[:2] for point in look_alikes]
        sources.append(Source(pixels, float(pixels.mean()) + 1, box, points, _busy_places(pixels, rng)))
    some = evenly_spaced(sources, BACKGROUND_SOURCES)
    background = np.median([source.pixels / np.float32(source.level) for source in some], axis=0)
    return [source._replace(radio=_cut_out(source, background)) for source in sources]


def _busy_places(pixels: Frame, rng: np.random.Generator) -> list[Point]:
    """Random places, with a preference for those round which the pixels vary much."""
    tried = rng.integers(RADIO_PX, np.subtract(pixels.shape[1::-1], RADIO_PX), (BUSY_PLACES, PLACES_TRIED, 2))
    rows, columns, square = tried[..., 1], tried[..., 0], (2 * RADIO_PX, 2 * RADIO_PX)
    means = cv2.boxFilter(pixels, cv2.CV_32F, square)[rows, columns]  # (places, tried, 3)
    mean_squares = cv2.sqrBoxFilter(pixels, cv2.CV_32F, square)[rows, columns]
    deviations = np.sqrt(np.abs(mean_squares - means**2)).sum(axis=2)
    return [(x, y) for x, y in tried[np.arange(BUSY_PLACES), deviations.argmax(axis=1)].tolist()]


def _into(window: Window, box: Box) -> Box:
    left, top, step_x, step_y = window.left, window.top, window.step_x, window.step_y
    return (
        (box[0] - left) / step_x,
        (box[1] - top) / step_y,
        (box[2] - left) / step_x,
        (box[3] - top) / step_y,
    )


def _widen(window: Window) -> Window:
    """The window at `DETAIL` times the resolution, padded so that a tile fits round its outer cells."""
    step_x, step_y = window.step_x / DETAIL, window.step_y / DETAIL
    pad = (TILE_PX - VOTING.field_px * DETAIL) // 2 + 1
    columns, rows = window.columns * DETAIL + 2 * pad, window.rows * DETAIL + 2 * pad
    return make_window(window.left - pad * step_x, window.top - pad * step_y, step_x, step_y, columns, rows)


def _cut_out(source: Source, background: NDArray[Any]) -> Cutout | None:
    """Cut the radio out, as the convex hull of what differs from the background or else as its whole box."""
    if not source.box:
        return None
    x0, y0 = (max(math.floor(side), 0) for side in source.box[:2])
    x1, y1 = (max(math.ceil(side), 0) for side in source.box[2:])
    if not (pixels := source.pixels[y0:y1, x0:x1]).size:
        return None
    differs = np.abs(pixels / source.level - background[y0:y1, x0:x1]).max(axis=2) > FOREGROUND_SHARE
    opacity = np.zeros(differs.shape, np.float32)
    if differs.any():
        cv2.fillConvexPoly(opacity, cv2.convexHull(np.argwhere(differs)[:, ::-1].astype(np.int32)), [1])
    if opacity.mean() < MIN_OUTLINED_SHARE:
        opacity[:] = 1
    return Cutout(pixels, np.asarray(cv2.GaussianBlur(opacity, (3, 3), 0.5), np.float32), (x0, y0))
