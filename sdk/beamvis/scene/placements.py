"""Placements: each way in which the tracks could be the link's radios, with its pair scores."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np

from beamvis.prediction import ENDS, End, Reason
from beamvis.ranking import PairScores
from beamvis.scene.hazard import TIMES_S, Hazard, foresee
from beamvis.scene.linearising import Component, linearise
from beamvis.scene.tracks import USUAL_MOTION, Sighting, Track, Tracks, TrackSummary
from beamvis.selector import Selector
from beamvis.vision.compact.coverage import Coverage
from beamvis.vision.compact.layout import CompactLayout, Point, displaced, place
from beamvis.vision.observer import Observation
from beamvis.vision.people.walkers import Walkers

USUAL_PLACEMENTS = 8  # So many are kept, or one for each station. Each costs three runs of stage 2.
MAX_CHOICES = 4096  # No more combinations of several regions' tracks than this are ranked.
FEW_PLACEMENTS = 3  # More placements than this are a fleet, whose links can afford only the likely filters.
# A fleet's times are rounded to this step. In half of it, a carried station moves under 4 cm.
FLEET_STEP_S = 0.05
SETTLED_S = 0.5  # A track is settled once it has shown for this long. A false detection seldom lasts so.
CROWD_S = 10.0  # A look-alike that has gone for this long has left.
LAGGING_S = 0.15  # A camera that last saw a radio this much earlier than another is passed over.
FIRST_CREDIT = 0.2  # A new track's credit is the square of this, and a settled one's is 1.
# The credit of a lone station's track is scaled by this if the newest frame does not show it.
MISSED_CREDIT = 0.1
DISAGREEING_CREDIT = 0.02  # Credit is scaled by this if several cameras' tracks were never surveyed together.
RIM = 0.4  # A place over this many tolerances from every capture is at the rim of the surveyed area.
WALKERS_S = 1.0  # People are carried forward for this long from the last frame that could be used.
KEPT_SPEED = 0.75  # Stations keep this share of their speed over half a second, since some stop or turn.
STILL_TRUE_S = 0.3  # A frame that cannot be carried forward is used for about as long as a lease.


PlacementKey = tuple[tuple[int, int], ...]
"""For each of its tracks, the number of the region and that of the track."""


class Placement(NamedTuple):
    """One choice of a track for each radio."""

    key: PlacementKey
    credit: float
    """Its prior weight against the other placements, from the frames alone."""
    components: Sequence[Component]
    """What stage 2 expects round the tracks' places. The first is for the places themselves."""
    reason: Reason | None
    """Why the pair scores cannot be trusted without readings, if it cannot."""
    hazard: Hazard = Hazard()
    is_unsure: bool = False
    """Whether its map may be a beam out: it has a `reason`, a track may have swapped stations, or it lies at
    the rim of the survey.
    """

    @property
    def pair_scores(self) -> PairScores:
        return self.components[0].pair_scores


class Snapshot(NamedTuple):
    """All that the cameras say of one time."""

    placements: list[Placement]
    crowd: int = 1
    """How many identical stations have been about lately."""
    unseen: tuple[End, ...] = ()


class Placer(Protocol):
    """Turns a series of observations into placements for any time."""

    walkers: Walkers
    """The people who were last seen."""

    def see(self, observation: Observation, taken_s: float, serves_s: float = 0.0) -> None: ...

    def at(self, now_s: float) -> Snapshot: ...

    def followed(self) -> list[TrackSummary]: ...


def make_placer(selector: Selector) -> Placer:
    layout = selector.site.layout
    if isinstance(layout, CompactLayout):
        return TrackPlacer(selector, layout)
    return FramePlacer(selector)


class FramePlacer:
    """For `paper`, whose bit maps have no positions to carry forward."""

    def __init__(self, selector: Selector) -> None:
        self._selector = selector
        self._taken_s = self._until_s = -math.inf
        self._snapshot = Snapshot([])
        self.walkers = Walkers.nobody(-math.inf)

    def see(self, observation: Observation, taken_s: float, serves_s: float = 0.0) -> None:
        if taken_s <= self._taken_s:
            return
        pipeline, findings = self._selector.pipeline, observation.findings
        placements = []
        if not pipeline.reason_to_decline(findings):
            placements.append(Placement((), 1.0, [Component(1.0, self._selector.expect(findings))], None))
        self._taken_s, self._snapshot = taken_s, Snapshot(placements, unseen=pipeline.unseen(findings))
        self._until_s = taken_s + max(STILL_TRUE_S, serves_s)

    def at(self, now_s: float) -> Snapshot:
        return self._snapshot if now_s <= self._until_s else Snapshot([])

    def followed(self) -> list[TrackSummary]:
        return []


class TrackPlacer:
    """For `compact`: it tracks every sighting, and carries the tracks forward in time."""

    def __init__(self, selector: Selector, layout: CompactLayout) -> None:
        self._selector = selector
        self._regions = regions = layout.regions
        self._coverage = Coverage(layout)
        self._ends = [end for end in ENDS if any(region.device == end for region in regions)]
        self._moving_ends = {region.device for region in regions if not region.is_fixed}
        self._box_error = selector.site.paths.accuracy.position if selector.site.paths else 0.0
        motions = {motion.region: motion for motion in selector.site.motion}
        self._tracks = [Tracks(motions.get(number, USUAL_MOTION)) for number in range(len(regions))]
        self._crowds: deque[tuple[int, float]] = deque()
        """The most settled tracks that one region has had since each time; a sliding-window maximum."""
        self.walkers = Walkers.nobody(-math.inf)
        self._snapshot: tuple[float, Snapshot] | None = None
        """The last snapshot and its time, which are cached until another frame is seen."""

    def see(self, observation: Observation, taken_s: float, serves_s: float = 0.0) -> None:
        assert isinstance(observation.findings, Mapping)
        self._snapshot = None
        if observation.walkers is not None and observation.walkers.time_s > self.walkers.time_s:
            self.walkers = observation.walkers
        for region, tracks in zip(self._regions, self._tracks, strict=True):
            if region.camera not in observation.cameras:
                continue
            key = region.camera, region.device
            scores = [d.score for d in observation.detections if (d.camera, d.device) == key]
            width, height = region.radio_size
            seen = zip(observation.findings.get(key, ()), scores, strict=False)
            tracks.see([Sighting(x / width, y / height, score) for (x, y), score in seen], taken_s, serves_s)
            if not region.is_fixed:
                settled = [t for t in tracks.alive(taken_s) if t.seen_s == taken_s and t.shown_s >= SETTLED_S]
                self._count(len(settled), taken_s)

    def at(self, now_s: float) -> Snapshot:
        """A fleet is placed at rounded times, so that its links' many questions share the work."""
        if any(len(tracks.alive(now_s)) > FEW_PLACEMENTS for tracks in self._tracks):
            frame_s = max(tracks.frame_s for tracks in self._tracks)
            now_s = frame_s + round((now_s - frame_s) / FLEET_STEP_S) * FLEET_STEP_S
        if not self._snapshot or self._snapshot[0] != now_s:
            self._snapshot = now_s, self._look(now_s)
        return self._snapshot[1]

    def followed(self) -> list[TrackSummary]:
        return [
            TrackSummary(
                (number, track.number),
                region.camera,
                region.device,
                place=self._point(number, track, tracks.frame_s),
                is_fixed=region.is_fixed,
                is_hidden=track.seen_s < tracks.frame_s,
            )
            for number, (region, tracks) in enumerate(zip(self._regions, self._tracks, strict=True))
            for track in tracks.alive(tracks.frame_s)
        ]

    def _look(self, now_s: float) -> Snapshot:
        alive = [tracks.alive(now_s) for tracks in self._tracks]
        latest_s = [max([track.seen_s for track in tracks], default=-math.inf) for tracks in alive]
        newest_s: dict[End, float] = {}  # It has each radio that any camera shows.
        for region, time_s in zip(self._regions, latest_s, strict=True):
            if time_s > newest_s.get(region.device, -math.inf):
                newest_s[region.device] = time_s
        unseen = tuple(end for end in self._ends if end not in newest_s)
        if not newest_s or not self._moving_ends.isdisjoint(unseen):
            return Snapshot([], unseen=unseen)

        fixed, moving = {}, {}
        for number, region in enumerate(self._regions):
            if region.is_fixed:
                points = [self._point(number, track, track.seen_s) for track in alive[number]]
                fixed[region.camera, region.device] = points
            elif latest_s[number] >= newest_s[region.device] - LAGGING_S:
                moving[number] = alive[number]
        choices = self._likeliest_choices(moving)
        placements = [self._placement(choice, fixed, now_s, len(choices)) for choice in choices]
        return Snapshot(placements, self._crowd_at(now_s), unseen)

    def _likeliest_choices(self, moving: Mapping[int, list[Track]]) -> list[dict[int, Track]]:
        """Ways to choose one track in each region. `moving` has their tracks, the last seen first."""
        per_region = round(MAX_CHOICES ** (1 / max(len(moving), 1)))
        combinations = product(*(tracks[:per_region] for tracks in moving.values()))
        choices = [dict(zip(moving, tracks, strict=True)) for tracks in combinations]
        most = max([USUAL_PLACEMENTS, *map(len, moving.values())])
        return sorted(choices, key=self._credit, reverse=True)[:most]

    def _crowd_at(self, now_s: float) -> int:
        return max([1] + [size for size, time_s in self._crowds if now_s - time_s <= CROWD_S])

    def _count(self, size: int, time_s: float) -> None:
        while self._crowds and self._crowds[-1][0] <= size:
            self._crowds.pop()
        self._crowds.append((size, time_s))

    def _credit(self, choice: Mapping[int, Track]) -> float:
        credit = 1.0
        for number, track in choice.items():
            credit *= min(FIRST_CREDIT + track.shown_s / SETTLED_S, 1) ** 2
            if track.seen_s < self._tracks[number].frame_s and self._crowd_at(track.seen_s) == 1:
                credit *= MISSED_CREDIT
        return credit

    def _point(self, number: int, track: Track, time_s: float) -> Point:
        (x, y), (width, height) = track.place(time_s), self._regions[number].radio_size
        return x * width, y * height

    def _placement(
        self,
        choice: Mapping[int, Track],
        fixed: Mapping[tuple[str, End], list[Point]],
        now_s: float,
        count: int,
    ) -> Placement:
        sightings, deviations_px = dict(fixed), {}
        for number, track in choice.items():
            region = self._regions[number]
            sightings[region.camera, region.device] = [self._point(number, track, now_s)]
            deviations = (
                math.hypot(one, self._box_error) for one in self._tracks[number].expected_error(track, now_s)
            )
            for axis, (deviation, side_px) in enumerate(zip(deviations, region.radio_size, strict=True)):
                deviations_px[region.camera, region.device, axis] = deviation * side_px
        components = linearise(self._selector, sightings, deviations_px, may_split=count <= FEW_PLACEMENTS)
        reason = self._selector.pipeline.reason_to_decline(sightings)
        credit = self._credit(choice)
        if reason and len({self._regions[number].camera for number in choice}) > 1:
            credit *= DISAGREEING_CREDIT
        key = tuple((number, track.number) for number, track in choice.items())
        reason = reason or (Reason.UNCERTAIN if components[0].pair_scores.is_uncertain else None)
        hazard = Hazard() if reason and displaced(self._regions, fixed) else self._hazard(choice, now_s)
        is_at_rim = self._coverage.gap(place(self._regions, sightings)) > RIM
        may_be_another = any(self._tracks[n].may_be_another(track, now_s) for n, track in choice.items())
        return Placement(key, credit, components, reason, hazard, bool(reason) or is_at_rim or may_be_another)

    def _hazard(self, choice: Mapping[int, Track], now_s: float) -> Hazard:
        warnings = self._selector.site.warnings
        if not (warnings and len(self.walkers.states)) or now_s - self.walkers.time_s > WALKERS_S:
            return Hazard()
        first_s, last_s = now_s + KEPT_SPEED * TIMES_S[[0, -1]]
        courses_px = {
            self._regions[number].device: np.array([self._point(number, track, s) for s in (first_s, last_s)])
            for number, track in choice.items()
            if self._regions[number].camera == warnings.view.camera
        }
        return foresee(warnings, self.walkers, courses_px, now_s)
