"""Stage 2 alone, behind a detector of your own.

The one here knows the sample room: above each rail, the highest red patch is a radio.
"""

import cv2
import numpy as np

from beamvis import BeamSelector, sample
from beamvis.images import Frame, read_image
from beamvis.prediction import Box, End

RAILS: dict[End, tuple[int, int, int, int]] = {"tx": (200, 345, 335, 405), "rx": (665, 345, 800, 405)}


def detect(frame: Frame, x0: int, y0: int, x1: int, y1: int) -> Box:
    blue, green, red = frame[y0:y1, x0:x1].astype(float).transpose(2, 0, 1)
    patches = cv2.connectedComponentsWithStats((red > 2 * np.maximum(blue, green)).astype(np.uint8))[2]
    left, top, width, height, _ = min(patches[1:].tolist(), key=lambda patch: patch[1])
    # Boxes must be drawn like the survey's, which take in the antenna below the marker.
    return x0 + left - 4, y0 + top, x0 + left + width + 4, y0 + top + 2 * height


frame = read_image(sample.FRAME)
boxes = {device: detect(frame, *rail) for device, rail in RAILS.items()}
print(BeamSelector(sample.BUNDLE).predict_from_boxes({"side": boxes}).best)
