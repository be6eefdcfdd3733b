"""Drawing a prediction on its frames."""

from collections.abc import Mapping

import cv2
import numpy as np

from beamvis.images import Frame
from beamvis.prediction import Prediction, describe

COLOURS = {"tx": (80, 220, 255), "rx": (255, 200, 80), None: (120, 255, 120)}  # BGR
WHITE, BLACK = (255, 255, 255), (0, 0, 0)
LINE_PX = 24


def draw(frames: Mapping[str, Frame], prediction: Prediction, width: int = 1000) -> Frame:
    """Stack the BGR frames, each `width` pixels wide, and draw the detections and ranked beams on them."""
    views = []
    for camera, frame in frames.items():
        zoom = width / frame.shape[1]
        size = width, round(frame.shape[0] * zoom)
        view = np.asarray(cv2.resize(frame, size, interpolation=cv2.INTER_AREA), np.uint8)
        views.append(view)
        for detection in (d for d in prediction.detections if d.camera == camera):
            x0, y0, x1, y1 = (round(side * zoom) for side in detection.box)
            colour = COLOURS[detection.device]
            cv2.rectangle(view, (x0 - 2, y0 - 2), (x1 + 2, y1 + 2), colour, 2)
            write_text(view, f"{detection.device or ''} {detection.score:.2f}".strip(), x0, y0 - 10, colour)
    picture = np.vstack(views)
    lines = [f"{c.probability:4.0%}  {describe(c.pair)}" for c in prediction.candidates]
    for number, line in enumerate(lines or [f"no beam: {prediction.reason}"], 1):
        write_text(picture, line, 10, number * LINE_PX, WHITE)
    return picture


def write_text(picture: Frame, text: str, x: int, y: int, colour: tuple[int, int, int]) -> None:
    """Write on a black patch in a BGR picture. The text's baseline starts at the pixel (x, y)."""
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.55, 1)
    cv2.rectangle(picture, (x - 3, y - height - 3), (x + width + 3, y + below), BLACK, -1)
    cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1, cv2.LINE_AA)
