"""Draws docs/frame.jpg: the sample frame at each step from pixels to a beam."""

from pathlib import Path

import cv2
import numpy as np

from beamvis import BeamSelector, sample
from beamvis.evaluation.drawing import COLOURS, WHITE, write_text
from beamvis.images import Frame, read_image, write_image
from beamvis.prediction import describe
from beamvis.vision.camera_frame import CameraFrame
from beamvis.vision.compact.layout import CompactLayout, Region, detector_name
from beamvis.vision.compact.window import Window

PANEL_WIDTH_PX, MARGIN_PX, TITLE_PX = 600, 20, 28
GREEN = 90, 255, 90

selector = BeamSelector(sample.BUNDLE)
frame = read_image(sample.FRAME)
layout, camera = selector.site.layout, selector.site.cameras["side"]
assert isinstance(layout, CompactLayout) and camera
voting = layout.voting
height, width = frame.shape[:2]
picture = np.pad(frame, ((0, 0), (0, PANEL_WIDTH_PX), (0, 0)))


def title(text: str, top: int) -> int:
    """Each of these adds to the panel, and gives the row below what it drew."""
    write_text(picture, text, width + MARGIN_PX, top + TITLE_PX - 8, WHITE)
    return top + TITLE_PX


def enlarged(small: Frame, top: int) -> int:
    zoom = (PANEL_WIDTH_PX - 2 * MARGIN_PX) / small.shape[1]
    large = cv2.resize(small, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST)
    picture[top : top + len(large), width + MARGIN_PX : width + MARGIN_PX + large.shape[1]] = large
    return top + len(large) + 4


def outline(region: Region, window: Window) -> None:
    corner = round(window.left), round(window.top)
    far = round(window.left + window.columns * window.step_x), round(window.top + window.rows * window.step_y)
    cv2.rectangle(picture, corner, far, COLOURS[region.device], 2)
    write_text(picture, f"2. {region.device} window", corner[0], corner[1] - 8, COLOURS[region.device])


def votes(pixels: Frame, number: int) -> Frame:
    """Each cell's score, at the middle of what it sees."""
    cells = selector.networks[detector_name(number)](pixels)
    scores = 1 / (1 + np.exp((voting.zero_level - cells[:, :, 0]) * voting.logit_unit))
    shown = pixels // 4
    for (row, column), score in np.ndenumerate(scores):
        y, x = (at * voting.stride_px + voting.field_px // 2 for at in (row, column))
        shown[y - 1 : y + 2, x - 1 : x + 2] = 70 + round(185 * float(score))
    return shown


for x0, y0, x1, y1, _ in camera.view.across + camera.view.down:
    cv2.circle(picture, (round((x0 + x1) / 2 * width), round((y0 + y1) / 2 * height)), 3, GREEN, -1)
write_text(picture, "1. edges that must be in place", 10, 24, GREEN)

top = 0
for number, region in enumerate(layout.regions):
    assert region.window
    outline(region, region.window)
    pixels = region.window.warp(CameraFrame(frame)).pixels
    top = title(f"3. the {region.device} window, and its cells: the bright ones vote", top + MARGIN_PX)
    top = enlarged(np.hstack([pixels, votes(pixels, number)]), top)

prediction = selector.predict(frame)
top = title(
    "4. " + "; ".join(f"{d.device} at ({d.x:.0f}, {d.y:.0f})" for d in prediction.detections), top + MARGIN_PX
)
for candidate in prediction.candidates[:2]:
    top = title(f"5. {describe(candidate.pair)}: {candidate.probability:.1%}", top)
write_image(Path(__file__).with_name("frame.jpg"), picture)
