"""Learning the view in which people are watched: the empty room, the viewpoint, and the stations' shapes."""

import base64
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from beamvis.images import Frame, as_jpeg
from beamvis.prediction import End
from beamvis.sampling import evenly_spaced
from beamvis.vision.people.background import Background
from beamvis.vision.people.foreground import pixels_at
from beamvis.vision.people.layout import WatchedView
from beamvis.vision.people.viewpoint import Array, Reach, Viewpoint
from beamvis_convert.training.blockage.calibration import calibrate

ROOM_FRAMES = 61
JPEG_QUALITY = 95  # The JPEG's errors must stay well under the difference that counts as foreground.

# A station's shape is sought 1.1 m to either side of its radio, and 2.1 m up and down.
SHAPE_REACH = Reach(across=5, down=2.5)
SHAPE_COLUMNS, SHAPE_ROWS = 50, 80
# A cell belongs to the station if it is foreground in this share of the frames. Passers-by give far less.
STATION_SHARE = 0.4
# Sightings jitter, so the shape is grown by this many cells. More would hide people beside the station.
SHAPE_MARGIN = 1


class StudiedFrame(NamedTuple):
    thumbnail: Frame
    stations: Mapping[End, Array]
    """For each moving radio that is seen once: its box, (2 corners, 2), in the thumbnail's pixels."""


def learn_view(camera: str, zoom: float, snapshots: Sequence[StudiedFrame]) -> WatchedView | None:
    """`None` if too few people show by themselves."""
    room = empty_room([snapshot.thumbnail for snapshot in evenly_spaced(snapshots, ROOM_FRAMES)])
    background = Background(room)
    masks = [background.foreground(background.relight(snapshot.thumbnail)) for snapshot in snapshots]
    viewpoint = calibrate(masks, [list(snapshot.stations.values()) for snapshot in snapshots])
    if not viewpoint:
        return None
    shapes = {}
    for end in sorted({end for snapshot in snapshots for end in snapshot.stations}):
        seen = [
            (mask, s.stations[end]) for mask, s in zip(masks, snapshots, strict=True) if end in s.stations
        ]
        shapes[end] = _station_shape(viewpoint, seen)
    jpeg = base64.b64encode(as_jpeg(room, room.shape[1], JPEG_QUALITY))
    return WatchedView(camera=camera, zoom=zoom, room=jpeg, viewpoint=viewpoint, station_shapes=shapes)


def empty_room(pictures: Sequence[Frame]) -> Frame:
    """Each pixel's median, with every picture brought to the same light."""
    rough = Background(np.median(pictures, axis=0).astype(np.uint8))
    return np.asarray(np.median([rough.relight(picture) for picture in pictures], axis=0), np.uint8)


def _station_shape(viewpoint: Viewpoint, seen: Sequence[tuple[Frame, Array]]) -> list[tuple[float, float]]:
    """What is usually foreground round a radio, as a polygon: down its left side, and up its right."""
    grid = SHAPE_REACH.grid(SHAPE_COLUMNS, SHAPE_ROWS)
    counts = np.zeros(len(grid))
    for mask, box in seen:
        middle = box.mean(axis=0)
        points_px = middle + grid @ viewpoint.outlines(middle[None])[0].T
        is_set = np.append(mask, 0)[pixels_at(points_px, (mask.shape[1], mask.shape[0]))]
        is_radio = ((points_px >= box[0]) & (points_px <= box[1])).all(axis=1)
        counts += is_set | is_radio
    is_station = (counts >= min(STATION_SHARE * len(seen), counts.max())).reshape(SHAPE_ROWS, SHAPE_COLUMNS)
    grown = cv2.dilate(is_station.astype(np.uint8), np.ones((2 * SHAPE_MARGIN + 1,) * 2, np.uint8)) > 0
    rows = [
        points[kept]
        for points, kept in zip(grid.reshape(SHAPE_ROWS, -1, 2), grown, strict=True)
        if kept.any()
    ]
    polygon = np.array([*(row[0] for row in rows), *(row[-1] for row in reversed(rows))], np.float32)
    corners = cv2.approxPolyDP(polygon, epsilon=0.05, closed=True).reshape(-1, 2)
    return [(round(across, 2), round(down, 2)) for across, down in corners.tolist()]
