"""Following all that looks like one radio through one camera's frames. Lengths are in radio sizes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from beamvis.prediction import End
from beamvis.tracking.motion import GAITS, Motion, Sighting

HIDDEN_S = 0.7  # a person passes before a radio in half a second. Later, a straight line is a guess
MAX_TRACKS = 8
GATE, GATE_DEVIATIONS = 0.6, 3.0  # a sighting continues a track within this, and so many of its deviations
FORESEEN_MISS = 0.3  # a few cm of a marker, and well within a beam from any usual distance
MISS_MEMORY = 0.97  # for each sighting, so that about the last 30 decide between the gaits


@dataclass
class Track:
    number: int
    born_s: float
    seen_s: float
    motions: list[Motion]
    """One for each of `GAITS`, as at `seen_s`."""


class Followed(NamedTuple):
    """A track, to be shown."""

    key: tuple[int, int]
    """The number of its region, and its own."""
    camera: str
    device: End
    place: tuple[float, float]
    """In the survey's pixels, at the time of the newest frame."""
    is_fixed: bool
    is_hidden: bool


class Tracks:
    """Every track is filtered with each gait, and the one that has lately foreseen best is used."""

    def __init__(self) -> None:
        self.frame_s = -math.inf
        """When the newest frame was taken."""
        self.is_foreseen = False
        """Whether that frame showed every track where it was foreseen, and nothing else."""
        self._serves_s = 0.0
        self._tracks: list[Track] = []
        self._numbers = count()
        self._misses = [0.0] * len(GAITS)

    def alive(self, time_s: float) -> list[Track]:
        """Those that were seen lately, or in a frame that still serves."""
        still_serves = time_s - self.frame_s <= self._serves_s
        return [
            track
            for track in self._tracks
            if time_s - track.seen_s <= HIDDEN_S or (still_serves and track.seen_s == self.frame_s)
        ]

    def place(self, track: Track, time_s: float) -> tuple[float, float]:
        motion, elapsed_s = track.motions[self._misses.index(min(self._misses))], time_s - track.seen_s
        return motion.x + motion.x_speed * elapsed_s, motion.y + motion.y_speed * elapsed_s

    def see(self, sightings: Sequence[Sighting], taken_s: float, serves_s: float = 0.0) -> None:
        """Greedy nearest-neighbour association. A frame that is no newer than the last changes nothing."""
        if taken_s <= self.frame_s:
            return
        self.frame_s, self._serves_s = taken_s, serves_s
        tracks = self.alive(taken_s)
        matches = []
        for track in tracks:
            gate = GATE + GATE_DEVIATIONS * track.motions[0].after(taken_s - track.seen_s).deviation
            place = self.place(track, taken_s)
            gaps = (math.dist(place, sighting[:2]) for sighting in sightings)
            matches += [(gap, at, track) for at, gap in enumerate(gaps) if gap < gate]
        unmatched = dict(enumerate(sightings))
        foreseen = 0
        for gap, at, track in sorted(matches, key=lambda match: match[0]):
            if at in unmatched and track.seen_s < taken_s:
                self._continue(track, unmatched.pop(at), taken_s)
                foreseen += gap < FORESEEN_MISS
        self.is_foreseen = foreseen == len(tracks) == len(sightings)
        for sighting in unmatched.values():
            motions = [Motion.starting(gait, sighting) for gait in GAITS]
            tracks.append(Track(next(self._numbers), taken_s, taken_s, motions))
        self._tracks = sorted(tracks, key=lambda track: -track.seen_s)[:MAX_TRACKS]

    def _continue(self, track: Track, sighting: Sighting, taken_s: float) -> None:
        for number, motion in enumerate(track.motions):
            foreseen = motion.after(taken_s - track.seen_s)
            miss = math.hypot(sighting.x - foreseen.x, sighting.y - foreseen.y)
            self._misses[number] = MISS_MEMORY * self._misses[number] + miss
            track.motions[number] = foreseen.corrected(sighting)
        track.seen_s = taken_s
