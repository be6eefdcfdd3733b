"""Following all that looks like one radio through one camera's frames. Lengths are in radio sizes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, count
from typing import NamedTuple

import numpy as np

from beamvis.bundle.motion import SurveyedMotion
from beamvis.prediction import End
from beamvis.scene.kalman import Coordinate

USUAL_MOTION = SurveyedMotion(region=0, acceleration=8.0, sighting_error=0.03)
"""The motion if the survey showed none: a marker on somebody who walks, and turns in half a second."""
START_SPEED = 2.0  # Where the survey has no speeds, a new track's has this standard deviation.
NEARBY = 0.5  # A new track takes its speed from the surveyed ones that were about this near.
# A sighting below this score is partly hidden, so its centre has this standard deviation.
FAINT_ERROR, CLEAR_SCORE = 0.15, 0.95
# This forgetting factor averages a track's normalised innovations over about five sightings.
MISFIT_MEMORY = 0.8
# The misfit is clipped, since neither a steady spell nor one jump says much of the next step.
LEAST_MISFIT, MAX_MISFIT = 1.0, 16.0

HIDDEN_S = 0.7  # A hidden track is kept for this long, since a person passes before a radio in half a second.
MAX_TRACKS = 32  # One camera seldom tells more stations apart, and each adds to every frame's work.
CROSSING, CROSSED_S = 1.2, 1.0  # Radios this near overlap, and take this long to part by a beam.
GATE, GATE_DEVIATIONS = 0.6, 3.0  # A sighting continues a track within this, plus so many deviations.


class Sighting(NamedTuple):
    x: float
    y: float
    score: float


@dataclass
class Track:
    number: int
    seen_s: float
    coordinates: list[Coordinate]
    """Its x and y, as at `seen_s`."""
    misfits: list[float]
    """For each: the recent mean of `Coordinate.misfit`. Scaling a variance by it is covariance matching."""
    shown_s: float = 0.0
    """For how long the frames have shown it, without the times when it was hidden."""
    crossed_s: float = -math.inf
    """When it was last so near to another track that the two may have changed places."""

    def place(self, time_s: float) -> tuple[float, float]:
        x, y = (one.place + one.speed * (time_s - self.seen_s) for one in self.coordinates)
        return x, y


class TrackSummary(NamedTuple):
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
    def __init__(self, motion: SurveyedMotion = USUAL_MOTION) -> None:
        self.frame_s = -math.inf
        """When the newest frame was taken."""
        self._motion = motion
        self._velocities = np.reshape(motion.velocities, (-1, 4))
        self._serves_s = 0.0
        self._tracks: list[Track] = []
        self._numbers = count()

    def alive(self, time_s: float) -> list[Track]:
        """The tracks that were seen lately, or in a frame that is still valid."""
        still_serves = time_s - self.frame_s <= self._serves_s
        return [
            track
            for track in self._tracks
            if time_s - track.seen_s <= HIDDEN_S or (still_serves and track.seen_s == self.frame_s)
        ]

    def may_be_another(self, track: Track, time_s: float) -> bool:
        return time_s - track.crossed_s <= CROSSED_S

    def deviations(self, track: Track, time_s: float) -> list[float]:
        """The standard deviations of the track's x and y at that time."""
        deviations = []
        for coordinate, misfit in zip(track.coordinates, track.misfits, strict=True):
            foreseen = coordinate.predict(time_s - track.seen_s, self._motion.acceleration)
            variance = foreseen.place_variance + (foreseen.speed * self._motion.time_error_s) ** 2
            deviations.append(math.sqrt(variance * max(misfit, LEAST_MISFIT)))
        return deviations

    def expected_error(self, track: Track, time_s: float) -> list[float]:
        """Like `deviations`, but they do not grow with time if nothing is known of the track's speed."""
        has_speed = track.shown_s or len(self._velocities)
        return self.deviations(track, time_s if has_speed else track.seen_s)

    def see(self, sightings: Sequence[Sighting], taken_s: float, serves_s: float = 0.0) -> None:
        """Greedy nearest-neighbour association. A frame that is no newer than the last changes nothing."""
        if taken_s <= self.frame_s:
            return
        period_s = taken_s - self.frame_s
        self.frame_s, self._serves_s = taken_s, serves_s
        tracks = self.alive(taken_s)
        matches = []
        for track in tracks:
            gate, place = GATE + GATE_DEVIATIONS * max(self.deviations(track, taken_s)), track.place(taken_s)
            gaps = (math.dist(place, sighting[:2]) for sighting in sightings)
            matches += [(gap, at, track) for at, gap in enumerate(gaps) if gap < gate]
        unmatched = dict(enumerate(sightings))
        for _, at, track in sorted(matches, key=lambda match: match[0]):
            if at in unmatched and track.seen_s < taken_s:
                self._continue(track, unmatched.pop(at), taken_s)
                track.shown_s += period_s
        tracks += [self._begin(sighting, taken_s) for sighting in list(unmatched.values())[:MAX_TRACKS]]
        self._tracks = sorted(tracks, key=lambda track: -track.seen_s)[:MAX_TRACKS]
        placed = [(track, track.place(taken_s)) for track in self._tracks]
        for (one, here), (other, there) in combinations(placed, 2):
            if math.dist(here, there) < CROSSING:
                one.crossed_s = other.crossed_s = taken_s

    def _begin(self, sighting: Sighting, taken_s: float) -> Track:
        """Start a track with the mean velocity of the survey near there, shrunk toward rest by one sample."""
        places, speeds = self._velocities[:, :2], self._velocities[:, 2:]  # (samples, 2)
        weights = np.exp(-0.5 * ((places - sighting[:2]) ** 2).sum(axis=1) / NEARBY**2)
        means = weights @ speeds / (weights.sum() + 1)
        variances = (weights @ (speeds - means) ** 2 + START_SPEED**2) / (weights.sum() + 1)
        coordinates = [
            Coordinate(place, speed, self._motion.sighting_error**2, 0.0, variance)
            for place, speed, variance in zip(sighting[:2], means.tolist(), variances.tolist(), strict=True)
        ]
        return Track(next(self._numbers), taken_s, coordinates, misfits=[1.0, 1.0])

    def _continue(self, track: Track, sighting: Sighting, taken_s: float) -> None:
        at_rest = max(self._motion.sighting_error, FAINT_ERROR * (sighting.score < CLEAR_SCORE))
        for axis, seen in enumerate(sighting[:2]):
            foreseen = track.coordinates[axis].predict(taken_s - track.seen_s, self._motion.acceleration)
            error = math.hypot(at_rest, foreseen.speed * self._motion.time_error_s)
            misfit = min(foreseen.misfit(seen, error), MAX_MISFIT)
            track.misfits[axis] = MISFIT_MEMORY * track.misfits[axis] + (1 - MISFIT_MEMORY) * misfit
            track.coordinates[axis] = foreseen.update(seen, error)
        track.seen_s = taken_s
