"""What the cameras say of a moment: each way in which the tracks could be the link, and its outlook."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np

from beamvis.prediction import ENDS, End, Reason
from beamvis.ranking import Outlook
from beamvis.selector import Selector
from beamvis.tracking.hazard import TIMES_S, Hazard, foresee
from beamvis.tracking.motion import Sighting
from beamvis.tracking.tracks import Followed, Track, Tracks
from beamvis.vision.compact.layout import CompactLayout, Point, Region, displaced
from beamvis.vision.observer import Observation
from beamvis.vision.people.walkers import Walkers

MAX_SUSPECTS = 8  # each costs a run of stage 2
SETTLED_S = 0.5  # a shirt seldom passes for a marker for so long
CROWD_S = 10.0  # a look-alike that has gone for this long has left
LAGGING_S = 0.15  # a camera that last saw a radio this much earlier than another has no say in where it is
FIRST_CREDIT = 0.2  # a new track's credit is the square of this, and a settled one's is 1
MISSED_CREDIT = 0.1  # for a track that the newest frame does not show
DISAGREEING_CREDIT = 0.02  # for tracks from several cameras that were never surveyed together
WALKERS_S = 1.0  # for which people are carried forward from the last frame that could be used
KEPT_SPEED = 0.75  # of a station's, over the next half second: some stop or turn
STILL_TRUE_S = 0.3  # a frame that cannot be carried forward is used for about as long as a lease


SuspectKey = tuple[tuple[int, int], ...]
"""For each of its tracks, the number of the region and that of the track."""


class Suspect(NamedTuple):
    """One choice of a track for each radio."""

    key: SuspectKey
    credit: float
    """How likely it is from the frames alone, against the other suspects."""
    outlook: Outlook
    reason: Reason | None
    """Why the outlook cannot be trusted without readings, if it cannot."""
    hazard: Hazard = Hazard()


class Sight(NamedTuple):
    suspects: list[Suspect]
    crowd: int = 1
    """How many identical stations have been about lately."""
    unseen: tuple[End, ...] = ()


class Suspects(Protocol):
    walkers: Walkers
    """The people who were last seen."""
    is_foreseen: bool
    """Whether there are radios in view, and all that was seen of them lately had been foreseen."""

    def see(self, observation: Observation, taken_s: float, serves_s: float = 0.0) -> None: ...

    def at(self, now_s: float) -> Sight: ...

    def followed(self) -> list[Followed]: ...


def make_suspects(selector: Selector) -> Suspects:
    layout = selector.site.layout
    if isinstance(layout, CompactLayout):
        return TrackedSuspects(selector, layout.regions)
    return LatestSuspect(selector)


class LatestSuspect:
    """For `paper`, whose bit maps have no positions to carry forward."""

    def __init__(self, selector: Selector) -> None:
        self._selector = selector
        self._taken_s = self._until_s = -math.inf
        self._sight = Sight([])
        self.is_foreseen = False
        self.walkers = Walkers.nobody(-math.inf)

    def see(self, observation: Observation, taken_s: float, serves_s: float = 0.0) -> None:
        if taken_s <= self._taken_s:
            return
        pipeline, findings = self._selector.pipeline, observation.findings
        suspects = []
        if not pipeline.reason_to_decline(findings):
            suspects.append(Suspect((), 1.0, self._selector.expect(findings), None))
        self._taken_s, self._sight = taken_s, Sight(suspects, unseen=pipeline.unseen(findings))
        self._until_s = taken_s + max(STILL_TRUE_S, serves_s)

    def at(self, now_s: float) -> Sight:
        return self._sight if now_s <= self._until_s else Sight([])

    def followed(self) -> list[Followed]:
        return []


class TrackedSuspects:
    def __init__(self, selector: Selector, regions: Sequence[Region]) -> None:
        self._selector = selector
        self._regions = regions
        self._ends = [end for end in ENDS if any(region.device == end for region in regions)]
        self._moving_ends = {region.device for region in regions if not region.is_fixed}
        self._tracks = [Tracks() for _ in regions]
        self._crowds: deque[tuple[int, float]] = deque()
        """The most settled tracks that one region has had since each time; a sliding-window maximum."""
        self.walkers = Walkers.nobody(-math.inf)
        self.is_foreseen = False
        self._sight: tuple[float, Sight] | None = None
        """The last that was asked for, with its time, until more is seen."""

    def see(self, observation: Observation, taken_s: float, serves_s: float = 0.0) -> None:
        assert isinstance(observation.findings, Mapping)
        self._sight = None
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
                settled = [t for t in tracks.alive(taken_s) if t.seen_s == taken_s >= t.born_s + SETTLED_S]
                self._count(len(settled), taken_s)
        in_view = [tracks for tracks in self._tracks if tracks.alive(taken_s)]
        self.is_foreseen = bool(in_view) and all(tracks.is_foreseen for tracks in in_view)

    def at(self, now_s: float) -> Sight:
        if not self._sight or self._sight[0] != now_s:
            self._sight = now_s, self._look(now_s)
        return self._sight[1]

    def followed(self) -> list[Followed]:
        return [
            Followed(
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

    def _look(self, now_s: float) -> Sight:
        alive = [tracks.alive(now_s) for tracks in self._tracks]
        latest_s = [max([track.seen_s for track in tracks], default=-math.inf) for tracks in alive]
        newest_s: dict[End, float] = {}  # for each radio that any camera shows
        for region, time_s in zip(self._regions, latest_s, strict=True):
            if time_s > newest_s.get(region.device, -math.inf):
                newest_s[region.device] = time_s
        unseen = tuple(end for end in self._ends if end not in newest_s)
        if not newest_s or not self._moving_ends.isdisjoint(unseen):
            return Sight([], unseen=unseen)

        fixed, moving = {}, {}
        for number, region in enumerate(self._regions):
            if region.is_fixed:
                points = [self._point(number, track, track.seen_s) for track in alive[number]]
                fixed[region.camera, region.device] = points
            elif latest_s[number] >= newest_s[region.device] - LAGGING_S:
                moving[number] = alive[number]
        choices = [dict(zip(moving, tracks, strict=True)) for tracks in product(*moving.values())]
        if len(choices) > 1:
            choices = sorted(choices, key=self._credit, reverse=True)[:MAX_SUSPECTS]
        crowd = max([1] + [size for size, time_s in self._crowds if now_s - time_s <= CROWD_S])
        return Sight([self._suspect(choice, fixed, now_s) for choice in choices], crowd, unseen)

    def _count(self, size: int, time_s: float) -> None:
        while self._crowds and self._crowds[-1][0] <= size:
            self._crowds.pop()
        self._crowds.append((size, time_s))

    def _credit(self, choice: Mapping[int, Track]) -> float:
        credit = 1.0
        for number, track in choice.items():
            credit *= min(FIRST_CREDIT + (track.seen_s - track.born_s) / SETTLED_S, 1) ** 2
            credit *= 1 if track.seen_s == self._tracks[number].frame_s else MISSED_CREDIT
        return credit

    def _point(self, number: int, track: Track, time_s: float) -> Point:
        (x, y), (width, height) = self._tracks[number].place(track, time_s), self._regions[number].radio_size
        return x * width, y * height

    def _suspect(
        self, choice: Mapping[int, Track], fixed: Mapping[tuple[str, End], list[Point]], now_s: float
    ) -> Suspect:
        sightings = dict(fixed)
        for number, track in choice.items():
            region = self._regions[number]
            sightings[region.camera, region.device] = [self._point(number, track, now_s)]
        outlook = self._selector.expect(sightings)
        reason = self._selector.pipeline.reason_to_decline(sightings)
        credit = self._credit(choice)
        if reason and len({self._regions[number].camera for number in choice}) > 1:
            credit *= DISAGREEING_CREDIT
        key = tuple((number, track.number) for number, track in choice.items())
        reason = reason or (Reason.UNCERTAIN if outlook.is_uncertain else None)
        hazard = Hazard() if reason and displaced(self._regions, fixed) else self._hazard(choice, now_s)
        return Suspect(key, credit, outlook, reason, hazard)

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
