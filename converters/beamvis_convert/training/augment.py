"""Ways in which a frame may differ from the survey's."""

from typing import cast

import cv2
import numpy as np

from beamvis.images import Frame
from beamvis.prediction import Box

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32).reshape(256, 1, 1)

SERVICE_RELIGHTING = 0.6
"""The strength at which thresholds are set and exports are checked. Training uses the full strength."""


def random_light(rng: np.random.Generator, strength: float = 1.0) -> Frame:
    """A look-up table, (256, 1, 3), for another brightness, tint and contrast.

    At full strength it makes a picture from 0.35 to 1.7 times as bright.
    """
    gain = np.exp(strength * (rng.uniform(-1.05, 0.55) + rng.uniform(-0.12, 0.12, 3)))
    gamma = np.exp(strength * rng.uniform(-0.25, 0.25))
    return np.asarray(np.minimum(_LEVELS**gamma * gain * 255 + 0.5, 255), np.uint8)


def relight(frame: Frame, rng: np.random.Generator) -> Frame:
    """The frame in a random light, such as it may meet in service."""
    return cast(Frame, cv2.LUT(frame, random_light(rng, SERVICE_RELIGHTING)))


def turn_hue(frame: Frame, degrees: float) -> Frame:
    hue, saturation, value = cv2.split(cv2.cvtColor(frame, cv2.COLOR_BGR2HSV_FULL))
    turned = hue + np.uint8(round(degrees / 360 * 256) % 256)  # A byte wraps round, as a hue does.
    return cast(Frame, cv2.cvtColor(cv2.merge([turned, saturation, value]), cv2.COLOR_HSV2BGR_FULL))


def blur(frame: Frame, sigma_px: float) -> Frame:
    return cast(Frame, cv2.GaussianBlur(frame, (0, 0), sigma_px))


def compress(frame: Frame, quality: int) -> Frame:
    _, jpeg = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return cast(Frame, cv2.imdecode(jpeg, cv2.IMREAD_COLOR))


def erase(frame: Frame, box: Box) -> None:
    """Paint a radio out, in place, by blending what lies to its left and right."""
    height, width = frame.shape[:2]
    pad_x, pad_y = 1 + 0.15 * (box[2] - box[0]), 1 + 0.15 * (box[3] - box[1])
    x0, x1 = max(round(box[0] - pad_x), 0), min(round(box[2] + pad_x), width)
    y0, y1 = max(round(box[1] - pad_y), 0), min(round(box[3] + pad_y), height)
    sides = [x for x in (x0 - 1, x1) if 0 <= x < width]
    if x0 < x1 and y0 < y1:
        frame[y0:y1, x0:x1] = cv2.resize(frame[y0:y1, sides], (x1 - x0, y1 - y0)) if sides else 0
