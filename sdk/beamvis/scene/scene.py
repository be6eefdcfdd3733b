"""What the cameras have shown lately. It knows nothing of readings, so several links may share one."""

import logging
import math
from collections.abc import Mapping

from beamvis.prediction import Candidate, Detection, End, Prediction, Reason
from beamvis.scene.placements import Snapshot, make_placer
from beamvis.scene.search_schedule import SearchSchedule
from beamvis.scene.tracks import TrackSummary
from beamvis.selector import Selector
from beamvis.vision.observer import Frames, Observation
from beamvis.vision.people.people_observer import PeopleObserver
from beamvis.vision.people.sharing import SharedWalkers
from beamvis.vision.people.walkers import Walkers

MAX_ALIKE = 2  # A busy machine may give so many different frames one time, and seldom more.

log = logging.getLogger(__name__)


class Scene:
    def __init__(self, selector: Selector) -> None:
        self.selector = selector
        self.frames = 0
        """How many frames it has seen."""
        self._shared: Mapping[str, SharedWalkers] = {}
        self.forget()

    def share_people(self, shared: Mapping[str, SharedWalkers]) -> None:
        """Share each camera's search for people with other bundles' scenes. This one starts afresh."""
        self._shared = shared
        self.forget()

    def forget(self) -> None:
        view = self.selector.site.warnings.view if self.selector.site.warnings else None
        self._people_observer = PeopleObserver(view, shared=self._shared.get(view.camera)) if view else None
        self._search_schedule = SearchSchedule(self.selector)
        self._placer = make_placer(self.selector)
        self._newest: dict[str, tuple[float, Observation]] = {}
        """By camera: when its newest frame was taken, and what that showed."""
        self.latest_s = -math.inf
        self._repeats: dict[str, tuple[set[tuple[Detection, ...]], int]] = {}
        """By camera: what the frames with the time of its newest showed; and how many had the time before."""

    @property
    def has_coarse_clock(self) -> bool:
        """Whether the frames' times are too coarse to say when they were taken."""
        return any(max(len(shown), earlier) > MAX_ALIKE for shown, earlier in self._repeats.values())

    def accepts(self, observation: Observation) -> bool:
        """Whether the observation could be from this scene's bundle."""
        thumbnail = observation.thumbnail
        if not _cameras_of(observation) <= set(self.selector.cameras):
            return False
        if thumbnail is not None and not (
            self._people_observer and self._people_observer.shape == thumbnail.shape
        ):
            return False
        return isinstance(observation.findings, Mapping) == (self.selector.site.layout.arch == "compact")

    def last_taken_s(self, observation: Observation) -> float:
        """The time of the newest frame so far from any of its cameras."""
        known = _cameras_of(observation) & self._newest.keys()
        return max((self._newest[camera][0] for camera in known), default=-math.inf)

    def look(self, frames: Frames, taken_s: float) -> Observation:
        """Search the frames, for `see`. This is slow, and may run on another thread than the rest."""
        wants_people = self._people_observer is not None and self._people_observer.is_due(taken_s)
        observation = self._search_schedule.observe(frames, taken_s, wants_people)
        return self._find_people(observation, taken_s)

    def _find_people(self, observation: Observation, taken_s: float) -> Observation:
        return self._people_observer.see(observation, taken_s) if self._people_observer else observation

    def see(self, observation: Observation, taken_s: float, serves_s: float = 0.0) -> None:
        """Take in an observation. A slow camera's frame stays valid for `serves_s`, or until a newer one."""
        observation = self._find_people(observation, taken_s)
        self._placer.see(observation, taken_s, serves_s)
        was_coarse = self.has_coarse_clock
        for camera in _cameras_of(observation):
            newest_s, _ = self._newest.get(camera, (-math.inf, None))
            shown, _ = self._repeats.get(camera, (set(), 0))
            if taken_s > newest_s:
                self._newest[camera] = taken_s, observation
                self._repeats[camera] = {observation.detections}, len(shown)
                self.frames, self.latest_s = self.frames + 1, max(taken_s, self.latest_s)
            elif taken_s == newest_s and len(shown) <= MAX_ALIKE:
                shown.add(observation.detections)
        if self.has_coarse_clock and not was_coarse:
            log.warning(
                "declining, since different frames came with the one time %r s. Give times to 0.01 s or "
                "better, and not in whole seconds or as float32",
                taken_s,
            )

    def at(self, now_s: float) -> Snapshot:
        return self._placer.at(now_s)

    @property
    def walkers(self) -> Walkers:
        return self._placer.walkers

    def followed(self) -> list[TrackSummary]:
        return self._placer.followed()

    def prediction(
        self, candidates: tuple[Candidate, ...], reason: Reason | None, unseen: tuple[End, ...]
    ) -> Prediction:
        """A prediction that carries each camera's newest detections and offset."""
        newest = {camera: observation for camera, (_, observation) in sorted(self._newest.items())}
        detections = tuple(
            d for camera, seen in newest.items() for d in seen.detections if d.camera == camera
        )
        offsets = {camera: seen.offsets[camera] for camera, seen in newest.items() if camera in seen.offsets}
        if reason is Reason.NOT_SEEN and any(camera in seen.moved_cameras for camera, seen in newest.items()):
            reason, unseen = Reason.VIEW_CHANGED, ()
        return Prediction(candidates, reason, detections, {}, unseen, offsets)


def _cameras_of(observation: Observation) -> set[str]:
    return {*observation.cameras, *observation.offsets}
