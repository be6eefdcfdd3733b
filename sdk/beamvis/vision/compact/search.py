"""Stage 1 for one radio in one camera: from a frame to the things that could be that radio."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from beamvis.images import Size
from beamvis.prediction import Detection
from beamvis.vision.compact.layout import Point, Region
from beamvis.vision.compact.votes import Vote, Voting, count_votes
from beamvis.vision.compact.window import Window
from beamvis.vision.network import Network, Resizable
from beamvis.vision.view.aligner import AlignedFrame
from beamvis.vision.view.poses import map_box

SAME_THING = 0.6  # Detections within this many radio sizes overlap, and so are of the same thing.
TILE_CELLS = 7  # A fixed radio is first sought in a tile of this many detector cells each way.
TILE_REACH = 0.4  # The tile holds every vote for a radio that is within this many radio sizes of its place.


class RadioSearch:
    """Searches one region. Its votes are in the pixels of the survey's frames, which have `size`."""

    def __init__(self, region: Region, size: Size, voting: Voting, detector: Network) -> None:
        assert region.window
        self.region = region
        self.key = region.camera, region.device
        self._size = size
        self._voting = voting
        self._detector = detector
        self._window = region.window
        self._tile = _tile_round(region.centre, region.window, voting) if region.is_fixed else None
        self._tile_detector = None
        if self._tile and isinstance(detector, Resizable):
            self._tile_detector = detector.resized(self._tile.rows, self._tile.columns)
        step_x, step_y = region.window.step_x, region.window.step_y
        self._further = [
            replace(region.window, left=left, top=top, step_x=step_x * factor, step_y=step_y * factor)
            for left, top, factor in (region.surroundings.places if region.surroundings else ())
        ]

    def in_window(self, frame: AlignedFrame) -> list[Vote]:
        """Search the window. If a fixed radio is plainly in its place, only the tile round it is searched."""
        if self._tile and self._tile_detector:
            votes = self._look(self._tile, self._tile_detector, frame)
            is_plain = len(votes) == 1 and votes[0].score >= self._voting.sure_score
            if is_plain and self.region.is_near((votes[0].x, votes[0].y), self.region.centre, TILE_REACH):
                return votes
        return self._look(self._window, self._detector, frame)

    def in_surroundings(self, frame: AlignedFrame) -> list[Vote]:
        return [vote for window in self._further for vote in self._look(window, self._detector, frame)]

    def stray(self, frame: AlignedFrame, other_radios: Sequence[Point]) -> Vote | None:
        """The radio, if it is in plain view outside its window."""
        region = self.region
        if not (surroundings := region.surroundings):
            return None
        known = [*surroundings.scenery, *other_radios]  # The other radio may have the same marker.
        for vote in sorted(self.in_surroundings(frame), reverse=True):
            is_new = not any(region.is_near((vote.x, vote.y), point, SAME_THING) for point in known)
            if is_new and vote.score >= surroundings.found_score:
                return vote
        return None

    def as_detection(self, vote: Vote, frame: AlignedFrame) -> Detection:
        """A vote as a detection in the frame's own pixels."""
        if frame.pose is None:
            zoom_x, zoom_y = self._zoom(frame)
            x, y = vote.x * zoom_x, vote.y * zoom_y
            box = Vote(vote.score, x, y, vote.width * zoom_x, vote.height * zoom_y).box
        else:
            to_frame = frame.from_view(self._size)
            x, y = to_frame(np.array([(vote.x, vote.y)]))[0].tolist()
            box = map_box(to_frame, vote.box)
        return Detection(self.region.camera, self.region.device, vote.score, x, y, box)

    def _look(self, window: Window, detector: Network, frame: AlignedFrame) -> list[Vote]:
        if frame.pose is None:
            cut = window.cut(frame.frame, *self._zoom(frame))
        else:
            cut = window.warp(frame.frame, frame.from_view(self._size))
        pixels, left, top, step_x, step_y = cut
        cells = detector(pixels)
        return [
            Vote(score, left + x * step_x, top + y * step_y, width * step_x, height * step_y)
            for score, x, y, width, height in count_votes(cells, self._voting)
        ]

    def _zoom(self, frame: AlignedFrame) -> tuple[float, float]:
        width, height = frame.frame.size
        return width / self._size[0], height / self._size[1]


def _tile_round(point: Point, window: Window, voting: Voting) -> Window | None:
    """A few of the window's own cells, which vote as they would there; `None` if it has too few."""
    side_px = voting.field_px + (TILE_CELLS - 1) * voting.stride_px
    if min(window.columns, window.rows) < side_px:
        return None

    def start(wanted: float, first: float, step: float, length_px: int) -> float:
        strides = round(((wanted - first) / step - side_px / 2) / voting.stride_px)
        return first + min(max(strides * voting.stride_px, 0), length_px - side_px) * step

    left = start(point[0], window.left, window.step_x, window.columns)
    top = start(point[1], window.top, window.step_y, window.rows)
    return replace(window, left=left, top=top, columns=side_px, rows=side_px)
