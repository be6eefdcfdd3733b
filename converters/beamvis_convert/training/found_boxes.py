"""The boxes that training found by itself. A run keeps them as a table, and as a contact sheet to look at."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from beamvis.images import Frame, read_image
from beamvis.prediction import Box, End
from beamvis.sampling import evenly_spaced
from beamvis.survey import Survey
from beamvis.survey.columns import BOX_COLUMNS
from beamvis.survey.reader import BoxesByFrame, read_boxes
from beamvis.survey.table import Names, write_table

TABLE, SHEET = "model_labelled_boxes.csv", "station.jpg"
COLUMNS, ROWS = 10, 4  # Each camera gets so many tiles, which fill a screen.
TILE_PX = 128
SURROUNDINGS = 3.0  # A tile is so many times as wide as its box, to show what the box is part of.
OUTLINE_BGR, CAPTION_BGR = (80, 220, 255), (255, 255, 255)


def save_found(path: Path, found: BoxesByFrame) -> None:
    rows = [
        [capture, camera, end, *(round(side, 1) for side in box)]
        for capture, cameras in found.items()
        for camera, boxes in cameras.items()
        for end, box in boxes.items()
    ]
    write_table(path, BOX_COLUMNS, rows)


def load_found(run: Path) -> BoxesByFrame:
    """The boxes that training found. A run whose boxes were all drawn has none."""
    return read_boxes(run / TABLE, Names(), Names())[0]


def ends_in(found: BoxesByFrame) -> tuple[End, ...]:
    """The station, if any was found."""
    return tuple({end for cameras in found.values() for boxes in cameras.values() for end in boxes})


def with_boxes(survey: Survey, found: BoxesByFrame) -> Survey:
    """The survey with the found boxes added. A box that was drawn takes precedence.

    A frame with `unknown` boxes, none of which was taken, may still show the station. So it is unlabelled.
    """
    stations = set(ends_in(found))
    captures = []
    for capture in survey.captures:
        own = found.get(capture.name, {})
        boxes = {
            camera: drawn
            for camera, drawn in capture.boxes.items()
            if camera in own or camera not in capture.unknown or stations <= drawn.keys()
        }
        boxes |= {camera: one | boxes.get(camera, {}) for camera, one in own.items()}
        captures.append(replace(capture, boxes=boxes))
    return replace(survey, captures=captures)


def contact_sheet(survey: Survey, found: BoxesByFrame) -> Frame | None:
    """A picture of a sample of the found boxes, in the captures' order; `None` if none has a frame."""
    tiles = []
    for camera in survey.cameras:
        shown = [c for c in survey.captures if camera in c.images and camera in found.get(c.name, {})]
        for capture in evenly_spaced(shown, COLUMNS * ROWS):
            frame = read_image(capture.images[camera])
            tiles += [_tile(frame, box, capture.name) for box in found[capture.name][camera].values()]
    if not tiles:
        return None
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % COLUMNS)
    return np.vstack([np.hstack(tiles[at : at + COLUMNS]) for at in range(0, len(tiles), COLUMNS)])


def _tile(frame: Frame, box: Box, caption: str) -> Frame:
    corners = np.reshape(box, (2, 2))
    side_px = round(SURROUNDINGS * np.ptp(corners, axis=0).max())
    patch = cv2.getRectSubPix(frame, (side_px, side_px), corners.mean(axis=0).tolist())
    tile = np.asarray(cv2.resize(patch, (TILE_PX, TILE_PX), interpolation=cv2.INTER_AREA), np.uint8)
    first, last = ((corners - corners.mean(axis=0)) / side_px + 0.5) * TILE_PX
    cv2.rectangle(tile, first.astype(int).tolist(), last.astype(int).tolist(), OUTLINE_BGR)
    cv2.rectangle(tile, (0, TILE_PX - 14), (TILE_PX, TILE_PX), (0, 0, 0), cv2.FILLED)
    cv2.putText(tile, caption[-16:], (2, TILE_PX - 3), cv2.FONT_HERSHEY_SIMPLEX, 0.4, CAPTION_BGR)
    return tile
