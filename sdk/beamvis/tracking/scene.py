"""What the cameras have shown lately. It knows nothing of readings, so several links may share one."""

import math
from collections.abc import Mapping

from beamvis.prediction import Candidate, End, Prediction, Reason
from beamvis.selector import Selector
from beamvis.tracking.attention import NO_NEWS, Attention
from beamvis.tracking.suspects import Sight, make_suspects
from beamvis.tracking.tracks import Followed
from beamvis.vision.observer import Frames, Observation
from beamvis.vision.people.lookout import Lookout
from beamvis.vision.people.walkers import Walkers


class Scene:
    def __init__(self, selector: Selector) -> None:
        self.selector = selector
        self.forget()

    def forget(self) -> None:
        warnings = self.selector.site.warnings
        self._lookout = Lookout(warnings.view) if warnings else None
        self._attention = Attention(self.selector)
        self._suspects = make_suspects(self.selector)
        self._newest: dict[str, tuple[float, Observation]] = {}
        """By camera: when its newest frame was taken, and what that showed."""

    def accepts(self, observation: Observation) -> bool:
        """Whether it could be from this bundle."""
        thumbnail = observation.thumbnail
        if not _cameras_of(observation) <= set(self.selector.cameras):
            return False
        if thumbnail is not None and not (self._lookout and self._lookout.shape == thumbnail.shape):
            return False
        return isinstance(observation.findings, Mapping) == (self.selector.site.layout.arch == "compact")

    def last_taken_s(self, observation: Observation) -> float:
        """The time of the newest frame so far from any of its cameras."""
        known = _cameras_of(observation) & self._newest.keys()
        return max((self._newest[camera][0] for camera in known), default=-math.inf)

    def look(self, frames: Frames, taken_s: float, is_steady: bool = False) -> Observation:
        """The slow work before `see`. It may be done on another thread, while the rest is in use.

        If the one link `is_steady`, so that probes confirm each moment, fewer frames are searched.
        """
        may_pass_over = is_steady and self._suspects.is_foreseen
        wants_people = self._lookout is not None and self._lookout.is_due(taken_s)
        observation = self._attention.observe(frames, taken_s, may_pass_over, wants_people)
        return self._find_people(observation, taken_s)

    def _find_people(self, observation: Observation, taken_s: float) -> Observation:
        return self._lookout.see(observation, taken_s) if self._lookout else observation

    def see(self, observation: Observation, taken_s: float, serves_s: float = 0.0) -> None:
        """A slow camera's frame `serves` for longer than usual, unless a newer one comes."""
        if observation is NO_NEWS:
            return
        observation = self._find_people(observation, taken_s)
        self._suspects.see(observation, taken_s, serves_s)
        for camera in _cameras_of(observation):
            if camera not in self._newest or taken_s > self._newest[camera][0]:
                self._newest[camera] = taken_s, observation

    def at(self, now_s: float) -> Sight:
        return self._suspects.at(now_s)

    @property
    def walkers(self) -> Walkers:
        return self._suspects.walkers

    def followed(self) -> list[Followed]:
        return self._suspects.followed()

    def prediction(
        self, candidates: tuple[Candidate, ...], reason: Reason | None, unseen: tuple[End, ...]
    ) -> Prediction:
        """With each camera's newest detections and offset."""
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
