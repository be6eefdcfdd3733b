"""Learning what each camera shows: its size, and the edges that stay put."""

from collections.abc import Sequence
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from beamvis.errors import SurveyError
from beamvis.images import Size
from beamvis.site import Camera
from beamvis.survey import Survey
from beamvis.view import GREEN, Probe, View, contrast
from beamvis_convert.progress import progress

T = TypeVar("T")

WIDTH_PX = 1000  # frames are studied at this width, so the lengths below are thousandths of it
REACH_PX = 2  # from an edge to each of a probe's pixels
NUDGE_PX = 5  # the shift that must break a probe
MAX_FRAMES = 40
GRID = 24  # at most one probe in each square of a grid, so that no one object holds many
PROBES, MIN_PROBES = 128, 12  # in each direction
MIN_LOG_CONTRAST = 0.06
KEPT_CONTRAST = 0.35  # the share of its usual log contrast at which a probe still holds


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` of the items, evenly spaced."""
    return [items[int(at)] for at in np.linspace(0, len(items) - 1, min(count, len(items))).round()]


def learn_camera(survey: Survey, camera: str) -> Camera | None:
    """Reads every frame once, so that a bad one is found before training starts."""
    if not (captures := [capture for capture in survey.captures if camera in capture.images]):
        return None
    studied = {capture.name for capture in spread(captures, MAX_FRAMES)}
    size: Size | None = None
    pictures = []
    for capture in progress(captures, f"Reading {camera}"):
        frame = survey.frame(capture, camera)
        height, width = frame.shape[:2]
        if (size := size or (width, height)) != (width, height):
            raise SurveyError(
                f"{capture.images[camera]}: expected {size[0]} x {size[1]} like the other frames of camera "
                f"{camera}, found {width} x {height}"
            )
        if capture.name in studied:
            shape = WIDTH_PX, max(round(WIDTH_PX * height / width), 1)
            pictures.append(cv2.resize(frame[:, :, GREEN], shape, interpolation=cv2.INTER_AREA))
    assert size
    across = _probes(pictures)
    down = [(y0, x0, y1, x1, least) for x0, y0, x1, y1, least in _probes([p.T for p in pictures])]
    if min(len(across), len(down)) < MIN_PROBES:
        raise SurveyError(
            f"{survey.folder}: expected {MIN_PROBES} steady upright and level edges in the frames of camera "
            f"{camera}, found {len(across)} and {len(down)}, so a moved camera would go unnoticed. "
            "Fix the camera in one place for the whole survey, with sharp furniture or posters in view"
        )
    return Camera(size=size, view=View(across=across, down=down))


def _probes(pictures: Sequence[NDArray[Any]]) -> list[Probe]:
    """The pairs of pixels, side by side, whose contrast survives light and blur but not a nudge."""
    height, width = pictures[0].shape
    sharp = np.stack([_log_contrast(picture) for picture in pictures])
    sharp.sort(axis=0)
    low, usual, high = (sharp[round(share * (len(sharp) - 1))] for share in (0.1, 0.5, 0.9))
    sign = np.sign(usual)
    mean = np.asarray(np.mean(pictures, axis=0), np.float32)
    # What an edge keeps at its worst: in the poorer frames, blurred, and a pixel aside in any direction.
    kept = np.minimum(np.where(sign > 0, low, -high), sign * _log_contrast(cv2.GaussianBlur(mean, (0, 0), 2)))
    for axis in (0, 1):
        kept = np.minimum(kept, np.minimum(sign * np.roll(usual, 1, axis), sign * np.roll(usual, -1, axis)))
    nudged = np.maximum(sign * np.roll(usual, NUDGE_PX, 1), sign * np.roll(usual, -NUDGE_PX, 1))
    least = KEPT_CONTRAST * np.abs(usual)
    # Contrast among the darkest pixels is the first to go in poor light, so weigh it by brightness.
    merit = (kept - np.maximum(nudged, 0)) * np.sqrt(cv2.blur(mean, (31, 31)))
    merit[(kept < np.maximum(1.3 * least, MIN_LOG_CONTRAST)) | (nudged > 0.7 * least)] = 0
    border = NUDGE_PX + REACH_PX
    merit[:border] = merit[-border:] = merit[:, :border] = merit[:, -border:] = 0

    side, best = WIDTH_PX // GRID, []
    for top in range(0, height, side):
        for left in range(0, width, side):
            square = merit[top : top + side, left : left + side]
            y, x = divmod(int(square.argmax()), square.shape[1])
            if square[y, x] > 0:
                best.append((float(square[y, x]), left + x, top + y))
    probes = []
    for _, x, y in sorted(best, reverse=True)[:PROBES]:
        darker, brighter = ((x + 0.5 + way * int(sign[y, x]) * REACH_PX) / width for way in (-1, 1))
        row, ratio = round((y + 0.5) / height, 5), round(float(np.exp(least[y, x])), 3)
        probes.append((round(darker, 5), row, round(brighter, 5), row, ratio))
    return probes


def _log_contrast(picture: NDArray[Any]) -> NDArray[np.float32]:
    """At each pixel, how much brighter it is to the right than to the left."""
    return np.log(contrast(np.roll(picture, REACH_PX, 1), np.roll(picture, -REACH_PX, 1)))
